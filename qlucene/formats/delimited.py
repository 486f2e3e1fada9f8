"""Documents and topics in rows and columns: TSV and CSV."""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import chain, dropwhile, islice, product

from qlucene import limits
from qlucene.console import counted, examples, log
from qlucene.formats.fields import BODIES, DOCUMENT_IDS, QUERIES, SAMPLE_ROWS, TOPIC_IDS, Record, plain
from qlucene.formats.files import File

Row = tuple[int, list[str]]
"""The line on which a row starts, and its cells."""

COMMENT = re.compile(r"#+(\s|$)").match
"""Whether a line is a comment. An id may start with `#`, so white space must follow."""
HEADER_ROWS = 6
"""A header is among this many first rows, under any title."""

_IDS = {"id", "topic", *DOCUMENT_IDS, *TOPIC_IDS}
_TEXTS = {*BODIES, *QUERIES, "desc"}
_WORDS_IN_NAME = 3
_QUOTED_CELL = re.compile(r'(?<![^\s,;|])"(?:[^"]++|"")*+(?:"|\Z)')
_QUOTED_TAB_CELL = re.compile(r'(?<![^\t\n])"(?:[^"]++|"")*+(?:" *(?![^\t\n])|\Z)')


def first_lines(text: str) -> list[str]:
    """The first lines that hold anything but a comment."""
    return [line for line in text[:100_000].split("\n", 50)[:50] if line.strip() and not COMMENT(line)]


def separator(file: File) -> str:
    """The tab, comma, semicolon or bar that parts the cells of most rows; failing that, a space."""
    lines = first_lines(_QUOTED_CELL.sub("cell", file.head[:100_000]))
    is_csv = file.path.suffix.lower() == ".csv"
    marks = [re.findall("[\t,;|]", line) for line in lines]
    if not is_csv and sum("\t" in found for found in marks) * 2 >= max(sum(map(bool, marks)), 1):
        return "\t"
    if any(
        all(mark in found for found in marks) and len({f.count(mark) for f in marks}) == 1 for mark in ",;"
    ):
        marks = [[mark for mark in found if mark != "|"] for found in marks]  # it is part of an id
    firsts = [found[0] for found in marks if found]
    after_id = [bool(re.match(r"\s*+[^\s,;|]*+[,;|]", line)) for line in lines]
    parted = firsts and (is_csv or after_id[0] or sum(after_id) * 2 > len(lines))
    return max(",;\t|", key=firsts.count) if parted else " "


def csv_rows(file: File) -> Iterator[Row]:
    """The rows that hold anything, quoted as a spreadsheet quotes them."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_CHARACTERS))
    texts = (text.rstrip(" ") + "\n" for _, text in file.lines())
    reader = csv.reader(
        texts, delimiter=separator(file).strip(" ") or ",", skipinitialspace=True, strict=True
    )
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and not (line == 1 and cells[0].startswith("sep=")):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise file.error(line, f"invalid CSV ({error}); check the quotation marks of this row") from error


def tab_rows(file: File) -> Iterator[Row]:
    """Cells between tabs. Quotation marks are text, unless they wrap a cell as a spreadsheet's do."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_CHARACTERS))
    unquoted = _QUOTED_TAB_CELL.sub("cell", file.head)
    raw = '"' in unquoted  # a program that quotes cells leaves no mark outside them
    tabs = next((line.rstrip().count("\t") for line in first_lines(unquoted) if "\t" in line.strip()), 1)
    held: list[Row] = []  # the lines of a row whose quoted cell is still open
    size = 0
    for line, text in file.lines():
        if held:
            if not (raw and text.count("\t") >= tabs):
                held.append((line, text.split("\t")))
                file.check_size(held[0][0], size := size + len(text) + 1)
                if not text.count('"') % 2:
                    continue
                if cells := quoted_cells("\n".join("\t".join(parts) for _, parts in held), "\t"):
                    if len(held) > 2 and all(len(parts) == tabs + 1 for _, parts in held):
                        advice = "if so, give --input-format csv; if not, remove the mark"
                        raise file.error(held[0][0], f"does a quotation mark join {len(held)} rows? {advice}")
                    yield held[0][0], cells
                    held = []
                    continue
                held.pop()
            yield from (row for row in held if any(map(str.strip, row[1])))
            held = []
        if '"' in text and ('\t"' in text or text[0] == '"'):
            if text.count('"') % 2:
                held, size = [(line, text.split("\t"))], len(text)
            else:
                yield line, quoted_cells(text, "\t") or text.split("\t")
        elif text and not text.isspace():
            yield line, text.split("\t")
    yield from (row for row in held if any(map(str.strip, row[1])))


def quoted_cells(text: str, mark: str) -> list[str]:
    """The cells of one row, or none if its quotation marks are not a spreadsheet's."""
    try:
        return next(
            csv.reader([text.rstrip(" ")], delimiter=mark, skipinitialspace=mark != "\t", strict=True)
        )
    except csv.Error:
        return []


def trimmed(cells: list[str]) -> list[str]:
    """Without the spaces around each cell, and the empty cells that a spreadsheet adds at the end."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def only_counts_columns(cells: list[str]) -> bool:
    """Whether a row is what tools write over columns with no names: `0, 1`, `Column1, Column2`, `V1, V2`."""
    names = [plain(cell[:20]) for cell in cells if cell.strip()]
    starts = [("", 0), *product(("column", "col", "field", "var", "c", "v", "x"), (0, 1))]
    return len(names) > 1 and any(
        all(n == f"{word}{at}" for at, n in enumerate(names, first)) for word, first in starts
    )


def named_rows(
    file: File, rows: Iterator[Row], names: Sequence[str] = (), wide: bool = False
) -> Iterator[tuple[int, Record]]:
    """Rows under the names in their header; without one, an id and then its text.

    `names` are columns that the user asked for. `wide` lets the text of a headerless row fill several cells.
    """
    start = list(islice(dropwhile(_is_comment, rows), SAMPLE_ROWS))
    at = _header_row(file, start, names)
    if at:
        log.info("%s: the header is on line %d; skipped what is above it", file.name, start[at][0])
    line, header = (0, []) if at is None else (start[at][0], trimmed(start[at][1]))
    start = start if at is None else start[at + 1 :]
    keys, width = [plain(name) for name in header], len(header)
    if header and not (known := names or (_IDS.intersection(keys) and _TEXTS.intersection(keys))):
        advice = "if it is a record, put the header 'id, text' above it"
        log.warning("%s: line %d (%s) is taken for a header; %s", file.name, line, examples(header), advice)
    by_position = width == 2 and keys[0] not in _TEXTS and keys[1] not in _IDS
    if not header or (not known and (by_position or only_counts_columns(header))):
        _check_unnamed(file, start, wide)
        for line, cells in chain(start, rows):
            if len(cells) == 2:
                yield line, {"id": cells[0], "text": cells[1]}
            elif len(cells) > 2 and (wide or not any(map(str.strip, cells[2:]))):
                yield line, {"id": cells[0], "text": "\t".join(cells[1:]).strip()}
            else:
                found = counted(len(cells), "column") + f" ({examples([cell[:40] for cell in cells])})"
                advice = "part them with a tab (in CSV, a comma), or name the columns in a header row"
                raise file.error(line, f"expected 2 columns, an id and its text, but found {found}; {advice}")
        return
    if len({name for name in header if name}) < width - header.count(""):
        raise file.error(line, "two columns have the same name; rename one")
    for line, cells in chain(start, rows):
        if len(cells) != width:
            if wide and len(cells) > width and keys[-1] in _TEXTS:
                cells[width - 1 :] = ["\t".join(cells[width - 1 :])]
            elif len(cells) < width or any(map(str.strip, cells[width:])):
                raise file.error(line, f"found {counted(len(cells), 'column')}, but the header has {width}")
        yield line, dict(zip(header, cells, strict=False))


def _is_comment(row: Row) -> bool:
    """Unless it names columns, as `# id, text` and `#, id, text` do."""
    return bool(COMMENT(row[1][0])) and not (len(row[1]) > 1 and _TEXTS.intersection(map(plain, row[1])))


def _is_short(cell: str) -> bool:
    return len(cell) < 40 and len(cell.split()) <= _WORDS_IN_NAME


def _header_row(file: File, rows: list[Row], names: Sequence[str]) -> int | None:
    """The header is the first row of several cells, or one of known names under narrower rows."""
    asked = set(map(plain, names)) - {""}
    widths = [len([cell for cell in cells if cell.strip()]) for _, cells in rows]
    for at, (line, cells) in enumerate(rows[:HEADER_ROWS]):
        keys = {plain(cell[:100]) for cell in cells}
        if len(cells) > 1 and keys & _IDS and keys & _TEXTS:
            if max(widths[:at], default=0) >= widths[at]:
                raise file.error(line, "this looks like a header, but rows stand above it; remove them or it")
            return at
    at = next((at for at, width in enumerate(widths[:HEADER_ROWS]) if width > 1), 0)
    if rows and len(rows[0][1]) > 1 and not rows[0][1][0].strip():  # over pandas' index column
        at = 0
    if len(cells := rows[at][1] if rows else []) < 2:
        return None
    keys, below = {plain(cell[:100]) for cell in cells}, [cells for _, cells in rows[at + 1 :]]
    if keys & asked or only_counts_columns(cells):
        return at
    if not all(map(_is_short, cells)):
        return None
    unlike_ids = not re.search(r"\d", cells[0]) and all(re.search(r"\d", row[0]) for row in below)
    unlike_text = all(len(cell.split()) < 2 for cell in cells) or not any(_is_short(row[-1]) for row in below)
    enough = len(below) > (0 if keys & (_IDS | _TEXTS) else 1)
    return at if plain(cells[0]) in _IDS or (unlike_ids and enough and unlike_text) else None


def _check_unnamed(file: File, rows: list[Row], wide: bool) -> None:
    """Refuse rows whose values show that they are not an id and then its text."""
    if not rows or min(len(cells) for _, cells in rows) < 2:
        return
    firsts, *others = zip(*([cell.strip() for cell in cells] for _, cells in rows), strict=False)
    patterns = {re.sub(r"\d+", "0", first) for first in firsts[1:]}
    wordy = sum(len(first.split()) > _WORDS_IN_NAME for first in firsts) * 2 > len(rows)
    # Single words may be short texts, so they pass for ids only after text or after numbers from 0.
    word = r"(?!.*://)[!-~]{1,99}" if wordy or firsts[0] == "0" else r"(?!.*://)(?=.*\d)[!-~]{1,99}"
    ids_later = (
        len(rows) > 1
        and any(  # the first row may be an unknown header
            len(set(cells)) == len(cells) and all(re.fullmatch(word, cell) for cell in cells[1:])
            for cells in others
        )
    )
    problems = {
        "this looks like a title": (
            not any(cells[0] for cells in others)
            and len(patterns) == 1
            and re.sub(r"\d+", "0", firsts[0]) not in patterns
        ),
        "the first column may be row numbers, beside the ids": (
            ids_later and sum(map(any, others)) > 1 and all(map(str.isdigit, firsts))
        ),
        "the text seems to come before the id": (
            ids_later and not all(re.fullmatch(r"[!-~]*", first) for first in firsts[1:])
        ),
        "the first column seems to be text, and not ids": (
            (wordy and not wide) or all(re.fullmatch(r"""\[['"].*\]""", cell) for cell in others[0])
        ),
    }
    for problem, found in problems.items():
        if found:
            raise file.error(rows[0][0], f"{problem}; name the columns in a header row, with id and text")
