import numpy as np
import pytest
from scipy.stats import kendalltau

import qlucene
from qlucene import QluceneError
from qlucene.diagnostics import exhaustive
from qlucene.models import reference
from qlucene.pipeline.scorer import Plan
from scripts.public import TEST

LUCENE = ("lucene-qld", "lucene-qljm", "lucene-bm25")


def assert_same_run(run, expected):
    assert run[["qid", "docno", "rank"]].equals(expected[["qid", "docno", "rank"]])
    assert np.allclose(run["score"], expected["score"], rtol=0, atol=1e-9)


def test_every_model_agrees_with_the_reference(index, sharded, with_deletions, topics, model):
    asked = topics | {"weighted": {"w2": 0.7, "w6": 0.3}, "nothing": "the unheard"}
    for each in (index, sharded, with_deletions)[: 2 if "prior.tsv" in model else 3]:
        agreement = qlucene.crosscheck(each, asked, model, 25, departures=False).agreement
        assert agreement.ok, agreement.worst
        assert agreement.scores == len(each.search(asked, model, 25))


@pytest.mark.parametrize(
    "model", ["qljm:lambda=0.9999", "qljm:lambda=1", "qld:mu=0.001", "bm25:k1=0", "bm25:k1=1e6"]
)
def test_lucene_agrees_at_the_ends_of_its_parameters(index, topics, model):
    assert qlucene.crosscheck(index, topics, model, departures=False).ok


def test_scores_from_postings_are_the_plain_references(sharded, corpus, topics, model, monkeypatch):
    monkeypatch.setattr(exhaustive, "BATCH_CELLS", 2000)
    plan, docnos = sharded.plan(topics, model), list(corpus)
    plain = plan.evidence([docnos] * len(topics))
    for position, (scored,) in enumerate(exhaustive.score_collection(plan)):
        expected = reference.score(plan.model_for(position), next(plain))
        close = 1e-6 if model.startswith("lucene") else 1e-12
        assert scored.scores[sharded.counts.require(docnos)] == pytest.approx(expected, rel=close, abs=1e-11)


@pytest.mark.parametrize("model", ["lucene-qld", "dirichlet"])
@pytest.mark.parametrize("problem", ["wrong score", "misplaced", "missed"])
def test_a_faulty_search_is_caught(index, cli, model, problem, monkeypatch):
    real = Plan.top_k

    def faulty(self, hits, threads=1):
        found = real(self, hits + (problem == "missed"), threads)
        if problem == "missed":
            return found.where(found.ranks() != 1)
        if problem == "misplaced":
            for column in found[1:]:
                column[[0, 3]] = column[[3, 0]]
        else:
            found.scores[2] *= 1.0001
        return found

    monkeypatch.setattr(Plan, "top_k", faulty)
    summary, *failures = cli(f"crosscheck --topics TOPICS --model {model} --hits 8 --format json", status=1)
    assert not summary["ok"] and {failure["problem"] for failure in failures} == {problem}
    assert "DOES NOT AGREE" in cli(f"crosscheck --topics TOPICS --model {model} --hits 8", status=1)


@pytest.mark.parametrize(
    "lucene, exact, names",
    [
        ("qld:mu=50", "dirichlet:mu=50", "float32,add-one p,byte length,clamp,matched only,no constant"),
        ("qljm", "jm", "float32,add-one p,byte length,no constant"),
        ("bm25+rm3:terms=5", "exact-bm25+rm3:terms=5", "float32,byte length,no constant,Anserini's RM3"),
    ],
)
def test_the_last_rung_is_the_exact_models_run(sharded, topics, lucene, exact, names):
    breakdown = qlucene.crosscheck(sharded, topics, lucene, 15, remove_query=True).departures
    assert list(breakdown.steps["departure"]) == [*names.split(","), "all"] and breakdown.exact == exact
    assert_same_run(breakdown.run, sharded.search(topics, exact, 15, remove_query=True))
    constant = breakdown.steps.set_index("departure").loc["no constant"]
    assert constant["score_change"] > 0.1 and list(constant[["kendall_tau", "rbo", "topics_changed"]]) == [
        1,
        1,
        0,
    ]


def test_deleted_documents_are_a_rung(with_deletions, topics):
    breakdown = qlucene.crosscheck(with_deletions, topics, "lucene-qld", 15).departures
    assert breakdown.steps.set_index("departure").loc["deleted documents", "score_change"] > 0.01
    assert_same_run(breakdown.run, with_deletions.search(topics, "dirichlet", 15))


def test_the_ends_compare_as_the_two_searches_do(index, topics):
    breakdown = qlucene.crosscheck(index, topics, "lucene-qld:mu=20", 10).departures
    lucene, exact, reranked = (
        index.search(topics, model, 10).groupby("qid")["docno"].agg(list)
        for model in ("lucene-qld:mu=20", "dirichlet:mu=20", "lucene-qld:mu=20+rerank:dirichlet:mu=20")
    )
    missed = sum(len(set(a) - set(b)) for a, b in zip(exact, lucene, strict=True)) / exact.map(len).sum()
    taus = [
        kendalltau(range(len(a)), list(map(b.index, a)))[0] for a, b in zip(lucene, reranked, strict=True)
    ]
    ends = breakdown.steps.iloc[-1]
    assert missed > 0 and breakdown.rerank["missed"].item() == pytest.approx(missed)
    assert ends["overlap_at_10"] == pytest.approx(1 - missed)
    assert ends["kendall_tau"] == pytest.approx(np.mean(taus))
    assert ends["topics_changed"] == (lucene != exact).sum()


def test_the_command_measures_each_departure(cli, index, topics, tmp_path):
    best = index.search(topics, "dirichlet:mu=20", 3)
    (tmp_path / "qrels").write_text("".join(f"{hit.qid} 0 {hit.docno} 1\n" for hit in best.itertuples()))
    line = f"crosscheck --topics TOPICS --model qld:mu=20 --measure AP --qrels {tmp_path / 'qrels'}"
    effects = [record for record in cli(f"{line} --format json") if record["kind"] == "effect"]
    assert effects[0]["before"] < effects[-1]["value"] == 1
    assert sum(record["difference"] for record in effects[:-1]) == pytest.approx(effects[-1]["difference"])
    assert max(map(len, cli(line).splitlines())) <= 80


def test_nothing_to_check_is_not_a_pass(index):
    with pytest.raises(QluceneError, match="nothing to check"):
        qlucene.crosscheck(index, "the unheard")


@pytest.mark.slow
@pytest.mark.parametrize("name", [*TEST, "acm-cr"])
def test_lucene_agrees_on_the_public_collections(public, name):
    index, dataset = public(name)
    topics = dict(list(dataset.topics.items())[:: len(dataset.topics) // 30 + 1])
    for model in (*LUCENE, "twostage"):
        agreement = qlucene.crosscheck(index, topics, model, departures=False).agreement
        assert agreement.ok and agreement.largest_relative_difference < 1e-5, agreement.worst


@pytest.mark.slow
def test_the_breakdown_joins_the_known_figures_on_vaswani(public):
    index, dataset = public("vaswani")
    breakdown = qlucene.crosscheck(
        index, dataset.topics, "qld", qrels=dataset.qrels, measures="AP"
    ).departures
    assert list(breakdown.effects.iloc[-1][["before", "value"]]) == pytest.approx([0.2096, 0.2176], abs=5e-5)
    assert breakdown.steps["topics_changed"].iloc[-1] == 87
    assert_same_run(breakdown.run, index.search(dataset.topics, "dirichlet"))
