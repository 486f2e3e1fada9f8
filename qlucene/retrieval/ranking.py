"""Top-k ranking of analysed queries by a model whose parameters are all numbers."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from qlucene.console import log, progress
from qlucene.errors import QluceneError
from qlucene.lucene import search as lucene
from qlucene.models import ExactModel, LanguageModel, LuceneModel, Model, Statistics
from qlucene.models.base import GRID, Array
from qlucene.models.queries import Queries
from qlucene.retrieval import priors
from qlucene.retrieval.cluster import connect, remote_map
from qlucene.retrieval.hits import Hits, best_first
from qlucene.retrieval.opened import OpenIndex
from qlucene.settings import Analysis

if TYPE_CHECKING:
    from qlucene.engine.ranker import Ranker

_Item, _Result = TypeVar("_Item"), TypeVar("_Result")
_KEPT_MODELS = 2


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process: a forked child would wait for ever for its parent's threads."""
    return ThreadPoolExecutor(threads, thread_name_prefix="qlucene")


class RankingIndex(OpenIndex):
    """Adds the rankers, and the running of work on threads or on a cluster."""

    def __init__(self, paths: Sequence[Path], analysis: Analysis | None = None, client: Any = None) -> None:
        super().__init__(paths, analysis)
        self.client = connect(client)
        self.working_folder = Path()
        """What a model's relative path starts from: on a worker, the client's working directory."""
        self._rankers: dict[object, dict[int, Ranker]] = {}
        self._making = threading.Lock()

    def map(
        self,
        function: Callable[[Any, _Item], _Result],
        items: Sequence[_Item],
        label: str,
        homes: Sequence[int] = (),
    ) -> Iterator[_Result]:
        """`function(index, item)` for each item in order: here, or with a client on its workers."""
        if self.client is None:
            return remote_map(None, partial(function, self), items, label)
        paths = tuple(path.resolve() for path in self.paths)
        place = (type(self), paths, self.given_analysis, self.fingerprint, Path.cwd())
        return remote_map(self.client, partial(_on_worker, place, function), items, label, homes)

    def prior_file(self, model: Model) -> Path | None:
        file = priors.prior_file(model)
        return file and self.working_folder / file

    def _ranker(self, shard: int, model: ExactModel, statistics: Statistics, keep: bool) -> "Ranker":
        from qlucene.engine.ranker import Ranker

        snapshot, file = self.snapshot(shard), self.prior_file(model)
        key = (replace(model, rm3=None, rerank=None), priors.file_state(file))
        with self._making:
            if shard in self._rankers.get(key, ()):
                return self._rankers[key][shard]
            prior = np.empty(0)
            if file:
                prior = priors.file_prior(self.collection, file)[
                    slice(*self.collection.starts[shard : shard + 2])
                ]
            elif isinstance(model, LanguageModel) and model.prior != "none":
                prior = priors.length_prior(model, snapshot.shape_length, statistics)[snapshot.shape_of]
            ranker = Ranker(snapshot, model, statistics.tokens / statistics.documents, prior, dense=keep)
            if keep:
                self._rankers.setdefault(key, {})[shard] = ranker
                for old in list(self._rankers)[:-_KEPT_MODELS]:
                    del self._rankers[old]
            return ranker

    def _shard_top(
        self, models: Sequence[ExactModel], queries: Queries, statistics: Statistics, hits: int, shard: int
    ) -> tuple[Array, Array, Array]:
        if len(models) == 1:
            return self._ranker(shard, models[0], statistics, keep=True).top(queries, statistics, hits)
        each = []
        for position, model in enumerate(models):
            own = statistics.of(queries.terms[queries.span(position)])
            each.append(
                self._ranker(shard, model, own, keep=False).top(
                    queries.part(position, position + 1), own, hits
                )
            )
        counts, documents, scores = map(np.concatenate, zip(*each, strict=True))
        return counts, documents, scores

    def _exact_top(self, hits: int, models: Sequence[Any], queries: Queries) -> Hits:
        task = (models, queries, self.collection.statistics(queries.vocabulary), hits)
        return self._merged(hits, [self._shard_top(*task, s) for s in range(len(self.reader.shards))])

    def _remote_tops(self, hits: int, steps: Iterable[tuple[Sequence[Any], Queries]]) -> Iterator[Hits]:
        """Every step on every shard is submitted at once, so the workers go on while this process merges."""
        shards = range(len(self.reader.shards))
        tasks = [(models, part, self.collection.statistics(part.vocabulary), hits) for models, part in steps]
        items = [(*task, shard) for task in tasks for shard in shards]
        tops = self.map(_shard_top, items, "Ranking", [*shards] * len(tasks) if len(shards) > 1 else ())
        while step := list(islice(tops, len(shards))):
            yield self._merged(hits, step)

    def _merged(self, hits: int, tops: Sequence[tuple[Array, Array, Array]]) -> Hits:
        collection, shards = self.collection, range(len(tops))
        if len(tops) == 1:
            counts, documents, scores = tops[0]
            return Hits(counts, collection.docnos(documents), scores, documents)
        merged, stops = [], [np.cumsum(top[0]) for top in tops]
        for position in range(len(stops[0])):
            spans = [
                slice(stop[position] - top[0][position], stop[position])
                for top, stop in zip(tops, stops, strict=True)
            ]
            documents = np.concatenate(
                [
                    top[1][span] + collection.starts[s]
                    for s, top, span in zip(shards, tops, spans, strict=True)
                ]
            )
            scores = np.concatenate([top[2][span] for top, span in zip(tops, spans, strict=True)])
            if len(scores) > hits:  # only what can be in the top needs its id
                near = scores >= np.partition(scores, -hits)[-hits] - 2 * GRID
                documents, scores = documents[near], scores[near]
            docnos = collection.docnos(documents)
            order = best_first(scores, docnos)[:hits]
            merged.append(Hits.of_one(docnos[order], scores[order], documents[order]))
        return Hits.joined(merged)

    def _lucene_top(self, model: LuceneModel, hits: int, threads: int, queries: Queries) -> Hits:
        found = []
        for docnos, scores, documents in lucene.top(self.reader, model, queries.values(), hits, threads):
            found.append(Hits.of_one(docnos, scores, documents))
            if len(set(docnos)) < len(docnos):
                log.warning("%s repeats document ids; each keeps its best hit", self)
                first = np.unique(found[-1].docnos, return_index=True)[1]
                found[-1] = found[-1].where(np.isin(np.arange(len(docnos)), first))
        return Hits.joined(found)

    def top(self, models: Sequence[Model], queries: Queries, hits: int, threads: int = 1) -> Hits:
        """Rank with one model, or with one for each query."""
        model, label = models[0], f"Ranking by {models[0].name}"
        if self.may_repeat_ids or not isinstance(model, LuceneModel):
            self.collection  # noqa: B018  (built and checked once, before any thread needs it)
        # A step is short enough for Ctrl-C and the progress bar, and long enough to hide its overhead.
        if isinstance(model, LuceneModel) or len(models) > 1:
            step = 64 if self.client else 16 * threads
        elif self.client:
            step = min(2**30 // (self.reader.documents // len(self.reader.shards) + 200 * hits), 255) + 1
        else:
            step = min(2**30 // (self.reader.documents + 200 * hits), len(queries) // threads) + 1
        starts = range(0, len(queries), step)
        parts = [queries.part(start, start + step) for start in starts]
        if not isinstance(model, LuceneModel):
            each = [models[start : start + step] if len(models) > 1 else models for start in starts]
            run = _pool(threads, os.getpid()).map if threads > 1 else map
            ranked = (
                self._remote_tops(hits, zip(each, parts, strict=True))
                if self.client
                else run(partial(self._exact_top, hits), each, parts)
            )
        elif self.client:
            ranked = self.map(partial(_lucene_top, model, hits), parts, label)
        else:
            ranked = map(partial(self._lucene_top, model, hits, threads), parts)
        found = []
        with progress(label, len(queries)) as advance:
            for part in ranked:
                found.append(part)
                advance(len(part.counts))
        return Hits.joined(found)


def _shard_top(index: RankingIndex, task: tuple[Any, ...]) -> tuple[Array, Array, Array]:
    return index._shard_top(*task)


def _lucene_top(model: LuceneModel, hits: int, index: RankingIndex, queries: Queries) -> Hits:
    return index._lucene_top(model, hits, 1, queries)


@lru_cache(maxsize=8)
def _worker_index(
    kind: type[RankingIndex],
    paths: tuple[Path, ...],
    analysis: Analysis | None,
    fingerprint: str,
    folder: Path,
) -> RankingIndex:
    try:
        index = kind(paths, analysis)
    except QluceneError as error:
        raise QluceneError(f"on a worker, which must see the same files: {error}") from error
    index.working_folder = folder
    if index.fingerprint != fingerprint:
        raise QluceneError(
            f"a worker finds another index at {index}: it has changed, or the files are not shared"
        )
    return index


def _on_worker(place: tuple[Any, ...], function: Callable[[Any, _Item], _Result], item: _Item) -> _Result:
    return function(_worker_index(*place), item)
