"""The snapshots of an index's shards, seen as one collection with one set of statistics."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from qlucene.engine.snapshot import Snapshot
from qlucene.engine.snapshot_writer import offsets
from qlucene.models import Statistics
from qlucene.models.base import Array
from qlucene.models.estimation import leave_one_out_mu
from qlucene.models.lucene import STORED_LENGTHS


def _totals(keys: Sequence[Array], counts: Sequence[Array]) -> tuple[Array, Array]:
    """The distinct keys of all the shards in order, and the sum of the counts of each."""
    distinct, which = np.unique(np.concatenate(keys), axis=0, return_inverse=True)
    return distinct, np.bincount(which.ravel(), np.concatenate(counts), len(distinct))


class Collection:
    """Documents are numbered through the shards in turn."""

    def __init__(self, snapshots: Sequence[Snapshot]) -> None:
        self.snapshots = snapshots
        self.starts = offsets(np.array([len(snapshot) for snapshot in snapshots]))
        self.tokens = sum(snapshot.tokens for snapshot in snapshots)
        self.empty = sum(snapshot.empty for snapshot in snapshots)
        self.with_tokens = int(self.starts[-1]) - self.empty

    def statistics(self, terms: Sequence[str] | Array) -> Statistics:
        cf, df = np.zeros((2, len(terms)), np.int64)
        for snapshot in self.snapshots:
            numbers = snapshot.term_numbers(terms)
            held = numbers >= 0
            cf[held] += snapshot.cf[numbers[held]]
            df[held] += snapshot.df(numbers[held])
        return Statistics(cf, df, self.tokens, self.with_tokens)

    def vocabulary(self) -> list[str]:
        """Every term, in order."""
        each = [snapshot.terms.decode(np.arange(len(snapshot.terms))) for snapshot in self.snapshots]
        return each[0] if len(each) == 1 else sorted(set().union(*each))

    def locate(self, docnos: Sequence[str] | Array) -> Array:
        """Each id's document number, or -1."""
        documents = np.full(len(docnos), -1)
        for snapshot, start in zip(self.snapshots, self.starts, strict=False):
            ranks = snapshot.ids.find(docnos)
            documents[ranks >= 0] = start + snapshot.by_id[ranks[ranks >= 0]]
        return documents

    def by_shard(self, documents: Array) -> Iterator[tuple[int, Array, Array]]:
        """For each shard with some of these documents: its position, which they are, its numbers for them."""
        shards = np.searchsorted(self.starts, documents, side="right") - 1
        for shard in np.flatnonzero(np.bincount(shards)).tolist():
            which = np.flatnonzero(shards == shard)
            yield shard, which, documents[which] - self.starts[shard]

    def docnos(self, documents: Array, out: Array | None = None) -> Array:
        if len(self.snapshots) == 1:
            return self.snapshots[0].docnos(documents, out)
        docnos = np.empty(len(documents), object) if out is None else out
        for shard, which, local in self.by_shard(documents):
            docnos[which] = self.snapshots[shard].docnos(local)
        return docnos

    def sizes(self, documents: Array) -> Array:
        """Three rows: the documents' lengths, the lengths that Lucene stores, their numbers of terms."""
        sizes = np.empty((3, len(documents)), np.int64)
        for shard, which, local in self.by_shard(documents):
            snapshot = self.snapshots[shard]
            shapes, stored = snapshot.shape_of[local], STORED_LENGTHS[snapshot.norm[local]]
            sizes[:, which] = snapshot.shape_length[shapes], stored, snapshot.shape_distinct[shapes]
        return sizes

    def counts(self, documents: Array, terms: Array) -> Array:
        """tf, documents by terms."""
        tf = np.empty((len(documents), len(terms)))
        for shard, which, local in self.by_shard(documents):
            tf[which] = self.snapshots[shard].counts(local, self.snapshots[shard].term_numbers(terms))
        return tf

    def repeated_id(self) -> str | None:
        """An id that two shards both hold, if there is one."""
        hashes = np.concatenate([snapshot.ids.hashes() for snapshot in self.snapshots])
        ordered = np.sort(hashes)
        seen: set[str] = set()
        for shard, _, ranks in self.by_shard(
            np.flatnonzero(np.isin(hashes, ordered[1:][np.diff(ordered) == 0]))
        ):
            docnos = self.snapshots[shard].ids.decode(ranks)
            if shared := seen.intersection(docnos):
                return min(shared)
            seen.update(docnos)
        return None

    @cached_property
    def mu(self) -> float:
        """The leave-one-out estimate, from sums that do not depend on how the documents are sharded."""
        pairs, postings = [], []
        for snapshot in self.snapshots:
            terms, tf, count = snapshot.repeats()
            cf = (
                snapshot.cf[terms]
                if len(self.snapshots) == 1
                else self.statistics(snapshot.terms.decode(terms)).cf
            )
            pairs.append(np.column_stack([cf, tf]))
            postings.append(count)
        distinct, counts = _totals(pairs, postings)
        lengths, documents = _totals(
            *zip(*((s.shape_length, s.shape_documents) for s in self.snapshots), strict=True)
        )
        held = lengths > 0
        return leave_one_out_mu(
            distinct[:, 1], distinct[:, 0] / self.tokens, counts, lengths[held], documents[held]
        )
