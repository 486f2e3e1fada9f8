"""Terms' counts in given documents. The reference scorer's come from here, and not from the top-k kernel."""

import numpy as np
from numpy import uint64

from qlucene.engine.compiled import Postings, inlined, leaf_kernel, tf_at
from qlucene.models.base import Array

_SHORT_LIST = 6  # postings for each document that is looked up


@inlined
def _spread_counts(
    postings: Postings, first: int, stop: int, wanted: Array, spread: Array, tf: Array
) -> None:
    """For a short list: write it out by document. `spread` is all 0 before and after."""
    packed, bits = postings.packed, postings.bits
    for at in range(first, stop):
        spread[uint64(packed[at] >> bits)] = tf_at(postings, at)
    for column, document in enumerate(wanted):
        if 0 <= document < len(spread):
            tf[column] = spread[uint64(document)]
    for at in range(first, stop):
        spread[uint64(packed[at] >> bits)] = 0


@inlined
def _searched_counts(
    postings: Postings, first: int, stop: int, wanted: Array, places: Array, tf: Array
) -> None:
    """For a long list: binary searches in step with each other, so that their reads of memory overlap."""
    packed, bits, size = postings.packed, postings.bits, stop - first
    places[:] = first
    while size > 1:
        half = size >> 1
        for column in range(len(wanted)):
            places[column] += half & -np.int64(
                packed[uint64(places[column] + half)] >> bits <= wanted[column]
            )
        size -= half
    for column, place in enumerate(places):
        if packed[uint64(place)] >> bits == wanted[column]:
            tf[column] = tf_at(postings, place)


@leaf_kernel
def look_up(
    postings: Postings, documents: Array, terms: Array, owners: Array, spread: Array, places: Array, tf: Array
) -> None:
    """Where terms[j] is in documents[owners[j], d], write its count to tf[j, d].

    `spread` is scratch for every document, and `places` for a row of `documents`.
    """
    for row, term in enumerate(terms):
        first, stop = (postings.starts[term], postings.starts[term + 1]) if term >= 0 else (0, 0)
        if stop - first <= _SHORT_LIST * len(places):
            _spread_counts(postings, first, stop, documents[owners[row]], spread, tf[row])
        else:
            _searched_counts(postings, first, stop, documents[owners[row]], places, tf[row])
