"""The neural reranker against a plain transformers loop, as docs/neural.md has it.

    python scripts/neural_speed.py COLLECTIONS [--model NAME]... [--pairs 64]

It needs the `neural` extra. It is also the part `neural` of benchmark.py.
"""

import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pandas as pd
import public
import torch
from plain_transformers import Plain

import qlucene
from qlucene.models.neural import Neural
from qlucene.report.tables import Table, show

MODELS = ("google/flan-t5-small", "distilbert/distilgpt2")
PAIRS, BATCH, SEED = 64, 8, 0


def workloads(run: pd.DataFrame, pairs: int) -> dict[str, pd.DataFrame]:
    """Parts of a run. The first has all the pairs of random documents, so it shares them as the run does."""
    sizes = run["docno"].value_counts().sort_index().sample(frac=1, random_state=SEED)
    documents = sizes.index[: np.searchsorted(sizes.cumsum(), pairs) + 1]
    return {"all topics": run[run["docno"].isin(documents)], "one topic": run.head(pairs // 2)}


def rows(
    collections: Path, models: Sequence[str] = MODELS, pairs: int = PAIRS
) -> Iterator[dict[str, object]]:
    """The neural reranker on SciFact's top 100, on one thread, in pairs a CPU second"""
    torch.set_num_threads(1)
    dataset = public.dataset(collections, "scifact")
    with TemporaryDirectory() as scratch, patch.dict(os.environ, QLUCENE_CACHE=scratch):
        index = qlucene.build_index(dataset.documents, Path(scratch, "index"), dataset.options)
        run = index.search(dataset.topics, "lucene-bm25", 100)
        for name in models:
            plain, model = Plain(name), Neural(model=name)
            index.score("warm up", run["docno"][:1], model)
            plain.scores([("warm up", index.text(run["docno"][0]))])
            for workload, part in workloads(run, pairs).items():
                qlucene.remove_neural_scores()
                keys = list(zip(part["qid"], part["docno"], strict=True))
                texts = [(dataset.topics[qid], index.text(docno)) for qid, docno in keys]
                start = time.process_time()
                expected = plain.scores(texts, BATCH)
                middle = time.process_time()
                found = index.rerank(dataset.topics, part[["qid", "docno", "score"]], model)
                ours, theirs = time.process_time() - middle, middle - start
                difference = found.set_index(["qid", "docno"])["score"][keys].to_numpy() - expected
                yield {
                    "model": name,
                    "workload": workload,
                    "pairs": len(part),
                    "documents": part["docno"].nunique(),
                    "qlucene": round(len(part) / ours, 1),
                    "plain loop": round(len(part) / theirs, 1),
                    "ratio": f"{theirs / ours:.1f}x",
                    "largest difference": f"{np.abs(difference).max():.0e}",
                }


def main() -> None:
    parser = public.parser(__doc__)
    parser.add_argument("--model", action="append")
    parser.add_argument("--pairs", type=int, default=PAIRS)
    arguments = parser.parse_args()
    found = rows(arguments.collections, arguments.model or MODELS, arguments.pairs)
    show([Table(pd.DataFrame(found).astype(str), rows.__doc__)], "markdown")


if __name__ == "__main__":
    main()
