"""An ablation from Lucene to the exact model: each step switches off one more departure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
from ir_measures.providers.compat_provider import rbo

from qlucene.console import progress
from qlucene.diagnostics.exhaustive import Scored, numbers_of, score_collection
from qlucene.engine.compiled import kernel
from qlucene.evaluation.evaluator import Evaluator
from qlucene.evaluation.measures import aggregate
from qlucene.evaluation.significance import Testing, holm, paired_test
from qlucene.index.index import Index
from qlucene.models.base import Array
from qlucene.models.departures import Departure
from qlucene.pipeline.retrieval import Retrieval
from qlucene.pipeline.runner import Runner
from qlucene.ranking import Hits, best_first

NAMES = {
    Departure.FLOAT32: "float32",
    Departure.ADD_ONE: "add-one p",
    Departure.BYTE_LENGTH: "byte length",
    Departure.CLAMP: "clamp",
    Departure.MATCHED_ONLY: "matched only",
    Departure.NO_CONSTANT: "no constant",
}
"""In the order in which they are switched off. The next two follow, where they apply."""
DELETED, FEEDBACK, ALL = "deleted documents", "Anserini's RM3", "all"
TOP = 10
RBO_PERSISTENCE, RBO_DEPTH = 0.9, 50


@dataclass(frozen=True)
class Departures:
    """What each departure does. A row compares a step with the one before; `all` compares the two ends."""

    lucene: str
    exact: str
    judged: bool
    """Whether their feedback reads the judgments."""
    steps: pd.DataFrame
    """departure; over the hits of the step before, score_change (the mean size), largest_score_change and
    kendall_tau; overlap_at_10; rbo; topics_changed (their top 10 differs) of `topics`."""
    effects: pd.DataFrame | None
    """With judgments: departure, measure, before, value, a paired test's columns, p_holm, significant."""
    testing: Testing
    rerank: pd.DataFrame
    """depth, and the shares of the exact top `depth` (missed) and top 10 (missed_at_10) not in Lucene's."""
    run: pd.DataFrame
    """After the last step, which is the exact model's run."""


@dataclass(frozen=True)
class Judge:
    evaluator: Evaluator
    names: dict[str, str]
    """The id that the judgments give each judged topic."""
    testing: Testing

    def __call__(self, hits: Hits, ids: Sequence[str]) -> pd.DataFrame:
        """A topic without judgments goes by no name, which the evaluator passes over."""
        return self.evaluator.of_valid(hits.frame([self.names.get(qid) for qid in ids]))  # type: ignore[misc]


class _Step(NamedTuple):
    """One query after one step."""

    scores: Array
    top: Array


def _steps_scored(
    runner: Runner, lucene: Retrieval, exact: Retrieval
) -> tuple[list[str], list[Iterator[list[Scored]]]]:
    """The departures' names, and streams that together give a query's scores after each is switched off."""
    plan = runner.plan(lucene)
    names, left, on = [], [], lucene.model.departures
    for departure, name in NAMES.items():
        if departure in on:
            on ^= departure
            names.append(name)
            left.append(on)
    streams = [score_collection(plan, left)]
    if runner.index.reader.deleted:
        names.append(DELETED)
        streams.append(score_collection(runner.index.plan(plan.queries, plan.models[0].exact())))
    if exact.rm3:
        names.append(FEEDBACK)
        streams.append(score_collection(runner.plan(exact)))
    return names, streams


@kernel
def _discordant_pairs(order: Array) -> int:
    """Of a permutation, by a Fenwick tree of the places seen so far."""
    seen, pairs = np.zeros(len(order) + 1, np.int64), 0
    for count, place in enumerate(order):
        pairs += count
        node = place + 1
        while node > 0:
            pairs -= seen[node]
            node -= node & -node
        node = place + 1
        while node < len(seen):
            seen[node] += 1
            node += node & -node
    return pairs


def kendall_tau(order: Array) -> float:
    """Between a permutation and the sorted order. SciPy's takes a millisecond a call, for its p-value."""
    if not (discordant := _discordant_pairs(order)):
        return 1
    pairs = len(order) * (len(order) - 1) // 2
    return max((pairs - 2 * discordant) / np.sqrt(pairs) / np.sqrt(pairs), -1)


def _change(index: Index, before: _Step, after: _Step) -> tuple[float, ...]:
    """The change of one query's scores and order, measured on the hits that it had before."""
    if not len(before.top):
        return (np.nan,) * 5 + (0,)
    scores = after.scores[before.top]
    moved = np.abs(scores - before.scores[before.top])
    if np.array_equal(before.top, after.top):
        return moved.mean(), moved.max(), 1, 1, 1, 0
    tau = kendall_tau(best_first(scores, index.counts.id_keys(before.top)))
    first, second = before.top[:RBO_DEPTH].tolist(), after.top[:RBO_DEPTH].tolist()
    overlap = len({*first[:TOP]} & {*second[:TOP]}) / len(first[:TOP])
    similarity = rbo(first, second, RBO_PERSISTENCE, max(len(first), len(second)))
    return moved.mean(), moved.max(), overlap, tau, similarity, first[:TOP] != second[:TOP]


def _steps(names: list[str], changes: list[list[tuple[float, ...]]]) -> pd.DataFrame:
    columns = {"score_change": "mean", "largest_score_change": "max", "overlap_at_10": "mean"}
    columns |= {"kendall_tau": "mean", "rbo": "mean", "topics_changed": "sum"}
    rows = [
        {"departure": name, **pd.DataFrame(each, columns=list(columns), dtype=float).agg(columns)}
        for name, each in zip(names, zip(*changes, strict=True), strict=True)
    ]
    return pd.DataFrame(rows).astype({"topics_changed": int}).assign(topics=len(changes))


def _effects(names: list[str], scores: list[pd.DataFrame], testing: Testing) -> pd.DataFrame:
    pairs = [*pairwise(scores), (scores[0], scores[-1])]
    effects = pd.DataFrame(
        {"departure": name, "measure": measure, "before": aggregate(before)[measure], "value": value}
        | paired_test(after[measure], before[measure], testing)
        for name, (before, after) in zip(names, pairs, strict=True)
        for measure, value in aggregate(after).items()
    )
    p_holm = effects.groupby("measure")["p"].transform(holm)
    return effects.assign(p_holm=p_holm, significant=p_holm < testing.alpha)


def _rerank(lucene: list[Array], exact: list[Array], hits: int) -> pd.DataFrame:
    @cache
    def missed(wanted: int, depth: int) -> Array:
        pairs = zip(exact, lucene, strict=True)
        return np.array([(~np.isin(ours[:wanted], its[:depth])).sum() for ours, its in pairs])

    def share(wanted: int, depth: int) -> float:
        return missed(wanted, depth).sum() / max(sum(len(top[:wanted]) for top in exact), 1)

    return pd.DataFrame(
        {"depth": depth, "missed": share(depth, depth), "missed_at_10": share(TOP, depth)}
        | {"topics_missing_at_10": int(np.count_nonzero(missed(TOP, depth)))}
        for depth in sorted({min(depth, hits) for depth in (TOP, 100, 1000, hits)})
    )


def switch_off(
    runner: Runner, lucene: Retrieval, exact: Retrieval, found: Hits, judge: Judge | None
) -> Departures:
    """It starts from the hits that real Lucene `found`. Each later step ranks every candidate."""
    index, ids, depth = runner.index, runner.request.queries.ids, runner.request.hits
    names, streams = _steps_scored(runner, lucene, exact)
    numbers = numbers_of(index, found.docnos)
    selves = np.where([qid in runner.request.excluded for qid in ids], index.counts.locate(ids), -1)
    changes, tops, last_scores = [], [], []
    with progress("Switching off the departures", len(ids)) as advance:
        for span, itself, *parts in zip(found.spans(), selves, *streams, strict=True):
            hits, raw = numbers[span], np.zeros(len(index.counts))
            raw[hits] = found.scores[span]
            ranked = [
                (raw, hits),
                *((each.scores, each.top(index, depth)) for part in parts for each in part),
            ]
            steps = [_Step(scores, top[top != itself]) for scores, top in ranked]
            changes.append([_change(index, *pair) for pair in (*pairwise(steps), (steps[0], steps[-1]))])
            tops.append([step.top.astype(np.int32) for step in steps])
            last_scores.append(steps[-1].scores[steps[-1].top])
            advance(1)

    def hits_after(step: int, scores: Array | None = None) -> Hits:
        documents = np.concatenate([each[step] for each in tops])
        counts, docnos = np.array([len(each[step]) for each in tops]), index.counts.docnos(documents)
        return Hits(counts, docnos, np.zeros(len(docnos)) if scores is None else scores)

    names.append(ALL)
    effects = (
        None
        if judge is None
        else _effects(names, [judge(hits_after(step), ids) for step in range(len(names))], judge.testing)
    )
    rerank = _rerank([each[0] for each in tops], [each[-1] for each in tops], depth)
    last = hits_after(-1, np.concatenate(last_scores)).frame(ids)
    return Departures(
        str(lucene),
        str(exact),
        lucene.judged,
        _steps(names, changes),
        effects,
        judge.testing if judge else Testing(),
        rerank,
        last,
    )
