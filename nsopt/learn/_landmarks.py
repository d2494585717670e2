"""Choosing the samples that stand for the rest: from every class, and as many as time allows."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from nsopt._typing import Ints
from nsopt.learn._outcome import warn
from nsopt.solvers.core import Budget

_T = TypeVar("_T")

_FEWEST = 32  # A map with so many landmarks takes little longer than reading the data.
_WORTHWHILE = 1.25  # A map that grows by a smaller factor is not worth building again.


def covering_sample(total: int, size: int, strata: Ints | None, rng: np.random.Generator) -> Ints:
    """The sorted indices of a random sample in which no class is lost.

    `strata` has each item's class, in a column for each label. The classes have equal claims on
    half of the sample, and the rest is drawn from all items alike.
    """
    drawn = rng.choice(total, size, replace=False)
    if strata is None:
        return np.sort(drawn)
    shuffled = np.r_[drawn, rng.permutation(np.delete(np.arange(total), drawn))]
    place, classes = np.full(total, total), 0
    for column in strata.reshape(total, -1)[shuffled].T:
        order = np.argsort(column, kind="stable")
        within = np.arange(total) - np.searchsorted(column[order], column[order])
        place[order] = np.minimum(place[order], within)
        classes += int(np.sum(within == 0))
    claim = max(size // (2 * classes), 1)
    return np.sort(shuffled[np.argsort(np.minimum(place, claim), kind="stable")[:size]])


def within_time(
    build: Callable[[int, np.random.Generator], _T],
    size: int,
    rng: np.random.Generator,
    budget: Budget,
) -> _T:
    """A map of `size` landmarks, or with a warning, the largest that half of the time allows.

    A factorisation cannot be cut short. So a small map is built first, and each next one is as
    large as the last one's time permits, if the cost grows at most with the cube of the size.
    """
    if budget.remaining == math.inf:
        return build(size, rng)
    allowed, count = Budget(budget.remaining / 2), min(size, _FEWEST)
    while count < size:
        began = allowed.elapsed
        built = build(count, copy.deepcopy(rng))
        growth = (allowed.remaining / max(allowed.elapsed - began, 1e-6)) ** (1 / 3)
        if count * growth < min(size, count * _WORTHWHILE):
            message = f"time_limit left time for only {count:,} of {size:,} landmarks"
            warn(f"{message}, so the kernel is coarser; raise time_limit", ConvergenceWarning)
            return built
        count = int(count * growth)
    return build(size, rng)
