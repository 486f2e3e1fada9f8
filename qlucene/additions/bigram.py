"""`+bigram`: a bigram language model (Song and Croft, 1999)."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar

from qlucene.errors import QluceneError
from qlucene.models import Addition, LanguageModel, Model
from qlucene.models.parameters import Rule, parameter
from qlucene.models.queries import Queries
from qlucene.models.windows import Match, Window, term_sequences
from qlucene.query import Query

if TYPE_CHECKING:
    from qlucene.engine.counts import Counts
    from qlucene.index.index import Index


@dataclass(frozen=True, kw_only=True, repr=False)
class Bigrams(Addition):
    """The chain rule. The first term has P(w|d), and each later one

        (1 - weight) P(w|d) + weight c(previous w, d) / c(previous, d)

    A later term is the feature `#bigram(previous w)`.
    """

    name: ClassVar[str] = "bigram"
    position: ClassVar[int] = 40
    weight: float = parameter(0.01, Rule((0, 0.999999)), (0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3))
    """Below 1, so that a document which lacks a pair keeps a likelihood."""

    def check(self, model: Model) -> None:
        if not isinstance(model, LanguageModel) or model.needs_every_term:
            raise QluceneError(
                f"+bigram has no meaning on {model.name}; it goes with a smoothed language model"
            )

    def features(self, queries: Queries) -> Queries:
        chains = {}
        for (qid, query), terms in zip(queries.items(), term_sequences(queries, self.name), strict=True):
            chain, repeats = defaultdict[str, float](float), Counter(terms)
            later = (Window(Match.ADJACENT, *pair) for pair in pairwise(terms))
            for term, feature in zip(terms, [*terms[:1], *later], strict=True):
                chain[feature] += query[term] / repeats[term]  # 1, unless the terms have been reweighted
            chains[qid] = Query(chain, query.text, query.sequence) if chain else query
        return Queries.from_terms(chains)

    def counts(self, inner: "Counts", index: "Index") -> "Counts":
        from qlucene.engine.bigram_counts import BigramCounts

        return BigramCounts(inner, index.fields.windows, self.weight)
