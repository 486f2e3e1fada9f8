"""Draws a report's figures, in a second process where that pays.

A thread would gain nothing, as Matplotlib holds the GIL. `multiprocessing` would either fork the JVM, or run
a user's script again in the new process.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

from qlucene.console import log
from qlucene.errors import QluceneError


class Drawn(NamedTuple):
    svg: str
    files: dict[str, tuple[bytes, bool]]
    """By suffix, what `figures.rendered` gives."""
    left: float
    right: float
    """The sides of the plot, as shares of the figure's width."""


Draw = Callable[..., Callable[[], Drawn]]
"""Takes the name of a function in `figures` and its arguments. What it returns gives the figure."""


def warn_of_missing_font() -> None:
    log.warning("no font here has every character of a figure's labels; for Chinese, install Noto Sans CJK")


def _draw(kind: str, *arguments: Any) -> Drawn:
    from qlucene.report import figures  # Matplotlib is slow to import

    figure = getattr(figures, kind)(*arguments)
    svg = figures.inline_svg(figure)
    files = {suffix: figures.rendered(figure, suffix) for suffix in ("pdf", "png")}
    plot = figure.axes[0].get_position()  # known once the figure is drawn
    return Drawn(svg, files, plot.x0, plot.x1)


def _serve() -> None:
    """The second process. It ends when the first closes its input."""
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(_draw(*pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


def _ask(process: Any, *question: Any) -> Drawn:
    try:
        pickle.dump(question, process.stdin)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (OSError, EOFError, pickle.UnpicklingError) as error:
        raise QluceneError("the process that draws the figures has ended; --threads 1 needs none") from error


@contextmanager
def drawing(apart: bool) -> Iterator[Draw]:
    if not (apart and sys.executable):
        yield lambda *question: partial(_draw, *question)
        return
    process = subprocess.Popen(
        [
            sys.executable,
            "-P",
            "-c",
            f"import gc; gc.set_threshold(200_000); from {__name__} import _serve; _serve()",
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        start_new_session=True,  # so that Ctrl-C reaches only this process, which ends the other
    )
    asker = ThreadPoolExecutor(1)
    try:
        yield lambda *question: asker.submit(_ask, process, *question).result
    finally:
        process.kill()
        asker.shutdown(cancel_futures=True)
        with suppress(OSError):  # a question may be half written
            process.communicate()
