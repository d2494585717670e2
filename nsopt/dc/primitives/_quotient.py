"""max(t₀, 0)² / −t₁, for t₁ < 0. It increases in both entries, and is 0 at the origin."""

import math

import numpy as np

from nsopt._typing import Floats, Ints
from nsopt.dc.primitives._epigraph import Cone, Epigraph, coordinates, square_below
from nsopt.dc.primitives._primitive import Limited, Monotonicity, Sign, Smooth
from nsopt.dc.primitives._projection import Bend


class SquareOverLinear(Smooth):
    elementwise = False
    monotonicity = Monotonicity.INCREASING
    sign = Sign.NONNEGATIVE
    steepest = math.inf
    limited = Limited.LAST_ENTRY
    sample_sizes = (2,)

    @staticmethod
    def rule(t: Floats, slope: Floats, size: int, parameter: float, ties: float) -> float:
        top, bottom = max(t[0], 0.0), abs(t[size - 1])
        ratio = math.nan if not t[size - 1] <= 0.0 else 0.0 if top == 0.0 else top / bottom
        slope[0], slope[size - 1] = 2.0 * ratio, ratio * ratio
        return float(top * ratio)

    def hessian(self, t: Floats, slope: Floats, segments: Ints) -> Bend:
        """It is v vᵀ, with v = (1, r) √(2 / −t₁) and the ratio r = t₀ / −t₁."""
        root = np.sqrt(np.divide(-2, t[1::2], out=np.zeros(len(t) // 2), where=t[::2] > 0))
        mirrored = np.column_stack([root, -root * slope[::2] / 2]).ravel()
        return Bend(2 * mirrored**2, mirrored)

    def epigraph(self, size: int) -> Epigraph:
        _, y, t, u = coordinates(size, 1)
        return [Cone("nonnegative", u - t[0]), square_below(u[0], y, -t[-1])]

    def image(self, lower: Floats, upper: Floats, segments: Ints) -> tuple[Floats, Floats]:
        ends = np.minimum([lower, upper], np.tile([math.inf, 0.0], len(segments) - 1))
        low, high = (self.evaluate(end, segments)[0] for end in ends)
        return np.fmax(low, 0), np.fmin(high, math.inf)

    @property
    def domain_end(self) -> float:
        return 0.0
