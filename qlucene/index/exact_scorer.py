"""An exact model on an index."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qlucene.console import log
from qlucene.index.lexical_scorer import LexicalScorer
from qlucene.models import RM3, ExactModel, LanguageModel, Statistics, estimation, reference
from qlucene.models.base import Array
from qlucene.models.parameters import AUTO
from qlucene.pipeline.request import Request
from qlucene.pipeline.scorer import Plan
from qlucene.ranking import Hits

if TYPE_CHECKING:
    from qlucene.engine.counts import PartRanker


class ExactScorer(LexicalScorer):
    model: ExactModel

    def statistics(self, features: Array) -> Statistics:
        """Without deleted documents Lucene's are the same, and a few reranks then need no snapshot."""
        if self.model.additions or self.index.reader.deleted or self.index.has_counts:
            return self.counts.statistics(features)
        return self.index.reader.statistics(features.tolist())

    def plan(self, request: Request) -> Plan:
        plan = self._planned(request.queries)
        if self.model.parameters().get("lambda") == AUTO and len(plan.queries):
            plan = self._with_lambdas(plan, request)
        for addition in self.model.additions:
            if isinstance(addition, estimation.TermWeighting):
                statistics = self.statistics(plan.queries.vocabulary)
                plan = replace(plan, queries=addition.weighted(plan.queries, statistics))
        return self._with_features(plan)

    def _with_lambdas(self, plan: Plan, request: Request) -> Plan:
        """Each query gets a model of its own, whose noise is estimated on the index's plain counts."""
        (model,), queries, counts = plan.models, plan.queries, self.index.counts
        assert isinstance(model, LanguageModel)
        first_pass, smoothing = model.noise_models(counts)
        found = Plan(ExactScorer(self.index, first_pass), queries, [first_pass]).leading(
            estimation.LAMBDA_DEPTH, request
        )
        p, lambdas = 1 / first_pass.term_factors(counts.statistics(queries.vocabulary))[1], {}
        leading = counts.locate(found.docnos)
        for position, (qid, span) in enumerate(zip(queries.ids, found.spans(), strict=True)):
            terms, weights = queries.terms[queries.span(position)], queries.weights[queries.span(position)]
            tf = counts.counts(leading[span], queries.vocabulary[terms])
            length, _, distinct = counts.sizes(leading[span])[:, :, None]
            document_p = reference.probability(smoothing, tf, length, distinct, p[terms])
            lambdas[qid] = estimation.query_noise(document_p, p[terms], weights, estimation.LAMBDA_ROUNDS)
        low, middle, high = np.quantile(list(lambdas.values()), [0, 0.5, 1])
        log.info("lambda=auto for %s has median %.3g, from %.3g to %.3g", model.name, middle, low, high)
        models = [model.with_values({"lambda": value}) for value in lambdas.values()]
        return replace(plan, models=models, estimates=plan.estimates | {"lambda": lambdas})

    def ranker(self, part: int, model: ExactModel, statistics: Statistics, reused: bool) -> "PartRanker":
        """For one part of the counts. One that is `reused` is kept, for its tables to serve again."""

        def new() -> "PartRanker":
            prior = self.file_prior
            own = prior[slice(*self.counts.part_starts[part : part + 2])] if len(prior) else prior
            return self.counts.ranker(part, model, statistics, own, reused)

        return self.index.recent_rankers[part].get((model, self.file_states), new) if reused else new()

    def top_k(self, plan: Plan, hits: int, threads: int) -> Hits:
        from qlucene.index.exact_search import top_k  # and with it Numba

        return top_k(self, plan, hits, threads)

    def _feedback_weights(self, scores: Array, query_length: float, rm3: RM3) -> Array:
        if rm3.judged or not len(scores):  # the scores are grades
            return scores / (scores.sum() or 1)
        if rm3.soften is None:
            return self.model.feedback_weights(scores)
        return estimation.posterior(scores / query_length**rm3.soften)

    def with_feedback(self, plan: Plan, request: Request, rm3: RM3) -> Plan:
        found, counts, after = self._feedback_documents(plan, request, rm3), self.index.counts, []
        documents = counts.locate(found.docnos)
        for query, span in zip(plan.queries.values(), found.spans(), strict=True):
            weights = self._feedback_weights(found.scores[span], math.fsum(query.values()), rm3)
            terms = self.index.term_counts(documents[span])
            after.append(estimation.expanded(query, terms, weights, rm3, counts.statistics))
        return self._expanded(plan, plan.queries, after)
