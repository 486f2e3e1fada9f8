"""One index as memory-mapped arrays, with exact lengths and without its deleted documents."""

from collections.abc import Iterator, Sequence
from copy import copy
from functools import cached_property
from itertools import compress, repeat
from typing import Self

import numpy as np

from qlucene.engine.compiled import Postings, first_at_least, kernel, tf_at
from qlucene.engine.snapshot_writer import HALF_BITS, halves, offsets, pieces, tf_bits
from qlucene.engine.store import StoreWriter
from qlucene.engine.strings import Strings
from qlucene.models.base import Array


@kernel
def _transpose(postings: Postings, cursors: Array, terms: Array) -> None:
    """Write each document's terms, in order, from its place in `cursors` on."""
    for term in range(len(postings.starts) - 1):
        for posting in postings.packed[postings.starts[term] : postings.starts[term + 1]]:
            terms[cursors[posting >> postings.bits]] = term
            cursors[posting >> postings.bits] += 1


@kernel
def _counts(postings: Postings, documents: Array, order: Array, terms: Array, tf: Array) -> None:
    """Fill `tf`, terms by documents. `order` sorts `documents`, so that each list is read forwards once."""
    for row, term in enumerate(terms):
        position, stop = (postings.starts[term], postings.starts[term + 1]) if term >= 0 else (0, 0)
        for column in order:
            position = first_at_least(postings.packed, position, stop, documents[column] << postings.bits)
            if position < stop and postings.packed[position] >> postings.bits == documents[column]:
                tf[row, column] = tf_at(postings, position)


class Snapshot:
    """Documents are numbered by length, then by their number of distinct terms, then by id.

    So each size class, the documents that agree in the first two, is a range of numbers. `shape_of` gives
    a document's class, and the other `shape_` arrays a class's length, distinct terms and documents.
    """

    def __init__(self, arrays: dict[str, Array]) -> None:
        self.arrays = arrays
        self.ids = Strings(arrays["id_text"], arrays["id_starts"])
        self.terms = Strings(arrays["term_text"], arrays["term_starts"])
        self.postings = Postings(
            arrays["postings"],
            arrays["starts"],
            tf_bits(len(self.ids)),
            arrays["large_at"],
            arrays["large_tf"],
        )
        self._numbers: dict[str, int] = {}
        self.cf = arrays["cf"]
        self.id_rank, self.by_id = arrays["id_rank"], arrays["by_id"]  # document to id's number, and back
        self.norm = arrays["norm"]  # Lucene's length byte
        self.shape_of = arrays["shape_of"]
        self.shape_length, self.shape_distinct = arrays["shape_length"], arrays["shape_distinct"]
        self.shape_documents = arrays["shape_documents"]
        self.tokens = (self.shape_length @ self.shape_documents).item()
        self.empty = int(self.shape_documents[self.shape_length == 0].sum())
        self.leading_empty = self.empty  # how many of them come before every other document

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def tf_values(self) -> Array:
        """The count that each tf in the postings stands for."""
        return np.arange(self.shape_length[-1] + 1)

    def with_postings(self, features: Array, postings: Postings, tf_values: Array) -> Self:
        """The same documents with these features for terms, which only a `Ranker` may be given."""
        other = copy(self)
        other.postings, other.tf_values = postings, tf_values
        numbers = np.where(np.diff(postings.starts) > 0, np.arange(len(features)), -1)
        other._numbers = dict(zip(features, numbers.tolist(), strict=True))
        other.terms = Strings.ended_by("\0", "")
        return other

    def extremes(self, by_class: Array, firsts: Array) -> tuple[Array, Array]:
        """Bounds above and below on a size class's value, in the ranges of documents from `firsts` on."""
        # Size classes ascend with the documents, so a range's lie from its first to the next range's first.
        first_classes = self.shape_of[firsts].astype(np.int64)
        last = by_class[np.append(first_classes[1:], -1)]
        most, least = (
            pick(pick.reduceat(by_class, first_classes), last) for pick in (np.maximum, np.minimum)
        )
        return most, least

    def df(self, terms: Array) -> Array:
        return self.postings.starts[terms + 1] - self.postings.starts[terms]

    def term_numbers(self, terms: Sequence[str] | Array) -> Array:
        """Each term's number, or -1. A search asks several times, so the terms found are remembered."""
        numbers = np.fromiter(map(self._numbers.get, terms, repeat(-1)), np.int64, len(terms))
        if len(places := np.flatnonzero(numbers < 0)):
            new = [terms[place] for place in places.tolist()]
            numbers[places] = found = self.terms.find(new)
            self._numbers.update(compress(zip(new, found.tolist(), strict=True), found >= 0))
        return numbers

    @cached_property
    def _decoded(self) -> tuple[Array, Array]:
        return np.empty(len(self), object), np.zeros(len(self), bool)

    def docnos(self, documents: Array, out: Array | None = None) -> Array:
        """The documents' ids as an object array. Each is decoded once, however many runs hold it."""
        docnos, known = self._decoded
        if len(new := documents[~known.take(documents)]):
            new.sort()
            new = new[np.diff(new, prepend=-1) != 0]
            docnos[new] = self.ids.decode(self.id_rank[new])
            known[new] = True
        return docnos.take(documents, out=out, mode="clip")  # the default mode would copy

    def counts(self, documents: Array, terms: Array) -> Array:
        """tf, documents by terms. A term of -1 is in no document."""
        tf = np.zeros((len(terms), len(documents)))
        _counts(self.postings, documents.astype(np.int64), np.argsort(documents), terms.astype(np.int64), tf)
        return tf.T

    @cached_property
    def _forward_starts(self) -> Array:
        return offsets(self.shape_distinct[self.shape_of])

    def write_forward(self, store: StoreWriter) -> None:
        """The forward index: each document's terms in turn. Their tfs stay in the postings."""
        terms = np.empty(len(self.postings.packed), np.uint32)
        _transpose(self.postings, self._forward_starts.copy(), terms)
        store.append("terms", terms)

    def term_counts(self, forward: Array, documents: Array) -> Iterator[dict[str, int]]:
        for position, document in enumerate(documents):
            terms = forward[self._forward_starts[document] : self._forward_starts[document + 1]].astype(
                np.int64
            )
            tf = self.counts(documents[position : position + 1], terms)[0].astype(int)
            yield dict(zip(self.terms.decode(terms), tf.tolist(), strict=True))

    def unpacked(self, first: int, stop: int) -> tuple[Array, Array]:
        """The document and the tf of each posting of the terms from `first` up to `stop`."""
        packed, starts, bits, large_at, large_tf = self.postings
        own = packed[starts[first] : starts[stop]].astype(np.int64)
        tf, large = own & (1 << bits) - 1, slice(*np.searchsorted(large_at, starts[[first, stop]]))
        tf[large_at[large] - starts[first]] = large_tf[large]
        return own >> bits, tf

    def repeats(self) -> tuple[Array, Array, Array]:
        """Each distinct pair of a term and a tf above 1, and how many postings have it."""
        starts, keys, counts = self.postings.starts, [], []
        for first, stop in pieces(starts):
            _, tf = self.unpacked(first, stop)
            terms = np.repeat(np.arange(first, stop), np.diff(starts[first : stop + 1]))
            distinct, count = np.unique((terms << HALF_BITS | tf)[tf > 1], return_counts=True)
            keys.append(distinct)
            counts.append(count)
        return *halves(np.concatenate(keys)), np.concatenate(counts)
