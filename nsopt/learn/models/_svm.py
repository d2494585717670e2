"""The support vector machine as an estimator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from nsopt.learn import _formula
from nsopt.learn._training import TrainingData
from nsopt.learn.models._hyperplane import HyperplaneClassifier
from nsopt.problems import svm


@dataclass
class SVMClassifier(HyperplaneClassifier):
    """The support vector machine: minimise ½‖w‖² + C Σ (1 − y (w·x + b))₊.

    The offset b is not penalised, as in `sklearn.svm.SVC`. The problem is convex, so a fit ends
    with the status ``"optimal"``. See `DCClassifier` for the shared parameters and attributes.

    Parameters
    ----------
    C : float
        The weight of the losses.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        w, for the linear kernel, and b.
    """

    _family = "svm"

    C: float = 1.0

    def objective(self, data: TrainingData, /, *args: Any, **variables: Any) -> Any:
        """½‖w‖², plus C times the hinge losses of `scores`."""
        at = self._bind_variables(args, variables)
        scores = self._call_scores(data.X, data.residual, at)
        return svm.objective(scores, data.y, at["w"], C=self._cost(data), weight=data.weight)

    def _treats_classes_alike(self, data: TrainingData) -> bool:
        return _formula.is_plain(self, data)

    def _cost(self, data: TrainingData) -> Any:
        """C, for this problem."""
        return self.C
