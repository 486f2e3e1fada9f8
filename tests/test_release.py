"""What release 0.1.0 wrote still opens and gives the same runs, and its manual's examples still work."""

import io
import os
import subprocess
import sys
import tarfile

import pytest

from tests.test_docs import PAGES, ROOT, blocks, run_examples

pytestmark = pytest.mark.slow

RELEASE = "f521716"
COMMANDS = """
import shlex, sys
import qlucene.cli

package, *commands = sys.argv[1:]
assert qlucene.cli.__file__.startswith(package), qlucene.cli.__file__
for command in commands:
    sys.argv = ["qlucene", *shlex.split(command)]
    try:
        qlucene.cli.main()
    except SystemExit as end:
        assert not end.code, command
"""
ENGLISH = "--input sample/corpus.jsonl"
INDEXES = {
    "english": ENGLISH,
    "sharded": f"{ENGLISH} --shards 3",
    "krovetz": f"{ENGLISH} --stemmer krovetz --keepStopwords --no-store-text --storeDocvectors",
    "bigrams": "--input chinese.tsv --language zh",
    "characters": "--input chinese.tsv --language zh --granularity character",
}
CHINESE = [
    "信息检索的语言模型",
    "语言模型需要平滑",
    "海洋潮汐由月球引起",
    "月球绕地球运行",
    "海",
    "检索海洋信息",
]
FEW_MODELS = ["bm25", "lucene-qld+rm3", "dirichlet", "twostage+rm3", "bm25+rerank:jm:lambda=auto"]
MODELS = [
    *FEW_MODELS,
    "lucene-bm25:k1=1.2,b=0.75+rm3:terms=5,docs=3,weight=0.3",
    "qld:mu=auto",
    "lucene-qljm:lambda=0.7",
    "dirichlet:mu=auto",
    "dirichlet:mu=100,prior=length",
    "dirichlet:prior=uniform,candidates=all",
    "dirichlet:prior=prior.txt",
    "dirichlet:oov=floor,score=kl",
    "dirichlet+rm3:terms=50,weight=0.3",
    "jm",
    "jm:lambda=auto,score=cross-entropy",
    "twostage:mu=500,lambda=0.3",
    "absolute",
    "mle",
    "exact-bm25",
    "exact-bm25+rm3",
    "tfidf",
    "tfidf:tf=raw",
    "qld+rm3+rerank:dirichlet:mu=100+rm3",
    "dirichlet+rerank:lucene-qld+rerank:absolute",
]
SEARCHES = [
    *(f"--index english --topics sample/topics.tsv --model {model}" for model in MODELS),
    *(f"--index sharded --topics sample/topics.tsv --model {model}" for model in MODELS),
    *(f"--index krovetz --topics sample/topics.tsv --model {model}" for model in FEW_MODELS),
    *(f"--index bigrams --topics questions.tsv --model {model}" for model in FEW_MODELS),
    *(f"--index characters --topics questions.tsv --model {model}" for model in FEW_MODELS),
    "--index english --topics sample/topics.tsv --qrels sample/qrels.txt --model dirichlet+rm3:judged=true",
    "--index english --topics sample/topics.tsv --bm25 --k1 1.2 --rm3 --hits 7 --output-format msmarco",
]
FILES = "--topics sample/topics.tsv --qrels sample/qrels.txt"
EXPERIMENTS = {
    "named": "sample",
    "files": f"{ENGLISH} {FILES} --model bm25+rm3 --model twostage --model qld+rerank:dirichlet:mu=auto",
    "indexed": f"--index sharded {FILES} --model bm25 --model dirichlet --prior length --hits 20",
    "tuned": "sample --tune --model bm25 --model dirichlet --model jm",
}


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """A folder with the release's package and manual."""
    parts = ["qlucene", "docs", "README.md"]
    archived = subprocess.run(["git", "archive", RELEASE, *parts], cwd=ROOT, capture_output=True)
    if archived.returncode:
        pytest.skip(f"this checkout's history lacks {RELEASE}")
    folder = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archived.stdout)) as archive:
        archive.extractall(folder, filter="data")
    return folder


def run_commands(source, folder, commands):
    """Run `qlucene` commands in one process, with the package in `source`."""
    done = subprocess.run(
        [sys.executable, "-c", COMMANDS, source / "qlucene", *commands],
        cwd=folder,
        env=os.environ | {"PYTHONPATH": str(source)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]


def runs(output):
    """Commands that write their runs into this folder."""
    rerank = "rerank --index english --topics sample/topics.tsv --run old/0.txt --model jm --depth 5"
    commands = [*(f"search {search}" for search in SEARCHES), rerank]
    return [f"{command} --output {output}/{number}.txt" for number, command in enumerate(commands)]


@pytest.fixture(scope="module")
def written(release, tmp_path_factory):
    """A folder in which the release has built indexes, searched them and saved experiments."""
    folder = tmp_path_factory.mktemp("written")
    (folder / "sample").symlink_to(release / "qlucene" / "sample")
    for name, lines in {
        "chinese.tsv": (f"c{number}\t{text}" for number, text in enumerate(CHINESE)),
        "questions.tsv": ("1\t语言模型", "2\t月球和海洋", "3\t海"),
        "prior.txt": (f"d{number:03} {number % 7}" for number in range(1, 127)),
    }.items():
        (folder / name).write_text("\n".join(lines), encoding="utf-8")
    commands = [
        *(f"index --index {name} {flags}" for name, flags in INDEXES.items()),
        *runs("old"),
        *(f"compare {flags} --output {name}" for name, flags in EXPERIMENTS.items()),
    ]
    run_commands(release, folder, commands)
    return folder


def test_its_indexes_give_the_same_runs(written):
    run_commands(ROOT, written, runs("new"))
    for number, command in enumerate(runs("new")):
        old, new = ((written / age / f"{number}.txt").read_bytes() for age in ("old", "new"))
        assert old and new == old, command


def test_its_experiments_repeat(written):
    run_commands(ROOT, written, [f"repeat {name} --output {name}-again" for name in EXPERIMENTS])
    for name in EXPERIMENTS:
        old, new = (
            sorted(file.read_bytes() for file in (written / folder / "runs").rglob("*.txt"))
            for folder in (name, f"{name}-again")
        )
        assert old and new == old, name


def test_its_manuals_examples_run(release, tmp_path_factory):
    """test_docs.py runs those that are still in the manual. Some of them build the others' indexes."""
    current = {block for page in PAGES for block in blocks(page)}
    pages = [blocks(page) for page in release.rglob("*.md")]
    assert sum(map(len, pages)) == 25
    for page in pages:
        if not current.issuperset(page):
            needed = [block for block in page if block not in current or "qlucene index" in block[1]]
            run_examples(needed, tmp_path_factory.mktemp("examples"))
