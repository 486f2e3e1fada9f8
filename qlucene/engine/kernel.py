"""The top-k kernel, for every exact model: a shortlist, its float64 scores, and their order.

A *slot* is a document's place in the shortlist. Indexes in hot loops are unsigned, which spares Numba's
check for negative ones.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64

from qlucene.engine.compiled import (
    Formula,
    Postings,
    QueryTerms,
    first_at_least,
    gain,
    inlined,
    kernel,
    leaf,
    stable_order,
    subroutine,
    tf_at,
)
from qlucene.engine.dense import NO_ROW, Rows
from qlucene.engine.impacts import Levels
from qlucene.engine.lanes import BIT_MASK, WORD_SHIFT, at_least, count_bits, prefetch
from qlucene.engine.ordering import best_first
from qlucene.engine.query_terms import query_terms
from qlucene.engine.shortlist import Room, shortlist
from qlucene.models.base import Array, Curve

_SEARCH_COST = 32  # searching a list for one document costs about as much as scanning this many postings
_LARGE_PRODUCT = 1e150  # one more factor cannot overflow a product below this


class Bitmap(NamedTuple):
    """The shortlist as a bitmap with ranks, which turns a document into its slot in constant time."""

    words: Array  # a bit for each document; all 0 between queries
    first_slot: Array  # by word: the slot of the first document in it


class Scratch(NamedTuple):
    """What a thread keeps from one search to the next."""

    room: Room
    bitmap: Bitmap

    @classmethod
    def of(cls, documents: int) -> "Scratch":
        words = (documents >> WORD_SHIFT) + 1
        bitmap = Bitmap(np.zeros(words, np.int64), np.empty(words, np.int32))
        return cls(Room.of(documents), bitmap)


class Batch(NamedTuple):
    """Query q has the terms `entries[j]` with `weights[j]`, for j from starts[q] to starts[q+1]."""

    starts: Array
    entries: Array
    weights: Array
    # By term of the vocabulary. The last three are `ExactModel.term_factors`.
    numbers: Array  # in the snapshot, or -1
    rows: Array
    scale: Array
    factors: Array
    constant: Array


@leaf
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


@leaf
def _dense_matches(
    postings: Postings, term: int, rows: Rows, row: int, documents: Array, slots: Array, tfs: Array
) -> int:
    """The same from a row, where a document's posting is found by counting the matches before it."""
    start, count = row * rows.size, 0
    for slot in range(len(documents)):
        slots[uint64(count)] = slot
        count += rows.impacts[uint64(start + documents[slot])] != 0
    for index in range(count):
        place = start + documents[uint64(slots[index])]
        earlier = at_least(rows.impacts, place & ~BIT_MASK, 1) & ~(-1 << (place & BIT_MASK))
        tfs[index] = postings.starts[term] + rows.before[uint64(place >> WORD_SHIFT)] + count_bits(earlier)
        prefetch(postings.packed, tfs[index])
    for index in range(count):
        tfs[index] = tf_at(postings, tfs[index])
    return count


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
    rows: Rows,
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
        number, weight, s, row = (
            query.numbers[term],
            query.weights[term],
            query.factors[term],
            query.rows[term],
        )
        if row == NO_ROW:
            count = _matches(postings, number, documents, bitmap, slots, tfs)
        else:
            count = _dense_matches(postings, number, rows, row, documents, slots, tfs)
        if curve == Curve.LOG.value:
            for index in range(count):
                slot = uint64(slots[index])
                products[slot] *= 1 + counted[uint64(tfs[index])] * c[slot] * s
                if products[slot] > _LARGE_PRODUCT:
                    scores[slot] += weight * np.log(products[slot])
                    products[slot] = 1
            if place + 1 == len(order) or query.weights[order[place + 1]] != weight:
                _add_logarithms(products, weight, scores)
        else:
            for index in range(count):
                slot = uint64(slots[index])
                scores[slot] += weight * gain(curve, counted[uint64(tfs[index])], c[slot], s)
                matched[slot] += 1
    for index, document in enumerate(documents):
        bitmap.words[uint64(document >> WORD_SHIFT)] = 0
        if formula.needs_every_term and matched[index] < len(order):
            scores[index] = -np.inf
    return scores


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


@inlined
def _query(batch: Batch, index: int) -> tuple[QueryTerms, float, float]:
    """A query's terms; its length, which is the sum of its weights; the constant in all its scores."""
    span, length, constant, held = range(batch.starts[index], batch.starts[index + 1]), 0.0, 0.0, 0
    numbers, rows = np.empty(len(span), np.int64), np.empty(len(span), np.int64)
    weights, factors = np.empty(len(span)), np.empty(len(span))
    for place in span:
        entry, weight = batch.entries[place], batch.weights[place]
        length, constant = length + weight, constant + weight * batch.constant[entry]
        numbers[held], rows[held] = batch.numbers[entry], batch.rows[entry]
        weights[held], factors[held] = weight * batch.scale[entry], batch.factors[entry]
        held += numbers[held] >= 0
    return QueryTerms(numbers[:held], weights[:held], factors[:held], rows[:held]), length, constant


@kernel
def top_k(
    postings: Postings,
    formula: Formula,
    levels: Levels,
    rows: Rows,
    id_rank: Array,
    scratch: Scratch,
    batch: Batch,
    k: int,
    out: tuple[Array, Array, Array],
) -> int:
    """Write each query's number of hits, and all their documents and scores. Returns how many there are."""
    (counts, hits, hit_scores), (room, bitmap), total = out, scratch, 0
    for index in range(len(counts)):
        query, length, constant = _query(batch, index)
        lacks_term = len(query.numbers) < batch.starts[index + 1] - batch.starts[index]
        if not length or (formula.needs_every_term and lacks_term):
            continue
        if formula.needs_every_term:
            documents = _with_rarest_term(postings, query, room.candidates)
        else:
            terms = query_terms(postings, levels, rows, query)
            documents = room.candidates[: shortlist(postings, formula, levels, rows, terms, length, k, room)]
        scores = _exact_scores(postings, formula, rows, query, length, documents, bitmap)
        for slot in range(len(scores)):
            scores[slot] += constant
        for slot in best_first(scores, documents, id_rank)[:k]:
            hits[total], hit_scores[total] = documents[slot], scores[slot]
            counts[index] += 1
            total += 1
    return total
