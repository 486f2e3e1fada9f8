"""`qlucene rerank`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from qlucene.cli.options import Indexes, ModelKeys, QrelsFormat, Scheduler, TopicFields
from qlucene.cli.search import FeedbackQrels, Output, OutputFormat
from qlucene.settings import Analysis, Reading


def rerank(
    indexes: Indexes,
    topics: Annotated[str, Option(help="A file of topics, or an ir_datasets id.")],
    run: Annotated[Path, Option(help="The run to rerank, from any tool.")],
    reading: Reading,
    analysis: Analysis | None,
    keys: ModelKeys,
    topic_fields: TopicFields = None,
    model: Annotated[str, Option(help="Any model that search takes.")] = "dirichlet",
    depth: Annotated[
        int | None, Option(min=1, help="Keep and rerank only this many hits of each topic.")
    ] = None,
    output: Output = None,
    output_format: OutputFormat = "trec",
    qrels: FeedbackQrels = None,
    qrels_format: QrelsFormat = None,
    scheduler: Scheduler = None,
) -> None:
    """Order a run's documents by the reference scorer."""
    import qlucene

    (ranking,) = keys.applied(model)
    asked, candidates = (
        qlucene.read_topics(topics, topic_fields or (), reading),
        qlucene.read_run(run, reading),
    )
    judged = qlucene.read_qrels(qrels, qrels_format, reading) if qrels else None
    reranked = qlucene.Index(indexes, analysis, scheduler).rerank(
        asked, candidates, ranking, depth, qrels=judged
    )
    qlucene.write_run(reranked, output or sys.stdout, str(ranking), output_format)
