"""Weak duality: how far a convex model can fall below its value at a point x.

The model's change over a step d, with below ≤ d ≤ above, is at least

    slope·d + ½ Σ quadratic_j d_j² + Σ_p weight_p (a_p·d − slack_p)

for any weights that share out each maximum among its pieces p, and are nonnegative on constraints.
Along a variable with no curvature and no bound, that is −∞ unless the slopes cancel. A solver's
weights only nearly do that, so they are corrected until what is left is rounding error.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np
import scipy.linalg

from nsopt._rounding import EPSILON, ROUNDING
from nsopt._typing import Bools, Floats, Ints

if TYPE_CHECKING:
    from nsopt.solvers.core import Budget

_CORRECTIONS = 6  # Each of so many corrections gains many digits, or drops some pieces.
_MOST_WORK = 4e9  # A correction cannot be interrupted, so it takes at most so many multiplications.
_MOST_ENTRIES = 3e7  # Its matrix has at most so many entries, which take 240 MB.
_DEPENDENT = 1e-13  # A singular value counts as 0 below this share of the largest.
_VANISHED = 1e-9  # A weight that a correction cuts to this share of itself was meant to be 0.


class Gap(NamedTuple):
    """The model is nowhere more than ``size + noise`` below its value at x."""

    size: float
    noise: float = 0.0
    """What the rounding error in the slopes is worth, over the size of x."""


NO_PROOF = Gap(math.inf)


class Rows(Protocol):
    """The vectors a_p."""

    def combine(self, weight: Floats) -> Floats:
        """Σ weight_p a_p."""

    def combine_sizes(self, weight: Floats) -> Floats:
        """Σ weight_p |a_p|."""

    def part(self, pieces: Ints, variables: Ints) -> Floats:
        """Those rows and columns, as a dense matrix."""


@dataclass(frozen=True)
class DenseRows:
    """`Rows` from a matrix, which may also be a sparse one."""

    matrix: Floats

    def combine(self, weight: Floats) -> Floats:
        return np.asarray(weight @ self.matrix)

    def combine_sizes(self, weight: Floats) -> Floats:
        used = np.flatnonzero(weight)
        return np.asarray(weight[used] @ abs(self.matrix[used]))

    def part(self, pieces: Ints, variables: Ints) -> Floats:
        part = self.matrix[pieces][:, variables]
        return part if isinstance(part, np.ndarray) else part.toarray()


@dataclass(frozen=True, kw_only=True)
class Lagrangian:
    """The terms of the bound above."""

    x: Floats
    rows: Rows
    slack: Floats
    block: Ints
    """The maximum that a piece belongs to, or −1 for a constraint."""
    slope: Floats
    quadratic: Floats
    below: Floats
    above: Floats
    terms: Floats | float = 0.0
    """The size of further terms that went into the slopes, and cancelled there."""

    def gap(self, weight: Floats, wanted: float, budget: Budget) -> Gap:
        """The gap that these weights prove, after their correction. It aims at `wanted`."""
        terms = self.rows.combine_sizes(weight) + np.abs(self.slope) + self.terms
        flat = self.quadratic == 0
        best = self._corrected(weight, terms, flat, wanted, budget)
        if best.size > wanted and not flat.all():  # The curvature may be too slight to help.
            best = min(best, self._corrected(weight, terms, np.ones_like(flat), wanted, budget))
        return best

    def _corrected(
        self, weight: Floats, terms: Floats, eligible: Bools, wanted: float, budget: Budget
    ) -> Gap:
        """Cancel the slopes of the eligible variables whose gain matters."""
        held = (self.quadratic == 0) & (self.below == -np.inf) & (self.above == np.inf)
        # Partial sums of many terms stray further.
        share = ROUNDING + EPSILON * math.sqrt(np.count_nonzero(weight))
        best, previous = NO_PROOF, None
        for _ in range(_CORRECTIONS):
            slope = self.rows.combine(weight) + self.slope
            cancelled = np.abs(slope) <= share * terms
            gains = self._gains(np.where(cancelled, 0, slope))
            noise = self._noise(np.abs(slope) * cancelled + EPSILON * terms, cancelled)
            best = min(best, Gap(float(weight @ self.slack + gains.sum()), noise))
            costly = eligible & (gains > wanted / (4 * len(gains)))
            if best.size <= wanted or not costly.any() or budget.expired():
                break
            state = np.count_nonzero(weight), np.count_nonzero(held := held | costly)
            left = float((np.abs(slope[held]) / np.maximum(terms[held], math.ulp(0))).sum())
            if previous and state == previous[0] and left > previous[1] / 2:
                break  # These pieces cannot cancel these slopes.
            previous = state, left
            corrected = self._correction(weight, np.flatnonzero(held), slope, terms)
            if corrected is None:
                break
            weight = corrected
        return best

    def _noise(self, error: Floats, cancelled: Bools) -> float:
        """What these errors in the slopes are worth over the size of x.

        A variable at 0 has no size. It counts with 1 if rounding could hide a slope along it.
        """
        hidden = error * (cancelled & (self.x == 0))
        along = hidden / np.maximum(self.quadratic, np.maximum(hidden, math.ulp(0)))
        return float(error @ np.abs(self.x) + hidden @ along)

    def _gains(self, slope: Floats) -> Floats:
        """How far the Lagrangian falls along each variable."""
        size, room = np.abs(slope), np.where(slope > 0, -self.below, self.above)
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            step = np.minimum(size / self.quadratic, np.maximum(room, 0))
            gains = np.where(self.quadratic > 0, size - self.quadratic * step / 2, size) * step
        return np.where(size == 0, 0, gains)

    def _correction(
        self, weight: Floats, variables: Ints, slope: Floats, terms: Floats
    ) -> Floats | None:
        """The least relative change of the weights that cancels these slopes, and keeps each
        block's total."""
        used = np.flatnonzero(weight > 0)
        sharing = np.bincount(self.block[used] + 1)[self.block[used] + 1]
        pieces = used[(sharing > 1) | (self.block[used] < 0)]
        variables = variables[terms[variables] > 0]
        entries = len(pieces) * len(variables)
        if (
            not 0 < entries <= _MOST_ENTRIES
            or entries * min(len(pieces), len(variables)) > _MOST_WORK
        ):
            return None
        pieces = pieces[self.block[pieces].argsort(kind="stable")]
        old, rows = weight[pieces], self.rows.part(pieces, variables) / terms[variables]
        soft, leads = self.block[pieces] >= 0, np.ones(len(pieces), dtype=bool)
        leads[1:] = self.block[pieces[1:]] != self.block[pieces[:-1]]
        block = leads.cumsum() - 1
        squares = (old / np.bincount(block, old)[block]) ** 2
        shares = soft * squares / np.bincount(block, squares)[block]
        rows -= np.add.reduceat(rows * shares[:, None], leads.nonzero()[0])[block]
        rows *= old[:, None]
        target = -slope[variables] / terms[variables]
        if not np.isfinite(rows.sum() + target.sum()):
            return None
        options = {"check_finite": False, "lapack_driver": "gelsy"}
        factor = 1 + scipy.linalg.lstsq(rows.T, target, _DEPENDENT, **options)[0]
        new = old * np.where(factor > _VANISHED, factor, 0)
        totals = np.bincount(block, new)[block]
        if not totals[soft].all():
            return None
        new[soft] *= np.bincount(block, old)[block][soft] / totals[soft]
        weight = weight.copy()
        weight[pieces] = new
        return weight
