"""Whether 0 is in the Clarke subdifferential: the hull of the gradients on all open cells.

The hull grows by Wolfe's method. With g its shortest point, a cell is sought whose gradient has no
positive product with g. If there is none, −g separates the whole hull from 0.
"""

from __future__ import annotations

import numpy as np

from nsopt._typing import Floats
from nsopt.solvers.core import Budget
from nsopt.solvers.verify.optimality._cells import Cells, shortest_point
from nsopt.solvers.verify.optimality._chain_rule import SLOPE_NOISE
from nsopt.solvers.verify.optimality._derivative import Derivative

_JITTER = 1e-6  # So large an offset takes a direction off the walls between cells.
# So many random directions are tried before a search, and before giving up.
_PROBES, _LAST_PROBES = 10, 200
_MOST_GRADIENTS = 2000  # The hull of more gradients takes too long to search.


def is_clarke_stationary(derivative: Derivative, budget: Budget) -> bool | None:
    """For a derivative whose cone is of linear constraints."""
    units, rng = derivative.units, np.random.default_rng(0)
    normals = derivative.cone[:, : derivative.size].toarray() * units
    kinks = [kink for _, kink in derivative.needed]
    cells = None if any(kink.is_curved for kink in kinks) else Cells(derivative, budget)
    gradients = [derivative.gradient(rng.normal(size=len(units)) * units)]
    while len(gradients) < _MOST_GRADIENTS:
        shortest = shortest_point(np.array(gradients) * units, normals, budget)
        if (np.abs(shortest) <= derivative.slack * units + SLOPE_NOISE).all():
            return True
        d = -shortest * units / np.abs(shortest).max()
        level = -float(derivative.slack @ np.abs(d))
        noise = rng.normal(size=(_PROBES if cells else _LAST_PROBES, len(d))) * units
        if (found := _probed(derivative, d, level, noise)) is None:
            if cells is None:
                return None
            if (found := cells.gradient_above(d, level)) is None:
                break
        if any(np.array_equal(found, known) for known in gradients):
            return None
        gradients.append(found)
    else:
        return None
    if all(kink.is_flat for kink in kinks):
        return False
    # Between curved walls, a cell can be too thin at x for the derivative to show it.
    thin = Cells(derivative, budget, curved_walls=False).gradient_above(d, level)
    return False if thin is None else None


def _probed(derivative: Derivative, d: Floats, level: float, noise: Floats) -> Floats | None:
    """A gradient that reaches the level along d. If f is convex, the one ahead is the best."""
    aims = d + _JITTER * noise[0], -d + _JITTER * noise[0], *noise[1:]
    return next((g for g in map(derivative.gradient, aims) if g @ d >= level), None)
