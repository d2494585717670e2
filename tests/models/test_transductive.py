import numpy as np
import pytest
import scipy.sparse as sp

import nsopt as ns
from nsopt import learn

PAIRS = {
    learn.TransductiveSVMClassifier: learn.SVMClassifier,
    learn.TransductivePolyhedralClassifier: learn.PolyhedralClassifier,
    learn.TransductiveSphericalClassifier: learn.SphericalClassifier,
}
each_model = pytest.mark.parametrize("model", PAIRS)


def clouds(n=120, distance=3.0, seed=0):
    y = np.arange(n) % 2
    return np.random.default_rng(seed).normal(size=(n, 2)) + np.c_[distance * y, 0 * y], y


@each_model
@pytest.mark.parametrize("C", [None, 0.2, 1.0])
def test_the_unlabelled_rows_change_the_fit(model, hide, C):
    X, y = clouds()
    shared, own = ({}, {}) if C is None else ({"C": C}, {"C_unlabeled": C})
    fitted = model(**shared, **own).fit(X, hide(y, 12))
    alone = PAIRS[model](**shared).fit(X[:12], y[:12]).decision_function(X)
    assert abs(fitted.decision_function(X) - alone).max() > 0.05 * abs(alone).max()
    assert np.array_equal(fitted.transduction_, np.r_[y[:12], fitted.predict(X[12:])])
    assert fitted.score(X, y) > 0.85


@each_model
def test_without_unlabelled_rows_or_their_cost_the_fit_is_the_supervised_one(model, hide):
    X, y = clouds(60)
    expected = PAIRS[model]().fit(X[:30], y[:30]).decision_function(X)
    assert np.array_equal(model().fit(X[:30], y[:30]).decision_function(X), expected)
    assert np.array_equal(model(C_unlabeled=0).fit(X, hide(y, 30)).decision_function(X), expected)


@each_model
@pytest.mark.parametrize("fraction", [0.2, 0.7])
def test_a_given_fraction_is_held(model, hide, fraction):
    X, y = clouds()
    fitted = model(positive_fraction=fraction).fit(X, hide(y, 10))
    assert fitted.transduction_[10:].mean() == pytest.approx(fraction, abs=0.02)


def test_without_the_balance_all_rows_can_fall_on_one_side(hide):
    X, y = clouds(distance=0.5)
    model = learn.TransductiveSVMClassifier(C=0.1, C_unlabeled=10)
    assert 0.3 < model.fit(X, hide(y, 10)).transduction_[10:].mean() < 0.7
    model.set_params(positive_fraction=None).fit(X, hide(y, 10))
    assert model.transduction_[10:].mean() in (0, 1)
    w, score = model.coef_[0], model.decision_function(X)
    f = w @ w / 2 + 0.1 * np.maximum(1 - (2 * y - 1) * score, 0)[:10].sum()
    assert model.result_.fun == pytest.approx(f + 10 * np.maximum(1 - abs(score[10:]), 0).sum())


def test_the_hyperplane_finds_the_gap_that_two_labels_miss(hide):
    X, y = clouds(200, distance=8)
    X[:, 1] *= 3
    X[:2] = [[1, -4], [7, 4]]
    assert learn.SVMClassifier().fit(X[:2], y[:2]).score(X, y) < 0.95
    assert learn.TransductiveSVMClassifier().fit(X, hide(y, 2)).score(X, y) == 1


def test_the_sphere_finds_the_gap_around_the_disc(disc_in_ring, hide):
    X, y = disc_in_ring(seed=2)
    model = learn.TransductiveSphericalClassifier().fit(X, hide(y, 12))
    assert model.score(X, y) >= 0.99
    assert model.margin_ > 0


@pytest.mark.parametrize("settings", [{"max_center_shift": 0.5}, {"center": "barycenter"}])
def test_the_sphere_reports_its_published_objective(hide, settings):
    X, y = clouds()
    model = learn.TransductiveSphericalClassifier(positive_fraction=None, inside=1, **settings)
    solution = model.fit(X, hide(y, 12)).solutions_[0]
    problem = model.problem(X, hide(y, 12))
    x = problem.with_start({v: solution[v.name] for v in problem.variables}).start
    assert model.result_.fun == pytest.approx(problem.function(x))
    assert problem.violation(x) < 1e-9


def test_the_number_of_runs_does_not_grow_with_the_data(monkeypatch, hide):
    runs, minimize = [], ns.minimize
    monkeypatch.setattr(ns, "minimize", lambda *a, **k: runs.append(minimize(*a, **k)) or runs[-1])
    counts = []
    for n in (300, 6000):
        runs.clear()
        X, y = clouds(n)
        learn.TransductiveSVMClassifier().fit(sp.csr_array(X), hide(y, 20))
        counts.append((len(runs), sum(run.nit for run in runs)))
    assert counts[0][0] == counts[1][0] > 1
    assert counts[1][1] <= 2 * counts[0][1]


def test_ten_labels_classify_reuters(data_dir):
    with np.load(data_dir / "semi" / "reuters_svmlight.npz") as stored:
        X = sp.csr_array((stored["data"], stored["indices"], stored["indptr"]), stored["shape"])
        y, unlabeled = stored["y"].astype(int), stored["unlabeled_10"][0]
    given = y.copy()
    given[unlabeled] = -1
    model = learn.TransductiveSVMClassifier(positive_fraction=y[unlabeled].mean()).fit(X, given)
    assert np.mean(model.transduction_[unlabeled] != y[unlabeled]) <= 0.062


@each_model
def test_minus_one_is_never_dropped_as_a_class(model):
    X, y = clouds(40)
    with pytest.raises(ValueError, match="unlabeled="):
        model().fit(X, 2 * y - 1)
    given = np.where(np.arange(40) < 20, 2 * y - 1, 0)
    assert set(model(unlabeled=0).fit(X, given).transduction_) == {-1, 1}


@each_model
@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"positive_fraction": 1}, "strictly between 0 and 1"),
        ({"positive_fraction": "half"}, "strictly between 0 and 1"),
        ({"C_unlabeled": -1}, "C_unlabeled must be"),
        ({"C_unlabeled": "same"}, "unknown C_unlabeled"),
    ],
)
def test_bad_parameters_are_refused_even_without_unlabelled_rows(model, settings, message):
    with pytest.raises(ValueError, match=message):
        model(**settings).fit(*clouds(20))


def test_unlabelled_rows_need_the_margin(hide):
    X, y = clouds(40)
    with pytest.raises(ValueError, match="set margin=True"):
        learn.TransductiveSphericalClassifier(margin=False).fit(X, hide(y, 10))


def faint(seed, n=260):
    """The labels follow a column that is small beside the others, so that C must be large."""
    X = np.random.default_rng(seed).normal(size=(n, 4)) * [1, 1, 1, 0.05]
    return X, (X[:, 3] > 0).astype(int)


@pytest.mark.parametrize("container", [np.array, sp.csr_array])
def test_an_automatic_C_finds_a_faint_column(hide, container):
    X, y = faint(0)
    auto, fixed = (
        learn.TransductiveSVMClassifier(C).fit(container(X), hide(y, 100)) for C in ("auto", 1)
    )
    assert auto.score(X, y) > max(0.9, fixed.score(X, y) + 0.1)
    assert fixed.C_ == 1 and auto.C == "auto"
    same = learn.TransductiveSVMClassifier(auto.C_).fit(container(X), hide(y, 100))
    assert np.array_equal(same.decision_function(X), auto.decision_function(X))


def test_an_automatic_C_follows_the_labelled_rows_alone(hide):
    (X, y), model = clouds(), learn.TransductiveSVMClassifier("auto")
    C = model.fit(X, hide(y, 20)).C_
    assert model.fit(np.vstack([X[:20], 3 * X[20:]]), hide(y, 20)).C_ == C
    assert pytest.approx(C / 100) == model.fit(10 * X + 50, hide(y, 20)).C_
    assert pytest.approx(3 / X[:2].var(axis=0).sum()) == model.fit(X, hide(y, 2)).C_
    assert model.fit(X, hide(np.arange(120) % 3, 30)).C_.shape == (3,)
    assert model.problem(X, hide(y, 20)).size == 3
    with pytest.raises(ValueError, match="number or 'auto', not 'best'"):
        model.set_params(C="best").fit(X, hide(y, 20))


def test_by_default_unlabelled_rows_that_hurt_are_left_out():
    """They have a gap along the second axis, but the first decides the class."""
    rng = np.random.default_rng(0)
    X = 0.3 * rng.normal(size=(500, 2))
    X[200:] = 0.1 * X[200:] + np.outer(rng.choice([-1, 1], 300), [0, 0.9])
    y = np.where(np.arange(500) < 200, X[:, 0] > 0, -1)
    with pytest.warns(UserWarning, match="seem to hurt.*left out"):
        model = learn.TransductiveSVMClassifier(C=10).fit(X, y)
    alone = learn.SVMClassifier(C=10).fit(X[:200], y[:200])
    assert (model.predict(X) == alone.predict(X)).all()


@pytest.mark.filterwarnings("error")
def test_unlabelled_rows_that_hurt_get_a_warning(hide):
    (X, y), model = clouds(300), learn.TransductiveSVMClassifier(positive_fraction=0.1)
    with pytest.warns(UserWarning, match="unlabelled rows seem to hurt"):
        model.fit(X, hide(y, 40))
    for X, y in clouds(300), clouds(300, distance=1):  # errors that an SVM makes too are no harm
        model.set_params(positive_fraction="auto").fit(X, hide(y, 40))
