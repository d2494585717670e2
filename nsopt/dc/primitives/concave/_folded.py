"""ψ(0) = 0, and its slope is 1 up to s = a, and falls linearly to 0 at s = 1.

The parameter a is 0 for MCP, and 1/γ for SCAD.
"""

import numpy as np

from nsopt._typing import Floats, Ints
from nsopt.dc.primitives._epigraph import Cone, Epigraph, coordinates, square_below
from nsopt.dc.primitives._primitive import Concave, Sign
from nsopt.dc.primitives._projection import Bend


class FoldedPenalty(Concave):
    sign = Sign.ANY
    steepest = 1.0
    sample_parameters = (0.0, 0.27)

    @staticmethod
    def rule(t: Floats, slope: Floats, size: int, parameter: float, ties: float) -> float:
        s = 1.0 if t[0] < -1.0 else -t[0]
        beyond = s - parameter if s > parameter else 0.0
        slope[0] = 1.0 - beyond / (1.0 - parameter)
        return float(0.5 * beyond * beyond / (1.0 - parameter) - s)

    def hessian(self, t: Floats, slope: Floats, segments: Ints) -> Bend:
        return Bend(((t > -1) & (t <= -self.parameter)) / (1 - self.parameter))

    def epigraph(self, size: int) -> Epigraph:
        """y ≥ b² / 2(1 − a) − s, for some s ≤ −t and b ≥ s − a."""
        one, y, t, (s, beyond) = coordinates(size, 2)
        return [
            square_below(beyond, 2 * (1 - self.parameter) * (y + s), one),
            Cone("nonnegative", np.vstack([-t - s, beyond - s + self.parameter * one])),
        ]
