"""Relevance judgments from any source, with higher grades always the better ones."""

import os
import re
from collections import Counter
from collections.abc import Iterable

import pandas as pd

from qlucene.console import counted, examples, log
from qlucene.errors import QluceneError, require_choice
from qlucene.formats import classic, delimited
from qlucene.formats.datasets import catalog, prebuilt
from qlucene.formats.fields import DOCUMENT_IDS, TOPIC_IDS, Records, Repeats, as_id, as_number, find_keys
from qlucene.formats.files import File, Place, one_file
from qlucene.formats.layouts import read_records, recognise
from qlucene.run import Table, as_qrels
from qlucene.settings import Reading
from qlucene.storage import StrPath

# The columns of the topic, the document and the grade, by the width of a row. No grade means relevant.
_COLUMNS: dict[str, dict[int, tuple[int, ...]]] = {
    "trec": {4: (0, 2, 3)},
    "beir": {3: (0, 1, 2)},
    "cranfield": {3: (0, 1, 2), 4: (0, 2, 3)},
    "smart": {2: (0, 1), 3: (0, 1), 4: (0, 1)},
    "msmarco": {2: (0, 1), 4: (0, 2, 3)},
}
FORMATS = (*_COLUMNS, "npl", "squad")
_NAMES = (
    (*TOPIC_IDS, "query", "topic", "q"),
    (*DOCUMENT_IDS, "document", "doc"),
    ("label", "relevance", "rel", "score", "grade", "judgment", "judgement", "relevant", "rating"),
)
_CRANFIELD_COUNTS = {1: 128, 2: 387, 3: 734, 4: 363}
_CRANFIELD_GRADES = {1: 4, 2: 3, 3: 2, 4: 1, 5: 0, -1: 0}

_Judgments = Iterable[tuple[int, list]]
"""The line, then the topic, the document and perhaps the grade, as they were read."""


def load_qrels(source: Table | StrPath, reading: Reading = Reading()) -> pd.DataFrame:
    """Valid qrels, from anything that `read_qrels` or `as_qrels` takes."""
    if isinstance(source, str | os.PathLike):
        return read_qrels(source, reading=reading)
    return as_qrels(source, keep_first=reading.keep_first)


def read_qrels(source: StrPath, format: str | None = None, reading: Reading = Reading()) -> pd.DataFrame:
    """`qid, docno, label` from a file, an ir_datasets id or a name in Pyserini's catalogue.

    `format` settles layouts that look alike.
    """
    if format is not None:
        require_choice("--qrels-format", format, FORMATS)
    if name := catalog.dataset_id(source):
        place = Place(name, "judgment")
        return _frame(place, _named(place, catalog.records(name, "qrels")), format, reading)
    if name := prebuilt.topics_name(source):
        source = prebuilt.qrels_file(name)
    with one_file(source, reading.encoding, wanted=r"qrels?(?!.*readme)|\.rel$|rlv-ass") as file:
        layout = format if format == "npl" else recognise(file)
        if layout in ("json", "parquet"):
            judgments = _named(file, read_records(file, layout, "qrels"))
        elif layout == "npl":
            records = classic.npl_records(file)
            judgments = ((line, [r["id"], docno]) for line, r in records for docno in r["text"].split())
        else:
            judgments = _in_columns(file, format)
        return _frame(file, judgments, format, reading)


def _named(place: Place, records: Records) -> _Judgments:
    keys = None
    for line, record in records:
        if keys != (keys := tuple(record)):
            chosen = _choose(keys)
            if not chosen:
                raise place.error(line, f"expected qid, docno and label, but found {examples(keys, 6)}")
        yield line, [record[key] for key in chosen]


def _choose(keys: Iterable[str]) -> list[str]:
    """The keys of the topic, the document and the grade, if that is what these keys are."""
    keys = list(keys)
    topic, document, grade = (find_keys(keys, names)[:1] for names in _NAMES)
    ungraded = not set(keys) - {*topic, *document, "text"}
    return topic + document + grade if topic and document and (grade or ungraded) else []


def _in_columns(file: File, format: str | None) -> _Judgments:
    rows = delimited.short_rows(file)
    if not rows:
        return []
    at = next((at for at, (_, cells) in enumerate(rows[:6]) if _choose(cells)), 0)  # under any title
    line, first = rows[at]
    if chosen := _choose(first):
        columns, rows = tuple(map(first.index, chosen)), rows[at + 1 :]
    else:
        headed = len(rows) > 1 and len(first) > 2 and not re.search(r"(?<!Q)\d", " ".join(first))
        rows = rows[headed:]
        layout = format or _layout(file, rows, headed)
        if not (columns := _COLUMNS.get(layout, {}).get(len(first), ())):
            raise file.error(line, f"{len(first)} columns do not fit --qrels-format {layout}")
    for line, cells in rows:
        if len(cells) != len(first):
            raise file.error(
                line, f"found {counted(len(cells), 'column')}, but the first row has {len(first)}"
            )
    return ((line, [cells[column] for column in columns]) for line, cells in rows)


def _layout(file: File, rows: list[tuple[int, list[str]]], headed: bool) -> str:
    """The layout of unnamed columns, where their values leave no doubt."""
    line, first = rows[0]
    if len(first) not in (2, 3, 4):
        hint = "; this looks like a run" if len(first) == 6 else ""
        raise file.error(
            line, f"expected 'topic 0 document grade', but found {counted(len(first), 'column')}{hint}"
        )
    table = [cells for _, cells in rows if len(cells) == len(first)]
    topics, seconds, lasts = ({cells[column] for cells in table} for column in (0, 1, -1))
    grades = Counter(_grade(cells[-1]) for cells in table)
    if len(first) == 2:
        return "smart"
    if len(first) == 4:
        thirds = {cells[2] for cells in table}
        if thirds == {"0"} and set(grades) == {0}:
            return "smart"
        if len(thirds) == 1 and len(topics) < len(table) - 1:
            raise file.error(
                line, "column 3 does not seem to hold documents; give --qrels-format smart or trec"
            )
        return "trec"
    if headed or _is_cranfield(grades):
        return "beir"
    numbered = all(name.isdigit() for name in topics | seconds)
    doubts = {
        "expected 'topic 0 document grade', but the grades are missing": len(table) > 1
        and seconds <= {"0", "Q0"},
        "every grade is 0; if each row means relevant, give --qrels-format smart": set(grades) == {0},
        "this looks like an MS MARCO run; if its third column holds grades, give --qrels-format beir": (
            len(lasts) > 5 and len({(cells[0], cells[2]) for cells in table}) == len(table)
        ),
        "these grades may run either way; give --qrels-format cranfield if 1 is the best, else beir": (
            numbered and grades.keys() <= _CRANFIELD_GRADES.keys() and grades.keys() & {-1, 4}
        ),
    }
    for message, found in doubts.items():
        if found:
            raise file.error(line, message)
    return "beir"


def _grade(value: object) -> int | None:
    number = as_number(value) if isinstance(value, str) else value
    return int(number) if isinstance(number, int | float) and abs(number) < 1e9 and number % 1 == 0 else None


def _is_cranfield(grades: Counter) -> bool:
    return all(grades[grade] == count for grade, count in _CRANFIELD_COUNTS.items())


def _frame(place: Place, judgments: _Judgments, format: str | None, reading: Reading) -> pd.DataFrame:
    labels: dict[tuple[str, str], int] = {}
    conflicts, copies = Repeats("judgment", reading.keep_first), 0
    for line, (qid, docno, *rest) in judgments:
        if (label := _grade(rest[0]) if rest else 1) is None:
            raise place.error(line, f"the grade {rest[0]!r:.40} is not a whole number")
        pair = as_id(qid, place, line), as_id(docno, place, line)
        if format == "cranfield" and label not in _CRANFIELD_GRADES:
            raise place.error(line, f"Cranfield's grades are 1 to 5 and -1, but this one is {label}")
        if pair not in labels:
            labels[pair] = label
        elif labels[pair] == label:
            copies += 1
        else:
            conflicts.add(" ".join(pair), place, line)
    if not labels:
        raise QluceneError(f"{place.name} holds no judgments")
    conflicts.report()
    if copies:
        log.info("%s: left out %s", place.name, counted(copies, "identical repeated judgment"))
    qrels = pd.DataFrame(list(labels), columns=["qid", "docno"], dtype=object).assign(
        label=list(labels.values())
    )
    if format == "cranfield" or (format is None and _is_cranfield(Counter(labels.values()))):
        log.info("%s: Cranfield's grades run from 1 (best) to 4; read as 4 to 1, and -1 as 0", place.name)
        qrels["label"] = qrels["label"].map(_CRANFIELD_GRADES)
    return qrels
