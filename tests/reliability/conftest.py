import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from textwrap import dedent

import numpy as np
import orjson
import pytest

import qlucene
from qlucene.jvm import handles
from qlucene.jvm.runtime import in_java, java_class, java_path


@pytest.fixture(scope="session")
def write_corpus():
    """Seeded passages of Zipf words as JSONL, in a folder of their own."""

    def write(folder, documents, words=40, seed=0, vocabulary=50_000):
        random, names = np.random.default_rng(seed), np.array([f"w{n}" for n in range(vocabulary)], object)
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "docs.jsonl").open("wb") as file:
            for number in range(documents):
                text = " ".join(names[random.zipf(1.2, words) % vocabulary])
                file.write(orjson.dumps({"id": f"d{number}", "contents": text}) + b"\n")
        return folder / "docs.jsonl"

    return write


@pytest.fixture(scope="session")
def corpus(write_corpus, tmp_path_factory):
    """Large enough for a signal to arrive in each stage of its indexing."""
    return write_corpus(tmp_path_factory.mktemp("corpus"), 60_000)


@pytest.fixture(scope="session")
def corpus_index(corpus, tmp_path_factory):
    return qlucene.build_index(corpus, tmp_path_factory.mktemp("corpus_index") / "index")


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("QLUCENE_CACHE", str(folder := tmp_path_factory.mktemp("cache")))
    return folder


@pytest.fixture(scope="session")
def anserini_index():
    """Write segments, each a dict of id to text, with Anserini's fields and without any help from qlucene."""

    def write(folder, *segments, deleted=(), append=False):
        with in_java("writing a test index"):
            analyzer = java_class("io.anserini.analysis.DefaultEnglishAnalyzer").newDefaultInstance()
            config = java_class("lucene.index.IndexWriterConfig")(analyzer)
            config.setMergePolicy(java_class("lucene.index.NoMergePolicy").INSTANCE)
            modes = java_class("lucene.index.IndexWriterConfig$OpenMode")
            config.setOpenMode(modes.APPEND if append else modes.CREATE)
            directory = java_class("lucene.store.FSDirectory").open(java_path(folder))
            writer = java_class("lucene.index.IndexWriter")(directory, config)
            stored = java_class("lucene.document.Field$Store")
            counted = java_class("lucene.document.FieldType")()
            counted.setIndexOptions(java_class("lucene.index.IndexOptions").DOCS_AND_FREQS)
            new_field = handles.constructor(
                "lucene.document.Field", "String", "CharSequence", "lucene.index.IndexableFieldType"
            )
            for segment in segments:
                for docno, text in segment.items():
                    document = java_class("lucene.document.Document")()
                    key = java_class("lucene.util.BytesRef")(docno.encode())
                    for field in (
                        java_class("lucene.document.StringField")("id", docno, stored.YES),
                        java_class("lucene.document.BinaryDocValuesField")("id", key),
                        handles.run(new_field, "contents", text, counted),
                    ):
                        document.add(field)
                    writer.addDocument(document)
                writer.commit()
            for docno in deleted:
                writer.deleteDocuments(
                    java_class("lucene.search.TermQuery")(java_class("lucene.index.Term")("id", docno))
                )
            writer.close()
        return folder

    return write


class Process(subprocess.Popen):
    def wait_until(self, condition, seconds=120):
        """Return as soon as the condition holds, which must be before the process ends."""
        deadline = time.monotonic() + seconds
        while True:
            with suppress(FileNotFoundError):  # a folder went while the condition listed it
                if condition():
                    return
            assert self.poll() is None, self.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.002)

    def finish(self, status=0, seconds=120):
        """Its standard output and error."""
        printed, notes = self.communicate(timeout=seconds)
        assert "Traceback" not in notes, notes
        assert self.returncode == status, notes
        return printed, notes


@pytest.fixture
def start(tmp_path):
    """Start `qlucene`, or with `code` a script, in `tmp_path`. A variable set to None is unset."""
    started = []
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would pass on ignoring it

    def begin(*arguments, code=None, python=sys.executable, variables=(), **options):
        if code:
            (script := tmp_path / f"script{len(started)}.py").write_text(dedent(code), encoding="utf-8")
        environment = {key: str(v) for key, v in (os.environ | dict(variables)).items() if v is not None}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8"} | options
        program = [script] if code else ["-m", "qlucene"]
        started.append(
            Process([python, *program, *map(str, arguments)], cwd=tmp_path, env=environment, **options)
        )
        return started[-1]

    yield begin
    for process in started:
        with process:
            process.kill()
