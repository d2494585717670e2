import cvxopt
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.svm import SVC

import nsopt as ns
from nsopt.learn import SVMClassifier
from nsopt.problems import svm


def objective(X, signs, w, b, cost):
    return w @ w / 2 + np.sum(cost * np.maximum(1 - signs * (X @ w + b), 0))


def test_the_objective_is_the_formula(make_rows):
    rng = np.random.default_rng(0)
    X, y = make_rows()
    weight = rng.uniform(0.5, 2, len(y))
    f = svm.problem(X, 2 * y - 1, C=3, weight=weight).function
    for x in rng.normal(size=(10, 5)):
        assert f(x) == pytest.approx(objective(X, 2 * y - 1, x[:4], x[4], 3 * weight))


@pytest.mark.parametrize("C", [0.01, 1, 10])
@pytest.mark.parametrize("layout", [np.asarray, sp.coo_matrix])
def test_it_matches_libsvm(make_rows, C, layout):
    X, y = make_rows(n=120, spread=2)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    fits = (
        SVMClassifier(C=C, tol=1e-9).fit(layout(X), y, weight),
        SVC(kernel="linear", C=C, tol=1e-9).fit(X, y, weight),
    )
    ours, theirs = (objective(X, 2 * y - 1, m.coef_[0], m.intercept_[0], C * weight) for m in fits)
    assert ours == pytest.approx(theirs, rel=1e-5)
    assert fits[0].result_.fun == pytest.approx(ours)
    assert fits[0].result_.status == "optimal"


@pytest.mark.parametrize("solver", ["auto", "dca", "bundle"])
def test_every_solver_matches_cvxopt(make_rows, solver):
    X, y = make_rows(spread=2)
    signs, n = 2.0 * y - 1, len(y)
    Z = signs[:, None] * X
    parts = Z @ Z.T, -np.ones(n), np.r_[np.eye(n), -np.eye(n)], np.repeat([1.0, 0], n), signs[None]
    options = {"show_progress": False, "abstol": 1e-10, "reltol": 1e-10}
    dual = cvxopt.solvers.qp(*map(cvxopt.matrix, (*parts, 0.0)), options=options)
    model = SVMClassifier(solver=solver, tol=1e-9).fit(X, y)
    assert model.result_.fun == pytest.approx(-dual["primal objective"], rel=1e-6)


@pytest.mark.parametrize(
    ("y", "message"), [([0, 1, 1], "only −1 and"), ([1, 1, 1], "one class"), ([1, -1], "one label")]
)
def test_the_problem_checks_its_labels(y, message):
    with pytest.raises(ValueError, match=message):
        svm.problem(np.eye(3), y)


@pytest.mark.parametrize("names", ["ab", "ba", "abc"])
def test_a_warm_start_is_the_last_run_and_reaches_the_same_minimum(make_rows, names, monkeypatch):
    starts, minimize = [], ns.minimize
    monkeypatch.setattr(
        ns, "minimize", lambda p, x0, **k: starts.append(x0) or minimize(p, x0, **k)
    )
    model = SVMClassifier(warm_start=True, tol=1e-9)
    for C, n, seed in [(0.1, 60, 0), (10, 60, 0), (1, 60, 1), (1, 30, 1)]:
        X, y = make_rows(n, len(names), spread=2, seed=seed)
        y = np.array([*names])[y]
        model.set_params(C=C).fit(X, y)
        assert isinstance(starts[-1], ns.Result) == (C != 0.1)
        cold = SVMClassifier(C=C, tol=1e-9).fit(X, y)
        np.testing.assert_allclose(model.coef_, cold.coef_, atol=1e-3)
