"""The penalty as a function of the step d from the current point, block by block."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from nsopt._jit import inlined, kernel
from nsopt._rounding import EPSILON, ROUNDING
from nsopt._typing import Bools, Floats, Ints
from nsopt.dc.graph import pointers, ranges

CLEARLY = 1 - 1e-6
"""A pull below this share of a kink's slope is no tie."""


class Penalty(NamedTuple):
    """slope·d + ½ Σ quadratic d² + Σ absolute |d − kink| + Σ radial ‖d − kink‖, within bounds.

    The last sum runs over the blocks ``ptr[b]:ptr[b + 1]``. A block with a norm has no bounds.
    """

    ptr: Ints
    radial: Floats
    slope: Floats
    quadratic: Floats
    absolute: Floats
    kink: Floats
    below: Floats
    above: Floats

    def variables(self, blocks: Ints) -> Ints:
        if len(self.radial) == len(self.slope):
            return blocks
        return ranges(self.ptr[blocks], self.ptr[blocks + 1] - self.ptr[blocks])

    def part(self, blocks: Ints, own: Ints) -> Penalty:
        """The penalty of these blocks, whose variables are `own`."""
        ptr = pointers(self.ptr[blocks + 1] - self.ptr[blocks])
        return Penalty(ptr, self.radial[blocks], *[a[own] for a in self[2:]])

    def lengths(self, d: Floats) -> Floats:
        """Each block's distance from its kink."""
        return np.sqrt(np.add.reduceat((d - self.kink) ** 2, self.ptr[:-1]))

    def is_free(self, d: Floats) -> Bools:
        """The variables along which it is smooth."""
        free = (self.below < d) & (d < self.above) & ((d != self.kink) | (self.absolute == 0))
        if self.radial.any():
            free &= ((self.lengths(d) > 0) | (self.radial == 0)).repeat(np.diff(self.ptr))
        return np.asarray(free)


class Places(NamedTuple):
    """For each of a penalty's variables: its place in x, its kink and its bounds."""

    order: Ints
    centre: Floats
    lower: Floats
    upper: Floats


@kernel
def move(p: Penalty, places: Places, own: Ints, d: Floats, x: Floats) -> None:
    """Make the end of a step the current point. At a kink or a bound, x gets that value exactly."""
    for k in range(len(own)):
        j = own[k]
        p.slope[j] += p.quadratic[j] * d[k]
        p.kink[j], p.below[j], p.above[j] = p.kink[j] - d[k], p.below[j] - d[k], p.above[j] - d[k]
        end = places.centre[j] if p.kink[j] == 0.0 else x[places.order[j]] + d[k]
        end = (
            places.lower[j] if p.below[j] == 0.0 else places.upper[j] if p.above[j] == 0.0 else end
        )
        x[places.order[j]] = min(max(end, places.lower[j]), places.upper[j])


@kernel
def change(p: Penalty, d: Floats) -> float:
    """The penalty at d, less that at 0. Nothing large cancels in it."""
    total = 0.0
    for b in range(len(p.radial)):
        before = growth = 0.0
        for j in range(p.ptr[b], p.ptr[b + 1]):
            total += (p.slope[j] + 0.5 * p.quadratic[j] * d[j]) * d[j]
            total += p.absolute[j] * _rise(p.kink[j], d[j])
            before, growth = before + p.kink[j] * p.kink[j], growth + d[j] * (d[j] - 2 * p.kink[j])
        total += _radial_rise(p.radial[b], before, growth)
    return total


@inlined
def _rise(kink: float, d: float) -> float:
    """|d − kink| − |kink|."""
    if kink > 0.0:
        return -d if d <= kink else d - 2.0 * kink
    return d if d >= kink else 2.0 * kink - d


@inlined
def _radial_rise(radial: float, before: float, growth: float) -> float:
    """The rise of a norm whose square grows by so much."""
    if radial == 0.0 or growth == 0.0:
        return 0.0
    return radial * growth / (math.sqrt(max(before + growth, 0.0)) + math.sqrt(before))


@inlined
def minimise_block(p: Penalty, b: int, pull: Floats, curvature: float) -> None:
    """Replace `pull` by the d that minimises pull·d + curvature/2 ‖d‖² plus the kinks."""
    squares = 0.0
    for j in range(p.ptr[b], p.ptr[b + 1]):
        right, left = (-pull[j] - p.absolute[j]) / curvature, (p.absolute[j] - pull[j]) / curvature
        pull[j] = right if right > p.kink[j] else left if left < p.kink[j] else p.kink[j]
        pull[j] = min(max(pull[j], p.below[j]), p.above[j])
        squares += (pull[j] - p.kink[j]) * (pull[j] - p.kink[j])
    if p.radial[b] > 0.0 and squares > 0.0:
        share = p.radial[b] / (curvature * math.sqrt(squares))
        for j in range(p.ptr[b], p.ptr[b + 1]):
            pull[j] = pull[j] - share * (pull[j] - p.kink[j]) if share < 1.0 else p.kink[j]


@kernel
def list_doubtful(p: Penalty, gradient: Floats, error: Floats, out: Ints) -> int:
    """List the blocks but those that their kinks hold against any share of any gradient within
    this error. Return their number."""
    count = 0
    for b in range(len(p.radial)):
        excess = -1.0
        for j in range(p.ptr[b], p.ptr[b + 1]):
            over = abs(gradient[j]) + error[j] + abs(p.slope[j]) - CLEARLY * p.absolute[j]
            if p.kink[j] != 0.0 or over != over:
                excess = math.inf
            elif over >= 0.0:
                excess = max(excess, 0.0) + over * over
        if excess >= CLEARLY * p.radial[b] * p.radial[b]:
            out[count], count = b, count + 1
    return count


@kernel
def violations(p: Penalty, blocks: Ints, gradient: Floats, out: Floats, free: Bools) -> None:
    """For these blocks, write the squared length of the shortest subgradient at d = 0, and whether
    the penalty is smooth along any of their variables."""
    for b in blocks:
        length, total = _length(p, b) if p.radial[b] > 0.0 else 0.0, 0.0
        for j in range(p.ptr[b], p.ptr[b + 1]):
            slope = gradient[j] + p.slope[j]
            slope -= p.radial[b] * p.kink[j] / length if length > 0.0 else 0.0
            right = slope + (p.absolute[j] if p.kink[j] <= 0.0 else -p.absolute[j])
            left = slope + (p.absolute[j] if p.kink[j] < 0.0 else -p.absolute[j])
            worst = max(-right if p.above[j] > 0.0 else 0.0, left if p.below[j] < 0.0 else 0.0, 0.0)
            total += worst * worst
            is_smooth = p.kink[j] != 0.0 or p.absolute[j] == 0.0
            free[b] |= is_smooth and p.below[j] < 0.0 < p.above[j]
        if p.radial[b] > 0.0 and length == 0.0:
            total, free[b] = max(math.sqrt(total) - p.radial[b], 0.0) ** 2, False
        out[b] = total


@inlined
def _length(p: Penalty, b: int) -> float:
    squares = 0.0
    for j in range(p.ptr[b], p.ptr[b + 1]):
        squares += p.kink[j] * p.kink[j]
    return math.sqrt(squares)


@inlined
def _least_curvature(p: Penalty, b: int) -> float:
    least = math.inf
    for j in range(p.ptr[b], p.ptr[b + 1]):
        least = min(least, p.quadratic[j])
    return least


@inlined
def _endless(p: Penalty, j: int, slope: float) -> float:
    """The rate at which a slope falls without end along variable j, past its kink."""
    is_open = p.below[j] == -math.inf if slope > 0.0 else p.above[j] == math.inf
    return max(abs(slope) - p.absolute[j], 0.0) if is_open else 0.0


@kernel
def slope_errors(p: Penalty, blocks: Ints, lengths: Floats, pull: float, out: Floats) -> float:
    """Write the rounding error in these blocks' slopes, for columns and a pull of these lengths.

    Return what it is worth over the distance to the kinks.
    """
    worth = 0.0
    for b in blocks:
        for j in range(p.ptr[b], p.ptr[b + 1]):
            terms = lengths[j] * pull + abs(p.slope[j]) + p.absolute[j]
            out[j], worth = ROUNDING * terms, worth + EPSILON * terms * abs(p.kink[j])
    return worth


@kernel
def sizes(p: Penalty, order: Ints, lengths: Floats, x: Floats) -> tuple[float, float]:
    """The size of the penalty's terms at x, and the sum of squares of the terms of A x."""
    own = squares = 0.0
    for j in range(len(x)):
        size = abs(x[order[j]])
        if size != 0.0:
            own += (p.absolute[j] + abs(p.slope[j])) * size
            squares += (lengths[j] * size) * (lengths[j] * size)
    return own, squares


@kernel
def feasible_share(p: Penalty, blocks: Ints, gradient: Floats, error: Floats) -> float:
    """About the largest share of the gradient for which `fall` is finite."""
    share = 1.0
    for b in blocks:
        excess = steered = allowed = 0.0
        for j in range(p.ptr[b], p.ptr[b + 1]):
            rate = _endless(p, j, gradient[j] + p.slope[j])
            excess, allowed = excess + rate * rate, allowed + error[j] * error[j]
            steered += rate * abs(gradient[j])
        length = math.sqrt(excess)
        if length - p.radial[b] > math.sqrt(allowed) and _least_curvature(p, b) == 0.0:
            share = min(share, 1.0 - (length - p.radial[b]) * length / steered)
    return max(share, 0.0)


@kernel
def fall(
    p: Penalty, blocks: Ints, gradient: Floats, share: float, error: Floats, d: Floats
) -> float:
    """How far share·gradient·d plus the penalty can fall from d = 0 along these blocks.

    A rate within the `error` of the slopes counts as 0. The array `d` is only room to work in.
    """
    total = 0.0
    for b in blocks:
        curvature, before, growth = _least_curvature(p, b), 0.0, 0.0
        for j in range(p.ptr[b], p.ptr[b + 1]):
            d[j] = share * gradient[j] + p.slope[j]
        if curvature > 0.0:
            minimise_block(p, b, d, curvature)
        elif not _minimise_flat_block(p, b, d, error):
            return math.inf
        for j in range(p.ptr[b], p.ptr[b + 1]):
            total -= (share * gradient[j] + p.slope[j] + 0.5 * curvature * d[j]) * d[j]
            total -= p.absolute[j] * _rise(p.kink[j], d[j])
            before, growth = before + p.kink[j] * p.kink[j], growth + d[j] * (d[j] - 2 * p.kink[j])
        total -= _radial_rise(p.radial[b], before, growth)
    return total


@inlined
def _minimise_flat_block(p: Penalty, b: int, pull: Floats, error: Floats) -> bool:
    """As `minimise_block`, with no curvature. Return whether there is a minimum."""
    excess = allowed = 0.0
    for j in range(p.ptr[b], p.ptr[b + 1]):
        rate = _endless(p, j, pull[j])
        excess, allowed = excess + rate * rate, allowed + error[j] * error[j]
        if rate == 0.0 and abs(pull[j]) > p.absolute[j]:
            pull[j] = p.below[j] if pull[j] > 0.0 else p.above[j]
        else:
            pull[j] = min(max(p.kink[j], p.below[j]), p.above[j])
    return bool(math.sqrt(excess) - p.radial[b] <= math.sqrt(allowed))
