"""Logarithms, roots and quotients: a start inside their domains, and no success at a pole."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from nsopt._rounding import PROJECTION_MARGIN
from nsopt._typing import Floats
from nsopt.dc import (
    Expression,
    Graph,
    NotFinite,
    blurs_at,
    form_of,
    function_of,
    graph_of,
    is_root,
    maximum,
    restricted,
    room_of,
    rooms_at,
    singular,
    without_flat_pieces,
)
from nsopt.dc import max as largest
from nsopt.dc.graph import BELOW, Form, Node
from nsopt.solvers.core import Monitor, Problem, Result, Solver, length_scale
from nsopt.solvers.wrappers._overflow import until_overflow

_MARGIN = 1.0  # inside a domain, beyond which a start gains nothing by moving
_ROUGH = 1e-3  # the tolerance of that margin
_MOST_ITERATIONS = 10_000  # in the search for it
_NUDGES = 20  # random steps off a pole, such as x = 0 for 1/‖x‖
_NUDGE = 0.1  # their length, as a share of the length scale
_AT_THE_POLE = 1e-13  # of the argument at the start, or of 1: only rounding ends a descent so close
_NEAR_THE_POLE = 1e-6  # the same for a run that has failed, and is likely to owe that to the pole
_RETREATS = 10.0 ** -np.arange(1, 9)  # towards 0, from a start so far out that a term underflows
_POLE = (
    "The descent ran towards a point where {} is not finite, so f may have no minimum. Add a small "
    "constant to its argument, or bound that away from 0."
)


@dataclass(frozen=True)
class Interior:
    """Runs a solver from inside the domains. The `finder` moves a start there."""

    solver: Solver
    finder: Solver

    def solve(self, problem: Problem, monitor: Monitor) -> Result:
        if not (nodes := restricted(problem._forms)):
            return until_overflow(self.solver, problem, monitor)
        # The root of a term such as |x| is defined everywhere, and may well start at 0.
        nodes = [node for node in nodes if not is_root(node) or node.argument.is_convex]
        with np.errstate(all="ignore"):
            clear = _clearances(problem, nodes, problem.start)
            for count, node in enumerate(nodes, 1):
                if not clear[node] > PROJECTION_MARGIN:
                    problem = problem._with(start=self._inside(problem, nodes[:count], monitor))
                    clear = _clearances(problem, nodes, problem.start)
            return self._away_from_poles(problem, monitor)

    def _away_from_poles(self, problem: Problem, monitor: Monitor) -> Result:
        try:
            result = until_overflow(self.solver, problem, monitor)
        except NotFinite:  # the slopes overflow before a descent ends
            if monitor.nit < 0 or not _pole(problem, monitor.x, _NEAR_THE_POLE):
                raise
            result = monitor.result("undecided")
        share = _AT_THE_POLE if result.success else _NEAR_THE_POLE
        is_settled = result.success or result.status == "undecided"
        if is_settled and (pole := _pole(problem, result.x, share)):
            result.status, result.message = "undecided", _POLE.format(pole.text)
        return result

    def _inside(self, problem: Problem, nodes: list[Node], monitor: Monitor) -> Floats:
        """A start inside the last node's domain too. A root may be left at 0."""
        for x in itertools.chain([problem.start], _other_starts(problem, monitor)):
            with suppress(NotFinite):  # A descent cannot begin on the pole of an inner term.
                for y in (self._deepest(problem, nodes, x, monitor), x):
                    clear = _clearances(problem, nodes, y).items()
                    if all(room >= 0 if is_root(node) else room > 1 for node, room in clear):
                        return y
        monitor._budget.check()
        raise ValueError(
            f"found no feasible point where {nodes[-1].text} is defined. Check the constraints, "
            "or pass an x0 at which it is finite"
        )

    def _deepest(self, problem: Problem, nodes: list[Node], x: Floats, monitor: Monitor) -> Floats:
        """Raise the least margin in these domains. That is a convex problem if they are convex."""
        assert problem._layout is not None
        rooms = Form.stack([room_of(node) for node in nodes])
        excess = largest(Expression(without_flat_pieces(rooms * -1.0), (rooms.size,), ""))
        function = function_of(Graph(form_of(maximum(excess, -_MARGIN)), problem._layout))
        inner = monitor._inner(_ROUGH, _MOST_ITERATIONS)
        return self.finder.solve(problem._with_function(function, x), inner).x


def _other_starts(problem: Problem, monitor: Monitor) -> Iterator[Floats]:
    x = problem.start
    spread = _NUDGE * length_scale(x, x) / np.sqrt(len(x))
    nudged = (x + spread * monitor.rng.normal(size=len(x)) for _ in range(_NUDGES))
    for y in itertools.chain(nudged, (share * x for share in _RETREATS)):
        if (nearest := problem._polyhedron.nearest(y, monitor._budget)) is not None:
            yield nearest


def _clearances(problem: Problem, nodes: list[Node], x: Floats) -> dict[Node, float]:
    """How far inside each node's domain x is, as a multiple of what rounding could account for."""
    assert problem._layout is not None
    rooms, blurs = (at(nodes, problem._layout, x) for at in (rooms_at, blurs_at))
    return {n: float((rooms[n] / np.maximum(blurs[n], math.ulp(0))).min()) for n in nodes}


def _pole(problem: Problem, x: Floats, share: float) -> Node | None:
    """A term that draws a descent to where it is infinite, if x is all but there."""
    if (graph := graph_of(problem.function)) is None:
        return None
    poles = [n for n, sides in singular(graph).items() if BELOW in sides and not is_root(n)]
    first, last = (rooms_at(poles, graph.layout, y) for y in (problem.start, x))
    for node, clearance in _clearances(problem, poles, x).items():
        if last[node].min() <= share * min(first[node].min(), 1.0) or not clearance > 1:
            return node
    return None
