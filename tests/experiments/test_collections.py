"""The public collections through `compare`, with every document, topic and judgment accounted for."""

import json
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ACM = "--input acm-cr/corpus.jsonl.gz --topic-field desc --keep-first --hits 10"
NATIVE = {
    "cacm": "--input cacm/cacm.tar.gz --topics cacm/topics.cacm.txt --qrels cacm/qrels.cacm.txt",
    "cranfield": "--input cranfield/cran.all.1400.gz --topics cranfield/cran.qry --qrels cranfield/cranqrel",
    "cisi": "--input cisi/CISI.ALL.gz --topics cisi/CISI.QRY --qrels cisi/CISI.REL",
    "vaswani": "--input vaswani/doc-text.trec.gz --topics vaswani/query-text.trec --qrels vaswani/qrels",
    "scifact": "scifact/",
    "nfcorpus": "nfcorpus/nfcorpus.zip",
    "arguana": "arguana/ --hits 10",
    "cmrc2018": "cmrc2018/cmrc2018_dev.json.gz --hits 10",
    "acm-cr": f"{ACM} --topics acm-cr/sentences.topics --qrels acm-cr/sentences.qrels",
}
# Documents, judged topics, judgments, those of absent documents, and topics left with nothing to find, as the
# collections' README has them; then a floor for nDCG@10 that a wrong join of topics or ids would not reach.
EXPECTED = {
    "cacm": (3204, 52, 796, 55, 0, 0.4),
    "cranfield": (1400, 225, 1837, 0, 0, 0.3),
    "cisi": (1460, 76, 3114, 0, 0, 0.3),
    "vaswani": (11429, 93, 2083, 0, 0, 0.4),
    "scifact": (5183, 300, 339, 0, 0, 0.6),
    "nfcorpus": (3633, 323, 12334, 0, 0, 0.3),
    "arguana": (8674, 1406, 1406, 5, 5, 0.35),
    "cmrc2018": (848, 3219, 3219, 0, 0, 0.95),
    "acm-cr": (106602, 552, 978, 18, 11, 0.1),
}
COUNTS = ("documents", "judged_topics", "judgments", "unindexed_judgments", "hopeless_topics")


def arguments(collections, name):
    return [collections / word if "/" in word else word for word in NATIVE[name].split()]


@pytest.mark.parametrize("name", NATIVE)
def test_native_files(cli, collections, name):
    line = "compare --model exact-bm25 -m nDCG@10 --output out --format json"
    (record,) = cli(line, *arguments(collections, name))
    counts = json.loads(Path("out/manifest.json").read_text())["collections"][0]["counts"]
    *expected, floor = EXPECTED[name]
    assert [counts[key] for key in COUNTS] == expected
    assert counts["missing_topics"] == 0
    assert counts["empty_documents"] == 2 or name != "cranfield"
    assert record["value"] > floor


def test_ir_datasets_gives_the_scores_of_the_native_files(cli, collections, ir_datasets_home):
    line = "compare --model bm25 --model dirichlet --format json"
    records = cli(line, "cranfield", "vaswani", "beir/scifact/test")
    for name, known_as in {
        "cranfield": "cranfield",
        "vaswani": "vaswani",
        "scifact": "beir/scifact/test",
    }.items():
        native = [record["value"] for record in cli(line, *arguments(collections, name))]
        assert [record["value"] for record in records if record["collection"] == known_as] == pytest.approx(
            native, abs=1e-12
        )


def test_a_beir_split_validates_by_name(cli, collections, ir_datasets_home):
    line = "tune --grid mu=50,2000 --validation dev -m nDCG@10 --format json"
    assert cli(line, collections / "nfcorpus/nfcorpus.zip") == cli(line, "beir/nfcorpus/test")
