"""Evaluate a graph an array at a time, with BLAS and compiled loops.

The graph becomes two lists of calls on arrays that are allocated once: one forwards for the values,
and one backwards for the gradient. A call costs about a microsecond in Python, so this is for
graphs whose arrays are large.
"""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property, partial

import numpy as np

from nsopt._typing import Floats
from nsopt._work import interruptible
from nsopt.dc._layout import Layout
from nsopt.dc.graph import Form, Node, nodes_of
from nsopt.dc.tape._blocks import Block, Call
from nsopt.dc.tape._compiled import Compiled, checked_point
from nsopt.dc.tape._operations import Back, operands_of, operation

_NODE_COST = 20_000  # A tape does about so many multiplications in the time of one node's calls.
_COPIES = 10  # So many copied entries count as one multiplication, which each evaluation repeats.
_SLOT_COST = 20  # It spends the time of so many on each of its slots, which arrays are spared.


def program_of(f: Form, layout: Layout, f2: Form | None = None) -> Compiled | ArrayProgram:
    """The quicker way to evaluate f, and a subtracted part f2."""
    return ArrayProgram(f, layout, f2) if suits_arrays(f) else Compiled.of(f, layout, f2)


def suits_arrays(f: Form, *, for_gradients: bool = False) -> bool:
    """Arrays take longer to set up, which only products of matrices or many gradients repay; or
    several large matrices, which a tape would copy into one pool."""
    nodes = f.nodes
    dense = (node for node in nodes if node.matrix is not None and node.size > len(node.matrix))
    work = sum(node.size * (node.matrix.shape[1] - 1) for node in dense)
    sizes = {id(node.matrix): node.matrix.size for node in nodes if node.matrix is not None}
    work += sum(sizes.values()) // _COPIES if len(sizes) > 1 else 0
    work += _SLOT_COST * sum(node.operand.size for node in nodes) if for_gradients else 0
    return work > _NODE_COST * len(nodes) or any(node.is_array for node in nodes)


class _Map:
    """A form, ready to be applied to the values of its nodes."""

    def __init__(self, form: Form) -> None:
        self.offset, self.size = np.require(form.offset, requirements=["C", "W"]), form.size
        self.blocks = [Block(node, rows) for node, rows in form.terms.items() if len(rows.col)]

    def applied(self, values: dict[Node, Floats], calls: list[Call]) -> Floats:
        """The array that holds the form's value after the calls, to which it adds its own."""
        if not self.blocks:
            return self.offset
        out, (first, *others) = np.empty(self.size), self.blocks
        if first.is_a_copy and first.rows == slice(0, self.size):
            source = values[first.node][first.columns]
            if not (others or self.offset.any()):
                return source
            calls.append(partial(np.add, source, self.offset, out))
        else:
            calls += [partial(np.copyto, out, self.offset), first.adding(values[first.node], out)]
        calls += [block.adding(values[block.node], out) for block in others]
        return out


class ArrayProgram:
    """A function of `size` variables, with the methods by which a `Compiled` one is evaluated."""

    def __init__(self, f: Form, layout: Layout, f2: Form | None = None) -> None:
        self._source, self.layout, self.size = (f, layout, f2), layout, layout.size
        self.outputs = [_Map(form) for form in ([f, f2] if f2 else [f])]
        maps, needed = {}, {block.node for each in self.outputs for block in each.blocks}
        for node in interruptible(reversed(nodes_of([f, f2] if f2 else [f]))):
            if node in needed:
                maps[node] = [] if node.variable is not None else [*map(_Map, operands_of(node))]
                needed.update(block.node for each in maps[node] for block in each.blocks)
        self.operands = dict(reversed(maps.items()))
        self._idle: list[_Calls] = []
        """Threads that evaluate at the same time each take their own arrays."""

    @cached_property
    def compiled(self) -> Compiled | None:
        """The same function as a tape for the kernels, unless that would spell a product out."""
        return None if any(node.is_array for node in self.operands) else Compiled.of(*self._source)

    def value(self, x: Floats) -> float:
        return float(self.entries(x, 1)[0])

    def entries(self, x: Floats, count: int) -> Floats:
        """The value of an f that is a vector of `count` entries."""
        calls = self._after_the_forward_pass(x)
        entries = calls.outputs[0].copy()
        self._idle.append(calls)
        return entries

    def evaluate(self, x: Floats) -> tuple[float, Floats, float, Floats]:
        """f, a subgradient of f1, f2 and a subgradient of f2."""
        calls = self._after_the_forward_pass(x)
        f, g, f2, g2 = float(calls.outputs[0][0]), calls.gradient(0), 0.0, np.zeros(self.size)
        if len(self.outputs) > 1:
            f2, g2 = float(calls.outputs[1][0]), calls.gradient(1)
            g += g2
        self._idle.append(calls)
        return f, g, f2, g2

    def adjoints(self, x: Floats, nodes: list[Node]) -> list[Floats]:
        """The derivative of f by the values of each of these nodes."""
        calls = self._after_the_forward_pass(x)
        calls.gradient(0)
        found = [np.array(calls.adjoints.get((0, node), np.zeros(node.size))) for node in nodes]
        self._idle.append(calls)
        return found

    def _after_the_forward_pass(self, x: Floats) -> _Calls:
        try:
            calls = self._idle.pop()
        except IndexError:
            calls = _Calls(self)
        calls.x[:] = checked_point(x, self.size)
        _run(calls.forward)
        return calls


class _Calls:
    """One set of a program's arrays, with the calls that fill them."""

    def __init__(self, program: ArrayProgram) -> None:
        self._layout, self._operands, self._maps = program.layout, program.operands, program.outputs
        self.x, values = np.empty(program.size), dict[Node, Floats]()
        self.forward: list[Call] = []
        self._backs: dict[Node, Back] = {}
        self._backward: dict[int, tuple[list[Call], Floats]] = {}
        self.adjoints: dict[tuple[int, Node], Floats] = {}
        for node, maps in program.operands.items():
            operands = [each.applied(values, self.forward) for each in maps]
            if node.variable is not None:
                values[node] = self.x[self._layout.span(node.variable)]
            else:
                values[node] = np.empty(node.size)
                call, self._backs[node] = operation(node, operands, values[node])
                self.forward.append(call)
        self.outputs = [each.applied(values, self.forward) for each in program.outputs]

    def gradient(self, output: int) -> Floats:
        if output not in self._backward:
            self._backward[output] = self._way_back(output)
        calls, gradient = self._backward[output]
        _run(calls)
        return gradient.copy()

    def _way_back(self, number: int) -> tuple[list[Call], Floats]:
        """A scalar's own coefficients are constant parts of the adjoints, and need no calls."""
        output = self._maps[number]
        gradient, constant = np.empty((2, len(self.x)))
        calls: list[Call] = [partial(np.copyto, gradient, constant)]
        readers: dict[Node, list[tuple[Block, Floats]]] = defaultdict(list)
        weights = {block.node: np.zeros(block.node.size) for block in output.blocks}
        for block in output.blocks:
            block.adding_back(np.ones(1), weights[block.node])()
        constant[:] = 0
        for node, maps in reversed(self._operands.items()):
            if node.variable is not None:
                span = self._layout.span(node.variable)
                constant[span] += weights.get(node, 0)
                calls += [block.adding_back(each, gradient[span]) for block, each in readers[node]]
            elif readers[node] or node in weights:
                adjoint = _total(node, weights.get(node), readers[node], calls)
                self.adjoints[number, node] = adjoint
                for k, operand in enumerate(maps):
                    if operand.blocks:
                        calls.append(self._backs[node](k, adjoint, out := np.empty(operand.size)))
                    for block in operand.blocks:
                        readers[block.node].append((block, out))
        return calls, gradient


def _total(
    node: Node, weight: Floats | None, readers: list[tuple[Block, Floats]], calls: list[Call]
) -> Floats:
    """The array that holds a node's adjoint after the calls, to which it adds its own."""
    if weight is not None and not readers:
        return weight
    (block, first), *others = readers
    if weight is None and not others and block.is_a_copy and len(first[block.rows]) == node.size:
        return first[block.rows]
    total = np.empty(node.size)
    calls.append(partial(total.fill, 0) if weight is None else partial(np.copyto, total, weight))
    calls += [block.adding_back(adjoint, total) for block, adjoint in readers]
    return total


def _run(calls: list[Call]) -> None:
    with np.errstate(all="ignore"):
        for call in calls:
            call()
