"""The one exception that qlucene raises for a fault that its user can mend."""

from collections.abc import Collection, Sequence
from importlib import import_module
from numbers import Integral
from typing import Any

from qlucene.console import examples


class QluceneError(Exception):
    """Says what was wrong, where, and what to do. The command line prints it without a traceback."""


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Refuse a misspelt name, listing the valid ones."""
    if value not in choices:
        raise QluceneError(f"unknown {what} {value!r}; choose from: {', '.join(choices)}")


def require_count(what: str, value: object) -> None:
    if not isinstance(value, Integral) or value < 1:
        raise QluceneError(f"{what} must be a whole number of 1 or more, not {value!r}")


def require_documents(index: str, docnos: Sequence[str] | Any, numbers: Any) -> Any:
    """`numbers`, an array of those that an index has for these ids, if none is -1."""
    if len(missing := (numbers < 0).nonzero()[0]):
        names = examples(list(dict.fromkeys(docnos[position] for position in missing.tolist())))
        raise QluceneError(f"{index} has no document with the id {names}")
    return numbers


def optional_module(name: str, extra: str) -> Any:
    """Import a library that comes with one of qlucene's extras."""
    try:
        return import_module(name)
    except ImportError as error:
        raise QluceneError(
            f"this needs {name}, from qlucene's `{extra}` extra: in the checkout, use "
            f"`uv run --extra {extra} qlucene ...` or `pip install '.[{extra}]'`"
        ) from error
