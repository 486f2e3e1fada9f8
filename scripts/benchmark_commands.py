"""The other commands and calls, at a usual size and at ten times that. It needs no peers.

python scripts/benchmark_commands.py COLLECTIONS [--work DIR]
"""

import logging
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd
import public
import workloads
from timing import QLUCENE, command, once

import qlucene
from qlucene.report.tables import show

Job = tuple[str, str, Callable[[], object]]


def first(dataset: qlucene.Dataset, count: int) -> qlucene.Dataset:
    topics = dict(islice(dataset.topics.items(), count))
    return replace(dataset, topics=topics, qrels=dataset.qrels[dataset.qrels["qid"].isin(topics)])


def jobs(collections: Path, work: Path, scale: int) -> Iterator[Job]:
    """What is done, to how much, and the doing of it."""
    setup = qlucene.Setup(indexes=work / "indexes")
    for name, usual, label in (("cmrc2018", 320, "Chinese bigram"), ("arguana", 140, "ArguAna's long")):
        dataset = first(public.dataset(collections, name), usual * scale)
        index = qlucene.compare(dataset, "jm", "AP", setup=setup).results[0].collection.index
        for model in ("dirichlet", "twostage", "lucene-qld"):
            yield (
                f"{label} queries, {model}",
                f"{usual * scale:,} topics",
                partial(index.search, dataset.topics, model),
            )

    dataset, size = first(public.dataset(collections, "scifact-train"), 80 * scale), f"{80 * scale} topics"
    comparison = qlucene.compare(dataset, setup=setup)
    index = comparison.results[0].collection.index
    yield "compare on SciFact", size, partial(qlucene.compare, dataset, setup=setup)
    yield "its HTML report", size, partial(qlucene.write_report, comparison, work / "report.html")
    yield (
        "crosscheck of lucene-qld",
        size,
        partial(qlucene.crosscheck, index, dataset.topics, "lucene-qld", qrels=dataset.qrels),
    )

    passages = workloads.generated(work, 1)
    workload = workloads.acm_cr(collections, work, "title") if scale == 1 else passages
    index, texts = workload.open(), list(workload.held_out.values())[:100]
    size, docnos = (
        f"{index.statistics()['documents']:,} documents",
        index.search(texts[0], hits=2)["docno"].tolist(),
    )
    for model in ("dirichlet", "lucene-bm25"):
        yield (
            f"100 single search calls, {model}, 10 hits",
            size,
            lambda m=model: [index.search(text, m, 10) for text in texts],
        )
    asked = ("--index", workload.index, "--query", texts[0], "--doc", docnos[0], "--doc", docnos[1])
    yield "qlucene explain, the whole command", size, partial(command, *QLUCENE, "explain", *asked)

    run = passages.open().search(workloads.generated_queries(3, 700 * scale))
    size, run_file, qrels_file = f"{len(run):,} hits", work / "run.txt", work / "qrels.txt"
    judged = run[run["rank"] % 97 == 3]
    judged.assign(zero=0, label=1)[["qid", "zero", "docno", "label"]].to_csv(
        qrels_file, sep=" ", header=False, index=False
    )
    yield "write_run", size, partial(qlucene.write_run, run, run_file, "dirichlet")
    yield (
        "qlucene eval, the whole command",
        size,
        partial(command, *QLUCENE, "eval", "--qrels", qrels_file, run_file),
    )


def main() -> None:
    parser = public.parser(__doc__)
    parser.add_argument("--work", type=Path, default=workloads.FOLDER, help="for corpora and indexes")
    arguments = parser.parse_args()
    logging.getLogger("qlucene").setLevel(logging.ERROR)
    rows: dict[str, dict[str, str]] = {}
    for scale, column in ((1, "usual"), (10, "ten times")):
        for name, size, job in jobs(arguments.collections, arguments.work, scale):
            if scale == 1 or "single" in name:
                job()  # warm
            rows.setdefault(name, {"what": name})[column] = f"{once(job):.2f} s for {size}"
    show(pd.DataFrame(rows.values()), "markdown")


if __name__ == "__main__":
    main()
