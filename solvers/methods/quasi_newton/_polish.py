"""Newton steps that finish a run, where f is smooth at its solution.

A solver that stops once f is within ε of its minimum leaves x wrong by about √ε, so no tolerance
gives more than half the digits. The gradient g gives the rest: x moves by the d with H d = −g.
Conjugate gradients find d, from the products H v ≈ (g(x + h v) − g(x)) / h. At a kink the
products along v and −v do not cancel, and x stays where it is.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import DCFunction
from nsopt.solvers.core import Budget, Problem, Result

_STEPS = 2  # The second step removes what differencing and an early stop left of the error.
_PROBE = 1e-6  # A probe of this share of ‖x‖ passes few kinks, and still keeps ten digits.
_RESIDUAL = 1e-6  # Conjugate gradients stop at this share of the gradient.
_GAIN = 0.1  # A step that leaves a larger share of the gradient has met a kink, or rounding.
_ROUNDING = 1e-14  # A rise of f by a smaller share is no rise.
_SHARE, _SPARE = 2, 100  # It may take this multiple of the run's evaluations, and so many more.


def polish(problem: Problem, result: Result, budget: Budget) -> Result:
    """The result, moved to a far smaller gradient if that is as low and as feasible."""
    began, best = budget.elapsed, result
    gradient = _Gradient(problem.function, _SHARE * result.nfev + _SPARE, budget)
    with contextlib.suppress(_NoGradient), np.errstate(all="ignore"):
        for x in _newton_points(gradient, result.x):
            fun, violation = problem.function(x), problem.violation(x)
            if not (fun <= best.fun + _ROUNDING * abs(best.fun) and violation <= best.violation):
                break
            best = replace(best, x=x, fun=fun, violation=violation, bound=min(best.bound, fun))
    seconds = budget.elapsed - began
    return replace(best, nfev=result.nfev + gradient.calls, time=result.time + seconds)


class _NoGradient(Exception):
    """The evaluations or the time have run out, or the function has no finite slope here."""


class _Gradient:
    """A function's gradient, within a number of calls and a time."""

    def __init__(self, function: DCFunction, most_calls: int, budget: Budget) -> None:
        self._function, self._most_calls, self._budget = function, most_calls, budget
        self.calls = 0

    def __call__(self, x: Floats) -> Floats:
        if self.calls >= self._most_calls or self._budget.expired() or not np.isfinite(x).all():
            raise _NoGradient
        self.calls += 1
        at = self._function.evaluate(x)
        if not np.isfinite(slope := at.g1 - at.g2).all():
            raise _NoGradient
        return slope


def _newton_points(gradient: _Gradient, x: Floats) -> Iterator[Floats]:
    """Newton's iterates, for as long as each shrinks the gradient as on a smooth function."""
    slope = gradient(x)
    for _ in range(_STEPS):
        step = _newton_step(gradient, x, slope)
        if step is None:
            return
        x, before = x + step, np.linalg.norm(slope)
        slope = gradient(x)
        if not np.linalg.norm(slope) <= _GAIN * before:
            return
        yield x


def _newton_step(gradient: _Gradient, x: Floats, slope: Floats) -> Floats | None:
    """Conjugate gradients, on differences of gradients. None at a kink, or without curvature."""
    reach = _PROBE * np.linalg.norm(x)
    if not (reach and slope.any()):
        return None

    def hessian_times(direction: Floats) -> Floats:
        length = reach / np.linalg.norm(direction)
        return np.asarray((gradient(x + length * direction) - slope) / length)

    ahead, behind = hessian_times(slope), hessian_times(-slope)
    if not np.linalg.norm(ahead + behind) < _GAIN * np.linalg.norm(ahead):
        return None
    step, residual, direction = np.zeros(len(x)), -slope, -slope
    while np.linalg.norm(residual) > _RESIDUAL * np.linalg.norm(slope):
        bent, size = hessian_times(direction), residual @ residual
        if not (curvature := direction @ bent) > 0:
            return None
        step = step + size / curvature * direction
        residual = residual - size / curvature * bent
        direction = residual + (residual @ residual) / size * direction
    return step
