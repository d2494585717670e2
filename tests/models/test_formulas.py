"""Each problem against its formula in plain NumPy, at random points."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp

import nsopt as ns
from nsopt.problems import polyhedral, spherical, transductive

pytestmark = pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
C, C2 = 0.7, 0.3


def pos(t):
    return np.maximum(t, 0)


def points(problem):
    return np.random.default_rng(1).normal(size=(10, problem.size))


@pytest.fixture
def data(overlapping):
    U, _, weight_unlabeled = overlapping(30, seed=1)
    return *overlapping(), U, weight_unlabeled


def polyhedral_losses(X, y, x):
    highest = (X @ x[:6].reshape(2, 3).T + x[6:]).max(axis=1)
    return np.where(y > 0, pos(highest + 1), pos(1 - highest))


def test_polyhedral(form, data):
    X, y, weight, *_ = data
    printed = polyhedral.problem(form(X), y, n_planes=2, C=None)
    regularised = polyhedral.problem(form(X), y, n_planes=2, C=C, weight=weight)
    for x in points(printed):
        loss = polyhedral_losses(X, y, x)
        assert printed.function(x) == pytest.approx(loss[y > 0].mean() + loss[y < 0].mean())
        assert regularised.function(x) == pytest.approx(x[:6] @ x[:6] / 2 + C * weight @ loss)
    assert pickle.loads(pickle.dumps(printed)).function(x) == printed.function(x)


@pytest.mark.parametrize("margin", [False, True])
@pytest.mark.parametrize("center", ["free", "barycenter", [1, 2, 3]])
def test_spherical_has_the_published_split(form, data, margin, center):
    X, y, weight, *_ = data
    problem = spherical.problem(form(X), y, C=C, margin=margin, center=center, weight=weight)
    a, b, cost = y > 0, y < 0, C * weight
    fixed = np.average(X[a], axis=0, weights=weight[a]) if center == "barycenter" else center
    for x in points(problem):
        x0, (z, *s) = (x[:3], 9 * x[3:]) if center == "free" else (fixed, 9 * x)
        d = ((X - x0) ** 2).sum(axis=1)
        if margin:
            f = cost[a] @ pos(s[0] - z + d[a]) + cost[b] @ pos(s[0] + z - d[b]) - s[0]
            f2 = cost[b] @ d[b]
        else:
            f = z + cost[a] @ pos(d[a] - z) + cost[b] @ pos(z - d[b])
            f2 = cost[a].sum() * z + cost[b] @ d[b]
        at = problem.function.evaluate(np.r_[x0 if center == "free" else [], z, s])
        assert (at.f, at.f1, at.f2) == pytest.approx((f, f + f2, f2))


@pytest.mark.parametrize("fraction", [None, 0.4])
def test_transductive_svm(form, data, fraction):
    X, y, weight, U, _ = data
    problem = transductive.svm_problem(
        form(X), y, form(U), C=C, C_unlabeled=C2, positive_fraction=fraction, weight=weight
    )
    for x in points(problem):
        w, s = x[:3], U @ x[:3] + x[3]
        f = w @ w / 2 + C * weight @ pos(1 - y * (X @ w + x[3])) + C2 * pos(1 - abs(s)).sum()
        if fraction:
            label = np.where(s >= np.sort(s)[-12], 1, -1)
            f += C2 * 2 * pos(-label * s).sum()
        assert problem.function(x) == pytest.approx(f)


@pytest.mark.parametrize("fraction", [None, 0.4])
def test_transductive_polyhedral(form, data, fraction):
    X, y, _, U, weight = data
    settings = {"C": C, "C_unlabeled": C2, "positive_fraction": fraction, "n_planes": 2}
    weight = np.ones(len(U)) if fraction else weight
    problem = transductive.polyhedral_problem(
        form(X), y, form(U), weight_unlabeled=weight, **settings
    )
    for x in points(problem):
        s = U @ x[:6].reshape(2, 3).T + x[6:]
        f = x[:6] @ x[:6] / 2 + C * polyhedral_losses(X, y, x).sum()
        f += C2 * weight @ pos(1 - abs(s)).sum(axis=1)
        if fraction:
            score = -s.max(axis=1)
            f += C2 * 2 * pos(-np.where(score >= np.sort(score)[-12], 1, -1) * score).sum()
        assert problem.function(x) == pytest.approx(f)


def test_transductive_spherical_has_the_published_split(form, data):
    X, y, _, U, weight = data
    problem = transductive.spherical_problem(
        form(X), y, form(U), C=C, C_unlabeled=C2, weight_unlabeled=weight
    )
    for x in points(problem):
        x[3:] = 9 * abs(x[3:])
        (z, s), d, v = x[3:], ((X - x[:3]) ** 2).sum(1), ((U - x[:3]) ** 2).sum(1) - x[3]
        f = C * pos(s + y * (d - z)).sum() - s + C2 * weight @ pos(s - abs(v))
        f2 = C * d[y < 0].sum() + C2 * weight @ pos(2 * v)
        at = problem.function.evaluate(x)
        assert (at.f, at.f1, at.f2) == pytest.approx((f, f + f2, f2))


@pytest.mark.parametrize("margin", [False, True])
def test_the_bundle_method_reaches_the_exact_sphere_from_the_published_split(form, data, margin):
    X, y, *_ = data
    settings = {"C": 0.1, "margin": margin, "max_center_shift": None}
    found = ns.minimize(spherical.problem(form(X), y, **settings), method="bundle")
    assert found.fun == pytest.approx(spherical.solve(form(X), y, **settings)[1].fun, rel=1e-5)
