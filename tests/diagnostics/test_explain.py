import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qlucene
from qlucene import QluceneError
from qlucene.report.explanations import explanation_tables
from qlucene.report.tables import render

WORDS = st.sampled_from([*(f"w{rank}" for rank in (1, 2, 3, 5, 8, 13, 34)), "unheard", "the"])
WEIGHTED = st.dictionaries(WORDS, st.floats(0.01, 5), max_size=3).map(lambda query: query | {"w4": 0.5})
QUERIES = st.lists(WORDS, max_size=4).map(lambda words: " ".join([*words, "w4"])) | WEIGHTED


@pytest.fixture(scope="module")
def textbook(make_index):
    """Manning, Raghavan and Schütze's example 12.3."""
    documents = {
        "d1": "Xyzzy reports a profit but revenue is down",
        "d2": "Quorus narrows quarter loss but revenue decreases further",
    }
    return make_index(documents, stemmer="none", keep_stopwords=True)


def text(explanation):
    return " ".join(render(explanation_tables(explanation)).split())


@settings(max_examples=3)
@given(query=QUERIES, layout=st.integers(0, 2))
def test_rows_add_up_to_the_search_score(index, sharded, with_deletions, model, query, layout):
    index = (index, sharded, with_deletions)[layout % (2 if "prior.tsv" in model else 3)]
    run = index.search({"1": query}, model)
    ends = run.iloc[[0, -1]].drop_duplicates("docno") if len(run) else run
    if len(ends):
        explanation = qlucene.explain(index, query, list(ends["docno"]), model)
        sums = explanation.sides[0].rows.groupby("docno")["contribution"].sum()
        close = {"rel": 1e-5, "abs": 1e-6} if model.startswith("lucene") else {"abs": 1e-9}
        for docno, score in zip(ends["docno"], ends["score"], strict=True):
            assert sums[docno] == pytest.approx(score, **close)
            assert explanation.scores[docno] == pytest.approx(score, **close)
        assert all(docno in text(explanation) for docno in ends["docno"])


def test_the_textbook_example_exact_and_in_lucene(textbook):
    exact, lucene = qlucene.explain(textbook, "revenue down", ["d1", "d2"], "jm:lambda=0.5").sides
    assert [math.exp(score) for score in exact.scores.values()] == pytest.approx([3 / 256, 1 / 256])
    assert list(lucene.scores.values()) == pytest.approx([1.259437, 0.535518], abs=1e-6)
    assert (exact.ratio, exact.winner, exact.deciding) == (pytest.approx(3), "d1", ["down"])
    down = exact.rows.set_index(["docno", "term"]).loc["d1", "down"]
    assert list(down[["tf", "cf", "length", "p", "probability"]]) == [1, 1, 8, 1 / 16, 3 / 32]
    assert list(down[["document_share", "background_share"]]) == pytest.approx([2 / 3, 1 / 3])


def test_the_ratio_is_of_likelihoods_whatever_the_prior_and_the_score_form(index):
    plain, other = (
        qlucene.explain(index, "w3 w9", ["d1", "d2"], model).sides[0]
        for model in ("dirichlet", "dirichlet:prior=length,score=kl")
    )
    assert other.ratio == pytest.approx(plain.ratio)
    assert plain.ratio == pytest.approx(math.exp(plain.scores["d1"] - plain.scores["d2"]))


def test_a_term_rarer_in_the_document_than_in_the_collection_shows_the_clamp(make_index):
    index = make_index({"thin": "x " + "y " * 40, "thick": "x x x x"})
    explanation = qlucene.explain(index, "x", "thin", "lucene-qld")
    (row,) = explanation.sides[0].rows.itertuples()
    assert (row.note, row.contribution, row.length, row.stored_length) == ("clamped", 0, 41, 40)
    assert row.unclamped == pytest.approx(math.log(1 + 1 / (1000 * 6 / 46)) + math.log(1000 / 1040))
    assert "0.0000*" in text(explanation) and "Clamped to 0" in text(explanation)


def test_mle_says_why_the_likelihood_is_zero(textbook):
    explanation = qlucene.explain(textbook, "revenue down", ["d1", "d2"], "mle")
    assert explanation.scores == {"d1": pytest.approx(math.log(1 / 64)), "d2": -math.inf}
    assert explanation.sides[0].deciding == ["down"]
    assert "the document lacks down" in text(explanation) and "infinite" in text(explanation)
    assert "Both likelihoods are zero" in text(qlucene.explain(textbook, "loss down", ["d1", "d2"], "mle"))


def test_dropped_words_are_named_with_the_reason(index):
    explanation = qlucene.explain(index, "The w3 , unheard", "d1")
    assert explanation.dropped == {"The": "stop word", "unheard": "not in the collection"}
    assert list(explanation.sides[0].rows["term"]) == ["w3"]
    assert "p = 1/(2T): unheard" in text(qlucene.explain(index, "unheard", "d1", "dirichlet:oov=floor"))


def test_an_empty_document_and_a_tie(index):
    empty = qlucene.explain(index, "w3", ["empty", "d1"])
    assert empty.rows.groupby(["model", "docno"])["contribution"].sum()["dirichlet", "empty"] == -math.inf
    assert empty.sides[0].deciding == ["(no tokens)"]
    assert text(empty).count("no tokens has no model") == 1
    assert "dirichlet ties them" in text(qlucene.explain(index, "w1 w2", ["d7", "twin"]))


def test_a_ratio_past_the_range_of_a_float_is_printed(textbook):
    explanation = qlucene.explain(textbook, {"down": 1000}, ["d1", "d2"], "jm:lambda=0.5")
    assert "1.3221e+477" in text(explanation)  # 3 ** 1000


@pytest.mark.parametrize(
    "query, docnos, message",
    [
        ("w3", "nowhere", "no document with the id 'nowhere'"),
        ("w3", ["d1", "d1"], "two different ones"),
        ("w3", ["d1", "d2", "d3"], "two different ones"),
        ("the unheard", "d1", "'the': stop word, 'unheard': not in the collection"),
    ],
)
def test_refusals(index, query, docnos, message):
    with pytest.raises(QluceneError, match=message):
        qlucene.explain(index, query, docnos)


def test_the_command_fits_80_columns_and_gives_records(cli, index, topics):
    line = "explain --topics TOPICS --topic q10 --doc d1 --doc d2 --model dirichlet+rm3"
    assert max(map(len, cli(line).splitlines())) <= 80
    records = cli(f"{line} --format json")
    terms = [r for r in records if (r["kind"], r["model"], r["docno"]) == ("term", "dirichlet", "d1")]
    (expected,) = index.score(topics["q10"], ["d1"], "dirichlet+rm3")
    assert sum(record["contribution"] for record in terms) == pytest.approx(expected)
    assert {record["kind"] for record in records} == {"term", "score", "comparison", "dropped"}
