"""Property tests: random expressions against the same formula in plain NumPy."""

import inspect
import re
import sys

import numpy as np
import pytest
import scipy.sparse
import scipy.special

import nsopt as ns
from nsopt.dc import Graph, Majoriser, atoms, function_of, graph_of
from nsopt.dc.graph import explicit_split

N = 4
GROUPS = np.array([2, 0, 2, 1])
SPREAD = np.array([0, 1, 2, 2])
SADDLE = (np.diag([1, -1, 0, 2]) + np.eye(N)[::-1]) / 4


def by_group(reduce, t):
    return np.array([reduce(t[g == GROUPS]) for g in range(3)])[SPREAD]


def svdvals(t):
    return np.linalg.svd(t.reshape(2, 2), compute_uv=False)


def eigenvalues(t):
    return np.linalg.eigvalsh(t.reshape(2, 2) + t.reshape(2, 2).T) / 2


def scad(size):
    return np.where(size <= 1, size, (6 * size - size**2 - 1) / 4)


# Each maps vectors of length N to one such vector: (with atoms, in plain NumPy).
OPERATIONS = [
    (lambda a, b: a + b, np.add),
    (lambda a, b: a - 2 * b, lambda a, b: a - 2 * b),
    (lambda a, b: 1 - a[::-1], lambda a, b: 1 - a[::-1]),
    (ns.maximum, np.maximum),
    (lambda a, b: ns.minimum(a, b, 1), lambda a, b: np.minimum(np.minimum(a, b), 1)),
    (lambda a, b: ns.abs(a), lambda a, b: np.abs(a)),
    (lambda a, b: ns.pos(a), lambda a, b: a.clip(0)),
    (lambda a, b: ns.max(a) - b, lambda a, b: a.max() - b),
    (lambda a, b: ns.min(a, groups=GROUPS)[SPREAD], lambda a, b: by_group(np.min, a)),
    (lambda a, b: ns.mean(a, groups=GROUPS)[SPREAD], lambda a, b: by_group(np.mean, a)),
    (lambda a, b: ns.sum_largest(a, 2) + b, lambda a, b: np.sort(a)[-2:].sum() + b),
    (lambda a, b: b - ns.norm(a), lambda a, b: b - np.linalg.norm(a)),
    (lambda a, b: b + ns.norm(a, np.inf), lambda a, b: b + np.abs(a).max()),
    (lambda a, b: ns.logistic(a), lambda a, b: np.logaddexp(0, a)),
    (lambda a, b: ns.square(a) / 4, lambda a, b: a**2 / 4),
    (lambda a, b: (a / 2) ** 3, lambda a, b: (a / 2) ** 3),
    (lambda a, b: ns.abs(a) ** 1.5, lambda a, b: np.abs(a) ** 1.5),
    (lambda a, b: ns.exp(a / 20), lambda a, b: np.exp(a / 20)),
    (lambda a, b: a * b, np.multiply),
    (lambda a, b: ns.concatenate([a[:1], b[1:]]), lambda a, b: np.r_[a[:1], b[1:]]),
    (lambda a, b: ns.log(1 + abs(a)), lambda a, b: np.log(1 + abs(a))),
    (lambda a, b: ns.log1p(ns.pos(a)), lambda a, b: np.log1p(a.clip(0))),
    (lambda a, b: ns.sqrt(a**2 + 1), lambda a, b: np.hypot(a, 1)),
    (lambda a, b: (abs(a) + 0.5) ** 0.3, lambda a, b: (abs(a) + 0.5) ** 0.3),
    (lambda a, b: a / (1 + abs(b)), lambda a, b: a / (1 + abs(b))),
    (lambda a, b: ns.exp(-(a**2)), lambda a, b: np.exp(-(a**2))),
    (lambda a, b: ns.huber(a, 1.5), lambda a, b: 2 * scipy.special.huber(1.5, a)),
    (lambda a, b: b - ns.log_sum_exp(a), lambda a, b: b - scipy.special.logsumexp(a)),
    (lambda a, b: b + ns.sum_smallest(a, 3), lambda a, b: b + np.sort(a)[:3].sum()),
    (lambda a, b: b + ns.sum_squares(a) / 9, lambda a, b: b + a @ a / 9),
    (lambda a, b: b - ns.norm(a, 3), lambda a, b: b - np.linalg.norm(a, 3)),
    (lambda a, b: ns.norm(a, groups=GROUPS)[SPREAD], lambda a, b: by_group(np.linalg.norm, a)),
    (lambda a, b: b + ns.quad_form(a, SADDLE), lambda a, b: b + a @ SADDLE @ a),
    (lambda a, b: ns.squared_distances(SADDLE, a), lambda a, b: ((SADDLE - a) ** 2).sum(axis=1)),
    (lambda a, b: a + a @ b / 4, lambda a, b: a + a @ b / 4),
    (lambda a, b: b - ns.ky_fan(a.reshape(2, 2), 1), lambda a, b: b - svdvals(a)[0]),
    (lambda a, b: b + ns.norm(a.reshape(2, 2), "nuc"), lambda a, b: b + svdvals(a).sum()),
    (lambda a, b: b + ns.lambda_max(a.reshape(2, 2)), lambda a, b: b + eigenvalues(a)[1]),
    (lambda a, b: b + ns.lambda_min(a.reshape(2, 2)), lambda a, b: b + eigenvalues(a)[0]),
    (lambda a, b: ns.mcp(a, 1, 3), lambda a, b: np.where(abs(a) < 3, abs(a) - a**2 / 6, 1.5)),
    (lambda a, b: ns.scad(a, 1, 3), lambda a, b: scad(np.minimum(abs(a), 3))),
    (lambda a, b: ns.log_sum(a, 0.5), lambda a, b: np.log1p(2 * abs(a))),
    (lambda a, b: ns.capped_l1(a, 1), lambda a, b: np.minimum(abs(a), 1)),
    (lambda a, b: ns.clip(a, -1, 2), lambda a, b: a.clip(-1, 2)),
    *(
        (lambda a, b, f=f: f(a),) * 2
        for f in (np.arctan, scipy.special.erf, np.sin, np.cos, np.sort)
    ),
    (lambda a, b: ns.entr(1 + abs(a)), lambda a, b: scipy.special.entr(1 + abs(a))),
    (lambda a, b: b + ns.quad_over_lin(a, 1 + abs(b[0])), lambda a, b: b + a @ a / (1 + abs(b[0]))),
    (lambda a, b: ns.cumsum(a), lambda a, b: a.cumsum()),
    (lambda a, b: ns.diff(ns.stack([a, b]), axis=0)[0], lambda a, b: b - a),
    (lambda a, b: b + ns.trace(a.reshape(2, 2)), lambda a, b: b + a[0] + a[3]),
    (lambda a, b: b - ns.convex(lambda t: (t @ t, 2 * t), a), lambda a, b: b - a @ a),
]


def draw(rng, x, depth):
    """A random vector expression of x, and its formula."""
    if depth == 0 or rng.random() < 0.1:
        A, b = rng.integers(-1, 2, (N + 1, N)), rng.integers(-1, 2, N)
        matrix = scipy.sparse.csr_array(A) if rng.random() < 0.3 else A
        return (matrix @ x)[:N] + b, lambda v: (A @ v)[:N] + b
    (a, left), (b, right) = draw(rng, x, depth - 1), draw(rng, x, depth - 1)
    while True:
        atom, formula = OPERATIONS[rng.integers(len(OPERATIONS))]
        try:
            return atom(a, b), lambda v, formula=formula: formula(left(v), right(v))
        except ns.NotDCError:
            pass


def case(seed):
    """An objective, its formula, and points of which the whole ones fall on kinks and ties."""
    rng = np.random.default_rng(seed)
    x = ns.Variable(N)
    term, formula = draw(rng, x, depth=1 + seed % 4)
    weights = rng.integers(-2, 3, N)
    points = [np.zeros(N), *rng.integers(-1, 2, (8, N)).astype(float), *rng.normal(size=(5, N))]
    points += [p + 1e-3 * rng.normal(size=N) for p in points[:6]]
    return ns.sum(weights * term), lambda v: weights @ formula(v), np.array(points)


def assert_above_tangents(oracle, points):
    """Tangents at every point that stay below every other prove convexity on the points too."""
    points = np.array(points)
    values, subgradients = map(np.array, zip(*map(oracle, points), strict=True))
    tangents = values[:, None] + np.einsum("in,ijn->ij", subgradients, points - points[:, None])
    assert (tangents <= values + 1e-10 * (1 + np.abs(values).max())).all()


@pytest.mark.parametrize("seed", range(300))
def test_split_is_exact_and_convex(seed):
    objective, formula, points = case(seed)
    f = ns.split(objective)
    layout = graph_of(f).layout
    for x in points:
        assert f(x) == pytest.approx(formula(x), rel=1e-10, abs=1e-10)
        assert f.f1(x)[0] == pytest.approx(formula(x) + f.f2(x)[0], rel=1e-10, abs=1e-10)
        assert layout.value(objective, x) == pytest.approx(formula(x), rel=1e-10, abs=1e-10)
    assert_above_tangents(f.f1, points)
    assert_above_tangents(f.f2, points)


@pytest.mark.parametrize("seed", range(60))
def test_explicit_split_is_the_same_split(seed):
    objective, _, points = case(seed)
    f = ns.split(objective)
    form, layout, *_ = graph_of(f)
    f1, f2 = (function_of(Graph(part, layout)) for part in explicit_split(form))
    for x in points:
        assert (f1(x), f2(x)) == pytest.approx((f.f1(x)[0], f.f2(x)[0]), rel=1e-9, abs=1e-9)


# Each makes the majorants of a function.
MAJORISERS = {
    "tight": Majoriser,
    "classical": lambda f: Majoriser(f, tight=False),
    "proximal": lambda f: Majoriser(f, proximal=0.5),
    "of oracles": lambda f: Majoriser(ns.DCFunction(f.f1, f.f2)),
}


@pytest.mark.parametrize("kind", MAJORISERS)
@pytest.mark.parametrize("seed", range(60))
def test_majorant_is_convex_and_touches_from_above(seed, kind):
    objective, formula, points = case(seed)
    majoriser, values = MAJORISERS[kind](ns.split(objective)), np.array([*map(formula, points)])
    for k in (0, 1, 10):
        majorant = majoriser.at(points[k])
        upper = majorant.function()
        above = np.array([*map(upper, points)])
        assert upper.is_convex
        assert (majorant.value, above[k]) == pytest.approx([values[k]] * 2, rel=1e-9, abs=1e-9)
        assert not (above < values - 1e-9 * (1 + np.abs(values))).any()
        inside = [x for x in points if np.isfinite([*upper.f1(x)[1], upper(x)]).all()]
        assert_above_tangents(upper.f1, inside)
        assert np.isfinite(upper(points[k] + 1e-4))  # further off, it may leave a domain


@pytest.mark.parametrize("kind", MAJORISERS)
@pytest.mark.parametrize("seed", range(20))
def test_majorant_is_unchanged_by_later_ones(seed, kind):
    objective, _, points = case(seed)
    f = ns.split(objective)
    majoriser, anchor = MAJORISERS[kind](f), points[10].copy()
    first = majoriser.at(anchor)
    before = [first.function().f1(x) for x in points[:5]], first.is_tied
    for x in points[:5]:
        anchor[:] = x
        majoriser.at(anchor).function().f1(-x)
        f.evaluate(x)
    np.testing.assert_equal(first.x, points[10])
    np.testing.assert_equal(([first.function().f1(x) for x in points[:5]], first.is_tied), before)


@pytest.mark.parametrize("seed", range(60))
def test_untied_tight_majorant_has_the_slopes_of_f(seed):
    """So a point that minimises its own majorant is a local minimum to first order."""
    objective, formula, points = case(seed)
    majoriser = Majoriser(ns.split(objective))
    for x in points[[0, 1, 10]]:
        majorant = majoriser.at(x)
        if not majorant.is_tied:
            upper, near = majorant.function(), x + 1e-9 * points[9:14]
            errors = [upper(y) - formula(y) for y in near]
            assert max(errors) <= 1e-12 * (1 + abs(majorant.value))


def test_the_trees_draw_on_every_atom():
    source = inspect.getsource(sys.modules[__name__])
    public = set(atoms.__all__) & set(ns.__all__)
    public.remove("log_det")  # Random points leave its domain, so it has tests of its own.
    assert not [name for name in public if not re.search(rf"ns\.{name}\b", source)]


@pytest.mark.parametrize("seed", range(30))
def test_a_root_at_a_cusp_has_majorants_though_no_split(seed):
    rng = np.random.default_rng(seed)
    term, inner = draw(rng, ns.Variable(N), depth=seed % 3)
    weights, points = rng.choice([-1, 1], N), rng.normal(size=(12, N))
    f = ns.Problem(weights @ abs(term + 0.3) ** 0.5).function
    values = np.sqrt(np.abs([inner(x) + 0.3 for x in points])) @ weights
    upper = Majoriser(f).at(points[0]).function()
    above = np.array([*map(upper, points)])
    assert above[0] == pytest.approx(values[0])
    assert not (above < values - 1e-9).any()  # it has no value where a minorant is negative
