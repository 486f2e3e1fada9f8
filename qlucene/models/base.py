"""What every model has, and the form in which an exact model hands its formula to the kernel."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from qlucene.errors import QluceneError
from qlucene.models.parameters import SWITCH, Parameters, Rule, parameter

Array = NDArray[Any]

GRID = 1e-9
"""Scores are compared as multiples of this, so that rounding error does not reorder ties."""

MU_GRID = (10, 20, 50, 100, 200, 300, 500, 1000, 2000, 3000, 5000, 10_000)
LAMBDA_GRID = tuple(step / 20 for step in range(1, 20))
K1_GRID = (0.3, 0.6, 0.9, 1.2, 1.5, 2.0, 3.0)
B_GRID = (0.1, 0.25, 0.4, 0.6, 0.75, 0.9)
MU = Rule((1e-9, 1e12), ("auto",))
K1 = Rule((0, 1e6))
FRACTION = Rule((0, 1))


@dataclass(frozen=True)
class Statistics:
    """The collection's counts, for a list of terms."""

    cf: Array
    df: Array
    tokens: int
    documents: int
    """Documents with at least one token."""

    def of(self, terms: Array | slice) -> "Statistics":
        return Statistics(self.cf[terms], self.df[terms], self.tokens, self.documents)


@dataclass(frozen=True, kw_only=True, repr=False)
class RM3(Parameters):
    """Relevance-model feedback (Abdul-Jaleel et al., "UMass at TREC 2004")."""

    name: ClassVar[str] = "rm3"
    docs: int = parameter(10, Rule((1, 10_000), whole=True), (5, 10, 20))
    terms: int = parameter(10, Rule((1, 10_000), whole=True), (10, 25, 50))
    weight: float = parameter(0.5, FRACTION, (0.3, 0.5, 0.7, 0.9))
    """Of the original query."""
    judged: bool = parameter(False, SWITCH)
    """Feed back the documents judged relevant, in place of the top ones."""
    filter: bool | None = parameter(None, SWITCH)
    """Anserini's: keep only terms of [a-z0-9]. Unless set, it is on for English alone."""

    def grid(self) -> dict[str, tuple[float, ...]]:
        return {key: values for key, values in super().grid().items() if key != "docs" or not self.judged}


@dataclass(frozen=True, kw_only=True, repr=False)
class Model(Parameters):
    """A ranking model, optionally with feedback and with a second model that reranks its hits."""

    rm3: RM3 | None = None
    rerank: "Model | None" = None

    def _parts(self) -> dict[str, Parameters]:
        return {key: stage for key in ("rm3", "rerank") if (stage := getattr(self, key))}

    def parameters(self) -> dict[str, Any]:
        inner = {f"{s}.{k}": v for s, stage in self._parts().items() for k, v in stage.parameters().items()}
        return super().parameters() | inner

    def grid(self) -> dict[str, tuple[float, ...]]:
        """The grid of the last stage, which is the one that orders the hits."""
        for prefix, stage in reversed(self._parts().items()):
            return {f"{prefix}.{key}": values for key, values in stage.grid().items()}
        return super().grid()

    def with_values(self, values: Mapping[str, object]) -> Self:
        """A copy with these keys set; those of a later stage read `rm3.terms` or `rerank.mu`."""
        own = dict(values)
        stages: dict[str, Any] = {}
        for name, stage in self._parts().items():
            keys = [key for key in values if key.startswith(f"{name}.")]
            stages[name] = stage.with_values({key.removeprefix(f"{name}."): own.pop(key) for key in keys})
        return replace(super().with_values(own), **stages)

    def stages(self) -> "list[Model]":
        """The model, then each that reranks its hits in turn."""
        return [self, *self.rerank.stages()] if self.rerank else [self]

    def last_stage(self) -> "Model":
        """The model whose scores a search reports."""
        return self.stages()[-1]

    def presented(self, scores: Array, weights: Array) -> Array:
        """Scores as a search reports them, for a query with these weights."""
        return scores

    def score_form(self, weights: Array) -> tuple[float, float]:
        """What `presented` adds to a score (for KL, the query's entropy), and what it multiplies it by."""
        offset, one = self.presented(np.array([0.0, 1.0]), weights)
        return offset, one - offset

    def first_stage(self) -> Self:
        """The model without its feedback and its rerank."""
        return replace(self, rm3=None, rerank=None) if self.rm3 or self.rerank else self

    def __str__(self) -> str:
        return (
            super().__str__() + f"+{self.rm3}" * bool(self.rm3) + f"+rerank:{self.rerank}" * bool(self.rerank)
        )


class Curve(IntEnum):
    """The gain of a matched term, from f = counted(tf), the document's factor c and the term's factor s."""

    LOG = 0  # ln(1 + f c s)
    SATURATING = 1  # f / (f + c)
    LINEAR = 2  # f


@dataclass(frozen=True, kw_only=True, repr=False)
class ExactModel(Model):
    """A model that the engine runs. With w a term's weight in the query, its score is

        sum over matched terms of w * scale * curve  +  |q| * bias  +  sum over all terms of w * constant

    where no gain is negative. `term_factors` and `document_factors` give the parts.
    """

    curve: ClassVar[Curve]
    needs_every_term: ClassVar[bool] = False
    candidates: str = parameter("matching", Rule(words=("matching", "all")))

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.rm3 and self.rm3.filter is not None:
            raise QluceneError(f"{self.name}: rm3's filter belongs to Anserini's RM3, on lucene-* models")

    def counted(self, tf: Array) -> Array:
        """f for each count; 0 for a count of 0."""
        return np.asarray(tf, float)

    def term_factors(self, statistics: Statistics) -> tuple[Array, Array, Array]:
        """Each term's scale, s and constant."""
        raise NotImplementedError

    def document_factors(self, length: Array, distinct: Array, mean_length: float) -> tuple[Array, Array]:
        """Each document's c and bias, from its numbers of tokens and of distinct terms."""
        raise NotImplementedError
