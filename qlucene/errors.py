"""The one exception that qlucene raises for a fault that its user can mend."""

from collections.abc import Collection


class QluceneError(Exception):
    """Says what was wrong, where, and what to do. The command line prints it without a traceback."""


def require_choice(what: str, value: object, choices: Collection[str]) -> None:
    """Refuse a misspelt name, listing the valid ones."""
    if value not in choices:
        raise QluceneError(f"unknown {what} {value!r}; choose from: {', '.join(choices)}")
