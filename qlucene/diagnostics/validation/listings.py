"""The other side's run, topic by topic, with the range of true values that each written score stands for."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from qlucene.errors import QluceneError
from qlucene.models.base import Array

_LOWEST = -1e38  # `write_run` puts the lowest float32s in the place of -inf
_ANSERINI_UNIT, _ANSERINI_NUDGE = 1e-4, 1e-6


class Listing(NamedTuple):
    """One topic's hits in the order of their ranks. A run without scores has NaN for the other three."""

    docnos: Array
    scores: Array
    low: Array
    high: Array

    def head(self, hits: int) -> "Listing":
        return Listing(*(column[:hits] for column in self))

    def where(self, kept: Array) -> "Listing":
        return Listing(*(column[kept] for column in self))

    def logarithm(self) -> "Listing":
        """For a run of probabilities, where the model has their logarithms."""
        return Listing(self.docnos, *(np.log(np.maximum(column, 1e-320)) for column in self[1:]))


NO_HITS = Listing(np.empty(0, object), *np.empty((3, 0)))


class ListedRun(NamedTuple):
    listings: dict[str, Listing]
    scored: bool
    unit: float
    """The coarsest step to which its scores were rounded."""

    def logarithms(self) -> "ListedRun | None":
        """If the scores could be probabilities."""
        if not all(((each.scores > 0) & (each.scores <= 1)).all() for each in self.listings.values()):
            return None
        return ListedRun({qid: each.logarithm() for qid, each in self.listings.items()}, True, np.inf)


def _float32_step(scores: Array) -> Array:
    return np.spacing(np.minimum(np.abs(scores), -_LOWEST).astype(np.float32)).astype(float)


def _whole(multiples: Array) -> bool:
    """A tiny number, such as a product of probabilities, is no rounded 0."""
    nearest = np.rint(multiples)
    return bool(np.allclose(multiples, nearest, rtol=1e-15, atol=1e-7) and not multiples[nearest == 0].any())


def _units(scores: Array, decimals: int | None) -> Array:
    """The last place of each score: by the run's decimals or, as with C's %g, its significant digits."""
    if decimals is None:
        decimals = next((places for places in range(9) if _whole(scores * 10.0**places)), 300)
    first_place = 10.0 ** np.floor(np.log10(np.where(np.abs(scores) > 1e-290, np.abs(scores), 1e-290)))
    digits = next((digits for digits in range(5, 9) if _whole(scores / first_place * 10 ** (digits - 1))), 17)
    return np.maximum(10.0 ** -min(decimals, 300), first_place / 10.0 ** (digits - 1))


def _by_anserini(scores: Array, gaps: Array, ranks: Array) -> bool:
    """Anserini rounds to four decimals, then lowers the nth score of a chain of close ones by n/10^6."""
    noise = _float32_step(scores) + 0.6 * _ANSERINI_NUDGE
    heads = gaps > _ANSERINI_UNIT + _ANSERINI_NUDGE * ranks + 2 * noise
    tiny = (scores > 0) & (scores < _ANSERINI_UNIT / 2)  # Anserini would have written 0
    rounded = (np.abs(scores - np.round(scores, 4)) <= noise) & ~tiny
    # Taking out a query's own document can leave a lowered score at the head of its chain.
    return bool(heads.any() and rounded[heads].mean() > 0.9 and (scores >= -_ANSERINI_NUDGE * ranks).all())


def _ranges(topics: Array, scores: Array, decimals: int | None) -> tuple[Array, Array, float]:
    """How far below and above each finite score its true value may lie, and the coarsest rounding."""
    order = np.lexsort((-scores, topics))
    topics, scores, rows = topics[order], scores[order], np.arange(len(scores))
    ranks = rows - np.searchsorted(topics, topics) + 1
    gaps = np.where(ranks > 1, -np.diff(scores, prepend=0), np.inf)
    units, step = _units(scores, decimals), _float32_step(scores)
    below = units / 2
    if _by_anserini(scores, gaps, ranks):
        below += np.where(units < _ANSERINI_UNIT, _ANSERINI_UNIT / 2, 0)
        above = below + _ANSERINI_NUDGE * ranks
    else:  # `write_run` lowers each score of a chain of ties by one more float32 step
        above = below + step * (rows - np.maximum.accumulate(np.where(gaps > 2 * step, rows, 0)))
    back = np.argsort(order)
    return below[back], above[back], float(2 * below.max(initial=0))


def listed(run: pd.DataFrame) -> ListedRun:
    """`run` has `qid`, `docno`, and a `score`, a `rank` or both."""
    if not ({"qid", "docno"} <= set(run) and {"score", "rank"} & set(run)):
        raise QluceneError("a run needs the columns qid and docno, and score or rank")
    if run.empty:
        raise QluceneError("the run has no hits, so there is nothing to check")
    scored = "score" in run and run.attrs.get("decimals", 0) is not None
    scores = (
        pd.to_numeric(run["score"], errors="coerce").to_numpy(float) if scored else np.full(len(run), np.nan)
    )
    scores = np.where(scores < _LOWEST, -np.inf, scores)
    topics, qids = pd.factorize(run["qid"].astype(str))
    low, high, finite = scores.copy(), scores.copy(), np.isfinite(scores)
    below, above, unit = _ranges(topics[finite], scores[finite], run.attrs.get("decimals"))
    low[finite] -= below
    high[finite] += above
    order = np.lexsort((-scores, run["rank"].to_numpy(float) if "rank" in run else topics, topics))
    docnos, listings = run["docno"].astype(str).to_numpy(object), {}
    for qid, rows in zip(qids, np.split(order, np.bincount(topics).cumsum()[:-1]), strict=True):
        listings[qid] = Listing(docnos[rows], scores[rows], low[rows], high[rows])
        if len(set(docnos[rows])) < len(rows):
            raise QluceneError(f"the run lists a document twice for topic {qid}")
    return ListedRun(listings, scored, unit)
