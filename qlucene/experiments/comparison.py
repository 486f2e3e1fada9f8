"""Several systems on one or more collections, tested against a baseline."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from qlucene.console import log
from qlucene.errors import QluceneError, require_choice
from qlucene.evaluation.consistency import check_above_chance, check_run
from qlucene.evaluation.evaluator import Evaluator
from qlucene.evaluation.measures import Measures, parse_measures
from qlucene.evaluation.scores import JUDGED_FEEDBACK, Scores, run_names, uses_judgments, without_own_query
from qlucene.evaluation.significance import Testing
from qlucene.experiments.collection import Collection, Setup, as_dataset, digest, open_collection
from qlucene.experiments.naming import numbered, run_labels, shareable
from qlucene.experiments.tuning import Grid, Tuner, Tuning, TuningPlan, free_grid, grid_points
from qlucene.formats.align import align_run
from qlucene.formats.datasets.loading import Dataset, checksum
from qlucene.formats.runs import read_run
from qlucene.index.priors import prior_file
from qlucene.models import LuceneBM25, Model
from qlucene.models.spec import with_shared_keys
from qlucene.storage import StrPath

DEFAULT_MODELS = (
    "lucene-bm25",
    "lucene-qld",
    "lucene-qljm",
    "dirichlet",
    "jm",
    "lucene-qld+rerank:dirichlet",
)
BREAKDOWNS = ("topic", "query-length", "document-length")
_GROUPS = 3


@dataclass(frozen=True, kw_only=True)
class Experiment:
    """All that decides the results of a comparison, but for the contents of its inputs."""

    datasets: Sequence[Dataset]
    models: Sequence[str | Model] = ()
    """Empty for `DEFAULT_MODELS`."""
    measures: Measures = ()
    """Empty for each dataset's own."""
    baseline: str | None = None
    """A model, which joins the others, or one of `runs`. By default Lucene's BM25, or the first model."""
    runs: Mapping[str, StrPath] | Sequence[StrPath] = ()
    """Run files of other tools, with names or without, which join the table."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Set on every model that has them, such as `{"candidates": "all"}`."""
    tuning: TuningPlan | None = None
    by: Sequence[str] = ()
    """The `BREAKDOWNS` that its tables show."""
    testing: Testing = field(default_factory=Testing)
    setup: Setup = field(default_factory=Setup)
    folders_in_names: bool = False
    """Call the systems by their whole strings and paths, in tables, file names and run tags."""

    def __post_init__(self) -> None:
        if not self.datasets:
            raise QluceneError("no dataset to compare on")
        for breakdown in self.by:
            require_choice("--by", breakdown, BREAKDOWNS)
        if len({(each.name, str(each.documents or each.index)) for each in self.datasets}) > 1:
            plan = self.tuning or TuningPlan()
            single = {
                "--run": self.runs,
                "--validation": plan.validation,
                "a file of folds": _folds_file(plan),
            }
            if given := [what for what, value in single.items() if value]:
                raise QluceneError(f"{given[0]} belongs to one collection; compare each collection by itself")

    def systems(self) -> tuple[dict[str, Model], str]:
        """The models by name, each once, and the name of the baseline."""
        files = {alias: name for name, path in run_names(self.runs).items() for alias in (name, str(path))}
        listed = self.models or DEFAULT_MODELS
        extra = [self.baseline] if self.baseline and self.baseline not in files else []
        parsed = with_shared_keys([*listed, *extra], self.keys)
        models = {str(model): model for model in parsed[: len(listed)]}
        if extra:
            baseline = parsed[-1]
            same = [name for name, model in models.items() if model == baseline]
            if str(baseline) in models or same:
                return models, str(baseline) if str(baseline) in models else same[0]
            return {str(baseline): baseline} | models, str(baseline)
        bm25 = [name for name, m in models.items() if isinstance(m, LuceneBM25) and not (m.rm3 or m.rerank)]
        return models, files[self.baseline] if self.baseline else next(iter(bm25 or models))

    def labels(self) -> dict[str, str]:
        """What each model and run is called in the results."""
        models, runs = list(self.systems()[0]), run_names(self.runs)
        if self.folders_in_names:
            return {name: name for name in (*models, *runs)}
        return dict(zip(models, numbered(list(map(shareable, models))), strict=True)) | run_labels(runs)

    def files(self) -> list[str]:
        """The files that it reads beside its datasets: runs, folds and priors."""
        files = [*run_names(self.runs).values(), _folds_file(self.tuning)]
        files += [prior_file(stage) for model in self.systems()[0].values() for stage in model.stages()]
        return [os.path.abspath(path) for path in files if path]

    def checksums(self) -> dict[str, str]:
        """Of its files, and of the validation split."""
        sums = {path: checksum(path) for path in self.files()}
        if self.tuning and self.tuning.validation:
            split = as_dataset(self.tuning.validation)
            sums["the validation split"] = digest([split.topics, split.qrels.to_dict("list")])
        return sums


def _folds_file(plan: TuningPlan | None) -> StrPath | None:
    return None if plan is None or isinstance(plan.folds, int) else plan.folds


def relevance_level(measure: str) -> int:
    """The least grade that a measure gives credit for."""
    settings = parse_measures(measure)[measure].params
    gains = settings.get("gains", {})
    return settings.get("rel") or next(grade for grade in count(1) if gains.get(grade, grade) > 0)


@dataclass(frozen=True, eq=False)
class Result:
    """The systems on one collection. Every mapping is by the system's name."""

    name: str
    collection: Collection
    models: dict[str, Model]
    """Other tools' runs have none."""
    runs: dict[str, pd.DataFrame]
    tunings: dict[str, Tuning]
    scores: Scores
    conventions: Sequence[str] = ()
    """What a reader must know of all the scores, in sentences for the tables."""
    _groups: dict[str, dict[str, Scores]] = field(default_factory=dict, init=False, repr=False)

    def topic_lengths(self, by: str) -> pd.Series:
        """For each topic, the terms in its query, or the mean length of its relevant documents."""
        require_choice("length", by, BREAKDOWNS[1:])
        index, workload = self.collection.index, self.collection.workload
        if by == "query-length":
            texts, queries = self.collection.dataset.topics, workload.queries.items()
            return pd.Series(
                {q: sum(t.values()) if isinstance(texts[q], str) else len(t) for q, t in queries}
            )
        judged = workload.qrels[index.contains(workload.qrels["docno"].to_numpy())]
        level = min(relevance_level(self.scores.first_measure), judged["label"].max())
        relevant = judged[judged["label"] >= level]
        return pd.Series(index.lengths(relevant["docno"].to_numpy()), relevant["qid"]).groupby(level=0).mean()

    def groups(self, by: str) -> dict[str, Scores]:
        """The scores on the shortest, middle and longest third of the topics, by their range of lengths."""
        if by not in self._groups:  # kept, since each table format would run their tests again
            lengths = self.topic_lengths(by).round().astype(int)
            cuts = np.quantile(lengths, np.arange(1, _GROUPS) / _GROUPS, method="inverted_cdf")
            self._groups[by] = {
                "-".join(dict.fromkeys(map(str, (group.min(), group.max())))): self.scores.on(group.index)
                for _, group in lengths.groupby(np.searchsorted(cuts, lengths))
            }
        return self._groups[by]


@dataclass(frozen=True, eq=False)
class Comparison:
    experiment: Experiment
    results: list[Result]
    checksums: dict[str, str]
    """`Experiment.checksums`, as they were when it ran."""

    @property
    def summary(self) -> pd.DataFrame:
        """A row for each `collection`, `model` and `measure`, with its `value` and its paired test."""
        return self._stacked(result.scores.summary for result in self.results)

    def by_topic(self) -> pd.DataFrame:
        """A row for each `collection`, `model`, `qid` and `measure`, with its `value`."""
        return self._stacked(result.scores.by_topic() for result in self.results)

    def _stacked(self, frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
        stacked = pd.concat(frames, keys=[result.name for result in self.results], names=["collection"])
        return stacked.reset_index(level=0).reset_index(drop=True)


def _names(datasets: Sequence[Dataset]) -> list[str]:
    """Datasets of one name are told apart by their topic fields, or else numbered."""
    counts = Counter(dataset.name for dataset in datasets)
    names = []
    for dataset in datasets:
        fields = "+".join(dataset.description.get("topic_fields", ()))
        names.append(f"{dataset.name} ({fields})" if counts[dataset.name] > 1 and fields else dataset.name)
    return numbered(names)


def _points(models: dict[str, Model], given: Grid) -> dict[str, list[dict[str, Any]]]:
    """Each tunable model's grid, in which the given values replace those of the same key."""
    grids = {name: dict(free_grid(model)) for name, model in models.items()}
    for key, values in given.items():
        places = [
            (grid, own) for grid in grids.values() for own in grid if key in (own, own.rpartition(".")[2])
        ]
        if not places:
            require_choice("--grid key", key, sorted({own for grid in grids.values() for own in grid}))
        for grid, own in places:
            grid[own] = values
    return {name: grid_points(models[name], grid) for name, grid in grids.items() if grid}


def _foreign_run(name: str, path: StrPath, collection: Collection) -> pd.DataFrame:
    """Another tool's run, under the rules that ours follow."""
    workload = collection.workload
    run = align_run(read_run(path, collection.dataset.options.reading), workload.qrels, name)
    check_run(name, collection.index, run)
    if topics := workload.remove_query:
        losing = run["qid"].isin(run["qid"] if topics is True else topics)
        run = pd.concat([without_own_query(run[losing], name), run[~losing]], ignore_index=True)
    if (depth := run["rank"].max() + 1) > workload.hits:
        log.warning(
            "%s has up to %d hits a topic, and the models only %d (--hits)", name, depth, workload.hits
        )
    return run


def _estimated(estimates: dict[str, Any]) -> str:
    numbers = [
        f"median {key}={np.median(list(value.values())):.3g}"
        if isinstance(value, dict)
        else f"{key}={value:g}"
        for key, value in estimates.items()
    ]
    return f"estimated {', '.join(numbers)}" if numbers else ""


def _notes(run: pd.DataFrame, tuning: Tuning | None, others_tuned: bool) -> list[str]:
    parts = (
        JUDGED_FEEDBACK if uses_judgments(run.attrs.get("model") or run.attrs.get("tag") or "") else "",
        f"tuned on {tuning.measure}: held-out scores of {tuning.method}" if tuning else "",
        "not tuned" if others_tuned and not tuning else "",
        _estimated(run.attrs.get("estimates", {})),
    )
    return list(filter(None, parts))


def _result(name: str, dataset: Dataset, experiment: Experiment) -> Result:
    (models, baseline), plan, setup = experiment.systems(), experiment.tuning, experiment.setup
    labels = experiment.labels()
    models, baseline = {labels[spec]: model for spec, model in models.items()}, labels[baseline]
    points = _points(models, plan.grid) if plan else {}
    measures = parse_measures(experiment.measures or dataset.measures)
    if deep := [each for each, measure in measures.items() if measure.params.get("cutoff", 0) > setup.hits]:
        log.warning("%s sees only the %d hits of --hits", ", ".join(deep), setup.hits)
    files = {labels[label]: path for label, path in run_names(experiment.runs).items()}
    if clash := files.keys() & models.keys():
        raise QluceneError(f"the run file {clash.pop()} has the name of a model in the table; rename it")
    collection = open_collection(dataset, setup)
    foreign = {label: _foreign_run(label, path, collection) for label, path in files.items()}
    tuner = Tuner(collection, next(iter(measures)), plan, setup) if plan else None
    runs, tunings = {}, {}
    for label, model in models.items():
        if tuner and label in points:
            tunings[label] = tuner.tune(model, points[label])
            runs[label] = tuner.held_out_run(tunings[label])
        else:
            runs[label] = collection.workload.search(collection.index, model)
        if not experiment.folders_in_names:
            runs[label].attrs["model"] = shareable(runs[label].attrs["model"])
    if all(run.empty for run in runs.values()):
        raise QluceneError(
            f"{name}: no topic matches any document; check their language, and the topic field"
        )
    runs |= foreign
    check_above_chance(name, runs.values(), collection.workload.qrels, collection.audit.documents)
    evaluator = Evaluator(collection.workload.qrels, measures)
    notes = {
        label: note for label, run in runs.items() if (note := _notes(run, tunings.get(label), bool(plan)))
    }
    scores = Scores(
        {label: evaluator(run) for label, run in runs.items()}, baseline, experiment.testing, notes
    )
    return Result(
        name, collection, models, runs, tunings, scores, collection.conventions(not experiment.measures)
    )


def run_experiment(experiment: Experiment) -> Comparison:
    for dataset in experiment.datasets:  # a fault in the last dataset should not wait for the others to run
        parse_measures(experiment.measures or dataset.measures)
    if (plan := experiment.tuning) and plan.validation is not None:
        experiment = replace(experiment, tuning=replace(plan, validation=as_dataset(plan.validation)))
    checksums = experiment.checksums()
    named = zip(_names(experiment.datasets), experiment.datasets, strict=True)
    return Comparison(experiment, [_result(name, dataset, experiment) for name, dataset in named], checksums)


def compare(
    datasets: Dataset | StrPath | Sequence[Dataset | StrPath],
    models: str | Sequence[str | Model] = (),
    measures: Measures = (),
    **settings: Any,
) -> Comparison:
    """Run the models on each dataset, building or reusing its index. `settings` are those of `Experiment`."""
    several = datasets if isinstance(datasets, Sequence) and not isinstance(datasets, str) else [datasets]
    specs = [models] if isinstance(models, str) else models
    loaded = [as_dataset(dataset) for dataset in several]
    return run_experiment(Experiment(datasets=loaded, models=specs, measures=measures, **settings))
