"""One plain query, taken straight to the kernel.

A pipeline's steps are made for batches, and for one short query they take longer than the ranking does. This
route has none of them. So it declines whatever needs one, or would earn a warning, and leaves it to them.
"""

from collections import Counter
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np

from qlucene import limits
from qlucene.models import ExactModel, Statistics
from qlucene.pipeline.retrieval import Retrieve, note_dropped
from qlucene.pipeline.stage import Ranking, Stage
from qlucene.ranking import Hits

if TYPE_CHECKING:
    from qlucene.index.index import Index


class Shortcut:
    def __init__(self, index: "Index", model: ExactModel) -> None:
        scorer, self._index, self._snapshot = index.exact_scorer(model), index, index.snapshots[0]
        self._model, self._estimates = model.estimated(lambda: scorer.counts)
        self._ranker: Any = scorer.ranker(0, self._model, index.counts.statistics([]), reused=True)

    @classmethod
    def of(cls, index: "Index", pipeline: Stage) -> "Shortcut | None":
        """For a lone exact model, whose scores are the kernel's, on one index in this process."""
        if type(pipeline) is not Retrieve or not isinstance(model := pipeline.model, ExactModel):
            return None
        plain = model.is_plain and not (model.estimates_each_query or model.rescales_scores)
        here = (
            len(index.reader.shards) == 1 and not index.workers.elsewhere and not index.analysis.granularity
        )
        return cls(index, model) if plain and here else None

    def ranking(self, text: object, hits: object) -> Ranking | None:
        if not (type(text) is str and len(text) < limits.QUERY_TERMS and type(hits) is int and hits > 0):
            return None
        counts, snapshot, tokens = self._index.counts, self._snapshot, Counter(self._index.tokens([text])[0])
        numbers, dropped = snapshot.terms.find(terms := sorted(tokens)), []
        weights = np.array([tokens[term] for term in terms], float)
        if -1 in numbers.tolist():
            dropped = list(compress(terms, numbers < 0))
            numbers, weights = numbers[numbers >= 0], weights[numbers >= 0]
        if not len(numbers) or (dropped and self._model.keeps_unknown_terms):
            return None
        statistics = Statistics(snapshot.cf[numbers], snapshot.df(numbers), counts.tokens, counts.with_tokens)
        query = np.array([0, len(numbers)]), np.arange(len(numbers)), weights
        top = self._ranker.top_of(numbers, query, statistics, hits)
        if not len(top.scores):
            return None
        note_dropped(dropped)
        return Ranking(Hits(top.counts, snapshot.docnos(top.documents), top.scores), dict(self._estimates))
