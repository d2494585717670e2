"""Evaluate a graph an array at a time, with NumPy and BLAS.

The forward pass gives each node's values from those of its operand. The backward pass gives the
operand's adjoint from the node's: for P = L R and an adjoint G of P, those are G Rᵀ and Lᵀ G.
Each step costs some microseconds in Python, so this is only for graphs with large matrix products.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from nsopt._typing import Floats
from nsopt._work import interruptible
from nsopt.dc._layout import Layout
from nsopt.dc.graph import Form, MatrixProduct, Node, Rows, absolute_of, nodes_of
from nsopt.dc.primitives import Max, Monotonicity, Role
from nsopt.dc.tape._compiled import Compiled, checked_point

_STEP_COST = 20_000  # A tape does about so many multiplications in the time of one step in Python.


def program_of(f: Form, layout: Layout, f2: Form | None = None) -> Compiled | ArrayProgram:
    """The quicker way to evaluate f, and a subtracted part f2."""
    nodes = nodes_of([f])
    dense = (node for node in nodes if node.matrix is not None and node.size > len(node.matrix))
    work = sum(node.size * (node.matrix.shape[1] - 1) for node in dense)
    # Each entry also costs Python more than it costs a tape, by about two multiplications.
    overhead = sum(_STEP_COST + 2 * node.size for node in nodes) if work else 0
    if work > overhead or any(node.is_array for node in nodes):
        return ArrayProgram(f, layout, f2)
    return Compiled.of(f, layout, f2)


class _Adjoint(NamedTuple):
    """The vector ``factor * entries``. The factor stays apart, which saves passes over memory."""

    factor: float
    entries: Floats

    @property
    def whole(self) -> Floats:
        return self.entries if self.factor == 1 else self.factor * self.entries


class _Block:
    """One node's coefficients in a form, cut down to the rows and the columns that have any.

    Most blocks are a multiple of the identity, or of a row of ones. They need no matrix.
    """

    def __init__(self, node: Node, rows: Rows) -> None:
        counts = rows.counts
        filled = np.flatnonzero(counts)
        self.node, self.rows = node, slice(int(filled[0]), int(filled[-1]) + 1)
        self.columns = slice(int(rows.col.min()), int(rows.col.max()) + 1)
        self.width, self.factor, self.matrix = self.columns.stop - self.columns.start, 1.0, None
        is_uniform = (rows.val == rows.val[0]).all() and (np.diff(rows.col) == 1).all()
        self.is_sum = bool(is_uniform and len(filled) == 1)
        if self.is_sum or (is_uniform and (counts[self.rows] == 1).all()):
            self.factor = float(rows.val[0])
            return
        ptr = rows.ptr[self.rows.start : self.rows.stop + 1]
        self.matrix = scipy.sparse.csr_array(
            (rows.val, rows.col - self.columns.start, ptr), copy=True
        )
        self._transpose = self.matrix.T

    def times(self, values: Floats, *, squared: bool) -> Any:
        """With `squared`, which is only for sums, it reads the squares of the values."""
        values = values[self.columns]
        if self.matrix is not None:
            return self.matrix @ values
        if self.is_sum:
            return self.factor * (values @ values if squared else values.sum())
        return values if self.factor == 1 else self.factor * values

    def transposed(self, adjoint: _Adjoint) -> _Adjoint:
        factor, entries = adjoint.factor * self.factor, adjoint.entries[self.rows]
        if self.matrix is not None:
            return _Adjoint(factor, self._transpose @ entries)
        if self.is_sum:
            return _Adjoint(factor * entries[0], np.broadcast_to(1.0, self.width))
        return _Adjoint(factor, entries)


class _Map:
    """A form, ready to be applied to the values of its nodes."""

    def __init__(self, form: Form) -> None:
        self.offset, self.has_offset = form.offset, bool(form.offset.any())
        self.blocks = [_Block(node, rows) for node, rows in form.terms.items() if len(rows.col)]

    def __call__(self, values: dict[Node, Floats], summed: set[Node]) -> Floats:
        if len(self.blocks) == 1 and self.blocks[0].rows == slice(0, len(self.offset)):
            [block] = self.blocks
            part = np.atleast_1d(block.times(values[block.node], squared=block.node in summed))
            return part + self.offset if self.has_offset else part
        total = self.offset.copy()
        for block in self.blocks:
            total[block.rows] += block.times(values[block.node], squared=block.node in summed)
        return total


class ArrayProgram:
    """A function of `size` variables, with the methods by which a `Compiled` one is evaluated."""

    def __init__(self, f: Form, layout: Layout, f2: Form | None = None) -> None:
        self._source, self._layout, self.size = (f, layout, f2), layout, layout.size
        self._outputs = _Map(f), _Map(f2 or Form(np.zeros(1)))
        maps, needed = {}, {block.node for each in self._outputs for block in each.blocks}
        self._pairs: set[Node] = set()
        """These are maxima of two, such as pos. Their operands list all the first entries first."""
        for node in interruptible(reversed(nodes_of([f, f2] if f2 else [f]))):
            if node in needed:
                operand = _without_abs(node)
                if node.primitive == Max() and (np.diff(node.segments) == 2).all():
                    operand = operand.take(np.arange(operand.size).reshape(-1, 2).T.ravel())
                    self._pairs.add(node)
                maps[node] = _Map(operand)
                needed.update(block.node for block in maps[node].blocks)
        self._maps = dict(reversed(maps.items()))
        blocks = [block for each in (*self._outputs, *maps.values()) for block in each.blocks]
        others = {block.node for block in blocks if not block.is_sum}
        self._summed = {node for node in maps if _is_square(node) and node not in others}
        """These squares are only added up. Their operands stand for them, and BLAS adds them."""

    @cached_property
    def compiled(self) -> Compiled | None:
        """The same function as a tape for the kernels, unless that would spell a product out."""
        return None if any(node.is_array for node in self._maps) else Compiled.of(*self._source)

    def value(self, x: Floats) -> float:
        return float(self.entries(x, 1)[0])

    def entries(self, x: Floats, count: int) -> Floats:
        """The value of an f that is a vector of `count` entries."""
        with np.errstate(all="ignore"):
            return np.array(self._outputs[0](self._forward(x)[0], self._summed))

    def evaluate(self, x: Floats) -> tuple[float, Floats, float, Floats]:
        """f, a subgradient of f1, f2 and a subgradient of f2."""
        with np.errstate(all="ignore"):
            values, kept = self._forward(x)
            f, f2 = (float(output(values, self._summed)[0]) for output in self._outputs)
            del values
            g, g2 = (self._backward(output, kept) for output in self._outputs)
            return f, g + g2, f2, g2

    def _forward(self, x: Floats) -> tuple[dict[Node, Floats], dict[Node, Floats]]:
        """Each node's values, and what its backward step needs: its operand, or its slopes."""
        x = checked_point(x, self.size)
        values: dict[Node, Floats] = {}
        kept: dict[Node, Floats] = {}
        for node, operand in self._maps.items():
            if node.variable is not None:
                values[node] = x[self._layout.span(node.variable)]
                continue
            t = kept[node] = operand(values, self._summed)
            if node.is_relay:
                values[node] = t
            elif node in self._pairs:
                first, second = t.reshape(2, -1)
                wins = second > first  # The first takes a tie, as it does on a tape.
                values[node], kept[node] = np.maximum(first, second), np.stack([~wins, wins])
            elif _is_square(node):
                values[node] = t if node in self._summed else t * t
            elif node.primitive is None or node.is_array:
                values[node] = node.of_operand(t)
            else:
                values[node], kept[node] = node.primitive.evaluate(t, node.segments)
        return values, kept

    def _backward(self, output: _Map, kept: dict[Node, Floats]) -> Floats:
        gradient = np.zeros(self.size)
        pending: dict[Node, list[tuple[slice, _Adjoint]]] = {}

        def steps() -> Iterator[tuple[_Map, _Adjoint]]:
            yield output, _Adjoint(1.0, np.ones(1))
            for node, operand in reversed(self._maps.items()):
                if node in pending:
                    adjoint = _total(pending.pop(node), node.size)
                    if node.variable is not None:
                        gradient[self._layout.span(node.variable)] += adjoint.whole
                    elif node in self._pairs:
                        yield (
                            operand,
                            adjoint._replace(entries=np.ravel(adjoint.entries * kept[node])),
                        )
                    else:
                        yield operand, _passed_back(node, adjoint, kept[node])

        for operand, adjoint in steps():
            for block in operand.blocks:
                pending.setdefault(block.node, []).append(
                    (block.columns, block.transposed(adjoint))
                )
        return gradient


def _is_square(node: Node) -> bool:
    return node.primitive is not None and node.primitive.role is Role.SQUARE


def _without_abs(node: Node) -> Form:
    """The node's operand. If that is |t| and the node ignores signs anyway, then it is t."""
    operand, primitive = node.operand, node.primitive
    ignores_signs = primitive is not None and primitive.monotonicity is Monotonicity.IN_MAGNITUDE
    if not ignores_signs or len(operand.terms) != 1 or operand.offset.any():
        return operand
    ((inner, rows),) = operand.terms.items()
    t = absolute_of(inner) if (rows.counts == 1).all() else None
    return operand if t is None else t.take(rows.col) * np.asarray(rows.val)


def _total(parts: list[tuple[slice, _Adjoint]], size: int) -> _Adjoint:
    """A node's adjoint, from what each of its readers gives to a range of its entries."""
    if len(parts) == 1 and parts[0][0] == slice(0, size):
        return parts[0][1]
    total = np.zeros(size)
    for columns, adjoint in parts:
        total[columns] += adjoint.whole
    return _Adjoint(1.0, total)


def _passed_back(node: Node, adjoint: _Adjoint, kept: Floats) -> _Adjoint:
    """The adjoint of a node's operand."""
    factor, entries = adjoint
    if node.is_relay:
        return adjoint
    if isinstance(node, MatrixProduct):
        (left, right), outer = node.matrices(kept), np.ascontiguousarray(entries)
        outer, inner = outer.reshape(node.height, -1), np.zeros(len(kept))
        of_left, of_right = node.matrices(inner)
        if not node.is_linear:
            np.matmul(outer, right.T, out=of_left)
        np.matmul(left.T, outer, out=of_right)
        return _Adjoint(factor, inner)
    if node.primitive is None:
        outer = np.ascontiguousarray(entries).reshape(len(node.matrix), -1)
        return _Adjoint(factor, np.ravel(node.matrix.T @ outer))
    if not factor:
        return _Adjoint(0.0, np.zeros(len(kept)))
    factor *= 2 if _is_square(node) else 1
    if entries.strides == (0,):  # All its entries are the same, as those from a sum are.
        return _Adjoint(factor * entries[0], kept)
    weights = entries if len(kept) == node.size else entries.repeat(np.diff(node.segments))
    # As on a tape, an entry that f does not depend on passes nothing back, even from a pole.
    return _Adjoint(factor, np.multiply(weights, kept, out=np.zeros(len(kept)), where=weights != 0))
