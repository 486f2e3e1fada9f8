"""Notes and progress bars. Both go to standard error, so that standard output holds only results."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

log = logging.getLogger("qlucene")
"""`log.warning` is for what may change a number, `log.info` for what was done. The CLI shows both."""

show_progress = ContextVar("show_progress", default=False)
"""The CLI sets this on a terminal. A bar clears it while drawn, so work nested in it draws none."""


def examples(items: Sequence[object], most: int = 3) -> str:
    """The first few of `items`, for a message."""
    return ", ".join(repr(str(item)) for item in items[:most]) + (", ..." if len(items) > most else "")


def counted(number: int, noun: str) -> str:
    """'1 topic', '1,406 topics'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


@contextmanager
def hushed() -> Iterator[None]:
    """Drop the notes of work that only repeats a search, or tries a model that the user did not ask for."""
    log.addFilter(hush := logging.Filter("nothing"))
    try:
        yield
    finally:
        log.removeFilter(hush)


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Draw a bar while the block runs; the block calls the yielded function with the steps it has made."""
    if not show_progress.get():
        yield lambda steps: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    token = show_progress.set(False)
    try:
        with bars.Progress(
            *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
        ) as bar:
            task = bar.add_task(label, total=total)
            yield lambda steps: bar.advance(task, steps)
    finally:
        show_progress.reset(token)
