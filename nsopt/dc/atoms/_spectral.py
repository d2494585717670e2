"""Functions of a matrix's eigenvalues and singular values."""

from __future__ import annotations

from typing import Any

import numpy as np

from nsopt._checks import check_count
from nsopt.dc._expression import Expression, numbers_in
from nsopt.dc.atoms._support import atom
from nsopt.dc.primitives import KyFan, LambdaMax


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
    if x.ndim != 2 or x.shape[0] != x.shape[1] or not x.size:
        raise ValueError(f"{x}, of shape {x.shape}, is no square matrix, so it has no eigenvalues")
    return Expression(x._form.apply(LambdaMax(), np.array([0, x.size])), (), f"lambda_max({x})")


@atom
def lambda_min(x: Any) -> Any:
    """The smallest eigenvalue of (x + xᵀ)/2."""
    return (-lambda_max(-x))._named(f"lambda_min({x})")
