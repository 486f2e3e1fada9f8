"""Any DataFrame as terminal text, CSV, JSON, Markdown, LaTeX or HTML. Text in a cell always stays text."""

import csv
import html
import io
import math
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import orjson
import pandas as pd
from rich.cells import cell_len

from qlucene.errors import require_choice
from qlucene.experiments.naming import file_name, shareable

FORMATS = ("text", "csv", "json", "markdown", "latex")
RECORD_FORMATS = ("csv", "json")
"""These hold a frame's rows at full precision, and no title or notes."""

MEAN = "(mean)"
"""Stands for a collection's name, in what is averaged over several."""

_LONG_CELL = 40  # characters, beyond which a column of LaTeX wraps
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")
_MARKDOWN = str.maketrans({c: f"\\{c}" for c in "\\`*_[]|~$#"} | {"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_LATEX = str.maketrans(
    {c: f"\\{c}" for c in "&%$#_{}"}
    | {c: f"{{{c}}}" for c in "[]*"}  # after a row's \\ they would be its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "`": r"\textasciigrave{}"}
)


@dataclass(frozen=True)
class Cell:
    """A number that may be the best of its column, and significantly above (+) or below (-) a baseline."""

    value: float
    best: bool = False
    mark: str = ""


class Table(NamedTuple):
    """A frame, whose index is not shown, with the words that stand above and below it."""

    frame: pd.DataFrame
    title: str = ""
    notes: Sequence[str] = ()


def with_conventions(table: Table, conventions: Sequence[str], format: str) -> Table:
    """The table with these sentences beneath it or, in records, in a column."""
    if conventions and format in RECORD_FORMATS:
        return table._replace(frame=table.frame.assign(conventions=" ".join(conventions)))
    return table._replace(notes=[*table.notes, *conventions])


def titled(title: str, subject: str) -> str:
    return f"{title}, {subject}" if title else subject


def written(value: object) -> str:
    """A value as people read it: four decimals, nothing for a missing one, and never more than one line."""
    if isinstance(value, Cell):
        return written(value.value)
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.1e}" if 0 < abs(value) < 5e-5 else f"{value + 0.0:.4f}"
    return _CONTROL.sub(lambda found: repr(found[0])[1:-1], shareable(str(value)))


def _rows(frame: pd.DataFrame) -> list[list[Any]]:
    """Plain Python values, with None for every kind of missing one."""
    rows = frame.astype(object).where(frame.notna(), None).to_dict("split", index=False)["data"]
    return [[shareable(value) if isinstance(value, str) else value for value in row] for row in rows]


def _is_number(value: object) -> bool:
    return isinstance(value, int | float | Cell) and not isinstance(value, bool)


def _grid(
    frame: pd.DataFrame, escape: Callable[[str], str], number: Callable[[Cell], str]
) -> tuple[list[list[str]], list[bool]]:
    """The header and the rows as strings, and for each column whether it holds numbers."""
    rows = _rows(frame)

    def text(value: Any) -> str:
        if not _is_number(value):
            return escape(written(value))
        return number(value if isinstance(value, Cell) else Cell(value))

    numeric = [any(_is_number(row[column]) for row in rows) for column in range(frame.shape[1])]
    return [
        [escape(written(name)) for name in frame],
        *([text(value) for value in row] for row in rows),
    ], numeric


def _blocks(widths: list[int], labels: int, room: int) -> list[list[int]]:
    """Columns in groups that each fit the room, the first `labels` columns leading every group."""
    blocks = [list(range(labels))]
    for column in range(labels, len(widths)):
        if len(blocks[-1]) > labels and sum(widths[c] + 2 for c in blocks[-1]) + widths[column] > room:
            blocks.append(list(range(labels)))
        blocks[-1].append(column)
    return blocks


def _text(table: Table, terminal: int | None = None) -> str:
    """On a terminal this many columns wide, the best is bold and a wide table continues below, never cut."""
    grid, numeric = _grid(table.frame, str, written)
    values = [list(table.frame), *_rows(table.frame)]
    for column in range(len(numeric)):
        marks = [row[column].mark if isinstance(row[column], Cell) else "" for row in values]
        for row, mark in zip(grid, marks, strict=True):
            row[column] += mark.ljust(any(marks))
    widths = [max(map(cell_len, column)) for column in zip(*grid, strict=True)]

    def padded(row: int, column: int) -> str:
        text, value = grid[row][column], values[row][column]
        gap = " " * (widths[column] - cell_len(text))
        if terminal and isinstance(value, Cell) and value.best:
            text = f"\x1b[1m{text}\x1b[0m"
        return gap + text if numeric[column] else text + gap

    def wrapped(words: str) -> list[str]:
        return textwrap.wrap(written(words), terminal or 80, break_on_hyphens=False, break_long_words=False)

    lines = wrapped(table.title)
    labels = max(1, min(2, numeric.index(True))) if any(numeric) else 1
    for number, block in enumerate(_blocks(widths, labels, terminal or sys.maxsize) if widths else ()):
        head, *body = ("  ".join(padded(row, c) for c in block).rstrip() for row in range(len(grid)))
        lines += [*([""] if number else []), head, "  ".join("-" * widths[c] for c in block), *body]
    return "\n".join([*lines, *(line for note in table.notes for line in wrapped(note))]) + "\n"


def _markdown(table: Table) -> str:
    def escape(text: str) -> str:
        return text.translate(_MARKDOWN)

    def number(cell: Cell) -> str:
        return (f"**{written(cell)}**" if cell.best else written(cell)) + cell.mark

    (head, *body), numeric = _grid(table.frame, escape, number)
    rule = ["---:" if is_number else "---" for is_number in numeric]
    rows = "\n".join(f"| {' | '.join(row)} |" for row in (head, rule, *body))
    title, *notes = (escape(written(words)) for words in (table.title, *table.notes))
    return "\n\n".join(filter(None, [title, rows, *notes])) + "\n"


def as_html(tables: Sequence[Table]) -> str:
    """For a notebook. The classes keep MathJax from reading a `$` as mathematics."""

    def number(cell: Cell) -> str:
        return (f"<b>{written(cell)}</b>" if cell.best else written(cell)) + f"<sup>{cell.mark}</sup>"

    def row(tag: str, cells: list[str], numeric: list[bool]) -> str:
        sides = ("right" if is_number else "left" for is_number in numeric)
        tagged = zip(sides, cells, strict=True)
        return (
            f"<tr>{''.join(f'<{tag} style=text-align:{side}>{cell}</{tag}>' for side, cell in tagged)}</tr>"
        )

    parts = []
    for table in tables:
        (head, *body), numeric = _grid(table.frame, html.escape, number)
        rows = "".join(row("td", cells, numeric) for cells in body)
        parts.append(f"<p><b>{html.escape(written(table.title))}</b></p>")
        parts.append(f"<table><thead>{row('th', head, numeric)}</thead><tbody>{rows}</tbody></table>")
        parts += [f"<p><small>{html.escape(written(note))}</small></p>" for note in table.notes]
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _latex(table: Table, label: str) -> str:
    def escape(text: str) -> str:
        """A long model string may break after a `+` or a comma."""
        escaped = re.sub("-(?=-)", "-{}", text.translate(_LATEX))
        return re.sub(r"(?<=[+,])(?=\w)", r"\\allowbreak{}", escaped) if len(text) > _LONG_CELL else escaped

    def number(cell: Cell) -> str:
        digits = re.sub("^-", "$-$", written(cell))
        mark = rf"\rlap{{$^{cell.mark}$}}" if cell.mark else ""
        return (rf"\textbf{{{digits}}}" if cell.best else digits) + mark

    grid, numeric = _grid(table.frame, escape, number)
    head, *body = (" & ".join(row) + r" \\" for row in grid)
    caption = " ".join(
        escape(written(words)).rstrip(".") + "." for words in (table.title, *table.notes) if words
    )
    longest = (max(map(len, map(written, column)), default=0) for _, column in table.frame.items())
    columns = (
        "r" if is_number else r"p{0.3\linewidth}" if length > _LONG_CELL else "l"
        for is_number, length in zip(numeric, longest, strict=True)
    )
    lines = [
        r"\begin{table}",
        r"\centering",
        *([rf"\caption{{{caption}}}", rf"\label{{tab:{label}}}"] if caption else []),
        rf"\begin{{tabular}}{{{''.join(columns)}}}",
        *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _csv(table: Table) -> str:
    def inert(value: object) -> object:
        """A spreadsheet would run text that starts like a formula; an apostrophe tells it not to."""
        is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
        return f"'{value}" if is_formula else value

    lines = []
    for row in (list(table.frame), *_rows(table.frame)):
        csv.writer(line := io.StringIO()).writerow(map(inert, row))  # its CRLF has it quote both CR and LF
        lines.append(line.getvalue().removesuffix("\r\n"))
    return "\n".join(lines) + "\n"


def _json(table: Table) -> str:
    def plain(value: object) -> object:
        return str(value) if isinstance(value, float) and math.isinf(value) else value  # JSON has no infinity

    names = list(map(str, table.frame))
    records = [orjson.dumps(dict(zip(names, map(plain, row), strict=True))) for row in _rows(table.frame)]
    return "[\n" + b",\n".join(records).decode() + "\n]\n"


def check_format(format: str) -> None:
    """For a command to call before its work, so that a misspelt format costs no wait."""
    require_choice("format", format, FORMATS)


def render(tables: pd.DataFrame | Sequence[Table], format: str = "text", terminal: int | None = None) -> str:
    """A frame, or several titled tables, in one of `FORMATS`. CSV and JSON put all their rows in one list."""
    check_format(format)
    if isinstance(tables, pd.DataFrame):
        tables = [Table(tables)]
    if format in RECORD_FORMATS:
        tables = [Table(pd.concat([table.frame.astype(object) for table in tables]))]
    if format == "text":
        return "\n".join(_text(table, terminal) for table in tables)
    if format == "latex":
        labels: list[str] = []
        for table in tables:
            labels.append(file_name(re.sub("[^a-z0-9]+", "-", written(table.title).lower()), labels))
        return "\n".join(map(_latex, tables, labels))
    return "\n".join(map({"csv": _csv, "json": _json, "markdown": _markdown}[format], tables))


def show(tables: pd.DataFrame | Sequence[Table], format: str = "text") -> None:
    """Print to standard output: fitted to a terminal, and a whole row a line to anything else."""
    sys.stdout.write(
        render(tables, format, shutil.get_terminal_size().columns if sys.stdout.isatty() else None)
    )
