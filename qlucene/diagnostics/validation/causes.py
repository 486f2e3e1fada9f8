"""The cause of wrong scores. One is named only if it reproduces every hit of the run."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any, NamedTuple

from qlucene.diagnostics.validation.analyzers import obstacle, retokenised
from qlucene.diagnostics.validation.slips import usual_slips
from qlucene.diagnostics.validation.tokens import SAVING
from qlucene.diagnostics.validation.trial import Outcome, Trial, Variant
from qlucene.diagnostics.validation.variants import ONCE, estimates, other_models, textbook
from qlucene.models import LanguageModel
from qlucene.pipeline.retrieval import Retrieval


@dataclass(frozen=True)
class Cause:
    finding: str
    outcome: Outcome | None = None
    """Of the run against the cause, if one was found."""
    values: dict[str, Any] = field(default_factory=dict)
    tokeniser: bool = False
    advice: Sequence[str] = ()


class _Fit(NamedTuple):
    variant: Variant
    values: dict[str, Any]
    outcome: Outcome


def in_logarithms(trial: Trial, model: Retrieval) -> Trial | None:
    """The trial of the scores' logarithms, if the scores could be the model's probabilities."""
    run = trial.run.logarithms() if isinstance(model.model, LanguageModel) else None
    return replace(trial, run=run) if run else None


def _with_slips(trial: Trial, model: Retrieval, count: int) -> Iterator[Variant]:
    """The model with each set of so many slips."""
    exact = textbook(model)
    usual = usual_slips(exact.model, trial.totals)
    for once in (True, False):
        for slips in combinations(usual, count - once):
            if len({slip.part for slip in slips}) == len(slips):
                yield Variant(exact if slips else model, counts_terms_once=once, slips=slips)


def _fits(trial: Trial, variants: Iterable[Variant]) -> Iterator[_Fit]:
    return (_Fit(each, {}, found) for each in variants if (found := trial.reproduces(each)))


def _with_estimates(trial: Trial, variant: Variant) -> Iterator[tuple[Variant, dict[str, Any]]]:
    if keys := tuple(variant.model.model.grid()):
        for values in estimates(trial, variant, keys):
            yield variant._replace(model=variant.model.with_values(values)), values


def _estimated_fits(trial: Trial, variants: Iterable[Variant]) -> Iterator[_Fit]:
    """With other values for the model's numbers. An order alone says too little for that."""
    few = replace(trial, sample_topics=1)  # estimates are slow, and one topic turns most variants down
    for variant in variants if trial.run.scored else ():
        if any(few.fits_sample(other) for other, _ in _with_estimates(few, variant)):
            for other, values in _with_estimates(trial, variant):
                if found := trial.reproduces(other):
                    yield _Fit(other, values, found)
                    break


def _closest(fits: Iterable[_Fit]) -> _Fit | None:
    """The first with equal scores, or else the first: two slips may differ only by a constant."""
    first = None
    for fit in fits:
        if fit.outcome.equal:
            return fit
        first = first or fit
    return first


def _cause(fit: _Fit, tokeniser: str = "") -> Cause:
    variant, outcome = fit.variant, fit.outcome
    finding = f"The run fits {variant.name or variant.model}"
    if tokeniser:
        finding += f" on other tokens than the index's, those with {tokeniser}"
    if slips := [slip.name for slip in variant.slips] + ([ONCE] if variant.counts_terms_once else []):
        finding += f"{', and' if tokeniser else ''} with {'a slip' if len(slips) == 1 else 'two slips'}: "
        finding += "; and ".join(slips)
    shown = "every score" if outcome.scored else "the order of every topic's hits"
    if outcome.scored and not outcome.equal:
        shown += ", but for a constant and a scale for each query"
    return Cause(f"{finding}. That reproduces {shown}.", outcome, fit.values, bool(tokeniser))


def one_slip(trial: Trial, model: Retrieval) -> Cause | None:
    trials = filter(None, [trial, in_logarithms(trial, model)])
    fit = _closest(fit for each in trials for fit in _fits(each, _with_slips(each, model, 1)))
    return _cause(fit) if fit else None


def _empty_documents(trial: Trial, model: Retrieval) -> Cause | None:
    listings = trial.run.listings
    rest = {qid: each.where(trial.index.lengths(each.docnos) > 0) for qid, each in listings.items()}
    if not any(len(each.docnos) for each in rest.values()):
        return None
    if found := replace(trial, run=trial.run._replace(listings=rest)).reproduces(Variant(model)):
        finding = (
            f"The run fits {model} but for the documents with no tokens. Leave those out of the ranking."
        )
        return Cause(finding, found)
    return None


def _other_tokens(trial: Trial, model: Retrieval) -> Cause | None:
    for name, other in retokenised(trial):
        right = [Variant(model)]
        fit = (
            _closest(_fits(other, right))
            or _closest(_fits(other, _with_slips(other, model, 1)))
            or _closest(_estimated_fits(other, right))
        )
        if fit:
            return _cause(fit, name)
    return None


def further_cause(trial: Trial, model: Retrieval, command: str | None) -> Cause:
    """What is left once no variant, other value or one slip fits; or else what was tried and what to do.

    `command` checks the run on the other side's own tokens. It is None if those are known to be ours.
    """
    if trial.totals.empty and (cause := _empty_documents(trial, model)):
        return cause
    if fit := (
        next(_fits(trial, other_models(model)), None)
        or _closest(_fits(trial, _with_slips(trial, model, 2)))
        or _closest(_estimated_fits(trial, _with_slips(trial, model, 1)))
    ):
        return _cause(fit)
    tried = "other parameter values, the known variants, other models, the usual slips alone and in pairs"
    finding = "The cause was not found. These were tried, and none reproduces the run: {}."
    if command is None:
        advice = "Both sides have the same tokens. Work out the counter-example by hand, term by term."
        return Cause(finding.format(tried), advice=[advice])
    saving = "save them as two dicts, each from an id to its list of tokens, and check again:"
    if why := obstacle(trial, model):
        finding = f"{finding.format(tried)} No other tokeniser was tried, as {why}."
    elif cause := _other_tokens(trial, model):
        return replace(cause, advice=[f"To check the run on your own tokens, {saving}", SAVING, command])
    else:
        finding = finding.format(f"{tried}, and the usual tokenisers")
    opening = "The formula or the tokens may differ. To check the formula alone on your own tokens"
    return Cause(finding, advice=[f"{opening}, {saving}", SAVING, command])
