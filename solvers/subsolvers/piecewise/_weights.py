"""The dual weights of `Pieces`, and how they carry over to the next majorant."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nsopt._typing import Floats
from nsopt.dc.graph import ranges
from nsopt.dc.tape import Indices
from nsopt.solvers.subsolvers.piecewise._pieces import Pieces, combine, filled


class Blocks(NamedTuple):
    """The blocks of an earlier majorant, which tell to which pieces its weights belong."""

    origin: Indices
    start: Indices
    weight: Floats

    @classmethod
    def of(cls, m: Pieces) -> Blocks:
        return cls(m.origin, m.start, m.weight)

    def match(self, m: Pieces) -> bool:
        return all(getattr(self, k).tobytes() == getattr(m, k).tobytes() for k in self._fields)


def lagrangian_slope(m: Pieces, d: Floats, weight: Floats) -> Floats:
    slope = np.empty(len(d))
    combine(m, weight, slope)
    return slope + m.linear + m.quadratic * d


def on_the_lowest(m: Pieces, rank: Floats) -> Floats:
    """Put each block's whole weight on its first piece of the lowest rank."""
    weight = np.zeros(len(m.slack))
    if len(m.weight):
        lowest = np.minimum.reduceat(rank, m.start[:-1]).repeat(np.diff(m.start))
        first = np.flatnonzero(rank == lowest)
        weight[first[np.searchsorted(first, m.start[:-1])]] = m.weight
    return weight


def carried_over(m: Pieces, old: Blocks | None, old_weight: Floats) -> Floats:
    """A block that was there before keeps its shares. A new one starts on its highest zero piece,
    if it has any, and otherwise on its highest."""
    rank = np.where(filled(m), m.slack, -1 / (1 + m.slack))
    weight, counts = on_the_lowest(m, rank), np.diff(m.start)
    if old is not None and len(old.origin):
        origin, start, total = old
        _, now, then = np.intersect1d(m.origin, origin, assume_unique=True, return_indices=True)
        alike = counts[now] == np.diff(start)[then]
        now, then = now[alike], then[alike]
        soft = np.isfinite(total[then])
        ratio = np.divide(m.weight[now], total[then], out=np.ones(len(now)), where=soft)
        carried = old_weight[ranges(start[then], counts[now])] * ratio.repeat(counts[now])
        weight[ranges(m.start[now], counts[now])] = carried
    return weight
