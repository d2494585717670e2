"""Many fits of one estimator to the same samples, which share what they can."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from nsopt._typing import Ints
from nsopt.learn._classifier import DCClassifier
from nsopt.learn._training import ClassSamples, TrainingData
from nsopt.solvers.core import Budget, Problem

_COSTS = {"C", "class_weight"}  # they only weigh the losses, so the last minimum is a near one
_AFTER_THE_MAPS = _COSTS | {"C_unlabeled", "n_planes", "offset", "pooling", "positive"}


@dataclass(frozen=True)
class _Features:
    """The maps of a fit, as the estimator's attributes, and the data that they gave."""

    key: str
    maps: dict[str, Any]
    data: TrainingData


class Refitter:
    """Fits copies of an estimator to X, and computes the maps of its kernel and its bags once.

    The labels and weights may change, but not which samples are unlabelled or weigh 0. A model
    with its own ``fit``, which may do anything to X, shares nothing. If the fits are to several
    labels, `strata` has a column for each, so that the shared landmarks cover all of them.
    """

    def __init__(self, estimator: DCClassifier, X: Any, strata: Ints | None = None) -> None:
        self._estimator, self._X, self._strata = estimator, X, strata
        self._is_plain = type(estimator).fit is DCClassifier.fit
        self._features: _Features | None = None
        self._last: tuple[Any, DCClassifier] | None = None

    @staticmethod
    def features_key(params: Mapping[str, Any]) -> str:
        """Equal for parameters that are known to give the same features."""
        return repr({name: params[name] for name in params if name not in _AFTER_THE_MAPS})

    def fit(self, y: Any, keywords: Mapping[str, Any], params: Mapping[str, Any]) -> DCClassifier:
        """A copy with these parameters. It starts from the last, where that cannot change it."""
        start = None
        if self._last is not None and self._is_plain:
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
        model.__dict__.update(params)
        model.warm_start = start is not None
        if self._is_plain:
            model.__dict__["_shared_data"] = partial(self._shared, model, self.features_key(params))
        model.fit(self._X, y, **keywords)
        model.__dict__.pop("_shared_data", None)
        model.warm_start = self._estimator.warm_start
        self._last = y, model
        return model

    def _shared(
        self,
        model: DCClassifier,
        key: str,
        samples: ClassSamples,
        rng: np.random.Generator,
        budget: Budget,
    ) -> TrainingData:
        """What the model's ``_shared_data`` gives."""
        if self._features is None or self._features.key != key:
            if self._strata is not None:
                samples = replace(samples, strata=self._strata[samples.kept])
            data = type(model)._shared_data(model, samples, rng, budget)
            maps = {name: value for name, value in model.__dict__.items() if name.endswith("_map_")}
            self._features = _Features(key, maps, data)
        model.__dict__.update(self._features.maps)
        weight = samples.weight if samples.labeled is None else samples.weight[samples.labeled]
        return replace(self._features.data, _weight=weight)


def is_proved(estimator: DCClassifier) -> bool:
    """Whether each problem of the last fit ended at a proved minimum."""
    results = estimator.result_ if isinstance(estimator.result_, list) else [estimator.result_]
    return all(result.status == "optimal" for result in results)


def pose(estimator: DCClassifier, X: Any, y: Any, sample_weight: Any) -> Problem:
    """Like ``estimator.problem``, but the estimator keeps what was chosen, such as `positive_`."""
    return estimator._pose(X, y, sample_weight)
