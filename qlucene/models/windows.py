"""Features that are pairs of terms near each other."""

from enum import IntEnum
from typing import Any, Self

from qlucene.errors import QluceneError
from qlucene.models.queries import Queries


class Match(IntEnum):
    """When two terms match. Matches are taken from left to right."""

    ORDERED = 0
    """The second directly follows the first, and no match overlaps the one before: Indri's #1."""
    UNORDERED = 1
    """In either order within a width that counts both, and no match overlaps the one before: Indri's #uwN."""
    ADJACENT = 2
    """As ORDERED, but every pair counts, so that "a a a" holds (a, a) twice."""


class Window(str):
    """A string such as `#1(new york)`, so that it prints and sorts as a term does. No term has a space."""

    match: Match
    terms: tuple[str, str]
    width: int

    def __new__(cls, match: Match, first: str, second: str, width: int = 2) -> Self:
        operator = (
            "#1" if match == Match.ORDERED else f"#uw{width}" if match == Match.UNORDERED else "#bigram"
        )
        window = super().__new__(cls, f"{operator}({first} {second})")
        window.match, window.terms, window.width = match, (first, second), width
        return window

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self.match, *self.terms, self.width


def require_order(queries: Queries, addition: str) -> None:
    for qid, sequence in zip(queries.ids, queries.sequences, strict=True):
        if sequence is None:
            raise QluceneError(
                f"topic {qid} is a weighted query, which has no order for +{addition} to score; "
                "give it as text"
            )


def term_sequences(queries: Queries, addition: str) -> list[list[str]]:
    """Each query's terms in order, without those that have been dropped as unknown."""
    require_order(queries, addition)
    kept = set(queries.vocabulary[queries.terms].tolist())
    return [[term for term in sequence or () if term in kept] for sequence in queries.sequences]
