"""Minimise f subject to one constraint c(x) ≤ 0, by descents on f + μ c.

That sum keeps the structure of c, which max(c, 0) would hide: with a budget on a sparsity penalty,
it is a reweighted lasso. If a minimum x of it has c(x) = 0, then f(y) ≥ f(y) + μ c(y) ≥ f(x) at
each feasible y close by. So μ rises until the constraint holds, and secants then seek the μ at
which it is just active. See Everett, Oper. Res. 11 (1963) 399–417.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple

from nsopt._typing import Floats
from nsopt.dc import DCFunction, function_of, graph_of
from nsopt.solvers.core import Context, Descend, Inherited, Problem, Steps
from nsopt.solvers.reductions.constraints._loop import Incumbent, moved
from nsopt.solvers.reductions.constraints._weights import balancing_weights

_LIGHT = 0.1  # μ begins at this share of what would balance f's slope, so that f picks the region.
_GROWTH = 3.0  # It grows by this factor, or shrinks ever faster, until c has had both signs.
_NEGLIGIBLE = 1e-9  # A constraint that holds at this share of the first μ needs no multiplier.
_NARROW = 1e-12  # Two values of log μ that are so close count as one.
_MOST_ROUNDS = 24  # Among local minima, c may jump past 0. After so many descents it is taken to.


def lagrangian(problem: Problem, weight: float = 1.0) -> DCFunction:
    graph = graph_of(problem.function)
    assert graph is not None and problem.nonlinear is not None
    return function_of(
        graph._replace(form=graph.form + problem.nonlinear.form * weight, parts=None)
    )


@dataclass(frozen=True)
class OneMultiplier:
    """Each descent is one iteration. The stage hands over if no μ makes the constraint active."""

    descend: Descend

    def run(self, context: Context) -> Steps:
        incumbent, x = Incumbent(context), context.start
        weight = first = _LIGHT * float(balancing_weights(context, x)[0])
        ends: dict[bool, _End] = {}
        before = math.inf
        for count in range(1, _MOST_ROUNDS + 1):
            function = lagrangian(context.problem, weight)
            result = self.descend(context.inner(function, x))
            context.monitor.nfev += result.nfev  # The descent may have used up max_nfev.
            if not result.success and not context.expired():
                break
            if False not in ends:
                _cut_back(incumbent, result.x)
            end = incumbent.record(x := result.x, 0)
            if context.expired():
                return
            is_broken, wanted = end.violation > 0, context.accuracy(end.f).wanted
            ends[is_broken] = _End(math.log(weight), float(context.problem.excess(x)[0]), x)
            between = (
                _where_active(context, ends[False].x, ends[True].x) if len(ends) == 2 else None
            )
            if between is not None and abs(function(between) - result.fun) <= wanted:
                end = incumbent.consider(between)
            # If c is 0 on the whole feasible set, far too heavy a μ would pass for the right one.
            is_tried = True in ends or weight < _NEGLIGIBLE * first
            if is_tried and not end.violation and end.f - function(end.x) <= wanted:
                if end.f <= incumbent.best.f + wanted:
                    yield Inherited(result, is_global=False)
                break
            if is_broken and math.isclose(
                ends[True].excess, before
            ):  # No μ moves x where c is flat.
                x = ends[False].x if False in ends else context.start
            before = ends[is_broken].excess
            weight *= _GROWTH ** (1 if True in ends else -count)
            weight = min(weight, _by_a_secant(ends, is_broken)) if len(ends) == 2 else weight
        incumbent.start_afresh_if_unsound()


class _End(NamedTuple):
    """That of the latest descent which has broken the constraint, or which has met it."""

    log_weight: float
    excess: float
    x: Floats


def _cut_back(incumbent: Incumbent, x: Floats) -> None:
    """Consider as much of the way to x as the budget allows, lest a limit find only the start.

    That way begins at the start if the budget has room there, and else where penalties are least.
    """
    context, excess = incumbent.context, incumbent.problem.excess
    if incumbent.constraints.broken(x).any():
        start = context.start
        inside = start if excess(start)[0] < 0 else moved(context, start, -start)
        if excess(inside)[0] < 0:
            incumbent.consider(_where_active(context, inside, x))


def _where_active(context: Context, inside: Floats, outside: Floats) -> Floats:
    """The point between the two at which c is 0. Descents alone would only come near it."""
    from scipy.optimize import brentq

    way = outside - inside

    def excess(share: float) -> float:
        return float(context.problem.excess(inside + share * way)[0])

    return inside + way * (brentq(excess, 0, 1, disp=False) if excess(0) < 0 < excess(1) else 0)


def _by_a_secant(ends: dict[bool, _End], is_broken: bool) -> float:
    (low, above, _), (high, below, _) = ends[True], ends[False]
    if high - low < _NARROW:  # The descents have led to another local minimum, so μ must go on.
        del ends[not is_broken]
        return math.inf if is_broken else math.exp(high) / _GROWTH
    other = ends[not is_broken]  # This is the Illinois rule, lest one end stay for ever.
    ends[not is_broken] = other._replace(excess=other.excess / 2)
    return math.exp(low + (high - low) * above / (above - min(below, 0.0)))
