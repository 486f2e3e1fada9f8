"""How Lucene departs from the textbook. Counting deleted documents is a matter of its statistics."""

from enum import Flag, auto


class Departure(Flag):
    NONE = 0
    FLOAT32 = auto()
    """The score is a float32, and so is lambda."""
    NO_CONSTANT = auto()
    """What is the same for all documents is left out: a term of the likelihood, or BM25's k1 + 1."""
    ADD_ONE = auto()
    """p = (cf + 1) / (T + 1)."""
    BYTE_LENGTH = auto()
    """The length is rounded down to fit one byte."""
    CLAMP = auto()
    """No term contributes less than it would with P(w|d) = p."""
    MATCHED_ONLY = auto()
    """A term that the document lacks counts as if P(w|d) = p, so it bears no length penalty."""
