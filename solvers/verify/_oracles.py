"""Tests of an oracle: whether its slopes are right, how it rounds, and whether it is convex."""

from __future__ import annotations

import itertools
from contextlib import suppress

import numpy as np

from nsopt._rounding import EPSILON, NOISE_MARGIN, ROUNDING
from nsopt._typing import Floats
from nsopt.dc import NotFinite
from nsopt.solvers.core import Context, Settled
from nsopt.solvers.methods.bundle import points_around
from nsopt.solvers.methods.quasi_newton import Sample, sample

_SEGMENTS, _WITNESSES = 4, 2  # Of so many random segments, so many must show a mismatch.
_SHARES = (1e-1, 1e-2, 1e-3)  # Kinks, curvature and rounding differ among these parts of one.
_MISMATCH = 0.05  # A gradient by finite differences errs by less than this share of the slope.
_ALIKE = 0.2  # A true mismatch varies by less than this share of itself among those parts.
_DISTANCES = (0.01, 0.1, 0.3, 1.0, 1.0, 3.0, 10.0)  # Convexity is tried at these multiples of ‖x‖.
_CONTRADICTION = 1e-6  # A tangent that passes above f by this share of its terms is not rounding.


def seems_convex(context: Context, end: Settled) -> bool:
    """Whether the tangents, from far and near, all stay below f at each other's points.

    It is False if a limit cuts the test short.
    """
    if context.expired():
        return False
    samples = []
    for y in itertools.chain([end.x], points_around(context, end.x, _DISTANCES)):
        context.monitor.nfev += 1
        with suppress(NotFinite, OverflowError):  # An oracle need not be finite so far out.
            samples.append((y, context.problem.function.evaluate(y)))
    points, values = np.array([y for y, _ in samples]), np.array([at.f for _, at in samples])
    for y, at in samples:
        excess = at.f + (points - y) @ (slope := at.g1 - at.g2) - values
        terms = abs(at.f) + np.abs(values) + np.abs(points - y) @ np.abs(slope)
        if (excess > _CONTRADICTION * terms + NOISE_MARGIN * end.evidence.noise).any():
            return False
    return not context.expired()


def falls_nearby(context: Context, end: Settled) -> bool:
    """Whether f is clearly lower close to x, as it is around a maximum."""
    level = end.f - context.accuracy(end.f).clear(end.evidence.noise)
    with suppress(NotFinite, OverflowError):
        return any(context.value(y) < level for y in points_around(context, end.x, _DISTANCES[:1]))
    return False


def noise_nearby(context: Context, x: Floats, radius: Floats | float) -> float:
    """How much the rounding of x can change f, within a radius for all variables or for each.

    On a heavy kink the oracle may answer with a small subgradient, so both sides are asked.
    """
    step = context.monitor.rng.normal(size=len(x)) * radius / np.sqrt(len(x))
    sides = sample(context, x + step), sample(context, x - step)
    return EPSILON * max((float(np.abs(at.g) @ np.abs(x)) for at in sides if at), default=0.0)


def has_wrong_slopes(context: Context, x: Floats, radius: float) -> bool:
    """Whether f changes close to x at another rate than its gradients say.

    The segments start at random points, where a locally Lipschitz f is differentiable.
    """
    witnesses = 0
    for _ in range(_SEGMENTS):
        steps = context.monitor.rng.normal(size=(2, len(x))) * radius / np.sqrt(len(x))
        start = sample(context, x + steps[0])
        end = context.nearest(x + steps[1])
        if start is not None and end is not None:
            witnesses += _shows_a_mismatch(context, start, end - start.x)
    return witnesses >= _WITNESSES


def _shows_a_mismatch(context: Context, start: Sample, way: Floats) -> bool:
    rates: list[float] = []
    for share in _SHARES:
        end = sample(context, start.x + share * way)
        if end is None or not (excess := _unexplained(start, end)):
            return False
        rates.append(excess / share)
    return bool(np.ptp(rates) <= _ALIKE * abs(rates[-1]))


def _unexplained(start: Sample, end: Sample) -> float:
    """The change of f less the mean of the two tangents', or 0 if that is within their error."""
    move, rise = end.x - start.x, end.f - start.f
    first, last = float(start.g @ move), float(end.g @ move)
    excess = rise - (first + last) / 2
    noise = NOISE_MARGIN * ROUNDING * (abs(start.f) + np.abs(start.g) @ np.abs(start.x))
    error = abs(last - first) + _MISMATCH * np.linalg.norm(start.g * move) + noise
    return excess if rise and abs(excess) > error else 0.0
