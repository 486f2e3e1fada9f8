"""Cummins, Paik and Lv, "A Pólya urn document language model for improved information retrieval" (2015)."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from qlucene.console import log
from qlucene.errors import QluceneError
from qlucene.models.base import Array, Statistics
from qlucene.models.parameters import FRACTION, Rule, parameter
from qlucene.models.smoothing import LanguageModel

if TYPE_CHECKING:
    from qlucene.engine.counts import Counts

M_BOUNDS = (0.001, 100_000.0)


class Urn(NamedTuple):
    """What SPUD estimates from a collection."""

    m: float
    total_df: int


def estimate_urn(length: Array, distinct: Array) -> Urn:
    """m, within M_BOUNDS, is where the documents' expected number of distinct terms is their true one."""
    from scipy.optimize import brentq
    from scipy.special import digamma

    lengths, documents = np.unique(length, return_counts=True)
    total_df = int(distinct.sum())

    def excess(m: float) -> float:
        return m * (documents * (digamma(lengths + m) - digamma(m))).sum() - total_df

    low, high = M_BOUNDS
    return Urn(
        high if excess(high) <= 0 else low if excess(low) >= 0 else brentq(excess, low, high), total_df
    )


_urns: "WeakKeyDictionary[Counts, Urn]" = WeakKeyDictionary()


@dataclass(frozen=True, kw_only=True, repr=False)
class SPUD(LanguageModel):
    """(1 - lambda) (u tf/dl + M g) / (u + M) + lambda g

    u is the document's number of distinct terms, g = df / (sum of all df), and M = m omega / (1 - omega).
    """

    name: ClassVar[str] = "spud"
    omega: float = parameter(0.8, Rule((1e-6, 0.999999)), (0.1, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95))
    lambda_: float = parameter(0.0, FRACTION, (0, 0.1, 0.3, 0.5, 0.7, 0.9))
    urn: Urn | None = None

    def estimated(self, counts: "Callable[[], Counts]") -> tuple[Self, dict[str, float]]:
        collection = counts()
        if (urn := _urns.get(collection)) is None:
            length, _, distinct = collection.sizes(np.arange(len(collection.base)))
            urn = _urns[collection] = estimate_urn(length, distinct)
            if urn.m in M_BOUNDS:
                why = "hardly any term is repeated" if urn.m > 1 else "hardly any holds two different terms"
                log.warning("spud's m stopped at its bound of %g: in these documents %s", urn.m, why)
        return replace(self, urn=urn), {"m": urn.m}

    @property
    def fitted(self) -> Urn:
        if self.urn is None:
            raise QluceneError("spud estimates m from a whole collection, so it scores only on an index")
        return self.urn

    def mix(self, length: Array, distinct: Array) -> tuple[Any, Any]:
        mass = self.fitted.m * self.omega / (1 - self.omega)
        kept = (1 - self.lambda_) / (distinct + mass)
        return kept * distinct / length, kept * mass + self.lambda_

    def background(self, statistics: Statistics) -> Array:
        return np.where(statistics.df > 0, statistics.df, 0.5) / self.fitted.total_df
