"""AutoClassifier, against pipelines and searches that are put together by hand."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from nsopt import learn
from nsopt.cli import main
from nsopt.data import read
from nsopt.learn import AutoClassifier, MILClassifier, SVMClassifier

rng = np.random.default_rng(0)
X = rng.normal(size=(80, 2)) * [1, 100]
RING = np.where(np.hypot(X[:, 0], X[:, 1] / 100) > 1.2, "out", "in")
PARTLY = np.where(np.arange(80) < 30, np.where(X[:, 0] > 0, "a", "b"), None)
TAGS = pd.DataFrame({"right": X[:, 0] > 0, "up": X[:, 1] > 0}).astype(int)
BAGS = [rng.normal(size=(3, 2)) + np.outer([5 * (i % 2), 0, 0], [1, 0]) for i in range(24)]
SICK = np.array(["normal", "cancer"] * 12)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model", [AutoClassifier(), AutoClassifier({"C": [1, 10]}, cv=2)], ids=repr
)
def test_estimator_checks(model):
    results = check_estimator(model, on_fail=None)
    assert {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"} == {}
    assert sum(r["status"] == "passed" for r in results) > 50


@pytest.mark.parametrize(
    ("samples", "y", "steps", "model"),
    [
        (X, RING, ["scale"], "SVMClassifier(C=3.0, kernel='rbf')"),
        (sp.csr_array(X), RING, ["scale"], "SVMClassifier(C=3.0, kernel='rbf')"),
        (sp.eye_array(80), RING, [], "SVMClassifier()"),
        (np.eye(80), RING, ["scale"], "SVMClassifier(tol=1e-07)"),
        (X, PARTLY, ["scale"], "TransductiveSVMClassifier(C='auto', unlabeled=None)"),
        (BAGS, SICK, [], "BagSVMClassifier()"),
    ],
)
def test_the_pick_suits_the_data(samples, y, steps, model):
    fitted = AutoClassifier().fit(samples, y)
    assert list(fitted.pipeline_.named_steps) == [*steps, "model"]
    assert repr(fitted.pipeline_[-1]) == model and fitted.score(samples, y) > 0.9
    assert hasattr(fitted, "witnesses") == hasattr(fitted, "instance_scores") == (samples is BAGS)


def test_dense_rows_get_the_svm_of_scikit_learn():
    ours = AutoClassifier(params={"tol": 1e-9}).fit(X, RING)
    peer = make_pipeline(StandardScaler(), SVC(C=3, tol=1e-9)).fit(X, RING)
    assert_allclose(ours.decision_function(X), peer.decision_function(X), atol=1e-3)


def test_a_grid_is_searched_as_scikit_learn_does():
    costs, folds = [0.01, 1, 100], RepeatedStratifiedKFold(n_splits=4, n_repeats=1, random_state=3)
    ours = AutoClassifier({"C": costs}, cv=4, random_state=3).fit(X, RING)
    steps = make_pipeline(StandardScaler(), SVC())
    peer = GridSearchCV(steps, {"svc__C": costs}, cv=folds).fit(X, RING)
    assert ours.best_params_ == {"C": peer.best_params_["svc__C"]}
    assert_array_equal(ours.predict(X), peer.predict(X))


def test_tuning_leaves_alone_what_is_set():
    model = AutoClassifier(True, estimator=SVMClassifier(), params={"C": 10}, scaling="standard")
    assert model.fit(X, RING).best_params_.keys() == {"class_weight", "kernel"}
    assert (model.pipeline_[-1].C, model.pipeline_[-1].kernel) == (10, "rbf")


@pytest.mark.parametrize("routing", [False, True])
def test_inner_folds_hold_whole_groups_of_the_training_samples(routing):
    seen, patient = [], np.arange(80) // 4

    class Watched(SVMClassifier):
        def start(self, data):
            assert set(np.bincount(data.fold_groups)) == {4}
            seen.append(set(data.weight.astype(int) - 1))
            return {}

    model = AutoClassifier({"C": [1]}, estimator=Watched(kernel="rbf"), cv=2, calibration="sigmoid")
    params, split = {"groups": patient, "sample_weight": patient + 1}, np.split(np.arange(80), [60])
    with config_context(enable_metadata_routing=routing):
        if routing:
            model.set_score_request(sample_weight=False)
        cross_validate(model, X, RING == "in", cv=[split], params=params, error_score="raise")
    assert len(seen) == 5 and set.union(*seen) == seen[2] == set(range(15))
    assert not seen[0] & seen[1]


def test_the_positive_class_is_chosen_or_given():
    model = AutoClassifier().fit(BAGS, SICK)
    assert (model.positive_, model.positive_by_) == ("cancer", "fit")
    assert not model.witnesses(BAGS)[1::2].any()
    model = AutoClassifier(True, estimator=MILClassifier(), cv=2, positive="cancer").fit(BAGS, SICK)
    assert (model.positive_by_, model.pipeline_[-1].orientation_) == ("parameter", -1)


def test_unlabelled_rows_are_left_out_for_a_model_that_takes_none():
    model = AutoClassifier(estimator=SVMClassifier())
    expected = model.fit(X[:30], PARTLY[:30]).decision_function(X)
    assert_array_equal(model.fit(X, PARTLY).decision_function(X), expected)
    halves = np.split(np.arange(80).reshape(40, 2).T.ravel(), 2)
    model.set_params(tune={"C": [1]}, cv=[halves, halves[::-1]], calibration="sigmoid")
    assert model.fit(X[::-1], PARTLY[::-1]).score(X, PARTLY) > 0.9
    marked = np.where(np.arange(80) < 30, PARTLY, "?")
    calibrated = learn.CalibratedClassifier(AutoClassifier(unlabeled="?"), cv=2).fit(X, marked)
    assert calibrated.classes_.tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("model", "samples", "y"),
    [
        (AutoClassifier({"C": (1, 10)}, progress=lambda steps, **_: steps), X, RING),
        (AutoClassifier(impute=True), pd.DataFrame(X, columns=[*"uv"]).mask(X > 150), RING),
        (AutoClassifier({"C": [1, 10]}, calibration="sigmoid", cv=2), X, TAGS),
        (AutoClassifier(), X, PARTLY),
        (AutoClassifier(), BAGS, SICK),
        (AutoClassifier(estimator=MILClassifier(), average=2), BAGS, SICK),
    ],
)
def test_a_model_file_gives_the_same_answers(model, samples, y, tmp_path):
    with pytest.raises(NotFittedError):
        learn.save(model, tmp_path / "m")
    learn.save(model.fit(samples, y), tmp_path / "m")
    loaded = learn.load(tmp_path / "m")
    assert_array_equal(loaded.decision_function(samples), model.decision_function(samples))
    assert (loaded.best_params_, loaded.positive_) == (model.best_params_, model.positive_)
    assert loaded.score(samples, y) > 0.85
    if y is TAGS:
        assert loaded.classes_.tolist() == ["right", "up"]
        assert_array_equal(loaded.predict_proba(X) > 0.5, model.predict(X))


def test_the_command_fits_and_applies_it(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table = pd.DataFrame(X, columns=[*"uv"])
    table.assign(label=RING).to_csv("t.csv", index=False)
    model = AutoClassifier(True, cv=2, random_state=0).fit(table, RING)
    learn.save(model, "python")
    assert main(["fit", "t.csv", "--tune", "--inner-folds", "2", "-o", "command"]) == 0
    for name in ("python", "command"):
        assert main(["predict", name, "t.csv", "-o", "p.csv"]) == 0
        assert_allclose(pd.read_csv("p.csv").score, model.decision_function(table), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tune": "yes"}, "tune must be True, False or a dict"),
        ({"tune": {"c": [1]}}, "parameter to tune: 'c'"),
        ({"tune": {"C": 1}}, "needs to be a list"),
        ({"params": {"c": 1}}, "Invalid parameter 'c'"),
        ({"scaling": "unit"}, "unknown scaling 'unit'"),
        ({"estimator": SVC()}, "must be a DCClassifier"),
        ({"tune": True, "cv": 50}, "50 folds need as many samples of each class"),
        ({"positive": "ring"}, "one of the classes"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        AutoClassifier(**settings).fit(X, RING)


def test_scaled_bags_may_differ_in_size():
    bags = [bag[: 2 + i % 3 // 2] for i, bag in enumerate(BAGS)]
    by_hand = make_pipeline(learn.InstanceTransformer(StandardScaler()), MILClassifier())
    model = AutoClassifier(estimator=MILClassifier()).fit(bags, SICK)
    assert_allclose(model.decision_function(bags), by_hand.fit(bags, SICK).decision_function(bags))


def test_columns_go_by_their_names(tmp_path, capsys):
    frame = pd.DataFrame(X, columns=["dose", "age"])
    turned = frame[["age", "dose"]]
    data, later = (read(each.assign(label=RING)).X for each in (frame, turned))
    expected = AutoClassifier().fit(X, RING).predict(X)
    of_frame, of_data = (AutoClassifier().fit(each, RING) for each in (frame, data))
    with pytest.raises(ValueError, match="same order"):
        of_frame.predict(turned)
    assert_array_equal(of_frame.predict(frame), expected)
    assert_array_equal(of_frame.predict(later), expected)
    learn.save(of_data, tmp_path / "model")
    for rows in (X, turned, later):
        assert_array_equal(learn.load(tmp_path / "model").predict(rows), expected)
    turned.to_csv(tmp_path / "new.csv", index=False)
    main(["predict", str(tmp_path / "model"), str(tmp_path / "new.csv")])
    assert [row.split(",")[1] for row in capsys.readouterr().out.split()[1:]] == list(expected)
