"""A whole collection's terms and documents in orders that no sharding changes."""

import numpy as np
from scipy.sparse import csr_array, vstack

from qlucene.engine.snapshot_writer import pieces
from qlucene.engine.sparse_rows import Rows
from qlucene.engine.term_counts import TermCounts
from qlucene.models.base import Array


def vocabulary_numbers(counts: TermCounts) -> list[Array]:
    """For each shard, the place of each of its terms in the collection's vocabulary."""
    if len(counts.snapshots) == 1:
        return [np.arange(len(counts.snapshots[0].terms), dtype=np.uint32)]
    terms = counts.vocabulary()
    return [np.flatnonzero(each.terms.find(terms) >= 0).astype(np.uint32) for each in counts.snapshots]


def count_matrix(counts: TermCounts) -> csr_array:
    """Every count: documents by the terms of the vocabulary."""
    numbers = vocabulary_numbers(counts)
    width, shards = 1 + max(int(own.max(initial=0)) for own in numbers), []
    for snapshot, own in zip(counts.snapshots, numbers, strict=True):
        starts = snapshot.postings.starts
        parts = ([each.astype(np.int32) for each in snapshot.unpacked(*piece)] for piece in pieces(starts))
        documents, tf = map(np.concatenate, zip(*parts, strict=True))
        local = Rows.of(Rows(starts, documents, tf).matrix(len(snapshot)).T.tocsr())
        shards.append(local._replace(columns=own[local.columns]).matrix(width))
    return vstack(shards, format="csr")


def in_id_order(counts: TermCounts) -> Array:
    """Every document's number."""
    if len(counts.snapshots) == 1:
        return counts.snapshots[0].by_id
    return np.argsort(counts.docnos(np.arange(len(counts))), kind="stable")
