"""`qlucene explain`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from qlucene.cli.options import (
    AnyModel,
    FeedbackQrels,
    Indexes,
    ModelKeys,
    QrelsFormat,
    TableFormat,
    TopicFields,
    feedback_qrels,
    refuse_unread,
)
from qlucene.console import examples
from qlucene.errors import QluceneError
from qlucene.query import Topic
from qlucene.settings import Analysis, Reading


def explain(
    indexes: Indexes,
    docnos: Annotated[
        list[str], Option("--doc", metavar="ID", help="A document's id; give two to compare them.")
    ],
    reading: Reading,
    analysis: Analysis | None,
    keys: ModelKeys,
    query: Annotated[str | None, Option(help="The query's text.")] = None,
    topics: Annotated[str | None, Option(help="A file of topics, in place of --query.")] = None,
    topic: Annotated[str | None, Option(metavar="ID", help="The query's topic id.")] = None,
    topic_fields: TopicFields = None,
    model: AnyModel = "dirichlet",
    remove_query: Annotated[
        bool, Option("--remove-query", help="Learn nothing from the document whose id is the topic's.")
    ] = False,
    qrels: FeedbackQrels = None,
    qrels_format: QrelsFormat = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Also write a page on which a slider moves mu or lambda.")
    ] = None,
    format: TableFormat = "text",
) -> None:
    """Show a document's score term by term, exact and Lucene's side by side."""
    import qlucene
    from qlucene.index.preparing import SINGLE
    from qlucene.report.explanations import explanation_tables
    from qlucene.report.tables import show

    if (topics is None) == (query is None) or (topic is None and (topics or qrels or remove_query)):
        raise QluceneError(
            "give either --query TEXT, or --topics FILE; that, --qrels and --remove-query need --topic ID"
        )
    ranking = keys.applied(model)
    refuse_unread(pipelines=[ranking])
    asked: Topic = query or ""
    if topics:
        known = qlucene.read_topics(topics, topic_fields or (), reading)
        if topic not in known:
            raise QluceneError(f"{topics} has no topic {topic!r}; it has {examples(list(known))}")
        asked = known[topic]
    judged = feedback_qrels(ranking, qrels, qrels_format, reading)
    index = qlucene.Index(indexes, analysis, reading=reading)
    options: dict[str, Any] = {"qid": topic or SINGLE, "remove_query": remove_query, "qrels": judged}
    show(explanation_tables(qlucene.explain(index, asked, docnos, ranking, **options), format), format)
    if html:
        qlucene.write_explanation(html, index, asked, docnos, ranking, **options)
