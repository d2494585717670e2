"""The change of variables for spheres, against the formulas and libsvm."""

import numpy as np
import pytest
from sklearn.svm import OneClassSVM

import nsopt as ns
from nsopt.solvers.reductions import change_of

rng = np.random.default_rng(0)
A, B, bag = rng.normal(size=(120, 60)), 1.2 * rng.normal(size=(90, 60)) + 0.1, np.arange(120) // 4
c, z = ns.Variable(60), ns.Variable()
inside, outside = ns.squared_distances(A, c), ns.squared_distances(B, c)
SPHERES = [
    z + ns.sum(ns.pos(inside - z)) / 12,
    z + ns.sum(ns.pos(ns.min(inside, groups=bag) - z + 1)) + 2 * ns.sum(ns.pos(z + 1 - outside)),
    ns.sum(ns.logistic(inside + z)) + ns.sum(abs(outside + z)) - z + ns.norm(c, 1),
]


@pytest.mark.parametrize("f", SPHERES, ids=range(3))
def test_the_changed_function_has_the_same_values(f):
    problem = ns.Problem(f)
    change = change_of(problem)
    for x in rng.normal(size=(5, 61)):
        assert change.function(change.moved(x, -1)) == pytest.approx(problem.function(x), rel=1e-12)


def test_what_the_change_would_spoil_is_left_alone():
    for f in (SPHERES[0] + ns.pos(-z), SPHERES[0] + z**2, SPHERES[0] + ns.sum(ns.pos(outside - 9))):
        assert change_of(ns.Problem(f)) is None
    assert change_of(ns.Problem(SPHERES[0], constraints=[z >= 0])) is None


def test_a_data_description_is_libsvms():
    X = A / np.linalg.norm(A, axis=1, keepdims=True)
    result = ns.minimize(z + ns.sum(ns.pos(ns.squared_distances(X, c) - z)) / 12)
    model = OneClassSVM(kernel="linear", nu=0.1, tol=1e-6, max_iter=10**5).fit(X)
    assert (result.status, result.subsolver) == ("optimal", "piecewise")
    np.testing.assert_allclose(result[c], model.coef_[0] / 12, atol=1e-4)
    assert result.bound <= 1 - np.sum((model.coef_ / 12) ** 2) + 1e-9


def test_a_sphere_between_two_classes_becomes_convex():
    f = z + ns.sum(ns.pos(inside - z + 1)) + ns.sum(ns.pos(z + 1 - outside))
    result = ns.minimize(f, {z: 50})
    assert not f.is_convex and result.status == "optimal"
    assert result.history.fun[0] == pytest.approx(ns.Problem(f).function({z: 50}))
    assert ns.minimize(f, {z: 50}, method="dca").fun == pytest.approx(result.fun, rel=1e-4)
