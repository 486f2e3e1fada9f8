"""The commands, the kept scores and the errors."""

import json
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import qlucene
from qlucene import QluceneError
from qlucene.cli import app
from qlucene.formats.datasets.loading import SAMPLE
from qlucene.neural.store import Store, scores_folder
from qlucene.ranking import scaled
from tests.test_docs import ROOT, blocks, run_examples

pytestmark = pytest.mark.slow


def cli(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


@pytest.fixture
def neural(tiny):
    return f"neural:model={tiny('t5')}"


def test_every_way_in_gives_the_same_scores(index, topics, neural, computed):
    first, query = index.search(topics, "lucene-bm25", 5), next(iter(topics.values()))
    run = index.search(topics, f"bm25+rerank:{neural}", 5)
    assert len(computed) == len(run) == len(first)
    assert index.rerank(topics, first, neural).equals(run)
    hits = qlucene.Searcher(index.paths[0], model=f"bm25+rerank:{neural}").search(query, 5)
    assert [hit.score for hit in hits] == run["score"][:5].tolist()
    files = ("--index", index.paths[0], "--topics", SAMPLE / "topics.tsv")
    cli("search", *files, "--model", "bm25", "--hits", 5, "--rerank", neural, "--output", "searched.txt")
    cli("rerank", *files, "--model", neural, "--run", "searched.txt", "--output", "reranked.txt")
    for name in ("searched.txt", "reranked.txt"):
        assert qlucene.read_run(name)["docno"].tolist() == run["docno"].tolist()
    old = first[:5].set_index("docno")["score"]
    mixed = 0.3 * scaled(index.score(query, old.index, neural)) + 0.7 * scaled(old.to_numpy())
    assert np.allclose(
        index.search(query, f"bm25+rerank:{neural},blend=0.3", 5)["score"], sorted(mixed)[::-1]
    )
    assert len(computed) == len(run)


def test_only_100_hits_are_scored(index, neural, computed, caplog):
    hits = {"1": {document.id: 1.0 for document in qlucene.read_documents(SAMPLE / "corpus.jsonl")}}
    assert len(index.rerank("bees", hits, neural)) > 100 == len(computed)
    assert "only the first 100 hits" in caplog.text


def test_an_interrupted_run_resumes(index, topics, neural, computed, monkeypatch):
    model, add = f"bm25+rerank:{neural}", Store.add

    def add_and_stop(store, scores):
        add(store, scores)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Store, "add", add_and_stop)
        index.search(topics, model, 5)
    before = len(computed)
    run = index.search(topics, model, 5)
    assert 0 < before < len(run) == len(computed)


def test_scores_are_kept_by_revision_prompt_and_text(make_index, tiny, computed):
    shutil.copytree(tiny("t5"), "mine")
    one, other = make_index({"d": "honey bees"}), make_index({"d": "wild bees", "e": "honey bees"})
    scores = [*one.score("bees", "d", "neural:model=mine"), *other.score("bees", "d", "neural:model=mine")]
    scores += [*one.score("Bees", "d", "neural:model=mine")]
    scores += [*one.score("bees", "d", "neural:model=mine,prompt=Read {this}: {document}")]
    assert other.score("bees", "e", f"neural:model={tiny('t5')}") == scores[0]
    shutil.copytree(tiny("t5", seed=1), "mine", dirs_exist_ok=True)
    scores += [*one.score("bees", "d", "neural:model=mine")]
    assert len(set(scores)) == len(computed) == 5
    for file in scores_folder().iterdir():
        file.write_text("damaged " * 100)
    with pytest.raises(QluceneError, match="delete that file"):
        one.score("bees", "d", "neural:model=mine")
    assert "neural-scores" in cli("clean")
    assert one.score("bees", "d", "neural:model=mine") == scores[-1] and len(computed) == 6


def test_tuning_scores_each_pair_once(neural, computed, caplog):
    plan = qlucene.TuningPlan({"blend": [0, 0.3, 1]})
    tuning = qlucene.tune("sample", f"bm25+rerank:{neural},depth=3", plan)
    assert tuning.scores.mean().nunique() > 1
    assert len(computed) == 3 * len(tuning.scores)
    qlucene.tune("sample", f"lucene-qld+rerank:{neural},depth=3")
    assert len(computed) == len(set(computed))
    assert "tuning an earlier stage brings it new hits" in caplog.text


def test_an_experiment_is_reported_and_repeated_at_its_revision(tiny):
    folder = shutil.copytree(tiny("gpt2"), Path("private", "mine").absolute())
    cli("compare", "sample", "--model", f"bm25+rerank:neural:model={folder}", "--hits", 10, "--output", "out")
    manifest, page = json.loads(Path("out/manifest.json").read_text()), Path("out/report.html").read_text()
    assert len(manifest["checksums"][f"the revision of {folder}"]) == 32
    assert "transformers" in manifest["versions"]
    assert "neural:model=mine" in page and "private" not in page
    cli("clean")
    qlucene.repeat("out", "again")
    shutil.copytree(tiny("gpt2", seed=1), folder, dirs_exist_ok=True)
    with pytest.raises(QluceneError, match="changed since the experiment ran: the revision of"):
        qlucene.repeat("out", "third")


def test_explain_sets_tokens_beside_terms(index, neural):
    query = "the honey bees"
    docnos = index.search(query, "lucene-bm25", 2)["docno"].tolist()
    tokens, terms = qlucene.explain(index, query, docnos, f"jm+rerank:{neural}").sides
    assert list(tokens.scores.values()) == pytest.approx(index.score(query, docnos, neural), abs=1e-3)
    assert list(terms.scores.values()) == pytest.approx(index.score(query, docnos, "jm"))
    rows = tokens.rows[tokens.rows["docno"] == docnos[0]]
    assert "".join(rows["term"]) == "ĠtheĠhoneyĠbees</s>"
    assert rows["beside"].dropna().tolist() == ["honei", "bee"]
    asked = ("explain", "--index", index.paths[0], "--doc", docnos[0], "--doc", docnos[1], "--model", neural)
    text = cli(*asked, "--query", query, "--html", "page.html")
    assert f"{tokens.scores[docnos[0]]:.4f}" in text and "exact: dirichlet" in text
    assert "</s>" in cli(*asked, "--query", "to be or to be", "--format", "csv")
    assert "Likelihood ratio" in cli(*asked, "--query", "to be or to be")
    with pytest.raises(QluceneError, match="no term of the query counts"):
        cli(*asked, "--query", "to be or to be", "--html", "other.html")


def test_code_that_comes_with_a_model_is_not_run(index, tiny):
    folder = Path(shutil.copytree(tiny("gpt2"), "mine"))
    (folder / "own.py").write_text("open('ran', 'w')")
    (folder / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    with pytest.raises(QluceneError, match=r"cannot use .*custom code"):
        index.search("bees", "bm25+rerank:neural:model=mine")
    assert not Path("ran").exists()


class NoModels(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()


def test_an_unknown_model_and_no_network(index, transformers, monkeypatch):
    from huggingface_hub import constants

    def refused(port, name, message):
        template = f"http://127.0.0.1:{port}/{{repo_id}}/resolve/{{revision}}/{{filename}}"
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        with pytest.raises(QluceneError, match=message):
            index.search("bees", f"bm25+rerank:neural:model={name}")

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), NoModels) as server, socket.socket() as deaf:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        deaf.bind(("127.0.0.1", 0))
        refused(server.server_port, "nobody/nothing", "gave no model of that name")
        refused(server.server_port, "/no/such/folder", "is no folder")
        refused(server.server_port, ".", "has no config.json")
        refused(deaf.getsockname()[1], "nobody/nothing", "cannot be reached")
        server.shutdown()


def test_the_manual_runs(transformers, tmp_path):
    examples = blocks(ROOT / "docs" / "neural.md")
    assert examples
    run_examples(examples, tmp_path)
