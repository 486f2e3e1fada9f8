"""Parameters and query models estimated without relevance judgments."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from qlucene.console import log
from qlucene.models.base import Addition, Array, Model, Statistics
from qlucene.models.feedback import RM3
from qlucene.models.parameters import AUTO
from qlucene.query import Terms

if TYPE_CHECKING:
    from qlucene.engine.counts import Counts
    from qlucene.models.queries import Queries

_Model = TypeVar("_Model", bound=Model)

MU_BOUNDS = (1.0, 100_000.0)
# Chosen on development collections by scripts/choose_defaults.py. Run to convergence, lambda falls to 0.
LAMBDA_ROUNDS = 1
LAMBDA_DEPTH = 100
_TIE_DECIMALS = 12  # feedback terms whose weights agree this far go by their spelling


def leave_one_out_mu(tf: Array, p: Array, postings: Array, length: Array, documents: Array) -> float:
    """The mu within MU_BOUNDS, to four digits, that maximises sum of tf ln((tf-1+mu p)/(dl-1+mu)).

    `postings[i]` pairs of a term and a document have `tf[i]` and `p[i]`, and `documents[j]` documents
    have `length[j]`. Pairs with tf 1 may be left out: their p does not move the maximum.
    """
    from scipy.optimize import minimize_scalar

    singles = (documents * length).sum() - (postings * tf).sum()

    def loss(log_mu: float) -> float:
        mu = np.exp(log_mu)
        seen = singles * log_mu + (postings * tf * np.log(tf - 1 + mu * p)).sum()
        return (documents * length * np.log(length - 1 + mu)).sum() - seen

    # The likelihood can have more than one peak, so a coarse scan chooses where to look closely.
    scan = np.log(np.geomspace(*MU_BOUNDS, num=26))
    best = int(np.argmin([loss(log_mu) for log_mu in scan]))
    around = scan[max(best - 1, 0)], scan[min(best + 1, len(scan) - 1)]
    found = minimize_scalar(loss, bounds=around, method="bounded", options={"xatol": 1e-7})
    return float(f"{np.exp(min(found.x, scan[best], key=loss)):.4g}")


def with_mu(model: _Model, counts: "Callable[[], Counts]") -> tuple[_Model, dict[str, float]]:
    """`Model.estimated` for a model that has the key `mu`."""
    if model.parameters()["mu"] != AUTO:
        return model, {}
    mu = counts().mu
    if mu in MU_BOUNDS:
        log.warning("mu=auto stopped at its bound of %g: on these documents the likelihood has no peak", mu)
    log.info("mu=auto is %g on %s", mu, counts())
    return model.with_values({"mu": mu}), {"mu": mu}


def posterior(log_scores: Array) -> Array:
    """Weights in proportion to exp(score), safe for scores far below zero."""
    weights = np.exp(log_scores - log_scores.max())
    return weights / weights.sum()


def query_noise(document_p: Array, p: Array, weights: Array, rounds: int) -> float:
    """Two-stage smoothing's lambda, to four decimals, by EM (Zhai and Lafferty, 2002).

    `document_p[d, w]` is the first stage's P(w|d) in the top documents, for the query's terms.
    """
    noise, log_weights = 0.5, np.zeros(len(document_p))
    for _ in range(rounds if document_p.size else 0):
        mixed = (1 - noise) * document_p + noise * p
        log_weights += (weights * np.log(mixed)).sum(axis=1)
        from_noise = (weights * noise * p / mixed).sum(axis=1) / weights.sum()
        noise = float((posterior(log_weights) * from_noise).sum())
    return max(round(noise, 4), 1e-4)


class TermWeighting(Addition):
    """An addition that estimates the query's model, before any makes features of it."""

    def weighted(self, queries: "Queries", statistics: Statistics) -> "Queries":
        """The same terms with other weights. `statistics` are of the queries' vocabulary."""
        raise NotImplementedError


def expanded(
    query: Terms,
    documents: Sequence[Mapping[str, int]],
    weights: Array,
    rm3: RM3,
    statistics: Callable[[list[str]], Statistics],
) -> Terms:
    """RM3: the query mixed with the top terms of the documents' weighted mean model. |q| stays."""
    relevance: dict[str, float] = {}
    for counts, weight in zip(documents, weights.tolist(), strict=True):
        share = weight / (sum(counts.values()) or 1)
        for term, tf in counts.items():
            relevance[term] = relevance.get(term, 0.0) + share * tf
    if rm3.idf:
        known = statistics(list(relevance))
        factors = (np.log((known.documents + 1) / (known.df + 0.5)) ** rm3.idf).tolist()
        relevance = {term: p * factor for (term, p), factor in zip(relevance.items(), factors, strict=True)}
    if not query or not any(relevance.values()):
        return query
    least = sorted(relevance.values())[-rm3.terms :][0] - 2 * 10**-_TIE_DECIMALS
    near = [term for term, value in relevance.items() if value >= least]
    top = sorted(near, key=lambda term: (-round(relevance[term], _TIE_DECIMALS), term))[: rm3.terms]
    length = math.fsum(query.values())
    original = rm3.original_weight(length)
    scale = (1 - original) * length / math.fsum(relevance[term] for term in top)
    mixed = Terms({term: original * weight for term, weight in query.items()})
    for term in top:
        mixed[term] = mixed.get(term, 0.0) + scale * relevance[term]
    return mixed
