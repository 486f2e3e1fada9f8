"""The first queries of a process, against PISA, bm25s, Pyserini and another checkout. Parts of benchmark.py.

Each figure is the median of some rounds. A round times every system once, on the same queries.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import pandas as pd
import peers
from timing import ROUNDS, each_us, first_queries, median, once, some, times
from workloads import Workload

import qlucene

Rows = Iterator[dict[str, object]]
LUCENE_TWIN = {
    "dirichlet": "lucene-qld",
    "jm": "lucene-qljm",
    "spud": "lucene-qld",
    "exact-bm25": "lucene-bm25",
}
NEW_PARAMETERS = ("dirichlet:mu=777", "jm:lambda=0.37", "exact-bm25:k1=1.3,b=0.55")
PEER_ROUNDS = 7  # these batches take a fraction of a second, so a slow spell of the machine can cover one


def medians(
    workload: Workload, systems: dict[str, Callable[[dict], float]], rounds: int = ROUNDS
) -> dict[str, int]:
    found = [{name: time(topics) for name, time in systems.items()} for topics in workload.batches(rounds)]
    return pd.DataFrame(found).median().round().astype(int).to_dict()


def ours(workload: Workload, model: str, hits: int, **how: object) -> Callable[[dict], float]:
    return lambda topics: first_queries(workload.index, topics, workload.other, model, hits, **how).each_us


def pyserini(index: Path, other: str, model: str, hits: int) -> Callable[[dict], float]:
    """On some of the queries, as it is slow. Java has compiled its code by the second round."""
    searcher = peers.Pyserini(index, model)
    searcher.run({"other": other}, hits)
    return lambda topics: each_us(
        once(partial(searcher.run, few := some(topics, 30 if hits > 10 else 100), hits)), few
    )


@cache
def _opened(workload: Workload) -> tuple[qlucene.Index, peers.Pisa, peers.Bm25s]:
    index = workload.open()
    return index, peers.Pisa(workload, index), peers.Bm25s(workload, index)


def _peer(workload: Workload, batch: Callable[[list[list[str]]], peers.Batch]) -> Callable[[dict], float]:
    """It gets the queries already analysed, and has run once before."""
    index = _opened(workload)[0]
    batch(index.tokens([workload.other]))()
    return lambda topics: each_us(once(batch(index.tokens(list(topics.values())))), topics)


def _pisa(workload: Workload, scorer: str, hits: int) -> Callable[[dict], float]:
    index, pisa, _ = _opened(workload)
    sample = index.tokens(list(some(workload.batches(1)[0], 50).values()))
    best = min(peers.PISA_ALGORITHMS, key=lambda name: median(pisa.batch(sample, scorer, name, hits), 1))
    return _peer(workload, partial(pisa.batch, scorer=scorer, algorithm=best, hits=hits))


def batches(workload: Workload) -> Rows:
    index, _, bm25s = _opened(workload)
    for hits in (1000, 10):
        for model in LUCENE_TWIN:
            if not qlucene.crosscheck(index, some(workload.batches(1)[0], 20), model, hits=hits).ok:
                raise SystemExit(f"{model} does not rank as the reference does on {workload.name}")
        systems = {"bm25s": _peer(workload, partial(bm25s.batch, hits=hits))}
        systems |= {scorer: _pisa(workload, scorer, hits) for scorer in ("qld", "bm25")}
        systems |= {model: ours(workload, model, hits) for model in LUCENE_TWIN}
        systems |= {
            twin: pyserini(workload.index, workload.other, twin, hits) for twin in set(LUCENE_TWIN.values())
        }
        us = medians(workload, systems, PEER_ROUNDS)
        for model, twin in LUCENE_TWIN.items():
            pisa = us["bm25" if "bm25" in model else "qld"]
            yield {
                **{"queries": workload.name, "hits": hits, "model": model, "qlucene": us[model]},
                **{"PISA": pisa, "bm25s": us["bm25s"], "Pyserini": us[twin]},
                "vs the faster peer": times(min(pisa, us["bm25s"]), us[model]),
                "vs Pyserini": times(us[twin], us[model]),
            }


def _pair(
    workload: Workload,
    what: str,
    own: Callable[[dict], float],
    name: str,
    other: Callable[[dict], float],
    rounds: int = PEER_ROUNDS,
) -> dict[str, object]:
    us = medians(workload, {"own": own, "other": other}, rounds)
    row = {
        "queries": workload.name,
        "what": what,
        "qlucene": us["own"],
        "beside": name,
        "its time": us["other"],
    }
    return row | {"as fast": times(us["other"], us["own"])}


def calls(large: list[Workload], small: Workload) -> Rows:
    for workload in large:
        one_by_one = _peer(workload, partial(_opened(workload)[2].one_by_one, hits=10))
        own = ours(workload, "dirichlet", 10, call="Searcher.search")
        yield _pair(workload, "Searcher.search, 10 hits", own, "bm25s, a call a query", one_by_one)
        for hits in (1000, 10):
            own, plain = (ours(workload, model, hits) for model in ("twostage", "dirichlet"))
            yield _pair(workload, f"twostage, {hits} hits", own, "dirichlet", plain)
        one, two = (ours(workload, "dirichlet", 1000, threads=threads) for threads in (1, 2))
        yield _pair(workload, "two threads, 1000 hits", two, "one thread", one)
    from_text = partial(_opened(small)[2].from_text, hits=10)
    from_text([small.other])()
    yield _pair(
        small,
        "a batch, 10 hits",
        ours(small, "dirichlet", 10),
        "bm25s, from text",
        lambda topics: each_us(once(from_text(list(topics.values()))), topics),
    )


def against(workload: Workload, checkout: Path) -> Rows:
    def pair(what: str, make: Callable[..., Callable[[dict], float]]) -> dict[str, object]:
        return _pair(workload, what, make(), checkout.name, make(checkout=checkout), ROUNDS)

    def opening(**how: object) -> Callable[[dict], float]:
        return lambda topics: (
            1e3
            * first_queries(workload.index, some(topics, 1), workload.other, "dirichlet", 10, **how).opening
        )

    yield pair("from the import to the first hit, in ms", opening)
    yield pair("Index.search, 10 hits", partial(ours, workload, "dirichlet", 10, call="Index.search"))
    for model in NEW_PARAMETERS:
        for hits in (1000, 10):
            yield pair(
                f"{model}, {hits} hits",
                partial(ours, workload, model, hits, first_model=model.partition(":")[0]),
            )
