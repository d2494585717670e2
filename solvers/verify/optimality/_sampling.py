"""What the answers of a bare oracle near x can show. Without convexity they exclude nothing."""

from __future__ import annotations

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt.solvers.core import Budget, Problem
from nsopt.solvers.verify.optimality._cells import shortest_point

_SAMPLES_PER_VARIABLE, _LEAST_SAMPLES = 4, 40
_CLOSER = 1e-3  # A second step of this share shows that a fall is of first order.
_PERSISTS = 0.5  # This share of the slope must be left there.


def sampled(problem: Problem, tol: float, budget: Budget) -> tuple[bool | None, Floats | None]:
    """Whether 0 is in the hull of gradients within tol of the start; a direction of descent."""
    x, rng = problem.start, np.random.default_rng(0)
    step = tol + ROUNDING * np.abs(x).max() / _CLOSER
    matrix, limit = problem.polyhedron.inequalities
    normals = matrix[np.flatnonzero(limit - matrix @ x <= step)].toarray()
    gradients = [problem.function.f1(x)[1]]
    is_clarke, d = None, -gradients[0]
    for _ in range(_LEAST_SAMPLES + _SAMPLES_PER_VARIABLE * len(x)):
        for aim in (d, rng.normal(size=len(x))):
            y = problem.project(x + step * aim / (np.abs(aim).max() or 1.0))
            gradients.append(problem.function.f1(y)[1])
        size = np.abs(gradients).max() or 1.0
        d = -shortest_point(np.array(gradients) / size, normals, budget)
        if is_clarke := bool(np.abs(d).max() <= tol) or None:
            break
        if _falls(problem, d, step, tol * size):
            return None, d
    leads = (sign * g for g in gradients[:_LEAST_SAMPLES] for sign in (-1, 1) if g.any())
    return is_clarke, next((d for d in leads if _falls(problem, d, step, tol * size)), None)


def _falls(problem: Problem, d: Floats, step: float, slack: float) -> bool:
    """Whether f is lower a step along d, with a slope that does not fade towards x."""
    x, d = problem.start, d / np.abs(d).max()
    if problem.violation(x + step * d) > problem.violation(x) + ROUNDING * (step + np.abs(x).max()):
        return False
    (f, far), (_, near) = (problem.function.f1(x + s * step * d) for s in (1, _CLOSER))
    return bool(f < problem.function(x) and far @ d < -slack and near @ d < _PERSISTS * (far @ d))
