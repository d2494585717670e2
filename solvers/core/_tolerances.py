"""What "small" and "far" mean, so that every solver reads `tol` alike."""

from __future__ import annotations

import math

from nsopt._rounding import NOISE_MARGIN
from nsopt.dc import NotFinite

FEW_VARIABLES = 50
"""Up to so many variables, a whole run of the bundle method takes only milliseconds."""
MANY_VARIABLES = 300
"""Beyond so many, a second opinion on a point costs more than the steps that have found it."""
MOST_ITERATIONS = 100_000
"""A run gets so many iterations by default, and so does each run within it."""

_RANGE_SHARE = 1e-6  # A minimum counts as at least this share of the range that f has covered.
_LARGEST_FLOOR = 1e-3  # That floor is at most this, so that a far start does not loosen tol.
_FLOOR_AT_ZERO = 1e-9  # A run that starts at f = 0 has no range yet, and gets this floor.
_TOLERABLE = 1e-6  # This relative gap is a success where rounding keeps tol out of reach.
_COARSEST = 1e-5  # So is this one, where the rounding error of f is shown to be that large.


def objective_scale(f: float, first: float) -> float:
    """What `tol` is relative to: |f|, with a floor for minima near 0 that follows f's range."""
    floor = _RANGE_SHARE * max(abs(first), abs(first - f)) if first else _FLOOR_AT_ZERO
    return max(abs(f), min(floor, _LARGEST_FLOOR), 1e-300)


class Accuracy:
    """The gaps that count as closed at the objective f, in a run that began at `first`."""

    def __init__(self, f: float, first: float, tol: float) -> None:
        self.scale = objective_scale(f, first)
        self.wanted = tol * self.scale
        self._size = max(abs(f), min(max(abs(first), abs(first - f)), 1.0))

    def tolerable(self, noise: float = 0.0) -> float:
        """The gap that is still a success if `wanted` is out of reach, for this error in f.

        It is −1 if that error is too large for any success.
        """
        coarsest = max(self.wanted, _COARSEST * (self._size if self._size > noise else 1.0))
        if not noise <= NOISE_MARGIN * coarsest:
            return -1.0
        return max(self.wanted, _TOLERABLE * self.scale, min(NOISE_MARGIN * noise, coarsest))

    def clear(self, noise: float) -> float:
        """A fall of f that a success could not have left, and that is no rounding error."""
        return max(self.tolerable(noise), NOISE_MARGIN * noise)


class CannotStart(NotFinite):
    """A descent was begun where f or its slope overflows. That may be in the middle of a run."""


def finite_start(f: float, name: str = "the objective") -> float:
    if not math.isfinite(f):
        raise CannotStart(f"{name} is {f} at the start; choose an x0 where it is finite")
    return f
