"""The DC calculus: the split f = f1 − f2 of a form.

A primitive φ that gets arguments uᵢ = gᵢ − hᵢ increases in them, and two facts cover it.

- If its slopes stay below L, then φ(u) + L Σ hᵢ is convex. It is a supremum of combinations
  Σ sᵢ gᵢ + (L − sᵢ) hᵢ with s in [0, L]. L need only hold over the range of u.
- Otherwise φ is elementwise. Take an affine a ≤ h, and k = u + 2(h − a), which is convex. Then
  φ(u) + φ(k) is convex in g, h and a, and increases in g and h, since k ≥ u.

Neither applies to a φ whose domain ends within the range of u.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from operator import attrgetter

import numpy as np

from nsopt._typing import Floats
from nsopt._work import interruptible
from nsopt.dc.graph._form import Form, Interval, Node, NotDCError, nodes_of, outline_nodes_of
from nsopt.dc.graph._product import MatrixProduct
from nsopt.dc.primitives import Max, Role

_LARGEST_EXPANSION = 2_000_000  # So many coefficients take some 30 MB.
_MOST_REPEATED = 16  # A part that reads more nodes than these becomes a node itself.
_TANGENT_POINTS = (0.0, 1.0, 1e-3)  # All variables take each in turn; a logarithm fails at 0.

Parts = dict[Node, Form]
Ranges = Mapping[Node, Interval] | None
"""Bounds on the nodes where x may be, if they are sharper than those for all x."""
View = Callable[[Form], Form]
"""It gives a form as the calculus reads it, which is either its outline or its expansion."""


def subtracted_part(form: Form, ranges: Ranges = None) -> Form:
    """A convex f2 for which ``form + f2`` is convex too.

    f2 shares the form's nodes, so both break every tie alike, and the sum of their derivatives
    is a subgradient of f1.
    """
    nodes, view = _reading(form)
    added, subtracted = _split_nodes(nodes, view, ranges, {}, explicit=False)
    return _combine(view(form), subtracted, added)


def explicit_split(form: Form, ranges: Ranges = None) -> tuple[Form, Form]:
    """The same split, with f1 written so that no convex term is subtracted in it, if possible.

    For (1 − max s)₊ that is max(1, max s) in place of (1 − max s)₊ + max s. A long maximum over
    terms that are not convex would grow quadratically, and keeps the short form.
    """
    minorants: Parts = {}
    nodes, view = _reading(form)
    if has_loose_split(form):  # Another spelling of h could get another tangent at a kink.
        _split_nodes(nodes, view, ranges, minorants, explicit=False)
    added, subtracted = _split_nodes(nodes, view, ranges, minorants, explicit=True)
    form = view(form)
    return form.affine_part() + _combine(form, added, subtracted), _combine(form, subtracted, added)


def has_loose_split(form: Form) -> bool:
    """Whether f1 and f2 may both curve far more than f, so that a method would crawl on them."""
    return any(node.has_loose_split for node in outline_nodes_of([form]))


def _reading(form: Form) -> tuple[list[Node], View]:
    """The nodes to split. Large products stay arrays if each is of two affine expressions."""
    nodes = outline_nodes_of([form])
    if all(node.operand.is_affine and not node.is_linear for node in nodes if node.is_array):
        return nodes, attrgetter("outline")
    return nodes_of([form], expanded=True), attrgetter("expanded")


def _split_nodes(
    nodes: list[Node], view: View, ranges: Ranges, minorants: Parts, explicit: bool
) -> tuple[Parts, Parts]:
    """Write each nonlinear node as the difference of two convex forms.

    `minorants` holds the affine a of each node that needs one, and gets those that are missing.
    """
    added: Parts = {}
    subtracted: Parts = {}
    tangents = [_Tangents(point) for point in _TANGENT_POINTS]
    for node in interruptible(nodes):
        if node.primitive is None:
            continue
        if isinstance(node, MatrixProduct):
            added[node], subtracted[node] = node.halves()
            continue
        if node.is_convex:
            added[node], subtracted[node] = Form.of(node), Form(np.zeros(node.size))
            continue
        argument = view(node.argument)
        h = _combine(argument, subtracted, added)
        total = _convexifier(node, h, ranges, minorants, tangents)
        added[node] = Form.of(node) + total
        if explicit and node.primitive.role is Role.MAXIMUM:
            counts = np.diff(node.segments)
            if sum(rows.counts @ counts for rows in total.terms.values()) <= _LARGEST_EXPANSION:
                g = argument.affine_part() + _combine(argument, added, subtracted)
                others = total.take(np.arange(node.size).repeat(counts)) - h
                added[node] = (g + others).apply(Max(), node.segments)
        added[node], subtracted[node] = _shared(added[node]), _shared(total)
    return added, subtracted


def _convexifier(
    node: Node, h: Form, ranges: Ranges, minorants: Parts, tangents: list[_Tangents]
) -> Form:
    """A convex form that makes the node convex when it is added, as h does its argument."""
    primitive = node.primitive
    assert primitive is not None and node.not_convex is not None
    if primitive.steepest < math.inf:
        return h.summed(node.segments) * primitive.steepest
    has_domain = primitive.domain_end < math.inf
    upper = node.argument_interval(ranges if has_domain else None)[1]
    slope = primitive.evaluate(np.minimum(upper, primitive.domain_end), node.segments)[1]
    if np.isfinite(slope[node.not_convex]).all():
        return h * np.where(node.not_convex, slope, 0.0)
    if has_domain:
        raise NotDCError(
            f"{node.text} has no split into finite convex parts, because its slope has no bound "
            f"where its argument nears {0 - primitive.domain_end:g}. Add a small constant to the "
            "argument, or pass the expression itself to nsopt.minimize, which needs no split"
        )
    if node not in minorants:
        minorants[node] = _affine_minorant(h, node, tangents)
    k = node.argument + (h - minorants[node]) * 2.0
    return Form.of(Node(node.size, k, node.segments, primitive, least=node.least))


def _affine_minorant(h: Form, node: Node, tangents: list[_Tangents]) -> Form:
    """Of a convex form: its floor, or else a tangent."""
    floor = h.interval()[0]
    if np.isfinite(floor).all():
        return Form(floor)
    for each in tangents:
        with np.errstate(all="ignore"):
            tangent = each.of(h)
        numbers = [tangent.offset, *(rows.val for rows in tangent.terms.values())]
        if np.isfinite(np.concatenate(numbers)).all():
            return tangent
    raise NotDCError(
        f"found no split of {node.text}, because its argument is not finite near 0 or 1. Shift the "
        "variables, or pass the expression itself to nsopt.minimize, which needs no split"
    )


class _Tangents:
    """Linearisations where every variable has one value. Each node's is worked out once."""

    def __init__(self, point: float) -> None:
        self._point = point
        self._values: dict[Node, Floats] = {}
        self._tangents: Parts = {}

    def of(self, form: Form) -> Form:
        values, tangents = self._values, self._tangents
        for node in interruptible(nodes_of([form], done=values.__contains__)):
            argument = node.argument.evaluate(values)
            if node.variable is not None:
                values[node] = np.full(node.size, self._point)
            elif node.primitive is None:
                values[node] = node.evaluate(argument)
            else:
                values[node], slope = node.primitive.evaluate(argument, node.segments)
                change = (node.argument.substituted(tangents) - Form(argument)) * slope
                tangents[node] = change.summed(node.segments) + Form(values[node])
        return form.substituted(tangents)


def _combine(form: Form, positive: Parts, negative: Parts) -> Form:
    """Σ a₊ · positive[node] + a₋ · negative[node], for the nonlinear nodes."""
    summands = [Form(np.zeros(form.size))]
    for node, rows in form.terms.items():
        if not node.is_affine:
            sides = (positive[node], rows.val > 0, 1.0), (negative[node], rows.val < 0, -1.0)
            for part, kept, factor in sides:
                if (part.terms or part.offset.any()) and kept.any():
                    summands.append(part.mapped(rows.where(kept).scaled(factor)))
    return Form.total(summands)


def _shared(form: Form) -> Form:
    """A long convex form as one node, so that each level of a recurrence need not repeat it."""
    return form.shared() if len(form.terms) > _MOST_REPEATED else form
