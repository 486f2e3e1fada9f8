"""Documents, topics and judgments that are in memory give what their files give."""

import collections
import json

import numpy as np
import pandas as pd
import pytest

import qlucene
from qlucene import QluceneError
from qlucene.formats.datasets.loading import SAMPLE

TEXTS = {"7": "Bees make honey", "8": "", "9": "Running bears"}
FRAME = pd.DataFrame({"docno": [7, 8, 9], "text": ["Bees make honey", np.nan, "Running bears"]})
Row = collections.namedtuple("Row", "doc_id text")
FORMS = {
    "frame": lambda: FRAME,
    "named index": lambda: FRAME.set_index("docno"),
    "nullable": lambda: FRAME.convert_dtypes(),
    "frame of pairs": lambda: pd.DataFrame(TEXTS.items()),
    "series": lambda: FRAME.set_index("docno")["text"],
    "records": lambda: FRAME.to_dict("records"),
    "dict": lambda: TEXTS,
    "beir": lambda: {docno: {"title": "", "text": text} for docno, text in TEXTS.items()},
    "generator": lambda: ({"id": np.int64(docno), "contents": text} for docno, text in TEXTS.items()),
    "pairs": lambda: enumerate(TEXTS.values(), 7),
    "named tuples": lambda: [Row(*pair) for pair in TEXTS.items()],
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_documents(form):
    assert {each.id: each.text for each in qlucene.read_documents(FORMS[form]())} == TEXTS


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        (["Bees make honey", "Bears eat it"], "texts need ids"),
        ({"id": "a", "text": "one record"}, "looks like a field"),
        (FRAME.to_dict("list"), "looks like a field"),
        (FRAME[["text"]], "no id"),
        (FRAME[["docno", "text", "text"]], "two columns"),
        (FRAME.assign(docno=[1, None, 3]), "record 2: the id is empty"),
        ([("a", "x"), ("a", "y")], "record 2: document id 'a' is repeated"),
        ([("a", "x", "y")], "expected a dict or an"),
        ([("a", b"bytes")], "expected text"),
        ([("a", "\ud800")], "half a character"),
        (iter([]), "no documents"),
        (3, "documents are files"),
    ],
)
def test_unclear_documents_are_refused(documents, message, tmp_path):
    with pytest.raises(QluceneError, match=message):
        qlucene.build_index(documents, tmp_path / "index")
    assert not list(tmp_path.iterdir())


def test_options_as_keywords_and_hits_with_text(tmp_path):
    (tmp_path / "stop.txt").write_text("honey\n")
    index = qlucene.build_index(FRAME, tmp_path / "index", stemmer="none", stopwords=tmp_path / "stop.txt")
    assert index.analyze("Running honey") == ["running"]
    assert index.search("bees running", text=True).set_index("docno")["text"].to_dict() == {
        docno: text for docno, text in TEXTS.items() if text
    }
    with pytest.raises(QluceneError, match="unknown index option 'stemer'"):
        qlucene.build_index(FRAME, tmp_path / "other", stemer="none")
    with pytest.raises(QluceneError, match="stores no text"):
        qlucene.build_index(FRAME, tmp_path / "bare", store_text=False).search("bees", text=True)


def test_a_comparison_in_memory_equals_that_of_the_files_and_repeats(here):
    sample, models = qlucene.load_dataset("sample"), ["bm25", "jm"]
    records = list(map(json.loads, (SAMPLE / "corpus.jsonl").read_text().splitlines()))
    parts = {"topics": pd.DataFrame(sample.topics.items(), columns=["qid", "query"]), "qrels": sample.qrels}
    expected, found = qlucene.compare(sample, models), qlucene.compare(iter(records), models, **parts)
    assert found.summary.drop(columns="collection").equals(expected.summary.drop(columns="collection"))
    index = found.results[0].collection.index
    again = qlucene.compare(pd.DataFrame(records), models, **parts)
    assert again.results[0].collection.index.paths == index.paths
    assert qlucene.compare(index, models, **parts).summary["value"].equals(found.summary["value"])
    qlucene.repeat(qlucene.save(found, "first", report=False), "second")
    with pytest.raises(QluceneError, match="give topics and qrels too"):
        qlucene.compare(pd.DataFrame(records))


def test_results_show_as_their_tables(here):
    sample = qlucene.load_dataset("sample", name="<b>$x$")
    comparison = qlucene.compare(sample, ["bm25", "jm"], "AP")
    result = comparison.results[0]
    assert "&lt;b&gt;$x$" in comparison._repr_html_()
    explanation = qlucene.explain(result.collection.index, "honey bees", result.runs["jm"]["docno"][0])
    tuning = qlucene.tune(sample, "jm", qlucene.TuningPlan({"lambda": [0.1, 0.5]}))
    value = result.scores.summary["value"][0]
    for shown, number in (
        (comparison, value),
        (result.scores, value),
        (tuning, tuning.held_out),
        (explanation, 0),
    ):
        assert "<table>" in shown._repr_html_()
        assert not number or f"{number:.4f}" in str(shown)
