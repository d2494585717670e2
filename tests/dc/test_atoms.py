"""Atoms and operators against NumPy, and what they refuse."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import nsopt as ns

rng = np.random.default_rng(0)
M, A, B = rng.normal(size=(4, 3)), rng.normal(size=(6, 4)), rng.normal(size=(3, 7))
LABELS = np.array(["b", "a", "b", "c"])
MASK = M > 0


def grouped(reduce, m):
    return np.array([reduce(m[label == LABELS], axis=0) for label in "abc"])


# Operators, which mean the same on an expression as on an array.
OPERATORS = [
    lambda m: 2 - m / 4 + M * m,
    lambda m: m[:, :1] - m[0] + np.float32(3) * m,
    lambda m: m[::-1, 1:],
    lambda m: m[[0, 0, 3], [2, 1, 0]],
    lambda m: m[MASK],
    lambda m: m[None, ..., -1],
    lambda m: m.T.reshape(2, -1),
    lambda m: A @ m,
    lambda m: m @ B,
    lambda m: np.asfortranarray(A) @ m[:, 1],
    lambda m: A[0] @ m @ B[:, 0],
    lambda m: A.T @ (A @ m - 1),
    lambda m: A @ abs(m),
    lambda m: scipy.sparse.csr_matrix(A) @ m,
    lambda m: scipy.sparse.coo_array(A) @ m[:, 0],
    lambda m: m @ scipy.sparse.csc_array(B),
    lambda m: m.T @ m,
    lambda m: m[0] @ m[1],
    lambda m: m**2 - m**3 + abs(m) ** 2.5,
    lambda m: (abs(m) - 1) ** 2,
    lambda m: sum(row for row in m),
]
ATOMS = [
    *((f, f) for f in OPERATORS),
    (ns.sum, np.sum),
    (lambda m: ns.mean(m, axis=-1), lambda m: m.mean(axis=1)),
    (lambda m: ns.max(m, axis=0), lambda m: m.max(axis=0)),
    (lambda m: ns.min(m, groups=LABELS), lambda m: grouped(np.min, m)),
    (lambda m: ns.sum(m.T, axis=1, groups=LABELS), lambda m: grouped(np.sum, m).T),
    (lambda m: ns.sum_largest(m, 5), lambda m: np.sort(m, axis=None)[-5:].sum()),
    (lambda m: ns.sum_largest(m, 2, axis=1), lambda m: np.sort(m)[:, 1:].sum(axis=1)),
    (lambda m: ns.sum_largest(m, 3, groups=LABELS), lambda m: grouped(np.sum, m)),
    (lambda m: ns.maximum(m, m[0], 0.5), lambda m: np.maximum(m, m[0]).clip(0.5)),
    (lambda m: ns.minimum(1, ns.pos(m)) ** 1, lambda m: m.clip(0, 1)),
    (lambda m: ns.norm(m, axis=1), lambda m: np.linalg.norm(m, axis=1)),
    (lambda m: ns.norm(m, 1) - ns.norm(m, "inf"), lambda m: abs(m).sum() - abs(m).max()),
    (lambda m: ns.sum_squares(ns.pos(m), axis=0), lambda m: (m.clip(0) ** 2).sum(axis=0)),
    (lambda m: ns.exp(m) - ns.logistic(1000 * m), lambda m: np.exp(m) - np.logaddexp(0, 1000 * m)),
    (lambda m: ns.concatenate([m, M, -m], axis=1), lambda m: np.hstack([m, M, -m])),
    (lambda m: ns.concatenate([m[0], m[1, 1], 2]), lambda m: np.r_[m[0], m[1, 1], 2]),
    (lambda m: ns.sum(m[:0]) + ns.sum(ns.pos(m[:0])) + m, lambda m: m),
    (lambda m: ns.squared_distances(B.T, m), lambda m: ((B.T[:, None] - m) ** 2).sum(axis=2)),
    (
        lambda m: ns.squared_distances(scipy.sparse.csr_matrix(B.T), m[0]),
        lambda m: ((B.T - m[0]) ** 2).sum(axis=1),
    ),
]


@pytest.mark.parametrize(("atom", "formula"), ATOMS)
def test_values_shapes_and_derivatives(atom, formula):
    expected, expression = formula(M), atom(ns.Variable(M.shape))
    assert expression.shape == np.shape(expected)
    assert isinstance(atom(M), np.ndarray | np.floating)
    np.testing.assert_allclose(atom(M), expected, atol=1e-12)

    weights = np.random.default_rng(1).normal(size=expression.shape)
    at = ns.split(ns.sum(weights * expression)).evaluate(M.ravel())
    steps = 1e-6 * np.eye(M.size).reshape(-1, *M.shape)
    slopes = [np.sum(weights * (formula(M + h) - formula(M - h))) / 2e-6 for h in steps]
    assert at.f == pytest.approx(np.sum(weights * expected))
    np.testing.assert_allclose(at.g1 - at.g2, slopes, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize("seed", range(20))
def test_compiled_sum_largest_with_ties(seed):
    rng = np.random.default_rng(seed)
    values, k = rng.integers(0, 6, rng.integers(2, 60)).astype(float), int(rng.integers(2, 30))
    value, subgradient = ns.split(ns.sum_largest(ns.Variable(len(values)), k)).f1(values)
    assert value == np.sort(values)[-k:].sum() == subgradient @ values
    assert subgradient.sum() == min(k, len(values))


def test_large_sparse_algebra():
    X = scipy.sparse.random_array((400, 300), density=0.05, rng=0, format="csr")
    x, point = ns.Variable(300), np.random.default_rng(0).normal(size=300)
    f = ns.split(ns.sum(X @ x + X @ (X.T @ ns.pos(X @ x))) + ns.sum(X @ x))
    assert f(point) == pytest.approx((2 * X @ point + X @ (X.T @ (X @ point).clip(0))).sum())


def test_x_lists_the_variables_in_the_order_of_their_creation():
    a, b = ns.Variable((2, 2)), ns.Variable()
    f = ns.split(10 * b + a[0, 1])
    assert (f.size, f([0, 1, 0, 0, 2]), f({b: 3})) == (5, 21, 30)


def test_two_expressions_keep_their_split():
    x = ns.Variable()
    f = ns.DCFunction(2 * x**2, x**2 + x)
    assert (f.f1([3])[0], f.f2([3])[0], f([3]), f.f2([3])[1][0]) == (18, 12, 6, 7)


def test_pandas_and_unusual_arrays():
    x = ns.Variable(4)
    frozen = A.astype(np.float32)
    frozen.flags.writeable = False
    f = ns.split(ns.sum(pd.Series(np.arange(6)) * (frozen @ x)))
    assert f(np.ones(4, dtype=np.float32)) == pytest.approx(np.arange(6) @ A.sum(axis=1), rel=1e-5)


x = ns.Variable(3, name="x")


@pytest.mark.parametrize(
    ("build", "error", "words"),
    [
        (lambda: ns.split(ns.log(ns.max(x))), ns.NotDCError, r"log\(max\(x\)\) may leave.*maximum"),
        (lambda: ns.sqrt(-ns.exp(x)), ns.NotDCError, r"sqrt\(-exp\(x\)\) is outside its domain"),
        (lambda: ns.split(ns.sum(abs(x) ** 0.5)), ns.NotDCError, r"\*\* 0.5 has no split"),
        (lambda: (-2) ** x, ns.NotDCError, "base must be above 0"),
        (lambda: ns.convex(np.cos, abs(x)), ns.NotDCError, "needs an affine argument"),
        (lambda: ns.quad_form(x, np.tri(3)), ValueError, "not symmetric"),
        (lambda: ns.lambda_max(x), ValueError, "no square matrix"),
        (lambda: ns.ky_fan(x, 1), ValueError, "no matrix"),
        (lambda: ns.huber(x, 0), ValueError, "M must"),
        (lambda: ns.scad(x, 1, 1), ValueError, "gamma above 1"),
        (lambda: ns.mcp(x, x, 2), TypeError, "lam must be a constant"),
        (lambda: ns.minimize(ns.sum(1 / x), bounds=(-1, 1)), ns.NotDCError, "1 / x"),
        (lambda: ns.check(ns.sum(x**0.5)), ns.NotDCError, r"\*\* 0.5"),
        (lambda: ns.Problem(x[0], constraints=[x**1.5 <= 1]), ns.NotDCError, "not real"),
        (lambda: ns.DCFunction(x[0] ** 1.5), ns.NotDCError, "not real"),
        (lambda: ns.DCFunction(-ns.norm(x), 0), ns.NotDCError, "f1 = -norm"),
        (lambda: np.array([[1, 2, 3], [4, np.nan, 6]]) @ x, ValueError, r"at \(1, 1\), holds NaN"),
        (lambda: scipy.sparse.csr_array([[0, np.inf, 0]]) @ x, ValueError, r"\(0, 1\), holds inf"),
        (lambda: ns.maximum(x, np.nan), ValueError, "NaN"),
        (lambda: x / 0, ValueError, "divides by zero"),
        (lambda: x + np.ones(4), ValueError, "do not broadcast"),
        (lambda: A @ x, ValueError, r"shapes \(6, 4\) and \(3,\)"),
        (lambda: ns.max(x, groups=[0, 1]), ValueError, "needs 3 labels"),
        (lambda: ns.max(x, axis=1), ValueError, "no axis 1"),
        (lambda: ns.max(x[:0]), ValueError, "empty"),
        (lambda: ns.norm(x, 0.5), ValueError, r"sum\(abs\(x\) \*\* p\)"),
        (lambda: ns.split(x), ValueError, "must be a scalar"),
        (lambda: ns.Variable(0), ValueError, "shape"),
        (lambda: ns.sum([x, x]), TypeError, "concatenate"),
        (lambda: x + "a", TypeError, "real numbers"),
        (lambda: 1j * x, TypeError, "real numbers"),
        (lambda: 0 <= x <= 1, TypeError, "two constraints"),
        (lambda: x < 1, TypeError, "strict"),
    ],
)
def test_refusals_name_their_cause(build, error, words):
    with pytest.raises(error, match=words):
        build()
