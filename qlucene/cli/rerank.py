"""`qlucene rerank`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from qlucene.cli.command import refuse_flags
from qlucene.cli.options import (
    AnyModel,
    FeedbackQrels,
    Indexes,
    ModelKeys,
    Output,
    OutputFormat,
    QrelsFormat,
    Scheduler,
    TopicFields,
    TopicsFile,
    feedback_qrels,
    refuse_unread,
)
from qlucene.experiments.naming import shareable
from qlucene.settings import Analysis, Reading


def rerank(
    indexes: Indexes,
    topics: TopicsFile,
    run: Annotated[Path, Option(help="The run to rerank, from any tool.")],
    reading: Reading,
    analysis: Analysis | None,
    keys: ModelKeys,
    topic_fields: TopicFields = None,
    model: AnyModel = "dirichlet",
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

    refuse_flags("is for a search; the candidates of a rerank are the hits of --run", "--candidates")
    ranking = keys.applied(model, reranks=True)
    refuse_unread(pipelines=[ranking])
    asked = qlucene.read_topics(topics, topic_fields or (), reading)
    candidates = qlucene.read_run(run, reading)
    judged = feedback_qrels(ranking, qrels, qrels_format, reading)
    index = qlucene.Index(indexes, analysis, scheduler, reading)
    reranked = index.rerank(asked, candidates, ranking, depth, qrels=judged)
    qlucene.write_run(reranked, output or sys.stdout, shareable(str(ranking)), output_format)
