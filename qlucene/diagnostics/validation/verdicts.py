"""`validate`: the first verdict that fits another implementation's run."""

import functools
import math
import os
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from qlucene.console import hushed
from qlucene.diagnostics.validation import causes
from qlucene.diagnostics.validation.callables import Formula, Search, run_of_scorer, run_of_search
from qlucene.diagnostics.validation.diagnosis import (
    CounterExample,
    counter_example,
    equivalence,
    faults,
)
from qlucene.diagnostics.validation.listings import NO_HITS, listed
from qlucene.diagnostics.validation.tokens import indexed, joined
from qlucene.diagnostics.validation.trial import Outcome, Trial, Variant
from qlucene.diagnostics.validation.variants import (
    EMPTY_COUNTED,
    REVERSED,
    meaning,
    named_variants,
    other_values,
)
from qlucene.display import Displayed
from qlucene.formats.align import pair_ids
from qlucene.formats.runs import read_run
from qlucene.index.index import Index
from qlucene.index.preparing import TopicsLike, as_topics, topics_of
from qlucene.pipeline.parser import System, parse_model
from qlucene.pipeline.request import RemoveQuery
from qlucene.pipeline.retrieval import Retrieval
from qlucene.settings import Reading
from qlucene.storage import StrPath

EQUAL, EQUIVALENT, VARIANT, PARAMETER = "equal", "rank-equivalent", "variant", "parameter"
DIFFERENT, UNDECIDED = "different", "undecided"


@dataclass(frozen=True)
class Validation(Displayed):
    model: str
    topics: int
    hits: int
    rounding: float | None
    """The step to which the run's scores were rounded; None without scores."""
    verdict: str
    """equal, rank-equivalent, variant, parameter, different, or undecided if the run shows too little."""
    reason: str
    """A paragraph. Further lines say what to do next: a sentence, then any Python and shell commands."""
    variant: str | None = None
    """Lucene's, Terrier's, reversed lambda, empty documents counted, or the textbook's."""
    parameters: dict[str, Any] = field(default_factory=dict)
    """The values that the run seems to have, where they are not the model's."""
    analyzer_suspected: bool = False
    """Whether the run was reproduced on another tokeniser's tokens."""
    counter_example: CounterExample | None = None

    @property
    def ok(self) -> bool:
        return self.verdict in (EQUAL, EQUIVALENT)


def _accepted(trial: Trial, model: Retrieval, outcome: Outcome) -> str:
    if outcome.equal:
        reason = "Every score is the model's, within rounding."
    else:
        reason = equivalence(outcome, trial.plan(Variant(model), trial.queries))
    if outcome.strays:
        reason += " The run also ranks documents that a search returns only with --candidates all, if at all."
    return reason


def _with_other_values(
    trial: Trial, model: Retrieval, variants: Sequence[Variant]
) -> Iterator[tuple[Variant, dict[str, Any]]]:
    for variant in (Variant(model), *(each for each in variants if each.name != REVERSED)):
        for values in other_values(trial, variant):
            yield variant._replace(model=variant.model.with_values(values)), values


def _judged(
    trial: Trial, model: Retrieval, outcome: Outcome, verdict: Callable[..., Validation], command: str | None
) -> Validation:
    """`command` checks the run on the other side's own tokens. It is None if those are known to be ours."""

    def different(reason: str, **more: Any) -> Validation:
        return verdict(
            DIFFERENT, reason, counter_example=counter_example(trial, outcome, Variant(model)), **more
        )

    def instead(others: Iterable[tuple[Variant, dict[str, Any]]]) -> Validation | None:
        for other, values in others:
            if found := trial.fitting(other):
                named = f"{other.name} variant ({other.model})" if other.name else other.model
                if other.name in (REVERSED, EMPTY_COUNTED):
                    named = f"the {named}"
                reason = f"The run is not {model}, but {named}.{meaning(other)}{faults(trial, found)}"
                return verdict(PARAMETER if values else VARIANT, reason, other.name or None, values)
        return None

    if not trial.accounts_for(outcome) and (of_logs := causes.in_logarithms(trial, model)):
        if (found := of_logs.fitting(Variant(model))) and not found.faults:
            return verdict(EQUIVALENT, "The scores are probabilities, where the model has their logarithms.")
        outcome = found or outcome
    if trial.accounts_for(outcome):
        if outcome.faults:
            return different(f"The scores fit the model.{faults(trial, outcome)}")
        return verdict(EQUAL if outcome.equal else EQUIVALENT, _accepted(trial, model, outcome))
    refuted = trial.refutes(outcome)  # if it is not, any slip that is slight enough would seem to fit
    variants = [each for each in named_variants(trial, model) if refuted or not each.slips]
    if named := instead((variant, {}) for variant in variants):
        return named
    # One slip comes before an estimate, which can mimic it: in jm, a wrong total under cf is another lambda.
    cause = causes.one_slip(trial, model) if refuted else None
    if not cause and (estimated := instead(_with_other_values(trial, model, variants))):
        return estimated
    if not outcome.faults:
        more = "more hits for each topic, or more decimals" if trial.run.scored else "scores, or more hits"
        return verdict(UNDECIDED, f"The run is too slight to tell the model from a wrong one. Give {more}.")
    if not refuted:
        return different(faults(trial, outcome).strip())
    cause = cause or causes.further_cause(trial, model, command)
    reason = "\n".join([cause.finding + faults(trial, cause.outcome or outcome), *cause.advice])
    return different(reason, parameters=cause.values, analyzer_suspected=cause.tokeniser)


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
    same_tokens: bool = False,
) -> Validation:
    """Say whether a run is the model's, and if not, what it is.

    `run` is a DataFrame, a file, or a function from a query to its hits. `partial` checks only the hits
    that it has, for a rerank or a run on some of the topics. `qrels` are for `+rm3:judged=true`.
    `same_tokens` says that the run was made on the index's own terms, so no other tokeniser is tried.
    """
    asked = parse_model(model)
    scoring, partial = asked.require_scoring(math.inf), partial or asked.first is not asked
    scoring.model.check_search()
    topics = as_topics(topics)
    words = ["qlucene crosscheck --tokens tokens.json --model", shlex.quote(str(asked)), "--run"]
    words += [shlex.quote(os.fspath(run)) if isinstance(run, str | os.PathLike) else "RUN"]
    words += [flag for flag, given in (("--partial", partial), ("--remove-query", remove_query)) if given]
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
        return _judged(trial, scoring, outcome, verdict, None if same_tokens else " ".join(words))


def validate_tokens(
    documents: Mapping[Any, Sequence[str]],
    topics: Mapping[Any, Sequence[str]],
    model: System,
    run: pd.DataFrame | StrPath | Search,
    **options: Any,
) -> Validation:
    """Validate a run on the other side's own tokens: a list of them for each document and each topic.

    A function for `run` is given a topic's list. `options` are those of `validate`.
    """
    queries = joined(topics, "topic")
    if callable(run):
        run = run_of_search(run, {str(qid): tokens for qid, tokens in topics.items()})
    with indexed(documents) as index:
        return validate(index, queries, model, run, same_tokens=True, **options)


def validate_scorer(index: Index, topics: TopicsLike, model: System, scorer: Formula) -> Validation:
    """Validate a formula, `scorer(query, document, collection)`, on our own terms and counts.

    `query` holds the weighted terms that the model scores, and `document` is a Counter of terms.
    """
    queries, scoring = index.prepare(topics), parse_model(model).require_scoring()
    scoring.model.check_search()
    run = run_of_scorer(scorer, index, index.plan(queries, scoring))
    return validate(index, queries, model, run, partial=True, same_tokens=True)
