import math

import pytest

import qlucene
from qlucene.formats.datasets.loading import SAMPLE
from qlucene.report import sliders


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return qlucene.build_index(SAMPLE / "corpus.jsonl", tmp_path_factory.mktemp("sliders") / "index")


@pytest.fixture
def few_stops(monkeypatch):
    monkeypatch.setattr(sliders, "STOPS", {"mu": (1, 100_000), "lambda": (0.01, 0.99), "delta": (0.01, 0.99)})


@pytest.mark.parametrize(
    ("model", "first"),
    [
        ("dirichlet:mu=77", "dirichlet:mu={}"),
        ("qld+rm3", "qld:mu={}+rm3"),
        ("bm25+rerank:jm:prior=length", "bm25+rerank:jm:prior=length,lambda={}"),
        ("twostage", "twostage:mu={}"),
        ("tfidf", "dirichlet:mu={}"),
    ],
)
def test_every_stop_has_the_top_of_a_search(index, few_stops, tmp_path, page_data, model, first):
    query = " ".join(list(qlucene.load_dataset("sample").topics.values())[:3])
    qlucene.write_explanation(tmp_path / "page.html", index, query, "d126", model)
    (data,) = page_data(tmp_path / "page.html")
    assert {slider["key"] for slider in data["sliders"]} == {"mu", "lambda", "delta"}
    slider, orders = data["sliders"][0], set()
    for value, stop in zip(slider["values"], slider["stops"], strict=True):
        run, top = index.search(query, first.format(value))[:10], stop["documents"][:10]
        assert [each["id"] for each in top] == run["docno"].tolist()
        assert [each["score"] for each in top] == pytest.approx(run["score"].tolist(), rel=1e-5)
        assert "d126" in [each["id"] for each in stop["documents"]]
        orders.add(tuple(run["docno"]))
    assert len(orders) > 1


def test_the_probabilities_are_the_textbooks(make_index, few_stops, tmp_path, page_data):
    index = make_index({"short": "x y", "long": "x x x z z z z z"})
    qlucene.write_explanation(tmp_path / "page.html", index, "x", "short", "dirichlet:mu=2")
    slider = page_data(tmp_path / "page.html")[0]["sliders"][0]
    (row,) = slider["stops"][slider["start"]]["documents"][0]["rows"]
    smoothed = (1 + 2 * 0.4) / (2 + 2)
    assert row[:7] == pytest.approx(["x", 1, 0.5, 0.4, smoothed, 0.25 / smoothed, math.log(smoothed)])


def test_a_long_query_shows_the_rarest_terms_held(make_index, few_stops, monkeypatch, tmp_path, page_data):
    monkeypatch.setattr(sliders, "MOST_TERMS", 1)
    index = make_index({"full": "x x y", "empty": ""})
    qlucene.write_explanation(tmp_path / "page.html", index, "x y", "empty")
    stop = page_data(tmp_path / "page.html")[0]["sliders"][0]["stops"][0]
    full, empty = stop["documents"]
    assert (stop["more"], full["rows"][0][0], empty["rank"], empty["score"]) == (1, "y", None, None)
