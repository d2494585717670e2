"""φ(t) + L Σ tᵢ, which increases if φ's slopes lie in [−L, L]."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse

from nsopt._typing import Bools, Floats, Ints
from nsopt.dc.primitives._epigraph import Epigraph, sparse_coordinates, total
from nsopt.dc.primitives._primitive import Monotonicity, Primitive, Sign
from nsopt.dc.primitives.interpreted._interpreted import Interpreted
from nsopt.dc.primitives.interpreted._spectral import LambdaMax


@dataclass(frozen=True)
class Tilted(Interpreted):
    """It gives (φ(t) / L + Σ tᵢ) / 2, so that its slopes lie in [0, 1]."""

    inner: Primitive = field(default_factory=LambdaMax)

    monotonicity = Monotonicity.INCREASING
    sign = Sign.ANY
    steepest = 1.0
    sample_sizes = LambdaMax.sample_sizes

    def at(self, t: Floats, ties: float) -> tuple[float, Floats]:
        value, slope = self.inner.evaluate(t, np.array([0, len(t)]), ties)
        bound = self.inner.steepest
        return float(value[0] / bound + t.sum()) / 2, np.clip((slope / bound + 1) / 2, 0, 1)

    def epigraph(self, size: int) -> Epigraph:
        cones = []
        for cone in self.inner.epigraph(size) or ():
            rows = scipy.sparse.csr_array(cone.rows)
            _, y, t, _ = sparse_coordinates(size, rows.shape[1] - 2 - size)
            change = self.inner.steepest * (2 * y - total(t)) - y
            cones.append(cone._replace(rows=rows + rows[:, 1:2] @ change))
        return cones

    def kinks(self, slope: Floats, segments: Ints) -> Bools:
        return self.inner.kinks((2 * slope - 1) * self.inner.steepest, segments)

    def image(self, lower: Floats, upper: Floats, segments: Ints) -> tuple[Floats, Floats]:
        return np.full(len(segments) - 1, -np.inf), np.full(len(segments) - 1, np.inf)
