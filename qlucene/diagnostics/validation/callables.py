"""Runs made by calling the other implementation: its search, or its formula on our counts."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from qlucene.diagnostics.exhaustive import score_collection
from qlucene.diagnostics.exporting import CollectionCounts, collection_counts
from qlucene.index.index import Index
from qlucene.pipeline.scorer import Plan

Search = Callable[[Any], Iterable[Any]]
"""From a query to its hits: ids, pairs of id and score, Pyserini's hits, or a dict from id to score."""

Formula = Callable[[dict[str, float], Counter[str], CollectionCounts], float]
"""From the query's weighted terms, a document's term counts and the collection's, to a score."""

BEST, SPREAD = 50, 50


def _fields(hit: Any) -> dict[str, Any]:
    if hasattr(hit, "docid"):
        return {"docno": hit.docid, "score": hit.score}
    return {"docno": hit[0], "score": hit[1]} if isinstance(hit, tuple | list) else {"docno": hit}


def run_of_search(search: Search, topics: Mapping[str, Any]) -> pd.DataFrame:
    rows = []
    for qid, query in topics.items():
        hits = search(query)
        if isinstance(hits, Mapping):
            hits = sorted(hits.items(), key=lambda hit: -hit[1])
        rows += [{"qid": qid, "rank": rank, **_fields(hit)} for rank, hit in enumerate(hits)]
    return pd.DataFrame(rows or {"qid": [], "docno": [], "rank": []})


def run_of_scorer(scorer: Formula, index: Index, plan: Plan) -> pd.DataFrame:
    """Each query's best candidates, and others at even steps from its shortest to its longest."""
    counts, rows = collection_counts(index), []
    for (qid, query), (scored,) in zip(plan.queries.items(), score_collection(plan), strict=True):
        steps = np.linspace(0, len(scored.candidates) - 1, min(SPREAD, len(scored.candidates))).astype(int)
        documents = np.union1d(scored.top(index, BEST), scored.candidates[steps])
        for docno, terms in zip(index.counts.docnos(documents), index.term_counts(documents), strict=True):
            rows.append((qid, docno, float(scorer(dict(query), Counter(terms), counts))))
    return pd.DataFrame(rows, columns=["qid", "docno", "score"])
