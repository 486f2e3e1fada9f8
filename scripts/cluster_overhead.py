"""What shards and Dask cost on one machine: `python scripts/cluster_overhead.py DOCUMENTS TOPICS`."""

import argparse
import logging
from functools import partial
from statistics import median
from tempfile import TemporaryDirectory

from distributed import Client
from timing import once

import qlucene

MODELS = ("dirichlet", "dirichlet+rm3", "lucene-qld")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("documents")
    parser.add_argument("topics")
    parser.add_argument("--topic-field", action="append", default=[])
    parser.add_argument("--repeats", type=int, default=5)
    given = parser.parse_args()
    logging.getLogger("qlucene").setLevel(logging.ERROR)
    topics, first = qlucene.read_topics(given.topics, given.topic_field), {}
    print(f"Seconds; {len(topics):,} topics at 1000 hits, the median of {given.repeats} warm runs.\n")
    print("| Shards | Runs in | index |", " | ".join(f"`{model}`" for model in MODELS), "|")
    print("|---" * (3 + len(MODELS)) + "|")
    with (
        Client(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
        ) as workers,
        TemporaryDirectory() as folder,
    ):
        qlucene.start_jvm()
        workers.run(qlucene.start_jvm)
        for shards, client in ((1, None), (3, None), (8, None), (3, workers), (8, workers)):
            options = qlucene.IndexOptions(shards=shards)
            row = [once(partial(qlucene.build_index, given.documents, folder, options, True, client=client))]
            index = qlucene.Index(folder, client=client)
            for model in MODELS:
                search = partial(index.search, topics, model)
                run = search()
                assert first.setdefault(model, run).equals(run), f"{shards} shards change {model}"
                row.append(median(once(search) for _ in range(given.repeats)))
            print(f"| {shards} | {'2 workers' if client else 'one process'} |", *(f"{s:.2f} |" for s in row))


if __name__ == "__main__":
    main()
