"""Document priors from a file, as ln P(d). Each sums to 1 over the documents that have tokens."""

import math
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qlucene.console import counted, examples
from qlucene.errors import QluceneError
from qlucene.models.base import Array
from qlucene.settings import Reading
from qlucene.storage import file_states

if TYPE_CHECKING:
    from qlucene.engine.term_counts import TermCounts


@lru_cache(maxsize=1)
def _file_prior(counts: "TermCounts", file: Path, state: tuple[int, ...], reading: Reading) -> Array:
    from qlucene.formats.lists import read_weights

    given = read_weights(file, reading)
    documents, everything = counts.locate(list(given)), np.arange(len(counts))
    if unknown := [docno for docno, document in zip(given, documents.tolist(), strict=True) if document < 0]:
        raise QluceneError(
            f"{file} names {counted(len(unknown), 'document')} that the index lacks: {examples(unknown)}"
        )
    weights = np.full(len(everything), np.nan)
    weights[documents] = list(given.values())
    weights[counts.sizes(everything)[0] == 0] = 0
    if len(missing := everything[np.isnan(weights)]):
        names = examples(counts.docnos(missing[:4]).tolist())
        raise QluceneError(
            f"{file} has no weight for {counted(len(missing), 'document')} of the index: {names}"
        )
    if not weights.any():
        raise QluceneError(f"every weight in {file} is zero")
    weights /= weights.max()
    with np.errstate(divide="ignore"):
        return np.log(weights / math.fsum(weights))


def file_prior(counts: "TermCounts", file: Path, reading: Reading) -> Array:
    """ln P(d) for each of the collection's documents, in proportion to the weights in a file."""
    if not (state := file_states([file]).get(file)):
        raise QluceneError(
            f"unknown prior {str(file)!r}; choose from: none, uniform, length, or a file that exists"
        )
    return _file_prior(counts, file, state, reading)
