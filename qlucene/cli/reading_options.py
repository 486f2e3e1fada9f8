"""The flags that say how files are read."""

from typing import Annotated

from typer import Option

from qlucene.settings import Reading

FILES = "Reading files"


def reading_flags(
    encoding: Annotated[
        str, Option(help="Of the text files, such as gb18030.", rich_help_panel=FILES)
    ] = "utf-8",
    keep_first: Annotated[
        bool, Option("--keep-first", help="Keep the first of a repeated id.", rich_help_panel=FILES)
    ] = False,
) -> Reading:
    return Reading(encoding=encoding, keep_first=keep_first)
