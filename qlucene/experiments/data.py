"""A dataset from what a program holds. Its parts become files, so that it can be checked and repeated."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from qlucene.errors import QluceneError
from qlucene.formats.datasets.loading import Dataset, checksum, dataset_from_files
from qlucene.formats.fields import Record
from qlucene.formats.memory import InMemory, paths_or_records
from qlucene.index.index import Index
from qlucene.index.preparing import as_topics, checked_weights
from qlucene.query import Terms
from qlucene.run import as_qrels
from qlucene.settings import IndexOptions
from qlucene.storage import StrPath


def _as_json(value: object) -> object:
    """Bytes become an object, which the reader refuses as text. Dates and the like become text."""
    return {} if isinstance(value, bytes) else str(value)


def _stored(kind: str, records: Iterable[Record], folder: Path) -> Path:
    """A file of JSON Lines, named by its checksum, so that the same data finds its index again."""
    folder.mkdir(parents=True, exist_ok=True)
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_NON_STR_KEYS
    with TemporaryDirectory(dir=folder) as scratch:
        with (draft := Path(scratch, kind)).open("wb") as file:
            for number, record in enumerate(records, 1):
                try:
                    file.write(orjson.dumps(record, _as_json, options))
                except orjson.JSONEncodeError as error:
                    raise QluceneError(f"the {kind}, record {number}: {error}") from error
        target = folder / f"{kind}-{(digest := checksum(draft))}.jsonl"
        if not target.exists() or checksum(target) != digest:
            draft.replace(target)
    return target


def _topic_records(topics: Any) -> Iterator[Record]:
    for qid, query in as_topics(topics).items():
        if isinstance(query, str):
            yield {"qid": qid, "query": query}
        else:
            weights = {word: float(weight) for word, weight in checked_weights(qid, query).items()}
            yield {"qid": qid, "terms" if isinstance(query, Terms) else "weights": weights}


def dataset_from_data(
    documents: Any, topics: Any, qrels: Any, folder: StrPath = "indexes", **keys: Any
) -> Dataset:
    """A dataset whose parts are each in memory or in a file. `documents` may be an open `Index`.

    What is in memory is written to `folder/data`. `keys` are as in `load_dataset`, such as `name`.
    """
    data = Path(folder, "data")
    if not isinstance(topics, str | os.PathLike):
        topics = _stored("topics", _topic_records(topics), data)
    if not isinstance(qrels, str | os.PathLike):
        qrels = _stored("qrels", as_qrels(qrels)[["qid", "docno", "label"]].to_dict("records"), data)
    if isinstance(documents, Index):
        if documents.analyzer.given:
            keys.setdefault("options", IndexOptions(documents.analyzer.given))
        return dataset_from_files(index=documents.paths, topics=topics, qrels=qrels, **keys)
    if isinstance(source := paths_or_records(documents), InMemory):
        source = [_stored("documents", (record for _, record in source.records), data)]
        keys.setdefault("name", "data")
    return dataset_from_files(source, topics=topics, qrels=qrels, **keys)
