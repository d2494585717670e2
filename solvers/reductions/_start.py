"""A start that meets the linear constraints, inside the domains of logarithms and roots."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import scipy.sparse.linalg

from nsopt._rounding import PROJECTION_MARGIN
from nsopt._typing import Floats
from nsopt.dc import (
    Expression,
    Graph,
    NotFinite,
    form_of,
    function_of,
    has_pole,
    is_root,
    maximum,
    restricted,
    room_of,
    without_flat_pieces,
)
from nsopt.dc import max as largest
from nsopt.dc.graph import Form, Node
from nsopt.dc.primitives import LogDet
from nsopt.solvers.core import Conflict, Context, Descend, Steps, Stuck, phase_one
from nsopt.solvers.verify import clearances

_MARGIN = 1.0  # A start gains nothing by moving further than this into a domain.
_ROUGH = 1e-3  # That margin is found to this tolerance.
_MOST_ITERATIONS = 10_000  # The search for it may take so many iterations.
_LSQR = 50  # So many iterations bring a matrix near enough to the identity.
_NUDGES = 20  # So many random steps try to leave a pole, such as x = 0 for 1/‖x‖.
_NUDGE = 0.1  # Each is this share of the length scale.
_RETREATS = 10.0 ** -np.arange(1, 9)  # A start so far out that a term underflows shrinks by these.
_NO_START = (
    "Found no point that meets the linear constraints, and no proof that they conflict. Rescale "
    "them, or pass a feasible x0."
)


def record_the_start(context: Context, x: Floats) -> None:
    """Give a run that ends before any descent a point to report."""
    f = context.problem.function(x)
    context.monitor.record(x, math.inf if math.isnan(f) else f)


@dataclass(frozen=True)
class FeasibleStart:
    """Projects the start on the polyhedron, or proves that this is empty."""

    def run(self, context: Context) -> Steps:
        start, is_empty = phase_one(
            context.problem.polyhedron, context.start, context.monitor.budget
        )
        if start is not None:
            context.move_start(start)
        else:
            record_the_start(context, context.start)
            yield Conflict() if is_empty else Stuck(_NO_START)


@dataclass(frozen=True)
class InsideDomains:
    """Moves the start inside each domain in turn, by a descent on the least margin in them."""

    descend: Descend

    def run(self, context: Context) -> Steps:
        # The root of a term such as |x| is defined everywhere, and may well start at 0.
        nodes = restricted(context.problem.forms)
        nodes = [node for node in nodes if not is_root(node) or node.argument.is_convex]
        clear = clearances(context.problem, nodes, context.start)
        for count, node in enumerate(nodes, 1):
            if not clear[node] > PROJECTION_MARGIN:
                context.move_start(self._inside(context, nodes[:count]))
                clear = clearances(context.problem, nodes, context.start)
        yield from ()

    def _inside(self, context: Context, nodes: list[Node]) -> Floats:
        """A start inside the last node's domain too. A term that has no pole may be left at 0."""
        for x in itertools.chain([context.start], _other_starts(context)):
            with suppress(NotFinite):  # A descent cannot begin on the pole of an inner term.
                for y in self._trials(context, nodes, x):
                    clear = clearances(context.problem, nodes, y).items()
                    if all(room > 1 if has_pole(node) else room >= 0 for node, room in clear):
                        return y
        context.monitor.budget.check()
        raise ValueError(
            f"found no feasible point where {nodes[-1].text} is defined. Check the constraints, "
            "or pass an x0 at which it is finite"
        )

    def _trials(self, context: Context, nodes: list[Node], x: Floats) -> Iterator[Floats]:
        if isinstance(nodes[-1].primitive, LogDet):
            yield from _near_the_identity(context, nodes[-1], x)
        yield self._deepest(context, nodes, x)
        yield x

    def _deepest(self, context: Context, nodes: list[Node], x: Floats) -> Floats:
        """Raise the least margin in these domains. That is a convex problem if they are convex."""
        assert context.problem.layout is not None
        rooms = Form.stack([room_of(node) for node in nodes])
        excess = largest(Expression(without_flat_pieces(rooms * -1.0), (rooms.size,), ""))
        function = function_of(Graph(form_of(maximum(excess, -_MARGIN)), context.problem.layout))

        def is_deep(y: Floats, *_: object) -> bool:
            """A subsolver goes all the way at once, and the proof of that is not needed here."""
            return inner.monitor.inner_iterations > 0 > inner.monitor.fun

        inner = context.inner(function, x, _ROUGH, _MOST_ITERATIONS, is_deep)
        return self.descend(inner).x


def _near_the_identity(context: Context, node: Node, x: Floats) -> Iterator[Floats]:
    """The point whose matrix is nearest to I. It mostly spares a descent on an eigenvalue."""
    assert context.problem.layout is not None
    matrix, offset = context.problem.layout.affine_map(node.argument)
    identity = np.eye(math.isqrt(len(offset))).ravel()
    step = scipy.sparse.linalg.lsqr(matrix, -identity - offset - matrix @ x, iter_lim=_LSQR)[0]
    if (nearest := context.nearest(x + step)) is not None:
        yield nearest


def _other_starts(context: Context) -> Iterator[Floats]:
    x, rng = context.start, context.monitor.rng
    spread = _NUDGE * context.length_scale(x) / np.sqrt(len(x))
    nudged = (x + spread * rng.normal(size=len(x)) for _ in range(_NUDGES))
    for y in itertools.chain(nudged, (share * x for share in _RETREATS)):
        if (nearest := context.nearest(y)) is not None:
            yield nearest
