"""What the methods for nonlinear constraints share: the best point, and each constraint's scale."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nsopt._typing import Bools, Floats
from nsopt.dc import DCFunction
from nsopt.solvers.core import Monitor, Problem, finite_start, length_scale

HEAVIEST = 1e100  # of a weight, so that slopes can be squared
_ALIKE = 30.0  # constraints whose slopes are within this factor of the steepest share its weight
_SECANTS = 6  # whose mean is seldom off by a factor of three
_SAMPLES = 3  # directions in which slopes are measured
_NUDGE = 1e-3  # of the length scale, over which they are


class Point(NamedTuple):
    violation: float
    """0 if each constraint is within its tolerance."""
    f: float
    x: Floats


class Incumbent:
    """The point that a history follows: the lowest feasible one, or until there is one, the least
    infeasible."""

    def __init__(self, problem: Problem, monitor: Monitor) -> None:
        self._problem, self._monitor = problem, monitor
        self.best = self.point(problem.start)
        monitor._replace_best(problem.start, finite_start(self.best.f))
        monitor.record(problem.start, self.best.f, violation=self.best.violation)

    def record(self, x: Floats, evaluations: int, violation: float = 0.0) -> Point:
        """Make an iteration of x, which `consider` takes in."""
        point, best = self.consider(x, violation), self.best
        self._monitor.record(best.x, best.f, evaluations=evaluations, violation=best.violation)
        return point

    def consider(self, x: Floats, violation: float = 0.0) -> Point:
        """Keep x if it is the best. It counts with this violation if it seems to have none."""
        with np.errstate(all="ignore"):
            point = self.point(x)
        point = point._replace(violation=point.violation or violation)
        if point[:2] <= self.best[:2] and math.isfinite(point.f):
            self.best = point
        self._monitor._replace_best(self.best.x, self.best.f)
        return point

    def show(self, x: Floats, evaluations: int, details: Mapping[str, Any]) -> bool:
        """Make an iteration of a step within a descent, as it is. Return whether to stop."""
        with np.errstate(all="ignore"):
            violation, f, _ = self.point(x)
        f = math.inf if math.isnan(f) else f
        try:
            return self._monitor.record(
                x, f, evaluations=evaluations, violation=violation, **details
            )
        finally:
            self._monitor._replace_best(self.best.x, self.best.f)

    def point(self, x: Floats) -> Point:
        problem = self._problem
        assert problem._nonlinear is not None
        violation = problem.violation(x) if problem._nonlinear.broken(x).any() else 0.0
        return Point(math.inf if math.isnan(violation) else violation, problem.function(x), x)


def nearest(problem: Problem, x: Floats, step: Floats, monitor: Monitor) -> Floats:
    nearest = problem._polyhedron.nearest(x + step, monitor._budget)
    return x if nearest is None else nearest


def shaken(problem: Problem, x: Floats, monitor: Monitor) -> Floats:
    """A point some way off a local minimum of the violation."""
    spread = length_scale(x, problem.start) / (2 * math.sqrt(len(x)))
    return nearest(problem, x, spread * monitor.rng.normal(size=len(x)), monitor)


def balancing_weights(problem: Problem, x: Floats, monitor: Monitor, away: bool = True) -> Floats:
    """The ratios of the objective's slope to each constraint's.

    They are taken some way `away` from a start, which is often 0, where everything has a kink.
    """
    steps = monitor.rng.normal(size=(1 + _SAMPLES, len(x)))
    steps *= length_scale(x, x) / np.linalg.norm(steps, axis=1, keepdims=True)
    near = nearest(problem, x, steps[0] * away, monitor)
    nudges = steps[1:] * (_NUDGE if away else _NUDGE**2)
    with np.errstate(all="ignore"):
        excess = problem._nonlinear_excess(near)
        changes = [problem._nonlinear_excess(near + nudge) - excess for nudge in nudges]
        slopes = np.sqrt(len(x) * np.mean(np.square(changes), axis=0)) / np.linalg.norm(nudges[0])
        steepest = slopes[np.isfinite(slopes)].max(initial=0) or 1.0
        slopes = np.where((slopes > 0) & (_ALIKE * slopes < steepest), slopes, steepest)
        sides = [near] if away else [nearest(problem, x, s * nudges[0], monitor) for s in (1, -1)]
        pull = _least_slope(problem.function, sides)
        return np.minimum((pull if 0 < pull < math.inf else 1.0) / slopes, HEAVIEST)


def typical_weights(problem: Problem, chosen: Bools, monitor: Monitor) -> Floats:
    """The same ratios for the chosen constraints, from secants as long as the start is.

    Constraints of about one steepness share a weight, since chance would set them apart.
    """
    if not chosen.any():
        return np.empty(0)
    x, polyhedron = problem.start, problem._polyhedron
    steps = monitor.rng.normal(size=(_SECANTS + 1, len(x))) * length_scale(x, x) / math.sqrt(len(x))
    points = np.clip(x + steps, polyhedron.lower, polyhedron.upper)
    values = [np.append(problem._nonlinear_excess(y)[chosen], problem.function(y)) for y in points]
    changes = np.abs(np.diff(values, axis=0))
    *slopes, pull = np.where(np.isfinite(changes), changes, 0).mean(axis=0)
    return np.asarray((pull or 1.0) / _shared(np.array(slopes)))


def _shared(slopes: Floats) -> Floats:
    """Each class of slopes that are alike gets its median. A slope of 0 joins the steepest."""
    slopes = np.where(slopes > 0, slopes, slopes.max() or 1.0)
    shared, left = np.empty(len(slopes)), np.ones(len(slopes), dtype=bool)
    while left.any():
        middle = np.sort(slopes[left])[left.sum() // 2]
        alike = left & (np.abs(np.log(slopes / middle)) <= math.log(_ALIKE))
        shared[alike], left = middle, left & ~alike
    return shared


def _least_slope(function: DCFunction, points: list[Floats]) -> float:
    """The shortest mixture of the gradients at one or two points. A kink between them cancels."""
    gradients = [at.g1 - at.g2 for at in map(function.evaluate, points)]
    first, change = gradients[0], gradients[-1] - gradients[0]
    share = np.clip(-(first @ change) / (change @ change or 1.0), 0, 1)
    return float(np.linalg.norm(first + share * change))
