"""Differences from Anserini that docs/pyserini.md lists."""

import qlucene
from qlucene import Analysis


def test_pretokenized_outranks_the_language_here_and_not_in_anserini(make_index, stock_index):
    documents = {"a": "Die Häuser"}
    ours = make_index(documents, language="de", pretokenized=True)
    theirs = qlucene.Index(stock_index(documents, "-language de -pretokenized"), Analysis(pretokenized=True))
    assert [len(ours.search(term, "bm25")) for term in ("Häuser", "haus")] == [1, 0]
    assert [len(theirs.search(term, "bm25")) for term in ("Häuser", "haus")] == [0, 1]
