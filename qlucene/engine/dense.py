"""Frequent terms that queries keep asking for become *dense*: they get a row with a byte for every document.

Vector instructions add a row far faster than postings can be added one by one. But the system must clear
the memory of a new row, so one is made only once it is likely to repay that. The other terms are *sparse*.
"""

import threading
from collections import defaultdict
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy import uint64

from qlucene.engine.compiled import Postings, kernel, leaf, tf_at
from qlucene.engine.impacts import Levels, gain_at, term_level
from qlucene.engine.lanes import LANES, TILE, at_least, count_bits
from qlucene.engine.size_classes import SizeClasses
from qlucene.models.base import Array

BYTE_MAX, NO_ROW = 255, -1
_UNDER_BYTE_MAX = BYTE_MAX - 1 / 1024  # so that rounding up never passes it
DENSE_SHARE = 32  # a frequent term is in more than one of this many documents
DENSE_BYTES = 2 << 30  # the most that the rows take
ROW_COST = 1.2  # a row is made once queries have asked for this many of its term's postings for each document


class Rows(NamedTuple):
    """The rows stand end to end, and each is a whole number of tiles. A filled one never changes."""

    size: int
    impacts: Array  # 0 where the document lacks the term; else its share of `max_gain` in 255ths, rounded up
    before: Array  # by group: how many of the term's postings come before it
    tile_max: Array  # the largest impact in each tile, as in block-max indexes
    max_gain: Array  # by row


@leaf
def _fill_row(
    postings: Postings,
    levels: Levels,
    size_class: Array,
    term: int,
    level: int,
    rows: Rows,
    row: int,
    own: Array,
) -> None:
    """`own` is scratch, for the level of each of the term's postings."""
    first, bits, highest = postings.starts[term], uint64(postings.bits), np.int32(0)
    packed, tiles = postings.packed[first:], rows.size // TILE
    for index in range(len(own)):
        of_class = levels.of_class[size_class[uint64(packed[index]) >> bits]]
        own[index] = level + of_class + levels.of_tf[uint64(tf_at(postings, first + index))]
    for index in range(len(own)):
        highest = max(highest, own[index])
    rows.max_gain[row] = gain_at(levels.gains, highest)
    impacts, scale = rows.impacts[row * rows.size :], np.float32(_UNDER_BYTE_MAX / rows.max_gain[row])
    for index in range(len(own)):
        impacts[uint64(packed[index]) >> bits] = np.int32(gain_at(levels.gains, own[index]) * scale) + 1
    for tile in range(tiles):
        part, most = impacts[tile * TILE :], np.uint8(0)
        for document in range(TILE):
            most = max(most, part[document])
        rows.tile_max[row * tiles + tile] = most
    before = 0
    for group in range(row * tiles * LANES, (row + 1) * tiles * LANES):
        rows.before[group] = before
        before += count_bits(at_least(rows.impacts, group * LANES, 1))


@kernel
def _fill_rows(
    postings: Postings,
    levels: Levels,
    size_class: Array,
    terms: Array,
    factors: Array,
    rows: Rows,
    first: int,
) -> None:
    for index, term in enumerate(terms):
        own = np.empty(postings.starts[term + 1] - postings.starts[term], np.int32)
        _fill_row(
            postings, levels, size_class, term, term_level(levels, factors[index]), rows, first + index, own
        )


class DenseTerms:
    """One model's, on one snapshot. Threads can share it. Unless it is `wanted`, every term stays sparse."""

    def __init__(self, postings: Postings, classes: SizeClasses, levels: Levels, wanted: bool) -> None:
        documents, size = len(classes.of), len(classes.tiles) * TILE
        most_frequent = min(DENSE_SHARE * len(postings.packed) // documents, len(postings.starts))
        self._free = rows = min(most_frequent, DENSE_BYTES // size) if wanted else 0
        # The system gives these arrays memory only where they are written.
        impacts, before = np.zeros(rows * size, np.uint8), np.empty(rows * size // LANES, np.uint32)
        self.rows = Rows(size, impacts, before, np.empty(rows * size // TILE, np.uint8), np.empty(rows))
        self._fill = partial(_fill_rows, postings, levels, classes.of)
        self._starts, self._documents, self._lock = postings.starts.data, documents, threading.Lock()
        self._row_of, self._reads = dict[int, int](), defaultdict[int, int](int)
        if wanted:  # Numba compiles or loads it now, and so not in the middle of later searches
            self._fill(np.empty(0, np.int64), np.empty(0), self.rows, 0)

    def _worth_rows(self, numbers: list[int], entries: list[int]) -> list[int]:
        """Count what the queries will read of the sparse terms. Returns those that now deserve a row."""
        starts, frequent, new = self._starts, self._documents / DENSE_SHARE, set()
        for entry in entries:
            term = numbers[entry]
            if term not in self._row_of and (df := starts[term + 1] - starts[term]) > frequent:
                self._reads[term] += df
                if self._reads[term] >= ROW_COST * self._documents:
                    new.add(entry)
        return sorted(new)[: self._free]

    def rows_of(self, terms: Array, entries: Array, factors: Array) -> Array:
        """The row of each of a batch's terms, or NO_ROW. `entries` are the queries', and `factors` each s."""
        numbers, known = terms.tolist(), self._row_of
        with self._lock:
            if self._free and (new := self._worth_rows(numbers, entries.tolist())):
                first, self._free = len(self.rows.max_gain) - self._free, self._free - len(new)
                self._fill(terms[new], factors[new], self.rows, first)
                known.update(zip(terms[new].tolist(), count(first)))
            return np.array([known.get(term, NO_ROW) for term in numbers], np.int64)
