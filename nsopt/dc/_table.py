"""Table: a large matrix of a column plus a row, which is spelled out only if it must be."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from nsopt.dc._expression import Expression, broadcast, shortened, stretched
from nsopt.dc._layout import Layout
from nsopt.dc.graph import Form, Pairs, Sides
from nsopt.dc.primitives import PairHinge

_DENSE = 0.25  # From this share of filled entries, a dense product is the quicker.


class Table(Expression):
    """It holds `Pairs`, and gets a form only for an operation that those do not have."""

    _pairs: Pairs
    _spelled_out: Form
    _pending: tuple[Callable[[], Form], Sequence[Expression]] | None
    """How to spell it out, and the terms whose forms that reads. It is None once that is done."""

    def __init__(
        self, pairs: Pairs, spell_out: Callable[[], Form], terms: Sequence[Expression], text: str
    ) -> None:
        self._pairs, self._pending, self._text = pairs, (spell_out, terms), shortened(text)
        self.shape, self.size, self.ndim = pairs.shape, math.prod(pairs.shape), 2

    def __reduce__(self) -> tuple[Any, ...]:
        return Expression, (self._form, self.shape, self._text)

    @property
    def _form(self) -> Form:  # type: ignore[override]
        """The tables below go first, without recursion, since a loop may have built thousands."""
        stack = [self]
        while stack:
            if (pending := stack[-1]._pending) is None:
                stack.pop()
            elif below := [t for t in pending[1] if isinstance(t, Table) and t._pending]:
                stack += below
            else:
                stack[-1]._spelled_out, stack[-1]._pending = pending[0](), None
        return self._spelled_out

    def _scaled(self, factor: float, text: str) -> Expression:
        return Table(self._pairs.times(factor), lambda: self._form * factor, [self], text)

    def _named(self, text: str) -> Expression:
        return Table(self._pairs, lambda: self._form, [self], text)


def pairs_of(terms: Sequence[Expression]) -> list[Pairs] | None:
    """The terms as `Pairs` of one shape, if each is a table, or an affine column, row or scalar."""
    shapes = [(1, 1, *term.shape)[-2:] for term in terms]
    m, n = map(max, zip(*shapes, strict=True))
    found = []
    for term, shape in zip(terms, shapes, strict=True):
        if term._pairs is not None and shape == (m, n):
            found.append(term._pairs)
        elif term.ndim > 2 or shape not in ((m, 1), (1, n), (1, 1)) or not term._form.is_affine:
            return None
        elif shape[1] == 1:
            found.append(Pairs(Sides(stretched(term, (m, 1)), Form(np.zeros(n)))))
        else:
            found.append(Pairs(Sides(Form(np.zeros(m)), term._form)))
    return found


def table_of_a_sum(a: Expression, b: Expression, text: str) -> Table | None:
    """a + b, if one of them is a table already, or if they make enough pairs."""
    if (found := pairs_of([a, b])) is None:
        return None
    pairs = found[0].plus(found[1])
    if a._pairs is None and b._pairs is None and not pairs.are_many:
        return None
    return Table(pairs, lambda: Form.added(*broadcast([a, b])[0]), [a, b], text)


def mean_of_pairs(pairs: Pairs, text: str) -> Form:
    """The mean of the table, from its sides alone."""
    (m, n), affine = pairs.shape, _balanced(pairs.affine)
    parts = [affine.product(np.repeat([[1 / m, 1 / n]], [m, n], axis=1), 1)]
    for weight, sides in pairs.hinges:
        hinge = _balanced(sides).apply(PairHinge(float(m)), np.array([0, m + n]), text=text)
        parts.append(hinge * weight)
    return Form.total(parts)


def _balanced(sides: Sides) -> Form:
    """u − c and v + c, end to end, which make the same table.

    What all pairs share, such as an intercept, so cancels exactly. Otherwise rounding would leave
    it a slope, which a solver could follow for ever. Each coefficient of c is the one nearest 0 in
    the range of u's, so that no outlier's rounding error reaches the other entries.
    """
    if not (both := Form.stack(sides)).terms:
        return both
    layout, m = Layout.of([both]), sides.u.size
    sign = np.repeat([1.0, -1.0], [m, sides.v.size])
    matrix, offset = layout.affine_map(both)
    first = matrix[:m]
    shared = np.clip(0, first.min(axis=0).toarray(), first.max(axis=0).toarray()).reshape(1, -1)
    matrix = matrix - scipy.sparse.csr_array(sign[:, None]) @ scipy.sparse.csr_array(shared)
    is_dense = matrix.nnz >= _DENSE * both.size * layout.size
    linear = layout.form.product(matrix.toarray() if is_dense else matrix, 1)
    return linear + Form(offset - sign * np.clip(0, offset[:m].min(), offset[:m].max()))
