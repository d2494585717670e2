"""BagFeatures, against its formulas in plain NumPy."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from bag_recipe import gaussian, recipe_kernel, scaling
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from nsopt._arrays import dense
from nsopt.learn import BagFeatures, PolyhedralClassifier, load, save
from nsopt.learn.bags import _features, _gaussian, _views

pytestmark = pytest.mark.filterwarnings("error")

KINDS = "combined", "statistics", "embedding", "set_kernel", "similarity", "dissimilarity"
every_kind = pytest.mark.parametrize("kind", KINDS)


def draw(count, seed=0, largest=9):
    """Columns in different units, of which one has ties and one is constant."""
    rng = np.random.default_rng(seed)
    bags = [rng.normal(size=(n, 5)) * [1, 30, 0.1, 1, 0] for n in rng.integers(1, largest, count)]
    return [np.column_stack([bag[:, :3] + 2, bag[:, 3:].round()]) for bag in bags]


def words(count, seed=0):
    rng = np.random.default_rng(seed)
    shapes = [(n, 60) for n in rng.integers(1, 6, count)]
    return [rng.integers(-1, 4, shape) * (rng.random(shape) < 0.06) * 1.0 for shape in shapes]


TRAIN, TEST = draw(40), draw(9, seed=1)


def products(features, train, test):
    rows = features.fit_transform(train)
    return np.vstack([rows, features.transform(test)]) @ rows.T


def test_the_combined_rows_give_the_average_of_the_four_kernels():
    assert_allclose(products(BagFeatures(), TRAIN, TEST), recipe_kernel(TRAIN, TEST), atol=1e-6)


@pytest.mark.parametrize("container", [np.array, sp.csr_array, sp.csc_matrix])
def test_columns_of_mostly_zeros_keep_their_unit(container):
    train, test = words(30), words(5, seed=1)
    found = products(BagFeatures(), *([container(bag) for bag in bags] for bags in (train, test)))
    assert_allclose(found, recipe_kernel(train, test, ["common"] * 3), atol=1e-6)


def test_a_column_of_another_unit_does_not_drown_the_words():
    rng, train = np.random.default_rng(0), words(30)
    noise = [rng.random((len(bag), 1)) for bag in train]
    small, large = ([np.c_[b, f(n)] for b, n in zip(train, noise, strict=True)] for f in UNITS)
    assert_allclose(
        *(products(BagFeatures(), bags, bags[:2]) for bags in (small, large)), atol=1e-5
    )


UNITS = lambda noise: 1e3 * noise, lambda noise: 1.7e9 + 1e5 * noise


@pytest.mark.parametrize("name", ["standard", "range", "rank"])
def test_each_kind_is_its_formula(name):
    Z, scale = scaling(np.vstack(TRAIN)[:, :4], name)
    train, test = ([scale(bag[:, :4]) for bag in bags] for bags in (TRAIN, TEST))

    def rows(kind):
        return BagFeatures(kind, name, gamma=2).fit(TRAIN).transform(TEST)

    assert_allclose(
        rows("statistics"), [[*A.min(0), *A.max(0), *A.mean(0)] for A in test], atol=1e-12
    )
    assert_allclose(rows("similarity"), [gaussian(A, Z, 2).max(axis=0) for A in test])
    squares = [[cdist(A, B, "sqeuclidean") for B in train] for A in test]
    nearest = [[(D.min(0).mean() + D.min(1).mean()) / 2 for D in row] for row in squares]
    assert_allclose(rows("dissimilarity"), nearest)
    means = [[gaussian(A, B, 2).mean() for B in train] for A in train + test]
    assert_allclose(products(BagFeatures("embedding", name, 2), TRAIN, TEST), means, atol=1e-8)
    assert_allclose(np.linalg.norm(rows("set_kernel"), axis=1), 1)


@every_kind
@pytest.mark.parametrize("n_landmarks", [None, 30])
@pytest.mark.parametrize("bags", [TRAIN, words(30)], ids=["dense", "sparse"])
def test_a_row_depends_on_its_bag_alone(kind, n_landmarks, bags, monkeypatch):
    features = BagFeatures(kind, n_landmarks=n_landmarks)
    expected = dense(features.fit_transform(bags))
    assert np.isfinite(expected).all() and expected.std(axis=0).max() > 1e-3
    monkeypatch.setattr(_views, "BATCH", 7)
    monkeypatch.setattr(_gaussian, "BLOCK", 3)
    changed = [sp.csr_array(bag[::-1]) for bag in bags[::-1]]
    assert_allclose(dense(features.transform(changed))[::-1], expected, atol=1e-5)
    assert len(features.get_feature_names_out()) == expected.shape[1]


def test_units_and_offsets_do_not_matter():
    train, test = ([1e9 + bag * [1e6, 1e3, 1e7, 1e4, 1] for bag in bags] for bags in (TRAIN, TEST))
    assert_allclose(products(BagFeatures(), train, test), recipe_kernel(TRAIN, TEST), atol=1e-5)


def test_landmarks_come_close_to_the_exact_kernel(monkeypatch):
    train, exact = draw(150, largest=15), BagFeatures()
    expected = products(exact, train, TEST)
    monkeypatch.setattr(_features, "EXACT_ROWS", 100)
    monkeypatch.setattr(_features, "LANDMARKS", 100)
    features = BagFeatures(n_landmarks=300)
    assert np.linalg.norm(products(features, train, TEST) - expected) < 0.2 * np.linalg.norm(
        expected
    )
    assert features.n_features_out_ == 100


def test_peers_stand_for_a_large_bag(monkeypatch):
    bags = [np.random.default_rng(n).normal(n / 500, size=(n, 2)) for n in (300, 3, 500, 100)]
    expected = products(BagFeatures("set_kernel"), bags, bags)
    monkeypatch.setattr(_gaussian, "_PEERS", 150)
    features = BagFeatures("set_kernel").fit(bags)
    rows = features.transform(bags)
    assert_allclose(rows @ rows.T, expected[:4], atol=0.05)
    assert_allclose(features.transform([bag[::-1] for bag in bags]), rows, atol=1e-6)


@every_kind
@pytest.mark.parametrize(
    "bags",
    [
        [[[1, 2]]],
        [[[1, 2]]] * 3,
        [[[0.0]], [[0.0], [0.0]]],
        [TRAIN[0]] * 4,
        [[[0.3]], [[0.1 + 0.2]]],
    ],
)
def test_bags_that_are_alike_get_equal_rows(kind, bags):
    rows = dense(BagFeatures(kind).fit_transform(bags))
    assert_allclose(rows, rows[[0] * len(bags)], atol=1e-6)


@every_kind
@pytest.mark.parametrize("bags", [TRAIN, words(40)], ids=["dense", "sparse"])
def test_any_model_can_follow_and_be_saved(kind, bags, tmp_path):
    y = np.array([bag[:, 1].max() for bag in bags]) > (20 if bags is TRAIN else 0)
    y[:8] = np.arange(8) % 2
    model = make_pipeline(
        BagFeatures(kind, n_landmarks=50), PolyhedralClassifier(1, C=100, inside=1)
    )
    scores = clone(model).fit(bags, y).decision_function(bags)
    save(model.fit(bags, y), tmp_path / "model")
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_allclose(copy.decision_function(bags), scores, atol=1e-9)
    assert model.score(bags, y) > max(y.mean(), 1 - y.mean())


def test_frames_in_and_out():
    frames = [pd.DataFrame(bag, columns=[*"abcde"]) for bag in TRAIN]
    features = BagFeatures("statistics").set_output(transform="pandas")
    assert_array_equal(
        features.fit_transform(frames), BagFeatures("statistics").fit_transform(TRAIN)
    )
    with pytest.raises(ValueError, match="feature names"):
        features.transform([frames[0][[*"edcba"]]])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kind": "mean"}, "unknown kind 'mean'"),
        ({"scaling": "z"}, "unknown scaling 'z'"),
        ({"gamma": 0}, "gamma"),
        ({"n_landmarks": 0}, "n_landmarks"),
    ],
)
def test_a_bad_parameter_is_named_and_leaves_no_fit(options, message):
    features = BagFeatures(**options)
    with pytest.raises(ValueError, match=message):
        features.fit(TRAIN)
    with pytest.raises(NotFittedError):
        features.transform(TEST)


def test_too_many_landmarks_are_refused_at_once():
    with pytest.raises(MemoryError, match="n_landmarks=1000000 is too large"):
        BagFeatures(n_landmarks=10**6).fit([np.zeros((10**6, 1))])
