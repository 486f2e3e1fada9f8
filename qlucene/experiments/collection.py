"""A dataset made ready for experiments: indexed, checked, and with its queries analysed once."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd
import xxhash

from qlucene.console import counted, log
from qlucene.errors import QluceneError
from qlucene.evaluation.consistency import Audit, check_collection
from qlucene.evaluation.scores import uses_judgments
from qlucene.experiments.naming import file_name
from qlucene.formats.datasets.conventions import SELF_HITS
from qlucene.formats.datasets.description import BUILDING_KEYS, flat_options
from qlucene.formats.datasets.language import warn_unless_english
from qlucene.formats.datasets.loading import Dataset, checksum, is_pipe, load_dataset
from qlucene.formats.documents import paths_of
from qlucene.formats.files import on_disk
from qlucene.index.build import build_index, input_states
from qlucene.index.index import Index
from qlucene.models import Model
from qlucene.query import Terms
from qlucene.settings import Analysis
from qlucene.storage import StrPath, locked, protect_inputs

_INDEX_KEYS = {*asdict(Analysis()), *BUILDING_KEYS, "encoding", "keep_first"}
"""The options that shape an index, as against those that say how topics, qrels and runs are read."""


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
    remove_query: Any
    """Whether to drop self-hits, or the set of the topics that lose theirs."""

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

    def conventions(self, own_measures: bool = True) -> list[str]:
        """Those of its dataset, and how many self-hits are dropped."""
        return self.dataset.conventions(own_measures) + _self_hits_note(self.index, self.workload)


def digest(value: object) -> str:
    """A checksum of anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value).encode())


def as_dataset(dataset: Dataset | StrPath) -> Dataset:
    return dataset if isinstance(dataset, Dataset) else load_dataset(dataset)


def _with_own_document(index: Index, topics: Iterable[str]) -> list[str]:
    """The topics whose id is also a document's."""
    ids = list(topics)
    return list(compress(ids, index.contains(ids)))


def _copied_topics(dataset: Dataset, index: Index) -> frozenset[str]:
    """The topics that are documents too: under their id, with their text, and not judged to answer them."""
    qrels, texts, copied = dataset.qrels, dataset.texts(), []
    answers = set(qrels["qid"][(qrels["qid"] == qrels["docno"]) & (qrels["label"] > 0)])
    for qid in _with_own_document(index, (qid for qid in texts if texts[qid].strip() and qid not in answers)):
        if (text := index.text(qid)) is None:
            raise QluceneError(
                f"{dataset.name}: the document {qid!r} has a topic's id, and the index stores no text to "
                "show whether it is that topic; give --remove-query to drop such hits, or --keep-query"
            )
        if " ".join(texts[qid].split()) in " ".join(text.split()):
            copied.append(qid)
    return frozenset(copied)


def _self_hits_note(index: Index, workload: Workload) -> list[str]:
    dropped = workload.remove_query
    topics = _with_own_document(index, workload.queries) if dropped is True else dropped
    return [f"{SELF_HITS} for {counted(len(topics), 'topic')}."] if topics else []


def _given_index(dataset: Dataset, client: Any = None) -> Index:
    analysis = dataset.options.analysis
    named = not analysis.leaves_language_open
    assert dataset.index is not None
    return Index(dataset.index, analysis if named else None, client=client)


def input_checksums(dataset: Dataset) -> dict[str, str]:
    """A checksum for each part of a dataset: of its files, or where it has none of what was loaded."""
    if dataset.documents is None:
        sums = {"index": _given_index(dataset).fingerprint}
    else:
        sums = {"documents": checksum(dataset.documents, dataset.options.reading)}
    if (tokenizer := dataset.options.analysis.tokenizer) and on_disk(tokenizer):
        sums["tokenizer"] = checksum(tokenizer)
    for part, loaded in {"topics": dataset.topics, "qrels": dataset.qrels.to_dict("list")}.items():
        source = dataset.description.get(part, "")
        is_stored = source and on_disk(source) and not is_pipe(source)
        sums[part] = checksum(source) if is_stored else digest(loaded)
    return sums


def _index(dataset: Dataset, setup: Setup) -> tuple[Index, dict[str, str]]:
    """With the inputs' checksums. An index is found again only by a key of all that shaped it."""
    if dataset.documents is None:
        return _given_index(dataset, setup.client), input_checksums(dataset)
    sources = paths_of(dataset.documents)
    states = input_states(sources)  # before the checksum, so that the index is of the files that it is of
    checksums = input_checksums(dataset)
    # A file's name can decide its format and be a document's id. Lucene cannot open a newer major's index.
    names = [Path(source).name for source in sources if on_disk(source)]
    software = version("qlucene"), version("pyserini").partition(".")[0]
    inputs = checksums["documents"], checksums.get("tokenizer"), names
    shaping = {key: value for key, value in flat_options(dataset.options).items() if key in _INDEX_KEYS}
    key = digest([inputs, shaping, software])[:16]
    home = Path(setup.indexes)
    path = min(home.glob(f"[!.]*-{key}"), default=home / f"{file_name(dataset.name)}-{key}")
    if not path.exists():
        protect_inputs(path, sources)
        # A copy has every setting named, so that the build takes the language that is in the key.
        options = replace(dataset.options, analysis=replace(dataset.options.analysis))
        with locked(path):
            if not path.exists():  # another process may have built it while this one waited
                log.info("%s: building the index %s", dataset.name, path)
                built = build_index(
                    sources, path, options, threads=setup.threads, client=setup.client, states=states
                )
                return built, checksums
    log.info("%s: reusing the index %s", dataset.name, path)
    return Index(path, client=setup.client), checksums


def workload_of(dataset: Dataset, index: Index, setup: Setup) -> tuple[Workload, Audit]:
    """A dataset's topics and judgments, checked against this index."""
    audit = check_collection(dataset.name, index, dataset.topics, dataset.qrels, setup.partial)
    qrels = dataset.qrels[dataset.qrels["qid"].isin(list(dataset.topics))] if setup.partial else dataset.qrels
    queries = index.prepare(dataset.topics)
    remove_query = dataset.remove_query or (dataset.drops_copies and _copied_topics(dataset, index)) or False
    workload = Workload(queries, qrels, setup.hits, setup.threads or 1, remove_query)
    for note in _self_hits_note(index, workload):
        log.info("%s: %s", dataset.name, note)
    return workload, audit


def open_collection(dataset: Dataset, setup: Setup) -> Collection:
    """Build or reuse the dataset's index, and check that its topics and judgments belong to it."""
    index, checksums = _index(dataset, setup)
    if dataset.documents and dataset.options.analysis.leaves_language_open:
        texts = index.reader.sample_texts.values() or dataset.texts().values()
        warn_unless_english(f"the texts of {dataset.name}", texts)
    return Collection(dataset, index, *workload_of(dataset, index, setup), checksums)
