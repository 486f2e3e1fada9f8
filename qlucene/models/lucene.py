"""The models that real Lucene runs, with Anserini's defaults."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from qlucene.errors import QluceneError
from qlucene.models.base import (
    B_GRID,
    K1,
    K1_GRID,
    LAMBDA_GRID,
    MU,
    MU_GRID,
    Array,
    ExactModel,
    Model,
)
from qlucene.models.baselines import BM25
from qlucene.models.departures import Departure
from qlucene.models.estimation import with_mu
from qlucene.models.feedback import RM3
from qlucene.models.parameters import FRACTION, Rule, parameter
from qlucene.models.smoothing import Dirichlet, JelinekMercer

if TYPE_CHECKING:
    from qlucene.engine.counts import Counts
    from qlucene.index.index import Index
    from qlucene.pipeline.scorer import Scorer

_COMMON = Departure.FLOAT32 | Departure.NO_CONSTANT | Departure.BYTE_LENGTH

# What each value of Lucene's length byte stands for: past 24, the excess keeps only four leading bits.
STORED_LENGTHS = np.array([*range(32), *(24 + (m << e) for e in range(28) for m in range(8, 16))])


def stored_length(length: Array) -> Array:
    """A length as Lucene stores it: exact up to 40, then 41 is 40, 100 is 96 and 1000 is 984."""
    return STORED_LENGTHS[np.searchsorted(STORED_LENGTHS, length, side="right") - 1]


@dataclass(frozen=True, kw_only=True, repr=False)
class LuceneModel(Model):
    """Its parameters are the arguments of its similarity's constructor, in order."""

    similarity: ClassVar[str]
    approximates: ClassVar[type[ExactModel]]

    def bind(self, index: "Index") -> "Scorer":
        return index.lucene_scorer(self)

    @property
    def is_plain(self) -> bool:
        return type(self).bind is LuceneModel.bind and not self.additions

    def check_feedback(self, rm3: RM3) -> None:
        if keys := rm3.refinements():
            raise QluceneError(f"{self.name}: Anserini's RM3 has no {keys[0]}; it is for exact models")

    def exact(self) -> ExactModel:
        return replace(self.approximates().with_values(self.parameters()), given=self.given)


@dataclass(frozen=True, kw_only=True, repr=False)
class LuceneBM25(LuceneModel):
    name: ClassVar[str] = "lucene-bm25"
    aliases: ClassVar[tuple[str, ...]] = ("bm25",)
    departures: ClassVar[Departure] = _COMMON
    similarity: ClassVar[str] = "BM25Similarity"
    approximates: ClassVar[type[ExactModel]] = BM25
    k1: float = parameter(0.9, K1, K1_GRID)
    b: float = parameter(0.4, FRACTION, B_GRID)


@dataclass(frozen=True, kw_only=True, repr=False)
class LuceneDirichlet(LuceneModel):
    name: ClassVar[str] = "lucene-qld"
    aliases: ClassVar[tuple[str, ...]] = ("qld",)
    departures: ClassVar[Departure] = _COMMON | Departure.ADD_ONE | Departure.CLAMP | Departure.MATCHED_ONLY
    similarity: ClassVar[str] = "LMDirichletSimilarity"
    approximates: ClassVar[type[ExactModel]] = Dirichlet
    mu: Any = parameter(1000.0, MU, MU_GRID)

    def estimated(self, counts: "Callable[[], Counts]") -> tuple[Self, dict[str, float]]:
        return with_mu(self, counts)


@dataclass(frozen=True, kw_only=True, repr=False)
class LuceneJelinekMercer(LuceneModel):
    name: ClassVar[str] = "lucene-qljm"
    aliases: ClassVar[tuple[str, ...]] = ("qljm",)
    departures: ClassVar[Departure] = _COMMON | Departure.ADD_ONE
    similarity: ClassVar[str] = "LMJelinekMercerSimilarity"
    approximates: ClassVar[type[ExactModel]] = JelinekMercer
    lambda_: float = parameter(0.1, Rule((1e-12, 1)), LAMBDA_GRID)


def counterpart(model: Model) -> Model | None:
    """The exact model for one of Lucene's and the reverse, with the same parameters, where there is one."""
    if model.additions or model.estimates_each_query:
        return None
    for kind in LuceneModel.__subclasses__():
        if type(model) is kind.approximates:
            return replace(
                kind().with_values({key: model.parameters()[key] for key in kind().parameters()}), given=()
            )
    return model.exact() if model.departures else None
