"""Keep a variable within a ball, by a search for the multiplier of that constraint.

The term ‖variable‖² / t leaves a piecewise-affine problem in the form that is solved fastest,
which the constraint itself would not. The solution moves outwards as t grows.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

import nsopt as ns
from nsopt._typing import Floats
from nsopt.solvers import Monitor
from nsopt.solvers._scale import objective_scale

_MOST_TRIALS = 60
_GROWTH = 100.0


class _Trial(NamedTuple):
    t: float
    norm: float
    x: Floats


@dataclass(frozen=True)
class WithinBall:
    """A solver for problems whose first variable must have a norm of at most `radius`.

    `method` solves each penalised problem, and `guess` is the first t. The history's series
    ``"t"`` has those tried. On a convex problem, weak duality proves the result.
    """

    method: Any
    radius: float
    guess: float

    def solve(self, problem: ns.Problem, monitor: Monitor) -> ns.Result:
        size, convex = problem.variables[0].size, problem.function.is_convex
        x, t, bound = problem.start.copy(), self.guess, -math.inf
        x[:size] *= self.radius / max(np.linalg.norm(x[:size]), self.radius)
        inner = latest = _Trial(0.0, 0.0, x)
        outer = _Trial(math.inf, math.inf, x)
        monitor.record(x, problem.function(x), t=t)
        while not monitor.expired():
            result = self._penalised(problem, t, latest.x, monitor)
            before, latest = latest, _Trial(t, float(np.linalg.norm(result.x[:size])), result.x)
            inner, outer = (latest, outer) if latest.norm <= self.radius else (inner, latest)
            x = inner.x if outer.t == math.inf else self._crossing(inner.x, outer.x, size)
            monitor.record(x, problem.function(x), evaluations=result.nfev, t=t)
            if result.status in ("max_iter", "time_limit", "unbounded"):
                return monitor.result(result.status)

            enough = monitor.tol * objective_scale(monitor.fun, monitor._first)
            if result.status == "optimal":
                bound = max(bound, result.bound - self.radius**2 / t)
            if monitor.fun - bound <= enough:
                return monitor.result("optimal", bound=min(bound, monitor.fun))
            balanced = monitor.fun - (result.fun - self.radius**2 / t) <= enough
            if result.success and result.status != "optimal" and balanced:
                return monitor.result(result.status, bound=bound)
            # Local minima may jump across the sphere, so that no t puts one on it.
            jumps = not convex and outer.t <= 1.01 * inner.t
            if jumps or monitor.nit >= _MOST_TRIALS:
                return monitor.result("critical" if jumps else "numerical_error", bound=bound)
            t = self._next(before, latest, inner.t, outer.t, 4 * self.radius**2 / enough)
        return monitor.result(bound=bound)

    def _penalised(self, problem: ns.Problem, t: float, x: Floats, monitor: Monitor) -> ns.Result:
        objective = problem.objective + ns.sum_squares(problem.variables[0]) / t
        return ns.minimize(
            ns.Problem(objective, x, problem.bounds, problem.constraints),
            method=self.method,
            tol=monitor.tol / 4,
            max_iter=None if monitor._max_iter == math.inf else int(monitor._max_iter),
            time_limit=monitor.remaining,
            random_state=monitor.rng,
        )

    def _crossing(self, inside: Floats, outside: Floats, size: int) -> Floats:
        """Where the segment leaves the ball. Its error is the product of the two ends' errors."""
        start, step = inside[:size], (outside - inside)[:size]
        along, room = start @ step, max(self.radius**2 - start @ start, 0.0)
        share = (math.sqrt(along**2 + room * (step @ step)) - along) / (step @ step or 1.0)
        return np.asarray(inside + min(share, 1.0) * (outside - inside))

    def _next(self, before: _Trial, latest: _Trial, low: float, high: float, flat: float) -> float:
        """A secant step, kept between `low` and `high`. Past `flat`, the penalty is nothing."""
        slope = (latest.norm - before.norm) / (latest.t - before.t)
        t = latest.t + (self.radius - latest.norm) / slope if slope > 0 else math.inf
        if high == math.inf:
            return min(max(t, 1.0001 * low), _GROWTH * low, max(flat, 2 * low))
        return t if low < t < high else math.sqrt(max(low, high / _GROWTH) * high)
