import json

import pandas as pd
import pytest

import qlucene
from qlucene import Analysis, QluceneError
from qlucene.formats.datasets.loading import SAMPLE


@pytest.fixture
def search(cli, stock_sample):
    return lambda flags: cli(
        "search", "--index", stock_sample(), "--topics", SAMPLE / "topics.tsv", *flags.split()
    )


@pytest.mark.parametrize(
    "flags, model",
    [
        ("", "lucene-bm25"),
        ("--bm25 --threads 2 --batch-size 8 --remove-duplicates --topics-format default", "lucene-bm25"),
        ("--qld --mu 500", "lucene-qld:mu=500"),
        ("--bm25 --k1 1.2 --b=0.75 --batch 4", "lucene-bm25:k1=1.2,b=0.75"),
        ("--b 0", "lucene-bm25:b=0"),
        ("-qld -rm3", "lucene-qld+rm3"),
        ("--qld --rerank dirichlet", "lucene-qld+rerank:dirichlet"),
    ],
)
def test_flags_stand_for_a_model_string(search, flags, model):
    run = search(flags)
    assert run == search(f"--model {model}")
    assert run.split()[5] == model


@pytest.mark.parametrize(
    "flags, message",
    [
        ("--qld --model jm", "--model and --qld exclude"),
        ("--model bm25 --k1 1", "--model and --k1 exclude"),
        ("--model jm --rm3", "--model and --rm3 exclude"),
        ("--qld --bm25", "--qld and --bm25 exclude"),
        ("--qld --b 0.5", "--qld and --b exclude"),
        ("--mu 500", "--mu needs --qld"),
        ("--k1 -1 --b 0.5", "k1 must be"),
        ("--bm25 --rocchio", "support Pyserini's --rocchio: .*RM3"),
        ("--impact", "--impact"),
        ("--dismax", "--dismax"),
        ("--dismax.tiebreaker=0.1", "--dismax.tiebreaker"),
        ("--prcl lr svm", "--prcl"),
        ("--topics-format kilt", "--topics-format kilt"),
        ("--output-format kilt", "--output-format 'kilt'"),
    ],
)
def test_conflicts_and_unsupported_flags_are_refused_by_name(search, flags, message):
    with pytest.raises(QluceneError, match=message):
        search(flags)


@pytest.mark.parametrize("words", [["search"], ["rerank", "--run", "any"]])
def test_a_run_never_replaces_its_topics(cli, stock_sample, tmp_path, words):
    (topics := tmp_path / "topics.tsv").write_text("1\tbees\n")
    with pytest.raises(QluceneError, match="would replace the input"):
        cli(*words, "--index", stock_sample(), "--topics", topics, "--output", topics)
    assert topics.read_text() == "1\tbees\n"


def test_a_dash_is_standard_output(search):
    assert search("--hits 1 --output -") == search("--hits 1") != ""


def test_compare_holds_a_named_default_against_a_stock_index(cli, stock_sample):
    index = stock_sample("-storeRaw -stemmer none")
    parts = "--topics", SAMPLE / "topics.tsv", "--qrels", SAMPLE / "qrels.txt"
    with pytest.raises(QluceneError, match="was not indexed with --stemmer porter"):
        cli("compare", "--index", index, *parts, "--stemmer", "porter")


def test_a_value_is_never_taken_for_a_flag(cli, stock_index):
    index = stock_index({"a": "impact", "b": "hits"}, "-storeRaw")
    assert [
        cli("search", "--index", index, "--query", query).split()[2] for query in ("--impact", "-hits")
    ] == ["a", "b"]


def test_rm3_keeps_pyserinis_term_filter_outside_english(cli, make_index):
    index = make_index({"a": "信息检索", "b": "天气很好"}, language="zh")
    run = cli("search", "--index", index.paths[0], "--query", "检索", "--language", "zh", "--rm3")
    assert run.split()[5] == "lucene-bm25+rm3:filter=true"


def test_max_passage(cli, stock_index):
    passages = {"x#0": "cat dog", "x#1": "cat cat", "y#0": "cat cat dog", "z": "cat dog dog dog"}
    arguments = ("search", "--index", stock_index(passages, "-storeRaw"), "--query", "cat", "--max-passage")
    assert cli(*arguments, "--output-format", "msmarco") == "1\tx\t1\n1\ty\t2\n1\tz\t3\n"
    assert cli(*arguments, "--max-passage-hits", 2).split()[2::6] == ["x", "y"]
    assert cli(*arguments, "--max-passage-delimiter", "1", "--hits", 2).split()[2::6] == ["x#", "y#0"]


def test_max_passage_follows_rank_within_each_topic():
    rows = [("2", "a.p2", 1.0, 1), ("2", "a.p1.x", 3.0, 0), ("1", "a.p2", 5.0, 0), ("2", "b.p1", 0.5, 2)]
    run = pd.DataFrame(rows, columns=["qid", "docno", "score", "rank"])
    assert qlucene.max_passage(run, ".").values.tolist() == [
        ["2", "a", 3.0, 0],
        ["2", "b", 0.5, 1],
        ["1", "a", 5.0, 0],
    ]
    assert qlucene.max_passage(run.iloc[:0]).empty


def test_index_takes_anserinis_command_line(cli, stock_sample, texts, tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / "a.jsonl").write_text(
        "".join(json.dumps({"id": k, "contents": v}) + "\n" for k, v in texts.items())
    )
    flags = "-stemmer krovetz -keepStopwords"
    more = "-generator DefaultLuceneDocumentGenerator -threads 2 -storePositions -memoryBuffer 64 -quiet"
    cli(
        "index",
        "-collection",
        "JsonCollection",
        "-input",
        source,
        "-index",
        tmp_path / "i",
        *f"{flags} {more}".split(),
    )
    ours, theirs = qlucene.Index(tmp_path / "i"), qlucene.Index(stock_sample(flags))
    assert ours.analysis == Analysis(stemmer="krovetz", keep_stopwords=True)
    assert ours.statistics() == theirs.statistics()


@pytest.mark.parametrize("flag", ["--append", "-impact", "-bm25.accurate", "-shard.count", "-uniqueDocid"])
def test_index_refuses_by_name(cli, tmp_path, flag):
    with pytest.raises(QluceneError, match=f"support Pyserini's {flag}: "):
        cli("index", "--input", SAMPLE / "corpus.jsonl", "--index", tmp_path / "i", flag)
    assert not any(tmp_path.iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("flag, published", [("--bm25", 0.3648), ("--qld", 0.3629)])
def test_anserinis_published_rm3_figures(cli, public, collections, tmp_path, flag, published):
    cacm, run = collections / "cacm", tmp_path / "run.txt"
    places = ("--index", public("cacm")[0].paths[0], "--topics", cacm / "topics.cacm.txt", "--output", run)
    cli("search", *places, flag, "--rm3")
    (row,) = json.loads(
        cli("eval", "--qrels", cacm / "qrels.cacm.txt", run, "--measure", "AP", "--format", "json")
    )
    assert round(row["value"], 4) == published
