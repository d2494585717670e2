"""A convex problem as a list of terms, each a primitive of an affine map and of earlier terms.

Nodes of one kind and one depth are stacked into one term, so that a sum which a loop has built
costs no more than one of arrays. Every nonsmooth term is the largest y·a over a set of slopes y.
That holds for a constraint a ≤ 0 too, whose slopes are all y ≥ 0, or for a matrix all y ⪰ 0.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from nsopt._memory import room_for
from nsopt._typing import Floats, Ints
from nsopt.dc import Layout
from nsopt.dc.graph import (
    ABOVE,
    BELOW,
    Form,
    Node,
    Rows,
    are_equal,
    nodes_of,
    pointers,
    sides_of_term,
)
from nsopt.dc.primitives import Bend, LambdaMax, Max, Monotonicity, Primitive, Semidefinite, Smooth
from nsopt.solvers.core import Polyhedron
from nsopt.solvers.subsolvers._maps import (
    Explicit,
    Map,
    Picks,
    entries_of,
    is_dense,
    map_of,
    stored,
)
from nsopt.solvers.subsolvers.multipliers._system import costs

_PER_TERM = 1e5  # The Python of a step costs as much as so many multiplications, for each term.
_PER_ROW = 30  # Its passes over one row's numbers cost so many.
_BYTES = 40  # An entry of a dense block takes so many bytes, in all its copies.

Place = tuple[Node, int]
"""A node, and the side from which it is bounded."""


class Interval(NamedTuple):
    """max(low a, high a), entry by entry: a hinge, an absolute value or a constraint."""

    low: float
    high: float

    def project(self, v: Floats, segments: Ints) -> Floats:
        return np.minimum(np.maximum(v, self.low), self.high)

    def projection_bend(self, v: Floats, y: Floats, segments: Ints) -> Bend:
        return Bend((v == y).astype(float))

    def evaluate(self, a: Floats, segments: Ints) -> tuple[Floats, None]:
        """A constraint counts as 0 here, whether it holds or not."""
        return (0 * a if self.high == math.inf else np.maximum(self.low * a, self.high * a)), None


INEQUALITY, EQUALITY = Interval(0.0, math.inf), Interval(-math.inf, math.inf)
_SEMIDEFINITE = Semidefinite()


class Kind(Enum):
    KINKED = auto()
    SMOOTH = auto()
    TANGENT = auto()
    """A subtracted term, whose slopes each majorant fixes; or one that only passes a value on."""


@dataclass(eq=False)
class Term:
    """φ of each segment of ``map x + offset``, plus its links to earlier terms' values."""

    kind: Kind
    primitive: Any
    map: Map
    offset: Floats
    links: dict[Term, Explicit]
    segments: Ints
    span: slice
    """Where its values stand among those of all terms."""
    places: list[Place] = field(default_factory=list)
    shift: Floats | float = 0.0
    """This is added to its values."""
    is_read: bool = False
    """Whether a later term has a link to it."""
    gram: tuple[Floats, Floats] | None = None
    """For squares, their latest weights and their Hessian."""

    @cached_property
    def counts(self) -> Ints | None:
        """The segments' sizes, or None if all have one entry."""
        return None if len(self.segments) == len(self.offset) + 1 else np.diff(self.segments)

    @property
    def is_constraint(self) -> bool:
        return self.primitive in (INEQUALITY, EQUALITY, _SEMIDEFINITE)

    @cached_property
    def is_one_sided(self) -> bool:
        """Whether φ increases only from 0 on, below which a smoothed argument may dip."""
        rising = getattr(self.primitive, "monotonicity", None)
        is_nested = bool(self.links) and self.kind is not Kind.TANGENT
        return is_nested and rising is Monotonicity.IN_MAGNITUDE

    def spread(self, values: Floats) -> Floats:
        """Repeat a number for each segment over its entries."""
        return values if self.counts is None else values.repeat(self.counts)

    def summed(self, entries: Floats) -> Floats:
        return entries if self.counts is None else np.add.reduceat(entries, self.segments[:-1])


class _Part(NamedTuple):
    """One node's share of a term."""

    place: Place
    argument: Form
    segments: Ints
    shift: Floats


class Terms:
    """The terms that the `outer` nodes and the constraints need. They are built on first use."""

    def __init__(self, layout: Layout, outer: list[Node], constraints: Form | None) -> None:
        self.layout, self.outer = layout, outer
        self.constraints = [*_in_cones(constraints)] if constraints else []
        self.groups: dict[tuple[Any, ...], list[_Part]] = {}
        self.depths: dict[Place, int] = {}
        self.is_complete = True
        """Whether each primitive has what Newton's method needs."""
        needed = {(node, ABOVE): None for node in outer}
        needed |= {at: None for _, form, _ in self.constraints for at in _read_by(form, ABOVE)}
        nodes = nodes_of([Form.of(node) for node, _ in needed], expanded=True)
        for node in reversed(nodes):
            for side in (ABOVE, BELOW):
                if (node, side) in needed:
                    needed |= dict.fromkeys(_read_by(node.argument.expanded, side))
        for place in ((n, side) for n in nodes for side in (ABOVE, BELOW) if (n, side) in needed):
            self._add(place)

    def _add(self, place: Place) -> None:
        (node, side), argument = place, place[0].argument.expanded
        primitive: Any = node.primitive
        part = _Part(place, argument, node.segments, np.zeros(node.size))
        depth = 1 + max((self.depths[each] for each in _read_by(argument, side)), default=0)
        if side == BELOW or (primitive == Max() and argument.size == node.size):
            kind, primitive = Kind.TANGENT, side
        elif isinstance(primitive, Smooth):
            kind = Kind.SMOOTH
            self.is_complete &= type(primitive).hessian is not Smooth.hessian
        else:
            kind, (primitive, part) = Kind.KINKED, _as_an_interval(primitive, part)
            self.is_complete &= type(primitive).projection_bend is not Primitive.projection_bend
        storage = _storage_of(part.argument.affine_part(), self.layout)
        self.depths[place] = depth
        self.groups.setdefault((depth, kind, primitive, storage), []).append(part)

    def step_cost(self, polyhedron: Polyhedron) -> tuple[float, float]:
        """About what a Newton step costs in the multiplications of a plain loop, and how many
        coefficients the problem has."""
        n, stacks = self.layout.size, [(k, [p.argument for p in v]) for k, v in self.groups.items()]
        stacks += [((0, Kind.KINKED, None, ""), [form]) for _, form, _ in self.constraints]
        rows, entries = float(len(polyhedron.limit)), float(polyhedron.matrix.nnz)
        for (_, kind, primitive, storage), forms in stacks:
            size = sum(form.size for form in forms)
            entries += sum(entries_of(form.affine_part()) for form in forms)
            if kind is Kind.TANGENT:
                continue
            if storage == "picks" and all(form.is_affine for form in forms):
                is_diagonal = isinstance(primitive, Interval) or primitive.elementwise
                rows += 0 if is_diagonal else size / 2
            else:
                rows += size if kind is Kind.SMOOTH else min(size, max(2 * n, size / 5))
        direct, iterative = costs(n, rows, entries)
        if max(entries, min(n, rows) * max(n, rows) * (direct <= iterative)) > room_for(_BYTES):
            return math.inf, entries
        every = sum(form.size for _, forms in stacks for form in forms)
        passes = _PER_TERM * (len(stacks) + 1) + _PER_ROW * every + entries
        return passes + min(direct, iterative), entries + every

    @cached_property
    def terms(self) -> list[Term]:
        """Each comes after those that it reads."""
        terms: list[Term] = []
        first: dict[Place, int] = {}
        for key in sorted(self.groups, key=lambda key: key[0]):
            (_, kind, primitive, _), parts = key, self.groups[key]
            form = Form.stack([p.argument for p in parts]) if parts[1:] else parts[0].argument
            segments = pointers(np.concatenate([np.diff(part.segments) for part in parts]))
            side = parts[0].place[1]
            term = self._term(kind, primitive, form, segments, side, first, terms)
            term.places = [part.place for part in parts]
            term.shift = np.concatenate([part.shift for part in parts])
            starts = term.span.start + pointers(np.array([node.size for node, _ in term.places]))
            first |= zip(term.places, starts.tolist(), strict=False)
        for cone, form, segments in self.constraints:
            self._term(Kind.KINKED, cone, form, segments, ABOVE, first, terms)
        return terms

    def on(self, polyhedron: Polyhedron) -> list[Term]:
        """The terms, and those of the bounds and the linear constraints."""
        return self.terms if polyhedron.is_everything else _with_polyhedron(self.terms, polyhedron)

    def _term(
        self,
        kind: Kind,
        primitive: Any,
        form: Form,
        segments: Ints,
        side: int,
        first: dict[Place, int],
        terms: list[Term],
    ) -> Term:
        start, entries = terms[-1].span.stop if terms else 0, []
        for node, rows in form.terms.items():
            if not node.is_affine:
                starts = [first[node, each] for each in sides_of_term(node, rows, side)]
                columns = rows.col + np.where(rows.val < 0, starts[-1], starts[0])
                entries.append((rows.val, np.arange(form.size).repeat(rows.counts), columns))
        links = {}
        if entries:
            value, row, column = map(np.concatenate, zip(*entries, strict=True))
            for inner in terms:
                if (own := (inner.span.start <= column) & (column < inner.span.stop)).any():
                    places, width = (
                        (row[own], column[own] - inner.span.start),
                        len(inner.segments) - 1,
                    )
                    links[inner] = Explicit(
                        stored(scipy.sparse.csr_array((value[own], places), (form.size, width)))
                    )
                    inner.is_read = True
        linear, offset = map_of(form.affine_part(), self.layout)
        span = slice(start, start + len(segments) - 1)
        terms.append(Term(kind, primitive, linear, offset, links, segments, span))
        return terms[-1]


def terms_of(layout: Layout, outer: list[Node], constraints: Form | None = None) -> Terms | None:
    """The terms, if all of their primitives have a Hessian or the Jacobian of a prox."""
    terms = Terms(layout, outer, constraints and constraints.expanded)
    return terms if terms.is_complete else None


def _in_cones(form: Form) -> Iterator[tuple[Any, Form, Ints]]:
    """The constraints as terms. One that reads λₘₐₓ(T) + c ≤ 0 is T + c I ⪯ 0, in which every
    eigenvalue bears its own penalty."""
    matrices, is_plain = [], np.ones(form.size, dtype=bool)
    for node in [node for node in form.terms if node.primitive == LambdaMax()]:
        rows = form.terms[node]
        rest = Form(form.offset, {n: r for n, r in form.terms.items() if n is not node})
        for i in np.flatnonzero(is_plain & (rows.counts == 1)):
            k, factor = rows.col[rows.ptr[i]], float(rows.val[rows.ptr[i]])
            T = node.argument.take(np.arange(*node.segments[k : k + 2])).expanded * factor
            identity = Rows.from_dense(np.eye(math.isqrt(T.size)).reshape(-1, 1))
            matrices.append((T + rest.take(np.array([i])).mapped(identity)).pruned())
            is_plain[i] = False
    if is_plain.any():
        plain = form.take(np.flatnonzero(is_plain)).pruned() if matrices else form
        yield INEQUALITY, plain, np.arange(plain.size + 1)
    if matrices:
        yield _SEMIDEFINITE, Form.stack(matrices), pointers(np.array([T.size for T in matrices]))


def _with_polyhedron(terms: list[Term], polyhedron: Polyhedron) -> list[Term]:
    """The same terms, and one for the bounds, the inequalities and the equalities."""
    terms, size = list(terms), len(polyhedron.lower)

    def add(primitive: Interval, linear: Map, offset: Floats) -> None:
        start, count = terms[-1].span.stop if terms else 0, len(offset)
        span, segments = slice(start, start + count), np.arange(count + 1)
        terms.extend([Term(Kind.KINKED, primitive, linear, offset, {}, segments, span)][:count])

    matrix, limit, equalities = polyhedron.standard_form
    is_equality, is_single = np.arange(len(limit)) < equalities, np.diff(matrix.indptr) == 1
    for primitive, wanted in (EQUALITY, is_equality), (INEQUALITY, ~is_equality):
        entry = matrix.indptr[:-1][wanted & is_single]
        picks = Picks(matrix.indices[entry].astype(np.int64), matrix.data[entry], size)
        add(primitive, picks, -limit[wanted & is_single])
        if len(index := np.flatnonzero(wanted & ~is_single)):
            rows = matrix[index]
            add(primitive, Explicit(stored(rows)), -limit[index])
    return terms


def _storage_of(form: Form, layout: Layout) -> str:
    """Forms are stacked only with others of the same storage."""
    if layout.selection(form) is not None:
        return "picks"
    return "dense" if is_dense(entries_of(form), form.size, layout.size) else "sparse"


def _read_by(form: Form, side: int) -> list[Place]:
    terms = ((node, rows) for node, rows in form.terms.items() if not node.is_affine)
    return [(node, each) for node, rows in terms for each in sides_of_term(node, rows, side)]


def _as_an_interval(primitive: Primitive, part: _Part) -> tuple[Any, _Part]:
    """max(a, −a) and max(a, c), for a constant c, need one row in place of two."""
    if primitive != Max() or (np.diff(part.segments) != 2).any():
        return primitive, part
    branches = [part.argument.take(part.segments[:-1] + k) for k in (0, 1)]
    single = part._replace(segments=np.arange(len(part.segments)))
    for constant, other in branches, branches[::-1]:
        if not any(len(rows.col) for rows in constant.terms.values()):
            argument = Form(other.offset - constant.offset, other.terms)
            return Interval(0.0, 1.0), single._replace(argument=argument, shift=constant.offset)
    if part.argument.is_affine and are_equal(branches[0], branches[1] * -1.0):
        return Interval(-1.0, 1.0), single._replace(argument=branches[0])
    return primitive, part
