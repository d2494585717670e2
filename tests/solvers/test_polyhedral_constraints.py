"""Bounds on maxima are linear rows, and limits that are as good as infinite cost nothing."""

import math

import numpy as np
import pytest
import scipy.sparse

import nsopt as ns
from nsopt.solvers.core import Budget
from nsopt.solvers.qp import Aim, Cones, ConeSolver

A = np.random.default_rng(0).normal(size=(6, 4))
TARGET = np.array([3.0, -2, 1, -4])
LINEAR = {
    "abs": lambda x, m: m.abs(A @ x - 0.1).reshape(2, 3) - [1, 2, 0.5],
    "max": lambda x, m: 2 * m.max(A @ x) - x[0] - 1,
    "nested": lambda x, m: m.max(m.abs(A @ x).reshape(3, 2), axis=1) - 1,
    "maximum": lambda x, m: m.maximum(x, x[::-1] - 1) - 0.5,
    "min": lambda x, m: -1 - m.min(A @ x),
    "pos": lambda x, m: m.maximum(A @ x, 0) - [0, 1, 0, 1, 0, 1],
    "mixed": lambda x, m: m.concatenate([x[:1], m.abs(x[1:3]), m.maximum(-x[3:], 0)]) - 1,
}


@pytest.mark.parametrize("name", LINEAR)
def test_a_bound_on_a_maximum_is_rows_with_multipliers_in_its_own_shape(name):
    x, excess = ns.Variable(4), LINEAR[name]
    f, constraint = ns.sum_squares(x - TARGET), excess(x, ns) <= 0
    problem = ns.Problem(f, constraints=[constraint])
    assert problem.nonlinear is None
    assert "polyhedral" not in ns.explain(problem)
    for y in np.random.default_rng(1).normal(size=(20, 4)):
        assert problem.violation(y) == pytest.approx(max(np.max(excess(y, np)), 0))
    result = ns.minimize(problem)
    dual = result.dual(constraint)
    assert np.shape(dual) == constraint.shape
    # The multipliers are right exactly if the Lagrangian's minimum is the problem's.
    lagrangian = ns.minimize(f + ns.sum(np.maximum(dual, 0) * excess(x, ns)))
    assert lagrangian.fun == pytest.approx(result.fun, rel=1e-5)


def test_other_constraints_stay_nonlinear():
    x = ns.Variable(3)
    for each in (ns.norm(x, 1) <= 1, ns.max(x) >= 1, ns.abs(x) == 1, ns.max(x**2) <= 1):
        assert ns.Problem(ns.sum(x), constraints=[each]).nonlinear is not None


def test_a_constant_piece_can_conflict():
    x = ns.Variable(3)
    assert ns.minimize(ns.sum(x), constraints=[ns.pos(x) <= -1]).status == "infeasible"


def test_rows_follow_a_parameter():
    x, radius = ns.Variable(4), ns.Parameter(value=1.0)
    ball = ns.norm(x, np.inf) <= radius
    results = ns.path(ns.sum_squares(x - TARGET), radius, [1.0, 2.5], constraints=[ball])
    for result, r in zip(results, [1.0, 2.5], strict=True):
        np.testing.assert_allclose(result.x, TARGET.clip(-r, r), atol=1e-4)


def test_an_endless_limit_is_left_out_only_while_it_is_endless():
    solver, P = ConeSolver([Cones("nonnegative", 2)], 0), scipy.sparse.eye_array(1, format="csc")
    rows = scipy.sparse.csc_array([[1.0], [-1.0]])
    for limits, v, z in (([1e20, 1], 2, [0, 0]), ([1, 1e20], 1, [1, 0]), ([1e20, 1e30], 2, [0, 0])):
        answer = solver.solve(
            P, np.array([-2.0]), rows, np.array(limits, float), Aim(1e-9), Budget()
        )
        assert answer.status == "Solved"
        np.testing.assert_allclose([*answer.v, *answer.z], [v, *z], atol=1e-6)


def test_a_projection_on_many_bounds_and_few_rows_needs_no_cone_program(monkeypatch):
    point = np.random.default_rng(0).normal(size=(3, 400))
    P = ns.Variable((3, 400), nonneg=True)
    problem = ns.Problem(ns.sum(P), constraints=[ns.sum(P, axis=1) == 5])
    monkeypatch.delattr(type(problem.polyhedron), "_projected_at_once")
    monkeypatch.delattr(type(problem.polyhedron), "_projected")
    # The projection on a simplex lowers all entries by one level, and clips them at 0.
    levels = ((np.cumsum(-np.sort(-point), axis=1) - 5) / np.arange(1, 401)).max(axis=1)
    expected = np.maximum(point - levels[:, None], 0)
    np.testing.assert_allclose(problem.project(point.ravel()), expected.ravel(), atol=1e-9)


def test_a_long_row_can_be_met_strictly_without_pivoting():
    n, rng = 3000, np.random.default_rng(0)
    v = ns.Variable(n, bounds=(0, 2 / n))
    strict = ns.Problem(ns.sum(v), constraints=[ns.sum(v) == 1]).polyhedron.strict()
    nearest = strict.by_clipping(rng.normal(size=n) / n, Budget())[0]
    assert math.fsum(nearest) == pytest.approx(1, abs=1e-13)
