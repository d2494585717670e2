"""The cone program as a subsolver of DCA."""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nsopt._rounding import EPSILON
from nsopt._typing import Floats
from nsopt.dc import Majorant
from nsopt.dc.tape import Compiled
from nsopt.solvers.certificates import Evidence, Gap
from nsopt.solvers.core import Context, OutOfTime, Problem
from nsopt.solvers.qp import Aim
from nsopt.solvers.subsolvers._protocol import Goal, Solution, Workspace
from nsopt.solvers.subsolvers.conic._lifting import has_conic_form
from nsopt.solvers.subsolvers.conic._program import Outcome, Program, program_within

_CAUTION = 1e-3  # A program aims at this share of the loose gap, as the next decrease may be tiny.
_AHEAD = 0.3  # A convex f aims at this share of the gap, and leaves the rest to the proof.
_STRICT = 1e-12  # This is about the least residual that Clarabel reaches.
_DEAR = 3e8  # So many multiplications take some tenths of a second.
_BEYOND = 10.0  # A ray is followed to so many times the horizon.


@dataclass(frozen=True)
class Conic:
    name = "conic"
    suits = "the majorants have a sparse cone program, or no simpler method finishes them"

    def accepts(self, problem: Problem, majorant: Majorant) -> bool:
        base = majorant.base
        return majorant.is_tight and isinstance(base, Compiled) and has_conic_form(base)

    def open(self, context: Context) -> Workspace:
        return _ConicWorkspace(context)


def _is_plain(majorant: Majorant) -> bool:
    return majorant.tilt is None and not majorant.proximal


class _Solved(NamedTuple):
    outcome: Outcome
    x: Floats
    decrease: float


class _ConicWorkspace(Workspace):
    is_interior = True

    def __init__(self, context: Context) -> None:
        self._context, self._problem, self._monitor = context, context.problem, context.monitor
        self._program: Program | None = None
        self._latest: _Solved | None = None

    def minimise(self, majorant: Majorant, goal: Goal) -> Solution:
        with suppress(OutOfTime):
            if solution := self._from_the_latest(majorant, goal) or self._minimise(majorant, goal):
                return solution
        return Solution(majorant.x, math.inf, Evidence())

    def _from_the_latest(self, majorant: Majorant, goal: Goal) -> Solution | None:
        """A convex f is its own majorant, so the multipliers that led here may prove this point."""
        latest, self._latest = self._latest, None
        if latest is None or not (_is_plain(majorant) and np.array_equal(latest.x, majorant.x)):
            return None
        if abs(latest.outcome.possible - latest.decrease) > (aim := self._aim(majorant, goal)):
            return None
        solution = self._with_evidence(majorant, latest._replace(decrease=0.0), latest.decrease)
        assert solution.evidence is not None
        return solution if solution.evidence.proved_gap <= 2 * aim else None

    def _minimise(self, majorant: Majorant, goal: Goal) -> Solution | None:
        base, budget = majorant.base, self._monitor.budget
        assert isinstance(base, Compiled)
        self._program = self._program or program_within(math.inf, base, self._problem, budget)
        is_convex = self._problem.function.is_convex
        aim = Aim(max(goal.gap / 2, _CAUTION * goal.looseness * goal.expected))
        # The gap follows a convex f, since a second solve for its new value would start afresh.
        if goal.follows and self._program:
            share = _AHEAD * goal.gap / self._context.accuracy(majorant.value).scale
            # A few more iterations can meet many inequalities, and spare a projection on them.
            rows = self._problem.polyhedron
            is_strict = rows.is_large and not (rows.standard_form[2] or rows.clipping)
            residual = _STRICT if is_strict else self._program.provable_residual
            aim = Aim(_AHEAD * goal.follows(0.0), share, majorant.value, residual)
        best: _Solved | None = None
        program, rho, tilt = self._program, majorant.proximal, majorant.tilt
        for outcome in program.attempts(base, aim, budget, rho, tilt=tilt) if program else ():
            self._monitor.inner_iterations += outcome.answer.iterations
            latest = _Solved(outcome, *self._lowest(majorant, outcome))
            if latest.decrease > goal.enough:
                self._latest = latest if is_convex and _is_plain(majorant) else None
                return Solution(latest.x, max(outcome.possible, latest.decrease))
            if aim.least > goal.gap:
                return self._minimise(majorant, goal._replace(expected=0.0))
            if best is None or abs(outcome.possible) < abs(best.outcome.possible):
                best = latest
            if abs(outcome.possible) <= goal.enough + self._aim(majorant, goal):
                break
        return best and self._with_evidence(majorant, best)

    def _aim(self, majorant: Majorant, goal: Goal) -> float:
        """The gap to prove. For less than a success needs, a dear program is not solved again."""
        if self._program is None or self._program.cost < _DEAR:
            return goal.proof
        return max(goal.proof, self._context.accuracy(majorant.value).tolerable() / 2)

    def _with_evidence(self, majorant: Majorant, solved: _Solved, gained: float = 0.0) -> Solution:
        """The program's point of contact was `gained` higher than the majorant's."""
        assert isinstance(majorant.base, Compiled)
        noise = EPSILON * majorant.base.magnitudes(majorant.x)[0]
        tolerable = self._context.accuracy(majorant.value).tolerable(noise)
        gap, is_near, _ = solved.outcome.evidence(tolerable, self._monitor.budget)
        gap = Gap(gap.size - gained, gap.noise + EPSILON * gained)
        possible = max(abs(solved.outcome.possible - gained), solved.decrease)
        is_near &= possible <= tolerable
        return Solution(solved.x, possible, Evidence(gap, is_near, noise))

    def _lowest(self, majorant: Majorant, outcome: Outcome) -> tuple[Floats, float]:
        """The end of the step and its decrease, or the contact and 0."""
        step = outcome.step
        if step is None or not step.any():
            return majorant.x, 0.0
        if outcome.answer.is_ray:
            step = step * (_BEYOND * self._context.horizon.distance / np.abs(step).max())
        y = self._context.nearest(majorant.x + step)
        above = majorant.function()
        if y is None or not (decrease := above(majorant.x) - above(y)) > 0:
            return majorant.x, 0.0
        return y, decrease
