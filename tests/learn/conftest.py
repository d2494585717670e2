from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pytest

import nsopt as ns
from nsopt.learn import DCClassifier


@dataclass
class RampSVM(DCClassifier):
    C: float = 1.0

    def variables(self, n_features):
        return {"w": (n_features,), "b": ()}

    def scores(self, X, w, b):
        return X @ w + b

    def objective(self, data, w, b):
        loss = ns.minimum(2, ns.pos(1 - data.y * self.scores(data.X, w, b)))
        return ns.sum_squares(w) / 2 + self.C * ns.sum(data.weight * loss)


@dataclass
class OwnMIL(RampSVM):
    takes = "bags"

    def objective(self, data, w, b):
        score, positive = self.scores(data.X, w, b), data.y[data.groups] > 0
        best = ns.max(score[positive], groups=data.groups[positive])
        loss = ns.sum(ns.pos(1 + score[~positive])) + ns.sum(ns.pos(1 - best))
        return ns.sum_squares(w) / 2 + self.C * loss


@dataclass
class OwnTransductive(RampSVM):
    takes = "unlabeled"

    def objective(self, data, w, b):
        inside_margin = ns.pos(1 - ns.abs(self.scores(data.X_unlabeled, w, b)))
        return super().objective(data, w, b) + ns.sum(inside_margin) / 10


@dataclass
class Softmax(DCClassifier):
    multiclass = "joint"

    def variables(self, n_features, n_classes):
        return {"W": (n_features, n_classes), "b": (n_classes,)}

    def scores(self, X, W, b):
        return X @ W + b

    def objective(self, data, W, b):
        scores = self.scores(data.X, W, b)
        if data.groups is not None:
            scores = self.pool(scores, data.groups)
        loss = ns.log_sum_exp(scores, axis=1) - scores[np.arange(len(data.y)), data.y]
        return ns.sum_squares(W) / 2 + ns.sum(data.weight * loss)


class SoftmaxOfBags(Softmax):
    takes = "bags"

    def objective(self, data, W, b):
        return super().objective(data, W, b) + ns.sum_squares(b) / 2


@pytest.fixture(scope="session")
def own():
    """Models as a user writes them."""
    return SimpleNamespace(
        RampSVM=RampSVM,
        MIL=OwnMIL,
        Transductive=OwnTransductive,
        Softmax=Softmax,
        SoftmaxOfBags=SoftmaxOfBags,
    )


@pytest.fixture(scope="session")
def make_rows():
    def make(n=60, classes=2, spread=1.0, seed=0):
        rng = np.random.default_rng(seed)
        y = np.arange(n) % classes
        return 3 * np.eye(4)[y] + spread * rng.normal(size=(n, 4)), y

    return make


@pytest.fixture(scope="session")
def make_bags():
    def make(n=30, classes=2, spread=1.0, seed=0):
        """The last instance of a bag shows its class. Of two classes, class 0 has no such one."""
        rng = np.random.default_rng(seed)
        y = np.arange(n) % classes
        bags = [spread * rng.normal(size=(rng.integers(1, 7), 4)) for _ in y]
        for bag, label in zip(bags, y, strict=True):
            bag[-1, label] += 4 * (label > 0 or classes > 2)
        return bags, y

    return make


@pytest.fixture(scope="session")
def mil_set(data_dir):
    def read(name, standardise=True):
        with np.load(data_dir / "mil" / f"{name}.npz") as stored:
            X, bag, y = stored["X"].astype(float), stored["bag"], stored["y"]
        if standardise:
            X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
        return [X[bag == i] for i in range(len(y))], y

    return read
