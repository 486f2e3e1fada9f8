import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import orjson
import pytest

import qlucene

SAMPLE = Path(qlucene.__file__).parent / "sample"


@pytest.fixture(scope="session")
def sample():
    return qlucene.load_dataset("sample")


@pytest.fixture(scope="session")
def texts():
    """The sample, with copies that tie across shards, and documents without a word."""
    found = {each.id: each.text for each in qlucene.read_documents(SAMPLE / "corpus.jsonl")}
    copies = {f"copy-{docno}": text for docno, text in list(found.items())[::3]}
    return found | copies | {"blank": "", "stop": "of the", "long": "bee honey " * 400}


@pytest.fixture(scope="session")
def sharded(make_index, texts):
    return {shards: make_index(texts, shards) for shards in (1, 3, 8)}


class Cluster:
    """`dask scheduler` and `dask worker` on loopback, working in a folder that is not the tests'."""

    def __init__(self, folder):
        self.folder, self.processes, self.workers = folder, [], []

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for process in self.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _dask(self, *arguments):
        private = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
        with (self.folder / f"{len(self.processes)}.log").open("w") as log:
            command = [sys.executable, "-m", "dask", *arguments, *private]
            self.processes.append(
                subprocess.Popen(command, cwd=self.folder, stdout=log, stderr=log, start_new_session=True)
            )
        return self.processes[-1]

    def start(self):
        file = self.folder / "scheduler.json"
        ending = ("--idle-timeout", "5 minutes")  # with its workers, should pytest itself be killed
        self.scheduler = self._dask("scheduler", "--port", "0", "--scheduler-file", file, *ending)
        self.wait_for(lambda: file.exists() and file.read_text().rstrip().endswith("}"))
        self.address = orjson.loads(file.read_bytes())["address"]
        return self

    def keep_workers(self, client, count):
        self.workers = [worker for worker in self.workers if worker.poll() is None]
        self.wait_for(lambda: len(client.nthreads()) <= len(self.workers))
        options = ("--nthreads", "1", "--no-nanny", "--memory-limit", "0", "--local-directory", self.folder)
        self.workers += [
            self._dask("worker", self.address, *options) for _ in range(count - len(self.workers))
        ]
        client.wait_for_workers(count, timeout=120)

    @staticmethod
    def wait_for(condition, seconds=120):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.01)
        return found


@pytest.fixture(scope="module")
def _shared_cluster(tmp_path_factory):
    distributed = pytest.importorskip("distributed")
    with Cluster(tmp_path_factory.mktemp("dask")) as cluster:
        cluster.start()
        with distributed.Client(cluster.address, set_as_default=False) as cluster.client:
            yield cluster


@pytest.fixture
def cluster(_shared_cluster):
    """Two workers, whatever the test before did to them."""
    _shared_cluster.keep_workers(_shared_cluster.client, 2)
    return _shared_cluster


@pytest.fixture
def bare_scheduler(tmp_path):
    pytest.importorskip("distributed")
    (tmp_path / "dask").mkdir()
    with Cluster(tmp_path / "dask") as cluster:
        yield cluster.start()


@pytest.fixture
def models(texts, tmp_path, monkeypatch):
    """Every model, and every setting that needs the whole collection. The prior's path is relative."""
    monkeypatch.chdir(tmp_path)
    Path("prior.tsv").write_text("".join(f"{docno}\t{1 + n % 7}\n" for n, docno in enumerate(texts)))
    return [
        *("lucene-bm25", "lucene-qld", "lucene-qljm", "lucene-bm25+rm3", "lucene-qld+rerank:dirichlet"),
        *("dirichlet", "jm", "twostage", "absolute", "mle", "exact-bm25", "tfidf"),
        *("dirichlet:mu=auto", "jm:lambda=auto", "dirichlet:oov=floor,score=kl"),
        *(
            "dirichlet:prior=length",
            "jm:prior=uniform",
            "dirichlet:prior=prior.tsv+rerank:jm:prior=prior.tsv",
        ),
        *("dirichlet:candidates=all", "absolute:candidates=all,prior=prior.tsv"),
        *("dirichlet+rm3", "twostage+rm3:terms=20", "exact-bm25+rm3"),
    ]


@pytest.fixture(scope="session")
def assert_same_runs(sample):
    """Search and rerank give the same order and the same scores, to the last bit, on both indexes."""

    def check(one, other, models, topics=sample.topics, hits=25):
        first_stage = one.search(topics, "lucene-bm25", hits)
        for model in models:
            for job, arguments in (("search", (model, hits)), ("rerank", (first_stage, model))):
                expected, found = (getattr(index, job)(topics, *arguments) for index in (one, other))
                assert found.equals(expected), f"{job} {model}"
                assert found.attrs == expected.attrs

    return check
