"""An exact model on an index."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from qlucene.index.exact_search import tops
from qlucene.index.lexical_scorer import LexicalScorer
from qlucene.index.query_noise import with_lambdas
from qlucene.models import RM3, ExactModel, Statistics, estimation
from qlucene.models.base import Array
from qlucene.pipeline.request import Request
from qlucene.pipeline.scorer import Plan
from qlucene.ranking import Hits

if TYPE_CHECKING:
    from qlucene.engine.counts import PartRanker


class ExactScorer(LexicalScorer):
    model: ExactModel

    _latest: tuple[Array, Statistics] | None = None

    def statistics(self, features: Array) -> Statistics:
        """Without deleted documents Lucene's are the same, and a few reranks then need no snapshot.

        Each step of a search asks for those of the same vocabulary.
        """
        index, latest = self.index, self._latest
        if latest is None or latest[0] is not features:
            by_snapshot = self.model.additions or index.reader.deleted or index.has_snapshots
            found = (
                self.counts.statistics(features)
                if by_snapshot
                else index.reader.statistics(features.tolist())
            )
            self._latest = latest = features, found
        return latest[1]

    def plan(self, request: Request) -> Plan:
        plan = self._planned(request.queries)
        if self.model.estimates_each_query and len(plan.queries):
            plan = with_lambdas(self.index, plan, request)
        for addition in self.model.additions:
            if isinstance(addition, estimation.TermWeighting):
                statistics = self.statistics(plan.queries.vocabulary)
                plan = replace(plan, queries=addition.weighted(plan.queries, statistics))
        return self._with_features(plan)

    def ranker(self, part: int, model: ExactModel, statistics: Statistics, reused: bool) -> "PartRanker":
        """For one part of the counts. One that is `reused` is kept, for its tables to serve again."""

        def new() -> "PartRanker":
            prior = self.file_prior
            own = prior[slice(*self.counts.part_starts[part : part + 2])] if len(prior) else prior
            return self.counts.ranker(part, model, statistics, own, reused)

        return self.index.recent_rankers[part].get((model, self.file_states), new) if reused else new()

    def top_k(self, plan: Plan, hits: int, threads: int) -> Hits:
        docnos = self.index.counts.docnos  # a batch's ids are made while the threads rank the next
        return Hits.joined(
            Hits(top.counts, docnos(top.documents), top.scores) for top in tops(self, plan, hits, threads)
        )

    def _feedback_weights(self, scores: Array, query_length: float, rm3: RM3) -> Array:
        if rm3.judged or not len(scores):  # the scores are grades
            return scores / (scores.sum() or 1)
        if rm3.soften is None:
            return self.model.feedback_weights(scores)
        return estimation.posterior(scores / query_length**rm3.soften)

    def _relevance_model(
        self, documents: Array, weights: Array
    ) -> tuple[Array, Callable[[Array], list[str]]]:
        """The documents' weighted mean model, and what spells the terms at some places in it."""
        counts, snapshots = self.index.counts, self.index.snapshots
        shards, terms, shares = counts.starts.searchsorted(documents, "right") - 1, [], [np.empty(0)]
        for shard, document, weight in zip(
            shards.tolist(), documents - counts.starts[shards], weights, strict=True
        ):
            own, tf = snapshots.forward(shard).of(document)
            # Each shard numbers its terms in its own way, so with several they go by their text.
            terms.append(snapshots[shard].terms.as_array(own) if len(snapshots) > 1 else own)
            shares.append(weight / (tf.sum() or 1) * tf)
        distinct, which = np.unique(np.concatenate(terms or [documents]), return_inverse=True)
        spelled = np.ndarray.tolist if len(snapshots) > 1 else snapshots[0].terms.decode
        return np.bincount(which, np.concatenate(shares)), lambda places: spelled(distinct[places])

    def with_feedback(self, plan: Plan, request: Request, rm3: RM3) -> Plan:
        found, counts, after = self._feedback_documents(plan, request, rm3), self.index.counts, []
        documents = counts.locate(found.docnos)
        for query, span in zip(plan.queries.values(), found.spans(), strict=True):
            weights = self._feedback_weights(found.scores[span], math.fsum(query.values()), rm3)
            relevance = self._relevance_model(documents[span], weights)
            after.append(estimation.expanded(query, *relevance, rm3, counts.statistics))
        return self._expanded(plan, plan.queries, after)
