"""Nonlinear constraints, by an exact penalty whose weight rises until they hold.

See Lipp and Boyd, Optim. Eng. 17 (2016) 263–287. Each descent minimises f + μ Σ (excess)₊.
"""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

import numpy as np

from nsopt._typing import Floats
from nsopt.dc._atoms import pos, sum
from nsopt.dc._expression import Expression
from nsopt.dc._function import DCFunction
from nsopt.dc._graph import Form
from nsopt.solvers._monitor import Monitor
from nsopt.solvers._problem import Problem
from nsopt.solvers._protocol import Solver
from nsopt.solvers._result import Result
from nsopt.solvers._scale import finite_start, length_scale

_GROWTH = 5.0
_MOST_ROUNDS = 25
_FEASIBLE = 1e-6


@dataclass(frozen=True)
class Penalised:
    """Runs a solver on penalised problems. Each of its descents is one iteration of the history."""

    solver: Solver

    def solve(self, problem: Problem, monitor: Monitor) -> Result:
        assert problem._excess is not None and problem._layout is not None
        excess = Expression(problem._excess, (problem._excess.size,), "the constraints")
        penalty = DCFunction._of(sum(pos(excess))._form, problem._layout)
        convex = problem.function.is_convex and penalty.is_convex
        x = problem.start
        weight, unit = _first_weight(problem, monitor)
        allowed = _FEASIBLE * min(unit, 1.0)
        best = _Best(allowed)
        best.record(problem, monitor, x, 1)
        stalled, previous, last = 0, math.inf, None
        for _ in range(_MOST_ROUNDS):
            if monitor.expired():
                return monitor.result()
            staged = problem._with_function(_plus(problem.function, penalty, weight), x)
            last = self.solver.solve(staged, monitor._inner(max_iter=100_000))
            weight *= _GROWTH
            violation = problem.violation(last.x)
            if last.status == "unbounded" and violation > allowed:
                monitor.nfev += last.nfev
                continue  # the weight was too low to hold the objective
            x = last.x
            best.record(problem, monitor, x, last.nfev)
            if violation <= allowed and not monitor.expired():
                status = "stationary" if last.status == "optimal" and not convex else last.status
                if monitor.x is not best.x or last.status == "unbounded":
                    return monitor.result(status, bound=last.bound)
            stalled, previous = stalled + 1 if violation > 0.99 * previous else 0, violation
            if stalled >= 3 and not convex:  # a local minimum of the violation: shake x out of it
                spread = length_scale(x, problem.start) / math.sqrt(len(x))
                x = problem.project(x + 0.1 * stalled * spread * monitor.rng.normal(size=len(x)))
            if stalled >= 10:
                break
        if best.violation <= allowed:
            return monitor.result("numerical_error")
        if last is not None and last.status == "unbounded":
            return monitor.result("unbounded")
        return monitor.result(
            "infeasible",
            f"Found no feasible point; the least violation was {best.violation:.3g}."
            + ("" if convex else " The constraints are not convex, so n_starts may find one."),
        )


@dataclass
class _Best:
    """Keeps the monitor's best point: the lowest feasible one, or else the least infeasible."""

    allowed: float
    violation: float = math.inf
    x: Floats | None = dataclasses.field(default=None)

    def record(self, problem: Problem, monitor: Monitor, x: Floats, evaluations: int) -> None:
        f, violation = finite_start(problem.function(x)), problem.violation(x)
        kept = monitor.x, monitor.fun
        better = (max(violation, self.allowed), f) < (max(self.violation, self.allowed), kept[1])
        monitor.record(x, f, evaluations=evaluations, violation=violation)
        monitor.x, monitor.fun = (x.copy(), f) if better else kept
        self.violation = violation if better else self.violation


def _first_weight(problem: Problem, monitor: Monitor) -> tuple[float, float]:
    """The ratio of the objective's slope to the constraints', and the size of their values.

    Both are taken some way off the start, which is often 0, where everything has a kink.
    """
    x = problem.start
    step = monitor.rng.normal(size=len(x))
    step *= length_scale(x, x) / np.linalg.norm(step)
    near = problem.project(x + step)
    at, moved = problem.function.evaluate(near), problem.project(near + 1e-3 * step[::-1])
    excess = problem._nonlinear_excess(near)
    change = np.abs(problem._nonlinear_excess(moved) - excess).max()
    slope = change / (np.linalg.norm(moved - near) or 1.0) * math.sqrt(len(x))
    weight = float(np.linalg.norm(at.g1 - at.g2) / (slope or 1.0))
    unit = max(np.abs(excess).max(), np.abs(problem._nonlinear_excess(x)).max())
    return weight if 0 < weight < math.inf else 1.0, float(unit) or 1.0


def _plus(function: DCFunction, penalty: DCFunction, weight: float) -> DCFunction:
    """function + weight · penalty."""
    assert penalty._form is not None and penalty._layout is not None
    if function._form is not None:
        total: Form = function._form + penalty._form * weight
        return DCFunction._of(total, penalty._layout)

    def f1(x: Floats) -> tuple[float, Floats]:
        (a, g), (b, h) = function.f1(x), penalty.f1(x)
        return a + weight * b, g + weight * h

    def f2(x: Floats) -> tuple[float, Floats]:
        (a, g), (b, h) = function.f2(x), penalty.f2(x)
        return a + weight * b, g + weight * h

    return DCFunction(f1, None if function.is_convex and penalty.is_convex else f2)
