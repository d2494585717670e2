"""What it costs to win a given set of pairs, with a certificate.

Winning is a set of linear constraints D w ≥ 1, a row Z[i] − Z[k] for each comparison. Any
multipliers λ ≥ 0 that sum to 1 give g = Dᵀλ with min(D w) ≤ g·w. So no w wins them all by ε if
‖g‖₁ < ε (a conflict), and none wins them all by 1 with ‖w‖ < 1/‖g‖. Only these two inequalities
enter a bound, so a solver's error can weaken a bound but never falsify it.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import cvxopt
import cvxopt.solvers
import numpy as np
from scipy.linalg import lstsq
from scipy.optimize import nnls

from nsopt._typing import Floats, Ints
from nsopt.problems.auc._pairs import Pairs
from nsopt.solvers import Monitor

Demands: TypeAlias = Callable[[Floats], Ints]
"""Given the instances' scores, the comparisons (i, k) to be won that are nearest to being lost."""

_ACCURACY = 1e-9
_ROUNDS = 500
_CVXOPT = {"show_progress": False, "abstol": 1e-12, "reltol": 1e-10, "feastol": 1e-10}


class Verdict(NamedTuple):
    """The outcome of `Judge.settle`."""

    cost: float  # proved for any w that wins all of `support`: inf, or at most (ρ/2)‖w‖²
    support: Ints  # comparisons (i, k)
    multipliers: Floats
    w: Floats | None  # wins all that was demanded, if such a w was found


class Judge:
    """Solves min ‖w‖ subject to the demands, adding the violated comparisons round by round.

    With `widest` false and ρ = 0, the first w that wins them all by ε will do.
    """

    def __init__(self, pairs: Pairs, *, qp: str = "active_set", widest: bool = False) -> None:
        self.work = 0
        self._pairs = pairs
        self._widest = widest or pairs.rho > 0
        interior = _interior_qp if self._widest else _interior_lp
        self._solvers = (_active_set, interior) if qp == "active_set" else (interior, _active_set)

    def settle(self, demands: Demands, guess: Floats, monitor: Monitor) -> Verdict:
        pairs, rows = self._pairs, demands(self._pairs.Z @ guess)
        if len(rows) == 0:
            return Verdict(0.0, rows, np.empty(0), np.zeros(pairs.size))
        for _ in range(_ROUNDS):
            verdict = self._solve(rows)
            if verdict.w is None:
                break
            scores = pairs.Z @ verdict.w
            nearest = demands(scores)
            margins = scores[nearest[:, 0]] - scores[nearest[:, 1]]
            if margins.min() >= self._enough(verdict.w):
                return verdict
            if monitor.expired():
                break
            violated = nearest[margins < 1 - _ACCURACY]
            # Dropping rows is safe while ‖w‖ rises. The LP for a large ε could cycle on it.
            most = pairs.size if self._widest or pairs.epsilon < 1e-6 else 20 * pairs.size
            kept = rows if len(rows) <= most else verdict.support
            rows = np.concatenate([kept, violated[: 2 * pairs.size + 10]])
        return verdict._replace(w=None)

    def _enough(self, w: Floats) -> float:
        rounding = self._pairs.slack * np.abs(w).max()
        return float(1 - _ACCURACY - rounding if self._widest else self._pairs.threshold(w))

    def _solve(self, rows: Ints) -> Verdict:
        """Ask one solver after the other, until one finds a w or proves that there is none."""
        pairs = self._pairs
        D = pairs.differences(rows)
        verdict = Verdict(0.0, rows, np.ones(len(rows)), None)
        for solver in self._solvers:
            self.work += 15_000 + D.size * min(D.shape) // 8
            try:
                multipliers, w = solver(D * pairs.unit)
            except (ArithmeticError, RuntimeError, ValueError):  # a factorisation failed
                continue
            used = multipliers > 0
            if not (used.any() and np.isfinite(multipliers).all()):
                continue
            multipliers = multipliers[used] / multipliers[used].sum()
            verdict = Verdict(self._cost(multipliers @ D[used]), rows[used], multipliers, None)
            if verdict.cost == math.inf:
                break
            w = w * pairs.unit
            if w.any() and (D @ w).min() >= self._enough(w):
                return verdict._replace(w=w)
        return verdict

    def _cost(self, g: Floats) -> float:
        pairs = self._pairs
        if not pairs.rho:
            return math.inf if np.abs(g).sum() + pairs.slack < pairs.epsilon else 0.0
        rounding = pairs.slack / 16 * pairs.unit.max()
        cost = pairs.rho / 2 / float(np.linalg.norm(g * pairs.unit) + rounding) ** 2
        return math.inf if cost > pairs.total else cost  # w = 0 is better than that


def _active_set(D: Floats) -> tuple[Floats, Floats]:
    """Lawson and Hanson's least-distance programming. At most d + 1 multipliers are above 0."""
    size = np.abs(D).max() or 1.0
    multipliers = _combine(D / size, np.zeros(D.shape[1]))
    active = D[multipliers > 0]
    w = lstsq(active, np.ones(len(active)), lapack_driver="gelsy", check_finite=False)[0]
    return multipliers, w


def _combine(D: Floats, target: Floats) -> Floats:
    """Few multipliers λ ≥ 0 that come nearest to Dᵀλ = target and Σ λ = 1."""
    system = np.vstack([D.T, np.ones(len(D))])
    return np.asarray(nnls(system, np.append(target, 1.0), maxiter=30 * len(D))[0])


def _interior_qp(D: Floats) -> tuple[Floats, Floats]:
    """cvxopt on min ‖Dᵀλ‖² over the simplex, then an exact finish on the rows that it uses."""
    count, gram = len(D), D @ D.T
    data = gram / (gram.max() or 1), np.zeros(count), -np.eye(count), np.zeros(count)
    simplex = np.ones((1, count)), np.ones(1)
    answer = cvxopt.solvers.qp(*map(cvxopt.matrix, data + simplex), options=_CVXOPT)
    multipliers = np.ravel(answer["x"]).copy()
    used = multipliers > 1e-3 * np.ravel(answer["z"])
    multipliers[~used] = 0
    multipliers[used], w = _active_set(D[used])
    return multipliers, w


def _interior_lp(D: Floats) -> tuple[Floats, Floats]:
    """cvxopt on max t subject to D w ≥ t and ‖w‖∞ ≤ 1. Its dual is thinned to a vertex."""
    count, size = D.shape
    box = np.eye(size, size + 1)
    G = np.vstack([np.column_stack([-D, np.ones(count)]), box, -box])
    h = np.concatenate([np.zeros(count), np.ones(2 * size)])
    c = np.append(np.zeros(size), -1.0)
    answer = cvxopt.solvers.lp(*map(cvxopt.matrix, (c, G, h)), options=_CVXOPT)
    if answer["x"] is None or answer["z"] is None:
        raise ArithmeticError("cvxopt returned no point")
    dual, w = np.ravel(answer["z"])[:count], np.ravel(answer["x"])[:size]
    margin = (D @ w).min()
    return _combine(D, dual @ D / dual.sum()), w / margin if margin > 0 else 0 * w
