"""The primitive convex functions. Every atom is a composition of these with affine maps.

A primitive maps each segment of a flat argument to one number. It is nondecreasing on the
arguments that the atoms give it: `POWER` and `NORM` get affine or nonnegative ones. These are the
NumPy forms, for constants and for the calculus; `_evaluator` has the compiled ones.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from nsopt._typing import Floats, Ints

VARIABLE, LINEAR, DENSE, MAX, SUM_LARGEST, NORM, POWER, EXP, LOGISTIC = range(9)

Rule = Callable[[Floats, Ints, float], Any]


class Primitive(NamedTuple):
    value: Rule
    """(argument, segments, parameter) -> one value per segment."""
    slope: Rule
    """(argument, segments, parameter) -> a subgradient, one entry per entry of the argument."""


def _largest(t: Floats, segments: Ints, k: float) -> Floats:
    """Mark the k largest entries of each segment with 1. The first of equal entries wins."""
    counts = np.diff(segments)
    order = np.lexsort((-t, np.arange(len(counts)).repeat(counts)))
    marks = np.empty(len(t))
    marks[order] = np.arange(len(t)) - segments[:-1].repeat(counts) < k
    return marks


def _sum_largest(t: Floats, segments: Ints, k: float) -> Any:
    chosen = (_largest(t, segments, k) > 0) | np.isnan(t)
    return np.add.reduceat(np.where(chosen, t, 0.0), segments[:-1])


def _norm(t: Floats, segments: Ints, _: float) -> Any:
    return np.sqrt(np.add.reduceat(t * t, segments[:-1]))


def _norm_slope(t: Floats, segments: Ints, _: float) -> Any:
    lengths = _norm(t, segments, 0).repeat(np.diff(segments))
    return t / np.where(lengths > 0, lengths, 1)


PRIMITIVES = {
    MAX: Primitive(
        lambda t, segments, _: np.maximum.reduceat(t, segments[:-1]),
        lambda t, segments, _: _largest(t, segments, 1),
    ),
    SUM_LARGEST: Primitive(_sum_largest, _largest),
    NORM: Primitive(_norm, _norm_slope),
    POWER: Primitive(
        lambda t, _, p: np.abs(t) ** p,
        lambda t, _, p: p * np.sign(t) * np.abs(t) ** (p - 1),
    ),
    EXP: Primitive(lambda t, *_: np.exp(t), lambda t, *_: np.exp(t)),
    LOGISTIC: Primitive(
        lambda t, *_: np.logaddexp(0, t),
        lambda t, *_: np.exp(-np.logaddexp(0, -t)),
    ),
}
