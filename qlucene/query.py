"""What a query can be: a topic as the user gives it, and the same after analysis."""

from collections.abc import Mapping, Sequence


class Terms(dict[str, float]):
    """A weighted query whose keys are index terms already, so that they are not analysed again."""


class Query(Terms):
    """An analysed query: its terms' weights, with its `text` and the `sequence` of its terms.

    A topic that came as weights has neither.
    """

    def __init__(
        self, weights: Mapping[str, float], text: str | None, sequence: Sequence[str] | None
    ) -> None:
        super().__init__(weights)
        self.text, self.sequence = text, sequence


Topic = str | Mapping[str, float]
"""Plain text, or words with weights. The words are analysed like text, unless they come as `Terms`."""

Topics = Mapping[str, Topic]
"""Topics by their ids."""
