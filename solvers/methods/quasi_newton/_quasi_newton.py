"""BFGS on f itself, with a weak Wolfe line search.

With the gradient g = g1 − g2 and an estimate H of the inverse Hessian, each step is x ← x − t H g,
and H is then corrected to map the change of g to that step. It learns a kink as a very large
curvature, so the steps come to run along it. Neither convexity nor the split is used, and the
method proves nothing. See Lewis and Overton, Math. Program. 141 (2013) 135–163.
"""

from __future__ import annotations

import math
from collections import deque

from nsopt._typing import Floats
from nsopt.solvers.core import Context, Steps
from nsopt.solvers.methods.quasi_newton._inverse_hessian import (
    Factored,
    LimitedMemory,
    inverse_hessian,
)
from nsopt.solvers.methods.quasi_newton._line_search import (
    Sample,
    Step,
    first_length,
    visit,
    weak_wolfe,
)

_LEAST_WINDOW = 10  # Progress is judged over so many iterations, and one more for each variable.
_MOST_WINDOW = 200  # That window is at most this long, so that a large problem does not idle.
_HEADROOM = 4.0  # While the metric overshoots, a search starts at so many times the latest length.
_MOST_BLIND = 5  # BFGS stops after so many steps in a row without an update, as on a constraint.


class BFGS:
    """The iterations in the variables x / unit, from a first estimate of H in those."""

    def __init__(
        self, context: Context, inverse: Factored | LimitedMemory, unit: Floats | float = 1.0
    ) -> None:
        self._context, self._inverse, self._unit, self._length = context, inverse, unit, 1.0

    def step_from(self, here: Sample) -> Step | None:
        direction = self._unit * self._inverse.direction(self._unit * here.g)
        step = weak_wolfe(self._context, here, direction, self._length)
        if step is None and self._length < 1:  # The shorter start may have been lost in rounding.
            step = weak_wolfe(self._context, here, direction)
        self._length = 1.0 if step is None else min(_HEADROOM * step.length, 1.0)
        if step is not None and step.is_wolfe:
            self._inverse.update(step.length, self._unit * (step.end.g - here.g))
        return step


def quasi_newton(
    context: Context, start: Sample, *, basis: Floats | None = None, iterations: float = math.inf
) -> Steps:
    """Descend until f stalls, constraints block the way, or a limit is met.

    The monitor must have recorded a point. The columns of `basis` are steps of a suitable length.
    """
    monitor, n = context.monitor, context.problem.size
    here, last, blind = start, monitor.nit + iterations, 0
    method = BFGS(context, inverse_hessian(n, first_length(here), basis))
    recent = deque([here.f], maxlen=min(_LEAST_WINDOW + n, _MOST_WINDOW))
    while monitor.nit < last and blind < _MOST_BLIND and not context.expired():
        if (step := method.step_from(here)) is None:
            break
        decrease, here = here.f - step.end.f, step.end
        yield from visit(context, here, decrease)
        blind = 0 if step.is_wolfe else blind + 1
        recent.append(here.f)
        if len(recent) == recent.maxlen and recent[0] - here.f <= context.accuracy(here.f).wanted:
            break
