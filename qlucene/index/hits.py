"""Rankings as flat arrays, and the one order that every ranking has."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qlucene.models.base import GRID, Array

if TYPE_CHECKING:
    import pandas as pd


def spans(counts: Array) -> Iterator[slice]:
    """Where each query's hits lie, given how many each has."""
    stops = np.cumsum(counts).tolist()
    return map(slice, [0, *stops], stops)


class Hits(NamedTuple):
    """The hits of each query in turn, best first; `counts` says how many each query has."""

    counts: Array
    docnos: Array
    scores: Array
    documents: Array
    """Numbers that only the ranker's side can use: Lucene's, or the collection's."""

    @classmethod
    def of_one(cls, docnos: Sequence[str] | Array, scores: Array, documents: Array) -> "Hits":
        return cls(np.array([len(scores)]), np.array(docnos, object), scores, documents.astype(np.int64))

    @classmethod
    def joined(cls, parts: Iterable["Hits"]) -> "Hits":
        parts = list(parts) or [cls(np.empty(0, int), np.empty(0, object), np.empty(0), np.empty(0, int))]
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))

    def spans(self) -> Iterator[slice]:
        return spans(self.counts)

    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def ranks(self) -> Array:
        ranks = np.arange(self.counts.max(initial=0))
        return np.concatenate([ranks[:count] for count in (0, *self.counts.tolist())])

    def where(self, keep: Array) -> "Hits":
        counts = np.bincount(self.owners()[keep], minlength=len(self.counts))
        return Hits(counts, self.docnos[keep], self.scores[keep], self.documents[keep])

    def without(self, ids: Sequence[str]) -> "Hits":
        """Without the hit whose id is its query's."""
        return self.where(self.docnos != np.repeat(np.array(ids, object), self.counts))

    def frame(self, ids: Sequence[str]) -> "pd.DataFrame":
        """As a run. Ranks count from 0, as in PyTerrier."""
        import pandas as pd

        text = {"qid": np.repeat(np.array(ids, object), self.counts), "docno": self.docnos}
        columns = {name: pd.Series(values, dtype=object, copy=False) for name, values in text.items()}
        return pd.DataFrame(columns | {"score": self.scores, "rank": self.ranks()}, copy=False)


def best_first(scores: Array, docnos: Array) -> Array:
    """The order of one query's documents: by score on the grid, descending, then by id."""
    keys = np.rint(scores / -GRID)
    order = np.argsort(keys)
    same = keys[order[1:]] == keys[order[:-1]]
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    by_id = np.array(sorted(order[tied].tolist(), key=docnos.__getitem__), np.int64)
    order[tied] = by_id[np.argsort(keys[by_id], kind="stable")]
    return order


def best_few(scores: Array, documents: Array, docnos: Callable[[Array], Array], hits: int) -> Array:
    """The start of that order. `docnos` is asked only for the ids of the documents that can be in it."""
    lowest = np.partition(scores, -hits)[-hits] - 2 * GRID if len(scores) > hits else -np.inf
    near = np.flatnonzero(scores >= lowest)
    return near[best_first(scores[near], docnos(documents[near]))[:hits]]
