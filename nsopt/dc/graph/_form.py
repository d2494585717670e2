"""The graph behind an expression: flat affine forms of nodes, and nodes of forms.

Affine maps are folded as they are applied, so a form is always one sparse matrix for each node
that it reads, plus an offset. A map whose folded matrix would be far larger than its arrays is a
node instead: a product with a dense matrix, or a sum that is broadcast. Shapes and operators belong
to `Expression`, one layer up.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, reduce
from typing import Any, ClassVar

import numpy as np
import scipy.sparse

from nsopt._memory import check_room
from nsopt._rounding import ROUNDING
from nsopt._typing import Bools, Floats, Ints, Matrix
from nsopt.dc.graph._cancelling import cancelling
from nsopt.dc.graph._rows import ENTRY_BYTES, Rows
from nsopt.dc.graph._snapshot import snapshot
from nsopt.dc.graph._terms import Terms, is_read_over_and_over, plus, times, total
from nsopt.dc.graph._walk import bottom_up
from nsopt.dc.primitives import (
    Curvature,
    Limited,
    Max,
    Monotonicity,
    Primitive,
    Sign,
    Tilted,
    check_registered,
)

Interval = tuple[Floats, Floats]

_SMALL_MATRIX = 16  # A dense matrix of up to so many entries is folded like a sparse one.
_SMALL_PRODUCT = 2000  # Beyond so many coefficients, SciPy's product repays its checks.
_SMALL_BROADCAST = 10_000  # A broadcast may always repeat so many coefficients.
_FOLDING_GROWTH = 4  # Folding a map may multiply the memory that it takes by this much.


class NotDCError(ValueError):
    """The calculus cannot prove that a term is a difference of convex functions."""


@dataclass(eq=False)
class Form:
    """The vector ``offset + Σ rows @ node``."""

    offset: Floats
    terms: Terms = field(default_factory=dict)

    @classmethod
    def of(cls, node: Node) -> Form:
        return cls(np.zeros(node.size), {node: Rows.identity(node.size)})

    @classmethod
    def stack(cls, forms: Sequence[Form]) -> Form:
        offset = np.concatenate([form.offset for form in forms])
        pieces: dict[Node, list[tuple[int, Rows]]] = {}
        start = 0
        for form in forms:
            for node, rows in form.terms.items():
                pieces.setdefault(node, []).append((start, rows))
            start += form.size
        terms = {}
        for node, placed in pieces.items():
            ptr = np.zeros(len(offset) + 1, dtype=np.int64)
            ends = [*(start for start, _ in placed[1:]), len(offset)]
            for (start, rows), end in zip(placed, ends, strict=True):
                stop = start + len(rows.ptr)
                ptr[start:stop] = rows.ptr + ptr[start]
                ptr[stop : end + 1] = ptr[stop - 1]
            _, cols, vals = zip(*(rows for _, rows in placed), strict=True)
            terms[node] = Rows(ptr, np.concatenate(cols), np.concatenate(vals))
        return cls(offset, terms)

    @classmethod
    def total(cls, forms: Sequence[Form]) -> Form:
        """The sum of one or more forms of one size."""
        offset = reduce(np.add, (form.offset for form in forms))
        return cls(offset, total(form.terms for form in forms))

    @property
    def size(self) -> int:
        return len(self.offset)

    @cached_property
    def nodes(self) -> list[Node]:
        """All that it depends on, each after those that it reads. Nobody may change the list."""
        return _bottom_up([self], lambda node: node.operand.terms)

    def __getstate__(self) -> tuple[Any, ...]:
        """The nodes go first, from the bottom up, so that pickling a deep graph never recurses."""
        return all_nodes_of([self]), self.offset, dict(self.terms)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, self.offset, self.terms = state

    def __add__(self, other: Form) -> Form:
        return Form(self.offset + other.offset, plus(self.terms, other.terms))

    def __mul__(self, factor: float | Floats) -> Form:
        return Form(self.offset * factor, times(self.terms, factor))

    def __sub__(self, other: Form) -> Form:
        return self + other * -1.0

    def take(self, index: Ints) -> Form:
        terms = {node: rows.take(index) for node, rows in self.terms.items()}
        return Form(self.offset[index], terms)

    def repeated(self, index: Ints) -> Form:
        """As `take`, for a broadcast. A long sum is worked out once, and not for each copy."""
        copies, terms = len(index) / max(self.size, 1), {}
        for node, rows in self.terms.items():
            count = len(rows.col)
            is_long = count > _FOLDING_GROWTH * self.size and count * copies > _SMALL_BROADCAST
            # One node for added and subtracted terms would hide from the calculus which is which.
            if is_long and (node.is_affine or not rows.val.min() < 0 < rows.val.max()):
                [(relay, own)] = Form(np.zeros(self.size), {node: rows}).shared().terms.items()
                relay.is_relay, terms[relay] = True, own.where(rows.counts > 0)
            else:
                terms[node] = rows
        return Form(self.offset, terms).take(index)

    def summed(self, segments: Ints) -> Form:
        """Add up each run of entries. A run may be empty."""
        terms = {node: rows.summed(segments, node.size) for node, rows in self.terms.items()}
        return Form(Rows(segments, segments, self.offset).row_sums(self.offset), terms)

    def mapped(self, matrix: Rows) -> Form:
        """Multiply by a sparse matrix from the left."""
        terms = {}
        for node, rows in self.terms.items():
            if rows.is_diagonal:
                terms[node] = matrix._replace(val=matrix.val * rows.val[matrix.col])
            elif matrix.counts.max(initial=0) <= 1:
                taken = rows.take(matrix.col).scaled(matrix.val)
                terms[node] = taken._replace(ptr=taken.ptr[matrix.ptr])
            elif rows.counts[matrix.col].sum() <= _SMALL_PRODUCT:
                terms[node] = rows.take(matrix.col).scaled(matrix.val).summed(matrix.ptr, node.size)
            else:
                product = matrix.to_scipy(self.size) @ rows.to_scipy(node.size)
                terms[node] = Rows.from_scipy(product)
        return Form(
            matrix.dot(self.offset) if self.offset.any() else np.zeros(len(matrix.ptr) - 1), terms
        )

    def product(self, matrix: Matrix, columns: int) -> Form:
        """``matrix @ self``, with this form read as a row-major matrix of so many columns."""
        if matrix.shape[1] * columns != self.size:
            raise ValueError(f"a matrix of shape {matrix.shape} does not fit {self.size} entries")
        if not self.terms:
            return Form(np.ravel(matrix @ self.offset.reshape(matrix.shape[1], columns)))
        if isinstance(matrix, np.ndarray) and matrix.size > _SMALL_MATRIX and self.is_affine:
            if self._is_recurrence(matrix, columns):
                return self.folded_product(matrix, columns)
            return self._times_dense(snapshot(matrix), columns)
        if columns > 1:
            check_room("an expression's matrix", matrix.size * columns, ENTRY_BYTES)
            matrix = scipy.sparse.kron(matrix, scipy.sparse.eye_array(columns))
        return self.mapped(Rows.from_scipy(scipy.sparse.csr_array(matrix)))

    def _times_dense(self, matrix: Floats, columns: int) -> Form:
        is_bounded = any(node.is_bounded or node.least > -math.inf for node in self.terms)
        return Form.of(Node(len(matrix) * columns, self, matrix=matrix, is_bounded=is_bounded))

    def _is_recurrence(self, matrix: Floats, columns: int) -> bool:
        """Whether products pile up, as in x + A @ x repeated, so that each would read all the
        earlier ones; and whether their folded coefficients take no more room than they do."""
        products = sum(node.matrix is not None for node in self.terms)
        entries = len(matrix) * columns * sum(node.size for node in self.terms)
        room = max(matrix.size, sum(len(rows.col) for rows in self.terms.values()))
        return products >= 2 and entries <= _FOLDING_GROWTH * room * columns**2

    def folded_product(self, matrix: Floats, columns: int) -> Form:
        """The `product` with a dense matrix as coefficients, and not as a node."""
        terms = {}
        for node, rows in self.terms.items():
            product = matrix @ rows.to_dense(node.size).reshape(matrix.shape[1], -1)
            terms[node] = Rows.from_dense(product.reshape(-1, node.size))
        return Form(np.ravel(matrix @ self.offset.reshape(-1, columns)), terms)

    def apply(
        self,
        primitive: Primitive,
        segments: Ints,
        least: float = -math.inf,
        *,
        expansion: Form | None = None,
        text: str = "",
        needs_a_sign: bool = False,
    ) -> Form:
        """Apply a primitive to each segment. The other arguments are those of a `Node`."""
        check_registered(primitive)
        if not self.size:
            return Form(np.empty(0))
        counts = segments[1:] - segments[:-1]
        fits = segments[0] == 0 and segments[-1] == self.size and not np.count_nonzero(counts <= 0)
        if not fits or (primitive.elementwise and len(counts) != self.size):
            raise ValueError(f"the segments of {primitive} do not fit its {self.size} arguments")
        if not self.terms:
            return Form(primitive.evaluate(self.offset, segments)[0])
        least = max(least, 0.0) if primitive.sign is Sign.NONNEGATIVE else least
        node = Node(len(counts), self.unmarked, segments, primitive, least=least, text=text)
        node.may_round = any(each.may_round for each in self.terms)
        node.needs_a_sign = needs_a_sign
        node.awaits_signs = needs_a_sign or self.awaits_signs
        node.marked = None if node.argument is self else self
        if needs_a_sign and primitive.curvature is Curvature.SADDLE:
            node.not_convex = np.ones(node.size, dtype=bool)
        elif expansion is None and not self.is_affine:
            expansion = self._composed(primitive, segments)
            node.not_convex = np.logical_or.reduceat(self.not_convex, segments[:-1])
        node.expansion = expansion and expansion.outline
        node.may_round |= expansion is not None
        return Form.of(node)

    def _composed(self, primitive: Primitive, segments: Ints) -> Form | None:
        """The calculus needs φ to increase on an argument that is not affine. If it does not, this
        is its expansion into one that does."""
        if primitive.monotonicity is Monotonicity.NONE:
            if primitive.steepest == math.inf:
                raise NotDCError(f"{primitive} is not monotone, so it needs an affine argument")
            tilted = self.apply(Tilted(inner=primitive), segments) * 2.0
            return (tilted - self.summed(segments)) * primitive.steepest
        if primitive.monotonicity is Monotonicity.IN_MAGNITUDE and not self.is_nonnegative:
            raise NotDCError(f"{primitive} needs an argument that is affine or nonnegative")
        return None

    def at_least(self, least: float) -> Form:
        """The same form, marked with a lower bound that intervals would miss."""
        if self.is_affine:
            return self
        form, segments = self.unmarked, np.arange(self.size + 1)
        mark = Node(self.size, form, segments, Max(), least=least, is_mark=True)
        mark.expansion, mark.may_round = form.outline, True
        mark.awaits_signs = form.awaits_signs
        return Form.of(mark)

    def shared(self) -> Form:
        """The same values and curvature from one node, which later forms can read at no cost."""
        if self.is_affine:
            return self._times_dense(np.ones((1, 1)), self.size)
        sign = np.where(self.not_convex, -1.0, 1.0)
        return (self * sign).apply(Max(), np.arange(self.size + 1)) * sign

    def added(self, other: Form) -> Form:
        """The sum, kept short if it is the state of a recurrence such as h = h + φ(h).

        Each step adds a term to that state, and would otherwise read all the earlier ones.
        """
        form = self + other
        return form.shared() if is_read_over_and_over(form.terms) else form

    @property
    def cancelled(self) -> Form:
        """With a linear node folded if a term behind it may cancel another."""
        return (any(node.is_linear for node in self.terms) and self._cancelled) or self

    @cached_property
    def _cancelled(self) -> Form | None:
        folded = {node: node.spelled_out for node in cancelling(self.terms)}
        return self.substituted(folded).cancelled if folded else None

    @property
    def unmarked(self) -> Form:
        """Without the marks of `at_least`, which no tape needs to run."""
        for node in self.terms:
            if node.is_mark or node.is_linear:
                form = self.cancelled
                return form._unmarked if any(each.is_mark for each in form.terms) else form
        return self

    @cached_property
    def _unmarked(self) -> Form:
        return self.substituted({n: n.argument for n in self.terms if n.is_mark}).cancelled

    @property
    def outline(self) -> Form:
        """With each node that has an expansion replaced by it. Large products stay arrays."""
        for node in self.terms:
            if node.expansion or node.is_linear:
                form = self.cancelled
                return form._outline if any(each.expansion for each in form.terms) else form
        return self

    @cached_property
    def _outline(self) -> Form:
        return self.substituted({n: n.expansion for n in self.terms if n.expansion}).outline

    @property
    def expanded(self) -> Form:
        """The outline with its large products spelled out too, for a split or a majorant."""
        for node in self.terms:
            if node.expansion or node.is_array or node.is_linear:
                form = self.outline
                return form._expanded if any(each.is_array for each in form.terms) else form
        return self

    @cached_property
    def _expanded(self) -> Form:
        form = self
        while products := {node: node.spelled_out for node in form.terms if node.is_array}:
            form = form.substituted(products).outline
        return form

    @property
    def primitives(self) -> set[Primitive | None]:
        """The primitives of the terms that it adds up. None stands for an affine term."""
        linear = nodes_of([self], done=lambda node: not node.is_linear)
        forms = [self, *(node.operand for node in linear)]
        return {node.primitive for form in forms for node in form.terms if not node.is_linear}

    @property
    def folded(self) -> Form:
        """The same form, which reads the nodes of its `primitives` directly."""
        form = self
        while linear := {node: node.spelled_out for node in form.terms if node.is_linear}:
            form = form.substituted(linear)
        return form

    def substituted(self, forms: Mapping[Node, Form]) -> Form:
        """With these forms in place of the nodes that it reads directly."""
        if not any(node in forms for node in self.terms):
            return self
        kept = Form(self.offset, {n: rows for n, rows in self.terms.items() if n not in forms})
        replaced = (forms[node].mapped(rows) for node, rows in self.terms.items() if node in forms)
        return Form.total([kept, *replaced])

    def pruned(self, *, zeros: bool = False) -> Form:
        """Without the terms that have no coefficients. With `zeros`, those of 0 go first."""
        terms = ((n, r.where(r.val != 0) if zeros else r) for n, r in self.terms.items())
        return Form(self.offset, {node: rows for node, rows in terms if len(rows.col)})

    def affine_part(self) -> Form:
        """The offset, and the terms in variables and in their products."""
        terms = {node: rows for node, rows in self.terms.items() if node.is_affine}
        return Form(self.offset, terms)

    def evaluate(self, values: Mapping[Node, Floats]) -> Floats:
        return sum((rows.dot(values[node]) for node, rows in self.terms.items()), self.offset + 0)

    @property
    def is_affine(self) -> bool:
        return all(node.is_affine for node in self.terms)

    @property
    def awaits_signs(self) -> bool:
        return any(node.awaits_signs for node in self.terms)

    @cached_property
    def not_convex(self) -> Bools:
        """The entries that cannot be proved convex."""
        found = np.zeros(self.size, dtype=bool)
        for node, rows in self.outline.terms.items():
            if not node.is_affine:
                bad = rows.val < 0
                if node.not_concave is not None:
                    bad &= node.not_concave[rows.col]
                if node.not_convex is not None:
                    bad |= (rows.val > 0) & node.not_convex[rows.col]
                if np.count_nonzero(bad):
                    found |= rows.row_sums(bad.astype(float)) > 0
        return found

    @cached_property
    def is_convex(self) -> bool:
        return not np.count_nonzero(self.not_convex)

    @property
    def is_nonnegative(self) -> bool:
        signs = (node.least >= 0 and (rows.val >= 0).all() for node, rows in self.terms.items())
        if (self.offset >= 0).all() and all(signs):
            return True  # This spares the intervals of all the nodes below.
        return bool((self.interval()[0] >= -ROUNDING * np.abs(self.offset)).all())

    def interval(self, known: Mapping[Node, Interval] | None = None) -> Interval:
        """Bounds on each entry, from `known` bounds on the nodes or for all values of x."""
        form = self.cancelled if known is None else self
        lower, upper = form.offset.copy(), form.offset.copy()
        for node, rows in form.terms.items():
            ends = node.interval if known is None else known[node]
            low, high = (np.where(rows.val == 0, 0, end[rows.col]) for end in ends)
            lower += rows.row_sums(rows.val * np.where(rows.val > 0, low, high))
            upper += rows.row_sums(rows.val * np.where(rows.val > 0, high, low))
        return lower, upper


@dataclass(eq=False)
class Node:
    """A variable, a product with a dense matrix, or a primitive of a form's segments."""

    size: int
    argument: Form = field(default_factory=lambda: Form(np.empty(0)))
    segments: Ints = field(default_factory=lambda: np.zeros(1, dtype=np.int64))
    primitive: Primitive | None = None
    matrix: Matrix = None
    variable: Any = None
    least: float = -math.inf
    """A lower bound that intervals alone would miss, such as 0 for max(t, −t)."""
    not_convex: Bools | None = None
    """The entries that cannot be proved convex, if there may be any."""
    not_concave: Bools | None = None
    """The entries that cannot be proved concave, if there may be others."""
    expansion: Form | None = None
    """The same values from primitives that the calculus can compose. Splits and majorants read
    that, and values come from the node itself, in which nothing cancels."""
    is_bounded: bool = False
    """Whether it is a product that reads a bounded variable, so that it may have bounds too."""
    is_mark: bool = False
    """Whether it only passes its argument on, with the bound `least`."""
    is_relay: bool = False
    """Whether it only passes its argument on, so that a broadcast need not repeat a long sum."""
    is_clip: bool = False
    """Whether it is max(0, t) of a t that only rounding can take below 0."""
    marked: Form | None = None
    """The argument as it was given, if that had marks."""
    may_round: bool = False
    """Whether it, or a node below it, has bounds that hold only in exact arithmetic."""
    needs_a_sign: bool = False
    """Whether it is DC only if a problem's constraints keep its argument on one side."""
    awaits_signs: bool = False
    """Whether it, or a node below it, needed a sign when it was built."""
    text: str = ""
    """The term as the user wrote it, if a message may have to name it."""

    is_array: ClassVar[bool] = False
    """Whether it is a `MatrixProduct`, whose `argument` is far larger than its `operand`."""

    def __getstate__(self) -> dict[str, Any]:
        """Its forms go as plain tuples, since a `Form` would list all the nodes below it again."""
        state = {each.name: getattr(self, each.name) for each in fields(self)}
        return state | {name: (form.offset, dict(form.terms)) for name, form in self.forms.items()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({k: Form(*v) if isinstance(v, tuple) else v for k, v in state.items()})

    @property
    def forms(self) -> dict[str, Form]:
        """The forms that it holds, by the names of their fields."""
        held = {"argument": self.argument, "expansion": self.expansion, "marked": self.marked}
        return {name: form for name, form in held.items() if form is not None}

    def with_forms(self, forms: Mapping[str, Any]) -> Node:
        """A copy that holds these forms, and has the curvature that follows from them."""
        copy = replace(self, **forms)
        if copy.expansion is not None:
            copy.expansion = copy.expansion.outline
        if copy.not_convex is not None:
            copy.not_convex = np.logical_or.reduceat(copy.argument.not_convex, copy.segments[:-1])
        return copy

    @property
    def operand(self) -> Form:
        """The form from which `of_operand` gives its values, in memory of the arrays' size."""
        return self.argument

    @property
    def is_affine(self) -> bool:
        return self.primitive is None

    @property
    def is_linear(self) -> bool:
        """Whether it is only a linear map that was too large to fold, and tells nothing more."""
        return self.is_relay and self.least == -math.inf

    @property
    def is_max_of_two(self) -> bool:
        """Whether each entry is the larger of two pieces, as in |t| and t₊."""
        return self.primitive == Max() and not np.count_nonzero(np.diff(self.segments) != 2)

    @property
    def gains(self) -> tuple[float, float]:
        """The least and the largest factor by which a linear node multiplies its operand."""
        return 1.0, 1.0

    @property
    def spelled_out(self) -> Form:
        """Of a linear node or an array: the same values, from one term for each multiplication."""
        return self.argument

    @property
    def is_increasing(self) -> bool:
        """Whether a bound on it needs its operand from the same side only, as in an outline."""
        return True

    @property
    def has_loose_split(self) -> bool:
        """Whether its two convex parts may both curve far more than it does."""
        is_steep = self.primitive is not None and self.primitive.steepest == math.inf
        return is_steep and not self.is_convex

    @property
    def is_convex(self) -> bool:
        return self.not_convex is None or not self.not_convex.any()

    @property
    def domain_end(self) -> float:
        return math.inf if self.primitive is None else self.primitive.domain_end

    @cached_property
    def is_restricted(self) -> bool:
        """Whether some x may take its argument to the end of its domain."""
        return self.may_reach_the_end()

    def may_reach_the_end(self, known: Mapping[Node, Interval] | None = None) -> bool:
        """The same within `known` bounds on the nodes. It is only for a node that has a domain."""
        assert self.primitive is not None
        if self.primitive.limited is Limited.EIGENVALUES:
            return True
        upper = self.argument_interval(known)[1][self.segments[1:] - 1]
        return bool((upper >= self.domain_end).any())

    @cached_property
    def interval(self) -> Interval:
        """Bounds that hold for all values of the variables."""
        if self.primitive is None and not self.is_bounded:
            return np.full(self.size, self.least), np.full(self.size, np.inf)
        for node in nodes_of([self.operand], done=lambda node: "interval" in vars(node)):
            node.interval  # noqa: B018  (from the bottom up, so that a deep graph does not recurse)
        return self.bounds()

    def bounds(self, known: Mapping[Node, Interval] | None = None) -> Interval:
        """Bounds on this node, from `known` bounds on those that it reads, or for all x."""
        return self.image(*self.argument_interval(known))

    def argument_interval(self, known: Mapping[Node, Interval] | None = None) -> Interval:
        """Bounds on the argument, as in `Form.interval`."""
        lower, upper = self.argument.interval(known)
        if self.marked is None:
            return lower, upper
        low, high = self.marked.interval()
        return np.maximum(lower, low), np.minimum(upper, high)

    def image(self, lower: Floats, upper: Floats) -> Interval:
        """Bounds on this node, from bounds on its argument."""
        if self.primitive is None:
            return -self._highest_product(-upper, -lower), self._highest_product(lower, upper)
        lower, upper = self.primitive.image(lower, upper, self.segments)
        return np.maximum(lower, self.least), upper

    def _highest_product(self, lower: Floats, upper: Floats) -> Floats:
        highest = np.zeros(self.size)
        for sign, end in ((1, upper), (-1, -lower)):
            part, end = np.maximum(sign * self.matrix, 0), end.reshape(self.matrix.shape[1], -1)
            endless = ~np.isfinite(end)
            finite = part @ np.where(endless, 0, end)
            highest += np.where(part @ endless > 0, np.inf, finite).ravel()
        return highest

    def evaluate(self, argument: Floats) -> Floats:
        if self.primitive is None:
            return np.ravel(self.matrix @ argument.reshape(self.matrix.shape[1], -1))
        return self.primitive.evaluate(argument, self.segments)[0]

    def of_operand(self, operand: Floats) -> Floats:
        return self.evaluate(operand)


def nodes_of(
    forms: Iterable[Form], done: Callable[[Node], bool] | None = None, *, expanded: bool = False
) -> list[Node]:
    """Every node that the forms depend on, each after those that it reads. The search does not
    enter nodes that are `done`. With `expanded`, expansions take the place of their nodes."""
    if expanded:
        return _bottom_up((f.expanded for f in forms), lambda n: n.argument.expanded.terms, done)
    return _bottom_up(forms, lambda node: node.operand.terms, done)


def outline_nodes_of(forms: Iterable[Form]) -> list[Node]:
    """The same with expansions in the place of their nodes, but with large products as arrays."""
    return _bottom_up((form.outline for form in forms), lambda node: node.operand.outline.terms)


def all_nodes_of(forms: Iterable[Form]) -> list[Node]:
    """The nodes that the forms depend on, with those of expansions and marks as well."""
    return _bottom_up(forms, lambda node: (n for form in node.forms.values() for n in form.terms))


def _bottom_up(
    forms: Iterable[Form],
    children: Callable[[Node], Iterable[Node]],
    done: Callable[[Node], bool] | None = None,
) -> list[Node]:
    return bottom_up([node for form in forms for node in form.terms], children, done)
