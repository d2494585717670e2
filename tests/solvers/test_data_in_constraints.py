"""DC constraints beside many rows of data, against brute force and SLSQP."""

import itertools

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from scipy.special import expit

import nsopt as ns

rng = np.random.default_rng(0)
X, TRUTH = rng.normal(size=(3000, 20)), np.r_[3.0, -2, 1.5, np.zeros(17)]
Y = X @ TRUTH + rng.normal(size=3000)
SIGN, ONES, w = np.sign(Y), np.ones((1, 20)), ns.Variable(20)
LOSS = ns.mean(ns.logistic(-SIGN * (X @ w)))


def test_a_limit_on_the_support_finds_the_best_subset():
    few = ns.norm(w, 1) <= ns.sum_largest(abs(w), 3)
    result = ns.minimize(ns.sum_squares(X @ w - Y), constraints=[few])
    gram, pull = X.T @ X, Y @ X
    subsets = map(list, itertools.combinations(range(20), 3))
    gain = max(pull[j] @ np.linalg.solve(gram[np.ix_(j, j)], pull[j]) for j in subsets)
    assert result.success and result.subsolver == "composite" and np.count_nonzero(result.x) == 3
    assert result.fun == pytest.approx(Y @ Y - gain, rel=1e-7)


@pytest.mark.parametrize("budget", [1.0, 2.5, 100.0])
def test_slsqp_gains_nothing_under_a_concave_budget(budget):
    result = ns.minimize(LOSS, constraints=[ns.sum(ns.log1p(abs(w))) <= budget])
    signs = np.where(result.x < 0, -1, 1)
    polished = scipy.optimize.minimize(
        lambda v: np.logaddexp(0, -SIGN * (X @ (signs * v))).mean(),
        abs(result.x),
        bounds=[(0, None)] * 20,
        constraints={"type": "ineq", "fun": lambda v: budget - np.log1p(v).sum()},
        tol=1e-9,
    )
    assert (result.status, result.subsolver) == ("stationary", "composite")
    assert np.log1p(abs(result.x)).sum() <= budget + 1e-6
    assert result.fun == pytest.approx(polished.fun, rel=1e-5)


def test_a_two_sided_limit_on_a_smooth_function_is_two_smooth_constraints():
    contrast = np.sign(X[:, 0]) / 1500
    result = ns.minimize(LOSS, constraints=[abs(contrast @ expit(X @ w)) <= 0.1])
    peer = scipy.optimize.minimize(
        lambda v: np.logaddexp(0, -SIGN * (X @ v)).mean(),
        np.zeros(20),
        constraints={"type": "ineq", "fun": lambda v: 0.1 - contrast @ expit(X @ v)},
        tol=1e-9,
    )
    assert result.success and result.subsolver == "augmented Lagrangian"
    assert result.fun == pytest.approx(peer.fun, rel=1e-5)


def test_a_kinked_constraint_on_many_rows_needs_no_cone_program():
    """The rival shifts the unconstrained model's threshold until the limit holds."""
    b, free = ns.Variable(), X @ ns.minimize(LOSS).x
    t = X @ w + b
    rate = ns.mean(ns.pos(1 + t[SIGN < 0]) - ns.pos(t[SIGN < 0]))
    result = ns.minimize(ns.mean(ns.logistic(-SIGN * t)), constraints=[rate <= 0.05], tol=1e-5)

    def excess(scores):
        return np.clip(1 + scores[SIGN < 0], 0, 1).mean() - 0.05

    shift = scipy.optimize.brentq(lambda shift: excess(free + shift), -20, 0)
    assert result.success and "conic" not in result.subsolver
    assert excess(X @ result[w] + result[b]) <= 1e-6
    assert result.fun <= np.logaddexp(0, -SIGN * (free + shift)).mean()


def test_a_ramp_loss_in_a_ball_rests_where_its_majorant_does():
    margins = SIGN * (X @ w)
    f = ns.mean(ns.pos(1 - margins) - ns.pos(-margins))
    result = ns.minimize(f, constraints=[ns.norm(w, 1) <= 2])
    A = SIGN[:, None] * X
    pull = A[A @ result.x < 0].sum(axis=0)
    rows = scipy.sparse.block_array([[-A, A, -scipy.sparse.eye_array(3000)], [ONES, ONES, None]])
    least = scipy.optimize.linprog(
        np.r_[pull, -pull, np.ones(3000)], rows, np.r_[-np.ones(3000), 2]
    )
    assert (result.status, result.subsolver) == ("stationary", "multipliers")
    assert result.violation <= 1e-6 and result.fun == pytest.approx(least.fun / 3000, rel=1e-6)


@pytest.mark.parametrize("unit", [1e-4, 1e-2, 1e3])
def test_the_support_does_not_depend_on_the_units(unit):
    few = ns.norm(w, 1) <= ns.sum_largest(abs(w), 3)
    result = ns.minimize(ns.sum_squares(X @ w - unit * Y), constraints=[few])
    least = np.linalg.lstsq(X[:, :3], Y)[1][0]
    assert result.success and result.fun == pytest.approx(unit**2 * least, rel=1e-6)


@pytest.mark.parametrize("weight", [0, 30])
def test_a_limit_returns_the_progress_made_inside_a_ball(weight):
    f = ns.sum(abs(X @ w - Y)) + weight * ns.sum(ns.capped_l1(w, 0.5))
    ball = [ns.norm(X[:15] @ w) <= 3]
    end, early = (ns.minimize(f, constraints=ball, max_iter=most) for most in (100, 3))
    assert (early.status, early.subsolver) == ("max_iter", "multipliers")
    assert np.linalg.norm(X[:15] @ early.x) <= 3 + 1e-6 and early.fun < (abs(Y).sum() + end.fun) / 2


@pytest.mark.parametrize("rows", [100, 3000])
def test_no_success_rests_on_a_maximum_along_one_variable(rows):
    z, f, ball = ns.Variable(), 20 * ns.sum(abs(X[:rows] @ w - Y[:rows])), [ns.norm(w) <= 1]
    least = ns.minimize(f, constraints=ball).fun
    assert ns.minimize(f + z**4 - z**2, constraints=ball).fun <= least - 0.24
    for falling in -abs(z), -(z**2):
        assert not ns.minimize(f + falling, constraints=ball, max_nfev=300).success


def test_a_capped_budget_is_met_although_large_entries_feel_no_multiplier():
    y = X[:, :8] @ np.arange(1.0, 9)
    budget = ns.sum(ns.capped_l1(w, 0.2)) <= 1
    result = ns.minimize(ns.sum_squares(X @ w - y), constraints=[budget], max_nfev=2000)
    four = np.linalg.lstsq(X[:, 4:8], y)[1][0]
    assert np.minimum(abs(result.x), 0.2).sum() <= 1 + 1e-6 and result.fun <= four


@pytest.mark.parametrize("start", [0.0, 0.3], ids=["inside", "outside"])
@pytest.mark.parametrize("limit", [{"max_iter": 1}, {"max_nfev": 3}, {"callback": lambda _: True}])
def test_a_limit_before_any_descent_has_met_the_budget_keeps_the_progress(start, limit):
    budget = ns.sum(ns.mcp(w, 1, 3)) <= 1
    problem = ns.Problem(ns.sum_squares(X @ w - Y), np.full(20, start), constraints=[budget])
    assert "search for the multiplier" in str(ns.explain(problem))
    result = ns.minimize(problem, **limit)
    sizes = np.minimum(abs(result.x), 3)
    assert not result.success and np.sum(sizes - sizes**2 / 6) <= 1 + 1e-8
    assert result.fun == pytest.approx(np.sum((X @ result.x - Y) ** 2)) and result.fun < 0.9 * Y @ Y
