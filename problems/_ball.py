"""The spherical models' strategy for keeping the centre v within a ball: a path of weights.

A minimiser of f + ‖v‖² / t also minimises f in the ball whose surface it lies on, and moves
outwards as t grows. So secant steps on t find the radius that is wanted. That term leaves a
piecewise-affine problem in the form that is solved fastest, which the constraint itself would not.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

import nsopt as ns
from nsopt._typing import Floats
from nsopt.solvers import run_stage
from nsopt.solvers.core import Context, Inherited, LowerBound, Steps, Stuck

_MOST_TRIALS = 40  # So many trials close the widest bracket by bisection.
_PATIENCE = 6  # So many may pass without narrowing the gap.
_GROWTH = 100.0  # t grows by at most this factor, so that the last solution is still a good start.
_CLOSED = 1e-2  # Across a bracket of this relative width, a local minimum must have jumped.
_CLOSED_IF_CONVEX = 1e-12  # A convex problem's cannot jump, and only rounding ends its search.
_LEAST_GROWTH = 1.0001  # t grows by at least this factor, so that two trials give a secant.


class _Trial(NamedTuple):
    t: float
    norm: float
    x: Floats


@dataclass(frozen=True)
class WithinBall:
    """A solver for problems whose first variable must have a norm of at most `radius`.

    `method` solves each penalised problem, and `guess` is the first t; the history's series
    ``"t"`` has those tried. The tolerance is relative to |f|, or to `floor` if that is larger.
    On a convex problem, weak duality proves the result.
    """

    method: Any
    radius: float
    guess: float
    floor: float
    finish: bool = True
    """Whether a search that stalls goes on to a status. A run that only gives a start need not."""

    def solve(self, problem: ns.Problem, monitor: ns.Monitor) -> ns.Result:
        return run_stage(self, Context(problem, monitor))

    def run(self, context: Context) -> Steps:
        problem, monitor, runs = context.problem, context.monitor, _Runs(self, context)
        x, t, bound, gaps = self._pulled_in(problem, problem.start), self.guess, -math.inf, []
        bracket, convex = _Bracket(self.radius, problem.variables[0].size, x), problem.is_convex
        monitor.record(x, problem.function(x), t=t)
        while not monitor.expired():
            result = runs.minimize(1 / t, bracket.latest.x, monitor.tol / 40)
            x = bracket.add(t, result.x)
            monitor.record(x, problem.function(x), evaluations=result.nfev, t=bracket.latest.t)
            if result.status in ("max_iter", "time_limit"):
                yield Inherited(result, is_global=False)
            scale = max(abs(monitor.fun), self.floor)
            bound = max(bound, result.bound - self.radius**2 / t)
            yield LowerBound(bound, scale)
            gaps.append(monitor.fun - (result.fun - self.radius**2 / t))
            # Below 0, the best point lies in another basin, of which this run says nothing.
            elsewhere = not convex and gaps[-1] < -monitor.tol * scale
            reached = gaps[-1] <= monitor.tol * scale and not elsewhere
            if reached and result.success and not result.is_final:
                yield Inherited(replace(result, bound=bound))
            stalled = len(gaps) > _PATIENCE and min(gaps[-_PATIENCE:]) > min(gaps)
            closed = bracket.closed(_CLOSED_IF_CONVEX if convex else _CLOSED)
            if elsewhere or stalled or closed or len(gaps) >= _MOST_TRIALS:
                if not self.finish:
                    yield Stuck(bound=bound)
                # Local minima may jump across the sphere, so that no t puts one on it.
                ball = ns.norm(problem.variables[0]) <= self.radius
                result = runs.minimize(0.0, monitor.x, monitor.tol, ball)
                x = self._pulled_in(problem, result.x)
                monitor.record(x, problem.function(x), evaluations=result.nfev, t=bracket.latest.t)
                yield Inherited(replace(result, bound=max(bound, result.bound)))
            t = bracket.next_t()
        yield Stuck(bound=bound)

    def _pulled_in(self, problem: ns.Problem, x: Floats) -> Floats:
        x, size = x.copy(), problem.variables[0].size
        x[:size] *= self.radius / max(float(np.linalg.norm(x[:size])), self.radius)
        return x


class _Runs:
    """The penalised problems, which are compiled once. Each run is warm from the one before."""

    def __init__(self, options: WithinBall, context: Context) -> None:
        self._options, self._monitor, given = options, context.monitor, context.problem
        self._weight, self._offset = ns.Parameter(), ns.Parameter()
        f: Any = given.objective
        f = f + self._offset + self._weight * ns.sum_squares(given.variables[0])
        self._problem = ns.Problem(f, bounds=given.bounds, constraints=given.constraints)
        self._latest: ns.Result | None = None

    def minimize(self, weight: float, x: Floats, tol: float, *added: ns.Constraint) -> ns.Result:
        monitor, latest = self._monitor, self._latest
        # The offset keeps the solver's |f| above the floor that the tolerance is relative to.
        offset = math.copysign(self._options.floor, monitor.fun)
        self._weight.value, self._offset.value = weight, offset
        result = self._latest = ns.minimize(
            self._problem,
            latest if latest is not None and latest.x is x else x,
            constraints=added,
            method=self._options.method,
            tol=tol,
            max_iter=None if monitor.max_iter == math.inf else int(monitor.max_iter),
            time_limit=monitor.remaining,
            random_state=monitor.rng,
        )
        return replace(result, fun=result.fun - offset, bound=result.bound - offset)


class _Bracket:
    """The nearest trials within the ball and beyond it."""

    def __init__(self, radius: float, size: int, start: Floats) -> None:
        self.radius, self.size = radius, size
        self.inner = self.before = self.latest = _Trial(0.0, 0.0, start)
        self.outer: _Trial | None = None
        self.may_be_slack = True

    def add(self, t: float, x: Floats) -> Floats:
        """Take in a solution, and return a good point within the ball."""
        trial = _Trial(t, float(np.linalg.norm(x[: self.size])), x)
        if t == math.inf:
            self.may_be_slack = False
            return x if trial.norm <= self.radius else self.inner.x
        self.before, self.latest = self.latest, trial
        if trial.norm <= self.radius:
            self.inner = trial
        else:
            self.outer = trial
        return self.inner.x if self.outer is None else self._crossing(self.inner.x, self.outer.x)

    def closed(self, width: float) -> bool:
        return self.outer is not None and self.outer.t <= (1 + width) * self.inner.t

    def next_t(self) -> float:
        """A secant step within the bracket; or infinity, once, if the solution has come to rest."""
        (t0, norm0, _), (t1, norm1, _), low = self.before, self.latest, self.inner.t
        slope = (norm1 - norm0) / (t1 - t0)
        t = t1 + (self.radius - norm1) / slope if slope > 0 else math.inf
        if self.outer is not None:
            high = self.outer.t
            return t if low < t < high else math.sqrt(max(low, high / _GROWTH) * high)
        if self.may_be_slack and t > _GROWTH * t1 and t1 >= _GROWTH / 2 * t0:
            return math.inf
        return min(max(t, _LEAST_GROWTH * low), _GROWTH * low)

    def _crossing(self, inside: Floats, outside: Floats) -> Floats:
        """Where the segment leaves the ball. Its error is the product of the two ends' errors."""
        start, step = inside[: self.size], (outside - inside)[: self.size]
        along, room = float(start @ step), max(self.radius**2 - float(start @ start), 0.0)
        share = (math.sqrt(along**2 + room * (step @ step)) - along) / (step @ step or 1.0)
        return np.asarray(inside + min(float(share), 1.0) * (outside - inside))
