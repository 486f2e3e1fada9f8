"""Model strings: `NAME[:key=value,...][+rm3[:key=value,...]][+rerank:MODEL]`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from qlucene.errors import QluceneError, require_choice
from qlucene.models.base import RM3, Model
from qlucene.models.baselines import BM25, TfIdf
from qlucene.models.lucene import LuceneBM25, LuceneDirichlet, LuceneJelinekMercer
from qlucene.models.parameters import Parameters
from qlucene.models.smoothing import AbsoluteDiscount, Dirichlet, JelinekMercer, MaximumLikelihood, TwoStage

MODELS: dict[str, type[Model]] = {
    model.name: model
    for model in (
        *(LuceneBM25, LuceneDirichlet, LuceneJelinekMercer),
        *(Dirichlet, JelinekMercer, TwoStage, AbsoluteDiscount, MaximumLikelihood, BM25, TfIdf),
    )
}
_Stage = TypeVar("_Stage", bound=Parameters)


def _configured(stage: _Stage, settings: str) -> _Stage:
    values: dict[str, str] = {}
    for setting in settings.split(",") if settings.strip() else ():
        key, equals, value = (part.strip() for part in setting.partition("="))
        if not equals:
            keys = ", ".join(stage.parameters())
            raise QluceneError(f"{stage.name}: write {setting!r} as key=value; its keys are: {keys}")
        if key.lower() in values:
            raise QluceneError(f"{stage.name}: {key} is given twice")
        values[key.lower()] = value
    return stage.with_values(values)


def parse_model(spec: str | Model) -> Model:
    """The model that a string such as `dirichlet:mu=500+rm3:terms=20` names."""
    return spec if isinstance(spec, Model) else _parsed(spec)


@lru_cache(maxsize=256)
def _parsed(spec: str) -> Model:
    first, reranked, second = spec.partition("+rerank:")
    # A plus sign starts a stage, unless it is in a number (1e+3) or a prior's file name (a+b.tsv).
    head, *additions = re.split(r"\+(?=\s*[a-z]\w*\s*(?:[:+]|$))", first, flags=re.IGNORECASE)
    name, _, settings = head.partition(":")
    name = name.strip().lower()
    name = f"lucene-{name}" if f"lucene-{name}" in MODELS else name
    require_choice("model", name, MODELS)
    model = _configured(MODELS[name](), settings)
    for addition in additions:
        name, _, settings = addition.partition(":")
        if name.strip().lower() != RM3.name or model.rm3:
            raise QluceneError(f"unexpected +{addition} in {spec!r}; a model takes +rm3, then +rerank:MODEL")
        model = replace(model, rm3=_configured(RM3(), settings))
    return replace(model, rerank=parse_model(second)) if reranked else model


def with_shared_keys(specs: Iterable[str | Model], values: Mapping[str, object]) -> list[Model]:
    """The models, with each key set wherever it exists and was not given. A key that none has is an error."""
    models, used = [], set()
    for model in map(parse_model, specs):
        last, prefix = (model.rerank, "rerank.") if model.rerank else (model, "")
        keys = [key for key in values if key in last.parameters()]
        used.update(keys)
        models.append(model.with_values({prefix + key: values[key] for key in keys if key not in last.spelt}))
    for key in values.keys() - used:
        having = [name for name, model in MODELS.items() if key in model().parameters()]
        raise QluceneError(f"--{key} applies only to these models: {', '.join(having)}")
    return models
