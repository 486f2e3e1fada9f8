"""Every document, topic and judgment of the public collections is accounted for."""

import json
from collections import Counter

import pandas as pd
import pytest

import qlucene
from qlucene.errors import QluceneError
from qlucene.formats.align import align_run
from qlucene.formats.datasets.loading import (
    checksum,
    dataset_from_description,
    dataset_from_files,
    load_dataset,
)
from qlucene.formats.documents import read_documents
from qlucene.formats.qrels import read_qrels
from qlucene.formats.topics import read_topics
from qlucene.settings import Reading

KEEP_FIRST = Reading(keep_first=True)


def texts(source):
    return {document.id: document.text for document in read_documents(source)}


def judgments(qrels):
    return sorted(qrels.itertuples(index=False))


@pytest.mark.parametrize(
    ("documents", "topics", "qrels", "counts"),
    [
        # documents, empty ones, topics, judged ones, judgments, judgments of absent documents
        ("cacm/cacm.tar.gz", "cacm/topics.cacm.txt", "cacm/qrels.cacm.txt", (3204, 0, 64, 52, 796, 55)),
        (
            "cranfield/cran.all.1400.gz",
            "cranfield/cran.qry",
            "cranfield/cranqrel",
            (1400, 2, 225, 225, 1837, 0),
        ),
        (*["cranfield/cran.tar.gz"] * 3, (1400, 2, 225, 225, 1837, 0)),
        ("cisi/CISI.ALL.gz", "cisi/CISI.QRY", "cisi/CISI.REL", (1460, 0, 112, 76, 3114, 0)),
        (*["cisi"] * 3, (1460, 0, 112, 76, 3114, 0)),
        ("vaswani/doc-text.trec.gz", "vaswani/query-text.trec", "vaswani/qrels", (11429, 0, 93, 93, 2083, 0)),
        (*["vaswani/original"] * 3, (11429, 0, 93, 93, 2083, 0)),
        ("scifact", "scifact/queries.jsonl", "scifact/qrels/test.tsv", (5183, 0, 1109, 300, 339, 0)),
        ("scifact", "scifact/queries.jsonl", "scifact/qrels/train.tsv", (5183, 0, 1109, 809, 919, 0)),
        (*["nfcorpus/nfcorpus.zip"] * 2, "nfcorpus/qrels/test.tsv", (3633, 0, 3237, 323, 12334, 0)),
        (*["nfcorpus/nfcorpus.zip"] * 2, "nfcorpus/qrels/dev.tsv", (3633, 0, 3237, 324, 11385, 0)),
        (*["arguana/arguana.zip"] * 3, (8674, 0, 1406, 1406, 1406, 5)),
        (*["cmrc2018/cmrc2018_dev.json.gz"] * 3, (848, 0, 3219, 3219, 3219, 0)),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                (
                    *["nfcorpus/nfcorpus.zip"] * 2,
                    "nfcorpus/qrels/train.tsv.gz",
                    (3633, 0, 3237, 2590, 110575, 0),
                ),
                ("acm-cr", "acm-cr/contexts.topics", "acm-cr/contexts.qrels", (106602, 0, 268, 268, 900, 15)),
                (
                    "acm-cr",
                    "acm-cr/sentences.topics",
                    "acm-cr/sentences.qrels",
                    (106602, 0, 552, 552, 978, 18),
                ),
            ]
        ),
    ],
)
def test_counts(collections, documents, topics, qrels, counts):
    found = texts(collections / documents)
    data = dataset_from_files(
        collections / documents, topics=collections / topics, qrels=collections / qrels, keep_first=True
    )
    assert counts == (
        len(found),
        sum(not text for text in found.values()),
        len(read_topics(collections / topics, reading=KEEP_FIRST)),
        len(data.topics),
        len(data.qrels),
        sum(docno not in found for docno in data.qrels["docno"]),
    )
    assert all(data.topics.values())


def test_cranfield_is_the_same_from_its_files_and_through_ir_datasets(collections, ir_datasets_home):
    folder = collections / "cranfield"
    native = dataset_from_files(
        folder / "cran.all.1400.gz", topics=folder / "cran.qry", qrels=folder / "cranqrel"
    )
    loaded = load_dataset("cranfield")
    documents = texts(native.documents)
    assert documents == texts(loaded.documents)
    assert native.topics == loaded.topics
    assert judgments(native.qrels) == judgments(loaded.qrels)
    assert Counter(native.qrels["label"]) == {4: 128, 3: 387, 2: 734, 1: 363, 0: 225}
    assert "application to turbulent separations" in documents["240"]
    assert "unity in low-speed flow" in documents["240"]
    assert "chapman" not in documents["240"]
    assert "coupled chemistry" in documents["576"] and "limit characteristics" in documents["576"]


def test_a_run_with_cranfields_printed_ids(collections):
    qrels = read_qrels(collections / "cranfield/cranqrel")
    printed = list(read_topics(collections / "cranfield/cran.qry"))
    for ids in (printed, [str(int(qid)) for qid in printed]):
        run = pd.DataFrame({"qid": ids, "docno": "1", "score": 1.0, "rank": 0})
        assert list(align_run(run[::-1], qrels)["qid"]) == [str(n) for n in range(225, 0, -1)]
        with pytest.raises(QluceneError, match="by position"):
            align_run(run[1:], qrels)


def test_cisi(collections):
    assert judgments(read_qrels(collections / "cisi/CISI.REL"))[0] == ("1", "1162", 1)
    query = read_topics(collections / "cisi/CISI.QRY")["58"]
    assert query.startswith("Directions in Library Networking Bibliographic control")
    assert query.endswith("this new environment.")
    assert texts(collections / "cisi")["1"].endswith("abroad.")  # and not with the citation numbers of .X


def test_vaswani_is_the_same_in_three_forms(collections, ir_datasets_home):
    folder = collections / "vaswani"
    assert texts(folder / "doc-text.trec.gz") == texts(folder / "original") == texts("vaswani")
    assert (
        read_topics(folder / "query-text.trec") == read_topics(folder / "original") == read_topics("vaswani")
    )
    rows = [judgments(read_qrels(source)) for source in (folder / "qrels", folder / "original", "vaswani")]
    assert rows[0] == rows[1] == rows[2]


def test_beir_is_the_same_from_a_folder_a_zip_and_an_id(collections, ir_datasets_home):
    first, *others = (
        load_dataset(source, split="dev")
        for source in (collections / "nfcorpus", collections / "nfcorpus/nfcorpus.zip", "beir/nfcorpus")
    )
    assert (first.name, len(first.topics), first.remove_query) == ("nfcorpus/dev", 324, True)
    for data in others:
        again = dataset_from_description(json.loads(json.dumps(data.description)))
        assert (again.name, again.options, again.remove_query) == (data.name, first.options, True)
        assert again.topics == first.topics
        assert judgments(again.qrels) == judgments(first.qrels)
        assert texts(again.documents) == texts(first.documents)


def test_an_id_that_lacks_a_part_or_is_misspelt(ir_datasets_home):
    with pytest.raises(QluceneError, match=r"no qrels under 'beir/scifact'; try .*beir/scifact/test"):
        load_dataset("beir/scifact")
    with pytest.raises(QluceneError, match="such as 'cranfield'"):
        load_dataset("cranfeild")


def test_a_folder_does_not_hide_the_id_of_its_name(ir_datasets_home, tmp_path, monkeypatch):
    expected = checksum("cranfield")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cranfield").mkdir()
    assert checksum(load_dataset("cranfield").documents) == expected != checksum("vaswani")


def test_cmrc_is_chinese_unless_told_otherwise(collections):
    path = collections / "cmrc2018/cmrc2018_dev.json.gz"
    data = load_dataset(path)
    assert (data.name, data.options.analysis.language) == ("cmrc2018_dev", "zh")
    assert ("DEV_0_QUERY_0", "DEV_0", 1) in judgments(data.qrels)
    assert load_dataset(path, language="en").options.analysis.language == "en"


def test_cacm(collections):
    folder = collections / "cacm"
    documents = texts(folder)
    assert sum("<" in text for text in documents.values()) == 10
    assert any("if 10^p < 2^q-1, then" in text for text in documents.values())
    padded = dataset_from_files(folder, topics=folder, qrels=folder, pad_docnos=4)
    assert len(padded.qrels) == 796 and set(padded.qrels["docno"]) <= documents.keys()


@pytest.mark.slow
def test_cacm_read_natively_has_the_words_that_anserini_finds(collections, tmp_path):
    statistics = qlucene.build_index(collections / "cacm/cacm.tar.gz", tmp_path / "index").statistics()
    assert [statistics[key] for key in ("documents", "tokens", "terms")] == [3204, 320_968, 14_363]


def test_acm_cr(collections, caplog):
    path = collections / "acm-cr/contexts.topics"
    with pytest.raises(QluceneError, match=r"contexts.topics, line \d+: topic id '340982510' is repeated"):
        read_topics(path)
    assert read_topics(path, ["desc"], KEEP_FIRST)["340982510"].startswith("Clusters of documents")
    assert "--topic-field desc" not in caplog.text
    read_topics(path, reading=KEEP_FIRST)
    assert "268 topics share 50 titles" in caplog.text


@pytest.mark.parametrize(
    ("name", "count", "qid", "title", "description"),
    [
        ("robust04", 250, "301", "International Organized Crime", "Identify organizations that"),
        ("adhoc.51-100", 50, "051", "Airbus Subsidies", "Document will discuss government"),
        ("web.201-250", 50, "201", "raspberry pi", "What is a raspberry pi?"),
    ],
)
def test_trec_topics(collections, name, count, qid, title, description):
    path = collections / f"formats/topics.{name}.txt"
    titles, descriptions = read_topics(path), read_topics(path, ["desc"])
    assert (len(titles), titles[qid]) == (count, title)
    assert descriptions[qid].startswith(description)
    for text in [*titles.values(), *descriptions.values()]:
        assert text and "<" not in text and not text.startswith(("Topic:", "Description:"))


def test_graded_qrels(collections):
    web, passages = (
        read_qrels(collections / f"formats/qrels.{n}.txt") for n in ("web.201-250", "dl19-passage")
    )
    assert (len(web), web["label"].min(), web["label"].max()) == (14474, -2, 4)
    assert (len(passages), set(passages["label"])) == (9260, {0, 1, 2, 3})
    assert read_topics(collections / "formats/topics.dl19-passage.txt").keys() == set(passages["qid"])


@pytest.mark.parametrize("lowest", [-1, 1])
def test_a_part_of_cranfields_judgments_is_not_read_the_wrong_way_round(collections, write, lowest):
    whole = read_qrels(path := collections / "cranfield/cranqrel")
    rows = [row for row in map(str.split, path.read_text().splitlines()) if int(row[2]) >= lowest]
    part = write("part", "".join(f"{q} 0 {d} {grade}\n" for q, d, grade in rows if int(q) <= 112))
    with pytest.raises(QluceneError, match="--qrels-format cranfield"):
        read_qrels(part)
    expected = whole[(whole["qid"].astype(int) <= 112) & (whole["label"] >= lowest)]
    assert judgments(read_qrels(part, "cranfield")) == judgments(expected)
    assert judgments(read_qrels(write("right.csv", expected.to_csv()))) == judgments(expected)


@pytest.mark.slow
def test_cranfields_bm25_run_scores_the_same_however_it_is_saved(collections, write, tmp_path):
    folder = collections / "cranfield"
    data = dataset_from_files(
        folder / "cran.all.1400.gz", topics=folder / "cran.qry", qrels=folder / "cranqrel"
    )
    run = qlucene.build_index(data.documents, tmp_path / "index").search(data.topics, "lucene-bm25", 1000)
    qlucene.write_run(run, tmp_path / "written", "t")
    swapped = qlucene.read_run(tmp_path / "written").assign(Q0="Q0", tag="t")[
        ["qid", "Q0", "docno", "score", "rank", "tag"]
    ]
    whole_scores = run.assign(score=1000 - run["rank"])[["qid", "docno", "score"]]
    for text in (swapped.to_csv(sep=" ", index=False), whole_scores.to_csv(), run.to_csv(), run.to_json()):
        found = qlucene.evaluate(write("run", text), write("qrels", data.qrels.to_csv()), "AP")
        assert round(found["AP"], 4) == 0.2878
    for table, index in [(swapped, False), (swapped.iloc[:, :5], False), (whole_scores, False), (run, True)]:
        with pytest.raises(QluceneError, match="--run-columns"):
            qlucene.read_run(write("run", table.to_csv(sep=" ", header=False, index=index)))
