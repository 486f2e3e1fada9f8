"""`+rerank:MODEL`: another model's order for the hits of the stage before."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from qlucene.console import counted, examples, log, progress
from qlucene.models.base import Array
from qlucene.models.parameters import FRACTION, Parameters, Rule, parameter
from qlucene.pipeline.retrieval import Retrieval
from qlucene.pipeline.stage import Parts, Ranking, Stage, prefixed
from qlucene.ranking import Hits, best_first, scaled

if TYPE_CHECKING:
    from qlucene.pipeline.runner import Runner


@dataclass(frozen=True, kw_only=True, repr=False)
class RerankKeys(Parameters):
    """A rerank's own keys, which are written among its model's."""

    name: ClassVar[str] = "rerank"
    depth: int | None = parameter(None, Rule((1, 1e9), whole=True))
    """Only this many hits are reranked."""
    blend: float | None = parameter(None, FRACTION)
    """The weight of the new score beside the old one."""
    default_depth: int | None = field(default=None, compare=False)
    """The model's. Like any default, it is printed and kept from tuning only if it was given."""

    def fixed(self) -> dict[str, Any]:
        hidden = "depth" if self.depth == self.default_depth and "depth" not in self.given else None
        return {key: value for key, value in super().fixed().items() if key != hidden}


@dataclass(frozen=True, repr=False)
class Candidates(Stage):
    """The hits that came with the request. It has no name: a string for `rerank` starts with a reranker."""

    def run(self, runner: "Runner") -> Ranking:
        assert runner.request.candidates is not None
        return Ranking(runner.request.candidates, {})

    @property
    def rerank_prefix(self) -> str:
        return ""

    def __str__(self) -> str:
        return ""


@dataclass(frozen=True, repr=False)
class Rerank(Stage):
    source: Stage
    by: Retrieval
    keys: RerankKeys = RerankKeys()

    def __post_init__(self) -> None:
        if self.keys.depth is None and (depth := self.by.model.rerank_depth):
            object.__setattr__(self, "keys", replace(self.keys, depth=depth, default_depth=depth))

    def check(self, runner: "Runner") -> None:
        self.source.check(runner)
        self.by.model.bind(runner.index).check(runner.request)

    def _reordered(self, docnos: Array, old: Array, raw: Array, shown: Array) -> Hits:
        """One query's hits, of which the first have new scores: `raw` to order by, and `shown` to report."""
        depth, blend = len(raw), self.keys.blend
        if blend is not None:
            raw = shown = blend * scaled(raw) + (1 - blend) * scaled(old[:depth])
        order = best_first(raw, docnos[:depth])
        beneath = shown.min() - np.arange(1, len(docnos) - depth + 1)
        return Hits.of_one(
            np.concatenate([docnos[order], docnos[depth:]]), np.concatenate([shown[order], beneath])
        )

    def run(self, runner: "Runner") -> Ranking:
        plan, (before, estimates, judged) = runner.plan(self.by), runner.ranking(self.source)
        scorable, ranked = plan.scorer.scorable(plan), []
        heads = [
            before.docnos[span][: self.keys.depth if own else 0]
            for own, span in zip(scorable, before.spans(), strict=True)
        ]
        if (depth := self.keys.depth) and "depth" not in self.keys.fixed() and (before.counts > depth).any():
            log.info(
                "%s reranks only the first %d hits; its key `depth` sets that", self.by.model.name, depth
            )
        scores = plan.scorer.scores(
            plan, heads
        )  # a scorer that does all its work here shows its own progress
        with progress(f"Reranking by {self.by.model.name}", len(heads)) as advance:
            for position, (new, span) in enumerate(zip(scores, before.spans(), strict=True)):
                docnos, old = before.docnos[span], before.scores[span]
                if len(new):
                    ranked.append(self._reordered(docnos, old, new, plan.presented(position, new)))
                else:
                    ranked.append(Hits.of_one(docnos, old))
                advance(1)
        if kept := list(compress(plan.queries.ids, ~scorable & (before.counts > 0))):
            topics = counted(len(kept), "topic")
            log.warning("no known term in %s, whose hits keep their order: %s", topics, examples(kept))
        estimates = estimates | prefixed(self.source.rerank_prefix, plan.estimates)
        return Ranking(Hits.joined(ranked), estimates, judged or self.by.judged)

    def inputs(self) -> tuple[Stage, ...]:
        return (self.source,)

    def parts(self) -> Parts:
        own = [*self.by.parts(), ("", self.keys)]
        return [*self.source.parts(), *((self.source.rerank_prefix + prefix, part) for prefix, part in own)]

    def with_parts(self, parts: Iterator[Any]) -> Self:
        return replace(
            self, source=self.source.with_parts(parts), by=self.by.with_parts(parts), keys=next(parts)
        )

    def retrievals(self) -> list[Retrieval]:
        return [*self.source.retrievals(), self.by]

    @property
    def first(self) -> Stage:
        return self.source.first

    def with_first(self, first: Stage) -> Stage:
        return replace(self, source=self.source.with_first(first))

    @property
    def rerank_prefix(self) -> str:
        return self.source.rerank_prefix + "rerank."

    def scoring(self, depth: float = 1) -> Retrieval | None:
        return self.by if self.keys.blend is None and depth <= (self.keys.depth or depth) else None

    def __str__(self) -> str:
        return "+rerank:".join(filter(None, [str(self.source), self.by.written(**self.keys.fixed())]))
