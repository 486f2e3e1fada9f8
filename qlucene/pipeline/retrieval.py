"""The stages that search the whole index: by a model, and by a model after feedback."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, Self

from qlucene.console import counted, examples, log
from qlucene.models import RM3, Model
from qlucene.models.lucene import counterpart
from qlucene.pipeline.scorer import Plan
from qlucene.pipeline.stage import Parts, Ranking, Stage

if TYPE_CHECKING:
    from qlucene.pipeline.runner import Runner


@dataclass(frozen=True, repr=False)
class Retrieval(Stage):
    """A stage that has a `Plan`, by which it can also score given documents, and so rerank and explain."""

    model: Model
    rm3: RM3 | None = None

    @abstractmethod
    def plan(self, runner: "Runner") -> Plan: ...

    @property
    def judged(self) -> bool:
        return bool(self.rm3 and self.rm3.judged)

    def check(self, runner: "Runner") -> None:
        self.model.check_search()

    def run(self, runner: "Runner") -> Ranking:
        plan, request = runner.plan(self), runner.request
        hits = plan.top_k(request.hits, request.threads).without(plan.queries.ids, request.excluded)
        if plan.models[0].rescales_scores:
            for position, span in enumerate(hits.spans()):
                hits.scores[span] = plan.presented(position, hits.scores[span])
        why = (
            "no document has every term"
            if self.model.needs_every_term
            else "only stop words or unknown terms"
        )
        hits.warn_of_empty(plan.queries.ids, why)
        return Ranking(hits, plan.estimates, self.judged)

    def parts(self) -> Parts:
        later = [*self.model.additions, *filter(None, [self.rm3])]
        return [("", self.model), *((f"{part.name}.", part) for part in later)]

    def with_parts(self, parts: Iterator[Any]) -> Self:
        model = replace(next(parts), additions=tuple(islice(parts, len(self.model.additions))))
        return replace(self, model=model, rm3=self.rm3 and next(parts))

    def retrievals(self) -> "list[Retrieval]":
        return [self]

    def scoring(self, depth: float = 1) -> "Retrieval":
        return self

    def counterpart(self) -> "Retrieval | None":
        """The exact model for one of Lucene's and the reverse, with the same parameters and feedback."""
        other = counterpart(self.model)
        return retrieval(other, self.rm3 and replace(self.rm3, filter=None, given=())) if other else None

    def written(self, **more: object) -> str:
        """As it is typed, with `more` keys among the model's."""
        return f"{self.model.written(**more)}+{self.rm3}" if self.rm3 else self.model.written(**more)

    def __str__(self) -> str:
        return self.written()


def note_dropped(terms: Sequence[str]) -> None:
    if terms:
        log.info("dropped %s that no document has: %s", counted(len(terms), "query term"), examples(terms))


class Retrieve(Retrieval):
    def plan(self, runner: "Runner") -> Plan:
        plan = self.model.bind(runner.index).plan(runner.request)
        note_dropped(plan.dropped)
        return plan


@dataclass(frozen=True, repr=False)
class Feedback(Retrieval):
    rm3: RM3

    def __post_init__(self) -> None:
        self.model.check_feedback(self.rm3)

    def plan(self, runner: "Runner") -> Plan:
        plan = runner.plan(Retrieve(self.model))
        return plan.scorer.with_feedback(plan, runner.request, self.rm3) if len(plan.queries) else plan


def retrieval(model: Model, rm3: RM3 | None = None) -> Retrieval:
    return Feedback(model, rm3) if rm3 else Retrieve(model)
