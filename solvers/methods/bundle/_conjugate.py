"""A metric in which f1 curves alike in every direction, from secants along conjugate directions.

The cuts of a descent span only the directions that it has seen. This looks at all of them, for
about eight evaluations a variable. Each direction is made orthogonal to the changes of gradient
along the earlier ones. For a smooth f1 that is Gram–Schmidt in the Hessian's inner product. At a
kink the change is its normal, so later directions run along the kink.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt.dc import NotFinite, compiled_of
from nsopt.solvers.core import NEAR_ENOUGH, Context, OutOfTime, length_for
from nsopt.solvers.methods.bundle._metric import Metric

_FIRST_LENGTH = 1e-3  # The first trial step is this share of a variable's size, or of 1.
_LONGEST = 1e12  # Beyond so many times a variable's own length, rounding passes for curvature.
_SLOPE_SHARE = 1e-4  # This share of a linear change counts as a rise, so flat steps get a length.
_PROBES = 4  # No column's change vanishes by chance in so many random directions.
_UNEXPLAINED = 1e-4  # A random slope has less along a flat direction with about this probability.
FEW_SECANTS = 150  # So many secants fit a slope if the columns' condition number is below 25.
_MOST_ENTRIES = 10_000_000  # So many entries of secants, or of their steps, take 80 MB.
_SHORTER = 3.0  # A Newton step overshoots on a norm, so it is tried again so many times shorter.
_DEPENDENT = 1e-10  # A new part of a change of gradient is rounding error below this share of it.

_Secant = Callable[[Floats], tuple[float, Floats]]
"""Given d, it returns f1's rise from x to x ± d, and the gradient's change between those two."""


def spend_an_evaluation(context: Context) -> None:
    """Count the evaluation that is about to be made, or raise `OutOfTime` at a limit."""
    if context.expired():
        raise OutOfTime
    context.monitor.nfev += 1


def conjugate_metric(context: Context, x: Floats, tilt: Floats, rise: float) -> Metric:
    """Steps of length 1 raise f1, less the `tilt`, by about `rise`. It may raise `OutOfTime`."""
    secant, basis = _secant(context, x, tilt), np.eye(len(x))
    scale = _FIRST_LENGTH * np.maximum(np.abs(x), 1.0)
    for j, axis in enumerate(basis):
        scale[j] *= _length(secant, scale * axis, rise, math.inf)[0]
    for j, direction in enumerate(basis):
        longest = _LONGEST / np.abs(direction).max()
        length, change = _length(secant, scale * direction, rise, longest)
        direction *= length
        along = basis[j:] @ (change * scale)
        if along[0] > rise / NEAR_ENOUGH:
            basis[j + 1 :, : j + 1] -= np.outer(along[1:] / along[0], direction[: j + 1])
    _, singular, axes = context.monitor.budget.run(partial(np.linalg.svd, basis), len(x) ** 3 / 3)
    stretch = np.maximum(singular, 1 / _LONGEST) - 1
    return Metric(scale, np.ascontiguousarray(axes), stretch, tilt.copy(), np.empty(len(x)))


def unevenness(context: Context, x: Floats, tilt: Floats, rise: float) -> float:
    """How unlike f1's curvature is among the variables, or among random directions.

    It is the ratio of the largest column's size to the smallest's, or more if few directions
    dominate. It costs some dozens of evaluations, and may raise `OutOfTime`.
    """
    secant = _secant(context, x, tilt)
    steps = _FIRST_LENGTH * context.monitor.rng.normal(size=(_PROBES, len(x)))
    changes = np.array([_length(secant, step, rise, math.inf)[1] for step in steps])
    sizes = np.linalg.norm(changes, axis=0)
    real = sizes > 0
    if not real.any():
        return 1.0
    singular = np.linalg.svd(changes, compute_uv=False)
    singular = singular[singular > ROUNDING * singular[0]]
    return float(max(sizes.max() / sizes[real].min(), singular[0] / singular[-1]))


def flatness(context: Context, x: Floats, tilt: Floats, rise: float, secants: int) -> float:
    """About the columns' condition number, or ∞ if a flat direction cannot be ruled out.

    Random steps miss a few flat directions among many. But no change of gradient has a part along
    one, so a random slope is a modest sum of such changes only if there is none. That takes some
    dozens of evaluations, and may raise `OutOfTime`.
    """
    secant, slope = _secant(context, x, tilt), context.monitor.rng.normal(size=len(x))
    change = _length(
        secant, _FIRST_LENGTH * context.monitor.rng.normal(size=len(x)), rise, math.inf
    )[1]
    slope *= (change != 0) | (_free_slope(context, x, tilt) != 0)
    if not slope.any():
        return 1.0
    steepest = flattest = 0.0
    for probe in _explaining(secant, slope, rise, secants):
        steepest, flattest = max(steepest, probe.curvature), max(flattest, probe.compliance)
        if probe.unexplained <= _UNEXPLAINED:
            return math.sqrt(steepest * flattest)
    return math.inf


def below_on_a_flat(
    context: Context, x: Floats, tilt: Floats, rise: float, fall: float
) -> Floats | None:
    """A point lower by over `fall`, along the part of f's slope that no curvature explains.

    It needs no n × n matrix, but finds little at a kink. It may raise `OutOfTime`.
    """
    slope = _free_slope(context, x, tilt)
    spend_an_evaluation(context)
    f = context.problem.function(x)
    lowest, level = None, f - fall
    for step in _newton_steps(_secant(context, x, tilt), slope, rise):
        while f - level < slope @ step < math.inf and not context.expired():
            y, value = context.nearest(x - step), math.inf
            context.monitor.nfev += y is not None
            with suppress(NotFinite, OverflowError):
                value = math.inf if y is None else context.problem.function(y)
            if -math.inf < value < level:
                lowest, level = y, value
            step = step / _SHORTER
    return lowest


def _newton_steps(secant: _Secant, slope: Floats, rise: float) -> Iterator[Floats]:
    """Ever better guesses at the step that undoes the slope; and steps along what is left of it."""
    promised, probe = 0.0, None
    for probe in _explaining(secant, slope, rise):
        rate = float(slope @ probe.step)
        along = probe.step * (rate / (max(probe.bend, _SLOPE_SHARE * abs(rate)) or 1.0))
        for step in probe.solution, along:
            if slope @ step > _SHORTER * promised:
                promised = float(slope @ step)
                yield step
    if probe is not None:
        yield probe.solution


class _Probe(NamedTuple):
    step: Floats
    bend: float
    """The second derivative of f1 along the step."""
    curvature: float
    """The change of gradient for each unit of length."""
    compliance: float
    """The length of a step that changes the gradient by 1, orthogonally to the earlier changes."""
    unexplained: float
    """The length of what is left of the slope."""
    solution: Floats
    """The step that changes the gradient by the part of the slope that has been fitted."""


def _explaining(
    secant: _Secant, slope: Floats, rise: float, secants: int = FEW_SECANTS
) -> Iterator[_Probe]:
    """Fit the slope by changes of gradient, each from a step along what is left of it.

    For a quadratic f1 this is the method of conjugate residuals.
    """
    n, length, solution = len(slope), _FIRST_LENGTH, 0 * slope
    most = max(min(n // 2, secants, _MOST_ENTRIES // n), _PROBES)
    changes, steps = np.zeros((2, most, n))
    for k in range(most):
        if not (left := np.linalg.norm(slope)):
            return
        factor, change = _length(secant, length / left * slope, rise, math.inf)
        length *= factor
        step, whole = length / left * slope, float(np.linalg.norm(change))
        new, way = change, 2 * step
        for _ in range(2):  # The second pass removes the rounding error of the first.
            shares = changes[:k] @ new
            new, way = new - shares @ changes[:k], way - shares @ steps[:k]
        bend, size = float(change @ step) / 2, float(np.linalg.norm(new))
        if not size > _DEPENDENT * whole:
            yield _Probe(step, bend, whole / (2 * length), math.inf, math.inf, solution)
            return
        changes[k], steps[k] = new / size, way / size
        shares = changes[: k + 1] @ slope
        slope, solution = slope - shares @ changes[: k + 1], solution + shares @ steps[: k + 1]
        compliance, left = float(np.linalg.norm(steps[k])), np.linalg.norm(slope)
        yield _Probe(step, bend, whole / (2 * length), compliance, float(left), solution)


def _free_slope(context: Context, x: Floats, tilt: Floats) -> Floats:
    """The slope of f1 less the tilt, but 0 where it presses a variable against a bound."""
    spend_an_evaluation(context)
    slope, polyhedron = context.problem.function.f1(x)[1] - tilt, context.problem.polyhedron
    return np.where(np.where(slope > 0, x <= polyhedron.lower, x >= polyhedron.upper), 0, slope)


def _length(secant: _Secant, step: Floats, rise: float, longest: float) -> tuple[float, Floats]:
    """The multiple of the step that gives this rise, or else 1; and the gradient's change."""
    found = length_for(lambda length: secant(length * step), rise, longest)
    length, factor, change = found or (1.0, 1.0, 0 * step)
    return length * factor, change * factor


def _secant(context: Context, x: Floats, tilt: Floats) -> _Secant:
    """The secants of f1 less the tilt at x. An oracle is only asked about feasible points.

    The rise is taken from the values too, since a bounded loss has no slope far out.
    """
    function = context.problem.function
    is_compiled = compiled_of(function) is not None

    def tangent_at(y: Floats) -> tuple[Floats, float, Floats]:
        spend_an_evaluation(context)
        nearest = y if is_compiled else context.nearest(y)
        value, slope = function.f1(y := x if nearest is None else nearest)
        return y, value - float(tilt @ (y - x)), slope - tilt

    def secant(step: Floats) -> tuple[float, Floats]:
        try:
            (ahead, a, g), (behind, b, h) = tangent_at(x + step), tangent_at(x - step)
            move = ahead - behind
            rise = abs(float((g - h) @ move)) + _SLOPE_SHARE * abs(float((g + h) @ move))
            rise = max(rise, min(a, b) - level)
        except (NotFinite, OverflowError):  # An oracle need not be finite so far out.
            rise = math.inf
        return (rise, g - h) if rise < math.inf else (math.inf, 0 * step)

    level = tangent_at(x)[1]
    return secant
