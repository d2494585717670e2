"""Elementwise atoms that are piecewise linear."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from nsopt.dc._expression import Expression, broadcast, lift, repeatable
from nsopt.dc._table import Table, pairs_of
from nsopt.dc.atoms._support import atom, interleaved, lift_all, like, listing
from nsopt.dc.graph import Form
from nsopt.dc.primitives import Max


@repeatable
def maximum(x: Any, y: Any, *others: Any) -> Any:
    """The elementwise maximum of two or more terms, which broadcast together."""
    given = [x, y, *others]
    terms = lift_all(given)
    text = f"maximum({listing(terms)})"
    if (table := _maximum_of_pairs(terms, text)) is not None:
        return table
    forms, shape = broadcast(terms)
    return like(Expression(_highest(forms), shape, text), given)


def minimum(x: Any, y: Any, *others: Any) -> Any:
    """The elementwise minimum of two or more terms, which broadcast together."""
    given = [x, y, *others]
    terms = lift_all(given)
    lowest = -maximum(*(-term for term in terms))
    return like(lowest._named(f"minimum({listing(terms)})"), given)


@atom
def pos(x: Any) -> Any:
    """max(x, 0), elementwise."""
    text = f"pos({x})"
    if x._pairs is not None and (table := _maximum_of_pairs([lift(0), x], text)) is not None:
        return table
    return Expression(_highest([Form(np.zeros(x.size)), x._form]), x.shape, text)


def clipped(x: Expression) -> Expression:
    """An x that is nonnegative but for rounding, with that rounding taken off."""
    result = pos(x)
    for node in result._form.terms:
        node.is_clip = True
    return cast(Expression, result)


@atom
def abs(x: Any) -> Any:
    """|x|, elementwise."""
    if x._pairs is not None and (pairs := x._pairs.magnitude()) is not None:
        return Table(pairs, lambda: _magnitude(x._form), [x], f"abs({x})")
    return Expression(_magnitude(x._form), x.shape, f"abs({x})")


def _magnitude(form: Form) -> Form:
    if form.is_affine:
        return _highest([form, form * -1.0], least=0)
    # Where the sign is known, both branches take it, and so the curvature is kept.
    lower, upper = form.interval()
    first = np.where(upper <= 0, -1.0, 1.0)
    second = np.where((lower >= 0) | (upper <= 0), first, -1.0)
    branches = [form * first] if (first == second).all() else [form * first, form * second]
    return _highest(branches, least=0)


def clip(x: Any, low: Any = None, high: Any = None) -> Any:
    """x, raised to `low` and then lowered to `high`. None or an infinity is no limit."""
    term = lift(x, finite=False)
    for limit, endless, extreme in ((low, -math.inf, maximum), (high, math.inf, minimum)):
        if limit is not None and not (isinstance(limit, float) and limit == endless):
            term = extreme(term, lift(limit))
    return like(term._named(f"clip({lift(x, finite=False)})"), [x, low, high])


def _maximum_of_pairs(terms: Sequence[Expression], text: str) -> Table | None:
    if len(terms) != 2 or all(term._pairs is None for term in terms):
        return None
    # The table goes first, so that a constant beside it is the part outside the hinge.
    found = pairs_of(sorted(terms, key=lambda term: term._pairs is None))
    if not found or (pairs := found[0].maximum(found[1])) is None:
        return None
    return Table(pairs, lambda: _highest(broadcast(terms)[0]), terms, text)


def _highest(forms: Sequence[Form], least: float = -math.inf) -> Form:
    """The elementwise maximum of forms of one size."""
    if len(forms) == 1:
        return forms[0]
    form, segments = interleaved(forms)
    return form.apply(Max(), segments, least)


def magnitude(x: Expression) -> Expression:
    """The argument for a primitive that increases in |x|."""
    return x if x._form.is_affine else cast(Expression, abs(x))
