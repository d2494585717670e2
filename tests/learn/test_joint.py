"""Joint multiclass models: one problem for all the classes."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC

import nsopt as ns
from nsopt import learn
from nsopt.problems import svm


def joint(**params):
    return learn.SVMClassifier(multiclass="joint", **params)


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("store", [np.asarray, sp.csr_array])
def test_the_joint_svm_is_liblinears(classes, store):
    X, y = load_wine(return_X_y=True)
    X, y = scale(X), np.array(["c", "a", "b"])[y % classes]
    peer = LinearSVC(C=0.1, multi_class="crammer_singer", tol=1e-9, random_state=0).fit(X, y)
    model = joint(C=0.1, tol=1e-8).fit(store(X), y)
    assert model.result_.status == "optimal" and len(model.solutions_) == 1
    assert_allclose(model.coef_, peer.coef_, atol=1e-3)
    assert_allclose(model.intercept_, peer.intercept_, atol=1e-3)
    assert_allclose(model.decision_function(X), peer.decision_function(X), atol=1e-2)
    assert_array_equal(model.predict(X), peer.predict(X))


def test_its_objective_has_the_weights(make_rows):
    X, y = make_rows(classes=3, spread=2)
    weight = np.arange(60) % 4
    model = joint(C=2, class_weight={0: 3}).fit(X, y, weight)
    scores = X @ model.coef_.T + model.intercept_
    losses = (scores + 1 - np.eye(3)[y]).max(axis=1) - scores[np.arange(60), y]
    penalty = (np.sum(model.coef_**2) + np.sum(model.intercept_**2)) / 2
    assert model.result_.fun == pytest.approx(penalty + 2 * (weight * (1 + 2 * (y == 0))) @ losses)
    assert ns.minimize(model.problem(X, y, weight)).fun == pytest.approx(model.result_.fun, 1e-3)


def test_a_kernel_is_the_linear_model_on_a_root_of_its_matrix(make_rows):
    X, y = make_rows(classes=3, spread=2)
    root = np.linalg.cholesky(rbf_kernel(X, gamma=0.2))
    peer = LinearSVC(multi_class="crammer_singer", tol=1e-9, random_state=0).fit(root, y)
    model = joint(kernel="rbf", gamma=0.2, tol=1e-8).fit(X, y)
    assert_allclose(model.decision_function(X), peer.decision_function(root), atol=1e-3)


def test_an_own_model_is_the_multinomial_regression(make_rows, own):
    X, y = make_rows(classes=4, spread=2)
    scores = own.Softmax(tol=1e-9).fit(X, y).decision_function(X)
    peer = LogisticRegression(tol=1e-10).fit(X, y)
    assert_allclose(softmax(scores, axis=1), peer.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize("positive", [None, "a", "b"])
def test_the_positive_class_changes_no_score(positive, make_rows, own):
    class Own(own.Softmax):
        def predict(self, X):
            return self.classes_[self.scores(X, **self.solutions_[0]).argmax(axis=1)]

    X, y = make_rows()
    labels = np.array(["b", "a"])[y]
    model = Own(positive=positive).fit(X, labels)
    assert model.orientation_ == 1 and positive in (None, model.positive_)
    assert_allclose(model.decision_function(X), -own.Softmax().fit(X, y).decision_function(X), 1e-2)
    assert model.score(X, labels) > 0.9


@pytest.mark.parametrize("classes", [2, 3])
def test_bags_are_pooled_for_each_class(classes, make_bags, own):
    bags, y = make_bags(classes=classes, spread=0.5)
    model = own.SoftmaxOfBags().fit(bags, y)
    W, b = model.solutions_[0].values()
    pooled = np.array([(bag @ W + b).max(axis=0) for bag in bags])
    assert_allclose(model.decision_function(bags), pooled if classes > 2 else pooled @ [-1, 1])
    last = np.array([len(bag) - 1 for bag in bags])
    whole = learn.BagSVMClassifier(multiclass="joint").fit(bags, y)
    for each in model, whole:
        assert each.score(bags, y) == 1
        assert np.mean((each.witnesses(bags) == last)[y > 0]) > 0.8


def test_unlabelled_rows_get_classes(make_rows, own):
    X, y = make_rows(classes=3, spread=0.5)
    model = type("Partial", (own.Softmax,), {"takes": "unlabeled"})()
    assert_array_equal(model.fit(X, np.where(np.arange(60) < 12, y, -1)).transduction_, y)


def test_a_subclass_of_the_svm_may_set_the_form(make_rows):
    class Monotone(learn.SVMClassifier):
        multiclass = "joint"

        def constraints(self, data, w):
            return [w >= 0]

    X, y = make_rows(classes=3)
    model = Monotone().fit(X, y)
    assert model.solutions_[0]["w"].shape == (4, 3) and model.coef_.min() > -1e-6
    assert len(Monotone(multiclass="ovr").fit(X, y).solutions_) == 3


@pytest.mark.parametrize("classes", [2, 3])
def test_a_warm_start_survives_a_change_of_form(classes, make_rows):
    X, y = make_rows(classes=classes)
    model = learn.SVMClassifier(warm_start=True)
    for form, C in [("ovr", 1), ("joint", 1), ("joint", 2), ("ovr", 2)]:
        cold = learn.SVMClassifier(C, multiclass=form).fit(X, y)
        assert_allclose(model.set_params(multiclass=form, C=C).fit(X, y).coef_, cold.coef_, 0, 1e-2)


@pytest.mark.parametrize("classes", [2, 3])
def test_saving(classes, make_rows, make_bags, tmp_path, own):
    calibrated = learn.CalibratedClassifier(joint(), cv=2)
    for model, make in [
        (joint(kernel="rbf"), make_rows),
        (calibrated, make_rows),
        (own.SoftmaxOfBags(), make_bags),
    ]:
        X, y = make(classes=classes)
        learn.save(model.fit(X, y), tmp_path / "m")
        loaded = learn.load(tmp_path / "m", own.SoftmaxOfBags)
        assert_array_equal(loaded.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"multiclass": "pairs"}, "unknown multiclass 'pairs'"),
        ({"multiclass": "ovr"}, r'M\.variables must take only n_features .*multiclass = "joint"'),
        ({"variables": lambda self, n: {}}, r"M\.variables must take n_features and n_classes"),
        ({"scores": lambda self, X, W, b: X @ W[:, 0]}, r"M\.scores .* column for each class"),
        ({"pool": lambda self, scores, groups: scores}, r"M\.pool .* shape \(30, 3\)"),
        (
            {"multiclass": "ovr", "variables": lambda self, n: {"W": (n, 3), "b": (3,)}},
            r'M\.scores must return one score .*multiclass = "joint"',
        ),
    ],
)
def test_hooks_that_do_not_fit_the_form_are_named_at_fit(changes, message, make_bags, own):
    def objective(self, data, W, b):
        return ns.sum_squares(W) + ns.sum_squares(b)

    model = type("M", (own.SoftmaxOfBags,), {"objective": objective, **changes})()
    with pytest.raises(ValueError, match=message):
        model.fit(*make_bags(classes=3))
    assert not hasattr(model, "solutions_")


def test_the_transductive_svm_has_no_joint_form(make_rows):
    assert "multiclass" not in learn.TransductiveSVMClassifier().get_params()
    with pytest.raises(ValueError, match="no form for multiclass"):
        type("M", (learn.TransductiveSVMClassifier,), {"multiclass": "joint"})().fit(*make_rows())


@pytest.mark.parametrize("y", [[0, 1], [0, 1, 2], [-1, 1, 1], [0.0, 1.0, 1.0]])
def test_the_formula_needs_an_index_for_each_row(y):
    with pytest.raises(ValueError, match=r"indices|a row for each"):
        svm.joint_objective(np.zeros((3, 2)), y, np.zeros(2))


@pytest.mark.parametrize(
    "base", [learn.AUCClassifier, learn.PolyhedralClassifier, learn.SphericalClassifier]
)
def test_a_model_of_two_sides_has_no_joint_form(base):
    with pytest.raises(ValueError, match=r"Own\.variables must take n_features and n_classes"):
        type("Own", (base,), {"multiclass": "joint"})().fit(np.eye(6), np.arange(6) % 3)


@pytest.mark.filterwarnings("ignore:Liblinear failed to converge")
def test_many_classes_reach_liblinear():
    """Most scores of a row lie far below its highest, and the solver shelves them."""
    rng = np.random.default_rng(0)
    labels = np.arange(600) % 15
    rows = rng.normal(size=(15, 8))[labels] + rng.normal(size=(600, 8))
    model = learn.SVMClassifier(0.1, multiclass="joint", tol=1e-8).fit(rows, labels)
    peer = LinearSVC(C=0.1, multi_class="crammer_singer", tol=1e-4, random_state=0)
    assert model.result_.status == "optimal"
    assert_allclose(model.coef_, peer.fit(rows, labels).coef_, atol=1e-3)
