"""Read an expression as smooth losses of affine maps, plus a separable or group penalty.

The structure is that of every tight majorant of the expression. Only the weights of its terms, and
a linear term, change from one to the next.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nsopt._typing import Floats, Ints
from nsopt.dc import Layout, Majorant, Selection
from nsopt.dc.graph import ABOVE, Form, Node, outer_terms, pointers
from nsopt.dc.primitives import Monotonicity, Norm, Primitive, Role, Smooth
from nsopt.dc.tape import Compiled
from nsopt.solvers.core import Polyhedron
from nsopt.solvers.subsolvers.composite._penalty import Penalty, Places


class Loss(NamedTuple):
    """A smooth φ of each entry of an affine form, or of its positive part."""

    node: Node
    primitive: Primitive
    argument: Form
    is_one_sided: bool
    slots: Ints


class _Separable(NamedTuple):
    """Terms ``size · (x[variable] − centre)²``, or ``size · |…|`` with a `slope` added."""

    variable: Ints
    size: Floats
    centre: Floats
    slope: Floats
    slots: Ints


@dataclass
class Structure:
    size: int
    losses: list[Loss] = field(default_factory=list)
    squares: list[_Separable] = field(default_factory=list)
    kinks: list[_Separable] = field(default_factory=list)
    norms: list[tuple[_Separable, Ints]] = field(default_factory=list)
    """Each with its groups' sizes. `size` and `slots` have an entry for each group."""

    def blocks(self) -> tuple[Ints, Ints]:
        """The variables in an order that keeps each group together, and the blocks' boundaries."""
        if not self.norms:
            return np.arange(self.size), np.arange(self.size + 1)
        grouped = np.concatenate([norm.variable for norm, _ in self.norms])
        alone = np.flatnonzero(np.bincount(grouped, minlength=self.size) == 0)
        sizes = [*(sizes for _, sizes in self.norms), np.ones(len(alone), np.int64)]
        return np.concatenate([grouped, alone]), pointers(np.concatenate(sizes))

    def centres(self) -> Floats | None:
        """Where each variable's kink is, unless one has two."""
        terms, centre = self.kinks + [norm for norm, _ in self.norms], np.zeros(self.size)
        for term in terms:
            centre[term.variable] = term.centre
        return (
            None if any(np.count_nonzero(centre[t.variable] != t.centre) for t in terms) else centre
        )


class Reading:
    """A structure on a box: it gives each majorant's weights and `Penalty`."""

    def __init__(self, structure: Structure, centre: Floats, box: Polyhedron) -> None:
        self._structure, self.losses = structure, structure.losses
        order, self.ptr = structure.blocks()
        self.places = Places(order, centre[order], box.lower[order], box.upper[order])

    def weigh(self, majorant: Majorant) -> tuple[Floats, Penalty]:
        """The weight of each loss, and the penalty, with the variables in the blocks' order."""
        assert isinstance(majorant.base, Compiled)
        s, x, weights = self._structure, majorant.x, majorant.base.weights()
        slope, quadratic = weights[: s.size].copy(), np.full(s.size, majorant.proximal)
        slope += 0 if majorant.tilt is None else majorant.tilt
        kink, radial, first = np.zeros(s.size), np.zeros(len(self.ptr) - 1), 0
        for term in s.squares:
            bend = 2 * weights[term.slots] * term.size
            quadratic += np.bincount(term.variable, bend, s.size)
            slope += np.bincount(term.variable, bend * (x[term.variable] - term.centre), s.size)
        for term in s.kinks:
            kink += np.bincount(term.variable, weights[term.slots] * term.size, s.size)
            if np.count_nonzero(term.slope != 0):
                slope += np.bincount(term.variable, weights[term.slots] * term.slope, s.size)
        for term, sizes in s.norms:
            radial[first : first + len(sizes)] = weights[term.slots] * term.size
            first += len(sizes)
        if s.norms:
            x, slope, quadratic, kink = (a[self.places.order] for a in (x, slope, quadratic, kink))
        penalty = Penalty(
            self.ptr, radial, slope, quadratic, kink, *[a - x for a in self.places[1:]]
        )
        return np.concatenate([weights[loss.slots] for loss in self.losses]), penalty


def read(form: Form, layout: Layout, tape: Compiled, box: Polyhedron) -> Reading | None:
    """The composite form of the tight majorants on this tape, if they have one."""
    structure = Structure(layout.size)
    for node in outer_terms(form):
        slots = tape.places[node, ABOVE] + np.arange(node.size)
        if not any(add(structure, node, slots, layout) for add in _KINDS):
            return None
    centre = structure.centres()
    if centre is None or not structure.losses or len(box.limit):
        return None
    if structure.norms:
        grouped = np.concatenate([norm.variable for norm, _ in structure.norms])
        is_bounded = np.isfinite(box.lower[grouped]) | np.isfinite(box.upper[grouped])
        if is_bounded.any() or np.bincount(grouped).max() > 1:
            return None
    return Reading(structure, centre, box)


def is_composite_term(node: Node, layout: Layout) -> bool:
    """Whether a term is a loss or a part of a penalty, whatever the other terms are."""
    return any(add(Structure(layout.size), node, np.arange(node.size), layout) for add in _KINDS)


def _square(structure: Structure, node: Node, slots: Ints, layout: Layout) -> bool:
    assert node.primitive is not None
    t = layout.selection(node.argument) if node.primitive.role is Role.SQUARE else None
    if t is None:
        return False
    structure.squares.append(_separable(t, t.factor**2, 0 * t.factor, slots))
    return True


def _kink(structure: Structure, node: Node, slots: Ints, layout: Layout) -> bool:
    """max(a, b) = (a + b)/2 + |a − b|/2."""
    t = layout.selection(node.argument) if node.is_max_of_two else None
    if t is None:
        return False
    (i, j), (a, b), (c, d) = ((part[::2], part[1::2]) for part in t)
    if np.count_nonzero((a != 0) & (((i != j) & (b != 0)) | (a == b))):
        return False
    half = Selection(np.where(a != 0, i, j), (a - b) / 2, (c - d) / 2)
    structure.kinks.append(_separable(half, np.abs(half.factor), (a + b) / 2, slots))
    return True


def _norm(structure: Structure, node: Node, slots: Ints, layout: Layout) -> bool:
    t = layout.selection(node.argument) if node.primitive == Norm() else None
    if t is None or not t.factor.all():
        return False
    size, sizes = np.abs(t.factor[node.segments[:-1]]), np.diff(node.segments)
    if (np.abs(t.factor) != size.repeat(sizes)).any():
        return False
    structure.norms.append((_Separable(t.variable, size, -t.offset / t.factor, size, slots), sizes))
    return True


def _loss(structure: Structure, node: Node, slots: Ints, layout: Layout) -> bool:
    primitive, argument = node.primitive, node.argument.expanded
    if not (isinstance(primitive, Smooth) and primitive.elementwise):
        return False
    inner = argument if argument.is_affine else _within_pos(primitive, argument)
    if inner is not None:
        structure.losses.append(Loss(node, primitive, inner, inner is not argument, slots))
    return inner is not None


_KINDS = _square, _kink, _norm, _loss


def _separable(t: Selection, size: Floats, slope: Floats, slots: Ints) -> _Separable:
    kept = slice(None) if np.count_nonzero(t.factor) == len(slots) else t.factor != 0
    centre = 0 - t.offset[kept] / t.factor[kept]
    return _Separable(t.variable[kept], size[kept], centre, slope[kept], slots[kept])


def _within_pos(primitive: Primitive, argument: Form) -> Form | None:
    """The affine t for which the argument is max(t, 0), if φ of that is smooth."""
    if primitive.monotonicity is not Monotonicity.IN_MAGNITUDE or len(argument.terms) != 1:
        return None
    ((node, rows),) = argument.terms.items()
    is_plain = not argument.offset.any() and (rows.counts == 1).all() and (rows.val > 0).all()
    if not (is_plain and node.is_max_of_two and node.argument.is_affine):
        return None
    for zero in (0, 1):
        branch = node.argument.take(2 * rows.col + zero)
        if not (branch.offset.any() or any(len(r.col) for r in branch.terms.values())):
            return node.argument.take(2 * rows.col + 1 - zero) * np.asarray(rows.val)
    return None
