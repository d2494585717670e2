"""result.dual, against cvxopt, HiGHS and formulas."""

import copy

import numpy as np
import pytest
from cvxopt import matrix, solvers
from scipy.optimize import Bounds, LinearConstraint, linprog

import nsopt as ns


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("how", ["auto", "bundle", "oracle"])
def test_a_quadratic_program_has_cvxopts_multipliers(seed, how):
    rng, x = np.random.default_rng(seed), ns.Variable(6)
    B, q, G, A = (rng.normal(size=shape) for shape in ((8, 6), 6, (5, 6), (2, 6)))
    h, q = rng.random(5), 5 * q
    options = {"show_progress": False, "abstol": 1e-12, "reltol": 1e-12}
    expected = solvers.qp(*map(matrix, (B.T @ B, q, G, h, A, np.zeros(2))), options=options)
    below, equal = G @ x <= h, A @ x == 0
    f = ns.sum_squares(B @ x) / 2 + q @ x
    if how == "oracle":
        f = ns.DCFunction(lambda v: ((B @ v) @ (B @ v) / 2 + q @ v, B.T @ (B @ v) + q), size=6)
    result = ns.minimize(f, constraints=[below, equal], method=how.replace("oracle", "auto"))
    error = 1e-2 if how == "oracle" else 1e-6
    np.testing.assert_allclose(result.dual(below), np.ravel(expected["z"]), atol=error)
    np.testing.assert_allclose(result.dual(equal), np.ravel(expected["y"]), atol=error)


def test_scipys_constraints_have_highs_marginals_with_our_signs():
    rng, x = np.random.default_rng(0), ns.Variable(5)
    c, A = rng.normal(size=5), rng.normal(size=(3, 5))
    box, rows = Bounds(-1, 2), LinearConstraint(A, ub=0.5)
    expected = linprog(c, A, np.full(3, 0.5), bounds=(-1, 2))
    result = ns.minimize(c @ x, bounds=box, constraints=rows)
    np.testing.assert_allclose(result.dual(rows), -expected.ineqlin.marginals, atol=1e-7)
    on_the_box = expected.lower.marginals + expected.upper.marginals
    np.testing.assert_allclose(result.dual(box), -on_the_box, atol=1e-7)


def test_shapes_and_signs_follow_the_comparison():
    X, target = ns.Variable((2, 2)), np.array([[-1.0, 2], [3, -4]])
    above, total = X >= 0, 4 == ns.sum(X)  # noqa: SIM300
    result = ns.minimize(ns.sum_squares(X - target), constraints=[above, total])
    assert result.dual(total) == pytest.approx(1.0)
    np.testing.assert_allclose(result.dual(above), [[3, 0], [0, 9]], atol=1e-6)


@pytest.mark.parametrize("n", [3, 30])
def test_curved_constraints(n):
    rng, x = np.random.default_rng(n), ns.Variable(n)
    c = rng.normal(size=n)
    size = np.linalg.norm(c)
    for f, constraint, expected in [
        (c @ x, ns.norm(x) <= 2, size),
        (c @ x, ns.sum_squares(x) <= 4, size / 4),
        (c @ x, ns.sum_squares(x) == 4, size / 4),
        (c @ x, ns.norm(x, 1) <= 1, np.abs(c).max()),
        (ns.sum_squares(x - c), ns.norm(x) >= 2 * size, 2 * size),
        (ns.sum_squares(x - c), ns.norm(x) <= 2 * size, 0),
    ]:
        result = ns.minimize(f, c / 2, constraints=[constraint])
        assert result.dual(constraint) == pytest.approx(expected, rel=1e-3, abs=1e-6), constraint


def test_terms_with_no_conic_form():
    x = ns.Variable()
    bound, wave = x <= 1, np.sin(x) <= 0.5
    assert ns.minimize(-np.sin(x), constraints=[bound]).dual(bound) == pytest.approx(np.cos(1))
    result = ns.minimize((x - 1) ** 2, constraints=[wave])
    expected = 2 * (1 - np.pi / 6) / np.cos(np.pi / 6)
    assert result.dual(wave) == pytest.approx(expected, rel=1e-4)


def test_each_result_of_a_path_has_the_multiplier_of_its_own_value():
    x, limit = ns.Variable(), ns.Parameter()
    below = x <= limit
    results = ns.path((x - 3) ** 2, limit, [1, 2, 4], constraints=[below])
    assert [r.dual(below) for r in results] == pytest.approx([4, 2, 0], abs=1e-6)


def test_what_has_no_multipliers_says_so():
    x = ns.Variable(2)
    inside = x >= 1
    result = ns.minimize(ns.sum_squares(x), constraints=[inside])
    with pytest.raises(KeyError, match="none of the comparisons"):
        result.dual(x >= 1)
    with pytest.raises(KeyError, match="is a copy"):
        copy.deepcopy(result).dual(inside)
    with pytest.raises(ValueError, match="'infeasible'"):
        ns.minimize(ns.sum_squares(x), constraints=[inside, x <= 0]).dual(inside)
