"""The open cells on which a piecewise linear derivative is linear, searched by their slopes.

A cell is a choice of pieces at every kink that some open set of directions makes. Its walls say
that each chosen piece exceeds each other one.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from nsopt._typing import Floats, Ints
from nsopt.solvers.core import Budget
from nsopt.solvers.verify.optimality._chain_rule import SLOPE_NOISE
from nsopt.solvers.verify.optimality._derivative import Derivative, Kink

_THINNEST = 1e-9  # A cell that is no wider than this angle is the work of rounding.
_NNLS_STEPS = 30  # Ties exceed SciPy's default number of steps for each column, so it gets so many.


def shortest_point(points: Floats, normals: Floats, budget: Budget) -> Floats:
    """Of the hull of some points plus the cone of some normals."""
    from scipy.optimize import nnls

    budget.check()
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    rows = np.vstack([points, normals / np.where(lengths > 0, lengths, 1)])
    is_point = np.arange(len(rows)) < len(points)
    system, target = np.vstack([rows.T, is_point]), np.eye(1, rows.shape[1] + 1)[0, ::-1]
    weights = nnls(system, target, maxiter=_NNLS_STEPS * len(rows))[0]
    return np.asarray(weights @ rows / weights[is_point].sum())


class _Block(NamedTuple):
    """A kink with dense pieces: by the direction in its units, and by the kinks that it reads."""

    place: int
    kink: Kink
    direct: Floats
    reads: Ints
    nested: Floats

    @classmethod
    def of(cls, column: int, kink: Kink, units: Floats) -> _Block:
        n, pieces = len(units), kink.pieces
        reads = np.unique(pieces.indices[pieces.indices >= n])
        direct, nested = pieces[:, :n].toarray() * units, pieces[:, reads].toarray()
        return cls(column - n, kink, direct, reads - n, nested)


class _Partial(NamedTuple):
    """The choices at the first few kinks."""

    depth: int
    slopes: Floats
    """Lower and upper bounds on each kink's slope along d, on the cells with these choices."""
    walls: Floats
    inside: Floats
    """A direction that is within the walls."""


class Cells:
    """With `curved_walls` off, a kink of curved arguments may choose as it likes."""

    def __init__(self, derivative: Derivative, budget: Budget, curved_walls: bool = True) -> None:
        self._units, self._budget, self._curved_walls = derivative.units, budget, curved_walls
        self._direct, self._nested = np.split(derivative.row, [derivative.size])
        self._is_rising = derivative.sides[0][derivative.size :]
        self._blocks = [_Block.of(*each, self._units) for each in derivative.needed]
        self._gradients, self._terms = np.zeros((2, len(derivative.kinks), derivative.size))

    def gradient_above(self, d: Floats, level: float) -> Floats | None:
        """That of a cell whose slope along d is at least the level, found depth first."""
        d, level, n = d / self._units, level - float(self._direct @ d), len(d)
        slopes = np.zeros((2, len(self._gradients)))
        self._bound(self._blocks, d, slopes)
        # Settling the widest ranges first prunes most. Nested kinks must follow what they read.
        width = np.abs(self._nested) * (slopes[1] - slopes[0])
        self._blocks.sort(key=lambda b: (1, b.place) if len(b.reads) else (0, -width[b.place]))
        root = _Partial(0, slopes, np.empty((0, n)), np.zeros(n))
        stack: list[Iterator[_Partial]] = [iter([root] * bool(self._highest(slopes) >= level))]
        while stack:
            if (partial := next(stack[-1], None)) is None:
                stack.pop()
            elif partial.depth == len(self._blocks):
                return np.asarray(self._direct + self._nested @ self._gradients / self._units)
            else:
                stack.append(self._choices(partial, d, level))
        return None

    def _choices(self, partial: _Partial, d: Floats, level: float) -> Iterator[_Partial]:
        """Those at the next kink that may reach the level and leave room, the best first."""
        block, later = self._blocks[partial.depth], self._blocks[partial.depth + 1 :]
        readers = [each for each in later if len(each.reads)]
        pieces = block.direct + block.nested @ self._gradients[block.reads]
        terms = np.abs(block.direct) + np.abs(block.nested) @ self._terms[block.reads]
        order = np.argsort(pieces @ d * (-1 if self._is_rising[block.place] else 1))
        for chosen in map(list, itertools.combinations(order, block.kink.count)):
            self._budget.check()
            self._gradients[block.place] = gradient = pieces[chosen].sum(axis=0)
            self._terms[block.place], slopes = terms[chosen].sum(axis=0), partial.slopes.copy()
            slopes[:, block.place] = gradient @ d
            self._bound(readers, d, slopes)
            if self._highest(slopes) < level:
                continue
            walls = partial.walls
            if self._curved_walls or block.kink.is_flat:
                walls = np.vstack([walls, _walls(pieces, chosen, terms.max(axis=0))])
            if (inside := self._within(walls, partial.inside)) is not None:
                yield _Partial(partial.depth + 1, slopes, walls, inside)

    def _bound(self, blocks: list[_Block], d: Floats, slopes: Floats) -> None:
        for place, kink, direct, reads, nested in blocks:
            low, high = slopes[:, reads]
            middle = direct @ d + nested @ (low + high) / 2
            radius = np.abs(nested) @ (high - low) / 2
            slopes[0, place] = np.sort(middle - radius)[: kink.count].sum()
            slopes[1, place] = np.sort(middle + radius)[-kink.count :].sum()

    def _highest(self, slopes: Floats) -> float:
        return float(self._nested @ np.where(self._nested > 0, slopes[1], slopes[0]))

    def _within(self, walls: Floats, guess: Floats) -> Floats | None:
        """By Gordan's theorem there is such a direction unless 0 is in the hull of the walls."""
        if (walls @ guess > _THINNEST).all():
            return guess
        point = shortest_point(walls, walls[:0], self._budget)
        width = np.linalg.norm(point)
        return point / width if width > _THINNEST else None


def _walls(pieces: Floats, chosen: list[int], terms: Floats) -> Floats:
    """Pieces that differ only by rounding have none between them."""
    others = np.delete(pieces, chosen, axis=0)
    gaps = (pieces[chosen][:, None] - others).reshape(-1, pieces.shape[1])
    gaps = gaps[(np.abs(gaps) > SLOPE_NOISE * terms).any(axis=1)]
    return np.asarray(gaps / np.linalg.norm(gaps, axis=1, keepdims=True))
