"""`qlucene crosscheck`."""

import functools
from typing import Annotated, Any

from typer import Exit, Option

from qlucene.cli.command import refuse_flags
from qlucene.cli.experiment_options import Alpha, Measures, Seed, Test
from qlucene.cli.options import (
    AnyModel,
    Hits,
    ModelKeys,
    QrelsFormat,
    RemoveQuery,
    TableFormat,
    Threads,
    TopicFields,
    feedback_qrels,
    refuse_unread,
)
from qlucene.errors import QluceneError
from qlucene.settings import Analysis, Reading


def crosscheck(
    reading: Reading,
    analysis: Analysis | None,
    keys: ModelKeys,
    indexes: Annotated[
        list[str] | None,
        Option("--index", help="A folder, or the name of a prebuilt index. Several are searched as one."),
    ] = None,
    topics: Annotated[str | None, Option(help="A file of topics, or an ir_datasets id.")] = None,
    tokens: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="The tokens that --run was made from, in place of --index and --topics: "
            'JSON with "documents" and "topics", each from an id to a list of tokens.',
        ),
    ] = None,
    topic_fields: TopicFields = None,
    model: AnyModel = "lucene-qld",
    runs: Annotated[
        list[str] | None,
        Option("--run", help="Another implementation's run, to validate against the model; repeat for more."),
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
    from qlucene.diagnostics.validation.tokens import read_tokens
    from qlucene.evaluation.scores import run_names
    from qlucene.evaluation.significance import Testing
    from qlucene.formats.datasets.conventions import official_measures
    from qlucene.report.crosschecks import crosscheck_tables, validation_tables
    from qlucene.report.tables import show

    if tokens:
        refuse_flags(
            "does not go with --tokens, which holds the documents and the topics", "--index", "--topics"
        )
        if analysis:
            raise QluceneError(
                "--tokens are taken as they are, so they take no flag that chooses an analyzer"
            )
        if not runs:
            raise QluceneError("--tokens needs --run, the run that was made from them")
    elif not (indexes and topics):
        raise QluceneError("give --index and --topics or, to check a run on its own tokens, --tokens")
    ranking, testing = keys.applied(model), Testing(test, alpha, seed)
    refuse_unread(pipelines=[ranking])
    has_departures = not runs and bool(ranking.first.require_scoring().model.departures)
    if runs:
        refuse_flags("is for a search; each hit of --run is checked", "--hits")
    if departures and not has_departures:
        refuse_flags("needs a lucene-* model and no --run", "--departures")
    if qrels and has_departures and departures:
        judged = qlucene.read_qrels(qrels, qrels_format, reading)
    else:
        reason = "needs --qrels and no --run, and is for a lucene-* model's departures; see also eval"
        refuse_flags(reason, "--measure", "--test", "--alpha", "--seed", *([] if runs else ["--partial"]))
        judged = feedback_qrels(ranking, qrels, qrels_format, reading)
    if tokens:
        validate = functools.partial(qlucene.validate_tokens, *read_tokens(tokens, reading))
    else:
        asked = qlucene.read_topics(topics or "", topic_fields or (), reading)
        index = qlucene.Index(indexes or [], analysis, reading=reading)
        validate = functools.partial(qlucene.validate, index, asked)
    shared: dict[str, Any] = {"qrels": judged, "partial": partial, "remove_query": remove_query}
    if runs:
        tables, ok = [], True
        for name, run in run_names(runs).items():
            validation = validate(ranking, run, reading=reading, **shared)
            tables += validation_tables(validation, format, name if len(runs) > 1 else None)
            ok &= validation.ok
    else:
        shared |= {
            "measures": measures or (official_measures(qrels) if qrels else ()),
            "testing": testing,
            "threads": threads,
            "departures": departures,
        }
        check = qlucene.crosscheck(index, asked, ranking, hits, **shared)
        tables, ok = crosscheck_tables(check, format), check.ok
    show(tables, format)
    raise Exit(0 if ok else 1)
