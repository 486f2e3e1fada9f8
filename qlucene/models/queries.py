"""A batch of analysed queries, held as arrays so that no step loops over it in Python."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qlucene.models.base import Array
from qlucene.query import Terms


@dataclass(frozen=True, eq=False)
class Queries(Mapping[str, Terms]):
    """Query i has the terms `vocabulary[terms[j]]` with `weights[j]`, for j from starts[i] to starts[i+1].

    The vocabulary is sorted, and so are a query's terms. Sums over them therefore have one order,
    whatever the batch or the shard.
    """

    ids: Sequence[str]
    vocabulary: Array
    starts: Array
    terms: Array
    weights: Array

    @classmethod
    def from_tokens(
        cls, ids: Sequence[str], owners: Array, tokens: Sequence[str], weights: Array
    ) -> "Queries":
        """Add up the weights of equal tokens; token j belongs to query `owners[j]`."""
        vocabulary = sorted(set(tokens))
        number = dict(zip(vocabulary, range(len(vocabulary)), strict=True))
        terms = np.fromiter(map(number.__getitem__, tokens), np.int64, len(tokens))
        pairs, pair_of = np.unique(owners.astype(np.int64) << 32 | terms, return_inverse=True)
        starts = np.searchsorted(pairs >> 32, np.arange(len(ids) + 1))
        totals = np.bincount(pair_of, weights, len(pairs)).astype(float)
        return cls(ids, np.array(vocabulary, object), starts, pairs & 0xFFFFFFFF, totals).where(totals > 0)

    @classmethod
    def from_terms(cls, queries: Mapping[str, Mapping[str, float]]) -> "Queries":
        owners = np.repeat(np.arange(len(queries)), [len(query) for query in queries.values()])
        weights = np.array([weight for query in queries.values() for weight in query.values()], float)
        return cls.from_tokens(
            list(queries), owners, [t for query in queries.values() for t in query], weights
        )

    def where(self, keep: Array) -> "Queries":
        """The same queries with only the entries of `terms` that `keep` marks."""
        if keep.all():
            return self
        starts = np.concatenate([[0], np.cumsum(keep)])[self.starts]
        return replace(self, starts=starts, terms=self.terms[keep], weights=self.weights[keep])

    def part(self, first: int, stop: int) -> "Queries":
        """The queries from `first` up to `stop`, with a vocabulary of their own."""
        if first == 0 and stop >= len(self):
            return self
        starts = self.starts[first : stop + 1]
        span = slice(starts[0], starts[-1])
        used, terms = np.unique(self.terms[span], return_inverse=True)
        return Queries(
            self.ids[first:stop], self.vocabulary[used], starts - starts[0], terms, self.weights[span]
        )

    def span(self, query: int) -> slice:
        return slice(self.starts[query], self.starts[query + 1])

    @cached_property
    def owners(self) -> Array:
        """The query that each entry of `terms` belongs to."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    def sums(self, values: Array) -> Array:
        """Each query's total of one value for each entry of `terms`."""
        return np.bincount(self.owners, values, len(self)).astype(float)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {qid: position for position, qid in enumerate(self.ids)}

    def __getitem__(self, qid: str) -> Terms:
        span = self.span(self.positions[qid])
        return Terms(zip(self.vocabulary[self.terms[span]], self.weights[span].tolist(), strict=True))

    def __iter__(self) -> Iterator[str]:
        return iter(self.ids)

    def __len__(self) -> int:
        return len(self.ids)
