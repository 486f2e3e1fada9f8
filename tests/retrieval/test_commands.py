import io
from pathlib import Path

import pytest

import qlucene

SAMPLE = Path(qlucene.__file__).parent / "sample"
TOPICS = SAMPLE / "topics.tsv"


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return qlucene.build_index(SAMPLE / "corpus.jsonl", tmp_path_factory.mktemp("sample") / "index")


def written(run):
    text = io.StringIO()
    qlucene.write_run(run, text, run.attrs["model"])
    return text.getvalue()


def test_search_writes_the_apis_run_and_tells_the_rest_on_standard_error(command, index):
    flags = [
        "--model",
        "twostage+rm3",
        "--candidates",
        "all",
        "--prior",
        "length",
        "--score",
        "kl",
        "--threads",
        2,
    ]
    done = command("search", "--index", index, "--topics", TOPICS, "--show-query", *flags)
    model = "twostage:candidates=all,prior=length,score=kl+rm3"
    assert done.stdout == written(index.search(qlucene.read_topics(TOPICS), model))
    assert all(told in done.stderr for told in ("mu=auto is", "lambda=auto", "^0."))


def test_reranking_a_file_equals_reranking_in_the_search(command, index, tmp_path):
    common = ["--index", index, "--topics", TOPICS]
    qlucene.write_run(index.search(qlucene.read_topics(TOPICS), "qld"), tmp_path / "first.run", "first")
    from_file = command("rerank", *common, "--run", "first.run", "--model", "jm", "--depth", 5).stdout
    at_once = command("search", *common, "--model", "qld", "--rerank", "jm", "--hits", 5).stdout
    assert from_file and from_file.replace(" jm\n", " lucene-qld+rerank:jm\n") == at_once


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--topics", "absent.tsv"], "absent.tsv"),
        (["--query", "bees", "--model", "dirichelt"], "choose from"),
        ([], "--query"),
    ],
)
def test_a_fault_is_one_line_and_leaves_no_output(command, index, tmp_path, flags, cause):
    (line,) = command(
        "search", "--index", index, "--output", "out/run.txt", *flags, status=1
    ).stderr.splitlines()
    assert line.startswith("error: ") and cause in line
    assert not list(tmp_path.iterdir())
