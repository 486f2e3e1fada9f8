"""How the benchmark measures: medians of warm runs, and whole commands with their memory."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from itertools import islice
from typing import NamedTuple

REPEATS = 5
QLUCENE = (sys.executable, "-m", "qlucene")


def once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def median(work: Callable[[], object], repeats: int = REPEATS) -> float:
    """Seconds, after one run that is not counted."""
    work()
    return statistics.median(once(work) for _ in range(repeats))


def some(topics: dict, count: int) -> dict:
    """About `count` topics, evenly spaced, for a system too slow to run them all."""
    return dict(islice(topics.items(), 0, None, max(len(topics) // count, 1)))


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    printed: str


def command(*words: object, **environment: str) -> Usage:
    """One run of a program, with Python's bytecode cache on. Memory is the peak resident size, on Linux."""
    variables = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    start = time.perf_counter()
    # A child starts with its parent's peak, so a small Python stands between this process and the program.
    peak = "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    launcher = f"import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); {peak}"
    done = subprocess.run(
        [sys.executable, "-S", "-c", launcher, *map(str, words)],
        env=variables | environment,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        raise SystemExit(f"{words} failed:\n{done.stderr}")
    *printed, kilobytes = done.stdout.splitlines()
    return Usage(time.perf_counter() - start, int(kilobytes) / 1000, "\n".join(printed))


def median_command(*words: object, repeats: int = 3) -> Usage:
    command(*words)
    return sorted(command(*words) for _ in range(repeats))[repeats // 2]
