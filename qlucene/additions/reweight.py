"""After Kwok, "A new method of weighting query terms for ad-hoc retrieval" (1996)."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from qlucene.errors import QluceneError
from qlucene.models import ExactModel, Model, Statistics
from qlucene.models.estimation import TermWeighting
from qlucene.models.parameters import FRACTION, Rule, parameter
from qlucene.models.queries import Queries


@dataclass(frozen=True, kw_only=True, repr=False)
class Reweight(TermWeighting):
    """A term's weight is in proportion to qtf^repeats (cf/df)^burstiness, and |q| stays.

    A word that names a topic recurs in the documents that have it, and a word such as "describe" does not.
    """

    name: ClassVar[str] = "reweight"
    position: ClassVar[int] = 35
    burstiness: float = parameter(0.75, Rule((0, 10)), (0, 0.25, 0.5, 0.75, 1))
    repeats: float = parameter(0.7, FRACTION, (0.5, 0.7, 1))

    def check(self, model: Model) -> None:
        if not isinstance(model, ExactModel):
            raise QluceneError(f"+{self.name} needs an exact model, such as exact-bm25, not {model.name}")

    def weighted(self, queries: Queries, statistics: Statistics) -> Queries:
        counts = statistics.of(queries.terms)
        mean_tf = np.divide(counts.cf, counts.df, out=np.ones(len(counts.df)), where=counts.df > 0)
        # Weights that the user gave are no repeats.
        is_text = np.array([sequence is not None for sequence in queries.sequences], bool)[queries.owners]
        weights = np.where(is_text, queries.weights**self.repeats, queries.weights) * mean_tf**self.burstiness
        lengths, totals = (queries.sums(each)[queries.owners] for each in (queries.weights, weights))
        return replace(queries, weights=lengths * (weights / totals))
