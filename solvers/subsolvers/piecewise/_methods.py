"""The three methods that improve the weights, and when each should have its turn.

Coordinate descent goes first. Where that is slow (large C, raw features, no quadratic term) the
active-set method takes over, and then cvxopt. Costs are counted in multiplications, so the choice
is the same on every machine.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from nsopt.solvers.subsolvers.piecewise._metric import Metric
from nsopt.solvers.subsolvers.piecewise._pieces import Pieces
from nsopt.solvers.subsolvers.piecewise._working_set import MOST_ROWS, WIDE

SMALL = 100
"""The active-set method finishes so many pieces in about one round."""
_PYTHON = 3e5  # A round's Python takes as long as so many multiplications.
_PROGRESS = 0.99  # A gap counts as better once it is this share of the best.
_SPARE_MEMBERS, _SPARE_ROWS = 10, 40  # The cost estimate adds so many active pieces and rows.
_ROWS_PER_SPLIT = 1.5  # A working set has about so many rows for each piece with split weight.
_BLAS_SPEED = 12  # BLAS multiplies so many times faster than a pivot's loops.
_CACHED_ROWS, _CACHE_SPEED = 500, 4  # Pivots on fewer rows than these are so many times faster.


class Method(Enum):
    COORDINATE = auto()
    ACTIVE_SET = auto()
    CVXOPT = auto()


NEXT = {Method.COORDINATE: Method.ACTIVE_SET, Method.ACTIVE_SET: Method.CVXOPT}
"""Each method hands over to this one when it gives up."""
_PATIENCE = {Method.COORDINATE: 24, Method.ACTIVE_SET: 24, Method.CVXOPT: 4}
"""A method gives up after so many rounds without a better gap."""
_MOST_ROUNDS = {Method.COORDINATE: 5000, Method.ACTIVE_SET: 300, Method.CVXOPT: 300}
"""These are several times the rounds that a method needs where it suits the problem."""


@dataclass
class Turn:
    """One method's work on one majorant."""

    method: Method
    rounds: int = 0
    stalled: int = 0
    smallest: float = math.inf
    work: float = 0.0
    drift: float = math.inf
    """The residual when the proximal centre last moved."""

    def count(self, gap: float) -> None:
        self.stalled = 0 if gap < _PROGRESS * self.smallest else self.stalled + 1
        self.smallest, self.rounds = min(self.smallest, gap), self.rounds + 1

    @property
    def is_over(self) -> bool:
        return self.stalled > _PATIENCE[self.method] or self.rounds > _MOST_ROUNDS[self.method]


def first_method(m: Pieces, metric: Metric) -> Method:
    flat = np.count_nonzero((m.quadratic == 0) & (metric.spread > 0))
    suits_coordinates = flat <= len(metric.offsets) and len(m.slack) > SMALL
    return Method.COORDINATE if suits_coordinates else Method.ACTIVE_SET


def active_set_cost(m: Pieces, split: int) -> float:
    """About the multiplications that the active-set method would need from here, where `split`
    pieces share a block's weight."""
    n = len(m.linear)
    rank, rows = (
        min(split, n) + _SPARE_MEMBERS,
        min(_ROWS_PER_SPLIT * split + _SPARE_ROWS, MOST_ROWS),
    )
    dense = m.dense_ptr.item(-1)
    one_pass = m.sparse_ptr.item(-1) + (dense and dense * m.dense_place.item(0, 1))
    gram = rows**2 * min(n, WIDE) / _BLAS_SPEED
    pivots = (split / 2 + _SPARE_MEMBERS) * (rows + 3 * rank) * rank
    pivots /= _CACHE_SPEED if rows < _CACHED_ROWS else 1
    # A weight passes from piece to piece, so the more a block has, the more passes it takes.
    kinks = max(len(m.slack) / max(len(m.weight), 1) - 1, 1)
    return float((2 + 2 * split / MOST_ROWS) * (_PYTHON + kinks * one_pass + gram) + pivots)
