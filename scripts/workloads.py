"""What the benchmark searches. Each workload has queries that the kernel was tuned on, and held-out ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import xxhash

import qlucene
from qlucene import Reading
from qlucene.storage import whole_folder

FOLDER = Path("indexes/benchmark")
VOCABULARY, ZIPF, MEAN_LENGTH, STOP_WORDS = 1_000_000, 1.07, 40, 30
_CUMULATIVE = np.cumsum(np.arange(1, VOCABULARY + 1) ** -ZIPF)


@dataclass(frozen=True, eq=False)
class Workload:
    name: str
    corpus: Path
    index: Path
    tuning: dict[str, str]
    held_out: dict[str, str]

    def open(self) -> qlucene.Index:
        return (
            qlucene.Index(self.index) if self.index.exists() else qlucene.build_index(self.corpus, self.index)
        )


def _zipf(random: np.random.Generator, count: int, skip: int = 0) -> np.ndarray:
    return np.searchsorted(
        _CUMULATIVE, random.uniform(_CUMULATIVE[skip - 1] if skip else 0, _CUMULATIVE[-1], count)
    )


def _write_passages(folder: Path, files: int) -> None:
    """In files of 100,000, so that Anserini too can index them on several threads."""
    random, words = np.random.default_rng(0), np.array([f"w{rank}" for rank in range(VOCABULARY)], object)
    with whole_folder(folder) as draft:
        for file in range(files):
            stops = np.cumsum(random.gamma(6, MEAN_LENGTH / 6, 100_000).astype(int) + 1).tolist()
            tokens = words[_zipf(random, stops[-1])].tolist()
            with (draft / f"{file:03}.jsonl").open("w") as out:
                for number, (start, stop) in enumerate(pairwise([0, *stops]), 100_000 * file):
                    out.write(f'{{"id": "p{number}", "contents": "{" ".join(tokens[start:stop])}"}}\n')


def generated_queries(seed: int, count: int = 1000) -> dict[str, str]:
    """2 to 7 terms, as frequent as in the passages, but for the most frequent, which play stop words."""
    random = np.random.default_rng(seed)
    ranks = (_zipf(random, size, STOP_WORDS) for size in random.integers(2, 8, count))
    return {str(number): " ".join(f"w{rank}" for rank in each) for number, each in enumerate(ranks)}


def generated(work: Path, millions: int) -> Workload:
    """Seeded passages of 40 tokens on average, with Zipf's distribution over a million words."""
    corpus = work / f"{millions}M-corpus"
    if not corpus.exists():
        _write_passages(corpus, 10 * millions)
    return Workload(
        f"{millions}M passages", corpus, work / f"{millions}M", generated_queries(1), generated_queries(2)
    )


def acm_cr(collections: Path, work: Path, field: str) -> Workload:
    """All its topics, by `title` or `desc`. Those from half of the citing papers are held out."""
    halves: tuple[dict[str, str], dict[str, str]] = ({}, {})
    for kind in ("contexts", "sentences"):
        file, lenient = collections / "acm-cr" / f"{kind}.topics", Reading(keep_first=True)
        papers = qlucene.read_topics(file, ["title"], lenient)
        for qid, text in qlucene.read_topics(file, [field], lenient).items():
            halves[xxhash.xxh32_intdigest(str(papers[qid]).encode()) % 2][f"{kind}-{qid}"] = str(text)
    name = f"acm-cr {'titles' if field == 'title' else 'descriptions'}"
    return Workload(name, collections / "acm-cr" / "corpus.jsonl.gz", work / "acm-cr", *halves)


def new_titles(workload: Workload, size: int) -> Iterator[dict[str, str]]:
    """Batches of the titles of sampled documents, none of which is taken twice."""
    titles = [document.text.partition("\n")[0] for document in qlucene.read_documents(workload.corpus)]
    order = np.random.default_rng(0).permutation(len(titles)).tolist()
    for start in range(0, len(order), size):
        yield {str(number): titles[number] for number in order[start : start + size]}


def scifact(collections: Path, work: Path) -> Workload:
    folder = collections / "scifact"
    train, test = (qlucene.load_dataset(folder, split=split).topics for split in ("train", "test"))
    return Workload("SciFact", folder / "corpus.jsonl.gz", work / "scifact", train, test)
