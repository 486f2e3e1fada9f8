"""A model reads only a document's numbers of tokens and of distinct terms, so its tables go by those."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qlucene.engine.lanes import TILE, TILES_PER_BLOCK
from qlucene.models.base import Array


@dataclass(frozen=True, eq=False)
class SizeClasses:
    """Documents that agree in both numbers are one class."""

    of: Array  # by document
    length: Array  # by class, as is `distinct`
    distinct: Array
    ascending: bool  # whether the classes ascend with the documents, as they do but for weighted fields

    @cached_property
    def positive(self) -> tuple[Array, Array]:
        """The two numbers, with 1 in place of 0."""
        return np.where(self.length > 0, self.length, 1.0), np.maximum(self.distinct, 1.0)

    @cached_property
    def by_length(self) -> "SizeClasses":
        """Far fewer classes, for a model that reads the length alone."""
        length, merged = np.unique(self.length, return_inverse=True)
        of = merged.astype(np.uint32)[self.of]
        of.flags.writeable = False  # as a stored array is, so that Numba does not compile the kernel again
        return SizeClasses(of, length, length, self.ascending)

    @cached_property
    def tiles(self) -> Array:
        """The first document of each."""
        return np.arange(0, len(self.of), TILE)

    @cached_property
    def _at_tile_ends(self) -> Array:
        return self.of[np.array([self.tiles, np.minimum(self.tiles + TILE, len(self.of)) - 1])].astype(
            np.int64
        )

    def by_tile(self, pick: np.ufunc, by_class: Array) -> Array:
        """The `np.maximum` or the `np.minimum` in each tile, of a value for each class, in every row."""
        if not self.ascending:
            return np.array([pick.reduceat(row[self.of], self.tiles) for row in by_class])
        first, last = self._at_tile_ends  # `reduceat` stops before the next tile's first, which may be `last`
        return pick(pick.reduceat(by_class, first, axis=1), by_class.take(last, axis=1))

    def highest_by_block(self, by_class: Array) -> Array:
        by_tile = self.by_tile(np.maximum, by_class)
        return np.maximum.reduceat(by_tile, np.arange(0, len(self.tiles), TILES_PER_BLOCK), axis=1)
