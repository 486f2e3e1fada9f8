"""Ranking by an exact model: every shard by the whole collection's statistics, on threads or on workers."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qlucene.console import progress
from qlucene.engine.counts import Collection
from qlucene.engine.ranker import Ranker, Top
from qlucene.index import priors
from qlucene.index.hits import Hits, best_few, spans
from qlucene.models import ExactModel, LanguageModel, Statistics
from qlucene.models.queries import Queries

if TYPE_CHECKING:
    from qlucene.index.ranking import RankingIndex

_KEPT_MODELS = 2
_STEP_WORK = 2**33  # documents times terms: about half a second


class Step(NamedTuple):
    """Some queries, with one model or with one for each, and the statistics of their vocabulary."""

    models: Sequence[ExactModel]
    queries: Queries
    statistics: Statistics
    hits: int


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process: a forked child would wait for ever for its parent's threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="qlucene")


def _merged(collection: Collection, hits: int, tops: Sequence[Top]) -> Top:
    """The shards' hits as one ranking for each query."""
    if len(tops) == 1:
        return tops[0]
    merged = []
    for of_query in zip(*(spans(top.counts) for top in tops), strict=True):
        parts = list(zip(tops, of_query, collection.starts, strict=False))
        documents = np.concatenate([top.documents[span] + start for top, span, start in parts])
        scores = np.concatenate([top.scores[span] for top, span, _ in parts])
        order = best_few(scores, documents, collection.docnos, hits)
        merged.append(Top(np.array([len(order)]), documents[order], scores[order]))
    return Top.joined(merged)


def _on_shard(index: "RankingIndex", task: tuple[Step, int]) -> Top:
    return index.exact.shard_top(*task)


class ExactSearch:
    """Keeps the rankers of an index's latest models, so that their tables serve the next search."""

    def __init__(self, index: "RankingIndex") -> None:
        self._index = index
        self._rankers: dict[object, dict[int, Ranker]] = {}
        self._making = threading.Lock()

    def _new_ranker(self, shard: int, model: ExactModel, statistics: Statistics, dense: bool) -> Ranker:
        snapshot, prior = self._index.snapshot(shard), np.empty(0)
        if file := self._index.prior_file(model):
            collection = self._index.collection
            prior = priors.file_prior(collection, file)[slice(*collection.starts[shard : shard + 2])]
        elif isinstance(model, LanguageModel) and model.prior != "none":
            prior = priors.length_prior(model, snapshot.shape_length, statistics)[snapshot.shape_of]
        return Ranker(snapshot, model, statistics.tokens / statistics.documents, prior, dense)

    def _kept_ranker(self, shard: int, model: ExactModel, statistics: Statistics) -> Ranker:
        with self._making:
            rankers = self._rankers.setdefault((model, priors.file_state(self._index.prior_file(model))), {})
            for old in list(self._rankers)[:-_KEPT_MODELS]:
                del self._rankers[old]
            if shard not in rankers:
                rankers[shard] = self._new_ranker(shard, model, statistics, dense=True)
            return rankers[shard]

    def shard_top(self, step: Step, shard: int) -> Top:
        models, queries, statistics, hits = step
        if len(models) == 1:
            return self._kept_ranker(shard, models[0], statistics).top(queries, statistics, hits)
        each = []
        for position, model in enumerate(models):
            own = statistics.of(queries.terms[queries.span(position)])
            ranker = self._new_ranker(shard, model, own, dense=False)
            each.append(ranker.top(queries.part(position, position + 1), own, hits))
        return Top.joined(each)

    def _steps(
        self, models: Sequence[ExactModel], queries: Queries, hits: int, threads: int
    ) -> Iterator[Step]:
        """Each short enough for Ctrl-C and the progress bar, and long enough to hide its overhead."""
        index, start = self._index, 0
        work = index.reader.documents * (len(queries.terms) // len(queries) + 1) + 1000 * hits
        most = _STEP_WORK // (work if len(models) == 1 else 20 * work)
        most = min(most * len(index.reader.shards), 255) if index.client else most
        while start < len(queries):
            # For threads, steps shrink towards the end, and no step's ids hold the interpreter for long.
            share = max(min((len(queries) - start) // (2 * threads), 50_000 // hits), 8)
            stop = start + min(most, share if threads > 1 else most) + 1
            part, own = queries.part(start, stop), models[start:stop] if len(models) > 1 else models
            yield Step(own, part, index.collection.statistics(part.vocabulary), hits)
            start = stop

    def _tops(self, steps: Iterator[Step], hits: int, threads: int) -> Iterator[Top]:
        index, shards = self._index, range(len(self._index.reader.shards))
        tasks = ((step, shard) for step in steps for shard in shards)
        if index.client:  # all are submitted at once, so the workers go on while this process merges
            listed = list(tasks)
            tops = index.map(_on_shard, listed, "Ranking", [task[1] for task in listed if len(shards) > 1])
        else:
            tops = (_pool(threads, os.getpid()).map if threads > 1 else map)(partial(_on_shard, index), tasks)
        while of_step := list(islice(tops, len(shards))):
            yield _merged(index.collection, hits, of_step)

    def top(self, models: Sequence[ExactModel], queries: Queries, hits: int, threads: int) -> Hits:
        collection, steps = self._index.collection, self._steps(models, queries, hits, threads)
        counts, docnos, scores, documents = [], np.empty(0, object), np.empty(0), np.empty(0, int)
        with progress(f"Ranking by {models[0].name}", len(queries)) as advance:
            for top in self._tops(steps, hits, threads):
                # Hits go straight to their final place while the threads work: a later copy would be serial.
                first = len(docnos)
                for column in (docnos, scores, documents):
                    column.resize(first + len(top.documents), refcheck=False)
                collection.docnos(top.documents, out=docnos[first:])
                scores[first:], documents[first:] = top.scores, top.documents
                counts.append(top.counts)
                advance(len(top.counts))
        return Hits(np.concatenate(counts), docnos, scores, documents)
