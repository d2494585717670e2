"""The metric in which a structured subproblem is solved.

The dual methods need curvature in every variable. An unpenalised one, such as a classifier's
offset, gets it from a proximal term, whose centre follows the solution. That term is put on the
offset *at the mean row*, which centres the data without touching it. So the iterates do not depend
on where the origin of the features lies.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg.blas import dgemm

from nsopt._typing import Bools, Floats
from nsopt.dc.tape import Indices
from nsopt.solvers.subsolvers.piecewise._pieces import Pieces, combine, combine_sizes, times

_MOST_OFFSETS = 16  # With more offsets none is centred, as each adds two products to every row.
_COLLINEAR = 1e-13  # Rounding in the centring leaves up to this share of a column's squares.
# For coordinate descent, an offset makes up this share of a row's squared length.
_OFFSET_SHARE = 0.1


def typical_value(m: Pieces) -> float:
    """How far apart the pieces of a block tend to be."""
    return 2 * float(m.slack.sum()) / max(len(m.slack), 1) or 1.0


class Metric:
    """``Σ diagonal_j d'_j²``, where d' is d with ``mean @ d`` added to the offsets."""

    def __init__(self, m: Pieces, filled: Bools) -> None:
        """`filled` marks the pieces that are not zero."""
        n = len(m.linear)
        soft = filled & np.isfinite(m.weight).repeat(np.diff(m.start))
        counted = (soft if soft.any() else filled).astype(float)
        squares = np.empty(n)
        combine_sizes(m, counted, True, squares, np.zeros(n))
        free = (m.quadratic == 0) & (squares > 0)
        if free.sum() > 1:
            for first, width, stride in _distinct(m.dense_place[: m.dense_ptr[-1]]):
                free[first : first + width * stride : stride] = False
        self.offsets = np.flatnonzero(free) if free.sum() <= _MOST_OFFSETS else np.empty(0, int)

        # Regress each column on the offsets' columns.
        products, column = np.empty((len(self.offsets), n)), np.empty(len(filled))
        for j, product in zip(self.offsets, products, strict=True):
            times(m, (np.arange(n) == j).astype(float), column)
            combine(m, column * counted, product)
        normal = products[:, self.offsets]
        products[:, self.offsets] = 0
        self.mean = products / normal if len(normal) == 1 else np.linalg.pinv(normal) @ products
        centred = squares - (self.mean * products).sum(axis=0)
        centred[centred <= _COLLINEAR * squares] = 0
        self.spread = np.sqrt(centred / max(counted.sum(), 1))
        """The root mean square of each centred column."""
        self.diagonal = np.ones(n)
        self.reach = np.ones(n)
        """How far each variable could plausibly be from its solution."""

    def rescale(
        self, m: Pieces, travelled: Floats, total: float, damping: float, balanced: bool
    ) -> None:
        """Weigh the proximal term, for pieces that carry this `total` weight.

        Moving a variable by its reach then costs `damping` times what it could gain. With
        `balanced`, as coordinate descent needs, an offset weighs little in the length of a row.
        """
        unit = typical_value(m)
        known = self.spread > 0
        reach = unit / np.where(known, self.spread, self.spread.max() or unit)
        self.reach = reach + np.abs(self.centred(travelled))
        slope = total * self.spread + np.abs(self.centred_slope(m.linear)) * (m.quadratic == 0)
        slope[slope == 0] = slope.max() or 1.0
        proximal = damping * slope / self.reach
        penalised = m.quadratic > 0
        if balanced and penalised.any():
            length = (self.spread[penalised] ** 2 / m.quadratic[penalised]).sum()
            if length > 0:
                share = self.spread**2 / (_OFFSET_SHARE * length)
                proximal = np.where(known, np.minimum(proximal, share), proximal)
            proximal[penalised] = 0
        self.diagonal = np.maximum(m.quadratic, proximal * (known | ~penalised))

    def centred(self, d: Floats) -> Floats:
        centred = d.copy()
        centred[self.offsets] += self.mean.dot(d)
        return centred

    def centred_slope(self, slope: Floats) -> Floats:
        """A gradient with respect to d'."""
        return np.asarray(slope - slope[self.offsets].dot(self.mean))

    def centre_rows(self, rows: Floats) -> Floats:
        """Apply `centred_slope` to each row, in place."""
        if len(self.offsets) and len(rows):
            dgemm(-1.0, self.mean.T, rows[:, self.offsets].T, 1.0, rows.T, overwrite_c=True)
        return rows

    def uncentred(self, centred: Floats) -> Floats:
        d = centred.copy()
        d[self.offsets] -= self.mean @ centred
        return d

    def step(self, slope: Floats) -> Floats:
        """The step that a gradient calls for: −M⁻¹ slope."""
        return self.uncentred(-self.centred_slope(slope) / self.diagonal)

    def whiten(self, rows: Floats) -> Floats:
        """Change rows, in place, so that their plain inner products are those in this metric."""
        rows = self.centre_rows(rows)
        rows *= self.diagonal**-0.5
        return rows

    def unwhiten(self, change: Floats) -> Floats:
        return self.uncentred(change / np.sqrt(self.diagonal))


def _distinct(rows: Indices) -> Indices:
    """Like ``np.unique(rows, axis=0)``, which takes ten times as long."""
    rows = rows[np.lexsort(rows.T)]
    return rows[np.diff(rows, axis=0, prepend=-1).any(axis=1)]
