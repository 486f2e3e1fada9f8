"""The kernel's first pass: the documents that can be in a query's top k, found from rough 16-bit gains.

It decides only how much work the exact pass has, never a score or a rank. Indexes in hot loops are
unsigned, which spares Numba's check for negative ones.
"""

import numpy as np
from numpy import int64, uint64

from qlucene.engine.compiled import (
    Formula,
    Levels,
    Postings,
    QueryTerms,
    inlined,
    kernel,
    stable_order,
)
from qlucene.engine.lanes import (
    LANES,
    add_levels,
    any_at_least,
    at_least,
    count_bits,
    lowest_bit,
    prefetch,
    set_to_zero,
)
from qlucene.engine.levels import TILE
from qlucene.models.base import GRID, Array

BLOCK = 4 * TILE  # documents whose counters stay in the first-level cache
BUCKETS = 4096
FULL_SCALE = 65_000  # what a query's largest gains add up to in the counters
NEVER = 65_535


@inlined
def _scaled_terms(
    postings: Postings, levels: Levels, query: QueryTerms, documents: int
) -> tuple[Array, Array, float, float]:
    """The terms, largest gain first; the score that one count stands for; the width of the rounding error.

    A sparse term is (next posting, end, factor, mean postings in a block), a dense one (row, factor).
    """
    tops, total = np.empty(len(query.numbers)), 1e-6
    for term, number in enumerate(query.numbers):
        tops[term] = query.weights[term] * levels.top[number]
        total += tops[term]
    unit = total / (FULL_SCALE - len(tops))
    spans, rows = np.empty((len(tops), 4), np.int64), np.empty((len(tops), 2), np.int64)
    sparse, dense, error = 0, 0, (2 * len(tops) + 3) * unit
    for term in stable_order(-tops):
        number = query.numbers[term]
        if levels.row[number] < 0:
            spans[sparse, 0], spans[sparse, 1] = postings.starts[number], postings.starts[number + 1]
            spans[sparse, 2] = tops[term] / unit
            spans[sparse, 3] = (spans[sparse, 1] - spans[sparse, 0]) * BLOCK // documents
            sparse += 1
        else:
            rows[dense, 0], rows[dense, 1] = levels.row[number], tops[term] / unit * 256 / 255
            dense += 1
            error += tops[term] / 255
    return spans[:sparse], rows[:dense], unit, error


@inlined
def _add_postings(
    packed: Array,
    bits: int,
    sparse: Array,
    spans: Array,
    term: int,
    first: int,
    size: int,
    counters: Array,
    touched: Array,
    mark: bool,
) -> None:
    """Add a sparse term's postings for `size` documents of a block, from the document `first` on."""
    position, stop, factor = uint64(spans[term, 0]), uint64(spans[term, 1]), spans[term, 2]
    for stride in (uint64(64), uint64(8), uint64(1)):  # past the postings that were not needed
        while position + stride <= stop and packed[position + stride - uint64(1)] < first << bits:
            position += stride
    while position < stop and packed[position] < first + size << bits:
        offset = uint64(packed[position] >> bits) % uint64(BLOCK)
        counters[offset] += (int64(sparse[position]) * factor >> 16) + 1
        if mark:
            touched[offset // uint64(TILE)] |= 1 << int64(offset % uint64(TILE) // uint64(LANES))
        position += uint64(1)
    spans[term, 0] = position
    prefetch(packed, spans[term, 0] + 16)
    prefetch(sparse, spans[term, 0] + 32)


@inlined
def _prune(counters: Array, alive: Array, least: int) -> int:
    """Drop the groups in which no counter is `least` or more, and count the others."""
    count = 0
    for part in range(len(alive)):
        left = groups = alive[part]
        while left:
            group = lowest_bit(left)
            left &= left - 1
            groups ^= int64(not any_at_least(counters, part * TILE + group * LANES, least)) << group
        alive[part] = groups
        count += count_bits(groups)
    return count


@inlined
def _add_sparse(
    packed: Array,
    bits: int,
    sparse: Array,
    spans: Array,
    block: int,
    gap: int,
    counters: Array,
    touched: Array,
    alive: Array,
) -> None:
    """Add a block's sparse terms, leaving `alive` the groups where a counter reaches `gap` (MaxScore).

    While the terms yet to come could reach it on their own, every group that a term touches is alive.
    After that no group can come to life, so a long list is read only where one still is.
    """
    pending = 0
    for term in range(len(spans)):
        pending += spans[term, 2] + 1
    for term in range(len(spans)):
        essential, expected = pending >= gap, spans[term, 3]
        live = BLOCK if essential else _prune(counters, alive, gap - pending)
        if not live:
            return
        if 6 * live < expected:
            for part in range(len(alive)):
                left = alive[part]
                while left:
                    first = block + part * TILE + lowest_bit(left) * LANES
                    left &= left - 1
                    _add_postings(packed, bits, sparse, spans, term, first, LANES, counters, touched, False)
        else:
            few = gap > 0 and expected < BLOCK // LANES // 2
            _add_postings(packed, bits, sparse, spans, term, block, BLOCK, counters, touched, few)
            for part in range(len(alive)):
                touched[part] = touched[part] if few else -1
                alive[part] = touched[part] if essential else alive[part]
        pending -= spans[term, 2] + 1
    if gap > 0:
        _prune(counters, alive, gap)


@inlined
def _add_dense(
    dense: Array,
    dense_top: Array,
    rows: Array,
    tile: int,
    needed: int,
    rest: int,
    counters: Array,
    alive: int,
) -> int:
    """Add the dense terms to a tile's live groups. Returns those in which a counter is `needed` or more.

    `rest` is the most that the terms yet to come can add; a group that it cannot save is dropped.
    """
    first, base = tile * TILE, tile * TILE % BLOCK
    for term in range(len(rows)):
        row, factor, left = rows[term, 0] + first, rows[term, 1], alive
        rest -= dense_top[uint64(row // TILE)] * factor >> 8
        following = rows[term + 1, 0] + first if term + 1 < len(rows) else rows[0, 0] + first + TILE
        while left:
            group = lowest_bit(left)
            left &= left - 1
            prefetch(dense, following + group * LANES)
            add_levels(counters, base + group * LANES, dense, row + group * LANES, factor)
            alive ^= int64(not any_at_least(counters, base + group * LANES, max(needed - rest, 0))) << group
    return alive


@inlined
def _clear(counters: Array, touched: Array) -> None:
    for part, left in enumerate(touched):
        while left:
            set_to_zero(counters, part * TILE + lowest_bit(left) * LANES)
            left &= left - 1


@inlined
def _sure_gain(formula: Formula, levels: Levels, query: QueryTerms, k: int) -> float:
    """A gain that k documents get from one term alone, which lets pruning start at the first block."""
    sure, depth = 0.0, 0 if k <= 10 else 1 if k <= 100 else 2
    if k <= 1000 and not len(formula.prior):  # a prior of zero could rule those documents out
        for term, number in enumerate(query.numbers):
            sure = max(sure, query.weights[term] * levels.top[number] * levels.deep[number, depth] / 255)
    return sure


@inlined
def _counts_for(score: float, per_unit: float) -> int:
    return int(min(max(score * per_unit, 0), NEVER))


@kernel
def shortlist(
    postings: Postings,
    formula: Formula,
    levels: Levels,
    query: QueryTerms,
    length: float,
    k: int,
    kept: Array,
    rough: Array,
) -> Array:
    """Ascending documents among which the top k must be. `kept` and `rough` are scratch.

    Invariant: true scores lie in a window of width `slack` about rough ones. So once k documents have
    a rough score of at least x, one whose rough score is below x - slack cannot be in the top k.
    """
    documents = len(formula.shape_of)
    spans, rows, unit, slack = _scaled_terms(postings, levels, query, documents)
    low = length * formula.bias_range[0] + formula.prior_range[0]
    high = length * formula.bias_range[1] + formula.prior_range[1] + NEVER * unit
    slack += 4 * GRID + 1e-11 * (abs(low) + abs(high))
    width = (high - low + slack) / (BUCKETS - 1)
    histogram = np.zeros(BUCKETS, np.int32)  # of `rough[:counted]`; `above` are in `bucket` or higher
    bucket, above, count, counted = int(_sure_gain(formula, levels, query, k) / width), 0, 0, 0
    threshold = low + bucket * width - slack

    packed, bits, dense, dense_top = postings.packed, postings.bits, levels.dense, levels.dense_top
    counters, alive, rests = (
        np.zeros(BLOCK, np.uint16),
        np.empty(BLOCK // TILE, np.int64),
        np.empty(BLOCK // TILE, np.int64),
    )
    touched, per_unit, per_width = np.empty_like(alive), 1 / unit, 1 / width
    for block in range(0, documents, BLOCK):
        tiles, gap = range(block // TILE, min((block + BLOCK) // TILE, len(formula.tile_bias))), NEVER
        for part, tile in enumerate(tiles):
            rests[part] = 0
            for term in range(len(rows)):
                rests[part] += dense_top[uint64(rows[term, 0] // TILE + tile)] * rows[term, 1] >> 8
            ceiling = length * formula.tile_bias[tile] + formula.tile_prior[tile]
            gap = min(gap, _counts_for(threshold - ceiling, per_unit) - rests[part])
        for part in range(len(alive)):
            alive[part] = touched[part] = -1 if gap <= 0 else 0
        _add_sparse(packed, bits, levels.sparse, spans, block, gap, counters, touched, alive)
        for part, tile in enumerate(tiles):
            if not alive[part]:
                continue
            ceiling, flat = (
                length * formula.tile_bias[tile] + formula.tile_prior[tile],
                formula.tile_flat[tile],
            )
            needed = _counts_for(threshold - ceiling, per_unit)
            groups = _add_dense(dense, dense_top, rows, tile, needed, rests[part], counters, alive[part])
            while groups:
                start = tile * TILE + lowest_bit(groups) * LANES
                groups &= groups - 1
                # A sparse term adds 1 or more where it matches; a dense one may round to 0.
                reached = at_least(counters, start - block, needed if formula.ranks_all else max(needed, 1))
                for term in range(0 if needed else len(rows)):
                    reached |= at_least(dense, rows[term, 0] + start, 1)
                while reached:
                    document = start + lowest_bit(reached)
                    reached &= reached - 1
                    if not formula.first_document <= document < documents:
                        continue
                    score = counters[uint64(document - block)] * unit
                    score += ceiling if flat else length * formula.bias[formula.shape_of[uint64(document)]]
                    if len(formula.prior):
                        score += formula.prior[uint64(document)]
                    if score >= threshold:
                        kept[uint64(count)], rough[uint64(count)] = document, score
                        count += 1
                if count - counted > k // 8 or not groups:
                    for index in range(counted, count):
                        place = int((rough[uint64(index)] - low) * per_width)
                        histogram[uint64(place)] += 1
                        above += place >= bucket
                    while above - histogram[uint64(bucket)] >= k:
                        above -= histogram[uint64(bucket)]
                        bucket += 1
                    counted, threshold = count, low + bucket * width - slack
                    needed = _counts_for(threshold - ceiling, per_unit)
        _clear(counters, touched)
    listed = 0
    for index in range(count):
        kept[uint64(listed)] = kept[index]
        listed += rough[index] >= threshold
    return kept[:listed]
