"""The method of multipliers with nothing to fall back on, against Clarabel, HiGHS and formulas."""

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from sklearn.svm import SVC

import nsopt as ns
from nsopt.dc.primitives import LambdaMax, Semidefinite
from nsopt.solvers import Context, Monitor, run_stage
from nsopt.solvers.certificates import Evidence
from nsopt.solvers.methods.dca import DCASteps
from nsopt.solvers.subsolvers import Conic, Solution, WithMultipliers
from nsopt.solvers.subsolvers.multipliers import _hessian, _system
from nsopt.solvers.subsolvers.multipliers._barrier import Barrier
from nsopt.solvers.subsolvers.multipliers._spectral import SymmetricHessian
from nsopt.solvers.subsolvers.multipliers._terms import Interval

CONIC = ns.DCA(subsolver="conic")
rng = np.random.default_rng(0)
X, y, w, b = rng.normal(size=(60, 18)), rng.normal(size=60), ns.Variable(18), ns.Variable()
GROUPS, r, SIGN = rng.integers(0, 12, 60), X @ w + b - y, np.sign(y)
hinge, W = ns.sum(ns.pos(1 - SIGN * (X @ w + b))), w.reshape(6, 3)


def alone(f, x0=None, proximal=0.0, **limits):
    problem = ns.Problem(f, x0, **limits)
    problem = problem.with_start(problem.project(problem.start))
    return run_stage(DCASteps((WithMultipliers(),), proximal=proximal), Context(problem, Monitor()))


CONVEX = [
    hinge + ns.sum_squares(r) / 10,
    hinge + 2 * sum(ns.norm(w[i : i + 3]) for i in range(0, 18, 3)),
    ns.sum_squares(w) + ns.sum(ns.pos(1 - SIGN * (X @ w + b) + ns.norm(w) / 10)),
    ns.norm(r) + ns.norm(w, 1) + ns.norm(ns.diff(w), 1),
    ns.norm(r, np.inf) + ns.sum(ns.maximum(w, 0.1)),
    ns.sum_largest(abs(r), 7) + ns.sum(ns.norm(W, axis=1)),
    ns.sum(ns.log_sum_exp(r, groups=GROUPS)) + ns.sum(ns.logistic(-r)) + ns.norm(w, 1),
    ns.sum(ns.huber(r)) + ns.sum_squares(ns.pos(ns.max(r, groups=GROUPS))),
    ns.norm(ns.pos(r)) + ns.norm(w - 1, 1) + abs(b),
    ns.norm(w, 1) + abs(b) - ns.sum(ns.log(4 + r)) + ns.sum(ns.exp(r / 5)),
    ns.lambda_max(w[:16].reshape(4, 4) - 1) + ns.sum_squares(r) / 20,
    b + ns.sum(ns.pos(ns.squared_distances(X, w) - b)) / 9,
    ns.norm(scipy.sparse.csr_array(X * (X > 1)) @ w - y, 1) + ns.sum(abs(w) ** 1.5),
]


@pytest.mark.parametrize("f", CONVEX, ids=range(len(CONVEX)))
@pytest.mark.parametrize(
    "limits", [{}, {"constraints": [w <= 0.1, ns.sum(w) == -1, X[0] @ w >= 0]}]
)
def test_it_proves_what_the_cone_program_finds(f, limits):
    result, expected = alone(f, **limits), ns.minimize(f, method=CONIC, **limits)
    assert result.status == "optimal" and result.violation < 1e-9
    assert result.fun == pytest.approx(expected.fun, rel=1e-6)
    assert result.bound <= expected.fun + 1e-9 * abs(expected.fun)


@pytest.mark.parametrize("seed", range(4))
def test_a_wide_linear_program_in_any_units_has_highs_value_and_zeros(seed):
    rng, (m, n) = np.random.default_rng(seed), (25, 120)
    A, target, v = rng.normal(size=(m, n)), rng.normal(size=m), ns.Variable(n)
    rows = np.c_[A, -A, np.eye(m), -np.eye(m)]
    expected = scipy.optimize.linprog(np.repeat([5, 1], [2 * n, 2 * m]), A_eq=rows, b_eq=target)
    units, scale = 10 ** rng.uniform(-4, 4, n), 10.0 ** rng.integers(-6, 7)
    result = alone(scale * (ns.norm((A * units) @ v - target, 1) + 5 * units @ abs(v)))
    assert result.status == "optimal" and result.fun == pytest.approx(scale * expected.fun)
    np.testing.assert_array_equal(result.x != 0, expected.x[:n] != expected.x[n : 2 * n])


@pytest.mark.parametrize("proximal", [0.0, 0.5])
def test_it_minimises_the_majorants_of_nested_and_of_outer_subtracted_terms(proximal):
    best = ns.max(X @ w + b, groups=GROUPS)
    f = ns.sum(ns.pos(1 - best)) + hinge + ns.sum(ns.minimum(1, 4 * ns.norm(W, axis=1)))
    result = alone(f, proximal=proximal)
    assert result.success and (np.diff(result.history.fun) <= 0).all()
    again = ns.minimize(f, result.x, method=CONIC, max_iter=1)
    assert again.fun == pytest.approx(result.fun, rel=1e-5)


@pytest.mark.parametrize(
    "constraints",
    [
        [ns.norm(w, 1) <= 1],
        [ns.sum_squares(w) <= 0.2, w >= -0.1, ns.sum(w) == 0],
        [ns.norm(W, axis=1) <= 0.2 + b / 10],
        [ns.lambda_min(w[:9].reshape(3, 3)) >= 0, ns.sum(ns.exp(w)) <= 19],
    ],
)
def test_convex_constraints_are_terms_too(constraints):
    result = ns.minimize(hinge, constraints=constraints)
    assert (result.status, result.subsolver) == ("optimal", "multipliers")
    expected = ns.minimize(hinge, constraints=constraints, method=CONIC)
    assert result.violation < 1e-6 and result.fun == pytest.approx(expected.fun, rel=1e-6)


def test_constraints_that_conflict_and_a_ray_go_to_the_stages_that_can_prove_them():
    assert (
        ns.minimize(hinge, constraints=[ns.norm(w) <= 1, ns.norm(w - 1) <= 1]).status
        == "infeasible"
    )
    assert ns.minimize(b + ns.norm(w, 1), constraints=[ns.norm(w) <= 1]).status == "unbounded"


def test_a_large_sparse_system_goes_to_conjugate_gradients():
    rng, v = np.random.default_rng(1), ns.Variable(3000)
    A = scipy.sparse.random_array((3000, 3000), density=0.002, random_state=rng, format="csr")
    target = rng.normal(size=3000)
    result = alone(ns.norm(A @ v - target) + ns.sum_squares(v) / 100)
    # At the minimum v is the ridge solution whose weight is the residual's length over 50.
    weight = np.linalg.norm(A @ result.x - target) / 50
    expected = scipy.sparse.linalg.lsqr(A, target, np.sqrt(weight), atol=1e-12, btol=1e-12)[0]
    assert result.status == "optimal"
    np.testing.assert_allclose(result.x, expected, atol=1e-3)


def test_a_hidden_slope_proves_nothing():
    A = np.c_[X[:, :16], np.ones(60), np.arange(60.0)]
    target = A[:, -1] + y
    least = np.sqrt(np.linalg.lstsq(A, target)[1][0])
    A[:, -1] += 1.7e9
    result = alone(ns.norm(A @ w - target))
    assert result.bound <= least * (1 + 1e-6)
    assert not result.success or result.fun == pytest.approx(least, rel=1e-5)


@pytest.mark.parametrize("n", [6, 30])
def test_spectral_terms_need_no_hessian_matrix(n):
    rng, Z = np.random.default_rng(n), ns.Variable((n, n + 2))
    M = rng.normal(size=Z.shape)
    left, values, right = np.linalg.svd(M, full_matrices=False)
    result = alone(ns.sum_squares(Z - M) / 2 + 2 * ns.norm(Z, "nuc"))
    assert result.status == "optimal"
    np.testing.assert_allclose(
        result.x.reshape(Z.shape), left * np.maximum(values - 2, 0) @ right, atol=1e-3
    )


def test_an_entropy_balances_a_table_as_sinkhorns_scaling_does():
    rng, P = np.random.default_rng(0), ns.Variable((12, 9), nonneg=True)
    table = np.exp(-(cost := rng.uniform(0, 3, P.shape)))
    for _ in range(200):
        table /= table.sum(axis=1, keepdims=True) * 12
        table /= table.sum(axis=0) * 9
    margins = [ns.sum(P, axis=1) == 1 / 12, ns.sum(P, axis=0) == 1 / 9]
    result = ns.minimize(
        ns.sum(cost * P - ns.entr(P)), constraints=margins, method=ns.DCA(subsolver="multipliers")
    )
    assert (result.status, result.subsolver) == ("optimal", "multipliers")
    np.testing.assert_allclose(result[P], table, atol=1e-5)


@pytest.mark.parametrize("name", ["multipliers", "composite"])
def test_the_classical_majorant_keeps_its_structure(name):
    f = ns.sum_squares(r) / 20 + ns.norm(w, 1) - ns.sum_largest(abs(w), 4)
    result, slow = (
        ns.minimize(f, method=ns.DCA(majorant="classical", subsolver=each))
        for each in (name, "bundle")
    )
    assert result.subsolver == name and result.fun == pytest.approx(slow.fun, rel=1e-5)


def test_some_rows_of_the_scores_are_read_where_they_are():
    chosen = np.r_[50:10:-1, 3, 3]
    result = alone(ns.sum(abs(r[chosen])) + ns.sum_squares(w))
    copied = ns.sum(abs(X[chosen] @ w + b - y[chosen])) + ns.sum_squares(w)
    assert result.fun == pytest.approx(ns.minimize(copied, method=CONIC).fun, rel=1e-6)


def test_coordinate_descent_hands_a_tall_problem_over_once_it_crawls():
    rng, v = np.random.default_rng(0), ns.Variable(36)
    A = rng.normal(size=(6000, 36)) * np.arange(1, 37) ** 2
    sign = np.sign(A[:, 0] + rng.normal(size=6000))
    f = ns.sum_squares(v) / 2 + 100 * ns.sum(ns.pos(1 - sign * (A @ v)))
    result = ns.minimize(f)
    assert (result.status, result.subsolver) == ("optimal", "piecewise+multipliers")
    assert result.fun == pytest.approx(ns.minimize(f, method=CONIC).fun, rel=1e-6)


def newton_steps(monkeypatch):
    steps, begin = [], _system.System.factorised
    monkeypatch.setattr(_system.System, "factorised", lambda *a: steps.append(1) or begin(*a))
    return steps


def test_many_bounds_take_few_steps_and_are_met_exactly(monkeypatch):
    """This is the dual of an SVM. Without a barrier it takes hundreds of steps."""
    rng, a, steps = np.random.default_rng(1), ns.Variable(1000), newton_steps(monkeypatch)
    A = rng.normal(size=(1000, 15))
    sign = np.sign(A[:, 0] + rng.normal(size=1000))
    f = ns.sum_squares((A.T * sign) @ a) / 2 - ns.sum(a)
    result = alone(f, bounds=[(0, 1)] * 1000, constraints=[sign @ a == 0])
    peer = SVC(kernel="linear", tol=1e-9).fit(A, sign)
    least = (peer.coef_**2).sum() / 2 - np.abs(peer.dual_coef_).sum()
    assert result.status == "optimal" and result.fun == pytest.approx(least, rel=1e-6)
    assert np.array_equal(np.flatnonzero(result.x), np.sort(peer.support_)) and len(steps) < 90


@pytest.mark.parametrize("is_equality", [True, False])
def test_zeros_are_exact_under_linear_constraints(is_equality):
    rng, v = np.random.default_rng(0), ns.Variable(120)
    A, planted = rng.normal(size=(50, 120)), np.r_[np.arange(1.0, 6), np.zeros(115)]
    excess = A @ (v - planted)
    result = alone(ns.norm(v, 1), constraints=[excess == 0 if is_equality else abs(excess) <= 0.5])
    rows, room = np.block([[A, -A], [-A, A]]), 0.5 * (not is_equality)
    peer = scipy.optimize.linprog(np.ones(240), rows, np.r_[A @ planted, -A @ planted] + room)
    assert result.status == "optimal" and result.fun == pytest.approx(peer.fun, rel=1e-6)
    assert np.array_equal(result.x != 0, np.abs(peer.x[:120] - peer.x[120:]) > 1e-9)


@pytest.mark.parametrize("ends", [(0.0, 1.0), (-1.0, 1.0), (0.0, np.inf)])
def test_a_barrier_keeps_the_slopes_within_their_ends_and_knows_their_derivative(ends):
    barrier = Barrier(Interval(*ends), 0.01, np.ones(7), None)
    v = np.array([-3, -1, -0.1, 0, 0.4, 1, 5])
    assert (ends[0] < barrier.slopes(v)).all() and (barrier.slopes(v) < ends[1]).all()
    change = (barrier.slopes(v + 1e-6) - barrier.slopes(v - 1e-6)) / 2e-6
    np.testing.assert_allclose(barrier.bend(v), change, rtol=1e-5)


@pytest.mark.parametrize("shift", [-9, -1.5, 0, 1.5, 9])
@pytest.mark.parametrize("layout", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("primitive", [Semidefinite(), LambdaMax()], ids=["cone", "largest"])
def test_the_rows_of_a_spectrum_give_the_derivative_of_its_projection(primitive, layout, shift):
    rng, segments, (i, j) = np.random.default_rng(0), np.array([0, 36]), np.triu_indices(6)
    symmetric = np.zeros((36, 21))
    symmetric[6 * i + j, np.arange(21)] = symmetric[6 * j + i, np.arange(21)] = 1
    v = np.ravel(rng.normal(size=(6, 6)) + shift * np.eye(6)) / (1 + 3 * abs(shift))
    [bend] = primitive.projection_bend(v, primitive.project(v, segments), segments).spectra
    for J in (symmetric, rng.normal(size=(36, 21))):
        sides = [[primitive.project(v + h * d, segments) for d in J.T] for h in (1e-7, -1e-7)]
        hessian = SymmetricHessian(layout(J), bend, 2.0)
        found = sum((s * R.T @ R for R, s in hessian.blocks()), hessian.diagonal * np.eye(21))
        np.testing.assert_allclose(found, np.subtract(*sides) @ J / 1e-7, atol=1e-5)


def test_a_tall_hessian_is_the_same_in_parts(monkeypatch):
    whole = alone(CONVEX[0])
    monkeypatch.setattr(_hessian, "_HELD", 100)
    np.testing.assert_allclose(alone(CONVEX[0]).x, whole.x, atol=1e-8)


def sparse_and_wide():
    rng, v = np.random.default_rng(0), ns.Variable(1500)
    A = scipy.sparse.random_array((400, 1500), density=0.015, format="csr", random_state=rng)
    return A, np.sign(A @ rng.normal(size=1500)), v


def test_sparse_rows_give_the_minimum_of_a_wide_linear_program():
    A, sign, v = sparse_and_wide()
    result = alone(ns.sum(ns.pos(1 - sign * (A @ v))) + ns.norm(v, 1) / 2)
    margins = A * sign[:, None]
    rows = -scipy.sparse.hstack([margins, -margins, scipy.sparse.eye_array(400)])
    peer = scipy.optimize.linprog(np.r_[np.full(3000, 0.5), np.ones(400)], rows, -np.ones(400))
    assert result.status == "optimal" and result.fun == pytest.approx(peer.fun, rel=1e-6)


def test_a_method_that_has_spent_its_work_hands_over():
    stage = DCASteps((WithMultipliers(most_work=1.0), Conic()))
    result = run_stage(stage, Context(ns.Problem(CONVEX[1]), Monitor()))
    assert (result.status, result.subsolver) == ("optimal", "multipliers+conic")
    assert result.fun == pytest.approx(alone(CONVEX[1]).fun, rel=1e-6)


def test_a_method_that_hands_over_keeps_its_progress():
    class Stopping(Conic):
        def open(self, context):
            workspace = super().open(context)
            workspace.minimise = lambda at, goal: Solution(at.x, np.inf, Evidence())
            return workspace

    stage = DCASteps((WithMultipliers(most_work=3e3), Stopping()))
    result = run_stage(stage, Context(ns.Problem(CONVEX[1]), Monitor(max_iter=1)))
    assert "conic" in result.subsolver and result.fun < 0.95 * result.history.fun[0]


@pytest.mark.parametrize("seed", range(4))
def test_a_far_start_leaves_no_rounding_error_in_the_bound_under_constraints(seed):
    rng, v = np.random.default_rng(seed), ns.Variable(60)
    A = rng.normal(size=(120, 60))
    target = A @ rng.normal(size=60) + 1e-4 * rng.normal(size=120)
    slack = [ns.norm(v, 1) <= 1000, ns.norm(v) <= 200, ns.sum(v) <= 1000]
    result = ns.minimize(ns.sum_squares(A @ v - target), np.full(60, 10), constraints=slack)
    assert (result.status, result.subsolver) == ("optimal", "multipliers")
    assert result.bound <= np.linalg.lstsq(A, target)[1][0] * (1 + 1e-10) and result.gap > 0


def test_a_start_where_all_terms_cancel_to_rounding_error_has_sound_units():
    A, a = np.sign(X[:, :1] + X[:, 1:2]) * np.c_[X, -X], ns.Variable(36, nonneg=True)
    f, simplex = ns.mean(ns.pos(b - A @ a)) / 0.6 - b, [ns.sum(a) == 1]
    result = alone(f, constraints=simplex)
    assert result.status == "optimal" and result.nit == 1
    assert result.fun == pytest.approx(ns.minimize(f, method=CONIC, constraints=simplex).fun)
