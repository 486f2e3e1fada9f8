"""The models that real Lucene runs, with Anserini's defaults."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from qlucene.models.base import (
    B_GRID,
    FRACTION,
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
from qlucene.models.parameters import Rule, parameter
from qlucene.models.smoothing import Dirichlet, JelinekMercer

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

    def arguments(self) -> dict[str, float]:
        return {key: value for key, value in self.parameters().items() if "." not in key}

    def exact(self) -> ExactModel:
        """The textbook model with the same parameters."""
        return replace(self.approximates().with_values(self.arguments()), spelt=self.spelt)


@dataclass(frozen=True, kw_only=True, repr=False)
class LuceneBM25(LuceneModel):
    name: ClassVar[str] = "lucene-bm25"
    similarity: ClassVar[str] = "BM25Similarity"
    approximates: ClassVar[type[ExactModel]] = BM25
    k1: float = parameter(0.9, K1, K1_GRID)
    b: float = parameter(0.4, FRACTION, B_GRID)


@dataclass(frozen=True, kw_only=True, repr=False)
class LuceneDirichlet(LuceneModel):
    name: ClassVar[str] = "lucene-qld"
    similarity: ClassVar[str] = "LMDirichletSimilarity"
    approximates: ClassVar[type[ExactModel]] = Dirichlet
    mu: Any = parameter(1000.0, MU, MU_GRID)


@dataclass(frozen=True, kw_only=True, repr=False)
class LuceneJelinekMercer(LuceneModel):
    name: ClassVar[str] = "lucene-qljm"
    similarity: ClassVar[str] = "LMJelinekMercerSimilarity"
    approximates: ClassVar[type[ExactModel]] = JelinekMercer
    lambda_: float = parameter(0.1, Rule((1e-12, 1)), LAMBDA_GRID)
