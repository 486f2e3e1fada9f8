"""`qlucene search`."""

import sys
from typing import Annotated

from typer import Option

from qlucene.cli.command import refuse_flags
from qlucene.cli.options import (
    FeedbackQrels,
    Hits,
    Indexes,
    ModelKeys,
    Output,
    OutputFormat,
    QrelsFormat,
    RemoveQuery,
    Scheduler,
    Threads,
    TopicFields,
    feedback_qrels,
    refuse_unread,
)
from qlucene.cli.pyserini_flags import Passages, Ranking, SearchHabits
from qlucene.errors import QluceneError, require_choice
from qlucene.experiments.naming import shareable
from qlucene.settings import Analysis, Reading


def search(
    indexes: Indexes,
    flags: Ranking,
    passages: Passages,
    _: SearchHabits,
    reading: Reading,
    analysis: Analysis | None,
    keys: ModelKeys,
    topics: Annotated[str | None, Option(help="A file, an ir_datasets id or a name of Pyserini's.")] = None,
    query: Annotated[str | None, Option(help="One query, in place of --topics.")] = None,
    topic_fields: TopicFields = None,
    rerank: Annotated[
        str | None, Option(metavar="MODEL", help="Rerank the hits with the reference scorer.")
    ] = None,
    hits: Hits = 1000,
    output: Output = None,
    output_format: OutputFormat = "trec",
    remove_query: RemoveQuery = False,
    show_query: Annotated[
        bool, Option("--show-query", help="Print each query as it is scored, feedback terms included.")
    ] = False,
    qrels: FeedbackQrels = None,
    qrels_format: QrelsFormat = None,
    threads: Threads = 1,
    scheduler: Scheduler = None,
) -> None:
    """Rank documents, and write a TREC run. Takes Pyserini's flags too."""
    import qlucene
    from qlucene.formats.runs import FORMATS

    if (topics is None) == (query is None):
        raise QluceneError("give either --topics FILE or --query TEXT")
    require_choice("--output-format", output_format, FORMATS)
    if not topics:
        refuse_flags("needs the ids of --topics", "--remove-query")
    model = flags.first_stage(indexes[0])
    ranking = keys.applied(f"{model}+rerank:{rerank}" if rerank else model)
    refuse_unread(pipelines=[ranking])
    asked = qlucene.read_topics(topics, topic_fields or (), reading) if topics else query or ""
    judged = feedback_qrels(ranking, qrels, qrels_format, reading)
    index = qlucene.Index(indexes, analysis, scheduler, reading)
    ranking = flags.in_language(ranking, index.analysis.language)
    queries = index.prepare(asked)
    for retrieval in ranking.first.retrievals() if show_query else ():
        plan = index.plan(queries, retrieval, threads=threads, remove_query=remove_query, qrels=judged)
        for qid, terms in plan.queries.items():
            heaviest = sorted(terms, key=lambda term: -terms[term])
            print(f"query {qid}:", *(f"{term}^{terms[term]:.4g}" for term in heaviest), file=sys.stderr)
    run = index.search(queries, ranking, hits, threads=threads, remove_query=remove_query, qrels=judged)
    qlucene.write_run(passages.applied(run), output or sys.stdout, shareable(str(ranking)), output_format)
