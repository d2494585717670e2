"""Good rankings, quickly: they prune the tree, and they are the answer where it cannot finish."""

from __future__ import annotations

import itertools
import math
from collections.abc import Generator, Iterator, Mapping
from typing import Any, TypeAlias

import numpy as np

import nsopt as ns
from nsopt._typing import Floats, Oracle
from nsopt.problems import mil
from nsopt.problems.auc._lines import LineSearch
from nsopt.problems.auc._pairs import Pairs, scaled
from nsopt.problems.auc._widen import separate, widen
from nsopt.solvers import Monitor, ProximalBundle, Result

Proposals: TypeAlias = Iterator[Floats]
Descent: TypeAlias = Generator[Floats, None, Floats]  # proposals, and then where they ended

_FEW_PAIRS, _FEW_FEATURES = 50_000, 10  # within these, line searches do better than the ramp
_MAX_EDGE = 40
_PENALTIES = (1e-2, 1e0, 1e2, 1e4, 1e6)
_RAMP_WIDTHS = (1.0, 0.3, 0.1)  # in standard deviations of the bags' scores
_RAMP_OPTIONS = {"method": ProximalBundle(escape=False), "tol": 1e-5, "max_nfev": 100}


def mean_difference(pairs: Pairs) -> Floats:
    """The direction from the mean of the negative bags to that of the positive ones."""
    above, below = pairs.split(pairs.weight)
    share = np.concatenate([above / above.sum(), -below / below.sum()]) / np.diff(pairs.start)
    return np.asarray(share[pairs.bag] @ pairs.Z * pairs.unit**2)


class Incumbents:
    """Proposes directions. Each method yields often enough for the limits to be checked."""

    def __init__(self, pairs: Pairs, monitor: Monitor, options: Mapping[str, Any] | None) -> None:
        self._pairs, self._monitor, self._rng = pairs, monitor, monitor.rng
        self._line_search, self._options = LineSearch(pairs, monitor.rng), options or {}
        self._work = 0

    @property
    def work(self) -> int:
        """The work so far, in units of about one comparison of `Directions`."""
        return self._work + self._line_search.work

    def restarts(self) -> Proposals:
        """Attempts without end: a few quick descents from afar, then long walks from the best."""
        pairs = self._pairs
        walks_first = pairs.instance_pairs < _FEW_PAIRS and pairs.size <= _FEW_FEATURES
        descend = self._walk if walks_first else self._ramps
        yield from descend(self._incumbent())
        yield from self._ramps(mean_difference(pairs))
        yield from self._walk(self._incumbent())
        while True:
            ends = []
            for _ in range(4):
                noise = 10 ** self._rng.uniform(-0.5, 1) * self._random_direction()
                ends.append((yield from descend(_unit(self._incumbent()) + noise)))
            yield from self._walk(max(ends, key=pairs.count), self._heat())
            yield from self._walk(self._incumbent(), self._heat())

    def _incumbent(self) -> Floats:
        w = self._pairs.direction(self._monitor.x)
        return w if w.any() else self._random_direction()

    def _heat(self) -> float:
        """A fraction of one pair, or more where many are lost and the count is rugged."""
        pairs = self._pairs
        pair = math.prod(float(part.mean()) for part in pairs.split(pairs.weight))
        lost = max(pairs.total + self._monitor.fun, 0) / pair
        return float(0.25 * pair * (1 + lost / 20) ** self._rng.uniform(0, 0.5))

    def _random_direction(self) -> Floats:
        return _unit(self._rng.standard_normal(self._pairs.size))

    def continuation(self) -> Proposals:
        """The multiple-instance SVM with a rising C, while it is on its way to separating."""
        pairs, start, before = self._pairs, None, math.inf
        X, y = scaled(pairs.Z, pairs.unit), np.ones(len(pairs.weight))
        y[pairs.positives :] = -1
        for C in _PENALTIES:
            problem = mil.problem(X, y, pairs.bag, C=C, weight=pairs.weight)
            result = self._minimize(problem, start, tol=1e-4, **self._options)
            start, w = result.x, result[problem["w"]] * pairs.unit
            yield w
            lost = pairs.ceiling - pairs.count(w)
            if lost < pairs.total / 50:
                yield separate(pairs, w, self._monitor)
            if pairs.rho:
                yield from self._widened(w)
            # With many bags to a feature, a larger C changes little and costs much.
            crowded = len(pairs.weight) > 20 * pairs.size
            if (crowded and lost > pairs.total / 20) or (lost > 0.8 * before and C >= 100):
                break
            before = lost

    def _ramps(self, w: Floats) -> Descent:
        for width in _RAMP_WIDTHS:
            w = self._ramp(w, width)
            yield w
        return w

    def _walk(self, w: Floats, heat: float = 0.0) -> Descent:
        """Line searches, until many in a row gain nothing. `heat` lets the walk go downhill."""
        pairs = self._pairs
        best = w = _unit(w)
        count, idle, patience = pairs.count(w), 0, min(4 * pairs.size, 50) * (8 if heat else 1)
        for search in itertools.count(1):
            u = self._along_edge(w) if search % 2 else self._random_direction()
            reach = 10 ** self._rng.uniform(-2, -0.5 if heat else 0.5)
            peak, onward = self._line_search(w, u, reach, heat)
            wins = pairs.count(w + peak * u)
            idle = 0 if wins > count else idle + 1
            if wins >= count:
                best, count = w + peak * u, wins
            if heat or wins >= count:
                w = _unit(w + onward * u)
            if idle > patience or count >= pairs.ceiling or self._monitor.expired():
                break
            if search % 16 == 0:
                yield best
        yield best
        if pairs.rho:
            yield from self._widened(best)
        return best

    def _along_edge(self, w: Floats) -> Floats:
        """A random direction that keeps some of the narrowest wins as they are.

        The best rankings lie in long, thin cells, which any other line leaves at once.
        """
        pairs, scores = self._pairs, self._pairs.Z @ w
        rows = pairs.best_rows(scores)
        order, beaten = pairs.staircase(scores[rows], pairs.threshold(w))
        above, below = pairs.split(rows)
        won = np.column_stack([above, below[order][beaten - 1]])[beaten > 0]
        lead = (scores[won[:, 0]] - scores[won[:, 1]]) * self._rng.random(len(won))
        count = min(int((pairs.size - 1) * self._rng.uniform(0.5, 1)), _MAX_EDGE)
        kept = np.vstack([w, pairs.differences(won[lead.argsort()[:count]])]).T
        u = self._random_direction()
        self._work += 8000 + 10 * len(scores) + pairs.Z.size // 8
        return _unit(u - kept @ np.linalg.lstsq(kept, u)[0]) if len(w) > 1 else u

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
        v = self._minimize(ns.DCFunction(f1, f2), np.zeros(len(w)), **_RAMP_OPTIONS).x
        return np.asarray(w + v - (normal @ v) * normal)

    def _minimize(
        self, objective: ns.Problem | ns.DCFunction, start: Floats | None, **options: Any
    ) -> Result:
        result = ns.minimize(objective, start, time_limit=self._monitor.remaining / 2, **options)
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
