"""The top-k kernel, for every exact model.

A query takes two passes. `_shortlist` adds up rough 16-bit gains, 64 documents at a time, and keeps
every document that the rounding error leaves a chance of the top k. `_exact_scores` then scores
those in float64. The first pass decides only how much work the second has, never a score or a rank.

Documents are numbered by length, so neighbours have nearly the same bias.
"""

import numpy as np

from qlucene.engine.compiled import Formula, Levels, Postings, QueryTerms, inlined, kernel, tf_at
from qlucene.engine.lanes import LANES, add_levels, at_least, count_bits, put, take
from qlucene.models.base import GRID, Array, Curve

TILE = 8 * LANES  # documents that share one bound on bias and prior
BLOCK = 16 * TILE  # documents whose counters stay in the first-level cache
BUCKETS = 4096
FULL_SCALE = 65_000  # what a query's largest gains add up to in the counters


@inlined
def _gain(curve: int, f: float, c: float, s: float) -> float:
    if curve == Curve.LOG.value:
        return np.log(1 + f * c * s)
    if curve == Curve.SATURATING.value:
        return f / (f + c) if f > 0 else 0.0
    return f


@kernel
def fill_levels(postings: Postings, formula: Formula, levels: Levels, terms: Array, factors: Array) -> None:
    """Fill `levels` for these terms, whose rows have been assigned."""
    for which, term in enumerate(terms):
        first, stop = postings.starts[term], postings.starts[term + 1]
        gains = np.empty(stop - first)
        last_c, last_gain = np.full(32, np.nan), np.empty(32)  # by tf: most postings repeat a neighbour's
        top = 1e-300
        for position in range(first, stop):
            tf = tf_at(postings, position)
            c = formula.factor[formula.shape_of[postings.packed[position] >> postings.bits]]
            memo = min(tf, 31)
            if memo == 31 or last_c[memo] != c:
                last_c[memo], last_gain[memo] = (
                    c,
                    _gain(formula.curve, formula.counted[tf], c, factors[which]),
                )
                top = max(top, last_gain[memo])
            gains[position - first] = last_gain[memo]
        levels.top[term], row = top, levels.row[term]
        if row < 0:
            for position in range(first, stop):
                levels.sparse[position] = gains[position - first] * (65535 / top if top > 1e-300 else 0)
            continue
        for position in range(first, stop):
            cell = row + (postings.packed[position] >> postings.bits)
            levels.dense[cell] = min(int(gains[position - first] / top * 255) + 1, 255)
            levels.dense_tf[cell] = min(tf_at(postings, position), 255)


@kernel
def _add_sparse(
    postings: Postings, sparse: Array, first: int, stop: int, factor: int, block: int, counters: Array
) -> int:
    """Add a term's postings within a block to the counters. Returns where the next block's start."""
    packed, bits = postings.packed, np.uint64(postings.bits)
    position, end = np.uint64(first), np.uint64(stop)  # unsigned, which spares Numba's check for negatives
    while position < end:
        offset = (np.uint64(packed[position]) >> bits) - np.uint64(block)
        if offset >= BLOCK:
            break
        counters[offset] += (np.int64(sparse[position]) * factor >> 16) + 1
        position += np.uint64(1)
    return np.int64(position)


@kernel
def _shortlist(
    postings: Postings,
    formula: Formula,
    levels: Levels,
    query: QueryTerms,
    length: float,
    k: int,
    kept: Array,
    rough: Array,
) -> Array:
    """Ascending documents among which the top k must be. `kept` and `rough` are scratch, one cell a document.

    Invariant: true scores lie in a window of width `slack` about rough ones. So once k documents have
    a rough score of at least x, one whose rough score is below x - slack cannot be in the top k.
    """
    tops = query.weights * levels.top[query.numbers]
    unit = max(tops.sum(), 1e-6) / (FULL_SCALE - len(tops))
    rows = levels.row[query.numbers]
    is_dense = rows >= 0
    cursors, stops = postings.starts[query.numbers[~is_dense]], postings.starts[query.numbers[~is_dense] + 1]
    sparse_factors = (tops[~is_dense] / unit).astype(np.int64)
    rows, dense_factors = rows[is_dense], (tops[is_dense] / unit * 256 / 255).astype(np.uint16)
    dense_most = np.int64(dense_factors.sum()) + len(rows)

    low = length * formula.bias_range[0] + formula.prior_range[0]
    high = length * formula.bias_range[1] + formula.prior_range[1] + 65535 * unit
    slack = (
        tops[is_dense].sum() / 255 + (2 * len(tops) + 3) * unit + 4 * GRID + 1e-11 * (abs(low) + abs(high))
    )
    width = (high - low + slack) / (BUCKETS - 1)
    histogram = np.zeros(BUCKETS, np.int32)  # of rough scores; `above` of them are in `bucket` or higher
    bucket, above, count, threshold = 0, 0, 0, low - slack
    least = 0 if formula.ranks_all else 1  # each matched term adds 1 or more

    documents, counters, spilled = (
        len(formula.shape_of),
        np.zeros(BLOCK, np.uint16),
        np.empty(LANES, np.uint16),
    )
    dense, per_unit, per_width = levels.dense, 1 / unit, 1 / width
    for block in range(0, documents, BLOCK):
        touched = False
        for term in range(len(cursors)):
            cursor = cursors[term]
            cursors[term] = _add_sparse(
                postings, levels.sparse, cursor, stops[term], sparse_factors[term], block, counters
            )
            touched |= cursors[term] != cursor
        for tile in range(block, min(block + BLOCK, documents), TILE):
            ceiling = length * formula.tile_bias[tile // TILE] + formula.tile_prior[tile // TILE]
            needed = max(int(min(max((threshold - ceiling) * per_unit, 0), 65535)), least)
            if not touched and needed > dense_most:
                continue
            for start in range(tile, tile + TILE, LANES):
                lanes = take(counters, start - block)
                if needed > dense_most and not at_least(lanes, needed - dense_most):
                    continue
                for term in range(len(rows)):
                    lanes = add_levels(dense, rows[term] + start, dense_factors[term], lanes)
                reached = at_least(lanes, needed)
                if reached:
                    put(spilled, 0, lanes)
                while reached:
                    lane = count_bits(~reached & (reached - 1))
                    reached &= reached - 1
                    document = start + lane
                    if not formula.first_document <= document < documents:
                        continue
                    score = spilled[lane] * unit + length * formula.bias[formula.shape_of[document]]
                    if len(formula.prior):
                        score += formula.prior[document]
                    if score >= threshold:
                        kept[count], rough[count] = document, score
                        count += 1
                        place = int((score - low) * per_width)
                        histogram[place] += 1
                        above += place >= bucket
            while above - histogram[bucket] >= k:
                above -= histogram[bucket]
                bucket += 1
            threshold = low + bucket * width - slack
    listed = 0
    for index in range(count):
        kept[listed] = kept[index]
        listed += rough[index] >= threshold
    return kept[:listed]


@kernel
def _mark(documents: Array, marks: Array, before: Array) -> None:
    """Set each document's bit; `before` gets the slot of the first document in each word of bits."""
    for slot in range(len(documents) - 1, -1, -1):
        marks[documents[slot] >> 6] |= 1 << (documents[slot] & 63)
        before[documents[slot] >> 6] = slot


@kernel
def _matches(
    postings: Postings, term: int, documents: Array, marks: Array, before: Array, slots: Array, tfs: Array
) -> int:
    """How many of the marked `documents` hold the term; their slots and tfs are written out."""
    packed, bits = postings.packed, postings.bits
    first, stop, count = postings.starts[term], postings.starts[term + 1], 0
    if stop - first > 32 * len(documents):  # few documents: search for each
        for slot, document in enumerate(documents):
            position = first + np.searchsorted(packed[first:stop], document << bits)
            if position < stop and packed[position] >> bits == document:
                slots[count], tfs[count] = slot, tf_at(postings, position)
                count += 1
        return count
    for position in range(np.uint64(first), np.uint64(stop)):
        document = packed[position] >> bits
        tfs[np.uint64(count)] = position
        count += marks[np.uint64(document >> 6)] >> (document & 63) & 1
    for index in range(count):
        document = packed[tfs[index]] >> bits
        slots[index] = before[document >> 6] + count_bits(marks[document >> 6] & ~(-1 << (document & 63)))
        tfs[index] = tf_at(postings, tfs[index])
    return count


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
    size = len(documents)
    shapes = formula.shape_of[documents]
    c, scores = formula.factor[shapes], length * formula.bias[shapes]
    if len(formula.prior):
        scores += formula.prior[documents]
    products, matched = np.ones(size), np.zeros(size if formula.needs_every_term else 0, np.int64)
    every_slot, some_slots, tfs = np.arange(size), np.empty(size + 1, np.int64), np.empty(size + 1, np.int64)
    _mark(documents, marks, before)
    order, counted = np.argsort(query.weights, kind="mergesort"), formula.counted
    for place, term in enumerate(order):
        number, weight, s = query.numbers[term], query.weights[term], query.factors[term]
        slots, count, largest = every_slot, size, 255
        if len(levels.row) and levels.row[number] >= 0:
            row, largest = levels.dense_tf[levels.row[number] :], 0
            for slot in range(size):
                tfs[slot] = row[np.uint64(documents[slot])]
                largest = max(largest, tfs[slot])
        if largest == 255:
            slots, count = some_slots, _matches(postings, number, documents, marks, before, some_slots, tfs)
        if formula.curve == Curve.LOG.value:
            for index in range(count):
                slot = np.uint64(slots[index])
                products[slot] *= 1 + counted[np.uint64(tfs[index])] * c[slot] * s
                if products[slot] > 1e150:
                    scores[slot] += weight * np.log(products[slot])
                    products[slot] = 1
            if place + 1 == len(order) or query.weights[order[place + 1]] != weight:
                for slot in range(size):
                    if products[slot] != 1:
                        scores[slot] += weight * np.log(products[slot])
                        products[slot] = 1
        else:
            for index in range(count):
                slot = np.uint64(slots[index])
                scores[slot] += weight * _gain(formula.curve, counted[np.uint64(tfs[index])], c[slot], s)
        if formula.needs_every_term:
            matched[slots[:count]] += 1
    marks[documents >> 6] = 0
    if formula.needs_every_term:
        scores[matched < len(order)] = -np.inf
    return scores


@kernel
def _stably_by(keys: Array, order: Array) -> Array:
    """`order` rearranged so that `keys[order]`, which are not negative, ascend. A radix sort."""
    digit = 10 if len(order) > 200 else 5
    spare, starts, largest = np.empty_like(order), np.empty(1 << digit, np.int32), keys.max()
    for shift in range(0, 64, digit):
        if not largest >> shift:
            break
        starts[:] = 0
        for key in keys:
            starts[np.uint64(key >> shift & (len(starts) - 1))] += 1
        total = 0
        for value in range(len(starts)):
            starts[value], total = total, total + starts[value]
        for item in order:
            value = np.uint64(keys[np.uint64(item)] >> shift & (len(starts) - 1))
            spare[np.uint64(starts[value])] = item
            starts[value] += 1
        order, spare = spare, order
    return order


@kernel
def _best_first(scores: Array, id_ranks: Array) -> Array:
    """The order of finite scores: descending on the grid, then by id."""
    behind = np.rint(scores.max() / GRID) - np.rint(scores / GRID)
    keys = behind.astype(np.int64) if behind.max() < 2.0**62 else behind.view(np.int64)
    return _stably_by(keys, _stably_by(id_ranks.astype(np.int64), np.arange(len(scores))))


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
) -> tuple[Array, Array, Array]:
    """Each query's number of hits, then all their documents and scores. A length of 0 means no hits."""
    size = len(id_rank)
    counts, total = np.zeros(len(lengths), np.int64), 0
    hits, hit_scores = np.empty(len(lengths) * k, np.int64), np.empty(len(lengths) * k)
    kept, rough = np.empty(size, np.int64), np.empty(size)
    marks, before = np.zeros(size // 64 + 1, np.int64), np.empty(size // 64 + 1, np.int32)
    for index in np.flatnonzero(lengths):
        span = slice(starts[index], starts[index + 1])
        query = QueryTerms(batch.numbers[span], batch.weights[span], batch.factors[span])
        if formula.needs_every_term:
            rarest = query.numbers[
                np.argmin(postings.starts[query.numbers + 1] - postings.starts[query.numbers])
            ]
            documents = postings.packed[postings.starts[rarest] : postings.starts[rarest + 1]].astype(
                np.int64
            )
            documents >>= postings.bits
        else:
            documents = _shortlist(postings, formula, levels, query, lengths[index], k, kept, rough)
        scores = _exact_scores(postings, formula, levels, query, lengths[index], documents, marks, before)
        if formula.needs_every_term:
            documents, scores = documents[scores > -np.inf], scores[scores > -np.inf]
        if len(documents):
            scores += constants[index]
            for slot in _best_first(scores, id_rank[documents])[:k]:
                hits[total], hit_scores[total] = documents[slot], scores[slot]
                total += 1
            counts[index] = min(len(documents), k)
    return counts, hits[:total], hit_scores[:total]
