"""Indexes that Anserini built: their analyzers, and their use without a snapshot."""

import functools
import logging
import random
from itertools import islice

import pytest

import qlucene
from qlucene import Analysis, Index, QluceneError
from qlucene.index.derived import has_snapshot

ENGLISH = {
    "": Analysis(),
    "-stemmer none": Analysis(stemmer="none"),
    "-stemmer krovetz": Analysis(stemmer="krovetz"),
    "-keepStopwords": Analysis(keep_stopwords=True),
    "-stemmer none -keepStopwords": Analysis(stemmer="none", keep_stopwords=True),
    "-pretokenized": Analysis(pretokenized=True),
}
CHINESE = {"a": "信息检索是一门学科", "b": "图书馆里有很多书", "c": "今天天气很好，适合检索 Lucene"}
RUSSIAN = {
    "a": "Поиск в библиотеке и на сайте не работает с утра",
    "b": "Книги и журналы не лежат на полках в зале с окнами",
}
GERMAN = {"a": "Die Häuser stehen an den Straßen", "b": "Kinder spielen in den Gärten der Städte"}


def warned(notes):
    return any(record.levelno >= logging.WARNING for record in notes.records)


def check(path, analysis, notes):
    """The analyzer is found, with a warning unless it is the default; it is accepted, and no other is."""
    assert Index(path).analysis == analysis
    assert warned(notes) == (analysis != Analysis())
    assert Index(path, analysis).analysis == analysis
    for wrong in {Analysis(), Analysis(language="zh")} - {analysis}:
        with pytest.raises(QluceneError, match=r"analyzer|content fits"):
            Index(path, wrong).search("query", "bm25")


@pytest.mark.parametrize("storing", ["", "-storeRaw"])
@pytest.mark.parametrize("flags", ENGLISH)
def test_english_analyzers(stock_sample, notes, flags, storing):
    check(stock_sample(f"{flags} {storing}".strip()), ENGLISH[flags], notes)


@pytest.mark.parametrize("storing", ["", "-storeContents"])
def test_a_chinese_index_needs_no_flag(stock_index, notes, storing):
    path = stock_index(CHINESE, f"-language zh {storing}")
    check(path, Analysis(language="zh"), notes)
    assert Index(path).search("信息检索", "bm25")["docno"][0] == "a"


def test_stored_text_shows_another_language(stock_index, notes):
    check(stock_index(GERMAN, "-language de -storeRaw"), Analysis(language="de"), notes)


@pytest.mark.parametrize(
    "documents, flags, analysis",
    [
        (RUSSIAN, "-language ru", Analysis(language="ru")),
        ({"a": "信息 检索 是 图书馆 的 学科"}, "-pretokenized", Analysis(pretokenized=True)),
        ({"a": "cats chasing dogs", "b": "birds singing"}, "-stemmer none", Analysis(stemmer="none")),
    ],
)
def test_an_index_that_shows_only_that_the_default_is_wrong_is_refused(
    stock_index, documents, flags, analysis
):
    path = stock_index(documents, flags)
    with pytest.raises(QluceneError, match="do not fit --stemmer porter; name its analyzer"):
        Index(path).search("query", "bm25")
    assert len(Index(path, analysis).search(documents["a"], "bm25")) >= 1


def test_a_language_that_cannot_be_told_is_asked_for(stock_index):
    path = stock_index(GERMAN, "-language de")
    with pytest.raises(QluceneError, match="name its analyzer with --language"):
        Index(path).search("Häuser", "bm25")
    assert Index(path, Analysis("de")).search("Haus", "bm25")["docno"].tolist() == ["a"]


@pytest.mark.parametrize(
    "documents",
    [
        CHINESE,
        RUSSIAN,
        GERMAN,
        {"a": "cat"},
        {"a": "databases increase experimental responses", "b": "its degrees agreed in the U.S. Andes"},
        {str(number): f"w{number} w{number % 7} zq" for number in range(100)},
    ],
)
def test_a_default_index_is_never_refused(stock_index, documents):
    assert Index(stock_index(documents)).analysis == Analysis()


@pytest.mark.slow
@pytest.mark.parametrize("storing", ["", "-storeRaw"])
@pytest.mark.parametrize(
    "file, flags",
    [
        *(("scifact/corpus.jsonl.gz", flags) for flags in ENGLISH),
        *(("arguana/corpus.jsonl.gz", flags) for flags in ("", "-stemmer none", "-stemmer krovetz")),
        ("vaswani/doc-text.trec.gz", ""),
        ("cmrc2018/cmrc2018_dev.json.gz", "-language zh"),
    ],
)
def test_real_collections(collections, stock_index, notes, file, flags, storing):
    documents = {each.id: each.text for each in islice(qlucene.read_documents(collections / file), 800)}
    notes.clear()
    check(stock_index(documents, f"{flags} {storing}"), ENGLISH.get(flags, Analysis(language="zh")), notes)


@pytest.fixture(scope="module")
def large(stock_index):
    """Enough postings that a few documents are not worth a snapshot; lengths that one byte rounds."""
    draw = random.Random(0)
    words = [f"w{number}" for number in range(3000)]
    documents = {
        f"d{number}": {"title": "w1 w2", "text": " ".join(draw.choices(words, k=draw.randint(100, 400)))}
        for number in range(1000)
    }

    @functools.cache
    def make(flags, collection):
        records = {docno: each | {"contents": each["text"]} for docno, each in documents.items()}
        return stock_index(records if collection == "JsonCollection" else documents, flags, collection)

    return make


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags, collection, needs_snapshot",
    [
        ("-storeRaw", "JsonCollection", False),
        ("-storeContents", "JsonCollection", False),
        ("-storeDocvectors", "JsonCollection", False),
        ("-storeRaw", "BeirFlatCollection", False),
        ("-storeRaw", "BeirMultifieldCollection", True),  # its raw text has the title, which is not indexed
        ("", "JsonCollection", True),
    ],
)
def test_lucene_search_and_a_small_rerank_wait_for_no_snapshot(large, flags, collection, needs_snapshot):
    path, topics = large(flags, collection), {"1": "w1 w5 w5 w7", "2": "w9 absent"}
    index = Index(path)
    first = index.search(topics, "lucene-qld", 10)
    assert not has_snapshot(path)
    models = ("dirichlet", "jm:lambda=0.7", "absolute", "exact-bm25", "lucene-qljm", "dirichlet:prior=length")
    alone = Index(path).score("w1", ["d0"])
    quick = [Index(path).rerank(topics, first, model) for model in models]
    assert has_snapshot(path) == needs_snapshot
    index.statistics()
    assert has_snapshot(path)
    assert index.score("w1", ["d0"]) == alone
    for model, run in zip(models, quick, strict=True):
        assert run.equals(index.rerank(topics, first, model))


def test_many_small_reranks_come_to_build_the_snapshot(large):
    path = large("-storeRaw -optimize", "JsonCollection")
    searcher = qlucene.Searcher(path, model="lucene-qld+rerank:dirichlet")
    first = repr(searcher.search("w1"))
    assert not has_snapshot(path)
    assert {repr(searcher.search("w1")) for _ in range(10)} == {first}
    assert has_snapshot(path)
