"""The metric of the limited-memory bundle method: BFGS in compact form, less a few SR1 terms."""

from __future__ import annotations

import math

import numpy as np
from scipy.linalg.blas import dnrm2

from nsopt._typing import Floats

_MEMORY = 15  # Remembering more steps than this gains little for its cost.
_MOST_SHRINKS = 15  # The metric takes at most so many SR1 terms at a point, so null steps end.
_OBTUSE = 1e-10  # Below this cosine with its change of gradient, a step tells no curvature.


class CompactMetric:
    """An inverse Hessian, as in Byrd, Nocedal and Schnabel, Math. Program. 63 (1994) 129–156.

    The pairs lie in a ring. The small matrices follow its order, and are 0 for an empty place.
    """

    def __init__(self, n: int, scale: float) -> None:
        self._scale, self._learnt, self._shrunk = scale, 0, 0
        self._steps, self._changes = np.zeros((2, _MEMORY, n))
        self._shrinks = np.empty((_MOST_SHRINKS, n))
        self._null_pair: tuple[Floats, Floats] | None = None
        self._curvatures = np.zeros(_MEMORY)
        self._gram = np.zeros((_MEMORY, _MEMORY))
        self._inverse = np.zeros((_MEMORY, _MEMORY))
        """The inverse of the triangular matrix of stepᵢ · changeⱼ, for i ≤ j."""

    def times(self, vector: Floats) -> Floats:
        scale, shrinks = self._scale, self._shrinks[: self._shrunk]
        inner = self._inverse @ (self._steps @ vector)
        outer = self._curvatures * inner + scale * (self._gram @ inner - self._changes @ vector)
        product = scale * (vector - inner @ self._changes) + outer @ self._inverse @ self._steps
        return np.asarray(product - shrinks @ vector @ shrinks if self._shrunk else product)

    def learn(self, step: Floats, change: Floats) -> None:
        """The BFGS update, after a serious step. The latest null step's pair, which has seen a
        kink, takes the place of the SR1 terms."""
        if self._null_pair is not None:
            self._add(*self._null_pair)
        self._add(step, change)
        self._shrunk, self._null_pair = 0, None

    def shrink(self, step: Floats, change: Floats, scaled: Floats, slope: Floats) -> Floats | None:
        """The SR1 update, after a null step against `slope`. `scaled` is the metric times `change`.

        Returns the v whose v vᵀ was taken off, or None if that would not leave it definite.
        """
        excess = scaled - step
        size = float(excess @ change)
        self._null_pair = step, change
        if self._shrunk == _MOST_SHRINKS or not (excess @ slope < 0 < size < math.inf):
            return None
        term: Floats = excess / math.sqrt(size)
        self._shrinks[self._shrunk], self._shrunk = term, self._shrunk + 1
        return term

    def _add(self, step: Floats, change: Floats) -> None:
        """A multiple of a pair gives the same update, so the change is kept at length 1."""
        length, size = dnrm2(step), dnrm2(change)
        if not _OBTUSE * length * size < step @ change < math.inf:
            return
        step, change = step / size, change / size
        k, inverse, curvature = self._learnt % _MEMORY, self._inverse, float(step @ change)
        self._steps[k], self._changes[k], self._curvatures[k] = step, change, curvature
        self._gram[k] = self._gram[:, k] = self._changes @ change
        inverse[k] = inverse[:, k] = 0
        inverse[:, k] = inverse @ (self._steps @ change) / -curvature
        inverse[k, k] = 1 / curvature
        # The usual scale is this times their cosine, which collapses across a kink.
        self._scale, self._learnt = length / size, self._learnt + 1
