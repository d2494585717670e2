"""Sines and sigmoids, which only NumPy's and SciPy's functions spell."""

from __future__ import annotations

import math
from typing import cast

import numpy as np

from nsopt.dc._expression import Expression, repeatable
from nsopt.dc.atoms._piecewise import magnitude
from nsopt.dc.atoms._powers import square
from nsopt.dc.atoms._support import concave, elementwise
from nsopt.dc.primitives.waves import (
    ARCTAN,
    COS,
    ERF,
    ERF_SLOPE,
    SIN,
    HalfSigmoid,
    RaisedCosine,
    Wave,
)


@repeatable
def arctan(x: Expression) -> Expression:
    return _wave(ARCTAN, x, _sigmoid(ARCTAN, x), f"arctan({x})")


@repeatable
def erf(x: Expression) -> Expression:
    return _wave(ERF, x, ERF_SLOPE * _sigmoid(ERF, x), f"erf({x})")


@repeatable
def cos(x: Expression) -> Expression:
    return _wave(COS, x, _cosine(x), f"cos({x})")


@repeatable
def sin(x: Expression) -> Expression:
    return _wave(SIN, x, _cosine(x - math.pi / 2), f"sin({x})")


def _wave(kind: float, x: Expression, expansion: Expression, text: str) -> Expression:
    form = x._form.apply(Wave(kind), np.arange(x.size + 1), expansion=expansion._form)
    return Expression(form, x.shape, text)


def _sigmoid(kind: float, x: Expression) -> Expression:
    """Where x has one sign, that is its concave half alone."""
    half = concave(HalfSigmoid(kind), x, "")
    return half if x._form.is_nonnegative else half - concave(HalfSigmoid(kind), -x, "") - x


def _cosine(x: Expression) -> Expression:
    raised = elementwise(RaisedCosine(), magnitude(x), f"cos({x})")
    return cast(Expression, raised - square(x) / 2)
