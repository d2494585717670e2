"""The DC calculus: the split f = f1 − f2 of a form, and its convex majorant at a point.

Both rest on one fact. The atoms apply a primitive φ to arguments gᵢ − hᵢ that are not convex
only if φ is convex with slopes in [0, 1]. Then φ(g − h) + Σ hᵢ is a supremum of combinations
Σ uᵢ gᵢ + (1 − uᵢ) hᵢ with u in [0, 1], and so it is convex.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from nsopt._typing import Floats, Matrix
from nsopt.dc._graph import Form, Node, nodes_of
from nsopt.dc._primitives import MAX, PRIMITIVES

_LARGEST_EXPANSION = 2_000_000  # coefficients


def subtracted_part(form: Form) -> Form:
    """A convex f2 for which ``form + f2`` is convex too.

    f2 shares the form's nodes, so both break every tie alike, and the sum of their derivatives
    is a subgradient of f1.
    """
    return _split(form, expand=False)[1]


def explicit_split(form: Form) -> tuple[Form, Form]:
    """The same split, with f1 written so that no convex term is subtracted in it, if possible.

    For (1 − max s)₊ that is max(1, max s) in place of (1 − max s)₊ + max s. A long maximum over
    terms that are not convex would grow quadratically, and keeps the short form.
    """
    return _split(form, expand=True)


def _split(root: Form, expand: bool) -> tuple[Form, Form]:
    added: dict[Node, Form] = {}
    subtracted: dict[Node, Form] = {}
    for node in nodes_of([root]):
        if node.is_affine:
            continue
        if node.not_convex is None or not node.not_convex.any():
            added[node], subtracted[node] = Form.of(node), Form(np.zeros(node.size))
            continue
        g, h = _split_sum(node.argument, added, subtracted)
        total = subtracted[node] = h.summed(node.segments)
        counts = np.diff(node.segments)
        cost = sum(int(rows.counts @ counts) for rows in total.terms.values())
        if expand and node.op == MAX and cost <= _LARGEST_EXPANSION:
            others = total.take(np.arange(node.size).repeat(counts)) - h
            added[node] = (g + others).apply(MAX, node.segments)
        else:
            added[node] = Form.of(node) + total
    return _split_sum(root, added, subtracted)


def _split_sum(
    form: Form, added: Mapping[Node, Form], subtracted: Mapping[Node, Form]
) -> tuple[Form, Form]:
    """Split a form whose nodes are split already. A negative coefficient swaps a node's parts."""
    g, h = _affine_part(form), Form(np.zeros(form.size))
    for node, rows in form.terms.items():
        if not node.is_affine:
            up, down = _by_sign(rows.to_scipy(node.size))
            g = g + _image(up, added[node]) + _image(down, subtracted[node])
            h = h + _image(up, subtracted[node]) + _image(down, added[node])
    return g, h


def majorant(root: Form, values: Mapping[Node, Floats]) -> Form:
    """A convex form that is nowhere below `root`, and meets it where the nodes have `values`.

    Each subtracted primitive is replaced, where it stands, by its tangent. That is tighter than
    linearising all of f2.
    """
    above: dict[Node, Form] = {}
    below: dict[Node, Form] = {}
    for node in nodes_of([root]):
        if node.is_affine:
            continue
        if node.not_convex is None or not node.not_convex.any():
            above[node] = Form.of(node)
        else:
            argument = _substitute(node.argument, above, below)
            above[node] = argument.apply(node.op, node.segments, node.parameter)
        at = node.argument.evaluate(values)
        slope = PRIMITIVES[node.op].slope(at, node.segments, node.parameter)
        change = _substitute(node.argument, below, above) + Form(-at)
        below[node] = (change * slope).summed(node.segments) + Form(values[node])
    return _substitute(root, above, below)


def _substitute(form: Form, positive: Mapping[Node, Form], negative: Mapping[Node, Form]) -> Form:
    """Replace each nonlinear node by one of two forms, by the sign of its coefficient."""
    result = _affine_part(form)
    for node, rows in form.terms.items():
        if not node.is_affine:
            up, down = _by_sign(rows.to_scipy(node.size))
            result = result + _image(up, positive[node]) - _image(down, negative[node])
    return result


def _affine_part(form: Form) -> Form:
    return Form(form.offset, {node: rows for node, rows in form.terms.items() if node.is_affine})


def _by_sign(matrix: Matrix) -> tuple[Matrix, Matrix]:
    return matrix.maximum(0), (-matrix).maximum(0)


def _image(matrix: Matrix, form: Form) -> Form:
    return form.mapped(matrix) if matrix.nnz else Form(np.zeros(matrix.shape[0]))
