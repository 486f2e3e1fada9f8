"""Sparse matrices as kernels take them, and the largest entries of their rows."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from qlucene.engine.compiled import inlined, kernel
from qlucene.engine.snapshot_writer import offsets
from qlucene.models.base import Array

_LOW_HALF = 0xFFFFFFFF


class Rows(NamedTuple):
    """Row r is the slice of `columns` and `values` from `starts[r]` to `starts[r + 1]`.

    The numbers are unsigned, which spares the kernels a test for negative indexes.
    """

    starts: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, matrix: csr_array) -> "Rows":
        columns = matrix.indices.astype(np.int32, copy=False).view(np.uint32)
        return cls(matrix.indptr.astype(np.uint64), columns, matrix.data)

    def matrix(self, width: int) -> csr_array:
        # SciPy gives both arrays the wider of their types.
        starts = self.starts.astype(np.int32 if self.starts[-1] < 2**31 else np.int64)
        return csr_array((self.values, self.columns.view(np.int32), starts), (len(starts) - 1, width))


@inlined
def key_of(weight: float, column: int) -> np.int64:
    """One integer that orders by a weight, as a float32, and then puts lower columns on top."""
    return np.int64(np.float32(weight).view(np.int32)) << 32 | _LOW_HALF - np.int64(column)


def from_keys(keys: Array, starts: Array, width: int) -> csr_array:
    """The matrix whose rows hold these keys, less those of weight 0."""
    weights = (keys >> 32).astype(np.int32).view(np.float32)
    matrix = Rows(starts, (~keys).astype(np.uint32), weights).matrix(width)
    matrix.eliminate_zeros()
    return matrix


@inlined
def offer(heap: Array, key: int) -> None:
    """Keep the largest keys in a heap that has its least first. It starts as zeros."""
    if key > heap[0]:
        place, child = 0, 1
        while child < len(heap):
            if child + 1 < len(heap):
                child += heap[child + 1] < heap[child]
            if heap[child] >= key:
                break
            heap[place] = heap[child]
            place, child = child, 2 * child + 1
        heap[place] = key


@kernel
def _fill_heaps(rows: Rows, starts: Array, keys: Array) -> None:
    for row in range(len(starts) - 1):
        heap = keys[starts[row] : starts[row + 1]]
        for entry in range(rows.starts[row], rows.starts[row + 1]):
            offer(heap, key_of(rows.values[entry], rows.columns[entry]))


def largest(matrix: csr_array, most: int) -> csr_array:
    """The `most` largest positive entries of each row, as float32. Ties go to the lower column."""
    starts = offsets(np.minimum(np.diff(matrix.indptr), most))
    keys = np.zeros(starts[-1], np.int64)
    _fill_heaps(Rows.of(matrix), starts, keys)
    return from_keys(keys, starts, matrix.shape[1])


def scaled_rows(matrix: csr_array, factors: Array) -> csr_array:
    values = matrix.data * np.repeat(factors, np.diff(matrix.indptr))
    return csr_array((values, matrix.indices, matrix.indptr), matrix.shape)


def normalised(matrix: csr_array) -> csr_array:
    """Each row sums to 1, unless it is empty."""
    with np.errstate(divide="ignore"):
        return scaled_rows(matrix, 1 / matrix.sum(axis=1))
