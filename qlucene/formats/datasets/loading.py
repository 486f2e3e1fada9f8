"""A collection ready for an experiment: documents or an index, with topics and judgments that are joined."""

import hashlib
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import pandas as pd
import xxhash

from qlucene.console import examples, hushed, log
from qlucene.errors import QluceneError, require_choice
from qlucene.formats.align import align_topics
from qlucene.formats.datasets import catalog
from qlucene.formats.datasets.conventions import BEIR_NAMES, is_beir, measures_note, official_measures
from qlucene.formats.datasets.description import (
    BUILDING_KEYS,
    DEFAULT_OPTIONS,
    Description,
    checked,
    flat_options,
    from_keywords,
    index_options,
    located,
    read_toml,
)
from qlucene.formats.datasets.language import script_language, stated_language
from qlucene.formats.documents import Document, Source, paths_of, read_documents
from qlucene.formats.files import each_file, folder_files, on_disk, one_file, reading_errors
from qlucene.formats.qrels import read_qrels
from qlucene.formats.topics import read_topics
from qlucene.query import Topic
from qlucene.settings import IndexOptions, Reading
from qlucene.storage import StrPath

SAMPLE = Path(__file__).resolve().parents[2] / "sample"


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    documents: Source | None
    """What to index; None where `index` is given."""
    index: str | list[str] | None
    topics: dict[str, Topic] = field(repr=False)
    """The judged topics, under the ids that the qrels give them."""
    qrels: pd.DataFrame = field(repr=False)
    measures: tuple[str, ...]
    """The collection's own measures; empty for the usual ones."""
    options: IndexOptions
    remove_query: bool
    """Drop every self-hit: the hit whose id is the topic's."""
    files: tuple[Path, ...]
    """Every local file, folder or archive that is read, for `checksum`."""
    description: Description = field(repr=False)
    """Ready for JSON; `dataset_from_description` loads the same dataset from it."""

    @property
    def drops_copies(self) -> bool:
        """Whether, with no word on self-hits, those are dropped that hold the topic's text."""
        return self.description.get("remove_query_copies", False) and "remove_query" not in self.description

    def texts(self) -> dict[str, str]:
        """The words of each topic, without any weights."""
        return _texts(self.topics)

    def conventions(self, own_measures: bool = True) -> list[str]:
        """What a reader of its scores must know, in sentences for a table."""
        notes = measures_note(self.description.get("qrels", ""), self.measures) if own_measures else []
        if (language := self.options.analysis.language) != "en":
            notes.append(f"Text is analysed for the language {language}.")
        if empty := sum(not text.strip() for text in self.texts().values()):
            field = "+".join(self.description.get("topic_fields", ())) or "text"
            notes.append(f"{empty:,} of the {len(self.topics):,} topics have no {field}, and score 0.")
        return notes


def _texts(topics: Mapping[str, Topic]) -> dict[str, str]:
    return {qid: query if isinstance(query, str) else " ".join(query) for qid, query in topics.items()}


def load_dataset(
    name_or_path: StrPath,
    topic_fields: Sequence[str] = (),
    options: IndexOptions = IndexOptions(),
    **keys: Any,
) -> Dataset:
    """Load `sample`, an ir_datasets id, a BEIR folder or zip, a SQuAD file or a TOML file.

    Those `options` that differ from the defaults override the dataset's own. So do `keys` that are not None,
    which are the keys of the TOML file, such as `split="dev"`, `remove_query=False` or `language="en"`.
    """
    given = _overrides(topic_fields, options, keys)
    path = Path(name_or_path)
    if path.suffix.lower() != ".toml":
        return _load({"dataset": os.fspath(name_or_path), **given}, [])
    description, word_lists = read_toml(path)
    try:
        return _load(description | given, [path, *word_lists])
    except QluceneError as error:
        raise QluceneError(f"{path}: {error}") from error


def dataset_from_files(
    documents: Source | None = None,
    index: Source | None = None,
    *,
    topics: StrPath,
    qrels: StrPath,
    topic_fields: Sequence[str] = (),
    options: IndexOptions = IndexOptions(),
    **keys: Any,
) -> Dataset:
    """A dataset from its parts: documents or an index, topics and qrels. The rest is as in `load_dataset`."""
    description: Description = {}
    for key, source in {"documents": documents, "index": index}.items():
        if source:
            description[key] = [located(path, Path(), key) for path in paths_of(source)]
    description |= {"topics": located(topics, Path(), "topics"), "qrels": located(qrels, Path(), "qrels")}
    return _load(description | _overrides(topic_fields, options, keys), [])


def dataset_from_description(description: Mapping[str, Any]) -> Dataset:
    """Load a dataset again from its `description`."""
    return _load(checked(description), [], again=True)


def is_pipe(source: StrPath) -> bool:
    return os.path.exists(source) and not (os.path.isfile(source) or os.path.isdir(source))


def _catalog_documents(name: StrPath, reading: Reading) -> Iterator[Document]:
    """With their usual text, whichever fields are indexed, if they have one."""
    usual = Reading(keep_first=reading.keep_first)
    try:
        next(read_documents(name, usual), None)
    except QluceneError:
        return read_documents(name, reading)
    return read_documents(name, usual)


def checksum(source: Source, reading: Reading = Reading()) -> str:
    """A digest of what a file, a folder, a list of them or an ir_datasets id's documents hold."""
    digest: Any = xxhash.xxh3_128()
    paths = paths_of(source)
    for path in paths:
        if catalog.dataset_id(path):
            with hushed():  # indexing tells of repeated ids and the like
                for document in _catalog_documents(path, reading):
                    digest.update(f"{document.id}\0{document.text}\0".encode(errors="replace"))
            continue
        if is_pipe(path):
            raise QluceneError(f"{path} is a pipe, but an experiment must read it twice; save it as a file")
        real = on_disk(path) or Path(path)
        if real != Path(path) or len(paths) > 1:  # names choose members, and become ids
            digest.update(os.fsencode(Path(path).relative_to(real.parent)))
        for file in folder_files(real) if real.is_dir() else [real]:
            with reading_errors(file), file.open("rb") as stream:
                digest.update(os.fsencode(f"\0{file.relative_to(real)}\0{file.stat().st_size}\0"))
                hashlib.file_digest(stream, lambda: digest)
    return digest.hexdigest()


def _overrides(topic_fields: Sequence[str], options: IndexOptions, keys: Description) -> Description:
    given = {key: value for key, value in flat_options(options).items() if value != DEFAULT_OPTIONS[key]}
    if options.analysis.is_named("language"):
        given["language"] = options.analysis.language
    if not options.analysis.is_named("granularity"):  # the language or the tokenizer only implies it
        given.pop("granularity", None)
    return checked(given) | from_keywords({"topic_fields": topic_fields or None, **keys})


def _by_convention(whole: Description) -> Description:
    """What the name of the judgments settles, where the description does not."""
    implied = {"measures": list(official_measures(whole["qrels"])), "remove_query": is_beir(whole["qrels"])}
    return {key: value for key, value in implied.items() if value and key not in whole}


def _refuse_unused(whole: Description) -> None:
    index_options(whole).analysis.refuse_unused_stemmer()
    if "index" in whole and (unused := [key for key in BUILDING_KEYS if key in whole]):
        flag = {"format": "input-format", "text_fields": "text-field"}.get(unused[0], unused[0])
        raise QluceneError(
            f"--{flag.replace('_', '-')} is for building an index, and --index names one that is built; "
            "give the documents with --input, or leave it out"
        )


def _load(description: Description, files: list[Path], again: bool = False) -> Dataset:
    """A description that is loaded `again` has been checked, and has its conventions written out."""
    description = dict(description)
    if "documents" in description and "index" in description:
        raise QluceneError("give either documents (--input) or an index, not both")
    base, split = description.pop("dataset", None), description.pop("split", None)
    parts = _parts(base, split, description) if base else {}
    _refuse_split("this dataset", None if base else split)
    if split and "qrels" in description and on_disk(parts["qrels"]) and not again:
        raise QluceneError("--split chooses the judgments, and so does --qrels; give one of them")
    if "index" in description:
        parts.pop("documents", None)
    whole = parts | description
    sources = whole.get("index") or whole.get("documents")
    if not (sources and whole.get("topics") and whole.get("qrels")):
        raise QluceneError("a dataset needs documents or an index, topics, and qrels")
    if not again:
        _refuse_unused(whole)
        description |= _by_convention(whole)
        whole |= description
    for_all_files = {each.name for each in fields(Reading)}.difference(BUILDING_KEYS)
    reading = index_options({key: whole[key] for key in whole.keys() & for_all_files}).reading
    qrels = read_qrels(whole["qrels"], whole.get("qrels_format"), reading)
    if "pad_docnos" in whole:
        qrels = _padded(qrels, whole["pad_docnos"])
    topics = align_topics(read_topics(whole["topics"], whole.get("topic_fields", ()), reading), qrels)
    whole.setdefault("name", _name(sources[0]))
    settings = whole
    if "documents" in whole and not whole.keys() & {"language", "pretokenized", "tokenizer"}:
        whole = whole | {"language": _language(whole, topics)}
        settings = settings if whole["language"] == "en" else whole  # English stays an assumption
    local = [on_disk(each) for each in [*whole.get("documents", ()), whole["topics"], whole["qrels"]]]
    source = sources[0] if len(sources) == 1 else sources
    return Dataset(
        name=whole["name"],
        documents=source if "documents" in whole else None,
        index=source if "index" in whole else None,
        topics=topics,
        qrels=qrels,
        measures=tuple(whole.get("measures", ())),
        options=index_options(settings),
        remove_query=whole.get("remove_query", False),
        files=tuple(dict.fromkeys(Path(os.path.abspath(path)) for path in [*files, *local] if path)),
        description={"dataset": base, **description} if base == "sample" else whole,
    )


def _padded(qrels: pd.DataFrame, digits: int) -> pd.DataFrame:
    """With zeros before the number that ends each document id: CACM-756 becomes CACM-0756."""
    if not 0 < digits < 100:
        raise QluceneError(f"pad_docnos must be from 1 to 99, not {digits}")
    docnos = qrels["docno"].str.replace(r"(?<!\d)\d+$", lambda number: number[0].zfill(digits), regex=True)
    return qrels.assign(docno=docnos).drop_duplicates(["qid", "docno"], ignore_index=True)


def _name(source: str) -> str:
    """`cisi` for `data/cisi.all.gz`. Names are shared with the results, so none is the user's own."""
    path = Path(source.removeprefix(catalog.PREFIX))
    stem = re.sub(r"(\.[a-zA-Z]\w{1,6}){1,3}$", "", path.name)
    return stem if stem and path != Path(os.path.expanduser("~")) else "dataset"


def _parts(name: str, split: str | None, given: Description) -> Description:
    """The description of a dataset that goes by one name."""
    path = Path(os.path.abspath(name))
    if name != "sample" and name and on_disk(path):
        encoding = given.get("encoding", "utf-8")
        if parts := _beir(path, split):
            return parts
        if not path.is_dir():
            return _squad(path, encoding, split)
    if name == "sample":
        files = {"documents": [str(SAMPLE / "corpus.jsonl")], "topics": str(SAMPLE / "topics.tsv")}
        _refuse_split(name, split)
        return {"name": name, **files, "qrels": str(SAMPLE / "qrels.txt")}
    name = name.removeprefix(catalog.PREFIX)
    if not catalog.is_known(name):
        near = examples(catalog.similar(name))
        raise QluceneError(
            f"{name!r} is not a dataset: give sample, an ir_datasets id{near and f' (such as {near})'}, "
            "a BEIR folder (corpus.jsonl, queries.jsonl, qrels/), a SQuAD file or a TOML file, or name the "
            "parts with --input, --topics and --qrels"
        )
    if split and not name.endswith(f"/{split}"):
        name = f"{name}/{split}"
    source = catalog.PREFIX + name
    return {
        "name": name,
        "documents": [source],
        "topics": source,
        "qrels": source,
    }


def _refuse_split(name: object, split: str | None) -> None:
    if split:
        raise QluceneError(f"{name} has no splits to choose from; leave out the split")


def _beir(path: Path, split: str | None) -> Description:
    """The description of a BEIR folder or archive, or nothing if this is not one."""
    if path.is_dir():
        patterns = ("corpus.*", "queries.*", "qrels/*")
        names = [
            each.relative_to(path).as_posix() for pattern in patterns for each in sorted(path.glob(pattern))
        ]
    else:
        names = [Path(file.name).relative_to(path).as_posix() for file in each_file(path)]

    def named(pattern: str) -> dict[str, str]:
        found = (re.fullmatch(rf"(?:[^/]+/)?{pattern}(?:\.gz|\.bz2|\.xz)?", name) for name in reversed(names))
        return {match[1]: str(path / match[0]) for match in found if match}

    texts, splits = (
        named(r"(corpus|queries)\.(?:jsonl|parquet)"),
        named(r"qrels/([^/.][^/]*)\.(?:tsv|parquet)"),
    )
    if len(texts) < 2 or not splits:
        return {}
    chosen = split or (next(iter(splits)) if len(splits) == 1 else "test")
    require_choice(f"split of {path.name}", chosen, sorted(splits))
    name = "dataset" if path == Path(os.path.expanduser("~")) else path.name
    name = name if path.is_dir() else name.partition(".")[0]
    is_beirs_own = name.lower() in BEIR_NAMES or path.parent.name == "cqadupstack"
    return {
        "name": name if chosen == "test" else f"{name}/{chosen}",
        "documents": [texts["corpus"]],
        "topics": texts["queries"],
        "qrels": splits[chosen],
        "remove_query" if is_beirs_own else "remove_query_copies": True,
    }


def _squad(path: Path, encoding: str, split: str | None) -> Description:
    with one_file(path, encoding) as file:
        if not re.search(r'"paragraphs"\s*:', file.head):
            raise QluceneError(
                f"{path} is not a whole dataset (BEIR, SQuAD or TOML); name the parts with --input, "
                "--topics and --qrels"
            )
    _refuse_split(path, split)
    return {"documents": [str(path)], "topics": str(path), "qrels": str(path)}


def _language(whole: Description, topics: Mapping[str, Topic]) -> str:
    """The language that ir_datasets states, or else the one that the script of most topics shows."""
    if whole.keys() & {"stemmer", "stopwords", "keep_stopwords"}:  # which only English has
        return "en"
    if stated := stated_language(whole["documents"][0]):
        return stated
    if language := script_language(_texts(topics).values(), are_queries=True):
        log.info("%s: indexing as --language %s, after the script of its topics", whole["name"], language)
    return language or "en"
