import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qlucene
from qlucene import QluceneError, TuningPlan, parse_model
from qlucene.experiments.folds import random_folds, read_folds
from qlucene.experiments.grids import exactly, parse_grid, part_by_part
from qlucene.models import BM25
from qlucene.models.base import MU_GRID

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
    ((points, _),) = exactly(
        parse_model("jm+rm3"), {"terms": ["5", "5.0"], "lambda": ["0.1", "1e-1", "auto"]}
    )
    assert points == [{"rm3.terms": 5, "lambda": 0.1}, {"rm3.terms": 5, "lambda": "auto"}]
    assert list(part_by_part(parse_model("bm25"), {})[0].points[0]) == ["k1", "b"]
    assert list(part_by_part(parse_model("bm25:b=0.4"), {})[0].points[0]) == ["k1"]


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


def test_a_bare_key_varies_every_stage_in_both_commands(here):
    model, plan = "lucene-qld+rerank:dirichlet", TuningPlan(MUS)
    (result,) = qlucene.compare("sample", model, tuning=plan).results
    for tuning in (qlucene.tune("sample", model, plan), result.tunings[model]):
        assert tuning.points == [{"mu": mu, "rerank.mu": mu} for mu in MUS["mu"]]


def test_parts_are_tuned_in_turn_within_each_fold(here):
    tuning = qlucene.tune("sample", "dirichlet+rm3:docs=2,terms=3", TuningPlan(folds=3))
    assert tuning.fixed == {"rm3.docs": 2, "rm3.terms": 3}
    collection = qlucene.compare("sample", "jm").results[0].collection
    evaluator = qlucene.Evaluator(collection.qrels, "AP")

    def training(fold, mu, weight):
        run = collection.index.search(
            collection.request.queries, f"dirichlet:mu={mu}+rm3:docs=2,terms=3,weight={weight}"
        )
        return round(evaluator(run)["AP"].drop(fold).mean(), 12)

    for choice in tuning.choices:
        mu = max(MU_GRID, key=lambda mu: training(choice.topics, mu, 0.5))
        weight = max((0.3, 0.5, 0.7, 0.9), key=lambda weight: training(choice.topics, mu, weight))
        assert tuning.points[choice.point] == {"mu": mu, "rm3.weight": weight}


def test_steps():
    def keys(model, grid=()):
        return [
            (list(step.points[0]), step.optional) for step in part_by_part(parse_model(model), dict(grid))
        ]

    assert keys(BM25(k1=1.2, b=0.75)) == keys("exact-bm25:k1=1.2,b=0.75") == []
    assert keys("dirichlet+rm3:docs=5", MUS) == [(["mu"], False), (["rm3.terms", "rm3.weight"], True)]
    assert keys("rrf(jm;qld:mu=5)+rerank:mle", {"blend": [0, 1]}) == [
        (["1.lambda"], True),
        (["rerank.blend"], False),
    ]
    assert keys("qld+rerank:dirichlet", MUS | {"rerank.mu": [7]}) == [(["mu"], False), (["rerank.mu"], False)]


def test_what_was_tuned_and_what_was_fixed_is_printed(cli):
    assert "lucene-bm25:b=0.5: tuned k1; fixed b=0.5." in cli("tune sample --model bm25:b=0.5")
    assert "lucene-bm25:b=0.5: tuned k1; fixed b=0.5." in cli("compare sample --model bm25:b=0.5 --tune")


@pytest.mark.slow
def test_tuned_feedback_is_not_held_back_by_its_first_stage(public, tmp_path):
    _, dataset = public("vaswani")
    setup = qlucene.Setup(indexes=tmp_path)
    comparison = qlucene.compare(
        dataset, ["dirichlet", "dirichlet+rm3"], "AP", tuning=TuningPlan(), setup=setup
    )
    assert comparison.summary["value"].tolist() == [
        pytest.approx(0.2626, abs=5e-5),
        pytest.approx(0.28, abs=0.01),
    ]
