"""Counts that a term borrows from other terms of the same document."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from scipy.sparse import csr_array

from qlucene.engine.borrowed import BorrowedCounts, borrowed_in
from qlucene.engine.compiled import kernel
from qlucene.engine.counts import Counts, Features
from qlucene.engine.forward import Forward
from qlucene.engine.matrix import vocabulary_numbers
from qlucene.engine.snapshot_writer import offsets
from qlucene.engine.sparse_rows import Rows, from_keys, key_of, offer
from qlucene.engine.term_counts import TermCounts
from qlucene.models import reference
from qlucene.models.base import Array
from qlucene.models.borrowing import TERM, Loan

Table = Callable[[Features], Sequence[Mapping[str, float]]]
"""For each of some terms w, the terms v that translate into it, with t(v, w)."""


@kernel
def _most_informative(
    postings: Rows, terms: Array, forward: Rows, df: Array, documents: int, x_log_x: Array, heaps: Array
) -> None:
    """For each of `terms`, the others that occur with it more often than by chance, by mutual information."""
    shared, reached = np.zeros(len(df), np.int32), np.empty(len(df) + 1, np.uint32)
    for row, term in enumerate(terms):
        count = 0
        for document in postings.columns[postings.starts[row] : postings.starts[row + 1]]:
            for entry in range(forward.starts[document], forward.starts[document + 1]):
                other = forward.columns[entry]
                reached[np.uint64(count)] = other
                count += shared[other] == 0
                shared[other] += 1
        for other in reached[:count]:
            both, first, second = shared[other], df[term], df[other]
            shared[other] = 0
            if other != term and both * documents > first * second:
                # The information times the number of documents, from the cells and margins of a 2 x 2 table.
                neither = documents - first - second + both
                cells = x_log_x[both] + x_log_x[first - both] + x_log_x[second - both] + x_log_x[neither]
                margins = (
                    x_log_x[first]
                    + x_log_x[documents - first]
                    + x_log_x[second]
                    + x_log_x[documents - second]
                )
                offer(heaps[row], key_of(cells - margins + x_log_x[documents], other))


class InformationTable:
    """t(v, w) is v's share of the mutual information of w's `most` best terms, times min(1, df(w) / df(v)).

    A term's row is worked out when it is first asked for. `forward` has each shard's forward index.
    """

    def __init__(self, counts: TermCounts, forward: Sequence[Forward], most: int) -> None:
        self._counts, self._most = counts, most
        self._rows: dict[str, dict[str, float]] = {}
        self._vocabulary = np.array(counts.vocabulary(), object)
        numbers = vocabulary_numbers(counts)
        each = [shard.terms for shard in forward]
        terms = each[0] if len(each) == 1 else np.concatenate(list(map(np.take, numbers, each)))
        starts = offsets(counts.sizes(np.arange(len(counts)))[2]).astype(np.uint64)
        self._forward = Rows(starts, terms, np.empty(0))
        self._df = np.zeros(len(self._vocabulary), np.int64)
        for snapshot, own in zip(counts.snapshots, numbers, strict=True):
            self._df[own] += np.diff(snapshot.postings.starts)
        self._documents = counts.with_tokens
        self._x_log_x = np.arange(self._documents + 1) * np.log(np.arange(self._documents + 1).clip(1))

    def _add(self, terms: Array) -> None:
        numbers, df = np.searchsorted(self._vocabulary, terms), self._df
        postings, heaps = Rows.of(self._counts.postings(terms)), np.zeros((len(terms), self._most), np.int64)
        _most_informative(postings, numbers, self._forward, df, self._documents, self._x_log_x, heaps)
        best = from_keys(heaps.ravel(), self._most * np.arange(len(terms) + 1), len(df))
        for term, number, first, stop in zip(terms, numbers, best.indptr, best.indptr[1:], strict=False):
            others, information = best.indices[first:stop], best.data[first:stop].astype(float)
            t = information / information.sum() * np.minimum(1, df[number] / df[others])
            self._rows[term] = dict(zip(self._vocabulary[others], t.tolist(), strict=True))

    def __call__(self, terms: Features) -> list[dict[str, float]]:
        new = np.array([term for term in terms if term not in self._rows], object)
        if len(new := new[self._counts.statistics(new).df > 0]):
            self._add(new)
        return [self._rows.get(term, {}) for term in terms]


class TranslatedCounts(BorrowedCounts):
    def __init__(self, inner: Counts, table: Table, weight: float) -> None:
        super().__init__(inner)
        self._table, self._weight = table, weight
        self._borrowed = borrowed_in(inner)

    def _matrix(self, features: Features) -> tuple[csr_array, Array]:
        """t, features by terms; and those terms, sorted, so that every sum over them has one order."""
        rows = self._table(features)
        sources = np.array([source for row in rows for source in row], object)
        terms = np.array(sorted({*features, *sources}), object)
        t = np.array([value for row in rows for value in row.values()], float)
        starts = offsets(np.array(list(map(len, rows)), int))
        return csr_array(
            (t, np.searchsorted(terms, sources), starts), (len(rows), len(terms))
        ).sorted_indices(), terms

    def postings(self, features: Features) -> csr_array:
        t, terms = self._matrix(features)
        own = csr_array(
            (np.ones(len(features)), np.searchsorted(terms, features), np.arange(len(features) + 1)), t.shape
        )
        weights = (1 - self._weight) * own + self._weight * t
        return (
            self._borrowed.summed_postings(weights, terms)
            if self._borrowed
            else weights @ self.inner.postings(terms)
        )

    def counts(self, documents: Array, features: Features) -> Array:
        t, terms = self._matrix(features)
        tf = self.inner.counts(documents, terms)
        return reference.with_translation(tf[:, np.searchsorted(terms, features)], t, tf, self._weight)

    def loans(self, document: int, features: Features) -> list[Loan]:
        t, terms = self._matrix(features)
        borrowed = t.multiply(self._weight * self.inner.counts(np.array([document]), terms)).tocoo()
        earlier = self._borrowed.loans(document, features) if self._borrowed and self._weight < 1 else []
        return [loan._replace(borrowed=(1 - self._weight) * loan.borrowed) for loan in earlier] + [
            Loan(features[row], TERM, terms[column], count)
            for row, column, count in zip(*borrowed.coords, borrowed.data.tolist(), strict=True)
            if count
        ]
