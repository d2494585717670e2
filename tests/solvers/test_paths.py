"""Parameters in a Problem, paths, and a Result as a warm start."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.sparse import csr_array
from sklearn.linear_model import lasso_path
from sklearn.svm import SVC

import nsopt as ns
from nsopt.dc.tape import Compiled
from nsopt.solvers.subsolvers.composite._gradient import Gradient
from nsopt.solvers.subsolvers.composite._point import Point
from nsopt.solvers.subsolvers.multipliers._system import System

rng = np.random.default_rng(0)
X, w = rng.normal(size=(60, 150)), ns.Variable(150)
y = X[:, :4] @ [3, -2, 1, 1] + rng.normal(size=60)


def test_a_path_of_weights_is_scikit_learns():
    alpha = ns.Parameter(nonneg=True)
    alphas, expected, _ = lasso_path(
        X, y, alphas=np.geomspace(4, 0.05, 12), tol=1e-12, max_iter=10**5
    )
    f = ns.sum_squares(X @ w - y) / 120 + alpha * ns.norm(w, 1)
    results = ns.path(f, alpha, alphas)
    assert {r.status for r in results} == {"optimal"} and alpha.value is None
    np.testing.assert_allclose([r[w] for r in results], expected.T, atol=1e-4)
    assert [r[f] for r in results] == pytest.approx([r.fun for r in results])


def test_a_path_of_costs_is_libsvms():
    C, v, b, sign = ns.Parameter(nonneg=True), ns.Variable(8), ns.Variable(), np.sign(y)
    f = ns.sum_squares(v) / 2 + C * ns.sum(ns.pos(1 - sign * (X[:, :8] @ v + b)))
    costs = [0.01, 0.1, 10, 1]
    for cost, result in zip(costs, ns.path(f, C, costs), strict=True):
        expected = SVC(kernel="linear", C=cost, tol=1e-8).fit(X[:, :8], sign).coef_[0]
        np.testing.assert_allclose(result[v], expected, atol=1e-3)


def test_a_problem_follows_its_parameters_wherever_they_stand():
    x = ns.Variable(2)
    target, limit, weight = ns.Parameter(2), ns.Parameter(), ns.Parameter()
    problem = ns.Problem(
        ns.sum_squares(x - target) + weight * abs(x[0]), constraints=[x[1] <= limit]
    )
    for _ in range(6):
        target.value, limit.value, weight.value = 2 + rng.random(2), 3 * rng.random(), rng.normal()
        expected = [target.value[0] - weight.value / 2, min(target.value[1], limit.value)]
        np.testing.assert_allclose(ns.minimize(problem, [1, 0]).x, expected, atol=1e-4)
        assert problem.function(target.value) == pytest.approx(weight.value * target.value[0])
        assert problem.violation([0, 5]) == pytest.approx(5 - limit.value)
    copied = pickle.loads(pickle.dumps(problem))
    assert ns.minimize(copied, [1, 0], n_starts=2).fun == pytest.approx(ns.minimize(problem).fun)


def test_a_problem_records_its_tape_once(monkeypatch):
    problem = ns.Problem(ns.sum_squares(X @ w - y) + ns.sum(ns.mcp(w, 20, 3)))
    first = ns.minimize(problem)
    monkeypatch.setattr(Compiled, "of", None)
    again = ns.minimize(problem)
    assert np.array_equal(again.x, first.x) and again.nfev == first.nfev
    assert ns.minimize(problem, np.ones(150)).success


def hinges(weight):
    return ns.sum_squares(w) / 2 + weight * ns.sum(ns.pos(1 - np.sign(y) * (X @ w)))


WEIGHTED = {
    "lasso": lambda weight: ns.sum_squares(X @ w - y) / 120 + weight * ns.norm(w, 1),
    "mcp": lambda weight: ns.sum_squares(X @ w - y) / 120 + weight * ns.sum(ns.mcp(w, 1, 30)),
    "svm": hinges,
    "cones": lambda weight: ns.norm(X @ w - y) / 9 + weight * (ns.norm(w, 1) + 1),
}


def counting(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: calls.append(1) or original(*a, **k))
    return calls


@pytest.mark.parametrize("model", WEIGHTED)
def test_a_path_of_weights_records_one_tape(model, monkeypatch):
    weight, values = ns.Parameter(nonneg=True), [0.6, 0.5, 0.4, 0.3]
    method = ns.DCA(subsolver="conic") if model == "cones" else "auto"
    expected = [ns.minimize(WEIGHTED[model](value), method=method).fun for value in values]
    recorded = counting(monkeypatch, Compiled, "of")
    results = ns.path(WEIGHTED[model](weight), weight, values, method=method)
    assert len(recorded) == 1 and all(result.success for result in results)
    assert [result.fun for result in results] == pytest.approx(expected, rel=1e-6)


def test_a_weight_may_vanish_or_change_its_sign():
    x, weight, values = ns.Variable(3), ns.Parameter(), np.array([1, 0, -1, -2, 0.5, 0, 1])
    results = ns.path(ns.sum_squares(x - 2) + weight * (ns.norm(x, 1) + 1), weight, values)
    np.testing.assert_allclose([r.x[0] for r in results], 2 - values / 2, atol=1e-4)
    np.testing.assert_allclose([r.fun for r in results], 7 * values - 0.75 * values**2, atol=1e-6)


def test_a_change_within_the_penalty_keeps_the_columns_of_the_data(monkeypatch):
    lam, values = ns.Parameter(nonneg=True), [0.9, 0.7, 0.5]
    loss = ns.sum_squares(X @ w - y) / 120
    expected = [ns.minimize(loss + ns.sum(ns.mcp(w, value, 30))).fun for value in values]
    made = counting(monkeypatch, Point, "__init__")
    results = ns.path(loss + ns.sum(ns.mcp(w, lam, 30)), lam, values)
    assert len(made) == 1 and [r.fun for r in results] == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("width, kind", [(1, np.asarray), (4, np.asarray), (1, csr_array)])
@pytest.mark.parametrize("is_logistic", [False, True])
def test_a_wide_path_skips_passes_and_misses_no_variable(width, kind, is_logistic, monkeypatch):
    rng, v, b = np.random.default_rng(1), ns.Variable(4000), ns.Variable()
    A, alpha = rng.normal(size=(300, 4000)) * rng.uniform(0.5, 1, 4000), ns.Parameter(nonneg=True)
    target = A[:, :8] @ rng.normal(size=8) + rng.normal(size=300)
    sign, t = np.sign(target), kind(A) @ v + b
    loss = ns.sum(ns.logistic(-sign * t)) if is_logistic else ns.sum_squares(t - target) / 2
    penalty = ns.norm(v, 1) if width == 1 else ns.sum(ns.norm(v.reshape(-1, width), axis=1))
    alphas = np.geomspace(1, 0.4, 20) * np.abs((sign / 2 if is_logistic else target) @ A).max()
    passes = counting(monkeypatch, Gradient, "_read_all")
    for value, result in zip(alphas, ns.path(loss + alpha * penalty, alpha, alphas), strict=True):
        pull = -sign / (1 + np.exp(sign * result[t])) if is_logistic else result[t] - target
        slopes = np.linalg.norm((pull @ A).reshape(-1, width), axis=1)
        assert result.status == "optimal" and slopes.max() <= value * (1 + 1e-4)
    assert len(passes) < len(alphas)


@pytest.mark.parametrize("loss", [ns.sum_squares, lambda r: ns.norm(r, 1), ns.norm])
def test_a_result_is_a_start_that_can_be_used_again(loss):
    problem = ns.Problem(loss(X @ w - y) + 3 * ns.norm(w, 1) + ns.sum_squares(w))
    rough = ns.minimize(problem, tol=1e-2)
    first, second = (ns.minimize(problem, rough) for _ in range(2))
    assert first.history.fun[0] == pytest.approx(rough.fun) and first.success
    assert first.fun == pytest.approx(ns.minimize(problem).fun, rel=1e-6)
    np.testing.assert_allclose(first.x, second.x, atol=1e-9)
    # Its multipliers do no harm to another problem in the same variables.
    other = ns.sum(ns.pos(X[:9] @ w + 1)) + ns.sum_squares(w - 1)
    assert ns.minimize(other, first).fun == pytest.approx(ns.minimize(other).fun, rel=1e-6)


def test_bad_input_is_refused_by_name_before_any_work():
    weight, other = ns.Parameter(nonneg=True, name="weight"), ns.Parameter(name="other")
    f = ns.sum_squares(w - 1) + weight * ns.norm(w, 1)
    with pytest.raises(ValueError, match="weight has no value"):
        ns.minimize(f)
    with pytest.raises(ValueError, match="weight, which is nonneg"):
        ns.path(f, weight, [1, -1], callback=pytest.fail)
    with pytest.raises(ValueError, match="depends on other"):
        ns.path(f, other, [1])
    with pytest.raises(TypeError, match="must be a Parameter"):
        ns.path(f, w, [1])
    assert weight.value is None and ns.path(f, weight, []) == []


def test_results_keep_their_values_in_threads_and_through_pickling():
    x, weight = ns.Variable(), ns.Parameter(value=7.0)
    f, limit = (x - 3) ** 2 + weight * abs(x), x <= weight / 10
    results = ns.path(f, weight, np.linspace(0.5, 2, 8), constraints=[limit])
    with ThreadPoolExecutor(4) as threads:
        values, duals = zip(*threads.map(lambda r: (r[f], r.dual(limit)), results), strict=True)
    assert values == pytest.approx([r.fun for r in results]) and weight.value == 7
    assert duals == pytest.approx(6 - 1.2 * np.linspace(0.5, 2, 8), abs=1e-6)
    assert pickle.loads(pickle.dumps(results[0]))[f] == pytest.approx(results[0].fun)


def test_a_result_starts_each_variable_at_its_own_value():
    u, v, z = ns.Variable(2), ns.Variable(2), ns.Variable(3)
    first = ns.minimize(ns.sum_squares(u - 1) + ns.sum_squares(v - 2))
    start = ns.minimize(ns.sum_squares(v) + ns.sum_squares(z), first, max_iter=0)
    np.testing.assert_allclose(start.x, [2, 2, 0, 0, 0])


def test_a_weight_of_0_on_a_logarithm_keeps_only_its_domain():
    x, weight = ns.Variable(6), ns.Parameter(nonneg=True)
    f = ns.norm(X[:12, :6] @ x - y[:12]) - weight * ns.sum(ns.log(x))
    result = ns.path(f, weight, [1, 0])[1]
    assert result.success and result.fun == pytest.approx(nnls(X[:12, :6], y[:12])[1])


@pytest.mark.parametrize("loss", [ns.norm, ns.sum_squares, lambda r: ns.norm(r, 1)])
def test_a_start_that_fits_exactly_but_for_rounding_ends_the_run(loss):
    result = ns.minimize(loss(X @ w - y), np.linalg.lstsq(X, y)[0])
    assert result.success and result.bound == 0 and result.nit == 0


def test_the_multipliers_stay_warm(monkeypatch):
    steps, factorised = [], System.factorised
    monkeypatch.setattr(System, "factorised", lambda *given: steps.append(1) or factorised(*given))
    problem = ns.Problem(ns.norm(X @ w - y, 1), constraints=[ns.norm(w, 1) <= 2])
    cold, before = ns.minimize(problem), len(steps)
    assert ns.minimize(problem, cold).fun == pytest.approx(cold.fun) and len(steps) < 1.3 * before


def test_ctrl_c_keeps_the_finished_part_of_a_path():
    x, weight = ns.Variable(), ns.Parameter(nonneg=True)

    def interrupt(progress):
        if weight.value == 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        ns.path((x - 1) ** 2 + weight * abs(x), weight, [3, 1, 0], callback=interrupt)
    assert [result[x] for result in caught.value.results] == pytest.approx([0, 0.5])
    assert caught.value.result.status == "stopped" and weight.value is None
