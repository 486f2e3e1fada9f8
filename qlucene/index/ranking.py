"""Top-k ranking of analysed queries by a model whose parameters are all numbers."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from qlucene.console import log, progress
from qlucene.errors import QluceneError
from qlucene.index import priors
from qlucene.index.cluster import connect, remote_map
from qlucene.index.hits import Hits
from qlucene.index.opened import OpenIndex
from qlucene.jvm import search as lucene
from qlucene.models import LuceneModel, Model
from qlucene.models.queries import Queries
from qlucene.settings import Analysis

if TYPE_CHECKING:
    from qlucene.index.exact import ExactSearch

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class RankingIndex(OpenIndex):
    """Adds the rankers, and the running of work on threads or on a cluster."""

    def __init__(self, paths: Sequence[Path], analysis: Analysis | None = None, client: Any = None) -> None:
        super().__init__(paths, analysis)
        self.client = connect(client)
        self.working_folder = Path()
        """What a model's relative path starts from: on a worker, the client's working directory."""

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

    @cached_property
    def exact(self) -> "ExactSearch":
        from qlucene.index.exact import ExactSearch  # and with it Numba

        return ExactSearch(self)

    def _lucene_top(self, model: LuceneModel, hits: int, threads: int, queries: Queries) -> Hits:
        found = []
        for docnos, scores, documents in lucene.top(self.reader, model, queries.values(), hits, threads):
            found.append(Hits.of_one(docnos, scores, documents))
            if len(set(docnos)) < len(docnos):
                log.warning("%s repeats document ids; each keeps its best hit", self)
                first = np.unique(found[-1].docnos, return_index=True)[1]
                found[-1] = found[-1].where(np.isin(np.arange(len(docnos)), first))
        return Hits.joined(found)

    def top(self, models: Sequence[Any], queries: Queries, hits: int, threads: int = 1) -> Hits:
        """Rank with one model, or with one exact model for each query."""
        model, label, found = models[0], f"Ranking by {models[0].name}", []
        if not isinstance(model, LuceneModel):
            return self.exact.top(models, queries, hits, threads) if len(queries) else Hits.joined([])
        if self.may_repeat_ids:
            self.collection  # noqa: B018  (making it checks the ids)
        step = 64 if self.client else 16 * threads
        parts = [queries.part(start, start + step) for start in range(0, len(queries), step)]
        if self.client:
            return Hits.joined(self.map(partial(_lucene_top, model, hits), parts, label))
        with progress(label, len(queries)) as advance:
            for part in parts:
                found.append(self._lucene_top(model, hits, threads, part))
                advance(len(part))
        return Hits.joined(found)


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
