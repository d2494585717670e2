import re

import cvxopt
import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics.pairwise import rbf_kernel

from nsopt.learn import SphericalClassifier
from nsopt.problems import spherical

QUIET = {"show_progress": False, "abstol": 1e-8, "reltol": 1e-8, "feastol": 1e-8}


def by_cvxopt(X, y, cost, margin, center=None, reach=None):
    """The minimum over (centre, z − ‖centre‖², s, losses), as a cone program."""
    if center is not None:
        X = X - center
    lengths, (n, d) = (X**2).sum(axis=1), X.shape
    if center is not None and reach is None:
        X, d = X[:, :0], 0
    unit = np.eye(d + 2 + n)
    level, s, losses = unit[d], unit[d + 1], unit[d + 2 :]
    G = [np.c_[-2 * y[:, None] * X, -y, np.full(n, margin), -np.eye(n)], -losses, [-s]]
    h = [-y * lengths, np.zeros(n + 1)]
    if d == 0:
        G, h = [*G, [margin * s - level]], [*h, [0]]
    dims = {"l": sum(map(len, h)), "q": [], "s": []}
    if reach is not None:
        G, h, dims["q"] = [*G, [0 * s], unit[:d]], [*h, [reach], np.zeros(d)], [d + 1]
    P = np.diag(2.0 * (not margin) * (np.arange(len(unit)) < d))
    q = cost @ losses + (-s if margin else level + s)
    arrays = map(cvxopt.matrix, (P, q, np.vstack(G), np.concatenate(h)))
    answer = cvxopt.solvers.coneqp(*arrays, dims, options=QUIET)
    assert answer["status"] == "optimal"
    return answer["primal objective"]


def objective(sphere, X, y, cost, margin):
    excess = y * (((X - sphere.center) ** 2).sum(axis=1) - sphere.z)
    return cost @ np.maximum(sphere.s + excess, 0) + (-sphere.s if margin else sphere.z)


@pytest.mark.parametrize("C", [0.06, 0.1, 1, 50])
@pytest.mark.parametrize("margin", [False, True])
@pytest.mark.parametrize("kind", ["fixed", "free", "bounded", "sparse"])
def test_the_global_minimum_matches_cvxopt(overlapping, kind, margin, C):
    X, y, weight = overlapping(seed=int(10 * C))
    middle = np.average(X[y > 0], axis=0, weights=weight[y > 0])
    settings, reference = {
        "fixed": ({"center": [2, 0, 0]}, {"center": [2, 0, 0]}),
        "free": ({"max_center_shift": None}, {}),
    }.get(kind, ({"max_center_shift": 0.2}, {"center": middle, "reach": 0.2}))
    rows = sp.csr_array(X) if kind == "sparse" else X
    sphere, result = spherical.solve(rows, y, C=C, margin=margin, weight=weight, **settings)
    best = by_cvxopt(X, y, C * weight, margin, **reference)
    assert result.status == "optimal"
    assert result.bound <= best + 1e-6 * abs(best)
    assert result.fun == pytest.approx(best, rel=1e-6)
    assert objective(sphere, X, y, C * weight, margin) == pytest.approx(best, rel=1e-6)
    assert 0 <= sphere.s <= sphere.z
    assert np.linalg.norm(sphere.center - middle) <= reference.get("reach", np.inf) * (1 + 1e-12)


@pytest.mark.parametrize("seed", range(20))
def test_sorting_copes_with_ties_and_the_ends_of_the_range_of_C(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(-2, 3, size=(12, 2)).astype(float), np.repeat([1.0, -1.0], [4, 8])
    for margin, C in [(True, 1 / 16), (True, 1 / 8), (True, 1 / 4), (False, 1 / 2), (False, 1)]:
        sphere, _ = spherical.solve(X, y, C=C, margin=margin, center=[0, 0])
        cost = np.full(12, C)
        radii = [(p, q) for q in range(9) for p in range(q + 1) if margin or p == q]
        spheres = (spherical.Sphere(sphere.center, (q + p) / 2, (q - p) / 2) for p, q in radii)
        best = min(objective(other, X, y, cost, margin) for other in spheres)
        assert objective(sphere, X, y, cost, margin) == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize("margin", [False, True])
def test_the_units_and_the_origin_do_not_matter(overlapping, scale, margin):
    X, y, _ = overlapping()
    plain = SphericalClassifier(margin=margin).fit(X, y)
    scaled = SphericalClassifier(margin=margin).fit(scale * (X + 1000), y)
    assert scaled.result_.status == "optimal"
    assert scaled.result_.fun / scale**2 == pytest.approx(plain.result_.fun, rel=1e-5)


@pytest.mark.parametrize("center", ["free", "barycenter"])
@pytest.mark.parametrize("margin", [False, True])
@pytest.mark.parametrize("disc", [0, 1])
def test_disc_in_ring(disc_in_ring, disc, margin, center):
    (X, y), (X_test, y_test) = disc_in_ring(300), disc_in_ring(2000, seed=1)
    model = SphericalClassifier(margin=margin, center=center).fit(X, y == disc)
    assert model.inside_ == disc
    assert model.score(X_test, y_test == disc) >= (0.97 if center == "free" else 0.95)
    assert (model.margin_ > 0) == margin
    inside = np.linalg.norm(X_test - model.center_, axis=1) < model.radius_
    assert np.array_equal(model.predict(X_test) == disc, inside)


def test_a_kernel_sphere_measures_distances_in_the_feature_space(disc_in_ring):
    (X, y), (new, _) = disc_in_ring(40), disc_in_ring(20, seed=1)
    model = SphericalClassifier(center="barycenter", inside=1, kernel="rbf", gamma=4).fit(X, y)
    A = X[y == 1]
    d = 1 - 2 * rbf_kernel(new, A, 4).mean(axis=1) + rbf_kernel(A, A, 4).mean()
    assert model.decision_function(new) == pytest.approx(model.radius_**2 - d, abs=1e-8)
    assert not hasattr(model, "center_")

    model.set_params(center=X[1]).fit(X, y)
    d = 2 - 2 * rbf_kernel(new, X[[1]], 4)[:, 0]
    assert model.decision_function(new) == pytest.approx(model.radius_**2 - d, abs=1e-8)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"margin": False}, "sphere is empty; C must be above 1/m = "),
        ({"center": "barycenter"}, "unbounded; C must be at least "),
        ({}, "unbounded; C must be at least "),
        ({"max_center_shift": None}, "unbounded; C must be at least "),
    ],
)
def test_the_error_gives_the_valid_range_of_C(overlapping, settings, message):
    X, y, _ = overlapping()
    model = SphericalClassifier(C=1e-3, inside=1, **settings)
    with pytest.raises(ValueError, match=message) as error:
        model.fit(X, y)
    least = float(re.search(message + r"([\d.]+)", str(error.value))[1])
    assert model.set_params(C=1.01 * least).fit(X, y).result_.status == "optimal"
    with pytest.raises(ValueError, match="C must be"):
        model.set_params(C=0.99 * least).fit(X, y)


def test_auto_passes_over_a_side_whose_sphere_is_empty(overlapping):
    X, y, _ = overlapping()
    assert SphericalClassifier(C=1 / 30, margin=False).fit(X, y).inside_ == -1
    with pytest.raises(ValueError, match=r"If class 1.0 is inside.*0.05.*class -1.0.*0.025"):
        SphericalClassifier(C=1 / 50, margin=False).fit(X, y)


def test_separable_classes_need_a_bound_on_the_centre():
    X, y = [[0, 0], [0, 1], [3, 0], [3, 1]], [0, 0, 1, 1]
    with pytest.raises(ValueError, match=r"unbounded for every C.*max_center_shift"):
        SphericalClassifier(C=100, max_center_shift=np.inf).fit(X, y)
    model = SphericalClassifier(C=100, max_center_shift=5, inside=0).fit(X, y)
    assert model.center_ == pytest.approx([-5, 0.5], abs=1e-2)


def test_known_figures(standardised):
    X, y = standardised("diagnostic")
    benign = np.bincount(y).argmax()
    model = SphericalClassifier(C=1, margin=False, inside=benign).fit(X, y)
    assert model.result_.fun == pytest.approx(403.1675, abs=1e-3)
    with pytest.raises(ValueError, match=r"at least 0\.0227"):
        SphericalClassifier(C=0.02, max_center_shift=None).fit(*standardised("cancer683"))


@pytest.mark.parametrize("name", ["cancer683", "diagnostic", "heart297", "pima", "sonar"])
def test_the_defaults_leave_a_margin(standardised, name):
    for center in ("free", "barycenter"):
        model = SphericalClassifier(center=center).fit(*standardised(name))
        assert model.margin_ > 0
        assert model.result_.status == "optimal"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"C": -1}, "C must be"),
        ({"C": "big"}, "unknown C"),
        ({"margin": 0.5}, "margin must be True or False"),
        ({"center": "middle"}, "unknown center"),
        ({"center": [1, 2]}, "point with 3 coordinates"),
        ({"center": [1, 2, np.nan], "kernel": "rbf"}, "finite point"),
        ({"max_center_shift": -1}, "max_center_shift must be"),
        ({"inside": 7}, r"one of the classes \[-1.0, 1.0\]"),
    ],
)
def test_bad_parameters(overlapping, settings, message):
    with pytest.raises(ValueError, match=message):
        SphericalClassifier(**settings).fit(*overlapping()[:2])
