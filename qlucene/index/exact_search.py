"""Ranking by an exact model: batches of queries on each part of the collection, on threads or on workers."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from qlucene.console import progress
from qlucene.engine.counts import Counts
from qlucene.models import JelinekMercer, Statistics, TwoStage
from qlucene.models.queries import Queries
from qlucene.pipeline.scorer import Plan
from qlucene.ranking import Top, best_few, spans

if TYPE_CHECKING:
    from qlucene.index.exact_scorer import ExactScorer

# Work is counted in documents times query terms.
_BATCH_WORK = 2**33  # about half a second
_WORK_PER_HIT = 1000
_OWN_MODEL_COST = 20  # how much longer a query takes when no other shares its model
_THREAD_BATCH_HITS = 50_000  # few enough that making their ids does not keep other threads waiting
_FEWEST_QUERIES = 8


class Batch(NamedTuple):
    """Some queries, with one model or with one for each, and the statistics of their vocabulary."""

    models: Sequence[Any]
    queries: Queries
    statistics: Statistics


def _batches(scorer: "ExactScorer", plan: Plan, hits: int, threads: int) -> Iterator[Batch]:
    """Each short enough for Ctrl-C and the progress bar, and long enough to hide its overhead."""
    queries, start = plan.queries, 0
    work = scorer.index.reader.documents * (len(queries.terms) // len(queries) + 1) + _WORK_PER_HIT * hits
    most = _BATCH_WORK // (work if len(plan.models) == 1 else _OWN_MODEL_COST * work)
    most = min(most, scorer.index.workers.longest_batch)
    while start < len(queries):
        # For threads, batches shrink towards the end, so that all finish together.
        share = max(min((len(queries) - start) // (2 * threads), _THREAD_BATCH_HITS // hits), _FEWEST_QUERIES)
        stop = start + min(most, share if threads > 1 else most) + 1
        part = plan.part(start, stop)
        yield Batch(part.models, part.queries, scorer.statistics(part.queries.vocabulary))
        start = stop


def _part_top(scorer: "ExactScorer", hits: int, task: tuple[Batch, int]) -> Top:
    (models, queries, statistics), part = task
    if len(models) == 1:
        return scorer.ranker(part, models[0], statistics, reused=True).top(queries, statistics, hits)
    from qlucene.engine.ranker import Ranker

    alike = type(models[0]) in (JelinekMercer, TwoStage)  # whose lambda is only in the documents' factors
    if alike and isinstance(shared := scorer.ranker(part, models[0], statistics, reused=False), Ranker):
        return shared.top(queries, statistics, hits, models)
    each = []
    for position, model in enumerate(models):
        own = statistics.of(queries.terms[queries.span(position)])
        each.append(
            scorer.ranker(part, model, own, reused=False).top(queries.part(position, position + 1), own, hits)
        )
    return Top.joined(each)


def _merged(counts: Counts, hits: int, tops: Sequence[Top]) -> Top:
    """The parts' hits as one ranking for each query."""
    if len(tops) == 1:
        return tops[0]
    merged = []
    for of_query in zip(*(spans(top.counts) for top in tops), strict=True):
        parts = list(zip(tops, of_query, counts.part_starts, strict=False))
        documents = np.concatenate([top.documents[span] + start for top, span, start in parts])
        scores = np.concatenate([top.scores[span] for top, span, _ in parts])
        order = best_few(scores, documents, counts.base.id_keys, hits)
        merged.append(Top(np.array([len(order)]), documents[order], scores[order]))
    return Top.joined(merged)


def tops(scorer: "ExactScorer", plan: Plan, hits: int, threads: int) -> Iterator[Top]:
    """The rankings of one batch after another. Every part is ranked by the whole collection's statistics."""
    counts, parts = scorer.counts, len(scorer.counts.part_starts) - 1
    tasks = ((batch, part) for batch in _batches(scorer, plan, hits, threads) for part in range(parts))
    same_part = itemgetter(1) if parts > 1 else None
    found = scorer.index.workers.map(partial(_part_top, scorer, hits), tasks, threads, same_part)
    with progress(f"Ranking by {scorer.model.name}", len(plan.queries)) as advance:
        while of_batch := list(islice(found, parts)):
            yield (top := _merged(counts, hits, of_batch))
            advance(len(top.counts))
