"""qlucene against PISA, bm25s and stock Pyserini, as docs/performance.md has it.

    python scripts/benchmark.py COLLECTIONS [--part NAME]... [--work DIR]

It needs a full Pyserini, the `benchmark` group and a Java 21 in JAVA_HOME, and a quiet machine.
"""

import logging
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import islice
from pathlib import Path

import ir_measures
import neural_speed
import numpy as np
import pandas as pd
import peers
import public
import workloads
from pyserini.index.lucene import LuceneIndexReader
from timing import QLUCENE, REPEATS, command, median, median_command, once, some

import qlucene
from qlucene.jvm.runtime import anserini_jar
from qlucene.pipeline.parser import RECOMMENDED
from qlucene.report.tables import Table, show

LUCENE_TWIN = {"dirichlet": "lucene-qld", "jm": "lucene-qljm", "exact-bm25": "lucene-bm25"}
Rows = Iterator[dict[str, object]]


def each_us(seconds: float, topics: dict) -> int:
    return round(1e6 * seconds / len(topics))


def times(slower: float, faster: float) -> str:
    return f"{slower / faster:.{1 if slower < 20 * faster else 0}f}x"


class Benchmark:
    """Each public method is a part, which gives the rows of one table."""

    def __init__(self, collections: Path, work: Path, tuning: bool) -> None:
        self.collections, self.work = collections, work
        self.large = [workloads.acm_cr(collections, work, field) for field in ("title", "desc")]
        self.large.append(workloads.generated(work, 1))
        self.small = workloads.scifact(collections, work)
        self._topics = lambda workload: workload.tuning if tuning else workload.held_out
        self._pyserini_us = cache(self._time_pyserini)

    def _ours(
        self, index: qlucene.Index, topics: dict, model: str, hits: int = 1000, threads: int = 1
    ) -> int:
        return each_us(median(partial(index.search, topics, model, hits, threads=threads)), topics)

    def _time_pyserini(self, workload: workloads.Workload, model: str, hits: int) -> int:
        topics = some(self._topics(workload), 30 if hits > 10 else 100)
        return each_us(median(partial(peers.Pyserini(workload.index, model).run, topics, hits), 3), topics)

    def search(self) -> Rows:
        """Exact search on one thread, in microseconds a query"""
        for workload in (*self.large, self.small):
            index, topics = workload.open(), self._topics(workload)
            tokens, pisa, bm25s = (
                index.tokens(list(topics.values())),
                peers.Pisa(workload, index),
                peers.Bm25s(workload, index),
            )
            for hits in (1000, 10):
                by_bm25s, by_pisa = each_us(median(bm25s.batch(tokens, hits)), topics), {}
                for scorer in ("qld", "bm25"):
                    trials = pisa.batches(tokens[:: len(tokens) // 50], scorer, hits)
                    best = min(trials, key=lambda name: median(trials[name], 1))
                    by_pisa[scorer] = each_us(median(pisa.batches(tokens, scorer, hits)[best], 3), topics)
                for model, twin in LUCENE_TWIN.items():
                    if not qlucene.crosscheck(index, some(topics, 20), model, hits=hits).ok:
                        raise SystemExit(f"{model} does not rank as the reference does on {workload.name}")
                    fresh = workload.open()
                    fresh.statistics()  # opens the snapshot
                    first = each_us(once(partial(fresh.search, topics, model, hits)), topics)
                    ours, stock = (
                        self._ours(index, topics, model, hits),
                        self._pyserini_us(workload, twin, hits),
                    )
                    peer = by_pisa["bm25" if "bm25" in model else "qld"]
                    yield {
                        **{
                            "workload": workload.name,
                            "hits": hits,
                            "model": model,
                            "qlucene": ours,
                            "first pass": first,
                        },
                        **{"PISA": peer, "bm25s": by_bm25s, "Pyserini": stock},
                        **{
                            "vs the faster peer": times(min(peer, by_bm25s), ours),
                            "vs Pyserini": times(stock, ours),
                        },
                    }

    def threads(self) -> Rows:
        """Two threads against one: dirichlet at 1000 hits, in microseconds a query"""
        for workload in self.large:
            index, topics = workload.open(), self._topics(workload)
            one, two = (self._ours(index, topics, "dirichlet", threads=threads) for threads in (1, 2))
            yield {"workload": workload.name, "one": one, "two": two, "ratio": times(one, two)}

    def lucene(self) -> Rows:
        """Lucene's models and feedback at 1000 hits, in microseconds a query"""
        for workload in self.large:
            index, topics = workload.open(), some(self._topics(workload), 30)
            for model in (*LUCENE_TWIN.values(), "dirichlet+rm3"):
                stock = self._pyserini_us(workload, model.replace("dirichlet", "lucene-qld"), 1000)
                ours = self._ours(index, topics, model)
                yield {
                    "workload": workload.name,
                    "model": model,
                    "qlucene": ours,
                    "Pyserini": stock,
                    "ratio": times(stock, ours),
                }

    def rerank(self) -> Rows:
        """Reference rerank of 1000 candidates, against fetching their vectors, in microseconds a query"""
        path = self.work / "acm-cr-vectors"
        if not path.exists():
            qlucene.build_index(self.large[0].corpus, path, qlucene.IndexOptions(store_docvectors=True))
        index, reader = qlucene.Index(path), LuceneIndexReader(str(path))
        for workload in self.large[:2]:
            topics = some(self._topics(workload), 30)
            run = index.search(topics, "lucene-qld")
            ours = each_us(median(partial(index.rerank, topics, run)), topics)
            stock = round(
                1e6 * median(lambda run=run: [reader.get_document_vector(d) for d in run["docno"][:1000]], 3)
            )
            yield {"workload": workload.name, "qlucene": ours, "Pyserini": stock, "ratio": times(stock, ours)}

    def neural(self) -> Rows:
        """The neural reranker on SciFact's top 100, on one thread, in pairs a CPU second"""
        return neural_speed.rows(self.collections)

    def additions(self) -> Rows:
        """Word order and fields on acm-cr: new titles as queries, at 1000 hits, in microseconds a query"""
        workload, path = self.large[0], self.work / "acm-cr-fields"
        if not path.exists():
            options = qlucene.IndexOptions(fields=("title", "text"), store_positions=True)
            qlucene.build_index(workload.corpus, path, options)
        index, batches = qlucene.Index(path), workloads.new_titles(workload, 500)

        def on_new_queries(search: Callable[[dict], object], size: int = 500) -> int:
            unseen = [some(topics, size) for topics in islice(batches, REPEATS + 1)]
            each = iter(unseen)
            return each_us(median(lambda: search(next(each))), unseen[0])

        stock = on_new_queries(partial(peers.Pyserini(path, "lucene-qld+sdm").run, hits=1000), 50)
        common = ("+sdm", "+fields:title=3,text=1")
        for plain, additions in {"dirichlet": (*common, "+bigram"), "exact-bm25": common}.items():
            alone = on_new_queries(partial(index.search, model=plain))
            for addition in additions:
                if not qlucene.crosscheck(index, some(next(batches), 20), plain + addition).ok:
                    raise SystemExit(f"{plain}{addition} does not rank as the reference does")
                ours = on_new_queries(partial(index.search, model=plain + addition))
                yield {
                    "model": plain + addition,
                    "qlucene": ours,
                    "the plain model": alone,
                    "cost": f"{ours / alone:.1f}x",
                    "Anserini's SDM": stock if addition == "+sdm" else "",
                    "vs Anserini": times(stock, ours) if addition == "+sdm" else "",
                }

    def _positions(self, millions: int) -> dict[str, object]:
        workload, target = workloads.generated(self.work, millions), self.work / "timed-index"
        indexed = command(*QLUCENE, "index", "--input", workload.corpus, "--index", target, "--overwrite")
        search = ("search", "--index", target, "--model", "dirichlet+sdm", "--query", "w50 w60")
        built = command(*QLUCENE, *search, QLUCENE_HEAP="256m")
        size = sum(file.stat().st_size for file in target.glob("qlucene-positions-*/*"))
        shutil.rmtree(target)
        return {
            "corpus": workload.name,
            "indexing": f"{indexed.seconds:.1f} s",
            "positions": f"{built.seconds:.1f} s, {built.megabytes:.0f} MB",
            "size": f"{size / 1e6:.0f} MB",
        }

    def positions(self) -> Rows:
        """A first +sdm search, which builds positions from the stored text, with a Java heap of 256 MB"""
        return map(self._positions, (1, 10))

    def tune(self) -> Rows:
        """Tuning dirichlet over 20 values of mu with AP, in seconds"""
        dataset, grid = (
            public.dataset(self.collections, "cacm"),
            np.geomspace(10, 10_000, 20).round().tolist(),
        )
        setup, plan = (
            qlucene.Setup(threads=1, indexes=self.work / "indexes"),
            qlucene.TuningPlan({"mu": grid}),
        )
        ours = median(partial(qlucene.tune, dataset, "dirichlet", plan, "AP", setup))
        judged = dataset.qrels.set_axis(["query_id", "doc_id", "relevance"], axis=1)
        evaluator, stock_searcher = (
            ir_measures.evaluator([ir_measures.AP], judged),
            peers.Pyserini(self._cacm(), "lucene-qld"),
        )

        def loop() -> None:
            for mu in grid:
                stock_searcher.searcher.set_qld(mu)
                evaluator.calc_aggregate(stock_searcher.run(dataset.topics, 1000))

        stock = once(loop)
        yield {
            "collection": "CACM",
            "qlucene": round(ours, 2),
            "Pyserini": round(stock, 1),
            "ratio": times(stock, ours),
        }

    def _cacm(self) -> Path:
        dataset, path = public.dataset(self.collections, "cacm"), self.work / "cacm"
        if not path.exists():
            qlucene.build_index(dataset.documents, path, dataset.options)
        return path

    def command(self) -> Rows:
        """The whole command, from CACM's 64 topics to a run file"""
        topics = self.collections / "cacm" / "topics.cacm.txt"
        flags = ("--index", self._cacm(), "--topics", topics, "--output", self.work / "run.txt")
        stock = median_command(sys.executable, "-m", "pyserini.search.lucene", *flags, "--qld")
        for model in ("lucene-qld", "dirichlet"):
            ours = median_command(*QLUCENE, "search", *flags, "--model", model)
            yield {
                "model": model,
                "qlucene": f"{ours.seconds:.2f} s, {ours.megabytes:.0f} MB",
                "Pyserini": f"{stock.seconds:.1f} s, {stock.megabytes:.0f} MB",
                "time": f"1/{stock.seconds / ours.seconds:.1f}",
                "memory": f"1/{stock.megabytes / ours.megabytes:.1f}",
            }

    def index(self) -> Rows:
        """Indexing with the snapshot against Anserini alone: both on two threads and storing the text"""
        corpus, target = self.large[-1].corpus, self.work / "timed-index"
        java = (
            Path(os.environ["JAVA_HOME"], "bin", "java"),
            "-cp",
            anserini_jar(),
            "io.anserini.index.IndexCollection",
        )
        stock = command(
            *java,
            "-collection",
            "JsonCollection",
            "-input",
            corpus,
            "-index",
            target,
            "-threads",
            2,
            "-storeRaw",
        )
        shutil.rmtree(target)
        ours = command(*QLUCENE, "index", "--input", corpus, "--index", target, "--threads", 2)
        shutil.rmtree(target)
        yield {
            "corpus": self.large[-1].name,
            "qlucene": f"{ours.seconds:.1f} s, {ours.megabytes:.0f} MB",
            "Anserini": f"{stock.seconds:.1f} s, {stock.megabytes:.0f} MB",
            "time": f"{ours.seconds / stock.seconds:.2f}x",
        }

    def expansion(self) -> Rows:
        """`recommended` part by part on acm-cr: new queries at 1000 hits, in microseconds a query"""
        titles, descriptions = self.large[:2]
        titles.open().close()
        parts, new_titles = RECOMMENDED.split("+"), workloads.new_titles(titles, 500)
        models = {"dirichlet": "dirichlet", "spud": parts[0]}
        models |= {
            f"+{parts[n].partition(':')[0]}": "+".join(parts[: n + 1]) for n in range(1, len(parts) - 1)
        }
        models |= {model: model for model in ("recommended", "recommended+translation")}
        batches = {
            "titles": [next(new_titles), next(new_titles)],
            "descriptions": [descriptions.tuning, descriptions.held_out],
        }
        for queries, (first, later) in batches.items():
            stock, sample = peers.Pyserini(titles.index, "lucene-bm25"), some(later, 50)
            stock.run(some(first, 50), 1000)
            stock_us = each_us(once(partial(stock.run, sample, 1000)), sample)
            for name, model in models.items():
                with titles.open() as index:
                    index.search("retrieval models", model)  # builds or opens the derived data
                    ours = [
                        each_us(once(partial(index.search, each, model)), each) for each in (first, later)
                    ]
                yield {
                    "queries": queries,
                    "model": name,
                    "first batch": ours[0],
                    "next batch": ours[1],
                    "Pyserini's BM25": stock_us,
                    "vs Pyserini": ", ".join(times(stock_us, each) for each in ours),
                }

    def graph(self) -> Rows:
        """A first search with +neighbours, which builds the graph, against indexing"""
        for workload in (self.large[0], self.large[-1]):
            target = self.work / "timed-index"
            indexed = command(*QLUCENE, "index", "--input", workload.corpus, "--index", target, "--overwrite")
            built = command(
                *QLUCENE, "search", "--index", target, "--model", "jm+neighbours", "--query", "w50 web"
            )
            size = sum(file.stat().st_size for file in target.glob("qlucene-neighbours-*/*"))
            shutil.rmtree(target)
            yield {
                "corpus": workload.index.name,
                "indexing": f"{indexed.seconds:.1f} s",
                "graph": f"{built.seconds:.1f} s, {built.megabytes:.0f} MB",
                "ratio": times(built.seconds, indexed.seconds),
                "size": f"{size / 1e6:.0f} MB",
            }

    def growth(self) -> Rows:
        """The snapshot at 1M and 10M passages, built with a Java heap of 256 MB"""
        opening = (
            "import sys, time, qlucene.engine.term_counts; qlucene.start_jvm(); start = time.perf_counter(); "
            "qlucene.Index(sys.argv[1]).counts; print(time.perf_counter() - start)"
        )
        for workload in (workloads.generated(self.work, millions) for millions in (1, 10)):
            index = workload.open()
            qlucene.remove_snapshots([workload.index])
            built, opened = (
                command(sys.executable, "-c", opening, workload.index, QLUCENE_HEAP="256m") for _ in range(2)
            )
            size = sum(file.stat().st_size for file in (workload.index / "qlucene-snapshot").iterdir())
            yield {
                "corpus": workload.name,
                "build": f"{float(built.printed):.1f} s, {built.megabytes:.0f} MB",
                "open": f"{float(opened.printed):.2f} s",
                "size": f"{size / 1e6:.0f} MB",
                "bytes a posting": f"{size / index.reader.postings:.2f}",
                **{
                    f"us a query, {hits} hits": self._ours(index, self._topics(workload), "dirichlet", hits)
                    for hits in (10, 1000)
                },
            }


PARTS = [name for name in vars(Benchmark) if not name.startswith("_")]


def main() -> None:
    parser = public.parser(__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="all by default")
    parser.add_argument(
        "--work", type=Path, default=workloads.FOLDER, help="for 10 GB of corpora and indexes"
    )
    parser.add_argument("--tuning", action="store_true", help="time the queries that are not held out")
    arguments = parser.parse_args()
    logging.getLogger("qlucene").setLevel(logging.ERROR)
    benchmark = Benchmark(arguments.collections, arguments.work, arguments.tuning)
    for part in (getattr(benchmark, name) for name in arguments.part or PARTS):
        show([Table(pd.DataFrame(part()).astype(str), part.__doc__)], "markdown")
        print(flush=True)


if __name__ == "__main__":
    main()
