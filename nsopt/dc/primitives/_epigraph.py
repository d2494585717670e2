"""The conic form of a primitive."""

import math
from typing import Literal, NamedTuple

import numpy as np
import scipy.sparse

from nsopt._typing import Floats, Ints, Matrix


class Cone(NamedTuple):
    """The constraint that ``rows @ [1, y, t, u]`` lies in a cone.

    ==============  ===============================
    nonnegative     every entry ≥ 0
    second_order    (a, b…) with ‖b‖ ≤ a
    exponential     (a, b, c) with b·exp(a / b) ≤ c
    power           (a, b, c) with |c| ≤ aᵅ b¹⁻ᵅ
    semidefinite    see `semidefinite`
    ==============  ===============================

    Each three rows of an exponential or a power cone are a cone of their own.
    """

    kind: Literal["nonnegative", "second_order", "exponential", "power", "semidefinite"]
    rows: Matrix
    alpha: float = 0.0


Epigraph = list[Cone]
"""φ(t) ≤ y exactly if some auxiliary vector u meets all of these."""


def coordinates(size: int, auxiliary: int = 0) -> tuple[Floats, Floats, Floats, Floats]:
    """The rows that stand for 1, for y, for the entries of t and for those of u."""
    rows = np.eye(2 + size + auxiliary)
    return rows[0], rows[1], rows[2 : 2 + size], rows[2 + size :]


def sparse_coordinates(size: int, auxiliary: int = 0) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    """The same as sparse matrices, for a segment that may be long. 1 and y are single rows."""
    rows = scipy.sparse.eye_array(2 + size + auxiliary, format="csr")
    return rows[:1], rows[1:2], rows[2 : 2 + size], rows[2 + size :]


def each(row: Matrix, count: int) -> Matrix:
    """A sparse row, so many times."""
    return row[np.zeros(count, dtype=np.int64)]


def total(rows: Matrix) -> Matrix:
    return scipy.sparse.csr_array(np.ones((1, rows.shape[0]))) @ rows


def triples(a: Matrix, b: Matrix, c: Matrix) -> Matrix:
    """The rows of as many cones of three rows as each of these has rows."""
    order = np.arange(3 * a.shape[0]).reshape(3, -1).T.ravel()
    return scipy.sparse.vstack([a, b, c], format="csr")[order]


def square_below(s: Floats, limit: Floats, one: Floats) -> Cone:
    """s² ≤ limit · one, where neither factor is negative."""
    return Cone("second_order", np.vstack([limit + one, limit - one, 2 * s]))


def placed(rows: Matrix, i: Ints, j: Ints, n: int) -> Matrix:
    """The n × n matrix, listed by rows, that has these sparse rows as its entries (i, j)."""
    entries = np.ones(len(i)), (i * n + j, np.arange(len(i)))
    return scipy.sparse.csr_array(entries, shape=(n * n, len(i))) @ rows


def identity_times(row: Matrix, n: int) -> Matrix:
    return placed(each(row, n), np.arange(n), np.arange(n), n)


def semidefinite(matrix: Matrix) -> Cone:
    """That the symmetric part of a matrix, listed by rows, has no negative eigenvalue.

    The cone lists its lower triangle by rows, times √2 off the diagonal.
    """
    n = math.isqrt(matrix.shape[0])
    i, j = np.tril_indices(n)
    factor = scipy.sparse.diags_array(np.where(i == j, 0.5, np.sqrt(0.5)))
    return Cone("semidefinite", factor @ (matrix[i * n + j] + matrix[j * n + i]))
