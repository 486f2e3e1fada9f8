"""Document priors, ln P(d). Each sums to 1 over the documents that have tokens."""

import math
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from qlucene.console import counted, examples
from qlucene.errors import QluceneError
from qlucene.models import LanguageModel, Model, Statistics
from qlucene.models.base import Array

if TYPE_CHECKING:
    from qlucene.engine.counts import Collection


def prior_file(model: Model) -> Path | None:
    is_file = isinstance(model, LanguageModel) and model.prior not in ("none", "uniform", "length")
    return Path(model.parameters()["prior"]) if is_file else None


def file_state(file: Path | None) -> tuple[int, ...]:
    """Changes when the file does."""
    if file is None:
        return ()
    if not file.is_file():
        raise QluceneError(
            f"unknown prior {str(file)!r}; choose from: none, uniform, length, or a file that exists"
        )
    status = file.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def length_prior(model: Model, lengths: Array, statistics: Statistics) -> Array:
    """ln P(d) of documents with these lengths, for any prior but a file."""
    kind = model.prior if isinstance(model, LanguageModel) else "none"
    if kind == "length":
        return np.log(np.maximum(lengths, 1) / statistics.tokens)
    return np.full(len(lengths), -math.log(statistics.documents) if kind == "uniform" else 0.0)


@lru_cache(maxsize=1)
def _file_prior(collection: "Collection", file: Path, state: tuple[int, ...]) -> Array:
    from qlucene.formats.lists import read_weights

    given = read_weights(file)
    documents, everything = collection.locate(list(given)), np.arange(collection.starts[-1])
    if unknown := [docno for docno, document in zip(given, documents.tolist(), strict=True) if document < 0]:
        raise QluceneError(
            f"{file} names {counted(len(unknown), 'document')} that the index lacks: {examples(unknown)}"
        )
    weights = np.full(len(everything), np.nan)
    weights[documents] = list(given.values())
    weights[collection.sizes(everything)[0] == 0] = 0
    if len(missing := everything[np.isnan(weights)]):
        names = examples(collection.docnos(missing[:4]).tolist())
        raise QluceneError(
            f"{file} has no weight for {counted(len(missing), 'document')} of the index: {names}"
        )
    if not weights.any():
        raise QluceneError(f"every weight in {file} is zero")
    weights /= weights.max()
    with np.errstate(divide="ignore"):
        return np.log(weights / math.fsum(weights))


def file_prior(collection: "Collection", file: Path) -> Array:
    """ln P(d) for each of the collection's documents, in proportion to the weights in a file."""
    return _file_prior(collection, file, file_state(file))
