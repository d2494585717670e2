"""From the way that a stage has ended to the run's status, or to a lower point to go on from.

A point at which a method has settled climbs one ladder, with the cheapest rung first:

1. A lower bound, from intervals or from weak duality, that is within `tol` proves `optimal`.
2. With too little evidence the run is `undecided`, or `unbounded` if its way is a ray.
3. Other tangents, and descents on other models of f, try to find a clearly lower point.
4. A majorant that has f's own slopes shows `stationary`, and so do sampled gradients.
5. What is left is `critical`.

A fixed point of forward–backward steps needs no ladder, since it comes with a subgradient of f.
"""

from __future__ import annotations

import math

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt.dc import NotFinite, compiled_of, graph_of, reads_an_oracle
from nsopt.solvers.core import (
    Conflict,
    Context,
    Ending,
    FixedPoint,
    Heading,
    Inherited,
    LowerBound,
    Model,
    Monitor,
    NotConvex,
    Result,
    Settled,
    Stuck,
    sampling_radius,
)
from nsopt.solvers.methods.bundle import as_a_whole
from nsopt.solvers.methods.forward_backward import is_balanced
from nsopt.solvers.verify._escape import escape
from nsopt.solvers.verify._oracles import falls_nearby, has_wrong_slopes, noise_nearby, seems_convex
from nsopt.solvers.verify._rays import is_unbounded
from nsopt.solvers.verify._refute import has_cheap_probes, lower_point

Verdict = Result | Floats | None
"""The end of the run, a lower point to go on from, or None to go on as before."""

_LAST_LOOK = 1e140  # From so large an x, the next steps would overflow.
_STRICT = 0.1  # Where sampling is the only check, steep kinks excuse this share of the usual slope.

_NO_END = (
    "f was still falling, though not along a ray, where x neared the end of double precision. It "
    "may have no minimum. Add bounds or a penalty."
)
_NOT_CONVEX = (
    "f{} lies below one of its tangents, so it is not convex or its subgradient is wrong. "
    "nsopt.check tells which."
)
_ONLY_LOCAL = (
    "Reached a stationary point, which need not be global: f1 is not convex some way off. Give "
    "f as a difference f1 − f2, or try n_starts."
)
_WRONG_SLOPES = (
    "The oracle's subgradient does not match the change of its value, so it is wrong. Compare it "
    "with finite differences."
)
_NOT_FINITE = "The descent stopped where f is not finite close by: {}. Add bounds that avoid this."


def verify(context: Context, ending: Ending) -> Verdict:
    """Judge what a stage reports."""
    monitor = context.monitor
    match ending:
        case Settled():
            return _settled(context, ending)
        case FixedPoint():
            return _fixed_point(context, ending)
        case LowerBound(bound, scale):
            return by_bound(monitor, bound, scale or context.accuracy(monitor.fun).scale)
        case Heading(x, direction):
            if is_unbounded(context, x, direction):
                return monitor.result("unbounded")
            return monitor.result("undecided", _NO_END) if np.abs(x).max() > _LAST_LOOK else None
        case Conflict():
            return monitor.result("infeasible")
        case NotConvex(part):
            return monitor.result("numerical_error", _NOT_CONVEX.format(part))
        case Stuck(message, bound):
            return _undecided(context, message, bound)
        case Inherited():
            return inherited(context, ending)
    return ending


def by_bound(monitor: Monitor, bound: float, scale: float) -> Result | None:
    """The end of the run, if a lower bound on f is within `tol` times the scale, or is infinite."""
    if bound == math.inf:
        return monitor.result("infeasible", bound=bound)
    if not monitor.fun - monitor.tol * scale <= bound:
        return None
    return monitor.result("optimal", bound=min(bound, monitor.fun))


def at_a_limit(context: Context, bound: float = -math.inf) -> Result:
    """The end of a run that has `expired`, at its floor or at a limit."""
    monitor = context.monitor
    is_at_the_floor = abs(monitor.fun) <= monitor.tol and monitor.fun <= context.target
    if is_at_the_floor and monitor.status != "stopped" and context.problem.is_feasible(monitor.x):
        bound = min(context.floor, monitor.fun)
        proved = by_bound(monitor, bound, context.accuracy(monitor.fun).scale)
        return proved or monitor.result("stationary", bound=bound)
    monitor.expired()  # This finds out which limit it was.
    return monitor.result(monitor.status or "time_limit", bound=bound)


def _undecided(context: Context, message: str | None, bound: float = -math.inf) -> Result:
    """With no evidence of a minimum, the way from the start may still be a ray."""
    problem, x = context.problem, context.monitor.x
    if problem.is_feasible(x) and is_unbounded(context, x, x - problem.start):
        return context.monitor.result("unbounded")
    if context.expired():
        return at_a_limit(context, bound)
    return context.monitor.result("undecided", message, bound=bound)


def inherited(context: Context, ending: Inherited) -> Result:
    """A proof that does not carry over, or that rounding has spoilt, still shows stationarity."""
    (result, is_global, noise), monitor = ending, context.monitor
    bound = min(result.bound - noise, monitor.fun) if is_global else -math.inf
    is_proof = is_global and noise <= context.accuracy(monitor.fun).wanted
    if result.status == "optimal" and not is_proof:
        return monitor.result("stationary", bound=bound)
    return monitor.result(result.status, result.message, bound=bound)


def _fixed_point(context: Context, end: FixedPoint) -> Result | None:
    """The prox has given a subgradient of f, so no probe is needed to look for one."""
    monitor, accuracy = context.monitor, context.accuracy(end.f)
    is_the_best = end.f - monitor.fun <= accuracy.wanted
    if not (is_the_best and is_balanced(context, end) and context.problem.is_feasible(monitor.x)):
        return None
    return monitor.result("critical" if end.is_tied else "stationary")


def _settled(context: Context, end: Settled) -> Verdict:
    problem, monitor, accuracy = context.problem, context.monitor, context.accuracy(end.f)
    if problem.nonlinear is None and monitor.fun < end.f - accuracy.clear(end.evidence.noise):
        return monitor.x  # A user's solver has recorded it, and the status would be about that.
    if end.model is Model.WHOLE:
        return _by_the_floor(context, end) or _without_a_split(context, end)
    if graph_of(problem.function) is None and end.evidence.gap.size == math.inf:
        end = _with_the_noise_nearby(context, end, ROUNDING * np.abs(end.x))
    if end.is_examined and problem.is_convex:
        return _convex(context, end)
    if result := _by_the_floor(context, end):
        return result
    if not end.evidence.suffices(accuracy):
        return _undecided(context, end.evidence.remedy(accuracy))
    if not end.is_examined:
        return monitor.result("critical")
    # The probes keep to the polyhedron alone. Under other constraints, the stage has made its own.
    may_probe, majorant = problem.nonlinear is None, end.majorant
    if may_probe and (lower := lower_point(context, end)) is not None:
        return lower
    if context.expired():
        return at_a_limit(context)
    if majorant is not None and not majorant.is_tied:
        return monitor.result("stationary")
    # Among many variables, sampling costs far more than the warm steps that have led here.
    if not may_probe or (majorant and majorant.is_tight and not has_cheap_probes(context, end)):
        return monitor.result("critical")
    verdict = _by_sampling(context, end)
    return monitor.result("critical") if verdict is None else verdict


def _by_the_floor(context: Context, end: Settled) -> Result | None:
    """An f that cannot be negative is at a global minimum where it has vanished."""
    monitor, accuracy = context.monitor, context.accuracy(context.monitor.fun)
    tolerable = accuracy.tolerable(end.evidence.noise)
    if not (abs(monitor.fun) <= tolerable and monitor.fun - context.floor <= tolerable):
        return None
    proved = by_bound(monitor, context.floor, accuracy.scale)
    return proved or monitor.result("stationary", bound=context.floor)


def _convex(context: Context, end: Settled) -> Verdict:
    """What the method could not lower is f itself, so its dual weights bound the minimum."""
    monitor, evidence, accuracy = context.monitor, end.evidence, context.accuracy(end.f)
    bound = (end.f if end.contact is None else end.contact) - evidence.proved_gap
    if monitor.fun - bound > accuracy.wanted:
        bound = max(bound, context.floor)
    bound = min(bound, monitor.fun)
    if not (evidence.suffices(accuracy) or monitor.fun - bound <= accuracy.tolerable()):
        # Far out, an oracle's rounding can hide a slope from its own cuts, and so spoil the bound.
        is_known = graph_of(context.problem.function) is not None
        return _undecided(context, evidence.remedy(accuracy), bound if is_known else -math.inf)
    # An oracle is only said to be convex, so it must pass for that before it proves anything.
    is_oracle = end.subproblems is None or graph_of(context.problem.function) is None
    if (
        is_oracle
        and compiled_of(context.problem.function) is None
        and reads_an_oracle(context.problem.function)
        and not seems_convex(context, end)
    ):
        if not falls_nearby(context, end) and escape(context, end.x, end.f)[1]:
            return monitor.result("stationary", _ONLY_LOCAL)
        return at_a_limit(context) if context.expired() else verify(context, NotConvex(1))
    return by_bound(monitor, bound, accuracy.scale) or monitor.result("stationary", bound=bound)


def _without_a_split(context: Context, end: Settled) -> Verdict:
    """Only sampled gradients can certify x, so they must be right, and f must be quiet there."""
    whole, accuracy = as_a_whole(context), context.accuracy(end.f)
    radius = sampling_radius(whole, end.x, end.f)
    if graph_of(context.problem.function) is None and has_wrong_slopes(whole, end.x, radius):
        return context.monitor.result("undecided", _WRONG_SLOPES)
    if not (evidence := _with_the_noise_nearby(whole, end, radius).evidence).suffices(accuracy):
        return _undecided(context, evidence.remedy(accuracy))
    try:
        return _by_sampling(whole, end)
    except (NotFinite, OverflowError) as error:
        return _undecided(context, _NOT_FINITE.format(error))


def _with_the_noise_nearby(context: Context, end: Settled, radius: Floats | float) -> Settled:
    """An oracle hides the size of its terms, so its rounding error is measured around x."""
    noise = noise_nearby(context, end.x, radius)
    return end._replace(evidence=end.evidence._replace(noise=max(end.evidence.noise, noise)))


def _by_sampling(context: Context, end: Settled) -> Verdict:
    x, is_certified = escape(context, end.x, end.f, 1.0 if end.is_confirmed else _STRICT)
    if is_certified:
        return context.monitor.result("stationary")
    if context.expired():
        return at_a_limit(context)
    return None if x is end.x else x
