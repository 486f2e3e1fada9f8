"""What needs no model."""

import sys
from types import SimpleNamespace

import pytest

import qlucene
from qlucene import QluceneError, console, parse_model
from qlucene.experiments.grids import free_addresses
from qlucene.experiments.naming import shareable
from qlucene.jvm.runtime import java_class
from qlucene.pipeline.retrieval import Retrieve


@pytest.mark.parametrize(
    ("text", "depth"),
    [
        ("dirichlet+rerank:neural", 100),
        ("dirichlet+rerank:neural:blend=0.3", 100),
        ("dirichlet+rerank:neural:depth=100", 100),
        ('dirichlet+rerank:neural:model=a/b@v1,prompt="{x}, {document}; ""Q"":",depth=500', 500),
        ("dirichlet+rerank:jm", None),
    ],
)
def test_depth_is_100_unless_given(text, depth):
    pipeline = parse_model(text)
    assert str(pipeline) == text
    assert pipeline.parameters()["rerank.depth"] == depth
    assert bool(free_addresses(pipeline, "depth")) == ("depth" not in text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("bm25+rerank:neural+rm3", r"takes no \+rm3"),
        ("bm25+rerank:neural+sdm", r"takes no \+sdm"),
        ("bm25+rerank:neural:prompt=Ask", "must hold {document} once"),
        ("bm25+rerank:neural:prompt={document}{document}", "must hold {document} once"),
        ("bm25+rerank:neural:model=", "model must be a name on the Hugging Face Hub"),
    ],
)
def test_meaningless_strings_are_refused(text, message):
    with pytest.raises(QluceneError, match=message):
        parse_model(text)


@pytest.mark.parametrize(
    ("model", "shown"),
    [
        ("google/flan-t5-small", "google/flan-t5-small"),
        ("google/flan-t5-small@main,depth=5", "google/flan-t5-small@main,depth=5"),
        ("/home/ann/t5,depth=5", "t5,depth=5"),
        ("users/ann/t5", "t5"),
        ("../ann/t5", "t5"),
        (r'"C:\Users\Ann, Jo\t5"', '"t5"'),
    ],
)
def test_shared_names_keep_the_owner_but_no_folder(model, shown):
    assert shareable(f"bm25+rerank:neural:model={model}") == f"bm25+rerank:neural:model={shown}"


@pytest.fixture
def no_search(monkeypatch):
    monkeypatch.setattr(Retrieve, "run", lambda *_: pytest.fail("a first stage ran"))


@pytest.mark.parametrize("text", ["neural", "rrf(jm; neural)", "neural+rerank:jm"])
def test_it_is_no_first_stage(index, no_search, text):
    with pytest.raises(QluceneError, match="only reranks"):
        index.search("bees", text)
    with pytest.raises(QluceneError, match="only reranks"):
        qlucene.validate(index, "bees", "neural", {"1": {"d": 1.0}})


def test_a_missing_extra_is_told_before_any_work(index, no_search, monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(QluceneError, match="--extra neural"):
        index.search("bees", "rrf(jm; bm25+rerank:neural)")
    with pytest.raises(QluceneError, match="--extra neural"):
        qlucene.compare("sample", ["bm25", "bm25+rerank:neural"])
    assert not (tmp_path / "indexes").exists()


def test_an_index_without_text_is_refused_before_any_work(no_search, tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "documents.jsonl").write_text('{"id": "d", "contents": "honey bees"}\n')
    places = ["-input", str(tmp_path / "in"), "-index", str(tmp_path / "bare")]
    java_class("io.anserini.index.IndexCollection").main(["-collection", "JsonCollection", *places, "-quiet"])
    with pytest.raises(QluceneError, match="stores none"):
        qlucene.Index(tmp_path / "bare").search("bees", "bm25+rerank:neural")


def test_slow_work_tells_the_time_left_even_while_hushed(monkeypatch, caplog):
    monkeypatch.setattr(console, "time", SimpleNamespace(monotonic=iter([0, 10, 40, 50]).__next__))
    with console.hushed(), console.slow_progress("scoring", 100) as advance:
        for _ in range(3):
            advance(10)
    assert caplog.messages == ["scoring", "scoring: 20 done, about 0:02:40 left"]
