"""Our analysed documents, queries and statistics, so that another implementation can count as we do."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from qlucene.console import progress
from qlucene.errors import QluceneError
from qlucene.index.index import Index
from qlucene.index.preparing import TopicsLike
from qlucene.storage import StrPath, whole_folder

VERSION = 1
STATISTICS, TERMS, DOCUMENTS, QUERIES = FILES = (
    "statistics.json",
    "terms.jsonl",
    "documents.jsonl",
    "queries.jsonl",
)
_BATCH = 2000


@dataclass(frozen=True)
class CollectionCounts:
    """The collection, as the exact models see it. An unknown term has a `cf` and a `df` of 0."""

    cf: Counter[str]
    df: Counter[str]
    tokens: int
    documents: int
    """Those with at least one token."""


def collection_counts(index: Index) -> CollectionCounts:
    terms = index.counts.vocabulary()
    statistics = index.counts.statistics(terms)
    cf, df = (
        Counter(dict(zip(terms, each.tolist(), strict=True))) for each in (statistics.cf, statistics.df)
    )
    return CollectionCounts(cf, df, int(statistics.tokens), statistics.documents)


def _record(name: str, terms: dict[str, Any]) -> dict[str, Any]:
    """With whole weights, `contents` has each term as often as it counts, for tools that split at spaces."""
    if not all(float(weight).is_integer() for weight in terms.values()):
        return {"id": name, "terms": terms}
    counts = Counter({term: int(weight) for term, weight in terms.items()})
    return {"id": name, "length": counts.total(), "terms": counts, "contents": " ".join(counts.elements())}


def _documents(index: Index) -> Iterator[dict[str, Any]]:
    collection = index.counts
    by_id = np.concatenate(
        [first + shard.by_id for first, shard in zip(collection.starts, collection.snapshots, strict=False)]
    )
    with progress("Exporting documents", len(by_id)) as advance:
        for batch in np.array_split(by_id, len(by_id) // _BATCH + 1):
            yield from map(_record, collection.docnos(batch), index.term_counts(batch))
            advance(len(batch))


def _write(path: Path, records: Iterable[dict[str, Any]]) -> None:
    with path.open("wb") as file:
        file.writelines(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE) for record in records)


def _require_replaceable(folder: Path) -> None:
    names = {path.name for path in folder.iterdir()} if folder.is_dir() else set()
    ours = {STATISTICS} <= names <= set(FILES) and b'"qlucene_export"' in (folder / STATISTICS).read_bytes()
    if folder.is_file() or (names and not ours):
        raise QluceneError(f"{folder} is neither empty nor an earlier export; choose another --output")


def export(index: Index, output: StrPath, topics: TopicsLike | None = None) -> None:
    """Write the folder `output`: documents, terms and queries as JSON lines, and the totals."""
    queries = None if topics is None else index.prepare(topics)
    with whole_folder(output) as folder:
        _require_replaceable(Path(output))
        counts = collection_counts(index)
        totals = {"tokens": counts.tokens, "documents": counts.documents, "terms": len(counts.cf)}
        more = {"empty_documents": index.counts.empty, "analysis": asdict(index.analysis)}
        _write(folder / STATISTICS, [{"qlucene_export": VERSION} | totals | more])
        _write(
            folder / TERMS,
            ({"term": term, "cf": cf, "df": counts.df[term]} for term, cf in counts.cf.items()),
        )
        _write(folder / DOCUMENTS, _documents(index))
        if queries is not None:
            _write(folder / QUERIES, map(_record, queries, queries.values()))
