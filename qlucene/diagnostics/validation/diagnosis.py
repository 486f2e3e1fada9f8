"""How a run differs from a model, in words and by example."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from qlucene.console import counted, examples
from qlucene.diagnostics.validation.matching import MISSING, ORDER, SCORES
from qlucene.diagnostics.validation.slips import formula
from qlucene.diagnostics.validation.trial import Outcome, Trial, Variant
from qlucene.pipeline.scorer import Plan


@dataclass(frozen=True)
class CounterExample:
    """The fewest documents, on the shortest query, that show a fault."""

    qid: str
    query: dict[str, float]
    problem: str
    """scores, order or missing."""
    documents: pd.DataFrame
    """docno, the run's rank (from 1) and score, the model's score (expected), length, and the terms held."""


def equivalence(outcome: Outcome, plan: Plan) -> str:
    if not outcome.scored:
        return "The run has no scores, and its order is the model's."
    queries = plan.queries
    told = np.array([each.checks > 0 for each in outcome.matches.values()])
    scales = np.array([each.scale for each in outcome.matches.values()])[told]
    known = {
        "a constant for each query": 1,
        "division by the query's length, as in Indri, and at most a constant": 1
        / queries.sums(queries.weights)[told],
        "logarithms to base 2, and at most a constant for each query": 1 / math.log(2),
        "logarithms to base 10, and at most a constant for each query": 1 / math.log(10),
    }
    fits = (name for name, scale in known.items() if np.allclose(scales, scale, rtol=0.01, atol=0))
    return f"The scores are the model's but for {next(fits, 'a scale and a constant for each query')}."


def faults(trial: Trial, outcome: Outcome) -> str:
    """What is wrong, and on how many topics, as sentences to append."""
    problems: dict[str, list[str]] = {}
    for qid, fault in outcome.faults.items():
        problem = {
            SCORES: "No constant and scale turn the model's scores into the run's",
            ORDER: "Hits are ranked below worse ones",
            MISSING: f"Documents that belong in the top {trial.depth:,} are missing",
        }[fault.kind]
        if not len(trial.run.listings[qid].docnos):
            problem = "The run has no hits (give --partial if that is meant)"
        elif fault.kind == MISSING and fault.docnos[0] == qid:
            problem = "The query's own document is missing (give --remove-query if that is meant)"
        problems.setdefault(problem, []).append(qid)
    topics = counted(len(outcome.matches), "topic")
    return "".join(
        f" {what} for {len(ids):,} of {topics} ({examples(ids)})." for what, ids in problems.items()
    )


def counter_example(trial: Trial, outcome: Outcome, variant: Variant) -> CounterExample:
    plan = trial.plan(variant, trial.queries)
    queries = plan.queries
    qid, fault = min(
        outcome.faults.items(),
        key=lambda each: (each[1].kind != SCORES, len(each[1].docnos), len(queries[each[0]])),
    )
    position, listing = queries.positions[qid], trial.run.listings[qid]
    model = plan.model_for(position)
    (evidence,) = plan.part(position, position + 1).evidence([fault.docnos])
    ranks = pd.array(range(1, len(listing.docnos) + 1), "Int64")
    documents = pd.DataFrame({"rank": ranks, "score": listing.scores}, listing.docnos).reindex(fault.docnos)
    documents = documents.assign(
        expected=model.presented(formula(model, evidence), evidence.weights),
        length=evidence.length,
        terms=[
            " ".join(f"{term}:{tf:g}" for term, tf in zip(evidence.terms, row, strict=True) if tf)
            for row in evidence.tf
        ],
    )
    return CounterExample(qid, dict(queries[qid]), fault.kind, documents.reset_index(names="docno"))
