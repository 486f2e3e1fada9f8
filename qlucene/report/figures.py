"""Figures for one column of a paper. The same data gives the same bytes, whatever the matplotlibrc."""

import io
import re
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import font_manager, style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, NullLocator

from qlucene.errors import require_choice
from qlucene.report.drawing import warn_of_missing_font
from qlucene.report.tables import written
from qlucene.storage import StrPath, whole_file

COLOURS = ("#222222", "#D55E00", "#E69F00", "#0072B2", "#56B4E9", "#009E73", "#CC79A7")
"""Okabe and Ito's, which colour-blind readers can tell apart. Markers repeat the distinction for print."""
_BETTER, _WORSE = COLOURS[3], COLOURS[1]
_MARKERS = "os^DvP<X>h"
_SYMBOLS = {"mu": "μ", "lambda": "λ", "delta": "δ"}
_WIDTH, _LINE = 3.4, 0.16
"""Of a column and of a line of text, in inches."""
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei")
_NO_METADATA: dict[str, dict[str, None]] = {
    "pdf": dict.fromkeys(("CreationDate", "Creator", "Producer")),
    "png": {"Software": None},
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
}
_STYLE = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.grid": True,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e6e6e6",
    "grid.linewidth": 0.5,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.6,
    "legend.frameon": False,
    "legend.fontsize": 7.5,
    "legend.columnspacing": 1.2,
    "savefig.dpi": 300,
    "text.parse_math": False,  # a $ in a name is a $
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "qlucene",
}


@contextmanager
def _styled() -> Iterator[None]:
    installed = font_manager.get_font_names()
    fonts = ["DejaVu Sans", *[name for name in _CJK_FONTS if name in installed][:1], "sans-serif"]
    with style.context(["default", _STYLE | {"font.family": fonts}]):
        yield


def _label(text: object, width: int = 48) -> str:
    return textwrap.fill(written(text), width, max_lines=3, placeholder="…")


def _figure(height: float, width: float = _WIDTH) -> Figure:
    return Figure((width, height), layout="constrained")


def _lines(axes: Axes, frame: pd.DataFrame, order: Sequence[str] = ()) -> dict[str, Line2D]:
    """A line a column, which looks the same in every figure that has the same `order` of systems."""
    lines = {}
    for name in frame:
        place = [*order, *frame].index(name)
        look: dict[str, Any] = {
            "color": COLOURS[place % len(COLOURS)],
            "marker": _MARKERS[place % len(_MARKERS)],
        }
        if name.startswith("lucene-"):
            look |= {"linestyle": (0, (4, 2)), "markerfacecolor": "white", "markeredgewidth": 0.8}
        (lines[name],) = axes.plot(frame.index, frame[name], clip_on=False, **look)
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return lines


def _with_legend(figure: Figure, lines: Mapping[str, Line2D]) -> Figure:
    """Below the plot, with the figure made taller to hold it."""
    labels = [_label(name, 44) for name in lines]
    columns = 2 if sum(sorted(map(len, labels))[-2:]) <= 40 else 1
    figure.legend(lines.values(), labels, loc="outside lower center", ncols=columns)
    rows = np.ceil(sum(label.count("\n") + 1 for label in labels) / columns)
    figure.set_figheight(figure.get_figheight() + _LINE * rows)
    return figure


@_styled()
def differences_figure(differences: pd.Series, measure: str, reach: float) -> Figure:
    """One system's gain on each topic, the largest first, on an axis of plus or minus `reach`."""
    figure = _figure(1.9)
    axes, ordered = figure.subplots(), np.sort(differences.to_numpy())[::-1]
    axes.stairs(np.maximum(ordered, 0), fill=True, color=_BETTER)
    axes.stairs(np.minimum(ordered, 0), fill=True, color=_WORSE)
    axes.axhline(0, color="black", linewidth=0.6)
    axes.set(xlim=(0, len(ordered)), ylim=(-1.05 * reach, 1.05 * reach), title=_label(differences.name, 42))
    axes.set(xlabel="topics, by difference", ylabel=_label(f"Δ {measure}", 22))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    return figure


@_styled()
def precision_recall_figure(curves: pd.DataFrame) -> Figure:
    figure = _figure(2.5)
    axes = figure.subplots()
    lines = _lines(axes, curves)
    axes.set(xlabel="recall", ylabel="interpolated precision", xlim=(0, 1))
    return _with_legend(figure, lines)


@_styled()
def sensitivity_figure(panels: Mapping[str, pd.DataFrame], order: Sequence[str] = ()) -> Figure:
    """Frames from `curves.sensitivity` side by side, each under its key for a title."""
    figure = _figure(2.3, max(_WIDTH, 2.3 * len(panels)))
    lines: dict[str, Line2D] = {}
    for axes, (title, frame) in zip(
        figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
    ):
        key = str(frame.index.name)
        if key == "mu":
            axes.set_xscale("log")
            axes.xaxis.set_major_formatter("{x:,g}")
            axes.xaxis.set_minor_locator(NullLocator())
        lines |= _lines(axes, frame, order)
        axes.set(title=_label(title), xlabel=_SYMBOLS.get(key, key))
        axes.set_ylabel(_label(frame.columns.name, 28) if axes is figure.axes[0] else "")
    return _with_legend(figure, lines)


@_styled()
def lengths_figure(values: pd.DataFrame, across: str, up: str, order: Sequence[str] = ()) -> Figure:
    """A line a system (column) over groups of topics (row)."""
    figure = _figure(2.3)
    axes = figure.subplots()
    lines = _lines(axes, values.reset_index(drop=True), order)
    axes.set_xticks(range(len(values)), values.index)
    axes.set(xlabel=across, ylabel=_label(up, 28), xlim=(-0.3, len(values) - 0.7))
    return _with_legend(figure, lines)


@_styled()
def departures_figure(values: pd.Series, title: str) -> Figure:
    """A measure after each step, with a bar for its change from the step above."""
    figure = _figure(0.85 + 0.23 * len(values))
    axes, rows, changes = figure.subplots(), np.arange(len(values)), np.diff(values)
    colours = np.where(changes < 0, _WORSE, _BETTER)
    axes.barh(rows[1:], changes, 0.55, values.to_numpy()[:-1], color=colours)
    axes.plot(values.to_numpy(), rows, "o", color=COLOURS[0])
    axes.set_yticks(rows, values.index)
    axes.secondary_yaxis("right").set_ticks(rows, list(map(written, values)))
    middle, reach = (values.max() + values.min()) / 2, max(0.6 * np.ptp(values), 0.005)
    axes.set(
        xlabel=_label(values.name), xlim=(middle - reach, middle + reach), ylim=(len(values) - 0.5, -0.5)
    )
    axes.xaxis.set_major_locator(MaxNLocator(3))
    figure.suptitle(_label(title, 46), fontsize=8.5)
    return figure


@_styled()
def rendered(figure: Figure, format: str) -> tuple[bytes, bool]:
    """The file, and whether it lacks characters that no font here has. An SVG leaves them to its viewer."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        figure.savefig(drawn := io.BytesIO(), format=format, metadata=_NO_METADATA[format])
    figure.set_layout_engine(None)  # the first layout serves every format
    return drawn.getvalue(), format != "svg" and any("missing from" in str(each.message) for each in caught)


def inline_svg(figure: Figure) -> str:
    """The figure as an element of a page, less the ids that other figures would repeat."""
    svg = rendered(figure, "svg")[0].decode()
    return re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])


def save_figure(figure: Figure, path: StrPath) -> None:
    """Write a PDF, PNG or SVG file, by the path's suffix."""
    format = Path(path).suffix[1:].lower()
    require_choice("figure format", format, _NO_METADATA)
    content, lacks_characters = rendered(figure, format)
    with whole_file(path) as draft:
        draft.write_bytes(content)
    if lacks_characters:
        warn_of_missing_font()
