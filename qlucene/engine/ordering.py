"""Puts a shortlist in the order of every ranking: by score as a multiple of GRID, descending, then by id.

It gives what `ranking.best_first` does, within the kernel.
"""

import numpy as np
from numpy import uint64

from qlucene.engine.compiled import inlined, subroutine
from qlucene.models.base import GRID, Array

_WIDE_DIGIT, _NARROW_DIGIT, _MANY_KEYS = 10, 5, 200  # a radix sort's bits a pass, for many keys and for few
_INT64_MAX, _EXACT_BELOW = 2**63 - 1, 2.0**53
_BITS_OF_HALF = np.float64(0.5).view(np.int64).item()  # no number of steps but 0 is smaller


@subroutine
def _radix_sorted(order: Array, keys: Array, largest: int) -> Array:
    """`order` stably rearranged so that its `keys`, which lie from 0 to `largest`, ascend."""
    digit = _WIDE_DIGIT if len(order) > _MANY_KEYS else _NARROW_DIGIT
    spare, starts, shift = np.empty_like(order), np.empty(1 << digit, np.int32), 0
    while shift < 64 and largest >> shift:
        starts[:] = 0
        for item in order:
            starts[uint64(keys[item] >> shift & (len(starts) - 1))] += 1
        total = 0
        for value in range(len(starts)):
            starts[value], total = total, total + starts[value]
        for item in order:
            bucket = uint64(keys[item] >> shift & (len(starts) - 1))
            spare[uint64(starts[bucket])] = item
            starts[bucket] += 1
        order, spare, shift = spare, order, shift + digit
    return order


@inlined
def best_first(scores: Array, documents: Array, id_rank: Array) -> Array:
    """The slots of the finite scores: descending as multiples of GRID, and by id where those tie."""
    order, ids = np.empty(len(scores), np.uint32), np.empty(len(scores), np.int64)
    steps, count, best, worst = np.empty(len(scores)), 0, -np.inf, np.inf
    for slot, score in enumerate(scores):
        ids[slot], steps[slot] = id_rank[uint64(documents[slot])], np.rint(score / GRID)
        if score > -np.inf:
            order[count], best, worst = slot, max(best, steps[slot]), min(worst, steps[slot])
            count += 1
    # A key is the number of steps below the best, written over `steps`. If a float could not hold that
    # exactly, the bits of the steps' own size serve, which ascend as it does.
    keys, by_bits = steps.view(np.int64), best - worst >= _EXACT_BELOW
    for slot in order[:count]:
        if by_bits:
            size = max((keys[slot] & _INT64_MAX) - _BITS_OF_HALF, 0)
            keys[slot] = _INT64_MAX // 2 + (size if keys[slot] < 0 else -size)
        else:
            keys[slot] = best - steps[slot]
    largest = _INT64_MAX if by_bits else int(max(best - worst, 0))
    return _radix_sorted(_radix_sorted(order[:count], ids, len(id_rank) - 1), keys, largest)
