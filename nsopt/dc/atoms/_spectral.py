"""Functions of a matrix's eigenvalues and singular values."""

from __future__ import annotations

from typing import Any

import numpy as np

from nsopt._checks import check_count
from nsopt.dc._expression import Expression, numbers_in
from nsopt.dc.atoms._support import atom
from nsopt.dc.graph import NotDCError
from nsopt.dc.primitives import KyFan, LambdaMax, LogDet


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


def _check_square(x: Expression, lacked: str) -> None:
    if x.ndim != 2 or x.shape[0] != x.shape[1] or not x.size:
        raise ValueError(f"{x}, of shape {x.shape}, is no square matrix, so it has no {lacked}")
