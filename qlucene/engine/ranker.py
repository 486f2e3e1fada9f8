"""One exact model on one snapshot: its tables, and the call into the kernel."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qlucene.engine.compiled import Formula, Levels, QueryTerms
from qlucene.engine.kernel import top_k
from qlucene.engine.levels import TILE, fill_levels
from qlucene.engine.snapshot import Snapshot
from qlucene.models import ExactModel, Statistics
from qlucene.models.base import Array
from qlucene.models.queries import Queries

DENSE_SHARE = 32  # a term in more than one of this many documents gets rows of its own
DENSE_BYTES = 2 << 30  # the most that those rows take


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
    length, distinct = (np.maximum(n, 1.0) for n in (snapshot.shape_length, snapshot.shape_distinct))
    factor, bias = model.document_factors(length, distinct, mean_length)
    tiles = np.arange(0, len(snapshot), TILE)
    # Shapes ascend with the documents, so a tile's lie from its first one to the next tile's first one.
    first_shapes = snapshot.shape_of[tiles].astype(np.int64)
    edges = bias[np.append(first_shapes[1:], -1)]
    tile_bias, tile_least = (
        pick(pick.reduceat(bias, first_shapes), edges) for pick in (np.maximum, np.minimum)
    )
    return Formula(
        curve=model.curve.value,
        counted=model.counted(np.arange(snapshot.shape_length[-1] + 1)),
        shape_of=snapshot.shape_of,
        factor=factor,
        bias=bias,
        prior=prior,
        tile_bias=tile_bias,
        tile_prior=np.maximum.reduceat(prior, tiles) if len(prior) else np.zeros(len(tiles)),
        tile_flat=(tile_bias == tile_least) & (not len(prior)),
        bias_range=_finite_range(bias),
        prior_range=_finite_range(prior),
        first_document=snapshot.empty,
        needs_every_term=model.needs_every_term,
        ranks_all=model.candidates == "all",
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
        self._row_size = len(self._formula.tile_bias) * TILE
        terms, postings = len(snapshot.terms), len(snapshot.postings.packed)
        frequent_at_most = min(DENSE_SHARE * postings // len(snapshot), terms)
        rows = (
            min(frequent_at_most, DENSE_BYTES // (2 * self._row_size)) * dense * (not model.needs_every_term)
        )
        self._free_rows = np.arange(rows) * self._row_size
        self._filling = threading.Lock()
        # The system gives these arrays memory only where they are written.
        self._levels = Levels(
            top=np.zeros(terms),
            deep=np.empty((terms, 3), np.uint8),
            row=np.empty(0 if model.needs_every_term else terms, np.int64),
            sparse=np.empty(postings, np.uint16),
            dense=np.zeros(rows * self._row_size, np.uint8),
            dense_top=np.zeros(rows * self._row_size // TILE, np.uint8),
            dense_tf=np.zeros(rows * self._row_size, np.uint8),
        )

    def _fill(self, numbers: Array, factors: Array) -> None:
        with self._filling:
            new = self._levels.top[numbers] == 0
            if not new.any():
                return
            numbers, factors = numbers[new], factors[new]
            df = self._snapshot.df(numbers)
            dense = np.argsort(-df)[
                : min((df * DENSE_SHARE > len(self._snapshot)).sum(), len(self._free_rows))
            ]
            self._levels.row[numbers] = -1
            self._levels.row[numbers[dense]], self._free_rows = np.split(self._free_rows, [len(dense)])
            fill_levels(self._snapshot.postings, self._formula, self._levels, numbers, factors)

    def top(self, queries: Queries, statistics: Statistics, hits: int) -> Top:
        """`statistics` are of the queries' vocabulary, and every term in a query counts."""
        numbers = self._snapshot.term_numbers(queries.vocabulary)
        with np.errstate(divide="ignore"):  # for terms of the vocabulary that no query has kept
            scale, factors, constant = self._model.term_factors(statistics)
        lengths, constants = (
            queries.sums(queries.weights),
            queries.sums(queries.weights * constant[queries.terms]),
        )
        absent = numbers[queries.terms] < 0
        if self._model.needs_every_term:
            lengths[queries.owners[absent]] = 0
        else:
            self._fill(numbers[numbers >= 0], factors[numbers >= 0])
        held = queries.where(~absent)
        batch = QueryTerms(numbers[held.terms], held.weights * scale[held.terms], factors[held.terms])
        tables = (self._snapshot.postings, self._formula, self._levels, self._snapshot.id_rank)
        k = int(min(hits, len(self._snapshot)))
        counts, documents = np.zeros(len(queries), np.int64), np.empty(len(queries) * k, np.int64)
        scores = np.empty(len(documents))
        total = top_k(*tables, batch, held.starts, lengths, constants, k, (counts, documents, scores))
        return Top(counts, documents[:total], scores[:total])
