"""Ratios and products of a few numbers that have kinks, such as ‖x‖₁ / ‖x‖₂.

Their convex parts curve far more than they do. So each round replaces only the outer arithmetic by
its tangent at the current point x, and keeps the terms under it with all their structure:

    a(y) / b(y)  becomes  r + (a(y) − r b(y)) / b(x),  for r = a(x) / b(x).

A descent on that model, within a cube around x, gives the next point. The model has the same
directional derivatives as f at x. So if a last descent without the cube cannot lower it, then x is
as stationary for f. For a single ratio these are the steps of Dinkelbach, Management Sci. 13 (1967)
492–498.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import DCFunction, function_of, graph_of
from nsopt.dc.graph import Form, Node, has_loose_split
from nsopt.dc.primitives import Product, Smooth
from nsopt.solvers.core import (
    MOST_ITERATIONS,
    Context,
    Descend,
    Inherited,
    Problem,
    Steps,
    finite_start,
)

_DEEPEST = 4  # The outer arithmetic may nest so many operations.
_MOST_ROUNDS = 30  # After so many rounds, the tangents are taken to miss too much curvature.
_SHRINK = 4.0  # The cube shrinks by this factor after a round that has not lowered f.
_MOST_FAILURES = 5  # After so many of those, the stage hands over.


@dataclass(frozen=True)
class OuterTangents:
    """Each round is one iteration. The stage hands over if the models lead nowhere."""

    descend: Descend

    def run(self, context: Context) -> Steps:
        problem, monitor, x = context.problem, context.monitor, context.start
        monitor.record(x, f := finite_start(problem.function(x)))
        share, failures = 1.0, 0
        for _ in range(_MOST_ROUNDS):
            model = outer_model(problem, x)
            if model is None or failures == _MOST_FAILURES or context.expired():
                return
            cube = problem.polyhedron.near(x, share * (np.abs(x).max() or 1.0))
            inner = problem.with_function(model, x).replace(polyhedron=cube)
            own = monitor.inner(max_iter=MOST_ITERATIONS)
            own.max_nfev = max(own.max_nfev - 1, 1)  # One is left to evaluate f at its end.
            result = self.descend(Context(inner, own))
            new, wanted = problem.function(result.x), context.accuracy(f).wanted
            is_settled = f - result.fun <= wanted and not f - new > wanted
            x, f = (result.x, new) if (has_fallen := new < f) else (x, f)
            monitor.record(x, f, evaluations=result.nfev + 1)
            if share == np.inf and (is_settled or not has_fallen):
                if is_settled and result.success and monitor.status != "stopped":
                    yield Inherited(result, is_global=False)
                return
            failures += not has_fallen
            # A tiny x has a tiny cube, which hides any slope. So the last round has none.
            grown = min(share * (_SHRINK if has_fallen else 1 / _SHRINK), 1.0)
            share = np.inf if is_settled else grown


def outer_model(problem: Problem, x: Floats) -> DCFunction | None:
    """f with the tangents at x of its outer arithmetic, if that has a product and is of use.

    One that subtracts a steep term, such as a square, would lead to the corners of any cube.
    """
    graph = graph_of(problem.function)
    if graph is None or graph.parts:
        return None
    outer = filter(_is_outer, graph.form.unmarked.terms)
    if not any(node.primitive == Product() for node in outer):
        return None
    with np.errstate(all="ignore"):
        form = _opened(graph.form, graph.layout.node_values([graph.form], x), _DEEPEST)
    numbers = np.concatenate([form.offset, *(rows.val for rows in form.terms.values())])
    subtracted = (node.primitive for node, rows in form.terms.items() if (rows.val < 0).any())
    is_steep = any(each and each.steepest == np.inf for each in subtracted)
    if is_steep or has_loose_split(form) or not np.isfinite(numbers).all():
        return None
    return function_of(graph._replace(form=form))


def _is_outer(node: Node) -> bool:
    """Whether it is a smooth function of one or two numbers, and not convex in x."""
    is_small = node.size == 1 and not node.is_array and node.argument.size <= 2
    is_curved = node.expansion is not None or not node.is_convex
    return is_small and is_curved and isinstance(node.primitive, Smooth)


def _opened(form: Form, values: dict[Node, Floats], depth: int) -> Form:
    form, tangents = form.unmarked, {}
    for node in filter(_is_outer, form.terms if depth else ()):
        assert node.primitive is not None
        argument = node.argument.evaluate(values)
        value, slope = node.primitive.evaluate(argument, node.segments)
        change = ((node.argument - Form(argument)) * slope).summed(node.segments)
        tangents[node] = _opened(change + Form(value), values, depth - 1)
    return form.substituted(tangents)
