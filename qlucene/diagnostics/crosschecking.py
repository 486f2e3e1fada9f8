"""`crosscheck`: a search held against the reference scorer, then Lucene's departures one by one."""

from dataclasses import dataclass

import pandas as pd

from qlucene.console import log
from qlucene.diagnostics.agreement import Agreement, check_agreement
from qlucene.diagnostics.departures import Departures, Judge, switch_off
from qlucene.display import Displayed
from qlucene.errors import QluceneError
from qlucene.evaluation.consistency import check_collection
from qlucene.evaluation.evaluator import Evaluator
from qlucene.evaluation.measures import Measures
from qlucene.evaluation.significance import Testing
from qlucene.formats.align import match_ids
from qlucene.index.index import Index
from qlucene.index.preparing import TopicsLike
from qlucene.pipeline.parser import System, parse_model
from qlucene.pipeline.request import RemoveQuery
from qlucene.pipeline.runner import Runner
from qlucene.query import Topics
from qlucene.ranking import Hits


@dataclass(frozen=True)
class Crosscheck(Displayed):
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
    topics: TopicsLike,
    model: System = "lucene-qld",
    hits: int = 1000,
    *,
    qrels: pd.DataFrame | None = None,
    measures: Measures = (),
    testing: Testing = Testing(),
    partial: bool = False,
    remove_query: RemoveQuery = False,
    threads: int = 1,
    departures: bool = True,
    searched: pd.DataFrame | None = None,
) -> Crosscheck:
    """Recompute a search's hits in the reference scorer, and look for better documents that it missed.

    For a `lucene-*` model, then switch off its `departures` one at a time; `qrels` add their effect on
    each measure. `partial` averages over the topics given, where they are a small part of those judged.
    `searched` spares the search: it is a run that `Index.search` gave for it, with no hit removed.
    """
    pipeline = parse_model(model)
    if pipeline.first is not pipeline:
        log.info("a lexical rerank is the reference scorer's own work, so only the first stage is checked")
    checked = pipeline.first.require_scoring()
    request = index.request(topics, hits, threads=threads, remove_query=remove_query, qrels=qrels)
    exact = checked.counterpart() if departures and checked.model.departures else None
    judge = None
    if exact and request.qrels is not None:
        judge = _judge(index, request.queries, request.qrels, measures, testing, partial)
    runner = Runner(index, request)
    plan = runner.plan(checked)
    found = plan.top_k(hits, threads) if searched is None else Hits.of_run(searched, plan.queries.ids)
    if not len(found.scores):
        raise QluceneError(
            f"{checked} finds no document of {index} for these topics, so there is nothing to check"
        )
    agreement = check_agreement(index, plan, found, hits)
    steps = switch_off(runner, checked, exact, found, judge) if exact and agreement.ok else None
    return Crosscheck(str(checked), agreement, steps)
