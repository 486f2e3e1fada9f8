"""The effect of the neural reranker, alone and blended, as docs/results.md has it.

    python scripts/neural_results.py COLLECTIONS [--model NAME] [--depth 20] [--topics 50]

It needs the `neural` extra. An interrupted run resumes.
"""

import logging
from dataclasses import replace

import numpy as np
import pandas as pd
import public

import qlucene
from qlucene.models.neural import Neural
from qlucene.report.summaries import means_table
from qlucene.report.tables import Table, show

FIRST, BLEND, SEED = "lucene-bm25", 0.3, 0
COLLECTIONS = ("cranfield", "scifact")


def sample(dataset: qlucene.Dataset, size: int) -> qlucene.Dataset:
    """With a random sample of its judged topics. A larger sample holds a smaller one."""
    chosen = np.random.default_rng(SEED).permutation(sorted(set(dataset.qrels["qid"])))[:size].tolist()
    qrels = dataset.qrels[dataset.qrels["qid"].isin(chosen)]
    return replace(dataset, topics={qid: dataset.topics[qid] for qid in chosen}, qrels=qrels)


def main() -> None:
    parser = public.parser(__doc__)
    parser.add_argument("--collection", action="append", choices=(*public.ENGLISH, *public.DEVELOPMENT))
    parser.add_argument("--model", default=Neural().model)
    parser.add_argument("--depth", type=int, default=20)
    parser.add_argument("--topics", type=int, default=50, help="of each collection")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("qlucene").setLevel(logging.INFO)
    alone = f"{FIRST}+rerank:{Neural(model=arguments.model).written(depth=arguments.depth)}"
    systems = {"first stage": FIRST, "alone": alone, f"blend={BLEND}": f"{alone},blend={BLEND}"}
    for name in arguments.collection or COLLECTIONS:
        dataset = sample(public.dataset(arguments.collections, name), arguments.topics)
        (result,) = qlucene.compare(dataset, list(systems.values()), ["nDCG@10", "AP"]).results
        table = means_table(result.scores)
        frame = table.frame.assign(model=pd.Series(list(systems), table.frame.index))
        show([Table(frame, f"{name}, {len(dataset.topics)} topics: {alone}", table.notes)], "markdown")
        print(result.scores.summary.drop(columns="model").to_string(), flush=True)


if __name__ == "__main__":
    main()
