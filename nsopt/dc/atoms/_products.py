"""Products and quotients of two expressions, and quadratic forms."""

from __future__ import annotations

import math
from functools import partial
from typing import Any, cast

import numpy as np
import scipy.sparse

from nsopt._memory import check_room
from nsopt._rounding import ROUNDING
from nsopt._typing import Matrix
from nsopt.dc._expression import (
    ENTRY_BYTES,
    Expression,
    as_matrix,
    broadcast,
    numbers_in,
    repeatable,
)
from nsopt.dc.atoms._powers import power
from nsopt.dc.atoms._reductions import sum
from nsopt.dc.atoms._support import atom, interleaved
from nsopt.dc.graph import PRODUCT_BYTES, Form, MatrixProduct, are_equal, stays_an_array
from nsopt.dc.primitives import Max, Product

_ASYMMETRY = 1e-8  # Forming P cannot explain an asymmetry above this share of its largest entry.
_MOST_DECOMPOSED = 3000  # The eigenvectors of a sparse P of so many rows take some seconds.


def multiply(x: Expression, y: Expression, text: str) -> Expression:
    """``x * y``. The calculus reads it as ((x + y)² − (x − y)²) / 4."""
    if x.shape == y.shape and are_equal(x._form, y._form):
        return power(x, 2)
    forms, shape = broadcast([x, y], PRODUCT_BYTES)
    expansion = _as_squares(text, *forms)
    pairs, segments = interleaved(forms)
    return Expression(pairs.apply(Product(), segments, expansion=expansion), shape, text)


def _as_squares(text: str, first: Form, second: Form) -> Form:
    """((x + y)² − (x − y)²) / 4, for two forms of one size."""
    x, y = (Expression(form, (form.size,), text) for form in (first, second))
    return ((power(x + y, 2, text) - power(x - y, 2, text)) / 4)._form


def divide(x: Expression, y: Expression, text: str) -> Expression:
    """``x / y``, for a y of known sign."""
    return (x * power(y, -1, text))._named(text)


@repeatable
def inner_product(x: Expression, y: Expression) -> Expression:
    """``x @ y``."""
    text = f"({x}) @ ({y})"
    if not (1 <= x.ndim <= 2 and 1 <= y.ndim <= 2 and x.shape[-1] == y.shape[0]):
        raise ValueError(f"the shapes {x.shape} and {y.shape} do not fit in {text}")
    if not x._form.terms:
        return y.__rmatmul__(numbers_in(x))._named(text)
    if not y._form.terms:
        return x.__matmul__(numbers_in(y))._named(text)
    if x.ndim == y.ndim == 1 and (square := _as_a_definite_form(x, y)) is not None:
        return square._named(text)
    shape, height, width = (
        x.shape[:-1] + y.shape[1:],
        math.prod(x.shape[:-1]),
        math.prod(y.shape[1:]),
    )
    if shape and stays_an_array(height * y.size):
        check_room(f"an expression of shape {shape}", height * width, ENTRY_BYTES)
        factors = Form.stack([x._form, y._form])
        node = MatrixProduct(factors, height, width, partial(_as_squares, text))
        return Expression(Form.of(node), shape, text)
    products = multiply(x[..., None] if y.ndim == 2 else x, y, text)
    return cast(Expression, sum(products, axis=x.ndim - 1)._named(text))


def _as_a_definite_form(x: Expression, y: Expression) -> Expression | None:
    """x·y as a sum of squares, if one factor is a definite matrix times the other."""
    for vector, image in ((x, y), (y, x)):
        if (P := _factor_between(vector._form, image._form)) is not None:
            square = quad_form(vector, P / 2 + P.T / 2)
            return square if square.is_convex or (-square).is_convex else None
    return None


def _factor_between(vector: Form, image: Form) -> Matrix | None:
    """The P with ``image == P @ vector``, if the image was built so."""
    if len(image.terms) != 1 or image.offset.any() or not image.is_affine:
        return None
    ((node, rows),) = image.terms.items()
    if node.matrix is not None and node.size == len(node.matrix):
        is_built_so = are_equal(node.argument, vector)
        return rows.to_scipy(node.size) @ node.matrix if is_built_so else None
    return rows.to_scipy(node.size) if are_equal(vector, Form.of(node)) else None


@atom
def quad_form(x: Any, P: Any) -> Any:
    """xᵀPx, for a constant symmetric P of any sign, dense or sparse."""
    if isinstance(P := numbers_in(P), Expression):
        raise TypeError(f"quad_form needs a constant P, not {P}; write x @ P @ x")
    P, text = as_matrix(P), f"quad_form({x}, array{np.shape(P)})"
    if P.shape != (x.size, x.size) or x.size != max(x.shape, default=1):
        raise ValueError(f"{text} needs a vector and a square matrix that fit, not {x.shape}")
    if abs(P - P.T).max() > _ASYMMETRY * abs(P).max():
        raise ValueError(f"P is not symmetric in {text}; pass (P + P.T) / 2")
    x, P = x.reshape(-1), P / 2 + P.T / 2
    if not x._form.terms:
        return x @ (P @ x._form.offset)
    directions, weights = _squares_of(P)
    squares = cast(Expression, weights @ power(directions @ x, 2, text) + 0 * sum(x))
    if (weights >= 0).all() or (weights <= 0).all():
        return squares._named(text)
    value = sum(multiply(x, P @ x, text))._form
    return Expression(value.apply(Max(), np.arange(2), expansion=squares._form), (), text)


def _squares_of(P: Matrix) -> tuple[Matrix, Any]:
    """A and w with xᵀPx = Σ wᵢ (Ax)ᵢ². Where that proves the same, A is as sparse as P."""
    diagonal, is_sparse = P.diagonal(), scipy.sparse.issparse(P)
    others = abs(P).sum(axis=1) - np.abs(diagonal)
    is_dominant = any((s * diagonal >= others * (1 - ROUNDING)).all() for s in (1, -1))
    if not others.any() or (is_sparse and (is_dominant or len(others) > _MOST_DECOMPOSED)):
        return _pairwise_squares(scipy.sparse.csr_array(P), -1 if diagonal.sum() < 0 else 1)
    P = P.toarray() if is_sparse else P
    size = np.sqrt(np.where(diagonal != 0, np.abs(diagonal), 1.0))  # so that units hide nothing
    values, vectors = np.linalg.eigh(P / size / size[:, None])
    kept = np.abs(values) > ROUNDING * np.sqrt(len(values)) * np.abs(values).max()
    return vectors.T[kept] * size, values[kept]


def _pairwise_squares(P: Matrix, sign: int) -> tuple[Matrix, Any]:
    """By 2 p xᵢ xⱼ = |p| ((xᵢ ± xⱼ)² − xᵢ² − xⱼ²), for each entry of sign·P above the diagonal."""
    upper, unit = scipy.sparse.triu(sign * P, 1).tocoo(), scipy.sparse.eye_array(P.shape[0]).tocsr()
    pairs = unit[upper.row] + scipy.sparse.diags_array(np.sign(upper.data)) @ unit[upper.col]
    left = sign * P.diagonal() - abs(pairs).T @ np.abs(upper.data)
    left[np.abs(left) <= ROUNDING * np.abs(P.diagonal())] = 0
    return scipy.sparse.vstack([pairs, unit], "csr"), sign * np.r_[np.abs(upper.data), left]
