"""Several collections and analyzers in one table, and LaTeX that compiles."""

import re
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import qlucene
from qlucene import QluceneError

pytestmark = pytest.mark.slow

MODELS = "--model bm25 --model dirichlet:mu=auto"


@pytest.fixture
def mine(here):
    """A second collection: the sample's first half of the topics, not stemmed."""
    lines = Path("qrels.txt").read_text().splitlines(keepends=True)
    topics = list(dict.fromkeys(line.split()[0] for line in lines))
    Path("half.txt").write_text("".join(line for line in lines if line.split()[0] in topics[::2]))
    parts = 'documents = "corpus.jsonl"\ntopics = "topics.tsv"\nqrels = "half.txt"\nstemmer = "none"\n'
    Path("mine.toml").write_text(parts)
    return "mine.toml"


def values(records):
    return {(each["collection"], each["model"]): each["value"] for each in records}


def test_one_table_of_collections_with_another_tools_runs(cli, mine):
    for name in (mine, "sample"):
        qlucene.write_run(qlucene.compare(name, "jm").results[0].runs["jm"], f"mu={name}.txt", "theirs")
    line = f"compare {mine} sample {MODELS} --model jm -m AP --run other=mu={mine}.txt"
    found = values(cli(f"{line} --run other=mu=sample.txt --format json --no-report --output out"))
    for collection in ("mine", "sample", "(mean)"):
        assert found[collection, "other"] == found[collection, "jm"]
    assert found["mine", "jm"] != found["sample", "jm"]
    assert found["(mean)", "jm"] == pytest.approx((found["mine", "jm"] + found["sample", "jm"]) / 2)
    row = r".*".join(f"{found[each, 'other']:.4f}" for each in ("mine", "sample", "(mean)"))
    for end in ("txt", "md", "tex"):
        assert re.search(f"other.*{row}", Path(f"out/table.{end}").read_text())
    assert values(cli("repeat out --output again --format json")) == found
    with pytest.raises(QluceneError, match="1 file for 2 collections"):
        cli(line)
    assert ("sample", "mu=sample.txt") in values(
        cli("compare sample --model jm --run mu=sample.txt --format json")
    )


def test_collections_with_no_measure_in_common_have_no_mean(here):
    datasets = [qlucene.load_dataset("sample", name=name, measures=[name]) for name in ("AP", "RR")]
    last = qlucene.compare(datasets, "jm").table("markdown").split("Scores on")[1]
    assert "| model | AP (AP) | RR (RR) |" in last


def test_analyzers_are_tested_against_each_other(cli):
    line = "compare sample --model jm -m AP --format json"
    porter, none = cli(f"{line} --analyzer stemmer=porter,none --output out")
    assert (none["model"], none["baseline"]) == ("jm (stemmer=none)", "jm (stemmer=porter)")
    assert (
        none["value"] == cli(f"{line} --stemmer none")[0]["value"] != porter["value"] == cli(line)[0]["value"]
    )
    assert 0 < none["p"] <= 1
    assert len(list(Path("out/runs/sample").iterdir())) == 2
    assert cli("repeat out --output again --format json") == [porter, none]
    for flags, message in {
        "stemmer=none": "two values",
        "stemmer=none,snowball": "snowball",
        "mu=1,2": "--analyzer key",
        "stemmer=none,porter --stemmer none": "is varied",
        "granularity=word,bigram": "needs --language zh",
    }.items():
        with pytest.raises(QluceneError, match=message):
            cli(f"{line} --analyzer {flags}")


def test_chinese_granularities(here):
    documents, topics = {"a": "北京大学", "b": "学生在京"}, {"1": "北京"}
    varied = {"granularity": ["bigram", "character"]}
    runs = (
        qlucene.compare(documents, "jm", topics=topics, qrels={"1": {"a": 1}}, analyzers=varied)
        .results[0]
        .runs
    )
    assert [list(run["docno"]) for run in runs.values()] == [["a"], ["a", "b"]]


def test_tuning_on_several_collections(cli, mine):
    line = "--model dirichlet --grid mu=1,30,3000 --format json"
    records = pd.DataFrame(cli(f"tune {mine} sample {line}"))
    score = records.groupby(["kind", "collection"])["value"].first()
    grid = records[records["kind"] == "grid"].pivot(index="mu", columns="collection", values="value")
    assert score["held-out", "sample"] == cli(f"tune sample {line}")[0]["value"]
    assert score["transfer", "mine"] == pytest.approx(grid["mine"][grid["sample"].idxmax()])
    assert score["transfer", "sample"] == pytest.approx(grid["sample"][grid["mine"].idxmax()])
    assert score["shared", "(mean)"] == pytest.approx(grid.mean(axis=1).max())
    assert "(mean)" in cli(f"tune {mine} sample --model jm --grid lambda=0.1,0.5")


def test_a_note_is_not_given_for_each_fold(cli, caplog):
    lines = Path("topics.tsv").read_text().splitlines()
    Path("topics.tsv").write_text("".join(f"{line} zz{number}\n" for number, line in enumerate(lines)))
    cli("compare sample --topics topics.tsv --tune --model dirichlet --model jm")
    assert len({message for message in caplog.messages if "zz" in message}) == 1


@pytest.fixture
def latex(cli, mine):
    long = "spud:omega=0.35,lambda=0.5+reweight:burstiness=0.75,repeats=0.7"
    Path("odd.toml").write_text('dataset = "sample"\nname = "R&D_50% #1 {a} ~^\\\\"\n')
    return cli(
        f"compare {mine} odd.toml {MODELS} --model {long} --tune --grid k1=0.1,0.2 --grid b=0.4 "
        "--by query-length --format latex"
    ) + cli("tune sample --grid mu=1,2 --format latex")


def test_latex_has_labels_and_names_but_no_advice_or_marks(latex):
    labels = re.findall(r"\\label\{(tab:[a-z0-9-]+)\}", latex)
    assert len(set(labels)) == latex.count(r"\begin{table}")
    assert all(re.search(r"mine|R\\&D|sample", caption) for caption in re.findall(r"\\caption\{.{30}", latex))
    assert "dirichlet:mu=auto: estimated mu=" in latex
    assert not re.search(r"\{\[\}\d|may do better|Report the", latex)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex and booktabs")
def test_latex_compiles(latex):
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    Path("paper.tex").write_text(start + latex + r"\end{document}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"], capture_output=True
    )
    assert done.returncode == 0, done.stdout[-2000:]
    assert b"multiply" not in done.stdout
