"""The snapshots of an index's shards, seen as one collection with one set of statistics."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from qlucene.engine.counts import Counts, Features
from qlucene.engine.ranker import Ranker
from qlucene.engine.snapshot import Snapshot
from qlucene.engine.snapshot_writer import offsets
from qlucene.errors import QluceneError, require_documents
from qlucene.models import ExactModel, Statistics
from qlucene.models.base import Array
from qlucene.models.estimation import leave_one_out_mu
from qlucene.models.lucene import STORED_LENGTHS
from qlucene.models.queries import Queries
from qlucene.settings import JOINED_TEXT

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def _totals(keys: Sequence[Array], counts: Sequence[Array]) -> tuple[Array, Array]:
    """The distinct keys of all the shards in order, and the sum of the counts of each."""
    distinct, which = np.unique(np.concatenate(keys), axis=0, return_inverse=True)
    return distinct, np.bincount(which.ravel(), np.concatenate(counts), len(distinct))


class TermCounts(Counts):
    """Each shard is a part, which the tuned kernel ranks. `name` is the index's, for messages."""

    def __init__(self, snapshots: Sequence[Snapshot], name: str, may_repeat_ids: bool) -> None:
        self.base, self.snapshots, self._name, self._unchecked = self, snapshots, name, may_repeat_ids
        self.fields = {JOINED_TEXT: 1}

    def __str__(self) -> str:
        return self._name

    def __len__(self) -> int:
        return int(self.starts[-1])

    def check(self) -> None:
        """Refuse shards that are not one collection."""
        if self._unchecked and (docno := self._repeated_id()) is not None:
            raise QluceneError(f"the document id {docno!r} is in more than one shard of {self}")
        self._unchecked = False

    @cached_property
    def starts(self) -> Array:
        """The number of each shard's first document, and then the number of documents."""
        self.check()
        return offsets(np.array([len(snapshot) for snapshot in self.snapshots]))

    @property
    def part_starts(self) -> Array:
        return self.starts

    @cached_property
    def tokens(self) -> float:
        if not (tokens := sum(snapshot.tokens for snapshot in self.snapshots)):
            raise QluceneError(f"every document with a word has been deleted from {self}")
        return tokens

    @cached_property
    def empty(self) -> int:
        return sum(snapshot.empty for snapshot in self.snapshots)

    @cached_property
    def with_tokens(self) -> int:
        return len(self) - self.empty

    @cached_property
    def _opened(self) -> list[Snapshot]:
        return list(self.snapshots)

    def ranker(
        self, part: int, model: ExactModel, statistics: Statistics, prior: Array, reused: bool
    ) -> Ranker:
        return Ranker(self.snapshots[part], model, statistics, prior, reused)

    def statistics(self, features: Features) -> Statistics:
        cf, df = np.zeros(len(features), np.int64), np.zeros(len(features), np.int64)
        for snapshot in self._opened:
            snapshot.add_frequencies(features, cf, df)
        return Statistics(cf, df, self.tokens, self.with_tokens)

    def postings(self, features: Features) -> "csr_array":
        from scipy.sparse import csr_array

        shards = [(snapshot, snapshot.term_numbers(features)) for snapshot in self.snapshots]
        documents, counts, df = (
            [np.empty(0, np.int32)],
            [np.empty(0, np.int64)],
            np.zeros(len(features), np.int64),
        )
        for row in range(len(features)):
            for (snapshot, numbers), first in zip(shards, self.starts, strict=False):
                if (number := numbers[row]) >= 0:
                    holding, tf = snapshot.unpacked(number, number + 1)
                    documents.append(first + holding)
                    counts.append(tf)
                    df[row] += len(holding)
        return csr_array(
            (np.concatenate(counts), np.concatenate(documents), offsets(df)), (len(features), len(self))
        )

    def vocabulary(self) -> list[str]:
        """Every term, in order."""
        each = [snapshot.terms.decode(np.arange(len(snapshot.terms))) for snapshot in self.snapshots]
        return each[0] if len(each) == 1 else sorted(set().union(*each))

    def locate(self, docnos: Sequence[str] | Array) -> Array:
        """Each id's document number, or -1."""
        documents = np.full(len(docnos), -1)
        for snapshot, start in zip(self.snapshots, self.starts, strict=False):
            own = snapshot.locate(docnos)
            documents[own >= 0] = start + own[own >= 0]
        return documents

    def require(self, docnos: Sequence[str] | Array) -> Array:
        """The same, where an unknown id is an error."""
        return require_documents(self._name, docnos, self.locate(docnos))

    def by_shard(self, documents: Array) -> Iterator[tuple[int, Array, Array]]:
        """For each shard with some of these documents: its position, which they are, its numbers for them."""
        shards = np.searchsorted(self.starts, documents, side="right") - 1
        for shard in np.flatnonzero(np.bincount(shards)).tolist():
            which = np.flatnonzero(shards == shard)
            yield shard, which, documents[which] - self.starts[shard]

    def docnos(self, documents: Array) -> Array:
        if len(self._opened) == 1:
            return self._opened[0].docnos(documents)
        docnos = np.empty(len(documents), object)
        for shard, which, local in self.by_shard(documents):
            docnos[which] = self.snapshots[shard].docnos(local)
        return docnos

    def id_keys(self, documents: Array) -> Array:
        """What sorts as the documents' ids do: their ranks or, with several shards, the ids themselves."""
        return self._opened[0].id_rank[documents] if len(self._opened) == 1 else self.docnos(documents)

    def sizes(self, documents: Array) -> Array:
        sizes = np.empty((3, len(documents)), type(self.tokens))
        for shard, which, local in self.by_shard(documents):
            snapshot = self.snapshots[shard]
            own, stored = snapshot.classes.of[local], STORED_LENGTHS[snapshot.norm[local]]
            sizes[:, which] = snapshot.classes.length[own], stored, snapshot.classes.distinct[own]
        return sizes

    def counts(self, documents: Array, features: Features) -> Array:
        tf = np.empty((len(documents), len(features)))
        for shard, which, local in self.by_shard(documents):
            tf[which] = self.snapshots[shard].counts(local, self.snapshots[shard].term_numbers(features))
        return tf

    def own_counts(self, documents: Array, queries: Queries) -> Array:
        """For each entry of `queries.terms`, its counts in its query's row of `documents`."""
        tf = np.zeros((len(queries.terms), documents.shape[1]))
        for snapshot, start in zip(self.snapshots, self.starts, strict=False):
            terms = snapshot.term_numbers(queries.vocabulary)[queries.terms]
            snapshot.fill_counts(documents - start, terms, queries.owners, tf)
        return tf

    def further_evidence(self, features: Features, which: Array, documents: Array) -> dict[str, Array]:
        return {}

    def _repeated_id(self) -> str | None:
        """An id that two shards both hold, if there is one."""
        hashes = [snapshot.ids.hashes() for snapshot in self.snapshots]
        ordered, seen = np.sort(np.concatenate(hashes)), set[str]()
        for snapshot, own in zip(self.snapshots, hashes, strict=True):
            docnos = snapshot.ids.decode(np.flatnonzero(np.isin(own, ordered[1:][np.diff(ordered) == 0])))
            if shared := seen.intersection(docnos):
                return min(shared)
            seen.update(docnos)
        return None

    @cached_property
    def mu(self) -> float:  # type: ignore[override]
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
            *zip(*((s.classes.length, s.class_documents) for s in self.snapshots), strict=True)
        )
        held = lengths > 0
        return leave_one_out_mu(
            distinct[:, 1], distinct[:, 0] / self.tokens, counts, lengths[held], documents[held]
        )
