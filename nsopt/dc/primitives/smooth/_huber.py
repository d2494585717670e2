"""t² where |t| ≤ 1, and 2|t| − 1 beyond."""

import numpy as np

from nsopt._typing import Floats, Ints
from nsopt.dc.primitives._epigraph import Cone, Epigraph, coordinates, square_below
from nsopt.dc.primitives._primitive import Monotonicity, Sign, Smooth
from nsopt.dc.primitives._projection import Bend


class Huber(Smooth):
    monotonicity = Monotonicity.IN_MAGNITUDE
    sign = Sign.NONNEGATIVE
    steepest = 2.0

    @staticmethod
    def rule(t: Floats, slope: Floats, size: int, parameter: float, ties: float) -> float:
        inner = 1.0 if t[0] > 1.0 else -1.0 if t[0] < -1.0 else t[0]
        slope[0] = 2.0 * inner
        return float(inner * (2.0 * t[0] - inner))

    def hessian(self, t: Floats, slope: Floats, segments: Ints) -> Bend:
        return Bend(np.where(np.abs(t) <= 1, 2.0, 0.0))

    def epigraph(self, size: int) -> Epigraph:
        """y ≥ s² + 2|t − s|."""
        one, y, t, (s, rest) = coordinates(size, 2)
        return [
            square_below(s, y - 2 * rest, one),
            Cone("nonnegative", np.vstack([rest - t + s, rest + t - s])),
        ]
