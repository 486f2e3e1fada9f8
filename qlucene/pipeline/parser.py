"""Model strings.

PIPELINE = SOURCE [+rerank:MODEL]...
SOURCE   = MODEL | run:FILE | rrf(PIPELINE; PIPELINE; ...) | sum(PIPELINE; PIPELINE; ...)
MODEL    = NAME[:key=value,...] [+ADDITION[:key=value,...]]... [+rm3[:key=value,...]]
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import TypeVar

from qlucene import limits
from qlucene.errors import QluceneError
from qlucene.models import MODELS, RM3, Addition, Model
from qlucene.models.catalogue import named_classes
from qlucene.models.parameters import BARE_VALUE, NEXT_PART, Parameters
from qlucene.pipeline.fusion import METHODS, Fuse
from qlucene.pipeline.rerank import Candidates, Rerank, RerankKeys
from qlucene.pipeline.retrieval import Retrieval, Retrieve, retrieval
from qlucene.pipeline.run_file import RunFile
from qlucene.pipeline.stage import Stage

System = str | Model | Stage
"""What the Python API takes as a `model`: a model string, an instance of a model, or a parsed string."""

ADDITIONS = named_classes("qlucene.additions", Addition)

RECOMMENDED = (
    "spud:omega=0.35,lambda=0.5+neighbours:docs=30,weight=0.45+reweight:burstiness=0.75,repeats=0.7"
    "+sdm+rm3:docs=20,terms=20,weight=0.8,pivot=10"
)
"""What `recommended` is short for. scripts/choose_recommended.py chose it on development collections."""

_Part = TypeVar("_Part", bound=Parameters)
_ANY_VALUE = rf"(?:(?!{NEXT_PART})[^,])*"  # outside a fusion, a semicolon or a bracket ends nothing


def _by_alias(classes: Mapping[str, type[_Part]], name: str) -> type[_Part] | None:
    return classes.get(name) or next((each for each in classes.values() if name in each.aliases), None)


class _Parser:
    """Reads a string from left to right, with a method for each rule of the grammar."""

    def __init__(self, text: str, models: Mapping[str, type[Model]]) -> None:
        self._text, self._models = text, models
        self._position = self._nesting = self._stages = 0

    def _take(self, pattern: str) -> re.Match[str] | None:
        """Move past white space and the pattern, if that is what comes next."""
        found = re.compile(rf"\s*+(?:{pattern})", re.IGNORECASE | re.DOTALL).match(self._text, self._position)
        self._position = found.end() if found else self._position
        return found

    def _word(self, pattern: str) -> str:
        found = self._take(pattern)
        return found[0].strip() if found else ""

    def _expect(self, pattern: str, what: str) -> None:
        if not self._take(pattern):
            rest = self._text[self._position :].strip()
            found = f"{rest!r:.60}" if rest else "the end"
            raise QluceneError(f"expected {what} in {self._text!r:.200}, but found {found}")

    def _value(self) -> str:
        if not self._take('"'):
            return self._word(BARE_VALUE if self._nesting else _ANY_VALUE)
        start = self._position
        self._expect(r'(?:[^"]|"")*+"', "a closing quotation mark")
        return self._text[start : self._position - 1].replace('""', '"')

    def _settings(self, part: Parameters) -> dict[str, str]:
        values: dict[str, str] = {}
        more = self._take(r":(?!\s*(?:[+;)]|$))")
        while more:
            key = self._word(r"[^=,+;()]*")
            if not self._take("="):
                keys = ", ".join(part.parameters())
                raise QluceneError(f"{part.name}: write {key!r} as key=value; its keys are: {keys}")
            if key.lower() in values:
                raise QluceneError(f"{part.name}: {key} is given twice")
            values[key.lower()] = self._value()
            more = self._take(",")
        self._take("" if values else ":")
        return values

    def _named(self, name: str) -> Retrieval:
        if kind := _by_alias(self._models, name):
            return Retrieve(kind())
        if name == "recommended":
            return _Parser(RECOMMENDED, MODELS)._model(reranks=False)[0]
        if name in (*METHODS, "run"):
            raise QluceneError(f"{name} is no reranker; it comes first: rrf(bm25; run:FILE)+rerank:jm")
        raise QluceneError(f"unknown model {name!r}; choose from: {', '.join(self._models)}, recommended")

    def _model(self, reranks: bool) -> tuple[Retrieval, RerankKeys]:
        name = self._word(r"[^:+;()]*").lower()
        named = self._named(name)
        model, rm3, additions = named.model, named.rm3, list(named.model.additions)
        settings = self._settings(model)
        own = [key for key in settings if key in RerankKeys().parameters() and key not in model.parameters()]
        if own and not reranks:
            raise QluceneError(f"{own[0]} is a key of a rerank, as in bm25+rerank:{model.name}:{own[0]}=...")
        keys = RerankKeys().with_values({key: settings.pop(key) for key in own})
        while found := self._take(r"\+\s*+(?!rerank\s*:)([^:+;()]*)"):
            name = found[1].strip().lower()
            if addition := _by_alias(ADDITIONS, name):
                additions.append(addition().with_values(self._settings(addition())))
            elif name == RM3.name and not rm3:
                rm3 = RM3().with_values(self._settings(RM3()))
            else:
                known = ", ".join(f"+{each}" for each in (*ADDITIONS, RM3.name))
                raise QluceneError(
                    f"unexpected +{name} in {self._text!r:.200}; "
                    f"a model takes {known} once, then +rerank:MODEL"
                )
        return retrieval(replace(model.with_values(settings), additions=tuple(additions)), rm3), keys

    def _count_stage(self) -> None:
        self._stages += 1
        if self._stages > limits.STAGES:
            raise QluceneError(f"a model string has at most {limits.STAGES} stages")

    def _source(self) -> Stage:
        self._count_stage()
        if self._take(r"run\s*:"):
            if not (path := self._value()):
                raise QluceneError("run: needs a file, as in run:results/dense.txt")
            return RunFile(path)
        if not (fusion := self._take(rf"({'|'.join(METHODS)})\s*\(")):
            return self._model(reranks=False)[0]
        self._nesting += 1
        branches = [self._reranks(self._source())]
        while self._take(";"):
            branches.append(self._reranks(self._source()))
        self._expect(r"\)", "a semicolon or a closing bracket")
        self._nesting -= 1
        return Fuse(fusion[1].lower(), tuple(branches))

    def _reranks(self, stage: Stage) -> Stage:
        while self._take(r"\+\s*rerank\s*:"):
            self._count_stage()
            stage = Rerank(stage, *self._model(reranks=True))
        return stage

    def pipeline(self, reranks: bool) -> Stage:
        stage = self._reranks(Rerank(Candidates(), *self._model(reranks=True)) if reranks else self._source())
        self._expect("$", "+rerank:MODEL or the end (a value that holds any of ,+;) goes in double quotes)")
        return stage


@lru_cache(maxsize=256)
def _parsed(text: str, reranks: bool) -> Stage:
    return _Parser(text, MODELS).pipeline(reranks)


def parse_model(system: System, own_models: Iterable[type[Model]] = ()) -> Stage:
    """The pipeline that a string such as `dirichlet:mu=500+rm3:terms=20` names. It may name `own_models`."""
    if isinstance(system, str):
        own = {kind.name: kind for kind in own_models}
        return _Parser(system, MODELS | own).pipeline(False) if own else _parsed(system, False)
    if not isinstance(system, Model | Stage):
        raise QluceneError(
            f"a model is a string such as 'dirichlet', or an instance of a model, not {system!r:.60}"
        )
    return Retrieve(system) if isinstance(system, Model) else system


def parse_reranker(system: System) -> Stage:
    """The same for a system that reranks a given run, so that its first model is a reranker too."""
    if isinstance(system, str):
        return _parsed(system, True)
    pipeline = parse_model(system)
    first = pipeline.first
    return (
        pipeline
        if first == Candidates()
        else pipeline.with_first(Rerank(Candidates(), first.require_scoring()))
    )


def with_shared_keys(systems: Iterable[System], values: Mapping[str, object]) -> list[Stage]:
    """The pipelines, with each key set on the last part that has it, unless the string gives it there.

    A key that this sets on none is an error.
    """
    pipelines = list(map(parse_model, systems))
    for key, value in values.items():
        last = [pipeline.addresses(key)[-1:] for pipeline in pipelines]
        if not any(last):
            having = [name for name, model in MODELS.items() if key in model().parameters()]
            raise QluceneError(f"--{key} applies only to these models: {', '.join(having)}")
        if all(address in each.fixed() for each, own in zip(pipelines, last, strict=True) for address in own):
            raise QluceneError(f"--{key} would change nothing, as the model's string sets {key}")
        pipelines = [
            pipeline.with_values({address: value for address in addresses if address not in pipeline.fixed()})
            for pipeline, addresses in zip(pipelines, last, strict=True)
        ]
    return pipelines
