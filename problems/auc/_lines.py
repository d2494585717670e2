"""Exact line searches: the t within ±reach for which w + t·u wins the most pairs.

Along a line an instance's score is affine and a bag's is convex, so an instance beats a negative
bag on one interval, and a positive bag on the union of its instances' intervals. Sorting their
ends gives the count everywhere. Only bags whose ranges of scores overlap can change places, and the
reach shrinks until those fit a fixed budget, so memory does not grow with the number of pairs.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nsopt._jit import inner, kernel
from nsopt._typing import Floats, Ints
from nsopt.problems.auc._pairs import Pairs

_BUDGET = 400_000


class Line(NamedTuple):
    """The bags, their instances' scores at t = 0 and their slopes, and the work arrays."""

    start: Ints
    weight: Floats
    positives: int
    score: Floats
    slope: Floats
    intervals: Floats  # of one pair of bags
    times: Floats
    gains: Floats


class LineSearch:
    """Searches along lines, and remembers how far it can afford to look."""

    def __init__(self, pairs: Pairs) -> None:
        self.work = 0
        self._pairs, self._affordable = pairs, np.inf
        self._intervals = np.empty((np.diff(pairs.start).max(), 2))
        self._events = np.empty((2, min(2 * pairs.instance_pairs, _BUDGET)))

    def __call__(self, w: Floats, u: Floats, reach: float) -> Floats:
        """The middle of the widest best interval, as a direction of length 1."""
        pairs = self._pairs
        score, slope = pairs.Z @ w, pairs.Z @ u
        line = Line(
            pairs.start, pairs.weight, pairs.positives, score, slope, self._intervals, *self._events
        )
        self._affordable *= 1.1
        for _ in range(20):
            reach = min(reach, self._affordable)
            margin = pairs.threshold(np.abs(w) + reach * np.abs(u))
            drift = reach * np.abs(slope)
            low, high = pairs.pool(score - drift), pairs.pool(score + drift) + margin
            count = _crossings(line, np.argsort(low), low, high, reach, margin)
            self.work += 5000 + 10 * len(score) + (10 * count if count >= 0 else _BUDGET)
            if count >= 0:
                w = w + _best_time(line.times[:count], line.gains[:count], reach) * u
                break
            self._affordable = reach / 2
        return np.asarray(w / (np.linalg.norm(w) or 1))


def _best_time(times: Floats, gains: Floats, reach: float) -> float:
    order = np.argsort(times)
    ends = np.concatenate([[-reach], times[order], [reach]])
    wins, widths = np.concatenate([[0], np.cumsum(gains[order])]), np.diff(ends)
    wins[widths == 0] = -np.inf
    best = np.argmax(widths * (wins == wins.max()))
    return float(ends[best] + widths[best] / 2)


@kernel
def _crossings(
    line: Line, order: Ints, low: Floats, high: Floats, reach: float, margin: float
) -> int:
    """List when a pair is gained or lost. Return how often, or −1 if that is over the budget."""
    count = work = 0
    for at in range(len(order)):
        for other in range(at + 1, len(order)):
            if low[order[other]] > high[order[at]]:
                break
            p, n = min(order[at], order[other]), max(order[at], order[other])
            work += 1
            if p < line.positives <= n:
                size = line.start[p + 1] - line.start[p]
                work += 4 * size * (line.start[n + 1] - line.start[n])
                if count + 2 * size > len(line.times):
                    return -1
                found = _winning_intervals(line, p, n, reach, margin)
                count = _list_union(line, found, line.weight[p] * line.weight[n], reach, count)
            if work > 40 * _BUDGET:
                return -1
    return count


@inner
def _winning_intervals(line: Line, p: int, n: int, reach: float, margin: float) -> int:
    """Where each instance of bag p beats bag n, sorted by the left ends. Return how many do."""
    intervals, found = line.intervals, 0
    for i in range(line.start[p], line.start[p + 1]):
        left, right = -reach, reach
        for k in range(line.start[n], line.start[n + 1]):
            lack, slope = margin + line.score[k] - line.score[i], line.slope[i] - line.slope[k]
            if slope > 0:
                left = max(left, lack / slope)
            elif slope < 0:
                right = min(right, lack / slope)
            elif lack > 0:
                right = -reach
            if left >= right:
                break
        if left < right:
            at = found
            while at > 0 and intervals[at - 1, 0] > left:
                intervals[at, 0], intervals[at, 1] = intervals[at - 1, 0], intervals[at - 1, 1]
                at -= 1
            intervals[at, 0], intervals[at, 1] = left, right
            found += 1
    return found


@inner
def _list_union(line: Line, found: int, gain: float, reach: float, count: int) -> int:
    at = 0
    while at < found:
        left, right = line.intervals[at, 0], line.intervals[at, 1]
        while at < found and line.intervals[at, 0] <= right:
            right = max(right, line.intervals[at, 1])
            at += 1
        if left > -reach:
            line.times[count], line.gains[count] = left, gain
            count += 1
        if right < reach:
            line.times[count], line.gains[count] = right, -gain
            count += 1
    return count
