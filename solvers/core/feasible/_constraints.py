"""Read bounds and constraints, in SciPy's forms or as comparisons of expressions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import scipy.sparse

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats, Matrix
from nsopt._work import interrupted_by
from nsopt.dc import Constraint, Expression, Layout, as_matrix, linear_domain, sides_of
from nsopt.dc.graph import Form
from nsopt.solvers.core.feasible._nonlinear import Nonlinear
from nsopt.solvers.core.feasible._polyhedron import Polyhedron
from nsopt.solvers.core.feasible._ranges import with_signs_on

_UNSEEN = 1e-9  # Two bounds that were given as they are conflict if they cross by more.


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
    """The polyhedron, and the nonlinear constraints, if any."""
    lower, upper = layout.lower if layout else np.full(size, -np.inf), np.full(size, np.inf)
    matrices, limits, nonlinear, has_equality = [], [], [], False
    is_quotient = np.zeros(size, dtype=bool)
    for item in items:
        if isinstance(item, Constraint) and not sides_of(item)[0].is_affine:
            form, is_equality = sides_of(item)
            nonlinear += [form, form * -1.0] if is_equality else [form]
            has_equality |= is_equality
            continue
        matrix, low, high = rows_of(item, layout, size)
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
    with np.errstate(invalid="ignore"):  # Bounds that cross only by rounding meet.
        crossing = lower - upper
        touching = (crossing > 0) & (crossing < ROUNDING * np.abs(lower))
    touching &= is_quotient | (crossing < _UNSEEN)
    upper[touching] = lower[touching]
    stacked = (
        (scipy.sparse.vstack(matrices, format="csr"), np.concatenate(limits)) if limits else ()
    )
    polyhedron = Polyhedron(lower, upper, *stacked)
    if not (nonlinear and layout):
        return polyhedron, None
    form = with_signs_on(polyhedron, layout, Form.stack(nonlinear))
    return polyhedron, Nonlinear(form, layout, has_equality)


def rows_of(item: Any, layout: Layout | None, size: int) -> tuple[Matrix, Floats, Floats]:
    """A linear constraint as A, low and high, where low ≤ A x ≤ high."""
    if not isinstance(item, Constraint):
        return _scipy_rows(item, size)
    assert layout is not None
    form, is_equality = sides_of(item)
    with interrupted_by(lambda: None):  # Even a run that has no time needs its rows.
        matrix, offset = layout.affine_map(form)
    return matrix, -offset if is_equality else np.full(form.size, -np.inf), -offset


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


def _scipy_rows(item: Any, size: int) -> tuple[Matrix, Floats, Floats]:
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
    return matrix, low.astype(float), high.astype(float)
