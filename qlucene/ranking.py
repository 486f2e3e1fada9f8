"""Rankings as flat arrays, and the one order that every ranking has."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Set
from functools import cache
from itertools import accumulate, compress
from operator import not_
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from qlucene.console import counted, examples, log
from qlucene.models.base import GRID, Array

if TYPE_CHECKING:
    import pandas as pd

_Arrays = TypeVar("_Arrays", "Top", "Hits")


def _end_to_end(parts: Sequence[_Arrays]) -> _Arrays:
    return parts[0] if len(parts) == 1 else type(parts[0])(*map(np.concatenate, zip(*parts, strict=True)))


def spans(counts: Array) -> Iterator[slice]:
    """Where each query's hits lie, given how many each has."""
    stops = list(accumulate(counts.tolist()))
    return map(slice, [0, *stops], stops)


@cache
def _column_names() -> "pd.Index":
    import pandas as pd

    return pd.Index(["qid", "docno", "score", "rank"])


class Top(NamedTuple):
    """Each query's number of hits, then all their documents' numbers and their scores."""

    counts: Array
    documents: Array
    scores: Array

    @classmethod
    def joined(cls, parts: Sequence["Top"]) -> "Top":
        return _end_to_end(parts)


class Hits(NamedTuple):
    """The hits of each query in turn, best first; `counts` says how many each query has."""

    counts: Array
    docnos: Array
    scores: Array

    @classmethod
    def of_one(cls, docnos: Sequence[str] | Array, scores: Array) -> "Hits":
        return cls(np.array([len(scores)]), np.array(docnos, object), scores)

    @classmethod
    def joined(cls, parts: Iterable["Hits"]) -> "Hits":
        return _end_to_end(list(parts) or [cls(np.empty(0, int), np.empty(0, object), np.empty(0))])

    @classmethod
    def of_run(cls, run: "pd.DataFrame", ids: Sequence[str | None]) -> "Hits":
        """The hits that a valid run (see `run.as_run`) has for each of these topics."""
        rows, none = run.groupby("qid", sort=False).indices, np.empty(0, int)
        each = [rows.get(qid, none) for qid in ids]
        order = np.concatenate([none, *each])
        docnos, scores = run["docno"].to_numpy(object), run["score"].to_numpy(float)
        return cls(np.array(list(map(len, each)), int), docnos[order], scores[order])

    def spans(self) -> Iterator[slice]:
        return spans(self.counts)

    def owners(self) -> Array:
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def ranks(self) -> Array:
        counts = [0, *self.counts.tolist()]
        ranks = np.arange(max(counts))
        return np.concatenate([ranks[:count] for count in counts])

    def where(self, keep: Array) -> "Hits":
        counts = np.bincount(self.owners()[keep], minlength=len(self.counts))
        return Hits(counts, self.docnos[keep], self.scores[keep])

    def head(self, depth: int | None) -> "Hits":
        """Each query's first `depth` hits; all of them for None."""
        return (
            self if depth is None or self.counts.max(initial=0) <= depth else self.where(self.ranks() < depth)
        )

    def without(self, ids: Sequence[str], excluded: Set[str]) -> "Hits":
        """Without the hit whose id is its query's, for those of the queries `ids` that are `excluded`."""
        if not excluded:
            return self
        keep = np.ones(len(self.docnos), bool)
        for qid, span in zip(ids, self.spans(), strict=True):
            if qid in excluded:
                keep[span] = self.docnos[span] != np.array(qid, object)
        return self if keep.all() else self.where(keep)

    def warn_of_empty(self, ids: Sequence[str], why: str) -> None:
        if empty := list(compress(ids, map(not_, self.counts.tolist()))):
            log.warning("no hits for %s (%s): %s", counted(len(empty), "topic"), why, examples(empty))

    def frame(self, ids: Sequence[str]) -> "pd.DataFrame":
        """As a run. Ranks count from 0, as in PyTerrier."""
        from pandas import RangeIndex
        from pandas.api.internals import create_dataframe_from_blocks  # a tenth of the constructor's time

        columns = np.array(ids, object).repeat(self.counts), self.docnos, self.scores, self.ranks()
        blocks = [(column[None], np.array([place])) for place, column in enumerate(columns)]
        return create_dataframe_from_blocks(blocks, RangeIndex(len(self.scores)), _column_names().view())


def _ascending(ids: Array) -> Array:
    """Their stable order. Python sorts strings sooner than NumPy does."""
    if ids.dtype != object:
        return ids.argsort(kind="stable")
    return np.array(sorted(range(len(ids)), key=ids.tolist().__getitem__), np.int64)


def best_first(scores: Array, ids: Array) -> Array:
    """The order of one query's documents: by score on the grid, descending, then by id.

    Numbers that sort as the `ids` do may stand for them.
    """
    keys = np.rint(scores / -GRID)
    order = np.argsort(keys)
    same = keys[order[1:]] == keys[order[:-1]]
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    by_id = order[tied][_ascending(ids[order[tied]])]
    order[tied] = by_id[np.argsort(keys[by_id], kind="stable")]
    return order


def scaled(scores: Array) -> Array:
    """One query's scores from 0 to 1. Minus infinity, and scores that are all equal, give 0."""
    finite = scores[np.isfinite(scores)]
    least, spread = (finite.min(), np.ptp(finite)) if len(finite) else (0, 0)
    return np.clip((scores - least) / spread, 0, 1) if spread else np.isposinf(scores).astype(float)


def best_few(scores: Array, documents: Array, ids: Callable[[Array], Array], hits: int) -> Array:
    """The start of that order. `ids` is asked only for the documents that can be in it."""
    lowest = np.partition(scores, -hits)[-hits] - 2 * GRID if len(scores) > hits else -np.inf
    near = np.flatnonzero(scores >= lowest)
    return near[best_first(scores[near], ids(documents[near]))[:hits]]
