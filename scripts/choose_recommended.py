"""How `recommended` was chosen, on the development collections and never on test judgments.

    python scripts/choose_recommended.py COLLECTIONS

START and the graph's constants came from a wider exploration of these same collections.
From START it takes each step in turn, and keeps the step's best candidate if that gains MARGIN. It prints
every candidate's AP as a ratio to lucene-bm25's, and the mean of those, in which ACM-CR counts once.
"""

import logging
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import public
from timing import some

import qlucene
from qlucene.engine import graph

SHARES = {"scifact-train": 1 / 3, "nfcorpus-dev": 1 / 3, "acm-cr": 1 / 6, "acm-cr-contexts": 1 / 6}
TOPICS = {"acm-cr": 276, "acm-cr-contexts": 134}  # every second one, as this collection is the slow one
MARGIN = 0.003

START = "spud:omega=0.35,lambda=0.5+neighbours:docs=30,weight=0.45+reweight:burstiness=0.75,repeats=0.7"
KEYS = {
    "omega": (0.2, 0.5),
    "lambda": (0.3, 0.7),
    "neighbours.weight": (0.3, 0.6),
    "reweight.burstiness": (0, 0.5),
    "reweight.repeats": (1,),
}
FEEDBACK = (
    "+rm3:terms=50,weight=0.7,soften=0.5,idf=1",
    "+rm3:terms=20,weight=0.8,soften=0.5,idf=1,pivot=10",
    "+rm3:terms=20,weight=0.8,soften=0.5,pivot=10",
    "+rm3:docs=20,terms=20,weight=0.8,soften=0.5,pivot=10",
    "+rm3:docs=20,terms=20,weight=0.7,soften=0.5,pivot=10",
    "+rm3:docs=20,terms=20,weight=0.8,pivot=10",
)
ORDER = ("+sdm", "+sdm:ordered=0.05,unordered=0.03")
GRAPH = {"SIMILAR": 30, "COSINE_POWER": 1.0, "HUB_POWER": 0.0, "SECOND_STEP": 0.0}
"""Other values of the graph's constants. They are only shown, as are the candidates that are too slow."""


class Development:
    def __init__(self, folder: Path) -> None:
        datasets = [public.dataset(folder, name) for name in SHARES]
        self.collections = [result.collection for result in qlucene.compare(datasets, ["jm"], "AP").results]
        self.ratios = cache(self._ratios)
        self.baseline = self.ap("lucene-bm25")

    def ap(self, model: str) -> pd.Series:
        found = {}
        for name, each in zip(SHARES, self.collections, strict=True):
            topics = {qid: each.dataset.topics[qid] for qid in each.qrels["qid"].unique()}
            topics = some(topics, TOPICS.get(name, len(topics)))
            with qlucene.Index(each.index.paths) as index:
                run = index.search(topics, model)
            found[name] = qlucene.Evaluator(each.qrels[each.qrels["qid"].isin(topics)], "AP")(run)[
                "AP"
            ].mean()
        return pd.Series(found)

    def _ratios(self, model: str, note: str = "") -> float:
        ratios = self.ap(model) / self.baseline
        mean = ratios @ pd.Series(SHARES)
        print(*(f"{value:.3f}" for value in (*ratios, mean)), model, note, sep="\t", flush=True)
        return mean

    def better(self, best: str, candidates: list[str]) -> str:
        bar, leader = self.ratios(best) + MARGIN, max(candidates, key=self.ratios)
        return leader if self.ratios(leader) >= bar else best


def with_value(model: str, key: str, value: float) -> str:
    return str(qlucene.parse_model(model).with_values({key: value}))


def main() -> None:
    logging.getLogger("qlucene").setLevel(logging.ERROR)
    development, best = Development(public.parser(__doc__).parse_args().collections), START
    print(*SHARES, "mean", "model", sep="\t")
    for key, values in KEYS.items():
        best = development.better(best, [with_value(best, key, value) for value in values])
    without_feedback = best
    for parts in (FEEDBACK, ORDER):
        best = development.better(best, [best + part for part in parts])
    print("chosen:", qlucene.parse_model(best), flush=True)
    for slower in (with_value(best, "neighbours.docs", 60), f"{best}+translation"):
        development.ratios(slower, "too slow")
    for name, value in GRAPH.items():
        with patch.object(graph, name, value):
            development.ratios(without_feedback, f"{name}={value}")


if __name__ == "__main__":
    main()
