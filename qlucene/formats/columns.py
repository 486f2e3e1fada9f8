"""Tables of ids and numbers, as runs and qrels are: which column is which, and the columns' values."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import chain, groupby, pairwise, starmap

import numpy as np
import pandas as pd

from qlucene.console import counted, examples, log
from qlucene.formats import delimited
from qlucene.formats.cells import Cells, SplitCells, regular_cells
from qlucene.formats.delimited import COMMENT, HEADER_ROWS, Row
from qlucene.formats.fields import Records, as_number, plain
from qlucene.formats.files import File, Place
from qlucene.run import named_columns

_IDS = ("qid", "docno")
_SAMPLE_LINES = 4000  # enough for several topics of a run
_ENOUGH_ROWS = 10  # for their order not to be chance
_TRUTHS = {"true": "1", "false": "0"}
_FILLERS = {"", "0", "q0", "iter", "iteration", "tag", "index", "unnamed0", "text"}
"""Columns that cannot hold a grade, a score or a rank."""


@dataclass(frozen=True)
class Columns:
    """The columns that one kind of table has, and the names that the user gave to those of a file."""

    known: Mapping[str, tuple[str, ...]]
    flag: str
    given: str | None = None

    def error(self, place: Place, line: int, problem: str) -> Exception:
        names = ", ".join(self.known)
        return place.error(
            line, f"{problem}; {self.flag} names the columns in order, from {names} and - (skip)"
        )

    def find(self, names: list[str], place: Place, line: int) -> dict[str, int]:
        """The position of each known column. Without one for the numbers, no other may be in doubt."""
        found = named_columns(names, self.known, place.at(line))
        unknown = [name for name in names if name not in found.values() and plain(name) not in _FILLERS]
        if not found.keys() >= set(_IDS) or (unknown and (self.given or len(found) == len(_IDS))):
            raise self.error(place, line, f"cannot tell what {examples(unknown or names, 8)} holds")
        return {column: names.index(name) for column, name in found.items()}

    def names(self) -> list[str]:
        return (self.given or "").replace(",", " ").split()


def from_records(place: Place, records: Records, columns: Columns) -> pd.DataFrame:
    """The known columns of records, and the `line` of each."""
    keys, rows = None, []
    for line, record in records:
        if keys != (keys := list(record)):
            if len(names := columns.names() or keys) != len(keys):
                raise place.error(line, f"{columns.flag} must name each of {examples(keys, 8)}")
            chosen = {column: keys[at] for column, at in columns.find(names, place, line).items()}
        rows.append({"line": line} | {column: record[key] for column, key in chosen.items()})
    return pd.DataFrame(rows or {"line": [], "qid": [], "docno": []}, dtype=object)


class TextTable:
    """Rows of short cells, between white space, tabs, commas, semicolons or bars."""

    def __init__(self, file: File) -> None:
        self.file, self.mark = file, delimited.separator(file)
        lines = file.head.split("\n", _SAMPLE_LINES)
        if len(lines) > _SAMPLE_LINES or (len(lines) > 1 and file.stream.peek(1)):
            lines.pop()  # it is not a whole line
        self.quoted = bool(re.search(r'(?<!\S)"[^"\n]*"(?!\S)', file.head[:10_000]))
        if self.mark == "\t":  # tabs alone part the cells, unless they mix with spaces, as in CISI's qrels
            sample = delimited.first_lines(file.head)
            sample = sample[len(sample) // 2 :]
            trec = all(re.match(r"\s*\S*\d\S*\s+(Q0|\d+)(\s+\S+){2}(\s|$)", text) for text in sample)
            widths = {len(self.split(text)) for text in sample}
            if len(widths) != 1 or min(widths) < (4 if trec else 2):
                self.mark = " "
        self.rows: list[Row] = [row for row in enumerate(map(self.split, lines), 1) if row[1]]
        """Those at the start of the file; once the columns have names, without the header."""

    def split(self, text: str) -> list[str]:
        if COMMENT(text) or text.startswith("sep="):
            return []
        if self.mark == " " and not self.quoted:
            return text.split()
        text = text.strip()
        return delimited.trimmed(
            ('"' in text and delimited.quoted_cells(text, self.mark)) or text.split(self.mark)
        )

    def all_rows(self) -> list[Row]:
        return [(line, cells) for line, text in self.file.lines() if (cells := self.split(text))]

    def name(
        self, columns: Columns, by_position: Callable[[list[list[str]]], list[str]]
    ) -> tuple[list[str], dict[str, int]]:
        """The columns' names, and the positions of the known ones.

        The names are the user's, or a header's, or those of the one usual layout that fits the rows.
        `by_position` gets the columns at the start of the file, and raises a `ValueError` where in doubt.
        """
        line, header = self._take_header(columns) if self.rows else (1, [])
        if not self.rows:
            return [], {}
        width = len(self.rows[0][1])
        sample = [*map(list, zip(*(cells for _, cells in self.rows if len(cells) >= width), strict=False))]
        if header and width == len(header) + 1 and _counts_rows(sample[0]):
            header = ["", *header]  # pandas and R give their index no name
        try:
            names = columns.names() or header or by_position(sample)
        except ValueError as doubt:
            raise columns.error(self.file, line, str(doubt)) from None
        return names, columns.find(names, self.file, line)

    def _take_header(self, columns: Columns) -> Row:
        """Take any header, and the title above it, from the rows. Without one, give the first row's line."""
        file, (line, first) = self.file, self.rows[0]
        ids = {key: columns.known[key] for key in _IDS}
        for at, (number, cells) in enumerate(self.rows[:HEADER_ROWS]):
            if any(as_number(cell) > 0 for cell in cells):
                continue
            if len(named_columns(cells, ids, file.at(number))) == len(ids):
                if any(
                    len(above) == len(cells) and any(map(str.isdigit, above)) for _, above in self.rows[:at]
                ):
                    raise file.error(number, "this looks like a header, but rows stand above it")
                del self.rows[: at + 1]
                return number, cells
        if delimited.only_counts_columns(first):
            if first[0] == "0" and len(first) < 4:
                raise file.error(line, "this may be a header or a row; put the columns' names over the rows")
            log.info("%s: skipped line %d, which only numbers the columns", file.name, line)
            return self.rows.pop(0)[0], []
        if not _has_number(first) and self.rows[1:] and all(_has_number(cells) for _, cells in self.rows[1:]):
            return self.rows.pop(0)
        return line, []

    def read(self, names: list[str], wanted: dict[str, int], lenient: str = "") -> pd.DataFrame:
        """The `wanted` columns and each row's `line`. In the `lenient` column, what is no number is 0."""
        if not self.rows:
            return pd.DataFrame(columns=["line", *_IDS])
        pieces: list[dict[str, np.ndarray]] = []

        def read_piece(first: int, text: str) -> list[str]:
            lines, cells = self._cells(first, text, names)
            docnos = cells.texts(wanted["docno"])
            pieces.append(self._values(lines, cells, docnos, wanted, lenient))
            return docnos

        # Joining arrays of ids afterwards would fetch each string from memory twice more.
        docnos = np.fromiter(
            chain.from_iterable(starmap(read_piece, self.file.pieces(self.rows[0][0]))), object
        )
        arrays = {"docno": docnos} | {
            column: np.concatenate([piece.pop(column) for piece in pieces]) for column in list(pieces[0])
        }
        return pd.DataFrame(
            {k: pd.Series(v, dtype=v.dtype, copy=False) for k, v in arrays.items()}, copy=False
        )

    def _values(
        self, lines: np.ndarray, cells: Cells, docnos: list[str], wanted: dict[str, int], lenient: str
    ) -> dict[str, np.ndarray]:
        """Every column but the `docnos`, which are only checked."""
        qids = cells.recurring(wanted["qid"])
        piece = {"line": lines, "qid": qids}
        if self.mark != " " and (empty := (qids == "") | (np.array(docnos, object) == "")).any():
            raise self.file.error(lines[empty.argmax()], "the id is empty")
        for column in (column for column in wanted if column not in _IDS):
            if (numbers := cells.plain_numbers(wanted[column])) is None:
                numbers = self._numbers(lines, cells.texts(wanted[column]), column, column == lenient)
            piece[column] = numbers
        return piece

    def _numbers(self, lines: np.ndarray, values: list[str], column: str, lenient: bool) -> np.ndarray:
        if column == "label":
            values = [_TRUTHS.get(value.lower(), value) for value in values]
        # Spreadsheets part cells by semicolons where the comma is the decimal mark.
        dotted = [each.replace(",", ".") for each in values] if self.mark == ";" else values
        numbers = np.array(list(map(as_number, dotted)), dtype=float)
        if (wrong := np.isnan(numbers)).any() and not lenient:
            what, row = "grade" if column == "label" else column, wrong.argmax()
            raise self.file.error(lines[row], f"the {what} {values[row]!r:.40} is not a number")
        return np.where(wrong, 0, numbers)

    def _cells(self, first: int, text: str, names: list[str]) -> tuple[np.ndarray, Cells]:
        """The line of each row in `text`, and their cells."""
        if "\0" in text:
            raise self.file.error(first + text.count("\n", 0, text.index("\0")), "found a NUL character")
        width, comments = len(names), "#" in text and "\n#" in f"\n{text}"
        plain_text = not comments and ('"' not in text or (self.mark == " " and not self.quoted))
        spaced = plain_text and (self.mark.isspace() or " " not in text)
        if spaced and (cells := regular_cells(text.replace(self.mark, " "), width)):
            return np.arange(first, first + len(cells), dtype=np.min_scalar_type(first + len(cells))), cells
        rows = {}
        for line, row_text in enumerate(text.split("\n"), first):
            if not (row := self.split(row_text)):
                continue
            if len(row) < width <= row_text.count(self.mark) + 1 and self.mark != " " and row_text[0] != "\t":
                row += [""] * (width - len(row))  # its last cells are empty
            if len(row) != width and len(row_text.split()) == width:
                row = row_text.split()
            if names[-1] == "tag" and len(row) > width and np.isnan(as_number(row[width - 1])):
                del row[width:]  # trec_eval ignores what follows the tag
            if len(row) != width:
                raise self.file.error(line, f"found {counted(len(row), 'column')}, but expected {width}")
            rows[line] = row
        return np.array(list(rows), dtype=int), SplitCells(list(rows.values()))


def _has_number(cells: list[str]) -> bool:
    """Two cells may both be ids, so there a digit will do."""
    return any(re.search(r"\d", c) if len(cells) == 2 else not np.isnan(as_number(c)) for c in cells)


def starts_with_index(first: list[str], second: list[str]) -> bool:
    """Whether the first column could be pandas' index, and the second the topics."""
    one_word = len(set(second)) == 1 and first[0] != "0"
    return len(first) > 1 and _counts_rows(first) and not is_filler(second) and not one_word


def _counts_rows(column: list[str]) -> bool:
    return all(map(str.isdigit, column)) and all(a != b for a, b in pairwise(column))


def check_grouping(topics: list[str], *others: list[str]) -> None:
    """Rows mostly come topic by topic, so doubt `topics` if another column groups them instead."""

    def groups(column: list[str]) -> int:
        return len(list(groupby(column)))

    if groups(topics) > len(set(topics)) and len(topics) >= _ENOUGH_ROWS:
        for column in others:
            if 1 < groups(column) == len(set(column)) <= len(column) / 2:
                raise ValueError(
                    "the rows are not grouped by column 1, but by another, which may hold the topics"
                )


def is_filler(column: list[str]) -> bool:
    """Whether a column is the second of TREC's layouts, which holds nothing."""
    return set(column) <= {"0", "Q0", "q0"}
