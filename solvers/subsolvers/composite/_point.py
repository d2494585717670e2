"""The composite subsolver's current point, with its working set and its proximal Newton step."""

from __future__ import annotations

import math

import numpy as np

from nsopt._rounding import EPSILON, ROUNDING
from nsopt._typing import Bools, Floats, Ints, Matrix
from nsopt.dc import Majorant
from nsopt.solvers.certificates import Gap
from nsopt.solvers.core import Budget
from nsopt.solvers.subsolvers.composite._hessian import Hessian
from nsopt.solvers.subsolvers.composite._losses import Fit, Losses
from nsopt.solvers.subsolvers.composite._model import minimise_model
from nsopt.solvers.subsolvers.composite._penalty import (
    Penalty,
    change,
    fall,
    feasible_share,
    violations,
)
from nsopt.solvers.subsolvers.composite._structure import Reading

_FIRST_BLOCKS = 30  # The working set begins with so many blocks, and at most doubles in a step.
_ROUGH = 1e-3  # While it grows fast, a model is solved to this share of its first gain.
_FINE = 1e-10  # Otherwise it is solved to this share.
_SPARSE_FINE = 1e-5  # This takes the place of that where sweeps are dear, or the model inexact.
_ARMIJO = 1e-4  # A step must achieve this share of the decrease that the slopes promise.
_HALVINGS = 40  # After so many halvings, a step is lost in rounding.
_FIRST_DAMPING, _LEAST_DAMPING = 1e-1, 1e-12  # `Losses.curvatures` gets a damping between these.
_DAMPING_FACTOR = 30.0  # It falls by this factor after a whole step, and rises after a short one.
_CLEARLY = 1 - 1e-6  # A pull below this share of a kink's slope is no tie.


class Point:
    """The current point of a majorant, and what is worth keeping for the next majorant.

    The arguments t follow the steps, and not x, in which the shortest steps are lost. So the
    gradient can cancel to its last digits, and any t gives a tangent that proves a bound.
    """

    def __init__(self, reading: Reading) -> None:
        self._reading, self._losses = reading, Losses(reading.losses)
        self._design, self._squares = reading.design, reading.squares
        self._divisors = np.add.reduceat(self._squares, reading.ptr[:-1])
        self._divisors[self._divisors == 0] = 1
        self.x, self._weight, self._damping = np.empty(0), np.empty(0), _FIRST_DAMPING
        self._blocks: Ints = np.empty(0, dtype=np.int64)
        self._columns: Matrix = None
        self._hessian: Hessian | None = None

    def take(self, majorant: Majorant) -> None:
        weight, self._penalty = self._reading.weigh(majorant)
        has_moved = not np.array_equal(majorant.x, self.x)
        if has_moved:
            self.x = majorant.x.copy()
            self._fit = self._losses.at(self._design.times(self.x) + self._design.offset)
        if is_reweighted := not np.array_equal(weight, self._weight):
            self._weight, self._hessian = weight, None
        if has_moved or is_reweighted:
            self._arrive(self._fit)

    def _arrive(self, fit: Fit) -> None:
        self._fit, self._pull = fit, self._weight * fit.slope
        self._gradient = self._design.transposed(self._pull)[self._reading.order]

    def gap(self, noise: float) -> Gap:
        """What a share of the tangent at t proves, with the rest of each loss bounded by 0."""
        p, room = self._penalty, np.empty(len(self.x))
        terms = np.sqrt(self._squares * (self._pull @ self._pull)) + np.abs(p.slope) + p.absolute
        error = ROUNDING * terms
        share = feasible_share(p, self._gradient, error) if self._losses.are_nonnegative else 1.0
        size = fall(p, self._gradient, share, error, room)
        size += (1 - share) * float(self._weight @ self._fit.value)
        own = EPSILON * float(terms @ np.abs(p.kink))
        return Gap(size if size >= -own - noise else math.inf, own)

    def noise(self) -> float:
        """The rounding error in the majorant's value."""
        x, fit = self.x[self._reading.order], self._fit
        squares = (self._squares @ (x * x) + self._design.offset @ self._design.offset) / len(fit.t)
        own = abs(self._weight @ fit.value) + math.sqrt(squares * (self._pull @ self._pull))
        return EPSILON * float(own + (self._penalty.absolute + abs(self._penalty.slope)) @ abs(x))

    def held(self) -> Bools:
        """The variables at a kink whose slopes, on both sides, clearly exceed the pull on them."""
        p, held = self._penalty, np.empty(len(self.x), dtype=bool)
        pull = np.abs(self._gradient + p.slope)
        held[self._reading.order] = (p.kink == 0) & (pull < _CLEARLY * p.absolute)
        return held

    def violations(self) -> Floats:
        """For each block, about what a step along it alone would gain, to a common factor."""
        out = np.empty(len(self._divisors))
        violations(self._penalty, self._gradient, out)
        return out / self._divisors

    def lacks_a_block(self, violation: Floats) -> bool:
        """Whether one outside the working set is violated."""
        return bool(np.count_nonzero(violation) > np.count_nonzero(violation[self._blocks]))

    def step(self, violation: Floats, is_loose: bool, budget: Budget) -> float:
        """Take a proximal Newton step, and return the decrease."""
        before, added = len(self._blocks), self._choose_blocks(violation)
        has_grown = added > (before / 4 if self._keeps_hessian else 0)
        if not len(self._blocks):
            return 0.0
        own, penalty = self._penalty.part(self._blocks)
        hessian = self._hessian_on(own)
        model = penalty._replace(slope=penalty.slope + self._gradient[own])
        fine = _FINE if hessian.is_explicit and self._losses.are_squares else _SPARSE_FINE
        is_rough = has_grown or (is_loose and not hessian.is_explicit)
        d = minimise_model(hessian, model, _ROUGH if is_rough else fine, budget)
        return self._search(own, penalty, d, -change(model, d))

    def _choose_blocks(self, violation: Floats) -> int:
        """Take the blocks that are free, and as many of the most violated. Count the latter."""
        p = self._penalty
        free = p.is_free(0.0)
        chosen = free if len(free) == len(violation) else np.logical_or.reduceat(free, p.ptr[:-1])
        room = max(_FIRST_BLOCKS, int(np.count_nonzero(chosen)))
        if self._keeps_hessian and len(self._blocks) <= 3 * room:
            chosen[self._blocks] = True
        new = np.flatnonzero((violation > 0) & ~chosen)
        if len(new) > room:
            new = new[np.argpartition(violation[new], -room)[-room:]]
        chosen[new] = True
        is_kept = bool(chosen[self._blocks].all())
        chosen[self._blocks] &= not is_kept
        added = np.flatnonzero(chosen)
        self._set_blocks(added, is_kept)
        return len(new)

    @property
    def _keeps_hessian(self) -> bool:
        return self._hessian is not None and self._losses.are_quadratic

    def _set_blocks(self, blocks: Ints, are_added: bool) -> None:
        if are_added and not len(blocks):
            return
        grows = are_added and isinstance(self._columns, np.ndarray)
        self._blocks = np.concatenate([self._blocks, blocks]) if are_added else blocks
        own = self._penalty.part(blocks if grows else self._blocks)[0]
        columns = self._design.columns(self._reading.order[own])
        self._columns = np.hstack([self._columns, columns]) if grows else columns
        if not (grows and self._hessian is not None and self._hessian.is_explicit):
            self._hessian = None

    def _hessian_on(self, own: Ints) -> Hessian:
        known = self._hessian if self._keeps_hessian else None
        if known is None or known.matrix.shape[1] < len(own):
            bend = self._weight * self._losses.curvatures(self._fit, self._damping)
            known = (
                known.extended(self._columns, bend) if known else Hessian.of(self._columns, bend)
            )
        self._hessian = known
        return known

    def _search(self, own: Ints, penalty: Penalty, d: Floats, promised: float) -> float:
        """Halve the step until the majorant falls, or rounding hides whether it does."""
        along, noise = self._columns @ d, ROUNDING * abs(self._weight @ self._fit.value)
        for halvings in range(_HALVINGS):
            fit = self._losses.at(self._fit.t + along)
            gain = -float(self._weight @ self._losses.rise(self._fit, fit)) - change(penalty, d)
            if gain >= _ARMIJO * promised - noise and math.isfinite(gain + fit.slope.sum()):
                factor = _DAMPING_FACTOR if halvings else 1 / _DAMPING_FACTOR
                self._damping = min(max(self._damping * factor, _LEAST_DAMPING), 1.0)
                self._move(own, d)
                self._arrive(fit)
                return gain
            d, along, promised = d / 2, along / 2, promised / 2
        return 0.0

    def _move(self, own: Ints, d: Floats) -> None:
        """A variable that has reached its kink or a bound gets that value exactly."""
        p, reading, variables = self._penalty, self._reading, self._reading.order[own]
        p.move(own, d)
        x = np.where(p.kink[own] == 0, reading.centre[own], self.x[variables] + d)
        lower, upper = reading.lower[own], reading.upper[own]
        x = np.where(p.below[own] == 0, lower, np.where(p.above[own] == 0, upper, x))
        self.x[variables] = np.clip(x, lower, upper)
