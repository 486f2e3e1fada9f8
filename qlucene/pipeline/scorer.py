"""A model bound to an index, and the queries as it scores them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from qlucene.models import RM3, Model
from qlucene.models.base import Array
from qlucene.models.queries import Queries
from qlucene.models.reference import Evidence
from qlucene.neural.likelihood import TokenScores
from qlucene.pipeline.request import Request
from qlucene.ranking import Hits

Documents = Sequence[Sequence[str] | Array]
"""For each query, the ids of some documents."""


@dataclass(frozen=True, eq=False)
class Plan:
    """Queries and models that can be scored as they stand."""

    scorer: "Scorer"
    queries: Queries
    """With feedback terms and other features, and without the terms that the model drops."""
    models: Sequence[Model]
    """One for all the queries or, where lambda is estimated, one for each. No parameter is `auto`."""
    estimates: dict[str, Any] = field(default_factory=dict)
    dropped: Sequence[str] = ()
    """Terms that the collection lacks."""

    def model_for(self, position: int) -> Model:
        return self.models[position if len(self.models) > 1 else 0]

    def part(self, first: int, stop: int) -> "Plan":
        """The plan of the queries from `first` up to `stop`."""
        models = self.models[first:stop] if len(self.models) > 1 else self.models
        return replace(self, queries=self.queries.part(first, stop), models=models)

    def top_k(self, hits: int, threads: int = 1) -> Hits:
        return self.scorer.top_k(self, hits, threads) if len(self.queries) else Hits.joined([])

    def evidence(self, docnos: Documents) -> Iterator[Evidence]:
        return self.scorer.evidence(self, docnos)

    def presented(self, position: int, scores: Array) -> Array:
        """One query's scores in the form that the model's `score` names. The order is the same."""
        return self.models[0].presented(scores, self.queries.weights[self.queries.span(position)])

    def leading(self, depth: int, request: Request) -> Hits:
        """The documents to learn from. A query that is itself a document teaches nothing."""
        found = self.top_k(depth + bool(request.excluded), request.threads)
        return found.without(self.queries.ids, request.excluded).head(depth)


class Scorer(ABC):
    """What `Model.bind` returns. A reranker needs only `plan` and `scores`."""

    @abstractmethod
    def plan(self, request: Request) -> Plan:
        """Make the estimates and the features: from the whole index, so a rerank scores as a search does."""

    @abstractmethod
    def scores(self, plan: Plan, docnos: Documents) -> Iterator[Array]:
        """Each query's scores for its own documents, whether or not they match a term."""

    def check(self, request: Request) -> None:  # noqa: B027
        """Refuse what would only fail once the stages before it have done their work."""

    def scorable(self, plan: Plan) -> Array:
        """Whether each query has anything to score by."""
        return np.diff(plan.queries.starts) > 0

    def top_k(self, plan: Plan, hits: int, threads: int) -> Hits:
        """Each query's best documents in the whole index."""
        plan.models[0].check_search()
        raise NotImplementedError

    def with_feedback(self, plan: Plan, request: Request, rm3: RM3) -> Plan:
        """The plan with the terms that feedback adds."""
        raise NotImplementedError

    def evidence(self, plan: Plan, docnos: Documents) -> Iterator[Evidence]:
        """The counts behind `scores`, from which they are explained. Nothing, if it counts no terms."""
        return iter(())

    def token_scores(self, plan: Plan, docnos: Documents) -> Iterator[TokenScores]:
        """The parts of `scores`, if they are sums over a model's own tokens."""
        return iter(())
