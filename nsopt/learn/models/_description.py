"""Support vector data description as an estimator."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

import nsopt as ns
from nsopt._rounding import NOISE_MARGIN, ROUNDING
from nsopt._typing import Floats, Matrix, Shape
from nsopt.learn import _formula, _hooks
from nsopt.learn._hooks import Solution
from nsopt.learn._training import PlainSamples, Solved, TrainingData
from nsopt.learn.unsupervised import DCOutlierDetector
from nsopt.problems import Stages, description
from nsopt.problems.spherical import Sphere
from nsopt.solvers import Result
from nsopt.solvers.subsolvers.piecewise import Hinges


@dataclass
class SphericalOutlierDetector(DCOutlierDetector):
    """Support vector data description: the least sphere that holds all but a share of the rows.

    With d(x) = ‖x − center‖² and z = R², it finds the global minimum of

        z + 1/ν · mean of (d(x) − z)₊.

    With ``kernel="rbf"`` it has the boundary of `sklearn.svm.OneClassSVM`. See `DCOutlierDetector`
    for the shared parameters and attributes.

    Parameters
    ----------
    nu : float
        ν, above 0 and at most 1. At most this share of the training rows, by weight, are outliers,
        and at least this share lie on the sphere or outside it.
    tol : float
        As in `DCClassifier`, but 1e-6 by default, since the centre moves far for little gain in f.

    Attributes
    ----------
    center_ : ndarray of shape (n_features,)
        For the linear kernel.
    radius_ : float
    offset_ : float
        −R², so that `score_samples` is −d(x).

    Examples
    --------
    >>> model = SphericalOutlierDetector(nu=0.5).fit([[0], [4], [5], [5], [6], [10]])
    >>> model.predict([[5.5], [9]]).tolist(), round(model.radius_, 3)
    ([1, -1], 1.0)
    """

    _family = "description"
    _positional_variables = ("center", "z")

    nu: float = 0.1
    tol: float = field(default=1e-6, kw_only=True)

    def variables(self, n_features: int) -> dict[str, Shape]:
        """The centre, and z = R²."""
        return {"center": (n_features,), "z": ()}

    def scores(self, X: Matrix, center: Any, z: Any, residual: Any = 0.0, **more: Any) -> Any:
        """R² − d(x) for each row."""
        return z - ns.squared_distances(X, center) - residual

    def objective(self, data: TrainingData, /, *args: Any, **variables: Any) -> Any:
        """z, plus the mean by which `scores` fall below 0, over ν."""
        at = self._bind_variables(args, variables)
        scores = self._call_scores(data.X, data.residual, at)
        return description.objective(scores, at["z"], nu=self.nu, weight=data.weight)

    def start(self, data: TrainingData) -> dict[str, Any]:
        """The best sphere about the mean row."""
        sphere = self._around(data, data._weight @ data.X / data._weight.sum())
        return _hooks.fitting(sphere, self.variables(data.X.shape[1]))

    def find_solution(
        self, data: TrainingData, previous: Solution | None, options: dict[str, Any]
    ) -> tuple[Solution, Result]:
        """The built-in formula ends with the best radius for its centre, so ν holds exactly."""
        stages = Stages(options)
        if not _formula.is_plain(self, data):
            return super().find_solution(data, previous, stages.options)
        shapes = self.variables(data.X.shape[1])
        start = _hooks.fitting(previous or {}, shapes)
        if len(start) < len(shapes):
            start = _hooks.read_start(self, data, shapes)
        sphere = Sphere(np.zeros(shapes["center"]) + start.get("center", 0), start.get("z", 0), 0)
        center, result = description.best_center(
            data.X, data.residual, self.nu, data.weight, sphere, stages
        )
        return self._final(data, center), result

    def _hinges(self, data: TrainingData, lengths: Floats) -> Hinges | None:
        if self.takes != "rows" or not _formula.is_plain(self, data):
            return None
        return description.hinges(lengths, self.nu, data.weight)

    def _from_hinges(self, data: TrainingData, w: Floats, b: float) -> Solution:
        return self._final(data, w)

    def _final(self, data: TrainingData, center: Floats) -> Solution:
        """Predictions round a kernel's sums anew, so equal rows could all leave a tiny sphere."""
        sphere = self._around(data, center)
        if self.kernel != "linear":
            sphere["z"] += NOISE_MARGIN * ROUNDING * math.sqrt(len(data.y)) * float(center @ center)
        return sphere

    def _around(self, data: TrainingData, center: Floats) -> Solution:
        distances = ns.squared_distances(data.X, center) + data.residual
        return {"center": center, "z": description.best_level(distances, self.nu, data._weight)}

    def _conclude(self, samples: PlainSamples, solved: list[Solved]) -> None:
        super()._conclude(samples, solved)
        self.offset_ = -float(self.solutions_[0]["z"])

    @property
    def center_(self) -> Any:
        return self._in_features("center")

    @property
    def radius_(self) -> float:
        check_is_fitted(self)
        return math.sqrt(max(self.solutions_[0]["z"], 0.0))
