"""One exact model on one snapshot: the call into the kernel."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from qlucene.engine.dense import DenseTerms
from qlucene.engine.kernel import Batch, Scratch, top_k
from qlucene.engine.snapshot import Snapshot
from qlucene.engine.tables import tables_of
from qlucene.models import ExactModel, Statistics
from qlucene.models.base import Array
from qlucene.models.queries import Queries
from qlucene.ranking import Top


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
        self._tables_of = partial(tables_of, snapshot, classes, statistics, prior)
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
