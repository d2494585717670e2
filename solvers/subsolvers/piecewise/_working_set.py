"""Exact steps on `Pieces`: solve the dual on the pieces that matter now, and hold the rest.

With the Gram matrix G of the chosen pieces in the `Metric`, and their values v at the present step,
the change δ of their weights α solves

    maximise  v·δ − ½ δᵀGδ,  with α + δ ≥ 0, and with each block's total kept.

The chosen pieces are those that share a block's weight, and those that lie highest above them. This
is decomposition, as in Osuna, Freund and Girosi, Proc. IEEE NNSP (1997) 276–285.
"""

from __future__ import annotations

import math

import numpy as np
import scipy.sparse

from nsopt._jit import kernel
from nsopt._typing import Floats, Ints
from nsopt.dc.tape import Indices
from nsopt.solvers.core import Budget
from nsopt.solvers.qp import gram_matrix, new_dual, solve_dual, solve_with_cvxopt
from nsopt.solvers.subsolvers.piecewise._metric import Metric
from nsopt.solvers.subsolvers.piecewise._pieces import (
    Pieces,
    combine,
    gather,
    is_filled,
    sparse_rows,
)

MOST_ROWS = 1500
"""In a larger working set, a pivot on the Gram matrix costs more than a further round."""
WIDE = 2000
"""Beyond so many variables, sparse rows are not gathered into a dense matrix."""
_MOST_ENTRIES = 30_000_000  # That matrix has at most so many entries, which take 240 MB.
_TRACE = 1e-13  # An interior point's weight counts as 0 below this share of the largest.
_LEAST_ROWS = 20  # A working set may have so many rows whatever their memory, or it would stall.
# More new pieces make each pivot dearer, but save rounds, each a pass over the data.
_NEW_PER_SPLIT = 0.7  # A round adds so many pieces for each one with split weight.
_NEW_SHARE = 40  # If that is more, it adds one in so many of all the pieces.
_LEAST_NEW, _MOST_NEW = 30, 150  # That second number is kept within this range.
_RANDOMNESS = 4  # A piece is drawn in proportion to this root of its height.
_FITTING = 0.75  # Split pieces may fill this share of a working set, and leave room for new ones.


class WorkingSet:
    """Improves d and the weights in place. `value` is from before d took the step `jump`."""

    def __init__(
        self,
        m: Pieces,
        metric: Metric,
        weight: Floats,
        value: Floats,
        split: int,
        budget: Budget,
    ) -> None:
        self.m, self.metric, self.weight, self.value = m, metric, weight, value
        self.split, self.budget = split, budget

    def active_set_step(self, d: Floats, jump: Floats, gap: float = 0.0) -> bool:
        """Pivot until the chosen pieces leave no more than this gap."""
        n = len(d)
        wide = n > WIDE and not self.m.dense_ptr[-1]
        most = MOST_ROWS if wide else min(MOST_ROWS, max(_MOST_ENTRIES // n, _LEAST_ROWS))
        share = min(len(self.weight) // _NEW_SHARE, _MOST_NEW)
        room = max(int(_NEW_PER_SPLIT * self.split), _LEAST_NEW, share)
        chosen, block, rows_of = choose(self.m, self.weight, self.value, self.split, room, most)
        if not len(chosen):
            return True
        if wide:
            gram, shift = _sparse_gram(self.m, self.metric, rows_of, jump)
        else:
            rows, shift = self._whitened(rows_of, jump)
            gram = gram_matrix(rows, self.budget)
        local = self.value[chosen]
        local[: len(rows_of)] += shift
        qp = new_dual(gram, local, self.weight[chosen], block, n)
        if (solved := solve_dual(qp, self.budget, gap / (qp.weight.sum() or 1.0))) is None:
            return False
        moved, change = np.zeros(len(self.weight)), np.empty(n)
        self.weight[chosen], moved[rows_of] = qp.weight, solved[: len(rows_of)]
        combine(self.m, moved, change)
        d += self.metric.step(change)
        return bool(np.isfinite(d).all())

    def cvxopt_step(self, d: Floats, jump: Floats) -> bool:
        """Solve by an interior-point method, on as many pieces as memory allows."""
        most = max(_MOST_ENTRIES // len(d), _LEAST_ROWS)
        chosen, block, rows_of = choose(self.m, self.weight, self.value, self.split, most, most)
        if not len(rows_of):
            return self.active_set_step(d, jump)
        (rows, shift), local = self._whitened(rows_of, jump), self.value[chosen]
        local[: len(rows)] += shift
        before = self.weight[chosen]
        solution = solve_with_cvxopt(rows, local, before, block, self.budget.expired)
        if solution is None:
            return False
        # An interior point leaves traces of weight everywhere, and meets the totals only nearly.
        found, totals = solution[0], np.bincount(block, before)[block]
        soft = np.isfinite(totals)
        found[found < _TRACE * found[np.isfinite(found)].max()] = 0
        found[soft] *= totals[soft] / np.maximum(np.bincount(block, found)[block][soft], 1e-300)
        self.weight[chosen] = np.where(np.bincount(block, found)[block] > 0, found, before)
        d += self.metric.unwhiten(solution[1])
        return True

    def _whitened(self, pieces: Ints, jump: Floats) -> tuple[Floats, Floats]:
        rows = np.zeros((len(pieces), len(jump)))
        gather(self.m, pieces, rows)
        shift = rows @ jump
        return self.metric.whiten(rows), shift


def choose(
    m: Pieces,
    weight: Floats,
    value: Floats,
    split: int,
    room: int,
    most: int,
    rng: np.random.Generator | None = None,
) -> tuple[Ints, Ints, Ints]:
    """The pieces to optimise, their blocks numbered from 0, and the nonzero ones, which lead.

    They are those with split weight, if they fit, and the ones that most deserve some: all
    that are too high, but at least `room` and at most `most` of them. With `rng`, those that are
    too high are drawn at random, since the very highest lie close together and would overshoot.
    """
    merit, fits = np.empty(len(weight)), split <= _FITTING * most
    kept, rising = _rank(m.start, weight, value, fits, merit)
    count = kept + min(max(room, min(rising, 4 * room)), most // 2) if fits else most
    if rng is not None:
        high = np.flatnonzero(merit > 0)
        merit[high] /= rng.exponential(size=len(high)) ** _RANDOMNESS
    candidates = merit[merit > -np.inf]  # Selection is slow among many equal values.
    count = min(count, len(candidates))
    least = np.partition(candidates, -count)[-count] if count else np.inf
    listed = np.empty((4, len(merit)), dtype=np.int64)
    rows, zeros = _list(m, weight, merit, least, count, listed)
    chosen, block = np.concatenate([listed[:2, :rows], listed[2:, :zeros]], axis=1)
    return chosen, block, chosen[:rows]


@kernel
def _rank(
    start: Indices, weight: Floats, value: Floats, keep_split: bool, merit: Floats
) -> tuple[int, int]:
    """Write how far each piece lies above the lowest that has weight in its block.

    A block's only such piece gets −inf, and with `keep_split` one of several gets +inf. Returns
    how many got +inf, and how many of the others lie above.
    """
    kept = rising = 0
    for b in range(len(start) - 1):
        lowest, held = math.inf, 0
        for p in range(start[b], start[b + 1]):
            if weight[p] > 0.0:
                lowest, held = min(lowest, value[p]), held + 1
        for p in range(start[b], start[b + 1]):
            merit[p] = value[p] - lowest
            if weight[p] > 0.0 and held == 1:
                merit[p] = -math.inf
            elif weight[p] > 0.0 and keep_split:
                merit[p], kept = math.inf, kept + 1
            else:
                rising += merit[p] > 0.0
    return kept, rising


@kernel
def _list(
    m: Pieces, weight: Floats, merit: Floats, least: float, count: int, listed: Ints
) -> tuple[int, int]:
    """List `count` pieces of at least this merit, with those that have weight in their blocks.

    The rows of `listed` get the filled pieces, their blocks, the zero pieces and theirs. Returns
    how many there are of each kind.
    """
    for p in range(len(merit)):
        count -= merit[p] > least
    rows = zeros = blocks = 0
    for b in range(len(m.weight)):
        wanted = False
        for p in range(m.start[b], m.start[b + 1]):
            if merit[p] > least or (merit[p] == least > -math.inf and count > 0):
                count -= merit[p] == least
                merit[p], wanted = math.inf, True
        if wanted:
            for p in range(m.start[b], m.start[b + 1]):
                if merit[p] < math.inf and weight[p] == 0.0:
                    continue
                if is_filled(m, p):
                    listed[0, rows], listed[1, rows], rows = p, blocks, rows + 1
                else:
                    listed[2, zeros], listed[3, zeros], zeros = p, blocks, zeros + 1
            blocks += 1
    return rows, zeros


def _sparse_gram(m: Pieces, metric: Metric, pieces: Ints, jump: Floats) -> tuple[Floats, Floats]:
    """The Gram matrix of sparse pieces, which centring would fill; and their change over `jump`."""
    rows = sparse_rows(m)[pieces]
    gram = np.ascontiguousarray(
        (rows @ scipy.sparse.diags_array(1 / metric.diagonal) @ rows.T).toarray()
    )
    offsets, scaled = rows[:, metric.offsets].toarray(), metric.mean / metric.diagonal
    cross = (rows @ scaled.T - offsets @ (scaled @ metric.mean.T) / 2) @ offsets.T
    return gram - cross - cross.T, rows @ jump
