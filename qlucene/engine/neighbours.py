"""Counts that documents borrow from their neighbours."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from qlucene.engine.borrowed import BorrowedCounts
from qlucene.engine.compiled import TINY, inlined, kernel
from qlucene.engine.counts import Counts, Features
from qlucene.engine.lanes import prefetch
from qlucene.engine.sparse_rows import Rows
from qlucene.models import reference
from qlucene.models.base import Array
from qlucene.models.borrowing import NEIGHBOUR, Loan

_FIXED_POINT = 2.0**62
_PREFETCH_AHEAD, _PREFETCH_LINES, _LINKS_PER_LINE = 6, 3, 16  # lenders; cache lines of each


class Graph(NamedTuple):
    """Documents by `docs`: each one's neighbours, and their weights, which add up to 1 at most."""

    neighbours: Array
    weights: Array
    borrowers: Rows
    """The same links the other way: for each document, those that it is a neighbour of."""


@inlined
def _lend(lenders: Array, shares: Array, borrowers: Rows, sums: Array) -> None:
    for place, lender in enumerate(lenders):
        ahead = borrowers.starts[lenders[min(place + _PREFETCH_AHEAD, len(lenders) - 1)]]
        for line in range(_PREFETCH_LINES):
            prefetch(borrowers.columns, np.int64(ahead) + line * _LINKS_PER_LINE)
            prefetch(borrowers.values, np.int64(ahead) + line * _LINKS_PER_LINE)
        share = shares[place]
        for link in range(borrowers.starts[lender], borrowers.starts[lender + 1]):
            sums[borrowers.columns[link]] += np.int64(borrowers.values[link] * share)


@kernel
def _expand(own: Rows, borrowers: Rows, length: Array, kept: Array, borrowed: Array, out: Rows) -> None:
    """For each row of counts: `kept` tf + `borrowed` (sum over the neighbours of weight tf / length).

    The sums are taken in integers, so that the order of the documents, and so the sharding, changes no bit.
    """
    sums, tf, shares = np.zeros(len(length), np.int64), np.zeros(len(length)), np.empty(len(length))
    for row in range(len(own.starts) - 1):
        lenders, largest = own.columns[own.starts[row] : own.starts[row + 1]], TINY
        for place, count in enumerate(own.values[own.starts[row] : own.starts[row + 1]]):
            tf[lenders[place]], shares[place] = count, count / length[lenders[place]]
            largest = max(largest, shares[place])
        for place in range(len(lenders)):
            shares[place] = shares[place] / largest * _FIXED_POINT
        _lend(lenders, shares, borrowers, sums)
        size = stop = out.starts[row]
        for document in range(len(length)):  # without a branch: each is written, and stays if it was reached
            out.columns[stop] = document
            stop += np.uint64((sums[document] != 0) | (tf[document] != 0))
        unit = largest / _FIXED_POINT
        for document in out.columns[size:stop]:
            count = kept[document] * tf[document] + borrowed[document] * (unit * sums[document])
            out.columns[size], out.values[size] = document, count
            size += np.uint64(count > 0)
            sums[document], tf[document] = 0, 0
        out.starts[row + 1] = size


class NeighbourCounts(BorrowedCounts):
    """`postings` sends each count along the links, and `counts` fetches them as the reference states it."""

    def __init__(self, inner: Counts, graph: Graph, weight: float) -> None:
        super().__init__(inner)
        self._graph, self._weight = graph, weight
        self._length = inner.sizes(np.arange(len(self.base)))[0].astype(float)
        # With +fields a neighbour may have no tokens, and so nothing to lend.
        self._totals = graph.weights.sum(axis=1, dtype=float, where=(self._length > 0)[graph.neighbours])
        self._kept = np.where(self._totals > 0, 1 - weight, 1.0)
        self._borrowed = weight * self._length / np.where(self._totals > 0, self._totals, np.inf)

    def _expanded(self, own: csr_array) -> csr_array:
        rows, documents = own.shape
        room = rows * documents + 1  # the system gives memory only to the part that is written
        out = Rows(np.zeros(rows + 1, np.uint64), np.empty(room, np.uint32), np.empty(room))
        counts = Rows.of(own.astype(float, copy=False))
        _expand(counts, self._graph.borrowers, self._length, self._kept, self._borrowed, out)
        return out.matrix(documents)

    def postings(self, features: Features) -> csr_array:
        return self._expanded(self.inner.postings(features))

    def summed_postings(self, weights: csr_array, features: Features) -> csr_array:
        """Borrowing is linear, so each sum is expanded once, in place of each of its features."""
        sums = weights @ self.inner.postings(features)
        # Transposing twice is the quickest way to sort the rows, so that the graph is read in order.
        return self._expanded(sums.tocsc().tocsr())

    def _gamma(self, documents: Array) -> tuple[Array, Array]:
        """The documents' neighbours, and their shares, which add up to 1 or are all 0."""
        neighbours, totals = self._graph.neighbours[documents], self._totals[documents, None]
        weights = self._graph.weights[documents] * (self._length[neighbours] > 0)
        return neighbours, weights / np.where(totals > 0, totals, 1)

    def counts(self, documents: Array, features: Features) -> Array:
        neighbours, gamma = self._gamma(documents)
        lenders, places = np.unique(neighbours, return_inverse=True)
        models = self.inner.counts(lenders, features) / self._length[lenders, None].clip(TINY)
        tf, length = self.inner.counts(documents, features), self._length[documents]
        return reference.with_neighbours(tf, length, gamma, (models[each] for each in places.T), self._weight)

    def loans(self, document: int, features: Features) -> list[Loan]:
        (neighbours,), (gamma,) = self._gamma(np.array([document]))
        neighbours, gamma = neighbours[gamma > 0], gamma[gamma > 0]
        shares = self._weight * self._length[document] * gamma / self._length[neighbours]
        borrowed, docnos = self.inner.counts(neighbours, features).T * shares, self.base.docnos(neighbours)
        return [
            Loan(features[row], NEIGHBOUR, docnos[column], borrowed[row, column])
            for row, column in np.argwhere(borrowed).tolist()
        ]
