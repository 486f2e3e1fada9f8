import json

import pytest

from qlucene.errors import QluceneError
from qlucene.formats.datasets.loading import (
    checksum,
    dataset_from_description,
    dataset_from_files,
    load_dataset,
)
from qlucene.formats.documents import read_documents
from qlucene.settings import Analysis, IndexOptions

BEIR = {
    "corpus.jsonl": '{"_id": "d", "text": "cats"}\n',
    "queries.jsonl": '{"_id": "1", "text": "cats"}\n{"_id": "2", "text": "dogs"}\n',
    "qrels/test.tsv": "query-id\tcorpus-id\tscore\n1\td\t1\n",
    "qrels/dev.tsv": "query-id\tcorpus-id\tscore\n2\td\t1\n",
}
PARTS = 'documents = "corpus.jsonl"\ntopics = "queries.jsonl"\nqrels = "qrels/dev.tsv"\n'


def reloaded(data):
    again = dataset_from_description(json.loads(json.dumps(data.description)))
    assert again.qrels.equals(data.qrels)
    for name in (
        "name",
        "documents",
        "index",
        "topics",
        "measures",
        "options",
        "remove_query",
        "description",
    ):
        assert getattr(again, name) == getattr(data, name)
    return again


def test_the_sample_is_described_without_its_path():
    data = reloaded(load_dataset("sample"))
    assert data.description == {"dataset": "sample"}
    assert set(data.qrels["docno"]) <= {document.id for document in read_documents(data.documents)}


@pytest.mark.parametrize(("name", "within"), [("pets", ""), ("pets.zip", ""), ("pets.tar.gz", "pets/")])
def test_beir(write, name, within):
    path = write(name, {within + member: text for member, text in BEIR.items()})
    test, dev = reloaded(load_dataset(path)), reloaded(load_dataset(path, split="dev", remove_query=False))
    assert (test.name, test.topics, test.drops_copies) == ("pets", {"1": "cats"}, True)
    assert (dev.name, dev.topics, dev.drops_copies) == ("pets/dev", {"2": "dogs"}, False)
    assert [document.id for document in read_documents(test.documents)] == ["d"]
    assert all(file.is_file() for file in test.files)
    with pytest.raises(QluceneError, match="choose from: dev, test"):
        load_dataset(path, split="train")


def test_toml(write, saved):
    text = (
        PARTS + 'measures = ["AP"]\n[options]\nstemmer = "none"\nstopwords = "stop.txt"\nstore-raw = true\n'
    )
    folder = write("pets", {**BEIR, "stop.txt": "the\n", "mine.toml": saved(text)})
    data = load_dataset(folder / "mine.toml", options=IndexOptions(Analysis(stemmer="krovetz")))
    assert (data.name, data.topics, data.measures) == ("mine", {"2": "dogs"}, ("AP",))
    assert data.options == IndexOptions(Analysis(stemmer="krovetz", stopwords=("the",)), store_raw=True)
    assert {file.name for file in data.files} == {
        "mine.toml",
        "stop.txt",
        "corpus.jsonl",
        "queries.jsonl",
        "dev.tsv",
    }
    reloaded(data)


def test_toml_names_the_encoding_of_its_word_lists(write):
    folder = write("pets", {**BEIR, "a.toml": PARTS + 'stopwords = "stop"\nlist_encoding = "utf-16"\n'})
    (folder / "stop").write_text("été\n", encoding="utf-16")
    assert load_dataset(folder / "a.toml").options.analysis.stopwords == ("été",)


def test_toml_builds_on_another_dataset(write):
    folder = write("pets", {**BEIR, "a.toml": 'dataset = "."\nsplit = "dev"\nindex = "indexes/pets"\n'})
    data = reloaded(load_dataset(folder / "a.toml"))
    assert (data.documents, data.index, data.topics) == (None, str(folder / "indexes/pets"), {"2": "dogs"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PARTS + 'langauge = "zh"', r"a\.toml: unknown key 'langauge'; choose from: .*language"),
        (PARTS + 'keep_first = "no"', r"a\.toml: keep_first must be true or false"),
        (PARTS + 'language = "xx"', r"a\.toml: unknown language"),
        (PARTS + 'split = "dev"', "no splits"),
        (PARTS + 'index = "i"', "not both"),
        (PARTS + "oops", r"a\.toml: .*line 4|end of document"),
        ('documents = "corpus.jsonl"', "needs documents or an index, topics, and qrels"),
        ('topics = "gone.tsv"', r"topics: no such file.*gone\.tsv"),
    ],
)
def test_toml_errors(write, text, message):
    with pytest.raises(QluceneError, match=message):
        load_dataset(write("pets", {**BEIR, "a.toml": text}) / "a.toml")


def test_squad(write):
    questions = [{"id": "q", "question": "猫吃什么"}, {"id": "x", "question": "狗呢", "is_impossible": True}]
    squad = {"data": [{"title": "猫", "paragraphs": [{"context": "猫吃鱼", "qas": questions}]}]}
    data = reloaded(load_dataset(write("pets.json", json.dumps(squad))))
    assert (data.topics, data.options.analysis.language) == ({"q": "猫吃什么"}, "zh")
    assert data.qrels.to_numpy().tolist() == [["q", "0-0", 1]]


@pytest.mark.parametrize(
    ("query", "language"), [("信息 retrieval", "zh"), ("情報の検索", "ja"), ("café", "en")]
)
def test_the_language_follows_the_script_unless_it_is_given(write, query, language):
    files = {
        "documents": write("d.tsv", "d\tx"),
        "topics": write("t", f"1\t{query}"),
        "qrels": write("q", "1 0 d 1"),
    }
    assert dataset_from_files(**files).options.analysis.language == language
    assert dataset_from_files(**files, options=IndexOptions(Analysis("de"))).options.analysis.language == "de"


def test_ir_datasets_gives_the_language_and_its_faults_become_ours(write, monkeypatch):
    import ir_datasets
    from ir_datasets.formats import TrecQrels, TsvDocs, TsvQueries
    from ir_datasets.util import LocalDownload, Registry

    files = {"docs": "d\tKatzen\nno tab\n", "queries": "1\tKatze\n", "qrels": "1 0 d 1\n"}
    docs, queries, qrels = (LocalDownload(write(name, text)) for name, text in files.items())
    monkeypatch.setattr(ir_datasets, "registry", Registry())
    parts = TsvDocs(docs, lang="de"), TsvQueries(queries), TrecQrels(qrels, {})
    ir_datasets.registry.register("tiere", ir_datasets.Dataset(*parts))
    data = reloaded(load_dataset("tiere"))
    assert (data.topics, data.options.analysis.language, data.remove_query) == ({"1": "Katze"}, "de", False)
    with pytest.raises(QluceneError, match="ir_datasets could not load the docs of tiere"):
        list(read_documents(data.documents))


def test_a_file_of_documents_is_no_dataset(write):
    with pytest.raises(QluceneError, match="--input, --topics and --qrels"):
        load_dataset(write("corpus.jsonl", BEIR["corpus.jsonl"]))


def test_checksums_follow_content_and_the_names_that_are_ids(write):
    assert checksum(write("a", "same")) == checksum(write("b", "same")) != checksum(write("c", "sane"))
    folders = [{"1": "x", "2": "y"}, {"1": "x", "2": "y"}, {"1": "x", "3": "y"}, {"1": "xy", "2": ""}]
    first, copy, *others = (checksum(write(f"folder{n}", files)) for n, files in enumerate(folders))
    assert first == copy and first not in others
