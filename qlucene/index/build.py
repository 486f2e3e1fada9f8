"""Builds an ordinary Anserini index, or several shards of one, with its record and snapshot."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import orjson
import xxhash

from qlucene import limits
from qlucene.console import counted, examples, hushed, log, progress
from qlucene.engine.store import write_store
from qlucene.errors import QluceneError
from qlucene.formats.datasets.description import keyword_options
from qlucene.formats.datasets.language import script_language, stated_language, warn_unless_english
from qlucene.formats.documents import Document, read_documents
from qlucene.formats.fields import Repeats
from qlucene.formats.files import folder_files, on_disk
from qlucene.formats.memory import InMemory, paths_or_records
from qlucene.index import record
from qlucene.index.analysis import TextAnalyzer
from qlucene.index.derived import SNAPSHOT, snapshot_writer
from qlucene.index.index import Index
from qlucene.index.segmenting import Rewrite, fetch_tokenizer, rewriter
from qlucene.jvm.indexer import check_classes, collection_documents, indexer
from qlucene.jvm.reader import Reader
from qlucene.settings import Analysis, IndexOptions, Reading
from qlucene.storage import StrPath, edit_marks, note_input, protect_inputs, whole_folder
from qlucene.workers import Workers, available_cores, workers_of

_BATCH_BYTES = 8 << 20
_LANGUAGE_SAMPLE = 1000  # documents
_BLANK = "".join(map(chr, range(33)))  # what Java's trim() removes


def _check_options(options: IndexOptions) -> None:
    if not 1 <= options.shards <= limits.SHARDS:
        raise QluceneError(f"--shards must be from 1 to {limits.SHARDS:,}, not {options.shards}")
    reading = options.reading
    chosen = reading.format or reading.id_field or reading.text_fields or reading.encoding != Reading.encoding
    if options.collection and chosen:
        raise QluceneError(
            "--encoding, --input-format, --id-field and --text-field are for qlucene's own readers, "
            "and Anserini's --collection would ignore them"
        )
    check_classes(options)


def _check_target(path: Path, overwrite: bool, inputs: Sequence[StrPath]) -> None:
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if not path.is_dir():
        raise QluceneError(f"{path} is a file; an index needs a folder of its own")
    if others := record.foreign_entries(path):
        raise QluceneError(
            f"{path} holds files that are no part of an index ({examples([each.name for each in others])}), "
            "so it is left alone; choose a new or empty folder"
        )
    if not overwrite:
        raise QluceneError(f"{path} already holds an index; add --overwrite to replace it")
    protect_inputs(path, inputs)


def input_states(inputs: Sequence[StrPath]) -> dict[Path, tuple[int, ...]]:
    """The `edit_marks` of all the files among some inputs."""
    places = list(filter(None, map(on_disk, inputs)))
    return edit_marks(
        file for place in places for file in (folder_files(place) if place.is_dir() else [place])
    )


def _link(link: Path, target: Path) -> None:
    try:
        link.symlink_to(target)
    except OSError:  # Windows allows links to few users, and some file systems have none
        (shutil.copytree if target.is_dir() else shutil.copyfile)(target, link)


def _as_folder(inputs: Sequence[StrPath], scratch: Path) -> Path:
    """Anserini reads one folder, so files and several inputs are linked into one."""
    paths = list(map(Path, inputs))
    for path in paths:
        if not path.exists():
            raise QluceneError(f"{path} does not exist")
        note_input(path)
    if len(paths) == 1 and paths[0].is_dir():
        return paths[0].resolve()
    for number, path in enumerate(paths):
        (scratch / "input" / str(number)).mkdir(parents=True)
        _link(scratch / "input" / str(number) / path.resolve().name, path.resolve())
    return scratch / "input"


def _from_collection(
    folder: Path, collection: str, keep_first: bool, fields: Sequence[str]
) -> Iterator[Document]:
    seen: set[str] = set()
    repeats = Repeats("document id", keep_first)
    for docno, text, apart in collection_documents(folder, collection, fields):
        if docno not in seen:
            seen.add(docno)
            yield Document(docno, text, apart)
        elif keep_first:
            repeats.names.append(docno)
        else:
            raise QluceneError(f"the document id {docno!r} is repeated; --keep-first keeps the first")
    repeats.report()


def _batches(
    documents: Iterable[Document],
    rewrite: Rewrite | None,
    apart: Sequence[str],
    advance: Callable[[int], None],
) -> Iterator[list[bytes]]:
    """The documents as lines for Anserini's JsonCollection."""
    lines: list[bytes] = []
    size = 0
    for docno, text, extra in documents:
        contents = rewrite(text) if rewrite else text
        fields = {"id": docno, "contents": contents if contents.strip(_BLANK) else record.NO_TOKENS}
        if rewrite:
            fields["original"] = text
            fields |= {name: rewrite(extra[name]) for name in apart if extra}
        lines.append(
            orjson.dumps(fields | extra | fields if extra else fields, option=orjson.OPT_APPEND_NEWLINE)
        )
        size += len(lines[-1])
        if size >= _BATCH_BYTES:
            advance(len(lines))
            yield lines
            lines, size = [], 0
    yield lines


def _files(batches: Iterable[list[bytes]], folder: Path) -> Iterator[Path]:
    for number, lines in enumerate(filter(None, batches)):
        (folder / f"{number}.jsonl").write_bytes(b"".join(lines))
        yield folder / f"{number}.jsonl"


def _dealt(batches: Iterable[list[bytes]], folder: Path, shards: int) -> list[Path]:
    """Deal the documents in turn to one file for each shard."""
    files, dealt = [folder / f"shard-{shard:03}.jsonl" for shard in range(shards)], 0
    for lines in batches:
        for offset in range(min(shards, len(lines))):
            with files[(dealt + offset) % shards].open("ab") as file:
                file.writelines(lines[offset::shards])
        dealt += len(lines)
    if dealt < shards:
        raise QluceneError(f"{counted(dealt, 'document')} cannot fill {shards} shards")
    return files


def _write_index(
    folder: Path,
    source: Path | Iterable[Path],
    options: IndexOptions,
    tokenizer: str | None,
    threads: int | None,
) -> str:
    """Index a folder with `options.collection`, or files of our own making. Returns the fingerprint."""
    ours, build = not isinstance(source, Path), uuid4().hex
    if ours:
        options = replace(
            options, collection="JsonCollection", store_raw=options.store_raw or options.store_text
        )
    elif options.store_text and not options.store_raw:
        options = replace(options, store_contents=True)
    with TemporaryDirectory(dir=folder) as nothing:
        start = source if isinstance(source, Path) else Path(nothing)
        with indexer(start, folder, options, threads or available_cores(), build) as anserini:
            for file in () if isinstance(source, Path) else source:
                anserini.add(file)
            with progress("Indexing") as advance:
                outcome = anserini.finish(advance)
    with closing(Reader([folder])) as reader:
        if not reader.documents:
            how = "the input" if ours else f"Anserini's {options.collection}"
            advice = "" if ours else "; without --collection, qlucene's own readers are used"
            raise QluceneError(f"{how} gave no documents to index{advice}")
        shard = reader.shards[0]
        with write_store(folder / SNAPSHOT, shard.fingerprint) as store:
            snapshot_writer(shard)(store)
    checksum = None
    if tokenizer is not None:
        (folder / record.TOKENIZER).write_text(tokenizer, encoding="utf-8")
        checksum = xxhash.xxh3_64_hexdigest(tokenizer.encode())
    made = record.Record(build, options.analysis, outcome.analyzer_class, checksum, ours, outcome.left_out)
    record.write_record(folder, made)
    return shard.fingerprint


def _write_shard(options: IndexOptions, tokenizer: str | None, threads: int | None, file: Path) -> str:
    """Index a file of dealt documents beside it. Safe to run again after a worker has died in it."""
    if not file.exists():
        raise QluceneError(f"a worker cannot see {file}; workers must share the index's file system")
    with whole_folder(file.with_suffix("")) as draft, file.open("rb") as lines:
        batches = iter(partial(lines.readlines, _BATCH_BYTES), [])
        return _write_index(draft, _files(batches, draft), options, tokenizer, threads)


def _write_shards(
    folder: Path, files: Sequence[Path], write: Callable[[Path], str], workers: Workers
) -> None:
    """Each is built in this build's scratch folder, so a task that outlives it cannot reach the next."""
    fingerprints = {}
    with progress("Building shards", len(files)) as advance:
        for file, fingerprint in zip(files, workers.map(write, files), strict=True):
            file.with_suffix("").rename(folder / file.stem)
            file.unlink()
            fingerprints[file.stem] = fingerprint
            advance(1)
    record.write_shard_list(folder, fingerprints)


def _first(documents: Iterator[Document]) -> list[Document]:
    """Enough of the first documents to tell their language."""
    taken, size = [], 0
    for document in documents:
        taken.append(document)
        size += len(document.text)
        if len(taken) == _LANGUAGE_SAMPLE or size >= _BATCH_BYTES:
            break
    return taken


def _in_language(options: IndexOptions, inputs: Sequence[StrPath], first: Sequence[Document]) -> IndexOptions:
    texts = [document.text for document in first]
    language = (stated_language(inputs[0]) if inputs else None) or script_language(texts)
    if language is None:
        warn_unless_english("the documents", texts)
    elif language != "en":
        log.warning(
            "indexing as --language %s, as the documents show; --language en overrides that", language
        )
    return replace(options, analysis=Analysis(language or "en"))


def build_index(
    source: StrPath | Sequence[StrPath] | Any,
    path: StrPath,
    options: IndexOptions | None = None,
    overwrite: bool = False,
    threads: int | None = None,
    client: Any = None,
    *,
    states: dict[Path, tuple[int, ...]] | None = None,
    **settings: Any,
) -> Index:
    """Index documents at `path`, where the index appears whole or not at all.

    They are files, folders or an ir_datasets id; or a DataFrame, a dict from id to text, or any iterable of
    dicts or of (id, text) pairs, which is streamed. `settings` stand for `options`, and are the keys of a
    dataset's TOML file: `language`, `stemmer`, `text_fields`, `shards` and so on.

    `client`, a Dask client or a scheduler's address, builds the shards on its workers. An input that is
    edited before the index is whole stops the build: since the call, or since `states` were taken.
    """
    if options and settings:
        raise QluceneError(f"give {examples(list(settings))} within the options, or give no options")
    options, target, source = options or keyword_options(settings), Path(path), paths_or_records(source)
    inputs = [] if isinstance(source, InMemory) else source
    if options.collection and not inputs:
        raise QluceneError("--collection is for files, and these documents are in memory")
    _check_options(options)
    check_target = partial(_check_target, target, overwrite, inputs)
    check_target()
    states = input_states(inputs) if states is None else states
    tokenizer = fetch_tokenizer(options.analysis.tokenizer) if options.analysis.tokenizer else None
    rewrite = rewriter(options.analysis, tokenizer)
    by_anserini = options.collection and not (rewrite or options.shards > 1 or options.reading.keep_first)
    if not by_anserini and options.generator != IndexOptions.generator:
        raise QluceneError(
            "--generator needs --collection, and goes with none of --shards, --keep-first, "
            "--granularity and --simplify"
        )
    workers = workers_of(client)
    with whole_folder(target) as draft, TemporaryDirectory(dir=draft, ignore_cleanup_errors=True) as name:
        check_target()  # another process may have built it while this one waited
        scratch = Path(name)
        if options.collection:
            folder = _as_folder(inputs, scratch)
            documents = _from_collection(
                folder, options.collection, options.reading.keep_first, options.fields
            )
        else:
            documents = read_documents(source, options.reading, options.fields)
        if options.analysis.leaves_language_open and options.generator == IndexOptions.generator:
            first = _first(documents)
            options, documents = _in_language(options, inputs, first), chain(first, documents)
        if by_anserini:
            _write_index(draft, folder, options, None, threads)
        else:
            with progress("Indexing" if options.shards == 1 else "Reading documents") as advance:
                batches = _batches(documents, rewrite, options.fields, advance)
                if options.shards == 1:
                    _write_index(draft, _files(batches, scratch), options, tokenizer, threads)
                else:
                    files = _dealt(batches, scratch, options.shards)
            if options.shards > 1:
                each = threads or workers.threads_each
                _write_shards(draft, files, partial(_write_shard, options, tokenizer, each), workers)
        with closing(Reader(record.shard_paths([draft]))) as reader:
            if not reader.tokens:
                raise QluceneError(f"none of the {counted(reader.documents, 'document')} has a word to index")
            if empty := [name for name in options.fields if not reader.statistics([], name).tokens]:
                raise QluceneError(f"no document has a word in the --field {examples(empty)}")
            with hushed():
                TextAnalyzer(reader, None).quickest  # noqa: B018  (which stores the table of words)
        if edited := sorted(dict(states.items() ^ input_states(inputs).items())):
            raise QluceneError(f"{edited[0]} changed while it was being indexed; run the command again")
        check_target()  # nothing that was put there meanwhile is deleted
    return Index(target, client=workers)
