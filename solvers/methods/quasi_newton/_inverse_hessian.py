"""The metric of the quasi-Newton method: in full, or from its latest steps."""

from __future__ import annotations

import math
from collections import deque

import numpy as np
from scipy.linalg.blas import daxpy, ddot, dger

from nsopt._typing import Floats

MOST_DENSE = 1000
"""The full metric of so many variables takes 8 MB. A short memory forgets kinks, and is worse."""
_MEMORY = 30  # Remembering more steps than this gains little for its cost.


def inverse_hessian(n: int, length: float, basis: Floats | None) -> Factored | LimitedMemory:
    """It starts as ``basis @ basis.T``, or else as `length` times the identity."""
    if basis is not None:
        return Factored(basis)
    return Factored(math.sqrt(length) * np.eye(n)) if n <= MOST_DENSE else LimitedMemory(length)


class Factored:
    """H = J Jᵀ, which stays positive definite however ill conditioned the kinks make it."""

    def __init__(self, factor: Floats) -> None:
        self._factor = np.array(factor, order="F")

    def direction(self, gradient: Floats) -> Floats:
        self._inner = -(gradient @ self._factor)
        self._direction: Floats = self._factor @ self._inner
        return self._direction

    def update(self, length: float, change: Floats) -> None:
        """Learn the gradient's change over this multiple of the latest direction."""
        step, change = length * self._inner, change @ self._factor
        curvature = float(step @ change)
        if 0 < curvature < math.inf:
            row = step / (np.linalg.norm(step) * math.sqrt(curvature)) - change / curvature
            self._factor = dger(length, self._direction, row, a=self._factor, overwrite_a=True)


class LimitedMemory:
    """The two-loop recursion of Nocedal, Math. Comp. 35 (1980) 773–782."""

    def __init__(self, scale: float, memory: int = _MEMORY) -> None:
        self._scale = scale
        self._pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=memory)

    def direction(self, gradient: Floats) -> Floats:
        direction, shares = -gradient, []
        for step, change, curvature in reversed(self._pairs):
            shares.append(ddot(step, direction) / curvature)
            direction = daxpy(change, direction, a=-shares[-1])
        direction *= self._scale
        for (step, change, curvature), share in zip(self._pairs, reversed(shares), strict=True):
            direction = daxpy(step, direction, a=share - ddot(change, direction) / curvature)
        self._direction: Floats = direction
        return self._direction

    def update(self, length: float, change: Floats) -> None:
        """Learn the gradient's change over this multiple of the latest direction."""
        self.learn(length * self._direction, change)

    def learn(self, step: Floats, change: Floats) -> bool:
        """Learn the gradient's change over any step, and return whether f curves upwards there."""
        curvature, squared = float(step @ change), float(change @ change)
        if is_convex := 0 < curvature < math.inf and squared > 0:
            self._pairs.append((step, change, curvature))
            self._scale = curvature / squared
        return is_convex
