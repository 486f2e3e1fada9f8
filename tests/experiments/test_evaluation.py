import pickle

import ir_measures
import numpy as np
import pandas as pd
import pytest

from qlucene.errors import QluceneError
from qlucene.evaluation.evaluator import Evaluator
from qlucene.evaluation.measures import aggregate, parse_measures

MEASURES = [
    *("AP", "AP@5", "AP(rel=2)", "AP(judged_only=True)", "nDCG", "nDCG@10", "nDCG(gains={0:1,1:3,2:7})@10"),
    *("P@3", "P(judged_only=True)@3", "RR", "RR@4", "RR(rel=2)", "R@7", "R(rel=2)@1000", "Rprec", "Bpref"),
    *("infAP", "IPrec@0.0", "IPrec@0.5", "Success@2", "SetP", "SetR", "SetF", "SetAP", "Judged@10", "NumRet"),
    *("NumRel", "NumQ", "NumRet(rel=1)"),
]


def run_of(**rankings):
    rows = [(qid, docno, 0.0, rank) for qid, docnos in rankings.items() for rank, docno in enumerate(docnos)]
    return pd.DataFrame(rows, columns=["qid", "docno", "score", "rank"])


def qrels_of(**judged):
    rows = [(qid, docno, label) for qid, labels in judged.items() for docno, label in labels.items()]
    return pd.DataFrame(rows, columns=["qid", "docno", "label"])


@pytest.mark.parametrize("seed", range(4))
def test_stand_ins_give_the_values_of_the_whole_run(seed):
    random = np.random.default_rng(seed)

    def some(most):
        return [f"d{number}" for number in random.permutation(40)[: random.integers(1, most)]]

    rankings = {f"q{topic}": some(40) for topic in range(42)}
    judged = {f"q{t}": {d: int(random.integers(-2, 4)) for d in some(15)} | {"x": 0} for t in range(2, 42)}
    run, qrels = run_of(**rankings), qrels_of(**judged)
    whole = {qid: {docno: -float(rank) for rank, docno in enumerate(hits)} for qid, hits in rankings.items()}
    together = Evaluator(qrels, MEASURES)(run)
    for name, measure in parse_measures(MEASURES).items():
        expected = {
            metric.query_id: metric.value for metric in ir_measures.iter_calc([measure], judged, whole)
        }
        assert together[name].to_dict() == expected, name
        assert Evaluator(qrels, name)(run)[name].to_dict() == expected, name


def test_a_topic_without_hits_scores_zero():
    evaluator = Evaluator(qrels_of(a={"x": 1}, b={"y": 1}), ["AP", "RR@10", "Judged@5", "NumQ", "NumRet"])
    assert aggregate(evaluator(run_of(a="x", unjudged="y"))).tolist() == [0.5, 0.5, 0.5, 2, 1]
    assert aggregate(evaluator(run_of())).tolist() == [0, 0, 0, 2, 0]


def test_rank_parts_ties_whatever_the_order_of_rows():
    run = run_of(a="xyz", b="zyx").assign(score=[1, 1, 1, 0, -np.inf, -np.inf])
    evaluator = Evaluator(qrels_of(a={"x": 1}, b={"x": 1}), "RR")
    for same in (run, run[::-1], run.iloc[[0, 3, 1, 4, 2, 5]], run.assign(rank=run["rank"] * 10 + 1)):
        assert evaluator(same)["RR"].tolist() == [1, 1 / 3]


def test_any_id_evaluates():
    ids = ["a b", "a", "文档 1", "文档 2", "a\0b", "0000", "j0", "none"]
    qrels = qrels_of(**{f"主题 {n}": {docno: 1} for n, docno in enumerate(ids)})
    scores = Evaluator(qrels, "RR")(run_of(**dict.fromkeys(qrels["qid"], ids)))
    assert scores["RR"].tolist() == [1 / rank for rank in range(1, 9)]


def test_numeric_ids_match_their_text():
    run = pd.DataFrame({"qid": [7, 7], "docno": [1, 2], "rank": [0, 1]})
    assert Evaluator(qrels_of(**{"7": {"2": 1}}), "RR")(run)["RR"].to_dict() == {"7": 0.5}


def test_a_topic_with_only_negative_grades_scores_zero():
    qrels = qrels_of(a={"x": -2}, b={"x": -1, "y": 1})
    scores = Evaluator(qrels, ["AP", "nDCG", "Bpref"])(run_of(a="xy", b="xy"))
    assert scores.round(4).to_numpy().tolist() == [[0, 0, 0], [0.5, 0.6309, 1]]


def test_repeats_are_refused():
    with pytest.raises(QluceneError, match="'a x' is repeated"):
        Evaluator(qrels_of(a={"x": 1}))(run_of(a="xyx"))
    with pytest.raises(QluceneError, match="'a x' is repeated"):
        Evaluator(pd.concat([qrels_of(a={"x": 1}), qrels_of(a={"x": 0})]))


def test_an_evaluator_travels_to_a_worker():
    evaluator = Evaluator(qrels_of(a={"x": 1, "y": 2}), MEASURES)
    assert pickle.loads(pickle.dumps(evaluator))(run_of(a="zxy")).equals(evaluator(run_of(a="zxy")))


def test_trec_eval_names():
    names = ["map", "ndcg_cut.10", "P.5,10", "recip_rank", "recall_1000", "ndcg@10", "bpref", "AP(rel=2)"]
    assert list(parse_measures(names)) == [
        "AP",
        "nDCG@10",
        "P@5",
        "P@10",
        "RR",
        "R@1000",
        "Bpref",
        "AP(rel=2)",
    ]
    assert list(parse_measures()) == ["AP", "nDCG@10", "P@10", "RR", "R@1000"]


@pytest.mark.parametrize(
    "name",
    ["", "APP", "P@0", "P.0", "P@1.5", "R", "P.5x", "AP(rel=0)", "AP(foo=1)", "gm_bpref", "P@99999999999"],
)
def test_an_unknown_measure_lists_valid_ones(name):
    with pytest.raises(QluceneError, match=r"nDCG@10.*ndcg_cut\.10"):
        parse_measures([name])


def test_a_failure_of_another_back_end_is_a_message():
    with pytest.raises(QluceneError, match="ERR@10"):
        Evaluator(qrels_of(a={"x": 7}), "ERR@10")(run_of(a="x"))
