import json
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

import qlucene
from qlucene.cli import app
from qlucene.jvm.runtime import in_java, java_class, java_path


def words(random, count):
    return " ".join(f"w{rank}" for rank in np.minimum(random.zipf(1.3, count), 400))


@pytest.fixture(scope="session")
def corpus():
    """Zipf terms, lengths on both sides of Lucene's exact 40, an empty document and two identical ones."""
    random = np.random.default_rng(4)
    texts = {f"d{number}": words(random, int(random.lognormal(3.7, 0.8)) + 1) for number in range(300)}
    return texts | {"empty": "", "twin": texts["d7"], "q3": "w5 w9 w9 w30"}


@pytest.fixture(scope="session")
def topics():
    random = np.random.default_rng(5)
    drawn = {f"q{n}": " ".join(f"w{rank}" for rank in random.integers(2, 70, 2 + n % 4)) for n in range(10)}
    return drawn | {"q3": "w5 w9 w9 w30", "q10": "w1 w12 w12 w40 unheard", "q11": "w20 w33 w33 w8"}


@pytest.fixture(scope="session")
def index(make_index, corpus):
    return make_index(corpus)


@pytest.fixture(scope="session")
def sharded(make_index, corpus):
    return make_index(corpus, shards=3)


@pytest.fixture(scope="session")
def with_deletions(index, tmp_path_factory):
    """A tenth of the documents are deleted, and not yet merged away."""
    path = shutil.copytree(index.paths[0], tmp_path_factory.mktemp("deleted") / "index")
    with in_java("deleting"):
        config = java_class("lucene.index.IndexWriterConfig")()
        config.setMergePolicy(java_class("lucene.index.NoMergePolicy").INSTANCE)
        folder = java_class("lucene.store.FSDirectory").open(java_path(path))
        writer = java_class("lucene.index.IndexWriter")(folder, config)
        for number in range(100, 130):
            term = java_class("lucene.index.Term")("id", f"d{number}")
            writer.deleteDocuments(java_class("lucene.search.TermQuery")(term))
        writer.close()
    return qlucene.Index(path)


@pytest.fixture(scope="session")
def prior_file(corpus, tmp_path_factory):
    path = tmp_path_factory.mktemp("prior") / "prior.tsv"
    path.write_text("".join(f"{docno}\t{number % 7}\n" for number, docno in enumerate(corpus)))
    return path


@pytest.fixture(
    params=[
        *("lucene-qld", "lucene-qljm:lambda=0.4", "lucene-bm25", "lucene-qld:mu=auto+rm3"),
        *("dirichlet:mu=auto", "jm:lambda=auto", "twostage", "absolute", "mle", "mle:candidates=all"),
        *("exact-bm25", "tfidf", "tfidf:tf=raw+rm3", "dirichlet:oov=floor,candidates=all"),
        *("jm:prior=length,score=kl", "absolute:prior={file},score=cross-entropy", "twostage+rm3"),
    ]
)
def model(request, prior_file):
    return request.param.format(file=prior_file)


@pytest.fixture
def cli(index, topics, tmp_path):
    """Run a command on the index; TOPICS stands for a file of the topics. JSON comes back parsed."""
    path = tmp_path / "topics.tsv"
    path.write_text("".join(f"{qid}\t{text}\n" for qid, text in topics.items()))

    def run(line, *more, status=0):
        arguments = [str(path) if word == "TOPICS" else word for word in line.split()]
        arguments += [*map(str, more), "--index", str(index.paths[0])]
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--format json" in line else result.stdout

    return run
