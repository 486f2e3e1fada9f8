"""A dataset made ready for experiments: indexed, checked, and with its queries analysed once."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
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
from qlucene.experiments.naming import file_name, numbered
from qlucene.formats.datasets.conventions import SELF_HITS
from qlucene.formats.datasets.description import BUILDING_KEYS, flat_options
from qlucene.formats.datasets.language import warn_unless_english
from qlucene.formats.datasets.loading import Dataset, checksum, is_pipe, load_dataset
from qlucene.formats.documents import paths_of
from qlucene.formats.files import on_disk
from qlucene.index.build import build_index, input_states
from qlucene.index.index import Index
from qlucene.pipeline.request import Request
from qlucene.pipeline.stage import Stage
from qlucene.settings import Analysis
from qlucene.storage import StrPath, locked, protect_inputs
from qlucene.workers import available_cores

_INDEX_KEYS = {*asdict(Analysis()), *BUILDING_KEYS, "encoding", "keep_first"}
"""The options that shape an index, as against those that say how topics, qrels and runs are read."""


@dataclass(frozen=True)
class Setup:
    """How an experiment searches, and where."""

    hits: int = 1000
    partial: bool = False
    """Accept a small part of the judged topics or documents, and average over the topics given."""
    threads: int | None = None
    """None for one on each core."""
    indexes: StrPath = "indexes"
    """The folder in which indexes are built and found again."""
    client: Any = None
    """A Dask client or a scheduler's address."""

    def __post_init__(self) -> None:
        for flag, value in {"--hits": self.hits, "--threads": self.threads}.items():
            if value is not None and value < 1:
                raise QluceneError(f"{flag} must be 1 or more, not {value}")


@dataclass(frozen=True, eq=False)
class Collection:
    dataset: Dataset
    index: Index
    request: Request
    """What every system is asked."""
    audit: Audit
    checksums: dict[str, str]
    """Of the inputs, as they were when it was opened."""

    @property
    def qrels(self) -> pd.DataFrame:
        """The judgments that count."""
        return self.request.qrels

    def conventions(self, own_measures: bool = True) -> list[str]:
        """Those of its dataset, and how many self-hits are dropped."""
        return self.dataset.conventions(own_measures) + _self_hits_note(self.index, self.request)


def digest(value: object) -> str:
    """A checksum of anything that JSON can hold."""
    return xxhash.xxh3_128_hexdigest(json.dumps(value).encode())


def as_dataset(dataset: Dataset | StrPath) -> Dataset:
    return dataset if isinstance(dataset, Dataset) else load_dataset(dataset)


def as_datasets(given: Dataset | StrPath | Sequence[Dataset | StrPath]) -> list[Dataset]:
    several = given if isinstance(given, Sequence) and not isinstance(given, str) else [given]
    if not all(isinstance(each, Dataset | str | os.PathLike) for each in several):
        raise QluceneError(
            "documents alone are no dataset; give topics and qrels too, as dataset_from_data takes"
        )
    return list(map(as_dataset, several))


def dataset_names(datasets: Sequence[Dataset]) -> list[str]:
    """Datasets of one name are told apart by their topic fields, or else numbered."""
    counts = Counter(dataset.name for dataset in datasets)
    names = []
    for dataset in datasets:
        fields = "+".join(dataset.description.get("topic_fields", ()))
        names.append(f"{dataset.name} ({fields})" if counts[dataset.name] > 1 and fields else dataset.name)
    return numbered(names)


def with_own_document(index: Index, topics: Iterable[str]) -> list[str]:
    """The topics whose id is also a document's."""
    ids = list(topics)
    return list(compress(ids, index.contains(ids)))


def _copied_topics(dataset: Dataset, index: Index) -> frozenset[str]:
    """The topics that are documents too: under their id, with their text, and not judged to answer them."""
    qrels, texts, copied = dataset.qrels, dataset.texts(), []
    answers = set(qrels["qid"][(qrels["qid"] == qrels["docno"]) & (qrels["label"] > 0)])
    for qid in with_own_document(index, (qid for qid in texts if texts[qid].strip() and qid not in answers)):
        if (text := index.text(qid)) is None:
            raise QluceneError(
                f"{dataset.name}: the document {qid!r} has a topic's id, and the index stores no text to "
                "show whether it is that topic; give --remove-query to drop such hits, or --keep-query"
            )
        if " ".join(texts[qid].split()) in " ".join(text.split()):
            copied.append(qid)
    return frozenset(copied)


def _self_hits_note(index: Index, request: Request) -> list[str]:
    topics = with_own_document(index, request.excluded)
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
    if not shaping["fields"]:  # so that an index without fields keeps the key that it has always had
        del shaping["fields"]
    key = digest([inputs, shaping, software])[:16]
    folder = Path(setup.indexes)
    path = min(folder.glob(f"[!.]*-{key}"), default=folder / f"{file_name(dataset.name)}-{key}")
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


def request_of(dataset: Dataset, index: Index, setup: Setup) -> tuple[Request, Audit]:
    """A dataset's topics and judgments, checked against this index."""
    audit = check_collection(dataset.name, index, dataset.topics, dataset.qrels, setup.partial)
    qrels = dataset.qrels[dataset.qrels["qid"].isin(list(dataset.topics))] if setup.partial else dataset.qrels
    self_hits = dataset.remove_query or (dataset.drops_copies and _copied_topics(dataset, index))
    threads = setup.threads or available_cores()
    request = index.request(dataset.topics, setup.hits, threads=threads, remove_query=self_hits, qrels=qrels)
    for note in _self_hits_note(index, request):
        log.info("%s: %s", dataset.name, note)
    return request, audit


def _for_systems(dataset: Dataset, systems: Iterable[Stage]) -> Dataset:
    """With the index options that these systems need, such as their fields."""
    options = dataset.options
    for model in (stage.model for system in systems for stage in system.retrievals()):
        for addition in model.additions:
            options = addition.index_options(options, model)
    return replace(dataset, options=options)


def open_collection(dataset: Dataset, setup: Setup, systems: Iterable[Stage] = ()) -> Collection:
    """Build or reuse the dataset's index, and check that its topics and judgments belong to it."""
    index, checksums = _index(_for_systems(dataset, systems), setup)
    index.reading = dataset.options.reading
    if dataset.documents and dataset.options.analysis.leaves_language_open:
        texts = index.reader.sample_texts.values() or dataset.texts().values()
        warn_unless_english(f"the texts of {dataset.name}", texts)
    return Collection(dataset, index, *request_of(dataset, index, setup), checksums)
