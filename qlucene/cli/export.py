"""`qlucene export`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from qlucene.cli.options import Indexes, TopicFields, refuse_unread
from qlucene.console import log
from qlucene.settings import Analysis, Reading


def export(
    indexes: Indexes,
    output: Annotated[Path, Option(metavar="DIR", help="The folder to write.")],
    reading: Reading,
    analysis: Analysis | None,
    topics: Annotated[str | None, Option(help="Topics to analyse and write too.")] = None,
    topic_fields: TopicFields = None,
) -> None:
    """Write the analysed documents, queries and statistics, for another implementation to use."""
    import qlucene

    refuse_unread()
    asked = qlucene.read_topics(topics, topic_fields or (), reading) if topics else None
    qlucene.export(qlucene.Index(indexes, analysis), output, asked)
    log.info("wrote %s in %s", ", ".join(sorted(file.name for file in output.iterdir())), output)
