"""Adds a query's impacts into 16-bit accumulators, a block of documents at a time, skipping by MaxScore.

A block is a few tiles, a tile is 64 groups, and a group is LANES documents. A set of a tile's groups is an
int64 with a bit for each, and a set of a block's groups is an array of those. A group is *alive* while a
document in it may still reach the threshold, and *touched* once an accumulator in it may not be 0.

Indexes in hot loops are unsigned, which spares Numba's check for negative ones.
"""

import numpy as np
from numpy import int64, uint64

from qlucene.engine.compiled import Impacts, Postings, QueryTerms, inlined, stable_order
from qlucene.engine.impacts import BYTE_MAX, NO_ROW, TILE
from qlucene.engine.lanes import (
    LANES,
    add_impacts,
    any_at_least,
    count_bits,
    lowest_bit,
    prefetch,
    set_to_zero,
)
from qlucene.models.base import Array

TILES_PER_BLOCK = 4  # so that a block's accumulators stay in the first-level cache
BLOCK = TILES_PER_BLOCK * TILE
ALL_GROUPS = -1
FULL_SCALE = 65_000  # what a query's largest gains add up to, so that no accumulator overflows

# The columns of a query's table of sparse terms. A posting adds impact * MULTIPLIER >> 16, and 1 more so
# that a match always shows. CURSOR is the next posting to read, and PER_BLOCK the mean number in a block.
CURSOR, END, MULTIPLIER, PER_BLOCK = range(4)
# The columns of its table of dense terms. A document adds impact * ROW_MULTIPLIER >> 8.
ROW, ROW_MULTIPLIER = range(2)

_LEAST_TOTAL_GAIN = 1e-6  # keeps the unit above 0 when no term has a gain
_SEEK_COST = 6  # finding one group's postings costs about as much as adding this many
_FEW_POSTINGS = BLOCK // LANES // 2  # fewer leave most groups untouched, so it pays to note which they touch
_POSTINGS_PER_LINE, _IMPACTS_PER_LINE = 16, 32  # in a cache line


@inlined
def term_tables(
    postings: Postings, impacts: Impacts, query: QueryTerms, documents: int
) -> tuple[Array, Array, float, float]:
    """The tables of sparse and of dense terms, each with the largest gain first; the unit; the error.

    The unit is the score that 1 in an accumulator stands for. For every document, accumulator * unit less
    its true sum of gains lies in one interval, whose width is at most the error.
    """
    bounds, total = np.empty(len(query.numbers)), _LEAST_TOTAL_GAIN
    for term, number in enumerate(query.numbers):
        bounds[term] = query.weights[term] * impacts.max_gain[number]
        total += bounds[term]
    unit = total / (FULL_SCALE - len(bounds))
    sparse_terms = np.empty((len(bounds), PER_BLOCK + 1), np.int64)
    dense_terms = np.empty((len(bounds), ROW_MULTIPLIER + 1), np.int64)
    sparse, dense = 0, 0
    error = (2 * len(bounds) + 3) * unit  # each term's multiplier and product are rounded, as are thresholds
    for term in stable_order(-bounds):
        number = query.numbers[term]
        if impacts.row[number] == NO_ROW:
            first, stop = postings.starts[number], postings.starts[number + 1]
            sparse_terms[sparse, CURSOR], sparse_terms[sparse, END] = first, stop
            sparse_terms[sparse, MULTIPLIER] = bounds[term] / unit
            sparse_terms[sparse, PER_BLOCK] = (stop - first) * BLOCK // documents
            sparse += 1
        else:
            dense_terms[dense, ROW] = impacts.row[number]
            dense_terms[dense, ROW_MULTIPLIER] = bounds[term] / unit * (BYTE_MAX + 1) / BYTE_MAX
            dense += 1
            error += bounds[term] / BYTE_MAX  # an 8-bit impact is rounded up
    return sparse_terms[:sparse], dense_terms[:dense], unit, error


@inlined
def _add_postings(
    packed: Array,
    bits: int,
    impacts: Array,
    terms: Array,
    term: int,
    first: int,
    size: int,
    accumulators: Array,
    touched: Array,
    note_touched: bool,
) -> None:
    """Add a sparse term's postings for `size` documents of a block, from the document `first` on."""
    position, stop = uint64(terms[term, CURSOR]), uint64(terms[term, END])
    multiplier = terms[term, MULTIPLIER]
    for stride in (uint64(64), uint64(8), uint64(1)):  # skip the postings of earlier documents
        while position + stride <= stop and packed[position + stride - uint64(1)] < first << bits:
            position += stride
    while position < stop and packed[position] < first + size << bits:
        offset = uint64(packed[position] >> bits) % uint64(BLOCK)
        accumulators[offset] += (int64(impacts[position]) * multiplier >> 16) + 1
        if note_touched:
            touched[offset // uint64(TILE)] |= 1 << int64(offset % uint64(TILE) // uint64(LANES))
        position += uint64(1)
    terms[term, CURSOR] = position
    prefetch(packed, terms[term, CURSOR] + _POSTINGS_PER_LINE)
    prefetch(impacts, terms[term, CURSOR] + _IMPACTS_PER_LINE)


@inlined
def _prune(accumulators: Array, alive: Array, least: int) -> int:
    """Drop the groups in which no accumulator is `least` or more, and count the others."""
    count = 0
    for tile in range(len(alive)):
        left = groups = alive[tile]
        while left:
            group = lowest_bit(left)
            left &= left - 1
            groups ^= int64(not any_at_least(accumulators, tile * TILE + group * LANES, least)) << group
        alive[tile] = groups
        count += count_bits(groups)
    return count


@inlined
def add_sparse_terms(
    packed: Array,
    bits: int,
    impacts: Array,
    terms: Array,
    block: int,
    needed: int,
    accumulators: Array,
    touched: Array,
    alive: Array,
) -> None:
    """Add the sparse terms to the block that starts at the document `block`.

    Leaves `alive` the groups in which an accumulator is `needed` or more. A term is essential while it and
    those after it could add that much on their own, and then every group that it touches is alive. After
    that no group can come to life, so a long list is read only where one still is (Turtle and Flood).
    """
    for tile in range(len(alive)):
        alive[tile] = touched[tile] = ALL_GROUPS if needed <= 0 else 0
    remaining = 0  # the most that the terms yet to come can add
    for term in range(len(terms)):
        remaining += terms[term, MULTIPLIER] + 1
    for term in range(len(terms)):
        essential, expected = remaining >= needed, terms[term, PER_BLOCK]
        living = BLOCK if essential else _prune(accumulators, alive, needed - remaining)
        if not living:
            return
        if _SEEK_COST * living < expected:
            for tile in range(len(alive)):
                left = alive[tile]
                while left:
                    first = block + tile * TILE + lowest_bit(left) * LANES
                    left &= left - 1
                    _add_postings(
                        packed, bits, impacts, terms, term, first, LANES, accumulators, touched, False
                    )
        else:
            few = needed > 0 and expected < _FEW_POSTINGS
            _add_postings(packed, bits, impacts, terms, term, block, BLOCK, accumulators, touched, few)
            for tile in range(len(alive)):
                touched[tile] = touched[tile] if few else ALL_GROUPS
                alive[tile] = touched[tile] if essential else alive[tile]
        remaining -= terms[term, MULTIPLIER] + 1
    if needed > 0:
        _prune(accumulators, alive, needed)


@inlined
def dense_bound(tile_max: Array, terms: Array, tile: int) -> int:
    """The most that the dense terms add to an accumulator in the tile."""
    bound = 0
    for term in range(len(terms)):
        bound += tile_max[uint64(terms[term, ROW] // TILE + tile)] * terms[term, ROW_MULTIPLIER] >> 8
    return bound


@inlined
def add_dense_terms(
    dense: Array,
    tile_max: Array,
    terms: Array,
    tile: int,
    needed: int,
    remaining: int,
    accumulators: Array,
    alive: int,
) -> int:
    """Add the dense terms to a tile's `alive` groups. Returns those with an accumulator of `needed` or more.

    `remaining` is the most that the terms yet to come can add, which at first is the `dense_bound`. A group
    is dropped as soon as that cannot save it.
    """
    first, offset = tile * TILE, tile * TILE % BLOCK
    for term in range(len(terms)):
        row, multiplier, left = terms[term, ROW] + first, terms[term, ROW_MULTIPLIER], alive
        remaining -= tile_max[uint64(row // TILE)] * multiplier >> 8
        next_row = terms[term + 1, ROW] + first if term + 1 < len(terms) else terms[0, ROW] + first + TILE
        while left:
            group = lowest_bit(left)
            left &= left - 1
            start = offset + group * LANES
            prefetch(dense, next_row + group * LANES)
            add_impacts(accumulators, start, dense, row + group * LANES, multiplier)
            alive ^= int64(not any_at_least(accumulators, start, max(needed - remaining, 0))) << group
    return alive


@inlined
def clear(accumulators: Array, touched: Array) -> None:
    """Leave every accumulator 0, for the next block."""
    for tile, left in enumerate(touched):
        while left:
            set_to_zero(accumulators, tile * TILE + lowest_bit(left) * LANES)
            left &= left - 1
