"""The proximal bundle method, which minimises f1 − f2 from their values and subgradients.

Each evaluation at a point y gives a cut f1(y) + g·(x − y), and the model f̂1 is the highest of the
cuts so far. f̂2 is made in the same way. From the centre x, each trial step d solves

    minimise  f̂1(x + d) − f̂2(x + d) + ‖d‖² / 2t

by one convex QP for each cut of f2 that it tries. The centre moves if f falls by a share of what
the models have promised, and otherwise only the new cuts are kept. See Joki, Bagirov, Karmitsa and
Mäkelä, J. Glob. Optim. 68 (2017) 501–535.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import without_a_needless_split
from nsopt.dc.primitives import Smooth
from nsopt.dc.tape import Compiled
from nsopt.solvers.core import Context, Model, NotConvex, Settled, Steps, finite_start
from nsopt.solvers.methods.bundle._confirm import (
    MOST_CONJUGATED,
    confirmed,
    refit_after,
    to_the_end,
)
from nsopt.solvers.methods.bundle._descent import Descent, End
from nsopt.solvers.methods.bundle._probes import explore
from nsopt.solvers.methods.bundle._state import MOST_CUTS

_FAINT = 1e-150  # The square of so small a slope is about to underflow.
_STEPS, _STEPS_PER_KINK = 200, 30  # A typical run takes 200 steps, and 30 more for each kink.


@dataclass(frozen=True)
class BundleSteps:
    """The method as a stage. It hands over if the slopes of f are too small to square.

    The first three options are those of `ProximalBundle`.
    """

    qp: str = "active_set"
    max_cuts: int | None = None
    escape: bool = True
    trial: float = math.inf
    """It also hands over if it has not converged after so many iterations."""
    concludes: bool = True
    """If False, it hands over after its trial in any case."""

    def run(self, context: Context) -> Steps:
        function = without_a_needless_split(context.problem.function)
        if function is not context.problem.function:
            context = context.through(function)
        is_late = context.monitor.nit > refit_after(context.problem.size)
        descent, end = self._begin(context, context.start), End.PAUSED
        if _is_too_faint(descent):
            return
        if self.trial < math.inf:
            if (end := descent.run(self.trial)) is End.PAUSED or not self.concludes:
                return
        elif is_late and (end := descent.run(_STEPS)) is End.PAUSED:
            # Earlier stages have spent the iterations that the Euclidean metric is allowed.
            descent = descent.equilibrated()
        explores = self.escape and not function.is_convex
        while True:
            descent, end = to_the_end(descent) if end is End.PAUSED else (descent, end)
            if not (end is End.CONVERGED and explores and explore(descent)):
                descent, end, evidence = confirmed(descent, end)
                if descent.state.nonconvex:
                    yield NotConvex(descent.state.nonconvex)
                elif end is End.FAR:
                    yield context.horizon.recede(descent.x, descent.f)
                elif end is not End.LIMIT:
                    settled = Settled(descent.x, descent.f, evidence, Model.CUTS)
                    if (lower := (yield settled._replace(is_examined=self.escape))) is not None:
                        descent = self._begin(context, lower, escape=1)
                if end is End.LIMIT or context.expired():
                    return
            end = End.PAUSED

    def _begin(self, context: Context, x: Floats, **details: Any) -> Descent:
        monitor, at = context.monitor, context.problem.function.evaluate(x)
        details |= {"f1": at.f1, "f2": at.f2} if monitor.detailed else {}
        monitor.record(x, finite_start(at.f), **details)
        return Descent(context, x, at, qp=self.qp, max_cuts=self.max_cuts)


def _is_too_faint(descent: Descent) -> bool:
    """Whether f is so small as a whole that the products of its cuts would vanish."""
    if not 0 < abs(descent.f) < _FAINT:
        return False
    return bool(0 < np.abs(descent.bundle.gradients[: descent.state.used]).max() < _FAINT)


def run_cost(compiled: Compiled) -> float:
    """A rough count of a run's multiplications, with those of the last check."""
    n, tape = compiled.size, compiled.tape
    nodes = {node for node, _ in compiled.places if node.primitive is not None}
    kinks = sum(node.argument.size - 1 for node in nodes if not isinstance(node.primitive, Smooth))
    step = 2 * (len(tape.source) + len(tape.pool) + len(tape.begin) + n * min(n, MOST_CUTS))
    return (_STEPS + _STEPS_PER_KINK * min(n, kinks)) * step + 2 * min(n, MOST_CONJUGATED) ** 3
