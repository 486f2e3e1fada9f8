"""One exact model on one snapshot: its tables, and the call into the kernel."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from qlucene.engine.compiled import Formula
from qlucene.engine.dense import DenseTerms
from qlucene.engine.impacts import Levels, model_levels
from qlucene.engine.kernel import Batch, Scratch, top_k
from qlucene.engine.size_classes import SizeClasses
from qlucene.engine.snapshot import Snapshot
from qlucene.models import ExactModel, Statistics
from qlucene.models.base import Array
from qlucene.models.queries import Queries
from qlucene.ranking import Top

_CELLS = 1 << 15  # models times size classes at once: their tables stay in the processor's cache


def _finite_ranges(rows: Array) -> list[tuple[float, float]]:
    """The least and the greatest finite value of each row, or zeros if it has none."""
    finite = np.isfinite(rows)
    ends = rows.min(1, where=finite, initial=np.inf), rows.max(1, where=finite, initial=-np.inf)
    return list(zip(*np.where(finite.any(axis=1), ends, 0.0).tolist(), strict=True))


def _tables(
    snapshot: Snapshot,
    classes: SizeClasses,
    statistics: Statistics,
    prior: Array,
    models: Sequence[ExactModel],
) -> Iterator[tuple[Formula, Levels]]:
    """Of each of some models that differ only in their `document_factors`."""
    model, mean_length = models[0], statistics.tokens / statistics.documents
    if (by_length := model.log_prior(classes.length, statistics)).any():
        prior = by_length[classes.of]
    if model.ranks_all and snapshot.empty > snapshot.leading_empty:
        prior = np.where(classes.length[classes.of] > 0, prior if len(prior) else 0, -np.inf)
    counted, step = model.counted(snapshot.tf_values), _CELLS // len(classes.length) + 1
    formula = partial(
        Formula,
        curve=model.curve.value,
        counted=counted,
        size_class=classes.of,
        prior=prior,
        tile_max_prior=np.maximum.reduceat(prior, classes.tiles)
        if len(prior)
        else np.zeros(len(classes.tiles)),
        prior_range=_finite_ranges(prior[None])[0],
        first_document=snapshot.leading_empty,
        needs_every_term=model.needs_every_term,
        ranks_all=model.ranks_all,
    )
    for first in range(0, len(models), step):
        pairs = [
            each.document_factors(*classes.positive, mean_length) for each in models[first : first + step]
        ]
        factor, bias = np.array(pairs, float).swapaxes(0, 1)  # a row for each model
        max_bias, ranges = classes.by_tile(np.maximum, bias), _finite_ranges(bias)
        uniform = (max_bias == classes.by_tile(np.minimum, bias)) & (not len(prior))
        for row, levels in enumerate(model_levels(model.curve, counted, factor, classes)):
            own = formula(
                factor=factor[row],
                bias=bias[row],
                tile_max_bias=max_bias[row],
                tile_is_uniform=uniform[row],
                bias_range=ranges[row],
            )
            yield own, levels


class Ranker:
    """Threads can share one. All `statistics` are the whole collection's.

    `prior` is ln P(d) from a file for each document, or empty. A ranker that is not `reused` is for one
    batch, so its tables are kept small.
    """

    def __init__(
        self, snapshot: Snapshot, model: ExactModel, statistics: Statistics, prior: Array, reused: bool
    ) -> None:
        self._snapshot, self._model = snapshot, model
        classes = snapshot.classes if reused or model.reads_distinct_terms else snapshot.classes.by_length
        self._tables_of = partial(_tables, snapshot, classes, statistics, prior)
        ((_, levels),) = self._tables = list(self._tables_of([model]))
        self._dense = DenseTerms(snapshot.postings, classes, levels, reused and not model.needs_every_term)

    def top_of(
        self,
        numbers: Array,
        queries: tuple[Array, Array, Array],
        statistics: Statistics,
        hits: int,
        models: Sequence[ExactModel] = (),
    ) -> Top:
        """`top`, for the snapshot's `numbers` of a vocabulary, and the queries' starts, terms and weights."""
        snapshot, (starts, terms, weights) = self._snapshot, queries
        scale, factors, constant = self._model.term_factors(statistics)
        rows = self._dense.rows_of(numbers, terms, factors)
        if (scratch := getattr(snapshot.by_thread, "scratch", None)) is None:
            scratch = snapshot.by_thread.scratch = Scratch.of(len(snapshot))
        k, size, total = int(min(hits, len(snapshot))), len(starts) - 1, 0
        counts, documents, scores = np.zeros(size, np.int64), np.empty(size * k, np.int64), np.empty(size * k)
        each, step = (self._tables_of(models), 1) if models else (self._tables, size)
        for first, tables in enumerate(each):
            batch = Batch(starts[first:], terms, weights, numbers, rows, scale, factors, constant)
            out = counts[first : first + step], documents[total:], scores[total:]
            total += top_k(
                snapshot.postings, *tables, self._dense.rows, snapshot.id_rank, scratch, batch, k, out
            )
        return Top(counts, documents[:total], scores[:total])

    @np.errstate(divide="ignore")  # for terms of the vocabulary that no query has kept
    def top(
        self, queries: Queries, statistics: Statistics, hits: int, models: Sequence[ExactModel] = ()
    ) -> Top:
        """`statistics` are of the queries' vocabulary, and every term in a query counts.

        A ranker that is not `reused` takes a model for each query, if only their `document_factors` differ.
        """
        numbers = self._snapshot.term_numbers(queries.vocabulary)
        return self.top_of(
            numbers, (queries.starts, queries.terms, queries.weights), statistics, hits, models
        )
