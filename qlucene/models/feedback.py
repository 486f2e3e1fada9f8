"""Relevance-model feedback (Abdul-Jaleel et al., "UMass at TREC 2004"): its parameters."""

from dataclasses import dataclass
from typing import ClassVar

from qlucene.errors import QluceneError
from qlucene.models.parameters import FRACTION, SWITCH, Parameters, Rule, parameter


@dataclass(frozen=True, kw_only=True, repr=False)
class RM3(Parameters):
    name: ClassVar[str] = "rm3"
    docs: int = parameter(10, Rule((1, 10_000), whole=True), (5, 10, 20))
    terms: int = parameter(10, Rule((1, 10_000), whole=True), (10, 25, 50))
    weight: float = parameter(0.5, FRACTION, (0.3, 0.5, 0.7, 0.9))
    """Of the original query."""
    soften: float | None = parameter(None, FRACTION)
    """If given, a document weighs exp(score / |q|^soften), so that one does not take all the weight."""
    idf: float = parameter(0.0, Rule((0, 10)))
    """Terms are chosen and weighted by their probability times their idf to this power."""
    pivot: float = parameter(0.0, Rule((0, 1e6)))
    """Unless 0, `weight` is that of a query of this length, and the original's odds grow with its length."""
    judged: bool = parameter(False, SWITCH)
    """Feed back the documents judged relevant, in place of the top ones."""
    filter: bool | None = parameter(None, SWITCH)
    """Anserini's: keep only terms of [a-z0-9]. Unless set, it is on for English alone."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.judged and self.soften is not None:
            raise QluceneError(
                "rm3: judged documents weigh as their grades, so there are no scores to soften"
            )

    def refinements(self) -> list[str]:
        """The keys in use that go beyond the published RM3."""
        return [key for key in ("soften", "idf", "pivot") if getattr(self, key) != getattr(RM3, key)]

    def original_weight(self, query_length: float) -> float:
        if not self.pivot:
            return self.weight
        return self.weight * query_length / (self.weight * query_length + (1 - self.weight) * self.pivot)

    def grid(self) -> dict[str, tuple[float, ...]]:
        return {key: values for key, values in super().grid().items() if key != "docs" or not self.judged}
