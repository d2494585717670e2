"""The multiple-instance model as an estimator."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from nsopt._checks import check_positive
from nsopt._typing import Floats, Ints
from nsopt.learn import _formula, _hooks
from nsopt.learn._hooks import Formulation
from nsopt.learn._training import TrainingData
from nsopt.learn.models._hyperplane import HyperplaneClassifier
from nsopt.problems import Stages, mil, svm
from nsopt.solvers import Result


@dataclass
class MILClassifier(HyperplaneClassifier):
    """A multiple-instance support vector machine: X is a list of bags, and y labels the bags.

    With the score s = w·x + b and M the pooled score of a bag, it minimises

        ½‖w‖² + C Σ over negative instances (1 + s)₊ + C Σ over positive bags (1 − M)₊.

    The positive class, ``positive_``, is the one whose bags hold a deciding instance.
    `instance_scores` and `witnesses` tell which instances those are. Negative instances
    usually far outnumber positive bags; ``class_weight="balanced"`` weighs the two sums equally.
    See `DCClassifier` for the shared parameters and attributes.

    Parameters
    ----------
    C : float
        The weight of the losses.
    pooling : "max", "mean" or int
        M is the bag's best score, the mean of its scores, or the mean of its k best (of all,
        where it has fewer). ``"mean"`` pools negative bags too, which makes the model convex.

    Attributes
    ----------
    coef_, intercept_ : ndarray
        w, for the linear kernel, and b.
    """

    takes = "bags"
    _family = "mil"

    C: float = 1.0
    pooling: str | int = "max"

    def pool(self, scores: Any, groups: Ints) -> Any:
        """Each bag's score, by `pooling`."""
        return mil.pool(scores, groups, self.pooling)

    def objective(self, data: TrainingData, /, *args: Any, **variables: Any) -> Any:
        """½‖w‖², plus C times the hinge losses of `scores`, pooled by `pool`."""
        assert data.groups is not None
        at = self._bind_variables(args, variables)
        w, C = at["w"], check_positive("C", self.C)
        if self.pooling == "mean" and _formula.has_plain_scores(self, data):
            pooled = self._call_scores(mil.bag_means(data.X, data.groups), None, at)
            return svm.objective(pooled, data.y, w, C=C, weight=data.weight)
        scores = self._call_scores(data.X, data.residual, at)
        if self.pooling == "mean":
            return svm.objective(self.pool(scores, data.groups), data.y, w, C=C, weight=data.weight)
        return mil.objective(scores, data.y, data.groups, w, C * data.weight, self.pool)

    def start(self, data: TrainingData) -> dict[str, Any]:
        """0, or with many instances to a feature, a hyperplane between the classes' means.

        Unless C is small or the data are large, a fit then tries 0 as well.
        """
        assert data.groups is not None
        cost = check_positive("C", self.C) * data._weight
        x = None if self.pooling == "mean" else mil.start_point(data.X, data.y, data.groups, cost)
        if x is None:
            return {}
        return _hooks.fitting({"w": x[:-1], "b": x[-1]}, self.variables(data.X.shape[1]))

    def _formulate(self, data: TrainingData) -> Formulation:
        plain = super()._formulate(data)
        start = plain.problem.start
        if not (start.any() and mil.needs_two_starts(data.X, self.C * data._weight)):
            return plain
        # Any other start is a choice of one basin, which a run from 0 would overrule.
        usual = {plain.variables[name]: x for name, x in MILClassifier.start(self, data).items()}
        is_usual = np.allclose(start, plain.problem.with_start(usual).start, atol=0)
        return _TwoStarts(plain.problem, plain.variables) if is_usual else plain

    def _treats_classes_alike(self, data: TrainingData) -> bool:
        return self.pooling == "mean" and _formula.is_plain(self, data)

    def _loss_terms(self, y: Floats, groups: Ints | None) -> Floats:
        if self.pooling == "mean" or groups is None:
            return np.ones(len(y))
        return np.where(y > 0, 1.0, np.bincount(groups))


class _TwoStarts(Formulation):
    """Descends from 0 too, and keeps the lower minimum. Neither start is always the better."""

    def descend(self, stages: Stages) -> Result:
        best = stages.minimize(self.problem, n_starts=1)
        if best.success:
            other = stages.minimize(self.problem, np.zeros(self.problem.size), n_starts=1)
            best = other if other.success and other.fun < best.fun else best
        restarts = best.success and stages.options.get("n_starts", 1) != 1
        return stages.minimize(self.problem, best.x) if restarts else best
