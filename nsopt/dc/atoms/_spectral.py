"""Functions of a matrix's eigenvalues and singular values."""

from __future__ import annotations

from typing import Any

import numpy as np

from nsopt._checks import check_count
from nsopt.dc._expression import Expression, numbers_in
from nsopt.dc.atoms._support import atom
from nsopt.dc.graph import Form, Node, NotDCError
from nsopt.dc.primitives import (
    KyFan,
    LambdaMax,
    LogDet,
    Monotonicity,
    Shortfall,
    Smooth,
    SmoothShortfall,
    SpectralPenalty,
)


@atom
def ky_fan(x: Any, k: int) -> Any:
    """The sum of a matrix's k largest singular values, or of all where there are fewer."""
    if x.ndim != 2 or not x.size:
        raise ValueError(f"{x}, of shape {x.shape}, is no matrix, so it has no singular values")
    primitive = KyFan(check_count("k", numbers_in(k)), x.shape[1])
    return Expression(x._form.apply(primitive, np.array([0, x.size])), (), f"ky_fan({x}, {k})")


@atom
def lambda_max(x: Any) -> Any:
    """The largest eigenvalue of (x + xᵀ)/2."""
    _check_square(x, "eigenvalues")
    return Expression(x._form.apply(LambdaMax(), np.array([0, x.size])), (), f"lambda_max({x})")


@atom
def lambda_min(x: Any) -> Any:
    """The smallest eigenvalue of (x + xᵀ)/2."""
    return (-lambda_max(-x))._named(f"lambda_min({x})")


@atom
def log_det(x: Any) -> Any:
    """The logarithm of the determinant of (x + xᵀ)/2, for an affine x. Its domain is where that
    matrix is positive definite."""
    _check_square(x, "determinant")
    text = f"log_det({x})"
    if not x._form.is_affine:
        raise NotDCError(
            f"cannot prove that {text} is DC: log_det needs an affine argument. For log det(I + "
            "WᵀW), write sum(log1p(np.linalg.svdvals(W) ** 2))"
        )
    form = (-x)._form.apply(LogDet(), np.array([0, x.size]), text=text)
    return Expression(form * -1.0, (), text)


def with_whole_spectra(total: Form) -> Form:
    """A scalar, in which a concave penalty of each of a matrix's singular values expands to the
    nuclear norm less a `Shortfall`. That has a prox, and takes two decompositions in all."""
    form, wholes = total.unmarked, {}
    for node, rows in form.terms.items():
        if (whole := _penalty_of_a_spectrum(node)) and len(set(rows.to_dense(node.size)[0])) == 1:
            wholes[node] = whole * float(rows.val.sum() / node.size)
    if not wholes or total.awaits_signs:
        return total
    rest = Form(form.offset, {n: rows for n, rows in form.terms.items() if n not in wholes})
    form, least = Form.total([rest, *wholes.values()]), float(total.interval()[0][0])
    return form.at_least(least) if least > -np.inf else form


def _penalty_of_a_spectrum(node: Node) -> Form | None:
    """The sum of the node's entries, if they are one falling function of each singular value."""
    if (inner := node.primitive) is None or node.is_array or node.expansion:
        return None
    if inner.monotonicity is not Monotonicity.INCREASING:
        return None
    argument = node.argument
    sums = {n.primitive.parameter: n for n in argument.terms if isinstance(n.primitive, KyFan)}
    if not len(argument.terms) == node.size > 1 or set(sums) != set(range(1, node.size + 1)):
        return None
    nuclear = sums[node.size]
    assert isinstance(nuclear.primitive, KyFan)
    matrix, columns = nuclear.argument, nuclear.primitive.columns
    is_whole = node.size == min(columns, matrix.size // columns) and nuclear.expansion is None
    if not (is_whole and all(each.argument is matrix for each in sums.values())):
        return None
    # The k-th singular value is in each sum of at least k.
    factors = np.hstack([argument.terms[sums[k]].to_dense(1) for k in range(node.size, 0, -1)])
    factors, width = factors.cumsum(axis=1)[:, ::-1], int(node.segments[1])
    gains, offsets = factors[:width, :1], argument.offset[:width]
    is_alike = np.array_equal(factors, np.kron(np.eye(node.size), gains))
    is_alike &= np.array_equal(argument.offset, np.tile(offsets, node.size))
    if not (is_alike and (gains <= 0).all() and (np.diff(node.segments) == width).all()):
        return None
    kind = SmoothShortfall if isinstance(inner, Smooth) else Shortfall
    shortfall = kind(0.0, columns, inner, tuple(gains[:, 0]), tuple(offsets))
    if not shortfall.is_gentle:
        return None
    first, slope = shortfall.at_zero
    parts = (Form.of(nuclear) - matrix.apply(shortfall, nuclear.segments)) * slope
    penalty = matrix.apply(SpectralPenalty(0.0, shortfall), nuclear.segments, expansion=parts)
    return Form(np.array([node.size * first])) - penalty


def _check_square(x: Expression, lacked: str) -> None:
    if x.ndim != 2 or x.shape[0] != x.shape[1] or not x.size:
        raise ValueError(f"{x}, of shape {x.shape}, is no square matrix, so it has no {lacked}")
