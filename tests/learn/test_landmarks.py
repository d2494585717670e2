"""Landmarks cover every class, and their number obeys the time limit."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

from nsopt import learn
from nsopt.learn.kernels import covering_sample, within_time
from nsopt.solvers.core import _budget


def rare_rows(count, seed):
    """Eight rows of the class 1 lie in a far cluster, from which the new rows come too."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(count, 10)), rng.permutation(count) < 8
    X[y] = 4 + 0.3 * rng.normal(size=(8, 10))
    return X, y.astype(int), 4 + 0.3 * rng.normal(size=(50, 10))


@pytest.mark.parametrize("seed", range(20))
def test_each_class_gets_its_claim(seed):
    rng = np.random.default_rng(seed)
    strata, size = rng.geometric(0.8, size=(500, 1 + seed % 2)), rng.integers(20, 200)
    chosen = covering_sample(500, size, strata, rng)
    assert len(set(chosen)) == size
    claim = max(size // (2 * sum(len(set(column)) for column in strata.T)), 1)
    for column in strata.T:
        assert (np.bincount(column[chosen]) >= np.minimum(np.bincount(column), claim)).all()


def test_a_rare_class_among_many_rows():
    X, y, new = rare_rows(6000, seed=1)
    assert learn.SVMClassifier(kernel="rbf").fit(X, y).predict(new).all()


@pytest.mark.parametrize("seed", range(3))
def test_no_model_loses_a_rare_class(seed):
    X, y, new = rare_rows(600, seed)
    small = {"kernel": "rbf", "n_components": 20}
    partial = np.where((np.arange(600) < 100) | (y == 1), y, -1)
    assert learn.TransductiveSVMClassifier(**small).fit(X, partial).predict(new).all()
    labels = np.c_[X[:, 0] > 0, y]
    several = learn.MultiLabelClassifier(learn.SVMClassifier(**small)).fit(X, labels)
    assert several.predict(new)[:, 1].all()
    for model in [
        learn.MILClassifier(**small),
        learn.BagSVMClassifier(n_landmarks=20),
        make_pipeline(learn.BagFeatures("similarity", n_landmarks=20), learn.SVMClassifier()),
    ]:
        assert model.fit(X[:, None], y).predict(new[:, None]).all(), model


def test_the_set_up_obeys_the_time_limit(monkeypatch):
    """The clock counts the kernel's values, of which the whole map would need a million."""
    values = []

    def kernel(A, B):
        values.append(len(A) * len(B))
        return rbf_kernel(A, B)

    monkeypatch.setattr(_budget, "thread_clock", lambda: lambda: sum(values) / 1e6)
    X, y, new = rare_rows(1000, seed=0)
    with pytest.warns(ConvergenceWarning, match=r"time_limit allowed only \d+ of 1,000 landmarks"):
        model = learn.SVMClassifier(kernel=kernel, time_limit=0.6).fit(X, y)
    assert sum(values) < 0.6e6 + 256 * 1000  # The residuals take the diagonal in blocks.
    assert model.predict(new).all()


def test_the_bag_svm_shrinks_its_map_only_if_time_is_short(make_bags):
    bags, y = make_bags(n=80)
    free, roomy = (learn.BagSVMClassifier(time_limit=t).fit(bags, y) for t in (None, 1e4))
    assert_array_equal(free.decision_function(bags), roomy.decision_function(bags))
    with pytest.warns(ConvergenceWarning) as caught:
        hurried = learn.BagSVMClassifier(time_limit=0).fit(bags, y)
    assert "only 32 of" in str(caught[0].message) and hurried.coef_.size <= 32


def test_wild_values_cost_the_bag_svm_no_accuracy(make_bags):
    (bags, y), (new, truth) = make_bags(n=80), make_bags(n=200, seed=1)
    clean = learn.BagSVMClassifier().fit(bags, y).score(new, truth)
    bags[0][0], bags[1][0, 1] = 1e6, -99999
    assert learn.BagSVMClassifier().fit(bags, y).score(new, truth) > clean - 0.03


@pytest.mark.parametrize("heights", [(100, 300), (-1e4, -3e4)])
def test_the_height_of_a_rare_spike_can_decide_the_class(heights, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    bags = rng.normal(size=(60, 150, 3))
    bags[:, 0, 0] = np.take(heights, y) + 10 * rng.normal(size=60)
    model = learn.BagSVMClassifier(n_landmarks=300).fit(bags[:30], y[:30])
    assert model.score(bags[30:], y[30:]) > 0.95
    learn.save(model, tmp_path / "model")
    loaded = learn.load(tmp_path / "model")
    assert_array_equal(loaded.decision_function(bags), model.decision_function(bags))


@pytest.mark.parametrize(("seconds", "most_work"), [(1e3, 1.0), (0.8, 1.15)])
def test_an_ample_limit_costs_next_to_nothing(monkeypatch, seconds, most_work):
    """The whole map takes 0.1 seconds, of which a twentieth is a fixed cost."""
    counts = []

    def work(count):
        return 1e6 * (count + 100)

    monkeypatch.setattr(
        _budget, "thread_clock", lambda: lambda: 0.1 * sum(map(work, counts)) / work(2000)
    )
    budget, rng = _budget.Budget(seconds), np.random.default_rng(0)
    within_time(lambda count, rng: counts.append(count), work, 2000, rng, budget)
    assert counts[-1] == 2000 and sum(map(work, counts)) <= most_work * work(2000)


def test_float32_bags_are_not_copied_and_give_the_same_model():
    X = np.random.default_rng(0).standard_normal((200, 500, 30), dtype=np.float32)
    y = np.arange(200) % 2
    X[:, 0, 0] += 1e30 * y
    model = learn.BagSVMClassifier(n_landmarks=20)
    expected = model.fit(X.astype(float), y).decision_function(X[:9].astype(float))
    tracemalloc.start()
    model.fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes
    assert_array_equal(model.decision_function(X[:9]), expected)


def test_ragged_labels_are_named():
    with pytest.raises(ValueError, match="equally many labels for each bag"):
        learn.BagFeatures().fit([[[0]], [[1]]], [[0], [0, 1]])
