"""The linear part A of a term's argument A x + c, in the storage that suits it."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import scipy.sparse

from nsopt._typing import Floats, Ints, Matrix
from nsopt.dc import Layout
from nsopt.dc.graph import Form, Node, nodes_of

_SMALL = 20_000  # Up to so many entries, a dense array is quicker whatever they are.
_DENSE = 0.2  # From this share of entries that are not 0, BLAS is quicker than a sparse product.


def is_dense(entries: float, height: int, width: int) -> bool:
    return entries >= _DENSE * height * width or height * width <= _SMALL


def stored(matrix: Matrix) -> Matrix:
    """A sparse array, made dense if that is the quicker."""
    return matrix.toarray() if is_dense(matrix.nnz, *matrix.shape) else matrix


class Map:
    """A dense array or a CSR array."""

    is_zero = False

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.transpose = matrix, matrix.T

    def times(self, x: Floats) -> Floats:
        return np.asarray(self.matrix @ x)

    def transposed(self, y: Floats) -> Floats:
        return np.asarray(self.transpose @ y)

    def rows(self, index: Ints) -> Matrix:
        return self.matrix[index]

    def absolute(self) -> Map:
        return Map(abs(self.matrix))

    def squared(self) -> Map:
        return Map(self.matrix * self.matrix)

    @cached_property
    def column_lengths(self) -> Floats:
        if isinstance(self.matrix, np.ndarray):
            return np.asarray(np.sqrt(np.einsum("ij,ij->j", self.matrix, self.matrix)))
        return np.sqrt(self.squared().transposed(np.ones(self.matrix.shape[0])))


class Picks(Map):
    """Entry i is ``factor[i] * x[variable[i]]``. It adds only to a Hessian's diagonal."""

    def __init__(self, variable: Ints, factor: Floats, size: int) -> None:
        self.variable, self.factor, self.size = variable, factor, size
        self.is_zero = not factor.any()

    def times(self, x: Floats) -> Floats:
        return np.asarray(self.factor * x[self.variable])

    def transposed(self, y: Floats) -> Floats:
        return np.bincount(self.variable, self.factor * y, self.size).astype(float, copy=False)

    def rows(self, index: Ints) -> Matrix:
        if is_dense(len(index), len(index), self.size):
            rows = np.zeros((len(index), self.size))
            rows[np.arange(len(index)), self.variable[index]] = self.factor[index]
            return rows
        parts = self.factor[index], self.variable[index], np.arange(len(index) + 1)
        return scipy.sparse.csr_array(parts, shape=(len(index), self.size))

    def absolute(self) -> Map:
        return Picks(self.variable, np.abs(self.factor), self.size)

    def squared(self) -> Map:
        return Picks(self.variable, self.factor**2, self.size)

    @cached_property
    def column_lengths(self) -> Floats:
        return np.sqrt(self.transposed(self.factor))


def entries_of(form: Form) -> float:
    """About how many coefficients an affine form has, once its products are multiplied out."""
    widths: dict[Node, float] = {}
    for node in nodes_of([form]):
        inner = sum(len(rows.col) * widths[n] for n, rows in node.argument.terms.items())
        widths[node] = 1.0 if node.matrix is None else inner * len(node.matrix) / node.size
    return float(sum(len(rows.col) * widths[node] for node, rows in form.terms.items()))


def storage_of(form: Form, size: int) -> str:
    """Whether an affine form of so many variables is best kept as picks, dense or sparse."""
    if all(node.variable is not None for node in form.terms):
        counts = sum((rows.counts for rows in form.terms.values()), np.zeros(form.size, np.int64))
        if counts.max(initial=0) <= 1:
            return "picks"
    return "dense" if is_dense(entries_of(form), form.size, size) else "sparse"


def map_of(form: Form, layout: Layout, storage: str) -> tuple[Map, Floats]:
    """A and c, for an affine form."""
    if storage == "picks":
        variable, factor = np.zeros(form.size, dtype=np.int64), np.zeros(form.size)
        for node, rows in form.terms.items():
            filled = rows.counts > 0
            variable[filled], factor[filled] = rows.col + layout.span(node.variable).start, rows.val
        return Picks(variable, factor, layout.size), form.offset
    if storage == "sparse":
        matrix, offset = layout.affine_map(form)
        return Map(matrix), offset
    matrix, offset = _dense(form, layout)
    return Map(matrix), offset


def _dense(form: Form, layout: Layout) -> tuple[Floats, Floats]:
    """A data matrix times a vector of variables, which is the usual term, is copied in one pass."""
    matrix, offset, rest = np.zeros((form.size, layout.size)), form.offset, {}
    for node, rows in form.terms.items():
        if node.variable is not None:
            matrix[:, layout.span(node.variable)] += rows.to_dense(node.size)
            continue
        (inner, picks), *others = node.argument.terms.items()
        is_plain = not others and inner.variable is not None and picks.is_diagonal
        if is_plain and node.size == len(node.matrix) and not node.argument.offset.any():
            first, block = layout.span(inner.variable).start, rows.to_scipy(node.size) @ node.matrix
            matrix[:, first : first + block.shape[1]] += (
                block if (picks.val == 1).all() else block * picks.val
            )
        else:
            rest[node] = rows
    if rest:
        sparse, offset = layout.affine_map(Form(offset, rest))
        matrix += sparse.toarray()
    return matrix, offset
