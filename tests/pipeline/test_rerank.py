import numpy as np
import pytest

import qlucene

QUERY = "why are honey bee colonies dying in the ocean water"


def unit(scores):
    return (scores - scores.min()) / np.ptp(scores)


def test_hits_below_the_depth_keep_their_order_beneath_the_others(index):
    before, after = (index.search(QUERY, model) for model in ("bm25", "bm25+rerank:jm:depth=4"))
    assert after[:4].equals(index.search(QUERY, "bm25+rerank:jm", 4))
    assert len(after) > 6 and after["docno"][4:].equals(before["docno"][4:])
    assert (np.diff(after["score"][3:]) < 0).all()


@pytest.mark.parametrize("blend", [0, 0.3, 1])
def test_a_blend_mixes_scores_scaled_over_the_reranked_hits(index, blend):
    old = index.search(QUERY, "bm25", 5)
    new = index.score(QUERY, old["docno"].tolist(), "jm")
    expected = dict(zip(old["docno"], blend * unit(new) + (1 - blend) * unit(old["score"]), strict=True))
    model = f"jm:depth=5,blend={blend}"
    run = index.search(QUERY, f"bm25+rerank:{model}")
    assert dict(run[["docno", "score"]][:5].to_numpy()) == pytest.approx(expected)
    assert run["score"].is_monotonic_decreasing
    assert index.rerank(QUERY, index.search(QUERY, "bm25"), model).equals(run)


def test_a_query_with_no_known_term_keeps_its_candidates(index, caplog):
    theirs = {"1": {"d003": 2.0, "d001": 1.0}, "2": {"d001": 2.0, "d011": 1.0}}
    run = index.rerank({"1": "zzz the", "2": "bees"}, theirs)
    assert run["docno"].tolist() == ["d003", "d001", "d011", "d001"]
    assert "keep their order" in caplog.text


def test_a_searcher_reranks_plain_ids(index):
    searcher = qlucene.Searcher(index.paths[0])
    assert [hit.docid for hit in searcher.rerank("bees", ["d001", "d011"])] == ["d011", "d001"]
    assert [hit.docid for hit in searcher.rerank("zzz", ["d011", "d001"])] == ["d011", "d001"]
