"""Proximal Newton steps on a growing working set, which stop on a duality gap.

See Lee, Sun and Saunders, SIAM J. Optim. 24 (2014) 1420–1443, and for the working sets Massias,
Gramfort and Salmon, ICML (2018).
"""

from __future__ import annotations

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from nsopt._rounding import EPSILON, ROUNDING
from nsopt._typing import Bools, Floats, Ints, Matrix
from nsopt.dc import Majorant, graph_of
from nsopt.dc.tape import Compiled
from nsopt.solvers.certificates import Evidence, Gap
from nsopt.solvers.core import Budget, Context, Problem
from nsopt.solvers.subsolvers._protocol import Goal, Solution, Workspace
from nsopt.solvers.subsolvers.composite._design import Stacked, design_of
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
from nsopt.solvers.subsolvers.composite._structure import Reading, read

_FIRST_BLOCKS = 30  # in the working set, which then at most doubles
_ROUGH, _FINE = 1e-3, 1e-10  # of a model's first gain: while the working set grows, and after
_SPARSE_FINE = 1e-5  # the latter where sweeps are dear, and a Newton step is not exact
_LOOSE = 1e-3  # of the first violation: what a round of DCA may leave, unless it is the last
_ARMIJO = 1e-4  # of the decrease that the slopes promise
_HALVINGS = 40  # of a step, after which it is lost in rounding
_FIRST_DAMPING, _LEAST_DAMPING, _DAMPING_FACTOR = 1e-1, 1e-12, 30.0  # see `Losses.curvatures`
_CLEARLY = 1 - 1e-6  # of a kink's slope: a pull that is no tie
_PATIENCE = 4  # steps that neither lower the majorant beyond rounding nor halve the violation
_WINDOW, _PROGRESS = 30, 10.0  # steps that do not cut the violation so far leave it to the next
_MOST_STEPS = 500  # far more than a problem that suits the method takes


@dataclass(frozen=True)
class Composite:
    name = "composite"
    suits = "the majorants are a smooth loss of an affine map plus a separable or group penalty"

    def accepts(self, problem: Problem, majorant: Majorant) -> bool:
        return _read(problem, majorant) is not None

    def open(self, context: Context) -> Workspace:
        return _CompositeWorkspace(context)


def _read(problem: Problem, majorant: Majorant) -> Reading | None:
    graph = graph_of(problem.function)
    if graph is None or not (majorant.is_tight and isinstance(majorant.base, Compiled)):
        return None
    return read(graph.form, graph.layout, majorant.base, problem.polyhedron)


class _CompositeWorkspace(Workspace):
    def __init__(self, context: Context) -> None:
        self._context, self._problem, self._monitor = context, context.problem, context.monitor
        self._point: _Point | None = None

    def minimise(self, majorant: Majorant, goal: Goal) -> Solution:
        with np.errstate(all="ignore"):
            if self._point is None:
                reading = _read(self._problem, majorant)
                assert reading is not None
                self._point = _Point(reading, self._problem)
            self._point.take(majorant)
            return self._descend(self._point, majorant, goal)

    def held(self) -> Bools | bool:
        return self._point is not None and self._point.held()

    def _descend(self, at: _Point, majorant: Majorant, goal: Goal) -> Solution:
        violation, decrease, stalled = at.violations(), 0.0, 0
        is_loose = goal.looseness > 0 and not self._problem.function.is_convex
        least = first = violation.sum()
        recent = deque([first], maxlen=_WINDOW)
        for _ in range(_MOST_STEPS):
            if is_loose and decrease > goal.enough:
                if violation.sum() <= _LOOSE * first:
                    return Solution(at.x.copy(), decrease)
            elif at.gap().size <= (
                goal.gap if decrease > goal.enough else min(goal.gap, goal.proof)
            ):
                break
            if stalled >= _PATIENCE or self._monitor.expired():
                break
            gain = at.step(
                violation, is_loose and goal.expected > goal.enough, self._monitor.budget
            )
            violation, decrease = at.violations(), decrease + gain
            stalled = 0 if gain > at.noise() or violation.sum() < least / 2 else stalled + 1
            recent.append(least := min(least, violation.sum()))
            if len(recent) == _WINDOW and least > recent[0] / _PROGRESS:
                return Solution(at.x.copy(), math.inf, Evidence())
            if gain > 0 and self._context.horizon.is_passed(at.x, majorant.value - decrease):
                break
        gap = at.gap()
        evidence = Evidence(Gap(gap.size + decrease, gap.noise), noise=at.noise())
        return Solution(
            at.x.copy(), evidence.gap.size, None if decrease > goal.enough else evidence
        )


class _Point:
    """The current point of a majorant, and what is worth keeping for the next majorant.

    The arguments t follow the steps, and not x, in which the shortest steps are lost. So the
    gradient can cancel to its last digits, and any t gives a tangent that proves a bound.
    """

    def __init__(self, reading: Reading, problem: Problem) -> None:
        assert problem.layout is not None
        parts = [design_of(loss.argument, problem.layout) for loss in reading.losses]
        self._reading, self._losses = reading, Losses(reading.losses)
        self._design = parts[0] if len(parts) == 1 else Stacked(parts)
        self._squares = self._design.squares()[reading.order]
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

    def gap(self) -> Gap:
        """What a share of the tangent at t proves, with the rest of each loss bounded by 0."""
        p, room = self._penalty, np.empty(len(self.x))
        terms = np.sqrt(self._squares * (self._pull @ self._pull)) + np.abs(p.slope) + p.absolute
        error = ROUNDING * terms
        share = feasible_share(p, self._gradient, error) if self._losses.are_nonnegative else 1.0
        size = fall(p, self._gradient, share, error, room)
        size += (1 - share) * float(self._weight @ self._fit.value)
        noise = EPSILON * float(terms @ np.abs(p.kink))
        return Gap(size if size >= -noise - self.noise() else math.inf, noise)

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
        p, out = self._penalty, np.empty(len(self._penalty.radial))
        violations(p, self._gradient, out)
        squares = (
            self._squares if len(out) == len(self.x) else np.add.reduceat(self._squares, p.ptr[:-1])
        )
        return np.asarray(out / np.where(squares > 0, squares, 1))

    def step(self, violation: Floats, is_loose: bool, budget: Budget) -> float:
        """Take a proximal Newton step, and return the decrease."""
        has_grown = self._choose_blocks(violation)
        if not len(self._blocks):
            return 0.0
        own, penalty = self._penalty.part(self._blocks)
        hessian = self._hessian_on(own)
        model = penalty._replace(slope=penalty.slope + self._gradient[own])
        fine = _FINE if hessian.is_explicit and self._losses.are_squares else _SPARSE_FINE
        is_rough = has_grown or (is_loose and not hessian.is_explicit)
        d = minimise_model(hessian, model, _ROUGH if is_rough else fine, budget)
        return self._search(own, penalty, d, -change(model, d))

    def _choose_blocks(self, violation: Floats) -> bool:
        """The blocks that are free, and as many of the most violated. Return whether any is new."""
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
        return len(new) > 0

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
