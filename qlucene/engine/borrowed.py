"""Counts of which a part is borrowed, from other documents or other terms."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from qlucene.engine.counts import Counts, Features
from qlucene.models.base import Array
from qlucene.models.borrowing import Loan
from qlucene.models.windows import Window

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class BorrowedCounts(Counts, ABC):
    @abstractmethod
    def loans(self, document: int, features: Features) -> list[Loan]:
        """Where the parts of a document's counts come from that are not its own."""

    def summed_postings(self, weights: "csr_array", features: Features) -> "csr_array":
        """The postings of weighted sums of these features, one for each row of `weights`."""
        return weights @ self.postings(features)


def borrowed_in(counts: Counts) -> BorrowedCounts | None:
    """The outermost of the layers of `counts` that borrows, if any does."""
    if isinstance(counts, BorrowedCounts):
        return counts
    return borrowed_in(counts.inner) if hasattr(counts, "inner") else None


def most_postings(counts: Counts, features: Features, df: Array) -> Array:
    """The most postings that features with these dfs can have. A window borrows nothing."""
    return (
        np.where([isinstance(each, Window) for each in features], df, len(counts.base))
        if borrowed_in(counts)
        else df
    )
