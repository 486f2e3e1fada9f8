"""`qlucene fuse`."""

import sys
from typing import Annotated

from typer import Argument, Option

from qlucene.cli.options import Output, OutputFormat, refuse_unread
from qlucene.settings import Reading


def fuse(
    runs: Annotated[list[str], Argument(metavar="RUN RUN...", help="Run files, from any tool.")],
    reading: Reading,
    method: Annotated[
        str, Option(help="rrf adds 1/(60 + rank); sum adds scores, each scaled from 0 to 1 within its topic.")
    ] = "rrf",
    weights: Annotated[
        list[float] | None, Option("--weight", help="Repeat for each run, in their order; 1 by default.")
    ] = None,
    hits: Annotated[int | None, Option(min=1, help="Hits to keep for each topic; all by default.")] = None,
    output: Output = None,
    output_format: OutputFormat = "trec",
) -> None:
    """Combine several runs into one."""
    import qlucene

    refuse_unread("--run")
    run = qlucene.fuse(runs, method, weights or None, hits, reading)
    qlucene.write_run(run, output or sys.stdout, run.attrs["model"], output_format)
