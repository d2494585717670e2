"""Minimise a majorant that has the form of `Pieces`, and stop on its duality gap.

Over a step d from the point of contact, the majorant changes by

    c·d + ½ Σ qⱼ dⱼ² + Σ over blocks b of C_b · max over its pieces p of (a_p·d − s_p).

Weights α ≥ 0 that add up to C_b in each block replace the maxima by Σ α_p (a_p·d − s_p), whose
minimum over d is a lower bound. Each round measures the gap between the two, and lets one of three
methods improve α and d.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nsopt._rounding import EPSILON, ROUNDING
from nsopt._typing import Floats
from nsopt.dc import Majorant
from nsopt.dc.tape import Compiled
from nsopt.solvers.certificates import NO_PROOF, Evidence
from nsopt.solvers.core import Context, OutOfTime, Problem
from nsopt.solvers.subsolvers._protocol import Goal, Solution, Workspace
from nsopt.solvers.subsolvers.piecewise._certificate import proved_gap
from nsopt.solvers.subsolvers.piecewise._dual import Assessment, DualIterate
from nsopt.solvers.subsolvers.piecewise._methods import (
    NEXT,
    SMALL,
    Method,
    Turn,
    active_set_cost,
    first_method,
)
from nsopt.solvers.subsolvers.piecewise._recognise import Recogniser, adds_a_curved_loss, has_pieces

# The gap is closed to these shares of the goal's, until it is proved.
_TIGHTENINGS = (1e-1, 1e-3, 1e-6)
_POLISH = 1e-9  # A small problem goes on to this share of the goal's gap, while that is quick.
# A loose gap is a share of the decrease, which counts up to this share of f. Rougher steps would
# change the local minimum that DCA reaches.
_VALUE_SHARE = 1 / 6
_ASTRAY = 1e6  # The next method starts from the best point if d rises by so many times the gap.
_NEARLY_FEASIBLE = 1e-2  # A step that is infeasible by more than this share of it is not projected.
_FEW_ROWS = 10  # A projection on so many rows is always cheap.
_PIVOT_AIM = 0.3  # Pivots aim at this share of a loose gap, and leave the rest to the other pieces.
_CROWDED = 500  # From so many rows with weight, and two for each variable, pivots are slow.
_QUICK = 10  # Polishing goes on while each round closes the gap by this factor.
# Sweeps understate their gap, so they aim at this share of the one that is needed.
_SWEEP_AIM = 0.3
_SWEEP_GAIN = 20  # Sweeps close the gap by at most this factor before it is measured again.


@dataclass(frozen=True)
class Piecewise:
    """`method` goes first; None chooses by the shape. With `alone`, no other takes over."""

    method: Method | None = None
    alone: bool = False
    most_work: float = math.inf
    """If this is finite, it gives up once sweeps have spent it and many rows have weight."""

    name = "piecewise"
    suits = "the majorants are a diagonal quadratic plus maxima of affine pieces"

    def accepts(self, problem: Problem, majorant: Majorant) -> bool:
        return not (majorant.form and adds_a_curved_loss(majorant.form)) and has_pieces(majorant)

    def open(self, context: Context) -> Workspace:
        return _PiecewiseWorkspace(self, context)


@dataclass
class _Best:
    """The lowest feasible point of one majorant so far."""

    x: Floats
    decrease: float = 0.0
    gap: float = math.inf
    """This is only an estimate."""


class _PiecewiseWorkspace(Workspace):
    def __init__(self, options: Piecewise, context: Context) -> None:
        self._method, self._alone, self._context = options.method, options.alone, context
        self._most_work, self._gives_up = options.most_work, False
        problem, monitor = context.problem, context.monitor
        self._polyhedron, self._recogniser = problem.polyhedron, Recogniser(problem.polyhedron)
        self._dual = DualIterate(problem.start, int(monitor.rng.integers(2**62)), monitor.budget)
        self._warm = monitor.warm.get(Piecewise.name)

    def minimise(self, majorant: Majorant, goal: Goal) -> Solution:
        if not self._take(majorant):
            return Solution(majorant.x, math.inf, Evidence())
        best, noise, evidence = _Best(majorant.x), ROUNDING * self._dual.terms, None
        goal = goal._replace(gap=max(goal.gap, noise / 2), enough=goal.enough + noise)
        with suppress(OutOfTime):
            reached = self._descend(best, majorant.value, goal)
            if self._gives_up:
                return Solution(best.x, math.inf, gives_up=True)
            if best.decrease <= goal.enough:
                evidence = self._certify(best, majorant, goal, reached)
        self._context.monitor.warm[Piecewise.name] = self._dual.memory()
        possible = best.decrease + best.gap
        return Solution(best.x, possible, evidence if best.decrease <= goal.enough else None)

    def downhill(self, majorant: Majorant) -> Floats:
        return self._dual.downhill() if self._take(majorant) else super().downhill(majorant)

    def _take(self, majorant: Majorant) -> bool:
        m = self._recogniser.pieces(majorant)
        if m is None or not math.isfinite(m.slack.sum() + m.linear.sum() + m.quadratic.sum()):
            return False
        self._dual.move_to(m, majorant.x, self._warm)
        return True

    def _certify(self, best: _Best, majorant: Majorant, goal: Goal, reached: bool) -> Evidence:
        """Tighten the weights until they prove the gap, for as long as each goal is `reached`."""
        assert isinstance(majorant.base, Compiled)
        dual, monitor, gap = self._dual, self._context.monitor, NO_PROOF
        size, terms = majorant.base.magnitudes(majorant.x)
        noise, estimate = EPSILON * size, best.gap
        for share in (*_TIGHTENINGS, None):
            wanted = best.decrease + goal.proof
            where = majorant.x, terms, self._polyhedron
            gap = min(gap, proved_gap(dual.m, dual.weight, *where, wanted, monitor.budget))
            if gap.size <= wanted + noise or share is None or not reached:
                break
            reached = self._descend(
                best, majorant.value, goal._replace(gap=share * goal.gap, looseness=0.0)
            )
            best.gap = estimate = min(estimate, best.gap)
            if best.decrease > goal.enough:
                break
        return Evidence(gap, noise=noise)

    def _descend(self, best: _Best, value: float, goal: Goal) -> bool:
        """Return whether the goal was reached."""
        dual, previous = self._dual, math.inf
        turn = Turn(self._method or first_method(dual.m, dual.metric))
        tolerable = self._context.accuracy(value).tolerable()
        while True:
            self._method, found = turn.method, dual.assess()
            residual = self._keep_if_lower(best, found)
            gap, lowest = best.gap, value - best.decrease
            loose = goal.looseness * min(best.decrease, _VALUE_SHARE * abs(lowest))
            needed = max(goal.gap, loose)
            quick = _POLISH * goal.gap < gap <= min(goal.gap, previous / _QUICK)
            if gap <= needed and not (quick and len(dual.weight) <= SMALL):
                return True
            if self._context.expired() or self._context.horizon.is_passed(best.x, lowest):
                return False
            turn.count(previous := gap)
            if turn.stalled > 2 and min(gap, lowest - self._context.floor) <= tolerable:
                return False  # What is left is not worth a change of method.
            if self._most_work < math.inf and self._is_crowded(turn):
                self._gives_up = True
                return False
            if self._is_over(turn):
                method = NEXT.get(turn.method)
                if method is None or self._alone:
                    return False
                turn = Turn(method)
                if not found.change < _ASTRAY * gap:
                    dual.d = best.x - dual.x
                    continue
            self._context.monitor.inner_iterations += 1
            if gap == math.inf:
                dual.forget()
            elif not self._step(turn, found, residual, gap, needed, loose):
                dual.d = best.x - dual.x

    def _is_over(self, turn: Turn) -> bool:
        """Coordinate descent may spend what the active-set method would need."""
        racing = turn.method is Method.COORDINATE and not self._alone
        dual = self._dual
        return turn.is_over or (racing and turn.work >= active_set_cost(dual.m, dual.split))

    def _is_crowded(self, turn: Turn) -> bool:
        """Whether sweeps have had their chance, and pivots would need one for each of many rows."""
        dual = self._dual
        if turn.method is Method.COORDINATE and not (
            turn.work > self._most_work or self._is_over(turn)
        ):
            return False
        weighted = np.count_nonzero(dual.weight[dual.filled])
        return bool(weighted >= max(_CROWDED, 2 * len(dual.x)))

    def _step(
        self,
        turn: Turn,
        found: Assessment,
        residual: float,
        gap: float,
        needed: float,
        loose: float,
    ) -> bool:
        if turn.method is Method.COORDINATE:
            aim = max(_SWEEP_AIM * needed, gap / _SWEEP_GAIN)
            self._dual.sweep(turn, found.slope, aim, self._most_work)
            return True
        slackness = abs(found.change - found.lagrangian)
        return self._dual.exact_step(turn, found.slope, residual, slackness, _PIVOT_AIM * loose)

    def _keep_if_lower(self, best: _Best, found: Assessment) -> float:
        """Try the feasible point nearest to the step. Estimate the gap, and return its residual."""
        dual, polyhedron = self._dual, self._polyhedron
        end, change = dual.x + dual.d, found.change
        y: Floats | None = end
        if not polyhedron.is_everything:
            far = found.violation > _NEARLY_FEASIBLE * np.abs(dual.d).max()
            skip = (far and len(polyhedron.limit) > _FEW_ROWS) or not math.isfinite(change)
            y = None if skip else self._context.nearest(end)
            if y is not None and found.violation > 0:
                change = dual.change_over(y - dual.x)
        if y is not None and best.decrease < -change < math.inf:
            best.x, best.decrease = y, -change
        residual = dual.residual(found.slope, end - best.x)
        gap = residual - best.decrease - found.lagrangian
        best.gap = gap if math.isfinite(gap) else math.inf
        return residual
