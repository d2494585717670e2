"""The iterate that the three methods share: dual weights, and the step that goes with them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from nsopt._typing import Floats
from nsopt._work import SLICE
from nsopt.solvers.core import Budget
from nsopt.solvers.subsolvers.piecewise._coordinate import CoordinateDescent
from nsopt.solvers.subsolvers.piecewise._methods import Method, Turn, active_set_cost
from nsopt.solvers.subsolvers.piecewise._metric import Metric, typical_value
from nsopt.solvers.subsolvers.piecewise._pieces import Pieces, assess, filled
from nsopt.solvers.subsolvers.piecewise._weights import (
    Blocks,
    carried_over,
    lagrangian_slope,
    on_the_lowest,
)
from nsopt.solvers.subsolvers.piecewise._working_set import WorkingSet

# The damping weighs the proximal term of exact steps. A lower one is faster, but less stable.
_FIRST_DAMPING, _LEAST_DAMPING = 1e-5, 1e-10
_NEAR_TIE = 1e-3  # Pieces tie within this share of the typical distance between them.
# Cold weights are split over many rows, so exact steps cost only this share of their estimate.
_COLD_SHARE = 1 / 8
_GAIN = 10  # The residual must fall by this factor, or else the damping does.

Memory = tuple[Blocks, Floats]
"""What a later run can start from: the blocks, and their pieces' weights."""


class Assessment(NamedTuple):
    change: float
    """The majorant changes by this much over the step."""
    lagrangian: float
    violation: float
    slope: Floats
    """The Lagrangian's gradient."""


class DualIterate:
    """The dual weights and the step, which are carried over from one majorant to the next."""

    m: Pieces
    metric: Metric
    d: Floats
    """The step from the point of contact. It may be infeasible."""

    def __init__(self, start: Floats, seed: int, budget: Budget) -> None:
        self.weight = np.empty(0)
        self.split = 0
        """How many pieces have weight, beyond one in each block."""
        self._start, self._seed, self._budget = start, np.array([seed]), budget
        self._damping, self._penalised = _FIRST_DAMPING, b""
        self._blocks: Blocks | None = None
        self._descent: CoordinateDescent | None = None

    def move_to(self, m: Pieces, x: Floats, warm: Memory | None = None) -> None:
        """Carry the weights over to the pieces at x, and the metric too if it still fits.

        The first weights may be those of an earlier run, which are `warm`.
        """
        self.m, self.x, self.d, self.filled = m, x, np.zeros(len(x)), filled(m)
        self._cold, same = self._blocks is None, self._blocks is not None and self._blocks.match(m)
        if not same:
            self.weight, self._blocks = carried_over(m, self._blocks, self.weight), Blocks.of(m)
            self._value, self._descent = np.empty(len(m.slack)), None
        elif self._descent is not None:
            self._descent.renew(m)
        penalised = (m.quadratic > 0).tobytes()
        if penalised != self._penalised or not (same or self.metric.spread.all()):
            self.metric, self._penalised = Metric(m, self.filled), penalised
            self._rescale(1.0, balanced=True)
        if self._cold and x.any():
            self._start_warm(warm)

    def memory(self) -> Memory:
        assert self._blocks is not None
        return self._blocks, self.weight

    def forget(self) -> None:
        """Begin again, after the weights have overflowed."""
        self.weight, self.d = carried_over(self.m, None, self.weight), np.zeros(len(self.x))
        self._rescale(1.0, balanced=True)

    def assess(self) -> Assessment:
        slope = np.empty(len(self.x))
        change, lagrangian, violation, self.split = assess(
            self.m, self.d, self.weight, self._value, slope
        )
        return Assessment(change, lagrangian, violation, slope)

    def change_over(self, step: Floats) -> float:
        return assess(self.m, step, self.weight, np.empty(len(self.weight)), np.empty(len(step)))[0]

    def residual(self, slope: Floats, astray: Floats) -> float:
        """An estimate of how far the Lagrangian could fall along its gradient.

        Each variable is allowed to move by its reach, plus its entry of `astray`, which is the way
        from the best point to the end of d.
        """
        size = np.abs(self.metric.centred_slope(slope))
        reach = self.metric.reach + np.abs(self.metric.centred(astray))
        curvature = np.maximum(2 * self.m.quadratic, size / reach + 1e-300)
        return float(size @ (size / curvature))

    @property
    def terms(self) -> float:
        """About the size of the terms that the majorant adds up at x."""
        with np.errstate(over="ignore"):  # Close to the largest float, ∞ is the answer.
            slopes = np.abs(self.m.linear) + self._total_weight() * self.metric.spread
            return float(slopes @ np.abs(self.x))

    def downhill(self) -> Floats:
        """The direction of steepest descent, with each block's highest pieces weighed alike."""
        m, counts = self.m, np.diff(self.m.start)
        highest = (m.slack <= _NEAR_TIE * typical_value(m)) & np.isfinite(m.weight).repeat(counts)
        shares = np.maximum(np.add.reduceat(highest, m.start[:-1]), 1) if len(counts) else 1
        weight = np.where(highest, (m.weight / shares).repeat(counts), 0)
        self._rescale(1.0, balanced=True)
        return self.metric.step(lagrangian_slope(m, 0 * self.d, weight))

    def sweep(self, turn: Turn, slope: Floats, goal: float, most: float) -> None:
        if self._descent is None:
            self._rescale(1.0, balanced=True)
            self._descent = CoordinateDescent(self.m, self.metric, self._seed)
        self.d += self.metric.step(slope)
        work = active_set_cost(self.m, self.split) * (_COLD_SHARE if self._cold else 1)
        work = min(max(turn.work, work), SLICE, most)
        turn.work += self._descent.run(self.d, self.weight, self._value, slope, goal, work)

    def exact_step(
        self, turn: Turn, slope: Floats, residual: float, slackness: float, gap: float
    ) -> bool:
        """Solve the dual on a working set, and return whether that succeeded.

        The proximal centre moves once the proximal problem is nearly solved. The damping falls if
        the residual has shrunk too little since the last move.
        """
        jump = np.zeros(len(self.x))
        if turn.drift == math.inf or slackness <= residual / _GAIN:
            if residual > turn.drift / _GAIN:
                self._damping = max(self._damping / _GAIN, _LEAST_DAMPING)
            self._rescale(self._damping, balanced=False)
            jump, turn.drift = self.metric.step(slope), residual
            self.d += jump
        chosen = WorkingSet(self.m, self.metric, self.weight, self._value, self.split, self._budget)
        if turn.method is Method.CVXOPT:
            solved = chosen.cvxopt_step(self.d, jump)
        else:
            solved = chosen.active_set_step(self.d, jump, gap)
        if solved:
            return True
        turn.drift, self._damping = math.inf, min(100 * self._damping, 1.0)
        return False

    def _start_warm(self, warm: Memory | None) -> None:
        """Take an earlier run's weights, or those on the highest pieces, if they bound f better."""
        m, slope = self.m, np.empty(len(self.x))

        def bound(weight: Floats) -> float:
            return assess(m, self.d, weight, self._value, slope)[1] - self.residual(slope, self.d)

        nudge = _NEAR_TIE * typical_value(m) * self.filled  # A zero piece then wins a tie.
        if warm and np.array_equal(warm[0].start, m.start):  # The tape may have other lengths.
            warm = warm[0]._replace(origin=m.origin), warm[1]
        earlier = [carried_over(m, *warm)] if warm else []
        self.weight = max(self.weight, on_the_lowest(m, m.slack + nudge), *earlier, key=bound)

    def _total_weight(self) -> float:
        return float(self.weight.compress(self.filled).sum())

    def _rescale(self, damping: float, *, balanced: bool) -> None:
        """Fit the metric to the rows' total weight or, while that is 0, to the blocks' total."""
        m, total = self.m, self._total_weight()
        total = total or float(m.weight[np.isfinite(m.weight)].sum() or np.abs(m.linear).max())
        self._descent = None
        self.metric.rescale(m, self.x + self.d - self._start, total, damping, balanced)
