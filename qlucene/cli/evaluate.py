"""`qlucene eval`."""

from typing import Annotated

from typer import Argument, Option

from qlucene.cli.experiment_options import Alpha, Measures, Seed, Test
from qlucene.cli.options import (
    QrelsFormat,
    TableFormat,
    refuse_unread,
)
from qlucene.settings import Reading


def evaluate(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="TREC or MS MARCO run files.")],
    qrels: Annotated[str, Option(help="A file of judgments, or an ir_datasets id.")],
    reading: Reading,
    measures: Measures = None,
    baseline: Annotated[
        str | None, Option(metavar="RUN", help="The run to test against; the first by default.")
    ] = None,
    by_topic: Annotated[
        bool, Option("--by-topic", "--per-topic", "-q", help="Show each topic's scores too.")
    ] = False,
    remove_query: Annotated[
        bool | None,
        Option(
            "--remove-query/--keep-query",
            help="Drop the hit whose id is the topic's; by default, for BEIR's qrels by name.",
        ),
    ] = None,
    test: Test = "t",
    alpha: Alpha = 0.05,
    seed: Seed = 0,
    qrels_format: QrelsFormat = None,
    format: TableFormat = "text",
) -> None:
    """Score run files over all judged topics, and test their differences."""
    from qlucene.evaluation.scores import evaluate_runs, run_names
    from qlucene.evaluation.significance import Testing
    from qlucene.experiments.naming import run_labels
    from qlucene.formats.datasets.conventions import SELF_HITS, is_beir, measures_note, official_measures
    from qlucene.formats.qrels import read_qrels
    from qlucene.report.summaries import score_tables
    from qlucene.report.tables import show

    refuse_unread("--run")
    judgments, testing = read_qrels(qrels, qrels_format, reading), Testing(test, alpha, seed)
    official = () if measures else official_measures(qrels)
    remove_query = is_beir(qrels) if remove_query is None else remove_query
    labels = run_labels(named := run_names(runs))
    labelled = {labels[name]: path for name, path in named.items()}
    scores = evaluate_runs(
        labelled, judgments, measures or official, baseline, testing, reading, remove_query
    )
    conventions = measures_note(qrels, official)
    if remove_query:
        conventions.append(f"{SELF_HITS}.")
    show(score_tables(scores, format, by_topic, label="run", conventions=conventions), format)
