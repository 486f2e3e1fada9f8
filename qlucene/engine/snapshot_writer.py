"""Turns an index's export (see `jvm.export`) into a snapshot's arrays, a bounded piece at a time."""

from collections.abc import Iterator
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


def _live_postings(file: Path, df: Array, live: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Pieces of whole terms: each term's number of live postings, then their documents and tfs."""
    starts, deletions = offsets(df), not live.all()
    with file.open("rb") as source:
        for first, stop in pieces(starts):
            pairs = np.fromfile(source, "<i4", 2 * (starts[stop] - starts[first])).reshape(-1, 2)
            sizes = df[first:stop]
            if deletions:
                kept = live[pairs[:, 0]]
                pairs, sizes = pairs[kept], np.diff(offsets(kept)[offsets(sizes)])
            yield sizes, pairs[:, 0], pairs[:, 1]


def _write_strings(store: StoreWriter, name: str, file: Path, sizes: Array, kept: Array) -> None:
    text = np.fromfile(file, np.uint8)
    store.append(f"{name}_text", text if kept.all() else text[np.repeat(kept, sizes)])
    store.append(f"{name}_starts", offsets(sizes[kept]))


def _write_ids(export: Path, store: StoreWriter, live: Array) -> Array:
    """Returns Lucene's numbers of the live documents, in the order of their ids."""
    sizes, df = _pairs(export / "id.sizes").T
    counts, documents, _ = map(
        np.concatenate, zip(*_live_postings(export / "id.pairs", df, live), strict=True)
    )
    if len(repeated := np.flatnonzero(counts > 1)):
        start = offsets(sizes)[repeated[0]]
        docno = (export / "id.text").read_bytes()[start : start + sizes[repeated[0]]].decode()
        raise QluceneError(
            f"the document id {docno!r} is repeated; index with --keep-first to keep the first, "
            "or search by a lucene-* model"
        )
    if len(documents) != live.sum():
        raise QluceneError("some documents have no `id` field, so this is not an Anserini index")
    _write_strings(store, "id", export / "id.text", sizes, counts > 0)
    return documents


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


def _append_postings(
    store: StoreWriter, df: Array, documents: Array, tf: Array, bits: int, written: int
) -> None:
    """Sort and pack some whole terms' postings, as `Postings` describes. `written` came before them."""
    all_ones = (1 << bits) - 1
    keys = np.repeat(np.arange(len(df)) << HALF_BITS, df)  # the term above, the packed posting below
    keys |= documents << bits | np.minimum(tf, all_ones).astype(np.uint32)
    large = np.flatnonzero(tf >= all_ones)
    large = large[np.argsort(keys[large])]
    large_keys = keys[large]
    keys.sort()
    store.append("postings", keys.astype(np.uint32))
    store.append("large_at", written + np.searchsorted(keys, large_keys))
    store.append("large_tf", tf[large].astype(np.int64))
    store.append("cf", np.add.reduceat(tf, offsets(df)[:-1], dtype=np.int64))


def write_snapshot(export: Path, store: StoreWriter) -> None:
    """The arrays that `Snapshot` describes. The postings are read twice: to size documents, then to pack."""
    norms, live = _pairs(export / "documents").T
    live = live.astype(bool)
    if len(live) > limits.SHARD_DOCUMENTS:
        raise QluceneError(f"one index holds at most {limits.SHARD_DOCUMENTS:,} documents; use --shards")
    by_id = _write_ids(export, store, live)
    term_bytes, df = _pairs(export / "contents.sizes").T
    with progress("Building the snapshot", 2 * int(df.sum())) as advance:
        sizes = np.zeros(len(live), np.int64)
        for _, documents, tf in _live_postings(export / "contents.pairs", df, live):
            np.add.at(sizes, documents, tf.astype(np.int64) << HALF_BITS | 1)
            advance(len(tf))
        renumbered = _write_documents(store, by_id, sizes, norms)
        bits, written, live_df = tf_bits(len(by_id)), 0, []
        for counts, documents, tf in _live_postings(export / "contents.pairs", df, live):
            _append_postings(store, counts[counts > 0], renumbered[documents], tf, bits, written)
            live_df.append(counts)
            written += len(tf)
            advance(len(tf))
    df = np.concatenate(live_df)
    store.append("starts", offsets(df[df > 0]))
    _write_strings(store, "term", export / "contents.text", term_bytes, df > 0)
