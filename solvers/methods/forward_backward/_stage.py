"""Rounds of forward–backward steps, until the subgradient is too small to hide a fall.

1. Each round fits a diagonal metric where it begins, so that no variable's units matter.
2. A convex f ends as soon as a subgradient proves a bound.
3. Any other f is pushed off its first rough minimum at random. From a saddle or a smooth maximum
   the next round then falls further, and to a minimum it comes back.
4. A round that ends where it began, with a subgradient that `is_balanced`, reports a fixed point.

Subtracted kinks first get one step of DCA. Where the rounds stall or crawl, the stage hands over.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from nsopt._jit import kernel
from nsopt._rounding import EPSILON
from nsopt._typing import Floats
from nsopt.solvers.core import (
    Context,
    Ending,
    FixedPoint,
    LowerBound,
    Steps,
    finite_start,
    root_of_tol,
)
from nsopt.solvers.methods.forward_backward._bound import Bound
from nsopt.solvers.methods.forward_backward._descent import Descent, Point
from nsopt.solvers.methods.forward_backward._splitting import Splitting
from nsopt.solvers.methods.quasi_newton import (
    PUSH,
    Metric,
    Sample,
    fitted,
    gradient_at,
    visit,
)

_CONDITION = 1e2  # A step in the metric may understate the fall that is left by this factor.
_SLOPE = 0.1  # Over the size of x, the slope may be worth this share of √tol times f.
_ROUGH = 1e-4  # A first minimum is found once a step gains less than this share of f.
_FIRST_STINT = 200  # A round gets so many iterations, and twice as many after one that used them.
_QUIET = 0.1  # A change by this share of tol counts as none.
_WINDOWS = {True: 0.5, False: 0.15}  # A window is this share of a round, by whether f is convex.
_LEAST_WINDOW = 3  # It has at least so many iterations.
_SHRINK = 0.5  # It must leave at most this share of the subgradient.
_EXACT = 1e8  # A squared slope within so many times its squared rounding error cannot shrink.
_TIE = 1e-6  # This share of a push crosses only the kinks that x lies on.


def is_balanced(context: Context, end: FixedPoint) -> bool:
    """Whether the subgradient is small, both beside the curvature and over the size of x."""
    accuracy = context.accuracy(end.f)
    is_level = end.slope * end.length <= _SLOPE * root_of_tol(context) * accuracy.scale
    return is_level and _CONDITION * end.slope**2 <= accuracy.wanted


@dataclass(frozen=True)
class ForwardBackward:
    splitting: Splitting
    iterations: float = math.inf
    """It hands over after about so many."""

    def run(self, context: Context) -> Steps:
        problem, x = context.problem, context.start
        if (problem.excess(x) > 0).any():
            x = self.splitting.prox.at_rest(x)[0]
        if np.isnan(x).any():
            return
        context.monitor.record(x, f := finite_start(problem.function(x)))
        prox = self.splitting.prox.within(context.monitor.budget)
        run = _Run(context, replace(self.splitting, prox=prox))
        if (start := run.point(x, f)) is not None:
            yield from run.rounds(start, context.monitor.nit + self.iterations)


class _Run:
    def __init__(self, context: Context, splitting: Splitting) -> None:
        self._context, self._splitting = context, splitting
        self._smooth = partial(gradient_at, context, splitting.smooth)
        self._is_convex = context.problem.is_convex
        self._bound = Bound(context.problem, splitting)

    def point(self, x: Floats, f: float) -> Point | None:
        smooth = self._smooth(x)
        return smooth and Point(x, f, smooth[1])

    def rounds(self, best: Point, last: float) -> Steps:
        context, splitting, convex = self._context, self._splitting, self._is_convex
        self._metric = self._fitted(best, None)
        if splitting.plain is not splitting.smooth:
            best = self._facing_downhill(self._relaxed(best) or best)
        stint, push, is_near = _FIRST_STINT, 1.0, False
        while push > _TIE and (is_near or context.monitor.nit < last) and not context.expired():
            descent = Descent(self._smooth, splitting.prox, best, self._metric.steps, stint)
            if is_near and not convex:
                if (pushed := self._pushed(descent, push)) is None:
                    push /= 3
                    continue
                descent.here = pushed
            end = yield from self._descend(descent, stint, is_rough=not (is_near or convex))
            fall, accuracy = best.f - descent.here.f, context.accuracy(best.f)
            is_back = fall >= -_QUIET * accuracy.wanted
            best, push = (descent.here, push) if is_back else (best, push / 10)
            if end is None:
                if fall <= accuracy.wanted and stint > 2 * _FIRST_STINT:
                    return
                stint *= 2
            elif is_near and is_back and fall <= PUSH * accuracy.scale:
                end = end._replace(is_tied=splitting.has_ridges and self._is_tied(best))
                yield from () if context.expired() else [end]
                return
            is_near, self._metric = end is not None, self._fitted(best, self._metric)

    def _descend(
        self, descent: Descent, stint: int, is_rough: bool
    ) -> Generator[Ending, Floats | None, FixedPoint | None]:
        """Return a fixed point, if one is reached.

        A flat valley shows only once the steep slopes have died away: the subgradient then stops
        shrinking. So the steps go on for two windows, in which f must stay as it is, and the
        second of which must shrink the subgradient further.
        """
        context, found, window, until = self._context, None, 0, stint
        slopes: list[float] = []
        while len(slopes) < until and descent.step():
            end, is_exact = yield from self._visit(descent)
            slopes.append(end.slope)
            accuracy = context.accuracy(end.f)
            if is_rough and end.slope**2 <= _ROUGH * accuracy.scale:
                return end
            if found and end.f < found.f - _QUIET * accuracy.wanted:
                found, until = None, stint
            if found is None and is_balanced(context, end):
                window = self._window(len(slopes))
                found, until = end, len(slopes) + 2 * window
            if is_exact:
                return found
            if found and len(slopes) == until:
                shrinks = min(slopes[-window:]) <= _SHRINK * min(slopes[:-window])
                if shrinks and self._bound.leaves_no_valley(context, descent.here, end.slope):
                    return found
                window = window if shrinks else self._window(until)
                until += window if shrinks or until < stint else 0
        return None

    def _window(self, iterations: int) -> int:
        return max(_LEAST_WINDOW, int(iterations * _WINDOWS[self._is_convex]))

    def _visit(self, descent: Descent) -> Generator[Ending, Floats | None, tuple[FixedPoint, bool]]:
        """Record a step, and report its bound. Also say whether its slope is only rounding."""
        context, (steps, flat) = self._context, self._metric
        x, f, gradient, normal, noise = descent.here
        if not self._is_convex and noise > context.accuracy(f).wanted:
            f = context.value(x)  # Far out, s cancels most of g, and their sum has few digits left.
            descent.here = descent.here._replace(f=f)
        slope, error = gradient + normal, np.empty(len(x))
        gain, rounding = _gains(x, gradient, slope, descent.steps, steps, error)
        if len(flat):  # With no curvature, a slope may go on for as long as x is, or further.
            gain += float(np.abs(slope[flat]) @ np.maximum(np.abs(x[flat]), 1))
        yield from visit(context, Sample(x, f, slope), gain)
        if self._is_convex and gain <= context.accuracy(f).wanted and self._bound.exists:
            yield LowerBound(self._bound.at(x, f, slope, error) - noise)
        return FixedPoint(x, f, math.sqrt(gain), self._metric.length(x)), gain <= _EXACT * rounding

    def _relaxed(self, start: Point) -> Point | None:
        """The first step of DCA, which for a concave penalty at 0 is the lasso.

        Long steps on f itself would pass kinks by chance. At a tie, the tangent takes no side.
        """
        context, plain = self._context, partial(gradient_at, self._context, self._splitting.plain)
        sides, base, whole = self._gradients_beside(start), plain(start.x), self._smooth(start.x)
        if sides is None or base is None or whole is None:
            return None
        tilt = np.median([sides[0] - base[1], sides[1] - base[1], np.zeros(len(start.x))], axis=0)

        def tilted(x: Floats) -> tuple[float, Floats] | None:
            at = plain(x)
            return at and (at[0] + float(tilt @ x), at[1] + tilt)

        value = start.f - whole[0] + base[0] + float(tilt @ start.x)
        first = Point(start.x, value, base[1] + tilt)
        descent = Descent(tilted, self._splitting.prox, first, self._metric.steps, _FIRST_STINT)
        for _ in range(_FIRST_STINT):
            if not descent.step():
                break
            slope = descent.here.gradient + descent.here.normal
            if slope**2 @ self._metric.steps <= _ROUGH * context.accuracy(descent.here.f).scale:
                break
        if not (f := context.problem.function(x := descent.here.x)) < start.f:
            return None
        context.monitor.record(x, f, evaluations=int(not context.expired()))
        return self.point(x, f)

    def _facing_downhill(self, here: Point) -> Point:
        """The same point, with the tangent at its ties that the rest of s pulls towards."""
        base = gradient_at(self._context, self._splitting.plain, here.x)
        smooth = base and self._smooth(self._inside(here.x - _TIE * self._metric.steps * base[1]))
        return here._replace(gradient=smooth[1]) if smooth else here

    def _pushed(self, descent: Descent, share: float) -> Point | None:
        """A step from a random point nearby, which also tries other tangents of subtracted kinks.

        It is None if f rises far more than the metric has foreseen.
        """
        here, move = descent.here, share * self._metric.push(self._context, *descent.here[:2])
        smooth = self._smooth(y := self._inside(here.x + move))
        there = smooth and descent.at(y - descent.steps * smooth[1])
        foreseen = float(move @ (move / self._metric.steps))
        return there if there and PUSH * (there.f - here.f) <= foreseen else None

    def _is_tied(self, here: Point) -> bool:
        """Whether the gradient of s jumps at this point."""
        if (sides := self._gradients_beside(here)) is None:
            return True
        jump = float(((sides - here.gradient) ** 2 @ self._metric.steps).max())
        return not jump <= _TIE**2 * self._context.accuracy(here.f).scale

    def _gradients_beside(self, here: Point) -> Floats | None:
        move = _TIE * self._metric.push(self._context, here.x, here.f)
        first, second = (self._smooth(self._inside(here.x + way)) for way in (move, -move))
        return np.array([first[1], second[1]]) if first and second else None

    def _inside(self, x: Floats) -> Floats:
        box = self._context.problem.polyhedron
        return np.clip(x, box.lower, box.upper)

    def _fitted(self, here: Point, before: Metric | None) -> Metric:
        """The metric is that of s without its kinks, which would pass for curvature."""
        context, splitting = self._context, self._splitting
        plain = partial(gradient_at, context, splitting.plain)
        base = None if splitting.plain is splitting.smooth else plain(here.x)
        at = Sample(here.x, here.f, base[1] if base else here.gradient)
        steps, flat = fitted(context, plain, at, before)
        for each in splitting.prox.joint:  # These tie their variables' units together.
            flat = np.setdiff1d(flat, each.places) if len(flat) else flat
        return Metric(steps, flat)


@kernel
def _gains(
    x: Floats, gradient: Floats, slope: Floats, own: Floats, steps: Floats, error: Floats
) -> tuple[float, float]:
    """Write the rounding error of a slope that the prox has given for its `own` steps.

    Return the squared lengths in the metric of that slope at its largest, and of the error.
    """
    gain = rounding = 0.0
    for j in range(len(x)):
        error[j] = EPSILON * (abs(x[j]) / own[j] + abs(gradient[j]))
        gain += (abs(slope[j]) + error[j]) ** 2 * steps[j]
        rounding += error[j] ** 2 * steps[j]
    return gain, rounding
