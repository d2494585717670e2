"""Attempts to refute a critical point of a nonconvex function, by finding a clearly lower one."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt.dc import DCFunction, Majorant, NotFinite, compiled_of, unsplit
from nsopt.solvers.core import (
    FEW_VARIABLES,
    MANY_VARIABLES,
    Context,
    Settled,
    ShardedMajorant,
    Subproblems,
    finite_start,
)
from nsopt.solvers.methods.bundle import Descent, End, confirmed, refit_after, to_the_end
from nsopt.solvers.verify._curvature import curvature_step

_TIE_RADIUS = 1e-6  # This share of the length scale undoes a tie, and passes no other kink.
_FACE_RADIUS = 1e-3  # This share of it tilts a flat face by more than a subsolver's error.
_EXTRAPOLATIONS = (1e1, 1e2, 1e3)  # These multiples take a probe's step to the size of x.
_MOST_REFITS = 5  # A descent that has needed so many metrics is taken to crawl.
_BRIEF = 60  # Among many variables, so many iterations suffice to fit one metric and to use it.
_RESERVE = 2  # A descent leaves so many evaluations: to judge its end, and to go on from there.


def has_cheap_probes(context: Context, end: Settled) -> bool:
    """Whether hundreds of evaluations cost little. On shards, each is a round trip."""
    return context.problem.size <= FEW_VARIABLES and not isinstance(end.majorant, ShardedMajorant)


def lower_point(context: Context, end: Settled) -> Floats | None:
    """Try the tangents of points close by, and then a descent on f with no regard to its split.

    Curvature that f1 and f2 share makes a majorant steep where f is not. It can then hide any
    slope, as that of a product does whose factors are in different units.
    """
    problem, accuracy, start = context.problem, context.accuracy(end.f), end.x
    is_small, margin = has_cheap_probes(context, end), accuracy.clear(end.evidence.noise)
    if context.expired():
        return None
    if (majorant := end.majorant) is not None and end.subproblems is not None:
        level = end.f - accuracy.wanted - end.evidence.noise
        for y in _by_other_tangents(context, majorant, end.subproblems):
            if y is not None and context.value(y) < level:
                return y
    else:
        # The cuts of a convex majorant hold however far off they were taken. So its steps may be
        # as long as a hidden slope needs, and it gets a stricter check than f can.
        majorant = problem.majoriser().at(end.x)
        context.monitor.nfev += 1
        if end.evidence.proved_gap > margin and is_small:
            context.monitor.nfev += not majorant.is_tight
            if (
                y := _descend(context, majorant.function(), end.x, end.f - margin, is_small)
            ) is not None:
                return y
        start = end.x + curvature_step(context, majorant)
    if not majorant.is_curved or (majorant.is_reweighted and not is_small):
        return None
    is_dear = problem.size > MANY_VARIABLES and not problem.polyhedron.is_everything
    if is_dear and not majorant.shares_curvature:
        return None
    whole = unsplit(problem.function)
    return _descend(
        context, whole, context.nearest(start), end.f - margin, is_small, downshifts=True
    )


def _by_other_tangents(
    context: Context, majorant: Majorant, subproblems: Subproblems
) -> Iterator[Floats | None]:
    """Where DCA steps to from points close by. That leaves a tie, the middle of a flat face, and a
    smooth maximum in the variables that have never moved."""
    x, rng, scale = majorant.x, context.monitor.rng, context.length_scale(majorant.x)
    if majorant.is_tight and majorant.is_tied:
        first, second = rng.normal(size=(2, len(x)))
        for direction in subproblems.downhill(), first, -first, second:
            if 0 < (length := np.linalg.norm(direction)) < math.inf:
                yield subproblems.step_from(x + _TIE_RADIUS * scale / length * direction)
    elif subproblems.is_interior and majorant.is_curved:
        direction = rng.normal(size=len(x))
        yield subproblems.step_from(
            x + _FACE_RADIUS * scale / np.linalg.norm(direction) * direction
        )
    step = curvature_step(context, majorant, subproblems.held())
    for y in (x + step, x - step) if step.any() else ():
        if (end := subproblems.step_from(y)) is not None:
            yield end
            # Off a smooth maximum the first step gains little, so it is drawn out.
            yield from (context.nearest(x + t * (end - x)) for t in _EXTRAPOLATIONS)


def _descend(
    context: Context,
    function: DCFunction,
    x: Floats | None,
    level: float,
    is_small: bool,
    downshifts: bool = False,
) -> Floats | None:
    """The end of a descent on this function, if the problem's own is below the level there."""
    problem, monitor, n = context.problem, context.monitor, context.problem.size
    if x is None or context.expired():
        return None
    most = _MOST_REFITS * refit_after(n) if is_small else _BRIEF
    inner = context.inner(function, x, max_iter=most)
    own = inner.monitor
    own.first, own.max_nfev = monitor.first, max(own.max_nfev - _RESERVE, 1)
    try:
        at = function.evaluate(x)
        own.record(x, finite_start(at.f))
        (_in_new_metrics if downshifts else confirmed)(Descent(inner, x, at, downshifts=downshifts))
    except (NotFinite, OverflowError):  # An oracle need not be finite where this leads.
        own.nfev += 1
    monitor.nfev += own.nfev
    if own.nit < 0 or context.expired():
        return None
    if compiled_of(problem.function) is not None:
        return own.x if context.value(own.x) < level else None
    monitor.nfev += 1
    at = problem.function.evaluate(own.x)  # Far out, two oracles' difference is only rounding.
    return own.x if at.f + ROUNDING * (abs(at.f1) + abs(at.f2)) < level else None


def _in_new_metrics(descent: Descent) -> None:
    """Go on for as long as a new metric helps. Without convexity, the cuts prove nothing."""
    (descent, end), level = to_the_end(descent), math.inf
    while end in (End.CONVERGED, End.STALLED) and descent.f < level:
        level = descent.f - descent.accuracy.wanted - descent.noise()[0]
        descent, end = to_the_end(descent.equilibrated())
