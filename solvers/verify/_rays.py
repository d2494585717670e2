"""Evidence that a problem is unbounded: a feasible ray along which f falls at least linearly.

The ray is followed to the end of double precision: until x is too large to square, or f overflows,
or its fall is lost in the rounding of its own terms. In the last case an expression must have no
bend further out, and no curvature when its terms are added up exactly. A large x only says when to
look for a ray.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Iterator

import numpy as np
import scipy.linalg
import scipy.sparse

from nsopt._rounding import EPSILON, ROUNDING, column_sizes, unit_rows
from nsopt._typing import Floats, Matrix
from nsopt.dc import Ray, affine_maps, graph_of
from nsopt.solvers.core import Context, Problem

_DEEP = -1e100  # Where f has fallen below this, an overflow confirms the fall.
_END = 1e150  # This is the largest x whose square is finite, with room for sums.
_FAR = 1e100  # At an x of this size, a square dwarfs any linear term, and still does not overflow.
_OVERFLOWING = 1e200  # Terms this large may be infinite one stride on.
_LOST = 10 * ROUNDING  # The direction errs by ROUNDING of the terms, and a power multiplies that.
# Multipliers may turn the rows' rounding into a fall of f so many times as large.
_MULTIPLIED = 1e3
_STRIDE = 30.0  # Each sample of the ray is so many times further out than the one before.
_SAMPLES = 3  # The fall must keep its rate over so many of the last samples.
_NEGLIGIBLE = (0.0, 1e-9, 1e-5, 1e-2)  # These shares of the direction may be the solver's error.
_MOST_WORK = 4e9  # One projection of the direction may take so many multiplications.


def is_unbounded(context: Context, x: Floats, direction: Floats) -> bool:
    """Whether a ray from the feasible point x, in about this direction, is evidence."""
    problem = context.problem
    if not direction.any() or context.floor > -math.inf:
        return False
    graph = graph_of(problem.function)
    for candidate in _candidates(problem, direction):
        if context.expired():
            break
        ray = graph and Ray(graph.form, graph.layout, x, candidate, ROUNDING)
        along = _along(ray) if ray else _oracles_along(context, x, candidate)
        last = _END / np.abs(candidate).max()
        end, is_lost = _end_of_the_fall(along, last)
        if not end:
            continue
        if is_lost and ray and (ray.bends(end, last) or _may_rise(ray, last)):
            continue
        if is_lost and not ray and _rises(along, end, last):
            continue
        is_clear = _is_clear_of_the_rows(problem, x, candidate)
        if is_clear and _stays_feasible(problem, x, candidate, end):
            return True
    return False


def _may_rise(ray: Ray, last: float) -> bool:
    """Whether an entry may rise faster than linearly, once its large terms are added up exactly.

    In x² − y² + 10⁻²⁰x² along x = y, that shows the last term. If the direction is so rounded that
    the others leave a remainder of either sign, it could hide such a term.
    """
    t = min(last, _FAR / np.abs(ray.direction).max())
    value, size = ray.exactly(t), ray(t)[1]
    return not ((np.abs(value) <= _FAR**1.5) | (value <= -_LOST * size)).all()


def _rises(along: _Along, t: float, last: float) -> bool:
    """Whether oracles, whose terms cannot be added up exactly, end above their own rounding."""
    f = along(0.0)[0]
    while (t := t * _STRIDE**_SAMPLES) <= last:
        value, size = along(t)
        if value - f > 2 * EPSILON * size:
            return True
    return False


def _is_clear_of_the_rows(problem: Problem, x: Floats, direction: Floats) -> bool:
    """Whether f still falls without the rates that the rows' own tolerance could explain."""
    graph = graph_of(problem.function)
    if graph is None or not len(problem.polyhedron.limit):
        return True
    ray = Ray(graph.form, graph.layout, x, direction, _MULTIPLIED * ROUNDING)
    return bool(_end_of_the_fall(_along(ray), _END / np.abs(direction).max())[0])


def _candidates(problem: Problem, direction: Floats) -> Iterator[Floats]:
    """Directions in which the polyhedron has no end. In each, more of the rates that are nearly
    0, of variables, constraints and the expressions' linear maps, are made 0."""
    polyhedron, graph = problem.polyhedron, graph_of(problem.function)
    forms = [] if graph is None else [graph.form]
    forms += [] if problem.nonlinear is None else [problem.nonlinear.form]
    maps = [affine_maps([form], problem.layout)[0] for form in forms if problem.layout]
    matrix = scipy.sparse.vstack([polyhedron.matrix, *maps], format="csr")
    size = column_sizes(matrix)
    matrix = unit_rows(matrix @ scipy.sparse.diags_array(1 / size))[0]
    is_constraint, latest = np.arange(matrix.shape[0]) < len(polyhedron.limit), 0 * direction
    for share in _NEGLIGIBLE:
        d = direction * size / np.abs(direction * size).max()
        level = np.abs(matrix @ d) <= share
        for _ in range(_SAMPLES + 1):  # A projection can turn d towards further constraints.
            blocked = np.isfinite(np.where(d > 0, polyhedron.upper, polyhedron.lower))
            d[blocked | (np.abs(d) <= max(share, ROUNDING) * np.abs(d).max())] = 0
            rate = matrix @ d
            moving = np.abs(rate) > ROUNDING * (abs(matrix) @ np.abs(d))
            level |= is_constraint & moving & (rate > 0)
            if not (level & moving).any():
                if d.any() and not np.array_equal(d, latest):
                    latest = d
                    yield d / size * np.abs(direction * size).max()
                break
            d = _in_the_null_space(matrix[np.flatnonzero(level)], d)


def _in_the_null_space(rows: Matrix, d: Floats) -> Floats:
    """The nearest vector that the rows map to 0, with the zeros of d."""
    free, d = np.flatnonzero(d), d.copy()
    if rows.shape[0] * len(free) * min(rows.shape[0], len(free)) > _MOST_WORK:
        return 0 * d
    dense, before = rows[:, free].toarray(), np.abs(d).max()
    for _ in range(2):  # The second pass removes the rounding error of the first.
        d[free] -= scipy.linalg.lstsq(dense, dense @ d[free], ROUNDING, lapack_driver="gelsy")[0]
    return d if np.abs(d).max() > math.sqrt(ROUNDING) * before else 0 * d


_Along = Callable[[float], tuple[float, float]]
"""t -> f at x + t·direction, and the size of its terms."""


def _along(ray: Ray) -> _Along:
    def along(t: float) -> tuple[float, float]:
        value, size = ray(t)
        return float(value[0]), float(size[0])

    return along


def _oracles_along(context: Context, x: Floats, direction: Floats) -> _Along:
    def along(t: float) -> tuple[float, float]:
        if context.expired():
            return math.inf, math.inf
        y = x + t * direction
        context.monitor.nfev += 1
        try:
            with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
                at = context.problem.function.evaluate(y)
        except (ValueError, OverflowError):  # An oracle need not be finite so far out.
            return math.nan, math.inf
        return at.f, abs(at.f1) + abs(at.f2) + float(np.abs(at.g1 - at.g2) @ np.abs(y))

    return along


def _end_of_the_fall(along: _Along, end: float) -> tuple[float, bool]:
    """How far the ray could be followed, if f fell at an undiminished rate there, or else 0; and
    whether the fall was then lost in rounding."""
    f, size = along(0.0)
    rates: list[float] = []
    t, is_lost = 1.0, False
    while t <= end:
        before, (value, size) = size, along(t)
        overflows = math.isnan(value) or (value < f and size == math.inf)
        if value == -math.inf or (overflows and f < _DEEP):
            return t, False
        if math.isnan(value) and before > _OVERFLOWING:
            break
        if not math.isfinite(value):
            return 0.0, False
        expected = f + t * (rates[-1] if rates else 0.0)
        if is_lost := max(abs(expected - f), abs(value - f)) <= _LOST * size:
            break
        if value > f and rates and rates[-1] < 0:  # f has turned upwards.
            return 0.0, False
        rates.append((value - f) / t)
        t *= _STRIDE
    last = rates[-_SAMPLES:]
    is_steady = len(last) == _SAMPLES and max(last) <= last[0] / 2 < 0
    return t / _STRIDE if is_steady else 0.0, is_lost


def _stays_feasible(problem: Problem, x: Floats, direction: Floats, end: float) -> bool:
    """Whether the nonlinear constraints hold far out as well as they do at x.

    Rounding erases a constant beside huge terms, so each is judged at the last sample that tells.
    One that rounding leaves in doubt at x must hold with room to spare further on.
    """
    if problem.nonlinear is None:
        return True
    ray = Ray(problem.nonlinear.form, problem.nonlinear.layout, x, direction, ROUNDING)
    if _may_rise(ray, end):
        return False
    in_doubt = problem.nonlinear.in_doubt(x)
    first, first_size = ray(0.0)
    allowed, t = np.where(in_doubt, 0, np.maximum(first, 0)), end
    is_open = is_untold = np.ones(len(allowed), dtype=bool)
    while t > 1 / _END and is_untold.any():
        excess, size = ray(t)
        is_last = t > end / _STRIDE**_SAMPLES
        error = np.where(np.isfinite(size), ROUNDING * size, 0)
        if (is_untold & ~(excess <= allowed + (0 if is_last else error))).any():
            return False
        is_open = is_open & (is_last | ~is_untold | (excess > allowed - error))
        t /= _STRIDE
        # A long direction is far out even at t = 1, so the samples go on until they are near x.
        is_untold = is_untold & is_open & ((t >= 1) | (size > _STRIDE * first_size))
    return not (is_open & in_doubt).any()
