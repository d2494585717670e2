"""The support vector machine as an estimator."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from nsopt._typing import Floats, Shape
from nsopt.learn import _formula
from nsopt.learn._training import ClassSamples, TrainingData
from nsopt.learn.models._hyperplane import HyperplaneClassifier
from nsopt.problems import svm
from nsopt.solvers.subsolvers.piecewise import Hinges


@dataclass
class SVMClassifier(HyperplaneClassifier):
    """The support vector machine: minimise ½‖w‖² + C Σ (1 − y (w·x + b))₊.

    The offset b is not penalised, as in `sklearn.svm.SVC`. The problem is convex, so a fit ends
    with the status ``"optimal"``. See `DCClassifier` for the shared parameters and attributes.

    Parameters
    ----------
    C : float
        The weight of the losses.
    multiclass : {"ovr", "ovo", "joint"}, optional
        By default, each class is fitted against the rest with the linear kernel, and against
        each other class with any other kernel. ``"joint"`` is Crammer and Singer's
        form, which has a column of w and an entry of b for each class. With the scores
        sⱼ = wⱼ·x + bⱼ, a row of the class y has the loss (1 + max over j ≠ y of sⱼ − s_y)₊.
        That form also has the term ½‖b‖², as in `sklearn.svm.LinearSVC`.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        w, for the linear kernel, and b.
    """

    _family = "svm"

    C: float = 1.0
    multiclass: str | None = field(default=None, kw_only=True)

    def variables(self, n_features: int, n_classes: int | None = None) -> dict[str, Shape]:
        """The normal and the offset, or in the joint form, those of each class."""
        if n_classes is None:
            return super().variables(n_features)
        return {"w": (n_features, n_classes), "b": (n_classes,)}

    def objective(self, data: TrainingData, /, *args: Any, **variables: Any) -> Any:
        """½‖w‖², plus C times the hinge losses of `scores`."""
        at = self._bind_variables(args, variables)
        scores = self._call_scores(data.X, data.residual, at)
        costs = {"C": self._cost(data), "weight": data.weight}
        if self._is_joint:
            return svm.joint_objective(scores, data.y, at["w"], at["b"], **costs)
        return svm.objective(scores, data.y, at["w"], **costs)

    def _treats_classes_alike(self, data: TrainingData) -> bool:
        return _formula.is_plain(self, data)

    def _hinges(self, data: TrainingData, lengths: Floats) -> Hinges | None:
        if self.takes != "rows" or self._is_joint or not _formula.is_plain(self, data):
            return None
        return svm.hinges(data.y, self._cost(data), data.weight)

    def _goes_by_pairs(self, samples: ClassSamples, shared: TrainingData) -> bool:
        """Another formula may count on all the rows, and own methods on a w for each class."""
        if self._form is not None or self.feature_map_ is None or self.takes != "rows":
            return super()._goes_by_pairs(samples, shared)
        if self._has_own_methods or _formula.has_own_strategy(self):
            return False
        whole = self._with_labels(samples, shared)
        pair = whole._of_parts([np.flatnonzero(samples.codes == k) for k in self.tie_order_[:2]])
        return all(_formula.is_plain(self, data) for data in (whole, pair))

    def _cost(self, data: TrainingData) -> Any:
        """C, for this problem."""
        return self.C
