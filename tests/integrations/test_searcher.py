"""qlucene.Searcher against SimpleSearcher, the Java class that Pyserini's LuceneSearcher wraps."""

import json
import random
from unittest.mock import Mock

import numpy as np
import pytest

import qlucene
from qlucene import Analysis, QluceneError, Searcher
from qlucene.integrations.hit import as_anserini_reports
from qlucene.jvm.analyzer import Analyzer
from qlucene.jvm.pyserini_objects import analysis_of
from qlucene.jvm.runtime import java_class

ENGLISH = "io.anserini.analysis.DefaultEnglishAnalyzer"
CHINESE = {"a": "信息检索是一门学科", "b": "图书馆里有很多书", "c": "书 检索", "d": "今天天气很好"}


def pairs(hits):
    return [(hit.docid, hit.score) for hit in hits]


def both(path):
    return Searcher(path), java_class("io.anserini.search.SimpleSearcher")(str(path))


@pytest.mark.parametrize("feedback", [None, (10, 10, 0.5), (20, 3, 0.75), (5, 80, 0.25)])
@pytest.mark.parametrize(
    "setter, values", [("set_bm25", (0.9, 0.4)), ("set_bm25", (1.5, 0.75)), ("set_qld", (50.0,))]
)
def test_hits_and_scores_are_anserinis(stock_sample, topics, setter, values, feedback):
    ours, theirs = both(stock_sample())
    for searcher in (ours, theirs):
        if feedback:
            searcher.set_rm3(*feedback)
        getattr(searcher, setter)(*values)
    batch = ours.batch_search(list(topics.values()), list(topics), 100, threads=2)
    for qid, query in topics.items():
        assert pairs(batch[qid]) == pairs(theirs.search(query, 100))
    assert pairs(ours.search(query)) == pairs(theirs.search(query, 10))


def test_feedback_reads_ms_marco_v2_records_as_anserini_does(stock_index, texts, topics):
    records = {
        docno: {"url": f"site/{text.split()[-1]}", "title": docno, "headings": "facts", "body": text}
        for docno, text in texts.items()
    }
    ours, theirs = both(stock_index(records, "-storeRaw", "MsMarcoV2DocCollection"))
    ours.set_rm3()
    theirs.set_rm3("MsMarcoV2DocCollection")
    assert all(pairs(ours.search(query)) == pairs(theirs.search(query, 10)) for query in topics.values())


def test_runs_of_near_ties_are_scored_as_anserini_scores_them(stock_index):
    draw = random.Random(0)
    path = stock_index(
        {f"d{n}": "a1 " * draw.randint(1, 3) + "b1 " * draw.randint(0, 30) for n in range(1500)}
    )
    ours, theirs = both(path)
    for query in ("a1", "b1", "a1 b1 b1"):
        assert pairs(ours.search(query, 1500)) == pairs(theirs.search(query, 1500))
    assert len(as_anserini_reports(np.empty(0))) == 0


def test_feedback_can_be_read_and_unset(stock_sample, topics):
    (ours, theirs), query = both(stock_sample()), next(iter(topics.values()))
    plain = pairs(ours.search(query))
    assert ours.get_feedback_terms(query) is None
    ours.set_rm3()
    theirs.set_rm3()
    expected = {
        entry.getKey(): entry.getValue() for entry in theirs.get_feedback_terms(query).entrySet().toArray()
    }
    assert ours.is_using_rm3() and ours.get_feedback_terms(query) == pytest.approx(expected)
    ours.unset_rm3()
    assert not ours.is_using_rm3() and pairs(ours.search(query)) == plain


@pytest.mark.parametrize("model", ["dirichlet:mu=200", "jm+rm3", "lucene-qld+rerank:dirichlet"])
def test_a_model_string_ranks_as_the_index_does(stock_sample, topics, model):
    searcher, query = Searcher(stock_sample(), model=model), next(iter(topics.values()))
    run = searcher.index.search(query, model, 10)
    assert pairs(searcher.search(query)) == list(zip(run["docno"], run["score"], strict=True))


def test_jelinek_mercer_gives_the_worked_example(stock_index):
    documents = {"1": "revenue down a1 a2 a3 a4 a5 a6", "2": "revenue b1 b2 b3 b4 b5 b6 b7"}
    searcher = Searcher(stock_index(documents, "-storeRaw"))
    searcher.set_qljm(0.5)
    assert [hit.score for hit in searcher.search("revenue down")] == pytest.approx([1.2594, 0.5355])
    assert searcher.get_similarity().getLambda() == 0.5
    exact = searcher.rerank("revenue down", searcher.search("revenue down"), "jm:lambda=0.5")
    assert np.exp([hit.score for hit in exact]) == pytest.approx([3 / 256, 1 / 256])


def test_documents(stock_sample, texts):
    searcher, (docno, text) = Searcher(stock_sample()), next(iter(texts.items()))
    document = searcher.doc(docno)
    assert (document.docid(), document.id(), document.contents()) == (docno, docno, None)
    assert json.loads(document.raw())["contents"] == text
    assert searcher.num_docs == len(texts)
    assert [searcher.doc(absent) for absent in ("absent", -1, len(texts))] == [None] * 3
    assert list(searcher.batch_doc([docno, "absent"], 2)) == [docno]
    hit = searcher.search(text)[0]
    assert searcher.doc(hit.lucene_docid).docid() == hit.lucene_document.get("id") == docno


def test_segment_ids_are_stripped_and_repeats_removed(stock_index):
    searcher = Searcher(stock_index({"x.1": "cat cat", "y.1": "cat dog", "x.2": "cat dog dog"}, "-storeRaw"))
    assert [hit.docid for hit in searcher.search("cat", strip_segment_id=True)] == ["x", "y", "x"]
    hits = searcher.search("cat", strip_segment_id=True, remove_dups=True)
    assert [(hit.docid, hit.lucene_document.get("id")) for hit in hits] == [("x", "x.1"), ("y", "y.1")]
    assert searcher.search("the") == searcher.search("") == []


def test_a_lone_chinese_character_ranks_as_in_pyserini_except_with_an_exact_model(stock_index):
    ours, theirs = both(stock_index(CHINESE, "-language zh"))
    ours.set_language("zh")
    theirs.set_language("zh")
    for query in ("书", "检索", "天"):
        assert pairs(ours.search(query)) == pairs(theirs.search(query, 10))
    ours.set_model("dirichlet")
    assert {hit.docid for hit in ours.search("书")} == {"b", "c"}


def test_java_analyzers(stock_sample, topics, notes):
    ours, theirs = both(stock_sample("-stemmer krovetz -keepStopwords"))
    fitting = java_class(ENGLISH).fromArguments("krovetz", True, None)
    for analyzer in (fitting, java_class("lucene.analysis.standard.StandardAnalyzer")()):
        ours.set_analyzer(analyzer)
        theirs.set_analyzer(analyzer)
        assert all(pairs(ours.search(q)) == pairs(theirs.search(q, 10)) for q in topics.values())
    assert notes.text.count("cannot check it") == 1
    for wrong in (java_class(ENGLISH).newDefaultInstance(), Analysis(stemmer="none")):
        with pytest.raises(QluceneError, match="analyzer"):
            ours.set_analyzer(wrong)


@pytest.mark.parametrize(
    "analysis",
    [
        Analysis(),
        Analysis(stemmer="none", stopwords=("of", "so")),
        Analysis("de"),
        Analysis(pretokenized=True),
    ],
)
def test_a_searchers_analyzer_is_recognised(stock_sample, analysis):
    simple = both(stock_sample())[1]
    simple.set_analyzer(Analyzer(analysis).java)
    assert analysis_of(simple.get_analyzer()) == analysis


def test_jelinek_mercer_is_set_on_the_java_searcher(stock_sample, topics):
    """test_full_pyserini.py has the real wrapper, but only one version of Anserini."""
    ours, simple = both(stock_sample())
    wrapper = Mock(object=simple, index_dir=ours.index_dir)
    for model in ("qljm:lambda=0.7", "qld:mu=auto"):
        qlucene.configure(wrapper, model)
        ours.set_model(model)
        assert all(pairs(simple.search(q, 10)) == pairs(ours.search(q)) for q in topics.values())
    reranked = qlucene.rerank(wrapper, topics["1"], simple.search(topics["1"], 10), "jm")
    ours.set_model(f"{model}+rerank:jm")
    assert pairs(reranked) == pairs(ours.search(topics["1"]))


def test_what_is_unsupported_is_refused_by_name(stock_sample):
    searcher = Searcher(stock_sample())
    for name, call in {
        "query_generator": lambda: searcher.batch_search(["a"], ["1"], query_generator=object()),
        "use_python": lambda: searcher.set_rm3(use_python=True),
        "language 'cn'": lambda: searcher.set_language("cn"),
        "mu must be": lambda: searcher.set_qld(-1),
        "id of its own": lambda: searcher.batch_search(["a", "b"], ["1", "1"]),
        "not NoneType": lambda: searcher.search(None),
        "LuceneSearcher, not str": lambda: qlucene.configure("index", "qljm"),
    }.items():
        with pytest.raises(QluceneError, match=name):
            call()
    with pytest.raises(AttributeError, match="`set_rocchio`: use set_rm3"):
        searcher.set_rocchio()
