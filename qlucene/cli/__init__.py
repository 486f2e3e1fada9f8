"""The `qlucene` command. Its modules parse and print; the work is the Python API's."""

import atexit
import gc
import logging
import os
import signal
import sys
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated

import typer

from qlucene.cli import (
    compare,
    crosscheck,
    evaluate,
    explain,
    export,
    fuse,
    index,
    repeat,
    rerank,
    search,
    tune,
)
from qlucene.cli.command import Command
from qlucene.cli.options import expanded
from qlucene.cli.pyserini_flags import COMMANDS
from qlucene.console import log, show_progress
from qlucene.errors import QluceneError

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)
_FUNCTIONS: dict[str, Callable[..., None]] = {
    "compare": compare.compare,
    "tune": tune.tune,
    "repeat": repeat.repeat,
    "eval": evaluate.evaluate,
    "index": index.index,
    "search": search.search,
    "rerank": rerank.rerank,
    "fuse": fuse.fuse,
    "explain": explain.explain,
    "crosscheck": crosscheck.crosscheck,
    "export": export.export,
    "clean": index.clean,
}
for name, command in _FUNCTIONS.items():
    app.command(name, cls=COMMANDS.get(name, Command))(expanded(command))


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"qlucene {version('qlucene')} (Pyserini {version('pyserini')})")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Compare exact query likelihood with Lucene's, on Pyserini. Start with `qlucene compare sample`."""


class _Notes(logging.Handler):
    """Prints each note once, however many models run into it."""

    def __init__(self) -> None:
        super().__init__()
        self._seen: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        line = f"{'warning' if record.levelno >= logging.WARNING else 'note'}: {record.getMessage()}"
        if line not in self._seen:
            self._seen.add(line)
            print(line, file=sys.stderr)


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # whose libraries would print their objects as leaks
        gc.freeze()


def main() -> None:
    # Collecting among the libraries' objects, as they load and again at exit, slows a short command.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)
    log.addHandler(_Notes())
    log.setLevel(logging.INFO)
    log.propagate = False
    show_progress.set(sys.stderr.isatty())
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a job's end too leaves nothing half written
    try:
        app(prog_name="qlucene")
    except SystemExit as end:
        if end.code == 128 + signal.SIGINT:  # all is tidy by now, so wait for no thread that still compiles
            os._exit(128 + signal.SIGINT)
        raise
    except QluceneError as error:
        sys.exit(f"error: {error}")
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python would try a failed write again at exit
        sys.exit(f"error: {error.strerror or error}" + (f": {error.filename}" if error.filename else ""))
    except MemoryError:
        sys.exit(
            "error: out of memory; ask for fewer hits or topics at a time, or build the index with --shards"
        )
