import json

import pytest

import qlucene

pytestmark = pytest.mark.slow


def test_workers_score_word_order_and_fields_alike(cluster, texts, sample, tmp_path):
    records = ({"id": docno, "title": text[:20], "text": text[20:]} for docno, text in texts.items())
    (tmp_path / "documents.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
    options = qlucene.IndexOptions(fields=("title", "text"), store_positions=True, shards=3)
    remote = qlucene.build_index(
        tmp_path / "documents.jsonl", tmp_path / "index", options, client=cluster.client
    )
    local = qlucene.Index(tmp_path / "index")
    for model in (
        "jm+fields:title=0.3,text=1+sdm+rm3",
        "dirichlet+bigram",
        "qld+sdm",
        "bm25+fields:title=2,text=1",
    ):
        assert remote.search(sample.topics, model).equals(local.search(sample.topics, model))
