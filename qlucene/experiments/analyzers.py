"""The analyzers that one comparison sets side by side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from qlucene.errors import QluceneError, require_choice
from qlucene.formats.datasets.loading import Dataset

Analyzers = Mapping[str, Sequence[Any]]
"""For some keys of `Analysis`, the values to compare."""

_SWITCHES = ("keep_stopwords", "simplify")
_KEYS = ("stemmer", "granularity", "tokenizer", *_SWITCHES)


def _value(key: str, given: Any) -> Any:
    if key not in _SWITCHES:
        return str(given)
    require_choice(f"value of {key}", word := str(given).lower(), ("true", "false"))
    return word == "true"


def variants(analyzers: Analyzers) -> dict[str, dict[str, Any]]:
    """Every combination, by the words that follow a model's name: ` (stemmer=none)`."""
    values = {}
    for name, given in analyzers.items():
        require_choice("--analyzer key", key := name.replace("-", "_"), _KEYS)
        values[key] = (
            [] if isinstance(given, str) else list(dict.fromkeys(_value(key, each) for each in given))
        )
        if len(values[key]) < 2:
            raise QluceneError(
                f"--analyzer compares two values or more, as in stemmer=porter,none; {name} has not"
            )
    combinations = [dict(zip(values, each, strict=True)) for each in product(*values.values())]
    words = (
        ",".join(f"{key}={str(value).lower() if key in _SWITCHES else value}" for key, value in each.items())
        for each in combinations
    )
    return {f" ({text})" if text else "": each for text, each in zip(words, combinations, strict=True)}


def analysed_as(dataset: Dataset, settings: Mapping[str, Any]) -> Dataset:
    if not settings:
        return dataset
    if dataset.documents is None:
        raise QluceneError("--analyzer builds an index for each value, so it needs the documents (--input)")
    analysis, settings = dataset.options.analysis, dict(settings)
    if "stemmer" in settings and not analysis.is_english:
        raise QluceneError(f"{dataset.name} is not analysed as English, so it has no stemmer to vary")
    if "tokenizer" in settings:
        settings.setdefault("granularity", "subword")
    granularity = settings.get("granularity", analysis.granularity)
    if granularity != "subword":
        settings["tokenizer"] = None
    if granularity != "word":
        settings["user_words"] = ()
    return replace(dataset, options=replace(dataset.options, analysis=replace(analysis, **settings)))
