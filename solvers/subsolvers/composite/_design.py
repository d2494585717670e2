"""The design matrix A of the losses' arguments A x + b, which is never copied if it is dense."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse

from nsopt._typing import Floats, Ints, Matrix
from nsopt.dc import Layout
from nsopt.dc.graph import Form, Node, Rows

_FEW_COLUMNS = 8  # So many columns beside a dense matrix, such as intercepts, are kept dense too.
_SMALL = 20_000  # Up to so many entries, a dense array is quicker than a sparse one.


class Selection(NamedTuple):
    """The map whose entry i is ``factor[i] * x[variable[i]] + offset[i]``."""

    variable: Ints
    factor: Floats
    offset: Floats


def as_selection(form: Form, layout: Layout) -> Selection | None:
    """The form, if each entry reads at most one variable. The factor is 0 if it reads none."""
    variable, factor = np.zeros(form.size, dtype=np.int64), np.zeros(form.size)
    for node, rows in form.terms.items():
        if node.variable is None:
            return None
        filled = rows.counts > 0
        if np.count_nonzero(filled) < len(rows.col) or np.count_nonzero(factor[filled]):
            return None
        variable[filled], factor[filled] = rows.col + layout.span(node.variable).start, rows.val
    return Selection(variable, factor, form.offset)


class Design(ABC):
    offset: Floats
    entries: int
    """The numbers that a pass over it reads."""

    @abstractmethod
    def times(self, x: Floats) -> Floats:
        """A x."""

    @abstractmethod
    def transposed(self, v: Floats) -> Floats:
        """Aᵀ v."""

    @abstractmethod
    def columns(self, variables: Ints) -> Matrix:
        """Those columns, as a new dense array or a new CSC array."""

    @abstractmethod
    def squares(self) -> Floats:
        """The squared length of each column."""

    @cached_property
    def lengths(self) -> Floats:
        return np.sqrt(self.squares())


class Explicit(Design):
    def __init__(self, matrix: Matrix, offset: Floats) -> None:
        self._matrix, self.offset = matrix, offset
        self._transpose, self.entries = matrix.T, matrix.size

    def times(self, x: Floats) -> Floats:
        return np.asarray(self._matrix @ x)

    def transposed(self, v: Floats) -> Floats:
        return np.asarray(self._transpose @ v)

    def columns(self, variables: Ints) -> Matrix:
        return self._matrix[:, variables]

    def squares(self) -> Floats:
        return column_squares(self._matrix)


class _Scaled(Design):
    """diag(scale) · M · (a selection of x), plus a few columns for other variables."""

    def __init__(
        self, matrix: Floats, scale: Floats, inner: Selection, rest: Form, layout: Layout
    ) -> None:
        self._matrix, self._scale, self._inner, self._size = matrix, scale, inner, layout.size
        spans = [layout.span(node.variable) for node in rest.terms]
        self._others = np.array([j for s in spans for j in range(s.start, s.stop)], dtype=np.int64)
        parts = [rows.to_dense(node.size) for node, rows in rest.terms.items()]
        self._rest = np.concatenate([np.empty((len(scale), 0)), *parts], axis=1)
        self._is_plain = not (np.count_nonzero(scale != 1) or np.count_nonzero(inner.factor != 1))
        self._place = np.full(layout.size, -1)
        self._place[inner.variable] = np.arange(len(inner.variable))
        shift = scale * (matrix @ inner.offset) if np.count_nonzero(inner.offset) else 0.0
        self.offset, self.entries = rest.offset + shift, matrix.size

    def times(self, x: Floats) -> Floats:
        if not np.count_nonzero(x):
            return np.zeros(len(self.offset))
        product = self._matrix @ (self._inner.factor * x[self._inner.variable])
        return np.asarray(self._scale * product + self._rest @ x[self._others])

    def transposed(self, v: Floats) -> Floats:
        return self._spread(self._inner.factor * ((self._scale * v) @ self._matrix), v @ self._rest)

    def columns(self, variables: Ints) -> Matrix:
        place = self._place[variables]
        part = self._matrix.take(place, axis=1, mode="wrap")
        if not self._is_plain:
            part *= self._inner.factor[place]
            part *= self._scale[:, None]
        for k in (place < 0).nonzero()[0]:
            part[:, k] = self._rest @ (self._others == variables[k])
        return part

    def squares(self) -> Floats:
        weight = self._scale**2
        if np.count_nonzero(weight != weight[0]):
            own = np.einsum("i,ij,ij->j", weight, self._matrix, self._matrix)
        else:
            own = weight[0] * column_squares(self._matrix)
        return self._spread(self._inner.factor**2 * own, np.add.reduce(self._rest**2))

    def _spread(self, own: Floats, others: Floats) -> Floats:
        out = np.zeros(self._size)
        out[self._inner.variable], out[self._others] = own, others
        return out


class Stacked(Design):
    def __init__(self, parts: list[Design]) -> None:
        self._parts, self.offset = parts, np.concatenate([part.offset for part in parts])
        self._cuts = np.cumsum([len(part.offset) for part in parts[:-1]])
        self.entries = sum(part.entries for part in parts)

    def times(self, x: Floats) -> Floats:
        return np.concatenate([part.times(x) for part in self._parts])

    def transposed(self, v: Floats) -> Floats:
        pairs = zip(self._parts, np.split(v, self._cuts), strict=True)
        return np.asarray(sum(part.transposed(piece) for part, piece in pairs))

    def columns(self, variables: Ints) -> Matrix:
        blocks = [part.columns(variables) for part in self._parts]
        if all(isinstance(block, np.ndarray) for block in blocks):
            return np.vstack(blocks)
        return scipy.sparse.vstack([*map(scipy.sparse.csc_array, blocks)], format="csc")

    def squares(self) -> Floats:
        return np.asarray(sum(part.squares() for part in self._parts))


def column_squares(matrix: Matrix) -> Floats:
    """The squared length of each column of a dense array, or of a CSC array."""
    if isinstance(matrix, np.ndarray):
        return np.asarray(np.einsum("ij,ij->j", matrix, matrix))
    filled, squares = np.diff(matrix.indptr) > 0, np.zeros(matrix.shape[1])
    squares[filled] = np.add.reduceat(matrix.data**2, matrix.indptr[:-1][filled])
    return squares


def design_of(forms: list[Form], layout: Layout) -> Design:
    """The design of some affine forms, one below the other."""
    parts = [_design_of(form, layout) for form in forms]
    return parts[0] if len(parts) == 1 else Stacked(parts)


def _design_of(form: Form, layout: Layout) -> Design:
    products = [node for node in form.terms if node.matrix is not None]
    if len(products) == 1 and (scaled := _as_scaled(form, products[0], layout)):
        return scaled
    matrix, offset = layout.affine_map(form)
    is_small = form.size * layout.size <= _SMALL
    return Explicit(matrix.toarray() if is_small else matrix.tocsc(), offset)


def _as_scaled(form: Form, product: Node, layout: Layout) -> Design | None:
    rows: Rows = form.terms[product]
    inner = as_selection(product.argument, layout)
    rest = Form(form.offset, {node: r for node, r in form.terms.items() if node is not product})
    is_whole = form.size == product.size and rows.is_diagonal
    if inner is None or product.size != len(product.matrix):
        return None
    if not is_whole and np.count_nonzero(rows.counts != 1):
        return None
    uses = np.bincount(inner.variable, minlength=layout.size)
    if np.count_nonzero(uses > 1) or sum(node.size for node in rest.terms) > _FEW_COLUMNS:
        return None
    if any(uses[layout.span(node.variable)].any() for node in rest.terms):
        return None
    matrix = product.matrix if is_whole else product.matrix[rows.col]
    return _Scaled(matrix, np.asarray(rows.val), inner, rest, layout)
