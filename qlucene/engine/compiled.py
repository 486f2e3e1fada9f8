"""How the kernels are compiled, and the bundles of arrays that they take."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
import xxhash
from numba.core import event

from qlucene.console import log
from qlucene.models import base
from qlucene.models.base import Array, Curve

inlined: Any = numba.njit(inline="always", error_model="numpy")

# Numba checks only a cached function's own file for changes, but kernels take in code from others.
_SOURCES = [*sorted(Path(__file__).parent.glob("*.py")), Path(base.__file__)]
_EDITION = xxhash.xxh32_hexdigest(b"".join(source.read_bytes() for source in _SOURCES))


class _Announcer(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__name__ == "fill_levels":
            self.said = True
            log.info("compiling the search kernel, which is done once and takes some seconds")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def _off_main_thread(compile: Callable[[Any], Any], signature: Any) -> Any:
    """LLVM holds Ctrl-C up for seconds, and its callbacks can swallow it. A wait does neither."""
    if threading.current_thread() is not threading.main_thread():
        return compile(signature)
    other = ThreadPoolExecutor(1)
    compiling = other.submit(compile, signature)
    other.shutdown(wait=False)
    return compiling.result()


def kernel(function: Callable[..., Any]) -> Any:
    """Numba caches beside the source or, in a read-only install, in the user's cache folder.

    A kernel that Python calls writes into its arguments, and returns no array. Handing one back runs
    Python code, in which a pending Ctrl-C crashes Numba.
    """
    function.__qualname__ += f"_{_EDITION}"  # which names the cache file
    compiled: Any = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # neither is writable, so every process compiles
        compiled.enable_caching()
    compiled.compile = partial(_off_main_thread, compiled.compile)
    return compiled


class Postings(NamedTuple):
    """Term t's postings are `packed[starts[t]:starts[t+1]]`, ascending: document << bits | tf.

    A tf that fills its bits is in `large_tf`, at the place where `large_at` has its position.
    """

    packed: Array
    starts: Array
    bits: int
    large_at: Array
    large_tf: Array


class Formula(NamedTuple):
    """An `ExactModel` as tables. Documents with the same numbers of tokens and terms share a shape."""

    curve: int
    counted: Array  # by tf
    shape_of: Array  # by document
    factor: Array  # by shape
    bias: Array  # by shape
    prior: Array  # by document; empty without a prior
    tile_bias: Array  # the largest in each tile of documents
    tile_prior: Array
    tile_flat: Array  # whether all of a tile has one bias, and no prior
    bias_range: tuple[float, float]
    prior_range: tuple[float, float]  # of the finite ones
    first_document: int  # those before it have no tokens
    needs_every_term: bool
    ranks_all: bool


class Levels(NamedTuple):
    """Each posting's gain as a fraction of its term's largest, filled in when a query first has the term.

    A frequent term has a row of `dense` (in 255ths, rounded up; 0 where a document lacks the term) and
    of `dense_tf` (capped at 255). The others have 65535ths, rounded down, beside their postings.
    """

    top: Array  # by term: its largest gain
    deep: Array  # by term: the 255ths that its 10th, 100th and 1000th largest gains are sure to have
    row: Array  # by term: where its rows start, or -1
    sparse: Array
    dense: Array
    dense_tf: Array
    dense_top: Array  # the largest level in each tile of `dense`


class QueryTerms(NamedTuple):
    """One query, or several end to end: term numbers, weight times scale, and the factor s."""

    numbers: Array
    weights: Array
    factors: Array


@inlined
def first_at_least(values: Array, position: int, stop: int, wanted: int) -> int:
    """Gallops through ascending values to the first that is `wanted` or more, or else to `stop`."""
    step = 1
    while position + step <= stop and values[position + step - 1] < wanted:
        position, step = position + step, 2 * step
    while step > 1:
        step >>= 1
        if position + step <= stop and values[position + step - 1] < wanted:
            position += step
    return position


@inlined
def tf_at(postings: Postings, position: int) -> int:
    full = (1 << postings.bits) - 1
    tf = postings.packed[np.uint64(position)] & full
    if tf < full:
        return tf
    return postings.large_tf[first_at_least(postings.large_at, np.int64(0), len(postings.large_at), position)]


@inlined
def gain(curve: int, f: float, c: float, s: float) -> float:
    """See `models.base.Curve`."""
    if curve == Curve.LOG.value:
        return np.log(1 + f * c * s)
    if curve == Curve.SATURATING.value:
        return f / max(f + c, 1e-300)  # 0 where the term is missing, even if k1 is 0
    return f


@kernel
def stable_order(values: Array) -> Array:
    """An insertion sort of a query's terms: quick for the usual few, and quick to compile."""
    order = np.empty(len(values), np.int64)
    for item, value in enumerate(values):
        place = item
        while place and values[order[place - 1]] > value:
            order[place] = order[place - 1]
            place -= 1
        order[place] = item
    return order
