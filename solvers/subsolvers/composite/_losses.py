"""The smooth part Σ weightᵢ φᵢ(tᵢ), as a function of the arguments t = A x + b."""

from __future__ import annotations

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from nsopt._typing import Floats
from nsopt.dc.primitives import Role, Sign
from nsopt.solvers.subsolvers.composite._structure import Loss

# Slopes that are this share of an argument apart keep half their difference's digits.
_NUDGE = 1e-7


class Fit(NamedTuple):
    """The losses at one point, before they are weighted."""

    t: Floats
    value: Floats
    slope: Floats


class Losses:
    def __init__(self, losses: list[Loss]) -> None:
        self._losses, self._ends = losses, [*accumulate(loss.argument.size for loss in losses)]
        self.are_squares = all(loss.primitive.role is Role.SQUARE for loss in losses)
        self.are_quadratic = self.are_squares and not any(loss.is_one_sided for loss in losses)
        self.are_nonnegative = all(loss.primitive.sign is Sign.NONNEGATIVE for loss in losses)

    def at(self, t: Floats) -> Fit:
        if self.are_quadratic:
            return Fit(t, t * t, 2 * t)
        value, slope = np.empty((2, len(t)))
        for loss, end in zip(self._losses, self._ends, strict=True):
            own = slice(end - loss.argument.size, end)
            argument = np.maximum(t[own], 0) if loss.is_one_sided else t[own]
            value[own], slope[own] = loss.primitive.evaluate(argument, np.arange(len(argument) + 1))
        return Fit(t, value, slope)

    def curvatures(self, fit: Fit, damping: float) -> Floats:
        """The second derivatives. Where a loss is straight, `damping` of its secant stands in."""
        if self.are_quadratic:
            return np.full(len(fit.t), 2.0)
        if self.are_squares:
            return np.asarray(2.0 * (fit.slope != 0))
        size = 1 + np.abs(fit.t)
        behind = self.at(fit.t - _NUDGE * size)  # A domain may end ahead.
        bend = (fit.slope - behind.slope) / (fit.t - behind.t)
        return np.asarray(np.fmax(bend, damping * np.abs(fit.slope) / size))

    def rise(self, before: Fit, after: Fit) -> Floats:
        if self.are_quadratic:
            return np.asarray((after.t - before.t) * (after.t + before.t))
        return np.asarray(after.value - before.value)
