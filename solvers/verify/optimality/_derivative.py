"""The directional derivative of a function at one point, as linear maps between kinks.

Its vectors are y = (d, z): the direction, and then a number for each kink. That is a convex,
positively homogeneous function of some rows, its pieces, which read only earlier entries of y.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nsopt._typing import Bools, Floats, Matrix

# Under constraints, units below this share of the largest would distort the rows.
_WIDEST_RANGE = 1e-6


@dataclass(eq=False)
class Kink:
    """The sum of the `count` largest pieces; or if it is curved, some convex function of them."""

    pieces: Matrix
    count: int = 1
    is_flat: bool = False
    """Whether its arguments are piecewise linear in x, so that the pieces tell all about them."""
    slope_along: Callable[[Floats], Floats] | None = None
    """Of a curved kink: the subgradient that is met in a direction of its arguments."""
    ceiling: Matrix = None
    """Of a curved kink: a row that is nowhere below it, if one is known."""
    steepness: float = 1.0
    """Of a curved kink: a bound on its subgradients' entries."""
    is_monotone: bool = True

    @property
    def is_curved(self) -> bool:
        return self.slope_along is not None

    def weights(self, values: Floats) -> Floats:
        """The weights with which it adds up its pieces, where they have these values."""
        if self.slope_along is not None:
            return self.slope_along(values)
        weights = np.zeros(len(values))
        weights[np.argsort(-values)[: self.count]] = 1
        return weights

    def bound(self, sizes: Floats) -> float:
        """The most that one of its terms can be, if the entries of y are within these sizes."""
        reach = abs(self.pieces) @ sizes[: self.pieces.shape[1]]
        return float(self.steepness * reach.sum() if self.is_curved else reach.max())


@dataclass(eq=False)
class Derivative:
    """d ↦ row·y, for the d with ``cone @ y <= 0``."""

    size: int
    kinks: list[Kink]
    row: Floats
    cone: Matrix
    is_nonlinear: Bools
    """Which rows of the cone stand for nonlinear constraints."""
    terms: Floats
    """For each variable, the size of the terms that its slope adds up."""
    slack: Floats
    """For each variable, the slope that counts as 0."""
    has_cusps: bool = False
    """Whether a root is at 0. Then f is not Lipschitz, and this is only a guide to it."""
    is_a_lower_bound: bool = True

    def at(self, d: Floats) -> Floats:
        """y."""
        y = np.concatenate([d, np.zeros(len(self.kinks))])
        for column, kink in self.needed:
            values = kink.pieces @ y
            y[column] = kink.weights(values) @ values
        return y

    def gradient(self, d: Floats) -> Floats:
        """At a d that is drawn at random, this is a limit of gradients of f."""
        y, total = self.at(d), self.row.copy()
        for column, kink in reversed(self.needed):
            pieces, own = kink.pieces, kink.weights(kink.pieces @ y)
            shares = total[column] * own.repeat(np.diff(pieces.indptr))
            np.add.at(total, pieces.indices, shares * pieces.data)
        return total[: self.size]

    @cached_property
    def sides(self) -> tuple[Bools, Bools]:
        """The entries of y that f or a constraint may rise with, and those it may fall with."""
        rising, falling = self.row > 0, self.row < 0
        rising[self.cone.indices[self.cone.data > 0]] = True
        falling[self.cone.indices[self.cone.data < 0]] = True
        for column, kink in reversed(list(enumerate(self.kinks, self.size))):
            reads = [kink.pieces]
            if falling[column] and kink.ceiling is not None:
                reads.append(kink.ceiling)
            for rows in reads:
                up = rows.indices[(rows.data > 0) | (not kink.is_monotone)]
                down = rows.indices[(rows.data < 0) | (not kink.is_monotone)]
                if rising[column]:
                    rising[up] = falling[down] = True
                if falling[column]:
                    falling[up] = rising[down] = True
        return rising, falling

    @cached_property
    def needed(self) -> list[tuple[int, Kink]]:
        """The kinks that matter, in order and with their columns."""
        matters = np.logical_or(*self.sides)
        return [(column, k) for column, k in enumerate(self.kinks, self.size) if matters[column]]

    @property
    def is_regular(self) -> bool:
        """Whether no kink is subtracted. Then f is Clarke regular at x, and this is convex."""
        return not self.sides[1][self.size :].any()

    @cached_property
    def units(self) -> Floats:
        """The length of a step in each variable that makes the terms of its slope about 1."""
        sizes = self.terms + self.slack
        largest = sizes.max() or 1.0
        least = _WIDEST_RANGE * largest if self.cone.shape[0] else 0.0
        return 1 / np.where(sizes > 0, np.maximum(sizes, least), largest)
