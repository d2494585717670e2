"""Read f = s + g off the graph, where g has a prox and s is all the rest.

A penalty ψ(φ(x)) of a term φ with a prox gives ψ′(0) φ to g. The rest of it has no kink where φ
has. It stays in s with the subtracted terms, which each step linearises.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nsopt._typing import Floats, Ints
from nsopt._work import interruptible
from nsopt.dc import DCFunction, Layout, Selection, function_of, graph_of
from nsopt.dc.graph import Form, Node, Rows, absolute_of, are_equal, nodes_of, pointers
from nsopt.dc.primitives import Max, Monotonicity, Norm, Primitive, Smooth, SpectralPenalty
from nsopt.solvers.core import Problem, Sharded, has_open_shards
from nsopt.solvers.methods.forward_backward._prox import Blocks, Chain, Polytope, Prox
from nsopt.solvers.methods.forward_backward._sets import is_even, sets_of

_DEEPEST = 4  # A penalty may be a composition of so many terms, as |x| / (1 + |x|) is of two.


@dataclass(frozen=True)
class Splitting:
    smooth: DCFunction
    """This is s."""
    prox: Prox
    plain: DCFunction
    """This is s without the concave terms that have kinks. If there are none, it is `smooth`."""
    has_kinks: bool
    """Whether s has a kink that points downwards, which forward steps cannot settle on."""
    has_ridges: bool
    """Whether s has a kink that points upwards, as a subtracted maximum has."""


def splitting_of(problem: Problem) -> Splitting | None:
    """It is None if the constraints have no projection that goes with the terms."""
    key = problem.function, problem.polyhedron, problem.nonlinear
    if has_open_shards(f := problem.function):
        return problem.kept("splitting", lambda: _on_shards(problem, f), *key)
    return problem.kept("splitting", lambda: _read(problem) or _on_a_polytope(problem), *key)


def has_sharp_kinks(constraints: Form) -> bool:
    """Whether one may be active on a kink that points downwards. A norm's lies well inside."""
    kinks = _sides_of_kinks(constraints, set())
    return any(side == 1 and not isinstance(node.primitive, Norm) for node, side in kinks)


def _read(problem: Problem) -> Splitting | None:
    graph, box = graph_of(problem.function), problem.polyhedron
    if graph is None or (sets := sets_of(problem, graph.layout)) is None:
        return None
    form, layout = _with_open_spectra(graph.form.unmarked), graph.layout
    kink, left, right = np.zeros((3, problem.size))
    prox = Prox(np.array(box.lower), np.array(box.upper), kink, left, right, sets)
    taken, explained = [form], set()
    for node, (weight, penalties) in interruptible(_weights(form).items()):
        if (constant := _take(prox, node, weight, layout)) is not None:
            row = Rows.from_dense(-weight[None])
            taken.append(Form(np.array([constant]), {node: row}))
            explained.update(penalties)
    if not _composes(prox):
        return None
    prox.blocks = _merged(prox.blocks)
    rest = Form.total(taken).pruned(zeros=True)
    plain = {
        node: rows
        for node, rows in rest.terms.items()
        if not (node in explained or (_is_kinked(node) and node.is_convex))
    }
    sides = {side for _, side in _sides_of_kinks(rest, explained)}

    def function(kept: Form) -> DCFunction:
        return function_of(graph._replace(form=kept, parts=None))

    if prox.is_zero:
        return Splitting(problem.function, prox, problem.function, 1 in sides, -1 in sides)
    smooth = function(rest)
    without = smooth if len(plain) == len(rest.terms) else function(Form(rest.offset, plain))
    return Splitting(smooth, prox, without, 1 in sides, -1 in sides)


def _with_open_spectra(form: Form) -> Form:
    """The prox of a penalty of the singular values is that of the nuclear norm in its expansion."""
    spectra = [node for node in form.terms if isinstance(node.primitive, SpectralPenalty)]
    return form.substituted({n: n.expansion for n in spectra if n.expansion}) if spectra else form


def _on_a_polytope(problem: Problem) -> Splitting | None:
    """Other linear constraints leave no room for a term in g. A convex f has Newton's method."""
    f, box = problem.function, problem.polyhedron
    if not graph_of(f) or problem.nonlinear or f.is_convex or not box.clipping:
        return None
    zero = np.zeros(problem.size)
    prox = Prox(box.lower, box.upper, zero, zero, zero, polytope=Polytope(box))
    sides = _sides(problem)
    return Splitting(f, prox, f, 1 in sides, -1 in sides)


def _on_shards(problem: Problem, f: Sharded) -> Splitting | None:
    """g comes from the common term and the constraints. The shards belong to s."""
    if (own := _read(problem.replace(function=f.common.function))) is None:
        return None
    sides = set().union(*f.each(_sides)[1:])
    smooth = f.with_common(own.smooth)
    plain = smooth if own.plain is own.smooth else f.with_common(own.plain)
    return Splitting(
        smooth, own.prox, plain, own.has_kinks or 1 in sides, own.has_ridges or -1 in sides
    )


def _sides(problem: Problem) -> set[int]:
    """The signs with which kinks enter the objective, which must be an expression."""
    return {side for _, side in _sides_of_kinks(problem.forms[0].unmarked, set())}


def _weights(form: Form) -> dict[Node, tuple[Floats, list[Node]]]:
    """The weight with which g would take each nonsmooth term, and the concave penalties of it."""
    weights: dict[Node, Any] = defaultdict(float)
    penalties = defaultdict(list)
    for node, rows in form.terms.items():
        if node.primitive is None or node.is_array:
            continue
        own = rows.to_dense(node.size)[0]
        if _is_kinked(node) and (own > 0).any():
            weights[node] += np.maximum(own, 0)
        elif found := _penalty(node, own):
            weights[found.inner] += np.bincount(found.index, own * found.slope, found.inner.size)
            penalties[found.inner].append(node)
    return {node: (weight, penalties[node]) for node, weight in weights.items()}


class _Entrywise(NamedTuple):
    """Each entry of a node as a function of one entry of a nonnegative φ, where that is 0."""

    inner: Node
    index: Ints  # type: ignore[assignment]
    value: Floats
    slope: Floats


def _penalty(node: Node, weight: Floats) -> _Entrywise | None:
    """With these weights, it must rise with φ, and may have only kinks that point upwards."""
    assert node.primitive is not None
    if node.is_convex and node.expansion is None and (weight >= 0).all():
        return None
    if _is_kinked(node):
        falls = all((rows.val <= 0).all() for rows in node.argument.terms.values())
        if not (falls and node.primitive.monotonicity is Monotonicity.INCREASING):
            return None
    found = _entrywise(node, _DEEPEST)
    slopes = weight * found.slope if found else np.zeros(0)
    return found if slopes.any() and ((slopes >= 0) & (slopes < np.inf)).all() else None


def _entrywise(node: Node, depth: int) -> _Entrywise | None:
    """It follows the values and their derivatives up from φ, through smooth terms alone."""
    if node.primitive is None or node.is_array or not depth:
        return None
    inners: list[Node] = []
    argument = node.argument
    t, change, reads = argument.offset, 0 * argument.offset, []
    for each, rows in argument.terms.items():
        itself = _Entrywise(each, np.arange(each.size), np.zeros(each.size), np.ones(each.size))
        part = itself if _is_kinked(each) else _entrywise(each, depth - 1)
        if part is None or part.inner.least != 0:
            return None
        inners.append(part.inner)
        t, change = t + rows.dot(part.value), change + rows.dot(part.slope)
        entries = np.arange(node.size).repeat(np.diff(rows.ptr[node.segments]))
        reads.append((entries, part.index[rows.col]))
    (entry, read), index = np.hstack(reads), np.zeros(node.size, dtype=np.int64)
    index[entry] = read
    if (index[entry] != read).any() or not all(_is_the_same(inners[0], n) for n in inners[1:]):
        return None
    value, slope = node.primitive.evaluate(t, node.segments)
    with np.errstate(invalid="ignore"):
        slope = np.add.reduceat(slope * change, node.segments[:-1])
    return _Entrywise(inners[0], index, value, slope)


def _is_the_same(a: Node, b: Node) -> bool:
    is_alike = a.primitive == b.primitive and np.array_equal(a.segments, b.segments)
    return is_alike and are_equal(a.argument, b.argument)


def _is_kinked(node: Node) -> bool:
    if node.primitive is None or node.is_array or isinstance(node.primitive, Smooth):
        return False
    return not (node.is_clip or (node.primitive == Max() and node.argument.size == node.size))


def _take(prox: Prox, node: Node, weight: Floats, layout: Layout) -> float | None:
    """Add a term to g if it has a prox, and return the constant by which it exceeds that."""
    t = layout.selection(node.argument)
    if node.primitive == Max() and (np.diff(node.segments) == 2).all():
        if t is not None and (constant := _take_kinks(prox, t, weight)) is not None:
            return constant
        if (chain := _chain(node, weight, layout)) is not None:
            prox.chains.append(chain)
            return 0.0
    blocks = _blocks(node, weight, layout)
    prox.blocks += [blocks] if blocks else []
    return 0.0 if blocks else None


def _take_kinks(prox: Prox, t: Selection, weight: Floats) -> float | None:
    """Maxima of two pieces that read one variable each. A variable has room for one kink."""
    (i, j), (a, b), (c, d) = (part.reshape(-1, 2).T[:, weight > 0] for part in t)
    index, weight = np.where(a != 0, i, j), weight[weight > 0]
    if ((i != j) & (a != 0) & (b != 0)).any() or (a == b).any():
        return None
    kinks, kink = prox.kink.copy(), (d - c) / (a - b) + 0.0
    kinks[index] = np.where(prox.left[index] < prox.right[index], kinks[index], kink)
    if (kinks[index] != kink).any():
        return None
    prox.kink = kinks
    np.add.at(prox.left, index, weight * np.minimum(a, b))
    np.add.at(prox.right, index, weight * np.maximum(a, b))
    return float(weight @ (a * kink + c))


def _chain(node: Node, weight: Floats, layout: Layout) -> Chain | None:
    """Absolute differences, if each variable has at most one later and one earlier neighbour."""
    t = absolute_of(node)
    if t is None or t.offset.any() or any(each.variable is None for each in t.terms):
        return None
    matrix = layout.affine_map(t)[0]
    if (np.diff(matrix.indptr) != 2).any() or (matrix.data[::2] != -matrix.data[1::2]).any():
        return None
    earlier, later = matrix.indices.reshape(-1, 2).T
    if max(np.bincount(earlier).max(), np.bincount(later).max()) > 1:
        return None
    head, link = np.arange(layout.size), np.zeros(layout.size)
    head[later], link[later] = earlier, weight * np.abs(matrix.data[::2])
    while (head != head[head]).any():
        head = head[head]
    index = np.union1d(earlier, later)
    index = index[np.argsort(head[index], kind="stable")]
    return Chain(index, link[index[1:]])


def _blocks(node: Node, weight: Floats, layout: Layout) -> Blocks | None:
    primitive, form, counts = node.primitive, node.argument, np.diff(node.segments)
    if primitive is None or type(primitive).project is Primitive.project:
        return None
    inside = _inside_abs(form) if primitive.monotonicity is Monotonicity.INCREASING else None
    if (t := layout.selection(inside or form)) is None or not t.factor.all():
        return None
    if not is_even(t.factor, node.segments):
        return None
    kept = (weight > 0).repeat(counts)
    own, segments = (t.variable[kept], t.factor[kept], t.offset[kept]), pointers(counts[weight > 0])
    return Blocks(primitive, *own, segments, weight.repeat(counts)[kept], inside is not None)


def _only_node(form: Form) -> tuple[Node, Rows] | None:
    """The node of which each entry is a nonnegative multiple of one entry."""
    if len(form.terms) != 1 or form.offset.any():
        return None
    ((node, rows),) = form.terms.items()
    return (node, rows) if (rows.counts == 1).all() and (rows.val >= 0).all() else None


def _inside_abs(form: Form) -> Form | None:
    """The t for which a form is |t|."""
    only = _only_node(form)
    t = only and absolute_of(only[0])
    return t.take(only[1].col) * np.asarray(only[1].val) if only and t else None


def _composes(prox: Prox) -> bool:
    """Whether the prox of the sum is that of one term after the other."""
    places = [each.places for each in prox.joint]
    if places and np.bincount(np.concatenate(places)).max(initial=0) > 1:
        return False
    for blocks in prox.blocks:
        j = blocks.places
        if blocks.is_set and blocks.primitive == Max():  # The simplex lies within its bounds.
            prox.lower[j], prox.upper[j] = -np.inf, np.inf
        ends = np.r_[prox.lower[j], prox.upper[j]]
        is_alone = np.isinf(ends).all() and not (prox.left[j].any() or prox.right[j].any())
        scales = not (prox.kink[j].any() or blocks.offset.any() or ends[np.isfinite(ends)].any())
        if not (is_alone or (scales and blocks.primitive == Norm())):
            return False
    own = np.array([prox.lower, prox.upper, prox.kink, prox.left, prox.right])
    return not any(
        ((own[:, each.places[1:]] != own[:, each.places[:-1]]) & (each.weight > 0)).any()
        for each in prox.chains
    )


def _merged(every: list[Blocks]) -> list[Blocks]:
    """Terms of one kind as one, so that a sum that a loop has built takes one call."""
    kinds: dict[tuple[Primitive, bool, bool, bool], list[Blocks]] = defaultdict(list)
    for each in every:
        kind = each.primitive, each.of_magnitudes, each.is_set, each.is_hollow
        kinds[kind] += [each] if len(each.places) else []
    merged = []
    for (primitive, *flags), alike in kinds.items():
        if alike:
            parts = ((b.places, b.gain, b.offset, np.diff(b.segments), b.weight) for b in alike)
            index, gain, offset, counts, weight = map(np.concatenate, zip(*parts, strict=True))
            merged.append(Blocks(primitive, index, gain, offset, pointers(counts), weight, *flags))
    return merged


def _sides_of_kinks(form: Form, explained: set[Node]) -> set[tuple[Node, int]]:
    """The kinks and the signs with which they enter a form, but for those under `explained`."""
    reached: dict[Node, set[int]] = defaultdict(set)
    kinks: set[tuple[Node, int]] = set()

    def pass_down(operand: Form, sides: set[int], *, is_rounded: bool = False) -> None:
        for node, rows in operand.terms.items():
            signs = [sign for sign, some in ((1, rows.val > 0), (-1, rows.val < 0)) if some.any()]
            own = {side * sign for side in sides for sign in signs}
            reached[node] |= own
            if _is_kinked(node) and not is_rounded:
                kinks.update((node, side) for side in own)

    pass_down(form, {1})
    for node in interruptible(reversed(nodes_of([form]))):
        if node.primitive is None or node in explained or not reached[node]:
            continue
        monotonicity = Monotonicity.NONE if node.is_array else node.primitive.monotonicity
        sides = {1, -1} if monotonicity is Monotonicity.NONE else reached[node]
        is_flat_at_0 = monotonicity is Monotonicity.IN_MAGNITUDE and not _is_kinked(node)
        pass_down(node.operand, sides, is_rounded=is_flat_at_0 and _is_kinked_at_0(node.operand))
    return kinks


def _is_kinked_at_0(form: Form) -> bool:
    """Whether a form has kinks only where it is 0, as |t|, t₊ and ‖t‖ have."""
    if (only := _only_node(form)) is None:
        return False
    node = only[0]
    if not node.is_max_of_two:
        return isinstance(node.primitive, Norm)
    # Two linear forms that agree at a random point are the same.
    rng, pieces = np.random.default_rng(0), node.argument
    a, b = np.abs(pieces.evaluate({n: rng.random(n.size) for n in pieces.terms})).reshape(-1, 2).T
    return bool(((a == b) | (a == 0) | (b == 0)).all())
