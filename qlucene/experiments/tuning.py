"""Grid search in which no topic's judgments take part in choosing the parameters that it is scored with."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from qlucene import limits
from qlucene.console import counted, examples, hushed, log
from qlucene.errors import QluceneError
from qlucene.evaluation.evaluator import Evaluator
from qlucene.evaluation.measures import parse_measures
from qlucene.experiments.collection import (
    Collection,
    Setup,
    Workload,
    as_dataset,
    open_collection,
    workload_of,
)
from qlucene.experiments.folds import Folds, random_folds, read_folds
from qlucene.formats.datasets.loading import Dataset
from qlucene.index.index import Index
from qlucene.models import Model, parse_model
from qlucene.storage import StrPath

Grid = Mapping[str, Sequence[Any]]
"""The values to try for each key."""


@dataclass(frozen=True)
class TuningPlan:
    """What to try, and on which topics to choose."""

    grid: Grid = field(default_factory=dict)
    """Empty for the model's own."""
    folds: int | StrPath = 5
    """A number of random folds, or a file of folds."""
    validation: Dataset | StrPath | None = None
    """Other topics on the same documents, on which to choose in place of cross-validation."""
    seed: int = 0

    def __post_init__(self) -> None:
        if self.seed < 0:
            raise QluceneError(f"--seed must be 0 or more, not {self.seed}")


@dataclass(frozen=True)
class Choice:
    """The grid point that was chosen for some topics, without their judgments."""

    fold: str
    topics: list[str]
    point: int
    training: float
    """Its score on the topics that chose it."""


@dataclass(frozen=True, eq=False)
class Tuning:
    model: Model
    measure: str
    method: str
    points: list[dict[str, Any]]
    scores: pd.DataFrame
    """A row for each judged topic, and a column for each of `points`."""
    choices: list[Choice]

    @property
    def best_point(self) -> int:
        return _best(self.scores)

    @property
    def best(self) -> Model:
        """The best on all topics: the model for new queries, though its own score is optimistic."""
        return self.model_at(self.best_point)

    @property
    def in_sample(self) -> float:
        return float(self.scores[self.best_point].mean())

    @property
    def held_out_scores(self) -> pd.Series:
        """Each topic's score with the parameters that were chosen without it."""
        return pd.concat([self.scores.loc[each.topics, each.point] for each in self.choices])[
            self.scores.index
        ]

    @property
    def held_out(self) -> float:
        """The score to report."""
        return float(self.held_out_scores.mean())

    def model_at(self, point: int) -> Model:
        return self.model.with_values(self.points[point])

    def edges(self, point: int) -> list[str]:
        """The settings of a point beyond which the grid has no number, so that a better one may lie there."""
        found = []
        for key, value in self.points[point].items():
            numbers = {each[key] for each in self.points if type(each[key]) in (int, float)}
            if len(numbers) > 1 and value in (min(numbers), max(numbers)):
                found.append(f"{key}={value:g}")
        return found


def parse_grid(texts: Iterable[str]) -> dict[str, list[str]]:
    """The grid that strings such as `mu=100,500,1000` or `k1=0.9,1.2 b=0.4,0.75` spell."""
    grid: dict[str, list[str]] = {}
    for text in texts:
        values = None
        for item in re.findall(r"[^\s,;]+", re.sub(r"\s*=\s*", "=", text)):
            key, equals, value = item.rpartition("=")
            if equals:
                values = grid.setdefault(key.lower(), [])
            if values is None or not value:
                raise QluceneError(
                    f"write --grid as key=value,value, as in mu=100,500,1000, not {text!r:.60}"
                )
            values.append(value)
    return grid


def free_grid(model: Model) -> Grid:
    """The model's own grid, less the keys that its string fixes."""
    # Setting a key spells it out, so the string changes unless it was spelt already.
    now = model.parameters()
    return {k: v for k, v in model.grid().items() if str(model.with_values({k: now[k]})) != str(model)}


def grid_points(model: Model, grid: Grid) -> list[dict[str, Any]]:
    """Every combination of the values, checked and in normal form. `terms` will do for `rm3.terms`."""
    staged = {key.rpartition(".")[2]: key for key in model.parameters()} | {k: k for k in model.parameters()}
    if (size := math.prod(map(len, grid.values()))) > limits.GRID_POINTS:
        raise QluceneError(f"the grid has {size:,} points, over the limit of {limits.GRID_POINTS:,}; thin it")
    if not grid or not size:
        raise QluceneError(
            f"{model} leaves nothing to tune; leave a key out of it, or give values with --grid"
        )
    axes = {}
    for given, values in grid.items():
        key = staged.get(given, given)
        axes[key] = dict.fromkeys(model.with_values({key: value}).parameters()[key] for value in values)
    return [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]


def _best(scores: pd.DataFrame) -> int:
    """The first of the points with the highest mean."""
    return int(scores.mean().round(12).argmax())


def _score_point(workload: Workload, evaluator: Evaluator, index: Index, model: Model) -> np.ndarray:
    return evaluator(workload.search(index, model)).to_numpy()[:, 0]


def sweep(index: Index, workload: Workload, models: Sequence[Model], measure: str) -> pd.DataFrame:
    """One measure for each judged topic (row) under each model (column, by position)."""
    evaluator = Evaluator(workload.qrels, measure)
    settings = evaluator.measures[measure].params
    # A top k is the start of every deeper ranking, unless a second stage reorders that.
    if "cutoff" in settings and not settings.get("judged_only") and not any(each.rerank for each in models):
        workload = replace(workload, hits=min(workload.hits, settings["cutoff"] + workload.remove_query))
    columns = index.map(partial(_score_point, workload, evaluator), models, f"Tuning {models[0].name}")
    first = next(columns)
    with hushed():  # the first point has told of unknown terms and the like
        return pd.DataFrame(np.column_stack([first, *columns]), index=evaluator.topics)


class Tuner:
    """Tunes any number of models on one collection alike: on the same folds or validation topics."""

    def __init__(self, collection: Collection, measure: str, plan: TuningPlan, setup: Setup) -> None:
        self.collection, self.measure = collection, measure
        self.validation: Workload | None = None
        topics = collection.workload.qrels["qid"].unique().tolist()
        if plan.validation is not None:
            dataset = as_dataset(plan.validation)
            tested = collection.dataset.topics
            if shared := [qid for qid, query in dataset.topics.items() if tested.get(qid) == query]:
                raise QluceneError(
                    f"the validation split shares {counted(len(shared), 'topic')} with the test topics "
                    f"({examples(shared)}), so they are not held out; use --folds, or other topics"
                )
            self.validation, _ = workload_of(dataset, collection.index, setup)
            self.folds: Folds = {"test": topics}
            self.method = f"validation on {dataset.name}"
            return
        if isinstance(plan.folds, int):
            self.folds = random_folds(topics, plan.folds, plan.seed)
        else:
            self.folds = read_folds(plan.folds, topics, collection.dataset.options.reading)
        self.method = f"{len(self.folds)}-fold cross-validation"

    def tune(self, model: Model, points: list[dict[str, Any]]) -> Tuning:
        index, models = self.collection.index, [model.with_values(point) for point in points]
        log.info("tuning %s on %s over %s", model, self.measure, counted(len(points), "grid point"))
        scores = sweep(index, self.collection.workload, models, self.measure)
        validation = sweep(index, self.validation, models, self.measure) if self.validation else None
        choices = []
        for fold, topics in self.folds.items():
            training = scores.drop(topics) if validation is None else validation
            point = _best(training)
            choices.append(Choice(fold, topics, point, float(training[point].mean())))
        return Tuning(model, self.measure, self.method, points, scores, choices)

    def held_out_run(self, tuning: Tuning) -> pd.DataFrame:
        """Each topic searched with the parameters that were chosen without it."""
        workload, parts = self.collection.workload, []
        for choice in tuning.choices:
            if queries := {qid: workload.queries[qid] for qid in choice.topics if qid in workload.queries}:
                model = tuning.model_at(choice.point)
                parts.append(replace(workload, queries=queries).search(self.collection.index, model))
        run = pd.concat(parts, ignore_index=True)
        places = pd.Index(list(workload.queries), dtype=object).get_indexer(run["qid"])
        run = run.iloc[np.argsort(places, kind="stable")].reset_index(drop=True)
        estimates: dict[str, Any] = {}  # each is one for the collection, or a dict by topic
        for key, value in (item for part in parts for item in part.attrs["estimates"].items()):
            estimates[key] = estimates.get(key, {}) | value if isinstance(value, dict) else value
        run.attrs = {"model": f"{tuning.model}(tuned)", "estimates": estimates}
        return run


def tune(
    dataset: Dataset | StrPath,
    model: str | Model,
    plan: TuningPlan = TuningPlan(),
    measure: str | None = None,
    setup: Setup = Setup(),
) -> Tuning:
    """Search a grid for the best `measure`: by default the dataset's first, or AP."""
    parsed = parse_model(model)
    points = grid_points(parsed, plan.grid or free_grid(parsed))
    loaded = as_dataset(dataset)
    name, *others = parse_measures(measure or loaded.measures)
    if measure and others:
        raise QluceneError(f"tuning needs one measure, but {measure!r} names {len(others) + 1}")
    return Tuner(open_collection(loaded, setup), name, plan, setup).tune(parsed, points)
