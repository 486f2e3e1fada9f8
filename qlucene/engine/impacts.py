"""A term's quantised gains, worked out when a query first has it. See `compiled.Impacts`."""

import numpy as np
from numpy import uint16, uint64

from qlucene.engine.compiled import TINY, Formula, Impacts, Postings, gain, inlined, kernel, tf_at
from qlucene.engine.lanes import LANES
from qlucene.models.base import Array

TILE = 64 * LANES  # documents that share their upper bounds: an int64 has a bit for each group of LANES
BYTE_MAX, WORD_MAX = 255, 65_535  # the impact of a term's largest gain, in 8 bits and in 16
WORDS_PER_BYTE = WORD_MAX // BYTE_MAX  # exact, so it turns a 16-bit impact into an 8-bit one
DEPTHS = (10, 100, 1000)  # the usual numbers of hits, for which a term keeps its k-th largest impact
NO_ROW = -1
_REMEMBERED_TFS = 15


@inlined
def _gains(postings: Postings, formula: Formula, first: int, s: float, gains: Array) -> float:
    """Write the gains of the postings from `first` on, and return the largest.

    Neighbouring documents mostly share their factor c, so the latest gain of each small tf is remembered.
    """
    packed, size_class, factor = postings.packed[first:], formula.size_class, formula.factor
    bits, tf_mask = uint64(postings.bits), uint64((1 << postings.bits) - 1)
    last_c, last_gain = np.full(_REMEMBERED_TFS + 1, np.nan), np.empty(_REMEMBERED_TFS + 1)
    largest = TINY
    for index in range(len(gains)):
        posting = uint64(packed[index])
        c, slot = factor[size_class[posting >> bits]], min(posting & tf_mask, uint64(_REMEMBERED_TFS))
        if slot == _REMEMBERED_TFS or last_c[slot] != c:
            last_c[slot] = c
            last_gain[slot] = gain(formula.curve, formula.counted[tf_at(postings, first + index)], c, s)
            largest = max(largest, last_gain[slot])
        gains[index] = last_gain[slot]
    return largest


@inlined
def _fill_row(impacts: Impacts, row: int, tiles: int, packed: Array, tf_bits: int, quantised: Array) -> None:
    """Spread a dense term's postings, and their 16-bit impacts, over its row."""
    bits, tf_mask = uint64(tf_bits), uint64((1 << tf_bits) - 1)
    dense, dense_tf, tile_max = impacts.dense[row:], impacts.dense_tf[row:], impacts.tile_max[row // TILE :]
    for index, posting in enumerate(packed):
        document, tf = uint64(posting) >> bits, uint64(posting) & tf_mask
        dense[document] = min(quantised[index] // uint16(WORDS_PER_BYTE) + 1, BYTE_MAX)
        dense_tf[document] = min(tf, uint64(BYTE_MAX)) if tf < tf_mask else BYTE_MAX
    for tile in range(tiles):
        largest = np.uint8(0)
        for impact in dense[tile * TILE : (tile + 1) * TILE]:
            largest = max(largest, impact)
        tile_max[tile] = largest


@inlined
def _fill_kth_impacts(quantised: Array, kth_impact: Array) -> None:
    """For each k of DEPTHS, the largest 8-bit impact that k postings reach; 0 if there are fewer."""
    histogram = np.zeros(BYTE_MAX + 1, np.int32)
    for value in quantised:
        histogram[value // uint16(WORDS_PER_BYTE)] += 1
    impact, reaching = BYTE_MAX, histogram[BYTE_MAX]
    for depth, k in enumerate(DEPTHS):
        while impact and reaching < k:
            impact -= 1
            reaching += histogram[impact]
        kth_impact[depth] = impact


@kernel
def fill_impacts(
    postings: Postings, formula: Formula, impacts: Impacts, terms: Array, factors: Array
) -> None:
    """Fill `impacts` for these terms, whose rows have been assigned. `factors` has the s of each."""
    for which, term in enumerate(terms):
        first, stop, row = postings.starts[term], postings.starts[term + 1], impacts.row[term]
        gains = np.empty(stop - first)
        impacts.max_gain[term] = _gains(postings, formula, first, factors[which], gains)
        scale = WORD_MAX / impacts.max_gain[term]
        quantised = impacts.sparse[first:stop] if row == NO_ROW else np.empty(len(gains), uint16)
        for index in range(len(gains)):
            quantised[index] = np.int32(gains[index] * scale)
        _fill_kth_impacts(quantised, impacts.kth_impact[term])
        if row != NO_ROW:
            tiles = len(formula.tile_max_bias)
            _fill_row(impacts, row, tiles, postings.packed[first:stop], postings.bits, quantised)
