"""Norms and distances."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any

import numpy as np

from nsopt.dc._expression import Expression, as_matrix, numbers_in, repeatable
from nsopt.dc.atoms._piecewise import abs, magnitude
from nsopt.dc.atoms._powers import square
from nsopt.dc.atoms._reductions import max, sum
from nsopt.dc.atoms._spectral import ky_fan
from nsopt.dc.atoms._support import Axis, atom, lift_all, like, segments_of
from nsopt.dc.graph import Form
from nsopt.dc.primitives import Norm, PNorm, SquareOverLinear


@atom
def sum_squares(x: Any, axis: Axis = None, groups: Any = None) -> Any:
    """Σ xᵢ², with `axis` and `groups` as in `sum`."""
    return sum(square(x), axis, groups=groups)._named(f"sum_squares({x})")


@atom
def norm(x: Any, p: float | str = 2, axis: Axis = None, groups: Any = None) -> Any:
    """The ℓp norm for any p ≥ 1, of all entries as one vector, or with `axis` and `groups` as in
    `sum`. ``"fro"`` is 2, and ``"nuc"`` the sum of a matrix's singular values."""
    text = f"norm({x}, {p})"
    p = {"fro": 2, "inf": math.inf}.get(p, p) if isinstance(p, str) else numbers_in(p)
    if p == "nuc":
        if axis is not None or groups is not None:
            raise ValueError(f"{text} is of a whole matrix, and takes neither axis nor groups")
        return ky_fan(x, x.size)._named(text)
    if not (isinstance(p, Real) and float(p) >= 1):
        raise ValueError(
            f"norm takes a number p ≥ 1, 'fro' or 'nuc', not {p!r}. For 0 < p < 1, write "
            "sum(abs(x) ** p)"
        )
    if p in (1, math.inf):
        return (sum if p == 1 else max)(abs(x), axis, groups=groups)._named(text)
    form, segments, shape = segments_of(magnitude(x), axis, groups, filled="norm")
    return Expression(form.apply(Norm() if p == 2 else PNorm(float(p)), segments), shape, text)


@repeatable
def quad_over_lin(x: Any, t: Any) -> Any:
    """Σ xᵢ² / t, for a scalar t. If t is affine or concave and ‖x‖ is convex, it is convex, with
    the domain t > 0; and otherwise the sign of t must be known, as for a quotient."""
    top, bottom = lift_all([x, t])
    text = f"quad_over_lin({top}, {bottom})"
    if bottom.size != 1:
        raise ValueError(f"{text} needs a scalar t, not one of shape {bottom.shape}")
    bottom = bottom.reshape(())
    if not bottom._form.interval()[1][0] > 0:
        raise ValueError(f"{text} is outside its domain: {bottom} never exceeds 0")
    size = norm(top) if top.size > 1 else sum(abs(top))
    if not (bottom._form.terms and size.is_convex and (-bottom).is_convex):
        return like((sum_squares(top) / bottom)._named(text), [x, t])
    pair = Form.stack([size._form, (-bottom)._form])
    return Expression(pair.apply(SquareOverLinear(), np.array([0, 2]), text=text), (), text)


@repeatable
def squared_distances(X: Any, center: Any) -> Any:
    """‖xᵢ − center‖² for each row xᵢ of the constant matrix X, dense or sparse.

    One centre, of shape (d,), gives the shape (m,); k centres, of shape (k, d), give (m, k).
    """
    if isinstance(X := numbers_in(X), Expression):
        raise TypeError("squared_distances needs a constant X; use sum_squares(X - center, axis=1)")
    symbolic = isinstance(center, Expression)
    X, center = as_matrix(X), center if symbolic else as_matrix(center)
    if X.ndim != 2 or center.ndim not in (1, 2) or center.shape[-1] != X.shape[1]:
        raise ValueError(f"a center of shape {center.shape} does not fit X of shape {X.shape}")
    text = f"squared_distances(array{X.shape}, {center if symbolic else ''})"
    if isinstance(X, np.ndarray) and len(X):  # or the three terms cancel far from the origin
        middle = X.mean(axis=0)
        X, center = X - middle, center - middle
    lengths = np.einsum("ij,ij->i", X, X) if isinstance(X, np.ndarray) else (X * X).sum(axis=1)
    lengths = lengths.reshape((-1, 1)[: center.ndim])
    affine = lengths - 2 * (X @ center.T)
    if symbolic:
        total = affine + sum_squares(center, axis=-1)
        return Expression(total._form.at_least(0), total.shape, text)
    return np.maximum(affine + (center * center).sum(axis=-1), 0)
