"""What cross-validating the SVM on the labelled rows alone says: C, and whether the others help."""

from __future__ import annotations

import numpy as np
from scipy.special import bdtrc

import nsopt as ns
from nsopt._rounding import ROUNDING
from nsopt._typing import Bools, Floats, Ints, Matrix
from nsopt.learn.wrappers import FoldError, Folds
from nsopt.problems import Stages, svm

_FOLDS = 5
_COSTS = 3.0, 10.0, 1.0, 30.0, 100.0  # These are over the rows' variance. The first is the usual.
_TOL = 1e-3  # A rough fit will do, since only the signs of the scores count.
_SIGNIFICANT = 0.07  # Four more errors and none fewer meet a sign test at this level.


def validated_cost(
    X: Matrix, y: Floats, weight: Floats, stages: Stages, groups: Ints | None = None
) -> float:
    """The usual C for rows of this spread, unless another errs less by over a standard error.

    A few labels cannot tell the candidates apart, and the best of them would be a random one.
    The rows of one of the `groups` share a fold, and count as one observation.
    """
    mean = (weight / weight.sum()) @ X
    variance = np.average(ns.squared_distances(X, mean), weights=weight)
    is_rounding = variance <= ROUNDING**2 * (mean @ mean)
    costs = np.array(_COSTS) / ((1.0 if is_rounding else variance) * weight.mean())
    errors = [held_out_errors(X, y, weight, C, stages, groups) for C in costs]
    if any(wrong is None for wrong in errors):
        return float(costs[0])
    more = weight * (np.array(errors, dtype=float) - errors[0])
    if groups is not None:
        units = np.unique(groups, return_inverse=True)[1]
        more = np.array([np.bincount(units, row) for row in more])
    return float(costs[np.argmin(more.mean(axis=1) + more.std(axis=1) / np.sqrt(more.shape[1]))])


def held_out_errors(
    X: Matrix, y: Floats, weight: Floats, C: float, stages: Stages, groups: Ints | None = None
) -> Bools | None:
    """The rows that the SVM gets wrong when their fold is left out.

    None if a class lies in a single row or group, or the time runs out.
    """
    folds, wrong = Folds(y, np.ones(len(y), dtype=bool), groups), np.empty(len(y), dtype=bool)
    try:
        splits = folds.splits(folds.count(None, _FOLDS), seed=0)
    except FoldError:
        return None
    for train, test in splits:
        if stages.budget.expired():
            return None
        problem = svm.problem(X[train], y[train], C=C, weight=weight[train])
        result = stages.minimize(problem, method="auto", tol=_TOL, n_starts=1)
        wrong[test] = (X[test] @ result[problem["w"]] + result[problem["b"]] > 0) != (y[test] > 0)
    return wrong


def errs_more(wrong: Bools, other: Bools) -> bool:
    """Whether the first errors outnumber the others by more than chance would explain."""
    lost, won = np.sum(wrong & ~other), np.sum(other & ~wrong)
    return bool(lost > won and bdtrc(lost - 1, lost + won, 0.5) <= _SIGNIFICANT)
