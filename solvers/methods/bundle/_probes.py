"""Tangents of f2 from far away, which often lead from a critical point to a deeper one."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import NotFinite
from nsopt.solvers.core import Context
from nsopt.solvers.methods.bundle._descent import Descent
from nsopt.solvers.methods.bundle._update import SERIOUS

_DISTANCES = (1.0, 0.3, 1.0, 0.3)  # The pairs of points lie at these multiples of x's own size.
_PROBE_ITERATIONS = 15  # A tangent that leads lower mostly shows it in so many iterations.
_DEEPER = 100.0  # A fall of so many times tol means a new valley, and not just more digits.


def explore(descent: Descent) -> bool:
    """At a critical point, try tangents of f2 from far away. Return whether f fell.

    x is a global minimum exactly if no tangent of f2 gives a majorant that dips below f(x).
    A few tangents, from opposite directions, often suffice to leave a shallow minimum.
    """
    t, goal = descent.state.t, descent.f - _DEEPER * descent.accuracy.wanted
    for y in points_around(descent.context, descent.x, _DISTANCES):
        if descent.state.nonconvex:
            break
        try:
            if _probe(descent, y):
                descent.run(_PROBE_ITERATIONS)
        except (NotFinite, OverflowError):  # An oracle need not be finite so far out.
            descent.monitor.nfev += 1
        descent.resize(t)
        if descent.f < goal:
            return True
    return False


def points_around(context: Context, x: Floats, distances: tuple[float, ...]) -> Iterator[Floats]:
    """Feasible points in opposite pairs of random directions, at multiples of the length scale."""
    for distance in distances:
        offset = context.monitor.rng.normal(size=len(x))
        offset *= distance * context.length_scale(x) / np.linalg.norm(offset)
        for sign in (-1, 1):
            if not context.expired() and (y := context.nearest(x + sign * offset)) is not None:
                yield y


def _probe(descent: Descent, y: Floats) -> bool:
    """Take the cuts at y. If f2's is new, make the next step a long one, on that cut."""
    bundle, s = descent.bundle, descent.state
    at = descent.problem.function.evaluate(y)
    bundle.trial[:], bundle.step[:] = y, bundle.metric.step_for(y - bundle.center)
    s.previous, s.decrease, s.detours = 0.0, (descent.accuracy.wanted + s.noise) / SERIOUS, 0
    turned = (at.g2 != bundle.gradients[s.exact]).any()
    descent.take(at)
    new = (bundle.gradients[1 : 1 + s.subtracted] == at.g2).all(axis=1)
    if s.serious or not (turned and new.any()):
        return False
    s.chosen, s.too_short = 1 + new.argmax(), 0
    turn = float(np.linalg.norm(bundle.cuts[s.chosen] - bundle.cuts[s.exact]))
    descent.resize(2 * float(np.linalg.norm(bundle.step)) / turn if turn else s.t)
    return True
