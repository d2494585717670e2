"""A first point of a polyhedron, or Farkas' proof that it has none."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from nsopt._rounding import unit_rows
from nsopt._typing import Floats, Matrix
from nsopt.solvers.certificates import DenseRows, Lagrangian
from nsopt.solvers.core._budget import Budget
from nsopt.solvers.core.feasible._highs import linear_program
from nsopt.solvers.core.feasible._polyhedron import Polyhedron

_REFINEMENTS = 6  # Each of so many programs solves for the violation that the one before has left.
_FAR = 1e9  # A row whose slack is so many times the violation would only cost HiGHS precision.


class PhaseOne(NamedTuple):
    point: Floats | None
    is_empty: bool = False
    """Whether that is proved."""


def phase_one(polyhedron: Polyhedron, x: Floats, budget: Budget) -> PhaseOne:
    """The projection of x if it can be found, and else the answer of a linear program."""
    if (polyhedron.lower > polyhedron.upper).any():
        return PhaseOne(None, is_empty=True)
    if (point := polyhedron.nearest(x, budget)) is not None:
        return PhaseOne(point)
    size = polyhedron.column_sizes
    rows, lengths = unit_rows(polyhedron.matrix @ scipy.sparse.diags_array(1 / size))
    x = np.clip(x, polyhedron.lower, polyhedron.upper)
    for _ in range(_REFINEMENTS):
        excess = (polyhedron.matrix @ x - polyhedron.limit) / lengths
        broken = excess > polyhedron.tolerance(x, np.abs(x)) / lengths
        if not broken.any():
            return PhaseOne(x)
        unit = excess[broken].max()
        room = np.c_[polyhedron.lower - x, polyhedron.upper - x] * (size / unit)[:, None]
        answer = _least_violation(
            rows, np.where(broken, excess, np.minimum(excess, 0)) / unit, room, budget
        )
        if answer is None:
            break
        x = np.clip(x + answer[0] * unit / size, polyhedron.lower, polyhedron.upper)
        if _proves_empty(polyhedron, x, answer[1] / lengths, budget):
            return PhaseOne(None, is_empty=True)
    return PhaseOne(x if polyhedron.accepts(x, x) else None)


def _least_violation(
    rows: Matrix, excess: Floats, room: Floats, budget: Budget
) -> tuple[Floats, Floats] | None:
    """Minimise t ≥ 0 subject to excess + rows·d ≤ t. Return d and the rows' multipliers."""
    m, n = rows.shape
    program: dict[str, Any] = {
        "A_ub": scipy.sparse.hstack([rows, -np.ones((m, 1))]),
        "b_ub": np.minimum(-excess, _FAR),
        "bounds": np.r_[np.where(np.abs(room) < _FAR, room, [-np.inf, np.inf]), [[0, np.inf]]],
    }
    answer = linear_program(np.r_[np.zeros(n), 1], budget, **program)
    if not answer.success:
        return None
    return answer.x[:n], np.maximum(-answer.ineqlin.marginals, 0)


def _proves_empty(polyhedron: Polyhedron, x: Floats, weight: Floats, budget: Budget) -> bool:
    """Whether a weighted mean of the rows is violated, beyond its tolerance, all over the box."""
    if not weight.any():
        return False
    weight = weight / weight.sum()
    excess = polyhedron.matrix @ x - polyhedron.limit - polyhedron.tolerance(x, np.abs(x))
    mean = float(weight @ excess)
    lagrangian = Lagrangian(
        x=x,
        rows=DenseRows(polyhedron.matrix),
        slack=mean - excess,
        block=np.zeros(len(weight), dtype=np.int64),
        slope=np.zeros(len(x)),
        quadratic=np.zeros(len(x)),
        below=polyhedron.lower - x,
        above=polyhedron.upper - x,
    )
    return mean > 0 and sum(lagrangian.gap(weight, mean / 2, budget)) < mean
