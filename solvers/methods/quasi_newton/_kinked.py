"""Minimise a sum of many slight kinks, such as the loss of a ReLU network, as if it were smooth.

1. BFGS runs in the variables' own units, to a rough minimum.
2. It goes on from a random point nearby, which leaves a saddle, until f stops falling. If f has
   fallen far, the units are fitted again and this is repeated.
3. The verifier samples gradients there. They certify the point, or give a lower one to go on from.

That spares the bundle method, and its test of every direction for a hidden slope.
"""

from __future__ import annotations

import math
from collections.abc import Generator
from dataclasses import dataclass
from functools import partial

import numpy as np

from nsopt._typing import Floats
from nsopt.solvers.certificates import Evidence
from nsopt.solvers.core import Context, Ending, Model, Settled, Steps, finite_start
from nsopt.solvers.methods.quasi_newton._conditioning import stays_clear
from nsopt.solvers.methods.quasi_newton._inverse_hessian import inverse_hessian
from nsopt.solvers.methods.quasi_newton._line_search import Sample, gradient_at, sample, visit
from nsopt.solvers.methods.quasi_newton._quasi_newton import BFGS
from nsopt.solvers.methods.quasi_newton._units import PUSH, Metric, fitted

_FAR = 10 * PUSH  # A change by this share of f is more than a push explains.
_QUIET = 0.3  # f has stopped falling if a window gains less than this share of tol.
_WINDOW = 0.25  # A window is this share of the iterations so far.
_LEAST_WINDOW, _MOST_WINDOW = 3, 30  # Its length is kept within this range.
_FINER = 1.0, 0.1, 0.01  # Without a certificate, BFGS goes on to these shares of `_QUIET`.
_OTHER_UNITS = 1e4  # BFGS begins afresh if two variables' steps have changed by such a ratio.


@dataclass(frozen=True)
class OverKinks:
    """The steps as a stage. It hands over unless it `concludes` and has a certificate."""

    concludes: bool

    def run(self, context: Context) -> Steps:
        monitor, function = context.monitor, context.problem.function
        gradient = partial(gradient_at, context, function)
        monitor.record(context.start, finite_start(function.value_and_gradient(context.start)[0]))
        if (here := sample(context, context.start)) is None:
            return
        method = _in_units(context, metric := fitted(context, gradient, here, None))
        here, level = (yield from _descend(context, method, here, PUSH)), math.inf
        while level - here.f > _FAR * context.accuracy(here.f).scale and not context.expired():
            level, before, metric = here.f, metric, fitted(context, gradient, here, metric)
            if np.ptp(np.log(metric.steps / before.steps)) > math.log(_OTHER_UNITS):
                method = _in_units(context, metric)
            start = sample(context, here.x + metric.push(context, here.x, here.f)) or here
            here = yield from _descend(context, method, start, _QUIET * monitor.tol)
        # Steep kinks can hold x at 0, where its size says nothing of how far a slope may lead.
        has_grown = here.x @ (here.x / metric.steps) > _FAR * context.accuracy(here.f).scale
        concludes = self.concludes and has_grown and stays_clear(context.problem, here.x)
        for finer in _FINER if concludes else ():
            share = finer * _QUIET * monitor.tol
            here = (yield from _descend(context, method, here, share)) if finer < 1 else here
            while not context.expired():
                end = Settled(monitor.x, monitor.fun, Evidence(converged=True), Model.WHOLE)
                lower = yield end._replace(is_confirmed=False)
                if lower is None or (there := sample(context, lower)) is None:
                    break
                yield from visit(context, there, math.nan)
                here = yield from _descend(context, method, there, share)


def _in_units(context: Context, metric: Metric) -> BFGS:
    return BFGS(context, inverse_hessian(len(metric.steps), 1.0, None), np.sqrt(metric.steps))


def _descend(
    context: Context, method: BFGS, here: Sample, share: float
) -> Generator[Ending, Floats | None, Sample]:
    """Go on until a window of iterations gains no more than this share of f."""
    values = [here.f]
    while (step := method.step_from(here)) is not None:
        values.append((here := step.end).f)
        yield from visit(context, here, values[-2] - here.f)
        window = min(max(_LEAST_WINDOW, int(_WINDOW * len(values))), _MOST_WINDOW)
        level = here.f + share * context.accuracy(here.f).scale
        if len(values) > window and values[-window - 1] <= level:
            break
    return here
