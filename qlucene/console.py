"""Notes and progress bars. Both go to standard error, so that standard output holds only results."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

log = logging.getLogger("qlucene")
"""`log.warning` is for what may change a number, `log.info` for what was done. The CLI shows both."""

show_progress = ContextVar("show_progress", default=False)
"""The CLI sets this on a terminal. A bar clears it while drawn, so work nested in it draws none."""

_NOTE_SECONDS = 30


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
        bars.TimeRemainingColumn(),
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


@contextmanager
def slow_progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """`progress` for work that may take hours. Where no bar can be drawn, notes tell of the time left."""
    if show_progress.get():
        with progress(label, total) as advance:
            yield advance
        return
    notes = log.getChild("progress")  # which `hushed` lets through
    notes.info("%s", label)
    started = noted = time.monotonic()
    done = 0

    def note(steps: int) -> None:
        nonlocal done, noted
        done += steps
        if (now := time.monotonic()) - noted >= _NOTE_SECONDS and done < total:
            noted, left = now, timedelta(seconds=round((now - started) * (total - done) / done))
            notes.info("%s: %s done, about %s left", label, f"{done:,}", left)

    yield note
