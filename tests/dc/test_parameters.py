"""An expression with a Parameter is the expression with that Parameter's current value."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special

import nsopt as ns
from nsopt.dc import Layout, form_of, parameters_of, sides_of
from nsopt.dc.graph import nodes_of

DATA = np.random.default_rng(0).normal(size=(7, 5))


def squares(t):
    return t @ t, 2 * t


# Each takes x, a number a above 1, a positive vector v and a matrix A.
USES = {
    "weight": lambda x, a, v, A: ns.sum_squares(DATA @ x) + a * ns.norm(x, 1),
    "target": lambda x, a, v, A: abs(v - x) - (x + v) * v / a,
    "inverse": lambda x, a, v, A: (1 / a) * x + x / (a - 1) + 2**a + a**-0.5 + a**x,
    "matrix": lambda x, a, v, A: A @ x + x @ A.T + A @ v + A @ DATA[0] + (DATA.T @ A @ x)[0] * a,
    "inner": lambda x, a, v, A: v @ x + x @ v + (x - v) @ x + np.dot(v, v),
    "shifted": lambda x, a, v, A: (x - v) @ DATA.T + scipy.sparse.csr_array(DATA) @ (a * x),
    "pandas": lambda x, a, v, A: (pd.DataFrame(DATA) @ (x - v))[:5] + pd.Series(DATA[0]) * a,
    "penalties": lambda x, a, v, A: ns.mcp(x, v, a) + ns.scad(x, lam=a, gamma=a) + ns.huber(x, v),
    "caps": lambda x, a, v, A: ns.log_sum(x, a) + ns.capped_l1(x, v) + ns.clip(x, -v, a),
    "plain": lambda x, a, v, A: ns.huber(DATA[0], a) * x + ns.log(v) + ns.maximum(v, 2, a),
    "powers": lambda x, a, v, A: abs(x) ** a + ns.norm(x, a) + ns.sqrt(x**2 + v),
    "quadratics": lambda x, a, v, A: ns.quad_form(x - v, A.T @ A) + ns.squared_distances(A, x),
    "centre": lambda x, a, v, A: ns.squared_distances(DATA, a * x) + ns.squared_distances(DATA, v),
    "joins": lambda x, a, v, A: ns.concatenate([x, a, v[1:], A.ravel(), np.tile(v * x, 2)]),
    "numpy": lambda x, a, v, A: np.sin(a * x) + np.hypot(x, v) + scipy.special.erf(x - v),
    "order": lambda x, a, v, A: np.sort(x * v) + np.quantile(x, 1 / a) + np.std(x - v),
    "groups": lambda x, a, v, A: ns.max(x * v, groups=[0, 1, 0, 1, 1]) + ns.min(ns.cumsum(v * x)),
    "spectra": lambda x, a, v, A: np.linalg.svdvals(A * x) + np.where(DATA[0] > 0, v, x),
    "oracle": lambda x, a, v, A: ns.convex(squares, x - v) + np.average(x, weights=v),
}


def value(expression, x, point):
    return Layout([x]).value(expression, point)


@pytest.mark.parametrize("name", USES)
def test_it_follows_the_values(name):
    rng, x = np.random.default_rng(1), ns.Variable(5)
    given = ns.Parameter(), ns.Parameter(5), ns.Parameter((7, 5))
    built = [(USES[name](x, *given), given)]
    for _ in range(3):
        numbers = rng.uniform(1.5, 3), rng.uniform(0.5, 3, 5), rng.normal(size=(7, 5))
        point = rng.normal(size=5)
        for expression, parameters in built:
            for parameter, number in zip(parameters, numbers, strict=True):
                parameter.value = number
            expected = np.asarray(USES[name](point, *numbers))
            assert expression.shape == expected.shape
            np.testing.assert_allclose(value(expression, x, point), expected, atol=1e-12)
        built += [pickle.loads(pickle.dumps(built[0])), (USES[name](x, *given), given)]


def test_a_count():
    x, k = ns.Variable(3), ns.Parameter(name="k")
    f = ns.sum_largest(x, k)
    assert [value(f, x, np.array([1.0, 4, 2])) for k.value in (1, 2, 3)] == [4, 6, 7]
    k.value = 1.5
    with pytest.raises(ValueError, match=r"integer.*Parameter k = 1\.5"):
        form_of(f)


def test_solves_follow_weights_and_constraints():
    x, lam, top = ns.Variable(3), ns.Parameter(nonneg=True), ns.Parameter()
    b = np.array([3, 0.5, -2])
    f, limit = ns.sum_squares(x - b) / 2 + lam * ns.norm(x, 1), x <= top
    assert parameters_of(f, limit, f, x, None) == (lam, top)
    for lam.value, top.value in ((1, 5), (0, 1), (2.5, 0.25)):
        shrunk = np.minimum(np.sign(b) * np.maximum(abs(b) - lam.value, 0), top.value)
        np.testing.assert_allclose(ns.minimize(f, constraints=limit).x, shrunk, atol=1e-5)


def test_the_calculus_sees_the_current_sign():
    x, a = ns.Variable(2), ns.Parameter()
    f = a * ns.norm(x)
    assert [f.is_convex for a.value in (1, -1, 0)] == [True, False, True]


def test_forms_are_snapshots_that_share_what_did_not_change():
    x, lam, other = ns.Variable(5), ns.Parameter(value=1), ns.Parameter(value=1)
    f = ns.sum(ns.squared_distances(DATA, x)) + lam * ns.norm(x, 1)
    limit, point, layout = x <= lam, np.ones(5), Layout([x])
    first, side = form_of(f), sides_of(limit)[0]
    before = layout.evaluate(first, point)
    other.value, lam.value = 2, 1
    assert form_of(f) is first and sides_of(limit)[0] is side
    lam.value = 3
    assert nodes_of([form_of(f)]) == nodes_of([first])
    assert layout.evaluate(first, point) == before
    assert layout.evaluate(form_of(f), point) == pytest.approx(before + 10)


def test_a_long_sum_keeps_its_nodes_through_many_changes():
    x, lam = ns.Variable(3000), ns.Parameter()
    f = ns.sum_squares(x - 1) / 2 + lam * ns.norm(x, 1)
    assert len({tuple(nodes_of([form_of(f)])) for lam.value in range(1, 20)}) == 1


def test_arrays_are_copied_once():
    A, b, x = DATA.copy(), np.ones(7), ns.Variable(5)
    shift = ns.Parameter(5, start := np.ones(5))
    f, matrices = A @ (x - shift) + (x - shift) @ A.T - b, []
    A[:], b[:], start[:] = 0, 0, 0
    for number in (1, 2):
        np.testing.assert_allclose(value(f, x, np.zeros(5)), -2 * number * DATA.sum(axis=1) - 1)
        matrices.append([node.matrix for node in nodes_of([form_of(f)]) if node.variable is None])
        shift.value = shift.value + 1
    assert [*map(np.shares_memory, *matrices)] == [True, True]
    with pytest.raises(ValueError, match="read-only"):
        shift.value[0] = 1


def test_a_deep_expression_is_rebuilt_and_copied_without_recursion():
    x, rate = ns.Variable(), ns.Parameter()
    state = x
    for _ in range(1500):
        state = rate * state + 1
    for f, each in ((state, rate), copy.deepcopy((state, rate))):
        each.value = 0.5
        assert value(f, x, np.ones(1)) == pytest.approx(2)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (1.0, r"shape \(\)"),
        (np.ones((2, 1)), r"shape \(2, 1\)"),
        ([1, -2], "nonneg.*-2"),
        ([1, np.nan], "NaN"),
        ([1, np.inf], "infinity"),
        (["a", "b"], "real numbers"),
        (ns.Variable(2), "expression"),
    ],
)
def test_a_bad_value_is_refused_and_changes_nothing(bad, cause):
    p = ns.Parameter(2, [1, 2], nonneg=True, name="price")
    with pytest.raises((ValueError, TypeError), match=f"Parameter price.*{cause}"):
        p.value = bad
    assert p.value.tolist() == [1, 2]


def test_errors_of_use_name_the_parameter():
    x, lam = ns.Variable(2), ns.Parameter(name="lam")
    f, root, result = ns.sum_squares(x) / lam, ns.sqrt(lam), ns.minimize(ns.sum_squares(x))
    for use in (lambda: ns.minimize(f), lambda: result[f], lambda: sides_of(x <= lam)):
        with pytest.raises(ValueError, match="Parameter lam has no value"):
            use()
    with pytest.raises(ValueError, match="do not broadcast"):
        lam * x + np.ones(3)
    lam.value = 0
    for _ in range(2):
        with pytest.raises(ValueError, match=r"divides by zero.*lam = 0"):
            ns.minimize(f)
    lam.value = -1
    with pytest.raises(ValueError, match=r"sqrt\(lam\) is not finite"):
        result[root]
    lam.value = 2
    assert ns.minimize(f).success and result[lam] == 2
    for fixed in (ns.split, ns.DCFunction):
        with pytest.raises(TypeError, match="Parameter lam"):
            fixed(f)
