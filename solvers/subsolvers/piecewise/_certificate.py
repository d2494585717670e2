"""What the dual weights of `Pieces` prove."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nsopt._typing import Floats, Ints
from nsopt.solvers.certificates import NO_PROOF, Gap, Lagrangian
from nsopt.solvers.core import Budget, Polyhedron
from nsopt.solvers.subsolvers.piecewise._pieces import (
    Pieces,
    combine,
    combine_sizes,
    gather,
    times,
)

_CHUNK = 1_000_000  # Whole rows are gathered in chunks of so many entries.


@dataclass(frozen=True)
class _PieceRows:
    m: Pieces

    def combine(self, weight: Floats) -> Floats:
        out = np.empty(len(self.m.linear))
        combine(self.m, weight, out)
        return out

    def combine_sizes(self, weight: Floats) -> Floats:
        out = np.empty(len(self.m.linear))
        combine_sizes(self.m, weight, False, out, np.zeros(len(out)))
        return out

    def part(self, pieces: Ints, variables: Ints) -> Floats:
        """Gather by columns or by rows, whichever reads less."""
        m, n = self.m, len(self.m.linear)
        part, column = np.empty((len(pieces), len(variables))), np.empty(len(m.slack))
        entries = int(m.sparse_ptr[-1]) + int(m.dense_place[: m.dense_ptr[-1], 1].sum())
        if len(variables) * entries < len(pieces) * n:
            for k, j in enumerate(variables):
                times(m, (np.arange(n) == j).astype(float), column)
                part[:, k] = column[pieces]
            return part
        size = max(_CHUNK // n, 1)
        for first in range(0, len(pieces), size):
            rows = np.zeros((len(pieces[first : first + size]), n))
            gather(m, pieces[first : first + size], rows)
            part[first : first + size] = rows[:, variables]
        return part


def proved_gap(
    m: Pieces,
    weight: Floats,
    x: Floats,
    terms: Floats,
    polyhedron: Polyhedron,
    wanted: float,
    budget: Budget,
) -> Gap:
    """How far the pieces can fall from their value at x. `terms` are those of `Lagrangian`."""
    constraints = int(np.isinf(m.weight).sum())
    block = np.arange(len(m.weight)).repeat(np.diff(m.start))
    weight, soft = np.maximum(weight, 0), block >= constraints
    weight[: 2 * constraints : 2] = 0  # These are the constraints' zero pieces.
    weight[: 2 * (constraints - len(polyhedron.limit))] = 0  # Bounds need no multipliers.
    with np.errstate(all="ignore"):  # The steps let each block's total drift.
        weight[soft] *= (m.weight / np.bincount(block, weight, len(m.weight)))[block[soft]]
    if not np.isfinite(weight).all():
        return NO_PROOF
    lagrangian = Lagrangian(
        x=x,
        rows=_PieceRows(m),
        slack=m.slack,
        block=np.where(soft, block, -1),
        slope=m.linear,
        quadratic=m.quadratic,
        below=polyhedron.lower - x,
        above=polyhedron.upper - x,
        terms=terms,
    )
    return lagrangian.gap(weight, wanted, budget)
