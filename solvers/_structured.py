"""Minimise a majorant that has the form of `Pieces`, and stop on its duality gap.

Coordinate descent goes first. Where it is slow (large C, raw features, no quadratic term) the
active-set method takes over, and where that stalls, cvxopt. All three improve the same weights,
which stay warm from one majorant to the next.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nsopt._typing import Floats
from nsopt.dc._rows import ranges
from nsopt.solvers._coordinate import CoordinateDescent
from nsopt.solvers._metric import Metric
from nsopt.solvers._pieces import Pieces, assess, combine, combine_squares, times
from nsopt.solvers._polyhedron import Polyhedron
from nsopt.solvers._working_set import (
    MOST_ROWS,
    active_set_step,
    cvxopt_step,
    filled,
    split_blocks,
)

COORDINATE, ACTIVE_SET, CVXOPT = range(3)

_DUAL_FEASIBLE = 1e-9
_SLICE = 5e7  # products between two looks at Ctrl-C and the clock
_STALL = 8  # rounds without a better gap, after which the next method takes over


class Step(NamedTuple):
    x: Floats
    """The best point found. It is feasible."""
    possible: float
    """The most by which the majorant can fall from its point of contact: an estimate."""


class StructuredSolver:
    """Solves one subproblem after another, each from the weights of the one before."""

    def __init__(self, start: Floats, polyhedron: Polyhedron, method: int, seed: int) -> None:
        self.start, self.polyhedron, self.method = start, polyhedron, method
        self.seed = np.array([seed])
        self.weight = np.empty(0)
        self.metric: Metric | None = None
        self.firmness = 1e-3
        self._blocks: tuple[np.ndarray, np.ndarray, Floats] | None = None
        self._pattern = b""

    def solve(
        self, m: Pieces, x: Floats, target: float, looseness: float, expired: Callable[[], bool]
    ) -> Step:
        """Minimise until the gap is below `target`, or `looseness` times the decrease achieved."""
        metric = self._prepare(m, x)
        d, value, best, lowest = np.zeros(len(x)), np.empty(len(m.slack)), x, 0.0
        descent, work = None, 0.0
        smallest, stalled, drift, rounds = math.inf, 0, math.inf, 0
        while True:
            change, lagrangian, violation = assess(m, d, self.weight, value)
            slope = self._slope(m, d, self.weight)
            candidate, feasible_change = self._feasible(m, x, d, change, violation)
            if feasible_change < lowest:
                best, lowest = candidate, feasible_change
            residual = self._residual(m, metric, slope)
            gap = lowest - lagrangian + residual
            needed = max(target, -looseness * lowest)
            stalled = 0 if gap < 0.99 * smallest else stalled + 1
            smallest, rounds = min(smallest, gap), rounds + 1
            if gap <= needed or expired():
                break
            if self._exhausted(m, work, stalled, rounds):
                if self.method == CVXOPT:
                    break
                self.method += 1
                stalled, rounds, drift, smallest = 0, 0, math.inf, math.inf
                if not math.isfinite(gap) or change > 1e6 * (abs(lowest) + smallest):
                    d = best - x
                    continue
            if self.method == COORDINATE:
                if descent is None:
                    metric.rescale(m, x - self.start, self._force(m), 1.0, balanced=True)
                    descent = CoordinateDescent(m, metric, self.seed)
                d += metric.step(slope)
                budget = min(max(self._exact_cost(m) - work, 1e5), _SLICE)
                work += descent.run(
                    d, self.weight, value, slope, max(0.3 * needed, 0.01 * gap), budget
                )
                continue
            # The proximal centre moves once its own problem is solved, and loosens if that is slow.
            jump = np.zeros(len(x))
            if drift == math.inf or abs(change - lagrangian) <= 0.1 * residual:
                if residual > 0.1 * drift:
                    self.firmness = max(self.firmness / 10, 1e-10)
                metric.rescale(m, x + d - self.start, self._force(m), self.firmness, balanced=False)
                jump, drift = metric.step(slope), residual
                d += jump
            step = cvxopt_step if self.method == CVXOPT else active_set_step
            if not step(m, metric, d, self.weight, value, jump, expired):
                d, stalled, drift = best - x, stalled + _STALL // 2, math.inf
                self.firmness = min(100 * self.firmness, 1.0)
        self.last = d
        return Step(best, gap - lowest)

    def proved_change(self, m: Pieces) -> float:
        """A lower bound on the change of the latest majorant, by weak duality; or −inf.

        The weights must balance every unpenalised variable, to within rounding of the terms.
        """
        weight, d = self.weight, self.last
        free, size = np.flatnonzero(m.quadratic == 0), np.empty(len(d))
        finite = np.where(np.isfinite(weight), weight, 0)
        combine_squares(m, finite, size)
        noise = _DUAL_FEASIBLE * (np.sqrt(size * (finite @ filled(m))) + np.abs(m.linear))
        slope = self._slope(m, d, weight)
        if (np.abs(slope[free]) > noise[free]).any() and len(free) * len(weight) <= 2e7:
            weight = _rebalanced(m, weight, free, slope[free])
            slope = self._slope(m, d, weight)
        if (np.abs(slope[free]) > noise[free]).any() or (weight < 0).any():
            return -math.inf
        lagrangian = assess(m, d, weight, np.empty(len(weight)))[1]
        penalised = m.quadratic > 0
        return float(lagrangian - (slope[penalised] ** 2 / m.quadratic[penalised]).sum() / 2)

    def _prepare(self, m: Pieces, x: Floats) -> Metric:
        """Carry the weights over to these pieces, and the metric too if it still fits."""
        old = self._blocks
        new = m.origin, m.start, m.weight
        same = old is not None and all(np.array_equal(old[k], new[k]) for k in range(3))
        if not same:
            self.weight = _carried_over(m, old, self.weight)
            self._blocks = m.origin.copy(), m.start.copy(), m.weight.copy()
        self.filled = filled(m)
        pattern = (m.quadratic > 0).tobytes()
        if (
            self.metric is None
            or pattern != self._pattern
            or not (same or self.metric.spread.all())
        ):
            self.metric, self._pattern = Metric(m, self.filled.astype(float)), pattern
            self.metric.rescale(m, x - self.start, self._force(m), 1.0, balanced=True)
            curved = m.quadratic[self.metric.spread > 0] > 0
            if self.method == COORDINATE and (~curved).sum() > len(self.metric.offsets):
                self.method = ACTIVE_SET
        return self.metric

    def _force(self, m: Pieces) -> float:
        """The weight on the pieces that are not zero; before there is any, what there could be."""
        force = float(self.weight[self.filled].sum())
        return (
            force or float(m.weight[np.isfinite(m.weight)].sum()) or float(np.abs(m.linear).max())
        )

    @staticmethod
    def _slope(m: Pieces, d: Floats, weight: Floats) -> Floats:
        """The gradient of the Lagrangian."""
        slope = np.empty(len(d))
        combine(m, weight, slope)
        return slope + m.linear + m.quadratic * d

    @staticmethod
    def _residual(m: Pieces, metric: Metric, slope: Floats) -> float:
        """How far the Lagrangian could fall along that gradient, each variable within its reach."""
        size = np.abs(metric.centred_slope(slope))
        return float(size @ (size / np.maximum(2 * m.quadratic, size / metric.reach + 1e-300)))

    def _feasible(
        self, m: Pieces, x: Floats, d: Floats, change: float, violation: float
    ) -> tuple[Floats, float]:
        """The feasible point nearest to x + d, and the majorant's change there."""
        if self.polyhedron.is_everything:
            return x + d, change
        far = violation > 1e-2 * np.abs(d).max() and len(self.polyhedron.limit) > 10
        y = None if far or not math.isfinite(change) else self.polyhedron.project(x + d)
        if y is None:
            return x, math.inf
        if violation > 0:
            change = assess(m, y - x, self.weight, np.empty(len(m.slack)))[0]
        return y, change

    def _exact_cost(self, m: Pieces) -> float:
        """About what the active-set method would need from here, in products."""
        split = int(split_blocks(m, self.weight).sum()) if len(m.weight) else 0
        rank, rows = min(split, len(m.linear)) + 10, min(2 * split + 60, MOST_ROWS)
        rounds = 3 + 2 * split / MOST_ROWS
        passes = rounds * (m.sparse_ptr[-1] + float(m.dense_place[: m.dense_ptr[-1], 1].sum()))
        gram = rounds * rows**2 * min(len(m.linear), 2000) / 8
        return float(1e6 + passes + gram + (split + 20) * (rows + 3 * rank) * rank)

    def _exhausted(self, m: Pieces, work: float, stalled: int, rounds: int) -> bool:
        if self.method == COORDINATE:
            return stalled > 3 * _STALL or (work > 1e6 and work >= self._exact_cost(m))
        return stalled > _STALL * (3 if self.method == ACTIVE_SET else 0.5) or rounds > 300


def _carried_over(
    m: Pieces, old: tuple[np.ndarray, np.ndarray, Floats] | None, old_weight: Floats
) -> Floats:
    """A block that was there before keeps its shares. A new one starts on its zero piece, if it
    has one, and otherwise on its highest."""
    weight, counts = np.zeros(len(m.slack)), np.diff(m.start)
    if not len(counts):
        return weight
    rank = np.where(filled(m), m.slack, -1.0)
    first = np.flatnonzero(rank == np.minimum.reduceat(rank, m.start[:-1]).repeat(counts))
    weight[first[np.searchsorted(first, m.start[:-1])]] = m.weight
    if old is not None and len(old[0]):
        origin, start, total = old
        _, now, then = np.intersect1d(m.origin, origin, assume_unique=True, return_indices=True)
        alike = counts[now] == np.diff(start)[then]
        now, then = now[alike], then[alike]
        soft = np.isfinite(total[then])
        ratio = np.divide(m.weight[now], total[then], out=np.ones(len(now)), where=soft)
        carried = old_weight[ranges(start[then], counts[now])] * ratio.repeat(counts[now])
        weight[ranges(m.start[now], counts[now])] = carried
    return weight


def _rebalanced(m: Pieces, weight: Floats, free: np.ndarray, imbalance: Floats) -> Floats:
    """Shift weight within the blocks, in proportion to it, so that the imbalance cancels."""
    columns, counts = np.empty((len(free), len(weight))), np.diff(m.start)
    for j, column in zip(free, columns, strict=True):
        times(m, (np.arange(len(m.linear)) == j).astype(float), column)
    finite = np.where(np.isfinite(weight), weight, 0)
    if not len(counts):
        return weight
    columns -= (np.add.reduceat(columns * finite, m.start[:-1], axis=1) / m.weight).repeat(
        counts, 1
    )
    tilt = np.linalg.lstsq((columns * finite) @ columns.T, imbalance)[0]
    return np.asarray(weight - finite * (tilt @ columns))
