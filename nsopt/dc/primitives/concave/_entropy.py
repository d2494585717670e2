"""ψ(s) = −s log s, which is 0 at 0. It rises up to 1/e, and then falls."""

import math

import numpy as np

from nsopt._typing import Floats, Ints
from nsopt.dc.primitives._epigraph import Cone, Epigraph, coordinates
from nsopt.dc.primitives._primitive import Monotonicity, Sign, Smooth
from nsopt.dc.primitives._projection import Bend

_LEAST = 1e-300  # The tangent here stands in for the vertical one at 0, and errs by only so much.


class Entropy(Smooth):
    monotonicity = Monotonicity.NONE
    sign = Sign.ANY
    steepest = math.inf

    @staticmethod
    def rule(t: Floats, slope: Floats, size: int, parameter: float, ties: float) -> float:
        logarithm = math.log(max(-t[0], _LEAST)) if t[0] <= 0.0 else math.nan
        slope[0] = -logarithm - 1.0
        return float(0.0 - t[0] * logarithm)

    def hessian(self, t: Floats, slope: Floats, segments: Ints) -> Bend:
        return Bend(1 / np.maximum(-t, _LEAST))

    def epigraph(self, size: int) -> Epigraph:
        one, y, t, _ = coordinates(size)
        return [Cone("exponential", np.vstack([-y, -t, one]))]

    def image(self, lower: Floats, upper: Floats, segments: Ints) -> tuple[Floats, Floats]:
        points = np.minimum([np.clip(-1 / math.e, lower, upper), lower, upper], 0)
        least, left, right = (self.evaluate(t, segments)[0] for t in points)
        return least, np.maximum(left, right)

    @property
    def domain_end(self) -> float:
        return 0.0
