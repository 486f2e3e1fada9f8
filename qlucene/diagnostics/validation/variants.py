"""What a run that is not the model's may be instead."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from functools import reduce
from itertools import combinations, product
from operator import or_
from typing import Any

import numpy as np
from scipy.optimize import least_squares

from qlucene.diagnostics.departures import NAMES, counterpart
from qlucene.diagnostics.validation.trial import Trial, Variant
from qlucene.models import MODELS, RM3, Dirichlet, LanguageModel, LuceneModel, Model
from qlucene.models.base import Array
from qlucene.models.reference import Departure

REVERSED = "reversed lambda"
_SAME_SCORES = ("candidates", "score")  # keys that change no document's likelihood


def _textbook(model: Model) -> Model:
    return (counterpart(model) if isinstance(model, LuceneModel) else None) or model


def named_variants(model: Model) -> Iterator[Variant]:
    if other := counterpart(model):
        yield Variant(other, "Lucene's" if isinstance(other, LuceneModel) else "the textbook's")
    if type(exact := _textbook(model)) is Dirichlet:
        yield Variant(exact, "Terrier's", Departure.MATCHED_ONLY | Departure.NO_CONSTANT)
    weight = model.parameters().get("lambda")
    if isinstance(weight, float) and weight < 1:
        yield Variant(model.with_values({"lambda": round(1 - weight, 12)}), REVERSED)


def _estimates(trial: Trial, variant: Variant, declared: Sequence[Any]) -> Iterator[dict[str, Any]]:
    """The best values for these parameters, written with one digit, then with two, and so on."""
    keys = [field.name.rstrip("_") for field in declared]
    bounds = np.array([field.metadata["rule"].span for field in declared]).T

    def misfit(values: Array) -> Array:
        return trial.misfit(
            variant._replace(model=variant.model.with_values(dict(zip(keys, values, strict=True))))
        )

    grid = np.array(list(product(*(field.metadata["grid"][:: len(keys)] for field in declared))), float)
    start = min(grid, key=lambda values: np.linalg.norm(misfit(values)))
    best = least_squares(
        misfit, start, bounds=bounds, x_scale=start, diff_step=1e-5, gtol=1e-15, max_nfev=25
    ).x
    rounded = ([float(f"{round(value, 7):.{digits}g}") for value in best] for digits in range(1, 9))
    for values in dict.fromkeys(tuple(np.clip(values, *bounds).tolist()) for values in rounded):
        yield dict(zip(keys, values, strict=True))


def other_values(trial: Trial, variant: Variant) -> Iterator[dict[str, Any]]:
    """Parameter values that may fit the run: other words, then estimates of one number, then of all."""
    model, now = variant.model, variant.model.parameters()
    declared = [field for field in fields(model) if "rule" in field.metadata]
    numbers = [field for field in declared if field.metadata["rule"].span]
    for field in declared:
        key = field.name.rstrip("_")
        if key not in _SAME_SCORES:
            yield from ({key: word} for word in field.metadata["rule"].words if word != now[key])
    if model.rm3:
        yield from (
            {key: value} for key, values in model.grid().items() for value in values if value != now[key]
        )
    for some in [[field] for field in numbers] + [numbers] * (len(numbers) > 1):
        yield from _estimates(trial, variant, some)


def likely_faults(model: Model) -> Iterator[Variant]:
    """Usual slips, and the other models. Each name completes "it fits"."""
    yield Variant(model, f"{model} with each distinct query term counted once", counts_terms_once=True)
    other = replace(model, rm3=None if model.rm3 else RM3())
    yield Variant(other, f"{other}, with{'out' * bool(model.rm3)} feedback")
    exact, flags = _textbook(model), [Departure.BYTE_LENGTH]
    if isinstance(exact, LanguageModel):
        flags += [Departure.ADD_ONE, Departure.MATCHED_ONLY, Departure.CLAMP]
    for size in range(1, len(flags) + 1):
        for some in combinations(flags, size):
            named = ", ".join(NAMES[flag] for flag in some)
            yield Variant(exact, f"{exact} with some of Lucene's departures: {named}", reduce(or_, some))
    yield from (
        Variant(kind(), f"another model, {name}") for name, kind in MODELS.items() if name != model.name
    )
