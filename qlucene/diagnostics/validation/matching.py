"""Whether one topic's hits could have come from a model, given the model's scores for them."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar

from qlucene.diagnostics.agreement import LUCENE_FLOOR, above_earlier
from qlucene.diagnostics.validation.listings import Listing
from qlucene.models import Model
from qlucene.models.base import Array

SCORES, ORDER, MISSING = "scores", "order", "missing"
_FLOAT32 = float(np.finfo(np.float32).eps)


class Expected(NamedTuple):
    """A model's scores for a listing, and what float32 arithmetic may do to them."""

    scores: Array
    floor: float
    """The error that the terms bring, however small their sum."""
    relative: float
    length: float
    """|q|"""

    @classmethod
    def of(cls, model: Model, scores: Array, weights: Array) -> "Expected":
        zero, floor = model.presented(np.array([0, LUCENE_FLOOR * weights.sum()]), weights)
        relative = _FLOAT32 * (2 + np.sqrt(len(weights)))
        return cls(model.presented(scores, weights), floor - zero, relative, weights.sum())


class Fault(NamedTuple):
    kind: str
    docnos: tuple[str, ...]
    """The fewest documents that show it."""


class Match(NamedTuple):
    fault: Fault | None = None
    equal: bool = False
    scale: float = 1.0
    checks: int = 0
    """How many of the hits could have shown a fault. Any two fit some constant and scale."""
    slack: float = 0.0
    """How much better than the last hit, on the model's scale, a document may be and still tie with it."""


def _scale(low: Array, high: Array, ours: Array, floor: float, length: float) -> float | None:
    """A factor a > 0 for which some b puts every a * ours + b within its range, if there is one."""

    def overshoot(a: float) -> float:
        return (low - a * (ours + floor)).max() - (high - a * (ours - floor)).min()

    best, worst, spread = ours.argmax(), ours.argmin(), np.ptp(ours)
    if spread <= 4 * floor:
        return 1.0 if overshoot(1) <= 0 else None
    least, most = (
        (low[best] - high[worst]) / (spread + 2 * floor),
        (high[best] - low[worst]) / (spread - 2 * floor),
    )
    if least <= 0:  # scores that are all alike fit a factor near 0, which no implementation has
        least = 0.1 / max(length, 1)
    if most < least:
        return None
    found = minimize_scalar(  # `overshoot` is convex
        lambda x: overshoot(least + x * (most - least)), bounds=(0, 1), options={"xatol": 1e-7}
    )
    return least + found.x * (most - least) if found.fun <= 0 else None


def _witnesses(low: Array, high: Array, ours: Array) -> list[int]:
    """Two hits that the run holds apart and the model does not, or else three that no straight line fits."""
    order = np.argsort(-low, kind="stable")
    apart, rise = low[order[:-1]] > high[order[1:]], np.diff(ours[order])
    for wrong in (apart & (rise > 1e-4), apart & (rise >= 0)):
        if wrong.any():
            return order[wrong.argmax() :][:2].tolist()
    best, worst = ours.argmax(), ours.argmin()
    line = np.interp(ours, ours[[worst, best]], low[[worst, best]])
    return np.unique([best, worst, np.abs(line - low).argmax()]).tolist()


def _levels(scores: Array, slack: Array) -> int:
    """The number of values that are clearly apart."""
    return len(np.unique(np.floor(scores / (4 * np.median(slack))))) if len(scores) else 0


def match(listing: Listing, expected: Expected, scored: bool) -> Match:
    """Equal scores, or else a constant and a scale; then the order."""
    docnos, ours, finite = listing.docnos, expected.scores, np.isfinite(expected.scores)
    if not len(docnos):
        return Match(equal=True)
    equal, scale, floor = False, 1.0, max(expected.floor, 1e-12)
    slack = 2 * (floor + expected.relative * np.abs(np.where(finite, ours, 0)))
    if scored:
        impossible = ~(finite & np.isfinite(listing.scores)) & (listing.scores != ours)
        if impossible.any():
            return Match(Fault(SCORES, (docnos[impossible.argmax()],)))
        error = expected.relative * np.abs(listing.scores[finite])
        low, high, values = listing.low[finite] - error, listing.high[finite] + error, ours[finite]
        equal = bool(((low - floor <= values) & (values <= high + floor)).all())
        factor = 1.0 if equal else _scale(low, high, values - values.mean(), floor, expected.length)
        if factor is None:
            return Match(Fault(SCORES, tuple(docnos[finite][_witnesses(low, high, values)])))
        scale = factor
        slack[finite] = (high - low) / scale + 2 * floor
    checks = max(_levels(ours[finite], slack[finite]) - 1 - scored, 0)
    slack, fault = np.maximum.accumulate(slack), None
    if (late := above_earlier(ours) > slack).any():
        fault = Fault(ORDER, (docnos[ours[: late.argmax()].argmin()], docnos[late.argmax()]))
    return Match(fault, equal, scale, checks, slack[-1])


def misfit(listing: Listing, ours: Array, scored: bool) -> Array:
    """Residuals that shrink as a parameter nears the run's: from the best line, or of hits out of order."""
    usable = np.isfinite(ours) & (np.isfinite(listing.scores) | (not scored))

    def standard(scores: Array) -> Array:
        centred = np.where(usable, scores - scores[usable].sum() / max(usable.sum(), 1), 0)
        return centred / (np.linalg.norm(centred) or 1)

    return standard(ours) - standard(listing.scores) if scored else np.maximum(np.diff(standard(ours)), 0)
