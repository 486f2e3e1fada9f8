"""Several systems on one or more collections, tested against a baseline."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count, product
from typing import Any

import numpy as np
import pandas as pd

from qlucene.console import counted, log
from qlucene.display import Displayed
from qlucene.errors import QluceneError, require_choice
from qlucene.evaluation.consistency import check_above_chance, check_run
from qlucene.evaluation.evaluator import Evaluator
from qlucene.evaluation.measures import Measures, parse_measures
from qlucene.evaluation.scores import ESTIMATED, JUDGED_FEEDBACK, Scores, run_names, without_own_query
from qlucene.evaluation.significance import Testing
from qlucene.experiments.analyzers import Analyzers, analysed_as, variants
from qlucene.experiments.collection import (
    Collection,
    Setup,
    as_dataset,
    as_datasets,
    dataset_names,
    digest,
    open_collection,
)
from qlucene.experiments.data import dataset_from_data
from qlucene.experiments.grids import Grid, Step, exactly, free_addresses, part_by_part
from qlucene.experiments.naming import numbered, run_labels, shareable
from qlucene.experiments.tuning import Tuner, Tuning, TuningPlan
from qlucene.formats.align import align_run
from qlucene.formats.datasets.loading import Dataset, checksum
from qlucene.formats.documents import paths_of
from qlucene.formats.runs import read_run
from qlucene.models import LuceneBM25, Model
from qlucene.pipeline.parser import System, with_shared_keys
from qlucene.pipeline.runner import Runner
from qlucene.pipeline.stage import Stage
from qlucene.run import uses_judgments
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
    models: Sequence[System] = ()
    """Empty for `DEFAULT_MODELS`."""
    measures: Measures = ()
    """Empty for each dataset's own."""
    baseline: str | None = None
    """A model, which joins the others, or one of `runs`. By default Lucene's BM25, or the first model."""
    runs: Mapping[str, StrPath | Sequence[StrPath]] | Sequence[StrPath] = ()
    """Run files of other tools, which join the table. On several collections a name has a file for each."""
    analyzers: Analyzers = field(default_factory=dict)
    """Every model runs with each, as in `{"stemmer": ["porter", "none"]}`. The baseline has the first."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """Set on every model that has them, such as `{"candidates": "all"}`."""
    tuning: TuningPlan | None = None
    grids: Mapping[str, Grid] = field(default_factory=dict)
    """If there are any, `tuning` tries just these: one grid for each model, by its name."""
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
        if self.tuning and len(self.places()) > 1:
            self.tuning.refuse_for_several()
        for name, files in self.run_files().items():
            if len(files) != (wanted := len(self.places())):
                raise QluceneError(
                    f"the run {name} has {counted(len(files), 'file')} for {counted(wanted, 'collection')}; "
                    "give --run NAME=FILE once for each collection, in their order"
                )
        for dataset, settings in product(self.datasets, variants(self.analyzers).values()):
            analysed_as(dataset, settings)

    def places(self) -> list[tuple[str, str]]:
        """Each collection's name and documents. Datasets that differ only in their topic fields are one."""
        return list(dict.fromkeys(map(_place, self.datasets)))

    def run_files(self) -> dict[str, list[StrPath]]:
        """For each other tool, its run on each collection."""
        return {name: paths_of(files) for name, files in run_names(self.runs).items()}

    def runs_on(self, dataset: Dataset) -> dict[str, StrPath]:
        return {name: files[self.places().index(_place(dataset))] for name, files in self.run_files().items()}

    def systems(self) -> tuple[dict[str, Stage], str]:
        """The models by name, each once, and the name of the baseline."""
        files = {
            alias: name
            for name, path in self.runs_on(self.datasets[0]).items()
            for alias in (name, str(path))
        }
        listed = self.models or DEFAULT_MODELS
        named = {*files, *(str(model) for model in listed if not isinstance(model, str))}
        extra = [self.baseline] if self.baseline and self.baseline not in named else []
        parsed = with_shared_keys([*listed, *extra], self.keys)
        models: dict[str, Stage] = {}
        for model in parsed[: len(listed)]:
            if models.setdefault(str(model), model) != model:
                raise QluceneError(
                    f"two different models are both called {model}; give your class a `name` of its own"
                )
        if extra:
            baseline = parsed[-1]
            same = [name for name, model in models.items() if model == baseline]
            if str(baseline) in models or same:
                return models, str(baseline) if str(baseline) in models else same[0]
            return {str(baseline): baseline} | models, str(baseline)
        bm25 = [name for name, m in models.items() if [type(part) for _, part in m.parts()] == [LuceneBM25]]
        return models, files.get(self.baseline, self.baseline) if self.baseline else next(
            iter(bm25 or models)
        )

    def labels(self) -> dict[str, str]:
        """What each model and run is called in the results."""
        models, runs = list(self.systems()[0]), self.runs_on(self.datasets[0])
        if self.folders_in_names:
            return {name: name for name in (*models, *runs)}
        return dict(zip(models, numbered(list(map(shareable, models))), strict=True)) | run_labels(runs)

    def files(self) -> list[str]:
        """The files that it reads beside its datasets: runs, folds and those that its models name."""
        files = [*chain(*self.run_files().values()), _folds_file(self.tuning)]
        files += [file for model in self.systems()[0].values() for file in model.files()]
        return [os.path.abspath(path) for path in files if path]

    def checksums(self) -> dict[str, str]:
        """Of its files, of the validation split, and the revisions of the pretrained models that it tries."""
        sums = {path: checksum(path) for path in self.files()}
        models = self.systems()[0]
        tried = list(models.values())
        if self.tuning and not self.grids:
            for name, steps in _steps(models, self.tuning.grid, {}).items():
                tried += [models[name].with_values(point) for step in steps for point in step.points]
        for each in (each for pipeline in tried for each in pipeline.retrievals()):
            sums |= {f"the revision of {name}": value for name, value in each.model.revisions().items()}
        if self.tuning and self.tuning.validation:
            split = as_dataset(self.tuning.validation)
            sums["the validation split"] = digest([split.topics, split.qrels.to_dict("list")])
        return sums


def _place(dataset: Dataset) -> tuple[str, str]:
    return dataset.name, str(dataset.documents or dataset.index)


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
    models: dict[str, Stage]
    """Those that ran on `collection`: not other tools' runs, nor `reanalysed`."""
    runs: dict[str, pd.DataFrame]
    tunings: dict[str, Tuning]
    scores: Scores
    conventions: Sequence[str] = ()
    """What a reader must know of all the scores, in sentences for the tables."""
    reanalysed: dict[str, Stage] = field(default_factory=dict)
    """The models that ran with another analyzer than the first, and so on another index."""
    _groups: dict[str, dict[str, Scores]] = field(default_factory=dict, init=False, repr=False)

    def topic_lengths(self, by: str) -> pd.Series:
        """For each topic, the terms in its query, or the mean length of its relevant documents."""
        require_choice("length", by, BREAKDOWNS[1:])
        index, request = self.collection.index, self.collection.request
        if by == "query-length":
            texts, queries = self.collection.dataset.topics, request.queries.items()
            return pd.Series(
                {q: sum(t.values()) if isinstance(texts[q], str) else len(t) for q, t in queries}
            )
        judged = self.collection.qrels[index.contains(self.collection.qrels["docno"].to_numpy())]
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
class Comparison(Displayed):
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

    @property
    def shared_measures(self) -> list[str]:
        first, *others = (result.scores.systems[result.scores.baseline] for result in self.results)
        return [measure for measure in first if all(measure in each for each in others)]

    def means(self) -> pd.DataFrame:
        """A row for each `model` and shared `measure`, with its mean `value` over the collections."""
        shared = self.summary[self.summary["measure"].isin(self.shared_measures)]
        return shared.groupby(["model", "measure"], sort=False, as_index=False)["value"].mean()

    def _stacked(self, frames: Iterable[pd.DataFrame]) -> pd.DataFrame:
        stacked = pd.concat(frames, keys=[result.name for result in self.results], names=["collection"])
        return stacked.reset_index(level=0).reset_index(drop=True)


def _steps(models: dict[str, Stage], given: Grid, exact: Mapping[str, Grid]) -> dict[str, list[Step]]:
    """How each model is tuned. The given values replace those of the same key."""
    if exact:
        return {name: exactly(models[name], grid) for name, grid in exact.items() if grid}
    for key in given:
        if not any(free_addresses(model, key) for model in models.values()):
            free = {
                address
                for model in models.values()
                for step in part_by_part(model, {})
                for address in step.points[0]
            }
            require_choice("--grid key", key, sorted(free))
    return {name: part_by_part(model, given) for name, model in models.items()}


def _foreign_run(name: str, path: StrPath, collection: Collection) -> pd.DataFrame:
    """Another tool's run, under the rules that ours follow."""
    request = collection.request
    run = align_run(read_run(path, collection.dataset.options.reading), collection.qrels, name)
    check_run(name, collection.index, run)
    if request.excluded:
        losing = run["qid"].isin(request.excluded)
        run = pd.concat([without_own_query(run[losing], name), run[~losing]], ignore_index=True)
    if (depth := run["rank"].max() + 1) > request.hits:
        log.warning(
            "%s has up to %d hits a topic, and the models only %d (--hits)", name, depth, request.hits
        )
    return run


def _estimated(estimates: dict[str, Any]) -> str:
    numbers = [
        f"median {key}={np.median(list(value.values())):.3g}"
        if isinstance(value, dict)
        else f"{key}={value:g}"
        for key, value in estimates.items()
    ]
    return f"{ESTIMATED} {', '.join(numbers)}" if numbers else ""


def _notes(run: pd.DataFrame, tuning: Tuning | None, others_tuned: bool) -> list[str]:
    parts = (
        JUDGED_FEEDBACK if uses_judgments(run) else "",
        f"tuned on {tuning.measure}: held-out scores of {tuning.method}" if tuning else "",
        "not tuned" if others_tuned and not tuning else "",
        _estimated(run.attrs.get("estimates", {})),
    )
    return list(filter(None, parts))


def _searched(
    collection: Collection, models: dict[str, Stage], steps: dict[str, list[Step]], tuner: Tuner | None
) -> Iterator[tuple[str, pd.DataFrame, Tuning | None]]:
    untuned = [model for label, model in models.items() if not steps.get(label)]
    runner = Runner(collection.index, collection.request, untuned)
    for model in models.values():
        model.check(runner)
    for label, model in models.items():
        if tuner and steps.get(label):
            tuning = tuner.tune(model, steps[label])
            yield label, tuner.held_out_run(tuning), tuning
        else:
            yield label, runner.run(model), None


def _result(name: str, dataset: Dataset, experiment: Experiment) -> Result:
    (models, baseline), plan, setup = experiment.systems(), experiment.tuning, experiment.setup
    labels = experiment.labels()
    models, baseline = {labels[spec]: model for spec, model in models.items()}, labels[baseline]
    steps = _steps(models, plan.grid, experiment.grids) if plan else {}
    measures = parse_measures(experiment.measures or dataset.measures)
    if deep := [each for each, measure in measures.items() if measure.params.get("cutoff", 0) > setup.hits]:
        log.warning("%s sees only the %d hits of --hits", ", ".join(deep), setup.hits)
    files = {labels[label]: path for label, path in experiment.runs_on(dataset).items()}
    if clash := files.keys() & models.keys():
        raise QluceneError(f"the run file {clash.pop()} has the name of a model in the table; rename it")
    collections = {
        shareable(suffix): open_collection(analysed_as(dataset, settings), setup, models.values())
        for suffix, settings in variants(experiment.analyzers).items()
    }
    (first, collection), *others = collections.items()
    foreign = {label: _foreign_run(label, path, collection) for label, path in files.items()}
    runs, tunings = {}, {}
    for suffix, analysed in collections.items():
        tuner = Tuner(analysed, next(iter(measures)), plan, setup) if plan else None
        for label, run, tuning in _searched(analysed, models, steps, tuner):
            runs[label + suffix] = run
            if tuning:
                tunings[label + suffix] = tuning
            if not experiment.folders_in_names:
                run.attrs["model"] = shareable(run.attrs["model"] + suffix.strip())
    if all(run.empty for run in runs.values()):
        raise QluceneError(
            f"{name}: no topic matches any document; check their language, and the topic field"
        )
    runs |= foreign
    check_above_chance(name, runs.values(), collection.qrels, collection.audit.documents)
    evaluator = Evaluator(collection.qrels, measures)
    notes = {
        label: note for label, run in runs.items() if (note := _notes(run, tunings.get(label), bool(plan)))
    }
    systems = {label: evaluator.of_valid(run) for label, run in runs.items()}
    return Result(
        name,
        collection,
        {label + first: model for label, model in models.items()},
        runs,
        tunings,
        Scores(systems, baseline if baseline in foreign else baseline + first, experiment.testing, notes),
        collection.conventions(not experiment.measures),
        {label + suffix: model for suffix, _ in others for label, model in models.items()},
    )


def run_experiment(experiment: Experiment) -> Comparison:
    for dataset in experiment.datasets:  # a fault in the last dataset should not wait for the others to run
        parse_measures(experiment.measures or dataset.measures)
    if (plan := experiment.tuning) and plan.validation is not None:
        experiment = replace(experiment, tuning=replace(plan, validation=as_dataset(plan.validation)))
    checksums = experiment.checksums()
    named = zip(dataset_names(experiment.datasets), experiment.datasets, strict=True)
    return Comparison(experiment, [_result(name, dataset, experiment) for name, dataset in named], checksums)


def compare(
    datasets: Dataset | StrPath | Sequence[Dataset | StrPath] | Any,
    models: System | Sequence[System] = (),
    measures: Measures = (),
    *,
    topics: Any = None,
    qrels: Any = None,
    **settings: Any,
) -> Comparison:
    """Run the models on each dataset, building or reusing its index. `settings` are those of `Experiment`.

    With `topics` and `qrels`, the first argument is the documents, as `dataset_from_data` takes them.
    """
    if (topics is None) != (qrels is None):
        raise QluceneError("give both topics and qrels, or neither")
    if topics is not None:
        datasets = dataset_from_data(datasets, topics, qrels, settings.get("setup", Setup()).indexes)
    specs = [models] if isinstance(models, str | Model | Stage) else models
    return run_experiment(
        Experiment(datasets=as_datasets(datasets), models=specs, measures=measures, **settings)
    )
