"""Estimators on Dask collections, against their own fits in memory."""

import gc
import itertools
import time
from dataclasses import dataclass

import dask
import dask.array as da
import dask.bag as db
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression

import nsopt as ns
from nsopt import learn
from nsopt._parallel import Held
from nsopt.learn import DCRegressor, MILClassifier, SVMClassifier
from nsopt.study import compare

RNG = np.random.default_rng(0)
X = RNG.normal(size=(240, 4))
X = X[np.argsort(X[:, 0])]  # The outer blocks then have one class each.
TARGET = X @ [3.0, -1.0, 0.5, 0.0] + 0.3 * RNG.normal(size=240)
Y, CLASS = np.where(TARGET > 0, "high", "low"), np.digitize(TARGET, [-1.5, 1.5])
LAZY = da.from_array(X, chunks=((30, 0, 180, 30), 3))
BAGS = [RNG.normal(size=(2 + k % 3, 3)) + 3 * np.eye(2 + k % 3, 1) * (k % 2) for k in range(40)]


@pytest.fixture(scope="module")
def client():
    options = {"processes": False, "host": "tcp://127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    options["worker_dashboard_address"] = "127.0.0.1:0"
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **options) as local,
        Client(local) as started,
    ):
        yield started


@dataclass
class Deviations(DCRegressor):
    """Its common term has a kink, a linear part and a constant."""

    side_data = ("exposure",)

    def variables(self, n_features):
        return {"w": (n_features,), "b": ()}

    def scores(self, X, w, b):
        return X @ w + b

    def losses(self, data, w, b):
        return ns.sum(data.exposure * abs(self.scores(data.X, w, b) - data.y))

    def objective(self, data, w, b):
        return 10 * ns.norm(w, 1) + 5 * b + 7 + self.losses(data, w, b)

    def constraints(self, data, w):
        return [w[0] <= 2.5]

    def start(self, data):
        return {"w": data.X[data.y > 0].mean(axis=0)}


def assert_one_fit(model, lazy, rows, y, **more):
    ours, theirs = clone(model).fit(lazy, y, **more), clone(model).fit(rows, y, **more)
    for own, other in zip(*(np.ravel([each.result_]) for each in (ours, theirs)), strict=True):
        assert own.success and own.fun == pytest.approx(other.fun, rel=1e-4)
    assert ours.n_features_in_ == theirs.n_features_in_
    return ours, theirs


def test_an_svm_with_weights_and_blocks_of_one_class(client):
    model, weight = SVMClassifier(class_weight="balanced"), np.arange(240) % 3
    ours, theirs = assert_one_fit(model, LAZY, X, da.from_array(Y), sample_weight=weight)
    assert (ours.result_.status, ours.result_.subsolver) == ("optimal", "multipliers")
    assert ours.positive_ == theirs.positive_ and (ours.predict(LAZY) == theirs.predict(X)).all()
    assert ours.score(LAZY, da.from_array(Y)) == theirs.score(X, Y)


def test_pairs_of_classes_on_sparse_blocks(client):
    lazy = da.from_array(X, chunks=(120, 4)).map_blocks(sp.csr_array)
    assert_one_fit(SVMClassifier(multiclass="ovo", C=0.01), lazy, X, CLASS)


def test_a_wrapper_that_lends_its_maps(client):
    model = learn.AveragedClassifier(SVMClassifier(C=0.01))
    ours, theirs = (clone(model).fit(rows, Y).decision_function(X) for rows in (LAZY, X))
    assert ours == pytest.approx(theirs, abs=0.05)


def test_a_joint_model_of_ones_own_is_scikit_learns(client, own):
    ours = own.Softmax(tol=1e-8).fit(LAZY, CLASS)
    reference = LogisticRegression(tol=1e-10, max_iter=1000).fit(X, CLASS)
    assert ours.solutions_[0]["W"] == pytest.approx(reference.coef_.T, abs=1e-3)
    assert (ours.predict(LAZY) == reference.predict(X)).all()


def test_a_regressor_with_side_data_a_constraint_and_a_start(client):
    ours, _ = assert_one_fit(Deviations(), LAZY, X, TARGET, exposure=1 + np.arange(240) % 2)
    assert ours.predict(LAZY) == pytest.approx(ours.predict(X))


def test_a_data_frame_keeps_its_names(client):
    frame = pd.DataFrame(X, columns=[*"abcd"])
    lazy = dd.from_pandas(frame, npartitions=2)
    ours, theirs = assert_one_fit(SVMClassifier(C=0.01), lazy, frame, Y)
    assert ours.feature_names_in_.tolist() == [*"abcd"]
    assert (theirs.predict(lazy) == theirs.predict(frame)).all()


def test_the_problem_of_a_fit_can_be_studied(client, tmp_path):
    def table(y):
        problem = SVMClassifier().problem(LAZY, y)
        return compare(problem, "auto", max_nfev=1, checkpoint=tmp_path / "runs").table

    assert table(Y) == table(Y)
    with pytest.raises(ValueError, match="checkpoint of another study"):
        table(Y[::-1])


def test_bags_of_any_sizes(client):
    lazy = db.from_sequence(BAGS, npartitions=3)
    ours, _ = assert_one_fit(MILClassifier(C=0.1), lazy, BAGS, np.arange(40) % 2)
    assert (ours.witnesses(lazy) == ours.witnesses(BAGS)).all()
    even = np.array(BAGS[::3])
    assert (ours.predict(da.from_array(even, chunks=(5, 1, 2))) == ours.predict(even)).all()


@pytest.mark.parametrize(
    "losses",
    [
        lambda errors, data: ns.mean(errors),
        lambda errors, data: ns.sum(errors) / data.y.std(),
        lambda errors, data: ns.norm(errors),
        lambda errors, data: ns.sum_largest(errors, min(100, len(data.y))),
        lambda errors, data: ns.sum(errors) + ns.pos(ns.mean(errors) - 20),
        lambda errors, data: ns.minimum(ns.sum(errors), 1e4),
    ],
    ids=["mean", "statistic", "norm", "only in a large block", "threshold", "cap"],
)
def test_an_objective_that_is_no_sum_is_refused(client, losses):
    class Other(Deviations):
        def losses(self, data, w, b):
            return losses(abs(self.scores(data.X, w, b) - data.y), data)

    with pytest.raises(ValueError, match=r"Other cannot be fitted by shards: it is not a sum"):
        Other().fit(LAZY, TARGET, exposure=np.ones(240))


def test_a_statistic_in_which_only_the_blocks_differ_is_refused(client):
    class Other(Deviations):
        def losses(self, data, w, b):
            return super().losses(data, w, b) / data.exposure.max()

    with pytest.raises(ValueError, match="it is not a sum"):
        Other().fit(LAZY, TARGET, exposure=np.repeat([1, 2, 3], [30, 180, 30]))


def test_rows_and_labels_come_from_one_reading(client):
    def load():
        order = np.random.default_rng().permutation(240)
        return X[order], TARGET[order] > 0

    rows, labels = dask.delayed(load, nout=2)()
    lazy = da.from_delayed(rows, X.shape, float), da.from_delayed(labels, Y.shape, bool)
    ours, theirs = SVMClassifier(C=0.01).fit(*lazy), SVMClassifier(C=0.01).fit(X, Y)
    assert ours.result_.fun == pytest.approx(theirs.result_.fun, rel=1e-3)


def test_a_failed_fit_leaves_nothing_on_the_workers(client):
    class Other(Deviations):
        def losses(self, data, w, b):
            assert len(data.y) < 100, "a large block"
            return super().losses(data, w, b)

    before = set(client.futures)
    with pytest.raises(ValueError, match="contains NaN"):
        SVMClassifier().fit(da.where(LAZY > 2.5, np.nan, LAZY), Y)
    with pytest.raises(AssertionError, match="a large block"):
        Other().fit(LAZY, TARGET, exposure=np.ones(240))
    deadline = time.monotonic() + 120
    while set(client.futures.copy()) - before:
        assert time.monotonic() < deadline
        gc.collect()
        time.sleep(0.05)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (SVMClassifier(kernel="rbf"), "the kernel 'rbf'"),
        (learn.BagSVMClassifier(), "kernels between bags"),
        (learn.TransductiveSVMClassifier(), "unlabelled rows"),
        (learn.AUCClassifier(), "AUCClassifier.find_solution needs"),
    ],
)
def test_a_model_that_needs_all_rows_names_the_cause(client, model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(LAZY, Y)
    assert not hasattr(model, "n_features_in_")


def test_bad_data_are_named(client):
    with pytest.raises(ValueError, match=r"(?s)contains NaN.*in one block"):
        SVMClassifier().fit(da.where(LAZY > 2, np.nan, LAZY), Y)
    with pytest.raises(ValueError, match="239"):
        SVMClassifier().fit(LAZY, Y[1:])
    parts = [dask.delayed(pd.DataFrame)(X[:120], columns=[*names]) for names in ("abcd", "dcba")]
    with pytest.raises(ValueError, match="different columns"):
        SVMClassifier().fit(dd.from_delayed(parts, verify_meta=False), Y)


def test_fits_that_fill_all_the_workers_threads_leave_room_for_their_shards(client):
    def fit(C):
        return SVMClassifier(C=C).fit(LAZY, Y).result_.status

    fits = [client.submit(fit, 1e-3, workers=[each], pure=False) for each in client.nthreads()]
    assert [each.result(timeout=300) for each in fits] == ["optimal"] * 2


def test_a_fit_survives_the_loss_of_a_worker(client, monkeypatch):
    ask, count = Held.ask, itertools.count()

    def closing(held, question):
        if next(count) == 12:
            address = client.who_has(held.futures)[held.keys[0]][0]
            client.sync(client.cluster.scheduler.remove_worker, address, stimulus_id="lost")
        return ask(held, question)

    monkeypatch.setattr(Held, "ask", closing)
    assert_one_fit(SVMClassifier(), LAZY, X, Y)
    assert len(client.nthreads()) == 1


def test_without_a_client_a_fit_gathers_the_rows(monkeypatch):
    monkeypatch.setattr("nsopt.learn.blocks._collections.current_client", lambda: None)
    frame = pd.DataFrame(X, columns=[*"abcd"])
    with dask.config.set(scheduler="sync"):
        model, _ = assert_one_fit(SVMClassifier(kernel="rbf"), LAZY, X, Y)
        assert model.decision_function(LAZY) == pytest.approx(model.decision_function(X))
        assert_one_fit(SVMClassifier(), dd.from_pandas(frame, 2), frame, da.from_array(Y))
        assert_one_fit(MILClassifier(), db.from_sequence(BAGS), BAGS, np.arange(40) % 2)
