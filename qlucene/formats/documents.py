"""Documents from any source, as a stream."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any, NamedTuple

from qlucene import limits
from qlucene.console import counted, examples, log
from qlucene.errors import QluceneError, require_choice
from qlucene.formats.datasets import named
from qlucene.formats.fields import (
    BODIES,
    DOCUMENT_IDS,
    SAMPLE_ROWS,
    TITLES,
    TOPIC_IDS,
    Record,
    Records,
    Repeats,
    as_id,
    as_text,
    check_id_key,
    find_keys,
)
from qlucene.formats.files import File, Place, each_file
from qlucene.formats.layouts import FORMATS, read_records, recognise
from qlucene.formats.markup import topic_tag
from qlucene.formats.memory import PLACE, InMemory, paths_or_records
from qlucene.settings import Reading
from qlucene.storage import StrPath

Source = StrPath | Sequence[StrPath]
"""A file, folder or archive, a list of them, or the name of a collection."""

_IDS = ("id", *DOCUMENT_IDS, "pmid", "doi")  # `id` first, as the chunks of a document may share a doc_id
_LONG_FILE = 100  # lines
_SINGLE = ("text", "html")  # layouts in which a file is one document
_COMPANION = re.compile(  # what is packed with a collection's documents
    r"""qrel[^/]*$ | (^|/)(qrels|queries|dtds?)/ | (^|/)dataset_infos?\.json$
    | (^|[/.]) ( read[-_]?(me|chg|fr|ft)\w* | licen[cs]e | topics | ([\w-]*[-_])?queries([-_][\w-]*)?
        | query(-text)? | qry | rel | rlv-ass | bln | dtd | toml | md5\w* ) (\.[^/]*)?$""",
    re.IGNORECASE | re.VERBOSE,
)
_PROSE = re.compile(r"(\S+\s+){6}\S|[\u3040-\u9fff]{12}")
_WATCHED = 200  # records in which unread keys are searched for text


_Choice = tuple[str, list[str], list[str]]
"""The key of the id, the keys of the text, and the other keys."""


class Document(NamedTuple):
    id: str
    text: str
    extra: dict | None = None
    """The other keys of a JSON record, and the text of each field that was asked for."""


def paths_of(source: Source) -> list[StrPath]:
    return [source] if isinstance(source, str | os.PathLike) else list(source)


def read_documents(
    source: Source | Any, reading: Reading = Reading(), fields: Sequence[str] = ()
) -> Iterator[Document]:
    """Every document of a source, the empty ones too, in a fixed order. `fields` are read apart too."""
    if reading.format is not None:
        require_choice("document format", reading.format, FORMATS)
    seen: set[str] = set()
    repeats = Repeats("document id", reading.keep_first)
    chooser = _Chooser(reading, fields)
    for place, layout, records in _sources(paths_or_records(source), reading, fields):
        keys, keeps_extra = None, layout in ("json", "jsonl")
        guessing = not reading.text_fields and layout != "smart"
        for line, record in records:
            if keys != (keys := tuple(record)):
                id_key, text_keys, others = chooser.choose(record, layout, place, line)
            docno = as_id(record[id_key], place, line)
            if docno in seen:
                repeats.add(docno, place, line)
                continue
            seen.add(docno)
            if len(text_keys) != 1 or type(text := record[text_keys[0]]) is not str:
                text = _joined(record, text_keys, place, line)
            if others and guessing and (not text or len(seen) < _WATCHED):
                text = text or _joined(record, find_keys(others, TITLES + BODIES), place, line)
                chooser.watch(record, others, text, place, line)
            if len(text) > limits.DOCUMENT_CHARACTERS:
                place.check_size(line, len(text))
            extra = {key: record[key] for key in others} if others and keeps_extra else None
            if fields:
                apart = {name: _joined(record, find_keys(record, [name]), place, line) for name in fields}
                extra = (extra or {}) | apart
                place.check_size(line, max(map(len, apart.values())))
            yield tuple.__new__(Document, (docno, text, extra))  # a tenth faster than Document(...)
    repeats.report()
    chooser.check_used()


def _joined(record: Record, keys: list[str], place: Place, line: int) -> str:
    texts = []
    for key in keys:
        value = record[key]
        if text := value if type(value) is str else as_text(value, place, line):
            texts.append(text)
    return "\n".join(texts)


class _Chooser:
    """Decides which keys of a record hold its id and its text, and speaks up about text that is left out."""

    def __init__(self, reading: Reading, fields: Sequence[str]) -> None:
        self.reading, self.fields = reading, fields
        self.choices: dict[tuple[str, ...], _Choice] = {}
        self.unused = list(reading.text_fields)
        self.reported: set[str] = set()

    def choose(self, record: Record, layout: str, place: Place, line: int) -> _Choice:
        if (keys := tuple(record)) in self.choices:
            return self.choices[keys]
        named_id, asked = self.reading.id_field, self.reading.text_fields
        if layout == "trec":  # its reader has chosen among the tags
            named_id, asked, self.unused = None, (), []
        ids = find_keys(keys, [named_id] if named_id else _IDS)
        if not ids:
            problem = f"no field {named_id!r}" if named_id else "no id"
            raise place.error(line, f"{problem} among {examples(keys, 12)}; name the id with --id-field")
        texts = find_keys(keys, asked or ["contents"]) or find_keys(keys, asked or TITLES + BODIES)
        others = [key for key in keys if key != ids[0] and key not in texts]
        self.unused = [name for name in self.unused if not find_keys(keys, [name])]
        if asked:
            unclear = not texts and not self.choices and layout != "smart"
        else:
            title_alone = not self.choices and not find_keys(texts, ("contents", *BODIES))
            unclear = not texts or (title_alone and any(" " in str(record[key]) for key in others))
        if unclear:
            problem = f"no field {examples(asked)}" if asked else "cannot tell which fields are the text"
            raise place.error(line, f"{problem} among {examples(keys, 12)}; name them with --text-field")
        if len(self.choices) < 10_000:
            self.choices[keys] = ids[0], texts, others
        return ids[0], texts, others

    def watch(self, record: Record, others: list[str], text: str, place: Place, line: int) -> None:
        """Warn, once for each key, of running text that `text` does not hold."""
        for key in others:
            value = record[key]
            start = str(value[0] if isinstance(value, list) and value else value)[:300]
            if key in self.reported or isinstance(value, dict) or start in text:
                continue
            if _PROSE.search(start) and not find_keys([key], self.fields):
                self.reported.add(key)
                log.warning("%s: the text in %r is not indexed; --text-field chooses", place.at(line), key)

    def check_used(self) -> None:
        if self.unused and self.choices:
            keys = examples(next(iter(self.choices)), 12)
            raise QluceneError(f"no document has the --text-field {examples(self.unused)}; found {keys}")


def _sources(
    paths: list[StrPath] | InMemory, reading: Reading, fields: Sequence[str]
) -> Iterator[tuple[Place, str, Records]]:
    names = reading.text_fields
    if isinstance(paths, InMemory):
        if reading.format:
            raise QluceneError("--input-format is for files, and these documents are in memory")
        yield PLACE, "memory", _with_clear_id(paths.records, PLACE, reading)
        return
    for path in paths:
        if isinstance(found := named.documents(path, bool(names), fields), tuple):
            if reading.format:
                raise QluceneError(f"--input-format is for files, and ir_datasets reads {found[0].name}")
            yield found[0], "named", found[1]
            continue
        for file, layout in _document_files(found, reading, alone=len(paths) == 1):
            asked = (*names, reading.id_field) if reading.id_field and layout != "trec" else names
            records = iter(read_records(file, layout, "documents", asked, fields))
            start = list(islice(records, SAMPLE_ROWS))
            if file.inner and start and not asked and _is_judgment(start[0][1]):
                log.info("%s: skipped as qrels", file.name)
                continue
            yield file, layout, _with_clear_id(chain(start, records), file, reading)


def _with_clear_id(records: Iterator[tuple[int, Record]], place: Place, reading: Reading) -> Records:
    start = list(islice(records, SAMPLE_ROWS))
    if not reading.id_field:
        check_id_key(start, _IDS, place, "name it with --id-field")
    return chain(start, records)


def _is_judgment(record: Record) -> bool:
    return bool(find_keys(record, TOPIC_IDS[:3])) and not find_keys(record, ("contents", *TITLES, *BODIES))


def _document_files(path: StrPath, reading: Reading, alone: bool) -> Iterator[tuple[File, str]]:
    """The files that hold documents, with their layouts: not the topics, qrels and notes packed with them."""
    bulk: str | None = None  # a file of many documents in this folder or archive, once it has been looked for
    skipped, long, short = [], 0, 0
    for file in each_file(path, reading.encoding):
        if not file.inner:
            layout = reading.format or recognise(file)
            if layout == "text" and not reading.format and (alone or file.path.suffix not in (".txt", ".md")):
                if not file.head.strip():
                    continue
                raise file.error(
                    1, f"cannot tell the layout of the documents; give --input-format ({', '.join(FORMATS)})"
                )
            yield file, layout
        elif reading.format in _SINGLE:
            yield file, "html" if recognise(file) == "html" else reading.format
        else:
            bulk = _first_bulk_file(path, reading) if bulk is None else bulk
            if _is_companion(file, bool(bulk)):
                skipped.append(file.inner)
                continue
            layout = reading.format or recognise(file)
            if not bulk or layout not in _SINGLE:
                is_long = layout == "text" and file.head.count("\n") >= _LONG_FILE
                long, short = long + is_long, short + (not is_long)
                yield file, layout
            elif file.head.strip():
                raise QluceneError(
                    f"{path} holds both files of many documents ({bulk}) and other files ({file.inner}); "
                    "name the files to read, or give --input-format text to make each file one document"
                )
    if bulk == "" and long > short:
        doubt = "most are long, and may each hold many records in a layout that qlucene does not know"
        files, advice = counted(long + short, "file"), "convert those, or give --input-format text"
        log.warning("%s: read %s as one document each, but %s; %s", path, files, doubt, advice)
    elif bulk == "":
        log.info("%s: read each file as one document, with its name as the id", path)
    if skipped:
        log.info("%s: skipped as topics, qrels or notes: %s", path, examples(skipped, 10))


def _is_companion(file: File, among_bulk: bool) -> bool:
    """Among files that are one document each, a name such as query.txt is not proof enough."""
    if not _COMPANION.search(file.inner):
        return among_bulk and file.is_office
    return (
        among_bulk or "qrel" in file.inner.lower() or recognise(file) not in _SINGLE or bool(topic_tag(file))
    )


def _first_bulk_file(path: StrPath, reading: Reading) -> str:
    files = (
        file
        for file in each_file(path, reading.encoding)
        if not (_COMPANION.search(file.inner) or file.is_office)
    )
    return next((file.inner for file in files if reading.format or recognise(file) not in _SINGLE), "")
