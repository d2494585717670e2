"""Exponentials, logarithms and Huber's loss."""

from __future__ import annotations

from typing import Any

import numpy as np

from nsopt._typing import Ints
from nsopt.dc._expression import Expression
from nsopt.dc.atoms._piecewise import magnitude
from nsopt.dc.atoms._support import (
    Axis,
    atom,
    concave,
    elementwise,
    positive,
    segments_of,
    summands,
)
from nsopt.dc.graph import Form, NotDCError
from nsopt.dc.primitives import Entropy, Exp, Huber, Log, Logistic, LogSumExp


@atom
def exp(x: Any) -> Any:
    """eˣ, elementwise."""
    return elementwise(Exp(), x, f"exp({x})")


@atom
def log(x: Any) -> Any:
    """log x, elementwise. If x is affine or concave and may be negative, x > 0 is its domain."""
    return _logarithm(0, x, f"log({x})")


@atom
def log1p(x: Any) -> Any:
    """log(1 + x), elementwise, and accurate for a small x."""
    return _logarithm(1, x, f"log1p({x})")


@atom
def entr(x: Any) -> Any:
    """−x log x, elementwise, and 0 at 0. If x is affine, x ≥ 0 is its domain; any other x must be
    above 0, as for `log`."""
    text = f"entr({x})"
    if not x._form.is_affine:
        return (-x * _logarithm(0, x, text))._named(text)
    if x._form.terms and (x._form.interval()[1] < 0).any():
        raise NotDCError(f"{text} is outside its domain: {x} is negative")
    return (-elementwise(Entropy(), -x, text))._named(text)


def _logarithm(shift: float, x: Expression, text: str) -> Expression:
    """log(shift + x). That of c + Σ aᵢ exp tᵢ is convex in t, and need not overflow."""
    if x._form.primitives == {Exp()}:
        total = (x + shift)._form.folded
        found = summands(total, lambda t, a: t + Form(np.log(a)), lambda c: Form(np.log(c)))
        if found is not None:
            return Expression(_log_sum_exp(*found), x.shape, text)
        if (score := _complement_of_a_sigmoid(total)) is not None:
            return Expression(Form(np.log(total.offset)) + score, x.shape, text)
    return concave(Log(shift), x, text)


def _complement_of_a_sigmoid(total: Form) -> Form | None:
    """−logistic(−t), if the total is c (1 − exp(−logistic(t))) for some c > 0."""
    (node, rows), *others = total.terms.items()
    if others or (rows.counts != 1).any() or (rows.val != -total.offset).any():
        return None
    exponent = node.argument.take(rows.col)
    if exponent.offset.any() or len(exponent.terms) != 1 or (rows.val >= 0).any():
        return None
    ((inner, rows),) = exponent.terms.items()
    if inner.primitive != Logistic() or (rows.counts != 1).any() or (rows.val != -1).any():
        return None
    return (inner.argument.take(rows.col) * -1.0).apply(
        Logistic(), np.arange(total.size + 1)
    ) * -1.0


@atom
def logistic(x: Any) -> Any:
    """log(1 + eˣ), elementwise."""
    return elementwise(Logistic(), x, f"logistic({x})")


@atom
def log_sum_exp(x: Any, axis: Axis = None, groups: Any = None) -> Any:
    """log Σ exp(xᵢ), with `axis` and `groups` as in `sum`."""
    form, segments, shape = segments_of(x, axis, groups, filled="log_sum_exp")
    return Expression(_log_sum_exp(form, segments), shape, f"log_sum_exp({x})")


def _log_sum_exp(form: Form, segments: Ints) -> Form:
    """That of a constant and one other entry is a logistic loss, which subsolvers know."""
    if len(segments) == form.size + 1:
        return form
    if form.terms and (np.diff(segments) == 2).all():
        first, second = (form.take(segments[:-1] + k) for k in (0, 1))
        for constant, other in ((first, second), (second, first)):
            if not any(len(rows.col) for rows in constant.terms.values()):
                level = Form(constant.offset)
                return level + (other - level).apply(Logistic(), np.arange(level.size + 1))
    return form.apply(LogSumExp(), segments)


@atom
def huber(x: Any, M: Any = 1) -> Any:
    """x² where |x| ≤ M, and 2M|x| − M² beyond, elementwise."""
    M = positive("M", M)
    return (M**2 * elementwise(Huber(), magnitude(x) / M, ""))._named(f"huber({x})")
