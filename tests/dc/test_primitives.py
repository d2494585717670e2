"""Every registered primitive's claims against plain NumPy, and the adding of a new one."""

import importlib
import itertools
import math
import sys

import numpy as np
import pytest
import scipy.sparse
import scipy.special

import nsopt as ns
from nsopt._jit import kernel
from nsopt.dc import TIES, Majoriser, primitives
from nsopt.dc.atoms._support import atom, elementwise
from nsopt.dc.primitives import (
    CLAIMS,
    FIRST_WINS,
    INTERPRETED,
    Curvature,
    Exp,
    Limited,
    Logistic,
    Max,
    Monotonicity,
    Norm,
    Power,
    Primitive,
    Product,
    Role,
    Sign,
    SumLargest,
    extreme_of,
    plane_of,
    registered,
)
from nsopt.solvers.core import Budget
from nsopt.solvers.qp import Aim, Cones, ConeSolver

# Each primitive's value on the last axis of t, with the parameter p.
FORMULAS = {
    "Exp": lambda t, p: np.exp(t[..., 0]),
    "Huber": lambda t, p: 2 * scipy.special.huber(1, t[..., 0]),
    "Logistic": lambda t, p: np.logaddexp(0, t[..., 0]),
    "LogSumExp": lambda t, p: scipy.special.logsumexp(t, axis=-1),
    "Max": lambda t, p: t.max(axis=-1),
    "Norm": lambda t, p: np.linalg.norm(t, axis=-1),
    "Power": lambda t, p: np.abs(t[..., 0]) ** p,
    "SumLargest": lambda t, p: np.sort(t)[..., -int(p) :].sum(axis=-1),
    "PNorm": lambda t, p: np.linalg.norm(t, p, axis=-1),
    "Log": lambda t, p: -np.log1p(-t[..., 0]) if p else -np.log(-t[..., 0]),
    "Reciprocal": lambda t, p: (-t[..., 0]) ** -p,
    "Root": lambda t, p: -((-t[..., 0]) ** p),
    "CappedRoot": lambda t, p: np.where(t > -1, t, -(np.abs(t) ** p))[..., 0],
    "FoldedPenalty": lambda t, p: folded(np.minimum(-t[..., 0], 1), p),
    "HalfSigmoid": lambda t, p: np.where(t < 0, half_erf(t) if p else np.arctan(t), t)[..., 0],
    "RaisedCosine": lambda t, p: (np.cos(np.nan_to_num(t)) + t**2 / 2)[..., 0],
    "Entropy": lambda t, p: -scipy.special.entr(-t[..., 0]),
    "SquareOverLinear": lambda t, p: np.maximum(t[..., 0], 0) ** 2 / -t[..., 1],
    "LogDet": lambda t, p: -np.log(-eigenvalues(t)).sum(axis=-1),
    "KyFan": lambda t, p: singular_values(t)[..., : int(p)].sum(axis=-1),
    "Shortfall": lambda t, p: np.maximum(singular_values(t) - 1, 0).sum(axis=-1),
    "PairHinge": lambda t, p: (
        (t[..., : int(p), None] + t[..., None, int(p) :]).clip(0).mean((-2, -1))
    ),
    "LambdaMax": lambda t, p: largest_eigenvalue(t),
    "Tilted": lambda t, p: (largest_eigenvalue(t) + t.sum(axis=-1)) / 2,
}
CONVEX = [k for k in registered() if k.sample_parameters and k.curvature is not Curvature.SADDLE]
STEP = 1e-7


def half_erf(t):
    return np.sqrt(np.pi) / 2 * scipy.special.erf(t)


def folded(s, a):
    return np.maximum(s - a, 0) ** 2 / (2 - 2 * a) - s


def singular_values(t):
    return np.linalg.svd(t.reshape(*t.shape[:-1], -1, 2), compute_uv=False)


def largest_eigenvalue(t):
    return eigenvalues(t)[..., -1]


def eigenvalues(t):
    T = t.reshape(*t.shape[:-1], math.isqrt(t.shape[-1]), -1)
    return np.linalg.eigvalsh(T + T.swapaxes(-1, -2)) / 2


def evaluate(primitive, points, ties=FIRST_WINS):
    """The values and the slopes, with each row as one segment."""
    values, slopes = primitive.evaluate(points.ravel(), segments(points), ties)
    return values, slopes.reshape(points.shape)


def segments(points):
    return np.arange(0, points.size + 1, points.shape[1])


def sample(size, end=np.inf, limited=Limited.ENTRIES):
    """Whole points, which fall on kinks and ties, and others. They stay clear of a domain's end."""
    rng = np.random.default_rng(size)
    whole = np.vstack([np.outer([0, 1, -1], np.ones(size)), rng.integers(-2, 3, (25, size))])
    points = np.vstack([whole, 2 * rng.normal(size=(25, size))])
    if limited is Limited.EIGENVALUES:
        return points - np.outer(
            np.ceil(largest_eigenvalue(points)) + 1, edge_normal(size, limited)
        )
    inside = -np.abs(points) - 0.5 + end / 2
    return points if end == np.inf else np.where(edge_normal(size, limited), inside, points)


def edge_normal(size, limited):
    """The direction in which what is limited grows by 1."""
    if limited is Limited.EIGENVALUES:
        return np.eye(math.isqrt(size)).ravel()
    return np.eye(size)[-1] if limited is Limited.LAST_ENTRY else np.ones(size)


def one_sided_slopes(formula, points):
    here, steps = formula(points)[:, None], STEP * np.eye(points.shape[1])
    left, right = (formula(points[:, None] + sign * steps) for sign in (-1, 1))
    return (here - left) / STEP, (right - here) / STEP


def check_value(primitive, formula, points):
    """At infinity too, since the calculus bounds a term by the values at its interval's ends."""
    far = np.where(np.abs(points) > 1, np.inf, 1) * points
    ends = np.vstack([np.minimum(far, 1), np.maximum(far, -1)])
    if primitive.limited is Limited.LAST_ENTRY:  # A quotient of two infinities has no value.
        ends = np.vstack([np.c_[far[:, :-1], points[:, -1]], np.c_[points[:, :-1], far[:, -1]]])
    if primitive.monotonicity is not Monotonicity.NONE and primitive.address != INTERPRETED:
        np.testing.assert_allclose(evaluate(primitive, ends)[0], formula(ends), rtol=1e-12)
    for scaled in (points, 1e-9 * points, 50 * points):
        for ties in (FIRST_WINS, TIES):
            values = evaluate(primitive, scaled, ties)[0]
            rounding = 1e-14 * np.abs(scaled).max() * (primitive.address == INTERPRETED)
            np.testing.assert_allclose(values, formula(scaled), rtol=1e-12, atol=rounding)


def check_degree(primitive, formula, points):
    if primitive.degree is not None:
        assert primitive.degree >= 1
        np.testing.assert_allclose(formula(4 * points), 4**primitive.degree * formula(points))


def check_rule(primitive, formula, points):
    """A tape runs the rule, so that must agree with a `write` of the primitive's own."""
    if primitive.address != INTERPRETED:
        values, slopes = np.empty(len(points)), np.empty(points.size)
        Primitive.write(primitive, points.flatten(), segments(points), FIRST_WINS, values, slopes)
        for found, expected in zip((values, slopes), evaluate(primitive, points), strict=True):
            np.testing.assert_allclose(found, expected.ravel(), rtol=1e-14)


def check_domain(primitive, formula, points):
    """The slope is infinite at its end, and there is no value beyond."""
    if primitive.domain_end < np.inf:
        normal = edge_normal(points.shape[1], primitive.limited)
        beyond = np.outer(primitive.domain_end + np.array([0, 1e-9, 5]), normal)
        beyond[:, 0] += primitive.limited is Limited.LAST_ENTRY
        values, slopes = evaluate(primitive, beyond)
        if isinstance(primitive, primitives.Entropy):  # It takes the tangent at 1e-300 there.
            assert (values[0], slopes[0, 0]) == (0, pytest.approx(-np.log(1e-300) - 1))
        else:
            assert slopes[0, -1] == np.inf
        assert np.isnan(values[1:]).all()
    assert np.isfinite(evaluate(primitive, points)[0]).all()


def check_image(primitive, formula, points):
    lower, upper = np.minimum(points, points[::-1]), np.maximum(points, points[::-1])
    low, high = primitive.image(lower.ravel(), upper.ravel(), segments(points))
    for share in np.random.default_rng(0).random((20, *points.shape)):
        with np.errstate(invalid="ignore"):  # A box around definite matrices holds others too.
            values = formula(lower + share * (upper - lower))
        is_outside = np.isnan(values) & (primitive.limited is Limited.EIGENVALUES)
        assert (is_outside | (low - 1e-12 <= values) & (values <= high + 1e-12)).all()


def check_slope(primitive, formula, points):
    """Each slope is a subgradient, however ties are broken, and none is steeper than claimed."""
    left, right = one_sided_slopes(formula, points)
    for ties in (FIRST_WINS, 0.0, TIES):
        values, slopes = evaluate(primitive, points, ties)
        slack = 1e-6 * (1 + np.abs(values[:, None]))
        assert ((left - slack <= slopes) & (slopes <= right + slack)).all()
        tangents = values[:, None] + np.einsum("in,ijn->ij", slopes, points - points[:, None])
        assert (tangents <= formula(points) + 1e-10).all()
    for scaled in (points, 50 * points):
        assert np.abs(evaluate(primitive, scaled)[1]).max() <= primitive.steepest + 1e-12


def check_kinks(primitive, formula, points):
    left, right = one_sided_slopes(formula, points)
    kinks = primitive.kinks(evaluate(primitive, points, TIES)[1].ravel(), segments(points))
    np.testing.assert_equal(kinks, (right - left > 1e-2).any(axis=1))


def check_curvature(primitive, formula, points):
    """It is convex, and between its kinks it bends exactly if it says so."""
    chords = (formula(points)[:, None] + formula(points)) / 2
    assert (formula((points[:, None] + points) / 2) <= chords + 1e-12).all()
    generic = points[(points % 1 != 0).all(axis=1)]
    step = 1e-4 * generic[::-1]
    along = formula(generic + np.arange(-2, 3)[:, None, None] * step)
    bend = np.diff(along, 2, axis=0)[[0, 2]].min(axis=0)  # a kink nearby lies on one side only
    if primitive.curvature is Curvature.PIECEWISE_LINEAR:
        assert bend.max() < 1e-13
    elif primitive.elementwise or points.shape[1] > 1:
        assert bend.max() > 1e-11


def check_monotonicity(primitive, formula, points):
    """The slopes that it chooses at a kink must show it too, since majorants are made of them."""
    growth = np.random.default_rng(0).random(points.shape) / 2
    slopes = np.array([evaluate(primitive, points, ties)[1] for ties in (FIRST_WINS, TIES)])
    if primitive.monotonicity is Monotonicity.INCREASING:
        assert (formula(points + growth) >= formula(points)).all()
        assert (slopes >= 0).all()
    elif primitive.monotonicity is Monotonicity.IN_MAGNITUDE:
        np.testing.assert_allclose(formula(np.abs(points)), formula(points))
        assert (formula(np.abs(points) + growth) >= formula(points)).all()
        assert (slopes[:, points >= 0] >= 0).all()
    else:
        assert primitive.monotonicity is Monotonicity.NONE


def check_sign(primitive, formula, points):
    with np.errstate(invalid="ignore"):  # Some of these points are outside a domain.
        least = np.nanmin([formula(each) for each in (points, points - 5, points / 2)])
    assert primitive.sign is (Sign.NONNEGATIVE if least >= 0 else Sign.ANY)


def check_role(primitive, formula, points):
    meanings = {Role.MAXIMUM: points.max(axis=1), Role.SQUARE: points[:, 0] ** 2}
    if primitive.role is not Role.GENERAL:
        np.testing.assert_allclose(formula(points), meanings[primitive.role])


def check_conic_form(primitive, formula, points):
    """The least y that the cones allow, at a fixed t, is the value."""
    size, epigraph = points.shape[1], primitive.epigraph(points.shape[1])
    if epigraph is None:
        assert type(primitive).__name__ in FORMULAS, "nothing independent checks its values"
        return
    rows = np.vstack([scipy.sparse.coo_array(cone.rows).toarray() for cone in epigraph])
    heights = [(c, 3 if c.kind in ("exponential", "power") else c.rows.shape[0]) for c in epigraph]
    cones = [Cones(c.kind, height, c.rows.shape[0] // height, c.alpha) for c, height in heights]
    fixed = np.r_[0, 2 : 2 + size]
    A = scipy.sparse.csc_array(-np.delete(rows, fixed, axis=1))
    P, cost = scipy.sparse.csc_array((A.shape[1],) * 2), np.eye(A.shape[1])[0]
    for t in points[::4]:
        answer = ConeSolver(cones, 0).solve(
            P, cost, A, rows[:, fixed] @ np.r_[1, t], Aim(1e-8), Budget()
        )
        assert "Solved" in answer.status
        assert answer.v[0] == pytest.approx(formula(t), rel=1e-6, abs=1e-6)


@kernel
def bounds_in(claims, box, slope, side, out):
    size = len(box) // 3
    out[0] = plane_of(claims[0], box, slope, size, side)
    out[1] = extreme_of(claims[0], box, slope[2 * size :], size, side)


def check_envelope(primitive, formula, points):
    """Its planes and its extremes hold at the corners of a box and inside. They close in on it."""
    claims, rng = np.array([primitive.claims], CLAIMS), np.random.default_rng(0)
    size, out = points.shape[1], np.empty(2)
    for point, width in zip(points[::2], itertools.cycle([0.4, 0.1, 1e-5, 0, 5, np.inf])):
        if primitive.limited is Limited.EIGENVALUES:
            width = min(width, 0.5) / size
        low, high = point + [[-width], [min(width, 5)]] * rng.uniform(size=(2, size))
        high[-1] = min(high[-1], primitive.domain_end - 1e-3)
        shares = np.vstack([rng.uniform(size=(20, size)), rng.integers(2, size=(20, size))])
        inside = high - np.minimum(high - low, 30) * shares
        for side in (-1, 1):
            slope, values = np.zeros(4 * size), formula(inside)
            bounds_in(claims, np.r_[point, low, high], slope, side, out)
            plane = out[0] + (inside @ slope[:size] if np.isfinite(out[0]) else 0)
            for bound in (plane, out[1]):
                assert (side * (bound - values) >= -1e-9 * (1 + np.abs(values))).all()
                assert width > 1e-5 or np.allclose(bound, values, rtol=1e-2, atol=1e-2)


CHECKS = [
    *(check_value, check_domain, check_image, check_slope, check_kinks, check_curvature),
    *(check_monotonicity, check_sign, check_role, check_conic_form, check_rule, check_degree),
    check_envelope,
]


def check_claims(kind, formula, checks=CHECKS):
    for p in kind.sample_parameters:
        for size in (1,) if kind.elementwise else kind.sample_sizes:
            for check in checks:
                check(
                    kind(p),
                    lambda t, p=p: formula(t, p),
                    sample(size, kind(p).domain_end, kind.limited),
                )


def by_its_rule(kind):
    """For a primitive with no formula here. Its conic form still checks its values."""

    def formula(t, p):
        return evaluate(kind(p), t.reshape(-1, t.shape[-1]))[0].reshape(t.shape[:-1])

    return formula


@pytest.mark.parametrize("check", CHECKS)
def test_a_primitive_needs_no_formula(check):
    check_claims(SumLargest, by_its_rule(SumLargest), [check])


@pytest.mark.parametrize("check", CHECKS)
@pytest.mark.parametrize("kind", CONVEX)
def test_a_primitive_is_what_it_claims(kind, check):
    check_claims(kind, FORMULAS.get(kind.__name__, by_its_rule(kind)), [check])


def test_a_product_has_its_values_slopes_and_image():
    points = sample(2)
    np.testing.assert_equal(evaluate(Product(), points)[1], points[:, ::-1])
    for check in (check_value, check_image, check_envelope):
        check(Product(), lambda t: t.prod(axis=-1), points)


@pytest.mark.parametrize(
    ("p", "wave"), [*enumerate([np.arctan, scipy.special.erf, np.cos, np.sin])]
)
def test_a_wave_has_its_values_slopes_and_image(p, wave):
    points, primitive = sample(1), primitives.Wave(float(p))
    slopes = one_sided_slopes(formula := lambda t: wave(t[..., 0]), points)[0]
    np.testing.assert_allclose(evaluate(primitive, points)[1], slopes, atol=1e-6)
    for check in (check_value, check_image, check_envelope):
        check(primitive, formula, points)


def test_every_formula_has_its_primitive():
    assert {kind.__name__ for kind in registered()} >= set(FORMULAS)


@pytest.mark.parametrize(
    ("kind", "name", "claim", "check"),
    [
        (Logistic, "write", Exp.write, check_value),
        (Logistic, "write", Exp.write, check_slope),
        (Logistic, "rule", staticmethod(Exp.rule), check_rule),
        (Exp, "steepest", 100.0, check_slope),
        (Max, "kinks", Norm.kinks, check_kinks),
        (Norm, "curvature", Curvature.PIECEWISE_LINEAR, check_curvature),
        (Max, "curvature", Curvature.CURVED, check_curvature),
        (Power, "monotonicity", Monotonicity.INCREASING, check_monotonicity),
        (Exp, "monotonicity", Monotonicity.IN_MAGNITUDE, check_monotonicity),
        (Max, "sign", Sign.NONNEGATIVE, check_sign),
        (SumLargest, "role", Role.MAXIMUM, check_role),
        (Norm, "envelope", staticmethod(Max.envelope), check_envelope),
        (Logistic, "epigraph", Exp.epigraph, check_conic_form),
    ],
)
def test_a_false_claim_is_caught(kind, name, claim, check):
    with pytest.raises(AssertionError):
        check_claims(type("False", (kind,), {name: claim}), FORMULAS[kind.__name__], [check])


NEW_FILE = '''"""√(1 + t²)."""

import math

import numpy as np

from nsopt.dc.primitives._epigraph import Cone, coordinates
from nsopt.dc.primitives._primitive import Monotonicity, Sign, Smooth


class SoftAbs(Smooth):
    monotonicity = Monotonicity.IN_MAGNITUDE
    sign = Sign.NONNEGATIVE
    steepest = 1.0

    @staticmethod
    def rule(t, slope, size, parameter, ties):
        value = math.hypot(1.0, t[0])
        slope[0] = t[0] / value
        return value

    def epigraph(self, size):
        one, y, t, _ = coordinates(size)
        return [Cone("second_order", np.vstack([y, one, t]))]
'''
NEW_MODULE = "nsopt.dc.primitives._soft_abs"
NEW_LINE = f"from {NEW_MODULE} import SoftAbs as SoftAbs"


@pytest.fixture(scope="module")
def new_file(tmp_path_factory):
    """The class in one more file of the package."""
    folder = tmp_path_factory.mktemp("primitives")
    (folder / "_soft_abs.py").write_text(NEW_FILE, encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(primitives, "__path__", [*primitives.__path__, str(folder)])
        yield importlib.import_module(NEW_MODULE).SoftAbs
    del sys.modules[NEW_MODULE], primitives._soft_abs


@pytest.fixture
def soft_abs(new_file):
    """Its atom, after one more line in the package's ``__init__``."""
    exec(NEW_LINE, vars(primitives))
    yield atom(lambda x: elementwise(primitives.SoftAbs(), x, f"soft_abs({x})"))
    del primitives.SoftAbs


def test_one_file_and_one_line_add_a_primitive(new_file, soft_abs):
    assert new_file in registered()
    check_claims(new_file, lambda t, p: np.hypot(1, t[..., 0]))
    np.testing.assert_allclose(soft_abs([0, 0.75]), [1, 1.25])


def test_the_calculus_follows_a_new_primitive(soft_abs):
    x, points = ns.Variable(2), sample(2)
    assert soft_abs(ns.pos(x)).is_convex
    assert ns.square(soft_abs(x)).is_convex
    with pytest.raises(ns.NotDCError, match="affine or nonnegative"):
        soft_abs(ns.pos(x) - 1)

    f = ns.split(ns.sum([3, -1] * soft_abs(ns.minimum(ns.abs(x), 1))))
    values = np.hypot(1, np.abs(points).clip(max=1)) @ [3, -1]
    np.testing.assert_allclose([*map(f, points)], values)
    ns.check(f)
    upper = Majoriser(f).at(points[-1]).function()
    assert upper(points[-1]) == pytest.approx(values[-1])
    assert ([*map(upper, points)] >= values - 1e-12).all()


@pytest.mark.parametrize("method", ["dca", "bundle"])
def test_both_methods_minimise_with_a_new_primitive(soft_abs, method):
    x = ns.Variable(2)
    convex = ns.minimize(ns.sum(soft_abs(x - [1, 2]) - 0.6 * x), method=method)
    assert convex.success
    assert convex.fun == pytest.approx(2 * 0.8 - 0.6 * 3, abs=1e-5)
    np.testing.assert_allclose(convex.x, [1.75, 2.75], atol=1e-2)

    # The slope x − 2x / √(1 + x²) is 0 where x² = 3.
    dc = ns.minimize(ns.sum(x**2 / 2 - 2 * soft_abs(x)), [1, -3], method=method)
    assert dc.success
    assert dc.fun == pytest.approx(-5, abs=1e-5)
    np.testing.assert_allclose(np.abs(dc.x), np.sqrt(3), atol=1e-2)


def test_a_model_with_a_new_primitive_is_proved(soft_abs):
    x = ns.Variable(bounds=(-9, 9))
    result = ns.minimize(x**2 / 2 - 2 * soft_abs(x) + x / 4, [2], method="global")
    grid = np.linspace(-9, 9, 100_001)
    assert result.status == "optimal"
    assert result.fun == pytest.approx((grid**2 / 2 - 2 * np.hypot(1, grid) + grid / 4).min())


def test_an_unknown_primitive_is_an_error(new_file):
    namesake = type("Exp", (Exp,), {})
    for kind in (new_file, namesake):
        with pytest.raises(TypeError, match=f"{kind.__name__}.* is not registered"):
            elementwise(kind(), ns.Variable(2), "unknown")


def test_a_primitive_that_is_not_monotone_needs_bounded_slopes_or_an_affine_argument(monkeypatch):
    monkeypatch.setattr(Exp, "monotonicity", Monotonicity.NONE)
    x = ns.Variable(2)
    assert ns.exp(2 * x).is_convex
    with pytest.raises(ns.NotDCError, match="needs an affine argument"):
        ns.exp(ns.pos(x))
