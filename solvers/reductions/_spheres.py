"""A change of variables that takes the square out of a sphere's model.

In ‖aᵢ − c‖² − z, the part q = ‖c − c₀‖² is common to all rows. With z = z′ + q the difference is
affine in c and z′, and q is left only where z stands alone in f. A common part also passes through
a maximum, since max(aᵢ + q) = max(aᵢ) + q. So the model becomes one of hinges.
The change is smooth and one to one, so it keeps minima and stationary points.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import DCFunction, Graph, function_of, graph_of
from nsopt.dc.graph import Form, Node, nodes_of
from nsopt.dc.primitives import Max, Power
from nsopt.solvers.core import Context, Descend, Inherited, Problem, Steps, finite_start

_MOST_CANDIDATES = 4  # Among more scalar variables than this, no radius is looked for.


class Change(NamedTuple):
    """z = z′ + sign ‖c − origin‖², and f in the new variables."""

    function: DCFunction
    radius: int
    centre: slice
    origin: Floats
    sign: float

    def moved(self, x: Floats, direction: float) -> Floats:
        """From the new variables to the problem's for the direction 1, and back for −1."""
        x, way = x.copy(), x[self.centre] - self.origin
        x[self.radius] += direction * self.sign * (way @ way)
        return x


@dataclass(frozen=True)
class WithoutTheSquare:
    """Runs `descend` in the new variables. Each of its steps is an iteration."""

    descend: Descend
    change: Change

    def run(self, context: Context) -> Steps:
        def show(x: Floats, evaluations: int, details: Mapping[str, Any]) -> bool:
            y = self.change.moved(x, 1)
            f = context.problem.function(y)
            f = math.inf if math.isnan(f) else f
            return context.monitor.record(y, f, evaluations=evaluations, **details)

        monitor, start = context.monitor, self.change.moved(context.start, -1)
        inner = context.inner(self.change.function, start, show=show)
        if monitor.record(context.start, finite_start(context.problem.function(context.start))):
            return
        result = self.descend(inner)
        monitor.nfev += result.nfev - inner.monitor.passed_on
        # Where q dwarfs z, the way back rounds z away. The next stage then has to do without.
        if abs(monitor.fun - result.fun) <= context.accuracy(monitor.fun).wanted and result.success:
            yield Inherited(result)


def change_of(problem: Problem) -> Change | None:
    """The change that frees the terms of f of a common square, if there is one."""
    if (graph := graph_of(problem.function)) is None or graph.parts:
        return None
    nodes = nodes_of([graph.form])
    nested = {inner for node in nodes for inner in node.operand.terms}
    squares = [node for node in nodes if node in nested and _centre_of(node) is not None]
    radii = [node for node in nodes if node.variable is not None and node.size == 1]
    if (
        not squares
        or len(radii) > _MOST_CANDIDATES
        or any(n.expansion or n.is_array for n in nodes)
    ):
        return None
    constrained = problem.polyhedron.inequalities[0].indices
    for radius, sign in itertools.product(radii, (1.0, -1.0)):
        place = graph.layout.span(radius.variable).start
        is_free = place not in constrained and radius is not _centre_of(squares[0])
        if is_free and (form := _Freeing(squares[0], radius, sign).of(graph.form, nodes)):
            centre = graph.layout.span(_centre_of(squares[0]).variable)  # type: ignore[union-attr]
            function = function_of(Graph(form, graph.layout))
            return Change(function, place, centre, -squares[0].argument.offset, sign)
    return None


def _centre_of(node: Node) -> Node | None:
    """The variable c, if the node is (c − m)² for a constant m."""
    if node.primitive != Power(2) or len(node.argument.terms) != 1:
        return None
    ((inner, rows),) = node.argument.terms.items()
    is_whole = inner.variable is not None and inner.size == node.size and rows.is_diagonal
    return inner if is_whole and (rows.val == 1).all() else None


class _Freeing:
    """Writes each node as its load times q, plus a form in the new variables that has no q."""

    def __init__(self, square: Node, radius: Node, sign: float) -> None:
        self._square, self._centre = square, _centre_of(square)
        self._loads: dict[Node, Floats] = {radius: np.full(1, sign)}
        self._forms: dict[Node, Form] = {}

    def of(self, root: Form, nodes: list[Node]) -> Form | None:
        for node in nodes:
            if node.variable is not None or _centre_of(node) is self._centre:
                continue
            if (found := self._split(node.argument)) is None:
                return None
            argument, load = found
            if load.any():
                common = load[node.segments[:-1]]
                if node.primitive != Max() or (load != common.repeat(np.diff(node.segments))).any():
                    return None
                self._loads[node], self._forms[node] = common, argument.apply(Max(), node.segments)
            elif argument is not node.argument:
                self._forms[node] = Form.of(
                    replace(node, marked=None).with_forms({"argument": argument})
                )
        if (found := self._split(root)) is None:
            return None
        whole = np.array([0, self._square.size])
        return found[0] + Form.of(self._square).summed(whole) * float(found[1][0])

    def _split(self, form: Form) -> tuple[Form, Floats] | None:
        """A form without q and its load, if each entry weighs a square's entries alike."""
        load, rests, kept = np.zeros(form.size), [], dict(form.terms)
        for node, rows in form.terms.items():
            if node in self._loads:
                load += rows.dot(self._loads[node])
            elif _centre_of(node) is self._centre:
                filled, own = rows.counts > 0, np.zeros(form.size)
                if (rows.counts[filled] != node.size).any():
                    return None
                weights = rows.val.reshape(-1, node.size)
                if (weights != weights[:, :1]).any():
                    return None
                own[filled] = weights[:, 0]
                load += own
                del kept[node]
                # With t = c − m and v = c₀ − m, the square is ‖t‖² = q + 2 v·t − ‖v‖².
                if (v := node.argument.offset - self._square.argument.offset).any():
                    rest = node.argument.product(2 * v[None], 1) - Form(np.full(1, v @ v))
                    rests.append(rest.repeated(np.zeros(form.size, dtype=np.int64)) * own)
        if len(kept) < len(form.terms):
            form = Form.total([Form(form.offset, kept), *rests])
        return form.substituted(self._forms), load
