"""The limited-memory bundle method, whose iterations cost O(n).

After Haarala, Miettinen and Mäkelä, Optim. Methods Softw. 19 (2004) 673–692 and Math. Program.
109 (2007) 181–205. The direction is −D ξ, for an aggregate subgradient ξ. A serious step moves x
and updates D by BFGS. A null step stays, shrinks D by SR1, and mixes three subgradients into a new
ξ: that at x, that at the trial point, and ξ itself. The method proves nothing, so another stage
follows it.
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nsopt._rounding import EPSILON
from nsopt._typing import Floats
from nsopt.solvers.core import Context, Steps, finite_start
from nsopt.solvers.methods.quasi_newton._compact import CompactMetric
from nsopt.solvers.methods.quasi_newton._line_search import Sample, first_length, sample, visit

_SERIOUS = 1e-4  # A step moves x if it achieves this share of the promised decrease.
_NULL = 0.25  # A new cut is worth a null step if it leaves at most this share of that promise.
_STEEP = 0.5  # A serious step that ends at more than this share of its slope is tried longer.
_LONGER = 3.0  # It then grows by this factor.
_SHORTEST_CUT, _LONGEST_CUT = 0.1, 0.5  # A step that has failed is cut to between these shares.
_MOST_TRIALS = 30  # So many trials of one search span every scale that rounding allows.
_RETRIES = 2  # So many shorter steps are tried before a null step, since x should rather move.
_WINDOW = 200  # Progress is judged over so many iterations.
_MOST_FAINT = 10  # A run ends after so many steps in a row that promise less than tol.
# The method hands over after so many projected steps in a row, as they teach the metric nothing.
_MOST_BLOCKED = 5


class _Cut(NamedTuple):
    slope: Floats
    scaled: Floats
    """The slope, times the metric."""
    error: float
    """How far its tangent passes from f at x, on either side."""


@dataclass(frozen=True)
class LimitedBundle:
    """Descends until a fresh metric gains nothing or constraints block the way, and hands over."""

    iterations: int
    slow: float = 0.0
    """It also hands over once a window of iterations gains less than this share of f."""

    def run(self, context: Context) -> Steps:
        monitor, x = context.monitor, context.start
        if monitor.nit < 0:
            monitor.record(x, finite_start(context.problem.function(x)))
        start, last = sample(context, x), monitor.nit + self.iterations
        while start is not None:
            run = _Run(context, start)
            yield from run.descend(last, self.slow)
            if run.is_over or start.f - run.here.f <= context.accuracy(run.here.f).tolerable():
                return
            start = run.here


class _Run:
    """The steps from one fresh metric."""

    def __init__(self, context: Context, start: Sample) -> None:
        self._context, self._metric = context, CompactMetric(len(start.x), first_length(start))
        self._blocked, self._is_slow = 0, False
        self._centre_on(start)

    @property
    def is_over(self) -> bool:
        """Whether a fresh metric would not help."""
        return self._is_slow or self._blocked >= _MOST_BLOCKED

    def descend(self, last: float, slow: float) -> Steps:
        context, recent, faint = self._context, deque([self.here.f], maxlen=_WINDOW), 0
        while context.monitor.nit < last and not (self.is_over or context.expired()):
            aggregate = self._aggregate
            promised = float(aggregate.slope @ aggregate.scaled) + 2 * aggregate.error
            if not self._step(promised):
                break
            yield from visit(context, self.here, promised)
            recent.append(f := self.here.f)
            accuracy = context.accuracy(f)
            faint = faint + 1 if promised <= accuracy.wanted else 0
            fall = recent[0] - f if len(recent) == _WINDOW else math.inf
            self._is_slow = fall < slow * abs(f)
            if fall <= accuracy.tolerable() or faint == _MOST_FAINT:
                break

    def _step(self, promised: float) -> bool:
        """Search for a serious step or a null step, and take it. Return whether there is one."""
        here, direction, length = self.here, -self._aggregate.scaled, 1.0
        retries = _RETRIES if self._aggregate is self._own else 0
        for trial in range(_MOST_TRIALS):
            if not EPSILON * abs(here.f) < length * promised < math.inf:
                break
            end = sample(self._context, here.x + length * direction)
            if end is None:
                length *= _SHORTEST_CUT
                continue
            if end.f < here.f - _SERIOUS * length * promised:
                self._serious(*self._extended(end, direction, length, may_grow=not trial))
                return True
            error = abs(here.f - end.f + float(end.g @ (end.x - here.x)))
            if trial >= retries and end.g @ direction - error >= -_NULL * promised:
                self._null(end, error)
                return True
            share = length * promised / (2 * (end.f - here.f + length * promised))
            length *= min(max(share, _SHORTEST_CUT), _LONGEST_CUT)
        return False

    def _extended(
        self, end: Sample, direction: Floats, length: float, *, may_grow: bool
    ) -> tuple[Sample, Floats]:
        """Go on while f falls steeply. Returns the end, and the point that was aimed at."""
        steep = _STEEP * float(self._aggregate.slope @ direction)
        for _ in range(_MOST_TRIALS if may_grow else 0):
            if end.g @ direction >= steep or self._context.horizon.is_passed(end.x, end.f):
                break
            aim = self.here.x + _LONGER * length * direction
            further = sample(self._context, aim)
            if further is None or further.f >= end.f:
                break
            end, length = further, _LONGER * length
        return end, self.here.x + length * direction

    def _serious(self, end: Sample, aim: Floats) -> None:
        self._blocked = 0 if np.array_equal(end.x, aim) else self._blocked + 1
        self._metric.learn(end.x - self.here.x, end.g - self.here.g)
        self._centre_on(end)

    def _centre_on(self, at: Sample) -> None:
        self.here = at
        self._own = self._aggregate = _Cut(at.g, self._metric.times(at.g), 0.0)

    def _null(self, end: Sample, error: float) -> None:
        own, old, new = self._own, self._aggregate, _Cut(end.g, self._metric.times(end.g), error)
        slopes, scaled, errors = (np.array(part) for part in zip(own, new, old, strict=True))
        shares = _shares(slopes @ scaled.T, errors)
        mixed = _Cut(shares @ slopes, shares @ scaled, float(shares @ errors))
        step, change = end.x - self.here.x, new.slope - own.slope
        shrunk = self._metric.shrink(step, change, new.scaled - own.scaled, old.slope)
        if shrunk is not None:
            own, mixed = (
                cut._replace(scaled=cut.scaled - (shrunk @ cut.slope) * shrunk)
                for cut in (own, mixed)
            )
        self._own, self._aggregate = own, mixed


def _shares(gram: Floats, errors: Floats) -> Floats:
    """The three weights λ ≥ 0 of sum 1 that minimise λᵀ gram λ + 2 λᵀ errors."""
    g, e = gram.tolist(), errors.tolist()
    candidates = [_on_an_edge(g, e, i, j) for i, j in ((0, 1), (0, 2), (1, 2))]
    a, b, c = (g[i][j] - g[i][2] - g[2][j] + g[2][2] for i, j in ((0, 0), (0, 1), (1, 1)))
    p, q = (g[2][2] - g[i][2] + e[2] - e[i] for i in (0, 1))
    if (determinant := a * c - b * b) > 0:
        first, second = (c * p - b * q) / determinant, (a * q - b * p) / determinant
        if first > 0 and second > 0 and first + second < 1:
            candidates.append([first, second, 1 - first - second])
    shares = np.array(candidates)
    return np.asarray(shares[((shares @ gram + 2 * errors) * shares).sum(axis=1).argmin()])


def _on_an_edge(gram: list[list[float]], errors: list[float], i: int, j: int) -> list[float]:
    """The best weights on two of the three."""
    curvature = gram[i][i] - 2 * gram[i][j] + gram[j][j]
    fall = gram[j][j] - gram[i][j] + errors[j] - errors[i]
    shares = [0.0, 0.0, 0.0]
    shares[i] = min(max(fall / curvature, 0.0), 1.0) if curvature > 0 else float(fall > 0)
    shares[j] = 1 - shares[i]
    return shares
