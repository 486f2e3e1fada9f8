"""Relevance judgments from any source, with higher grades always the better ones."""

import os
import re
from collections import Counter
from functools import partial

import pandas as pd

from qlucene.console import counted
from qlucene.errors import QluceneError, require_choice
from qlucene.formats import classic
from qlucene.formats.columns import (
    Columns,
    TextTable,
    check_grouping,
    from_records,
    is_filler,
    starts_with_index,
)
from qlucene.formats.datasets import cranfield, named
from qlucene.formats.fields import as_id, as_number
from qlucene.formats.files import File, Place, open_input
from qlucene.formats.layouts import read_records, recognise
from qlucene.run import QRELS_COLUMNS, Table, as_qrels
from qlucene.settings import Reading
from qlucene.storage import StrPath

_TREC, _GRADED, _PAIRS = "qid - docno label", "qid docno label", "qid docno"
_LAYOUTS = {
    "trec": (_TREC,),
    "beir": (_GRADED,),
    "cranfield": (_GRADED, _TREC),
    "smart": (_PAIRS, "qid docno -", "qid docno - -"),
    "msmarco": (_PAIRS, _TREC),
}
FORMATS = (*_LAYOUTS, "npl", "squad")


def load_qrels(source: Table | StrPath, reading: Reading = Reading()) -> pd.DataFrame:
    """Valid qrels, from anything that `read_qrels` or `as_qrels` takes."""
    if isinstance(source, str | os.PathLike):
        return read_qrels(source, reading=reading)
    return as_qrels(source, keep_first=reading.keep_first)


def read_qrels(source: StrPath, format: str | None = None, reading: Reading = Reading()) -> pd.DataFrame:
    """`qid, docno, label` from a file or a named collection. `format` settles layouts that look alike."""
    if format is not None:
        require_choice("--qrels-format", format, FORMATS)
    columns = Columns(QRELS_COLUMNS, "--qrels-columns", reading.qrels_columns)
    if isinstance(found := named.qrels(source), tuple):
        return _valid(found[0], from_records(*found, columns), format, reading)
    with open_input(found, reading, "qrels", wanted=r"qrels?(?!.*readme)|\.rel$|rlv-ass") as file:
        return _valid(file, _read(file, format, columns), format, reading)


def _read(file: File, format: str | None, columns: Columns) -> pd.DataFrame:
    layout = format if format == "npl" else recognise(file)
    if layout in ("json", "parquet"):
        return from_records(file, read_records(file, layout, "qrels"), columns)
    if layout == "npl":
        lists = ((line, record["id"], record["text"].split()) for line, record in classic.npl_records(file))
        pairs = ((line, {"qid": qid, "docno": docno}) for line, qid, docnos in lists for docno in docnos)
        return from_records(file, pairs, columns)
    table = TextTable(file)
    return table.read(*table.name(columns, partial(_by_position, format)))


def _by_position(format: str | None, columns: list[list[str]]) -> list[str]:
    format = format or _only_format(columns)
    for names in map(str.split, _LAYOUTS.get(format, ())):
        if len(names) == len(columns):
            return names
    raise ValueError(f"{len(columns)} columns do not fit --qrels-format {format}")


def _only_format(columns: list[list[str]]) -> str:
    """The layout of unnamed columns, where their values leave no doubt."""
    if len(columns) not in (2, 3, 4):
        hint = "; this looks like a run" if len(columns) == 6 else ""
        raise ValueError(
            f"expected 'topic 0 document grade', but found {counted(len(columns), 'column')}{hint}"
        )
    first, second, last, rows = columns[0], columns[1], columns[-1], len(columns[0])
    grades = set(counts := Counter(map(as_number, last)))

    def within_topics(column: list[str]) -> int:
        return len(set(zip(first, column, strict=True)))

    if len(columns) == 4:
        if set(columns[2]) == {"0"} and grades == {0}:
            return "smart"
        format, doubts = (
            "trec",
            {
                "column 3 does not seem to hold the documents (see --qrels-format smart and trec)": (
                    not is_filler(second)
                    and (within_topics(columns[2]) * 3 <= within_topics(second) * 2 or grades == {0})
                ),
                "column 1 may be row numbers (if it holds the topics, give --qrels-format trec)": (
                    starts_with_index(first, second)
                ),
            },
        )
    elif len(columns) == 2:
        format, doubts = (
            "smart",
            {
                "this looks like documents and grades, with no topics (if not, give --qrels-format smart)": (
                    len(set(first)) == rows
                    and not all(map(str.isdigit, first + second))
                    and all(re.fullmatch(r"L\d|-?\d|\D*relevant", cell) for cell in second)
                )
            },
        )
    else:
        format, doubts = (
            "beir",
            {
                "expected 'topic 0 document grade', but the grades are missing": rows > 1
                and is_filler(second),
                "every grade is 0 (if each row means relevant, give --qrels-format smart)": grades == {0},
                "this looks like an MS MARCO run (if column 3 holds grades, give --qrels-format beir)": (
                    len(grades) > 5 and within_topics(last) == rows
                ),
                cranfield.EITHER_WAY: all(map(str.isdigit, first + second)) and cranfield.in_doubt(counts),
            },
        )
    for doubt in filter(doubts.get, doubts):
        raise ValueError(doubt)
    check_grouping(first, second, columns[-2])
    return format


def _valid(place: Place, judgments: pd.DataFrame, format: str | None, reading: Reading) -> pd.DataFrame:
    lines = judgments.pop("line").tolist()
    if not lines:
        raise QluceneError(f"{place.name} holds no judgments")
    for column in ("qid", "docno"):
        ids = [
            as_id(value, place, line) for value, line in zip(judgments[column].tolist(), lines, strict=True)
        ]
        judgments[column] = pd.Series(ids, dtype=object)
    qrels = as_qrels(judgments, place.name, reading.keep_first, lambda row: place.at(lines[row]))
    return cranfield.best_highest(qrels, place.name, format)
