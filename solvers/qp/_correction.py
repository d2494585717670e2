"""Tools to correct a cone program's multipliers z, so that the slopes cost + Aᵀz cancel.

The change is W d for the shortest d. W scales each cone by the size of its multipliers, and along
the normals of the cone's edge by the room that is left there, so that z stays inside.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import scipy.sparse

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats, Matrix
from nsopt.solvers.qp._clarabel import Cones, numbering

if TYPE_CHECKING:
    from nsopt.solvers.core import Budget

_THIN = 1e-5  # An eigenvalue of less than this share of the largest is at the cone's edge.
_PER_STEP, _PER_ENTRY = 1e5, 10  # A step, and each entry of A in it, take so many multiplications.
_PASSES = 3  # Each starts from the true slopes, which rounding has moved in the pass before.
_GAIN = 1e-7  # A pass ends when it has left this share of the slopes.


def edge_normals(cones: Sequence[Cones], s: Floats, z: Floats) -> Matrix:
    """Orthonormal columns, along which z is close to the edge of its curved cones.

    For most cones that is the slack s. A semidefinite one has a column for each pair of the
    eigenvectors on which z has all but vanished.
    """
    cone = numbering(cones)[0]
    has_one, blocks, start = (np.bincount(cone) > 1)[cone], [], 0
    for each in cones:
        for k in range(each.count if each.kind == "semidefinite" and each.size > 1 else 0):
            span = slice(first := start + k * each.size, first + each.size)
            has_one[span], block = False, scipy.sparse.coo_array(_thin_pairs(z[span]))
            entries = block.data, (block.row + first, block.col)
            blocks.append(scipy.sparse.csc_array(entries, shape=(len(s), block.shape[1])))
        start += each.size * each.count
    rows = np.flatnonzero(has_one)
    column = np.unique(cone[rows], return_inverse=True)[1]
    values = s[rows] / np.sqrt(np.bincount(column, s[rows] ** 2))[column]
    shape = len(s), column.max(initial=-1) + 1
    slacks = scipy.sparse.csc_array((np.nan_to_num(values), (rows, column)), shape=shape)
    return scipy.sparse.hstack([slacks, *blocks], format="csc") if blocks else slacks


def _thin_pairs(z: Floats) -> Floats:
    n = math.isqrt(2 * len(z))
    (i, j), Z = np.tril_indices(n), np.zeros((n, n))
    Z[i, j] = z * (factor := np.where(i == j, 1, math.sqrt(0.5)))
    values, vectors = np.linalg.eigh(np.nan_to_num(Z))
    V = vectors[:, values < _THIN * values[-1]]
    a, b = np.tril_indices(V.shape[1])
    pairs = V[i][:, a] * V[j][:, b] + V[i][:, b] * V[j][:, a]
    return np.asarray(pairs / factor[:, None] * np.where(a == b, 0.5, math.sqrt(0.5)))


def iteratively_corrected(
    A: Matrix, cost: Floats, z: Floats, size: Floats, normals: Matrix, work: float, budget: Budget
) -> Floats | None:
    """By conjugate gradients on AᵀW²A; or None if they take more than so many multiplications."""
    steps = int(work / (_PER_STEP + _PER_ENTRY * (A.nnz + 2 * normals.nnz)))
    scaled = scipy.sparse.csr_array(scipy.sparse.diags_array(size) @ A)
    lengths = np.sqrt((scaled * scaled).sum(axis=0))
    lengths[lengths == 0] = 1
    transposed, across = scaled.T.tocsr(), normals.T
    kept = 1 - np.minimum((across @ (z / np.where(size > 0, size, 1))) ** 2, 1)
    for _ in range(_PASSES):
        slope = cost + z @ A
        if (np.abs(slope) <= ROUNDING / 2 * (np.abs(cost) + np.abs(z) @ abs(A))).all():
            break
        residual = way = -slope / lengths
        change, first = np.zeros(len(z)), (left := residual @ residual)
        while left > _GAIN**2 * first:
            budget.check()
            move = scaled @ (way / lengths)
            move -= normals @ (kept * (across @ move))
            image = transposed @ move / lengths
            if (steps := steps - 1) < 0 or not (bend := way @ image) > 0:
                return None
            change, residual = change + left / bend * move, residual - left / bend * image
            before, left = left, residual @ residual
            way = residual + left / before * way
        z = z + size * change
    return z
