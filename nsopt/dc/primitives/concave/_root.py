"""ψ(s) = sᵖ, where the parameter p lies between 0 and 1."""

import math

import numpy as np

from nsopt._typing import Bools, Floats, Ints
from nsopt.dc.primitives._epigraph import Cone, Epigraph, coordinates
from nsopt.dc.primitives._primitive import Concave, Sign
from nsopt.dc.primitives._projection import Bend


class Root(Concave):
    sign = Sign.ANY
    steepest = math.inf
    sample_parameters = (0.3, 0.5)

    @staticmethod
    def rule(t: Floats, slope: Floats, size: int, parameter: float, ties: float) -> float:
        s = abs(t[0]) if t[0] <= 0.0 else math.nan
        value = math.sqrt(s) if parameter == 0.5 else math.pow(s, parameter)
        slope[0] = math.inf if s == 0.0 else 0.0 if s == math.inf else parameter * value / s
        return -value

    def hessian(self, t: Floats, slope: Floats, segments: Ints) -> Bend:
        return Bend((1 - self.parameter) * slope / -t)

    def epigraph(self, size: int) -> Epigraph:
        one, y, t, (root,) = coordinates(size, 1)
        return [
            Cone("power", np.vstack([-t, one, root]), self.parameter),
            Cone("nonnegative", np.vstack([y + root])),
        ]

    @property
    def domain_end(self) -> float:
        return 0.0


class CappedRoot(Concave):
    """The same from s = 1 on, and below it the chord ψ(s) = s, whose slope is finite."""

    sign = Sign.ANY
    steepest = 1.0
    sample_parameters = (0.3, 0.5)

    @staticmethod
    def rule(t: Floats, slope: Floats, size: int, parameter: float, ties: float) -> float:
        if not t[0] <= -1.0:
            slope[0] = 1.0
            return float(t[0])
        slope[0] = parameter * math.pow(-t[0], parameter - 1.0)
        return -math.pow(-t[0], parameter)

    def epigraph(self, size: int) -> Epigraph:
        """y ≥ t + s − sᵖ, for some s ≥ max(1, −t)."""
        one, y, t, (s, root) = coordinates(size, 2)
        return [
            Cone("power", np.vstack([s, one, root]), self.parameter),
            Cone("nonnegative", np.vstack([y - t[0] - s + root, s - one, s + t])),
        ]

    def kinks(self, slope: Floats, segments: Ints) -> Bools:
        return np.asarray(slope == self.parameter)
