import numpy as np
import pytest

from nsopt.learn import PolyhedralClassifier, SVMClassifier
from nsopt.problems import polyhedral


@pytest.mark.parametrize("C", [1.0, None])
@pytest.mark.parametrize("disc", [0, 1])
def test_six_planes_enclose_the_disc(disc_in_ring, disc, C):
    (X, y), (X_test, y_test) = disc_in_ring(300), disc_in_ring(2000, seed=1)
    model = PolyhedralClassifier(n_planes=6, C=C).fit(X, y == disc)
    assert model.inside_ == disc
    assert model.score(X_test, y_test == disc) >= 0.97
    inside = (X_test @ model.normals_.T + model.offsets_ < 0).all(axis=1)
    assert np.array_equal(model.predict(X_test) == disc, inside)


def test_the_error_function_reaches_zero_where_planes_separate():
    X, y = [[0, 0], [1, 1], [0, 1], [1, 0]], [1, 1, 0, 0]
    result = PolyhedralClassifier(2, C=None).fit(X, y).result_
    assert (result.status, result.fun) == ("optimal", pytest.approx(0, abs=1e-10))
    assert PolyhedralClassifier(1, C=None).fit(X, y).result_.fun == pytest.approx(2)


@pytest.mark.parametrize("seed", range(4))
def test_one_plane_is_the_svm_and_more_are_no_worse(seed):
    rng, y = np.random.default_rng(seed), np.arange(60) % 2
    X = rng.normal(size=(60, 8)) + seed * y[:, None] / 2
    best = SVMClassifier().fit(X, y).result_.fun
    assert PolyhedralClassifier(1).fit(X, y).result_.fun == pytest.approx(best, rel=2e-4)
    assert PolyhedralClassifier(5).fit(X, y).result_.fun <= best * (1 + 2e-4)


def test_planes_that_are_not_needed_do_not_flatten_the_scores():
    X, y = np.arange(20.0)[:, None], np.arange(20) < 10
    model = PolyhedralClassifier(4, inside=True).fit(X, y)
    assert (np.diff(model.decision_function(X)) < 0).all()
    assert model.result_.fun == pytest.approx(model.problem(X, y).function(model.result_.x))


def test_more_planes_than_rows():
    X, y = [[0.0], [1.0], [1.0]], [0, 1, 1]
    assert PolyhedralClassifier(6, C=100).fit(X, y).score(X, y) == 1


def test_restarts_find_lower_minima(overlapping):
    once, often = (
        np.array([polyhedral.solve(*overlapping(seed=s)[:2], n_starts=n).fun for s in range(3)])
        for n in (1, 12)
    )
    assert (often <= once + 1e-6).all()
    assert (often < 0.99 * once).any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_planes": 0}, "n_planes must be"),
        ({"n_planes": 2.5}, "n_planes must be"),
        ({"C": 0}, "C must be"),
        ({"C": None, "class_weight": {1: 2}}, "cancels class_weight"),
        ({"inside": "disc"}, "one of the classes"),
    ],
)
def test_bad_parameters(disc_in_ring, settings, message):
    with pytest.raises(ValueError, match=message):
        PolyhedralClassifier(**settings).fit(*disc_in_ring(20))
