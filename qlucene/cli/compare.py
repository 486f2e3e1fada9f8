"""`qlucene compare`."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qlucene.cli.command import refuse_flags
from qlucene.cli.experiment_options import (
    DATASET_HELP,
    Alpha,
    DatasetFlags,
    Measures,
    Seed,
    SetupFlags,
    Test,
    TuningFlags,
)
from qlucene.cli.options import ModelKeys, TableFormat, refuse_unread
from qlucene.errors import QluceneError


def _named_runs(given: list[str]) -> dict[str, list[str]]:
    """A run with no NAME= goes by its file's name, which may itself hold an equals sign."""
    from qlucene.evaluation.scores import run_names

    pairs = {}
    for text in given:
        name, _, path = text.partition("=")
        if name and path and os.path.exists(path) and os.path.exists(text):
            raise QluceneError(f"--run {text} is a file, and so is {path}; rename one")
        if name and path and not os.path.exists(text) and (os.path.exists(path) or os.sep not in name):
            pairs[text] = name, path
    plain = run_names([text for text in given if text not in pairs])
    pairs |= {path: (name, path) for name, path in plain.items()}
    runs: dict[str, list[str]] = {}
    for name, path in map(pairs.__getitem__, given):
        runs.setdefault(name, []).append(path)
    return runs


def compare(
    names: Annotated[list[str] | None, Argument(metavar="[DATASET]...", help=DATASET_HELP)] = None,
    *,
    models: Annotated[
        list[str] | None,
        Option(
            "--model",
            help="Repeat for each. By default: Lucene's three, dirichlet, jm, and lucene-qld reranked.",
        ),
    ] = None,
    measures: Measures = None,
    baseline: Annotated[
        str | None, Option(help="The model or run to test against; lucene-bm25, or else the first.")
    ] = None,
    runs: Annotated[
        list[str] | None,
        Option("--run", help="Another tool's run, as FILE or NAME=FILE. Repeat a name for each collection."),
    ] = None,
    analyzers: Annotated[
        list[str] | None,
        Option("--analyzer", help="Compare analyzers, as in stemmer=porter,none or granularity=bigram,word."),
    ] = None,
    tune: Annotated[
        bool, Option("--tune", help="Tune every model alike, and show only held-out scores.")
    ] = False,
    by: Annotated[
        list[str] | None, Option(help="Break down by topic, query-length or document-length.")
    ] = None,
    each_field: Annotated[
        str | None,
        Option(metavar="FIELDS", help="A table for each topic field, such as title,desc,title+desc."),
    ] = None,
    output: Annotated[
        Path | None,
        Option(metavar="DIR", help="For the runs, tables and manifest; by default under results/."),
    ] = None,
    report: Annotated[
        bool | None,
        Option("--report/--no-report", help="Write report.html and figures; by default, with --output."),
    ] = None,
    format: TableFormat = "text",
    setup: SetupFlags,
    flags: DatasetFlags,
    test: Test = "t",
    alpha: Alpha = 0.05,
    seed: Seed = 0,
    tuning: TuningFlags,
    keys: ModelKeys,
) -> None:
    """Run several models on collections, and test them against BM25."""
    from qlucene.evaluation.significance import Testing
    from qlucene.experiments.collection import Setup
    from qlucene.experiments.comparison import run_experiment
    from qlucene.experiments.experiment import Experiment
    from qlucene.experiments.grids import parse_grid
    from qlucene.formats.datasets.loading import is_pipe
    from qlucene.pipeline.parser import parse_model
    from qlucene.report.summaries import comparison_tables
    from qlucene.report.tables import show
    from qlucene.saving.folder import check_output, save

    refuse_unread("--topics", "--qrels", pipelines=map(parse_model, models or ()))
    if not tune:
        refuse_flags("needs --tune", "--grid", "--folds", "--validation", "--validation-topics")
    varied = parse_grid(analyzers or (), "--analyzer", "stemmer=porter,none")
    refuse_flags("is varied by --analyzer; leave it out", *(f"--{key.replace('_', '-')}" for key in varied))
    if each_field and flags.keys["topic_fields"]:
        raise QluceneError("give --topic-field or --each-field, not both")
    if each_field and is_pipe(topics := flags.parts.get("topics", "")):
        raise QluceneError(f"{topics} is a pipe, but --each-field reads it for each field; save it as a file")
    variants = [{"topic_fields": (field.strip(),)} for field in each_field.split(",")] if each_field else [{}]
    loaded = [flags.load(names or (), **variant) for variant in variants]
    datasets = [dataset for together in zip(*loaded, strict=True) for dataset in together]
    experiment = Experiment(
        datasets=datasets,
        models=models or (),
        measures=measures or (),
        baseline=baseline,
        runs=_named_runs(runs or []),
        analyzers=varied,
        keys=keys.values,
        tuning=tuning.plan(datasets[0], seed) if tune else None,
        by=by or (),
        testing=Testing(test, alpha, seed),
        setup=Setup(**setup),
    )
    if output:
        check_output(output, experiment)
    comparison = run_experiment(experiment)
    try:
        save(comparison, output, report)
    finally:  # a full disk should not cost the scores too
        show(comparison_tables(comparison, format), format)
