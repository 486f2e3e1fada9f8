"""The kernel's first pass: the documents that can be in a query's top k, found from approximate scores.

A document's approximate score is its accumulator times the unit, plus its bias and its prior.

Invariant: approximate less true score lies, for every document, in one interval of width `slack`. So once
k documents have approximate scores of at least x, one below the threshold x - slack cannot be in the top k.
This pass thus decides how much work the exact pass has, and never a score or a rank.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from qlucene.engine.accumulators import (
    add_dense_terms,
    add_sparse_terms,
    clear,
    dense_bound,
    reaching_groups,
)
from qlucene.engine.compiled import Formula, Postings, inlined, leaf, tf_at
from qlucene.engine.dense import Rows
from qlucene.engine.impacts import Levels, gain_at
from qlucene.engine.lanes import BLOCK, LANES, TILE, TILES_PER_BLOCK, at_least, lowest_bit
from qlucene.engine.query_terms import WORD_MAX, Terms
from qlucene.models.base import GRID, Array

BUCKETS = 4096
_ALL_GROUPS = -1
_TIE_MARGIN = 4 * GRID  # scores this close may tie, and then the ids decide
_FLOAT_ERROR = 1e-11  # relative; far more than summing a query's gains in float64 can lose
_UPDATES_PER_K = 8  # the threshold is raised after every k / this many new candidates


class Room(NamedTuple):
    """The first pass's arrays, which a thread keeps from one search to the next."""

    candidates: Array  # with room for every document, as have their approximate `scores`
    scores: Array
    histogram: Array
    accumulators: Array  # by document of a block; all 0 between blocks
    touched: Array  # by group of a block
    chosen: Array  # this and `steps` are for `add_sparse_terms`
    steps: Array
    dense_bounds: Array  # by tile of a block, as are `head_starts`
    head_starts: Array  # the most that bias and prior give a document

    @classmethod
    def of(cls, documents: int) -> "Room":
        return cls(
            candidates=np.empty(documents, np.int64),
            scores=np.empty(documents),
            histogram=np.empty(BUCKETS, np.int32),
            accumulators=np.zeros(BLOCK, np.uint16),
            touched=np.zeros(BLOCK // LANES, np.uint16),
            chosen=np.empty(BLOCK + 1, np.uint32),
            steps=np.empty(BLOCK, np.int32),
            dense_bounds=np.empty(TILES_PER_BLOCK, np.int64),
            head_starts=np.empty(TILES_PER_BLOCK),
        )


class Scale(NamedTuple):
    """How a query's scores map to its accumulators, and to the buckets of its histogram of candidates."""

    unit: float  # the score of 1 in an accumulator
    per_unit: float
    lowest: float  # no finite score is lower; the first bucket starts here
    width: float  # of a bucket
    per_width: float
    slack: float


class Cutoff(NamedTuple):
    """Invariant: k documents score in `bucket` or above, unless it is the first."""

    bucket: int
    above: int  # how many of the counted candidates are in `bucket` or above
    counted: int  # how many candidates the histogram holds
    threshold: float  # where `bucket` starts, less the slack


@inlined
def _scale(formula: Formula, length: float, unit: float, error: float) -> Scale:
    lowest = length * formula.bias_range[0] + formula.prior_range[0]
    highest = length * formula.bias_range[1] + formula.prior_range[1] + WORD_MAX * unit
    slack = error + _TIE_MARGIN + _FLOAT_ERROR * (abs(lowest) + abs(highest))
    width = (highest - lowest + slack) / (BUCKETS - 1)
    return Scale(unit, 1 / unit, lowest, width, 1 / width, slack)


@leaf
def _assured(
    postings: Postings, formula: Formula, levels: Levels, terms: Terms, length: float, k: int
) -> float:
    """A rough score that k documents get from one term alone, so that pruning starts at the first block."""
    for term in terms.sparse:
        if term.stop - term.cursor >= k and not len(formula.prior):  # a prior could rule those documents out
            least = np.inf
            for position in range(term.cursor, term.cursor + k):
                size_class = formula.size_class[uint64(postings.packed[uint64(position)] >> postings.bits)]
                level = levels.of_class[size_class] + levels.of_tf[uint64(tf_at(postings, position))]
                gain = gain_at(levels.gains, term.level + level) * term.multiplier * terms.unit
                least = min(least, gain + length * formula.bias[size_class])
            return least
    return -np.inf


@inlined
def _first_cutoff(assured: float, scale: Scale) -> Cutoff:
    bucket = int(max(assured - scale.lowest, 0) * scale.per_width)
    return Cutoff(bucket, 0, 0, scale.lowest + bucket * scale.width - scale.slack)


@inlined
def _raised(cutoff: Cutoff, histogram: Array, scores: Array, count: int, k: int, scale: Scale) -> Cutoff:
    """Count the new candidates among the first `count`, and move up to the last bucket that k reach."""
    bucket, above = cutoff.bucket, cutoff.above
    for index in range(cutoff.counted, count):
        own = int((scores[uint64(index)] - scale.lowest) * scale.per_width)
        histogram[uint64(own)] += 1
        above += own >= bucket
    while above - histogram[uint64(bucket)] >= k:
        above -= histogram[uint64(bucket)]
        bucket += 1
    return Cutoff(bucket, above, count, scale.lowest + bucket * scale.width - scale.slack)


@inlined
def _needed(cutoff: Cutoff, head_start: float, scale: Scale) -> int:
    """The least accumulator with which a document whose bias and prior are `head_start` is a candidate."""
    return int(min(max((cutoff.threshold - head_start) * scale.per_unit, 0), WORD_MAX))


@inlined
def _reaching(
    accumulators: Array, dense: Array, dense_terms: Array, first: int, needed: int, ranks_all: bool
) -> int:
    """A bit for each document of the group from `first` on that has `needed`, and a query term if it must."""
    reaching = at_least(accumulators, first % BLOCK, needed if ranks_all else max(needed, 1))
    if not needed:  # a sparse term adds 1 or more where it matches, but a dense one may round to 0
        for term in range(len(dense_terms)):
            reaching |= at_least(dense, dense_terms[term].start + first, 1)
    return reaching


@inlined
def _still_above(threshold: float, documents: Array, scores: Array, count: int) -> int:
    """How many candidates reach the final threshold. They are moved to the front of `documents`."""
    kept = 0
    for index in range(count):
        documents[uint64(kept)] = documents[index]
        kept += scores[index] >= threshold
    return kept


@leaf
def shortlist(
    postings: Postings,
    formula: Formula,
    levels: Levels,
    rows: Rows,
    terms: Terms,
    length: float,
    k: int,
    room: Room,
) -> int:
    """How many documents can be in the top k. They are the first of `room.candidates`, and ascend.

    `length` is the sum of the query's weights.
    """
    dense, tile_max, documents = rows.impacts, rows.tile_max, len(formula.size_class)
    candidates, scores, histogram, accumulators, touched, chosen, steps, dense_bounds, head_starts = room
    sparse_terms, dense_terms, parts, unit, error = terms
    scale, count = _scale(formula, length, unit, error), 0
    cutoff = _first_cutoff(_assured(postings, formula, levels, terms, length, k), scale)
    histogram[:] = 0

    for block in range(0, documents, BLOCK):
        tiles = range(block // TILE, min((block + BLOCK) // TILE, len(formula.tile_max_bias)))
        needed = WORD_MAX  # from the sparse terms, in the tile that asks least of them
        for part, tile in enumerate(tiles):
            dense_bounds[part] = dense_bound(tile_max, dense_terms, tile)
            head_starts[part] = length * formula.tile_max_bias[tile] + formula.tile_max_prior[tile]
            needed = min(needed, _needed(cutoff, head_starts[part], scale) - dense_bounds[part])
        best = add_sparse_terms(
            postings,
            levels,
            formula.size_class,
            sparse_terms,
            parts[block // BLOCK],
            needed,
            accumulators,
            touched,
            chosen,
            steps,
        )

        for part, tile in enumerate(tiles):
            head_start, uniform = head_starts[part], formula.tile_is_uniform[tile]
            needed = _needed(cutoff, head_start, scale)
            least, marked = needed - dense_bounds[part], at_least(touched, part * LANES, 1)
            alive = (
                _ALL_GROUPS
                if least <= 0
                else reaching_groups(accumulators, part, marked if best >= least else 0, least)
            )
            groups = add_dense_terms(
                dense, tile_max, dense_terms, tile, needed, dense_bounds[part], accumulators, alive
            )
            while groups:
                first = tile * TILE + lowest_bit(groups) * LANES
                groups &= groups - 1
                reaching = _reaching(accumulators, dense, dense_terms, first, needed, formula.ranks_all)
                while reaching:
                    document = first + lowest_bit(reaching)
                    reaching &= reaching - 1
                    if not formula.first_document <= document < documents:
                        continue
                    score = accumulators[uint64(document - block)] * scale.unit
                    score += (
                        head_start if uniform else length * formula.bias[formula.size_class[uint64(document)]]
                    )
                    if len(formula.prior):
                        score += formula.prior[uint64(document)]
                    if score >= cutoff.threshold:
                        candidates[uint64(count)], scores[uint64(count)] = document, score
                        count += 1
                if count - cutoff.counted > k // _UPDATES_PER_K or not groups:
                    cutoff = _raised(cutoff, histogram, scores, count, k, scale)
                    needed = _needed(cutoff, head_start, scale)
            clear(accumulators, touched, part, alive | marked)
    return _still_above(cutoff.threshold, candidates, scores, count)
