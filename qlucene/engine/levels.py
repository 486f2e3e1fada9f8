"""A term's rough gains, worked out when a query first has it. See `compiled.Levels`."""

import numpy as np
from numpy import uint64

from qlucene.engine.compiled import Formula, Levels, Postings, gain, inlined, kernel, tf_at
from qlucene.engine.lanes import LANES
from qlucene.models.base import Array

TILE = 64 * LANES  # documents that share their bounds; one word has a bit for each group of LANES in it


@inlined
def _gains(postings: Postings, formula: Formula, first: int, s: float, gains: Array) -> float:
    """Write the gains of the postings from `first` on, and return the largest."""
    packed, bits, shape_of, factor = (
        postings.packed[first:],
        uint64(postings.bits),
        formula.shape_of,
        formula.factor,
    )
    last_c, last_gain, top = np.full(32, np.nan), np.empty(32), 1e-300  # by tf: most repeat a neighbour's
    full = uint64((1 << postings.bits) - 1)
    for index in range(len(gains)):
        posting = uint64(packed[index])
        c, memo = factor[shape_of[posting >> bits]], min(posting & full, uint64(15))
        if memo == 15 or last_c[memo] != c:
            last_c[memo] = c
            last_gain[memo] = gain(formula.curve, formula.counted[tf_at(postings, first + index)], c, s)
            top = max(top, last_gain[memo])
        gains[index] = last_gain[memo]
    return top


@kernel
def fill_levels(postings: Postings, formula: Formula, levels: Levels, terms: Array, factors: Array) -> None:
    """Fill `levels` for these terms, whose rows have been assigned."""
    bits, full = uint64(postings.bits), uint64((1 << postings.bits) - 1)
    for which, term in enumerate(terms):
        first, stop, row = postings.starts[term], postings.starts[term + 1], levels.row[term]
        gains, packed, sparse = np.empty(stop - first), postings.packed[first:stop], levels.sparse[first:stop]
        levels.top[term] = _gains(postings, formula, first, factors[which], gains)
        scale, at_level = 65535 / levels.top[term], np.zeros(256, np.int32)
        shares = np.empty(len(gains), np.uint16) if row >= 0 else sparse
        for index in range(len(gains)):
            shares[index] = np.int32(gains[index] * scale)
        for share in shares:  # 65535ths over 257 are 255ths
            at_level[share // np.uint16(257)] += 1
        if row >= 0:
            dense, dense_tf, dense_top = (
                levels.dense[row:],
                levels.dense_tf[row:],
                levels.dense_top[row // TILE :],
            )
            for index, posting in enumerate(packed):
                document, tf = uint64(posting) >> bits, uint64(posting) & full
                dense[document] = min(shares[index] // np.uint16(257) + 1, 255)
                dense_tf[document] = min(tf, uint64(255)) if tf < full else 255
            for tile in range(len(formula.tile_bias)):
                most = np.uint8(0)
                for level in dense[tile * TILE : (tile + 1) * TILE]:
                    most = max(most, level)
                dense_top[tile] = most
        level, better = 255, at_level[255]
        for depth, documents in enumerate((10, 100, 1000)):
            while level and better < documents:
                level -= 1
                better += at_level[level]
            levels.deep[term, depth] = level
