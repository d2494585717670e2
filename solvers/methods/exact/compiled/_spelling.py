"""The spelling of a function whose relaxation is tight.

The textbook splits of bounded losses add a term only to subtract it again. Bounded one by one, the
two would lose what cancels. Three exact rules make it cancel in the formula:

1. Terms that are built alike are one term.
2. If c ≥ 0, then (t − c)₊ is (t₊ − c)₊, and so reads a hinge t₊ that is there anyway.
3. The k largest of m entries are all of them, less the m − k smallest.

So t₊ − (t − 2)₊ becomes min(t₊, 2), and Σ rᵢ² less its k largest terms becomes a sum of the
smallest. Lastly, a maximum of maxima becomes one maximum, which needs no rounds of cuts.
"""

import itertools
from typing import Any

import numpy as np

from nsopt._typing import Ints
from nsopt._work import interruptible
from nsopt.dc.graph import Form, Node, nodes_of, pointers
from nsopt.dc.primitives import Max, Product, Selection, SpectralPenalty, SumLargest

_MOST_ALIKE = 4  # A hinge is compared with so many others that have its slopes.
_MOST_COPIES = 2  # An inner maximum stays a node if more would be made of its entries.


def tightly(form: Form) -> Form:
    """The same function, with each linear map folded and each large product spelled out."""
    new: dict[Node, Form] = {}
    known: dict[Any, Form] = {}
    for node in interruptible(nodes_of([form := form.unmarked])):
        if node.variable is not None:
            continue
        argument, segments = _cancelled(node.argument.substituted(new)), node.segments
        if node.matrix is not None:
            new[node] = argument.folded_product(node.matrix, node.size // len(node.matrix))
        elif isinstance(node.primitive, SpectralPenalty) and node.expansion:
            new[node] = tightly(node.expansion)  # Only its convex parts have envelopes.
        elif node.is_array:
            pairs = np.arange(0, argument.size + 1, 2)
            products = Node(argument.size // 2, argument, pairs, Product())
            new[node] = Form.of(products).summed(segments // 2)
        else:
            own = Node(node.size, argument, segments, node.primitive, least=node.least)
            own.marked, key = node.marked, (_slopes(own), argument.offset.tobytes())
            new[node] = known.setdefault(key, Form.of(own))
    return _with_flat_maxima(_cancelled(form.substituted(new)))


def _with_flat_maxima(form: Form) -> Form:
    new: dict[Node, Form] = {}
    for node in interruptible(nodes_of([form])):
        if node.variable is not None:
            continue
        argument, segments = node.argument.substituted(new), node.segments
        for inner in [n for n in argument.terms if n.primitive == node.primitive == Max()]:
            argument, segments = _merged(argument, segments, inner)
        if segments is not node.segments or not new.keys().isdisjoint(node.argument.terms):
            own = Node(node.size, argument, segments, node.primitive, least=node.least)
            own.marked, new[node] = node.marked if segments is node.segments else None, Form.of(own)
    return form.substituted(new)


def _merged(argument: Form, segments: Ints, inner: Node) -> tuple[Form, Ints]:
    """Each entry that adds only an affine part to an inner maximum gives way to that one's own."""
    if inner not in argument.terms:  # An earlier merge has dropped it, as it had cancelled.
        return argument, segments
    size, rows = argument.size, argument.terms[inner]
    factor, which = np.zeros(size), np.zeros(size, np.int64)
    owner = np.arange(size).repeat(rows.counts)
    factor[owner], which[owner] = rows.val.clip(min=0), rows.col
    factor *= sum(each.counts for n, each in argument.terms.items() if not n.is_affine) == 1
    repeats = np.where(factor > 0, np.diff(inner.segments)[which], 1)
    ends = pointers(repeats)
    if not factor.any() or ends[-1] > size + _MOST_COPIES * inner.argument.size:
        return argument, segments
    source, kept = np.arange(size).repeat(repeats), rows.where(factor[owner] == 0)
    others = {n: each for n, each in {**argument.terms, inner: kept}.items() if len(each.val)}
    entries = inner.argument.take((inner.segments[which] - ends[:-1])[source] + np.arange(ends[-1]))
    return Form(argument.offset, others).take(source) + entries * factor[source], ends[segments]


def _cancelled(form: Form) -> Form:
    """With rules 2 and 3 applied wherever they leave fewer terms."""
    if sum(not node.is_affine for node in form.terms) < 2:
        return form
    alike: dict[Any, list[Node]] = {}
    for node in form.terms:
        if isinstance(node.primitive, Selection) and not np.ptp(np.diff(node.segments)):
            alike.setdefault(_slopes(node), []).append(node)
    new: dict[Node, Form] = {}
    for nodes in alike.values():
        for node, other in itertools.product(nodes, nodes[:_MOST_ALIKE]):
            argument = node.argument if other is node else _nested(node, other)
            shared = [n for n in argument.terms if n in form.terms and not n.is_affine]
            if shared and other not in new:
                part = Form(form.offset, {n: form.terms[n] for n in (node, *shared)})
                complement = {node: _complement(node, argument)}
                new |= complement if _terms(part.substituted(complement)) < _terms(part) else {}
    return form.substituted(new)


def _slopes(node: Node) -> Any:
    """All that tells a node from others, but for its argument's offset."""
    filled = ((n, rows.where(rows.val != 0)) for n, rows in node.argument.terms.items())
    terms = frozenset((n, *(part.tobytes() for part in rows)) for n, rows in filled)
    return node.primitive, node.segments.tobytes(), terms


def _nested(node: Node, hinge: Node) -> Form:
    """The node's argument, in terms of another with the same slopes if rule 2 applies."""
    sizes = [rows.row_sums(np.abs(rows.val)) for rows in node.argument.terms.values()]
    is_sloped, shift = np.sum(sizes, axis=0) > 0, node.argument.offset - hinge.argument.offset
    is_hinge = node.primitive == Max() and node.segments[1] == 2
    if not (is_hinge and (is_sloped[::2] != is_sloped[1::2]).all()):
        return node.argument
    if (shift[~is_sloped] < shift[is_sloped]).any():
        return node.argument
    offset = Form(np.where(is_sloped, shift, node.argument.offset))
    return Form.of(hinge).take(np.arange(node.size).repeat(2)) * np.array(is_sloped, float) + offset


def _complement(node: Node, argument: Form) -> Form:
    assert node.primitive is not None
    whole = argument.summed(node.segments)
    if (left := node.segments[1] - max(node.primitive.parameter, 1)) <= 0:
        return whole
    smallest = Node(node.size, argument * -1.0, node.segments, SumLargest(float(left)))
    return whole + Form.of(smallest)


def _terms(form: Form) -> int:
    counts = (np.count_nonzero(rows.val) for n, rows in form.terms.items() if not n.is_affine)
    return sum(map(int, counts))
