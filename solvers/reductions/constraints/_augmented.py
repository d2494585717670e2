"""Minimise a smooth f plus a term with a prox, subject to smooth constraints cᵢ(x) ≤ 0.

With the constraints in units of f, each round takes forward–backward steps on the augmented
Lagrangian

    f(x) + ρ/2 Σ max(cᵢ(x) + yᵢ/ρ, 0)²,

and then sets the multipliers y to max(y + ρ c, 0). ρ grows only while they settle slowly. So unlike
a penalty, the function stays smooth and ρ moderate, and no product has to be split into squares.
See Pas, Schuurmans and Patrinos, Proc. European Control Conference (2022) 417–422.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import (
    DCFunction,
    Expression,
    Graph,
    Layout,
    Variable,
    form_of,
    function_of,
    pos,
    sum_squares,
)
from nsopt.dc.graph import Form
from nsopt.solvers.core import Context, Ending, FixedPoint, Steps
from nsopt.solvers.methods.forward_backward import Bound, Descent, Point, Splitting, is_balanced
from nsopt.solvers.methods.quasi_newton import PUSH, Metric, Sample, fitted, gradient_at
from nsopt.solvers.reductions.constraints._loop import Incumbent
from nsopt.solvers.reductions.constraints._weights import typical_changes

_USUAL = 3.0  # With the usual ρ, breaking the constraints by their units costs so many units of f.
_LIGHT = 1e-3  # In a gentle run, ρ begins at this share of its usual value.
_GENTLE = 1.5  # While ρ is below its usual value, it grows by only this factor.
_HEAVY = 100.0  # If f has led x into a trap, a second run keeps near the start with this multiple.
_GROWTH = 4.0  # ρ grows or shrinks by this factor.
_LIGHTEST, _HEAVIEST = 1e-5, 1e8  # Beyond these multiples of its usual value, no ρ will do.
_INEXACT = 1e-3  # A round ends once a step promises this share of what the multipliers will move.
_SETTLING = 0.1  # ρ grows unless the squared violation falls to this share in a round.
_DEEPER = 3.0  # Each round shrinks the slope by at least this factor.
_STUCK = 0.9  # If this share is left, x may be at a saddle of the violation.
_MOST_PUSHES = 6  # If so many pushes have not freed it, x is trapped at a minimum of the violation.
_ROUGH = 1e-4  # A first minimum is found once a round moves by less than this share of f.
_STINT, _MOST_ROUNDS = 200, 100  # A round gets so many steps, and the stage so many rounds.


@dataclass(frozen=True)
class AugmentedLagrangian:
    """Each round is one iteration. The stage hands over if the rounds stall."""

    splitting: Splitting = field(compare=False, repr=False)
    form: Form = field(compare=False, repr=False)
    """All the constraints that the prox does not keep."""
    is_gentle: bool = False
    """Whether ρ begins light and grows slowly, so that f picks the region of the feasible set."""

    def run(self, context: Context) -> Steps:
        rounds = _Rounds(context, self.splitting, self.form)
        for weight in _LIGHT if self.is_gentle else 1.0, _HEAVY:
            if not (yield from rounds.steps(weight)):
                break
        rounds.start_afresh_if_unsound()


class _Rounds(Incumbent):
    def __init__(self, context: Context, splitting: Splitting, form: Form) -> None:
        super().__init__(context)
        self._prox = splitting.prox.within(context.monitor.budget)
        self._smooth = _Lagrangian(context, splitting.smooth, form)
        self._bound = Bound(context.problem, splitting)
        self._metric: Metric | None = None
        self._descent: Descent | None = None

    def steps(self, weight: float) -> Generator[Ending, Floats | None, bool]:
        """Begin at the start, with this multiple of the usual ρ. Return whether x got trapped."""
        context, smooth, x = self.context, self._smooth, self.context.start
        smooth.begin(weight)
        self._metric, stuck = None, 0
        before = slope = pushed_at = math.inf
        for _ in range(_MOST_ROUNDS):
            is_moderate = _LIGHTEST < smooth.rho / smooth.usual < _HEAVIEST
            if not (is_moderate and (end := self._descend(x, slope))):
                return False
            # Before the end, no point may owe a lower f to the tolerance of the constraints.
            x, slope, violation = end.x, end.slope, smooth.violation
            if (y := context.nearest(x)) is None:  # Linear rows may be among the squares.
                return False
            f = self.record(y, 0, self.problem.violation(y)).f
            is_broken = self.breaks(y) or self.breaks(x)
            accuracy, move = context.accuracy(f), smooth.rho * violation
            has_come_back = abs(f - pushed_at) <= PUSH * accuracy.scale
            is_settled = has_come_back and smooth.gap <= accuracy.wanted and not is_broken
            if is_settled and self._is_stationary(end._replace(f=f)):
                yield end._replace(x=y, f=self.record(y, 0).f)
                return False
            is_slow = is_broken and violation > _SETTLING * before and slope**2 <= _INEXACT * move
            is_rough = move + slope**2 <= _ROUGH * accuracy.scale
            crawls = not is_rough and slope**2 > move > 0
            growth = _GENTLE if smooth.rho < smooth.usual else _GROWTH
            smooth.update(growth if is_slow else 1 / _GROWTH if crawls else 1.0)
            self._descent = None if is_slow or crawls else self._descent
            if is_rough and not has_come_back:
                x, before, pushed_at = self._pushed(x, f), math.inf, f
            elif is_slow and violation > _STUCK * before:
                x, before = self._pushed(x, f), math.inf
                if (stuck := stuck + (smooth.rho > smooth.usual)) == _MOST_PUSHES:
                    return True
            else:
                before = violation
        return False

    def _is_stationary(self, end: FixedPoint) -> bool:
        assert self._descent is not None
        context, here = self.context, self._descent.here
        return is_balanced(context, end) and self._bound.leaves_no_valley(context, here, end.slope)

    def _descend(self, x: Floats, before: float) -> FixedPoint | None:
        """One round. It keeps the memory of the last one's steps, unless ρ or x has jumped."""
        context, smooth = self.context, self._smooth
        x, term = self._prox.at_rest(x)
        if (start := smooth(x)) is None:
            return None
        here = Point(x, start[0] + term, start[1])
        if self._descent is None or self._metric is None:
            self._metric = fitted(context, smooth, Sample(*here[:3]), self._metric)
            self._descent = Descent(smooth, self._prox, here, self._metric.steps, _STINT)
        descent, metric = self._descent, self._metric
        descent.here = here._replace(normal=descent.here.normal)
        for _ in range(_STINT):
            if not descent.step() or context.horizon.is_passed(*descent.here[:2]):
                return None
            x, f, gradient, normal, _ = descent.here
            slope = math.sqrt((gradient + normal) ** 2 @ metric.steps)
            end = FixedPoint(x, f, slope, metric.length(x))
            is_enough = slope <= before / _DEEPER and self._is_stationary(end)
            if is_enough or slope**2 <= _INEXACT * smooth.rho * smooth.violation:
                break
        return end

    def _pushed(self, x: Floats, f: float) -> Floats:
        assert self._metric is not None
        self._descent = None
        return x + self._metric.push(self.context, x, f)


class _Lagrangian:
    """The smooth part of the augmented Lagrangian, as a `Gradient`.

    The shifts y/ρ are further variables of the squares, which so are compiled only once. The
    gradient by the shifts is what they become next.
    """

    def __init__(self, context: Context, smooth: DCFunction, form: Form) -> None:
        layout, shift = context.problem.layout, Variable(form.size)
        assert layout is not None
        self._context, self._smooth = context, smooth
        size, changes = typical_changes(context, partial(layout.evaluate, form))
        excess = Expression(form * (1 / changes), (form.size,), "the constraints")
        squares = form_of(sum_squares(pos(excess + shift)) / 2)
        self._squares = function_of(Graph(squares, Layout([*layout.variables, shift])))
        self.usual = _USUAL * size / math.sqrt(form.size)
        self._both = np.zeros(layout.size + form.size)
        self._shift = self._next = self._both[layout.size :]

    def begin(self, weight: float) -> None:
        self._shift[:], self.rho = 0.0, weight * self.usual

    def __call__(self, x: Floats) -> tuple[float, Floats] | None:
        if (smooth := gradient_at(self._context, self._smooth, x)) is None:
            return None
        self._both[: len(x)] = x
        squares, slope = self._squares.value_and_gradient(self._both)
        value = smooth[0] + self.rho * (squares - float(self._shift @ self._shift) / 2)
        gradient, self._next = smooth[1] + self.rho * slope[: len(x)], slope[len(x) :]
        return (value, gradient) if math.isfinite(value + gradient @ gradient) else None

    @property
    def violation(self) -> float:
        """At the latest x, the squared excess of the constraints, or room if they bear weight."""
        change = self._next - self._shift
        return float(change @ change)

    @property
    def gap(self) -> float:
        """About what that is worth in f."""
        weights = np.maximum(self._next, self._shift)
        return self.rho * float(np.abs(self._next - self._shift) @ weights)

    def update(self, growth: float) -> None:
        """Take the multipliers of the latest x, and multiply ρ by this factor."""
        self._shift[:], self.rho = self._next / growth, growth * self.rho
