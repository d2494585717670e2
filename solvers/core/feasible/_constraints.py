"""Read bounds and constraints, in SciPy's forms or as comparisons of expressions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats, Ints, Matrix
from nsopt._work import interrupted_by
from nsopt.dc import (
    Constraint,
    Expression,
    Layout,
    as_matrix,
    form_of,
    lambda_min,
    linear_domain,
    sides_of,
)
from nsopt.dc.graph import Form, ranges
from nsopt.dc.primitives import Max
from nsopt.solvers.core.feasible._nonlinear import Nonlinear
from nsopt.solvers.core.feasible._polyhedron import Polyhedron
from nsopt.solvers.core.feasible._ranges import with_signs_on

_UNSEEN = 1e-9  # Two bounds that were given as they are conflict if they cross by more.


class LinearRows(NamedTuple):
    """The constraints low ≤ matrix @ x ≤ high."""

    matrix: Matrix
    low: Floats
    high: Floats
    owner: Ints
    """For each row, the entry of the user's constraint that it comes from."""


def listed(bounds: Any, constraints: Any) -> list[Any]:
    """Bounds and constraints as one list of comparisons and of objects with ``lb`` and ``ub``."""
    items = []
    for name, given in (("bounds", bounds), ("constraints", constraints)):
        if given is None:
            continue
        several = isinstance(given, Iterable) and not isinstance(given, Mapping | str)
        given = list(given) if several else [given]
        if name == "bounds" and not all(map(_is_constraint, given)):
            given = [_pairs(given)]
        for item in given:
            if not _is_constraint(item):
                raise TypeError(
                    "constraints must be comparisons of expressions, or SciPy's Bounds or "
                    f"LinearConstraint, not {item!r:.80}"
                )
        items += given
    return items


def implied(objective: list[Form], items: list[Any]) -> list[Constraint]:
    """The linear constraints without which a logarithm or a root has no value."""
    forms = objective + [sides_of(item)[0] for item in items if isinstance(item, Constraint)]
    return [Expression(form, (form.size,), "a domain") <= 0 for form in linear_domain(forms)]


def read(items: list[Any], layout: Layout | None, size: int) -> tuple[Polyhedron, Nonlinear | None]:
    """The polyhedron, and the nonlinear constraints, if any. Those of PSD variables come last."""
    lower, upper = (
        (layout.lower, layout.upper) if layout else np.outer([-1, 1], np.full(size, np.inf))
    )
    matrices, limits, nonlinear, has_equality = [], [], [], False
    is_quotient = np.zeros(size, dtype=bool)
    for item in items:
        if (linear := rows_of(item, layout, size)) is None:
            form, is_equality = sides_of(item)
            nonlinear += [form, form * -1.0] if is_equality else [form]
            has_equality |= is_equality
            continue
        matrix, low, high, _ = linear
        # Each side becomes rows of A x ≤ b, and a row with one entry becomes a bound.
        for sign, limit in ((1.0, high), (-1.0, -low)):
            if (limit == np.inf).all():
                continue
            rows = matrix * sign
            rows.sum_duplicates()
            rows.eliminate_zeros()
            if (limit == -np.inf).any():
                lower[0], upper[0] = np.inf, -np.inf
            single = (np.diff(rows.indptr) == 1) & np.isfinite(limit)
            entry = rows.indptr[:-1][single]
            column, bound = rows.indices[entry], limit[single] / rows.data[entry]
            above = rows.data[entry] > 0
            is_quotient[column[np.abs(rows.data[entry]) != 1]] = True
            np.minimum.at(upper, column[above], bound[above])
            np.maximum.at(lower, column[~above], bound[~above])
            general = np.flatnonzero(~single & np.isfinite(limit))
            if len(general):
                matrices.append(rows[general])
                limits.append(limit[general])
    if len(crossed := (lower > upper).nonzero()[0]):  # Bounds that cross only by rounding meet.
        crossing = lower[crossed] - upper[crossed]
        is_rounded = is_quotient[crossed] | (crossing < _UNSEEN)
        touching = crossed[is_rounded & (crossing < ROUNDING * np.abs(lower[crossed]))]
        upper[touching] = lower[touching]
    stacked = (
        (scipy.sparse.vstack(matrices, format="csr"), np.concatenate(limits)) if limits else ()
    )
    polyhedron = Polyhedron(lower, upper, *stacked)
    nonlinear += [form_of(-lambda_min(v)) for v in (layout.variables if layout else ()) if v.PSD]
    if not (nonlinear and layout):
        return polyhedron, None
    form = with_signs_on(polyhedron, layout, Form.stack(nonlinear))
    return polyhedron, Nonlinear(form, layout, has_equality)


def rows_of(item: Any, layout: Layout | None, size: int) -> LinearRows | None:
    """A constraint as linear rows, or None if it has none without new variables."""
    if not isinstance(item, Constraint):
        return _scipy_rows(item, size)
    assert layout is not None
    form, is_equality = sides_of(item)
    with interrupted_by(lambda: None):  # Even a run that has no time needs its rows.
        if not (form.is_affine if is_equality else form.primitives <= {None, Max()}):
            return None
        if not (found := pieces_of(form))[0].is_affine:
            return None
        matrix, offset = layout.affine_map(found[0])
    low, high = -offset if is_equality else np.full(len(offset), -np.inf), -offset
    if not form.is_affine:  # A constant piece that holds, as 0 ≤ c in pos(a) ≤ c, is no limit.
        high[(np.diff(matrix.indptr) == 0) & (high >= 0)] = np.inf
    return LinearRows(matrix, low, high, found[1])


def pieces_of(form: Form) -> tuple[Form, Ints]:
    """Pieces, of which each entry of the form is the largest, and the entry of each.

    b + c max(aⱼ), with c > 0, has the pieces b + c aⱼ, which are read again in the same way. A sum
    of two maxima stays whole, since its pieces would multiply.
    """
    owner = np.arange(form.size)
    while maxima := {n: r.where(r.val != 0) for n, r in form.terms.items() if n.primitive == Max()}:
        splits = np.sum([rows.counts for rows in maxima.values()], axis=0) == 1
        for node, rows in maxima.items():
            is_concave = (rows.val < 0) & (np.diff(node.segments)[rows.col] > 1)
            splits &= rows.where(is_concave).counts == 0
        own = {node: rows.where(splits.repeat(rows.counts)) for node, rows in maxima.items()}
        kept = {node: rows.where(~splits.repeat(rows.counts)) for node, rows in maxima.items()}
        rest = Form(form.offset, dict(form.terms) | kept).pruned()
        if not splits.any():
            return rest, owner
        entries = [np.flatnonzero(~splits)]
        pieces = [Form(np.zeros(len(entries[0])))]
        for node, rows in own.items():
            sizes = np.diff(node.segments)[rows.col]
            arguments = node.argument.take(ranges(node.segments[rows.col], sizes))
            pieces.append(arguments * rows.val.repeat(sizes))
            entries.append(np.flatnonzero(rows.counts).repeat(sizes))
        entry = np.concatenate(entries)
        form, owner = rest.take(entry) + Form.stack(pieces), owner[entry]
    return form, owner


def _is_constraint(item: Any) -> bool:
    scipy_like = hasattr(item, "lb") and hasattr(item, "ub") and not hasattr(item, "fun")
    return isinstance(item, Constraint) or scipy_like


def _pairs(given: list[Any]) -> Any:
    """SciPy's other form of bounds: (low, high) for each entry, or once for all; None for none."""
    from scipy.optimize import Bounds

    try:
        pairs = [given] if np.ndim(given) == 1 else given
        lower = [-np.inf if low is None else float(low) for low, _ in pairs]
        return Bounds(lower, [np.inf if high is None else float(high) for _, high in pairs])
    except (TypeError, ValueError):
        raise TypeError(
            "bounds must be SciPy's Bounds, (low, high) pairs or comparisons of expressions, not "
            f"{given!r:.80}"
        ) from None


def _scipy_rows(item: Any, size: int) -> LinearRows:
    name = type(item).__name__
    matrix = scipy.sparse.csr_array(
        as_matrix(item.A) if hasattr(item, "A") else scipy.sparse.eye_array(size)
    )
    if matrix.shape[1] != size:
        raise ValueError(f"a {name} has {matrix.shape[1]} columns, but x has {size} entries")
    try:
        low, high = (np.broadcast_to(side, matrix.shape[:1]) for side in (item.lb, item.ub))
    except ValueError:
        raise ValueError(
            f"the {name} has {np.size(item.lb)} entries, but needs {matrix.shape[0]}"
        ) from None
    if np.isnan(low).any() or np.isnan(high).any():
        raise ValueError(f"the {name} holds NaN; use ±inf for no bound")
    return LinearRows(matrix, low.astype(float), high.astype(float), np.arange(len(low)))
