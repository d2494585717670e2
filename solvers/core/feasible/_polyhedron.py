"""The feasible set of bounds and linear constraints."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from nsopt._rounding import EPSILON, ROUNDING, column_sizes, unit_rows
from nsopt._typing import Floats, Matrix
from nsopt.solvers.core._budget import Budget
from nsopt.solvers.core.feasible._clipping import MOST_ROWS, Clipping
from nsopt.solvers.qp import dual_projection, sparse_projection

FEASIBLE = 1e-12
"""The violation that a projection may leave, relative to the row's terms, or to 1 if less."""
_ACCEPTED = 1e-7  # A result may leave this share, since the steps' errors add up in it.
_ROUNDS = 100  # A projection takes at most so many rounds, each on the rows that are violated.
_NEW_ROWS = 1000  # A round adds at most so many rows, which keeps its Gram matrix small.
_MANY_ACTIVE = 300  # From so many rows, an interior-point method is the quicker.
_REFINEMENTS = 4  # Its answer is refined so many times, by some eight digits each.
_FAR = 1e6  # A row whose room is so many times the violation would only cost it precision.
_DEPTHS = EPSILON * 4.0 ** np.arange(8)  # A point is moved inside by these shares of its terms.
_TERMS = 30  # A long sum may err by a machine epsilon for each so many of its terms.
_PATIENCE = 3  # Once no row is new, so many rounds may pass without halving the violation.


class Polyhedron:
    """The points with ``lower <= x <= upper`` and ``matrix @ x <= limit``.

    The rows are scaled to length 1, and an equality is two of them.
    """

    def __init__(
        self, lower: Floats, upper: Floats, matrix: Matrix = None, limit: Floats | None = None
    ) -> None:
        self.lower, self.upper = lower, upper
        self.limit = np.empty(0)
        self._matrix, self._lengths = None, np.empty(0)
        if matrix is not None and limit is not None and len(limit):
            self._matrix, self._lengths = unit_rows(matrix)
            self.limit = limit / self._lengths
        self.unit = np.minimum(1.0, 1 / self._lengths)
        """What a violation of 1, in the user's units, is in each scaled row; at most 1."""
        self.rounding = ROUNDING
        """The share of a row's terms by which rounding may break it."""
        self.is_everything = not (
            len(self.limit) or np.isfinite(lower).any() or np.isfinite(upper).any()
        )

    @property
    def matrix(self) -> Matrix:
        if self._matrix is None:
            return scipy.sparse.csr_array((0, len(self.lower)))
        return self._matrix

    @cached_property
    def inequalities(self) -> tuple[Matrix, Floats]:
        """A and b for which the set is A x ≤ b: the bounds first, and then the rows."""
        low, high = np.flatnonzero(np.isfinite(self.lower)), np.flatnonzero(np.isfinite(self.upper))
        signs = np.repeat([-1.0, 1.0], [len(low), len(high)])
        parts = signs, np.concatenate([low, high]), np.arange(len(signs) + 1)
        matrix = scipy.sparse.csr_array(parts, shape=(len(signs), len(self.lower)))
        if self._matrix is not None:
            matrix = scipy.sparse.vstack([matrix, self._matrix], format="csr")
        return matrix, np.concatenate([-self.lower[low], self.upper[high], self.limit])

    @cached_property
    def standard_form(self) -> tuple[Matrix, Floats, int]:
        """The same with each pair of opposite rows as one equality, and how many those are. They
        come first."""
        return _with_equalities(*self.inequalities)

    def strict(self) -> Polyhedron:
        """The same set, whose rows tolerate no more than the rounding of x and of their sums."""
        strict = copy.copy(self)
        strict.unit, strict.rounding = 0 * self.unit, EPSILON
        return strict

    def near(self, x: Floats, radius: float) -> Polyhedron:
        """Its part in a cube around x."""
        return self.within(x - radius, x + radius)

    def within(self, lower: Floats, upper: Floats) -> Polyhedron:
        """Its part in a box."""
        part = copy.copy(self)
        part.lower, part.upper = np.maximum(self.lower, lower), np.minimum(self.upper, upper)
        part.is_everything = False
        for derived in ("inequalities", "standard_form", "clipping"):
            vars(part).pop(derived, None)
        return part

    @cached_property
    def column_sizes(self) -> Floats:
        return column_sizes(self.matrix)

    def violation(self, x: Floats) -> float:
        """The largest violation, in the units that the constraints were given in."""
        if self.is_everything:
            return 0.0
        worst = max((self.lower - x).max(), (x - self.upper).max(), 0.0)
        if self._matrix is not None:
            worst = max(worst, ((self._matrix @ x - self.limit) * self._lengths).max())
        return float(worst)

    def tolerance(self, x: Floats, seen: Floats, share: float = FEASIBLE) -> Floats:
        """Each row's own: the rounding error of its terms at x, and a share of its terms at the
        sizes `seen` on the way there. Far from the origin, only the former grows."""
        terms = self._magnitudes @ np.abs(x) + np.abs(self.limit)
        trace = EPSILON * np.abs(x).max()  # Rounding leaves this in a row whose terms are all 0.
        size = np.minimum(terms + self._magnitudes @ seen + trace, self.unit)
        return np.asarray(np.maximum(self.rounding, self._sum_errors) * terms + share * size)

    def accepts(self, x: Floats, start: Floats) -> bool:
        """Whether x is feasible enough to be the result of a run from `start`."""
        if self.is_everything:
            return True
        slack = ROUNDING * np.abs(x) + FEASIBLE * np.minimum(np.abs(x - start), 1)
        if (np.maximum(self.lower - x, x - self.upper) > slack).any():
            return False
        if self._matrix is None or self._holds(x, np.abs(start), _ACCEPTED):
            return True
        trace = np.abs(x * self.column_sizes).max() / self.column_sizes
        return self._holds(x, np.abs(start) + _ACCEPTED * trace, _ACCEPTED)

    def nearest(self, x: Floats, budget: Budget) -> Floats | None:
        """The nearest feasible point, or None if none is found.

        If the rows are too badly scaled for that, it is the nearest in equilibrated variables.
        """
        if self.is_everything:
            return x
        if (self.lower > self.upper).any() or not np.isfinite(x).all():
            return None
        clipped: Floats = np.clip(x, self.lower, self.upper)
        if self._holds(clipped, np.abs(x)):
            return clipped
        found = self.by_clipping(x, budget)[0] if self.is_large else None
        if found is None and self.is_large:
            found = self._projected_at_once(x, budget)
        if found is None:
            found = self._projected(x, np.ones(len(x)), budget)
        if found is None and np.ptp(self.column_sizes) > 0:
            found = self._projected(x, self.column_sizes, budget)
        return found

    def where_defined(self, f: Callable[[Floats], float], x: Floats) -> Floats:
        """x, or if f is NaN there, a point just inside the rows that x meets to a tolerance."""
        y = x
        for depth in _DEPTHS:
            if not math.isnan(f(y)):
                break
            matrix, limit = self.inequalities
            excess = matrix @ x - limit + depth * (abs(matrix) @ np.abs(x) + np.abs(limit))
            rows = np.flatnonzero(excess > 0)
            step = scipy.sparse.linalg.lsqr(matrix[rows], excess[rows], atol=0, btol=0)[0]
            y = np.clip(x - step, self.lower, self.upper)
        return y

    def _holds(self, x: Floats, seen: Floats, share: float = FEASIBLE) -> bool:
        if self._matrix is None:
            return True
        return bool((self._matrix @ x - self.limit <= self.tolerance(x, seen, share)).all())

    @cached_property
    def _magnitudes(self) -> Matrix:
        return abs(self.matrix)

    @cached_property
    def _sum_errors(self) -> Floats:
        """The share of each row's terms by which its sum may err, from their number."""
        return np.asarray(EPSILON / _TERMS * np.diff(self._magnitudes.indptr))

    @property
    def is_large(self) -> bool:
        """Whether so many rows or bounds may be active that adding them one by one is slow."""
        bounded = np.isfinite(self.lower) | np.isfinite(self.upper)
        count = len(self.limit) and len(self.limit) + int(bounded.sum())
        return min(count, len(bounded)) > _MANY_ACTIVE

    @cached_property
    def clipping(self) -> Clipping | None:
        """The quickest way to project, if there is one: for many bounds and not too many rows."""
        if not 0 < len(self.limit) <= 2 * MOST_ROWS:
            return None
        rows, limit, equalities = _with_equalities(self.matrix, self.limit)
        bounded = np.count_nonzero(np.isfinite(self.lower) | np.isfinite(self.upper))
        is_a_face = 2 * np.count_nonzero(self.lower == self.upper) > len(self.lower)
        is_few = len(limit) <= MOST_ROWS and (is_a_face or len(limit) <= bounded / 2)
        return Clipping(self.lower, self.upper, rows, limit, equalities) if is_few else None

    def by_clipping(
        self, x: Floats, budget: Budget, weight: Floats | None = None
    ) -> tuple[Floats, Floats] | tuple[None, None]:
        """The projection and the rows' weights, from which the next one may start."""
        if (clipping := self.clipping) is None:
            return None, None
        seen, first = np.abs(x), clipping.no_weights if weight is None else weight
        for y, error, weight in clipping.projections(x, first):
            budget.check()
            is_settled = error <= FEASIBLE * max(seen.max(), np.abs(y).max())
            if is_settled and self._holds(y, np.maximum(seen, np.abs(y))):
                return y, weight
        return None, None

    def _projected_at_once(self, x: Floats, budget: Budget) -> Floats | None:
        """By an interior-point method. Each round is in units of the violation that is left."""
        (matrix, limit, equalities), seen = self.standard_form, np.abs(x)
        for _ in range(_REFINEMENTS):
            room = limit - matrix @ x
            unit = max(-room.min(), room[:equalities].max(initial=0))
            near = np.flatnonzero(room <= _FAR * unit)
            step = sparse_projection(matrix[near], room[near] / unit, equalities, budget)
            if step is None:
                break
            x = x + unit * step
            clipped: Floats = np.clip(x, self.lower, self.upper)
            if self._holds(clipped, seen := np.maximum(seen, np.abs(x))):
                return clipped
        return None

    def _projected(self, x: Floats, size: Floats, budget: Budget) -> Floats | None:
        """Project in the variables ``size * x``, on the rows that have weight or are violated."""
        matrix, limit = self.inequalities
        rows, lengths = matrix, np.ones(len(limit))
        if (size != 1).any():
            rows, lengths = unit_rows(matrix @ scipy.sparse.diags_array(1 / size))
        weight, seen, least, stalled = np.zeros(len(limit)), np.abs(x), np.inf, 0
        for _ in range(_ROUNDS):
            value = (matrix @ x - limit) / lengths
            violated = np.flatnonzero((value > 0) & (weight == 0))
            if len(violated) <= _NEW_ROWS and value.max() > least / 2:
                stalled += 1
            if stalled > _PATIENCE * (1 + len(limit) // _NEW_ROWS) + _PATIENCE:
                break
            least = min(least, value.max())
            new = violated[np.argsort(-value[violated])[:_NEW_ROWS]]
            chosen = np.r_[np.flatnonzero(weight > 0), new]
            step = dual_projection(rows[chosen], value[chosen], weight[chosen], budget)
            if step is None:  # The rows conflict, unless that is by rounding alone.
                room = np.zeros(len(limit))
                room[len(limit) - len(self.limit) :] = self.tolerance(x, seen) / 2
                relaxed = (value - room / lengths)[chosen]
                step = dual_projection(rows[chosen], relaxed, weight[chosen], budget)
            if step is None:
                break
            weight[chosen], x = step[0], x + step[1] / size
            clipped: Floats = np.clip(x, self.lower, self.upper)
            seen = np.maximum(seen, np.abs(x))
            if self._holds(clipped, seen):
                return clipped
            budget.check()
        return None


def _with_equalities(matrix: Matrix, limit: Floats) -> tuple[Matrix, Floats, int]:
    probe = matrix @ np.random.default_rng(0).uniform(1, 2, matrix.shape[1])
    keys = probe + 1j * limit
    is_paired = np.isin(keys, -keys) & (probe != 0)
    equalities = np.flatnonzero(is_paired & (probe > 0))
    kept = np.concatenate([equalities, np.flatnonzero(~is_paired)])
    return matrix[kept], limit[kept], len(equalities)
