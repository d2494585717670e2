"""A barrier on the slopes of an `Interval`, which tells Newton's method of a kink from afar.

A rounded kink has no curvature outside its width. So a step passes many of them unseen, and the
search must cut it short. With the barrier τ, the corner w₊ of the projection becomes

    p(w) = (w + √(w² + 4τ)) / 2,   for which  p(w) p(−w) = τ.

This is the central path of an interior-point method, but the slopes stay within their interval, and
x need not be feasible. See Chen and Harker, SIAM J. Matrix Anal. Appl. 14 (1993) 1168–1190.

As in a primal–dual method, the Hessian does not take that product to be τ. Each row has an estimate
of it, which follows the linearised equation. So it grows where a step has run into the kink.
"""

from __future__ import annotations

import math

import numpy as np

from nsopt._jit import inlined, kernel
from nsopt._typing import Bools, Floats
from nsopt.solvers.subsolvers.multipliers._terms import Interval

_LEAST, _MOST = 0.2, 100.0  # A row's estimate stays between these multiples of its barrier.
_TELLING = 0.5  # Slopes are compared between rounds only if the barrier fell to this share.


class Barrier:
    """Row i has the barrier ``level * units[i]``. The points v are those of `Smoothed`."""

    def __init__(
        self, interval: Interval, level: float, units: Floats, before: Barrier | None
    ) -> None:
        self._ends, self._units, self._barrier = interval, units, level * units
        self._level = level
        self._shrinkage: float = 1.0 if before is None else level / before._level
        self._products: Floats = units * (
            level if before is None else before._products / before._units
        )

    def slopes(self, v: Floats) -> Floats:
        _project(v, *self._ends, self._barrier, y := np.empty(len(v)))
        return y

    def bend(self, v: Floats) -> Floats:
        _bend(v, *self._ends, self._products, bend := np.empty(len(v)))
        return bend

    def holds(self, v: Floats, y: Floats, before: Floats) -> Bools:
        """Which rows are within their kinks, or head there since the round `before`.

        The slope y of any other row nears its end as fast as the barrier shrinks. See El-Bakry,
        Tapia and Zhang, SIAM Rev. 36 (1994) 45–72.
        """
        low, high = self._ends
        held = (low <= v) & (v <= high)
        if self._shrinkage < _TELLING:
            room, earlier = (np.minimum(each - low, high - each) for each in (y, before))
            held |= room > math.sqrt(self._shrinkage) * earlier
        return held

    def follow(self, v: Floats, step: Floats, length: float) -> None:
        """Newton's step from v has been taken for this share of its length."""
        _follow(v, step, length, *self._ends, self._barrier, self._products)


@inlined
def _lesser(way: float, product: float) -> float:
    """The lesser of p(w) and p(−w). It is 0 for the endless way to an end that is missing."""
    return 2 * product / (math.sqrt(way * way + 4 * product) + abs(way))


@kernel
def _project(v: Floats, low: float, high: float, barrier: Floats, y: Floats) -> None:
    for i in range(len(v)):
        lift = _lesser(v[i] - low, barrier[i]) - _lesser(v[i] - high, barrier[i])
        y[i] = min(max(min(max(v[i], low), high) + lift, low), high)


@inlined
def _corner(way: float, product: float) -> float:
    """What the barrier adds to the derivative of w₊."""
    lesser = _lesser(way, product)
    return (-lesser if way > 0 else lesser) / (2 * lesser + abs(way))


@kernel
def _bend(v: Floats, low: float, high: float, products: Floats, bend: Floats) -> None:
    for i in range(len(v)):
        corners = _corner(v[i] - low, products[i]) - _corner(v[i] - high, products[i])
        bend[i] = max((low < v[i] <= high) + corners, 0.0)


@kernel
def _follow(
    v: Floats,
    step: Floats,
    length: float,
    low: float,
    high: float,
    barrier: Floats,
    products: Floats,
) -> None:
    """The lesser factor at the nearer end takes the whole step, however far the point has gone."""
    for i in range(len(v)):
        new = v[i] + length * step[i]
        end = high if new > (low + high) / 2 else low
        way, new, product = v[i] - end, new - end, barrier[i]
        if way * new > 0:
            lesser, away = _lesser(way, products[i]), step[i] if way > 0 else -step[i]
            lesser += (barrier[i] - products[i] - lesser * away) / (2 * lesser + abs(way))
            product = max(lesser, 0.0) * (lesser + abs(new))
        products[i] = min(max(product, _LEAST * barrier[i]), _MOST * barrier[i])
