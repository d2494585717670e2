"""The projection of x on many bounds and a moderate number of rows, such as a table's margins.

It is clip(x − Aᵀλ), for the weights λ that maximise the concave dual. The dual's gradient is the
rows' excess, and its Hessian is −A Aᵀ on the variables that are not clipped. So each of Newton's
steps solves a system with one unknown for each row, however many variables there are.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy.linalg import lapack

from nsopt._typing import Floats, Matrix

MOST_ROWS = 1000
"""The dense system of more rows would cost more than an interior-point method."""

_DENSE = 0.2  # From this share of entries that are not 0, BLAS is quicker than a sparse product.
_MOST_STEPS = 60  # After so many steps, the rows are taken to conflict or to be badly scaled.
# The Hessian may be singular, and gains this share of the relative excess; less after whole steps.
_DAMPING = 0.1
_LEAST_DAMPING = 1e-10  # It gains at least this, since rows may depend on one another.
_OVERSHOOT = 0.3  # A step may end where the dual falls by this share of its first slope.
_SHRINK, _MOST_TRIALS = 0.4, 30  # Otherwise it is shortened by this factor, at most so many times.


class Clipping:
    """The rows have length 1, and the equalities come first."""

    def __init__(
        self, lower: Floats, upper: Floats, rows: Matrix, limit: Floats, equalities: int
    ) -> None:
        self._lower, self._upper, self._limit = lower, upper, limit
        self._least = np.where(np.arange(len(limit)) < equalities, -np.inf, 0.0)
        is_dense = rows.nnz >= _DENSE * len(limit) * len(lower)
        self._columns = rows.T.toarray() if is_dense else rows.T.tocsr()
        self._rows = self._columns.T if is_dense else rows
        self.no_weights = np.zeros(len(limit))

    def projections(self, x: Floats, weight: Floats) -> Iterator[tuple[Floats, float, Floats]]:
        """Ever better points from these weights on, each with its error and its weights.

        The error is the largest excess of a row, or room in one that has weight.
        """
        size, x = np.linalg.norm(x), x - self._columns @ weight
        y, excess = self._clipped(x)
        size, damping = size + np.linalg.norm(y), _DAMPING
        for _ in range(_MOST_STEPS):
            index = np.flatnonzero((weight > self._least) | (excess > 0))
            yield y, float(np.abs(excess[index]).max(initial=0)), weight
            part, norm = self._columns[np.flatnonzero(y == x)], np.linalg.norm(excess[index])
            hessian, step = part.T @ part, np.zeros(len(weight))
            hessian = hessian if isinstance(hessian, np.ndarray) else hessian.toarray()
            hessian = hessian if len(index) == len(weight) else hessian[np.ix_(index, index)]
            hessian[np.diag_indices(len(index))] += damping * norm / (norm + size) + _LEAST_DAMPING
            step[index] = lapack.dposv(hessian.T, excess[index], overwrite_a=True)[1]
            damping *= _SHRINK
            for _ in range(_MOST_TRIALS):
                change = np.maximum(step, self._least - weight)
                y, left = self._clipped(moved := x - self._columns @ change)
                if left @ change >= -_OVERSHOOT * (excess @ change):
                    break
                step, damping = _SHRINK * step, _DAMPING
            else:
                return
            x, weight, excess = moved, weight + change, left

    def _clipped(self, x: Floats) -> tuple[Floats, Floats]:
        y = np.clip(x, self._lower, self._upper)
        return y, self._rows @ y - self._limit
