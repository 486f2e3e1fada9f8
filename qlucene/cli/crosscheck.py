"""`qlucene crosscheck`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Exit, Option

from qlucene.cli.experiment_options import Alpha, Measures, Seed, Test
from qlucene.cli.options import (
    AnyModel,
    Hits,
    Indexes,
    ModelKeys,
    QrelsFormat,
    RemoveQuery,
    TableFormat,
    Threads,
    TopicFields,
    TopicsFile,
)
from qlucene.errors import QluceneError
from qlucene.settings import Analysis, Reading


def crosscheck(
    indexes: Indexes,
    topics: TopicsFile,
    reading: Reading,
    analysis: Analysis | None,
    keys: ModelKeys,
    topic_fields: TopicFields = None,
    model: AnyModel = "lucene-qld",
    run: Annotated[
        Path | None, Option(help="Another implementation's run, to validate against the model.")
    ] = None,
    hits: Hits = 1000,
    qrels: Annotated[str | None, Option(help="Judgments, to measure what each departure does.")] = None,
    measures: Measures = None,
    departures: Annotated[bool, Option(help="Switch off a lucene-* model's departures one by one.")] = True,
    remove_query: RemoveQuery = False,
    partial: Annotated[
        bool,
        Option(
            "--partial", help="Check only the hits that --run has, or measure only the judged topics given."
        ),
    ] = False,
    test: Test = "t",
    alpha: Alpha = 0.05,
    seed: Seed = 0,
    qrels_format: QrelsFormat = None,
    threads: Threads = 1,
    format: TableFormat = "text",
) -> None:
    """Hold Lucene, the kernel or another tool's run against the reference scorer. Exits 1 if they differ."""
    import qlucene
    from qlucene.evaluation.significance import Testing
    from qlucene.report.crosschecks import crosscheck_tables, validation_tables
    from qlucene.report.tables import show

    if measures and (run or not qrels):
        raise QluceneError("--measure needs --qrels and no --run; `qlucene eval` measures a run")
    (ranking,), testing = keys.applied(model), Testing(test, alpha, seed)
    asked = qlucene.read_topics(topics, topic_fields or (), reading)
    judged = qlucene.read_qrels(qrels, qrels_format, reading) if qrels else None
    index = qlucene.Index(indexes, analysis)
    shared: dict[str, Any] = {"qrels": judged, "partial": partial, "remove_query": remove_query}
    if run:
        validation = qlucene.validate(index, asked, ranking, run, reading=reading, **shared)
        tables, ok = validation_tables(validation, format), validation.ok
    else:
        shared |= {
            "measures": measures or (),
            "testing": testing,
            "threads": threads,
            "departures": departures,
        }
        check = qlucene.crosscheck(index, asked, ranking, hits, **shared)
        tables, ok = crosscheck_tables(check, format), check.ok
    show(tables, format)
    raise Exit(0 if ok else 1)
