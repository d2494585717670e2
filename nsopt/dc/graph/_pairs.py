"""A table whose entry (i, j) is built from uᵢ + vⱼ, held as its two sides.

A ranking loss reads all differences of two sets of scores. Its sum needs only a sort of each side,
so it takes time and memory for m + n entries, and not for m n.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nsopt.dc.graph._form import Form

_FEWEST = 20_000  # Fewer pairs than this are solved as quickly one by one, and more exactly.
_SHORTEST_SIDE = 30  # With a shorter side, the pairs are hardly more than the entries to sort.
_PER_SQUARED_UNKNOWN = 5  # A sort leaves the bundle method, whose cost grows with that square.
_FAR = 1e4  # Adding and subtracting a larger constant would cost digits that a solver needs.


class Sides(NamedTuple):
    """The table uᵢ + vⱼ, for affine u and v."""

    u: Form
    v: Form

    def plus(self, other: Sides) -> Sides:
        return Sides(self.u + other.u, self.v + other.v)

    def times(self, factor: float) -> Sides:
        return Sides(self.u * factor, self.v * factor)

    @property
    def least_offset(self) -> float:
        return float(self.u.offset.min() + self.v.offset.min())


class Pairs(NamedTuple):
    """An affine table, plus multiples of the positive parts of others."""

    affine: Sides
    hinges: tuple[tuple[float, Sides], ...] = ()

    @property
    def shape(self) -> tuple[int, int]:
        return self.affine.u.size, self.affine.v.size

    @property
    def are_many(self) -> bool:
        """Whether a sort pays."""
        if min(self.shape) < _SHORTEST_SIDE or not all(side.terms for side in self.affine):
            return False
        unknowns = sum(
            node.size for node in Form.stack(self.affine).nodes if node.variable is not None
        )
        return self.shape[0] * self.shape[1] >= max(_FEWEST, _PER_SQUARED_UNKNOWN * unknowns**2)

    def plus(self, other: Pairs) -> Pairs:
        return Pairs(self.affine.plus(other.affine), self.hinges + other.hinges)

    def times(self, factor: float) -> Pairs:
        hinges = tuple((factor * weight, sides) for weight, sides in self.hinges)
        return Pairs(self.affine.times(factor), hinges)

    def maximum(self, other: Pairs) -> Pairs | None:
        """max(a, b) = b + (a − b)₊, if both are affine. They swap if b lies far below."""
        if self.hinges or other.hinges:
            return None
        if other.affine.least_offset < min(-_FAR, self.affine.least_offset):
            return other.maximum(self)
        return Pairs(other.affine, ((1.0, self.affine.plus(other.affine.times(-1.0))),))

    def magnitude(self) -> Pairs | None:
        """|a| = a₊ + (−a)₊, if it is affine."""
        if self.hinges:
            return None
        zero = Sides(*(Form(np.zeros(size)) for size in self.shape))
        return Pairs(zero, ((1.0, self.affine), (1.0, self.affine.times(-1.0))))
