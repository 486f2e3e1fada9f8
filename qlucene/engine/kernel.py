"""The top-k kernel, for every exact model: a shortlist, its float64 scores, and their order."""

import numpy as np
from numpy import uint64

from qlucene.engine.compiled import (
    Formula,
    Levels,
    Postings,
    QueryTerms,
    first_at_least,
    gain,
    inlined,
    kernel,
    stable_order,
    tf_at,
)
from qlucene.engine.lanes import count_bits, prefetch
from qlucene.engine.shortlist import shortlist
from qlucene.models.base import GRID, Array, Curve


@kernel
def _matches(
    postings: Postings, term: int, documents: Array, marks: Array, before: Array, slots: Array, tfs: Array
) -> int:
    """How many of `documents` hold the term; their slots in that list and their tfs are written out.

    `marks` has a bit for each of the documents, and `before` the slot of the first in each word of bits.
    """
    packed, bits = postings.packed, postings.bits
    position, stop, count = postings.starts[term], postings.starts[term + 1], 0
    if stop - position > 32 * len(documents):  # few documents: search for each
        for slot, document in enumerate(documents):
            position = first_at_least(packed, position, stop, document << bits)
            if position < stop and packed[position] >> bits == document:
                slots[count], tfs[count] = slot, tf_at(postings, position)
                count += 1
        return count
    for at in range(uint64(position), uint64(stop)):
        document = packed[at] >> bits
        tfs[uint64(count)] = at
        count += marks[uint64(document >> 6)] >> (document & 63) & 1
    for index in range(count):
        document = packed[uint64(tfs[index])] >> bits
        word = uint64(document >> 6)
        slots[index] = before[word] + count_bits(marks[word] & ~(-1 << (document & 63)))
        tfs[index] = tf_at(postings, tfs[index])
    return count


@inlined
def _dense_tfs(dense_tf: Array, row: int, documents: Array, tfs: Array) -> bool:
    """Write out every document's tf. False if a byte could not hold one."""
    largest = 0
    for slot in range(len(documents)):
        prefetch(dense_tf, row + documents[uint64(min(slot + 24, len(documents) - 1))])
        tfs[slot] = dense_tf[uint64(row + documents[slot])]
        largest = max(largest, tfs[slot])
    return largest < 255


@kernel
def _exact_scores(
    postings: Postings,
    formula: Formula,
    levels: Levels,
    query: QueryTerms,
    length: float,
    documents: Array,
    marks: Array,
    before: Array,
) -> Array:
    """Scores less the query's constant. Each depends on its own document alone, to the last bit.

    Terms are taken by weight, so that logarithmic gains of one weight need a single logarithm.
    """
    size, counted, curve = len(documents), formula.counted, formula.curve
    c, scores, products, matched = np.empty(size), np.empty(size), np.ones(size), np.zeros(size, np.int64)
    slots, tfs = np.empty(size + 1, np.int64), np.empty(size + 1, np.int64)
    for slot in range(size - 1, -1, -1):
        document = documents[slot]
        shape = formula.shape_of[uint64(document)]
        c[slot] = formula.factor[shape]
        scores[slot] = length * formula.bias[shape] + (formula.prior[document] if len(formula.prior) else 0)
        marks[uint64(document >> 6)] |= 1 << (document & 63)
        before[uint64(document >> 6)] = slot
    order = stable_order(query.weights)
    for place, term in enumerate(order):
        number, weight, s = query.numbers[term], query.weights[term], query.factors[term]
        row = -1 if formula.needs_every_term else levels.row[number]
        in_all = row >= 0 and _dense_tfs(levels.dense_tf, row, documents, tfs)
        count = size if in_all else _matches(postings, number, documents, marks, before, slots, tfs)
        if curve == Curve.LOG.value:
            for index in range(count):
                hit = uint64(index if in_all else slots[index])
                products[hit] *= 1 + counted[uint64(tfs[index])] * c[hit] * s
                if products[hit] > 1e150:
                    scores[hit] += weight * np.log(products[hit])
                    products[hit] = 1
            if place + 1 == len(order) or query.weights[order[place + 1]] != weight:
                for index in range(size):
                    if products[index] != 1:
                        scores[index] += weight * np.log(products[index])
                        products[index] = 1
        else:
            for index in range(count):
                hit = uint64(index if in_all else slots[index])
                scores[hit] += weight * gain(curve, counted[uint64(tfs[index])], c[hit], s)
                matched[hit] += 1
    for slot in range(size):
        marks[uint64(documents[slot] >> 6)] = 0
        if formula.needs_every_term and matched[slot] < len(order):
            scores[slot] = -np.inf
    return scores


@kernel
def _stably_by(keys: Array, largest: int, order: Array) -> Array:
    """`order` rearranged so that its `keys`, from 0 to `largest`, ascend. A radix sort."""
    digit = 10 if len(order) > 200 else 5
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
    """The slots of the finite scores: descending on the grid, then by id."""
    order, ids, behind = (
        np.empty(len(scores), np.uint32),
        np.empty(len(scores), np.int64),
        np.empty(len(scores)),
    )
    count, best, worst = 0, -np.inf, np.inf
    for slot, score in enumerate(scores):
        ids[slot], behind[slot] = id_rank[uint64(documents[slot])], np.rint(score / GRID)
        if score > -np.inf:
            order[count], best, worst = slot, max(best, behind[slot]), min(worst, behind[slot])
            count += 1
    keys, huge = behind.view(np.int64), best - worst >= 2.0**62  # then the floats' bits serve as keys
    for slot in order[:count]:
        behind[slot] = best - behind[slot]
        if not huge:
            keys[slot] = behind[slot]
    largest = 2**63 - 1 if huge else int(max(best - worst, 0))
    return _stably_by(keys, largest, _stably_by(ids, len(id_rank) - 1, order[:count]))


@inlined
def _with_rarest_term(postings: Postings, query: QueryTerms, kept: Array) -> Array:
    first, count = 0, len(kept) + 1
    for number in query.numbers:
        if postings.starts[number + 1] - postings.starts[number] < count:
            first, count = postings.starts[number], postings.starts[number + 1] - postings.starts[number]
    for index in range(count):
        kept[index] = postings.packed[first + index] >> postings.bits
    return kept[:count]


@kernel
def top_k(
    postings: Postings,
    formula: Formula,
    levels: Levels,
    id_rank: Array,
    batch: QueryTerms,
    starts: Array,
    lengths: Array,
    constants: Array,
    k: int,
    out: tuple[Array, Array, Array],
) -> int:
    """Write each query's number of hits, and all their documents and scores. Returns how many there are.

    A query of length 0 has no hits.
    """
    (counts, hits, hit_scores), size, total = out, len(id_rank), 0
    kept, rough = np.empty(size, np.int64), np.empty(size)
    marks, before = np.zeros(size // 64 + 1, np.int64), np.empty(size // 64 + 1, np.int32)
    for index, length in enumerate(lengths):
        if not length:
            continue
        span = slice(starts[index], starts[index + 1])
        query = QueryTerms(batch.numbers[span], batch.weights[span], batch.factors[span])
        if formula.needs_every_term:
            documents = _with_rarest_term(postings, query, kept)
        else:
            documents = shortlist(postings, formula, levels, query, length, k, kept, rough)
        scores = _exact_scores(postings, formula, levels, query, length, documents, marks, before)
        for slot in range(len(scores)):
            scores[slot] += constants[index]
        for slot in _best_first(scores, documents, id_rank)[:k]:
            hits[total], hit_scores[total] = documents[slot], scores[slot]
            counts[index] += 1
            total += 1
    return total
