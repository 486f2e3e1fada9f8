"""Documents from any source, as a stream."""

import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from qlucene import limits
from qlucene.console import counted, examples, log
from qlucene.errors import QluceneError, require_choice
from qlucene.formats import catalog
from qlucene.formats.fields import (
    BODIES,
    DOCUMENT_IDS,
    TITLES,
    Record,
    Records,
    Repeats,
    as_id,
    as_text,
    find_keys,
)
from qlucene.formats.files import File, Place, each_file
from qlucene.formats.layouts import FORMATS, read_records, recognise
from qlucene.settings import Reading
from qlucene.storage import StrPath

Source = StrPath | Sequence[StrPath]
"""A file, folder or archive, a list of them, or an ir_datasets id."""

_SINGLE = ("text", "html")  # layouts in which a file is one document
_COMPANION = re.compile(
    r"qrel|(^|/)dtds?/|(^|[/.])(read[-_]?(me|chg|f[rt])\w*|licen[cs]e|topics|([\w-]*[-_])?queries([-_][\w-]*)?"
    r"|query(-text)?|qry|rel|rlv-ass|bln|dtd|toml|md5\w*)(\.[^/]*)?$",
    re.IGNORECASE,
)
_PROSE = re.compile(r"(\S+\s+){8}|[\u3040-\u9fff]{8}")


class Document(NamedTuple):
    id: str
    text: str
    extra: dict | None = None
    """The other keys of a JSON record."""


def paths_of(source: Source) -> list[StrPath]:
    return [source] if isinstance(source, str | os.PathLike) else list(source)


def read_documents(source: Source, reading: Reading = Reading()) -> Iterator[Document]:
    """Every document of a source, the empty ones too, in a fixed order."""
    if reading.format is not None:
        require_choice("document format", reading.format, FORMATS)
    seen: set[str] = set()
    repeats = Repeats("document id", reading.keep_first)
    chooser = _Chooser(reading)
    for place, layout, records in _sources(paths_of(source), reading):
        keys, keeps_extra = None, layout in ("json", "jsonl")
        for line, record in records:
            if keys != (keys := tuple(record)):
                id_key, text_keys, others = chooser.choose(record, layout, place, line)
            docno = as_id(record[id_key], place, line)
            if docno in seen:
                repeats.add(docno, place, line)
                continue
            seen.add(docno)
            if len(text_keys) != 1 or type(text := record[text_keys[0]]) is not str:
                values = map(record.get, text_keys)
                text = "\n".join(
                    [v if type(v) is str else as_text(v, place, line) for v in values if v not in ("", None)]
                )
            if not text:
                text = chooser.rescue(record, others, layout, place, line)
            elif len(text) > limits.DOCUMENT_CHARACTERS:
                place.check_size(line, len(text))
            yield Document(
                docno, text, {key: record[key] for key in others} if keeps_extra and others else None
            )
    repeats.report()
    chooser.check_used()


class _Chooser:
    """Decides which keys of a record hold its id and its text, and speaks up about text that is left out."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.choices: dict[tuple[str, ...], tuple[str, list[str], list[str]]] = {}
        self.unused = dict.fromkeys(reading.text_fields)
        self.reported: set[str] = set()

    def choose(
        self, record: Record, layout: str, place: Place, line: int
    ) -> tuple[str, list[str], list[str]]:
        """The key of the id, the keys of the text, and the other keys."""
        if (keys := tuple(record)) in self.choices:
            return self.choices[keys]
        named_id, named = self.reading.id_field, self.reading.text_fields
        if layout == "trec":  # its reader has chosen among the tags
            named_id, named, self.unused = None, (), {}
        ids = find_keys(keys, [named_id] if named_id else ("id", *DOCUMENT_IDS))
        if not named_id:  # chunks of one document may share its doc_id, so a plain id comes first
            ids = ids or find_keys(keys, ("pmid", "doi", "uid", "key"))
        if not ids:
            problem = f"no field {named_id!r}" if named_id else "no id"
            raise place.error(line, f"{problem} among {examples(keys, 12)}; name the id with --id-field")
        texts = (
            find_keys(keys, named)
            if named
            else find_keys(keys, ["contents"]) or find_keys(keys, TITLES + BODIES)
        )
        self.unused = {name: None for name in self.unused if not find_keys(keys, [name])}
        others = [key for key in keys if key != ids[0] and key not in texts]
        lost = [] if named or layout == "smart" else _prose(record, others)
        if (not texts and layout != "smart") or (lost and not find_keys(texts, ("contents", *BODIES))):
            problem = f"no field {examples(named)}" if named else "cannot tell which fields are the text"
            raise place.error(line, f"{problem} among {examples(keys, 12)}; name them with --text-field")
        self._report(lost, place, line)
        if len(self.choices) < 10_000:
            self.choices[keys] = ids[0], texts, others
        return ids[0], texts, others

    def rescue(self, record: Record, others: list[str], layout: str, place: Place, line: int) -> str:
        """The text of a record whose chosen fields are empty."""
        if self.reading.text_fields or layout == "smart":
            return ""
        self._report(
            _prose(record, [key for key in others if key not in find_keys(others, TITLES + BODIES)]),
            place,
            line,
        )
        return "\n".join(
            filter(None, (as_text(record[key], place, line) for key in find_keys(others, TITLES + BODIES)))
        )

    def check_used(self) -> None:
        if self.unused and self.choices:
            keys = examples(next(iter(self.choices)), 12)
            raise QluceneError(
                f"no document has the --text-field {examples(list(self.unused))}; found {keys}"
            )

    def _report(self, keys: list[str], place: Place, line: int) -> None:
        if keys := [key for key in keys if key not in self.reported]:
            self.reported.update(keys)
            log.warning(
                "%s: the text in %s is not indexed; --text-field chooses", place.at(line), examples(keys)
            )


def _prose(record: Record, keys: list[str]) -> list[str]:
    """Those of the keys that hold running text."""
    return [
        key for key in keys if isinstance(record[key], str | list) and _PROSE.search(str(record[key])[:300])
    ]


def _sources(paths: list[StrPath], reading: Reading) -> Iterator[tuple[Place, str, Records]]:
    names = reading.text_fields
    for path in paths:
        if name := catalog.dataset_id(path):
            if not (native := catalog.native_documents(name)):
                yield Place(name, "document"), "ir_datasets", catalog.records(name, "docs", bool(names))
                continue
            path = native
        for file, layout in _document_files(path, reading, alone=len(paths) == 1):
            asked = (*names, reading.id_field) if reading.id_field and layout != "trec" else names
            yield file, layout, read_records(file, layout, "documents", asked)


def _document_files(path: StrPath, reading: Reading, alone: bool) -> Iterator[tuple[File, str]]:
    """The files that hold documents, with their layouts: not the topics, qrels and notes packed with them."""
    bulk: str | None = None  # a file of many documents in this folder or archive, once it has been looked for
    skipped = []
    for file in each_file(path, reading.encoding):
        if not file.inner:
            layout = reading.format or recognise(file)
            if layout == "text" and alone and not reading.format:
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
            if _COMPANION.search(file.inner) and (
                bulk or "qrel" in file.inner or recognise(file) not in _SINGLE
            ):
                skipped.append(file.inner)
                continue
            layout = reading.format or recognise(file)
            if not bulk or layout not in _SINGLE:
                yield file, layout
            elif file.head.strip():
                raise QluceneError(
                    f"{path} holds both files of many documents ({bulk}) and other files ({file.inner}); name "
                    "the files to read, or give --input-format text to make each file one document"
                )
    if skipped:
        log.info(
            "%s: skipped %s of topics, qrels or notes (%s)",
            path,
            counted(len(skipped), "file"),
            examples(skipped, 6),
        )


def _first_bulk_file(path: StrPath, reading: Reading) -> str:
    files = (file for file in each_file(path, reading.encoding) if not _COMPANION.search(file.inner))
    return next((file.inner for file in files if reading.format or recognise(file) not in _SINGLE), "")
