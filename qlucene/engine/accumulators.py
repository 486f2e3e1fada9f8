"""Adds a query's impacts into 16-bit accumulators, a block of documents at a time, skipping by MaxScore.

A block is a few tiles, a tile is 64 groups, and a group is LANES documents. A set of a tile's groups is an
int64 with a bit for each. A group is *alive* while a document in it may still reach the threshold, and
*touched* once a sparse term may have added to it.

Indexes in hot loops are unsigned, which spares Numba's check for negative ones.
"""

from typing import Any

from numpy import int64, uint16, uint32, uint64

from qlucene.engine.compiled import Postings, first_at_least, inlined, leaf, tf_at
from qlucene.engine.impacts import Levels, step_of
from qlucene.engine.lanes import (
    BLOCK,
    LANES,
    TILE,
    add_impacts,
    any_at_least,
    lowest_bit,
    prefetch,
    set_to_zero,
)
from qlucene.engine.query_terms import SMALL_TFS, impact
from qlucene.models.base import Array


@inlined
def _offset(posting: int, bits: Any) -> Any:
    """The place of its document in a block."""
    return (uint64(posting) >> bits) % uint64(BLOCK)


@inlined
def _add(accumulators: Array, offset: Any, added: int) -> Any:
    accumulators[offset] = total = uint16(accumulators[offset] + added)
    return total


@inlined
def _touch(touched: Array, postings: Array, count: int, bits: Any) -> None:
    """Mark the groups of the first `count` postings. So many that they reach most groups mark them all."""
    if count > 2 * len(touched):
        touched[:] = 1
    else:
        for index in range(count):
            touched[_offset(postings[index], bits) // uint64(LANES)] = 1


@leaf
def add_sparse_terms(
    postings: Postings,
    levels: Levels,
    size_class: Array,
    terms: Array,
    parts: Array,
    needed: int,
    accumulators: Array,
    touched: Array,
    chosen: Array,
    steps: Array,
) -> Any:
    """Add the sparse terms' `parts` of one block, at least to the documents that get `needed` from them.

    A term is essential while it and those after it could add that much on their own. Each of the others is
    added only to the documents that can still get there (Turtle and Flood). Returns the largest accumulator.
    The last two arrays are scratch.
    """
    packed, bits, all_ones = postings.packed, uint64(postings.bits), uint64((1 << postings.bits) - 1)
    of_tf, gains, remaining = levels.of_tf, levels.gains, 0  # the most that the terms yet to come can add
    for term in terms:
        remaining += impact(parts[term.term].max_gain, term.multiplier)
    best = uint16(0)
    for term in terms:
        part, level, multiplier = parts[term.term], term.level, term.multiplier
        least, count = needed - remaining, 0
        first, stop = uint64(term.cursor), uint64(term.cursor + part.postings)
        term.cursor, remaining = stop, remaining - impact(part.max_gain, multiplier)
        if least <= 0:
            count += part.postings
            for index in range(count):
                chosen[index] = packed[first + uint64(index)]
        elif best >= least:
            for position in range(first, stop):  # without a branch: each is written, and few stay
                chosen[uint64(count)] = posting = packed[position]
                count += accumulators[_offset(posting, bits)] >= least
        _touch(touched, chosen, count, bits)  # apart: a loop that writes to two arrays is far slower
        if levels.by_tf_alone and part.max_tf < min(SMALL_TFS, int64(all_ones)):
            for index in range(count):
                added = term.by_tf[uint64(chosen[index]) & all_ones]
                best = max(best, _add(accumulators, _offset(chosen[index], bits), added))
            continue
        # In loops of their own, the reads of memory overlap, and the arithmetic is done on vectors.
        for index in range(count):
            own = uint64(chosen[index])
            steps[index] = levels.of_class[size_class[own >> bits]] + of_tf[own & all_ones]
        for index in range(count if part.max_tf == int64(all_ones) else 0):  # a tf too large for its posting
            if uint64(chosen[index]) & all_ones == all_ones:
                large = tf_at(postings, first_at_least(packed, int64(first), int64(stop), chosen[index]))
                steps[index] += of_tf[large] - of_tf[all_ones]
        for index in range(count):
            steps[index] = step_of(gains, level + steps[index])
        for index in range(count):
            added = impact(gains[uint32(steps[index])], multiplier)
            best = max(best, _add(accumulators, _offset(chosen[index], bits), added))
    return best


@inlined
def reaching_groups(accumulators: Array, part: int, groups: int, least: int) -> int:
    """Those of these groups of a block's tile in which an accumulator is `least` or more."""
    left = groups
    while left:
        group = lowest_bit(left)
        left &= left - 1
        groups ^= int64(not any_at_least(accumulators, part * TILE + group * LANES, least)) << group
    return groups


@inlined
def dense_bound(tile_max: Array, terms: Array, tile: int) -> int:
    """The most that the dense terms add to an accumulator in the tile."""
    bound = 0
    for term in range(len(terms)):
        bound += tile_max[uint64(terms[term].start // TILE + tile)] * terms[term].multiplier >> 8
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
        row, multiplier, left = terms[term].start + first, terms[term].multiplier, alive
        remaining -= tile_max[uint64(row // TILE)] * multiplier >> 8
        next_row = terms[term + 1].start + first if term + 1 < len(terms) else terms[0].start + first + TILE
        while left:
            group = lowest_bit(left)
            left &= left - 1
            start = offset + group * LANES
            prefetch(dense, next_row + group * LANES)
            add_impacts(accumulators, start, dense, row + group * LANES, multiplier)
            alive ^= int64(not any_at_least(accumulators, start, max(needed - remaining, 0))) << group
    return alive


@inlined
def clear(accumulators: Array, touched: Array, part: int, groups: int) -> None:
    """Leave these groups of a block's tile 0, and all of it untouched, for the next block."""
    set_to_zero(touched, part * LANES)
    while groups:
        set_to_zero(accumulators, part * TILE + lowest_bit(groups) * LANES)
        groups &= groups - 1
