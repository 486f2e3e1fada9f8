import functools
import json
import logging

import pytest
from typer.testing import CliRunner

import qlucene
from qlucene.cli import app
from qlucene.formats.datasets.loading import SAMPLE
from qlucene.jvm.runtime import java_class


@pytest.fixture(scope="session")
def texts():
    return {document.id: document.text for document in qlucene.read_documents(SAMPLE / "corpus.jsonl")}


@pytest.fixture(scope="session")
def stock_index(tmp_path_factory):
    """Index documents with Anserini's own command line: a dict of id to text, or to the keys of a record."""

    def make(documents, flags="", collection="JsonCollection"):
        source, index = tmp_path_factory.mktemp("source"), tmp_path_factory.mktemp("stock")
        records = (
            dict.fromkeys(("id", "_id", "docid"), docno) | each
            if isinstance(each, dict)
            else {"id": docno, "contents": each}
            for docno, each in documents.items()
        )
        (source / "documents.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records))
        places = ["-collection", collection, "-input", str(source), "-index", str(index)]
        java_class("io.anserini.index.IndexCollection").main(
            [*places, "-threads", "1", "-quiet", *flags.split()]
        )
        return index

    return make


@pytest.fixture(scope="session")
def stock_sample(stock_index, texts):
    """The sample collection as Anserini indexes it with these flags."""
    return functools.cache(lambda flags="-storeRaw -storeDocvectors": stock_index(texts, flags))


@pytest.fixture
def notes(caplog):
    caplog.set_level(logging.INFO, "qlucene")
    return caplog


@pytest.fixture
def cli():
    """Run `qlucene` in this process, and return what it prints."""

    def run(*arguments):
        done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return run
