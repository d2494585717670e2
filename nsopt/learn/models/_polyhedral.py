"""Polyhedral separation as an estimator."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nsopt._checks import check_count
from nsopt._typing import Floats, Matrix, Shape
from nsopt.learn import _formula, _hooks
from nsopt.learn._hooks import Formulation
from nsopt.learn._training import TrainingData
from nsopt.learn.models._enclosing import EnclosingClassifier
from nsopt.problems import Stages, polyhedral
from nsopt.solvers import Result


@dataclass
class PolyhedralClassifier(EnclosingClassifier):
    """Encloses one class with hyperplanes sⱼ = wⱼ·x + bⱼ: a row is inside where every sⱼ < 0.

    With the points a inside and b outside, it finds a local minimum of

        ½ Σⱼ ‖wⱼ‖² + C Σ (1 + maxⱼ sⱼ(a))₊ + C Σ (1 − maxⱼ sⱼ(b))₊

    that is no higher than the best single plane's. See `DCClassifier` for the shared parameters
    and attributes.

    Parameters
    ----------
    n_planes : int
        The number of planes. Those that are not needed end with wⱼ = 0.
    C : float or None
        The weight of the losses. None gives the published error function: the mean loss inside
        plus the mean loss outside, without the first term.
    inside : label or "auto"
        The enclosed class. ``"auto"`` tries both, and keeps the lower objective.

    Attributes
    ----------
    inside_ : label
    normals_ : ndarray of shape (n_planes, n_features)
        The wⱼ, for the linear kernel. With more than two classes, there is a first axis for them.
    offsets_ : ndarray of shape (n_planes,)
        The bⱼ.
    """

    _family = "polyhedral"
    _positional_variables = ("W", "b")

    n_planes: int = 4
    C: float | None = 1.0

    def variables(self, n_features: int) -> dict[str, Shape]:
        """The planes' normals, as the rows of W, and their offsets."""
        n_planes = check_count("n_planes", self.n_planes)
        return {"W": (n_planes, n_features), "b": (n_planes,)}

    def scores(self, X: Matrix, W: Any, b: Any, sign: float = 1.0, **more: Any) -> Any:
        """−maxⱼ sⱼ for each row if the class +1 is inside, and else maxⱼ sⱼ."""
        return sign * polyhedral.scores(X, W, b)

    def objective(self, data: TrainingData, /, *args: Any, **variables: Any) -> Any:
        """½ Σⱼ ‖wⱼ‖², plus C times the hinge losses of `scores`. The class +1 is inside."""
        if self.C is None and isinstance(self.class_weight, Mapping):
            raise ValueError(
                "C=None takes the mean loss of each class, which cancels class_weight; "
                "set C to a number, or class_weight to None"
            )
        at = self._bind_variables(args, variables)
        scores = self._inside_scores(data, data.X, data.residual, at)
        return polyhedral.objective(scores, data.y, at["W"], self.C, data.weight)

    def start(self, data: TrainingData) -> dict[str, Any]:
        """A plane between the class inside and each k-means cluster of the other."""
        shapes = self.variables(data.X.shape[1])
        W, b = polyhedral.from_clusters(data.X, data.y, data._weight, shapes["W"][0], data._budget)
        return _hooks.fitting({"W": W, "b": b}, shapes)

    @property
    def normals_(self) -> Floats:
        self._linear_only("normals_")
        return np.asarray(self._each("W"))

    @property
    def offsets_(self) -> Floats:
        return np.asarray(self._each("b"))

    def _formulate(self, data: TrainingData) -> Formulation:
        plain = super()._formulate(data)
        shapes = [(variable.name, variable.shape) for variable in plain.problem.variables]
        if shapes != list(PolyhedralClassifier.variables(self, data.X.shape[1]).items()):
            return plain  # The family's strategy knows only W and b.
        restart = partial(polyhedral.perturbed, data.X, data.y, data._weight)
        changed = not _formula.is_plain(self, data)
        problem = replace(plain.problem, perturb=restart)
        return _Planes(problem, plain.variables, data, self.C, changed)


@dataclass(frozen=True, eq=False)
class _Planes(Formulation):
    """Adds a second start from the best single plane, and drops idle planes."""

    data: TrainingData
    C: float | None
    changed: bool

    def descend(self, stages: Stages) -> Result:
        X, y, weight = self.data.X, self.data.y, self.data._weight
        return polyhedral.descend(self.problem, X, y, weight, self.C, stages, changed=self.changed)
