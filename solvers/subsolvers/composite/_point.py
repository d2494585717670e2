"""The composite subsolver's current point, with its working set and its proximal Newton step."""

from __future__ import annotations

import math

import numpy as np

from nsopt._rounding import EPSILON, ROUNDING
from nsopt._typing import Bools, Floats, Ints, Matrix
from nsopt.dc import Majorant
from nsopt.solvers.certificates import Gap
from nsopt.solvers.core import Budget
from nsopt.solvers.subsolvers.composite._design import Design
from nsopt.solvers.subsolvers.composite._gradient import Gradient
from nsopt.solvers.subsolvers.composite._hessian import Hessian
from nsopt.solvers.subsolvers.composite._losses import Fit, Losses
from nsopt.solvers.subsolvers.composite._model import minimise_model
from nsopt.solvers.subsolvers.composite._penalty import (
    CLEARLY,
    Penalty,
    change,
    fall,
    feasible_share,
    move,
    sizes,
    slope_errors,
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


class Point:
    """The current point of a majorant, and what is worth keeping for the next majorant.

    The arguments t follow the steps, and not x, in which the shortest steps are lost. So the
    gradient can cancel to its last digits, and any t gives a tangent that proves a bound.
    """

    def __init__(self, reading: Reading, design: Design) -> None:
        self.reading, self._losses, self._design = reading, Losses(reading.losses), design
        self._gradient = Gradient(design, reading.places.order)
        self._divisors = np.add.reduceat(self._gradient.lengths**2, reading.ptr[:-1])
        self._divisors[self._divisors == 0] = 1
        self.x, self._weight, self._damping = np.empty(0), np.empty(0), _FIRST_DAMPING
        self._blocks: Ints = np.empty(0, dtype=np.int64)
        self._own: Ints = self._blocks
        """The variables of the working set's blocks."""
        self._columns: Matrix = None
        self._hessian: Hessian | None = None

    def suits(self, reading: Reading) -> bool:
        """Whether another penalty on the same losses has the same blocks."""
        old = self.reading
        pairs = (old.ptr, reading.ptr), (old.places.order, reading.places.order)
        return old is reading or all(np.array_equal(*pair) for pair in pairs)

    def take(self, reading: Reading, majorant: Majorant) -> None:
        self.reading, (weight, self._penalty) = reading, reading.weigh(majorant)
        has_moved = not np.array_equal(majorant.x, self.x)
        if has_moved:
            self.x = majorant.x.copy()
            self._fit = self._losses.at(self._design.times(self.x) + self._design.offset)
        if is_reweighted := not np.array_equal(weight, self._weight):
            self._weight, self._hessian = weight, None
        if has_moved or is_reweighted:
            self._arrive(self._fit)
        else:
            self._survey()

    def _arrive(self, fit: Fit) -> None:
        pull = self._weight * fit.slope
        self._fit, self._pull, self._loss = fit, math.sqrt(pull @ pull), self._weight @ fit.value
        self._gradient.take(pull, self._own, self._columns)
        self._survey()

    def _survey(self) -> None:
        """Find the free blocks, and about what a step along each block alone would gain."""
        gradient, count = self._gradient, len(self._divisors)
        gradient.settle(self._penalty)
        self._violation, self._free = np.zeros(count), np.zeros(count, dtype=bool)
        violations(self._penalty, gradient.doubtful, gradient.value, self._violation, self._free)
        self._violation[gradient.doubtful] /= self._divisors[gradient.doubtful]

    def gap(self, noise: float) -> Gap:
        """What a share of the tangent at t proves, with the rest of each loss bounded by 0."""
        p, blocks, gradient = self._penalty, self._gradient.doubtful, self._gradient.value
        error, room = np.empty(len(self.x)), np.empty(len(self.x))
        own = slope_errors(p, blocks, self._gradient.lengths, self._pull, error)
        share = feasible_share(p, blocks, gradient, error) if self._losses.are_nonnegative else 1.0
        size = fall(p, blocks, gradient, share, error, room) + (1 - share) * float(self._loss)
        return Gap(size if size >= -own - noise else math.inf, own)

    def noise(self) -> float:
        """The rounding error in the majorant's value."""
        order, offset = self.reading.places.order, self._design.offset
        own, squares = sizes(self._penalty, order, self._gradient.lengths, self.x)
        argument = math.sqrt((squares + offset @ offset) / len(offset))
        return EPSILON * float(abs(self._loss) + argument * self._pull + own)

    def held(self) -> Bools:
        """The variables at a kink whose slopes, on both sides, clearly exceed the pull on them."""
        p, held = self._penalty, np.empty(len(self.x), dtype=bool)
        pull = np.abs(self._gradient.value + p.slope) + self._gradient.error
        held[self.reading.places.order] = (p.kink == 0) & (pull < CLEARLY * p.absolute)
        return held

    def violation(self) -> float:
        """About what steps along single blocks would gain together, to a constant factor."""
        return float(self._violation[self._gradient.doubtful].sum())

    def lacks_a_block(self) -> bool:
        """Whether one outside the working set is violated."""
        everywhere = np.count_nonzero(self._violation[self._gradient.doubtful])
        return bool(everywhere > np.count_nonzero(self._violation[self._blocks]))

    def step(self, is_loose: bool, budget: Budget) -> float:
        """Take a proximal Newton step, and return the decrease."""
        before, added = len(self._blocks), self._choose_blocks()
        few = max(before / 4 * self._keeps_hessian, _FIRST_BLOCKS - 1)
        has_grown = added > (few if self._losses.are_quadratic else 0)
        if not len(self._blocks):
            return 0.0
        penalty, hessian = self._penalty.part(self._blocks, self._own), self._hessian_now()
        model = penalty._replace(slope=penalty.slope + self._gradient.value[self._own])
        fine = _FINE if hessian.is_explicit and self._losses.are_squares else _SPARSE_FINE
        is_rough = has_grown or (is_loose and not hessian.is_explicit)
        d = minimise_model(hessian, model, _ROUGH if is_rough else fine, budget)
        return self._search(penalty, d, -change(model, d))

    def _choose_blocks(self) -> int:
        """Take the blocks that are free, and as many of the most violated. Count the latter."""
        violation = self._violation
        chosen = self._free | (len(violation) <= _FIRST_BLOCKS)
        room = max(_FIRST_BLOCKS, int(np.count_nonzero(chosen)))
        if self._keeps_hessian and len(self._blocks) <= 3 * room:
            chosen[self._blocks] = True
        new = self._gradient.doubtful
        new = new[(violation[new] > 0) & ~chosen[new]]
        if len(new) > room:
            new = new[np.argpartition(violation[new], -room)[-room:]]
        chosen[new] = True
        if is_kept := bool(np.count_nonzero(chosen[self._blocks]) == len(self._blocks)):
            chosen[self._blocks] = False
        self._set_blocks(chosen.nonzero()[0], is_kept)
        return len(new)

    @property
    def _keeps_hessian(self) -> bool:
        return self._hessian is not None and self._losses.are_quadratic

    def _set_blocks(self, blocks: Ints, are_added: bool) -> None:
        if are_added and not len(blocks):
            return
        grows = are_added and isinstance(self._columns, np.ndarray)
        self._blocks = np.concatenate([self._blocks, blocks]) if are_added else blocks
        known, self._own = len(self._own) * grows, self._penalty.variables(self._blocks)
        columns = self._design.columns(self.reading.places.order[self._own[known:]])
        self._columns = np.concatenate([self._columns, columns], axis=1) if grows else columns
        if not (grows and self._hessian is not None and self._hessian.is_explicit):
            self._hessian = None

    def _hessian_now(self) -> Hessian:
        known = self._hessian if self._keeps_hessian else None
        if known is None or known.matrix.shape[1] < len(self._own):
            bend = self._weight * self._losses.curvatures(self._fit, self._damping)
            known = (
                known.extended(self._columns, bend) if known else Hessian.of(self._columns, bend)
            )
        self._hessian = known
        return known

    def _search(self, penalty: Penalty, d: Floats, promised: float) -> float:
        """Halve the step until the majorant falls, or rounding hides whether it does."""
        along, noise = self._columns @ d, ROUNDING * abs(self._loss)
        for halvings in range(_HALVINGS):
            fit = self._losses.at(self._fit.t + along)
            gain = -float(self._weight @ self._losses.rise(self._fit, fit)) - change(penalty, d)
            if gain >= _ARMIJO * promised - noise and math.isfinite(gain + fit.slope.sum()):
                factor = _DAMPING_FACTOR if halvings else 1 / _DAMPING_FACTOR
                self._damping = min(max(self._damping * factor, _LEAST_DAMPING), 1.0)
                move(self._penalty, self.reading.places, self._own, d, self.x)
                self._arrive(fit)
                return gain
            d, along, promised = d / 2, along / 2, promised / 2
        return 0.0
