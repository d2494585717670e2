"""Share: some of the terms with their multipliers, and all the work that passes over their rows.

Its answers are numbers, vectors as long as x, and a Hessian. Those of several shares add up.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np

from nsopt._typing import Floats
from nsopt.dc.graph import ABOVE, Node
from nsopt.solvers.subsolvers._maps import Picks
from nsopt.solvers.subsolvers.multipliers._barrier import Barrier
from nsopt.solvers.subsolvers.multipliers._hessian import add_hessian
from nsopt.solvers.subsolvers.multipliers._smoothed import Smoothed, State
from nsopt.solvers.subsolvers.multipliers._system import System
from nsopt.solvers.subsolvers.multipliers._terms import EQUALITY, Interval, Kind, Term
from nsopt.solvers.subsolvers.multipliers._units import (
    Sizes,
    Units,
    scales_of,
    sizes_of,
    typical_of,
)

_FEW_ROWS = 3  # Of up to so many rows for each variable, many are at a kink anyway.

Tangents = dict[int, tuple[Floats, Floats]]
"""The slopes and the shift of each subtracted term, by its number."""


class Share:
    """The function slope·(y − origin) + the weighted terms, at the method's current point."""

    state: State

    def __init__(self, terms: list[Term]) -> None:
        self.terms = terms
        self.centres = [np.full(len(t.offset), float(t.kind is Kind.TANGENT)) for t in terms]
        self.kinked = [k for k, term in enumerate(terms) if term.kind is Kind.KINKED]
        self._trial: tuple[float, list[Floats], State] | None = None

    # The objective and its units.

    def weights_of(self, weight: Callable[[Node], Floats], outer: list[Node]) -> Floats:
        """The weights of all terms' values, from those of the nodes that f adds up."""
        weights, added = np.zeros(self.terms[-1].span.stop if self.terms else 0), set(outer)
        for term in self.terms:
            start = term.span.start
            for node, side in term.places:
                if side == ABOVE and node in added:
                    weights[start : start + node.size] = weight(node)
                start += node.size
        return weights

    def aim(self, x: Floats, slope: Floats, weights: Floats, tangents: Tangents) -> None:
        """Take up another objective on the same terms, with its origin at x."""
        self._x, self._origin, self._slope = x, x, slope
        self._images, shifts = self._images_at(x), [term.shift for term in self.terms]
        for k, (slopes, shift) in tangents.items():
            self.centres[k], shifts[k] = slopes, shift
        self.function = Smoothed(self.terms, weights, self.centres, shifts, [0.0] * len(shifts))
        self._values = self.function.exact(self._images)

    def sizes(self) -> Sizes:
        self._typical = typical_of(self.function, self._images, self._values)
        return sizes_of(self.function, self._typical, self._values, self._slope, self._x)

    def fit(self, units: Units) -> None:
        """Scale the terms. It follows `sizes`, whose arrays it frees."""
        self._scales = scales_of(self.function, self._typical, units.unit)
        del self._typical

    def first(self, size: float) -> float:
        """Weigh the constraints for an f of this size, and return the value at the origin."""
        weights = self.function.weights
        for term, scale in zip(self.terms, self._scales, strict=True):
            if term.is_constraint:  # This is the multiplier that would match the objective's slope.
                weights[term.span] = size / scale[term.segments[:-1]]
        return float(weights @ self._values)

    def value(self, x: Floats) -> float:
        return self._value(x, self._images_at(x))

    # A round.

    def begin(self, sharpness: float, barrier: float) -> None:
        """The barriers of all rows together leave a gap of this size in f, which may be 0."""
        function, before = self.function, self.function.barriers
        for k in self.kinked:
            function.widths[k] = self._scales[k] / sharpness
        soft = self._soft if barrier else []
        function.barriers, rows = {}, sum(len(self.centres[k]) for k in soft)
        for k in soft:
            term, weight = self.terms[k], function.weights[self.terms[k].span]
            units = 1 / (np.where(weight > 0, weight, 1) * function.widths[k])
            function.barriers[k] = Barrier(term.primitive, barrier / rows, units, before.get(k))
        self.state = function.at(self._images)

    @cached_property
    def _soft(self) -> list[int]:
        """The terms that take a barrier. It brings all their rows into Newton's system. That is
        free for single variables, and otherwise pays only if it leaves no kink sharp."""
        kinked = {k: self.terms[k] for k in self.kinked if self.terms[k].primitive != EQUALITY}
        plain = [
            k
            for k, term in kinked.items()
            if isinstance(term.primitive, Interval) and not (term.links or term.is_read)
        ]
        single = [k for k in plain if isinstance(kinked[k].map, Picks)]
        rows = sum(kinked[k].map.height for k in plain if k not in single)
        return plain if len(plain) == len(kinked) and rows <= _FEW_ROWS * len(self._x) else single

    def move(self, state: State) -> float:
        """Twice the size of this round's change of the multipliers, in units of f."""
        total = 0.0
        for k in self.kinked:
            change = self.function.widths[k] * (state.slopes[k] - self.centres[k]) ** 2
            total += float(state.weights[self.terms[k].span] @ self.terms[k].summed(change))
        return total

    def outcome(self) -> tuple[float, float, float]:
        """The value, that of the tangent, and the `move`."""
        state = self.state
        return self._value(self._x, self._images), self._tangent(state), self.move(state)

    def recentre(self) -> None:
        for k in self.kinked:
            self.centres[k] = self.state.slopes[k]

    def held(self) -> Floats:
        """Where a kink or a bound holds each variable, or NaN if none does."""
        x, state = np.full(len(self._x), np.nan), self.state
        for k, term in enumerate(self.terms):
            if isinstance(picks := term.map, Picks) and term.kind is Kind.KINKED and not term.links:
                point, slopes = state.points[k], state.slopes[k]
                if barrier := self.function.barriers.get(k):
                    is_inside = barrier.holds(point, slopes, self.centres[k])
                else:
                    is_inside = term.summed(1.0 * (point != slopes)) == 0
                held = (term.spread(is_inside * state.weights[term.span]) > 0) & (picks.factor != 0)
                x[picks.variable[held]] = 0 - term.offset[held] / picks.factor[held]
        return x

    # A Newton step.

    def linearise(self, system: System) -> Floats:
        """Add the Hessian to the system, and return the gradient."""
        add_hessian(self.function, self.state, system)
        return self._gradient(self.state)

    def derivatives(self) -> tuple[Floats, Floats]:
        """The gradient and the packed Hessian, for a system in another process."""
        (system := System()).begin(np.zeros(len(self._x)))
        return self.linearise(system), system.packed()

    def head(self, step: Floats) -> None:
        self._step, self._changes = step, [term.map.times(step) for term in self.terms]

    def rate(self, length: float) -> float:
        """The slope along the step, at this multiple of it. It is NaN outside the domain."""
        self._trial = None  # The last trial's arrays are freed first.
        pairs = zip(self._images, self._changes, strict=True)
        state = self.function.at(images := [a + length * change for a, change in pairs])
        self._trial = length, images, state
        rate = float(self._slope @ self._step + sum(map(np.dot, state.pulls, self._changes)))
        return rate if state.is_finite else math.nan

    def trial(self, length: float) -> tuple[float, float]:
        """The `rate`, and the `move` if the search ends there."""
        rate = self.rate(length)
        assert self._trial is not None
        return rate, self.move(self._trial[2])

    def advance(self, length: float) -> None:
        if length:
            if self._trial is None or self._trial[0] != length:
                self.rate(length)
            assert self._trial is not None
            for k, barrier in self.function.barriers.items():
                barrier.follow(
                    self.state.points[k], self._changes[k] / self.function.widths[k], length
                )
            self._x, (_, self._images, self.state) = self._x + length * self._step, self._trial
        self._trial, self._changes = None, []

    # A proof.

    def tangent(self, step: Floats | None) -> tuple[Floats, Floats, float, float]:
        """The state's tangent, or the latest one corrected by a tiny step.

        Return its gradient, the size of that gradient's terms, its value, and that value's size.
        """
        if step is None:
            self._corrected, self._bends = self.state, self.function.bends(self.state)
        else:
            changes = [term.map.times(step) for term in self.terms]
            self._corrected = self.function.nudged(self._corrected, self._bends, changes)
        state = self._corrected
        pairs = [*zip(self.terms, state.pulls, strict=True)]
        sizes = sum((t.map.lengths * math.sqrt(p @ p) for t, p in pairs), np.abs(self._slope))
        offsets = float(sum(np.abs(p) @ np.abs(t.offset) for t, p in pairs))
        return self._gradient(state), sizes, self._tangent(state), offsets

    def end_proof(self) -> None:
        del self._corrected, self._bends

    def _images_at(self, x: Floats) -> list[Floats]:
        return [term.map.times(x) + term.offset for term in self.terms]

    def _value(self, x: Floats, images: list[Floats]) -> float:
        terms = self.function.weights @ self.function.exact(images)
        return float(terms + self._slope @ (x - self._origin))

    def _tangent(self, state: State) -> float:
        linear = float(self._slope @ (self._x - self._origin))
        return self.function.below(state, self._images) + linear

    def _gradient(self, state: State) -> Floats:
        pairs = zip(self.terms, state.pulls, strict=True)
        return sum((term.map.transposed(pull) for term, pull in pairs), self._slope)
