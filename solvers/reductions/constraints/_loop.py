"""Minimise f subject to cᵢ(x) ≤ 0, by an exact penalty whose weights rise until that holds.

Each round lowers

    f(x) + Σ μᵢ max(cᵢ(x), 0)

over the polyhedron. Once every μᵢ exceeds its constraint's multiplier, a minimum of that is a
minimum of the problem. A weight that runs out proves nothing, so an infeasible or an unbounded
problem needs evidence of its own. See Lipp and Boyd, Optim. Eng. 17 (2016) 263–287.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import Majorant
from nsopt.solvers.certificates import Evidence
from nsopt.solvers.core import Context, Ending, LowerBound, Model, Settled, Steps, finite_start

_PROBE = 1e-4  # Other tangents are taken at this share of x from it.
_PEAK = 1e-2  # A peak must be higher than the points at this share of the way on both sides.


class Point(NamedTuple):
    violation: float
    """0 if each constraint is within its tolerance."""
    f: float
    x: Floats

    def settled(self, majorant: Majorant) -> Settled:
        """The ending for a point at which DCA's steps have come to rest, without a proof."""
        return Settled(self.x, self.f, Evidence(converged=True), Model.MAJORANT, None, majorant)


class Round(NamedTuple):
    end: Point
    is_at_rest: bool = True
    """Whether another round with the same weights would gain nothing."""
    ran_off: bool = False
    """Whether the penalised function seems to have no minimum."""


Taking = Generator[Ending, Floats | None, Round | None]


class Incumbent:
    """The best point: the lowest feasible one, or until there is one, the least infeasible."""

    def __init__(self, context: Context) -> None:
        assert context.problem.nonlinear is not None
        self.context, self.problem, self.monitor = context, context.problem, context.monitor
        self.constraints = context.problem.nonlinear
        self._checked = np.empty(0), False
        self.best = self.point(context.start)
        self.monitor.replace_best(context.start, finite_start(self.best.f))
        self.monitor.record(context.start, self.best.f, violation=self.best.violation)

    def breaks(self, x: Floats) -> bool:
        """The answer for the latest x is kept, since it takes several evaluations."""
        if not np.array_equal(x, self._checked[0]):
            self._checked = x.copy(), bool(self.constraints.broken(x).any())
        return self._checked[1]

    def point(self, x: Floats) -> Point:
        violation = self.problem.violation(x) if self.breaks(x) else 0.0
        return Point(math.inf if math.isnan(violation) else violation, self.problem.function(x), x)

    def consider(self, x: Floats, violation: float = 0.0) -> Point:
        """Keep x if it is the best. It counts with this violation if it seems to have none."""
        point = self.point(x)
        point = point._replace(violation=point.violation or violation)
        if point[:2] <= self.best[:2] and math.isfinite(point.f):
            self.best = point
        self.monitor.replace_best(self.best.x, self.best.f)
        return point

    def record(self, x: Floats, evaluations: int, violation: float = 0.0) -> Point:
        """Consider x, and make an iteration of the best point."""
        point, best = self.consider(x, violation), self.best
        self.monitor.record(best.x, best.f, evaluations=evaluations, violation=best.violation)
        return point

    def start_afresh_if_unsound(self) -> None:
        """Spare the next stage a best point that is off the polyhedron, or has run off."""
        (_, f, x), start = self.best, self.problem.start
        is_sound = self.problem.polyhedron.accepts(x, start) and not self.context.horizon.is_passed(
            x, f
        )
        if not (is_sound or self.context.expired()):
            self.monitor.replace_best(start, self.problem.function(start))


class Rounds(Incumbent, ABC):
    """The loop. `x` is where the next round begins."""

    weights: Floats
    uphill: float
    """The weights grow by this factor if they have led above a feasible point that was seen."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.x, self.before, self.latest = self.best.x, self.best, self.best

    def steps(self) -> Steps:
        context = self.context
        while not context.expired():
            is_from_the_best = self.x is self.best.x and not self.best.violation
            if (taken := (yield from self.take())) is None:
                break
            self.before, self.latest, best = self.latest, taken.end, self.best
            if not best.violation:
                yield LowerBound(context.floor)
            if context.expired():
                return
            if taken.ran_off or self.latest.violation:
                yield from self.press(taken.ran_off)
            elif not taken.is_at_rest:
                self.x = self.latest.x
            elif is_from_the_best or self.latest.f <= best.f + context.accuracy(best.f).tolerable():
                yield from self.settle()
            else:  # Under a heavier penalty, a descent from the best point stays feasible.
                self.x, self.latest, self.weights = best.x, best, self.uphill * self.weights
        if not context.expired():
            yield from self.give_up()

    @abstractmethod
    def take(self) -> Taking:
        """Lower the penalised function from `x`. Return None if no round can be taken."""

    @abstractmethod
    def press(self, ran_off: bool) -> Steps:
        """After a round that has broken a constraint, raise the weights and choose the next `x`."""

    @abstractmethod
    def settle(self) -> Steps:
        """Report a feasible point at which the rounds are at rest, or choose the next `x`."""

    @abstractmethod
    def give_up(self) -> Steps:
        """End the stage after the last round."""

    def is_on_a_summit(self, x: Floats, origin: Floats) -> bool:
        """Whether the way from the origin ends at a peak of each constraint that x breaks.

        Too light a weight leads there, as to 0 under ‖x‖ ≥ 1. The tangents at such a point are flat
        or arbitrary, so a heavier weight does better from the origin.
        """
        excess, step = self.constraints.excess, _PEAK * (x - origin)
        broken, around = self.constraints.broken(x), [*map(excess, (origin, x - step, x + step))]
        return bool(broken.any() and (np.max(around, axis=0) < excess(x))[broken].all())

    def shaken(self, x: Floats) -> Floats:
        """A point some way off a local minimum of the violation."""
        spread = self.context.length_scale(x) / (2 * math.sqrt(len(x)))
        return moved(self.context, x, spread * self.monitor.rng.normal(size=len(x)))


def moved(context: Context, x: Floats, step: Floats) -> Floats:
    """The point of the polyhedron that is nearest to x + step, or else x."""
    nearest = context.nearest(x + step)
    return x if nearest is None else nearest


def nudged(context: Context, x: Floats) -> Floats:
    """A random point close by, at which to take other tangents."""
    step = context.monitor.rng.normal(size=len(x)) / math.sqrt(len(x))
    return np.asarray(x + _PROBE * size_of(x) * step)


def size_of(x: Floats) -> float:
    return float(np.linalg.norm(x)) or 1.0
