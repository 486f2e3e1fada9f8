"""Records in rows and columns: TSV, CSV and Parquet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, dropwhile, islice

from qlucene import limits
from qlucene.console import counted, examples, log
from qlucene.errors import QluceneError
from qlucene.formats.fields import BODIES, DOCUMENT_IDS, QUERIES, TOPIC_IDS, Record, plain
from qlucene.formats.files import File

Rows = Iterator[tuple[int, list[str]]]
"""The rows that hold anything, each with the line on which it starts."""

COMMENT = re.compile(r"#+(\s|$)").match
"""Whether a line is a comment. An id may start with `#`, so white space must follow."""

_IDS = {"id", "topic", *DOCUMENT_IDS, *TOPIC_IDS}
_TEXTS = {*BODIES, *QUERIES, "desc", "description"}
_ROWS_ABOVE_HEADER = 5
_WORDS_IN_NAME = 3


def first_lines(file: File) -> list[str]:
    """The first lines that hold anything."""
    return [line for line in file.head[:100_000].split("\n", 50)[:50] if line.strip()]


def _delimiter(file: File) -> str:
    """The one of comma, semicolon and tab that comes first in most rows."""
    unquoted = re.sub(r'"[^"]*"', "", file.head[:100_000]).split("\n")[:50]
    firsts = [found[0] for line in unquoted if (found := re.search("[,;\t]", line))]
    return max(",;\t", key=firsts.count)


def is_csv(file: File) -> bool:
    """Whether commas or semicolons part the cells, and not tabs or spaces."""
    if file.path.suffix.lower() == ".csv":
        return _delimiter(file) != "\t" and bool(re.search("[,;]", file.head))
    lines = [line for line in first_lines(file) if not COMMENT(line)]
    parted = [bool(re.match(r'\s*+("[^"]*"|[^\s,;]*+)[,;]', line)) for line in lines]
    return "\t" not in "".join(lines) and any(parted) and (parted[0] or sum(parted) * 2 > len(parted))


def csv_rows(file: File) -> Rows:
    """Cells between commas or semicolons, quoted as a spreadsheet quotes them."""
    csv.field_size_limit(max(csv.field_size_limit(), limits.DOCUMENT_CHARACTERS))
    texts = (text.rstrip(" ") + "\n" for _, text in file.lines())
    reader = csv.reader(texts, delimiter=_delimiter(file), skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and not (line == 1 and cells[0].startswith("sep=")):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise file.error(line, f"invalid CSV ({error}); check the quotation marks of this row") from error


def tab_rows(file: File) -> Rows:
    """Cells between tabs. Quotation marks are text, unless they wrap a cell as a spreadsheet's do."""
    tabs = next((line.rstrip().count("\t") for line in first_lines(file) if "\t" in line.strip()), 1)
    held: list[str] = []  # a row whose quoted cell may go on in the next line
    start = size = 0
    for line, text in file.lines():
        if held:
            if text.count("\t") < tabs:
                held.append(text)
                file.check_size(start, size := size + len(text) + 1)
                if text.count('"') % 2:
                    yield start, _unquoted("\n".join(held))
                    held = []
                continue
            yield from _unjoined(start, held)
            held = []
        if '"' in text and ('\t"' in text or text[0] == '"'):
            if text.count('"') % 2:
                held, start, size = [text], line, len(text)
            else:
                yield line, _unquoted(text)
        elif text and not text.isspace():
            yield line, text.split("\t")
    yield from _unjoined(start, held)


def short_rows(file: File) -> list[tuple[int, list[str]]]:
    """Rows of ids and numbers, between tabs, spaces, commas or semicolons, less comments."""
    if is_csv(file):
        return [(line, _trimmed(cells)) for line, cells in csv_rows(file) if not COMMENT(cells[0])]
    texts = [(line, text) for line, text in file.lines() if text.strip() and not COMMENT(text)]
    rows = [(line, text.split()) for line, text in texts]
    # Tabs alone part the cells where an id holds a space, but CISI and some TREC qrels mix the two.
    if "\t" in file.head and not all(len(c) == 4 and (c[1].isdigit() or c[1] == "Q0") for _, c in rows):
        tabbed = [(line, _trimmed(_unquoted(text.strip()))) for line, text in texts]
        widths = {len(cells) for _, cells in tabbed[1:] or tabbed}
        if len(widths) == 1 and min(widths) > 1 and tabbed[0][1]:
            return tabbed
    return rows


def _trimmed(cells: list[str]) -> list[str]:
    """Without the spaces around each cell, and the empty cells that a spreadsheet adds at the end."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _unjoined(start: int, texts: list[str]) -> Rows:
    return ((line, text.split("\t")) for line, text in enumerate(texts, start) if text.strip())


def _unquoted(text: str) -> list[str]:
    if '"' not in text:
        return text.split("\t")
    try:
        (cells,) = csv.reader(io.StringIO(text), delimiter="\t", strict=True)
    except (csv.Error, ValueError):
        return text.split("\t")
    return cells


def named_rows(
    file: File, rows: Rows, names: Sequence[str] = (), wide: bool = False
) -> Iterator[tuple[int, Record]]:
    """Rows under the names in their header; without one, an id and then its text.

    `names` are columns that the user asked for. `wide` lets the text of a headerless row fill several cells.
    """
    start = list(islice(rows, _ROWS_ABOVE_HEADER + 1))
    at = _header_row([cells for _, cells in start], names)
    if at is None:
        start = list(dropwhile(lambda row: COMMENT(row[1][0]), start))
        _check_first_rows(file, start)
        for line, cells in chain(start, rows):
            if len(cells) == 2:
                yield line, {"id": cells[0], "text": cells[1]}
            elif len(cells) > 2 and (wide or not any(map(str.strip, cells[2:]))):
                yield line, {"id": cells[0], "text": "\t".join(cells[1:]).strip()}
            else:
                found = f"{len(cells)} ({examples([cell[:40] for cell in cells])})"
                advice = "part them with a tab (in CSV, a comma), or name the columns in a header row"
                raise file.error(line, f"expected 2 columns, an id and its text, but found {found}; {advice}")
        return
    if at:
        log.info("%s: the header is on line %d; skipped what is above it", file.name, start[at][0])
    header = _trimmed(start[at][1])
    width = len(header)
    keys = set(map(plain, header))
    if not (names or (keys & _IDS and keys & _TEXTS)):  # so the row might be a record
        guessed = examples([name[:40] for name in header])
        advice = "if it is a record, put the header 'id, text' above it"
        log.warning("%s: line %d (%s) is taken for a header; %s", file.name, start[at][0], guessed, advice)
    if width == 2 and not names and plain(header[0]) not in _TEXTS and plain(header[1]) not in _IDS:
        header = ["id", "text"]
    if len({name for name in header if name}) < width - header.count(""):
        raise file.error(start[at][0], "two columns have the same name; rename one")
    for line, cells in chain(start[at + 1 :], rows):
        if len(cells) != width:
            if wide and len(cells) > width and plain(header[-1]) in _TEXTS:
                cells[width - 1 :] = ["\t".join(cells[width - 1 :])]
            elif len(cells) < width or any(map(str.strip, cells[width:])):
                raise file.error(line, f"found {counted(len(cells), 'column')}, but the header has {width}")
        yield line, dict(zip(header, cells, strict=False))


def _check_first_rows(file: File, rows: list[tuple[int, list[str]]]) -> None:
    """Refuse headerless rows that would be misread: under a title, or with the text before the id."""
    words = [[len(cell.split()) for cell in cells] for _, cells in rows]
    if len(rows) < 2 or min(map(len, words)) < 2:
        return
    if words[0][0] > 1 and not any(words[0][1:]) and all(row[0] == 1 for row in words[1:]):
        raise file.error(rows[0][0], "this looks like a title; remove it, or put a header row under it")
    if all(row[0] > 1 and row[1] == 1 for row in words) and max(row[0] for row in words) > 3:
        raise file.error(rows[0][0], "the text seems to come before the id; add the header row 'text, id'")


def _header_row(rows: list[list[str]], names: Iterable[str]) -> int | None:
    asked = set(map(plain, names)) - {""}
    for at, cells in enumerate(rows):
        keys = [plain(cell[:100]) for cell in cells]
        has_id, has_text = not _IDS.isdisjoint(keys), not _TEXTS.isdisjoint(keys)
        under_id = keys[0] in _IDS and all(len(cell.split()) <= _WORDS_IN_NAME for cell in cells)
        if len(keys) > 1 and ((has_id and has_text) or under_id or not asked.isdisjoint(keys)):
            return at
        if sum(map(bool, keys)) > 1:  # a full row, so nothing below it is the header
            own, *below = (any(map(str.isdigit, row[0])) for row in rows[at:])
            one_word_each = all(re.fullmatch(r"[^\W\d]{0,20}", cell.strip()) for cell in cells)
            named = len(below) >= (1 if has_id or has_text else 2 if one_word_each else len(rows))
            return at if named and not own and all(below) else None
    return None


def parquet_records(file: File) -> Iterator[tuple[int, Record]]:
    """The rows of a Parquet file, a batch at a time."""
    from arro3.io import read_parquet

    row = 0
    try:
        file.stream.seek(-4, io.SEEK_END)
        if file.stream.read() != b"PAR1":  # the library would panic, aloud
            raise ValueError("it lacks the footer; is it cut short?")
        for batch in read_parquet(file.stream):
            names = batch.schema.names
            for values in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                row += 1
                yield row, dict(zip(names, values, strict=True))
    except (KeyboardInterrupt, GeneratorExit):
        raise
    except BaseException as error:  # a Rust panic is no Exception
        raise QluceneError(f"cannot read {file.name} as Parquet after row {row}: {error}") from error
