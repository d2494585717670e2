"""Smooth functions that are neither convex nor concave, and the convex ones that make them up."""

import math

import numpy as np

from nsopt._typing import Floats, Ints
from nsopt.dc.primitives._primitive import Concave, Curvature, Monotonicity, Sign, Smooth
from nsopt.dc.primitives._projection import Bend

ARCTAN, ERF, COS, SIN = 0.0, 1.0, 2.0, 3.0
"""The parameters."""

ERF_SLOPE = 2 / math.sqrt(math.pi)
"""At 0."""


class Wave(Smooth):
    """One of the four. It gives only the value of a node that has an expansion."""

    curvature = Curvature.SADDLE
    monotonicity = Monotonicity.NONE
    sign = Sign.ANY
    steepest = math.inf
    sample_parameters = (ARCTAN, ERF, COS, SIN)

    @staticmethod
    def rule(t: Floats, slope: Floats, size: int, parameter: float, ties: float) -> float:
        if parameter == ARCTAN:
            slope[0] = 1.0 / (1.0 + t[0] * t[0])
            return math.atan(t[0])
        if parameter == ERF:
            slope[0] = ERF_SLOPE * math.exp(-t[0] * t[0])
            return math.erf(t[0])
        slope[0] = -math.sin(t[0]) if parameter == COS else math.cos(t[0])
        return math.cos(t[0]) if parameter == COS else math.sin(t[0])

    def epigraph(self, size: int) -> None:
        return None

    def image(self, lower: Floats, upper: Floats, segments: Ints) -> tuple[Floats, Floats]:
        if self.parameter in (COS, SIN):
            return -np.ones(len(lower)), np.ones(len(lower))
        return self.evaluate(lower, segments)[0], self.evaluate(upper, segments)[0]


class HalfSigmoid(Concave):
    """ψ(s) is arctan or erf, scaled to the slope 1 at 0; and below 0 it is s."""

    sign = Sign.ANY
    steepest = 1.0
    sample_parameters = (ARCTAN, ERF)

    @staticmethod
    def rule(t: Floats, slope: Floats, size: int, parameter: float, ties: float) -> float:
        if not t[0] < 0.0:
            slope[0] = 1.0
            return float(t[0])
        slope[0] = 1.0 / (1.0 + t[0] * t[0]) if parameter == ARCTAN else math.exp(-t[0] * t[0])
        return math.atan(t[0]) if parameter == ARCTAN else math.erf(t[0]) / ERF_SLOPE

    def hessian(self, t: Floats, slope: Floats, segments: Ints) -> Bend:
        return Bend(-2 * np.minimum(t, 0) * (slope**2 if self.parameter == ARCTAN else slope))

    def epigraph(self, size: int) -> None:
        return None


class RaisedCosine(Smooth):
    """cos t + t²/2."""

    monotonicity = Monotonicity.IN_MAGNITUDE
    sign = Sign.NONNEGATIVE
    steepest = math.inf

    @staticmethod
    def rule(t: Floats, slope: Floats, size: int, parameter: float, ties: float) -> float:
        if abs(t[0]) == math.inf:
            slope[0] = t[0]
            return math.inf
        slope[0] = t[0] - math.sin(t[0])
        return float(math.cos(t[0]) + 0.5 * t[0] * t[0])

    def hessian(self, t: Floats, slope: Floats, segments: Ints) -> Bend:
        return Bend(1 - np.cos(t))

    def epigraph(self, size: int) -> None:
        return None
