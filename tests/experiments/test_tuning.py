import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qlucene
from qlucene import QluceneError, TuningPlan, parse_model
from qlucene.experiments.folds import random_folds, read_folds
from qlucene.experiments.tuning import free_grid, grid_points, parse_grid

MUS = {"mu": [1, 20, 5000]}


def test_the_scores_are_those_of_separate_searches(here):
    tuning = qlucene.tune("sample", "dirichlet", TuningPlan(MUS, folds=4), "nDCG@3")
    (result,) = qlucene.compare("sample", [f"dirichlet:mu={mu}" for mu in MUS["mu"]], "nDCG@3").results
    scores = np.column_stack([frame["nDCG@3"] for frame in result.scores.systems.values()])
    assert (tuning.scores.to_numpy() == scores).all()
    assert tuning.in_sample == pytest.approx(scores.mean(axis=0).max())
    total = 0
    for choice in tuning.choices:
        held_out = tuning.scores.index.isin(choice.topics)
        total += scores[held_out, scores[~held_out].mean(axis=0).argmax()].sum()
    assert tuning.held_out == pytest.approx(total / 20)


@pytest.mark.parametrize(
    ("model", "grid"),
    [("dirichlet", MUS), ("dirichlet+rm3:judged=true", MUS | {"weight": [0.5, 0.9, 1], "terms": [1, 2]})],
)
def test_held_out_judgments_cannot_affect_their_own_parameters(here, model, grid):
    dataset, plan = qlucene.load_dataset("sample"), TuningPlan(grid, folds=2)
    before, random = qlucene.tune(dataset, model, plan), np.random.default_rng(0)
    for fold, choice in enumerate(before.choices):
        qrels = dataset.qrels.copy()
        held_out = qrels["qid"].isin(choice.topics)
        qrels.loc[held_out, "label"] = random.integers(0, 2, held_out.sum())
        after = qlucene.tune(replace(dataset, qrels=qrels[::-1]), model, plan)
        assert after.choices[fold] == replace(choice, training=pytest.approx(choice.training))
        assert after.choices[1 - fold].training != pytest.approx(before.choices[1 - fold].training)


def test_a_cutoff_allows_for_the_removed_query(here):
    dataset = qlucene.load_dataset("sample", remove_query=True)
    index = qlucene.compare(dataset, "jm").results[0].collection.index
    own, second = index.search(index.text("d001"), "jm")["docno"][:2]
    qrels = pd.concat([dataset.qrels, dataset.qrels[:1].assign(qid=own, docno=second, label=1)])
    both = replace(dataset, topics={**dataset.topics, own: index.text(own)}, qrels=qrels)
    assert qlucene.tune(both, "jm", TuningPlan({"lambda": [0.1]}), "P@1").scores.loc[own, 0] == 1


def test_compare_shows_the_held_out_score_of_every_tunable_system(cli):
    grid = "--grid mu=1,20,5000 --folds 3 --seed 4"
    records = cli(
        f"compare sample --model qld --model dirichlet:mu=7 --tune {grid} -m AP --format json --output o"
    )
    held_out, in_sample, *rest = cli(f"tune sample --model qld {grid} --format json")
    assert (records[0]["value"], records[1]["note"]) == (pytest.approx(held_out["value"]), "not tuned")
    assert qlucene.evaluate("o/runs/sample/lucene-qld.txt", "qrels.txt")["AP"] == records[0]["value"]
    assert in_sample["value"] == max(record["value"] for record in rest if record["kind"] == "grid")
    tuned = json.loads(Path("o/manifest.json").read_text())["collections"][0]["systems"]["lucene-qld"][
        "tuned"
    ]
    assert [fold["parameters"]["mu"] for fold in tuned] == [r["mu"] for r in rest if r["kind"] == "fold"]


def test_a_best_value_at_the_edge_is_told(cli):
    assert "grid's edge for dirichlet: mu=5000" in cli("tune sample --grid mu=1,20,5000")
    tuning = qlucene.tune("sample", "exact-bm25", TuningPlan({"k1": [0.5, 1, 2], "b": [0.4]}))
    assert [tuning.edges(point) for point in range(3)] == [["k1=0.5"], [], ["k1=2"]]


def test_a_validation_split_chooses(cli):
    lines = Path("qrels.txt").read_text().splitlines(keepends=True)
    Path("test.txt").write_text("".join(line for line in lines if int(line.split()[0]) <= 10))
    Path("dev.txt").write_text("".join(line for line in lines if int(line.split()[0]) > 10))
    line = "tune --input corpus.jsonl --topics topics.tsv --grid mu=1,20,5000 --format json"
    best_on_dev = cli(f"{line} --qrels dev.txt")[1]
    for source in ("dev.txt", "dev"):
        held_out, _, fold, *grid = cli(f"{line} --qrels test.txt --validation {source}")
        assert (fold["model"], fold["training"]) == (best_on_dev["model"], best_on_dev["value"])
        assert held_out["value"] == next(point["value"] for point in grid if point["mu"] == fold["mu"])
    with pytest.raises(QluceneError, match="shares 10 topics"):
        cli(f"{line} --qrels test.txt --validation qrels.txt")


def test_random_folds_follow_the_seed_alone():
    topics = [str(number) for number in range(23)]
    folds = random_folds(topics, 5, 1)
    assert folds == random_folds(topics[::-1], 5, 1) != random_folds(topics, 5, 2)
    assert [len(fold) for fold in folds.values()] == [5, 5, 5, 4, 4]
    assert sorted(qid for fold in folds.values() for qid in fold) == sorted(topics)
    for count in (1, 24):
        with pytest.raises(QluceneError, match="--folds"):
            random_folds(topics, count, 0)


@pytest.mark.parametrize(
    "text",
    [
        "51 1\n52 2\n53 1\n99 2\n",
        "\ufeffqid,fold\r\n051,1\r\n052,2\r\n053,1\r\n",
        '[[51, "53"], [52]]',
        '{"1": [51, 53], "2": [52]}',
    ],
)
def test_folds_from_a_file(tmp_path, text):
    (tmp_path / "folds").write_bytes(text.encode())
    assert read_folds(tmp_path / "folds", ["51", "52", "53"]) == {"1": ["51", "53"], "2": ["52"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 a\n2 b\n1 b\n3 a\n", "'1' is listed twice"),
        ("1 a\n2 b\n", "'3'"),
        ("1 a\n2 a\n3 a\n", "one fold"),
        ("1 2 3\n", "line 1"),
        ("[1, 2, 3]", "list of topics"),
        ("[[1,", "invalid JSON"),
        ("", "no topic in common"),
    ],
)
def test_bad_folds_are_refused(tmp_path, text, message):
    (tmp_path / "folds").write_text(text)
    with pytest.raises(QluceneError, match=message):
        read_folds(tmp_path / "folds", ["1", "2", "3"])


def test_grids():
    assert parse_grid(["k1=0.9, 1.2,b = 0.4", "K1=2"]) == {"k1": ["0.9", "1.2", "2"], "b": ["0.4"]}
    points = grid_points(parse_model("jm+rm3"), {"terms": ["5", "5.0"], "lambda": ["0.1", "1e-1", "auto"]})
    assert points == [{"rm3.terms": 5, "lambda": 0.1}, {"rm3.terms": 5, "lambda": "auto"}]
    assert list(free_grid(parse_model("bm25"))) == ["k1", "b"]
    assert list(free_grid(parse_model("bm25:b=0.4"))) == ["k1"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--grid 100,500", "key=value"),
        ("--grid mu=", "key=value"),
        ("--grid mu=0,100", "mu must be"),
        ("--grid k1=1", "choose from: mu"),
        ("--model mle", "nothing to tune"),
        ("--measure P.5,10", "one measure"),
        ("--folds 3 --validation dev", "not both"),
        (
            "--model bm25 --grid k1={0} --grid b={0}".format(",".join(f"0.{n}" for n in range(50))),
            "2,500 points",
        ),
    ],
)
def test_mistakes(cli, options, message):
    with pytest.raises(QluceneError, match=message):
        cli(f"tune sample {options}")


@pytest.mark.slow
def test_grid_points_on_dask_workers_give_the_same_scores(cli):
    distributed = pytest.importorskip("distributed")
    line = "compare sample --model dirichlet --model qld --tune --grid mu=1,20,5000 --format json"
    with distributed.LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert cli(f"{line} --scheduler {cluster.scheduler_address}") == cli(line)
