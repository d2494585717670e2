"""DCA's current point, which only ever moves to where f is lower."""

from __future__ import annotations

import math

from nsopt._typing import Floats
from nsopt.dc import TIES, Majorant, Majoriser, function_of
from nsopt.dc.tape import Compiled
from nsopt.solvers.certificates import rounding_errors
from nsopt.solvers.core import Context, finite_start
from nsopt.solvers.methods.dca._anderson import Anderson

_RETREAT = 0.8  # A step that ends where f overflows is shortened by this factor.
_MOST_RETREATS = 200  # So many of those span double precision.
_ARMIJO = 1e-4  # A boost must add this share of the step's own decrease.
_LONGER, _SHORTER = 3.0, 0.25  # A boost grows and shrinks by these factors.
_SHORTEST = 0.05  # It is given up below this share of the step.
_MOST_BOOSTS = 60  # So many reach far beyond the horizon.


class Iterate:
    def __init__(self, context: Context, majoriser: Majoriser, first: Majorant) -> None:
        finite_start(first.value)
        self._context, self._majoriser, self.majorant = context, majoriser, first
        self._anderson, self._boost = Anderson(), 1.0
        context.monitor.nfev += 1

    @property
    def x(self) -> Floats:
        return self.majorant.x

    @property
    def f(self) -> float:
        return self.majorant.value

    def noise(self) -> float:
        """The rounding error in f. A tight majorant has f's terms, and is recorded already."""
        function, base = self._context.problem.function, self.majorant.base
        if self.majorant.is_tight and isinstance(base, Compiled):
            function = function_of(base)
        return rounding_errors(function, self.x)[0]

    def record(self, possible: float = math.nan, **details: float) -> None:
        monitor = self._context.monitor
        if monitor.detailed:
            at = self._context.problem.function.evaluate(self.x)
            details |= {"f1": at.f1, "f2": at.f2}
        monitor.record(self.x, self.f, evaluations=0, stationarity=possible, **details)

    def majorant_at(self, y: Floats, ties: float) -> Majorant:
        self._context.monitor.nfev += 1
        return self._majoriser.at(y, ties)

    def move(self, y: Floats | None, margin: float = 0.0) -> bool:
        """Go to the feasible point y, if f is lower there by more than the margin."""
        if y is None or y is self.x:
            return False
        for _ in range(_MOST_RETREATS):
            majorant = self.majorant_at(y, TIES)
            if majorant.value > -math.inf:
                break
            y = self.x + _RETREAT * (y - self.x)
        if -math.inf < majorant.value < self.f - margin:
            self.majorant = majorant
        return self.majorant is majorant

    def search(self, step: Floats, decrease: float) -> None:
        """Go on along the step: further while f falls, or else less far until it does."""
        context, origin, length, found = self._context, self.x, self._boost, False
        for _ in range(_MOST_BOOSTS):
            margin = _ARMIJO * min(length, 1) ** 2 * decrease
            if self.move(context.nearest(origin + length * step), margin):
                found, self._boost, length = True, length, _LONGER * length
            elif found or length < _SHORTEST:
                break
            else:
                length *= _SHORTER
            if context.horizon.is_passed(self.x, self.f) or context.expired():
                break

    def extrapolate(self, origin: Floats) -> None:
        """After a step from `origin`, try where the latest steps are heading."""
        y = self._anderson.after(origin, self.x)
        if y is not None and not self.move(self._context.nearest(y)):
            self._anderson.forget()
