"""The weak Wolfe line search. It only brackets, since interpolation would aim at kinks."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg.blas import dnrm2

from nsopt._rounding import EPSILON
from nsopt._typing import Floats
from nsopt.dc import DCFunction, NotFinite
from nsopt.solvers.core import Context, Steps

_ARMIJO = 1e-4  # A step must achieve this share of the tangent's decrease.
_WOLFE = 0.5  # At most this share of the slope may be left at its end.
_MOST_TRIALS = 60  # So many trials bisect a bracket to its last digit.
_GENTLE_TRIALS = 4  # So many trials halve or double the length.
_BOLD_FACTOR = 8.0  # After those the scale is plainly wrong, and the length changes by this factor.
_SHORTEST_START = 1e-9  # The first step is at least this share of x, however close f is to 0.

Gradient = Callable[[Floats], tuple[float, Floats] | None]
"""It gives a value and a gradient, or None for an overflow, the end of a domain, or a limit."""


class Sample(NamedTuple):
    """A point, with f and its gradient there."""

    x: Floats
    f: float
    g: Floats


class Step(NamedTuple):
    end: Sample
    length: float
    is_wolfe: bool
    """Whether the slope has flattened along a straight step, which then tells a curvature."""


def gradient_at(context: Context, function: DCFunction, x: Floats) -> tuple[float, Floats] | None:
    """This is a `Gradient`, which counts its evaluations and keeps to the limits."""
    if context.expired():
        return None
    context.monitor.nfev += 1
    try:
        value, gradient = function.value_and_gradient(x)
    except (NotFinite, OverflowError, np.linalg.LinAlgError):
        return None
    return (value, gradient) if math.isfinite(value + gradient @ gradient) else None


def sample(context: Context, x: Floats) -> Sample | None:
    """Evaluate f at the feasible point nearest to x. It gives None where a `Gradient` does."""
    y = context.nearest(x) if np.isfinite(x).all() else None
    if y is None or (at := gradient_at(context, context.problem.function, y)) is None:
        return None
    return Sample(y, *at)


def visit(context: Context, at: Sample, stationarity: float) -> Steps:
    """Record the lowest point so far as an iteration, and report a point beyond the horizon."""
    monitor = context.monitor
    lowest = (at.x, at.f) if at.f <= monitor.fun else (monitor.x, monitor.fun)
    monitor.record(*lowest, evaluations=0, stationarity=stationarity)
    if context.horizon.is_passed(at.x, at.f):
        yield context.horizon.recede(at.x, at.f)


def first_length(at: Sample) -> float:
    return first_step_size(at.f, float(dnrm2(at.g)) or 1.0, float(np.linalg.norm(at.x)) or 1.0)


def first_step_size(f: float, slope: float, reach: float) -> float:
    """The multiple of a gradient of length `slope` that goes as far as `reach`, or less if the
    tangent falls to 0 before that."""
    return min(max(abs(f) / slope or math.inf, _SHORTEST_START * reach), reach) / slope


def weak_wolfe(
    context: Context,
    start: Sample,
    direction: Floats,
    length: float = 1.0,
) -> Step | None:
    """A step that lowers f and flattens its slope; else the longest that lowers it; else None.

    `length` is the multiple of the direction that is tried first.
    """
    slope, found = float(start.g @ direction), None
    short, long = 0.0, math.inf
    for trial in range(_MOST_TRIALS):
        if not -slope * min(length, long - short) > EPSILON * abs(start.f) or context.expired():
            break
        x = start.x + length * direction
        if (x == start.x).all():
            break
        end = sample(context, x)
        if end is None or not _falls_enough(start, end):
            long = length
        else:
            is_projected = not np.array_equal(end.x, x)
            is_wolfe = not is_projected and end.g @ direction >= _WOLFE * slope
            short, found = length, Step(end, length, bool(is_wolfe))
            if is_wolfe or is_projected or context.horizon.is_passed(end.x, end.f):
                break
        length = _next_length(short, long, 2.0 if trial < _GENTLE_TRIALS else _BOLD_FACTOR)
    return found


def _falls_enough(start: Sample, end: Sample) -> bool:
    """Armijo's test. A projected step may not lead downhill, and must then still lower f."""
    return end.f < start.f + _ARMIJO * min(float(start.g @ (end.x - start.x)), 0.0)


def _next_length(short: float, long: float, factor: float) -> float:
    if long == math.inf:
        return factor * short
    return (short + long) / 2 if short else long / factor
