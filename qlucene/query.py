"""What a query can be."""

from collections.abc import Mapping


class Terms(dict[str, float]):
    """A weighted query whose keys are index terms already, so that they are not analysed again."""


Topic = str | Mapping[str, float]
"""Plain text, or words with weights. The words are analysed like text, unless they come as `Terms`."""

Topics = Mapping[str, Topic]
"""Queries by topic id."""
