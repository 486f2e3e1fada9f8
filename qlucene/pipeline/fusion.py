"""Several rankings as one: `rrf(...)` and `sum(...)` in a model string, and `fuse` for runs."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from qlucene.console import counted, examples, log
from qlucene.errors import QluceneError, require_choice, require_count
from qlucene.models.base import Array
from qlucene.pipeline.stage import Parts, Ranking, Stage, prefixed
from qlucene.ranking import Hits, best_first, scaled
from qlucene.settings import Reading

if TYPE_CHECKING:
    import pandas as pd

    from qlucene.pipeline.runner import Runner

RRF_K = 60
"""From Cormack, Clarke and Buettcher, who proposed reciprocal rank fusion (2009)."""

METHODS: dict[str, Callable[[Array], Array]] = {
    "rrf": lambda scores: 1 / (RRF_K + np.arange(1, len(scores) + 1)),
    "sum": scaled,  # CombSUM (Fox and Shaw, 1994)
}
"""From one ranking's scores for a topic, best first, to what each hit adds to its fused score."""


def fused(rankings: Sequence[Hits], method: str, weights: Sequence[float]) -> Hits:
    """Every hit of these rankings of the same queries, by the weighted sum of what each ranking gives it."""
    import pandas as pd

    merged = []
    for spans in zip(*(hits.spans() for hits in rankings), strict=True):
        each = list(zip(rankings, spans, weights, strict=True))
        which, docnos = pd.factorize(np.concatenate([hits.docnos[span] for hits, span, _ in each]))
        gains = np.concatenate([weight * METHODS[method](hits.scores[span]) for hits, span, weight in each])
        scores = np.bincount(which, gains).astype(float)
        order = best_first(scores, docnos)
        merged.append(Hits.of_one(docnos[order], scores[order]))
    return Hits.joined(merged)


@dataclass(frozen=True, repr=False)
class Fuse(Stage):
    method: str
    branches: tuple[Stage, ...]

    def __post_init__(self) -> None:
        if len(self.branches) < 2:
            raise QluceneError(
                f"{self} needs two branches or more, between semicolons, as in rrf(bm25; dirichlet)"
            )

    def run(self, runner: "Runner") -> Ranking:
        each, estimates = list(map(runner.ranking, self.branches)), dict[str, Any]()
        for number, ranking in enumerate(each, 1):
            estimates |= prefixed(f"{number}.", ranking.estimates)
        hits = fused([ranking.hits for ranking in each], self.method, [1.0] * len(each))
        return Ranking(hits.head(runner.request.hits), estimates, any(ranking.judged for ranking in each))

    def inputs(self) -> tuple[Stage, ...]:
        return self.branches

    def parts(self) -> Parts:
        numbered = enumerate(self.branches, 1)
        return [
            (f"{number}.{prefix}", part) for number, branch in numbered for prefix, part in branch.parts()
        ]

    def with_parts(self, parts: Iterator[Any]) -> Self:
        return replace(self, branches=tuple(branch.with_parts(parts) for branch in self.branches))

    def __str__(self) -> str:
        return f"{self.method}({';'.join(map(str, self.branches))})"


def _same_topics(runs: Sequence["pd.DataFrame"], names: Sequence[str]) -> list[dict[str, str]]:
    """For each run, its own id for each topic, under the id that the first run to hold it has."""
    from qlucene.formats.align import pair_ids

    known: dict[str, None] = {}
    spellings = []
    for run, name in zip(runs, names, strict=True):
        ids = run["qid"].unique().tolist()
        paired = pair_ids(ids, list(known), name, "the runs before it", complete=False) if known else {}
        if known and ids and not paired:
            raise QluceneError(
                f"{name} shares no topic with the runs before: "
                f"{examples(ids)} against {examples(list(known))}"
            )
        spellings.append({paired.get(qid, qid): qid for qid in ids})
        known |= dict.fromkeys(spellings[-1])
    for spelling, name in zip(spellings, names, strict=True):
        if missing := [qid for qid in known if qid not in spelling]:
            log.warning("%s has no hits for %s (%s)", name, counted(len(missing), "topic"), examples(missing))
    return spellings


def fuse(
    runs: Sequence[Any],
    method: str = "rrf",
    weights: Sequence[float] | None = None,
    hits: int | None = None,
    reading: Reading = Reading(),
) -> "pd.DataFrame":
    """One run from several, in any form that `evaluate` takes. It keeps every hit, or `hits` a topic."""
    from qlucene.formats.runs import load_run
    from qlucene.run import uses_judgments

    require_choice("fusion method", method, METHODS)
    if hits is not None:
        require_count("hits", hits)
    if not isinstance(runs, list | tuple) or len(runs) < 2:
        raise QluceneError("a fusion needs a list of two runs or more")
    weights = [1.0] * len(runs) if weights is None else list(weights)
    if len(weights) != len(runs) or not all(0 <= weight < math.inf for weight in weights) or not any(weights):
        raise QluceneError(
            f"give a weight of 0 or more for each of the {len(runs)} runs, and not all 0; found {weights}"
        )
    names = [str(run) if isinstance(run, str | os.PathLike) else f"run {n}" for n, run in enumerate(runs, 1)]
    loaded = [load_run(run, reading, name) for run, name in zip(runs, names, strict=True)]
    spellings = _same_topics(loaded, names)
    ids = list(dict.fromkeys(qid for spelling in spellings for qid in spelling))
    each = [Hits.of_run(run, list(map(own.get, ids))) for run, own in zip(loaded, spellings, strict=True)]
    run = fused(each, method, weights).head(hits).frame(ids)
    judged = any(map(uses_judgments, loaded))
    run.attrs.update(model=f"{method}:judged=true" if judged else method, judged=judged)
    return run
