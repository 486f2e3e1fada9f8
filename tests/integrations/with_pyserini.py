"""Run by test_full_pyserini.py where the whole of Pyserini is installed, in an empty working folder.

Takes the folder of CACM, and which of `pyserini` and `qlucene` starts the JVM. A failed assertion fails it.
"""

import runpy
import sys
import tarfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
from typer.testing import CliRunner

import qlucene
from qlucene.cli import app
from qlucene.formats.datasets import prebuilt
from qlucene.formats.datasets.loading import SAMPLE

CACM, FIRST = Path(sys.argv[1]), sys.argv[2]
TOPICS = dict(list(qlucene.read_topics(CACM / "topics.cacm.txt").items())[:: 2 if FIRST == "pyserini" else 8])
if FIRST == "qlucene":
    qlucene.start_jvm()

from pyserini.analysis import get_lucene_analyzer  # noqa: E402
from pyserini.search.lucene import LuceneSearcher  # noqa: E402


def ours(arguments):
    done = CliRunner().invoke(app, arguments.split(), catch_exceptions=False)
    assert done.exit_code == 0, done.output


def theirs(module, arguments):
    sys.argv = [module, *arguments.split()]
    runpy.run_module(module, run_name="__main__")


def pairs(hits):
    return [(hit.docid, hit.score) for hit in hits]


def assert_same_hits(one, other, topics=TOPICS, k=30):
    found = [each.batch_search(list(topics.values()), list(topics), k, 2) for each in (one, other)]
    assert any(found[0].values())
    for qid, query in topics.items():
        assert pairs(found[0][qid]) == pairs(found[1][qid]), (qid, query)
    assert pairs(one.search(query)) == pairs(other.search(query))


def refusal(call, *arguments):
    try:
        call(*arguments)
    except qlucene.QluceneError as error:
        return str(error)
    return ""


def check_the_stand_in():
    real, stand_in = LuceneSearcher("stock"), qlucene.Searcher("stock")
    steps = [("set_bm25", ()), ("set_rm3", ()), ("set_qld", ()), ("set_rm3", (20, 5, 0.7)), ("unset_rm3", ())]
    for name, arguments in [*steps, ("set_analyzer", (get_lucene_analyzer(),))]:
        for searcher in (real, stand_in):
            getattr(searcher, name)(*arguments)
        assert_same_hits(real, stand_in)
    assert real.num_docs == stand_in.num_docs == 3204
    assert real.doc("absent") is stand_in.doc("absent") is None
    for docid in ("CACM-0001", 7):
        for part in ("docid", "raw", "contents"):
            assert getattr(real.doc(docid), part)() == getattr(stand_in.doc(docid), part)()
    assert real.search("sorting")[0].lucene_docid == stand_in.search("sorting")[0].lucene_docid
    assert "content fits" in refusal(stand_in.set_analyzer, get_lucene_analyzer(stemming=False))


def check_the_two_calls():
    real, query = LuceneSearcher("stock"), TOPICS["1"]
    for model in ("qljm:lambda=0.7", "qljm+rm3:terms=20,docs=5", "bm25:k1=1.2", "qld:mu=auto"):
        qlucene.configure(real, model)
        assert_same_hits(real, qlucene.Searcher("stock", model=model))
    qlucene.configure(real, "qljm")
    assert real.get_similarity().toString().startswith("LM Jelinek-Mercer")
    expected = qlucene.Index("stock").search(query, "qljm+rerank:dirichlet:mu=500", 50)
    reranked = qlucene.rerank(real, query, real.search(query, 50), "dirichlet:mu=500")
    assert pairs(reranked) == list(zip(expected["docno"], expected["score"], strict=True))
    assert "qlucene.Searcher" in refusal(qlucene.configure, real, "dirichlet")


def check_our_indexes():
    """Stock Pyserini opens them. Configured, it follows their analyzers and runs RM3 on their text."""
    topics = qlucene.read_topics(SAMPLE / "topics.tsv")
    ours(f"index --input {SAMPLE / 'corpus.jsonl'} --index plain")
    assert_same_hits(LuceneSearcher("plain"), qlucene.Searcher("plain"), topics)
    ours(f"index --input {SAMPLE / 'corpus.jsonl'} --index unstemmed --stemmer none")
    qlucene.configure(real := LuceneSearcher("unstemmed"), "qljm+rm3")
    assert_same_hits(real, qlucene.Searcher("unstemmed", model="qljm+rm3"), topics)
    ours(f"index --input {SAMPLE / 'corpus.jsonl'} --index bare --no-store-text")
    assert "--storeDocvectors" in refusal(qlucene.configure, LuceneSearcher("bare"), "qld+rm3")


def check_the_commands():
    ours(f"index {INDEXING} --index built")
    topics = f"--topics {CACM / 'topics.cacm.txt'}"
    for flags in (
        "--hits 200",
        "--pretokenized --hits 10",
        "--bm25 --k1 1.2 --b 0.75 --hits 20 --threads 2 --batch-size 8 --remove-query",
        "--qld --rm3 --hits 100",
        "--rm3 --hits 100 --output-format msmarco",
        "--qld --hits 200 --max-passage --max-passage-delimiter 0 --max-passage-hits 30",
    ):
        theirs("pyserini.search.lucene", f"--index stock {topics} {flags} --output runs/theirs.txt")
        ours(f"search --index built {topics} {flags} --output runs/ours.txt")
        one, other = (np.loadtxt(f"runs/{name}.txt", str) for name in ("theirs", "ours"))
        assert np.array_equal(one[:, :4], other[:, :4]), flags
        assert np.allclose(one[:, 4:5].astype(float), other[:, 4:5].astype(float), rtol=0, atol=2e-3), flags


def check_the_catalogue():
    from pyserini.prebuilt_index_info import TF_INDEX_INFO
    from pyserini.search._base import qrels_mapping, topics_mapping
    from pyserini.search.lucene.__main__ import set_bm25_parameters

    assert [name for name in {*topics_mapping, *qrels_mapping} if not prebuilt.topics_name(name)] == []
    for name, entry in TF_INDEX_INFO.items():
        assert prebuilt.index_name(name)
        chosen = []
        set_bm25_parameters(SimpleNamespace(set_bm25=lambda *values, to=chosen: to.extend(values)), name)
        assert list(prebuilt.tuned_bm25(name).values()) == chosen, name
        language = prebuilt.cached_language(Path(entry["filename"].partition(".tar")[0] + "." + entry["md5"]))
        foreign = name.startswith(("miracl", "mrtydi", "ciral", "hc4", "neuclir", "zhwiki"))
        assert (language not in ("en", None)) == (foreign and not name.endswith(("-en", "english"))), name


with tarfile.open(CACM / "cacm.tar.gz") as archive:
    archive.extractall("documents", filter="data")
INDEXING = "--collection HtmlCollection --input documents --threads 2 --storeDocvectors --storeContents"
theirs("pyserini.index.lucene", f"{INDEXING} --index stock --storeRaw")
check_the_stand_in()
check_the_two_calls()
for check in (check_the_commands, check_the_catalogue) if FIRST == "pyserini" else (check_our_indexes,):
    check()
