"""Scores that can be worked out by hand, and the queries and documents that trip up other tools."""

import logging
import math

import numpy as np
import pandas as pd
import pytest

from qlucene import Analysis, IndexOptions, QluceneError, Terms, limits

EVERY_KIND = ["lucene-bm25", "lucene-qld", "lucene-qljm", "dirichlet", "jm", "twostage", "exact-bm25"]


def scores(run):
    return dict(zip(run["docno"], run["score"], strict=True))


@pytest.fixture(scope="module")
def textbook(make_index):
    return make_index(
        {"d1": "revenue down a b c d e f", "d2": "revenue g h i j k l m", "blank": ""}, pretokenized=True
    )


@pytest.fixture(scope="module")
def english(make_index):
    documents = {
        "forty": "queen " + "pad " * 39,
        "forty-one": "queen " + "pad " * 40,
        "twin-b": "Identical twins, AND x",
        "twin-a": "Identical twins, AND x",
        "stop": "the of and",
        "rare": "twins " + "other " * 400,
        "\ufeff文档😀": "naïve 😀 café",
    }
    return make_index(documents)


def test_dirichlet_by_hand(make_index):
    index = make_index(
        {"short": "a b", "long": "a a a a a b w x y z", "rest": "b " * 4 + "v " * 44}, pretokenized=True
    )
    assert np.exp(index.score("a b", ["short", "long"], "dirichlet:mu=2")) == pytest.approx(
        [0.09, 0.04333], abs=5e-6
    )
    assert math.exp(scores(index.search("a b", "dirichlet:mu=2"))["short"]) == pytest.approx(0.09)


def test_jelinek_mercer_in_manning_raghavan_and_schuetze(textbook):
    exact, lucene = (textbook.search("revenue down", f"{name}:lambda=0.5") for name in ("jm", "qljm"))
    assert np.exp(exact["score"]).tolist() == pytest.approx([3 / 256, 1 / 256])
    assert scores(lucene) == pytest.approx({"d1": 1.259437, "d2": 0.535518}, abs=1e-6)
    assert np.exp(textbook.search("revenue down", "jm:lambda=0.2")["score"]).tolist() == pytest.approx(
        [0.9 / 64, 0.1 / 64]
    )


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("mle", math.log(1 / 8)),
        ("twostage:mu=8,lambda=0.25", math.log(0.75 * 1.5 / 16 + 0.25 / 16)),
        ("absolute:delta=0.5", math.log(0.5 / 8 + 0.5 / 16)),
        ("exact-bm25", math.log(2)),
        ("tfidf", math.log(2)),
        ("jm:lambda=0.5,prior=uniform", math.log(3 / 32 / 2)),
        ("jm:lambda=0.5,prior=length", math.log(3 / 32 / 2)),
    ],
)
def test_each_formula_by_hand(textbook, spec, expected):
    assert scores(textbook.search("down", spec)) == pytest.approx({"d1": expected})


def test_unknown_terms_are_dropped_or_floored(textbook, caplog):
    with caplog.at_level(logging.INFO, "qlucene"):
        assert textbook.search("down nowhere", "jm").equals(textbook.search("down", "jm"))
    assert "'nowhere'" in caplog.text
    floored = textbook.score("down nowhere", ["d1"], "jm:oov=floor") - textbook.score("down", ["d1"], "jm")
    assert floored == pytest.approx([math.log(0.1 / 32)])
    assert textbook.search("down nowhere", "mle:oov=floor").empty


def test_a_document_that_matches_nothing_has_a_likelihood_and_an_unknown_one_is_an_error(textbook):
    assert textbook.score("down", ["d2", "blank"], "jm").tolist() == pytest.approx(
        [math.log(0.1 / 16), -math.inf]
    )
    assert textbook.score("down", ["d2"], "mle").tolist() == [-math.inf]
    with pytest.raises(QluceneError, match="no document with the id 'd3'"):
        textbook.score("down", ["d1", "d3"])


def test_an_empty_document_is_never_found_and_is_reranked_last(textbook):
    assert textbook.search("down", "jm:candidates=all")["docno"].tolist() == ["d1", "d2"]
    run = pd.DataFrame({"qid": "1", "docno": ["blank", "d2", "d1"], "score": [3.0, 2.0, 1.0]})
    assert textbook.rerank("down", run, "jm")["docno"].tolist() == ["d1", "d2", "blank"]
    assert textbook.rerank("down", run, "jm", depth=2)["docno"].tolist() == ["d2", "blank"]


def test_a_short_document_without_the_term_can_outrank_a_long_one_with_it(english):
    ranked = english.search("twins", "dirichlet:mu=10,candidates=all")["docno"].tolist()
    assert ranked.index("\ufeff文档😀") < ranked.index("rare") and "stop" not in ranked


def test_lucene_clamps_a_term_that_is_rarer_in_the_document_and_keeps_the_hit(english):
    assert scores(english.search("twins", "qld"))["rare"] == 0


def test_lucene_ties_lengths_40_and_41_and_exact_models_do_not(english):
    for lucene, exact in (("qld", "dirichlet"), ("qljm", "jm"), ("bm25", "exact-bm25")):
        assert english.search("queen", lucene)["score"].nunique() == 1
        assert english.search("queen", exact)["score"].nunique() == 2


@pytest.mark.parametrize("spec", EVERY_KIND)
def test_awkward_queries(english, spec, caplog):
    topics = {
        "twins": "identical",
        "syntax": "Queen's a/b? AND (x",
        "plain": "queen b x",
        "stop": "the of",
        "unknown": "zzz",
        "blank": "",
    }
    run = english.search(topics | {"字": "😀 CAFÉ \x1e\x1f\0\ud800"}, spec)
    hits = {qid: scores(rows) for qid, rows in run.groupby("qid")}
    assert list(hits["twins"]) == ["twin-a", "twin-b"] and len(set(hits["twins"].values())) == 1
    assert hits["syntax"] == hits["plain"]
    assert list(hits["字"]) == ["\ufeff文档😀"]
    assert set(hits) == {"twins", "syntax", "plain", "字"}
    assert "no hits for 3 topics" in caplog.text
    assert english.search({}, spec).empty


@pytest.mark.parametrize("spec", EVERY_KIND)
def test_each_of_1100_terms_counts(make_index, spec):
    index = make_index({f"d{n}": f"t{n} pad" for n in range(1100)})
    assert len(index.search(" ".join(f"t{n}" for n in range(1100)), spec, 2000)) == 1100


@pytest.mark.parametrize("spec", ["qld", "dirichlet"])
def test_weighted_words_are_analysed_and_terms_are_not(english, spec):
    twice = english.search("queen queen twin", spec)
    assert english.search({"1": {"Queens": 2, "the": 5, "twins": 1, "pad": 0}}, spec).equals(twice)
    assert english.search(Terms(queen=2, twin=1, Queens=4), spec).equals(twice)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"a": -1}, "needs a weight"),
        ({"a": math.nan}, "needs a weight"),
        ({"a": "1"}, "needs a weight"),
        (["a"], "a query is text"),
        ("a" * (limits.QUERY_CHARACTERS + 1), "longer than"),
        (" ".join(f"t{n}" for n in range(limits.QUERY_TERMS + 1)), "distinct terms"),
    ],
    ids=range(6),
)
def test_bad_queries_are_refused(english, query, message):
    with pytest.raises(QluceneError, match=f"topic q.*{message}"):
        english.search({"q": query})


def test_the_query_itself_can_be_removed(english):
    run = english.search({"twin-a": "identical"}, "jm", remove_query=True)
    assert run[["docno", "rank"]].to_numpy().tolist() == [["twin-b", 0]]


def test_reranking_refuses_runs_that_do_not_fit(english):
    run = pd.DataFrame({"qid": "1", "docno": ["rare", "rare"], "rank": [0, 1]})
    with pytest.raises(QluceneError, match="is repeated"):
        english.rerank("twins", run)
    with pytest.raises(QluceneError, match="topics lack: '1'"):
        english.rerank({"2": "twins"}, run[:1])
    assert english.rerank({"001": "twins"}, run[:1])["qid"].tolist() == ["1"]


def test_priors_from_a_file(textbook, tmp_path):
    file = tmp_path / "prior.tsv"
    plain = textbook.score("revenue", ["d1", "d2"], "jm")
    for text, shares in (("d1\t1\nd2\t3\n", [0.25, 0.75]), ("d1 4\nd2 1\nblank 9\n", [0.8, 0.2])):
        file.write_text(text)
        run = textbook.search("revenue", f"jm:prior={file}").sort_values("docno")
        assert np.exp(run["score"] - plain).tolist() == pytest.approx(shares)
    bad = {
        "d1 1\n": "no weight for 1 document.*'d2'",
        "d1 1\nd2 1\nd9 1\n": "lacks: 'd9'",
        "d1 0\nd2 0\n": "zero",
    }
    for text, message in (bad | {"d1 1\nd2 -1\n": "2", "d1 1\nd2 inf\n": "2"}).items():
        file.write_text(text)
        with pytest.raises(QluceneError, match=message):
            textbook.search("revenue", f"jm:prior={file}")
    with pytest.raises(QluceneError, match="unknown prior 'lenght'"):
        textbook.search("revenue", "jm:prior=lenght")


def test_mu_auto_maximises_the_leave_one_out_likelihood(make_index):
    random = np.random.default_rng(0)
    counts = np.array([random.multinomial(200, random.dirichlet(np.full(100, 0.5))) for _ in range(150)])
    index = make_index(
        {f"d{n}": "".join(f"w{w} " * tf for w, tf in enumerate(row)) for n, row in enumerate(counts)}
    )
    p = counts.sum(axis=0) / counts.sum()

    def likelihood(mu):
        return (counts * np.log(np.where(counts, counts - 1 + mu * p, 1) / (199 + mu))).sum()

    mu = index.search("w1", "dirichlet:mu=auto").attrs["estimates"]["mu"]
    assert likelihood(mu) > max(likelihood(mu * 0.99), likelihood(mu * 1.01))
    assert mu == pytest.approx(50, rel=0.15)  # the Dirichlet that made the documents
    assert index.search("w1", "qld:mu=auto").equals(index.search("w1", f"qld:mu={mu}"))


def test_mu_auto_says_when_it_hits_its_bound(textbook, caplog):
    assert textbook.search("down", "dirichlet:mu=auto").attrs["estimates"] == {"mu": 100_000}
    assert "bound" in caplog.text


def test_recorded_estimates_repeat_the_run(english):
    run = english.search({"q": "queen twins"}, "twostage")
    estimates = run.attrs["estimates"]
    assert run.equals(
        english.search(
            {"q": "queen twins"}, f"twostage:mu={estimates['mu']},lambda={estimates['lambda']['q']}"
        )
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"language": "cn"}, "choose from: en, zh"),
        ({"stemmer": "snowball"}, "porter, krovetz, none"),
        ({"language": "de", "stemmer": "none"}, "English"),
    ],
)
def test_misspelt_analysis_is_refused(settings, message):
    with pytest.raises(QluceneError, match=message):
        Analysis(**settings)


@pytest.mark.parametrize(
    ("settings", "terms"),
    [
        ({}, ["poni", "run"]),
        ({"stemmer": "krovetz"}, ["pony", "running"]),
        ({"stemmer": "none", "keep_stopwords": True}, ["the", "ponies", "running"]),
        ({"stopwords": ("ponies",)}, ["the", "run"]),
        ({"pretokenized": True}, ["The", "ponies,", "running"]),
    ],
)
def test_queries_follow_the_analyzer_that_the_index_records(make_index, settings, terms):
    index = make_index({"d": "The ponies, running"}, options=IndexOptions(Analysis(**settings)))
    assert index.analyze("The ponies, running") == terms
    assert index.counts.vocabulary() == sorted(terms)
