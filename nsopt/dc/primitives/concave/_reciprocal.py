"""ψ(s) = −1 / sᵖ, where the parameter p is above 0."""

import math

import numpy as np

from nsopt._typing import Floats, Ints
from nsopt.dc.primitives._epigraph import Cone, Epigraph, coordinates
from nsopt.dc.primitives._primitive import Concave, Sign
from nsopt.dc.primitives._projection import Bend


class Reciprocal(Concave):
    sign = Sign.NONNEGATIVE
    steepest = math.inf
    sample_parameters = (0.5, 1.0, 2.0)

    @staticmethod
    def rule(t: Floats, slope: Floats, size: int, parameter: float, ties: float) -> float:
        s = abs(t[0]) if t[0] <= 0.0 else math.nan
        value = 1.0 / s if parameter == 1.0 else math.pow(s, -parameter)
        slope[0] = parameter * value / s
        return value

    def hessian(self, t: Floats, slope: Floats, segments: Ints) -> Bend:
        return Bend((1 + self.parameter) * slope / -t)

    def epigraph(self, size: int) -> Epigraph:
        one, y, t, _ = coordinates(size)
        return [Cone("power", np.vstack([y, -t, one]), 1 / (1 + self.parameter))]

    @property
    def domain_end(self) -> float:
        return 0.0
