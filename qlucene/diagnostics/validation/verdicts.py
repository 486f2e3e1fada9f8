"""`validate`: the first verdict that fits another implementation's run."""

import functools
import math
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from qlucene.console import hushed
from qlucene.diagnostics.validation.callables import Formula, Search, run_of_scorer, run_of_search
from qlucene.diagnostics.validation.diagnosis import (
    CounterExample,
    counter_example,
    equivalence,
    faults,
    likely_cause,
)
from qlucene.diagnostics.validation.listings import NO_HITS, ListedRun, listed
from qlucene.diagnostics.validation.trial import Outcome, Trial, Variant
from qlucene.diagnostics.validation.variants import (
    REVERSED,
    named_variants,
    other_values,
)
from qlucene.formats.align import pair_ids
from qlucene.formats.runs import read_run
from qlucene.index.index import Index
from qlucene.index.preparing import TopicsLike, as_topics, topics_of
from qlucene.models import LanguageModel
from qlucene.pipeline.parser import System, parse_model
from qlucene.pipeline.request import RemoveQuery
from qlucene.pipeline.retrieval import Retrieval
from qlucene.settings import Reading
from qlucene.storage import StrPath

EQUAL, EQUIVALENT, VARIANT, PARAMETER = "equal", "rank-equivalent", "variant", "parameter"
DIFFERENT, UNDECIDED = "different", "undecided"


@dataclass(frozen=True)
class Validation:
    model: str
    topics: int
    hits: int
    rounding: float | None
    """The step to which the run's scores were rounded; None without scores."""
    verdict: str
    """equal, rank-equivalent, variant, parameter, different, or undecided if the run shows too little."""
    reason: str
    variant: str | None = None
    """Lucene's, Terrier's, reversed lambda, or the textbook's."""
    parameters: dict[str, Any] = field(default_factory=dict)
    """The values that the run seems to have, where they are not the model's."""
    analyzer_suspected: bool = False
    counter_example: CounterExample | None = None

    @property
    def ok(self) -> bool:
        return self.verdict in (EQUAL, EQUIVALENT)


def _as_probabilities(trial: Trial, model: Retrieval) -> Outcome | None:
    listings = trial.run.listings
    if not isinstance(model.model, LanguageModel) or not all(
        ((each.scores > 0) & (each.scores <= 1)).all() for each in listings.values()
    ):
        return None
    logarithms = ListedRun({qid: each.logarithm() for qid, each in listings.items()}, True, math.inf)
    return replace(trial, run=logarithms).fitting(Variant(model))


def _alternatives(trial: Trial, model: Retrieval) -> Iterator[tuple[Variant, dict[str, Any]]]:
    """The named variants, then other parameter values for the model and for those variants."""
    variants = list(named_variants(model))
    yield from ((variant, {}) for variant in variants)
    for variant in (Variant(model), *(each for each in variants if each.name != REVERSED)):
        for values in other_values(trial, variant):
            yield variant._replace(model=variant.model.with_values(values)), values


def _judged(
    trial: Trial, model: Retrieval, outcome: Outcome, verdict: Callable[..., Validation]
) -> Validation:
    if not trial.accounts_for(outcome) and (logarithms := _as_probabilities(trial, model)):
        if not logarithms.faults:
            return verdict(EQUIVALENT, "The scores are probabilities, where the model has their logarithms.")
        outcome = logarithms
    if trial.accounts_for(outcome):
        if outcome.faults:
            reason = f"The scores fit the model.{faults(trial, outcome)}"
            return verdict(DIFFERENT, reason, counter_example=counter_example(trial, outcome))
        more = " The run also ranks documents that a search returns only with --candidates all, if at all."
        if outcome.equal:
            return verdict(
                EQUAL, "Every score is the model's, within rounding." + more * bool(outcome.strays)
            )
        return verdict(EQUIVALENT, equivalence(outcome) + more * bool(outcome.strays))
    for other, values in _alternatives(trial, model):
        if found := trial.fitting(other):
            named = f"{other.name} variant ({other.model})" if other.name else other.model
            reason = f"The run is not {model}, but {named}.{faults(trial, found)}"
            return verdict(PARAMETER if values else VARIANT, reason, other.name or None, values)
    if not outcome.faults:
        more = "more hits for each topic, or more decimals" if trial.run.scored else "scores, or more hits"
        return verdict(UNDECIDED, f"The run is too slight to tell the model from a wrong one. Give {more}.")
    cause, suspected = likely_cause(trial, model)
    reason, example = cause + faults(trial, outcome), counter_example(trial, outcome)
    return verdict(DIFFERENT, reason, analyzer_suspected=suspected, counter_example=example)


def validate(
    index: Index,
    topics: TopicsLike,
    model: System,
    run: pd.DataFrame | StrPath | Search,
    *,
    partial: bool = False,
    remove_query: RemoveQuery = False,
    qrels: pd.DataFrame | None = None,
    reading: Reading = Reading(),
) -> Validation:
    """Say whether a run is the model's, and if not, what it is.

    `run` is a DataFrame, a file, or a function from a query to its hits. `partial` checks only the hits
    that it has, for a rerank or a run on some of the topics. `qrels` are for `+rm3:judged=true`.
    """
    asked = parse_model(model)
    scoring, partial = asked.require_scoring(math.inf), partial or asked.first is not asked
    scoring.model.check_search()
    topics = as_topics(topics)
    if isinstance(run, str | os.PathLike):
        run = read_run(run, reading, stated_ranks=True)
    elif callable(run):
        run = run_of_search(run, topics)
    theirs, queries = listed(run), index.prepare(topics)
    qids = list(theirs.listings)
    topics_of(qids, queries)  # refuses a run of other topics
    names = pair_ids(list(queries), qids, "the topics", "the run", complete=False)
    if partial:
        queries = queries.select(names)
    listings = {qid: theirs.listings[names[qid]] if qid in names else NO_HITS for qid in queries}
    request = index.request(queries, remove_query=remove_query, qrels=qrels)
    trial = Trial(index, request, theirs._replace(listings=listings), partial)
    outcome = trial.outcome(Variant(scoring))
    verdict = functools.partial(
        Validation, str(asked), len(qids), len(run), theirs.unit if theirs.scored else None
    )
    with hushed():
        return _judged(trial, scoring, outcome, verdict)


def validate_scorer(index: Index, topics: TopicsLike, model: System, scorer: Formula) -> Validation:
    """Validate a formula, `scorer(query, document, collection)`, on our own terms and counts.

    `query` holds the weighted terms that the model scores, and `document` is a Counter of terms.
    """
    queries, scoring = index.prepare(topics), parse_model(model).require_scoring()
    scoring.model.check_search()
    run = run_of_scorer(scorer, index, index.plan(queries, scoring))
    return validate(index, queries, model, run, partial=True)
