"""How far from a point the curvature of the subtracted terms begins to show."""

from __future__ import annotations

import math

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Bools, Floats
from nsopt.dc import DCFunction, Majorant, NotFinite
from nsopt.solvers.core import Context, length_for

_UNMOVED = 1e-9  # Rounding can explain a move of this share of the longest.
_VISIBLE = 1e-5  # This share of f is well above the usual tol, and still a local change.
_ABOVE_NOISE = 1e3  # A difference of so many times the rounding error is real.
_FIRST_LENGTH = 1e-3  # The first trial step is this share of the variables' size, or of 1.
_SHARES = 0.5, 1.5  # Lengths are varied within these factors, as equal ones cancel in a − b.
_ONE_BY_ONE = 8  # Up to so many variables each get a length of their own.


def curvature_step(context: Context, majorant: Majorant, held: Bools | bool = False) -> Floats:
    """A random step in the variables that have never moved, and that no kink has `held`; or 0.

    They may rest at a smooth maximum, and say nothing of their own units. So the step is as long
    as it takes for the majorant to part from f.
    """
    problem, rng = context.problem, context.monitor.rng
    step, way = np.zeros(problem.size), np.abs(majorant.x - problem.start)
    unmoved = np.flatnonzero((way <= _UNMOVED * way.max()) & np.logical_not(held))
    if not (len(unmoved) and majorant.is_curved):
        return step
    for group in unmoved[:, None] if len(unmoved) <= _ONE_BY_ONE else [unmoved]:
        direction, x = np.zeros(problem.size), majorant.x[group]
        size = np.abs(normal := rng.normal(size=len(group)))
        inwards = np.where(x >= problem.polyhedron.upper[group], -size, normal)
        direction[group] = np.where(x <= problem.polyhedron.lower[group], size, inwards)
        direction *= _FIRST_LENGTH * max(np.abs(x).max(), 1.0) / np.linalg.norm(direction)
        step += _length(context, majorant, direction) * direction
    if np.count_nonzero(step) > 1 and len(unmoved) <= _ONE_BY_ONE:
        step[unmoved] *= rng.uniform(*_SHARES, len(unmoved))
        step *= _length(context, majorant, step) or 1.0  # The parts may nearly cancel.
    return step


def _length(context: Context, majorant: Majorant, direction: Floats) -> float:
    if context.expired():
        return 0.0
    context.monitor.nfev += not majorant.is_tight  # The level of such a majorant costs one.
    above = majorant.function()

    def value(function: DCFunction, y: Floats) -> float:
        if context.expired():
            return math.nan
        context.monitor.nfev += 1
        return function(y)

    def excess(length: float) -> tuple[float, bool]:
        """By how much the majorant exceeds f, and whether that is finite."""
        y = context.nearest(majorant.x + length * direction)
        if y is None:
            return math.inf, False
        try:
            higher, f = value(above, y), value(context.problem.function, y)
        except (NotFinite, OverflowError):  # An oracle need not be finite so far out.
            return math.inf, False
        if not math.isfinite(higher - f):
            return math.inf, False
        return (higher - f if higher - f > _ABOVE_NOISE * ROUNDING * abs(f) else 0.0), True

    found = length_for(excess, _VISIBLE * context.accuracy(majorant.value).scale)
    return found[0] if found and found[2] else 0.0
