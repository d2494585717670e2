"""Ratios and products of terms with kinks, against linear programs and planted minima."""

import numpy as np
import pytest
import scipy.optimize

import nsopt as ns
from nsopt.solvers import Context, Monitor, reductions, run_stage
from nsopt.solvers._methods import AUTO
from nsopt.solvers._plan import descend

rng, x = np.random.default_rng(0), ns.Variable(60)
A, planted = rng.normal(size=(25, 60)), np.r_[3.0, -2, 1, np.zeros(57)]
SPARSITY, NEAR = ns.norm(x, 1) / ns.norm(x), np.linalg.pinv(A) @ A @ planted


def alone(f, x0, **limits):
    stage = reductions.OuterTangents(lambda context: descend(AUTO, context))
    return run_stage(stage, Context(ns.Problem(f, x0, **limits), Monitor(tol=1e-6)))


def test_the_model_has_the_value_and_the_slopes_of_f():
    problem = ns.Problem(ns.sum_squares(A @ x) + SPARSITY * (1 + ns.max(x)))
    model = reductions.outer_model(problem, planted)
    assert model(planted) == pytest.approx(problem.function(planted), rel=1e-12)
    for step in 1e-7 * np.random.default_rng(1).normal(size=(5, 60)):
        assert model(planted + step) == pytest.approx(problem.function(planted + step), abs=1e-9)


def test_the_ratio_of_two_norms_recovers_a_sparse_vector():
    result = alone(SPARSITY, NEAR, constraints=[A @ x == A @ planted])
    assert result.success and result.status != "optimal" and result.bound == -np.inf
    np.testing.assert_allclose(result.x, planted, atol=1e-6)


def test_a_return_over_its_deviation_reaches_the_minimum_of_its_linear_program():
    R = np.random.default_rng(2).normal(size=(150, 60)) + 0.1
    mean, deviations, w = R.mean(axis=0), R - R.mean(axis=0), ns.Variable(60, nonneg=True)
    f = -(mean @ w) / ns.norm(deviations @ w, 1)
    result = alone(f, np.full(60, 1 / 60), constraints=[ns.sum(w) == 1])
    rows = np.block([[deviations, -np.eye(150)], [-deviations, -np.eye(150)]])
    scaled = {"A_eq": [np.r_[mean, np.zeros(150)]], "b_eq": [1]}
    peer = scipy.optimize.linprog(np.r_[np.zeros(60), np.ones(150)], rows, np.zeros(300), **scaled)
    assert result.success and result.fun == pytest.approx(-1 / peer.fun, rel=1e-5)


def test_a_ratio_cut_finds_the_bridge_between_two_cliques():
    i, j = np.triu_indices(30, 1)
    i, j = np.r_[i, i + 30, 0], np.r_[j, j + 30, 59]
    f = ns.norm(x[i] - x[j], 1) / ns.norm(x - ns.mean(x), 1)
    result = alone(f, np.arange(60.0))
    assert result.success and result.fun == pytest.approx(1 / 30, rel=1e-5)


def test_only_a_large_ratio_with_kinks_gets_the_tangents():
    small = ns.Variable(10)
    assert "tangents of a ratio" in ns.explain(SPARSITY, x0=NEAR)
    for f in (
        ns.sum_squares(A @ x) / ns.sum_squares(x),
        ns.norm(x, 1) / ns.sum_squares(x),
        ns.log1p(ns.max(abs(A @ x))),
        ns.norm(small, 1) / ns.norm(small),
    ):
        assert "tangents" not in ns.explain(f, x0=np.ones(ns.Problem(f).size))


@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"callback": lambda _: True}])
def test_a_limit_keeps_the_progress(limit):
    result = ns.minimize(SPARSITY, NEAR, constraints=[A @ x == A @ planted], **limit)
    assert not result.success and result.fun < result.history.fun[0] and result.violation < 1e-9


@pytest.mark.parametrize(("least", "unit"), [(1e-10, 1.0), (None, 1e10)])
def test_a_start_that_is_tiny_beside_the_minimum_hides_no_slope(least, unit):
    rows = np.random.default_rng(1).normal(size=(90, 60))
    f = ns.norm(rows @ (x - unit), 1) / (1 + ns.norm(x, 1) / unit) + unit
    result = ns.minimize(f, bounds=(least, None), tol=1e-4)
    assert result.fun < 0.05 * result.history.fun[0]


@pytest.mark.parametrize("most", [5, 9, 20])
def test_the_evaluations_keep_to_their_limit(most):
    assert ns.minimize(ns.sum_squares(A @ x - 1) + SPARSITY, NEAR, max_nfev=most).nfev <= most
