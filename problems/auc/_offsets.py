"""The offset b of a ranking, by the losses (4) to (7) of the thesis, each minimised exactly."""

from __future__ import annotations

from typing import Any

import numpy as np

from nsopt._checks import check_choice, check_positive
from nsopt._typing import Bools, Floats
from nsopt.problems._samples import check_signs, check_weight

LOSSES = ("hinge", "soft", "hard", "ramp")
_TIE = 1e-12  # losses this close, relative to their scale, are equal


def offset(
    scores: Any, y: Any, loss: str = "hinge", *, ramp: float = 1.0, weight: Any = None
) -> float:
    """The b that minimises a loss of the shortfalls ξ = (−y (score + b))₊.

    The minimisers can form several intervals. This is the middle of the widest bounded one. If
    all are unbounded, one class is best given up (the positive one, if either will do). Then the
    threshold −b lies beyond the loss's last bend by half the range of the scores, or by 1.

    Parameters
    ----------
    scores : array
        Each bag's largest w·x.
    y : array of −1 and +1
    loss : {"hinge", "soft", "hard", "ramp"}
        Σ ξ, Σ ξ², the number of ξ > 0, or Σ min(ξ, R).
    ramp : float
        R, in the unit of the scores.
    weight : array, optional
        A weight for each bag's loss.

    Examples
    --------
    >>> offset([0, 1, 3, 4], [-1, -1, 1, 1])
    -2.0
    """
    check_choice("offset loss", loss, LOSSES)
    ramp, y = check_positive("ramp", ramp), check_signs(y)
    scores, weight = np.asarray(scores, dtype=np.float64), check_weight(weight, len(y))
    if scores.shape != y.shape or not np.isfinite(scores).all():
        raise ValueError(f"scores must hold {len(y)} finite numbers, one for each label")
    positive, spare = y > 0, np.ptp(scores) / 2 or 1.0
    low, high = scores[~positive].max(), scores[positive].min()
    if low < high:
        return float(-(low + high) / 2)  # every loss is 0 between the classes
    if loss == "soft":
        return -_soft_threshold(scores, positive, weight)
    if loss == "hard":
        knots, at_knots, between = _errors(scores, positive, weight)
    else:
        # Beyond twice the range, a ramp's ends would only cost digits: its minimum is the hinge's.
        capped = loss == "ramp" and ramp < 4 * spare
        knots, at_knots, between = _shortfalls(scores, positive, weight, ramp if capped else None)
    return -_middle_of_best(knots, at_knots, between, spare)


def _errors(scores: Floats, positive: Bools, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """The hard loss as a function of the threshold −b: its knots, and its values at and between."""
    knots, place = np.unique(scores, return_inverse=True)
    missed, cleared = np.bincount(place, weight * positive), np.bincount(place, weight * ~positive)
    between = np.cumsum(np.append(cleared.sum(), missed - cleared))
    return knots, between[:-1] - cleared, between


def _shortfalls(
    scores: Floats, positive: Bools, weight: Floats, cap: float | None
) -> tuple[Floats, Floats, Floats]:
    """The same for the hinge or ramp loss. Between knots it gives the higher of the two ends."""
    places, bends, slope = scores, weight, -weight[~positive].sum()
    if cap is not None:
        places = np.concatenate([scores, scores + np.where(positive, cap, -cap)])
        bends, slope = np.concatenate([weight, -weight]), 0.0
    knots, place = np.unique(places, return_inverse=True)
    slopes = slope + np.cumsum(np.bincount(place, bends))
    values = np.concatenate([[0], np.cumsum(slopes[:-1] * np.diff(knots))])
    outer = [np.inf, np.inf] if cap is None else values[[0, -1]]
    return knots, values, np.r_[outer[0], np.maximum(values[:-1], values[1:]), outer[1]]


def _middle_of_best(knots: Floats, at_knots: Floats, between: Floats, spare: float) -> float:
    # Piece 2j is the open interval below knot j, and piece 2j + 1 is that knot.
    values = np.insert(between, np.arange(1, len(between)), at_knots)
    best = values <= values.min() + _TIE * np.ptp(values[np.isfinite(values)])
    first, after = np.flatnonzero(np.diff(best, prepend=False, append=False)).reshape(-1, 2).T
    ends = np.r_[-np.inf, knots, np.inf]
    left, right = ends[(first + 1) // 2], ends[(after + 1) // 2]
    bounded = np.isfinite(right - left)
    if bounded.any():
        widest = np.argmax(np.where(bounded, right - left, -1))
        return float((left[widest] + right[widest]) / 2)
    return float(knots[-1] + spare if best[-1] else knots[0] - spare)


def _soft_threshold(scores: Floats, positive: Bools, weight: Floats) -> float:
    """The root of the derivative, which rises and is linear between the scores."""
    knots, place = np.unique(scores, return_inverse=True)
    below = np.cumsum(np.bincount(place, weight * positive))[:-1]
    above = np.cumsum(np.bincount(place, weight * ~positive)[::-1])[::-1][1:]
    first = (weight * ~positive) @ (knots[0] - scores)
    derivative = np.cumsum(np.append(first, (below + above) * np.diff(knots)))
    return float(np.interp(0, derivative, knots))
