"""One index as memory-mapped arrays, with exact lengths and without its deleted documents."""

import threading
from collections.abc import Sequence
from copy import copy
from functools import cached_property
from itertools import repeat
from typing import Self

import numpy as np

from qlucene.engine.compiled import Postings
from qlucene.engine.lookup import look_up
from qlucene.engine.size_classes import SizeClasses
from qlucene.engine.snapshot_writer import HALF_BITS, halves, pieces, tf_bits
from qlucene.engine.strings import Strings
from qlucene.models.base import Array

_MANY_HITS, _MOST_IN_DICT = 10_000, 250_000


class Snapshot:
    """Documents are numbered by length, then by their number of distinct terms, then by id.

    So each of its size `classes` is a range of numbers, unless it has weighted fields.
    """

    def __init__(self, arrays: dict[str, Array], by_size: bool = True) -> None:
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
        self._docnos: Array | None = None
        self._docnos_asked, self._located, self._size = 0, 0, len(self.ids)
        self.by_thread = threading.local()  # for the kernels' scratch
        self.cf = arrays["cf"]
        self.id_rank, self.by_id = arrays["id_rank"], arrays["by_id"]  # document to id's number, and back
        self.norm = arrays["norm"]  # Lucene's length byte
        self.classes = SizeClasses(
            arrays["shape_of"], arrays["shape_length"], arrays["shape_distinct"], by_size
        )
        self.class_documents = arrays["shape_documents"]
        self.tokens = (self.classes.length @ self.class_documents).item()
        self.empty = int(self.class_documents[self.classes.length == 0].sum())
        self.leading_empty = self.empty  # how many of them come before every other document

    def __len__(self) -> int:
        return self._size

    @cached_property
    def tf_values(self) -> Array:
        """The count that each tf in the postings stands for."""
        return np.arange(self.classes.length[-1] + 1)

    def with_postings(self, postings: Postings, tf_values: Array) -> Self:
        """The same documents with other features for terms. They have no names, so only numbers find them."""
        other = copy(self)
        other.postings, other.tf_values = postings, tf_values
        del other.terms, other._numbers
        return other

    def df(self, terms: Array) -> Array:
        return self.postings.starts[1:][terms] - self.postings.starts[terms]

    def term_numbers(self, terms: Sequence[str] | Array) -> Array:
        """Each term's number, or -1. A search asks several times, so the terms found are remembered."""
        known, terms = self._numbers, terms.tolist() if isinstance(terms, np.ndarray) else terms
        if new := [term for term in terms if term not in known]:
            known.update(
                pair for pair in zip(new, self.terms.find(new).tolist(), strict=True) if pair[1] >= 0
            )
        return np.fromiter(map(known.get, terms, repeat(-1)), np.int64, len(terms))

    def add_frequencies(self, terms: Sequence[str] | Array, cf: Array, df: Array) -> None:
        numbers = self.term_numbers(terms)
        held = numbers >= 0
        cf[held] += self.cf[numbers := numbers[held]]
        df[held] += self.df(numbers)

    def _decoded(self, documents: Array) -> Array:
        return self.ids.as_array(self.id_rank[documents])

    def docnos(self, documents: Array) -> Array:
        """The documents' ids as an object array. Once many have been asked for, all are decoded and kept."""
        self._docnos_asked += len(documents)
        if self._docnos_asked < 2 * len(self):
            return self._decoded(documents)
        if self._docnos is None:
            self._docnos = self._decoded(np.arange(len(self)))
        if len(documents) < _MANY_HITS:
            return self._docnos.take(documents)
        from pandas.api.extensions import take  # twice as quick as NumPy's, once it has started

        return take(self._docnos, documents, allow_fill=True)

    def locate(self, docnos: Sequence[str] | Array) -> Array:
        """Each id's document, or -1. In a small snapshot, many look-ups make a dict worth its memory."""
        self._located += len(docnos)
        if self._located > len(self) and len(self) <= _MOST_IN_DICT:
            return np.fromiter(map(self._document_of.get, docnos, repeat(-1)), np.int64, len(docnos))
        documents = self.ids.find(docnos)
        documents[documents >= 0] = self.by_id[documents[documents >= 0]]
        return documents

    @cached_property
    def _document_of(self) -> dict[str, int]:
        return {docno: number for number, docno in enumerate(self._decoded(np.arange(len(self))).tolist())}

    def counts(self, documents: Array, terms: Array) -> Array:
        """tf, documents by terms. A term of -1 is in no document."""
        tf = np.zeros((len(terms), len(documents)))
        self.fill_counts(documents[None], terms, np.zeros(len(terms), np.int64), tf)
        return tf.T

    def fill_counts(self, documents: Array, terms: Array, owners: Array, tf: Array) -> None:
        """The same with a row of `documents` for each term. A number outside the snapshot has no term."""
        if (spread := getattr(self.by_thread, "spread", None)) is None:
            spread = self.by_thread.spread = np.zeros(len(self), np.uint32)
        places = np.empty(documents.shape[1], np.int64)
        look_up(self.postings, documents.astype(np.int64), terms.astype(np.int64), owners, spread, places, tf)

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
