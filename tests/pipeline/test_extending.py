"""A model or an addition is one class, which every other part takes as it is."""

import re
import shutil
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import qlucene
from qlucene import QluceneError
from qlucene.engine.counts import Counts
from qlucene.formats.datasets.loading import SAMPLE
from qlucene.models import BM25, MODELS, Addition, Dirichlet, ExactModel


class Steeper(Dirichlet):
    def mix(self, length, distinct):
        return 1 / (length + distinct), distinct / (length + distinct)


class NoIdf(BM25):
    def term_factors(self, statistics):
        return np.ones(len(statistics.df)), np.ones(len(statistics.df)), np.zeros(len(statistics.df))


@dataclass(frozen=True, kw_only=True, repr=False)
class Unchanged(Addition):
    """Its counts are the index's, but they go to the general ranker."""

    name, position = "unchanged", 0

    def counts(self, inner, index):
        return Counts(inner)


@pytest.mark.parametrize("model", [Steeper(), NoIdf()], ids=["mix", "term_factors"])
def test_a_subclass_that_keeps_the_name_is_scored_by_its_own_formula(index, topics, model):
    run = index.search(topics["1"], model)
    assert index.score(topics["1"], run["docno"].tolist(), model) == pytest.approx(run["score"].to_numpy())
    assert not np.allclose(run["score"], index.search(topics["1"], model.name)["score"])
    assert qlucene.crosscheck(index, topics, model).ok


def test_an_own_class_is_repeated_in_python_and_saving_says_so(tmp_path, caplog):
    setup = qlucene.Setup(indexes=tmp_path / "indexes")
    first = qlucene.compare("sample", [Steeper(), "jm"], baseline="dirichlet", setup=setup)
    qlucene.save(first, tmp_path / "first", report=False)
    assert "classes=[Steeper]" in caplog.text
    with pytest.raises(QluceneError, match=r"classes=\[Steeper\]"):
        qlucene.repeat(tmp_path / "first", tmp_path / "second", setup)
    again = qlucene.repeat(tmp_path / "first", tmp_path / "second", setup, classes=[Steeper])
    assert again.summary.equals(first.summary)
    with pytest.raises(QluceneError, match="both called dirichlet"):
        qlucene.compare("sample", [Steeper(), "dirichlet"], setup=setup)


@pytest.mark.parametrize("keys", [{}, {"candidates": "all"}])
@pytest.mark.parametrize("kind", [kind for kind in MODELS.values() if issubclass(kind, ExactModel)])
def test_the_general_ranker_agrees_with_the_kernel(index, topics, kind, keys):
    general = kind(additions=(Unchanged(),), **keys)
    run, expected = index.search(topics, general, 20), index.search(topics, kind(**keys), 20)
    assert run["docno"].equals(expected["docno"]) and np.allclose(run["score"], expected["score"], atol=1e-9)


def test_shards_batches_and_diagnostics_take_an_addition(index, topics, tmp_path, monkeypatch):
    model = Dirichlet(prior="length", additions=(Unchanged(),))
    run = index.search(topics, model)
    sharded = qlucene.build_index(SAMPLE / "corpus.jsonl", tmp_path / "three", qlucene.IndexOptions(shards=3))
    assert sharded.search(topics, model, threads=2).equals(run)
    assert all(
        index.search({qid: topics[qid]}, model)["score"].tolist() == own["score"].tolist()
        for qid, own in run.groupby("qid")
    )
    assert qlucene.crosscheck(sharded, topics, model).ok
    best = run.iloc[0]
    assert qlucene.explain(index, topics["1"], best.docno, model).scores == {
        best.docno: pytest.approx(best.score)
    }


@pytest.mark.slow
def test_the_manuals_one_new_file_is_enough(tmp_path):
    package = Path(qlucene.__file__).parent
    (code,) = re.findall(r"```py\n(.*?)```", (package.parent / "docs/architecture.md").read_text(), re.DOTALL)
    shutil.copytree(package, tmp_path / "qlucene")
    (tmp_path / "qlucene/models/witten_bell.py").write_text(code)
    script = """
        import qlucene
        models = ["witten-bell", "rrf(bm25; witten-bell:c=2+rm3:docs=2,terms=2)+rerank:witten-bell"]
        comparison = qlucene.compare("sample", models, tuning=qlucene.TuningPlan({"k1": [1], "b": [0.5]}))
        assert comparison.results[0].tunings["witten-bell"].points[-1] == {"c": 8}
        qlucene.repeat(qlucene.save(comparison, "first"), "second")
        collection = comparison.results[0].collection
        assert qlucene.crosscheck(collection.index, collection.dataset.topics, "witten-bell+rm3").ok
        assert qlucene.explain(collection.index, "bees", "d011", "witten-bell").scores["d011"] < 0
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], cwd=tmp_path, check=True)
