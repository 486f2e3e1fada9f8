"""The scores of several systems on one set of judgments, and the evaluation of run files."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from qlucene.console import counted, examples, log
from qlucene.display import Displayed
from qlucene.errors import QluceneError, require_choice, require_count
from qlucene.evaluation.consistency import require_relevant
from qlucene.evaluation.evaluator import Evaluator
from qlucene.evaluation.measures import Measures, aggregate
from qlucene.evaluation.significance import Testing, significance
from qlucene.formats.align import align_run
from qlucene.formats.qrels import load_qrels
from qlucene.formats.runs import load_run
from qlucene.run import Table, uses_judgments
from qlucene.settings import Reading
from qlucene.storage import StrPath

JUDGED_FEEDBACK = "true relevance feedback: uses the judgments that it is scored on"
ESTIMATED = "estimated"
"""Starts the note that gives a system's estimates on one collection."""


@dataclass(frozen=True)
class Scores(Displayed):
    """Each system's scores (a row a topic, a column a measure), and how to test their differences."""

    systems: Mapping[str, pd.DataFrame]
    baseline: str
    testing: Testing = field(default_factory=Testing)
    notes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """What a reader must know of a system, wherever its scores are shown."""

    @property
    def topics(self) -> pd.Index:
        return self.systems[self.baseline].index

    @property
    def first_measure(self) -> str:
        """The one that tests, breakdowns and figures show."""
        return self.systems[self.baseline].columns[0]

    def of(self, measure: str) -> pd.DataFrame:
        """One measure: a row a topic, a column a system."""
        return pd.DataFrame({name: frame[measure] for name, frame in self.systems.items()})

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each `model` and `measure`: the `value` over all `topics`, and its paired test."""
        rows = [
            {"model": name, "measure": measure, "value": value, "topics": len(frame)}
            for name, frame in self.systems.items()
            for measure, value in aggregate(frame).items()
        ]
        tests = significance(self.systems, self.baseline, self.testing)
        return self._noted(pd.DataFrame(rows).merge(tests, how="left", on=["model", "measure"]))

    def tests(self, measure: str) -> pd.DataFrame:
        """The rows of `summary` that test a system against the baseline on one measure."""
        return self.summary[(self.summary["measure"] == measure) & (self.summary["model"] != self.baseline)]

    def by_topic(self) -> pd.DataFrame:
        """A row for each `model`, `qid` and `measure`, with its `value`."""
        values = pd.concat({name: frame.stack() for name, frame in self.systems.items()})
        return self._noted(values.rename_axis(["model", "qid", "measure"]).reset_index(name="value"))

    def on(self, topics: Sequence[str]) -> "Scores":
        """The same systems on these topics alone."""
        return replace(self, systems={name: frame.loc[list(topics)] for name, frame in self.systems.items()})

    def _noted(self, records: pd.DataFrame) -> pd.DataFrame:
        notes = {name: "; ".join(notes) for name, notes in self.notes.items()}
        return records.assign(note=records["model"].map(notes)) if notes else records


def run_names(paths: Mapping[str, Any] | Sequence[StrPath]) -> Mapping[str, Any]:
    """Runs by the names given; else by their file names, or by their paths where two share one."""
    if isinstance(paths, Mapping):
        return paths
    for names in ([Path(path).name for path in paths], [os.fspath(path) for path in paths]):
        if len(set(names)) == len(names):
            return dict(zip(names, paths, strict=True))
    raise QluceneError(f"the run {max(names, key=names.count)} is given twice")


def without_own_query(run: pd.DataFrame, name: str) -> pd.DataFrame:
    """A run from elsewhere, less each hit whose id is its topic's."""
    if not (own := run["qid"] == run["docno"]).any():
        return run
    log.info("%s: removed %s with the topic's own id", name, counted(own.sum(), "hit"))
    kept = run[~own].reset_index(drop=True)
    return kept.assign(rank=kept.groupby("qid")["rank"].rank(method="first").astype(int) - 1)


def evaluate_runs(
    runs: Mapping[str, Table | StrPath] | Sequence[StrPath],
    qrels: Table | StrPath,
    measures: Measures = (),
    baseline: str | None = None,
    testing: Testing = Testing(),
    reading: Reading = Reading(),
    remove_query: bool = False,
    hits: int | None = None,
) -> Scores:
    """Score runs over all judged topics, or their first `hits`. The baseline is the first, unless named."""
    if hits is not None:
        require_count("hits", hits)
    named = run_names(runs)
    if not named:
        raise QluceneError("no run to evaluate")
    by_path = {os.fspath(run): name for name, run in named.items() if isinstance(run, str | os.PathLike)}
    baseline = next(iter(named)) if baseline is None else by_path.get(baseline, baseline)
    require_choice("baseline", baseline, named)
    judgments = load_qrels(qrels, reading)
    evaluator = Evaluator(judgments, measures)
    require_relevant(judgments, "the qrels")
    systems, notes = {}, {}
    for name, source in named.items():
        run = load_run(source, reading, name)
        aligned = align_run(run, evaluator.qrels, name)
        kept = without_own_query(aligned, name) if remove_query else aligned
        systems[name] = evaluator.of_valid(kept[kept["rank"] < hits] if hits else kept)
        if uses_judgments(run):
            notes[name] = [JUDGED_FEEDBACK]
        if not systems[name].to_numpy().any() and not run["docno"].isin(judgments["docno"]).any():
            ours, theirs = (examples(frame["docno"].head(4).tolist()) for frame in (run, judgments))
            log.warning("%s holds no judged document: it has %s; the qrels have %s", name, ours, theirs)
    return Scores(systems, baseline, testing, notes)


def evaluate(run: Table | StrPath, qrels: Table | StrPath, measures: Measures = ()) -> dict[str, float]:
    """Each measure of one run, over all judged topics: one without hits scores 0."""
    name = os.fspath(run) if isinstance(run, str | os.PathLike) else "the run"
    return aggregate(evaluate_runs({name: run}, qrels, measures).systems[name]).to_dict()
