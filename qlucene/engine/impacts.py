"""A posting's *impact*: its gain, rounded for the first pass (Anh and Moffat).

Every curve is a function of one product: of f, of a power of c and of a power of s. So with the logarithms
of those as integers, which are called *levels*, a posting's gain is two additions and a lookup away. That is
quick enough to do during the search, so that new terms and new parameters need no preparation.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64

from qlucene.engine.compiled import inlined
from qlucene.engine.size_classes import SizeClasses
from qlucene.models.base import Array, Curve, gain

_LEVELS_PER_NAT = 4096
_STEP_BITS = 4  # the table of gains has an entry for each step of 16 levels
_LEAST_LOG, _MOST_LOG = -16, 709  # of the products in that table; a float64 holds no more
_MOST_FLOAT32_LOG = 88  # and only the logarithmic curve goes on rising beyond what a float32 holds
_LOG_OF_ZERO = -10_000
_LOG_ERROR = (2**_STEP_BITS + 3) / _LEVELS_PER_NAT  # from the step, and from rounding three levels
_FLOAT32_ERROR = 2.0**-22
_LEAST_GAIN = np.exp(_LEAST_LOG + 1)  # more than any gain that is below the table

# For each curve: the powers of c and of s, and the steepest slope of its gain over the product's logarithm.
_FORMS = {Curve.LOG: (1, 1, 1.0), Curve.SATURATING: (-1, 0, 0.25), Curve.LINEAR: (0, 0, np.inf)}


class Levels(NamedTuple):
    """One model's, on one snapshot."""

    of_tf: Array
    up_to_tf: Array  # the highest of `of_tf` so far: with several fields, a tf is only the number of a row
    of_class: Array  # by size class
    of_block: Array  # the highest of `of_class` in each block of documents
    by_tf_alone: bool  # whether all classes have one level, as under Dirichlet
    s_power: int
    steepest: float
    gains: Array  # by step


@cache
def _gains(curve: Curve) -> Array:
    most = _MOST_LOG if curve is Curve.LOG else _MOST_FLOAT32_LOG
    products = np.exp(np.arange(_LEAST_LOG, most, 2**_STEP_BITS / _LEVELS_PER_NAT))
    return gain(curve.value, products, 1, 1).astype(np.float32)


def _levels(values: Array, power: int, log_of_zero: int) -> Array:
    logarithms = np.log(values, out=np.full(values.shape, float(log_of_zero)), where=values > 0)
    return np.rint(logarithms * (power * _LEVELS_PER_NAT)).astype(np.int32)


def model_levels(curve: Curve, counted: Array, factor: Array, classes: SizeClasses) -> list[Levels]:
    """Of each model, whose factors c are a row of `factor`."""
    c_power, s_power, steepest = _FORMS[curve]
    of_tf = _levels(counted, 1, 2 * _LOG_OF_ZERO)  # f = 0 gains nothing, even if c = 0
    of_class = _levels(factor, c_power, _LOG_OF_ZERO)
    alike, up_to_tf = (of_class == of_class[:, :1]).all(axis=1).tolist(), np.maximum.accumulate(of_tf)
    each = zip(of_class, classes.highest_by_block(of_class), alike, strict=True)
    return [Levels(of_tf, up_to_tf, *own, s_power, steepest, _gains(curve)) for own in each]


@inlined
def term_level(levels: Levels, s: float) -> int:
    """It includes the table's offset."""
    log = max(np.log(s), _LOG_OF_ZERO) if levels.s_power else 0.0
    return int(np.rint((log - _LEAST_LOG) * _LEVELS_PER_NAT))


@inlined
def step_of(gains: Array, level: int) -> Any:
    """Its place in the table. All in 32 bits, so that a loop of these takes few vector instructions."""
    return min(np.int32(max(np.int32(level), np.int32(0)) >> _STEP_BITS), np.int32(len(gains) - 1))


@inlined
def gain_at(gains: Array, level: int) -> float:
    return gains[uint64(step_of(gains, level))]


@inlined
def rough_error(levels: Levels, largest: float) -> float:
    """The width of the interval in which rough less true gain lies, if no rough gain is above `largest`."""
    return (
        min(levels.steepest, largest * (1 + 2 * _LOG_ERROR)) * _LOG_ERROR
        + _LEAST_GAIN
        + largest * _FLOAT32_ERROR
    )
