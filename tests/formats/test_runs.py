import io

import numpy as np
import pandas as pd
import pytest
import pytrec_eval
from hypothesis import given
from hypothesis import strategies as st

from qlucene.errors import QluceneError
from qlucene.formats.runs import read_run, write_run
from qlucene.settings import Reading

SCORES = st.lists(
    st.sampled_from([0.0, -0.0, 1e-50, 1.0, 1 + 1e-9, -50.0, -np.inf, np.inf]) | st.floats(allow_nan=False),
    min_size=1,
    max_size=12,
)


def run_of(scores, docnos="abcdefghijkl"):
    ranks = range(len(scores))
    return pd.DataFrame({"qid": "1", "docno": list(docnos[: len(scores)]), "score": scores, "rank": ranks})


def written(run, **options):
    write_run(run, stream := io.StringIO(), "tag", **options)
    return stream.getvalue()


def trec_eval_order(scores):
    """The order in which trec_eval's own code ranks documents, found by judging each alone."""
    evaluator = pytrec_eval.RelevanceEvaluator({docno: {docno: 1} for docno in scores}, {"recip_rank"})
    found = evaluator.evaluate(dict.fromkeys(scores, scores))
    return sorted(scores, key=lambda docno: -found[docno]["recip_rank"])


@given(SCORES)
def test_trec_eval_keeps_the_written_order(scores):
    run = run_of(sorted(scores, reverse=True))
    read = {cells[2]: float(cells[4]) for cells in map(str.split, written(run).splitlines())}
    assert trec_eval_order(read) == list(run["docno"])
    assert np.isfinite(list(read.values())).all()
    for true, near in zip(run["score"], read.values(), strict=True):
        if abs(true) < 1e38:
            assert near == pytest.approx(true, rel=len(scores) * 2**-23, abs=1e-37)


@given(scores=SCORES)
def test_a_run_is_read_in_trec_evals_order(tmp_path, scores):
    scores = dict(zip(["b", "a", "B", "é", "猫", *map(str, range(6, 13))], scores, strict=False))
    (path := tmp_path / "run").write_bytes("".join(f"1 Q0 {d} 1 {s} t\n" for d, s in scores.items()).encode())
    assert list(read_run(path)["docno"]) == trec_eval_order(scores)


def test_only_ties_are_nudged():
    lines = written(run_of([1 / 3, -2.0, -2.0, -2.5])).splitlines()
    assert lines[0] == "1 Q0 a 1 0.3333333333333333 tag"
    assert [float(line.split()[4]) for line in lines[1:]] == [-2.0, -2 - 2**-22, -2.5]


@pytest.mark.parametrize("name", ["run", "run.gz"])
@pytest.mark.parametrize("format", ["trec", "msmarco"])
def test_round_trip(tmp_path, name, format, monkeypatch):
    monkeypatch.setattr("qlucene.formats.files._BLOCK", 40)
    run = pd.concat([run_of([2.0, 2.0, -np.inf], ["NA", '"q', "猫#1"]).assign(qid=q) for q in ("007", "#1")])
    write_run(run, tmp_path / name, "my model", format)
    write_run(run.iloc[[2, 4, 0, 1, 5, 3]], tmp_path / "again" / name, "my model", format)
    assert (tmp_path / name).read_bytes() == (tmp_path / "again" / name).read_bytes()
    read, columns = read_run(tmp_path / name), ["qid", "docno", "rank"]
    assert read[columns].to_numpy().tolist() == run[columns].to_numpy().tolist()
    assert read.attrs["tag"] == ("my_model" if format == "trec" else None)


@pytest.mark.parametrize(
    "text",
    [
        "1 Q0 b 0 1.5000 t\n2\tQ0\ta\t1\t-inf\tt\n# note\n1 Q0  c 1 2e0 t\n",
        "qid Q0 docid rank score tag\n1 Q0 c 1 2 t\n1 Q0 b 2 1.5000 t\n2 Q0 a 1 -inf t\n",
        "docno\tscore\tqid\nb\t1.5000\t1\nc\t2\t1\na\t-inf\t2\n",
    ],
)
def test_reading(write, saved, text):
    run = read_run(write("run", saved(text)))
    assert run.to_numpy().tolist() == [["1", "c", 2.0, 0], ["1", "b", 1.5, 1], ["2", "a", -np.inf, 0]]
    assert run.attrs["decimals"] == 4


def test_a_repeated_document(write):
    path = write("run", "1 Q0 a 1 1 t\n2 Q0 a 1 1 t\n1 Q0 a 2 5 t\n")
    with pytest.raises(QluceneError, match="line 3: result '1 a' is repeated"):
        read_run(path)
    assert list(read_run(path, Reading(keep_first=True))["score"]) == [1, 1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no results"),
        ("1 0 a 1\n", "looks like qrels"),
        ("1 Q0 a 1 1 t\n1 Q0 b c 2 1 t\n1 Q0 d 3 1\n", "line 2: found 7 columns"),
        ("1 Q0 a 1 1 t\n\n1 Q0 b 2 NaN t\n", "line 3: the score 'NaN'"),
        ("1 Q0 a 1 1,5 t\n", "line 1: the score '1,5'"),
        ("1 Q0 a\0 1 1 t\n", "line 1: .*NUL"),
        ("qid,docno,score\n1,,2\n", "line 2: the id is empty"),
        ("1\ta\t2.5\n", "line 1: the third of three columns must be a rank"),
        ("1\ta\t1\n1\tb\t1\n", "line 1: the third of three columns must be a rank"),
    ],
)
def test_errors(write, content, message):
    with pytest.raises(QluceneError, match=message):
        read_run(write("run", content))


@pytest.mark.parametrize("docno", ["a b", "a\u3000b", " a", ""])
def test_an_id_that_a_run_cannot_hold_writes_nothing(tmp_path, docno):
    with pytest.raises(QluceneError, match="cannot hold the document id"):
        write_run(run_of([2.0, 1.0], ["fine", docno]), tmp_path / "run", "tag")
    assert not list(tmp_path.iterdir())


def test_a_run_with_no_hits():
    assert written(run_of([])) == ""


def test_json_lines_hold_any_id(tmp_path):
    run = pd.DataFrame({"qid": ["1"], "docno": ["年报 2020"], "score": [-1.5], "rank": [0]})
    write_run(run, tmp_path / "run", "tag", "jsonl")
    assert (tmp_path / "run").read_text("utf-8") == '{"qid":"1","docno":"年报 2020","score":-1.5,"rank":0}\n'


def test_stated_ranks_are_kept_only_on_request(tmp_path):
    (path := tmp_path / "run").write_text("1 Q0 a 1 0.5 t\n# note\n1 Q0 b 7 0.9 t\n1 Q0 c - 0.1 t\n")
    assert read_run(path)["rank"].tolist() == [0, 1, 2]
    stated = read_run(path, stated_ranks=True)
    assert stated[["docno", "rank"]].to_numpy().tolist() == [["b", 7], ["a", 1], ["c", 0]]


RANKED = [["1", "b"], ["1", "c"], ["1", "a"], ["2", "a"]]


@pytest.mark.parametrize(
    "text",
    [
        "topic Q0 docno score rank tag\n1 Q0 b 2.5 1 t\n1 Q0 c 2.1 2 t\n1 Q0 a 0.5 3 t\n2 Q0 a 0.5 1 t\n",
        "topic docno score\n1 b 3\n1 c 2\n1 a 1\n2 a 1\n",
        "My run\n,qid,docno,score,rank\n0,1,b,2,0\n1,1,c,2,1\n2,1,a,-inf,2\n3,2,a,1,0\n",
        "1 Q0 b 1 3 BM25 with k1 0.9\n1 Q0 c 2 2 BM25 again\n1 Q0 a 3 1 t\n2 Q0 a 1 1 t\n",
        "1 Q0 a 0 1 t\n1 Q0 c 0 2 t\n1 Q0 b 0 3 t\n2 Q0 a 0 1 t\n",
        "1 Q0 a 1 1 t\n1 Q0 c 2 2 t\n1 Q0 b 3 3 t\n2 Q0 a 1 1 t\n",
        "1 Q0 b 1 3\n1 Q0 c 2 2\n1 Q0 a 3 1\n2 Q0 a 1 1\n",
        "qid;docno;score\n1;a;0,5\n1;b;10,25\n1;c;9\n2;a;1\n",
        "1 Q0 b -1 3 t\n2 Q0 a NA 1 t\n1 Q0 c -1 2 t\n1 Q0 a -1 1 t\n",
        "1 b 2\n1 c 3\n1 a 4\n2 a 2\n",
        "1 a 3\n1 b 1\n2 a 1\n1 c 2\n",
        '{"1": {"a": 0.5, "b": 2, "c": 1},\n"2": {"a": 1}}',
    ],
)
def test_other_layouts(write, saved, text):
    assert read_run(write("run", saved(text)))[["qid", "docno"]].to_numpy().tolist() == RANKED


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("1 Q0 b 2.5 1\n1 Q0 c 2.1 2\n1 Q0 a 0.5 3\n2 Q0 a 0.5 1\n", "qid,Q0,docno,score,rank"),
        ("1 Q0 b 90 1 t\n1 Q0 c 70 2 t\n1 Q0 a 7 3 t\n2 Q0 a 5 1 t\n", "qid,-,docno,score,rank,-"),
        ("0 1 b 1 2.5\n1 1 c 2 2.1\n2 1 a 3 0.5\n3 2 a 1 0.5\n", "-,qid,docno,rank,score"),
        ("1 b 3\n1 c 2\n1 a 1\n2 a 1\n", "topic,docno,score"),
        ("1 b 1 3\n1 c 2 2\n1 a 3 1\n2 a 1 1\n", "qid docno rank score"),
        ("need,item,bm25\n1,b,1e9\n1,c,2\n1,a,1\n2,a,1\n", "qid,docno,score"),
        ("qid,docno,bm25\n1,a,1\n1,b,3\n1,c,2\n2,a,1\n", "qid,docno,score"),
    ],
)
def test_columns_in_doubt_are_refused_until_they_are_named(write, text, columns):
    with pytest.raises(QluceneError, match="--run-columns"):
        read_run(path := write("run", text))
    assert read_run(path, Reading(run_columns=columns))[["qid", "docno"]].to_numpy().tolist() == RANKED
    with pytest.raises(QluceneError, match="'scroe'"):
        read_run(path, Reading(run_columns="qid,docno,scroe,rank"))


def test_named_scores_and_ranks_must_agree(write):
    path = write("run.csv", "qid,docno,score,rank\n1,a,0.1,1\n1,b,0.7,2\n")
    with pytest.raises(QluceneError, match="line 3: document 'b' has a higher score"):
        read_run(path)
    assert list(read_run(path, Reading(run_columns="qid,docno,-,rank"))["docno"]) == ["a", "b"]
    assert list(read_run(path, stated_ranks=True)["rank"]) == [2, 1]


def test_our_json_lines_are_read_back(tmp_path):
    write_run(run := run_of([2.0, 2.0, -np.inf], ["a b", "b", "c"]), tmp_path / "run", "tag", "jsonl")
    assert read_run(tmp_path / "run").to_numpy().tolist() == run.to_numpy().tolist()


def test_an_order_that_trec_eval_10_would_change_is_told(write, caplog):
    read_run(write("run", "1 Q0 a 1 1.5 t\n1 Q0 b 2 1.5 t\n"))
    assert not caplog.text
    assert list(read_run(write("run", "1 Q0 a 1 1.00000001 t\n1 Q0 b 2 1 t\n"))["docno"]) == ["b", "a"]
    assert "trec_eval 10 would swap 1 pair" in caplog.text
