"""What a run that is not the model's may be instead."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import reduce
from itertools import combinations, product
from operator import or_
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from qlucene.diagnostics.departures import NAMES
from qlucene.diagnostics.validation.slips import counting_empty
from qlucene.diagnostics.validation.trial import Trial, Variant
from qlucene.errors import QluceneError
from qlucene.models import MODELS, RM3, Dirichlet, LanguageModel
from qlucene.models.base import Array
from qlucene.models.departures import Departure
from qlucene.pipeline.retrieval import Retrieval, retrieval
from qlucene.pipeline.stage import prefixed

REVERSED, TERRIER, EMPTY_COUNTED = "reversed lambda", "Terrier's", "empty documents counted"
ONCE = "a term that the query repeats is counted once"
_SAME_SCORES = ("candidates", "score")  # keys that change no document's likelihood


def textbook(model: Retrieval) -> Retrieval:
    return (model.counterpart() if model.model.departures else None) or model


def named_variants(trial: Trial, model: Retrieval) -> Iterator[Variant]:
    if other := model.counterpart():
        yield Variant(other, "Lucene's" if other.model.departures else "the textbook's")
    if type((exact := textbook(model)).model) is Dirichlet:
        # Terrier's DirichletLM ignores how often the query has a term. Tools modelled on it do not.
        for once in (False, True):
            yield Variant(exact, TERRIER, Departure.MATCHED_ONLY | Departure.NO_CONSTANT, once)
    weight = model.parameters().get("lambda")
    if isinstance(weight, float) and weight < 1:
        yield Variant(model.with_values({"lambda": round(1 - weight, 12)}), REVERSED)
    if trial.totals.empty and not isinstance(exact.model, LanguageModel):
        yield Variant(exact, EMPTY_COUNTED, slips=(counting_empty(trial.totals),))


def meaning(variant: Variant) -> str:
    """How a named variant differs from the textbook, as a sentence to append."""
    words = [slip.name for slip in variant.slips]
    if variant.name == TERRIER:
        words += ["there is no length penalty for unmatched terms, the query terms that a document lacks"]
    if variant.name == REVERSED:
        words += ["lambda weights the document, where qlucene's weights the collection"]
    if variant.counts_terms_once:
        words += [ONCE]
    return f" In it, {', and '.join(words)}." if words else ""


def estimates(trial: Trial, variant: Variant, keys: Sequence[str]) -> Iterator[dict[str, Any]]:
    """The best values for these keys of the model, written with one digit, then with two, and so on."""
    model = variant.model.model
    bounds = np.array([model.rules()[key].span for key in keys]).T

    def misfit(values: Array) -> Array:
        return trial.misfit(
            variant._replace(model=variant.model.with_values(dict(zip(keys, values, strict=True))))
        )

    grid = np.array(list(product(*(model.grid()[key][:: len(keys)] for key in keys))), float)
    start = min(grid, key=lambda values: np.linalg.norm(misfit(values)))
    scale = np.where(start > 0, start, 1)
    best = least_squares(
        misfit, start, bounds=bounds, x_scale=scale, diff_step=1e-5, gtol=1e-15, max_nfev=25
    ).x
    rounded = ([float(f"{round(value, 7):.{digits}g}") for value in best] for digits in range(1, 9))
    for values in dict.fromkeys(tuple(np.clip(values, *bounds).tolist()) for values in rounded):
        yield dict(zip(keys, values, strict=True))


def other_values(trial: Trial, variant: Variant) -> Iterator[dict[str, Any]]:
    """Parameter values that may fit the run: other words, then estimates of one number, then of all."""
    (_, model), *later = variant.model.parts()
    now = variant.model.parameters()
    for key, rule in model.rules().items():
        if key not in _SAME_SCORES:
            yield from ({key: word} for word in rule.words if word != now[key])
    for prefix, part in later:
        for key, values in prefixed(prefix, part.grid()).items():
            yield from ({key: value} for value in values if value != now[key])
    numbers = tuple(model.grid())
    for keys in dict.fromkeys(filter(None, [*zip(numbers), numbers])):
        yield from estimates(trial, variant, keys)


def other_models(model: Retrieval) -> Iterator[Variant]:
    """Feedback, some of Lucene's departures, or another model. Each name completes "it fits"."""
    other = retrieval(model.model, None if model.rm3 else RM3())
    yield Variant(other, f"{other}, {'without' if model.rm3 else 'with'} feedback")
    exact, flags = textbook(model), [Departure.BYTE_LENGTH]
    if isinstance(exact.model, LanguageModel):
        flags += [Departure.ADD_ONE, Departure.MATCHED_ONLY, Departure.CLAMP]
    for size in range(1, len(flags) + 1):
        for some in combinations(flags, size):
            named = ", ".join(NAMES[flag] for flag in some)
            yield Variant(exact, f"{exact} with some of Lucene's departures: {named}", reduce(or_, some))
    for name, kind in MODELS.items():
        if name != model.model.name:
            with suppress(QluceneError):
                kind().check_search()
                yield Variant(retrieval(kind()), f"another model, {name}")
