"""Whole commands against another checkout, and every feature at a usual size and at ten times that.

python scripts/benchmark_commands.py COLLECTIONS [--against FOLDER] [--only TEXT | --no-features] [--work DIR]

It needs no peers. Indexes are built and Numba's kernels compiled beforehand. A figure against another
checkout is the median of three runs, and any other is of one.
"""

import gc
import json
import logging
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import public
import workloads
from timing import QLUCENE, ROUNDS, Usage, command, once

import qlucene
from qlucene.report.summaries import comparison_tables
from qlucene.report.tables import render, show

Job = tuple[str, str, Callable[[], object]]


def first(dataset: qlucene.Dataset, count: int) -> qlucene.Dataset:
    topics = dict(islice(dataset.topics.items(), count))
    return replace(dataset, topics=topics, qrels=dataset.qrels[dataset.qrels["qid"].isin(topics)])


def cli(*words: object) -> Callable[[], object]:
    return partial(command, *QLUCENE, *words)


def write_qrels(qrels: pd.DataFrame, file: Path) -> None:
    qrels.assign(zero=0)[["qid", "zero", "docno", "label"]].to_csv(file, sep=" ", header=False, index=False)


def large_run(work: Path, topics: int) -> tuple[pd.DataFrame, Path, Path]:
    """With its file and its qrels, in which every 97th hit is relevant, so that all must be read."""
    run = workloads.generated(work, 1).open().search(workloads.generated_queries(3, topics))
    run_file, qrels_file = work / f"run-{topics}.txt", work / f"qrels-{topics}.txt"
    if not run_file.exists():
        write_qrels(run[run["rank"] % 97 == 3].assign(label=1), qrels_file)
        qlucene.write_run(run, run_file, "dirichlet")
    return run, run_file, qrels_file


class Checkout(NamedTuple):
    """Runs commands with their default settings. Each checkout has a `folder` of its own."""

    code: Path
    folder: Path

    def run(self, *words: object) -> Usage:
        # Without -P, a checkout in the working directory would come before PYTHONPATH.
        return command(sys.executable, "-P", "-m", "qlucene", *words, PYTHONPATH=str(self.code.resolve()))

    def compare(self, *words: object) -> Usage:
        shutil.rmtree(output := self.folder / "output", ignore_errors=True)
        return self.run("compare", *words, "--indexes", self.folder / "indexes", "--output", output)

    def report(self, dataset: Path) -> Usage:
        """The report's part of one `compare`: it comes after the last table, and before the manifest."""
        usage, output = self.compare(dataset), self.folder / "output"
        start, end = ((output / name).stat().st_mtime for name in ("per-topic.csv", "manifest.json"))
        return usage._replace(seconds=end - start)


def against(collections: Path, work: Path, other: Path) -> pd.DataFrame:
    checkouts = Checkout(Path(qlucene.__file__).parents[1], work / "this"), Checkout(other, work / "other")

    def medians(job: Callable[..., Usage], *words: object, rounds: int = ROUNDS) -> list[Usage]:
        """The checkouts take turns, so that a slow spell of the machine falls on both."""
        found = [[job(checkout, *words) for checkout in checkouts] for _ in range(rounds)]
        return [sorted(own)[rounds // 2] for own in zip(*found, strict=True)]

    usages, quick = {}, ("--model", "dirichlet", "--baseline", "dirichlet", "--hits", 10, "--no-report")
    medians(Checkout.compare, "sample", rounds=1)  # compiles the kernels
    for name in ("SciFact", "ArguAna"):
        medians(Checkout.compare, dataset := collections / name.lower(), *quick, rounds=1)  # builds the index
        usages[f"compare on {name}"] = medians(Checkout.compare, dataset, "--no-report")
        usages[f"its report's added time, {name}"] = medians(Checkout.report, dataset)
    _, run_file, qrels_file = large_run(work, 6260)
    usages["eval of 6M hits"] = medians(Checkout.run, "eval", "--qrels", qrels_file, run_file)
    return pd.DataFrame(
        {
            "what": name,
            "this": f"{new.seconds:.1f} s, {new.megabytes:,.0f} MB",
            "other": f"{old.seconds:.1f} s, {old.megabytes:,.0f} MB",
            "times as fast": f"{old.seconds / new.seconds:.1f}",
            "memory": f"{new.megabytes / old.megabytes:.0%}",
        }
        for name, (new, old) in usages.items()
    )


def query_jobs(collections: Path, work: Path, scale: int) -> Iterator[Job]:
    setup = qlucene.Setup(indexes=work / "indexes")
    for name, usual, label in (("cmrc2018", 320, "Chinese bigram"), ("arguana", 140, "ArguAna's long")):
        dataset = first(public.dataset(collections, name), usual * scale)
        index = qlucene.compare(dataset, "jm", "AP", setup=setup).results[0].collection.index
        for model in ("dirichlet", "twostage", "lucene-qld"):
            search = partial(index.search, dataset.topics, model)
            yield f"{label} queries, {model}", f"{usual * scale:,} topics", search


def experiment_jobs(collections: Path, work: Path, scale: int) -> Iterator[Job]:
    """On SciFact, with more and more topics."""
    dataset, size = first(public.dataset(collections, "scifact-train"), 80 * scale), f"{80 * scale} topics"
    setup, topics = qlucene.Setup(indexes=work / "indexes"), dataset.topics
    compare = partial(qlucene.compare, setup=setup)
    comparison = compare(dataset)
    index, runs = comparison.results[0].collection.index, comparison.results[0].runs
    fielded = compare(first(dataset, 2), "dirichlet+fields:title=2,text=1").results[0].collection.index
    other = first(public.dataset(collections, "nfcorpus-dev"), 32 * scale)
    frame = pd.DataFrame({"qid": list(topics), "query": list(topics.values())})
    frame.to_csv(topics_file := work / "topics.tsv", sep="\t", header=False, index=False)
    write_qrels(dataset.qrels, work / "qrels.txt")
    for name in ("lucene-bm25", "dirichlet"):
        qlucene.write_run(runs[name], work / f"{name}.txt", name)
    given = ("--index", index, "--topics", topics_file)
    judged = (*given, "--qrels", work / "qrels.txt")

    def tables(format: str) -> str:
        return render(comparison_tables(by_topic, format), format)

    by_topic = replace(comparison, experiment=replace(comparison.experiment, by=["topic"]))
    jobs: dict[str, Callable[[], object]] = {
        "compare on SciFact": partial(compare, dataset),
        "its HTML report": partial(qlucene.write_report, comparison, work / "report.html"),
        "its LaTeX tables, by topic": partial(tables, "latex"),
        "its CSV tables, by topic": partial(tables, "csv"),
        "compare, two analyzers": partial(compare, dataset, "jm", analyzers={"stemmer": ["porter", "none"]}),
        "compare, with NFCorpus too": partial(compare, [dataset, other], ["bm25", "dirichlet"]),
        "tune dirichlet": partial(qlucene.tune, dataset, "dirichlet", setup=setup),
        "tune lucene-qld": partial(qlucene.tune, dataset, "lucene-qld", setup=setup),
        "crosscheck of lucene-qld": partial(qlucene.crosscheck, index, topics, qrels=dataset.qrels),
        "fuse, two runs": partial(qlucene.fuse, [runs["lucene-bm25"], runs["dirichlet"]]),
        "search, dirichlet+fields": partial(fielded.search, topics, "dirichlet+fields:title=2,text=1"),
    }
    for model in ("rrf(jm; dirichlet)", "dirichlet+sdm", "dirichlet+bigram", "recommended"):
        jobs[f"search, {model}"] = partial(index.search, topics, model)
    if find_spec("pyterrier"):
        stages = qlucene.Retriever(index, "jm") >> qlucene.Reranker(index, "dirichlet")
        jobs["PyTerrier, a Retriever and a Reranker"] = partial(stages, frame)
    output = ("--output", work / "output.txt")
    jobs |= {
        "qlucene compare, LaTeX": cli(
            "compare",
            *judged,
            "--model",
            "jm",
            "--format",
            "latex",
            "--no-report",
            "--output",
            work / "output",
        ),
        "qlucene tune": cli("tune", *judged, "--model", "dirichlet"),
        "qlucene fuse": cli("fuse", work / "lucene-bm25.txt", work / "dirichlet.txt", *output),
        "qlucene search, recommended": cli("search", *given, "--model", "recommended", *output),
    }
    return ((name, size, job) for name, job in jobs.items())


def document_jobs(collections: Path, work: Path, scale: int) -> Iterator[Job]:
    """On more and more of SciFact's documents, which are indexed anew where that is part of the job."""
    dataset, size = public.dataset(collections, "scifact"), f"{500 * scale:,} documents"
    texts = {each.id: each.text for each in islice(qlucene.read_documents(dataset.documents), 500 * scale)}
    qrels = dataset.qrels[dataset.qrels["docno"].isin(texts)]
    topics = {qid: dataset.topics[qid] for qid in qrels["qid"].unique()[:30]}
    qrels = qrels[qrels["qid"].isin(topics)]
    index = qlucene.build_index(texts, work / "documents", overwrite=True)

    def in_memory() -> None:
        shutil.rmtree(fresh := work / "in-memory", ignore_errors=True)
        qlucene.compare(texts, "dirichlet", topics=topics, qrels=qrels, setup=qlucene.Setup(indexes=fresh))

    tokens = {
        part: dict(zip(own, index.tokens(list(own.values())), strict=True))
        for part, own in {"documents": texts, "topics": topics}.items()
    }
    (tokens_file := work / "tokens.json").write_text(json.dumps(tokens))
    qlucene.write_run(index.search(topics), run := work / "theirs.txt", "theirs")
    yield "compare, data in memory", size, in_memory
    yield "validate_tokens", size, partial(qlucene.validate_tokens, *tokens.values(), "dirichlet", run)
    yield "export", size, partial(qlucene.export, index, work / "exported", topics)
    checked = ("--tokens", tokens_file, "--model", "dirichlet", "--run", run)
    yield "qlucene crosscheck --tokens", size, cli("crosscheck", *checked)
    yield "qlucene export", size, cli("export", "--index", index, "--output", work / "exported")


def large_jobs(collections: Path, work: Path, scale: int) -> Iterator[Job]:
    workload = workloads.acm_cr_titles(collections, work) if scale == 1 else workloads.generated(work, 1)
    index, texts = workload.open(), list(workload.batches(1)[0].values())[:100]
    size, docnos = f"{index.reader.documents:,} documents", index.search(texts[0], hits=2)["docno"].tolist()
    for model in ("dirichlet", "lucene-bm25"):
        yield (
            f"100 single search calls, {model}, 10 hits",
            size,
            lambda m=model: [index.search(text, m, 10) for text in texts],
        )
    asked = ("--index", workload.index, "--query", texts[0], "--doc", docnos[0], "--doc", docnos[1])
    yield "qlucene explain", size, cli("explain", *asked)

    run, run_file, qrels_file = large_run(work, 626 * scale)
    size = f"{len(run):,} hits"
    yield "write_run", size, partial(qlucene.write_run, run, work / "output.txt", "dirichlet")
    yield "read_run", size, partial(qlucene.read_run, run_file)
    yield "qlucene eval", size, cli("eval", "--qrels", qrels_file, run_file)


def features(collections: Path, work: Path, only: str) -> pd.DataFrame:
    """A name that starts with `qlucene` is of a whole command, and any other of a call in this process."""
    rows: dict[str, dict[str, str]] = {}
    for scale, column in ((1, "usual"), (10, "ten times")):
        for jobs in (query_jobs, experiment_jobs, document_jobs, large_jobs):
            for name, size, job in jobs(collections, work, scale):
                if only in name:
                    if scale == 1 and not name.startswith("qlucene"):
                        job()  # warm
                    gc.collect()  # of what earlier jobs left
                    rows.setdefault(name, {"what": name})[column] = f"{once(job):.2f} s for {size}"
    return pd.DataFrame(rows.values())


def main() -> None:
    parser = public.parser(__doc__)
    parser.add_argument("--against", type=Path, metavar="FOLDER", help="another checkout of qlucene")
    parser.add_argument("--only", default="", metavar="TEXT", help="only the features whose names hold this")
    parser.add_argument("--no-features", action="store_true", help="only the whole commands of --against")
    parser.add_argument("--work", type=Path, default=workloads.FOLDER, help="for corpora and indexes")
    arguments = parser.parse_args()
    if arguments.against and not (arguments.against / "qlucene" / "__init__.py").exists():
        parser.error(f"{arguments.against} is no checkout of qlucene")
    logging.getLogger("qlucene").setLevel(logging.ERROR)
    if arguments.against:
        show(against(arguments.collections, arguments.work, arguments.against), "markdown")
        print(flush=True)
    if not arguments.no_features:
        show(features(arguments.collections, arguments.work, arguments.only), "markdown")


if __name__ == "__main__":
    main()
