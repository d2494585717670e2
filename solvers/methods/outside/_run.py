"""A run of a method that takes a problem and a start, and returns a point."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from nsopt._typing import Floats
from nsopt.solvers.core import Monitor, Problem, Result
from nsopt.solvers.methods.outside._watch import Halt, Watch

_RETURNED = "The method returned, and proves no status; nsopt.stationarity judges its point."


@dataclass(frozen=True)
class FromFunction:
    """A plain function ``(problem, x0) -> x`` as a solver."""

    function: Callable[[Problem, Floats], Any]

    def solve(self, problem: Problem, monitor: Monitor) -> Result:
        return OutsideRun(problem, monitor).of(self.function)


class OutsideRun:
    """Tells a monitor what a method evaluates, and halts the method at the monitor's limits.

    Each lower value is an iteration, unless the method `has_iterations` and calls `iterate`.
    """

    def __init__(self, problem: Problem, monitor: Monitor, has_iterations: bool = False) -> None:
        self._problem, self._monitor, self._has_iterations = problem, monitor, has_iterations
        self._watch = Watch(problem, self._admit, self._progress)
        self._has_begun, self._recorded = False, math.nan

    def of(self, method: Callable[[Problem, Floats], Any]) -> Result:
        """The method may return x, anything with an attribute x, or None for the best it saw."""
        watch, monitor, start = self._watch, self._monitor, self._problem.start
        try:
            answer = method(watch.problem.replace(start=start.copy()), start.copy())
            if not watch.count:
                watch.went_unseen()
                watch.value(start)
            x, f = self._returned(getattr(answer, "x", answer))
        except Halt as halt:
            self._end_at(watch.x, watch.fun)
            return monitor.result(halt.status)
        self._end_at(x, f)
        return monitor.result("undecided", str(getattr(answer, "message", "")) or _RETURNED)

    def iterate(self, step: tuple[Floats, float] | None) -> None:
        """Record the method's x and f, or else the lowest feasible point, which stays the best."""
        if self._monitor.status is not None:  # A method may report as it is being halted.
            return
        problem, watch = self._problem, self._watch
        x, f = step or (watch.x, watch.fun)
        broken = {} if problem.polyhedron.is_everything else {"violation": problem.violation(x)}
        self._monitor.record(x, f, evaluations=0, **broken)
        self._monitor.replace_best(watch.x, watch.fun)
        self._recorded = f

    def _admit(self, x: Floats) -> None:
        """A history opens with the start, even if the method does not."""
        monitor, start = self._monitor, self._problem.start
        if not self._has_begun and not np.array_equal(x, start):
            self._watch.value(start)
        if self._has_begun and monitor.expired():
            assert monitor.status is not None
            raise Halt(monitor.status)
        self._has_begun = True
        monitor.nfev += 1

    def _progress(self) -> None:
        if not self._has_iterations or self._watch.count == 1:
            self._monitor.record(self._watch.x, self._watch.fun, evaluations=0)
            self._recorded = self._watch.fun

    def _returned(self, answer: Any) -> tuple[Floats, float]:
        watch = self._watch
        if answer is None:
            answer = watch.x
        try:
            x = self._problem.with_start(answer).start
        except (TypeError, ValueError):
            raise ValueError(
                f"the method must return a finite x of length {self._problem.size}, or a result "
                f"with the attribute x, not {answer!r:.60}"
            ) from None
        seen = (watch.x, watch.fun), watch.latest
        known = (f for point, f in seen if math.isfinite(f) and np.array_equal(x, point))
        if (f := next(known, None)) is None:
            f = watch.value(x)
        return x, math.inf if math.isnan(f) else f

    def _end_at(self, x: Floats, f: float) -> None:
        monitor = self._monitor
        if monitor.nit < 0 or (f != self._recorded and monitor.nit < monitor.max_iter):
            monitor.record(x, f, evaluations=0)
        monitor.replace_best(x, f)
