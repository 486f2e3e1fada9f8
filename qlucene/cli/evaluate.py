"""`qlucene eval`."""

from functools import partial
from typing import Annotated

from typer import Argument, Option

from qlucene.cli.experiment_options import Alpha, Measures, Seed, Test
from qlucene.cli.options import (
    QrelsFormat,
    TableFormat,
    refuse_unread,
)
from qlucene.errors import QluceneError
from qlucene.settings import Reading

_flag = partial(Option, rich_help_panel="trec_eval's flags")


def evaluate(
    runs: Annotated[list[str], Argument(metavar="RUN...", help="TREC or MS MARCO run files.")],
    reading: Reading,
    qrels: Annotated[
        str | None,
        Option(help="A file of judgments, or their name. Without this flag they come before the runs."),
    ] = None,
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
    complete: Annotated[bool, _flag("-c", help="Accepted; all judged topics always count.")] = False,
    level: Annotated[int | None, _flag("-l", min=1, help="The least grade that is relevant.")] = None,
    hits: Annotated[int | None, _flag("-M", min=1, help="Read only each topic's first hits.")] = None,
    test: Test = "t",
    alpha: Alpha = 0.05,
    seed: Seed = 0,
    qrels_format: QrelsFormat = None,
    format: TableFormat = "text",
) -> None:
    """Score run files over all judged topics, and test their differences."""
    from qlucene.evaluation.measures import at_level
    from qlucene.evaluation.scores import evaluate_runs, run_names
    from qlucene.evaluation.significance import Testing
    from qlucene.experiments.naming import run_labels
    from qlucene.formats.datasets.conventions import SELF_HITS, is_beir, measures_note, official_measures
    from qlucene.formats.qrels import read_qrels
    from qlucene.report.summaries import score_tables
    from qlucene.report.tables import show

    if qrels is None:
        qrels, *runs = runs
        if not runs:
            raise QluceneError("give the judgments too: --qrels QRELS RUN, or QRELS RUN as for trec_eval")
    refuse_unread("--run", "--qrels")
    judgments, testing = read_qrels(qrels, qrels_format, reading), Testing(test, alpha, seed)
    official = () if measures or level else official_measures(qrels)
    remove_query = is_beir(qrels) if remove_query is None else remove_query
    labels = run_labels(named := run_names(runs))
    labelled = {labels[name]: path for name, path in named.items()}
    chosen = at_level(measures or (), level) if level else measures or official
    scores = evaluate_runs(labelled, judgments, chosen, baseline, testing, reading, remove_query, hits)
    conventions = measures_note(qrels, official)
    if remove_query:
        conventions.append(f"{SELF_HITS}.")
    if hits:
        conventions.append(f"Runs are cut after rank {hits}.")
    show(score_tables(scores, format, by_topic, label="run", conventions=conventions), format)
