"""The epigraph form of a tape's majorants, in the changes of its slots from the point of contact.

x, each primitive, and each dense product or tangent that a cone reads get variables of their own.
Only the tangents' rows differ from one majorant to the next.
"""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import scipy.sparse

from nsopt._typing import Bools, Floats, Ints, Matrix
from nsopt._work import check_limit, interruptible
from nsopt.dc.graph import ABOVE, ranges
from nsopt.dc.primitives import INTERPRETED, Primitive, Role
from nsopt.dc.tape import AT, DENSE, FIRST, LAST, LINEAR, OP, STRIDE, TANGENT, WIDTH, Compiled
from nsopt.solvers.qp import Cones

_LARGEST_ORDER = 80  # An iteration on a semidefinite cone of this order takes about a second.


def has_conic_form(compiled: Compiled) -> bool:
    """Whether every primitive that the majorants keep has an epigraph of a workable size."""
    kept = [(n, n.primitive) for n, side in compiled.places if side == ABOVE and n.primitive]
    return all(_has_epigraph(primitive, int(node.segments[1])) for node, primitive in kept)


def _has_epigraph(primitive: Primitive, size: int) -> bool:
    """A spectral one needs its own size, and any other has an epigraph for all sizes or none."""
    if primitive.address == INTERPRETED:
        epigraph = primitive.epigraph(size) if size <= _LARGEST_ORDER**2 else None
        most = _LARGEST_ORDER * (_LARGEST_ORDER + 1) // 2
        return epigraph is not None and all(cone.rows.shape[0] <= most for cone in epigraph)
    return bool(_templates(primitive, 1))


def dense_work(compiled: Compiled) -> tuple[int, float]:
    """The entries of the dense products, and the least work of a factorisation that holds them."""
    steps = compiled.tape.steps[compiled.tape.steps[:, OP] == DENSE]
    rows, width = steps[:, LAST] - steps[:, FIRST], steps[:, WIDTH]
    return int(rows @ width), float((rows * width) @ np.minimum(rows, width).astype(float))


class Entries(NamedTuple):
    """The entries of a sparse matrix. Those in one place add up."""

    row: Ints
    column: Ints
    value: Floats


class _Template(NamedTuple):
    """An epigraph's cones of one kind: their rows over [1, y, t, u]."""

    cones: Cones
    entries: Entries
    width: int


class Lifting:
    """The variables and the rows. The tape's last slot is the objective, and so many `outputs`
    before it are constraints."""

    def __init__(self, compiled: Compiled, outputs: int = 0) -> None:
        self._compiled, self._tape, slots = compiled, compiled.tape, len(compiled.tape.begin)
        self._op = self._tape.steps[self._tape.step_of, OP]
        self.outputs = np.arange(slots - 1 - outputs, slots - 1)
        reached, read = self._reach()
        is_square = reached & ~read & (self._op == Role.SQUARE)
        self.squares = np.flatnonzero(is_square)
        """Only the objective adds up these squares, so they need no cone."""
        self.epigraphs = np.flatnonzero(reached & ~is_square & (self._op >= 0))
        self._dense, self._tangents = (
            np.flatnonzero(read & (self._op == op)) for op in (DENSE, TANGENT)
        )
        own = [np.arange(compiled.size), self.epigraphs, self._dense, self._tangents]
        self.lifted = np.concatenate(own)
        """The slot of each variable, up to the auxiliary ones."""
        self.width = len(self.lifted)
        self._changes = self._expansion(read)

    def _reach(self) -> tuple[Bools, Bools]:
        """The slots that any output depends on, and those that a constraint or a cone reads."""
        reached, read = np.zeros((2, len(self._op)), dtype=bool)
        reached[-1] = reached[self.outputs] = read[self.outputs] = True
        for op, first, last, *_ in interruptible(self._tape.steps[:0:-1]):
            sources = self._sources(first + np.flatnonzero(reached[first:last]))
            reached[sources] = True
            read[
                sources if op >= 0 else self._sources(first + np.flatnonzero(read[first:last]))
            ] = True
        return reached, read

    def _sources(self, slots: Ints) -> Ints:
        """What these slots of one step read."""
        if not len(slots):
            return slots
        tape, step = self._tape, self._tape.steps[self._tape.step_of[slots[0]]]
        if step[OP] == DENSE:
            return np.ravel(
                np.unique(tape.end[slots])[:, None] + step[STRIDE] * np.arange(step[WIDTH])
            )
        places = ranges(tape.begin[slots], tape.end[slots] - tape.begin[slots])
        return tape.source[places].astype(np.int64) if step[OP] == LINEAR else places

    def _expansion(self, read: Bools) -> Matrix:
        """The change of each slot, in terms of the variables."""
        tape, linear = self._tape, np.flatnonzero(read & (self._op == LINEAR))
        variable = np.full(len(read), -1)
        variable[self.lifted] = np.arange(self.width)
        counts = tape.end[linear] - tape.begin[linear]
        places = ranges(tape.begin[linear], counts)
        rows = np.concatenate([self.lifted, linear.repeat(counts)])
        columns = np.concatenate([np.arange(self.width), variable[tape.source[places]]])
        values = np.concatenate([np.ones(self.width), tape.coefficient[places]])
        return scipy.sparse.csr_array((values, (rows, columns)), shape=(len(read), self.width))

    def new_variables(self, count: int) -> Ints:
        self.width += count
        return np.arange(self.width - count, self.width)

    def expanded(self, rows: Ints, slots: Ints, factors: Floats) -> tuple[Entries, Ints]:
        """The entries that give each of the rows its factor times its slot's change; and for each
        entry, the term that it comes from."""
        check_limit()
        ptr = self._changes.indptr
        counts = ptr[slots + 1] - ptr[slots]
        places, term = ranges(ptr[slots], counts), np.arange(len(slots)).repeat(counts)
        check_limit()
        values = factors[term] * self._changes.data[places]
        return Entries(rows[term], self._changes.indices[places].astype(np.int64), values), term

    def changes(self, slots: Ints, sign: float = 1.0) -> Entries:
        """Give each slot a row that holds its change."""
        return self.expanded(np.arange(len(slots)), slots, np.full(len(slots), sign))[0]

    def products(self) -> tuple[list[Entries], int]:
        """The equalities that define the dense products, and how many they are."""
        tape, slots = self._tape, self._dense
        step = tape.steps[tape.step_of[slots]]
        width = step[:, WIDTH]
        rows, k = np.arange(len(slots)).repeat(width), ranges(0 * width, width)
        check_limit()
        factors = tape.pool[(step[:, AT] + tape.begin[slots] * width)[rows] + k]
        sources, kept = tape.end[slots][rows] + k * step[rows, STRIDE], factors != 0
        read = self.expanded(rows[kept], sources[kept], factors[kept])[0]
        return [read, self.changes(slots, -1.0)], len(slots)

    def tangents(self) -> tuple[Entries, Ints, Entries]:
        """The equalities that define the tangents: entries that are still to be multiplied by
        slopes, the places of those slopes, and the other entries."""
        tape, slots = self._tape, self._tangents
        counts = tape.end[slots] - tape.begin[slots]
        rows, sources = np.arange(len(slots)).repeat(counts), ranges(tape.begin[slots], counts)
        entries, term = self.expanded(rows, sources, np.ones(len(rows)))
        slopes = tape.steps[tape.step_of[slots], AT][rows] + sources
        return entries, slopes[term], self.changes(slots, -1.0)

    def cones(self) -> list[tuple[Cones, Entries, Entries]]:
        """The epigraphs. Each comes with its rows over the variables, and with its rows over the
        slots' values at the contact, in which the column after the last slot stands for 1."""
        tape, found = self._tape, []
        for primitive, slots in self._by_primitive().items():
            sizes = tape.end[slots] - tape.begin[slots]
            for size in np.unique(sizes).tolist():
                found += self._cones(_templates(primitive, size), slots[sizes == size], size)
        return found

    def _by_primitive(self) -> dict[Primitive, Ints]:
        is_kept, found = np.zeros(len(self._op), dtype=bool), defaultdict(list)
        is_kept[self.epigraphs] = True
        for (node, side), first in self._compiled.places.items():
            if side == ABOVE and node.primitive is not None:
                found[node.primitive].append(first + np.flatnonzero(is_kept[first:][: node.size]))
        return {primitive: np.concatenate(slots) for primitive, slots in found.items()}

    def _cones(
        self, templates: list[_Template], slots: Ints, size: int
    ) -> list[tuple[Cones, Entries, Entries]]:
        count, one, found = len(slots), len(self._op), []
        arguments = self._tape.begin[slots, None] + np.arange(size)
        reads = np.column_stack([np.full(count, one), slots, arguments])
        extra = self.new_variables(count * (templates[0].width - 2 - size)).reshape(count, -1)
        for cones, (row, column, value), _ in templates:
            rows = cones.size * cones.count * np.arange(count)[:, None] + row

            def tiled(
                kept: Bools, columns: Ints, rows: Ints = rows, value: Floats = value
            ) -> Entries:
                return Entries(rows[:, kept].ravel(), columns.ravel(), np.tile(value[kept], count))

            is_extra = column >= 2 + size
            moves = (column > 0) & ~is_extra
            own = self.expanded(*tiled(moves, reads[:, column[moves]]))[0]
            others = tiled(is_extra, extra[:, column[is_extra] - 2 - size])
            at_contact = tiled(~is_extra, reads[:, column[~is_extra]])
            found.append((_repeated(cones, count), joined([own, others]), at_contact))
        return found


def joined(parts: list[Entries]) -> Entries:
    return Entries(*map(np.concatenate, zip(*parts, strict=True)))


def _repeated(cones: Cones, count: int) -> Cones:
    if cones.kind == "nonnegative":
        return cones._replace(size=cones.size * count)
    return cones._replace(count=cones.count * count)


@lru_cache(maxsize=256)
def _templates(primitive: Primitive, size: int) -> list[_Template]:
    found = []
    for kind, rows, alpha in primitive.epigraph(size) or ():
        rows = scipy.sparse.coo_array(rows)
        height = 3 if kind in ("exponential", "power") else rows.shape[0]
        entries = Entries(rows.row.astype(np.int64), rows.col.astype(np.int64), rows.data)
        cones = Cones(kind, height, rows.shape[0] // height, alpha)
        found.append(_Template(cones, entries, rows.shape[1]))
    return found
