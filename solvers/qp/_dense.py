"""Drivers of the active-set method that look at the clock between its slices."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nsopt._typing import Floats, Matrix
from nsopt._work import batch_size
from nsopt.solvers.qp._active_set import RAY, Dual, new_dual, pivot, pivot_cost, restart

if TYPE_CHECKING:
    from nsopt.solvers.core import Budget

_BLAS_SPEED = 50  # BLAS does so many multiplications in the time that a kernel takes for one.
_DENSE_ENOUGH = 0.05  # From this share of nonzero entries, BLAS beats a sparse product.
_PIVOTS = 20  # After so many pivots for each piece, the method is taken to cycle.
_LEAST_BATCH = 8  # A call gets at least so many pivots, since levelling the members takes a few.
_LEVEL = 1e-13  # Pieces count as level if they differ by less than this share of the largest.
_STALLED = 1e-7  # A batch that adds less than this share to the gain only moves rounding errors.
_LONG_BATCH = 50  # So many pivots, and three more for each dimension, are enough to tell a stall.


def gram_matrix(rows: Matrix, budget: Budget) -> Floats:
    """rows @ rows.T, for dense or sparse rows. It raises `OutOfTime` between its parts."""
    count, width = rows.shape
    if not isinstance(rows, np.ndarray) and rows.nnz >= _DENSE_ENOUGH * count * width:
        rows = rows.toarray()
    dense = isinstance(rows, np.ndarray)
    chunk = batch_size(count * width / _BLAS_SPEED if dense else rows.nnz)
    if dense and chunk >= count:
        return np.asarray(rows @ rows.T)
    gram = np.empty((count, count))
    for first in range(0, count, chunk):
        if first:
            budget.check()
        part = rows[first : first + chunk] @ rows[first:].T
        gram[first : first + chunk, first:] = part if dense else part.toarray()
        gram[first:, first : first + chunk] = gram[first : first + chunk, first:].T.copy()
    return gram


def solve_dual(qp: Dual, budget: Budget, level: float = 0.0) -> Floats | None:
    """Pivot until the weights are optimal or the time is up, and return their whole change.

    None means that the constraints conflict. Pieces within `level` of each other count as level.
    It also stops at a stall, which fresh values mend.
    """
    size, tolerance = len(qp.value), max(level, _LEVEL * float(np.abs(qp.value).max()))
    restart(qp, size)
    moved, gained, long = np.zeros(size), 0.0, _LONG_BATCH + 3 * len(qp.member)
    batch = min(batch_size(pivot_cost(size, min(size, len(qp.member))), _LEAST_BATCH), long)
    for _ in range(0, _PIVOTS * size, batch):
        before = qp.value.copy()
        pivots = pivot(qp, size, tolerance, batch)
        if pivots == RAY:
            return None
        moved += qp.moved
        if pivots < batch or budget.expired():
            break
        gain = float(qp.moved @ (before + qp.value)) / 2
        if batch == long and gain < _STALLED * gained:
            break
        gained += gain
    return moved


def dual_projection(
    rows: Matrix, value: Floats, weight: Floats, budget: Budget
) -> tuple[Floats, Floats] | None:
    """Go on with a projection on ``value + rows @ d <= 0``, from the rows' weights so far.

    Returns the new weights and the step d, or None if the rows conflict.
    """
    block = np.zeros(len(value) + 1, dtype=np.int64)
    gram = gram_matrix(rows, budget)
    qp = new_dual(gram, np.r_[value, 0.0], np.r_[weight, np.inf], block, rows.shape[1])
    moved = solve_dual(qp, budget)
    return None if moved is None else (qp.weight[:-1], -moved[:-1] @ rows)
