import shutil
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import qlucene
from qlucene import Index, IndexOptions, QluceneError
from qlucene.cli import app

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("shards", [3, 8])
def test_shards_change_no_run(sharded, models, assert_same_runs, shards):
    assert len(sharded[shards].reader.shards) == shards
    assert sharded[shards].statistics() == sharded[1].statistics()
    assert_same_runs(sharded[1], sharded[shards], models)


def test_shards_change_no_run_on_cacm(public, assert_same_runs, tmp_path):
    whole, dataset = public("cacm")
    split = qlucene.build_index(dataset.documents, tmp_path / "split", replace(dataset.options, shards=3))
    models = ["lucene-qld", "lucene-bm25+rm3", "twostage", "absolute:candidates=all", "dirichlet:mu=auto+rm3"]
    assert_same_runs(whole, split, models, dataset.topics, 1000)


def test_every_command_writes_the_same_bytes(sharded, tmp_path):
    sample = qlucene.__path__[0] + "/sample"
    topics, qrels = ("--topics", f"{sample}/topics.tsv"), ("--qrels", f"{sample}/qrels.txt")
    written = []
    for shards, index in sharded.items():
        out = tmp_path / str(shards)
        printed = [
            CliRunner().invoke(
                app, [*map(str, command), "--index", str(index), *topics], catch_exceptions=False
            )
            for command in (
                ("search", "--model", "twostage+rm3", "--output", out / "first.txt"),
                ("rerank", "--run", out / "first.txt", "--model", "jm:lambda=auto"),
                ("tune", *qrels, "--model", "dirichlet", "--grid", "mu=10,100,1000", "--format", "json"),
                ("compare", *qrels, "--output", out / "compared"),
            )
        ]
        assert [result.exit_code for result in printed] == [0] * 4
        runs = [file.read_bytes() for file in (out / "first.txt", *sorted(out.glob("compared/runs/**/*.*")))]
        written.append([*runs, printed[1].stdout, printed[2].stdout])
    assert len(written[0]) > 6
    assert written[0] == written[1] == written[2]


def test_existing_indexes_are_searched_as_one(sharded, make_index, texts, models, assert_same_runs):
    items = list(texts.items())
    parts = make_index(dict(items[5:]), shards=2), make_index(dict(items[:5]))
    assert_same_runs(sharded[1], Index([part.paths[0] for part in parts]), models)


def test_a_shard_is_an_ordinary_index(sharded):
    shards = sorted(sharded[3].paths[0].glob("shard-*"))
    assert sum(Index(shard).statistics()["documents"] for shard in shards) == sharded[1].reader.documents


def test_a_shard_may_have_no_word(make_index, models, assert_same_runs):
    texts = {"a": "honey bee", "b": "", "c": "the bee bee", "d": "of"}
    plain = [model for model in models if "prior.tsv" not in model]
    assert_same_runs(make_index(texts), make_index(texts, shards=2), plain, {"1": "honey bee", "2": "bee"})


@pytest.mark.parametrize("model", ["lucene-bm25", "dirichlet"])
def test_indexes_that_do_not_go_together_are_refused(make_index, model):
    first, overlapping = make_index({"a": "cats", "b": "dogs"}), make_index({"b": "mice", "c": "cats"})
    unstemmed = make_index({"d": "cats"}, stemmer="none")
    run = first.search("cats")
    for other, message in (
        (overlapping, "'b' is in more than one shard"),
        (first, "'a' is in more than one shard"),
        (unstemmed, "different analyzers"),
    ):
        for query in ("cats", qlucene.Terms({"cat": 1})):
            with pytest.raises(QluceneError, match=message):
                Index(first.paths + other.paths).search(query, model)
            with pytest.raises(QluceneError, match=message):
                Index(first.paths + other.paths).rerank(query, run, model)


def test_a_replaced_shard_is_checked_for_repeats(make_index):
    folder = make_index({"a": "cats", "b": "dogs"}, shards=2).paths[0]
    shutil.rmtree(folder / "shard-001")
    shutil.copytree(folder / "shard-000", folder / "shard-001")
    with pytest.raises(QluceneError, match="'a' is in more than one shard"):
        Index(folder).search("cats", "lucene-bm25")


def test_a_missing_shard_is_named(sharded, tmp_path):
    folder = shutil.copytree(sharded[3].paths[0], tmp_path / "copy")
    shutil.rmtree(folder / "shard-001")
    with pytest.raises(QluceneError, match="shard-001 does not exist; it is a shard of"):
        Index(folder)


@pytest.mark.parametrize(
    ("lines", "shards", "message"),
    [
        ("a\tcats\nb\tdogs\na\tmice\n", 2, "'a' is repeated"),
        ("a\tcats\nb\tdogs\n", 3, "2 documents cannot fill 3 shards"),
        ("a\tthe\nb\tof\n", 2, "none of the 2 documents has a word"),
        ("a\tcats\n", 0, "--shards must be from 1"),
    ],
)
def test_bad_input_leaves_no_shard(tmp_path, lines, shards, message):
    (tmp_path / "in.tsv").write_text(lines)
    with pytest.raises(QluceneError, match=message):
        qlucene.build_index(tmp_path / "in.tsv", tmp_path / "index", IndexOptions(shards=shards))
    assert [entry.name for entry in tmp_path.iterdir()] == ["in.tsv"]
