"""Models whose kernel map comes from their dual, against libsvm and against the exact map."""

import pickle
from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import laplacian_kernel, polynomial_kernel, rbf_kernel
from sklearn.model_selection import cross_val_score
from sklearn.svm import SVC, SVR, OneClassSVM

import nsopt as ns
from nsopt import learn
from nsopt.learn import SVMClassifier
from nsopt.learn.kernels import SpanMap, _space
from nsopt.learn.wrappers import Refitter
from nsopt.solvers.core import _budget


def waves(n=500, classes=2, seed=0):
    """Noisy classes in curved bands, sorted by their labels."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 4))
    level = np.sin(2 * X[:, 0]) + X[:, 1] + 0.3 * rng.normal(size=n)
    order = np.argsort(level)
    return X[order], np.arange(n) ** 2 * classes // n**2


NEW = waves(100, seed=1)[0]


class Plane:
    def variables(self, n_features):
        return {"w": (n_features,), "b": ()}

    def scores(self, X, w, b):
        return X @ w + b


@dataclass
class OwnSVR(Plane, learn.DCRegressor):
    def objective(self, data, w, b):
        return ns.sum(ns.pos(ns.abs(data.X @ w + b - data.y) - 0.1)) + ns.sum_squares(w) / 2


@dataclass
class Varied(Plane, learn.DCClassifier):
    """Hinge models, of which only the first two have a dual in the kernel's values alone."""

    form: str = "no offset"

    def objective(self, data, w, b):
        scores, penalty = data.X @ w + b, ns.sum_squares(w)
        if self.form == "no offset":
            scores, penalty = data.X @ w, penalty + (b - 0.25) ** 2
        elif self.form == "linear term":
            penalty -= 3 * ns.mean(data.X[data.y > 0] @ w)
        elif self.form == "l1":
            penalty += 0.1 * ns.sum(ns.abs(w))
        elif self.form == "one entry":
            penalty += ns.abs(w[0] - 1)
        elif self.form == "small scores":
            penalty += 0.01 * ns.sum_squares(data.X @ w)
        elif self.form == "largest entries":
            scores = scores / (1 + sp.csr_array(abs(data.X)).max(axis=1).toarray().ravel())
        return penalty + ns.sum(ns.pos(1 - data.y * scores))


@pytest.mark.parametrize(
    "params",
    [
        {"kernel": "rbf"},
        {"kernel": "rbf", "C": 1e3, "gamma": 0.05},
        {"kernel": "rbf", "gamma": 30, "class_weight": "balanced"},
        {"kernel": "poly", "degree": 2, "coef0": 1},
        {"kernel": laplacian_kernel},
    ],
)
def test_the_svm_has_libsvms_scores_and_support_vectors(params):
    X, y = waves()
    peer = SVC(tol=1e-8, **params).fit(X, y)
    model = SVMClassifier(tol=1e-9, **params).fit(X, y)
    assert isinstance(model.feature_map_, SpanMap) and model.result_.status == "optimal"
    assert_allclose(model.decision_function(NEW), peer.decision_function(NEW), atol=1e-2)
    assert abs(len(model.feature_map_.landmarks) - len(peer.support_)) <= 3


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_many_weighted_rows_reach_libsvms_objective(layout, monkeypatch):
    monkeypatch.setattr(_space, "_MOST_KEPT", 1)  # The kept rows are then soon overwritten.
    X, y = waves(2500)
    weight = np.random.default_rng(0).integers(1, 4, len(y))
    peer = SVC(gamma=0.5, tol=1e-5).fit(X, y, weight)
    alpha = peer.dual_coef_[0]
    dual = np.abs(alpha).sum() - alpha @ rbf_kernel(peer.support_vectors_, gamma=0.5) @ alpha / 2
    model = SVMClassifier(kernel="rbf", gamma=0.5).fit(layout(X), y, weight)
    assert dual <= model.result_.fun <= dual * (1 + 1e-4)
    losses = weight @ np.maximum(1 - (2 * y - 1) * model.decision_function(layout(X)), 0)
    assert losses + model.solutions_[0]["w"][0] ** 2 / 2 == pytest.approx(model.result_.fun)


def test_a_regressor_and_a_detector_match_libsvm():
    X = waves()[0]
    y = np.column_stack([np.sin(X[:, 0]) * X[:, 1], X[:, 2] ** 2])
    model = OwnSVR(kernel="rbf", tol=1e-8).fit(X, y)
    expected = [SVR(tol=1e-7).fit(X, column).predict(NEW) for column in y.T]
    assert_allclose(model.predict(NEW).T, expected, atol=2e-3)
    detector = learn.SphericalOutlierDetector(kernel="rbf", tol=1e-10).fit(X)
    scores = OneClassSVM(nu=0.1, tol=1e-8).fit(X).decision_function(NEW)
    assert_allclose(detector.decision_function(NEW), 2 * scores / (0.1 * len(X)), atol=1e-4)
    assert isinstance(model.feature_map_, SpanMap) and isinstance(detector.feature_map_, SpanMap)


@pytest.mark.parametrize(
    ("model", "classes", "has_a_dual"),
    [
        (Varied("no offset"), 2, True),
        (Varied("linear term"), 2, True),
        (SVMClassifier(multiclass="joint"), 3, True),
        (SVMClassifier(multiclass="ovr"), 3, True),
        (Varied("l1"), 2, False),
        (Varied("one entry"), 2, False),
        (Varied("small scores"), 2, False),
        (Varied("largest entries"), 2, False),
    ],
    ids=repr,
)
def test_any_model_ends_where_it_does_on_the_exact_map(model, classes, has_a_dual):
    X, y = waves(310, classes)
    model.set_params(kernel="poly", coef0=1, tol=1e-7)
    expected = model.set_params(n_components=len(X)).fit(X, y).decision_function(NEW)
    model.set_params(n_components=None).fit(X, y)
    assert isinstance(model.feature_map_, SpanMap) == has_a_dual
    assert_allclose(model.decision_function(NEW), expected, atol=2e-2)


def test_a_strategy_that_solves_another_problem_gets_all_the_features():
    class Reweighted(SVMClassifier):
        def find_solution(self, data, previous, options):
            return SVMClassifier(C=10).find_solution(data, previous, options)

    X, y = waves(320)
    scores = Reweighted(kernel="rbf", tol=1e-7).fit(X, y).decision_function(NEW)
    assert_allclose(scores, SVC(C=10, tol=1e-7).fit(X, y).decision_function(NEW), atol=2e-2)


@pytest.mark.parametrize("rows", [120, 500])
def test_a_class_has_its_least_score_in_libsvms_pairs(rows, tmp_path):
    X, y = waves(rows, classes=4)
    settings = {"kernel": "rbf", "class_weight": "balanced", "tol": 1e-8}
    duels = np.full((len(NEW), 4, 4), np.inf)
    first, second = np.triu_indices(4, 1)
    scores = SVC(decision_function_shape="ovo", **settings).fit(X, y).decision_function(NEW)
    duels[:, first, second], duels[:, second, first] = scores, -scores
    model = SVMClassifier(**settings).fit(X, y)
    assert len(model.solutions_) == len(model.pairs_) == 6
    assert_allclose(model.decision_function(NEW), duels.min(axis=2), atol=5e-3)
    learn.save(model, tmp_path / "model")
    for copy in (learn.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.decision_function(NEW), model.decision_function(NEW))


def test_only_the_plain_kernel_svm_goes_by_pairs_unasked():
    X, y = waves(80, classes=4)

    class Costly(SVMClassifier):
        def objective(self, data, w, b):
            losses = ns.pos(1 - data.y * (data.X @ w + b))
            return ns.sum_squares(w) + np.linspace(1, 2, len(X)) @ losses

    class ByClass(SVMClassifier):
        def predict(self, X):
            return np.argmax([self.feature_map_.transform(X) @ s["w"] for s in self.solutions_], 0)

    for model in (SVMClassifier(), Costly(kernel="rbf"), ByClass(kernel="rbf")):
        assert model.fit(X, y).pairs_ is None and len(model.solutions_) == 4
    assert SVMClassifier(multiclass="ovo").fit(X, y).coef_.shape == (6, 4)
    with pytest.raises(ValueError, match='"ovo" needs labelled rows'):
        learn.BagSVMClassifier(multiclass="ovo").fit(X[:, None], y)


@pytest.mark.parametrize("rows", [120, 400])
def test_the_formula_decides_the_answer_and_the_class_does_not(rows):
    class Renamed(SVMClassifier):
        pass

    class Respelt(SVMClassifier):
        def objective(self, data, w, b):
            return self.C * ns.sum(ns.pos(1 - data.y * (data.X @ w + b))) + ns.sum_squares(w) / 2

    X, y = waves(rows, classes=4)
    settings = {"kernel": "rbf", "tol": 1e-8}
    expected = SVMClassifier(**settings).fit(X, y).decision_function(NEW)
    for same in (Renamed, Respelt):
        assert_array_equal(same(**settings).fit(X, y).decision_function(NEW), expected)
    patched = SVMClassifier(**settings)
    patched.objective = Respelt(C=10).objective
    scores = SVC(C=10, **settings).fit(X, y > 1).decision_function(NEW)
    assert_allclose(patched.fit(X, y > 1).decision_function(NEW), scores, atol=1e-2)


def test_candidates_share_the_kernels_values():
    X, y = waves(1200)
    counts = []

    def kernel(A, B):
        counts[-1] += len(A) * len(B) * (len(B) == len(X))
        return rbf_kernel(A, B)

    refitter = Refitter(SVMClassifier(kernel=kernel), X)
    for C in (1, 2):
        counts.append(0)
        model = refitter.fit(y, {}, {"C": C})
    assert counts[1] < counts[0] / 4
    expected = SVC(C=2, gamma="auto").fit(X, y).decision_function(NEW)
    assert_allclose(model.decision_function(NEW), expected, atol=5e-2)


def test_a_time_limit_ends_the_dual_with_a_usable_model(monkeypatch):
    """The clock counts the kernel's values, of which the whole fit needs over five million."""
    values = []

    def kernel(A, B):
        values.append(len(A) * len(B))
        return rbf_kernel(A, B)

    monkeypatch.setattr(_budget, "thread_clock", lambda: lambda: sum(values) / 1e6)
    X, y = waves(4000)
    with pytest.warns(ConvergenceWarning, match=r"time_limit allowed only \d+ of 4,000 landmarks"):
        model = SVMClassifier(kernel=kernel, time_limit=3.5).fit(X, y)
    assert sum(values) < 3.5e6 and isinstance(model.feature_map_, SpanMap)
    assert model.score(X, y) > 0.85


@pytest.mark.parametrize(("rows", "size"), [(90, None), (90, 40), (400, None)])
@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
def test_a_precomputed_kernel_gives_the_model_of_its_function(rows, size, layout, tmp_path):
    X, y = waves(rows, classes=3)
    weight, settings = np.arange(rows) % 7, {"n_components": size, "tol": 1e-8}
    plain = SVMClassifier(kernel="rbf", gamma=0.25, **settings).fit(X, y, weight)
    model = SVMClassifier(kernel="precomputed", **settings).fit(layout(rbf_kernel(X)), y, weight)
    learn.save(model, tmp_path / "model")
    scores = learn.load(tmp_path / "model").decision_function(layout(rbf_kernel(NEW, X)))
    assert_allclose(scores, plain.decision_function(NEW), atol=2e-3)


def test_folds_take_their_parts_of_a_precomputed_kernel():
    X, y = waves(90)
    K, given = rbf_kernel(X), SVMClassifier(kernel="precomputed", tol=1e-8)
    plain = SVMClassifier(kernel="rbf", gamma=0.25, tol=1e-8)
    assert_array_equal(cross_val_score(given, K, y), cross_val_score(plain, X, y))
    found = learn.CalibratedClassifier(given).fit(K, y).predict_proba(rbf_kernel(NEW, X))
    assert_allclose(
        found, learn.CalibratedClassifier(plain).fit(X, y).predict_proba(NEW), atol=1e-3
    )
    sphere = learn.SphericalOutlierDetector(kernel="precomputed").fit(K)
    expected = learn.SphericalOutlierDetector(kernel="rbf", gamma=0.25).fit(X).score_samples(NEW)
    assert_allclose(sphere.score_samples(rbf_kernel(NEW, X)), expected, atol=1e-3)


def test_a_precomputed_kernel_that_cannot_serve_is_named():
    X, y = waves(320)
    K, given = polynomial_kernel(X), {"kernel": "precomputed"}
    for model, data, message in [
        (SVMClassifier(**given), X, "square matrix"),
        (SVMClassifier(**given), 1 - rbf_kernel(X), "positive semidefinite"),
        (learn.SphericalOutlierDetector(**given), K, "diagonal is constant"),
        (learn.MILClassifier(**given), K[:, None], "model of bags"),
        (learn.AutoClassifier(estimator=SVMClassifier(**given)), K, "no features to scale"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(data, y)


def test_scores_that_read_the_whole_feature_vector_get_all_the_features():
    @dataclass
    class Cosine(Plane, learn.DCClassifier):
        def scores(self, X, w, b):
            return X @ w / np.linalg.norm(X, axis=1) + b

        def objective(self, data, w, b):
            return ns.sum_squares(w) / 2 + ns.sum(ns.pos(1 - data.y * (data.X @ w + b)))

    found, exact = (Cosine(kernel="rbf", n_components=n).fit(*waves(320)) for n in (None, 320))
    assert_allclose(found.decision_function(NEW), exact.decision_function(NEW), atol=1e-3)


def test_a_hook_cannot_make_a_large_identity_dense(monkeypatch):
    @dataclass
    class Fuzzy(Plane, learn.DCClassifier):
        def objective(self, data, w, b):
            centred = data.X - data.X.mean(axis=0)
            widths.append(centred.shape[1])
            weight = 1 / (1 + np.linalg.norm(centred, axis=1))
            return ns.sum_squares(w) / 2 + weight @ ns.pos(1 - data.y * (data.X @ w + b))

    widths = []
    monkeypatch.setattr("nsopt.learn.kernels._dual.EXACT_ROWS", 100)
    Fuzzy(kernel="rbf").fit(*waves(320))
    assert max(widths) <= 320


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("rows", [250, 900])
def test_pairs_without_time_keep_their_first_rounds(rows):
    X, y = waves(rows, classes=6)
    model = SVMClassifier(kernel="rbf", time_limit=0).fit(X, y)
    assert isinstance(model.feature_map_, SpanMap) and len(model.pairs_) == 15
    assert model.score(X, y) > SVC().fit(X, y).score(X, y) - 0.1


def test_time_that_easy_duals_leave_goes_to_the_hard_one(monkeypatch):
    """The clock counts the kernel's values, most of which the first pair needs."""
    values = []

    def kernel(A, B):
        values.append(len(A) * len(B))
        return rbf_kernel(A, B)

    monkeypatch.setattr(_budget, "thread_clock", lambda: lambda: sum(values))
    X, y = waves(1240)
    y[:40] = 2 + np.arange(40) % 4
    X[:40] += 9 * y[:40, None]
    free = SVMClassifier(kernel=kernel).fit(X, y).decision_function(NEW)
    hurried = SVMClassifier(kernel=kernel, time_limit=1.3 * sum(values)).fit(X, y)
    assert_allclose(hurried.decision_function(NEW), free, atol=1e-9)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_pairs_on_features_do_not_all_spend_their_share_on_the_set_up(monkeypatch):
    """The clock counts the objectives that are built, so there is time for 12 of the 15."""
    built = []

    class Counted(SVMClassifier):
        def objective(self, data, w, b):
            built.append(1)
            return super().objective(data, w, b)

    monkeypatch.setattr(_budget, "thread_clock", lambda: lambda: len(built))
    model = Counted(multiclass="ovo", time_limit=12).fit(*waves(200, classes=6))
    assert sum(result.success for result in model.result_) >= 9


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("settings", [{}, {"tol": 0.3}, {"time_limit": 0}], ids=str)
def test_the_bounds_of_hinges_hold_in_the_whole_feature_space(settings):
    X, y = waves(240)
    gram, weight = polynomial_kernel(X, gamma=0.25), 1 + np.arange(len(y)) % 3
    shared = {"kernel": "poly", "gamma": 0.25, "coef0": 1}
    peer = SVC(tol=1e-9, **shared).fit(X, y, weight)
    alpha, among = peer.dual_coef_[0], gram[np.ix_(peer.support_, peer.support_)]
    least = np.abs(alpha).sum() - alpha @ among @ alpha / 2
    sphere = learn.SphericalOutlierDetector(n_components=len(X), tol=1e-9, **shared)
    for result, minimum in [
        (SVMClassifier(**shared, **settings).fit(X, y, weight).result_, least),
        (
            learn.SphericalOutlierDetector(**shared, **settings).fit(X).result_,
            sphere.fit(X).result_.fun,
        ),
    ]:
        assert result.bound <= minimum * (1 + 1e-7) and minimum <= result.fun * (1 + 1e-7)
        assert result.gap <= settings.get("tol", 1e-4) * result.fun or not result.success


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_constant_rows_give_a_model_without_landmarks(tmp_path):
    with pytest.warns(UserWarning, match="practically constant"):
        model = SVMClassifier(kernel="rbf").fit(np.zeros((120, 4)), np.arange(120) % 2)
    learn.save(model, tmp_path / "model")
    assert len(set(learn.load(tmp_path / "model").predict(NEW))) == 1


def test_a_bad_tol_is_named_before_the_dual_uses_it():
    with pytest.raises(ValueError, match="tol must be"):
        SVMClassifier(kernel="rbf", tol="small").fit(*waves(120))


@pytest.mark.parametrize("model", [SVMClassifier(), Varied()], ids=repr)
def test_max_iter_bounds_the_rounds_of_a_dual(model):
    X, y = waves(2000)
    whole = model.set_params(kernel="rbf").fit(X, y).result_.fun
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert model.set_params(max_iter=2).fit(X, y).result_.fun > 1.01 * whole
    assert model.result_.status == "max_iter" and model.result_.bound <= whole


@pytest.mark.parametrize("rows", [120, 400])
def test_a_strategy_gets_features_that_have_seen_no_label(rows):
    class Holding(SVMClassifier):
        def find_solution(self, data, previous, options):
            scores.append(cross_val_score(SVC(kernel="linear"), data.X, data.y).mean())
            return super().find_solution(data, previous, options)

    rng, scores = np.random.default_rng(0), []
    Holding(kernel="rbf", C=100).fit(rng.normal(size=(rows, 10)), np.arange(rows) % 2)
    assert len(scores) == 1 and scores[0] < 0.65


def test_a_bad_start_is_an_error_although_the_dual_needs_none():
    class Lost(learn.SphericalOutlierDetector):
        def start(self, data):
            return {"centre": 0}

    with pytest.raises(ValueError, match="centre"):
        Lost(kernel="rbf").fit(waves(120)[0])


@pytest.mark.parametrize("positive", [0, 1])
def test_a_dual_proves_the_fit_whichever_class_is_the_positive_one(positive, monkeypatch):
    X, y = waves(120)
    monkeypatch.setattr(SVMClassifier, "_formulate", None)
    model = SVMClassifier(kernel="rbf", tol=1e-8, positive=positive).fit(X, y)
    expected = SVC(tol=1e-8).fit(X, y).decision_function(NEW)
    assert_allclose(model.decision_function(NEW), expected, atol=5e-3)
