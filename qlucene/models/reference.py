"""The reference scorer: the textbook formulas, term by term, in float64.

Everything else is checked against this module, so it shares no scoring code with the engine.
It is also Lucene's arithmetic, as a list of departures that can be switched on one by one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from qlucene import models
from qlucene.models.base import Array, Statistics, gain
from qlucene.models.departures import Departure
from qlucene.models.windows import Match, Window

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class Evidence:
    """All that scoring one query against some documents needs. `tf` is documents by terms."""

    terms: Array
    weights: Array
    statistics: Statistics
    tf: Array
    length: Array
    stored_length: Array
    """The length that Lucene keeps in one byte."""
    distinct: Array
    prior: Array
    """ln P(d); zeros without a prior."""
    bigram_weight: Array | float = 0
    """By term, under +bigram: 0 for a query's first."""
    bigram: Array | float = 0
    """Like `tf`: c(previous w, d) / c(previous, d)."""
    field_length: Array | None = None
    """Like `tf`, in Anserini's multifield search: the length that Lucene keeps of the term's own field."""

    def lengths(self, departures: Departure) -> Array:
        """dl, in a form that broadcasts with `tf`. It is 1 for an empty document, which `score` puts last."""
        own = self.stored_length if Departure.BYTE_LENGTH in departures else self.length
        length = own[:, None] if self.field_length is None else self.field_length
        return np.where(length > 0, length, 1)

    def with_bigram(self, unigram: Array) -> Array:
        """P(w | previous, d), from P(w|d)."""
        if not np.any(self.bigram_weight):
            return unigram
        return (1 - self.bigram_weight) * unigram + self.bigram_weight * np.where(self.tf > 0, self.bigram, 0)


def window_count(window: Window, tokens: Sequence[str]) -> int:
    """A window's matches in one field's terms, tried at each position from left to right."""
    (a, b), count, start = window.terms, 0, 0
    while start < len(tokens):
        seen, size = tokens[start : start + window.width], 0
        if window.match != Match.UNORDERED:
            size = 2 if tuple(seen) == (a, b) else 0
        elif seen[0] in (a, b) and a in seen and b in seen:
            size = max(seen.index(a), seen.index(b)) + 1
        count += size > 0
        start += 1 if window.match == Match.ADJACENT else max(size, 1)
    return count


def with_neighbours(
    tf: Array, length: Array, gamma: Array, neighbours: Iterable[Array], weight: float
) -> Array:
    """The counts of +neighbours. A document with no neighbour keeps its own.

    `gamma` is documents by ranks, and `neighbours` has, for each rank, tf/dl of the neighbours at that rank.
    """
    mean = sum(share[:, None] * model for share, model in zip(gamma.T, neighbours, strict=True))
    return np.where(gamma.any(axis=1, keepdims=True), (1 - weight) * tf + weight * length[:, None] * mean, tf)


def with_translation(tf: Array, t: "csr_array", source_tf: Array, weight: float) -> Array:
    """The counts of +translation. `t` is terms w by terms v, and `source_tf` documents by terms v."""
    return (1 - weight) * tf + weight * (t @ source_tf.T).T


def collection_probability(
    model: models.LanguageModel, statistics: Statistics, departures: Departure = Departure.NONE
) -> Array:
    """p(w), or SPUD's g. A term that the collection lacks is here only by oov=floor."""
    if type(model) is models.SPUD:
        return np.where(statistics.df > 0, statistics.df, 0.5) / model.fitted.total_df
    if type(model).background is not models.LanguageModel.background:  # a user's own, taken at its word
        return model.background(statistics)
    if Departure.ADD_ONE in departures:
        return (statistics.cf + 1) / (statistics.tokens + 1)
    return np.where(statistics.cf > 0, statistics.cf / statistics.tokens, 1 / (2 * statistics.tokens))


def probability(model: models.LanguageModel, tf: Array, dl: Array, distinct: Array, p: Array) -> Array:
    """P(w|d). A class that is not stated here, a user's subclass for one, is taken at its word."""
    match type(model), model.parameters():
        case models.MaximumLikelihood, _:
            return tf / dl
        case models.JelinekMercer, {"lambda": lam}:
            return (1 - lam) * tf / dl + lam * p
        case models.Dirichlet, {"mu": mu}:
            return (tf + mu * p) / (dl + mu)
        case models.TwoStage, {"mu": mu, "lambda": lam}:
            return (1 - lam) * (tf + mu * p) / (dl + mu) + lam * p
        case models.AbsoluteDiscount, {"delta": delta}:
            return np.maximum(tf - delta, 0) / dl + delta * distinct / dl * p
        case models.SPUD, {"omega": omega, "lambda": lam} if isinstance(model, models.SPUD):
            mass = model.fitted.m * omega / (1 - omega)
            return (1 - lam) * (distinct * tf / dl + mass * p) / (distinct + mass) + lam * p
    return np.add(*model.shares(tf, dl, distinct, p))


def _likelihood_terms(model: models.LanguageModel, evidence: Evidence, dl: Array, on: Departure) -> Array:
    p = collection_probability(model, evidence.statistics, on)
    smoothed = probability(model, evidence.tf, dl, np.maximum(evidence.distinct, 1)[:, None], p)
    smoothed = evidence.with_bigram(smoothed)
    if Departure.MATCHED_ONLY in on:
        smoothed = np.where(evidence.tf > 0, smoothed, p)
    if Departure.CLAMP in on:
        smoothed = np.maximum(smoothed, p)
    if Departure.NO_CONSTANT in on:
        smoothed = smoothed / (model.lambda_ * p if isinstance(model, models.JelinekMercer) else p)
    with np.errstate(divide="ignore"):
        return np.log(smoothed)


def _flat(statistics: Statistics) -> Statistics:
    return replace(statistics, cf=statistics.cf.ravel(), df=statistics.df.ravel())


def contributions(model: models.Model, evidence: Evidence, departures: Departure | None = None) -> Array:
    """What each query term adds to each document's score, before the prior: documents by terms.

    `departures` are by default the model's own. Parameters must be numbers, not `auto`.
    """
    on = model.departures if departures is None else departures
    model = model.exact()
    if Departure.FLOAT32 in on and isinstance(model, models.JelinekMercer) and model.lambda_ > 0.5:
        model = replace(model, lambda_=float(np.float32(model.lambda_)))  # its rounding shows in 1 - lambda
    tf, df, n = evidence.tf, evidence.statistics.df, evidence.statistics.documents
    dl = evidence.lengths(on)
    mean_length = evidence.statistics.tokens / n
    match model, type(model):
        case models.LanguageModel() as language_model, _:
            each = _likelihood_terms(language_model, evidence, dl, on)
        case models.BM25(k1=k1, b=b), models.BM25:
            idf = np.log(1 + (n - df + 0.5) / (df + 0.5))
            saturation = tf / (np.where(tf > 0, tf, 1) + k1 * (1 - b + b * dl / mean_length))
            each = idf * saturation * (1 if Departure.NO_CONSTANT in on else k1 + 1)
        case models.TfIdf(tf=form), models.TfIdf:
            damped = np.where(tf > 0, 1 + np.log(np.maximum(tf, 1)), 0)
            each = (tf if form == "raw" else damped) * np.log(n / df)
        case models.ExactModel() as own, _:  # not stated here, so taken at its word
            scale, s, constant = (
                part.reshape(df.shape) for part in own.term_factors(_flat(evidence.statistics))
            )
            c, bias = own.document_factors(dl[:, 0], np.maximum(evidence.distinct, 1), mean_length)
            each = scale * gain(own.curve, own.counted(tf), c[:, None], s) + bias[:, None] + constant
        case _:
            raise TypeError(f"the reference scorer has no formula for {model}")
    return evidence.weights * each


def score(model: models.Model, evidence: Evidence, departures: Departure | None = None) -> Array:
    """Each document's score. A document with no tokens has no model, and scores -inf."""
    on = model.departures if departures is None else departures
    total = contributions(model, evidence, on).sum(axis=1) + evidence.prior
    if Departure.FLOAT32 in on:
        total = total.astype(np.float32).astype(np.float64)
    return np.where(evidence.length > 0, total, -np.inf)
