"""The composite subsolver alone, against scikit-learn, SciPy and its conditions of optimality."""

import numpy as np
import pytest
import scipy.optimize
import scipy.sparse
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer

import nsopt as ns
from nsopt.dc import Majoriser
from nsopt.solvers.subsolvers import Composite

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def table(seed, m=60, n=40, sparse=False):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(m, n)) + rng.normal(size=(m, 1))) * (
        rng.random((m, n)) < 0.6 - sparse / 2
    )
    y = X[:, :4] @ [3, -2, 2, 1] + rng.normal(size=m) + 5
    return (scipy.sparse.csr_array(X) if sparse else X), y


def alone(objective, **options):
    result = ns.minimize(objective, **options)
    assert result.subsolver == "composite"
    return result


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("shape", [(60, 40), (30, 200), (400, 900)])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_an_elastic_net_has_scikit_learns_objective_and_zeros(l1_ratio, shape, sparse):
    (X, y), w, b = table(0, *shape, sparse), ns.Variable(shape[1]), ns.Variable()

    def f(w, b):
        penalty = l1_ratio * ns.norm(w, 1) + (1 - l1_ratio) / 2 * ns.sum_squares(w)
        return ns.mean((X @ w + b - y) ** 2) / 2 + 0.03 * penalty

    dense = X.toarray() if sparse else X
    peer = linear_model.ElasticNet(0.03, l1_ratio=l1_ratio, tol=1e-11, max_iter=10**5).fit(dense, y)
    result, least = alone(f(w, b)), f(peer.coef_, peer.intercept_)
    assert result.status == "optimal"
    assert result.bound <= least * (1 + 1e-14)
    assert result.fun == pytest.approx(least, rel=1e-8)
    np.testing.assert_equal(result[w] == 0, peer.coef_ == 0)


def test_l1_logistic_regression_on_raw_columns_meets_its_conditions():
    X, y = load_breast_cancer(return_X_y=True)
    w, b, sign = ns.Variable(30), ns.Variable(), 2 * y - 1
    result = alone(ns.sum(ns.logistic(-sign * (X @ w + b))) + ns.norm(w, 1))
    pull = sign / (1 + np.exp(sign * result[X @ w + b]))
    used = result[w] != 0
    assert result.status == "optimal" and 0 < used.sum() < 30
    np.testing.assert_allclose((pull @ X)[used], np.sign(result[w][used]), atol=1e-5)
    assert np.abs(pull @ X).max() <= 1 + 1e-5 and abs(pull.sum()) < 1e-8


def test_bounded_least_squares_is_scipys():
    (X, y), w = table(1), ns.Variable(40)
    peer = scipy.optimize.lsq_linear(X, y, (0, 0.7), method="bvls")
    result = alone(ns.sum_squares(X @ w - y), bounds=(0, 0.7))
    assert (result.status, result.fun) == ("optimal", pytest.approx(2 * peer.cost))
    np.testing.assert_equal(
        [result.x == 0, result.x == 0.7], [peer.active_mask < 0, peer.active_mask > 0]
    )


LOSSES = {
    "squares": lambda t, y: ns.sum_squares(t - y),
    "weighted": lambda t, y: np.abs(y) @ (t - y) ** 2,
    "huber": lambda t, y: ns.sum(ns.huber(t - y, 0.5)),
    "logistic": lambda t, y: ns.sum(ns.logistic(np.sign(5 - y) * t)),
    "squared hinge": lambda t, y: ns.sum_squares(ns.pos(1 - np.sign(y - 5) * t)),
    "poisson": lambda t, y: ns.sum(ns.exp(t) - np.abs(y) * t),
    "two parts": lambda t, y: ns.sum(abs(t - y)[::2] ** 3) + ns.sum(ns.huber(t[1::2] - y[1::2])),
}
PENALTIES = {
    "l1": lambda w: 3 * ns.norm(w, 1),
    "shifted": lambda w: np.linspace(0, 9, 12) @ abs(2 * w - 1),
    "one-sided": lambda w: 4 * ns.sum(ns.pos(w - 0.1)) + ns.sum_squares(w[:5] + 1),
    "groups": lambda w: 5 * ns.sum(ns.norm(w, groups=np.arange(12) % 5)),
    "sparse groups": lambda w: 4 * ns.norm(w[:3]) + 9 * ns.norm(w[3:9]) + ns.norm(w, 1),
    "groups and ridge": lambda w: 5 * ns.sum(ns.norm(w.reshape(4, 3), axis=1)) + ns.sum_squares(w),
}


@pytest.mark.parametrize("penalty", PENALTIES)
@pytest.mark.parametrize("loss", LOSSES)
def test_each_loss_with_each_penalty_agrees_with_the_bundle_method(loss, penalty):
    seed = len(loss) + len(penalty)
    (X, y), w, b = table(seed, n=12, sparse=seed % 2), ns.Variable(12), ns.Variable()
    f = LOSSES[loss](X @ w + b, y) + PENALTIES[penalty](w)
    result, peer = alone(f), ns.minimize(f, method="bundle")
    assert result.status == "optimal"
    assert result.bound <= peer.fun * (1 + 1e-13 * np.sign(peer.fun))
    assert result.fun == pytest.approx(peer.fun, rel=1e-6)


def test_several_outputs_share_their_rows():
    (X, y), W = table(2, n=10), ns.Variable((10, 3))
    Y = np.c_[y, -y / 2, X[:, 5]]
    peer = linear_model.MultiTaskLasso(0.5, fit_intercept=False, tol=1e-12).fit(X, Y)
    result = alone(ns.sum_squares(X @ W - Y) / 120 + 0.5 * ns.sum(ns.norm(W, axis=1)))
    np.testing.assert_allclose(result[W], peer.coef_.T, atol=1e-6)
    np.testing.assert_equal(result[W] == 0, peer.coef_.T == 0)


@pytest.mark.parametrize("n", [40, 120])
def test_mcp_ends_with_exact_zeros_where_its_conditions_hold(n):
    (X, y), w = table(3, 100, n), ns.Variable(n)
    result = alone(ns.sum_squares(X @ w - y + 5) / 200 + ns.sum(ns.mcp(w, 0.1, 3)), tol=1e-12)
    pull, used = (y - 5 - X @ result.x) @ X / 100, result.x != 0
    slope = np.maximum(0.1 - np.abs(result.x) / 3, 0)
    assert result.success and 4 <= used.sum() < n / 2
    np.testing.assert_allclose(pull[used], (slope * np.sign(result.x))[used], atol=1e-5)
    assert np.abs(pull[~used]).max() <= 0.1


def test_a_path_starts_warm(monkeypatch):
    from nsopt.solvers.subsolvers.composite._point import Point

    (X, y), w, steps = table(4, 200, 600), ns.Variable(600), []
    step = Point.step
    monkeypatch.setattr(Point, "step", lambda *given: steps.append(1) or step(*given))
    loss = ns.sum_squares(X @ w - y)
    cold, before = alone(loss + 10 * ns.norm(w, 1)), len(steps)
    assert alone(loss + 9.9 * ns.norm(w, 1), x0=cold.x).status == "optimal"
    assert len(steps) - before < before / 2


def test_what_it_accepts():
    (X, y), w = table(0, n=6), ns.Variable(6)
    loss = ns.sum_squares(X @ w - y)

    def accepts(objective, **limits):
        problem = ns.Problem(objective, **limits)
        return Composite().accepts(problem, Majoriser(problem.function).at(np.ones(6)))

    assert accepts(loss + ns.norm(w, 1) - ns.norm(w), bounds=(0, 1))
    assert accepts(ns.sum(ns.log1p((X @ w - y) ** 2)) + ns.sum(ns.scad(w, 1, 3)))
    assert not accepts(loss, constraints=ns.sum(w) == 1)
    assert not accepts(loss + ns.norm(ns.diff(w), 1))
    assert not accepts(loss + ns.norm(w, 1) + ns.norm(w - 1, 1))
    assert not accepts(loss + ns.norm(w[:4]) + ns.norm(w[2:]))
    assert not accepts(loss + ns.norm(np.arange(1, 7) * w))
    assert not accepts(loss + ns.norm(w), bounds=(0, 1))
    assert not accepts(ns.norm(X @ w - y))


@pytest.mark.parametrize("noise", [1e-2, 1e-3])
def test_more_columns_than_rows_that_are_all_nearly_one(noise):
    rng, w, b = np.random.default_rng(0), ns.Variable(60), ns.Variable()
    Z = rng.normal(size=(20, 60))
    X, y = noise * Z + rng.normal(size=(20, 1)), Z[:, :3] @ [2, -1, 1] + rng.normal(size=20) / 2
    result = alone(ns.sum_squares(X @ w + b - y) + noise * ns.norm(w, 1))
    peer = linear_model.LassoLars(noise / 40).fit(X, y)
    least = np.sum((peer.predict(X) - y) ** 2) + noise * np.abs(peer.coef_).sum()
    assert result.success and result.fun == pytest.approx(least)


def test_timestamps_that_it_cannot_resolve_go_to_the_next_subsolver():
    (X, y), w, b = table(5, 100, 10), ns.Variable(10), ns.Variable()
    near, far = (
        ns.minimize(ns.sum_squares((X + shift) @ w + b - y) + ns.norm(w, 1))
        for shift in (0, np.r_[1.7e9, 1.7e9, np.zeros(8)])
    )
    assert far.success and far.fun == pytest.approx(near.fun, rel=1e-5)


def test_a_run_that_was_handed_over_ends_with_exact_zeros_and_at_no_maximum(monkeypatch):
    monkeypatch.setattr("nsopt.solvers.subsolvers.composite._workspace._WINDOW", 8)
    X, w, q = np.random.default_rng(0).normal(size=(40, 100)), ns.Variable(100), ns.Variable()
    f = 100 * ns.sum_squares(ns.pos(1 - np.sign(X[:, :3].sum(axis=1)) * (X @ w))) + ns.norm(w, 1)
    result = ns.minimize(f)
    assert (result.status, result.subsolver) == ("optimal", "composite+conic")
    assert np.count_nonzero(result.x) <= len(X)
    for hill in q**4 - 4 * q**2, q**2 - 4 * abs(q):
        assert ns.minimize(f + hill).fun == pytest.approx(result.fun - 4, abs=1e-5)
