"""Turns an index's export (see `jvm.export`) into a snapshot's arrays, a bounded piece at a time."""

from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np

from qlucene import limits
from qlucene.console import progress
from qlucene.engine.store import StoreWriter
from qlucene.errors import QluceneError
from qlucene.models.base import Array

PIECE = 1 << 21  # postings
POSTING_BITS, MAX_TF_BITS = 32, 16
HALF_BITS = 32  # two numbers that sort as a pair are kept as the halves of one int64


def tf_bits(documents: int) -> int:
    """How many low bits of a posting hold its tf; the document's number takes the rest."""
    return min(POSTING_BITS - (documents - 1).bit_length(), MAX_TF_BITS)


def halves(pairs: Array) -> tuple[Array, Array]:
    return pairs >> HALF_BITS, pairs & (1 << HALF_BITS) - 1


def offsets(sizes: Array) -> Array:
    """Where each of some items starts when they are laid end to end, and then where the last one ends."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def pieces(starts: Array) -> Iterator[tuple[int, int]]:
    """Ranges of terms with about PIECE postings each, given where each term's start; at least one range."""
    cuts = np.unique([*np.searchsorted(starts, np.arange(PIECE, starts[-1], PIECE)), len(starts) - 1])
    return pairwise([0, *cuts.tolist()])


def _pairs(file: Path) -> Array:
    return np.fromfile(file, "<i4").reshape(-1, 2)


class ExportedField:
    """One field of an export. A pair is a document with a tf or, in an export of positions, a position."""

    def __init__(self, export: Path, name: str = "field") -> None:
        self._files = {part: export / f"{name}.{part}" for part in ("text", "sizes", "pairs")}
        self._term_bytes, self.sizes = _pairs(self._files["sizes"]).T
        self.norms, live = _pairs(export / "documents").T
        self.live = live.astype(bool)

    def pieces(self) -> Iterator[tuple[Array, Array, Array]]:
        """Pieces of whole terms: each term's number of live pairs, then their documents and their values."""
        starts, deletions = offsets(self.sizes), not self.live.all()
        with self._files["pairs"].open("rb") as source:
            for first, stop in pieces(starts):
                pairs = np.fromfile(source, "<i4", 2 * (starts[stop] - starts[first])).reshape(-1, 2)
                sizes = self.sizes[first:stop]
                if deletions:
                    kept = self.live[pairs[:, 0]]
                    pairs, sizes = pairs[kept], np.diff(offsets(kept)[offsets(sizes)])
                yield sizes, pairs[:, 0], pairs[:, 1]

    def term(self, number: int) -> str:
        first, stop = offsets(self._term_bytes)[number : number + 2]
        return self._files["text"].read_bytes()[first:stop].decode()

    def write_terms(self, store: StoreWriter, name: str, kept: Array) -> None:
        text = np.fromfile(self._files["text"], np.uint8)
        store.append(f"{name}_text", text if kept.all() else text[np.repeat(kept, self._term_bytes)])
        store.append(f"{name}_starts", offsets(self._term_bytes[kept]))


def documents_by_id(ids: ExportedField) -> tuple[Array, Array]:
    """Lucene's numbers of the live documents in the order of their ids, and whether each id is live."""
    counts, documents, _ = map(np.concatenate, zip(*ids.pieces(), strict=True))
    if len(repeated := np.flatnonzero(counts > 1)):
        raise QluceneError(
            f"the document id {ids.term(repeated[0])!r} is repeated; index with --keep-first to keep the "
            "first, or search by a lucene-* model"
        )
    if len(documents) != ids.live.sum():
        raise QluceneError("some documents have no `id` field, so this is not an Anserini index")
    return documents, counts > 0


def renumbering(export: Path, by_id: Array) -> Array:
    """A snapshot's number for each of Lucene's documents, or -1, given the snapshot's `by_id`."""
    ids = ExportedField(export, "id")
    numbers = np.full(len(ids.live), -1)
    numbers[documents_by_id(ids)[0]] = by_id
    return numbers


def _write_documents(store: StoreWriter, by_id: Array, sizes: Array, norms: Array) -> Array:
    """Number the documents by size and then by id. Returns our number for each of Lucene's.

    `sizes` has a document's length in its high half, and its number of distinct terms in its low half.
    """
    id_rank = np.argsort(sizes[by_id], kind="stable").astype(np.uint32)
    lucene_number = by_id[id_rank]
    renumbered = np.zeros(len(sizes), np.uint32)
    renumbered[lucene_number] = np.arange(len(by_id))
    classes, size_class = np.unique(sizes[lucene_number], return_inverse=True)
    length, distinct = halves(classes)
    store.append("shape_of", size_class.astype(np.uint32))
    store.append("shape_length", length)
    store.append("shape_distinct", distinct)
    store.append("shape_documents", np.bincount(size_class))
    store.append("norm", norms[lucene_number].astype(np.uint8))
    store.append("id_rank", id_rank)
    store.append("by_id", renumbered[by_id])
    return renumbered


def append_postings(store: StoreWriter, df: Array, documents: Array, tf: Array, bits: int) -> None:
    """Sort and pack the postings of some whole terms, as `Postings` describes."""
    all_ones = (1 << bits) - 1
    keys = np.repeat(np.arange(len(df)) << HALF_BITS, df)  # the term above, the packed posting below
    keys |= documents << bits | np.minimum(tf, all_ones).astype(np.uint32)
    large = np.flatnonzero(tf >= all_ones)
    large = large[np.argsort(keys[large])]
    large_keys = keys[large]
    keys.sort()
    store.append("large_at", store.size("postings") + np.searchsorted(keys, large_keys))
    store.append("large_tf", tf[large].astype(np.int64))
    store.append("postings", keys.astype(np.uint32))


def measured(field: ExportedField, advance: Callable[[int], None]) -> Array:
    """For each of Lucene's documents: its length in the high half, its number of terms in the low half."""
    sizes = np.zeros(len(field.live), np.int64)
    for _, documents, tf in field.pieces():
        np.add.at(sizes, documents, tf.astype(np.int64) << HALF_BITS | 1)
        advance(len(tf))
    return sizes


def write_terms(
    store: StoreWriter, field: ExportedField, renumbered: Array, bits: int, advance: Callable[[int], None]
) -> None:
    """The terms that a live document has, with their postings and their cf."""
    live_df = []
    for counts, documents, tf in field.pieces():
        df = counts[counts > 0]
        append_postings(store, df, renumbered[documents], tf, bits)
        store.append("cf", np.add.reduceat(tf, offsets(df)[:-1], dtype=np.int64))
        live_df.append(counts)
        advance(len(tf))
    df = np.concatenate(live_df)
    store.append("starts", offsets(df[df > 0]))
    field.write_terms(store, "term", df > 0)


def write_snapshot(export: Path, store: StoreWriter) -> None:
    """The arrays that `Snapshot` describes. The postings are read twice: to size documents, then to pack."""
    ids, contents = ExportedField(export, "id"), ExportedField(export)
    if len(ids.live) > limits.SHARD_DOCUMENTS:
        raise QluceneError(f"one index holds at most {limits.SHARD_DOCUMENTS:,} documents; use --shards")
    by_id, live_ids = documents_by_id(ids)
    ids.write_terms(store, "id", live_ids)
    with progress("Building the snapshot", 2 * int(contents.sizes.sum())) as advance:
        renumbered = _write_documents(store, by_id, measured(contents, advance), contents.norms)
        write_terms(store, contents, renumbered, tf_bits(len(by_id)), advance)
