"""Dual coordinate descent on some blocks of `Pieces` whose metric is a Gram matrix.

The steps are those of `_coordinate`. But a variable is here the score of a row, and a step along
one row changes the scores of all the others, by that row of the Gram matrix.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from nsopt._jit import inlined, kernel
from nsopt._typing import Floats, Ints
from nsopt._vectors import axpy
from nsopt.dc.tape import Indices
from nsopt.solvers.subsolvers.piecewise._coordinate import _extremes, _shuffle
from nsopt.solvers.subsolvers.piecewise._pieces import Pieces

_VISIT = 50  # A visit to a piece takes as long as so many products.
_WORTHWHILE = 0.3  # A step is dear, so its rise must be this share of the last sweep's highest.


class GramSweeps(NamedTuple):
    """A working set. The variables that are no scores are offsets."""

    blocks: Indices
    gram: Floats
    """The products of the rows that those blocks read."""
    scores: Floats
    """For each column, the scores of those rows."""
    local: Ints
    """For each row of the data, its place among those rows."""
    row: Ints
    column: Ints
    """With `row`, it tells which score each variable is. An offset has the row −1."""
    inverse: Floats
    """For each variable, 1 over its curvature, or for a free offset, over its proximal weight."""
    offsets: Ints
    reach: Floats
    """How far each offset could plausibly be from its solution."""
    seed: Ints


@kernel
def sweep(
    m: Pieces,
    s: GramSweeps,
    d: Floats,
    weight: Floats,
    value: Floats,
    slope: Floats,
    goal: float,
    share: float,
    budget: float,
) -> float:
    """Sweep until the gap is below `goal`, or this share of what it was. Return the work done.

    It updates the weights, and the offsets' entries in d and in the Lagrangian's `slope`.
    """
    count, work, threshold, least = len(s.blocks), 0.0, math.inf, 0.0
    while work < budget:
        _shuffle(s.blocks[:count], s.seed)
        gap, worst, kept = 0.0, 0.0, 0
        for i in range(count):
            b = s.blocks[i]
            for p in range(m.start[b], m.start[b + 1]):
                value[p], work = _value(m, s, d, p), work + _VISIT
            top, bottom, lead, block_gap = _extremes(m, weight, value, b)
            if lead <= threshold:
                s.blocks[i], s.blocks[kept], kept = s.blocks[kept], b, kept + 1
            rise = value[top] - value[bottom]
            if rise > 0.0:
                gap, worst = gap + block_gap, max(worst, rise)
            if rise > least:
                _transfer(m, s, d, weight, slope, top, bottom, rise)
                work += len(s.gram)
        for k in range(len(s.offsets)):  # The proximal centre follows the offsets.
            j = s.offsets[k]
            gap += abs(slope[j]) * s.reach[k]
            _move_offset(m, s, d, slope, j, slope[j])
        goal, share, least = max(goal, share * gap), 0.0, _WORTHWHILE * worst
        if gap > goal and worst > 0.0:
            count, threshold = kept, worst
        elif count < len(s.blocks):
            count, threshold = len(s.blocks), math.inf
        else:
            break
    return work


@inlined
def _value(m: Pieces, s: GramSweeps, d: Floats, p: int) -> float:
    total = -m.slack[p]
    for k in range(m.sparse_ptr[p], m.sparse_ptr[p + 1]):
        j = m.sparse_col[k]
        at = d[j] if s.row[j] < 0 else s.scores[s.column[j], s.local[s.row[j]]]
        total += m.sparse_val[k] * at
    return float(total)


@inlined
def _transfer(
    m: Pieces,
    s: GramSweeps,
    d: Floats,
    weight: Floats,
    slope: Floats,
    top: int,
    bottom: int,
    rise: float,
) -> None:
    """Move the best amount of weight from one piece to another."""
    curvature = 0.0
    for pair in range(3):
        p, q = top if pair < 2 else bottom, top if pair < 1 else bottom
        curvature += (-2.0 if pair == 1 else 1.0) * _product(m, s, p, q)
    amount = min(weight[bottom], rise / curvature if curvature > 0.0 else math.inf)
    for side in range(2):
        p, change = (bottom, -amount) if side else (top, amount)
        weight[p] += change
        for k in range(m.sparse_ptr[p], m.sparse_ptr[p + 1]):
            j, pull = m.sparse_col[k], change * m.sparse_val[k]
            if s.row[j] < 0:
                slope[j] += pull
                _move_offset(m, s, d, slope, j, pull)
            else:
                axpy(-pull * s.inverse[j], s.gram[s.local[s.row[j]]], s.scores[s.column[j]])


@inlined
def _product(m: Pieces, s: GramSweeps, p: int, q: int) -> float:
    """The product of two pieces in the metric."""
    total = 0.0
    for one in range(m.sparse_ptr[p], m.sparse_ptr[p + 1]):
        for other in range(m.sparse_ptr[q], m.sparse_ptr[q + 1]):
            i, j = m.sparse_col[one], m.sparse_col[other]
            factor = m.sparse_val[one] * m.sparse_val[other] * s.inverse[i]
            if s.row[i] >= 0 and s.column[i] == s.column[j]:
                total += factor * s.gram[s.local[s.row[i]], s.local[s.row[j]]]
            elif i == j:
                total += factor
    return total


@inlined
def _move_offset(m: Pieces, s: GramSweeps, d: Floats, slope: Floats, j: int, pull: float) -> None:
    d[j] -= pull * s.inverse[j]
    slope[j] -= pull * s.inverse[j] * m.quadratic[j]
