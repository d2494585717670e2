"""An expression means what it meant when it was written, however deep it is."""

import copy
import pickle
import subprocess
import sys

import cvxopt
import numpy as np
import pytest
import scipy.sparse

import nsopt as ns
from nsopt.dc import form_of
from nsopt.dc.graph import all_nodes_of, lending


def value(expression, x):
    return ns.Problem(ns.sum(expression)).function(x)


def test_a_refilled_matrix():
    rng, buffer, w, f, seen = np.random.default_rng(0), np.empty((50, 5)), ns.Variable(5), 0, []
    for _ in range(2):
        buffer[:] = rng.normal(size=buffer.shape)
        f, seen = f + ns.sum_squares(buffer @ w - 1), [*seen, buffer.copy()]
    least = np.linalg.lstsq(np.vstack(seen), np.ones(100))[0]
    np.testing.assert_allclose(ns.minimize(f).x, least, atol=1e-4)


def read_only(A):
    view = A.view()
    view.flags.writeable = False
    return view


@pytest.mark.parametrize(
    "build",
    [
        lambda A, w: A @ w,
        lambda A, w: w @ A.T,
        lambda A, w: read_only(A) @ w,
        lambda A, w: A[:2] @ w,
        lambda A, w: A * w + A,
        lambda A, w: ns.maximum(w, A[0]) / A[1],
        lambda A, w: ns.quad_form(w, A),
        lambda A, w: w @ A @ w,
        lambda A, w: ns.squared_distances(A, w),
        lambda A, w: ns.mcp(w, A[0], 3) + ns.huber(w, A[1]),
        lambda A, w: scipy.sparse.csr_array((A.ravel(), [*range(6)] * 6, range(0, 37, 6))) @ w,
    ],
)
def test_changing_an_array_later_changes_nothing(build):
    A, w, x = 1 + np.eye(6), ns.Variable(6), np.arange(6.0)
    expected, expression = value(build(A.copy(), w), x), build(A, w)
    A *= 3
    assert value(expression, x) == expected


def matrices(*products):
    nodes = all_nodes_of(map(form_of, products))
    return [node.matrix for node in nodes if node.matrix is not None]


def test_products_share_one_copy_and_a_lent_matrix_needs_none():
    A, (v, w) = np.ones((9, 3)), ns.Variable((2, 3))
    first, second = matrices(A @ v, A @ w)
    assert first is second and not np.shares_memory(first, A)
    with lending(A):
        assert np.shares_memory(*matrices(A[1:] @ v), A)


@pytest.mark.filterwarnings("ignore:the matrix subclass")
@pytest.mark.parametrize("kind", [np.matrix, scipy.sparse.csr_matrix, cvxopt.matrix])
def test_the_star_of_a_matrix_class_is_refused(kind):
    A, W, x = np.array([[1.0, 2], [3, 4]]), ns.Variable((2, 2)), np.arange(4.0)
    for product in (lambda: kind(A) * W, lambda: W * kind(A)):
        with pytest.raises(TypeError, match=r"Write @, or np\.multiply"):
            product()
    assert value(W @ kind(A), x) == (x.reshape(2, 2) @ A).sum()
    assert value(np.multiply(kind(A), W), x) == A.ravel() @ x
    assert value(kind(A) * W[1, 1], x) == 3 * A.sum()


def test_pandas_may_be_imported_after_a_variable():
    code = "import nsopt as ns; w = ns.Variable(2); import pandas as p; p.DataFrame([[1, 2]]) @ w"
    subprocess.run([sys.executable, "-c", code], check=True)


RECURRENCES = {
    "reservoir": lambda h, u: np.clip(h + 0.5 - u, 0, 2),
    "Euler steps": lambda h, u: h + 0.1 * (u - np.sin(h)),
    "leak": lambda h, u: h + 0.1 * np.maximum(u - h, 0),
    "roots": lambda h, u: np.sqrt(1 + u**2 + abs(h)),
    "moving average": lambda h, u: 0.9 * h + abs(u - 1),
}


def size(form):
    return sum(len(each.terms) for node in all_nodes_of([form]) for each in node.forms.values())


def total_cost(step, inputs):
    state, cost = 1.0, 0
    for u in inputs:
        state = step(state, u)
        cost = 0.99 * cost + u**2 + np.maximum(state - 1, 0)
    return cost


@pytest.mark.parametrize("name", RECURRENCES)
def test_a_recurrence_grows_linearly_and_can_be_pickled(name):
    short, f = (total_cost(RECURRENCES[name], ns.Variable(n)) for n in (100, 400))
    assert size(form_of(f)) < 4.5 * size(form_of(short))
    x = np.random.default_rng(0).normal(size=400)
    for each in (f, pickle.loads(pickle.dumps(f)), copy.deepcopy(f)):
        assert value(each, x) == pytest.approx(total_cost(RECURRENCES[name], x), rel=1e-12)


@pytest.mark.parametrize("name", ["reservoir", "leak"])
def test_the_split_of_a_recurrence_is_short_and_convex(name):
    short, long = (ns.split(total_cost(RECURRENCES[name], ns.Variable(n))) for n in (60, 240))
    ns.check(pickle.loads(pickle.dumps(short)), n_samples=20)
    assert size(long._subtracted) < 4.5 * size(short._subtracted)


def test_a_linear_recurrence_of_many_variables_stays_affine_and_short():
    def cost(inputs):
        return total_cost(lambda h, u: 0.9 * h + u, inputs)

    short, f = (cost([ns.Variable() for _ in range(n)]) for n in (100, 400))
    assert f.is_convex and size(form_of(f)) < 4.5 * size(form_of(short))
    assert value(f, x := np.linspace(-1, 1, 400)) == pytest.approx(cost(x), rel=1e-12)


def test_a_long_sum_that_reuses_its_parts():
    x, point = ns.Variable(100), np.random.default_rng(0).normal(size=100)

    def doubled(x):
        total = sum(abs(x[i] - 1) for i in range(100))
        for i in range(60):
            total = (total + total) / 2 - (x[i] - total) * 0.01
        return total

    assert doubled(x).is_convex
    assert value(doubled(x), point) == pytest.approx(doubled(point))
