"""By how much a concave penalty of the singular values falls short of the nuclear norm.

For a convex, falling φ with the slope −s at 0, that is Σ σᵢ + (φ(σᵢ) − φ(0)) / s. Each summand is
convex and increasing in σᵢ, so the sum is convex in the matrix (Lewis, J. Convex Anal. 2, 1995).
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from nsopt._typing import Bools, Floats, Ints
from nsopt.dc.primitives._max import Max
from nsopt.dc.primitives._primitive import Curvature, Monotonicity, Primitive, Sign, Smooth
from nsopt.dc.primitives.interpreted._interpreted import Interpreted

_STEEPEST = 1e3  # φ's slope at 0 may be so many times its fall from 0 to 1.
_SHARED = 0.1  # A slope of a singular value that is so far from both 0 and 1 may be a shared one.


@dataclass(frozen=True)
class Shortfall(Interpreted):
    """φ(σ) is the `inner` primitive of the segment ``gains * σ + offsets``."""

    columns: int = 2
    inner: Primitive = field(default_factory=Max)
    gains: tuple[float, ...] = (-1.0, 0.0)
    offsets: tuple[float, ...] = (0.0, -1.0)

    monotonicity = Monotonicity.NONE
    sign = Sign.NONNEGATIVE
    steepest = 1.0
    sample_sizes = (2, 4, 6)

    @cached_property
    def at_zero(self) -> tuple[float, float]:
        """φ(0) and s."""
        value, slope = self._inner_at(np.zeros(1), 0.0)
        return float(value[0]), -float(slope[0])

    @property
    def is_gentle(self) -> bool:
        """Whether φ falls from 0, and not so steeply that the convex parts would lose it in their
        difference, as they would lose log(σ + ε) for a tiny ε."""
        first, slope = self.at_zero
        fall = first - float(self._inner_at(np.ones(1), 0.0)[0][0])
        return 0 < slope <= _STEEPEST * fall < np.inf

    def _inner_at(self, values: Floats, ties: float) -> tuple[Floats, Floats]:
        t = np.outer(values, self.gains) + self.offsets
        own, slope = self.inner.evaluate(t.ravel(), np.arange(0, t.size + 1, t.shape[1]), ties)
        return own, slope.reshape(t.shape) @ self.gains

    def at(self, t: Floats, ties: float) -> tuple[float, Floats]:
        left, values, right = np.linalg.svd(t.reshape(-1, self.columns), full_matrices=False)
        (own, slope), (first, s) = self._inner_at(values, ties), self.at_zero
        value = np.maximum(values + (own - first) / s, 0).sum()
        return float(value), ((left * (1 + slope / s)) @ right).ravel()

    def epigraph(self, size: int) -> None:
        return

    def kinks(self, slope: Floats, segments: Ints) -> Bools:
        parts = (part.reshape(-1, self.columns) for part in np.split(slope, segments[1:-1]))
        shares = (np.linalg.svd(np.nan_to_num(part), compute_uv=False) for part in parts)
        return np.array([(np.abs(each - 0.5) < 0.5 - _SHARED).any() for each in shares])


class SmoothShortfall(Shortfall, Smooth):
    """The same for a smooth φ."""

    sample_parameters = ()
    kinks = Smooth.kinks


@dataclass(frozen=True)
class SpectralPenalty(Interpreted):
    """Σ φ(0) − φ(σᵢ), for the φ of a `Shortfall`. It gives only the value of a node that has an
    expansion, in which large singular values would cancel."""

    shortfall: Shortfall = field(default_factory=Shortfall)

    curvature = Curvature.SADDLE
    monotonicity = Monotonicity.NONE
    sign = Sign.ANY
    steepest = np.inf
    sample_parameters = ()

    def at(self, t: Floats, ties: float) -> tuple[float, Floats]:
        matrix = t.reshape(-1, self.shortfall.columns)
        left, values, right = np.linalg.svd(matrix, full_matrices=False)
        own, slope = self.shortfall._inner_at(values, ties)
        return float((self.shortfall.at_zero[0] - own).sum()), ((left * -slope) @ right).ravel()

    def epigraph(self, size: int) -> None:
        return

    def kinks(self, slope: Floats, segments: Ints) -> Bools:
        """Its slopes do not show whether a singular value is 0."""
        return np.ones(len(segments) - 1, dtype=bool)
