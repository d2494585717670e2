"""Evidence that constraints conflict: boxes that cover the bounds, on each of which interval
arithmetic shows one of them broken. It needs no convexity, but suits only a few variables."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from nsopt._typing import Floats

if TYPE_CHECKING:
    from nsopt.solvers.core import Budget, Problem

_MOST_BOXES = 1500  # So many boxes take about a second.
_MOST_VARIABLES = 20  # Beyond so many variables, splitting boxes is hopeless.
_OUTWARDS = 16.0  # An endless side is split at so many times its finite end.
_MARGIN = 1e-9  # A box is widened by this share of each end, against rounding.


def boxes_prove_empty(problem: Problem, budget: Budget) -> bool:
    """Whether no point meets the nonlinear constraints, with the bounds and the linear ones."""
    boxes = [(problem.polyhedron.lower, problem.polyhedron.upper)]
    with np.errstate(all="ignore"):
        for _ in range(_MOST_BOXES if problem.size <= _MOST_VARIABLES else 1):
            lower, upper = boxes.pop(0)
            if not _is_excluded(problem, lower, upper):
                boxes += _halves(lower, upper)
            if not boxes or budget.expired():
                break
    return not boxes


def _is_excluded(problem: Problem, lower: Floats, upper: Floats) -> bool:
    nonlinear, matrix = problem.nonlinear, problem.polyhedron.matrix
    assert nonlinear is not None
    lower, upper = lower - _MARGIN * np.abs(lower), upper + _MARGIN * np.abs(upper)
    least = nonlinear.layout.interval(nonlinear.form, lower, upper)[0]
    if (least > _MARGIN * np.abs(nonlinear.form.offset)).any():
        return True
    if not matrix.shape[0]:
        return False
    rows = matrix.maximum(0) @ lower + matrix.minimum(0) @ upper
    return bool((rows > problem.polyhedron.limit).any())


def _halves(lower: Floats, upper: Floats) -> list[tuple[Floats, Floats]]:
    """Split the side that is widest beside its distance from 0."""
    nearest = np.abs(np.clip(0, lower, upper))
    endless = np.isinf(upper - lower)
    width = np.where(
        endless, 2 + 1 / (1 + nearest), (upper - lower) / (1 + upper - lower + nearest)
    )
    j = int(np.argmax(np.where(endless & (nearest > 1), 1 / (1 + np.log1p(nearest)), width)))
    if endless[j]:
        outwards = max(_OUTWARDS * nearest[j], 2.0) * (1 if lower[j] >= 0 else -1)
        middle = 0.0 if lower[j] < 0 < upper[j] else outwards
    else:
        middle = (lower[j] + upper[j]) / 2
    here = np.arange(len(lower)) == j
    return [(lower, np.where(here, middle, upper)), (np.where(here, middle, lower), upper)]
