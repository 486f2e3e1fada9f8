from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import qlucene
from qlucene.evaluation.scores import JUDGED_FEEDBACK, Scores
from qlucene.report.findings import finding
from qlucene.report.misses import misses
from qlucene.report.rankings import topic_view

NOISE = np.tile([0.01, -0.01], 10)
SYSTEMS = {"base": 0.5 + 0 * NOISE, "lucky": 0.55 + 40 * NOISE, "bad": 0.3 + NOISE, "שלום": 0.9 + NOISE}
SYSTEMS |= {"good": 0.52 + NOISE, "fine": 0.53 + NOISE}
BASE = "the baseline, base (0.5000)"


@pytest.mark.parametrize(
    ("names", "claim"),
    [
        ("", "base has AP 0.5000"),
        ("lucky", f"no system differs significantly in AP from {BASE}"),
        ("lucky good", f"good (0.5200) is significantly higher in AP than {BASE}"),
        (
            "lucky bad",
            f"no system is significantly higher in AP than {BASE}; bad (0.3000) is significantly lower",
        ),
        (
            "good fine bad שלום",
            "\u2068שלום\u2069 (0.9000), fine (0.5300) and 1 other system are significantly higher in AP "
            f"than {BASE}; bad (0.3000) is significantly lower",
        ),
    ],
)
def test_the_finding_claims_only_what_is_significant(names, claim):
    systems = {name: pd.DataFrame({"AP": SYSTEMS[name]}) for name in ["base", *names.split()]}
    assert finding(Scores(systems, "base"), "news") == f"On news (20 topics), {claim}."


def test_the_finding_warns_of_a_system_that_saw_the_judgments():
    systems = {name: pd.DataFrame({"AP": SYSTEMS[name]}) for name in ("base", "good")}
    told = finding(Scores(systems, "base", notes={"good": [JUDGED_FEEDBACK]}), "news")
    assert told.endswith("Beware: good saw the judgments.")


@pytest.mark.parametrize(
    "model", ["bm25", "dirichlet:mu=5000", "jm:score=kl+rm3", "tfidf+rerank:jm:depth=10"]
)
def test_missed_documents_are_where_the_run_has_them(setup, model):
    """With other topics' documents judged relevant too, many are ranked low."""
    dataset = qlucene.load_dataset("sample")
    qrels = dataset.qrels.assign(docno=np.roll(dataset.qrels["docno"], 3)).drop_duplicates(["qid", "docno"])
    (result,) = qlucene.compare(replace(dataset, qrels=qrels), model, "AP", setup=setup).results
    (run,), view, ranked = result.runs.values(), topic_view(result, "AP"), 0
    for topic in view["topics"]:
        (ranking,), own = topic["rankings"], run[run["qid"] == topic["id"]].set_index("docno")
        ranks = own["rank"].reindex(qrels.query("qid == @topic['id'] and label > 0")["docno"]) + 1
        assert ranking["ranks"] == sorted(ranks[ranks > 10])
        assert ranking["unretrieved"] == ranks.isna().sum()
        for miss in (each for each in ranking["lower"] if each["rank"]):
            ranked, hit, row = ranked + 1, miss["hit"], own.iloc[miss["rank"] - 1]
            assert view["documents"][hit[0]][0] == row.name
            assert (hit[2] + hit[3] + sum(hit[6::3])) / view["units"] == pytest.approx(hit[1], abs=0.006)
            assert miss["earlier"] == ("depth" in model)
            if not miss["earlier"]:
                assert miss["gap"] == pytest.approx(own["score"].iloc[9] - row["score"], abs=2e-4)
            ours, tenth = (
                dict(zip(each[4::3], each[5::3], strict=True)) for each in (hit, ranking["hits"][9])
            )
            assert all([ours.get(term, 0), tenth[term]] == counts for term, *counts in miss["short"])
    assert ranked > 0


def test_nothing_is_missed_without_relevant_documents_and_everything_without_hits(setup):
    (result,) = qlucene.compare("sample", "jm", "AP(rel=9)", setup=setup).results
    assert not any(each["lower"] for t in topic_view(result, "AP(rel=9)")["topics"] for each in t["rankings"])
    qrels = result.collection.qrels
    found = misses({"empty": result.runs["jm"][:0]}, qrels, 10)["empty"]
    assert {qid: each.unretrieved for qid, each in found.items()} == qrels["qid"].value_counts().to_dict()
