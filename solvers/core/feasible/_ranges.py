"""The signs that a polyhedron gives to the arguments of quotients, powers and logarithms."""

from __future__ import annotations

from functools import partial

import numpy as np

from nsopt._rounding import ROUNDING, unit_rows
from nsopt._typing import Floats, Matrix
from nsopt._work import check_limit
from nsopt.dc import Layout, with_signs
from nsopt.dc.graph import Form, Interval, Node, Rows, nodes_of
from nsopt.solvers.core._budget import Budget, OutOfTime
from nsopt.solvers.core.feasible._highs import linear_program
from nsopt.solvers.core.feasible._polyhedron import Polyhedron

_INFEASIBLE = 2  # This is linprog's status for a program with no feasible point.


def with_signs_on(polyhedron: Polyhedron, layout: Layout, form: Form) -> Form:
    """The form with its signs settled; or as it is, if a run's time limit ends that work."""
    try:
        return with_signs([form], partial(_interval, polyhedron, layout))[0]
    except OutOfTime:
        return form


def _interval(polyhedron: Polyhedron, layout: Layout, form: Form) -> Interval:
    """Interval arithmetic, in which each affine part is bounded as a whole."""
    if (polyhedron.lower > polyhedron.upper).any():
        return np.full(form.size, np.inf), np.full(form.size, -np.inf)
    with np.errstate(all="ignore"):
        lower, upper = layout.interval(form, polyhedron.lower, polyhedron.upper)
        if ((lower >= 0) | (upper <= 0)).all():
            return lower, upper
        known: dict[Node, Interval] = {}
        for node in nodes_of([form]):
            if not node.is_affine:
                known[node] = node.image(*_with_known(polyhedron, layout, node.argument, known))
        low, high = _with_known(polyhedron, layout, form, known)
    return np.fmax(lower, low), np.fmin(upper, high)


def _with_known(
    polyhedron: Polyhedron, layout: Layout, form: Form, known: dict[Node, Interval]
) -> Interval:
    rest = Form(np.zeros(form.size), {n: rows for n, rows in form.terms.items() if n in known})
    (matrix, offset), (low, high) = layout.affine_map(form.affine_part()), rest.interval(known)
    lower = _rough_least(polyhedron, matrix) + offset + low
    upper = high + offset - _rough_least(polyhedron, -matrix)
    # A linear program is solved only for an entry whose sign is still open.
    for i in np.flatnonzero((lower < 0) & (upper > 0)) if len(polyhedron.limit) else ():
        check_limit()
        row = matrix[[i]].toarray()[0]
        lower[i] = _least(polyhedron, row) + offset[i] + low[i]
        if lower[i] < 0:
            upper[i] = high[i] + offset[i] - _least(polyhedron, -row)
    return lower, upper


def _rough_least(polyhedron: Polyhedron, matrix: Matrix) -> Floats:
    """A lower bound on each row's product with x, from the box or from a parallel constraint."""
    ends = np.where(
        matrix.data > 0, *(end[matrix.indices] for end in (polyhedron.lower, polyhedron.upper))
    )
    terms = _raised(np.where(matrix.data == 0, 0, matrix.data * ends))
    least = Rows.from_scipy(matrix).row_sums(terms)
    if not len(polyhedron.limit):
        return least
    (rows, lengths), probe = (
        unit_rows(-matrix),
        np.random.default_rng(0).normal(size=matrix.shape[1]),
    )
    keys, wanted = polyhedron.matrix @ probe, rows @ probe
    order = np.argsort(keys)
    above = np.searchsorted(keys[order], wanted)
    for match in (order[(above - 1).clip(0)], order[above.clip(max=len(keys) - 1)]):
        is_parallel = abs(polyhedron.matrix[match] - rows).sum(axis=1) <= ROUNDING * abs(rows).sum(
            axis=1
        )
        bound = _raised(-lengths * polyhedron.limit[match])
        least = np.where(is_parallel, np.maximum(least, bound), least)
    return least


def _least(polyhedron: Polyhedron, row: Floats) -> float:
    box, size = np.c_[polyhedron.lower, polyhedron.upper], float(np.abs(row).max()) or 1.0
    rows = {"A_ub": polyhedron.matrix, "b_ub": polyhedron.limit}
    answer = linear_program(row / size, Budget(), bounds=box, **rows)
    if not answer.success:
        return np.inf if answer.status == _INFEASIBLE else -np.inf
    return float(row @ answer.x + ROUNDING * (np.abs(row) @ np.abs(answer.x)))


def _raised(bound: Floats) -> Floats:
    """A bound that is met exactly must not be lost to the rounding of the constraints' scaling."""
    return np.asarray(bound * (1 + ROUNDING * np.sign(bound)))
