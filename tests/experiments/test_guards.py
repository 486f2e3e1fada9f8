"""No output takes the place of an input or of a user's file, and no flag is ignored."""

import json
import os
import shutil
import socket
import zipfile
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

import qlucene
from qlucene import QluceneError
from qlucene.cli import app
from qlucene.experiments import collection
from qlucene.formats.datasets.loading import SAMPLE
from qlucene.index import record
from qlucene.report import overview
from qlucene.storage import note_input, sparing_inputs, whole_file, whole_folder

FILES = "compare --input corpus.jsonl --topics topics.tsv --qrels qrels.txt"
SEARCH, RERANK, EXPLAIN, CHECK = (
    f"{command} --index mine --topics topics.tsv"
    for command in ("search", "rerank --run run.txt", "explain --doc d001 --topic 1", "crosscheck")
)
GIVEN = "compare --index mine --topics topics.tsv --qrels qrels.txt --model jm"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    options = qlucene.IndexOptions(qlucene.Analysis(stemmer="none"))
    return qlucene.build_index(SAMPLE / "corpus.jsonl", tmp_path_factory.mktemp("unstemmed") / "i", options)


@pytest.fixture
def inputs(here, built):
    """An unstemmed index, a run, a prior, stop words, and the topics under other names."""
    shutil.copytree(built.paths[0], "mine")
    qlucene.write_run(built.search(qlucene.read_topics("topics.tsv"), "jm", 10), "run.txt", "tag")
    Path("prior.tsv").write_text("".join(f"d{number:03}\t{number}\n" for number in range(1, 127)))
    with zipfile.ZipFile("pack.zip", "w") as archive:
        archive.write("topics.tsv", "t.tsv")
    os.link("topics.tsv", "hard.tsv")
    Path("soft.tsv").symlink_to("topics.tsv")
    Path("alias").symlink_to("mine")
    Path("linked").mkdir()
    Path("linked/topics.tsv").symlink_to(here / "topics.tsv")


@pytest.mark.parametrize(
    "line",
    [
        f"{RERANK} --depth 3 --output run.txt",
        f"{SEARCH} --model jm --prior prior.tsv --output prior.tsv",
        f"{SEARCH} --model qld+rerank:jm:prior=prior.tsv --output prior.tsv",
        f"{SEARCH} --output hard.tsv",
        f"{SEARCH} --output soft.tsv",
        f"{SEARCH} --output linked/../topics.tsv",
        f"{SEARCH} --output mine/qlucene.json",
        f"{SEARCH} --output alias/new/run.txt",
        "search --index mine --topics pack.zip/t.tsv --output pack.zip",
        "search --index mine --topics linked --output topics.tsv",
        f"{EXPLAIN} --html topics.tsv",
        "export --index mine --output mine/export",
        f"{GIVEN} --output mine/results",
    ],
)
def test_no_output_takes_the_place_of_an_input(cli, inputs, monkeypatch, line):
    before = contents()
    for work in ("search", "rerank"):
        monkeypatch.setattr(qlucene.Index, work, lambda *given, **named: pytest.fail("refused too late"))
    with pytest.raises(QluceneError, match=r"would replace the input|would be read as input"):
        cli(line)
    assert contents() == before


@pytest.mark.parametrize("writer", [whole_file, whole_folder])
def test_an_input_that_is_opened_only_while_writing_is_spared(inputs, writer):
    target = "run.txt" if writer is whole_file else "mine"
    before = contents()
    with pytest.raises(QluceneError, match="would replace"), sparing_inputs(), writer(target) as draft:
        draft.touch()
        note_input(target)
    assert contents() == before


def test_a_snapshot_is_still_written_into_its_index(cli, inputs):
    shutil.rmtree("mine/qlucene-snapshot")
    assert cli(f"{SEARCH} --model jm --hits 1").count("\n") == 20
    assert Path("mine/qlucene-snapshot").is_dir()


def test_a_program_may_write_a_run_over_its_file(inputs):
    qlucene.write_run(qlucene.read_run("run.txt").head(3), "run.txt", "tag")
    assert len(qlucene.read_run("run.txt")) == 3


def test_a_file_saved_while_the_report_is_drawn_is_kept(cli, monkeypatch):
    def draw(comparison, path):
        Path("out").mkdir(exist_ok=True)
        Path("out/notes.txt").write_text("mine")

    monkeypatch.setattr(overview, "write_report", draw)
    with pytest.raises(QluceneError, match=r"notes\.txt.* saved there meanwhile"):
        cli("compare sample --model jm --output out")
    assert Path("out/notes.txt").read_text() == "mine"


@pytest.fixture
def piped():
    ends = []

    def pipe(text):
        reading, writing = os.pipe()
        os.write(writing, text.encode())
        os.close(writing)
        if ends:  # under one name, as in a shell
            os.dup2(reading, ends[0])
        ends.append(reading)
        return f"/dev/fd/{ends[0]}"

    yield pipe
    for end in ends:
        os.close(end)


def test_different_piped_topics_get_different_folders(cli, piped):
    topics = Path("topics.tsv").read_text()
    for text in (topics, topics.replace("\t", "\thoney ")):
        cli("compare --input corpus.jsonl --qrels qrels.txt --model jm --topics", piped(text))
    assert len(list(Path("results").iterdir())) == 2


@pytest.mark.parametrize("flag", ["--input", "--run"])
def test_a_pipe_that_must_be_read_twice_is_refused(cli, piped, flag):
    with pytest.raises(QluceneError, match="is a pipe"):
        cli(f"compare sample --model jm {flag}", piped("a\tcats\n"))


def test_a_corpus_that_is_edited_during_the_build_leaves_no_index(cli, monkeypatch):
    corpus, build = Path("corpus.jsonl"), collection.build_index
    original = corpus.read_text()

    def meanwhile(*given, **named):
        corpus.write_text(original.replace("tide", "tile"))
        try:
            return build(*given, **named)
        finally:
            corpus.write_text(original)

    monkeypatch.setattr(collection, "build_index", meanwhile)
    with pytest.raises(QluceneError, match=r"corpus\.jsonl changed while"):
        cli(f"{FILES} --model jm --indexes own")
    assert not list(Path().glob("own/*"))


@pytest.mark.parametrize("name", ["corpus.jsonl", "mine/qlucene.json"])
@pytest.mark.parametrize(
    "meddle",
    [lambda file: os.link(file, "backup"), lambda file: os.chmod(file, 0o600)],
    ids=["link", "chmod"],
)
def test_a_file_that_keeps_its_contents_does_not_stop_a_build(inputs, monkeypatch, name, meddle):
    """uv, for one, links the bundled sample anew whenever it installs qlucene into another environment."""
    write = record.write_record
    monkeypatch.setattr(record, "write_record", lambda *given: (meddle(name), write(*given)))
    index = qlucene.build_index("corpus.jsonl", "mine", overwrite=True)
    assert index.analyze("running") == ["run"]


def test_shared_output_holds_no_folder_names(cli, inputs):
    home = Path("alice").absolute()
    for folder in ("a", "b"):
        (home / folder).mkdir(parents=True)
        for name in ("prior.tsv", "run.txt"):
            shutil.copy(name, home / folder)
    shutil.copy("corpus.jsonl", home)
    systems = " ".join(f"--model jm:prior={home}/{x}/prior.tsv --run {home}/{x}/run.txt" for x in "ab")
    parts = f"--input {home}/corpus.jsonl --topics topics.tsv --qrels qrels.txt"
    records = cli(f"compare {parts} {systems} -m AP --output out --no-report --format json")
    names = ["jm:prior=prior.tsv #1", "jm:prior=prior.tsv #2", "a/run.txt", "b/run.txt"]
    assert [record["model"] for record in records] == names
    for path in Path("out").rglob("*"):
        assert "alice" not in path.name
        assert path.is_dir() or path.name == "manifest.json" or "alice" not in path.read_text()
    cli("repeat out --output again")
    for line in (SEARCH, RERANK, EXPLAIN, CHECK, "tune sample --grid lambda=0.1,0.5"):
        printed = cli(f"{line} --model jm --prior {home}/a/prior.tsv")
        assert "prior=prior.tsv" in printed and "alice" not in printed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{SEARCH} --stemmer porter", "indexed with stemmer='none'"),
        (f"{GIVEN} --stemmer porter", "indexed with stemmer='none'"),
        (f"{GIVEN} --text-field title", "--text-field is for building"),
        (f"{GIVEN} --shards 1", "--shards is for building"),
        (f"{GIVEN} --store-text", "--store-text is for building"),
        (f"{FILES} --language de --stemmer porter", "only to the English"),
        (f"{FILES} --validation-topics topics.tsv", "needs --tune"),
        ("index --input corpus.jsonl --index new --pretokenized --stemmer krovetz", "only to the English"),
        (f"{SEARCH} --qrels qrels.txt", "judged=true"),
        (f"{SEARCH} --qrels-format trec", "needs --qrels"),
        (f"{SEARCH} --max-passage-hits 100", "needs --max-passage"),
        ("search --index mine --query bees --topic-field title", "needs --topics"),
        ("search --index mine --query bees --remove-query", "--topics"),
        ("search --index mine --query bees --encoding utf-8", "none is given"),
        ("export --index mine --output new --topic-field title", "needs --topics"),
        (f"{RERANK} --candidates matching", "is for a search"),
        (f"{CHECK} --run run.txt --hits 1000", "is for a search"),
        (f"{CHECK} --run run.txt --departures", "no --run"),
        (f"{CHECK} --test t", "needs --qrels"),
        (f"{CHECK} --model jm --qrels qrels.txt -m AP", "lucene-"),
        (f"{SEARCH} --model jm:prior=length --prior uniform", "model's string sets prior"),
        (f"{FILES} --baseline=", "empty value"),
        (f"{FILES} --report --no-report", "exclude each other"),
    ],
)
def test_a_flag_is_obeyed_or_refused(cli, inputs, line, message):
    with pytest.raises(QluceneError, match=message):
        cli(line)


def test_a_scheduler_without_shards_is_refused(cli):
    with socket.socket() as ours, pytest.raises(QluceneError, match="needs --shards"):
        ours.bind(("127.0.0.1", 0))
        cli(f"index --input corpus.jsonl --index new --scheduler tcp://127.0.0.1:{ours.getsockname()[1]}")


def test_a_granularity_at_its_default_is_held_against_the_index(make_index):
    index = make_index({"a": "信息检索"}, language="zh", granularity="character")
    with pytest.raises(QluceneError, match="granularity='character', not 'bigram'"):
        qlucene.Index(index.paths, qlucene.Analysis("zh", granularity="bigram")).analyze("检索")


def test_every_flag_that_takes_one_value_is_refused_twice(cli):
    flags = [
        (name, option.opts[0])
        for name, command in get_command(app).commands.items()
        for option in command.params
        if option.opts[0].startswith("--") and not (option.multiple or option.is_flag)
    ]
    assert ("tune", "--model") in flags
    commands = get_command(app).commands
    for name, flag in flags:
        with pytest.raises(QluceneError, match=f"{flag} is given 2 times"):
            commands[name].make_context(name, [flag, "1", f"{flag}=2"])


def test_each_run_gets_a_verdict(inputs, built):
    qlucene.write_run(built.search(qlucene.read_topics("topics.tsv"), "mle", 10), "bad.txt", "tag")
    done = CliRunner().invoke(app, f"{CHECK} --model jm --run bad.txt --run run.txt --format json")
    verdicts = [(each["run"], each["ok"]) for each in json.loads(done.stdout) if each["kind"] == "verdict"]
    assert (done.exit_code, verdicts) == (1, [("bad.txt", False), ("run.txt", True)])


def test_flags_at_their_defaults_override_a_toml_file(cli):
    Path("own.toml").write_text('dataset = "sample"\nshards = 2\nstore_text = false\nencoding = "utf-16"\n')
    cli("compare own.toml --model jm --shards 1 --store-text --encoding utf-8 --output out --no-report")
    (described,) = json.loads(Path("out/manifest.json").read_text())["experiment"]["datasets"]
    assert (described["shards"], described["store_text"], described["encoding"]) == (1, True, "utf-8")


def test_a_language_does_not_override_a_toml_files_granularity(here):
    Path("own.toml").write_text('dataset = "sample"\ngranularity = "character"\n')
    loaded = qlucene.load_dataset("own.toml", options=qlucene.IndexOptions(qlucene.Analysis("zh")))
    assert loaded.options.analysis.granularity == "character"
