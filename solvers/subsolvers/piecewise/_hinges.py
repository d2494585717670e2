"""The commonest `KernelForm`, written down without an expression, and what its dual proves.

    minimise  q/2 ‖w‖² + t b + Σ cᵢ (mᵢ − yᵢ (w·xᵢ + b))₊,  with each yᵢ = ±1 and mᵢ ≥ 0.

Any α with 0 ≤ α ≤ c and Σ yᵢαᵢ = t gives the lower bound Σ αᵢmᵢ − ‖Σ yᵢαᵢxᵢ‖²/2q.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt.solvers.subsolvers.piecewise._gram import KernelForm
from nsopt.solvers.subsolvers.piecewise._pieces import new_pieces


class Hinges(NamedTuple):
    """That problem's y, c, m, q and t."""

    y: Floats
    cost: Floats
    margin: Floats
    curvature: float = 1.0
    tilt: float = 0.0

    def value(self, X: Floats, w: Floats, b: float) -> float:
        losses = np.maximum(self.margin - self.y * (X @ w + b), 0)
        return float(self.curvature / 2 * (w @ w) + self.tilt * b + self.cost @ losses)

    def form(self) -> KernelForm:
        """Its x has the scores, the entry of the feature that is 0 in every row, and b."""
        n, steps = len(self.y), np.arange(len(self.y) + 1)
        m = new_pieces(n + 2, n, 2 * n, 2 * n, 0, np.empty(0))
        m.linear[:-1], m.quadratic[:-1] = 0, self.curvature
        m.linear[-1], m.quadratic[-1] = self.tilt, 0
        # Each row is a block of a zero piece and its shortfall, which is the higher at x = 0.
        m.weight[:], m.start[:], m.origin[:] = self.cost, 2 * steps, steps[:-1]
        m.slack[::2], m.sparse_ptr[:] = self.margin, m.start.repeat(2)[:-1]
        m.sparse_col[::2], m.sparse_col[1::2] = steps[:-1], n + 1
        m.sparse_val[:] = -self.y.repeat(2)
        return KernelForm(m, float(self.cost @ self.margin), steps[None])

    def bound(self, coefficients: Floats, scores: Floats, longest: float) -> float:
        """A lower bound on the minimum, from any w as a combination of the rows, and its products
        with them. No row may have a squared length above `longest`.

        The weights first move towards their limits until they balance. That takes from w a vector
        whose product with w is known, and which is no longer than the moved weight times a row.
        """
        y = self.y
        alpha = np.clip(self.curvature * y * coefficients, 0, self.cost)
        if excess := float(y @ alpha) - self.tilt:
            way = np.where(y * excess < 0, self.cost, 0) - alpha
            if (room := np.abs(way).sum()) < abs(excess):
                return -np.inf
            alpha += way * (abs(excess) / room)
        taken, total = coefficients - y * alpha / self.curvature, alpha.sum()
        square = (coefficients - 2 * taken) @ scores + np.abs(taken).sum() ** 2 * longest
        gain = alpha @ self.margin
        noise = ROUNDING * (gain + total**2 * longest / self.curvature)
        return float(gain - self.curvature / 2 * square - noise)
