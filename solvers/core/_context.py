"""Context: all that a stage of a run works with."""

from __future__ import annotations

import copy
import math
from functools import cached_property

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import DCFunction
from nsopt.solvers.certificates import rounding_errors
from nsopt.solvers.core._endings import Heading
from nsopt.solvers.core._monitor import Monitor, Show
from nsopt.solvers.core._problem import Problem
from nsopt.solvers.core._result import Result
from nsopt.solvers.core._tolerances import MOST_ITERATIONS, Accuracy

_FIRST_LOOK = 1e6  # From so many times the size of the start, a descent's direction shows.
_NEXT_LOOK = 1e3  # A look that has found no ray moves the horizon so many times further out.
_ROUNDED = 100.0  # An exact fit can leave f at so many times its estimated rounding error.
_DEEP = -1e100  # This value of f is worth a look, however small x is.


class Horizon:
    """The size of x and the value of f beyond which a descent may be following a ray."""

    def __init__(self, start: Floats) -> None:
        self._previous = start
        self.distance = _FIRST_LOOK * max(1.0, float(np.abs(start).max()))
        self.depth = _DEEP

    def is_passed(self, x: Floats, f: float) -> bool:
        return f < self.depth or bool(np.abs(x).max() > self.distance)

    def recede(self, x: Floats, f: float) -> Heading:
        """Move beyond x, and return the way that the descent has come since the last time."""
        heading, self._previous = Heading(x, x - self._previous), x
        self.distance = max(self.distance, _NEXT_LOOK * float(np.abs(x).max()))
        self.depth = min(self.depth, -_DEEP * f)
        return heading


class Context:
    """A problem and a monitor, with what follows from the two. Every built-in method uses it.

    Attributes
    ----------
    problem : Problem
    monitor : Monitor
    start : ndarray
        Where the next stage begins: the problem's start, and later the best point.
    result : Result or None
        The verdict on the latest stage that has had one.
    """

    def __init__(self, problem: Problem, monitor: Monitor) -> None:
        self.problem, self.monitor, self.start = problem, monitor, problem.start
        self.result: Result | None = None
        self._whole = problem

    @cached_property
    def horizon(self) -> Horizon:
        return Horizon(self.problem.start)

    @property
    def floor(self) -> float:
        """The lower bound on f that interval arithmetic gives, such as 0 for a sum of squares."""
        return self._whole.floor

    @property
    def target(self) -> float:
        """The value of f that is as good as a floor of 0, or −∞ if f has no such floor."""
        wanted = self.accuracy(0.0).wanted
        if not abs(self.floor) <= wanted / 4:
            return -math.inf
        return self.floor + max(wanted / 2, self._noise_at_a_solved_start)

    @cached_property
    def _noise_at_a_solved_start(self) -> float:
        """A run that starts where f is 0 but for rounding has no range for `tol` to refer to."""
        if not abs(self.monitor.first) <= self.monitor.tol:
            return 0.0
        noise = rounding_errors(self._whole.function, self._whole.start)[0]
        return _ROUNDED * noise if abs(self.monitor.first) <= _ROUNDED * noise else 0.0

    def expired(self) -> bool:
        """Whether the run must end, since it has met a limit or has reached its `target`."""
        monitor = self.monitor
        if monitor.expired():
            return True
        # The first test spares most runs the interval arithmetic.
        is_low = abs(monitor.fun) <= monitor.tol and monitor.fun <= self.target
        return is_low and self.problem.is_feasible(monitor.x)

    def accuracy(self, f: float) -> Accuracy:
        """The gaps that count as closed where the objective is f."""
        return Accuracy(f, self.monitor.first, self.monitor.tol)

    def length_scale(self, x: Floats) -> float:
        """The distance over which a slope at x is judged."""
        way = x - self.problem.start
        return math.sqrt(max(x @ x, way @ way)) or 1.0

    def nearest(self, x: Floats) -> Floats | None:
        """The nearest point within the bounds and the linear constraints, if one is found."""
        return self.problem.polyhedron.nearest(x, self.monitor.budget)

    def value(self, x: Floats) -> float:
        """f(x), counted as an evaluation."""
        self.monitor.nfev += 1
        return self.problem.function(x)

    def move_start(self, x: Floats) -> None:
        """Make x the problem's start, before anything has been recorded."""
        self.problem, self.start = self.problem.replace(start=x), x

    def through(self, function: DCFunction) -> Context:
        """The same run, on other oracles of the same f."""
        other = copy.copy(self)
        other.problem = self.problem.with_function(function, self.problem.start)
        other.horizon = self.horizon
        return other

    def inner(
        self,
        function: DCFunction,
        start: Floats,
        tol: float | None = None,
        max_iter: int | None = MOST_ITERATIONS,
        show: Show | None = None,
    ) -> Context:
        """A run within this one, on another function and the same polyhedron.

        The other arguments are those of `Monitor.inner`.
        """
        problem = self.problem.with_function(function, start)
        return Context(problem, self.monitor.inner(tol, max_iter, show))
