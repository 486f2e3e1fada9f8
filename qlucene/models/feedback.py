"""Relevance-model feedback (Abdul-Jaleel et al., "UMass at TREC 2004"): its parameters."""

from dataclasses import dataclass
from typing import ClassVar

from qlucene.models.parameters import FRACTION, SWITCH, Parameters, Rule, parameter


@dataclass(frozen=True, kw_only=True, repr=False)
class RM3(Parameters):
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
