"""Runs and qrels that are given in Python."""

import io

import ir_measures
import numpy as np
import pandas as pd
import pytest

import qlucene
from qlucene import QluceneError
from qlucene.run import as_qrels, as_run

RUN = {"2": {"10": 0.5, "11": 2.0, "9": 0.5}, "1": {"10": -np.inf}}
RANKED = [["2", "11", 2.0, 0], ["2", "9", 0.5, 1], ["2", "10", 0.5, 2], ["1", "10", -np.inf, 0]]
QRELS = {"2": {"10": 1, "9": 0}, "1": {"10": 2}}


def frame(**changes):
    return pd.DataFrame(RANKED, columns=["qid", "docno", "score", "rank"]).assign(**changes)


@pytest.mark.parametrize(
    "source",
    [
        RUN,
        frame(),
        frame().iloc[[2, 3, 0, 1]],
        frame().drop(columns="rank").iloc[[2, 3, 0, 1]],
        frame(rank=["2", "9", "10", "1"]),
        frame(rank=0),
        frame(qid=[2, 2, 2, "1"], docno=[11.0, 9.0, 10.0, 10.0]),
        frame().astype({"qid": "category"}).rename(columns={"qid": "Query_ID", "docno": "doc_id"}),
        frame().to_dict("records"),
        frame().to_dict("list"),
        [ir_measures.ScoredDoc(qid, *hit) for qid, hits in RUN.items() for hit in hits.items()],
    ],
)
def test_every_form_gives_one_run(source):
    run = as_run(iter(source) if isinstance(source, list) else source)
    assert run.to_numpy().tolist() == RANKED
    assert as_run(run).equals(run)


def test_without_scores_the_ranks_or_the_rows_decide():
    assert list(as_run({"1": ["b", "c", "a"]})["docno"]) == ["b", "c", "a"]
    assert list(as_run(frame(rank=[3, 2, 1, 1]).drop(columns="score"))["docno"]) == ["10", "9", "11", "10"]


def test_scores_too_small_for_float32_still_decide():
    assert list(as_run({"1": {"a": 1e-60, "b": 1e-70}})["docno"]) == ["a", "b"]


def test_other_columns_and_attributes_stay_and_nothing_is_shared():
    given = frame(note=list("abcd"))
    given.attrs["model"] = "mine"
    run, turned = as_run(given), as_run(given.iloc[[2, 3, 0, 1]])
    given.loc[0, "score"], run.loc[1, "docno"] = 7.0, "x"
    assert (run.loc[0, "score"], given.loc[1, "docno"]) == (2.0, "9")
    assert (list(turned["note"]), turned.attrs) == (list("abcd"), {"model": "mine"})


@pytest.mark.parametrize("scale", [1, 1e-20])
def test_new_scores_under_old_ranks_are_refused(scale):
    stale = frame(score=np.array([1.0, 2.0, 3.0, 0.0]) * scale)
    for use in (lambda: qlucene.evaluate(stale, QRELS), lambda: qlucene.write_run(stale, io.StringIO(), "t")):
        with pytest.raises(QluceneError, match=r"leave out the rank column.*or the score column"):
            use()
    assert qlucene.evaluate(stale.drop(columns="rank"), QRELS, "AP") == {"AP": 1}


def test_scores_that_a_search_ties_may_rise():
    run = pd.DataFrame({"qid": "1", "docno": ["a", "b"], "score": [0.0, 4e-10], "rank": [0, 1]})
    assert as_run(run).to_numpy().tolist() == run.to_numpy().tolist()


def test_qrels_in_every_form():
    records = [ir_measures.Qrel(qid, *pair) for qid, labels in QRELS.items() for pair in labels.items()]
    expected = ir_measures.calc_aggregate([ir_measures.AP], QRELS, RUN)[ir_measures.AP]
    for qrels in (QRELS, iter(records), pd.DataFrame(records * 2).astype(float), {"2": ["10"], "1": {10}}):
        assert qlucene.evaluate(RUN, qrels, "AP") == {"AP": expected}


@pytest.mark.parametrize(
    ("check", "source", "message"),
    [
        (as_run, frame(docno=[1.5, 2, 3, 4]), "row 0: the id 1.5"),
        (as_run, frame(docno=["a", None, "c", "d"]), "row 1: the id"),
        (as_run, frame(score=[1, np.nan, 0, 0]), "row 1: the score 'nan'"),
        (as_run, frame(rank=["1", "2", "x", "1"]), "row 2: the rank 'x'"),
        (as_run, frame(rank=1).drop(columns="score"), "rank twice"),
        (as_run, frame(docno="a"), "row 1: result '2 a' is repeated"),
        (as_run, [("1", "a", 0.5)], "no column 'qid', 'docno'"),
        (as_run, {"1": "abc"}, "must be a DataFrame"),
        (as_run, 7, "must be a DataFrame"),
        (as_qrels, {"1": {"a": 0.6, "b": 1.9}}, "row 0: the grade '0.6'"),
        (as_qrels, {}, "no judgments"),
        (as_qrels, frame().drop(columns="score"), "cannot tell if 'rank' holds the grades"),
        (as_qrels, frame(rel=1, grade=2), "any of 'rel', 'grade'"),
    ],
)
def test_refusals(check, source, message):
    with pytest.raises(QluceneError, match=message):
        check(source)
