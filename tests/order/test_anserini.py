"""On Lucene's models, +sdm and +fields give the hits of Anserini's own searcher, which Pyserini wraps."""

import pytest

import qlucene
from qlucene.jvm.runtime import in_java, java_class

SAMPLE = qlucene.load_dataset("sample")


@pytest.fixture(scope="module")
def index(index_records):
    documents = qlucene.read_documents(SAMPLE.documents)
    records = {
        each.id: {"contents": each.text, "title": " ".join(each.text.split()[:4])} for each in documents
    }
    return index_records(records, fields=("title",), store_positions=True, store_docvectors=True)


@pytest.mark.parametrize("feedback", ["", "+rm3"])
@pytest.mark.parametrize("addition", ["+sdm:ordered=0.2,unordered=0.1", "+fields:title=2.3,contents=1"])
@pytest.mark.parametrize("model", ["bm25", "qld"])
def test_the_hits_are_anserinis(index, model, addition, feedback):
    run = index.search(SAMPLE.topics, model + addition + feedback, 20)
    with in_java("searching"):
        searcher, weights = (
            java_class("io.anserini.search.SimpleSearcher")(str(index.paths[0])),
            java_class("java.util.HashMap")(),
        )
        searcher.set_bm25(0.9, 0.4) if model == "bm25" else searcher.set_qld(1000)
        if feedback:
            searcher.set_rm3()
        for field, weight in {"title": 2.3, "contents": 1}.items():
            weights.put(field, java_class("java.lang.Float")(float(weight)))
        sdm = java_class("io.anserini.search.query.SdmQueryGenerator")(0.7, 0.2, 0.1)
        for qid, text in SAMPLE.topics.items():
            hits = (
                searcher.search(sdm, text, 20)
                if "sdm" in addition
                else searcher.search_fields(text, weights, 20)
            )
            ours = run[run["qid"] == qid]
            assert [hit.docid for hit in hits] == ours["docno"].tolist()
            assert [hit.score for hit in hits] == pytest.approx(ours["score"].tolist(), abs=1e-4)
        searcher.close()
