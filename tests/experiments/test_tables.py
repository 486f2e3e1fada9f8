import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len

from qlucene.errors import QluceneError
from qlucene.report.tables import Cell, Table, render

IDS = ["a_b", "50%", "x|y", "<script>", "=1+1", "[bold]z", "two\nlines\r", "检索"]
AWKWARD = pd.DataFrame({"id": IDS, "value": np.arange(8) / -3})
MARKED = Table(
    pd.DataFrame({"model": ["a", "b"], "AP": [Cell(0.25), Cell(0.5, True, "+")]}), "Title", ["A note"]
)


def test_json_is_flat_records_at_full_precision():
    assert json.loads(render(AWKWARD, "json")) == AWKWARD.to_dict("records")
    odd = pd.DataFrame({"n": pd.array([1, None], "Int64"), "x": [-np.inf, np.nan], "o": [np.int64(2), "a"]})
    assert json.loads(render(odd, "json")) == [
        {"n": 1, "x": "-inf", "o": 2},
        dict.fromkeys("nx") | {"o": "a"},
    ]


def test_csv_disarms_formulas_and_leaves_numbers():
    head, *rows = csv.reader(io.StringIO(render(AWKWARD, "csv"), newline=""))
    assert head == ["id", "value"]
    assert [row[0] for row in rows] == [f"'{id}" if id == "=1+1" else id for id in IDS]
    assert [float(row[1]) for row in rows] == AWKWARD["value"].tolist()


def test_markdown_keeps_ids_as_text():
    lines = render(AWKWARD, "markdown").splitlines()
    assert [line.split(" | ")[0] for line in lines[2:6]] == [
        "| a\\_b",
        "| 50%",
        "| x\\|y",
        "| &lt;script&gt;",
    ]
    assert len(lines) == 2 + len(IDS)
    assert "| b | **0.5000**+ |" in render([MARKED], "markdown")


def test_latex_is_booktabs_and_keeps_ids_as_text():
    text = render(AWKWARD, "latex")
    for expected in (r"a\_b &", r"50\% & $-$0.3333", r"x\textbar{}y", r"\textless{}script", "{[}bold{]}z"):
        assert expected in text
    marked = render([MARKED], "latex")
    for expected in (r"\toprule", r"\caption{Title. A note.}", r"b & \textbf{0.5000}\rlap{$^+$} \\", "{lr}"):
        assert expected in marked


def test_text_aligns_wide_characters_and_marks():
    assert len({cell_len(line) for line in render(AWKWARD).splitlines()}) == 1
    assert render([MARKED]) == "Title\nmodel      AP\n-----  -------\na      0.2500\nb      0.5000+\nA note\n"
    assert "\x1b[1m0.5000+" in render([MARKED], terminal=80)


def test_a_wide_table_continues_below_on_a_terminal_and_stays_whole_in_a_pipe():
    wide = pd.DataFrame([{"model": "lucene-bm25"} | {f"P@{k}": k / 100 for k in range(1, 21)}])
    fitted = render(wide, terminal=80)
    assert max(map(len, fitted.splitlines())) <= 80
    assert fitted.count("lucene-bm25") == 3
    assert all(f"{k / 100:.4f}" in fitted for k in range(1, 21))
    assert len(render(wide).splitlines()) == 3


def test_an_empty_frame_and_an_unknown_format():
    assert json.loads(render(AWKWARD[:0], "json")) == []
    assert render(AWKWARD[:0]) == "id  value\n--  -----\n"
    with pytest.raises(QluceneError, match="markdown"):
        render(AWKWARD, "xlsx")
