"""The flags that say how files are read."""

from typing import Annotated, Any

from typer import Option

from qlucene.settings import Reading

FILES = "Reading files"


def _option(help: str, metavar: str = "ENCODING") -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel=FILES)


def reading_flags(
    encoding: Annotated[str, _option("Of the text files, such as gb18030.")] = "utf-8",
    topics_encoding: Annotated[str | None, _option("Of the topics alone.")] = None,
    qrels_encoding: Annotated[str | None, _option("Of the qrels alone.")] = None,
    run_encoding: Annotated[str | None, _option("Of the runs alone.")] = None,
    list_encoding: Annotated[str | None, _option("Of word lists, folds and priors alone.")] = None,
    qrels_columns: Annotated[str | None, _option("In order, such as docno,qid,-,label.", "NAMES")] = None,
    run_columns: Annotated[str | None, _option("In order, such as qid,-,docno,score,rank.", "NAMES")] = None,
    keep_first: Annotated[
        bool, Option("--keep-first", help="Keep the first of a repeated id.", rich_help_panel=FILES)
    ] = False,
) -> Reading:
    return Reading(
        encoding=encoding,
        keep_first=keep_first,
        topics_encoding=topics_encoding,
        qrels_encoding=qrels_encoding,
        run_encoding=run_encoding,
        list_encoding=list_encoding,
        qrels_columns=qrels_columns,
        run_columns=run_columns,
    )
