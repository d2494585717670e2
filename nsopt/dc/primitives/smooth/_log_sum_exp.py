"""log Σ exp(tᵢ)."""

import math

from nsopt._typing import Floats, Ints
from nsopt.dc.primitives._epigraph import Cone, Epigraph, each, sparse_coordinates, total, triples
from nsopt.dc.primitives._primitive import Monotonicity, Sign, Smooth
from nsopt.dc.primitives._projection import Bend


class LogSumExp(Smooth):
    elementwise = False
    monotonicity = Monotonicity.INCREASING
    sign = Sign.ANY
    steepest = 1.0

    @staticmethod
    def rule(t: Floats, slope: Floats, size: int, parameter: float, ties: float) -> float:
        best, others = 0, 0.0
        for k in range(size):
            if t[k] > t[best]:
                best = k
        for k in range(size):
            slope[k] = 1.0 if t[k] == t[best] else math.exp(t[k] - t[best])
            others += slope[k] if k != best else 0.0
        for k in range(size):
            slope[k] /= 1.0 + others
        return float(t[best] + math.log1p(others))

    def hessian(self, t: Floats, slope: Floats, segments: Ints) -> Bend:
        return Bend(slope, slope)

    def epigraph(self, size: int) -> Epigraph:
        """Σ exp(tᵢ − y) ≤ 1."""
        one, y, t, u = sparse_coordinates(size, size)
        terms = Cone("exponential", triples(t - each(y, size), each(one, size), u))
        return [terms, Cone("nonnegative", one - total(u))]
