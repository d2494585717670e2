"""A convex term that is known only by its subgradients: a norm, a spectrum, a user's oracle."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt.dc.primitives import Primitive
from nsopt.solvers.core import Budget

_SHORTEST = 1e-11  # A term's own rounding still lets it see a step of this length.
_FARTHER = 1e3  # Over so many times that step, a smooth slope turns as much more.
_SHRINKS = 1e-2  # A turn that is less than this share of that one is no kink.
_NOISE = 100 * ROUNDING  # A subgradient is taken to err by this share.


@dataclass(frozen=True)
class ConvexTerm:
    """A primitive on one segment t, as it looks within a distance of t."""

    primitive: Primitive
    t: Floats
    distance: float

    @property
    def step(self) -> float:
        return max(self.distance, _SHORTEST + 4 * ROUNDING * float(np.abs(self.t).max()))

    def slope_along(self, direction: Floats, steps: float = 1.0) -> Floats:
        move = steps * self.step * direction / (np.abs(direction).max() or 1.0)
        return self.primitive.evaluate(self.t + move, np.array([0, len(self.t)]))[1]

    def turn(self) -> tuple[Floats, bool]:
        """By how much the slope changes across t, and whether that is a jump.

        A convex function's kink shows along almost every line through it.
        """
        line = np.random.default_rng(0).normal(size=len(self.t))
        ends = np.array([self.slope_along(line, s) for s in (1, -1, _FARTHER, -_FARTHER)])
        near, far = np.abs(ends[::2] - ends[1::2])
        return near, bool((near > _SHRINKS * far.max() + _NOISE * np.abs(ends[0])).any())

    def box(self, budget: Budget) -> Floats:
        """Lower and upper bounds on every subgradient at t, since the slopes are monotone."""
        ends = np.empty((2, len(self.t)))
        for i in range(len(self.t)):
            budget.check()
            axis = np.eye(1, len(self.t), i)[0]
            ends[:, i] = self.slope_along(-axis)[i], self.slope_along(axis)[i]
        return ends
