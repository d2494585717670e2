"""The method of multipliers with semismooth Newton steps, for `Pieces` with many rows.

Each block's maximum of the values v is smoothed around its multipliers μ, to

    max over α in the block's simplex of  α·v − ‖α − μ‖² / 2σ,   σ = weight / width.

The maximiser is the projection of μ + σv on the simplex. Newton's method minimises the smoothed sum
over the step d, and only blocks whose α is split among pieces enter its Hessian. Then μ becomes α,
and the width narrows. The number of passes over the data hardly grows with their size.

See Rockafellar, Math. Oper. Res. 1 (1976) 97–116.
"""

from __future__ import annotations

import math

import numpy as np

from nsopt._jit import inlined, kernel
from nsopt._rounding import ROUNDING
from nsopt._typing import Floats, Ints
from nsopt.dc.tape import Indices
from nsopt.solvers.subsolvers.piecewise._metric import Metric, typical_value
from nsopt.solvers.subsolvers.piecewise._pieces import Pieces, piece_axpy, times
from nsopt.solvers.subsolvers.piecewise._weights import lagrangian_slope

_CHUNK = 40_000  # Rows are gathered in chunks of so many entries.
_NARROWING = 3.0  # Each renewal narrows the width by this factor. More would shorten the steps.
_NARROWEST = 1e-9  # Below this share of the first width, the Hessian is numerically singular.
_MOST_TRIALS = 40  # A line search makes at most so many trials.
_LONGEST = 1e3  # It stops at a step that is so many times Newton's.
_FLAT = 0.05  # It also stops where the slope is this share of the first.
_SAMPLE = 40  # The Hessian is estimated from at most about so many blocks for each variable.
_SOLVED = 0.3  # Once the decrement is this share of the gap, new multipliers gain more than a step.
_FULL_STEP = 0.7, 1.5  # The quadratic model has held if the step's length is between these.
_AFTER_A_FULL_STEP = 0.1  # At most about this share of the decrease is then left to gain.
_LONGER, _SHORTER = 4, 8  # One trial lengthens or shortens a step by at most these factors.


class Newton:
    """The multipliers and the width for one set of pieces."""

    def __init__(self, m: Pieces, metric: Metric, weight: Floats, width: float | None) -> None:
        self.m, self.metric = m, metric
        self.multipliers = weight.copy()
        self.widest = typical_value(m)
        self.width = min(width or math.inf, self.widest)
        # A constraint's row has length 1, and must hold against all the other blocks together.
        soft = m.weight[np.isfinite(m.weight)]
        self.hard = float(soft.sum() * (metric.spread**2).max())
        self.decrement = math.inf
        self.change = np.zeros(len(weight))
        self.extra = np.empty(len(m.weight), dtype=np.int32)
        """It counts the pieces with weight in each block, less one."""

    def run(self, d: Floats, weight: Floats, value: Floats, slope: Floats, gap: float) -> None:
        """Take one Newton step on d, and set the weights to those that go with it.

        `slope` is the Lagrangian's gradient. `gap` is the part of the duality gap that only new
        multipliers can close, or 0 if it is small enough.
        """
        m, metric = self.m, self.metric
        renewed = self.decrement < _SOLVED * gap
        if renewed:
            self.multipliers[:] = weight
            self.width = max(self.width / _NARROWING, _NARROWEST * self.widest)
        if renewed or self.decrement == math.inf:
            self._smooth(value, 0.0, weight)
            slope = lagrangian_slope(m, d, weight)
        smooth_slope = m.linear + m.quadratic * d
        centred = np.linalg.solve(self._hessian(weight), -metric.centred_slope(slope))
        direction = metric.uncentred(np.asarray(centred, dtype=float))
        times(m, direction, self.change)
        first = float(slope @ direction)
        line = float(smooth_slope @ direction), float(m.quadratic @ direction**2)
        step = self._search(value, weight, first, *line) if first < 0 else 0.0
        d += step * direction
        is_full = _FULL_STEP[0] < step < _FULL_STEP[1]
        self.decrement = -first * (_AFTER_A_FULL_STEP if is_full else 1.0)

    def _smooth(self, value: Floats, step: float, weight: Floats) -> tuple[float, float]:
        where = self.multipliers, value, self.change
        return _smoothed(self.m, *where, step, self.width, self.hard, weight, self.extra)

    def _search(
        self, value: Floats, weight: Floats, first: float, linear: float, quadratic: float
    ) -> float:
        """Find where the derivative along the line vanishes, by Newton's method in a bracket."""
        low, high, step = 0.0, math.inf, 1.0
        for _ in range(_MOST_TRIALS):
            slope, curvature = self._smooth(value, step, weight)
            slope, curvature = slope + linear + step * quadratic, curvature + quadratic
            if abs(slope) <= -_FLAT * first or step > _LONGEST:
                return step
            low, high = (step, high) if slope < 0 else (low, step)
            guess = step - slope / curvature if curvature > 0 else math.inf
            longest = _LONGER * step
            fallback = longest if high == math.inf else max((low * high) ** 0.5, high / _SHORTER)
            step = guess if low < guess < min(high, longest) else fallback
        self._smooth(value, low, weight)
        return low

    def _hessian(self, weight: Floats) -> Floats:
        """Each block with split weight adds the scatter of the pieces that share it."""
        m, n = self.m, len(self.m.linear)
        hessian = np.diag(self.metric.diagonal)
        blocks = self.extra.nonzero()[0]
        stride = 1 + len(blocks) // (_SAMPLE * n)  # It exceeds 1 only far from the solution.
        blocks, size = blocks[::stride], max(_CHUNK // n, 1)
        for first in range(0, len(blocks), size):
            part = blocks[first : first + size]
            rows = np.zeros((int(self.extra[part].sum()), n))
            _contrasts(m, weight, part, self.width / stride, self.hard, rows)
            rows = self.metric.centre_rows(rows)
            hessian += rows.T @ rows
        hessian[np.diag_indices(n)] *= 1 + 10 * ROUNDING
        return hessian


@kernel
def _smoothed(
    m: Pieces,
    multipliers: Floats,
    value: Floats,
    change: Floats,
    step: float,
    width: float,
    hard: float,
    weight: Floats,
    extra: Indices,
) -> tuple[float, float]:
    """Project ``multipliers + σ (value + step · change)`` on each block's simplex.

    Returns the first and second derivatives, by the step, of the smoothed sum of maxima.
    """
    slope = curvature = 0.0
    for b in range(len(m.weight)):
        begin, end, sigma = m.start[b], m.start[b + 1], _sigma(m, b, width, hard)
        if end - begin == 2 and m.weight[b] < math.inf:  # Most blocks are hinges.
            p, whole = begin + 1, m.weight[b]
            rate = change[p] - change[begin]
            share = multipliers[p] + 0.5 * sigma * (value[p] - value[begin] + step * rate)
            share = min(max(share, 0.0), whole)
            weight[begin], weight[p], extra[b] = whole - share, share, 0.0 < share < whole
            slope += whole * change[begin] + share * rate
            curvature += extra[b] * 0.5 * sigma * rate * rate
            continue
        for p in range(begin, end):
            weight[p] = multipliers[p] + sigma * (value[p] + step * change[p])
        level, count = _simplex_level(weight[begin:end], m.weight[b])
        extra[b] = -1
        mean = squares = 0.0
        for p in range(begin, end):
            weight[p] = max(weight[p] - level, 0.0)
            extra[b] += weight[p] > 0.0
            if 0.0 < weight[p] < math.inf:
                slope += weight[p] * change[p]
                mean, squares = mean + change[p], squares + change[p] * change[p]
        curvature += sigma * (squares - (mean * mean / count if m.weight[b] < math.inf else 0.0))
        extra[b] = max(extra[b], 0)
    return slope, curvature


@inlined
def _simplex_level(point: Floats, total: float) -> tuple[float, int]:
    """What the projection on a simplex takes off each entry, and how many stay positive.

    Michelot's method raises the level until that drops no further entry.
    """
    level, count = -math.inf, len(point) + 1
    while total < math.inf:
        before, count, kept = count, 0, 0.0
        for entry in point:
            if entry >= level:
                kept, count = kept + entry, count + 1
        if count >= before or count == 0:
            return level, count
        level = (kept - total) / count
    return 0.0, len(point)


@inlined
def _sigma(m: Pieces, b: int, width: float, hard: float) -> float:
    return float(m.weight[b] if m.weight[b] < math.inf else hard) / width


@kernel
def _contrasts(
    m: Pieces, weight: Floats, blocks: Ints, width: float, hard: float, rows: Floats
) -> None:
    """Write rows R for which RᵀR is σ times those scatters: Helmert's contrasts."""
    i = 0
    for b in blocks:
        seen, root = 0, math.sqrt(_sigma(m, b, width, hard))
        for p in range(m.start[b], m.start[b + 1]):
            if not weight[p] > 0.0:
                continue
            if seen and i < len(rows):
                factor = root / math.sqrt(seen * (seen + 1)) if m.weight[b] < math.inf else root
                for q in range(m.start[b], p + 1):
                    if weight[q] > 0.0:
                        piece_axpy(m, q, factor * seen if q == p else -factor, rows[i])
                i += 1
            seen += 1
