"""`index --field`, and `+fields` on exact models and on Lucene's."""

import json
import math
from dataclasses import replace

import pytest

import qlucene
from qlucene import IndexOptions, QluceneError
from qlucene.report.rankings import topic_view
from scripts.public import dataset as public_dataset

PAPERS = {
    "split": {"title": "Something new", "text": "York is a city"},
    "titled": {"title": "New York", "text": "A large city"},
    "untitled": {"text": "New York is a city, as old York is"},
}
FIELDS = ("title", "text")


@pytest.fixture(scope="module")
def papers(index_records):
    return index_records(PAPERS, fields=FIELDS)


def tf_of(index, query, docno, model):
    rows = qlucene.explain(index, query, docno, model).rows
    return dict(zip(rows["term"], rows["tf"], strict=True))


def test_counts_and_lengths_are_weighted_sums(papers):
    lengths, cf = [2 * 3 + 2, 2 * 3 + 2, 5], 3 + 1 + 2
    expected = [
        math.log((tf + 2 * cf / sum(lengths)) / (dl + 2)) for tf, dl in zip([1, 3, 2], lengths, strict=True)
    ]
    assert papers.score("york", list(PAPERS), "dirichlet:mu=2+fields:title=3,text=1") == pytest.approx(
        expected
    )
    assert tf_of(papers, "york", "titled", "jm+fields:title=0.25,text=1") == {"york": 0.25}


@pytest.mark.parametrize("model", ["dirichlet", "dirichlet+sdm", "jm+rm3", "bm25"])
def test_other_models_search_the_joined_text_as_before(papers, index_records, model):
    assert papers.search("new york", model).equals(index_records(PAPERS).search("new york", model))


def test_no_window_spans_two_fields(papers):
    assert tf_of(papers, "new york", "split", "jm+sdm")["#1(new york)"] == 1
    apart = tf_of(papers, "new york", "split", "jm+fields:title=1,text=1+sdm")
    assert apart["#1(new york)"] == apart["#uw8(new york)"] == 0


def test_a_string_keeps_its_fields_and_can_be_tuned():
    model = qlucene.parse_model("jm+sdm+fields:Title=3,text=0.5")
    assert str(model) == "jm+fields:title=3,text=0.5+sdm"
    assert str(model.with_values({"fields.title": 2})) == "jm+fields:title=2,text=0.5+sdm"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("jm+fields", "weight above 0"),
        ("jm+fields:title=0", "weight above 0"),
        ("jm+fields:title=-1", "title must be a number"),
        ("jm+fields:title=nan", "title must be a number"),
        ("jm+fields:abstract=1", "no field 'abstract'.*--field abstract"),
        ("bm25+fields:id=1", "no field 'id'"),
    ],
)
def test_bad_fields_in_a_model_are_refused(papers, model, message):
    with pytest.raises(QluceneError, match=message):
        papers.search("york", model)


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ("titel", "no document has a word in the --field 'titel'"),
        ("id", "uses the name"),
        ("a,b", "one name"),
    ],
)
def test_bad_fields_in_an_index_are_refused(index_records, field, message):
    with pytest.raises(QluceneError, match=message):
        index_records(PAPERS, fields=(field,))


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("papers.csv", "id,Title,text\n1,otters,seals\n2,seals,otters\n"),
        (
            "papers.trec",
            "".join(
                f"<DOC><DOCNO>{n}</DOCNO><TITLE>{title}</TITLE><TEXT>{text}</TEXT></DOC>\n"
                for n, title, text in ((1, "otters", "seals"), (2, "seals", "otters"))
            ),
        ),
    ],
)
def test_fields_come_from_columns_and_tags(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    index = qlucene.build_index(tmp_path / name, tmp_path / "index", IndexOptions(fields=FIELDS))
    found = [
        index.search("otters", model)["docno"].tolist()
        for model in ("jm+fields:title=1", "jm+fields:text=1", "jm")
    ]
    assert found == [["1"], ["2"], ["1", "2"]]


def test_a_chinese_field_is_segmented_as_the_text_is(index_records):
    records = {"1": {"title": "信息检索", "text": "模型"}, "2": {"title": "模型", "text": "信息检索"}}
    index = index_records(records, {"language": "zh", "granularity": "character"}, fields=FIELDS)
    assert tf_of(index, "检索", "1", "jm+fields:title=2+sdm")["#1(检 索)"] == 2


@pytest.mark.parametrize("shards", [1, 2])
def test_anserinis_multifield_collection_has_its_text_in_contents(papers, tmp_path, shards):
    lines = (json.dumps({"_id": docno, "title": "", **record}) + "\n" for docno, record in PAPERS.items())
    (tmp_path / "corpus.jsonl").write_text("".join(lines))
    options = IndexOptions(collection="BeirMultifieldCollection", fields=("title",), shards=shards)
    index = qlucene.build_index(tmp_path / "corpus.jsonl", tmp_path / "index", options)
    for model in ("bm25+fields:title=2,{}=1", "jm+fields:title=2,{}=1+sdm"):
        run = index.search("something new york", model.format("contents"))
        assert run.equals(papers.search("something new york", model.format("text")))


def test_pyserinis_fields_argument(papers):
    searcher, run = (
        qlucene.Searcher(papers.paths[0]),
        papers.search("new york", "bm25+fields:title=2,contents=1"),
    )
    hits = searcher.search("new york", fields={"title": 2.0, "contents": 1.0})
    assert [hit.docid for hit in hits] == run["docno"].tolist()
    assert [hit.score for hit in hits] == pytest.approx(run["score"].tolist(), abs=1e-4)


def test_the_commands_take_pyserinis_flags(command, papers, tmp_path):
    building = ("index", "--input", papers.paths[0].with_name("documents.jsonl"), "--index", "index")
    command(*building, "--fields", "title", "text", "--threads", 1)
    printed = command("search", "--index", "index", "--query", "york", "--fields", "title=2", "text=1").stdout
    assert [line.split()[2] for line in printed.splitlines()] == papers.search(
        "york", "bm25+fields:title=2,text=1"
    )["docno"].tolist()
    qlucene.Index(tmp_path / "index").search("new york", "jm+fields:title=2,text=1+sdm")
    qlucene.build_index(
        building[2], tmp_path / "index", overwrite=True
    ).close()  # its derived data is no obstacle
    assert not list((tmp_path / "index").glob("qlucene-fields*"))


def test_an_experiment_builds_what_its_models_need(papers, tmp_path):
    (tmp_path / "topics.tsv").write_text("1\tnew york\n2\tlarge city\n")
    (tmp_path / "qrels.txt").write_text("1 0 titled 1\n2 0 titled 1\n")
    files = {"topics": tmp_path / "topics.tsv", "qrels": tmp_path / "qrels.txt"}
    dataset = qlucene.dataset_from_files(papers.paths[0].with_name("documents.jsonl"), **files)
    models = [
        "jm+fields:title=2.5,text=1+sdm",
        "jm+bigram",
        "qld+sdm",
        "bm25+fields:title=1,text=1+rm3",
        "bm25+fields:title=1",
    ]
    compared = qlucene.compare(dataset, models, ["RR"], setup=qlucene.Setup(indexes=tmp_path / "indexes"))
    (result,) = compared.results
    assert result.runs[models[0]].iloc[0]["docno"] == "titled"
    qlucene.save(compared, tmp_path / "saved", report=True)
    assert (tmp_path / "saved" / "report.html").is_file()
    view = topic_view(result, "RR")
    assert "#uw8(new york)" in view["topics"][0]["rankings"][0]["terms"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "published"), [("scifact", [0.6647, 0.9076, 0.9800]), ("nfcorpus", [0.3254, 0.2500, 0.3718])]
)
def test_anserinis_published_multifield_figures(collections, tmp_path, name, published):
    dataset = public_dataset(collections, name)
    index = qlucene.build_index(
        dataset.documents, tmp_path / "index", replace(dataset.options, fields=FIELDS)
    )
    run = index.search(dataset.topics, "lucene-bm25+fields:title=1,text=1", remove_query=True)
    found = qlucene.evaluate(run, dataset.qrels, ["nDCG@10", "R@100", "R@1000"])
    assert [round(value, 4) for value in found.values()] == published


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "field"), [("beir/scifact", "title"), ("cranfield", "T"), ("vaswani", "text")]
)
def test_fields_of_ir_datasets(ir_datasets_home, name, field):
    plain, apart = (next(qlucene.read_documents(f"irds:{name}", fields=fields)) for fields in ((), (field,)))
    assert plain.text == apart.text and apart.extra[field].strip()[:30] in plain.text and apart.extra[field]


def test_a_shard_may_lack_a_field(index_records):
    records = {"1": {"title": "new york", "text": "a city"}, "2": {"text": "new york"}}
    whole, sharded = (index_records(records, fields=FIELDS, shards=shards) for shards in (1, 2))
    for model in (
        "jm+fields:title=2+sdm",
        "mle+fields:title=2,text=1",
        "jm+fields:title=2+bigram",
        "qld+fields:title=1",
    ):
        assert sharded.search("new york", model).equals(whole.search("new york", model))
