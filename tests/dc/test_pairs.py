"""Losses of all pairs, against the table that NumPy spells out."""

import pickle
import tracemalloc

import numpy as np
import pytest
from sklearn.svm import LinearSVC

import nsopt as ns
from nsopt.dc import form_of
from nsopt.dc.primitives import PairHinge

N = 4


def data(m=150, n=160, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(m, N)) + 0.5, rng.normal(size=(n, N))


def is_sorted(expression):
    return any(isinstance(node.primitive, PairHinge) for node in form_of(expression).nodes)


def value(f, w, point):
    return ns.Problem(f, {w: point}).function(point)


SORTED = [
    lambda a, b: np.maximum(1 - a[:, None] + b, 0).sum(),
    lambda a, b: np.maximum(0, 1 - (a[:, None] - b[None, :])).mean(),
    lambda a, b: np.sum(np.maximum(b[None] - a.reshape(-1, 1), -0.5) / 3 + 2),
    lambda a, b: np.mean(np.minimum(a[:, None] - b, 1) * -2),
    lambda a, b: np.mean(np.float64(2) * abs(a[:, None] - a[None, :])),
    lambda a, b: np.mean(np.maximum(1 - (d := a[:, None] - b), 0) - np.maximum(-d, 0) + a[0]),
    lambda a, b: np.mean(np.maximum(d := a[:, None] + b, 2 * d - b) - a[:, None]),
]
SPELLED_OUT = [
    lambda a, b: np.maximum(1 - a[:, None] + b, 0).sum(axis=1).max(),
    lambda a, b: np.mean(np.maximum(1 - a[:, None] + b, 0) ** 2),
    lambda a, b: np.mean(np.arange(160) * abs(a[:, None] - b)),
    lambda a, b: np.mean(abs(abs(a[:, None] - b) - 1)),
    lambda a, b: np.mean(np.clip(-(a[:, None] - b), 0, 1)),
    lambda a, b: np.mean(abs(a[:, None] - b + np.eye(150, 160))),
    lambda a, b: np.mean(abs(a[:, None] - b + abs(b))),
    lambda a, b: np.mean(abs(a[:, None] - b + np.ones((2, 1, 1)))),
    lambda a, b: abs(a[:, None] - b).T[3, 5],
]


@pytest.mark.parametrize("formula", SORTED + SPELLED_OUT)
def test_every_spelling_has_the_values_of_its_table(formula):
    (A, B), w = data(), ns.Variable(N)
    f = formula(A @ w, B @ w)
    assert is_sorted(f) == (formula in SORTED)
    for point in [np.zeros(N), *np.random.default_rng(1).normal(size=(3, N))]:
        assert value(f, w, point) == pytest.approx(formula(A @ point, B @ point), rel=1e-12)


@pytest.mark.parametrize("method", ["auto", "dca", "bundle"])
@pytest.mark.parametrize("has_an_intercept", [False, True])
def test_a_ranking_svm_is_an_svm_on_the_differences(method, has_an_intercept):
    (A, B), w, b = data(), ns.Variable(N), ns.Variable() if has_an_intercept else 0
    loss = ns.sum(ns.pos(1 - (A @ w + b)[:, None] + (B @ w + b)))
    result = ns.minimize(ns.sum_squares(w) / 2 + loss / 1000, method=method)
    D = (A[:, None] - B).reshape(-1, N)
    sign = np.resize([1, -1], len(D))
    peer = LinearSVC(loss="hinge", C=1e-3, fit_intercept=False, tol=1e-10, max_iter=10**6)
    v = peer.fit(D * sign[:, None], sign).coef_[0]
    assert is_sorted(loss) and result.status == "optimal"
    assert result.fun == pytest.approx(v @ v / 2 + (1 - D @ v).clip(0).sum() / 1000, rel=1e-7)


def test_a_margin_may_be_a_parameter_and_a_table_may_be_pickled():
    (A, B), w, margin = data(), ns.Variable(N), ns.Parameter(value=1.0)
    table = (A @ w)[:, None] - B @ w
    f, point = ns.mean(ns.pos(margin - table)), np.ones(N)
    D = (A @ point)[:, None] - B @ point
    for margin.value in (1.0, 3.0):
        assert is_sorted(f) and value(f, w, point) == pytest.approx(
            (margin.value - D).clip(0).mean()
        )
    w, table = pickle.loads(pickle.dumps((w, table)))
    assert value(ns.max(table), w, point) == pytest.approx(D.max())


def test_a_billion_pairs_take_the_memory_of_their_sides():
    (A, B), w = data(30_000, 40_000), ns.Variable(N)
    tracemalloc.start()
    f = ns.mean(ns.pos(1 - (A @ w)[:, None] + B @ w))
    at_zero, peak = value(f, w, np.zeros(N)), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert at_zero == pytest.approx(1) and peak < 50e6


@pytest.mark.parametrize("seed", range(3))
def test_an_intercept_cancels_exactly_and_so_stays_where_it_starts(seed):
    A, B = (np.c_[np.ones(len(X)), X] for X in data(seed=seed))
    w = ns.Variable(N + 1)
    d = (A @ w)[:, None] - B @ w
    result = ns.minimize(ns.sum_squares(w[1:]) / 100 + ns.mean(ns.pos(1 - d) - ns.pos(-d)))
    v = result.x[1:]
    ramp = np.clip(1 - (A[:, 1:] @ v)[:, None] + B[:, 1:] @ v, 0, 1).mean()
    assert result.success and abs(result.x[0]) < 100
    assert result.fun == pytest.approx(v @ v / 100 + ramp, rel=1e-12)


FIRST = np.eye(150)[0]


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: np.maximum((a - 1e14 * FIRST)[:, None] - b, 0).mean(),
        lambda a, b: np.maximum((a - 1e14 * FIRST * a[0])[:, None] - b, 0).mean(),
        lambda a, b: np.minimum(a[:, None] - b, 1e15).mean(),
        lambda a, b: np.maximum(-1e15 * FIRST[:, None], a[:, None] - b).mean(),
    ],
)
def test_a_huge_entry_outside_the_loss_costs_no_digits(formula):
    (A, B), w = data(), ns.Variable(N)
    f, point = formula(A @ w, B @ w), A[0]
    assert is_sorted(f)
    assert value(f, w, point) == pytest.approx(formula(A @ point, B @ point), rel=1e-12)


def test_a_table_that_a_long_loop_has_built_is_spelled_out():
    (A, B), w, point = data(), ns.Variable(N), np.ones(N)
    table = sum([0.5] * 1100, start=(A @ w)[:, None] - B @ w)
    assert value(table[3, 5], w, point) == pytest.approx(550 + (A[3] - B[5]) @ point)
