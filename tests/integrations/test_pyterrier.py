"""Retriever and Reranker in the real PyTerrier."""

import subprocess
import sys

import pandas as pd
import pytest

import qlucene
from qlucene import QluceneError

pytestmark = pytest.mark.slow
HIT = ["qid", "docno", "score", "rank"]


@pytest.fixture(scope="module")
def pt():
    return pytest.importorskip("pyterrier")


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    sample = qlucene.load_dataset("sample")
    index = qlucene.build_index(sample.documents, tmp_path_factory.mktemp("terrier") / "index")
    return index, pd.DataFrame(sample.topics.items(), columns=["qid", "query"]), sample.qrels


def rows(run):
    return run[HIT].to_numpy().tolist()


@pytest.mark.filterwarnings("error:Experiment Pipeline Validation")
def test_pipelines_and_experiments(pt, parts):
    index, topics, qrels = parts
    first = qlucene.Retriever(index.paths[0], "bm25", text=True)
    pipeline = first % 5 >> qlucene.Reranker(index, "dirichlet:mu=100")
    expected = index.search(topics, "bm25+rerank:dirichlet:mu=100", 5)
    found = pipeline(topics.assign(mine=1))
    assert rows(found) == rows(expected)
    assert found["text"].tolist() == index.text(found["docno"].tolist())
    assert {"query", "mine"} <= {*found}
    table = pt.Experiment([first, pipeline], topics, qrels, ["map"], baseline=0)
    assert table["map"][1] == pytest.approx(qlucene.evaluate(expected, qrels, "AP")["AP"])
    assert set(pt.inspect.transformer_outputs(pipeline, ["qid", "query"])) == {*HIT, "query", "text"}
    assert not pt.java.started()


def test_frames_as_other_stages_leave_them(pt, parts):
    index, topics, _ = parts
    retriever, reranker = qlucene.Retriever(index, "jm"), qlucene.Reranker(index, "jm")
    run = retriever(topics)
    for given in (run[::-1], run.assign(score=-run["score"]), run[["qid", "query", "docno"]]):
        assert sorted(reranker(given)[["qid", "docno", "rank"]].to_numpy().tolist()) == sorted(
            run[["qid", "docno", "rank"]].to_numpy().tolist()
        )
    assert (retriever >> reranker).search("zzz").empty
    terms = pd.DataFrame({"qid": [1], "query_toks": [{"honei": 1.0}]})
    assert rows(retriever(terms)) == rows(index.search("honey", "jm"))
    with pytest.raises(QluceneError, match="use a Reranker"):
        retriever(run)
    with pytest.raises(QluceneError, match="Terrier's query language"):
        retriever.search("applypipeline:off honei^0.5")


def test_pyterrier_is_optional():
    code = "import sys; sys.modules['pyterrier'] = None; from qlucene import *; Retriever('anywhere')"
    assert (
        "needs PyTerrier"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )
