"""`+sdm`: the sequential dependence model (Metzler and Croft, 2005), as Indri scores it."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar

from qlucene import limits
from qlucene.errors import QluceneError
from qlucene.models import BM25, Addition, LanguageModel, LuceneModel, Model
from qlucene.models.parameters import FRACTION, Rule, parameter
from qlucene.models.queries import Queries
from qlucene.models.windows import Match, Window, term_sequences
from qlucene.query import Query
from qlucene.settings import IndexOptions

if TYPE_CHECKING:
    from qlucene.engine.counts import Counts
    from qlucene.index.index import Index

_USUAL_WINDOW = 8
_DIGITS = 12  # so that weights which add up to 1 as decimals leave the terms exactly 0


@dataclass(frozen=True, kw_only=True, repr=False)
class SDM(Addition):
    """Each pair of neighbouring query terms adds an ordered and an unordered window, scored as terms are.

    Each of the three groups shares its weight times |q| equally, so the weights still add up to |q|.
    """

    name: ClassVar[str] = "sdm"
    position: ClassVar[int] = 40
    ordered: float = parameter(0.1, FRACTION, (0, 0.05, 0.1, 0.15, 0.2))
    unordered: float = parameter(0.05, FRACTION, (0, 0.05, 0.1, 0.15, 0.2))
    window: int = parameter(_USUAL_WINDOW, Rule((2, 1e9), whole=True))

    @property
    def term_weight(self) -> float:
        return round(1 - self.ordered - self.unordered, _DIGITS)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.term_weight < 0:
            raise QluceneError(
                f"sdm: ordered={self.ordered:g} and unordered={self.unordered:g} add up to more than 1, "
                "and the terms get the rest"
            )

    def grid(self) -> dict[str, tuple[float, ...]]:
        """Only the values for which the other weight leaves room."""
        now = self.parameters()
        return {
            key: tuple(value for value in values if round(value - now[key], _DIGITS) <= self.term_weight)
            for key, values in super().grid().items()
        }

    def check(self, model: Model) -> None:
        if isinstance(model, LuceneModel):
            if self.window != _USUAL_WINDOW:
                raise QluceneError(f"{model.name}+sdm is Anserini's, whose window is always {_USUAL_WINDOW}")
            if others := [each.name for each in model.additions if each is not self]:
                raise QluceneError(
                    f"{model.name}+sdm is Anserini's, which does not combine with +{others[0]}"
                )
        elif not isinstance(model, LanguageModel | BM25) or model.needs_every_term:
            raise QluceneError(
                f"+sdm has no meaning on {model.name}; it goes with a smoothed language model, "
                "exact-bm25 or lucene-*"
            )

    def index_options(self, options: IndexOptions, model: Model) -> IndexOptions:
        return replace(options, store_positions=True) if isinstance(model, LuceneModel) else options

    def _with_windows(self, query: Query, terms: list[str]) -> Query:
        if len(terms) < 2:
            return query
        features = {term: self.term_weight * weight for term, weight in query.items()}
        per_pair = math.fsum(query.values()) / (len(terms) - 1)
        for pair in pairwise(terms):
            ordered, unordered = Window(Match.ORDERED, *pair), Window(Match.UNORDERED, *pair, self.window)
            features[ordered] = features.get(ordered, 0) + self.ordered * per_pair
            features[unordered] = features.get(unordered, 0) + self.unordered * per_pair
        if len(features) > limits.QUERY_FEATURES:
            raise QluceneError(
                f"+sdm takes at most {limits.QUERY_FEATURES:,} distinct terms and windows, and the query "
                f"{query.text!r:.40}... has {len(features):,}"
            )
        return Query(features, query.text, query.sequence)

    def features(self, queries: Queries) -> Queries:
        expanded = map(self._with_windows, queries.values(), term_sequences(queries, self.name))
        return Queries.from_terms(dict(zip(queries, expanded, strict=True)))

    def counts(self, inner: "Counts", index: "Index") -> "Counts":
        from qlucene.engine.window_counts import with_windows

        return with_windows(inner, index.fields.windows)
