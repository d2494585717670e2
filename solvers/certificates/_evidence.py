"""What a descent knows of its last point, and whether that is enough for a success."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from nsopt._rounding import EPSILON
from nsopt._typing import Floats
from nsopt.dc import DCFunction, tape_of
from nsopt.solvers.certificates._duality import NO_PROOF, Gap

if TYPE_CHECKING:
    from nsopt.solvers.core import Accuracy

_STALL = 100.0  # Rounding can stop a method above a minimum by so many times the error in f.
_NOISY = (
    "Rounding errors in f are too large here to tell a minimum. Centre and rescale the data and "
    "the variables, or turn a very heavy term into a constraint."
)


class Evidence(NamedTuple):
    """That a convex function cannot be lowered from a point."""

    gap: Gap = NO_PROOF
    """What weak duality proves."""
    converged: bool = False
    """Whether the method's own test holds, in equilibrated variables too. That is no proof."""
    noise: float = 0.0
    """The rounding error in the function's value."""

    @property
    def proved_gap(self) -> float:
        return max(self.gap.size, 0.0) + self.gap.noise + self.noise

    def suffices(self, accuracy: Accuracy) -> bool:
        """Whether it supports a success."""
        known = self.gap.size < math.inf
        tolerable = accuracy.tolerable(self.noise + (self.gap.noise if known else 0.0))
        is_quiet = accuracy.tolerable(_STALL * self.noise) > 0
        return tolerable > 0 and (self.gap.size <= tolerable or (self.converged and is_quiet))

    def before(self, decrease: float, accuracy: Accuracy) -> Evidence:
        """The same evidence, about a point where the function is so much higher."""
        near = decrease <= accuracy.tolerable(self.noise)
        gap = Gap(self.gap.size + decrease, self.gap.noise)
        return Evidence(gap, self.converged and near, self.noise)

    def remedy(self, accuracy: Accuracy) -> str | None:
        """The message for a run that ends undecided, if there is one more to the point."""
        return _NOISY if accuracy.tolerable(_STALL * self.noise + self.gap.noise) < 0 else None


def rounding_errors(function: DCFunction, x: Floats) -> tuple[float, Floats | float]:
    """The rounding error in f(x), and the sizes of the terms of its slope. Oracles hide both."""
    if (tape := tape_of(function)) is None:
        return 0.0, 0.0
    size, terms = tape.magnitudes(x)
    return EPSILON * size, terms
