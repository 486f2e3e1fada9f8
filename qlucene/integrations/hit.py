"""Hits as a Pyserini script reads them."""

from typing import Any

import numpy as np

from qlucene.jvm.pyserini_objects import Document
from qlucene.jvm.reader import Reader
from qlucene.models.base import Array


class Hit:
    """A document's `docid` and `score`. What Lucene stores of it is read only when asked for."""

    __slots__ = ("_id", "_reader", "docid", "score")

    def __init__(self, docid: str, score: float, reader: Reader) -> None:
        self.docid = self._id = docid  # scripts change `docid`
        self.score = score
        self._reader = reader

    @property
    def lucene_docid(self) -> int:
        return int(self._reader.locate([self._id])[0])

    @property
    def lucene_document(self) -> Any:
        return Document(self._reader, self.lucene_docid).lucene_document()

    def __repr__(self) -> str:
        return f"Hit(docid={self.docid!r}, score={self.score!r})"


def as_anserini_reports(scores: Array) -> Array:
    """One query's scores rounded to four decimals, and the nth in a row of near ties lowered by n millionths.

    Scripts write these to run files, where they keep trec_eval from reordering the ties. Whether a score is
    a near tie depends on how far the one before it was lowered, so the rule is applied until nothing changes.
    """
    rounded = (np.floor(scores * 1e4 + 0.5) / 1e4).astype(np.float32)
    positions, lowered = np.arange(len(scores)), rounded
    while True:
        starts = positions.copy()
        starts[1:] *= lowered[:-1] - rounded[1:] > np.float32(1e-4)
        ties = positions - np.maximum.accumulate(starts)
        before, lowered = lowered, rounded - np.float32(1e-6) * ties.astype(np.float32)
        if np.array_equal(before, lowered):
            return lowered
