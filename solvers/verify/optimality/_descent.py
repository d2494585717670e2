"""Whether a derivative is negative anywhere: a mixed-integer linear program on the unit box.

A kink that f rises with is its epigraph. One that f falls with has a binary variable for each
piece. A curved kink lies between its cuts, which grow as in Kelley's method, and its ceiling.
"""

from __future__ import annotations

import itertools
import warnings
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse

from nsopt._typing import Bools, Floats, Ints, Matrix
from nsopt.solvers.core import Budget, highs
from nsopt.solvers.verify.optimality._derivative import Derivative, Kink

_COST = 1e6  # With this factor on the objective, HiGHS's tolerances are 1e-12 of a slope.
_PROVED = -1e-5  # A bound of this on that objective is 0 but for those tolerances.
_TIGHT = {"mip_feasibility_tolerance": 1e-10, "primal_feasibility_tolerance": 1e-10}
_EFFORTS: tuple[dict[str, float], ...] = (
    {"mip_rel_gap": 1e3},  # Any descent will do.
    {"mip_rel_gap": 0.5},  # Only a gap below 1 settles the sign of the minimum.
    {"mip_rel_gap": 0.5, **_TIGHT},  # A fall that is not real has come from the tolerances.
)
_TRACE = 1e-12  # The program's rounding leaves this much of a 0, in the unit box.
_INWARDS = 1e-5  # A step must enter a curved constraint at this slope, clear of HiGHS's 1e-7.
_MOST_ROUNDS = 500  # The search may add cuts in so many rounds.
_PROBES = 4  # So many random directions give the first cuts.


class Finding(NamedTuple):
    is_stationary: bool | None
    direction: Floats | None = None


def descent(derivative: Derivative, budget: Budget) -> Finding:
    """A direction in which the derivative is negative, or the proof that there is none."""
    probes = np.random.default_rng(0).normal(size=(_PROBES, derivative.size)) * derivative.units
    guesses = [-derivative.gradient(d) for d in (np.zeros(derivative.size), probes[0])]
    for d in guesses:
        if descends(derivative, d):
            return Finding(False, d)
    if not derivative.needed and not derivative.cone.shape[0]:
        return _of_a_gradient(derivative)
    program = _Program(derivative, budget)
    for d in (*guesses, *probes):
        program.add_cuts(d)
    found = program.search(relaxed=True)
    is_exact = not (derivative.is_nonlinear.any() or program.has_subtracted_curves)
    if found.is_stationary is None:
        found = _along_an_axis(derivative, budget)
    return found if found.is_stationary is not None or is_exact else program.search(relaxed=False)


def _along_an_axis(derivative: Derivative, budget: Budget) -> Finding:
    """There a subtracted norm meets its ceiling, which the programs' corners may miss."""
    for i, sign in itertools.product(range(derivative.size), (1, -1)):
        budget.check()
        if descends(derivative, d := sign * np.eye(1, derivative.size, i)[0]):
            return Finding(False, d)
    return Finding(None)


def descends(derivative: Derivative, d: Floats) -> bool:
    """Whether f falls along d, and d stays feasible."""
    y, cone = derivative.at(d), derivative.cone
    length = np.abs(d / derivative.units).max()
    scale = length * (abs(cone[:, : len(d)]) @ derivative.units) + abs(cone) @ np.abs(y)
    values = cone @ y
    is_inside = np.where(
        derivative.is_nonlinear, values < -_TRACE * scale, values <= _TRACE * scale
    )
    return bool(is_inside.all() and derivative.row @ y + derivative.slack @ np.abs(d) < 0)


def _of_a_gradient(derivative: Derivative) -> Finding:
    gradient = derivative.row[: derivative.size]
    d = -gradient * (np.abs(gradient) > derivative.slack)
    return Finding(False, d) if d.any() else Finding(derivative.is_a_lower_bound or None)


class _Group(NamedTuple):
    """Kinks as sums of their largest pieces, in units in which no piece exceeds 1."""

    own: Matrix
    """Picks each kink's entry of y."""
    pieces: Matrix
    members: Matrix
    """For each kink, which of the pieces are its own."""
    counts: Floats


class _Program:
    def __init__(self, derivative: Derivative, budget: Budget) -> None:
        self.derivative, self.budget = derivative, budget
        self.rising, self.falling = derivative.sides
        self.curved = {column: kink for column, kink in derivative.needed if kink.is_curved}
        self.cuts: dict[int, list[Floats]] = {column: [] for column in self.curved}
        subtracted = [kink for column, kink in self.curved.items() if self.falling[column]]
        self.has_subtracted_curves = bool(subtracted)
        self.has_added_curves = any(self.rising[column] for column in self.curved)
        self.can_prove = derivative.is_a_lower_bound and all(
            kink.ceiling is not None for kink in subtracted
        )
        self.units = np.concatenate([derivative.units, np.ones(len(derivative.kinks))])
        sizes = self.units.copy()
        for column, kink in derivative.needed:
            self.units[column] = kink.bound(sizes) or 1.0
            sizes[column] = kink.count * kink.bound(sizes)

    def search(self, relaxed: bool) -> Finding:
        """The relaxed program can prove stationarity. In the other, whatever descends is real."""
        for effort in _EFFORTS:
            for _ in range(_MOST_ROUNDS):
                bound, d = self._solve(relaxed, effort)
                if d is not None and descends(self.derivative, d):
                    return Finding(False, d)
                if bound >= _PROVED:
                    return Finding((relaxed and self.can_prove) or None)
                if d is None or (relaxed and not self.has_added_curves) or not self.add_cuts(d):
                    break
        return Finding(None)

    def add_cuts(self, d: Floats) -> bool:
        """Make the curved kinks' cuts exact at d. Return whether any was not."""
        y, added = self.derivative.at(d), False
        for column, kink in self.curved.items():
            values, cuts = kink.pieces @ y, self.cuts[column]
            cut = kink.weights(values)
            if not cuts or (cut - np.array(cuts)).dot(values).min() > _TRACE * self.units[column]:
                cuts.append(cut)
                added = True
        return added

    def _rows(self, column: int, kink: Kink, from_above: bool) -> Matrix:
        if not kink.is_curved:
            return kink.pieces
        if from_above and kink.ceiling is not None:
            return kink.ceiling
        return sparse.csr_array(np.array(self.cuts[column])) @ kink.pieces

    def _group(self, side: Bools, from_above: bool) -> _Group:
        chosen = [(column, kink) for column, kink in self.derivative.needed if side[column]]
        columns = np.array([column for column, _ in chosen], dtype=np.int64)
        blocks = [self._rows(column, kink, from_above) for column, kink in chosen]
        owner = np.arange(len(chosen)).repeat([block.shape[0] for block in blocks])
        pieces = sparse.vstack([sparse.csr_array((0, len(self.units))), *blocks], format="csr")
        pieces = pieces * self.units / self.units[columns[owner], None]
        counts = np.array([kink.count for _, kink in chosen], dtype=float)
        return _Group(
            _picks(columns, len(self.units)), pieces, _picks(owner, len(chosen)).T, counts
        )

    def _solve(self, relaxed: bool, effort: dict[str, float]) -> tuple[float, Floats | None]:
        """A lower bound on the objective, and the best direction found."""
        from scipy.optimize import Bounds, milp

        n, width, budget = self.derivative.size, len(self.units), self.budget
        up, down = self._group(self.rising, False), self._group(self.falling, relaxed)
        (added, excesses), shares = up.members.shape, down.members.shape[1]
        # The variables: y, |d|; the rising kinks' levels and excesses; the others' shares, choices.
        sizes = [n, width - n, n, added, excesses, shares, shares]
        lower = np.repeat([-1, -np.inf, 0, -np.inf, 0, -np.inf, 0], sizes)
        upper = np.repeat([1, np.inf, 1, np.inf, np.inf, np.inf, 1], sizes)
        cost = np.zeros(sum(sizes))
        cost[:width] = self.derivative.row * self.units
        cost[width : width + n] = self.derivative.slack * self.units[:n]
        problem = {
            "integrality": np.repeat([0, 1], [len(cost) - shares, shares]),
            "bounds": Bounds(lower, upper),
            "constraints": self._constraints(up, down, relaxed),
        }
        # After presolve, HiGHS may print to standard output while it mends a solution.
        options = {"presolve": not shares, **effort}
        warnings.filterwarnings("ignore", "Unrecognized options", module="nsopt")  # HiGHS has them.
        entries = self.derivative.cone.size + up.pieces.size + down.pieces.size
        answer = highs(partial(milp, _COST * cost, **problem), options, entries, budget)
        if answer.x is None:
            return -np.inf, None
        bound = answer.mip_dual_bound if shares else answer.fun
        d = np.where(np.abs(answer.x[:n]) > _TRACE, answer.x[:n], 0) * self.units[:n]
        return bound if answer.success else -np.inf, d

    def _constraints(
        self, up: _Group, down: _Group, relaxed: bool
    ) -> tuple[Matrix, Floats, Floats]:
        derivative, eye, n = self.derivative, sparse.eye_array, self.derivative.size
        d, shares = eye(n, len(self.units)), eye(down.pieces.shape[0])
        cone = sparse.csr_array(derivative.cone * self.units)
        lengths = abs(cone).sum(axis=1)
        cone = cone / np.where(lengths > 0, lengths, 1)[:, None]
        inwards = 0 if relaxed else _INWARDS * derivative.is_nonlinear
        levels, excesses = sparse.diags_array(up.counts), eye(up.pieces.shape[0])
        rows_and_limits = [
            ([d, -eye(n), None, None, None, None], 0),
            ([-d, -eye(n), None, None, None, None], 0),
            ([cone, None, None, None, None, None], -inwards),
            ([up.pieces, None, -up.members.T, -excesses, None, None], 0),
            ([-up.own, None, levels, up.members, None, None], 0),
            ([-down.pieces, None, None, None, shares, shares], 1),
            ([None, None, None, None, shares, -shares], 0),
            ([down.own, None, None, None, -down.members, None], 0),
            ([None, None, None, None, None, down.members], down.counts),
            ([None, None, None, None, None, -down.members], -down.counts),
        ]
        heights = [next(b for b in row if b is not None).shape[0] for row, _ in rows_and_limits]
        limits = [np.broadcast_to(b, h) for (_, b), h in zip(rows_and_limits, heights, strict=True)]
        matrix = sparse.block_array([row for row, _ in rows_and_limits], format="csc")
        return matrix, np.full(sum(heights), -np.inf), np.concatenate(limits)


def _picks(columns: Ints, width: int) -> Matrix:
    count = len(columns)
    return sparse.csr_array((np.ones(count), columns, np.arange(count + 1)), (count, width))
