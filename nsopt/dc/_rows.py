"""Sparse rows: the few CSR operations that expressions need.

Building a model takes dozens of these operations. SciPy's checks would cost more than solving a
small model does, so only the operations that merge entries go through SciPy.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from nsopt._typing import Floats, Ints, Matrix


def pointers(counts: Ints) -> Ints:
    """The boundaries of consecutive runs with these lengths."""
    ptr = np.zeros(len(counts) + 1, dtype=np.int64)
    counts.cumsum(out=ptr[1:])
    return ptr


def ranges(starts: NDArray[Any], counts: Ints) -> Ints:
    """``arange(start, start + count)`` for each pair, one after the other."""
    ptr = pointers(counts)
    return np.asarray(np.arange(ptr[-1]) + (starts - ptr[:-1]).repeat(counts))


class Rows(NamedTuple):
    """Row i has the coefficients ``val[ptr[i]:ptr[i + 1]]``, in the columns ``col[...]``."""

    ptr: Ints
    col: Ints
    val: Floats

    @classmethod
    def identity(cls, size: int) -> Rows:
        ptr = np.arange(size + 1)
        return cls(ptr, ptr[:-1], np.broadcast_to(1.0, size))

    @classmethod
    def from_scipy(cls, matrix: Matrix) -> Rows:
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64), matrix.data)

    def to_scipy(self, width: int) -> Matrix:
        shape = (len(self.ptr) - 1, width)
        return scipy.sparse.csr_array((self.val, self.col, self.ptr), shape=shape, copy=True)

    @property
    def counts(self) -> Ints:
        return self.ptr[1:] - self.ptr[:-1]

    def take(self, index: Ints) -> Rows:
        starts = self.ptr[index]
        counts = self.ptr[1:][index] - starts
        single = len(index) and counts.min() == counts.max() == 1
        entries = starts if single else ranges(starts, counts)
        return Rows(pointers(counts), self.col[entries], self.val[entries])

    def scaled(self, factor: float | Floats) -> Rows:
        """Multiply by one factor, or by one for each row."""
        if isinstance(factor, np.ndarray):
            factor = factor.repeat(self.counts)
        return Rows(self.ptr, self.col, self.val * factor)

    def summed(self, segments: Ints, width: int) -> Rows:
        """Add up each run of rows."""
        joined = Rows(self.ptr[segments], self.col, self.val)
        if (self.col[1:] > self.col[:-1]).all():
            return joined
        matrix = joined.to_scipy(width)
        matrix.sum_duplicates()
        return Rows.from_scipy(matrix)

    def plus(self, other: Rows, width: int) -> Rows:
        return Rows.from_scipy(self.to_scipy(width) + other.to_scipy(width))

    def row_sums(self, entries: Floats) -> Floats:
        """Sum, row by row, numbers that stand for the entries."""
        counts = self.counts
        rows = np.arange(len(counts)).repeat(counts)
        return np.bincount(rows, entries, len(counts)).astype(float, copy=False)

    def dot(self, vector: Floats) -> Floats:
        return self.row_sums(self.val * vector[self.col])
