"""Query-likelihood models. Each one is a way to mix a document's counts with the collection's.

See Zhai and Lafferty, "A study of smoothing methods for language models applied to ad hoc
information retrieval" (2001) and "Two-stage language models for information retrieval" (2002).
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from qlucene.models.base import LAMBDA_GRID, MU, MU_GRID, Array, Curve, ExactModel, Statistics
from qlucene.models.estimation import posterior, with_mu
from qlucene.models.parameters import AUTO, Rule, parameter

if TYPE_CHECKING:
    from qlucene.engine.counts import Counts

_PRIORS = ("none", "uniform", "length")


@dataclass(frozen=True, kw_only=True, repr=False)
class LanguageModel(ExactModel):
    """P(w|d) = own * counted(tf) + background * p(w). A new smoothing method defines `mix`."""

    curve: ClassVar[Curve] = Curve.LOG
    needs_counts: ClassVar[bool] = True
    """False if P(w|d) depends on the document only through tf/dl."""
    oov: str = parameter("drop", Rule(words=("drop", "floor")))
    prior: str = parameter("none", Rule(words=_PRIORS, path=True))
    score: str = parameter("likelihood", Rule(words=("likelihood", "cross-entropy", "kl")))

    def mix(self, length: Array, distinct: Array) -> tuple[Any, Any]:
        """The factors `own` and `background` of documents with these numbers of tokens and terms."""
        raise NotImplementedError

    def background(self, statistics: Statistics) -> Array:
        """p(w). What the collection lacks, and is scored all the same, counts as half an occurrence."""
        return np.where(statistics.cf > 0, statistics.cf, 0.5) / statistics.tokens

    def shares(self, tf: Array, length: Array, distinct: Array, p: Array) -> tuple[Array, Array]:
        """What the document and what the background give to P(w|d)."""
        own, background = self.mix(length, distinct)
        return own * self.counted(tf), background * p

    def term_factors(self, statistics: Statistics) -> tuple[Array, Array, Array]:
        p = self.background(statistics)
        return np.ones(len(p)), 1 / p, np.log(p)

    def document_factors(self, length: Array, distinct: Array, mean_length: float) -> tuple[Array, Array]:
        own, background = self.mix(length, distinct)
        return own / background, np.log(background) + np.zeros(len(length))

    @property
    def keeps_unknown_terms(self) -> bool:
        return self.oov == "floor"

    @property
    def prior_file(self) -> Path | None:
        return None if self.prior in _PRIORS else Path(self.prior)

    def log_prior(self, lengths: Array, statistics: Statistics) -> Array:
        if self.prior == "length":
            return np.log(np.where(lengths > 0, lengths, 1) / statistics.tokens)
        return np.full(len(lengths), -math.log(statistics.documents) if self.prior == "uniform" else 0.0)

    def noise_models(self, counts: "Counts") -> "tuple[LanguageModel, LanguageModel]":
        """For `lambda=auto`: the model that finds the top documents, and the one that EM mixes with p."""
        raise NotImplementedError

    def feedback_weights(self, scores: Array) -> Array:
        return posterior(scores)

    def presented(self, scores: Array, weights: Array) -> Array:
        """Log-likelihoods in the form that `score` names: as they are, -cross-entropy or -KL."""
        if self.score == "likelihood" or not len(weights):
            return scores
        share = weights / weights.sum()
        entropy = -(share * np.log(share)).sum() if self.score == "kl" else 0.0
        return scores / weights.sum() + entropy


@dataclass(frozen=True, kw_only=True, repr=False)
class Dirichlet(LanguageModel):
    """(tf + mu p) / (dl + mu)"""

    name: ClassVar[str] = "dirichlet"
    mu: Any = parameter(1000.0, MU, MU_GRID)

    def mix(self, length: Array, distinct: Array) -> tuple[Any, Any]:
        return 1 / (length + self.mu), self.mu / (length + self.mu)

    def estimated(self, counts: "Callable[[], Counts]") -> tuple[Self, dict[str, float]]:
        return with_mu(self, counts)


@dataclass(frozen=True, kw_only=True, repr=False)
class JelinekMercer(LanguageModel):
    """(1 - lambda) tf/dl + lambda p. Lambda weights the collection, as in Lucene."""

    name: ClassVar[str] = "jm"
    needs_counts: ClassVar[bool] = False
    lambda_: Any = parameter(0.1, Rule((1e-12, 1), (AUTO,)), LAMBDA_GRID)

    def mix(self, length: Array, distinct: Array) -> tuple[Any, Any]:
        return (1 - self.lambda_) / length, self.lambda_

    def noise_models(self, counts: "Counts") -> tuple[LanguageModel, LanguageModel]:
        return Dirichlet(mu=counts.mu), MaximumLikelihood()


@dataclass(frozen=True, kw_only=True, repr=False)
class TwoStage(Dirichlet):
    """(1 - lambda) Dirichlet + lambda p"""

    name: ClassVar[str] = "twostage"
    mu: Any = parameter(AUTO, MU, (10, 30, 100, 300, 1000, 3000, 10_000))
    lambda_: Any = parameter(AUTO, Rule((0, 1), (AUTO,)), (0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95))

    def mix(self, length: Array, distinct: Array) -> tuple[Any, Any]:
        own, background = super().mix(length, distinct)
        return (1 - self.lambda_) * own, (1 - self.lambda_) * background + self.lambda_

    def noise_models(self, counts: "Counts") -> tuple[LanguageModel, LanguageModel]:
        return Dirichlet(mu=self.mu), Dirichlet(mu=self.mu)


@dataclass(frozen=True, kw_only=True, repr=False)
class AbsoluteDiscount(LanguageModel):
    """max(tf - delta, 0)/dl + delta (distinct terms of d)/dl p"""

    name: ClassVar[str] = "absolute"
    delta: float = parameter(0.7, Rule((1e-12, 1)), LAMBDA_GRID)

    def counted(self, tf: Array) -> Array:
        return np.maximum(tf - self.delta, 0)

    def mix(self, length: Array, distinct: Array) -> tuple[Any, Any]:
        return 1 / length, self.delta * distinct / length


@dataclass(frozen=True, kw_only=True, repr=False)
class MaximumLikelihood(LanguageModel):
    """tf/dl. With no background, a document that lacks one query term has likelihood zero."""

    name: ClassVar[str] = "mle"
    curve: ClassVar[Curve] = Curve.LINEAR
    needs_counts: ClassVar[bool] = False
    needs_every_term: ClassVar[bool] = True

    def shares(self, tf: Array, length: Array, distinct: Array, p: Array) -> tuple[Array, Array]:
        return tf / length, 0 * p

    def counted(self, tf: Array) -> Array:
        return np.log(np.where(tf > 0, tf, 1))

    def term_factors(self, statistics: Statistics) -> tuple[Array, Array, Array]:
        ones = np.ones(len(statistics.cf))
        return ones, ones, 0 * ones

    def document_factors(self, length: Array, distinct: Array, mean_length: float) -> tuple[Array, Array]:
        return np.ones(len(length)), -np.log(length)
