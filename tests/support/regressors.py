"""Regressors as a user writes them, and small data to fit them to."""

from dataclasses import dataclass

import numpy as np

import nsopt as ns
from nsopt.learn import DCRegressor


@dataclass
class Ridge(DCRegressor):
    alpha: float = 1.0

    def variables(self, n_features):
        return {"w": (n_features,), "b": ()}

    def scores(self, X, w, b):
        return X @ w + b

    def loss(self, errors, weight):
        return ns.sum(weight * ns.square(errors))

    def objective(self, data, w, b):
        errors = self.scores(data.X, w, b) - data.y
        return self.loss(errors, data.weight) + self.alpha * ns.sum_squares(w)


class KernelRidge(Ridge):
    def variables(self, n_features):
        return {"w": (n_features,)}

    def scores(self, X, w, b=0):
        return X @ w

    def objective(self, data, w):
        return super().objective(data, w, 0)


class LeastDeviations(Ridge):
    def loss(self, errors, weight):
        return ns.sum(weight * ns.abs(errors))


@dataclass
class SVR(Ridge):
    alpha: float = 0.5
    epsilon: float = 0.1

    def loss(self, errors, weight):
        return ns.sum(weight * ns.pos(ns.abs(errors) - self.epsilon))


@dataclass
class Trimmed(Ridge):
    """A row of weight 3 counts as three rows."""

    k: int = 1

    def loss(self, errors, weight):
        copies = np.ceil(weight).astype(int)
        squares = (weight / copies * ns.square(errors))[np.repeat(np.arange(len(weight)), copies)]
        return ns.sum(squares) - ns.sum_largest(squares, self.k)


class Unweighted(Ridge):
    def objective(self, data, w, b):
        return ns.sum_squares(self.scores(data.X, w, b) - data.y)


class WithoutWeights(Unweighted):
    def fit(self, X, y):
        return super().fit(X, y)


class Lasso(Ridge):
    def objective(self, data, w, b):
        errors = self.scores(data.X, w, b) - data.y
        return self.loss(errors, data.weight) + self.alpha * ns.norm(w, 1)


class BestInstance(Ridge):
    takes = "bags"

    def objective(self, data, w, b):
        pooled = self.pool(self.scores(data.X, w, b), data.groups)
        return ns.sum(data.weight * ns.abs(pooled - data.y))


class MeanInstance(Ridge):
    takes = "bags"

    def pool(self, scores, groups):
        return ns.mean(scores, groups=groups)

    def objective(self, data, w, b):
        errors = self.pool(self.scores(data.X, w, b), data.groups) - data.y
        return self.loss(errors, data.weight) + self.alpha * ns.sum_squares(w)


rng = np.random.default_rng(0)
W = np.array([2.0, -1.0, 0.5])
X, NEW = rng.normal(size=(41, 3)), rng.normal(size=(7, 3))
y = X @ W + 3 + 0.3 * rng.normal(size=41)
Y = np.column_stack([y, X[:, 1] ** 2])
WEIGHT = rng.integers(0, 4, size=41)
BAGS = [rng.normal(size=(size, 3)) for size in rng.integers(1, 5, size=41)]
RBF, POLY = {"kernel": "rbf", "gamma": 0.3}, {"kernel": "poly", "gamma": 0.5, "coef0": 1}
