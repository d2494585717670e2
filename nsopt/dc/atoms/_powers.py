"""Powers and roots."""

from __future__ import annotations

import math
from numbers import Real
from typing import Any, cast

import numpy as np

from nsopt.dc._expression import Expression, lift, numbers_in, repeatable
from nsopt.dc.atoms._piecewise import abs, clipped, magnitude, pos
from nsopt.dc.atoms._smooth import exp, log
from nsopt.dc.atoms._support import atom, concave, elementwise, summands
from nsopt.dc.graph import Form, NotDCError, absolute_of
from nsopt.dc.primitives import Exp, Norm, PNorm, Power, Reciprocal, Root, SignedPower


@atom
def square(x: Any) -> Any:
    """x², elementwise."""
    return power(x, 2, f"square({x})")


@atom
def sqrt(x: Any) -> Any:
    """√x, elementwise. If x is affine or concave and may be negative, x ≥ 0 is its domain."""
    return _root(x, 0.5, f"sqrt({x})")


@repeatable
def power(x: Any, p: Any, text: str = "") -> Expression:
    """``x ** p``. An exponent that is not whole needs an x that is nonnegative where f is used."""
    x = lift(x)
    if isinstance(p, Expression):
        text = f"({x}) ** ({p})"
        if p._form.terms or p.shape:
            return _exponential(x, p, text)
        p = numbers_in(p)
    text, p = text or f"({x}) ** {p}", p.item() if isinstance(p, np.ndarray) and not p.ndim else p
    if not isinstance(p, Real) or not math.isfinite(p):
        raise NotDCError(f"cannot prove that {text} is DC: the exponent must be one finite number")
    p = float(p)
    if p in (0, 1):
        return cast(Expression, x if p else (0 * x + 1)._named(text))
    if p < 0:
        return _inverse_power(x, -p, text)
    if p % 2 and not x._form.is_nonnegative:
        if p % 2 == 1:
            return cast(Expression, (pos(x) ** p - pos(-x) ** p)._named(text))
        return _of_an_open_sign(x, p, text)
    if p < 1:
        return _root(x, p, text)
    if (simpler := _without_a_norm(x, p)) is not None:
        return simpler._named(text)
    if x._form.is_affine:
        return elementwise(Power(p), x, text)
    size = abs(x)
    if p == 2 and not size.is_convex and (square := _shifted_square(x, text)) is not None:
        return square
    return elementwise(Power(p), size, text)


def _without_a_norm(x: Expression, p: float) -> Expression | None:
    """|t|ᵖ or ‖t‖ₚᵖ of an affine t, as the sum of powers that subsolvers know."""
    if len(x._form.terms) != 1 or x._form.offset.any():
        return None
    ((node, rows),) = x._form.terms.items()
    if (rows.counts != 1).any() or node.is_array or not node.argument.is_affine:
        return None
    if node.primitive == (Norm() if p == 2 else PNorm(p)):
        powers = node.argument.apply(Power(p), np.arange(node.argument.size + 1))
        powers = powers.summed(node.segments)
    elif (inner := absolute_of(node)) is not None:
        powers = inner.apply(Power(p), np.arange(inner.size + 1))
    else:
        return None
    return Expression(powers.take(rows.col) * np.abs(rows.val) ** p, x.shape, "")


def _shifted_square(x: Expression, text: str) -> Expression | None:
    """(x − c)² + 2cx − c², if ±x is convex with a floor c. Its split is as tight as can be."""
    for term in (x, -x):
        least = term._form.interval()[0].reshape(x.shape)
        if term.is_convex and np.isfinite(least).all():
            bare = term - term._form.offset.reshape(x.shape)  # or rounding would blur its floor
            floor = bare._form.interval()[0].reshape(x.shape)
            expansion = elementwise(Power(2), bare - floor, text) + 2 * least * term - least**2
            form = x._form.apply(Power(2), np.arange(x.size + 1), expansion=expansion._form)
            return Expression(form, x.shape, text)
    return None


def _root(x: Expression, p: float, text: str) -> Expression:
    if (norm := _as_power_of_a_norm(x, p)) is not None:
        return norm._named(text)
    if any(node.may_round for node in x._form.terms) and x._form.is_nonnegative:
        x = clipped(x)
    return concave(Root(p), x, text)


def _as_power_of_a_norm(x: Expression, p: float) -> Expression | None:
    """(c + Σ aᵢ |tᵢ|^q)^p, which is convex in t if pq ≥ 1, although a root is not."""
    kinds = x._form.primitives
    if len(kinds) != 1 or not isinstance(kind := kinds.pop(), Power):
        return None
    q = kind.parameter
    if p * q < 1 and not math.isclose(p * q, 1):
        return None
    found = summands(x._form.folded, lambda t, a: t * a ** (1 / q), lambda c: Form(c ** (1 / q)))
    if found is None:
        return None
    entries = magnitude(Expression(found[0], (found[0].size,), ""))._form
    norm = Expression(entries.apply(Norm() if q == 2 else PNorm(q), found[1]), x.shape, "")
    return norm if math.isclose(p * q, 1) else power(norm, p * q)


def _inverse_power(x: Expression, p: float, text: str) -> Expression:
    if not x._form.terms and not x._form.offset.all():
        raise ValueError(f"{text} divides by zero")
    if x._form.is_nonnegative:
        if x._form.primitives == {Exp()}:  # a sigmoid, or a softmax's sum
            return cast(Expression, exp(-p * log(x))._named(text))
        return (-concave(Reciprocal(p), x, text))._named(text)
    lower, upper = (end.reshape(x.shape) for end in x._form.interval())
    if p % 1 == 0 and ((lower >= 0) | (upper <= 0)).all():
        sign = np.where(lower >= 0, 1.0, -1.0)
        return (_inverse_power(x * sign, p, text) * sign**p)._named(text)
    if p % 2 == 0:
        return _inverse_power(abs(x), p, text)
    return _of_an_open_sign(x, -p, text)


def _of_an_open_sign(x: Expression, p: float, text: str) -> Expression:
    """xᵖ, which is DC only if a problem's constraints tell the sign of x."""
    if p % 1 and (x._form.interval()[1] < 0).any():
        raise NotDCError(f"{text} is not real, because {x} is negative")
    return elementwise(SignedPower(p), x, text, needs_a_sign=True)


def _exponential(base: Expression, exponent: Expression, text: str) -> Expression:
    if (base._form.interval()[1] <= 0).any():
        raise NotDCError(f"cannot prove that {text} is DC: its base must be above 0")
    return cast(Expression, exp(exponent * log(base))._named(text))
