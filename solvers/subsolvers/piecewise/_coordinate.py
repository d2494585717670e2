"""Dual coordinate descent on `Pieces`, with shrinking.

A step moves weight from the lowest piece q of a block that has some to its highest piece p. For the
values v and the `Metric` M, the best amount is

    t = min(α_q, (v_p − v_q) / (a_p − a_q)ᵀ M⁻¹ (a_p − a_q)),   and d falls by t M⁻¹ (a_p − a_q).

M is a diagonal plus a term of low rank, which is carried beside d, so that sparse rows stay sparse.
See Hsieh, Chang, Lin, Keerthi and Sundararajan, ICML 2008.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from nsopt._jit import inlined, inner, kernel
from nsopt._typing import Floats, Ints
from nsopt.dc.tape import Indices
from nsopt.solvers.subsolvers.piecewise._metric import Metric
from nsopt.solvers.subsolvers.piecewise._pieces import Pieces, is_filled, piece_dot, piece_size

_VISIT = 100  # A visit to a row takes as long as so many products.
_UNSEEN, _NO_PAIR = -2, -1


class Sweeps(NamedTuple):
    """The step is ``d + basis.T @ low``, and ``shadow[:, p]`` is ``basis @ a_p``.

    The basis has a unit vector for each offset, and then each offset's mean over the diagonal.
    """

    inverse: Floats
    basis: Floats
    shadow: Floats
    coupling: Floats
    low: Floats
    imbalance: Floats
    """Each offset's entry in the gradient of the Lagrangian. It vanishes at the solution."""
    proximal: Floats
    reach: Floats
    curvature: Floats
    pair: Ints
    """For each block, the pair of pieces that its `curvature` was found for. It is `_NO_PAIR` if
    there is none yet, and `_UNSEEN` if the block's shadows are missing too."""
    active: Indices
    scratch: Floats
    seed: Ints


class CoordinateDescent:
    """The work arrays for one set of pieces."""

    def __init__(self, m: Pieces, metric: Metric, seed: Ints) -> None:
        self.m, self.metric = m, metric
        count, n, blocks = len(metric.offsets), len(m.linear), len(m.weight)
        inverse = 1 / metric.diagonal
        inverse[metric.offsets] = 0  # Their steps are a part of the low-rank term.
        basis = np.zeros((2 * count, n))
        basis[np.arange(count), metric.offsets] = 1
        basis[count:] = metric.mean * inverse
        proximal = metric.diagonal[metric.offsets]
        self.sweeps = Sweeps(
            inverse=inverse,
            basis=basis,
            shadow=np.empty((2 * count, len(m.slack))),
            coupling=basis[count:] @ metric.mean.T + np.diag(1 / proximal),
            low=np.zeros(2 * count),
            imbalance=np.zeros(count),
            proximal=proximal,
            reach=metric.reach[metric.offsets],
            curvature=np.empty(blocks),
            pair=np.full(blocks, _UNSEEN, dtype=np.int64),
            active=np.empty(blocks, dtype=np.int32),
            scratch=np.zeros(n),
            seed=seed,
        )

    def renew(self, m: Pieces) -> None:
        """Go on with other pieces in the same blocks."""
        self.m, self.sweeps.pair[:] = m, _UNSEEN

    def run(
        self, d: Floats, weight: Floats, value: Floats, slope: Floats, goal: float, budget: float
    ) -> float:
        """Improve d and the weights in place. Return the work done, in products."""
        offsets, sweeps = self.metric.offsets, self.sweeps
        sweeps.low[:], sweeps.imbalance[:] = 0, slope[offsets]
        work = _sweep(self.m, sweeps, d, weight, value, goal, budget)
        d += sweeps.low.dot(sweeps.basis)
        return work


@kernel
def _sweep(
    m: Pieces, s: Sweeps, d: Floats, weight: Floats, value: Floats, goal: float, budget: float
) -> float:
    """Sweep over the blocks that may move, until their gap is below `goal` or the work is spent."""
    count = _activate(m, s, weight, value)
    work, threshold, offsets = 0.0, math.inf, len(s.imbalance)
    while work < budget:
        _shuffle(s.active[:count], s.seed)
        gap, worst, kept = 0.0, 0.0, 0
        for b in s.active[:count]:
            work += _evaluate_block(m, s, d, value, b)
            top, bottom, lead, block_gap = _extremes(m, weight, value, b)
            if lead <= threshold:
                s.active[kept] = b
                kept += 1
                _shelve(m, weight, value, b, value[bottom] - threshold)
            if value[top] > value[bottom]:
                gap, worst = gap + block_gap, max(worst, value[top] - value[bottom])
                work += _transfer(m, s, d, weight, b, top, bottom, value[top] - value[bottom])
        count, threshold = kept, worst
        for k in range(offsets):  # The proximal centre follows, as in the method of multipliers.
            s.low[k] -= s.imbalance[k] / s.proximal[k]
            gap += abs(s.imbalance[k]) * s.reach[k]
        work += _VISIT
        if gap <= goal or count == 0:
            break
    return work


@inlined
def _activate(m: Pieces, s: Sweeps, weight: Floats, value: Floats) -> int:
    """List the blocks whose lead the worst violation could undo, and return their number."""
    threshold, count = 0.0, 0
    for b in range(len(m.weight)):
        top, bottom, _, _ = _extremes(m, weight, value, b)
        threshold = max(threshold, value[top] - value[bottom])
    for b in range(len(m.weight)):
        _, bottom, lead, _ = _extremes(m, weight, value, b)
        if lead <= threshold:
            s.active[count] = b
            count += 1
            _shelve(m, weight, value, b, value[bottom] - threshold)
            if s.pair[b] == _UNSEEN:
                s.pair[b] = _NO_PAIR
                for p in range(m.start[b], m.start[b + 1]):
                    for k in range(len(s.basis)):
                        s.shadow[k, p] = piece_dot(m, p, s.basis[k])
    return count


@inlined
def _shelve(m: Pieces, weight: Floats, value: Floats, b: int, least: float) -> None:
    """Give the value −∞ to a block's pieces that are too low to get weight in these sweeps."""
    for p in range(m.start[b], m.start[b + 1]):
        if value[p] < least and not weight[p] > 0.0:
            value[p] = -math.inf


@inlined
def _evaluate_block(m: Pieces, s: Sweeps, d: Floats, value: Floats, b: int) -> int:
    """Write the values of a block's pieces at the step. Return the work done."""
    work = 0
    for p in range(m.start[b], m.start[b + 1]):
        if value[p] == -math.inf:
            continue
        value[p] = -m.slack[p]
        if is_filled(m, p):
            value[p] += piece_dot(m, p, d)
            for k in range(len(s.low)):
                value[p] += s.shadow[k, p] * s.low[k]
            work += piece_size(m, p) + _VISIT
    return work


@inlined
def _extremes(m: Pieces, weight: Floats, value: Floats, b: int) -> tuple[int, int, float, float]:
    """A block's highest piece, its lowest with weight, that one's lead, and the block's gap."""
    top = bottom = m.start[b] + 0
    total = weighted = 0.0
    for p in range(m.start[b], m.start[b + 1]):
        if value[p] > value[top]:
            top = p
        if weight[p] > 0.0 and (not weight[bottom] > 0.0 or value[p] < value[bottom]):
            bottom = p
        if 0.0 < weight[p] < math.inf:
            total, weighted = total + weight[p], weighted + weight[p] * value[p]
    lead = math.inf
    for p in range(m.start[b], m.start[b + 1]):
        if p != bottom:
            lead = min(lead, value[bottom] - value[p])
    if m.weight[b] == math.inf:
        return top, bottom, lead, abs(weighted)
    return top, bottom, lead, total * value[top] - weighted


@inlined
def _transfer(
    m: Pieces, s: Sweeps, d: Floats, weight: Floats, b: int, top: int, bottom: int, rise: float
) -> int:
    """Move the best amount of weight from one piece to another. Return the work done."""
    offsets, pair = len(s.imbalance), max(top, bottom) * len(weight) + min(top, bottom)
    if s.pair[b] != pair:
        _scaled_axpy(m, top, bottom, 1.0, s.inverse, s.scratch)
        curvature = piece_dot(m, top, s.scratch) - piece_dot(m, bottom, s.scratch)
        _scaled_axpy(m, top, bottom, -1.0, s.inverse, s.scratch)
        for k in range(offsets):
            mean = s.shadow[offsets + k, top] - s.shadow[offsets + k, bottom]
            curvature += (s.shadow[k, top] - s.shadow[k, bottom]) * (
                _coupled(s, k, top, bottom) - 2.0 * mean
            )
        s.pair[b], s.curvature[b] = pair, curvature
    amount = min(weight[bottom], rise / s.curvature[b] if s.curvature[b] > 0.0 else math.inf)
    if amount == math.inf:
        return 0
    weight[top] += amount
    weight[bottom] -= amount
    _scaled_axpy(m, top, bottom, -amount, s.inverse, d)
    for k in range(offsets):
        mean = s.shadow[offsets + k, top] - s.shadow[offsets + k, bottom]
        shift = amount * (s.shadow[k, top] - s.shadow[k, bottom])
        s.low[k] -= amount * (_coupled(s, k, top, bottom) - mean)
        s.low[offsets + k] += shift
        s.imbalance[k] += shift
    return piece_size(m, top) + piece_size(m, bottom)


@inlined
def _coupled(s: Sweeps, k: int, top: int, bottom: int) -> float:
    total = 0.0
    for j in range(len(s.imbalance)):
        total += s.coupling[k, j] * (s.shadow[j, top] - s.shadow[j, bottom])
    return total


@inlined
def _scaled_axpy(m: Pieces, top: int, bottom: int, amount: float, by: Floats, out: Floats) -> None:
    """out += amount · by ⊙ (a_top − a_bottom)."""
    for side in range(2):
        p, factor = (bottom, -amount) if side else (top, amount)
        for k in range(m.dense_ptr[p], m.dense_ptr[p + 1]):
            row = m.pool[m.dense_at[k] : m.dense_at[k] + m.dense_place[k, 1]]
            first, stride = m.dense_place[k, 0], m.dense_place[k, 2]
            scales, columns, scaled = by[first:], out[first:], factor * m.dense_val[k]
            if stride == 1:
                for j in range(len(row)):
                    columns[j] += scaled * scales[j] * row[j]
            else:
                for j in range(len(row)):
                    columns[j * stride] += scaled * scales[j * stride] * row[j]
        begin, end = m.sparse_ptr[p], m.sparse_ptr[p + 1]
        col, val = m.sparse_col[begin:end], m.sparse_val[begin:end]
        for k in range(len(col)):
            out[col[k]] += factor * by[col[k]] * val[k]


@inner
def _shuffle(items: Indices, seed: Ints) -> None:
    """Fisher–Yates, on Knuth's 64-bit linear congruential generator."""
    state = seed[0]
    for i in range(1, len(items)):
        state = state * 6364136223846793005 + 1442695040888963407
        j = (((state >> 33) & 0x7FFFFFFF) * (i + 1)) >> 31
        items[i], items[j] = items[j], items[i]
    seed[0] = state
