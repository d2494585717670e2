"""Where logarithms, roots and quotients are defined, and the cusps of roots."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt.dc._function import DCFunction, Graph, function_of
from nsopt.dc._layout import Layout
from nsopt.dc._signs import limited_part, room_of
from nsopt.dc.graph import (
    ABOVE,
    BELOW,
    Form,
    Node,
    pointers,
    rewritten,
    sides_needed,
)
from nsopt.dc.primitives import CappedRoot, Entropy, Limited, Max, Root


def restricted(forms: Iterable[Form]) -> list[Node]:
    """The nodes whose argument may reach the end of their domain, each after those it reads."""
    nodes = {node: None for form in forms for node in form.nodes if node.domain_end < np.inf}
    return [node for node in nodes if node.is_restricted]


def rooms_at(nodes: Collection[Node], layout: Layout, x: Floats) -> dict[Node, Floats]:
    """The value at x of each node's `room_of`, from one pass over the graph."""
    parts = {node: limited_part(node) for node in nodes}
    values = layout.node_values(parts.values(), x)
    return {node: node.domain_end - part.evaluate(values) for node, part in parts.items()}


def blurs_at(nodes: Collection[Node], layout: Layout, x: Floats) -> dict[Node, Floats]:
    """By how much the rounding of x, and of the sums that read it, can change those rooms."""
    reach = ROUNDING * np.abs(x)
    known = layout.intervals([node.argument for node in nodes], x - reach, x + reach)
    return {node: _blur(node, np.ptp(node.argument.interval(known), axis=0)) for node in nodes}


def _blur(node: Node, widths: Floats) -> Floats:
    """An eigenvalue moves by at most the length of the matrix's change."""
    assert node.primitive is not None
    if node.primitive.limited is Limited.EIGENVALUES:
        return np.asarray(np.hypot.reduceat(widths, node.segments[:-1]))
    return widths[node.segments[1:] - 1]


def linear_domain(forms: Iterable[Form]) -> list[Form]:
    """Affine forms that must be at most 0, for these forms to have values."""
    rooms = (room_of(node) for node in restricted(forms))
    return [room * -1.0 for room in rooms if room.is_affine and not room.is_nonnegative]


def singular(graph: Graph) -> dict[Node, list[int]]:
    """The nodes that can give f an infinite slope which does not just repel a descent.

    Each comes with the sides from which it is needed.
    """
    if not restricted([graph.form]):
        return {}
    ranges, found = graph.ranges, {}
    for node, sides in sides_needed(graph.form, ABOVE, outline=True).items():
        reaches = node.domain_end < np.inf and (BELOW in sides or not node.is_convex)
        if reaches and node.may_reach_the_end(ranges):
            found[node] = sides
    return found


def cusps(graph: Graph, x: Floats) -> dict[Node, list[int]]:
    """The singular roots, and any others that are at 0 in x, with their sides."""
    roots = [node for node in restricted([graph.form]) if is_root(node)]
    if not roots:
        return {}
    found, sides = singular(graph), sides_needed(graph.form, ABOVE, outline=True)
    at_zero = {node for node, room in rooms_at(roots, graph.layout, x).items() if not room.all()}
    return {n: sides[n] for n in sides if is_root(n) and (n in found or n in at_zero)}


def is_root(node: Node) -> bool:
    return isinstance(node.primitive, Root)


def has_pole(node: Node) -> bool:
    """Whether a node that has a domain is infinite at its end."""
    return not isinstance(node.primitive, Root | Entropy)


def with_capped_roots(graph: Graph, knees: Mapping[Node, Floats]) -> DCFunction:
    """f with each of these roots replaced, from 0 to its knees, by its chord."""

    def capped(node: Node, argument: Form) -> Form | None:
        if node.is_clip:  # A chord needs no clip, whose flat side would hide the root's slope.
            return argument.take(node.segments[1:] - 1)
        if node not in knees:
            return None
        assert node.primitive is not None
        p, knee = node.primitive.parameter, knees[node]
        return (argument * (1 / knee)).apply(CappedRoot(p), node.segments) * knee**p

    return function_of(Graph(rewritten(graph.form, capped), graph.layout, box=graph.box))


def without_flat_pieces(form: Form) -> Form:
    """A form that is nowhere below this one, in which no subtracted maximum has a constant piece.

    To make (x − 1)₊ positive, a descent must see the slope of x − 1 where the maximum is flat.
    """
    sides = sides_needed(form, ABOVE, outline=True)

    def sloping(node: Node, argument: Form) -> Form | None:
        if node.primitive != Max() or node.is_relay or sides.get(node) != [BELOW]:
            return None
        slopes = sum(rows.counts for rows in argument.terms.values()) > 0
        owner = np.arange(node.size).repeat(np.diff(node.segments))
        kept = slopes | (np.bincount(owner, slopes) == 0)[owner]
        return argument.take(np.flatnonzero(kept)).apply(Max(), pointers(kept)[node.segments])

    return rewritten(form, sloping)
