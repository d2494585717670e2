"""DCRegressor, through models as a user writes them, against scikit-learn's regressors."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from regressors import (
    BAGS,
    NEW,
    POLY,
    RBF,
    SVR,
    WEIGHT,
    BestInstance,
    KernelRidge,
    Lasso,
    LeastDeviations,
    MeanInstance,
    Ridge,
    Trimmed,
    Unweighted,
    W,
    WithoutWeights,
    X,
    Y,
    y,
)
from sklearn import kernel_ridge, linear_model, svm
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import nsopt as ns
from nsopt import study

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize(
    "model",
    [Ridge(), LeastDeviations(), SVR(), SVR(kernel="rbf", gamma=0.5), Trimmed(), WithoutWeights()],
    ids=repr,
)
def test_estimator_checks(model):
    results = check_estimator(model, on_fail=None, on_skip=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(r["status"] == "passed" for r in results) > 45


@pytest.mark.parametrize("weight", [None, WEIGHT / 2], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("model", "reference", "error"),
    [
        (Ridge(3), linear_model.Ridge(3), 1e-9),
        (KernelRidge(0.5, **RBF), kernel_ridge.KernelRidge(0.5, **RBF), 1e-8),
        (KernelRidge(**POLY), kernel_ridge.KernelRidge(**POLY), 1e-8),
        (SVR(tol=1e-9), svm.SVR(kernel="linear", tol=1e-9), 1e-4),
        (SVR(tol=1e-9, **RBF), svm.SVR(tol=1e-9, **RBF), 1e-4),
        (LeastDeviations(0, tol=1e-9), linear_model.QuantileRegressor(alpha=0), 1e-6),
    ],
)
def test_it_predicts_as_scikit_learn_does(model, reference, error, weight):
    ours, theirs = (clone(each).fit(X, y, sample_weight=weight) for each in (model, reference))
    assert_allclose(ours.predict(NEW), theirs.predict(NEW), atol=error, rtol=0)
    assert ours.score(X, y, weight) == pytest.approx(theirs.score(X, y, weight), abs=error)


def ridge_predictions(rows, weight):
    """By least squares on the rows, with those of the penalty below them."""
    design, root = np.column_stack([rows, np.ones(41)]), np.sqrt(weight)
    penalty = np.eye(rows.shape[1], rows.shape[1] + 1)
    system = np.vstack([root[:, None] * design, penalty])
    return design @ np.linalg.lstsq(system, np.r_[root * y, np.zeros(len(penalty))])[0]


@pytest.mark.parametrize(
    "rows",
    [X, X * [1e4, 1, 1e-3], np.hstack([X, X]), np.random.default_rng(1).normal(size=(41, 60))],
    ids=["plain", "badly scaled", "collinear", "wide"],
)
def test_ridge_is_its_formula(rows):
    predicted = Ridge().fit(rows, y, WEIGHT).predict(rows)
    assert_allclose(predicted, ridge_predictions(rows, WEIGHT), atol=1e-8, rtol=0)


class Smooth(Ridge):
    """No subsolver suits it, so the default method is the bundle method."""

    def objective(self, data, w, b):
        return ns.norm(self.scores(data.X, w, b) - data.y) + ns.sum_squares(w)


class Positive(Ridge):
    def variables(self, n_features):
        return {"w": ns.Variable(n_features, nonneg=True), "b": ()}

    def objective(self, data, w, b):
        return ns.sum_squares(self.scores(data.X, w, b) - data.y) + 1e-12 * ns.sum(w**1.5)


def test_a_hook_declares_a_nonnegative_variable():
    from sklearn.linear_model import LinearRegression

    expected = LinearRegression(positive=True).fit(X, y)
    assert (expected.coef_ == 0).any()
    assert_allclose(Positive(tol=1e-10).fit(X, y).predict(NEW), expected.predict(NEW), atol=1e-4)


def test_newton_steps_are_counted_and_only_automatic():
    chosen, automatic = Smooth(solver="bundle").fit(X, y), Smooth().fit(X, y)
    plain, polished = chosen.result_, automatic.result_
    assert_array_equal(plain.x, ns.minimize(chosen.problem(X, y), method="bundle", tol=1e-4).x)
    assert plain.nfev < polished.nfev <= 3 * plain.nfev + 100
    assert polished.bound <= polished.fun < plain.fun


def test_weights_are_repeated_rows():
    weighted = Ridge(**RBF).fit(X, y, WEIGHT)
    repeated = Ridge(**RBF).fit(X.repeat(WEIGHT, axis=0), y.repeat(WEIGHT))
    assert_allclose(weighted.predict(NEW), repeated.predict(NEW), atol=1e-8)


def test_an_objective_that_ignores_weights_refuses_them():
    with pytest.raises(ValueError, match=r"^sample_weight was given.*Unweighted never reads"):
        Unweighted().fit(X, y, WEIGHT)


@pytest.mark.parametrize("offset", [0, 1e6])
def test_trimming_ignores_outliers(offset):
    spoilt = y + offset + 40 * (np.arange(41) < 5)
    model = Trimmed(alpha=0, k=5, n_starts=3).fit(X, spoilt)
    clean = linear_model.LinearRegression().fit(X[5:], y[5:])
    assert_allclose(model.predict(NEW) - offset, clean.predict(NEW), atol=1e-3)


@pytest.mark.parametrize(("unit", "offset"), [(1, 1.7e9), (1e12, 0), (1e-9, 0), (1e3, -1e8)])
@pytest.mark.parametrize(
    ("model", "reference"),
    [
        (Ridge(), linear_model.Ridge()),
        (LeastDeviations(0), linear_model.QuantileRegressor(alpha=0)),
    ],
)
def test_the_units_of_y_do_not_matter(model, reference, unit, offset):
    predicted = clone(model).fit(X, unit * y + offset).predict(NEW)
    assert_allclose((predicted - offset) / unit, reference.fit(X, y).predict(NEW), atol=1e-4)


@pytest.mark.parametrize("value", [0, 5, 1e9])
@pytest.mark.parametrize("model", [Ridge(), LeastDeviations(), Ridge(**RBF)])
def test_a_constant_y(model, value):
    assert_allclose(clone(model).fit(X, np.full(41, value)).predict(NEW), value, rtol=1e-6)


@pytest.mark.parametrize(
    "given",
    [
        list,
        lambda v: v.astype(np.uint8),
        lambda v: v.astype(object),
        lambda v: [Decimal(int(each)) for each in v],
        lambda v: pd.Series(v, index=np.arange(41)[::-1], dtype="Int64"),
    ],
)
def test_y_of_any_numeric_type(given):
    counts = np.round(np.abs(y))
    expected = linear_model.Ridge().fit(X, counts).predict(NEW)
    assert_allclose(Ridge().fit(X, given(counts)).predict(NEW), expected)


def test_a_column_is_a_vector():
    with pytest.warns(DataConversionWarning):
        model = Ridge().fit(X, pd.DataFrame({"y": y}))
    assert_array_equal(model.predict(NEW), Ridge().fit(X, y).predict(NEW))
    assert model.score(X, y[:, None]) == model.score(X, y)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (None, "a regressor requires y"),
        (3.0, "must be a vector"),
        (y[1:], "X has 41 rows, y has 40"),
        (np.zeros((41, 0)), "must be a vector"),
        (np.zeros((41, 2, 2)), "must be a vector"),
        ([[1, 2]] * 40 + [[1]], "different lengths"),
        ([*y[1:], np.nan], "y contains NaN at row 40"),
        ([None, *y[1:]], "y contains NaN at row 0"),
        (pd.Series([pd.NA, *y[1:]], dtype="Float64"), "y contains NaN at row 0"),
        (np.ma.masked_array(y, np.arange(41) == 2), "y contains NaN at row 2"),
        ([*y[1:], np.inf], "y contains infinity"),
        (1e200 * y, "too large to square"),
        (["low"] * 41, "text, such as 'low'"),
        (pd.Series(["1.5"] * 41), "text, such as '1.5'"),
        (np.arange(41).astype("datetime64[ns]"), "datetime64"),
        (pd.Series(list(Y)), "y holds sequences"),
        ([10**400] * 41, "too large for float64"),
        (y + 1j, "Complex"),
        (sp.csr_array(Y), "y is sparse"),
    ],
)
def test_a_bad_y_is_refused_and_leaves_the_fit(bad, message):
    model = LeastDeviations().fit(X, y)
    solutions = model.solutions_
    with pytest.raises(ValueError, match=message):
        model.fit(X, bad)
    assert model.solutions_ is solutions


def test_each_output_has_its_own_model():
    model, reference = Ridge().fit(X, pd.DataFrame(Y), WEIGHT), linear_model.Ridge()
    assert_allclose(model.predict(NEW), reference.fit(X, Y, WEIGHT).predict(NEW))
    assert model.score(X, Y) == pytest.approx(r2_score(Y, reference.predict(X)))
    assert len(model.solutions_) == len(model.result_) == 2
    with pytest.raises(ValueError, match="one problem has one output, but y has 2"):
        model.problem(X, Y)
    with pytest.raises(ValueError, match="outputs: the fit has 2, y has 1"):
        model.score(X, y)


def test_sparse_rows_and_frames():
    expected = linear_model.Ridge().fit(X, y).predict(NEW)
    assert_allclose(Ridge().fit(sp.csc_matrix(X), y).predict(sp.csr_array(NEW)), expected)
    model = Ridge().fit(pd.DataFrame(X, columns=[*"abc"]), y)
    assert_allclose(model.predict(pd.DataFrame(NEW, columns=[*"abc"])), expected)
    with pytest.raises(ValueError, match="feature names"):
        model.predict(pd.DataFrame(NEW, columns=[*"cba"]))


def test_mean_pooling_is_ridge_on_the_means():
    means = np.array([bag.mean(axis=0) for bag in BAGS])
    model, reference = MeanInstance().fit(BAGS, Y, WEIGHT), linear_model.Ridge()
    assert_allclose(model.predict(BAGS), reference.fit(means, Y, WEIGHT).predict(means))
    assert_array_equal(model.witnesses(BAGS), [reference.predict(b).argmax(axis=0) for b in BAGS])


def test_a_bag_is_predicted_by_its_best_instance():
    best = np.array([(bag @ W).max() + 1 for bag in BAGS])
    model = BestInstance(n_starts=3).fit(BAGS, best)
    assert_allclose(model.predict(BAGS), best, atol=1e-4)
    assert_allclose(model.instance_scores(BAGS)[0], BAGS[0] @ W + 1, atol=1e-4)
    assert_array_equal(model.witnesses(BAGS), [(bag @ W).argmax() for bag in BAGS])


def test_what_a_regressor_does_not_take():
    with pytest.raises(ValueError, match="unknown takes 'unlabeled'; choose from 'rows', 'bags'"):
        type("Partial", (Ridge,), {"takes": "unlabeled"})().fit(X, y)
    with pytest.raises(ValueError, match='takes = "bags"'):
        Ridge().fit(BAGS, y)
    with pytest.raises(TypeError, match="class_weight"):
        Ridge(class_weight="balanced")
    assert not any(hasattr(Ridge(), name) for name in ("decision_function", "witnesses"))


def test_constraints_hold():
    class Positive(Ridge):
        def constraints(self, data, w):
            return [w >= 0]

    w = Positive(tol=1e-10).fit(X, y).solutions_[0]["w"]
    assert w.min() >= 0
    assert_allclose(w, linear_model.Ridge(positive=True, tol=1e-12).fit(X, y).coef_, atol=1e-4)


def test_a_kink_keeps_the_accuracy_of_the_solver():
    model, reference = Lasso(82 * 0.6, tol=1e-10).fit(X, y), linear_model.Lasso(0.6, tol=1e-12)
    assert_allclose(model.solutions_[0]["w"], reference.fit(X, y).coef_, atol=1e-4)
    assert model.result_.fun <= model.result_.history["fun"][-1]


@pytest.mark.parametrize("limit", [{"max_iter": 0}, {"time_limit": 0}])
def test_a_limit_warns_and_keeps_the_start(limit):
    class Started(Ridge):
        def start(self, data):
            return {"b": np.median(data.y)}

    with pytest.warns(ConvergenceWarning) as caught:
        model = Started(**limit).fit(X, y)
    assert caught[0].filename == __file__
    assert_allclose(model.predict(NEW), np.median(y))


def test_a_warm_start_reaches_the_strategy():
    seen = []

    class Watched(Ridge):
        def find_solution(self, data, previous, options):
            seen.append(previous)
            return super().find_solution(data, previous, options)

    model = Watched(warm_start=True)
    first = model.fit(X, y).solutions_[0]
    model.set_params(alpha=5).fit(X, y)
    assert_allclose(model.predict(NEW), linear_model.Ridge(5).fit(X, y).predict(NEW))
    assert model.fit(X, Y).fit(X[:, :2], Y).predict(NEW[:, :2]).shape == (7, 2)
    assert seen[1] is first and [seen[0], *seen[2:4]] == [None] * 3


def test_the_problem_is_that_of_the_fit():
    model = Ridge()
    problem = model.problem(X, y, WEIGHT)
    assert not hasattr(model, "n_features_in_")
    result = model.fit(X, y, WEIGHT).result_
    assert problem.function(result.x) == pytest.approx(result.fun, rel=1e-12)
    assert study.compare(problem, "bundle").runs[0].result.fun == pytest.approx(result.fun)


def test_it_is_an_ordinary_estimator():
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 100]}, cv=3).fit(X, y)
    assert repr(search.best_estimator_) == "Ridge(alpha=0.1)"
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(NEW), search.predict(NEW))
