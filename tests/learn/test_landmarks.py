"""Landmarks cover every class, and their number obeys the time limit."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline

from nsopt import learn
from nsopt.learn._landmarks import covering_sample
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
    with pytest.warns(ConvergenceWarning, match=r"time for only \d+ of 1,000 landmarks"):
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
