"""A solved dual of `Hinges`, which spares the fit on its span a second solve."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nsopt._typing import Floats, Matrix
from nsopt.learn._hooks import Solution
from nsopt.solvers.core import Monitor, Result
from nsopt.solvers.subsolvers.piecewise import Expansion, Piecewise
from nsopt.solvers.verify import by_bound

if TYPE_CHECKING:
    from nsopt.learn._base import DCEstimator
    from nsopt.learn._training import TrainingData


class HingeDual(NamedTuple):
    """The rows' features on the span, their signs and full squared lengths, and what was found."""

    X: Matrix
    y: Floats
    lengths: Floats
    found: Expansion
    w: Floats
    b: float
    rounds: int

    def settle(
        self, model: DCEstimator[Any], data: TrainingData, options: dict[str, Any]
    ) -> tuple[Solution, Result] | None:
        """The fit, if the dual proves it or if the limits leave nothing for another solve.

        A strategy may ask with other costs or with the classes exchanged. The bound is therefore
        worked out for the hinges that the model states now.
        """
        if data.X is not self.X or (hinges := model._hinges(data, self.lengths)) is None:
            return None
        sign, found = data.y[0] * self.y[0], self.found
        w, b = sign * self.w, sign * self.b
        x, fun = np.append(w, b), hinges.value(data.X, w, b)
        monitor = Monitor(tol=options.get("tol", model.tol))
        monitor.record(np.zeros(len(x)), float(hinges.cost @ hinges.margin))
        monitor.record(x, fun)
        monitor.x, monitor.fun = x, fun  # It predicts better than 0 does, even if f is higher.
        bound = hinges.bound(sign * found.coefficients[0], sign * found.x[:-2], self.lengths.max())
        if (result := by_bound(monitor, bound, abs(fun))) is None:
            has_rounds = model.max_iter is None or self.rounds < model.max_iter
            if has_rounds and options.get("time_limit") != 0:
                return None
            result = monitor.result("time_limit" if has_rounds else "max_iter", bound=bound)
        result.subsolver = Piecewise.name
        return model._from_hinges(data, w, b), result
