"""Tables of strings. That of words gives what Lucene's analyzer gives for the whole text."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import qlucene
from qlucene import Analysis
from qlucene.engine.strings import Strings
from qlucene.index import words

PIECES = [
    *"aZsS09_.,;:'\"-/@#*&+ \t\n\0\x1e\x1f\x7fé’\u0301中\u202f\ufeff\ud800😀þÿÞŸİΣก\u00a0\u200d\u3000",
    *"    ",
    "þÿ",
    "ÞŸ",
    "’s",
    "the",
    "The",
    "Running",
    "U.S.",
    "'s",
    "'S",
    "x" * 250,
]
ANALYSES = [
    {},
    {"stemmer": "krovetz"},
    {"stemmer": "none", "keep_stopwords": True},
    {"stopwords": ("running", "a.z")},
]


@pytest.fixture(scope="module", params=ANALYSES, ids=str)
def analyzer(request, make_index):
    return make_index({"d": "some text"}, **request.param).analyzer


@settings(max_examples=300)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=14).map("".join), max_size=6))
def test_any_text_gets_lucenes_own_tokens(analyzer, texts):
    assert isinstance(analyzer.quickest, words.WordTable)
    assert analyzer.tokens(texts) == analyzer.of_queries.tokens(texts)


def test_a_stored_table_spares_the_calls_into_java_and_follows_the_analysis(make_index, monkeypatch):
    monkeypatch.setattr(words, "LEAST_TOKENS", 1)
    (path,) = make_index({"d": "The dogs' owners, running in the U.S."}, stemmer="none").paths
    (table,) = path.glob("qlucene-words-*")
    index = qlucene.Index(path)
    monkeypatch.setattr(index.analyzer.of_queries, "terms", None)
    assert index.analyze("Running DOGS in the u.s.") == ["running", "dogs", "u.s"]
    assert qlucene.Index(path, Analysis(pretokenized=True)).analyze("The DOGS,") == ["The", "DOGS,"]

    (table / "lines").write_bytes((table / "lines").read_bytes().replace(b"owners", b"ownerz"))
    assert qlucene.Index(path).analyze("ownerz owners") == ["ownerz", "owners"]
    assert table in qlucene.remove_snapshots([path]) and not table.exists()


def test_ids_and_terms_come_back_whatever_they_hold():
    strings = ["", "a\0b", "é中", "x" * 100_000, *map(str, range(5000))]
    table = Strings.ended_by("\n", "\n".join([*strings, ""]))
    for numbers in (np.arange(len(strings)), np.arange(len(strings))[:1:-1], np.array([0]), np.empty(0)):
        assert table.decode(numbers) == [strings[number] for number in numbers]


def test_real_texts_get_lucenes_own_tokens(collections, make_index):
    topics = qlucene.read_topics(collections / "arguana" / "queries.jsonl.gz")
    sentences = [each for text in topics.values() for each in text.split(". ")]
    analyzer = make_index({"d": "some text"}).analyzer
    assert analyzer.tokens(sentences) == analyzer.of_queries.tokens(sentences)
