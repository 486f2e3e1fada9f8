import functools
import gzip
import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import qlucene
from qlucene.formats.datasets.loading import SAMPLE
from scripts.public import dataset as public_dataset

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QLUCENE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def collections():
    """The folder of public test collections; tests that need it skip where it is missing."""
    beside = Path(__file__).resolve().parents[2] / "shared" / "collections"
    folder = Path(os.environ.get("QLUCENE_COLLECTIONS", beside))
    if not folder.is_dir():
        pytest.skip("the public collections are not here; set QLUCENE_COLLECTIONS")
    return folder


@pytest.fixture(scope="session", autouse=True)
def private_ir_datasets(tmp_path_factory):
    """ir_datasets reads its home once, on import, so it is set before any test runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IR_DATASETS_HOME", str(home := tmp_path_factory.mktemp("ir_datasets")))
        yield home


@pytest.fixture(scope="session")
def ir_datasets_home(private_ir_datasets, collections):
    """Local files for `cranfield`, `vaswani`, `beir/scifact/*`, `beir/nfcorpus/*` and `beir/arguana`."""
    home = private_ir_datasets
    for folder in ("cranfield", "vaswani", "beir/scifact", "beir/nfcorpus", "beir/arguana"):
        (home / folder).mkdir(parents=True, exist_ok=True)
    for source, target in {
        "cranfield/cran.tar.gz": "cranfield/cran.tar.gz",
        "nfcorpus/nfcorpus.zip": "beir/nfcorpus/source.zip",
        "arguana/arguana.zip": "beir/arguana/source.zip",
        "vaswani/original/query-text": "vaswani/queries.txt",
        "vaswani/original/rlv-ass": "vaswani/qrels.txt",
    }.items():
        shutil.copyfile(collections / source, home / target)
    vaswani, scifact = collections / "vaswani/original/doc-text.gz", collections / "scifact"
    (home / "vaswani/docs.txt").write_bytes(gzip.decompress(vaswani.read_bytes()))
    with zipfile.ZipFile(home / "beir/scifact/source.zip", "w") as archive:
        archive.writestr("scifact/corpus.jsonl", gzip.decompress((scifact / "corpus.jsonl.gz").read_bytes()))
        for name in ("queries.jsonl", "qrels/test.tsv", "qrels/train.tsv"):
            archive.write(scifact / name, f"scifact/{name}")
    return home


@pytest.fixture(scope="session")
def make_index(tmp_path_factory):
    """Index a dict of id to text. Keys other than `shards` and `options` are those of `Analysis`."""

    def make(documents, shards=1, options=None, **analysis):
        folder = tmp_path_factory.mktemp("index")
        lines = (json.dumps({"id": docno, "contents": text}) + "\n" for docno, text in documents.items())
        (folder / "documents.jsonl").write_text("".join(lines))
        options = options or qlucene.IndexOptions(qlucene.Analysis(**analysis), shards=shards)
        return qlucene.build_index(folder / "documents.jsonl", folder / "index", options)

    return make


@pytest.fixture(scope="session")
def index(tmp_path_factory):
    return qlucene.build_index(SAMPLE / "corpus.jsonl", tmp_path_factory.mktemp("sample") / "index")


@pytest.fixture(scope="session")
def topics():
    return qlucene.read_topics(SAMPLE / "topics.tsv")


@pytest.fixture(scope="session")
def public(collections, tmp_path_factory):
    """`index, dataset = public("cacm")`, for the names in scripts/public.py; each is indexed once."""
    folder = tmp_path_factory.mktemp("public")

    @functools.cache
    def load(name):
        dataset = public_dataset(collections, name)
        return qlucene.build_index(dataset.documents, folder / name, dataset.options), dataset

    return load


@pytest.fixture
def command(tmp_path):
    """Run `qlucene` in a process of its own, in `tmp_path`."""

    def run(*arguments, status=0, **options):
        done = subprocess.run(
            [sys.executable, "-m", "qlucene", *map(str, arguments)],
            cwd=tmp_path,
            capture_output=True,
            encoding="utf-8",
            **options,
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


def pytest_terminal_summary(terminalreporter):
    if os.environ.get("QLUCENE_NO_SKIPS") and terminalreporter.stats.get("skipped"):
        pytest.exit("QLUCENE_NO_SKIPS is set, and tests were skipped", returncode=1)
