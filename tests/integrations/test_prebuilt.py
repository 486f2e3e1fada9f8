"""Pyserini's indexes, topics and qrels by name. No test opens an address beyond this machine."""

import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

import qlucene
from qlucene import Analysis, QluceneError
from qlucene.formats.datasets import prebuilt
from qlucene.formats.datasets.loading import SAMPLE
from qlucene.jvm import catalogue

pytestmark = pytest.mark.slow

MD5 = "0" * 32


@pytest.mark.parametrize(
    "name", ["msmarco-v1-passage", "beir-v1.0.0-scifact.flat", "robust04", "miracl-v1.0-zh"]
)
def test_a_folder_comes_before_a_name(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert prebuilt.index_name(name) == name
    assert prebuilt.index_name(Path(name)) is prebuilt.index_name(f"./{name}") is None
    Path(name).mkdir()
    assert prebuilt.index_name(name) is None
    assert prebuilt.index_name(f"pyserini:{name}") == name


@pytest.mark.parametrize(
    "path", ["indexes/cacn", "cacn", "topics.txt", "qrels", "dl19-passage.tsv", "dl19/topics"]
)
def test_a_mistyped_path_never_reaches_the_catalogue(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(catalogue, "_fetching", pytest.fail)
    for read in (qlucene.Index, qlucene.Searcher, qlucene.read_topics, qlucene.read_qrels):
        with pytest.raises(QluceneError, match=r"does not exist|no such file"):
            read(path)


@pytest.mark.parametrize(
    "folder, language",
    [
        (f"lucene-inverted.msmarco-v1-passage.20221004.252b5e.{MD5}", "en"),
        (f"lucene-inverted.mrtydi-v1.1-te.20220928.b5ecc5.{MD5}", "te"),
        (f"lucene-index.ciral-v1.0-ha.20230721.e850ea.{MD5}", "ha"),
        (f"lucene-index.ciral-v1.0-ha-en.20240212.2154e7.{MD5}", "en"),
        (f"lucene-index.zhwiki-20181201-paragraphs.{MD5}", "zh"),
        ("lucene-index.miracl-v1.0-de", None),
    ],
)
def test_a_cached_folder_names_its_language(folder, language):
    assert prebuilt.cached_language(Path(folder)) == language


def test_a_prebuilt_index_gets_its_language_without_stored_text(stock_index, tmp_path):
    built = stock_index({"a": "Die Häuser", "b": "Der Garten"}, "-language de")
    path = shutil.copytree(built, tmp_path / f"lucene-index.miracl-v1.0-de.20221004.2b2856.{MD5}")
    assert [hit.docid for hit in qlucene.Searcher(path).search("Haus")] == ["a"]
    with pytest.raises(QluceneError, match="fits --language de"):
        qlucene.Index(path, Analysis()).search("Haus")


@pytest.fixture
def hosts(tmp_path):
    """A folder served on loopback, its address, and the requests that it has had."""
    (folder := tmp_path / "served").mkdir()
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path):  # one listing of each kind serves for all of Pyserini's
            return super().translate_path(re.sub(r".*-(?=(inverted|impact)\.json)|.*/", "/", path))

        def log_message(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield folder, f"http://127.0.0.1:{server.server_port}/", requests
        server.shutdown()


def test_commands_take_names(hosts, stock_index, stock_sample, cli, tmp_path):
    served, address, requests = hosts

    def entry(name, index, **changes):
        archive = served / f"lucene-index.{name}.tar.gz"
        with tarfile.open(archive, "w:gz") as packed:
            packed.add(index, f"lucene-index.{name}")
        content = archive.read_bytes()
        described = {
            "name": name,
            "description": "",
            "filename": archive.name,
            "urls": [address + archive.name],
        }
        return described | {"md5": hashlib.md5(content).hexdigest(), "size": len(content)} | changes

    german = stock_index({"a": "Die Häuser", "b": "Der Garten"}, "-language de")
    listings = {
        "inverted.json": [
            entry("msmarco-v1-passage", stock_sample()),
            entry("miracl-v1.0-de", german),
            entry("cacm", german, md5=MD5),
            entry("nyt", german, urls=[address + "gone.tar.gz"]),
        ],
        "impact.json": [
            entry(name, german) for name in ("msmarco-v1-passage.unicoil", "msmarco-v2-passage.unicoil-0shot")
        ],
        "topics.json": {
            "dl19-passage": {
                "path": "topics.dl19-passage.txt",
                "reader_class": "io.anserini.search.topicreader.TsvIntTopicReader",
            }
        },
        "qrels.json": {"dl19-passage": "qrels.dl19-passage.txt", "dl19-doc": "qrels.dl19-doc.txt"},
        "topics-aliases.json": {},
        "qrels-aliases.json": {},
    }
    for name, listing in listings.items():
        (served / name).write_text(json.dumps(listing))
    shutil.copyfile(SAMPLE / "topics.tsv", served / "topics.dl19-passage.txt")
    shutil.copyfile(SAMPLE / "qrels.txt", served / "qrels.dl19-passage.txt")

    named = "--index msmarco-v1-passage --topics dl19-passage"
    judged = "--qrels dl19-passage --measure AP --format json"
    commands = [
        f"search {named} --bm25 --output run.txt",
        f"search {named} --model bm25 --hits 1",
        f"eval {judged} run.txt",
        f"compare {named} {judged} --model bm25:k1=0.82,b=0.68 --output out",
        f"rerank {named} --run run.txt --depth 1",
        "search --index miracl-v1.0-de --query Haus",
        "search --index cacm --query a",
        "search --index nyt --query a",
        "search --index msmarco-v1-pasage --query a",
        "search --index msmarco-v1-passage --topics dl19-pasage",
        "eval --qrels dl19-pasage run.txt",
        "eval --qrels dl19-doc run.txt",
    ]
    java_proxy = f"-Dhttps.proxyHost=127.0.0.1 -Dhttps.proxyPort={urlsplit(address).port}"  # which refuses
    environment = {
        "PYSERINI_CACHE": str(tmp_path / ".cache/pyserini"),
        "JAVA_TOOL_OPTIONS": f"-Duser.home={tmp_path} {java_proxy}",
        "no_proxy": "*",
    }
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("by_name.py"), address, *commands],
        cwd=tmp_path,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    nothing, plain, evaluated, compared, reranked, in_german, rest = done.stdout.split("[0]\n")
    by_path = ("search", "--index", stock_sample(), "--topics", SAMPLE / "topics.tsv")
    assert nothing == ""
    assert (tmp_path / "run.txt").read_text() == cli(*by_path, "--k1", 0.82, "--b", 0.68)
    assert plain == cli(*by_path, "--hits", 1)
    assert json.loads(evaluated)[0]["value"] == json.loads(compared)[0]["value"] > 0
    assert reranked.split()[5] == "dirichlet"
    assert in_german.split()[2] == "a"
    damaged, gone, misspelt, no_topics, no_qrels, not_served, searcher_model = rest.splitlines()
    assert "could not fetch the index 'cacm'" in damaged and "checksum" in damaged
    assert "could not fetch the index 'nyt'" in gone
    assert "try 'msmarco-v1-passage'" in misspelt
    assert "the topics 'dl19-pasage'" in no_topics and "the qrels 'dl19-pasage'" in no_qrels
    assert searcher_model == "lucene-bm25"
    assert "could not fetch the qrels 'dl19-doc'" in not_served and "404" in not_served
    assert not list(tmp_path.glob(".cache/**/*dl19-doc*"))
    eval_repository = "/raw.githubusercontent.com/castorini/eval/[0-9a-f]{40}"
    for fetched_once in (
        ".*/lucene-index.msmarco-v1-passage.tar.gz",
        f"{eval_repository}/topics/topics.dl19-passage.txt",
        f"{eval_repository}/qrels/qrels.dl19-passage.txt",
    ):
        assert sum(bool(re.fullmatch(fetched_once, path)) for path in requests) == 1
