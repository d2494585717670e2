"""Many fits of one estimator to the same samples, which share what they can."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import clone

from nsopt._typing import Ints
from nsopt.learn._classifier import DCClassifier
from nsopt.learn._features import SharedMaps
from nsopt.solvers.core import Problem

_COSTS = {"C", "class_weight"}  # These only weigh the losses, so the last minimum is a near one.


class Refitter:
    """Fits copies of an estimator to X, and computes the maps of its kernel and its bags once.

    If the fits are to several labels, `strata` has a column for each, so that the shared landmarks
    cover all of them.
    """

    def __init__(self, estimator: DCClassifier, X: Any, strata: Ints | None = None) -> None:
        self._estimator, self._X, self._maps = estimator, X, SharedMaps(strata)
        self._last: tuple[Any, DCClassifier] | None = None

    def fit(self, y: Any, keywords: Mapping[str, Any], params: Mapping[str, Any]) -> DCClassifier:
        """A copy with these parameters. It starts from the last, where that cannot change it."""
        start = None
        if self._last is not None:
            last_y, last = self._last
            changed = {name for name, value in params.items() if value != getattr(last, name)}
            if changed <= _COSTS and is_proved(last) and np.array_equal(y, last_y):
                start = last
        return self.fit_from(start, y, keywords, params)

    def fit_from(
        self,
        start: DCClassifier | None,
        y: Any,
        keywords: Mapping[str, Any],
        params: Mapping[str, Any],
    ) -> DCClassifier:
        """A copy with these parameters, that starts from an earlier fit if one is given.

        `keywords` are those of the estimator's ``fit``.
        """
        model: DCClassifier = clone(self._estimator) if start is None else copy.copy(start)
        model.__dict__.update(params, warm_start=start is not None)
        with self._maps.lent_to(model):
            model.fit(self._X, y, **keywords)
        model.warm_start = self._estimator.warm_start
        self._last = y, model
        return model


def is_proved(estimator: DCClassifier) -> bool:
    """Whether each problem of the last fit ended at a proved minimum."""
    results = estimator.result_ if isinstance(estimator.result_, list) else [estimator.result_]
    return all(result.status == "optimal" for result in results)


def pose(estimator: DCClassifier, X: Any, y: Any, sample_weight: Any) -> Problem:
    """Like ``estimator.problem``, but the estimator keeps what was chosen, such as `positive_`."""
    return estimator._pose(X, y, sample_weight)
