"""What every model has, and the form in which an exact model hands its formula to the engine."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from qlucene.errors import QluceneError
from qlucene.models.departures import Departure
from qlucene.models.feedback import RM3
from qlucene.models.parameters import AUTO, Parameters, Rule, parameter
from qlucene.settings import IndexOptions

if TYPE_CHECKING:
    from qlucene.engine.counts import Counts
    from qlucene.index.index import Index
    from qlucene.models.queries import Queries
    from qlucene.pipeline.scorer import Scorer

Array = NDArray[Any]

GRID = 1e-9
"""Scores are compared as multiples of this, so that rounding error does not reorder ties."""

MU_GRID = (10, 20, 50, 100, 200, 300, 500, 1000, 2000, 3000, 5000, 10_000)
LAMBDA_GRID = tuple(step / 20 for step in range(1, 20))
K1_GRID = (0.3, 0.6, 0.9, 1.2, 1.5, 2.0, 3.0)
B_GRID = (0.1, 0.25, 0.4, 0.6, 0.75, 0.9)

MU = Rule((1e-9, 1e12), (AUTO,))
K1 = Rule((0, 1e6))


@dataclass(frozen=True)
class Statistics:
    """The collection's counts, for a list of terms."""

    cf: Array
    df: Array
    tokens: float
    documents: int
    """Documents with at least one token."""

    def of(self, terms: Array | slice) -> "Statistics":
        return replace(self, cf=self.cf[terms], df=self.df[terms])


@dataclass(frozen=True, kw_only=True, repr=False)
class Addition(Parameters):
    """A `+name` after a model. It changes the features or their counts, not the formula."""

    position: ClassVar[int]
    """Additions are printed and applied in this order. Two with one position exclude each other."""

    def check(self, model: "Model") -> None:
        """Refuse a model on which it has no meaning."""

    def index_options(self, options: IndexOptions, model: "Model") -> IndexOptions:
        """These options, with what it needs of an index that an experiment builds."""
        return options

    def features(self, queries: "Queries") -> "Queries":
        """The weighted features that stand for these queries, whose unknown terms have been dropped."""
        return queries

    def counts(self, inner: "Counts", index: "Index") -> "Counts":
        """The counts to score with, made from those without this addition."""
        return inner


@dataclass(frozen=True, kw_only=True, repr=False)
class Model(Parameters):
    """Frozen parameters and a formula. Feedback, reranking and fusion are stages: see `pipeline`."""

    departures: ClassVar[Departure] = Departure.NONE
    """From the textbook's formula. Only Lucene's models have any."""
    needs_every_term: ClassVar[bool] = False
    rerank_depth: ClassVar[int | None] = None
    """How many hits it reranks unless `depth` is given; None for all."""
    tuning_note: ClassVar[str] = ""
    """What to tell a user who tunes a pipeline that has it."""

    additions: tuple[Addition, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        placed: dict[int, Addition] = {}
        for addition in self.additions:
            if other := placed.get(addition.position):
                raise QluceneError(f"{self.name} takes one of +{other.name} and +{addition.name}, not both")
            placed[addition.position] = addition
            addition.check(self)
        object.__setattr__(self, "additions", tuple(placed[position] for position in sorted(placed)))

    def bind(self, index: "Index") -> "Scorer":
        """What scores the documents of this index by this model."""
        raise NotImplementedError

    def estimated(self, counts: "Callable[[], Counts]") -> tuple[Self, dict[str, float]]:
        """The model with what it estimates from the collection as numbers, and those estimates by name."""
        return self, {}

    def check_feedback(self, rm3: RM3) -> None:
        """Refuse feedback that has no meaning on this model."""

    def check_search(self) -> None:
        """Refuse to search a whole index, if it can only score given documents."""

    def revisions(self) -> dict[str, str]:
        """The version of each pretrained model that it uses, by name."""
        return {}

    def exact(self) -> "Model":
        """The textbook model with the same parameters."""
        return self

    @property
    def is_plain(self) -> bool:
        """Whether qlucene's own scorer runs it, on the index's own counts and with no file.

        Only such a model may take a quicker route than a pipeline's steps.
        """
        return False

    @property
    def ranks_all(self) -> bool:
        """Whether a search returns documents that match no term."""
        return False

    @property
    def keeps_unknown_terms(self) -> bool:
        return False

    @property
    def prior_file(self) -> Path | None:
        return None

    @property
    def reads_distinct_terms(self) -> bool:
        """Whether a score may depend on the document's number of distinct terms."""
        return False

    def log_prior(self, lengths: Array, statistics: Statistics) -> Array:
        """ln P(d) of documents with these lengths, for any prior but a file; zeros without a prior."""
        return np.zeros(len(lengths))

    @property
    def estimates_each_query(self) -> bool:
        return self.parameters().get("lambda") == AUTO

    @property
    def rescales_scores(self) -> bool:
        return self.score_form(np.ones(2)) != (0, 1)

    def presented(self, scores: Array, weights: Array) -> Array:
        """Scores as a search reports them, for a query with these weights."""
        return scores

    def score_form(self, weights: Array) -> tuple[float, float]:
        """What `presented` adds to a score (for KL, the query's entropy), and what it multiplies it by."""
        offset, one = self.presented(np.array([0.0, 1.0]), weights)
        return offset, one - offset

    def written(self, **more: object) -> str:
        return "+".join([super().written(**more), *map(str, self.additions)])


class Curve(IntEnum):
    """The gain of a matched term, from f = counted(tf), the document's factor c and the term's factor s."""

    LOG = 0  # ln(1 + f c s)
    SATURATING = 1  # f / (f + c)
    LINEAR = 2  # f


def gain(curve: int, f: Any, c: Any, s: Any) -> Any:
    """A `Curve`'s value, for numbers or for arrays. The kernel compiles this same function."""
    if curve == Curve.LOG.value:
        return np.log(1 + f * c * s)
    if curve == Curve.SATURATING.value:
        return f / np.maximum(f + c, 1e-300)  # 0 where the term is missing, even if k1 is 0
    return f


@dataclass(frozen=True, kw_only=True, repr=False)
class ExactModel(Model):
    """A model that the engine runs. With w a term's weight in the query, its score is

        sum over matched terms of w * scale * curve  +  |q| * bias  +  sum over all terms of w * constant

    where no gain is negative. `term_factors` and `document_factors` give the parts.
    """

    curve: ClassVar[Curve]

    candidates: str = parameter("matching", Rule(words=("matching", "all")))

    def bind(self, index: "Index") -> "Scorer":
        return index.exact_scorer(self)

    def check_feedback(self, rm3: RM3) -> None:
        if rm3.filter is not None:
            raise QluceneError(f"{self.name}: rm3's filter belongs to Anserini's RM3, on lucene-* models")

    @property
    def is_plain(self) -> bool:
        return type(self).bind is ExactModel.bind and not (self.additions or self.files())

    @property
    def ranks_all(self) -> bool:
        return self.candidates == "all"

    @property
    def reads_distinct_terms(self) -> bool:
        length = np.full(2, 100.0)
        return any(few != many for few, many in self.document_factors(length, np.array([1.0, 50.0]), 100.0))

    def feedback_weights(self, scores: Array) -> Array:
        """The weights of a query's top documents in its relevance model."""
        return scores / (scores.sum() or 1)

    def counted(self, tf: Array) -> Array:
        """f for each count; 0 for a count of 0."""
        return np.asarray(tf, float)

    def term_factors(self, statistics: Statistics) -> tuple[Array, Array, Array]:
        """Each term's scale, s and constant."""
        raise NotImplementedError

    def document_factors(self, length: Array, distinct: Array, mean_length: float) -> tuple[Array, Array]:
        """Each document's c and bias, from its numbers of tokens and of distinct terms."""
        raise NotImplementedError
