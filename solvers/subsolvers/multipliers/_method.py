"""The method of multipliers with semismooth Newton steps.

It minimises slope·x + Σ weightᵢ φᵢ(aᵢ), where each argument aᵢ is affine in x and in the values of
other terms, and a constraint is a term too. Each round

1. minimises the `Smoothed` function, plus a slight proximal term, by Newton's method;
2. makes each kinked term's slopes its new multipliers; and
3. sharpens the kinks, by more if Newton's method has had an easy time.

Of a tall term, only the rows that lie within a rounded kink enter a Newton system. From a cold
start, bounds and short terms also get a `Barrier`, which shrinks with the gap. The slopes of any
round give a tangent that is nowhere above f. Once its gradient has been cancelled to rounding
error, its value is a lower bound.

The work on the rows is that of `Shares`, which may be in other processes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from nsopt._rounding import EPSILON, ROUNDING
from nsopt._typing import Floats
from nsopt.solvers.core import Context
from nsopt.solvers.subsolvers.multipliers._share import Share, Tangents
from nsopt.solvers.subsolvers.multipliers._shares import Far, Shares
from nsopt.solvers.subsolvers.multipliers._system import System
from nsopt.solvers.subsolvers.multipliers._terms import Term
from nsopt.solvers.subsolvers.multipliers._units import Units, units_of

_NAME = "multipliers"
_FIRST = 5.0  # A width is its argument's unit divided by the sharpness, which begins at this.
_GROWTH = 5.0  # The sharpness grows by this factor after a round of at most two steps.
_STILL = 0.01  # The multipliers have settled if their move is this share of the gap.
_BARRIER = 0.07  # From a cold start, a round's barriers leave this share of the last round's gap.
_FIRST_GAP = 3.0  # The first round takes that gap to be so many times the size of f.
_RELAXED = 30.0  # A new objective begins with kinks that are so many times less sharp.
_SHARPEST = 1e9  # Beyond this sharpness, Newton's systems lose too many digits.
_DAMPING = 1e-3  # This is the proximal term's weight in the variables' units, at the sharpness 1.
_INEXACT = 0.1  # A round ends once a step promises this share of what its multipliers have moved.
_FINISHED = 1e-3  # Before a proof, it goes on to this share of the gap that is to be proved.
_FLAT = 0.3  # A search ends where at most this share of the first slope is left.
# So many rounds may pass without halving the gap, as they do if constraints conflict.
_PATIENCE = 10
_MOST_STEPS = 50  # A round may take so many Newton steps.
_MOST_TRIALS = 40  # A search may try so many lengths.
_CORRECTIONS = 6  # So many steps with one factorisation may go to cancel the tangent's gradient.
_MOST_FAILURES = 8  # After so many proofs in a row have failed, another method is to try.


class Estimate(NamedTuple):
    """How a round has ended."""

    value: float
    """The objective at x, which may break the constraints."""
    gap: float
    """About how far that is from the minimum."""


class Multipliers:
    """The iterate. It stays warm when `aim_at` gives it another objective on the same terms.

    The objective includes the `far` shares, which must have been aimed at the same point. The
    rounds end once Newton's systems have taken `most_work` multiplications.
    """

    x: Floats
    _solve: Callable[[Floats], Floats] | None

    def __init__(
        self,
        terms: list[Term],
        context: Context,
        far: Far | None = None,
        most_work: float = math.inf,
    ) -> None:
        self.share, self._context, self.sharpness = Share(terms), context, _FIRST
        self._shares = Shares(self.share, far)
        self._units: Units | None = None
        self.system = System(most_work)
        self._shape = [(term.primitive, len(term.offset), term.span.stop) for term in terms]

    def aim_at(
        self, x: Floats, slope: Floats, weights: Floats, tangents: Tangents, proximal: float = 0.0
    ) -> float:
        """Start at x on slope·(y − x) + proximal/2 ‖y − x‖² + the terms. Return its value."""
        self.x, self._origin, self._proximal, shares = x.copy(), x, proximal, self._shares
        self.share.aim(x, slope, weights, tangents)
        if (units := self._units) is None:
            shares.tell(Share.fit, units := units_of(shares.total(Share.sizes), proximal))
        first = shares.total(Share.first, units.size)
        is_warm = self._units is not None or (shares.far is None and self._recall())
        self._first_gap = 0.0 if is_warm else _FIRST_GAP * units.size
        self._units, self.sharpness = units, max(self.sharpness / _RELAXED, _FIRST)
        return first

    def value(self, x: Floats) -> float:
        return self._shares.total(Share.value, x) + self._rest(x)

    def snapped(self) -> Floats:
        """x, with each variable that is held put exactly there. If that breaks linear constraints,
        the others make up for it where they quickly can."""
        held, rows = self.share.held(), self._context.problem.polyhedron
        x = np.where(np.isnan(held), self.x, held)
        if not len(rows.limit):
            return x
        face = rows.within(np.fmax(held, -np.inf), np.fmin(held, np.inf))
        moved = face.by_clipping(x, self._context.monitor.budget)[0]
        return x if moved is None else moved

    def rounds(self) -> Iterator[Estimate]:
        """They end at a limit, at the horizon, or when the steps, the gaps or the proofs fail."""
        assert self._units is not None
        self._failures, stalled, least, shares = 0, 0, math.inf, self._shares
        while stalled < _PATIENCE:
            barrier = _BARRIER * min(least, self._first_gap)
            shares.tell(Share.begin, self.sharpness, barrier)
            self._anchor, self._damping = self.x, _DAMPING / self.sharpness * self._units.damping
            steps, left = self._newton(lambda: _INEXACT * self._move(shares.move()))
            if left == math.inf:
                return
            value, tangent, move = shares.total(Share.outcome)
            gap = abs(value - tangent) + left + (move := self._move(move))
            stalled, least = (0, gap) if gap < least / 2 else (stalled + 1, least)
            self._remember()
            yield Estimate(value + self._rest(self.x), gap)
            if self._failures == _MOST_FAILURES or self._context.horizon.is_passed(self.x, 0.0):
                return
            shares.tell(Share.recentre)
            growth = 1 + (_GROWTH - 1) * min(2 / steps, 1.0)
            # Where the gap is the barrier's alone, sharper kinks would only cost digits.
            if not (self.share.function.barriers and gap <= 2 * barrier and move <= _STILL * gap):
                self.sharpness = min(growth * self.sharpness, _SHARPEST)

    def bound(self, gap: float) -> tuple[float, float]:
        """A proved lower bound on the minimum, or −∞; and its rounding error.

        The round is first finished to well within this gap.
        """
        self._failures += 1
        if self._newton(lambda: _FINISHED * gap)[1] == math.inf or self._solve is None:
            return -math.inf, 0.0
        x, step, least, size, proof = self.x, None, math.inf, 0 * self.x, (-math.inf, 0.0)
        for _ in range(_CORRECTIONS):
            gradient, sizes, tangent, offsets = self._shares.total(Share.tangent, step)
            pull = self._proximal * (x - self._origin)
            size, gradient = np.maximum(size, sizes + np.abs(pull)), gradient + pull
            excess = float((np.abs(gradient) / np.maximum(size, math.ulp(0))).max())
            if excess <= ROUNDING:
                self._failures, way = 0, x - self.x
                bound = tangent + self._rest(self.x) - self._proximal * float(way @ way) / 2
                proof = bound, EPSILON * float(size @ np.abs(x) + offsets)
            if not ROUNDING < excess < least:
                break
            least, step = excess, -self._solve(gradient)
            x = x + step
        self._shares.tell(Share.end_proof)
        return proof

    def _remember(self) -> None:
        """A constraint's multipliers are kept in f's units, since a later run has other units."""
        state, terms, kinked = self.share.state, self.share.terms, self.share.kinked
        kept = {k: (state.pulls if terms[k].is_constraint else state.slopes)[k] for k in kinked}
        self._context.monitor.warm[_NAME] = self._shape, kept, self.sharpness

    def _recall(self) -> bool:
        shape, kept, sharpness = self._context.monitor.warm.get(_NAME, (None, {}, _FIRST))
        if shape == self._shape:
            self.sharpness, share = sharpness, self.share
            for k, y in kept.items():
                term = share.terms[k]
                weight = term.spread(share.function.weights[term.span])
                share.centres[k] = y / weight if term.is_constraint else y
        return bool(shape == self._shape)

    def _rest(self, x: Floats) -> float:
        way = x - self._origin
        return self._proximal / 2 * float(way @ way)

    def _move(self, multipliers: float) -> float:
        """The size of this round's change of the multipliers and of x, in units of f."""
        way = self.x - self._anchor
        return (float((self._damping * way) @ way) + multipliers) / 2

    def _newton(self, enough: Callable[[], float]) -> tuple[int, float]:
        """Take steps until one promises no more than is `enough`.

        Return their number and that promise, which is infinite after a failure or at a limit.
        """
        assert self._units is not None
        context, diagonal = self._context, self._damping + self._proximal
        for steps in range(1, _MOST_STEPS + 1):
            if context.expired():
                return steps, math.inf
            context.monitor.inner_iterations += 1
            pull = self._proximal * (self.x - self._origin) + self._damping * (
                self.x - self._anchor
            )
            (system := self.system).begin(diagonal.copy())
            gradient = self._shares.linearise(system) + pull
            self._solve = system.factorised(context.monitor.budget)
            step = math.nan * gradient if self._solve is None else -self._solve(gradient)
            if not 0 <= (fall := -float(gradient @ step)) < math.inf:
                return steps, math.inf
            rest = float(pull @ step), float(diagonal * step @ step)
            has_moved = self._search(step, fall, *rest)
            if not has_moved or fall / 2 <= max(enough(), EPSILON**2 * self._units.size):
                break
        return steps, fall / 2

    def _search(self, step: Floats, fall: float, slope: float, curvature: float) -> bool:
        """Go along the step to about where f stops falling. Return whether x has moved.

        f begins to fall at this rate. All but the shares have this `slope` and `curvature`.
        """
        self._shares.tell(Share.head, step)
        (low, falls), (high, rises), length = (0.0, -fall), (1.0, math.inf), 1.0
        for _ in range(_MOST_TRIALS):
            rate = slope + length * curvature + self._shares.rate(length)
            if rate <= _FLAT * fall:
                low, falls, rises = length, rate, rises / 2
                if length == 1 or rate >= -_FLAT * fall:
                    break
            else:
                high, rises = length, rate if rate > 0 else math.inf
            # The slope steepens at each kink on the way, so that a plain secant would creep.
            share = -falls / (rises - falls) or 0.25
            share = min(max(share, 0.2), 0.8) if low else max(share, math.sqrt(share) / 10, 1e-4)
            length = low + share * (high - low)
        self._shares.advance(low)
        self.x = self.x + low * step
        return low > 0
