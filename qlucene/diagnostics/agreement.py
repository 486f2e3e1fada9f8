"""Holds what a search returned, from Lucene or from the kernel, against the reference scorer."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from qlucene.console import progress
from qlucene.diagnostics.exhaustive import numbers_of, score_collection
from qlucene.index.index import Index
from qlucene.models.base import GRID, Array
from qlucene.models.departures import Departure
from qlucene.pipeline.scorer import Plan
from qlucene.ranking import Hits

LUCENE_RELATIVE, EXACT_RELATIVE = 1e-5, 1e-11
LUCENE_FLOOR = 1e-6
"""Near zero, a float32 score may be off by this much for each token of the query."""
WORST = 10
_COLUMNS = ["qid", "docno", "problem", "score", "reference", "error"]


@dataclass(frozen=True)
class Agreement:
    """How a search's hits compare with the reference's scores for the whole collection."""

    topics: int
    scores: int
    largest_difference: float
    largest_relative_difference: float
    """Among the scores of size 1 or more."""
    wrong_scores: int
    misplaced: int
    """Hits that stand below a worse one, or that are no candidates."""
    missed: int
    """Documents that belong among the hits and are not."""
    worst: pd.DataFrame
    """The worst failures: qid, docno, problem, score, reference, and the error in units of the tolerance."""

    @property
    def ok(self) -> bool:
        return not (self.wrong_scores or self.misplaced or self.missed)


def excess(first: Array, second: Array | float) -> Array:
    """`first - second`, and 0 where both are the same infinity."""
    with np.errstate(invalid="ignore"):
        return np.where(first == second, 0, first - second)


def above_earlier(scores: Array) -> Array:
    """By how much each score of a ranking exceeds the lowest one up to it."""
    return excess(scores, np.minimum.accumulate(scores))


def check_agreement(index: Index, plan: Plan, found: Hits, depth: int) -> Agreement:
    """`found` is the whole search for this plan and depth."""
    float32, numbers = Departure.FLOAT32 in plan.models[0].departures, numbers_of(index, found.docnos)
    counts = dict.fromkeys(("wrong score", "misplaced", "missed"), 0)
    failures, largest, largest_relative = [], 0.0, 0.0
    with progress("Recomputing the scores", len(plan.queries)) as advance:
        for position, (span, (scored,)) in enumerate(zip(found.spans(), score_collection(plan), strict=True)):
            weights = plan.queries.weights[plan.queries.span(position)]
            hits, scores = numbers[span], found.scores[span]
            best = scored.top(index, depth)
            documents = np.concatenate([hits, best[~np.isin(best, hits)]])
            expected = scored.scores[documents]
            size = np.abs(np.nan_to_num(expected, neginf=0))
            tolerance = (
                np.maximum(LUCENE_RELATIVE * size, LUCENE_FLOOR * weights.sum())
                if float32
                else np.maximum(EXACT_RELATIVE * size, 2 * GRID)
            )
            ours, others = np.split(expected, [len(hits)])
            difference = np.abs(excess(scores, ours))
            stray = ~np.isin(hits, scored.candidates)
            passed_over = excess(others, ours.min()) if len(hits) == depth else np.full(len(others), np.inf)
            errors = {
                "wrong score": np.r_[difference, np.zeros(len(others))],
                "misplaced": np.r_[np.where(stray, np.inf, above_earlier(ours)), np.zeros(len(others))],
                "missed": np.r_[np.zeros(len(hits)), passed_over],
            }
            for problem, error in errors.items():
                error /= tolerance
                failed = np.flatnonzero(~(error <= 1))
                counts[problem] += len(failed)
                for row in failed[np.argsort(-error[failed])[:WORST]]:
                    (docno,) = index.counts.docnos(documents[row : row + 1])
                    score = scores[row] if row < len(hits) else np.nan
                    failures.append(
                        (plan.queries.ids[position], docno, problem, score, expected[row], error[row])
                    )
            large = size[: len(hits)] >= 1
            largest = max(largest, difference.max(initial=0))
            largest_relative = max(largest_relative, (difference[large] / np.abs(ours[large])).max(initial=0))
            advance(1)
    worst = pd.DataFrame(failures, columns=_COLUMNS).sort_values("error", ascending=False, ignore_index=True)
    return Agreement(
        topics=len(plan.queries),
        scores=len(found.scores),
        largest_difference=float(largest),
        largest_relative_difference=float(largest_relative),
        wrong_scores=counts["wrong score"],
        misplaced=counts["misplaced"],
        missed=counts["missed"],
        worst=worst.head(WORST),
    )
