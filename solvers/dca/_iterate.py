"""DCA's current point, which only ever moves to where f is lower."""

from __future__ import annotations

import math
from collections.abc import Iterator

from nsopt._typing import Floats
from nsopt.dc import TIES, Majorant, Majoriser, function_of
from nsopt.dc.tape import Compiled
from nsopt.solvers.certificates import Horizon, rounding_errors
from nsopt.solvers.core import Monitor, Problem
from nsopt.solvers.dca._anderson import Anderson

_RETREAT, _MOST_RETREATS = 0.8, 200  # from where f overflows; together they span double precision
_ARMIJO = 1e-4  # of the step's own decrease, which a boost must add to it
_LONGER, _SHORTER, _SHORTEST = 3.0, 0.25, 0.05  # of a boost
_MOST_BOOSTS = 60  # which reach far beyond the horizon
_EXTRAPOLATIONS = (1e1, 1e2, 1e3)  # which take a probe's step to the size of x


class Iterate:
    def __init__(
        self,
        problem: Problem,
        monitor: Monitor,
        majoriser: Majoriser,
        horizon: Horizon,
        majorant: Majorant,
    ) -> None:
        self._problem, self._monitor, self._majoriser = problem, monitor, majoriser
        self._horizon, self._boost, self.majorant = horizon, 1.0, majorant
        self._anderson = Anderson()
        monitor.nfev += 1

    @property
    def x(self) -> Floats:
        return self.majorant.x

    @property
    def f(self) -> float:
        return self.majorant.value

    def noise(self) -> float:
        """The rounding error in f. A tight majorant has f's terms, and is recorded already."""
        function, base = self._problem.function, self.majorant.base
        if self.majorant.is_tight and isinstance(base, Compiled):
            function = function_of(base)
        return rounding_errors(function, self.x)[0]

    def record(self, possible: float = math.nan, **details: float) -> None:
        if self._monitor.detailed:
            at = self._problem.function.evaluate(self.x)
            details |= {"f1": at.f1, "f2": at.f2}
        self._monitor.record(self.x, self.f, evaluations=0, stationarity=possible, **details)

    def majorant_at(self, y: Floats, ties: float) -> Majorant | None:
        """The majorant at the feasible point nearest to y, if f is finite there."""
        nearest = self._nearest(y)
        majorant = None if nearest is None else self._evaluate(nearest, ties)
        return majorant if majorant is not None and math.isfinite(majorant.value) else None

    def move(self, y: Floats | None, margin: float = 0.0) -> bool:
        """Go to the feasible point y, if f is lower there by more than the margin."""
        if y is None or y is self.x:
            return False
        for _ in range(_MOST_RETREATS):
            majorant = self._evaluate(y, TIES)
            if majorant.value > -math.inf:
                break
            y = self.x + _RETREAT * (y - self.x)
        if -math.inf < majorant.value < self.f - margin:
            self.majorant = majorant
        return self.majorant is majorant

    def search(self, step: Floats, decrease: float) -> None:
        """Go on along the step: further while f falls, or else less far until it does."""
        origin, length, found = self.x, self._boost, False
        for _ in range(_MOST_BOOSTS):
            margin = _ARMIJO * min(length, 1) ** 2 * decrease
            if self.move(self._nearest(origin + length * step), margin):
                found, self._boost, length = True, length, _LONGER * length
            elif found or length < _SHORTEST:
                break
            else:
                length *= _SHORTER
            if self._horizon.is_passed(self.x, self.f) or self._monitor.expired():
                break

    def extrapolate_steps(self, origin: Floats) -> None:
        """After a step from `origin`, try where the latest steps are heading."""
        y = self._anderson.after(origin, self.x)
        if y is not None and not self.move(self._nearest(y)):
            self._anderson.forget()

    def beyond(self, step: Floats) -> Iterator[Floats | None]:
        """The feasible points at ever larger multiples of a step."""
        return (self._nearest(self.x + t * step) for t in _EXTRAPOLATIONS)

    def _nearest(self, y: Floats) -> Floats | None:
        return self._problem._polyhedron.nearest(y, self._monitor._budget)

    def _evaluate(self, y: Floats, ties: float) -> Majorant:
        self._monitor.nfev += 1
        return self._majoriser.at(y, ties)
