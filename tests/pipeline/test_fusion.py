from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qlucene
from qlucene import QluceneError
from qlucene.pipeline.retrieval import Retrieval

FIRST = {"1": {"a": 9.0, "b": 5.0, "c": 1.0}, "2": {"x": 2.0}}
SECOND = {"01": {"c": -1.0, "d": -2.0, "a": -5.0, "e": -np.inf}}


def scores(run, qid="1"):
    return dict(run.loc[run["qid"] == qid, ["docno", "score"]].to_numpy())


def test_reciprocal_rank_fusion_by_hand():
    run = qlucene.fuse([FIRST, SECOND], "rrf")
    both = 1 / 61 + 1 / 63
    assert scores(run) == pytest.approx({"a": both, "c": both, "b": 1 / 62, "d": 1 / 62, "e": 1 / 64})
    assert run["docno"].tolist() == [*"acbde", "x"] and run["rank"].tolist() == [0, 1, 2, 3, 4, 0]


def test_the_weighted_sum_by_hand():
    run = qlucene.fuse([FIRST, SECOND], "sum", weights=[1, 2], hits=4)
    assert list(scores(run).items()) == [("c", 2), ("d", 1.5), ("a", 1), ("b", 0.5)]
    assert scores(run, "2") == {"x": 0}


@given(st.lists(st.lists(st.sampled_from("abcdefg"), unique=True, min_size=1), min_size=2, max_size=4))
def test_fusion_adds_what_each_ranking_gives(rankings):
    expected = Counter()
    for ranking in rankings:
        expected.update({docno: 1 / (60 + rank) for rank, docno in enumerate(ranking, 1)})
    assert scores(qlucene.fuse([{"1": ranking} for ranking in rankings])) == pytest.approx(expected)


@pytest.mark.parametrize("method", ["rrf", "sum"])
def test_a_string_fuses_as_runs_and_run_files_do(index, topics, tmp_path, method):
    runs = [index.search(topics, model, 5) for model in ("bm25", "jm+rm3")]
    expected = qlucene.fuse(runs, method, hits=5)
    assert index.search(topics, f"{method}(bm25; jm+rm3)", 5).equals(expected)
    qlucene.write_run(index.search(topics, "bm25"), tmp_path / "a;b.txt", "other")
    from_file = index.search(topics, f'{method}(run:"{tmp_path}/a;b.txt"; jm+rm3)', 5)
    pd.testing.assert_frame_equal(from_file, expected, atol=1e-5)


def test_the_command(command, tmp_path):
    (tmp_path / "a").write_text("1 Q0 a 1 9 t\n1 Q0 b 2 5 t\n1 Q0 c 3 1 t\n")
    (tmp_path / "b").write_text("1 Q0 c 1 3 t:judged=true\n1 Q0 a 2 1 t:judged=true\n")
    command("fuse", "a", "b", "--method", "sum", "--weight", 1, "--weight", 2, "--output", "c")
    run = qlucene.read_run(tmp_path / "c")
    assert scores(run) == {"c": 2, "a": 1, "b": 0.5} and "judged=true" in run.attrs["tag"]
    assert "would replace the input" in command("fuse", "a", "b", "--output", "a", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([FIRST],), "two runs or more"),
        (([FIRST, SECOND], "max"), "choose from: rrf, sum"),
        (([FIRST, SECOND], "sum", [1]), "each of the 2 runs"),
        (([FIRST, SECOND], "sum", [1, np.nan]), "each of the 2 runs"),
        (([FIRST, {"q": ["a"]}],), "shares no topic"),
    ],
)
def test_mistakes(arguments, message):
    with pytest.raises(QluceneError, match=message):
        qlucene.fuse(*arguments)


@pytest.mark.parametrize(
    ("line", "message"), [("77 Q0 d001", "none of the topics"), ("1 Q0 z", "ranks no document")]
)
def test_a_run_file_of_another_collection_is_refused(index, topics, tmp_path, line, message):
    (tmp_path / "run").write_text(f"{line} 1 1.0 t\n")
    with pytest.raises(QluceneError, match=message):
        index.search(topics, f"run:{tmp_path}/run")


def test_shared_stages_run_once(monkeypatch, tmp_path):
    ran, run = [], Retrieval.run
    monkeypatch.setattr(Retrieval, "run", lambda stage, runner: ran.append(str(stage)) or run(stage, runner))
    models = ["qld", "qld+rerank:jm", "rrf(qld; jm)", "sum(jm; qld+rerank:jm)"]
    (result,) = qlucene.compare("sample", models, setup=qlucene.Setup(indexes=tmp_path)).results
    assert sorted(ran) == ["jm", "lucene-qld"]
    for name, shared in result.runs.items():
        assert shared.equals(result.collection.index.search(result.collection.dataset.topics, name))


def test_a_fusion_has_no_one_model_to_explain(index):
    with pytest.raises(QluceneError, match=r"name one of its models \(lucene-bm25; jm\)"):
        qlucene.explain(index, "bees", "d011", "rrf(bm25; jm)")


def test_the_files_that_a_string_names_are_read_as_the_flags_say(index, command, tmp_path):
    (tmp_path / "run").write_text("d011,1,2.0\nd001,1,3.0\n", encoding="utf-16")
    (tmp_path / "prior").write_text(
        "".join(f"{docno} 1\n" for docno in index.counts.docnos(np.arange(126))), "utf-16"
    )
    search = (
        "search",
        "--index",
        index.paths[0],
        "--query",
        "bees",
        "--model",
        "run:run+rerank:jm:prior=prior",
    )
    flags = ("--run-encoding", "utf-16", "--run-columns", "docno,qid,score", "--list-encoding", "utf-16")
    assert [line.split()[2] for line in command(*search, *flags).stdout.splitlines()] == ["d011", "d001"]
