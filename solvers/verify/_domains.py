"""The last checks on a result: that f as the user wrote it is defined, and off its poles."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import (
    Expression,
    NotFinite,
    blurs_at,
    form_of,
    graph_of,
    has_pole,
    is_root,
    restricted,
    rooms_at,
    singular,
)
from nsopt.dc.graph import BELOW, Node
from nsopt.solvers.core import CannotStart, Context, Problem, Result

# Only rounding ends a descent this close to a pole, as a share of the start's distance or of 1.
_AT_THE_POLE = 1e-13
_NEAR_THE_POLE = 1e-6  # A run that has failed this close to one is likely to owe that to the pole.
_COARSE = 1e-8  # An edge that is blurred by less than this cuts no step short by much.

_POLE = (
    "The descent ran towards a point where {} is not finite, so f may have no minimum. Add a small "
    "constant to its argument, or bound that away from 0."
)
_EDGE = (
    "The descent stopped where rounding decides whether {} is defined, so its last steps may have "
    "been cut short. Give that argument a variable of its own, or add bounds."
)
_OVERFLOW = (
    "The descent came to a point where f or its slope is too large for double precision. Rescale "
    "f, or add bounds."
)
_INFEASIBLE = "The best point breaks a constraint. Rescale the constraints, or try another method."


def as_written(problem: Problem, result: Result) -> Result:
    """Withdraw a success at a pole, or at a point that breaks a constraint."""
    objective, layout = problem.objective, problem.layout
    if layout and isinstance(objective, Expression) and form_of(objective).awaits_signs:
        # A solver's f forgives a sign that a row's tolerance has turned, but the user's does not.
        x = problem.polyhedron.where_defined(partial(layout.value, objective), result.x)
        if x is not result.x and math.isfinite(f := problem.function(x)):
            result.x, result.fun, result.bound = x, f, min(result.bound, f)
    is_settled = result.success or result.status == "undecided"
    share = _AT_THE_POLE if result.success else _NEAR_THE_POLE
    if is_settled and (pole := _pole(problem, result.x, share)):
        result.status, result.message = "undecided", _POLE.format(pole.text)
    elif result.success and (term := _at_an_edge(problem, result)):
        result.status, result.message = "undecided", _EDGE.format(term.text)
    elif result.success and not problem.is_feasible(result.x):
        result.status, result.message = "undecided", _INFEASIBLE
    return result


def after_an_overflow(context: Context, error: NotFinite) -> Result:
    """End a descent whose values or slopes have overflowed, unless that is the user's fault."""
    monitor = context.monitor
    if monitor.nit >= 0 and (pole := _pole(context.problem, monitor.x, _NEAR_THE_POLE)):
        return monitor.result("undecided", _POLE.format(pole.text))
    if monitor.nit > 0 and isinstance(error, CannotStart):
        return monitor.result("undecided", _OVERFLOW)
    raise error


def clearances(problem: Problem, nodes: list[Node], x: Floats) -> dict[Node, float]:
    """How far inside each node's domain x is, as a multiple of what rounding could account for."""
    rooms, blurs = _rooms_and_blurs(problem, nodes, x)
    with np.errstate(over="ignore"):
        return {n: float((rooms[n] / np.maximum(blurs[n], math.ulp(0))).min()) for n in nodes}


def is_near_a_pole(problem: Problem, x: Floats) -> bool:
    return _pole(problem, x, _NEAR_THE_POLE) is not None


def _rooms_and_blurs(
    problem: Problem, nodes: list[Node], x: Floats
) -> tuple[dict[Node, Floats], dict[Node, Floats]]:
    assert problem.layout is not None
    return rooms_at(nodes, problem.layout, x), blurs_at(nodes, problem.layout, x)


def _at_an_edge(problem: Problem, result: Result) -> Node | None:
    """A term that coarse rounding could take out of its domain, as it can far out on a ray.

    At a root, the chords make this check.
    """
    if result.bound > -math.inf:
        return None
    if not (nodes := [node for node in restricted(problem.forms) if not is_root(node)]):
        return None
    rooms, blurs = _rooms_and_blurs(problem, nodes, result.x)
    return next((n for n in nodes if (blurs[n] >= np.maximum(rooms[n], _COARSE)).any()), None)


def _pole(problem: Problem, x: Floats, share: float) -> Node | None:
    """A term that draws a descent to where it is infinite, if x is all but there."""
    if (graph := graph_of(problem.function)) is None or not (nodes := singular(graph)):
        return None
    poles = [node for node, sides in nodes.items() if BELOW in sides and has_pole(node)]
    first, last = (rooms_at(poles, graph.layout, y) for y in (problem.start, x))
    for node, clearance in clearances(problem, poles, x).items():
        if last[node].min() <= share * min(first[node].min(), 1.0) or not clearance > 1:
            return node
    return None
