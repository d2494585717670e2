"""How long a probing step should be, where the units of x are unknown."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt.dc import BareFunction, NotFinite
from nsopt.solvers.core._context import Context

_T = TypeVar("_T")

NEAR_ENOUGH = 100.0
"""The factor by which a rise may miss its aim, and be rescaled as a square."""
_LARGEST_FACTOR = 1e4  # One trial changes a length by at most this factor.
_MOST_TRIALS = 6  # So many span the lengths within 1e±20 of the first. A faint rise earns more.
_FINEST = 1e-12  # A smaller tol, or a smaller radius, would be swamped by rounding.
_LOCAL = 100.0  # Within the radius, f may change by so many times √tol of its size.


def length_for(
    trial: Callable[[float], tuple[float, _T]], aim: float, longest: float = math.inf
) -> tuple[float, float, _T] | None:
    """Find the length at which a rise that grows like its square reaches the `aim`.

    The search begins at 1. `trial` gives the rise at a length, and what else it found there.
    Returns the length tried that came nearest, the factor that takes it to the aim, and its
    findings; or None if all rose too little. Where the rise is 0 and then steep, the trials bisect.
    """
    length, short, long, found = 1.0, 0.0, math.inf, None
    left, reached = _MOST_TRIALS, 0.0
    while left:
        before, (reached, findings) = reached, trial(length)
        factor = math.sqrt(aim / reached) if reached else math.inf
        if 1 / NEAR_ENOUGH < factor**2 < NEAR_ENOUGH:
            return length, factor, findings
        if factor < 1:
            long, found = length, (length, 1.0, findings)
        elif length >= longest:
            break
        else:
            short = length
        is_nearing = found is None and reached > 2 * before
        left = max(left - 1, is_nearing)
        length = min(length * min(max(factor, 1 / _LARGEST_FACTOR), _LARGEST_FACTOR), longest)
        if not short < length < long:
            length = math.sqrt(short * long)
    return found


def root_of_tol(context: Context) -> float:
    """The accuracy to expect of x and of slopes, where f is smooth and accurate to `tol`."""
    return math.sqrt(max(context.monitor.tol, _FINEST))


def sampling_radius(context: Context, x: Floats, f: float) -> float:
    """√tol times the length scale, which is cut where f changes too much over that distance."""
    root, direction = root_of_tol(context), np.cos(np.arange(len(x)))
    radius, direction = root * context.length_scale(x), direction / np.linalg.norm(direction)
    size = max(abs(f), min(abs(context.monitor.first - f), 1.0)) or 1.0
    while radius > 100 * ROUNDING * np.abs(x).max() + _FINEST and not context.expired():
        y = context.nearest(x + radius * direction)
        try:
            if y is None or not abs(context.value(y) - f) > _LOCAL * root * size:
                break
        except (NotFinite, OverflowError):  # Only the parts of a split must be finite everywhere.
            if not isinstance(context.problem.function, BareFunction):
                raise
        radius /= 10
    return radius
