"""Top-k ranking on any `Counts`, a term at a time and with no pruning."""

from typing import TYPE_CHECKING

import numpy as np

from qlucene.engine.compiled import kernel
from qlucene.engine.ranker import Top
from qlucene.models import ExactModel, Statistics
from qlucene.models.base import Array, gain
from qlucene.models.queries import Queries
from qlucene.ranking import best_few

if TYPE_CHECKING:
    from qlucene.engine.counts import Counts

BATCH_POSTINGS = 4_000_000
"""The queries of a batch share the gains of their features, whose dfs add up to at most this."""


@kernel
def _accumulate(
    starts: Array,
    documents: Array,
    gains: Array,
    features: Array,
    weights: Array,
    scores: Array,
    matched: Array,
) -> None:
    for place, feature in enumerate(features):
        for posting in range(starts[feature], starts[feature + 1]):
            document = np.uint64(documents[posting])
            scores[document] += weights[place] * gains[posting]
            matched[document] += 1


class GeneralRanker:
    """A document's gains are added in the order of the features, so shards and batches change no bit."""

    def __init__(self, counts: "Counts", model: ExactModel, statistics: Statistics, prior: Array) -> None:
        self._counts, self._model = counts, model
        length, _, distinct = counts.sizes(np.arange(len(counts.base)))
        tokens, terms = np.where(length > 0, length, 1.0), np.maximum(distinct, 1.0)
        self._factor, self._bias = model.document_factors(
            tokens, terms, statistics.tokens / statistics.documents
        )
        self._prior = np.where(
            length > 0, prior if len(prior) else model.log_prior(length, statistics), -np.inf
        )

    def top(self, queries: Queries, statistics: Statistics, hits: int) -> Top:
        if len(queries) > 1 and statistics.df.sum() > BATCH_POSTINGS:
            middle = len(queries) // 2
            halves = (queries.part(0, middle), queries.part(middle, len(queries)))
            own = (statistics.of(np.searchsorted(queries.vocabulary, half.vocabulary)) for half in halves)
            return Top.joined([self.top(*each, hits) for each in zip(halves, own, strict=True)])
        model, tf, tops = self._model, self._counts.postings(queries.vocabulary), []
        with np.errstate(divide="ignore"):  # for features of the vocabulary that no query has kept
            scale, s, constant = model.term_factors(statistics)
        gains = gain(
            model.curve, model.counted(tf.data), self._factor[tf.indices], s.repeat(np.diff(tf.indptr))
        )
        for span in map(queries.span, range(len(queries))):
            features, weights = queries.terms[span], queries.weights[span]
            scores = weights.sum() * self._bias + self._prior + (weights * constant[features]).sum()
            matched = np.zeros(len(scores), np.int32)
            _accumulate(tf.indptr, tf.indices, gains, features, weights * scale[features], scores, matched)
            needed = len(features) if model.needs_every_term else 0 if model.ranks_all else 1
            documents = np.flatnonzero((matched >= needed) & (scores > -np.inf) & (len(features) > 0))
            best = documents[best_few(scores[documents], documents, self._counts.base.docnos, hits)]
            tops.append(Top(np.array([len(best)]), best, scores[best]))
        return Top.joined(tops)
