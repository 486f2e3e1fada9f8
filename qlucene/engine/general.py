"""Top-k ranking on any `Counts`, a feature at a time and with no pruning."""

import threading
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from qlucene.engine.borrowed import most_postings
from qlucene.engine.compiled import gain, leaf_kernel
from qlucene.models import ExactModel, Statistics
from qlucene.models.base import GRID, Array
from qlucene.models.queries import Queries
from qlucene.ranking import Top, best_few

if TYPE_CHECKING:
    from qlucene.engine.counts import Counts

FETCHED_POSTINGS = 2**21
"""At once, about."""
KEPT_BYTES = 1 << 30
"""Of the gains of the features last used."""
_ENTRY_BYTES = 400  # what Python needs to keep one feature's arrays
_DENSE_SHARE = 0.5  # a feature of more documents than this has a gain for every one

_UNMATCHED = -0.0
"""A sum keeps this zero's sign until it meets a gain, even one of 0. So the sign shows what matches."""


class _Gains(NamedTuple):
    """What one feature of weight 1 adds to scores. `documents` is empty if there is a value for every one."""

    documents: Array
    values: Array

    @property
    def size(self) -> int:
        return self.documents.nbytes + self.values.nbytes + _ENTRY_BYTES


@leaf_kernel
def _fill(curve: int, documents: Array, counted: Array, c: Array, scale: float, s: float, out: Array) -> None:
    dense = len(out) > len(documents)
    for posting, document in enumerate(documents):
        out[document if dense else np.uint32(posting)] = scale * gain(curve, counted[posting], c[document], s)


@leaf_kernel
def _add(documents: Array, values: Array, weight: float, sums: Array) -> None:
    if len(documents):
        for posting, document in enumerate(documents):
            sums[document] += weight * values[posting]
    else:
        for document, value in enumerate(values):
            sums[document] += weight * value


@leaf_kernel
def _finish(sums: Array, length: float, bias: Array, prior: Array, constant: float, ranks_all: bool) -> None:
    """Turn sums of gains into scores, with -inf for a document that a search does not return."""
    for document, total in enumerate(sums):
        score = length * bias[document] + prior[document] + constant + total
        sums[document] = score if ranks_all or not np.signbit(total) else -np.inf


def _contenders(scores: Array, hits: int) -> Array:
    """The best `hits` and a few more. The k-th largest of some groups' maxima is at most the k-th score."""
    size, least = len(scores) // (4 * hits), -np.inf
    if size > 1:
        bests = scores[: len(scores) // size * size].reshape(size, -1).max(axis=0)
        least = np.partition(bests, -hits)[-hits] - 2 * GRID
    return np.flatnonzero(scores > least)


class GeneralRanker:
    """A document's gains are added in the order of the features, so shards and batches change no bit."""

    def __init__(self, counts: "Counts", model: ExactModel, statistics: Statistics, prior: Array) -> None:
        self._counts, self._model = counts, model
        length, _, distinct = counts.sizes(np.arange(len(counts.base)))
        self._factor, self._bias = model.document_factors(
            np.where(length > 0, length, 1.0),
            np.maximum(distinct, 1.0),
            statistics.tokens / statistics.documents,
        )
        self._prior = np.where(
            length > 0, prior if len(prior) else model.log_prior(length, statistics), -np.inf
        )
        self._kept: dict[str, _Gains] = {}  # the least recently used first
        self._kept_bytes, self._keeping = 0, threading.Lock()

    def _computed(self, features: Array, scale: Array, s: Array) -> Iterator[_Gains]:
        model, tf, everyone = self._model, self._counts.postings(features), len(self._prior)
        documents, counted = tf.indices.astype(np.int32, copy=False).view(np.uint32), model.counted(tf.data)
        for row, (first, stop) in enumerate(pairwise(tf.indptr.tolist())):
            own, dense = documents[first:stop], stop - first > _DENSE_SHARE * everyone
            values = np.empty(everyone if dense else len(own))
            values.fill(_UNMATCHED)
            _fill(model.curve.value, own, counted[first:stop], self._factor, scale[row], s[row], values)
            yield _Gains((own[:0] if dense else own).copy(), values)

    def _keep(self, used: dict[str, _Gains]) -> None:
        with self._keeping:
            for feature, gains in used.items():
                if self._kept.pop(feature, None) is None:
                    self._kept_bytes += gains.size
                self._kept[feature] = gains
            while self._kept_bytes > KEPT_BYTES:
                self._kept_bytes -= self._kept.pop(next(iter(self._kept))).size

    def _gains(self, queries: Queries, df: Array, scale: Array, s: Array) -> Iterator[_Gains]:
        """Those of every query's features in turn. It reads ahead until enough are missing for one fetch."""
        features, sizes = queries.vocabulary, most_postings(self._counts, queries.vocabulary, df)
        ahead, used, missing, size = [], {}, set[int](), 0
        for place, number in enumerate(queries.terms.tolist(), 1):
            ahead.append(feature := features[number])
            if gains := self._kept.get(feature):
                used[feature] = gains
            elif number not in missing:
                missing.add(number)
                size += sizes[number]
            if size >= FETCHED_POSTINGS or place == len(queries.terms):
                if new := sorted(missing):
                    used.update(
                        zip(features[new], self._computed(features[new], scale[new], s[new]), strict=True)
                    )
                self._keep(used)
                yield from map(used.__getitem__, ahead)
                ahead, used, missing, size = [], {}, set(), 0

    def top(self, queries: Queries, statistics: Statistics, hits: int) -> Top:
        model, scores, tops = self._model, np.empty(len(self._prior)), []
        with np.errstate(divide="ignore"):  # for features of the vocabulary that no query has kept
            scale, s, constant = model.term_factors(statistics)
        gains = self._gains(queries, statistics.df, scale, s)
        for span in map(queries.span, range(len(queries))):
            features, weights = queries.terms[span], queries.weights[span]
            scores.fill(_UNMATCHED)
            for own, weight in zip(islice(gains, len(weights)), weights.tolist(), strict=True):
                _add(*own, weight, scores)
            ranks_all, constants = model.ranks_all and len(features) > 0, (weights * constant[features]).sum()
            _finish(scores, weights.sum(), self._bias, self._prior, constants, ranks_all)
            if model.needs_every_term:
                holders = self._counts.postings(queries.vocabulary[features]).indices
                scores[np.bincount(holders, minlength=len(scores)) < len(features)] = -np.inf
            documents = _contenders(scores, hits)
            best = documents[best_few(scores[documents], documents, self._counts.base.id_keys, hits)]
            tops.append(Top(np.array([len(best)]), best, scores[best]))
        return Top.joined(tops)
