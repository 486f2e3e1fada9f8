"""The reference scorer: the textbook formulas, term by term, in float64.

Everything else is checked against this module, so it shares no scoring code with the engine.
It is also Lucene's arithmetic, as a list of departures that can be switched on one by one.
"""

from dataclasses import dataclass, replace
from enum import Flag, auto

import numpy as np

from qlucene import models
from qlucene.models.base import Array, Statistics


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


class Departure(Flag):
    """How Lucene departs from the textbook. Counting deleted documents is a matter of `Evidence`."""

    NONE = 0
    FLOAT32 = auto()
    """The score is a float32, and so is lambda."""
    NO_CONSTANT = auto()
    """What is the same for all documents is left out: a term of the likelihood, or BM25's k1 + 1."""
    ADD_ONE = auto()
    """p = (cf + 1) / (T + 1)."""
    BYTE_LENGTH = auto()
    """The length is rounded down to fit one byte."""
    CLAMP = auto()
    """No term contributes less than it would with P(w|d) = p."""
    MATCHED_ONLY = auto()
    """A term that the document lacks counts as if P(w|d) = p, so it bears no length penalty."""


def departures_of(model: models.Model) -> Departure:
    """The departures that make the textbook model into `model`."""
    common = Departure.FLOAT32 | Departure.NO_CONSTANT | Departure.BYTE_LENGTH
    match model:
        case models.LuceneDirichlet():
            return common | Departure.ADD_ONE | Departure.CLAMP | Departure.MATCHED_ONLY
        case models.LuceneJelinekMercer():
            return common | Departure.ADD_ONE
        case models.LuceneBM25():
            return common
    return Departure.NONE


def collection_probability(statistics: Statistics, departures: Departure = Departure.NONE) -> Array:
    """p(w). A term that the collection lacks is here only by oov=floor."""
    if Departure.ADD_ONE in departures:
        return (statistics.cf + 1) / (statistics.tokens + 1)
    return np.where(statistics.cf > 0, statistics.cf / statistics.tokens, 1 / (2 * statistics.tokens))


def probability(model: models.LanguageModel, tf: Array, dl: Array, distinct: Array, p: Array) -> Array:
    """P(w|d)."""
    match model:
        case models.MaximumLikelihood(name="mle"):
            return tf / dl
        case models.JelinekMercer(name="jm", lambda_=lam):
            return (1 - lam) * tf / dl + lam * p
        case models.Dirichlet(name="dirichlet", mu=mu):
            return (tf + mu * p) / (dl + mu)
        case models.TwoStage(name="twostage", mu=mu, lambda_=lam):
            return (1 - lam) * (tf + mu * p) / (dl + mu) + lam * p
        case models.AbsoluteDiscount(name="absolute", delta=delta):
            return np.maximum(tf - delta, 0) / dl + delta * distinct / dl * p
    return np.add(*model.shares(tf, dl, distinct, p))  # a user's own smoothing method


def _likelihood_terms(model: models.LanguageModel, evidence: Evidence, dl: Array, on: Departure) -> Array:
    p = collection_probability(evidence.statistics, on)
    smoothed = probability(model, evidence.tf, dl, np.maximum(evidence.distinct, 1)[:, None], p)
    if Departure.MATCHED_ONLY in on:
        smoothed = np.where(evidence.tf > 0, smoothed, p)
    if Departure.CLAMP in on:
        smoothed = np.maximum(smoothed, p)
    if Departure.NO_CONSTANT in on:
        smoothed = smoothed / (model.lambda_ * p if isinstance(model, models.JelinekMercer) else p)
    with np.errstate(divide="ignore"):
        return np.log(smoothed)


def contributions(model: models.Model, evidence: Evidence, departures: Departure | None = None) -> Array:
    """What each query term adds to each document's score, before the prior: documents by terms.

    `departures` are by default the model's own. Parameters must be numbers, not `auto`.
    """
    on = departures_of(model) if departures is None else departures
    model = model.exact() if isinstance(model, models.LuceneModel) else model
    if Departure.FLOAT32 in on and isinstance(model, models.JelinekMercer) and model.lambda_ > 0.5:
        model = replace(model, lambda_=float(np.float32(model.lambda_)))  # its rounding shows in 1 - lambda
    tf, df, n = evidence.tf, evidence.statistics.df, evidence.statistics.documents
    length = evidence.stored_length if Departure.BYTE_LENGTH in on else evidence.length
    dl = np.maximum(length, 1)[:, None]  # `score` puts an empty document last
    match model:
        case models.LanguageModel():
            each = _likelihood_terms(model, evidence, dl, on)
        case models.BM25(k1=k1, b=b):
            idf = np.log(1 + (n - df + 0.5) / (df + 0.5))
            saturation = tf / (np.maximum(tf, 1) + k1 * (1 - b + b * dl / (evidence.statistics.tokens / n)))
            each = idf * saturation * (1 if Departure.NO_CONSTANT in on else k1 + 1)
        case models.TfIdf():
            damped = np.where(tf > 0, 1 + np.log(np.maximum(tf, 1)), 0)
            each = (tf if model.tf == "raw" else damped) * np.log(n / df)
        case _:
            raise TypeError(f"the reference scorer has no formula for {model}")
    return evidence.weights * each


def score(model: models.Model, evidence: Evidence, departures: Departure | None = None) -> Array:
    """Each document's score. A document with no tokens has no model, and scores -inf."""
    on = departures_of(model) if departures is None else departures
    total = contributions(model, evidence, on).sum(axis=1) + evidence.prior
    if Departure.FLOAT32 in on:
        total = total.astype(np.float32).astype(np.float64)
    return np.where(evidence.length > 0, total, -np.inf)
