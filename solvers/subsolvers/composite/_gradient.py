"""The losses' gradient Aᵀu, worked out only where it may matter.

Let v be the combination of two earlier pulls that is nearest to the pull u. Their gradients are
known, and so is Aᵀv. For each column aⱼ,

    |aⱼ·u − aⱼ·v| ≤ ‖aⱼ‖ ‖u − v‖.

A block that its kink holds against every gradient within that error adds nothing to a step or to
the duality gap, so its columns are not read. Along a lasso's path u is piecewise linear, and most
weights need no pass over A. This is safe screening, as in El Ghaoui, Viallon and Rabbani, Pacific
J. Optim. 8 (2012) 667–698, but it holds for one u only.
"""

from __future__ import annotations

import math

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats, Ints, Matrix
from nsopt.dc.tape import COLUMN_COST
from nsopt.solvers.subsolvers.composite._design import Design
from nsopt.solvers.subsolvers.composite._penalty import Penalty, list_doubtful

_PYTHON = 300_000  # An estimate takes about as long as a pass over so many entries.


class Gradient:
    """Its entries follow the variables in `order`."""

    doubtful: Ints
    """The blocks that no kink is known to hold. Their entries have no error."""
    value: Floats
    error: Floats

    def __init__(self, design: Design, order: Ints) -> None:
        self._design, self._order, self.lengths = design, order, design.lengths[order]
        self._passes: list[tuple[Floats, Floats]] = []
        # So many columns take half the time of a pass, with that of the estimate.
        spare = (design.entries / 2 - _PYTHON) / COLUMN_COST - len(order)
        self._most = spare * len(order) / max(design.entries, 1)

    def take(self, pull: Floats, own: Ints, columns: Matrix) -> None:
        """Go on to another pull. The `columns` of the variables `own` are at hand."""
        self._pull = pull
        if self._most <= 0 or not self._passes:
            self._read_all()
            return
        pulls = np.array([earlier for earlier, _ in self._passes])
        shares = _nearest_combination(pulls, pull)
        rest, terms = pull - shares @ pulls, np.abs(shares) @ np.abs(pulls)
        self.error = self.lengths * (math.sqrt(rest @ rest) + ROUNDING * math.sqrt(terms @ terms))
        self.value = shares[0] * self._passes[0][1] + shares[1] * self._passes[1][1]
        if len(own):
            self.value[own], self.error[own] = pull @ columns, 0

    def settle(self, penalty: Penalty) -> None:
        """Find the `doubtful` blocks of this penalty, and work their entries out."""
        listed = np.empty(len(penalty.radial), dtype=np.int64)
        self.doubtful = listed[: list_doubtful(penalty, self.value, self.error, listed)]
        if self._most <= 0:
            return
        own = penalty.variables(self.doubtful)
        own = own[self.error[own] != 0]
        if len(own) > self._most:
            self._read_all()
            self.settle(penalty)
        elif len(own):
            self.value[own] = self._pull @ self._design.columns(self._order[own])
            self.error[own] = 0

    def _read_all(self) -> None:
        self.value = self._design.transposed(self._pull)[self._order]
        self.error, latest = np.zeros(len(self._order)), (self._pull, self.value)
        self._passes = [latest, self._passes[0] if self._passes else latest]


def _nearest_combination(pair: Floats, u: Floats) -> Floats:
    """The shares of two vectors that come nearest to u. Any others would only widen the error."""
    ((a, b), (_, c)), (first, second) = (pair @ pair.T).tolist(), (pair @ u).tolist()
    if not (determinant := a * c - b * b) > ROUNDING * a * c:
        return np.array([first / a if a else 0.0, 0.0])
    return np.array(
        [(c * first - b * second) / determinant, (a * second - b * first) / determinant]
    )
