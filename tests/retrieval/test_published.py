"""Figures that others have published, or that an independent implementation gave."""

import pytest

from qlucene.evaluation.evaluator import Evaluator

pytestmark = pytest.mark.slow


def measured(public, name, model, measure):
    index, dataset = public(name)
    run = index.search(dataset.topics, model, remove_query=dataset.remove_query)
    return Evaluator(dataset.qrels, [measure])(run).to_numpy().mean()


def test_cacm_has_anserinis_counts(public):
    counts = public("cacm")[0].statistics()
    assert (counts["documents"], counts["tokens"], counts["terms"]) == (3204, 320_968, 14_363)


@pytest.mark.parametrize(
    ("name", "model", "measure", "published"),
    [
        ("cacm", "lucene-bm25", "AP", 0.3123),
        ("cacm", "lucene-qld", "AP", 0.3265),
        ("cacm", "lucene-bm25", "P@30", 0.1942),
        ("cacm", "lucene-qld", "P@30", 0.1942),
        ("cacm", "lucene-bm25+rm3", "AP", 0.3648),
        ("cacm", "lucene-qld+rm3", "AP", 0.3629),
        ("scifact", "lucene-bm25", "nDCG@10", 0.6789),
        ("nfcorpus", "lucene-bm25", "nDCG@10", 0.3218),
    ],
)
def test_anserinis_regressions(public, name, model, measure, published):
    assert round(measured(public, name, model, measure), 4) == published


MODELS = ["lucene-qld", "lucene-qljm", "dirichlet", "jm", "jm:lambda=0.7", "exact-bm25"]


@pytest.mark.parametrize(
    ("name", "expected", "mu"),
    [
        ("vaswani", [0.2096, 0.2671, 0.2176, 0.2671, 0.2666, 0.2858], 100),
        ("scifact", [0.6292, 0.6280, 0.6322, 0.6257, 0.6393, 0.6390], 163),
        ("nfcorpus", [0.1451, 0.1408, 0.1458, 0.1404, 0.1445, 0.1502], 187),
        ("cmrc2018", [0.9677, 0.9593, 0.9644, 0.9587, 0.9629, 0.9752], 869),
    ],
)
def test_an_independent_dense_implementation(public, name, expected, mu):
    assert [measured(public, name, model, "AP") for model in MODELS] == pytest.approx(expected, abs=5e-4)
    assert public(name)[0].counts.mu == pytest.approx(mu, rel=0.1)
