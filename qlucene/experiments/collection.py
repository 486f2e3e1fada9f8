"""A dataset made ready for experiments: indexed, checked, and with its queries analysed once."""

import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import xxhash

from qlucene.console import log
from qlucene.errors import QluceneError
from qlucene.evaluation.consistency import Audit, check_collection
from qlucene.evaluation.scores import uses_judgments
from qlucene.formats.datasets.description import flat_options
from qlucene.formats.datasets.loading import Dataset, checksum, load_dataset
from qlucene.formats.documents import paths_of
from qlucene.formats.files import on_disk
from qlucene.index.build import build_index
from qlucene.index.index import Index
from qlucene.models import Model
from qlucene.query import Terms
from qlucene.settings import Analysis
from qlucene.storage import StrPath, locked


@dataclass(frozen=True)
class Setup:
    """How an experiment searches, and where."""

    hits: int = 1000
    partial: bool = False
    """Accept a small part of the judged topics or documents, and average over the topics given."""
    threads: int | None = None
    indexes: StrPath = "indexes"
    """The folder in which indexes are built and found again."""
    client: Any = None
    """A Dask client or a scheduler's address."""

    def __post_init__(self) -> None:
        for flag, value in {"--hits": self.hits, "--threads": self.threads}.items():
            if value is not None and value < 1:
                raise QluceneError(f"{flag} must be 1 or more, not {value}")


@dataclass(frozen=True, eq=False)
class Workload:
    """What every system is asked. It holds no index, so it can travel to a worker."""

    queries: Mapping[str, Terms]
    qrels: pd.DataFrame
    hits: int
    threads: int
    remove_query: bool

    def search(self, index: Index, model: Model) -> pd.DataFrame:
        """Only true relevance feedback is shown the judgments."""
        qrels = self.qrels if uses_judgments(str(model)) else None
        return index.search(
            self.queries, model, self.hits, threads=self.threads, remove_query=self.remove_query, qrels=qrels
        )


@dataclass(frozen=True, eq=False)
class Collection:
    dataset: Dataset
    index: Index
    workload: Workload
    audit: Audit
    checksums: dict[str, str]
    """Of the inputs, as they were when it was opened."""


def digest(value: object) -> str:
    """A checksum of anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value).encode())


def file_name(name: str, taken: Iterable[str] = ()) -> str:
    """A name that any file system and shell takes, and that differs from those `taken` even in lower case."""
    stem = candidate = re.sub(r"[^\w.+=,-]+", "_", name)[:60].strip("._-") or "unnamed"
    lowered, number = {each.lower() for each in taken}, 1
    while candidate.lower() in lowered:
        candidate = f"{stem}-{(number := number + 1)}"
    return candidate


def as_dataset(dataset: Dataset | StrPath) -> Dataset:
    return dataset if isinstance(dataset, Dataset) else load_dataset(dataset)


def require_apart(folder: StrPath, inputs: Iterable[StrPath], advice: str) -> None:
    """Refuse to write a folder that holds an input, or that lies in one and would be read with it."""
    target = Path(folder).resolve()
    for path in (Path(each).resolve() for each in inputs):
        if path.is_relative_to(target) or target.is_relative_to(path):
            raise QluceneError(f"cannot write {folder}, which overlaps {path}; {advice}")


def _given_index(dataset: Dataset, client: Any = None) -> Index:
    analysis = dataset.options.analysis
    named = analysis != Analysis() or dataset.description.keys() & {"language", "stemmer"}
    assert dataset.index is not None
    return Index(dataset.index, analysis if named else None, client=client)


def input_checksums(dataset: Dataset) -> dict[str, str]:
    """A checksum for each part of a dataset: of its files, or where it has none of what was loaded."""
    if dataset.documents is None:
        sums = {"index": _given_index(dataset).fingerprint}
    else:
        sums = {"documents": checksum(dataset.documents)}
    if (tokenizer := dataset.options.analysis.tokenizer) and on_disk(tokenizer):
        sums["tokenizer"] = checksum(tokenizer)
    for part, loaded in {"topics": dataset.topics, "qrels": dataset.qrels.to_dict("list")}.items():
        source = dataset.description.get(part)
        sums[part] = checksum(source) if source and on_disk(source) else digest(loaded)
    return sums


def _index(dataset: Dataset, checksums: dict[str, str], setup: Setup) -> Index:
    """An index is found again only by a key of all that shaped it, so a changed input gets a new one."""
    if dataset.documents is None:
        return _given_index(dataset, setup.client)
    sources = paths_of(dataset.documents)
    # A file's name can decide its format and be a document's id. Lucene cannot open a newer major's index.
    names = [Path(source).name for source in sources if on_disk(source)]
    software = version("qlucene"), version("pyserini").partition(".")[0]
    inputs = checksums["documents"], checksums.get("tokenizer"), names
    key = digest([inputs, flat_options(dataset.options), software])[:16]
    home = Path(setup.indexes)
    path = min(home.glob(f"[!.]*-{key}"), default=home / f"{file_name(dataset.name)}-{key}")
    if not path.exists():
        require_apart(path, sources, "choose another folder for indexes with --indexes")
        with locked(path):
            if not path.exists():  # another process may have built it while this one waited
                log.info("%s: building the index %s", dataset.name, path)
                return build_index(
                    dataset.documents, path, dataset.options, threads=setup.threads, client=setup.client
                )
    log.info("%s: reusing the index %s", dataset.name, path)
    return Index(path, client=setup.client)


def workload_of(dataset: Dataset, index: Index, setup: Setup) -> tuple[Workload, Audit]:
    """A dataset's topics and judgments, checked against this index."""
    audit = check_collection(dataset.name, index, dataset.topics, dataset.qrels, setup.partial)
    qrels = dataset.qrels[dataset.qrels["qid"].isin(list(dataset.topics))] if setup.partial else dataset.qrels
    queries = index.prepare(dataset.topics)
    return Workload(queries, qrels, setup.hits, setup.threads or 1, dataset.remove_query), audit


def open_collection(dataset: Dataset, setup: Setup) -> Collection:
    """Build or reuse the dataset's index, and check that its topics and judgments belong to it."""
    checksums = input_checksums(dataset)
    index = _index(dataset, checksums, setup)
    return Collection(dataset, index, *workload_of(dataset, index, setup), checksums)
