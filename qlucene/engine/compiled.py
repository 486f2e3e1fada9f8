"""How the kernels are compiled, and the bundles of arrays that they take."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numba
import numpy as np

from qlucene.models.base import Array

inlined = numba.njit(inline="always", error_model="numpy")


def _off_main_thread(compile: Callable[[Any], Any], signature: Any) -> Any:
    """LLVM holds Ctrl-C up for seconds, and its callbacks can swallow it. A wait does neither."""
    if threading.current_thread() is not threading.main_thread():
        return compile(signature)
    other = ThreadPoolExecutor(1)
    compiling = other.submit(compile, signature)
    other.shutdown(wait=False)
    return compiling.result()


def kernel(function: Callable[..., Any]) -> Any:
    """Numba caches beside the source or, in a read-only install, in the user's cache folder."""
    compiled = numba.njit(nogil=True, error_model="numpy")(function)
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
    row: Array  # by term: where its rows start, or -1
    sparse: Array
    dense: Array
    dense_tf: Array


class QueryTerms(NamedTuple):
    """One query, or several end to end: term numbers, weight times scale, and the factor s."""

    numbers: Array
    weights: Array
    factors: Array


@inlined
def tf_at(postings: Postings, position: int) -> int:
    full = (1 << postings.bits) - 1
    tf = postings.packed[position] & full
    return tf if tf < full else postings.large_tf[np.searchsorted(postings.large_at, position)]
