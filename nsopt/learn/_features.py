"""The kernel's parameters of an estimator, and the features that they give its hooks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from nsopt._checks import check_count
from nsopt._typing import Floats, Ints, Matrix
from nsopt.learn._kernel import FeatureMap, fit_feature_map, row_blocks, settle_kernel
from nsopt.solvers.core import Budget


@dataclass(kw_only=True, eq=False, repr=False)
class KernelFeatures(BaseEstimator):
    """The part of `DCEstimator` that fits ``feature_map_`` and applies it."""

    kernel: str | Callable[[Matrix, Matrix], Any] = "linear"
    gamma: float | str = "scale"
    degree: int = 3
    coef0: float = 0.0
    n_components: int | None = None

    def _fit_feature_map(
        self, X: Matrix, strata: Ints | None, rng: np.random.Generator, budget: Budget
    ) -> tuple[Matrix, Floats]:
        size = None if self.n_components is None else check_count("n_components", self.n_components)
        kernel = settle_kernel(X, self.kernel, self.gamma, self.degree, self.coef0)
        self.feature_map_: FeatureMap | None = None
        if kernel is None:
            return X, np.broadcast_to(0.0, X.shape[0])
        self.feature_map_, features = fit_feature_map(X, kernel, size, strata, rng, budget)
        return features, self.feature_map_.residual(X, features)

    def _mapped(self, X: Matrix, residuals: bool) -> Iterator[tuple[slice, Matrix, Floats | None]]:
        """Blocks of mapped rows and their residuals, so that predicting takes bounded memory."""
        if self.feature_map_ is None:
            yield slice(None), X, np.zeros(X.shape[0])
            return
        for rows in row_blocks(X):
            features = self.feature_map_.transform(X[rows])
            residual = self.feature_map_.residual(X[rows], features) if residuals else None
            yield rows, features, residual
