"""`crosscheck`: a search held against the reference scorer, then Lucene's departures one by one."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from qlucene.console import log
from qlucene.diagnostics.agreement import Agreement, check_agreement
from qlucene.diagnostics.departures import Departures, Judge, climb_down
from qlucene.diagnostics.exhaustive import numbers_of
from qlucene.errors import QluceneError, require_count
from qlucene.evaluation.consistency import check_collection
from qlucene.evaluation.evaluator import Evaluator
from qlucene.evaluation.measures import Measures
from qlucene.evaluation.significance import Testing
from qlucene.formats.align import match_ids
from qlucene.index.index import Index
from qlucene.models import LuceneModel, Model, parse_model
from qlucene.query import Topics


@dataclass(frozen=True)
class Crosscheck:
    model: str
    agreement: Agreement
    departures: Departures | None
    """For a `lucene-*` model whose scores agree."""

    @property
    def ok(self) -> bool:
        return self.agreement.ok


def _judge(
    index: Index, topics: Topics, qrels: pd.DataFrame, measures: Measures, testing: Testing, partial: bool
) -> Judge:
    names = match_ids(topics, qrels["qid"].unique(), "the topics to measure", complete=True)
    asked = {name: topics[qid] for qid, name in names.items()}
    check_collection("the collection", index, asked, qrels, partial)
    counted = qrels[qrels["qid"].isin(list(names.values()))] if partial else qrels
    return Judge(Evaluator(counted, measures), names, testing)


def crosscheck(
    index: Index,
    topics: Topics | str,
    model: str | Model = "lucene-qld",
    hits: int = 1000,
    *,
    qrels: pd.DataFrame | None = None,
    measures: Measures = (),
    testing: Testing = Testing(),
    partial: bool = False,
    remove_query: bool = False,
    threads: int = 1,
    departures: bool = True,
) -> Crosscheck:
    """Recompute a search's hits in the reference scorer, and look for better documents that it missed.

    For a `lucene-*` model, then switch off its `departures` one at a time; `qrels` add their effect on
    each measure. `partial` averages over the topics given, where they are a small part of those judged.
    """
    require_count("hits", hits)
    model, queries = parse_model(model), index.prepare(topics)
    if model.rerank:
        log.info("a rerank is the reference scorer's own work, so only the first stage is checked")
        model = replace(model, rerank=None)
    ladder = departures and isinstance(model, LuceneModel)
    judge = None
    if ladder and qrels is not None:
        judge = _judge(index, queries, qrels, measures, testing, partial)
    options: dict[str, Any] = {"threads": threads, "remove_query": remove_query, "qrels": qrels}
    plan = index.plan(queries, model, **options)
    found = index.top(plan.models, plan.queries, hits, threads)
    if not len(found.scores):
        raise QluceneError(
            f"{model} finds no document of {index} for these topics, so there is nothing to check"
        )
    found = found._replace(documents=numbers_of(index, found.docnos))
    agreement = check_agreement(index, plan, found, hits)
    if not (ladder and agreement.ok):
        return Crosscheck(str(model), agreement, None)
    assert isinstance(model, LuceneModel)
    steps = climb_down(index, queries, model, (plan, found, hits), judge, **options)
    return Crosscheck(str(model), agreement, steps)
