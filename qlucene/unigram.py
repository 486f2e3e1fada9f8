"""Unigram and bigram language models for teaching and for checking by hand. No index and no JVM.

    >>> document = Unigram.from_tokens("a b")
    >>> smoothed = document.smoothed("dirichlet:mu=2", Unigram({"a": 0.1, "b": 0.1}))
    >>> round(smoothed.likelihood("a b"), 6)
    0.09

Logarithms are natural, unless a `base` is given.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from qlucene.additions.bigram import Bigrams
from qlucene.errors import QluceneError
from qlucene.models.parameters import AUTO
from qlucene.models.smoothing import LanguageModel
from qlucene.pipeline.parser import System, parse_model

Tokens = str | Iterable[str]
"""Tokens, or text that is split at white space."""

_TOLERANCE = 1e-9


def _tokens(tokens: Tokens) -> list[str]:
    return tokens.split() if isinstance(tokens, str) else list(tokens)


def _log(probability: float) -> float:
    return math.log(probability) if probability else -math.inf


class Unigram(Mapping[str, float]):
    """Words' probabilities; any other word has 0. They may sum to less than 1, as in a textbook's excerpt."""

    def __init__(self, probabilities: Mapping[str, float]) -> None:
        self._probabilities = {word: float(value) for word, value in probabilities.items()}
        self.counts: Counter[str] | None = None
        for word, value in self._probabilities.items():
            if not 0 <= value <= 1:
                raise QluceneError(f"the probability of {word!r} must be from 0 to 1, not {value}")
        if (total := math.fsum(self._probabilities.values())) > 1 + _TOLERANCE:
            raise QluceneError(f"the probabilities sum to {total:g}, which is more than 1")

    @classmethod
    def from_tokens(cls, tokens: Tokens) -> "Unigram":
        """The maximum-likelihood model of a text."""
        counts = Counter(_tokens(tokens))
        if not (length := counts.total()):
            raise QluceneError("a text with no tokens has no language model")
        model = cls({word: count / length for word, count in counts.items()})
        model.counts = counts
        return model

    def __getitem__(self, word: str) -> float:
        return self._probabilities.get(word, 0.0)

    def __contains__(self, word: object) -> bool:
        return word in self._probabilities

    def __iter__(self) -> Iterator[str]:
        return iter(self._probabilities)

    def __len__(self) -> int:
        return len(self._probabilities)

    def __repr__(self) -> str:
        return f"Unigram({self._probabilities})"

    def smoothed(self, model: System, background: "Unigram") -> "Unigram":
        """This model mixed with a background, by a model such as `dirichlet:mu=2` or `jm:lambda=0.5`."""
        method, *others = (part for _, part in parse_model(model).parts())
        if others or not isinstance(method, LanguageModel) or AUTO in method.parameters().values():
            raise QluceneError(f"{model} is not a smoothing method with numbers for its parameters")
        if self.counts is None and method.needs_counts:
            raise QluceneError(
                f"{method.name} needs a text's counts; make the model with Unigram.from_tokens"
            )
        counts = self.counts or self
        words = list({**self, **background})
        tf, p = (np.array([source[word] for word in words]) for source in (counts, background))
        length = np.array(self.counts.total() if self.counts else 1)
        own, borrowed = method.shares(tf, length, np.array(len(counts)), p)
        return Unigram(dict(zip(words, np.minimum(own + borrowed, 1).tolist(), strict=True)))

    def log_likelihood(self, tokens: Tokens, stop: float | None = None) -> float:
        """ln P(sequence). With a `stop` probability, the model goes on after each word but the last."""
        words = _tokens(tokens)
        total = sum(_log(self[word]) for word in words)
        if stop is None:
            return float(total)
        if not 0 < stop <= 1 or not words:
            raise QluceneError("a stop probability must be above 0 and at most 1, for one word or more")
        return total + sum(_log(1 - stop) for _ in words[1:]) + math.log(stop)

    def likelihood(self, tokens: Tokens, stop: float | None = None) -> float:
        return math.exp(self.log_likelihood(tokens, stop))

    def likelihood_ratio(self, other: "Unigram", tokens: Tokens) -> float:
        """How many times likelier the sequence is under this model, even if both likelihoods underflow."""
        words = _tokens(tokens)
        difference = self.log_likelihood(words) - other.log_likelihood(words)
        if math.isnan(difference):
            raise QluceneError("both models give the sequence likelihood zero, so there is no ratio")
        with np.errstate(over="ignore"):
            return float(np.exp(difference))

    def cross_entropy(self, other: "Unigram", base: float = math.e) -> float:
        """-sum of P(w) log other(w)."""
        if abs((total := math.fsum(self.values())) - 1) > _TOLERANCE:
            raise QluceneError(
                f"entropy needs a whole distribution, and these probabilities sum to {total:g}"
            )
        return sum(-p * _log(other[word]) for word, p in self.items() if p) / math.log(base)

    def entropy(self, base: float = math.e) -> float:
        return self.cross_entropy(self, base)

    def kl(self, other: "Unigram", base: float = math.e) -> float:
        """KL(self, other); infinite if `other` gives zero to a word of this model."""
        return self.cross_entropy(other, base) - self.entropy(base)


@dataclass(frozen=True)
class Bigram:
    """A text's bigram model, as `+bigram` scores it: the chain rule, each step mixed with a unigram model.

    >>> Bigram.from_tokens("a b a c", weight=0.5).likelihood("a b")  # 0.5 * (0.5 * 0.25 + 0.5 * 0.5)
    0.1875
    """

    tokens: tuple[str, ...]
    unigram: Unigram
    weight: float
    """Of c(previous w) / c(previous). At 1, with no smoothing, it is the maximum-likelihood bigram model."""

    def __post_init__(self) -> None:
        if not 0 <= self.weight <= 1:
            raise QluceneError(f"a bigram model's weight must be from 0 to 1, not {self.weight}")

    @classmethod
    def from_tokens(cls, tokens: Tokens, weight: float = Bigrams.weight) -> "Bigram":
        words = tuple(_tokens(tokens))
        return cls(words, Unigram.from_tokens(words), weight)

    def smoothed(self, model: System, background: Unigram) -> "Bigram":
        """This model with its unigram model smoothed; see `Unigram.smoothed`."""
        return replace(self, unigram=self.unigram.smoothed(model, background))

    def probability(self, word: str, previous: str | None = None) -> float:
        """P(word | previous), or P(word) for the first of a sequence."""
        if previous is None:
            return self.unigram[word]
        follows = list(pairwise(self.tokens)).count((previous, word)) / max(self.tokens.count(previous), 1)
        return (1 - self.weight) * self.unigram[word] + self.weight * follows

    def _steps(self, tokens: Tokens) -> list[float]:
        words = _tokens(tokens)
        return list(map(self.probability, words, [None, *words]))

    def log_likelihood(self, tokens: Tokens) -> float:
        return float(sum(map(_log, self._steps(tokens))))

    def likelihood(self, tokens: Tokens) -> float:
        return float(math.prod(self._steps(tokens)))
