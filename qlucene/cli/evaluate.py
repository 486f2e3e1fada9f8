"""`qlucene eval`."""

from typing import Annotated

from typer import Argument, Option

from qlucene.cli.experiment_options import Alpha, Measures, Seed, Test
from qlucene.cli.options import (
    QrelsFormat,
    RemoveQuery,
    TableFormat,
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
    remove_query: RemoveQuery = False,
    test: Test = "t",
    alpha: Alpha = 0.05,
    seed: Seed = 0,
    qrels_format: QrelsFormat = None,
    format: TableFormat = "text",
) -> None:
    """Score run files over all judged topics, and test their differences."""
    from qlucene.evaluation.scores import evaluate_runs
    from qlucene.evaluation.significance import Testing
    from qlucene.formats.qrels import read_qrels
    from qlucene.report.summaries import score_tables
    from qlucene.report.tables import show

    judgments, testing = read_qrels(qrels, qrels_format, reading), Testing(test, alpha, seed)
    scores = evaluate_runs(runs, judgments, measures or (), baseline, testing, reading, remove_query)
    show(score_tables(scores, format, by_topic, label="run"), format)
