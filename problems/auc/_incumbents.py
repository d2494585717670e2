"""Good rankings, quickly: they prune the tree, and they are the answer where it cannot finish."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

import nsopt as ns
from nsopt._typing import Floats, Oracle
from nsopt.problems import mil
from nsopt.problems.auc._lines import LineSearch
from nsopt.problems.auc._pairs import Pairs, scaled
from nsopt.problems.auc._widen import widen
from nsopt.solvers import Monitor, Result

Proposals: TypeAlias = Iterator[Floats]

_PENALTIES = (1e-2, 1e0, 1e2, 1e4, 1e6)
_RAMP_WIDTHS = (1.0, 0.3, 0.1)  # in standard deviations of the bags' scores
_RAMP_EVALUATIONS = 100


def mean_difference(pairs: Pairs) -> Floats:
    """The direction from the mean of the negative bags to that of the positive ones."""
    above, below = pairs.split(pairs.weight)
    share = np.concatenate([above / above.sum(), -below / below.sum()]) / np.diff(pairs.start)
    return np.asarray(share[pairs.bag] @ pairs.Z * pairs.unit**2)


class Incumbents:
    """Proposes directions. Each method yields often enough for the limits to be checked."""

    def __init__(self, pairs: Pairs, monitor: Monitor, options: Mapping[str, Any] | None) -> None:
        self._pairs, self._monitor, self._rng = pairs, monitor, monitor.rng
        self._line_search, self._options, self._work = LineSearch(pairs), options or {}, 0

    @property
    def work(self) -> int:
        """The work so far, in units of about one comparison of `Directions`."""
        return self._work + self._line_search.work

    def restarts(self) -> Proposals:
        """Attempts without end, from the incumbent, from near it and from afar."""
        yield from self._refine(self._incumbent())
        yield from self._refine(mean_difference(self._pairs))
        for attempt in itertools.count():
            noise = 10 ** self._rng.uniform(-1, 0.5)
            w = _unit(self._incumbent()) + noise * self._random_direction()
            yield from self._refine(w) if attempt % 4 == 3 else self._finish(w)

    def _incumbent(self) -> Floats:
        w = self._pairs.direction(self._monitor.x)
        return w if w.any() else self._random_direction()

    def _random_direction(self) -> Floats:
        return _unit(self._rng.standard_normal(self._pairs.size))

    def continuation(self) -> Proposals:
        """The multiple-instance SVM, with a rising C, for as long as its ranking improves."""
        pairs, start, before = self._pairs, None, -1.0
        X, y = scaled(pairs.Z, pairs.unit), np.ones(len(pairs.weight))
        y[pairs.positives :] = -1
        for C in _PENALTIES:
            problem = mil.problem(X, y, pairs.bag, C=C, weight=pairs.weight)
            result = self._minimize(problem, start, **self._options)
            start, w = result.x, result[problem["w"]] * pairs.unit
            yield w
            count = pairs.count(w)
            if pairs.rho:
                yield from self._widened(w)
            if count <= before and C >= 100:
                break
            before = count

    def _refine(self, w: Floats) -> Proposals:
        for width in _RAMP_WIDTHS:
            w = self._ramp(w, width)
            yield w
        yield from self._finish(w)

    def _finish(self, w: Floats) -> Proposals:
        """Line searches, until several in a row gain nothing."""
        pairs, w = self._pairs, _unit(w)
        count, idle = pairs.count(w), 0
        for search in itertools.count(1):
            u = self._random_direction()
            if search % 3 == 0:
                u = np.eye(1, pairs.size, self._rng.integers(pairs.size))[0]
            trial = self._line_search(w, u, reach=10 ** self._rng.uniform(-1.5, 0.5))
            wins = pairs.count(trial)
            idle = 0 if wins > count else idle + 1
            if wins >= count:
                w, count = trial, wins
            if idle > min(4 * pairs.size, 50) or count >= pairs.ceiling or self._monitor.expired():
                break
            if search % 16 == 0:
                yield w
        yield w
        if pairs.rho:
            yield from self._widened(w)

    def _widened(self, w: Floats) -> Proposals:
        pairs = self._pairs
        self._work += 100_000 + pairs.Z.size * 20
        yield widen(pairs, pairs.direction(pairs.point(w)[0]), self._monitor)

    def _ramp(self, w: Floats, width: float) -> Floats:
        """Minimise the ramp loss of all pairs, over the w + v with v orthogonal to w.

        For bags that score M_p and M_n, max(M_p, M_n + width) − max(M_p, M_n − width) falls from
        2·width to 0 as the pair goes from lost to won. Both terms are convex.
        """
        spread = self._pairs.pool(self._pairs.Z @ w).std()
        if not spread > 0:
            return self._random_direction()
        w, normal = w / spread, _unit(w)
        f1, f2 = (_mean_maximum(self._pairs, w, normal, shift) for shift in (width, -width))
        v = self._minimize(ns.DCFunction(f1, f2), np.zeros(len(w)), max_nfev=_RAMP_EVALUATIONS).x
        return np.asarray(w + v - (normal @ v) * normal)

    def _minimize(
        self, objective: ns.Problem | ns.DCFunction, start: Floats | None, **options: Any
    ) -> Result:
        result = ns.minimize(objective, start, time_limit=self._monitor.remaining, **options)
        self._work += result.nfev * (15_000 + 20 * len(self._pairs.bag) + self._pairs.Z.size // 8)
        return result


def _mean_maximum(pairs: Pairs, w: Floats, normal: Floats, shift: float) -> Oracle:
    """The mean over all pairs of max(M_p, M_n + shift). Sorting gives it without listing them."""
    above, below = (part / part.sum() for part in pairs.split(pairs.weight))

    def oracle(v: Floats) -> tuple[float, Floats]:
        scores = pairs.Z @ (w + v - (normal @ v) * normal)
        rows = pairs.best_rows(scores)
        order, beaten = pairs.staircase(scores[rows], shift)
        # The share of the pairs in which each bag gives the maximum.
        share = np.empty(len(rows))
        positive, negative = pairs.split(share)
        positive[:] = above * np.concatenate([[0], np.cumsum(below[order])])[beaten]
        negative[order] = below[order] * np.cumsum(np.bincount(beaten, above, len(order) + 1))[:-1]
        gradient = np.bincount(rows, share, len(scores)) @ pairs.Z
        value = share @ scores[rows] + shift * negative.sum()
        return float(value), gradient - (normal @ gradient) * normal

    return oracle


def _unit(w: Floats) -> Floats:
    return np.asarray(w / (np.linalg.norm(w) or 1))
