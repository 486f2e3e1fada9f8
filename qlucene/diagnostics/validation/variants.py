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
from qlucene.diagnostics.validation.trial import Trial, Variant
from qlucene.errors import QluceneError
from qlucene.models import MODELS, RM3, Dirichlet, LanguageModel
from qlucene.models.base import Array
from qlucene.models.departures import Departure
from qlucene.pipeline.retrieval import Retrieval, retrieval
from qlucene.pipeline.stage import prefixed

REVERSED = "reversed lambda"
_SAME_SCORES = ("candidates", "score")  # keys that change no document's likelihood


def _textbook(model: Retrieval) -> Retrieval:
    return (model.counterpart() if model.model.departures else None) or model


def named_variants(model: Retrieval) -> Iterator[Variant]:
    if other := model.counterpart():
        yield Variant(other, "Lucene's" if other.model.departures else "the textbook's")
    if type((exact := _textbook(model)).model) is Dirichlet:
        # Terrier's DirichletLM ignores how often the query has a term. Tools modelled on it do not.
        for once in (True, False):
            yield Variant(exact, "Terrier's", Departure.MATCHED_ONLY | Departure.NO_CONSTANT, once)
    weight = model.parameters().get("lambda")
    if isinstance(weight, float) and weight < 1:
        yield Variant(model.with_values({"lambda": round(1 - weight, 12)}), REVERSED)


def _estimates(trial: Trial, variant: Variant, keys: Sequence[str]) -> Iterator[dict[str, Any]]:
    """The best values for these keys of the model, written with one digit, then with two, and so on."""
    model = variant.model.model
    bounds = np.array([model.rules()[key].span for key in keys]).T

    def misfit(values: Array) -> Array:
        return trial.misfit(
            variant._replace(model=variant.model.with_values(dict(zip(keys, values, strict=True))))
        )

    grid = np.array(list(product(*(model.grid()[key][:: len(keys)] for key in keys))), float)
    start = min(grid, key=lambda values: np.linalg.norm(misfit(values)))
    best = least_squares(
        misfit, start, bounds=bounds, x_scale=start, diff_step=1e-5, gtol=1e-15, max_nfev=25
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
        yield from _estimates(trial, variant, keys)


def likely_faults(model: Retrieval) -> Iterator[Variant]:
    """Usual slips, and the other models. Each name completes "it fits"."""
    yield Variant(model, f"{model} with each distinct query term counted once", counts_terms_once=True)
    other = retrieval(model.model, None if model.rm3 else RM3())
    yield Variant(other, f"{other}, {'without' if model.rm3 else 'with'} feedback")
    exact, flags = _textbook(model), [Departure.BYTE_LENGTH]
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
