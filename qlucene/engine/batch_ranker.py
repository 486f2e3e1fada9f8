"""Lets the tuned kernel rank features that no snapshot holds, by packing their postings for each batch."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from qlucene.engine.compiled import Postings
from qlucene.engine.ranker import Ranker
from qlucene.engine.snapshot import Snapshot
from qlucene.models import Statistics
from qlucene.models.base import Array
from qlucene.models.queries import Queries
from qlucene.ranking import Top

BATCH_POSTINGS = 8_000_000
"""A batch with more is halved. Packing takes some 50 bytes a posting."""


def _packed(counts: csr_array, bits: int) -> tuple[Postings, Array]:
    """The postings, and the count that each tf in them stands for."""
    if counts.dtype.kind == "i":
        tf, values = counts.data, np.arange(counts.data.max(initial=0) + 1)
    else:
        tf, values = pd.factorize(np.concatenate([[0], counts.data]))
        tf = tf[1:]
    all_ones = (1 << bits) - 1
    packed = counts.indices.astype(np.uint32) << bits | np.minimum(tf, all_ones).astype(np.uint32)
    large = np.flatnonzero(tf >= all_ones)
    arrays = packed, counts.indptr.astype(np.int64), large, tf[large].astype(np.int64)
    for array in arrays:
        array.flags.writeable = False  # as a snapshot's are, so that Numba does not compile the kernel again
    return Postings(*arrays[:2], bits, *arrays[2:]), values


class BatchRanker:
    """`postings` gives some features' counts in the snapshot's documents, and `ranker` ranks a snapshot."""

    def __init__(
        self,
        snapshot: Snapshot,
        postings: Callable[[Array], csr_array],
        ranker: Callable[[Snapshot], Ranker],
    ) -> None:
        self._snapshot, self._postings, self._ranker = snapshot, postings, ranker

    @np.errstate(divide="ignore")  # for features that no query has kept
    def top(self, queries: Queries, statistics: Statistics, hits: int) -> Top:
        if len(queries) > 1 and statistics.df.sum() > BATCH_POSTINGS:
            halves = queries.part(0, len(queries) // 2), queries.part(len(queries) // 2, len(queries))
            own = (statistics.of(np.searchsorted(queries.vocabulary, half.vocabulary)) for half in halves)
            return Top.joined([self.top(*each, hits) for each in zip(halves, own, strict=True)])
        postings, tf_values = _packed(self._postings(queries.vocabulary), self._snapshot.postings.bits)
        numbers = np.where(np.diff(postings.starts) > 0, np.arange(len(queries.vocabulary)), -1)
        ranker = self._ranker(self._snapshot.with_postings(postings, tf_values))
        return ranker.top_of(numbers, (queries.starts, queries.terms, queries.weights), statistics, hits)
