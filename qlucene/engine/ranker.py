"""One exact model on one snapshot: its tables, and the call into the kernel."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qlucene.engine.compiled import Formula, Impacts, QueryTerms
from qlucene.engine.impacts import DEPTHS, NO_ROW, TILE, fill_impacts
from qlucene.engine.kernel import top_k
from qlucene.engine.snapshot import Snapshot
from qlucene.models import ExactModel, Statistics
from qlucene.models.base import Array
from qlucene.models.queries import Queries

DENSE_SHARE = 32  # a term in more than one of this many documents is dense
DENSE_BYTES = 2 << 30  # the most that the dense terms' rows take


class Top(NamedTuple):
    """Each query's number of hits, then all their documents and scores."""

    counts: Array
    documents: Array
    scores: Array

    @classmethod
    def joined(cls, parts: Sequence["Top"]) -> "Top":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


def _finite_range(values: Array) -> tuple[float, float]:
    finite = values[np.isfinite(values)]
    return (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 0.0)


def _formula(snapshot: Snapshot, model: ExactModel, mean_length: float, prior: Array) -> Formula:
    length, distinct = (np.where(n > 0, n, 1.0) for n in (snapshot.shape_length, snapshot.shape_distinct))
    factor, bias = model.document_factors(length, distinct, mean_length)
    tiles = np.arange(0, len(snapshot), TILE)
    max_bias, min_bias = snapshot.extremes(bias, tiles)
    if model.candidates == "all" and snapshot.empty > snapshot.leading_empty:
        prior = np.where(snapshot.shape_length[snapshot.shape_of] > 0, prior if len(prior) else 0, -np.inf)
    return Formula(
        curve=model.curve.value,
        counted=model.counted(snapshot.tf_values),
        size_class=snapshot.shape_of,
        factor=factor,
        bias=bias,
        prior=prior,
        tile_max_bias=max_bias,
        tile_max_prior=np.maximum.reduceat(prior, tiles) if len(prior) else np.zeros(len(tiles)),
        tile_is_uniform=(max_bias == min_bias) & (not len(prior)),
        bias_range=_finite_range(bias),
        prior_range=_finite_range(prior),
        first_document=snapshot.leading_empty,
        needs_every_term=model.needs_every_term,
        ranks_all=model.candidates == "all",
    )


def _unfilled_impacts(snapshot: Snapshot, dense_size: int) -> Impacts:
    """The system gives these arrays memory only where they are written."""
    terms = len(snapshot.postings.starts) - 1
    return Impacts(
        max_gain=np.zeros(terms),
        kth_impact=np.empty((terms, len(DEPTHS)), np.uint8),
        row=np.empty(terms, np.int64),
        sparse=np.empty(len(snapshot.postings.packed), np.uint16),
        dense=np.zeros(dense_size, np.uint8),
        dense_tf=np.zeros(dense_size, np.uint8),
        tile_max=np.zeros(dense_size // TILE, np.uint8),
    )


class Ranker:
    """Threads can share one. `mean_length` and the statistics given to `top` are the whole collection's.

    `prior` is ln P(d) for each document, or empty. A ranker for a single query is not worth `dense` rows.
    """

    def __init__(
        self, snapshot: Snapshot, model: ExactModel, mean_length: float, prior: Array, dense: bool
    ) -> None:
        self._snapshot, self._model = snapshot, model
        self._formula = _formula(snapshot, model, mean_length, prior)
        row_size, rows = len(self._formula.tile_max_bias) * TILE, 0
        if dense and not model.needs_every_term:
            most_dense_terms = DENSE_SHARE * len(snapshot.postings.packed) // len(snapshot)
            affordable = DENSE_BYTES // (2 * row_size)  # a byte of impact and a byte of tf
            rows = min(most_dense_terms, len(snapshot.postings.starts) - 1, affordable)
        self._free_rows = np.arange(rows) * row_size
        self._filling = threading.Lock()
        self._impacts = _unfilled_impacts(snapshot, rows * row_size)

    def _fill(self, numbers: Array, factors: Array) -> None:
        """Work out the impacts of the terms that lack them. While rows last, the frequent ones are dense."""
        with self._filling:
            new = self._impacts.max_gain[numbers] == 0
            if not new.any():
                return
            numbers, factors = numbers[new], factors[new]
            df = self._snapshot.df(numbers)
            frequent = (df * DENSE_SHARE > len(self._snapshot)).sum()
            dense = np.argsort(-df)[: min(frequent, len(self._free_rows))]
            self._impacts.row[numbers] = NO_ROW
            self._impacts.row[numbers[dense]], self._free_rows = np.split(self._free_rows, [len(dense)])
            fill_impacts(self._snapshot.postings, self._formula, self._impacts, numbers, factors)

    def top(self, queries: Queries, statistics: Statistics, hits: int) -> Top:
        """`statistics` are of the queries' vocabulary, and every term in a query counts."""
        numbers = self._snapshot.term_numbers(queries.vocabulary)
        with np.errstate(divide="ignore"):  # for terms of the vocabulary that no query has kept
            scale, factors, constant = self._model.term_factors(statistics)
        lengths = queries.sums(queries.weights)
        constants = queries.sums(queries.weights * constant[queries.terms])
        absent = numbers[queries.terms] < 0
        if self._model.needs_every_term:
            lengths[queries.owners[absent]] = 0  # such a query has no hits
        else:
            self._fill(numbers[numbers >= 0], factors[numbers >= 0])
        held = queries.where(~absent)
        batch = QueryTerms(numbers[held.terms], held.weights * scale[held.terms], factors[held.terms])
        tables = (self._snapshot.postings, self._formula, self._impacts, self._snapshot.id_rank)
        k = int(min(hits, len(self._snapshot)))
        counts, documents = np.zeros(len(queries), np.int64), np.empty(len(queries) * k, np.int64)
        scores = np.empty(len(documents))
        total = top_k(*tables, batch, held.starts, lengths, constants, k, (counts, documents, scores))
        return Top(counts, documents[:total], scores[:total])
