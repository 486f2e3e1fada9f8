"""The ladder from Lucene down to the exact model: each rung switches off one more departure."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from ir_measures.providers.compat_provider import rbo
from scipy.stats import kendalltau

from qlucene.console import progress
from qlucene.diagnostics.exhaustive import Scored, score_collection
from qlucene.evaluation.evaluator import Evaluator
from qlucene.evaluation.measures import aggregate
from qlucene.evaluation.significance import Testing, holm, paired_test
from qlucene.index.hits import Hits, best_first
from qlucene.index.index import Index
from qlucene.index.plan import Plan
from qlucene.models import MODELS, ExactModel, LuceneModel, Model
from qlucene.models.base import Array
from qlucene.models.reference import Departure, departures_of
from qlucene.query import Topics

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
    """What each departure does. A row compares a rung with the one above; `all` compares the two ends."""

    lucene: str
    exact: str
    steps: pd.DataFrame
    """departure; over the hits of the rung above, score_change (the mean size), largest_score_change and
    kendall_tau; overlap_at_10; rbo; topics_changed (their top 10 differs) of `topics`."""
    effects: pd.DataFrame | None
    """With judgments: departure, measure, before, value, a paired test's columns, p_holm, significant."""
    testing: Testing
    rerank: pd.DataFrame
    """depth, and the shares of the exact top `depth` (missed) and top 10 (missed_at_10) not in Lucene's."""
    run: pd.DataFrame
    """The last rung, which is the exact model's run."""


@dataclass(frozen=True)
class Judge:
    evaluator: Evaluator
    names: dict[str, str]
    """The id that the judgments give each judged topic."""
    testing: Testing

    def __call__(self, run: pd.DataFrame) -> pd.DataFrame:
        return self.evaluator(run.assign(qid=run["qid"].map(self.names)).dropna(subset="qid"))


class _Rung(NamedTuple):
    """One query on one rung."""

    scores: Array
    top: Array


def counterpart(model: Model) -> Model | None:
    """The exact model for one of Lucene's and the reverse, with the same parameters and feedback."""
    rm3 = model.rm3 and replace(model.rm3, filter=None, spelt=())
    if isinstance(model, LuceneModel):
        return replace(model.exact(), rm3=rm3)
    for kind in MODELS.values():
        if issubclass(kind, LuceneModel) and type(model) is kind.approximates:
            values = {key: model.parameters()[key] for key in kind().arguments()}
            if values.get("lambda") != "auto":
                return replace(kind().with_values(values), rm3=rm3, spelt=())
    return None


def _rungs(
    index: Index, plan: Plan, exact: ExactModel, topics: Topics, options: dict[str, Any]
) -> tuple[list[str], list[Iterator[list[Scored]]]]:
    """The departures' names, and streams that together give a query's scores after each is switched off."""
    model = plan.models[0]
    assert isinstance(model, LuceneModel)
    names, left, on = [], [], departures_of(model)
    for departure, name in NAMES.items():
        if departure in on:
            on ^= departure
            names.append(name)
            left.append(on)
    streams = [score_collection(index, plan, left)]
    if index.reader.deleted:
        names.append(DELETED)
        streams.append(score_collection(index, index.plan(plan.queries, model.exact())))
    if exact.rm3:
        names.append(FEEDBACK)
        streams.append(score_collection(index, index.plan(topics, exact, **options)))
    return names, streams


def _change(index: Index, before: _Rung, after: _Rung) -> tuple[float, ...]:
    """The change of one query's scores and order, measured on the hits that it had before."""
    if not len(before.top):
        return (np.nan,) * 5 + (0,)
    scores = after.scores[before.top]
    moved = np.abs(scores - before.scores[before.top])
    if np.array_equal(before.top, after.top):
        return moved.mean(), moved.max(), 1, 1, 1, 0
    order = best_first(scores, index.collection.docnos(before.top))
    tau = kendalltau(np.arange(len(order)), order).statistic if (np.diff(order) < 0).any() else 1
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


def climb_down(
    index: Index,
    topics: Topics,
    model: LuceneModel,
    searched: tuple[Plan, Hits, int],
    judge: Judge | None,
    **options: Any,
) -> Departures:
    """The first rung is real Lucene's search (its plan, hits and depth); the rest rank every candidate."""
    plan, found, depth = searched
    exact, ids = counterpart(model), plan.queries.ids
    assert isinstance(exact, ExactModel)
    names, streams = _rungs(index, plan, exact, topics, options)
    selves = index.collection.locate(ids) if options.get("remove_query") else np.full(len(ids), -1)
    changes, tops, last_scores = [], [], []
    with progress("Switching off the departures", len(ids)) as advance:
        for span, itself, *parts in zip(found.spans(), selves, *streams, strict=True):
            hits, raw = found.documents[span], np.zeros(index.collection.starts[-1])
            raw[hits] = found.scores[span]
            ranked = [
                (raw, hits),
                *((each.scores, each.top(index, depth)) for part in parts for each in part),
            ]
            rungs = [_Rung(scores, top[top != itself]) for scores, top in ranked]
            changes.append([_change(index, *pair) for pair in (*pairwise(rungs), (rungs[0], rungs[-1]))])
            tops.append([rung.top.astype(np.int32) for rung in rungs])
            last_scores.append(rungs[-1].scores[rungs[-1].top])
            advance(1)

    def run(rung: int, scores: Array | None = None) -> pd.DataFrame:
        documents = np.concatenate([each[rung] for each in tops])
        counts, docnos = np.array([len(each[rung]) for each in tops]), index.collection.docnos(documents)
        return Hits(counts, docnos, np.zeros(len(docnos)) if scores is None else scores, documents).frame(ids)

    names.append(ALL)
    effects = (
        None
        if judge is None
        else _effects(names, [judge(run(rung)) for rung in range(len(names))], judge.testing)
    )
    rerank = _rerank([each[0] for each in tops], [each[-1] for each in tops], depth)
    last = run(-1, np.concatenate(last_scores))
    return Departures(
        str(model),
        str(exact),
        _steps(names, changes),
        effects,
        judge.testing if judge else Testing(),
        rerank,
        last,
    )
