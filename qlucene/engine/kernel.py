"""The top-k kernel, for every exact model: a shortlist, its float64 scores, and their order.

A *slot* is a document's place in the shortlist. Indexes in hot loops are unsigned, which spares Numba's
check for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from qlucene.engine.compiled import (
    Formula,
    Impacts,
    Postings,
    QueryTerms,
    first_at_least,
    gain,
    inlined,
    kernel,
    stable_order,
    subroutine,
    tf_at,
)
from qlucene.engine.impacts import BYTE_MAX, NO_ROW
from qlucene.engine.lanes import BIT_MASK, WORD_SHIFT, count_bits, prefetch
from qlucene.engine.shortlist import shortlist
from qlucene.models.base import GRID, Array, Curve

_SEARCH_COST = 32  # searching a list for one document costs about as much as scanning this many postings
_PREFETCH_AHEAD = 24  # slots
_LARGE_PRODUCT = 1e150  # one more factor cannot overflow a product below this
_WIDE_DIGIT, _NARROW_DIGIT, _MANY_KEYS = 10, 5, 200  # a radix sort's bits a pass, for many keys and for few
_INT64_MAX = 2**63 - 1


class Bitmap(NamedTuple):
    """The shortlist as a bitmap with ranks, which turns a document into its slot in constant time."""

    words: Array  # a bit for each document; all 0 between queries
    first_slot: Array  # by word: the slot of the first document in it


@subroutine
def _matches(
    postings: Postings, term: int, documents: Array, bitmap: Bitmap, slots: Array, tfs: Array
) -> int:
    """How many of the shortlist's `documents` hold the term. Their slots and their tfs are written out."""
    packed, bits, (words, first_slot) = postings.packed, postings.bits, bitmap
    position, stop, count = postings.starts[term], postings.starts[term + 1], 0
    if stop - position > _SEARCH_COST * len(documents):
        for slot, document in enumerate(documents):
            position = first_at_least(packed, position, stop, document << bits)
            if position < stop and packed[position] >> bits == document:
                slots[count], tfs[count] = slot, tf_at(postings, position)
                count += 1
        return count
    # A scan without branches: each posting's position is written to `tfs`, and stays if the bitmap has it.
    for at in range(uint64(position), uint64(stop)):
        document = packed[at] >> bits
        tfs[uint64(count)] = at
        count += words[uint64(document >> WORD_SHIFT)] >> (document & BIT_MASK) & 1
    for index in range(count):
        document = packed[uint64(tfs[index])] >> bits
        word = uint64(document >> WORD_SHIFT)
        slots[index] = first_slot[word] + count_bits(words[word] & ~(-1 << (document & BIT_MASK)))
        tfs[index] = tf_at(postings, tfs[index])
    return count


@inlined
def _dense_tfs(dense_tf: Array, row: int, documents: Array, tfs: Array) -> bool:
    """Write out a dense term's tf for every slot. False if a byte could not hold one."""
    largest = 0
    for slot in range(len(documents)):
        prefetch(dense_tf, row + documents[uint64(min(slot + _PREFETCH_AHEAD, len(documents) - 1))])
        tfs[slot] = dense_tf[uint64(row + documents[slot])]
        largest = max(largest, tfs[slot])
    return largest < BYTE_MAX


@inlined
def _start_scores(formula: Formula, length: float, documents: Array, bitmap: Bitmap) -> tuple[Array, Array]:
    """Each slot's factor c, and its score before any gain. Also enters the documents in the bitmap."""
    c, scores = np.empty(len(documents)), np.empty(len(documents))
    for slot in range(len(documents) - 1, -1, -1):  # backwards, so that a word keeps its first slot
        document = documents[slot]
        size_class = formula.size_class[uint64(document)]
        c[slot] = formula.factor[size_class]
        prior = formula.prior[document] if len(formula.prior) else 0
        scores[slot] = length * formula.bias[size_class] + prior
        bitmap.words[uint64(document >> WORD_SHIFT)] |= 1 << (document & BIT_MASK)
        bitmap.first_slot[uint64(document >> WORD_SHIFT)] = slot
    return c, scores


@inlined
def _add_logarithms(products: Array, weight: float, scores: Array) -> None:
    """Move what `products` have gathered into the scores, and leave them 1."""
    for slot in range(len(scores)):
        if products[slot] != 1:
            scores[slot] += weight * np.log(products[slot])
            products[slot] = 1


@subroutine
def _exact_scores(
    postings: Postings,
    formula: Formula,
    impacts: Impacts,
    query: QueryTerms,
    length: float,
    documents: Array,
    bitmap: Bitmap,
) -> Array:
    """Scores less the query's constant. Invariant: each depends on its own document alone, to the last bit.

    Terms are taken in order of weight. Logarithmic gains of one weight are multiplied together, so that
    they need a single logarithm.
    """
    size, counted, curve = len(documents), formula.counted, formula.curve
    c, scores = _start_scores(formula, length, documents, bitmap)
    products, matched = np.ones(size), np.zeros(size, np.int64)
    slots, tfs = np.empty(size + 1, np.int64), np.empty(size + 1, np.int64)  # `_matches` writes one ahead
    order = stable_order(query.weights)
    for place, term in enumerate(order):
        number, weight, s = query.numbers[term], query.weights[term], query.factors[term]
        row = NO_ROW if formula.needs_every_term else impacts.row[number]
        every_slot = row != NO_ROW and _dense_tfs(impacts.dense_tf, row, documents, tfs)
        count = size if every_slot else _matches(postings, number, documents, bitmap, slots, tfs)
        if curve == Curve.LOG.value:
            for index in range(count):
                slot = uint64(index if every_slot else slots[index])
                products[slot] *= 1 + counted[uint64(tfs[index])] * c[slot] * s
                if products[slot] > _LARGE_PRODUCT:
                    scores[slot] += weight * np.log(products[slot])
                    products[slot] = 1
            if place + 1 == len(order) or query.weights[order[place + 1]] != weight:
                _add_logarithms(products, weight, scores)
        else:
            for index in range(count):
                slot = uint64(index if every_slot else slots[index])
                scores[slot] += weight * gain(curve, counted[uint64(tfs[index])], c[slot], s)
                matched[slot] += 1
    for index, document in enumerate(documents):
        bitmap.words[uint64(document >> WORD_SHIFT)] = 0
        if formula.needs_every_term and matched[index] < len(order):
            scores[index] = -np.inf
    return scores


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
def _best_first(scores: Array, documents: Array, id_rank: Array) -> Array:
    """The slots of the finite scores: descending as multiples of GRID, and by id where those tie."""
    order, ids = np.empty(len(scores), np.uint32), np.empty(len(scores), np.int64)
    steps, count, best, worst = np.empty(len(scores)), 0, -np.inf, np.inf
    for slot, score in enumerate(scores):
        ids[slot], steps[slot] = id_rank[uint64(documents[slot])], np.rint(score / GRID)
        if score > -np.inf:
            order[count], best, worst = slot, max(best, steps[slot]), min(worst, steps[slot])
            count += 1
    # A key is the number of steps below the best, written over `steps`. If that could overflow an integer,
    # the float's own bits serve, which ascend as it does.
    keys, as_floats = steps.view(np.int64), best - worst >= _INT64_MAX / 2
    for slot in order[:count]:
        steps[slot] = best - steps[slot]
        if not as_floats:
            keys[slot] = steps[slot]
    largest = _INT64_MAX if as_floats else int(max(best - worst, 0))
    return _radix_sorted(_radix_sorted(order[:count], ids, len(id_rank) - 1), keys, largest)


@inlined
def _with_rarest_term(postings: Postings, query: QueryTerms, candidates: Array) -> Array:
    """The shortlist of a model that needs every term: the documents that hold the rarest."""
    first, count = 0, len(candidates) + 1
    for number in query.numbers:
        if postings.starts[number + 1] - postings.starts[number] < count:
            first, count = postings.starts[number], postings.starts[number + 1] - postings.starts[number]
    for index in range(count):
        candidates[index] = postings.packed[first + index] >> postings.bits
    return candidates[:count]


@kernel
def top_k(
    postings: Postings,
    formula: Formula,
    impacts: Impacts,
    id_rank: Array,
    batch: QueryTerms,
    starts: Array,
    lengths: Array,
    constants: Array,
    k: int,
    out: tuple[Array, Array, Array],
) -> int:
    """Write each query's number of hits, and all their documents and scores. Returns how many there are.

    Query q has the terms `starts[q]:starts[q+1]` of `batch`. Its length is the sum of its weights, and its
    constant is added to every score. A query of length 0 has no hits.
    """
    (counts, hits, hit_scores), size, total = out, len(id_rank), 0
    candidates, approximate = np.empty(size, np.int64), np.empty(size)
    words = (size >> WORD_SHIFT) + 1
    bitmap = Bitmap(np.zeros(words, np.int64), np.empty(words, np.int32))
    for index, length in enumerate(lengths):
        if not length:
            continue
        span = slice(starts[index], starts[index + 1])
        query = QueryTerms(batch.numbers[span], batch.weights[span], batch.factors[span])
        if formula.needs_every_term:
            documents = _with_rarest_term(postings, query, candidates)
        else:
            documents = shortlist(postings, formula, impacts, query, length, k, candidates, approximate)
        scores = _exact_scores(postings, formula, impacts, query, length, documents, bitmap)
        for slot in range(len(scores)):
            scores[slot] += constants[index]
        for slot in _best_first(scores, documents, id_rank)[:k]:
            hits[total], hit_scores[total] = documents[slot], scores[slot]
            counts[index] += 1
            total += 1
    return total
