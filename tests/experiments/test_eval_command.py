import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import qlucene
from qlucene import QluceneError


def write(name, *lines):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(f"{line}\n" for line in lines))


def values(records):
    return {record["measure"]: round(record["value"], 4) for record in records}


def test_one_perfect_topic_and_one_without_hits(cli, caplog):
    write("q", "1 0 a 1", "2 0 b 1")
    write("r", "1 Q0 a 1 3 x", "9 Q0 a 1 3 x")
    expected = {"AP": 0.5, "nDCG@10": 0.5, "P@10": 0.05, "RR": 0.5, "R@1000": 0.5}
    assert values(cli("eval --qrels q r --format json")) == qlucene.evaluate("r", "q") == expected
    assert "'2'" in caplog.text


def test_ties_fall_as_in_trec_eval_for_every_measure(cli):
    write("q", "1 0 b 1")
    write("r", "1 Q0 b 1 1.0 x", "1 Q0 c 2 1.0 x")
    found = values(cli("eval --qrels q r -m ndcg -m RR -m RR@10 --format json"))
    assert found == {"nDCG": 0.6309, "RR": 0.5, "RR@10": 0.5}


def test_negative_grades_and_a_relevance_level(cli):
    write("q", "1 0 junk -2", "1 0 fair 1", "1 0 good 2")
    write("r", "1 Q0 junk 1 3 x", "1 Q0 fair 2 2 x", "1 Q0 good 3 1 x")
    found = values(cli("eval --qrels q r -m map -m AP(rel=2) -m ndcg_cut.10 --format json"))
    assert found == {"AP": 0.5833, "AP(rel=2)": 0.3333, "nDCG@10": 0.6199}


def test_padded_topic_ids_join(here):
    write("q", "51 0 a 1", "100 0 a 1")
    write("r", "051 Q0 a 1 1 x", "100 Q0 a 1 1 x")
    assert qlucene.evaluate("r", "q", "AP") == {"AP": 1}


def test_remove_query(cli):
    write("q", "1 0 a 1")
    write("r", "1 Q0 1 1 2 x", "1 Q0 a 2 1 x")
    assert [cli(f"eval --qrels q r --format json {flag}")[0]["value"] for flag in ("", "--remove-query")] == [
        0.5,
        1,
    ]


def test_frames_as_pandas_reads_them():
    run = pd.DataFrame({"qid": [7, 7], "docno": [1, 2], "rank": [1, 2]})
    qrels = pd.DataFrame({"qid": [7], "docno": ["2"], "label": [1]})
    assert qlucene.evaluate(run, qrels, "RR") == {"RR": 0.5}
    with pytest.raises(QluceneError, match="no column 'qid'"):
        qlucene.evaluate(run.rename(columns={"qid": "key"}), qrels)
    with pytest.raises(QluceneError, match="grade of 999,999,999"):
        qlucene.evaluate(run, qrels.assign(label=999_999_999))


def test_no_topic_in_common_shows_ids_of_each(cli):
    write("q", "PLAIN-2 0 a 1")
    write("r", "7 Q0 a 1 1 x")
    with pytest.raises(QluceneError, match=r"'7'.*'PLAIN-2'"):
        cli("eval --qrels q r")


def test_no_document_in_common_is_told(cli, caplog):
    write("q", "1 0 CACM-756 1")
    write("r", "1 Q0 756 1 1 x")
    assert "0.0000" in cli("eval --qrels q r")
    assert "it has '756'; the qrels have 'CACM-756'" in caplog.text


def test_runs_are_tested_against_a_baseline_and_shown_by_topic(cli):
    write("q", *(f"{topic} 0 a 1" for topic in range(8)))
    write("old/run", *(f"{t} Q0 {d} 1 {s} x" for t in range(8) for d, s in (("a", 1), ("b", t + 0.5))))
    write("new/run", *(f"{topic} Q0 a 1 1 x" for topic in range(8)))
    line = "eval --qrels q new/run old/run --baseline old/run -m RR --test randomisation"
    records = cli(f"{line} --by-topic --format json")
    assert [r["value"] for r in records if r["run"] == "old/run"] == [1, *[0.5] * 7, 0.5625]
    (new,) = (r for r in records if (r["run"], r["qid"]) == ("new/run", "all"))
    assert (new["wins"], new["ties"], new["losses"], new["p"], new["significant"]) == (7, 1, 0, 1 / 64, True)
    assert "new/run  1.0000+" in cli(line)
    assert "7    old/run  0.5000" in cli(f"{line} -q")
    with pytest.raises(QluceneError, match="new/run"):
        cli("eval --qrels q new/run old/run --baseline other")


def test_eval_imports_neither_numba_nor_java(here):
    write("r", "1 Q0 d001 1 1 x")
    code = (
        "import sys; from qlucene.cli import app;"
        "app('eval --qrels qrels.txt r'.split(), standalone_mode=False);"
        "sys.exit(any(name in sys.modules for name in ('numba', 'jnius', 'scipy.stats')))"
    )
    assert b"nDCG@10" in subprocess.run([sys.executable, "-c", code], check=True, capture_output=True).stdout
