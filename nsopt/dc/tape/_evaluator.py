"""The compiled interpreter of tapes: values forwards, subgradients backwards."""

import math

from nsopt._jit import inlined, inner, kernel
from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt._vectors import copy, fill, strided_axpy, strided_dot
from nsopt.dc.primitives import FIRST_WINS, INTERPRETED, call_rule
from nsopt.dc.tape._tape import (
    AT,
    DENSE,
    FIRST,
    LAST,
    LINEAR,
    MAXIMUM,
    OP,
    RULE,
    STRIDE,
    TANGENT,
    WIDTH,
    Slots,
    Tape,
)


@kernel
def forward(tape: Tape, slots: Slots, x: Floats, ties: float) -> float:
    """Fill the slots with their values at x, and return f. `ties` is for the tangents taken."""
    value = slots.value
    copy(x, value[: len(x)])
    for step in range(1, len(tape.steps)):
        op, first, last = tape.steps[step, OP], tape.steps[step, FIRST], tape.steps[step, LAST]
        at, width, stride = tape.steps[step, AT], tape.steps[step, WIDTH], tape.steps[step, STRIDE]
        if op == LINEAR:
            for i in range(first, last):
                total = tape.constant[i]
                for k in range(tape.begin[i], tape.end[i]):
                    total += tape.coefficient[k] * value[tape.source[k]]
                value[i] = total
        elif op == DENSE:
            for i in range(first, last):
                row = at + tape.begin[i] * width
                value[i] = strided_dot(tape.pool[row : row + width], value, tape.end[i], stride)
        elif op == TANGENT and len(slots.contact):
            for i in range(first, last):
                total = slots.contact[i]
                for k in range(tape.begin[i], tape.end[i]):
                    total += slots.slope[at + k] * (value[k] - slots.contact[k])
                value[i] = total
        elif tape.steps[step, RULE] != INTERPRETED:
            rule, sharing = tape.steps[step, RULE], ties if op == TANGENT else FIRST_WINS
            for i in range(first, last):
                begin, end = tape.begin[i], tape.end[i]
                slope = slots.slope[at + begin : at + end]
                value[i] = call_rule(rule, value[begin:end], slope, tape.constant[i], sharing)
    return float(value[len(value) - 1])


@kernel
def evaluate(tape: Tape, slots: Slots, x: Floats, g1: Floats, g2: Floats) -> tuple[float, float]:
    """Return f and f2, and write subgradients of f1 and f2."""
    f = forward(tape, slots, x, FIRST_WINS)
    last = len(slots.value) - 1
    for output in range(last - 1, last + 1):
        fill(slots.adjoint, 0.0)
        slots.adjoint[output] = 1.0
        for i in range(output, len(x) - 1, -1):
            if slots.adjoint[i] != 0.0:
                pass_back(tape, slots, i)
        copy(slots.adjoint, g1 if output == last else g2)
    for j in range(len(x)):
        g1[j] += g2[j]
    return f, slots.value[last - 1]


@kernel
def pass_weights(tape: Tape, slots: Slots) -> None:
    """The backward pass through the affine steps alone. It stops at each primitive."""
    fill(slots.adjoint, 0.0)
    slots.adjoint[len(slots.adjoint) - 1] = 1.0
    for step in range(len(tape.steps) - 1, 0, -1):
        if tape.steps[step, OP] < 0:
            for i in range(tape.steps[step, LAST] - 1, tape.steps[step, FIRST] - 1, -1):
                if slots.adjoint[i] != 0.0:
                    pass_back(tape, slots, i)


@inlined
def pass_back(tape: Tape, slots: Slots, i: int) -> None:
    """Add slot i's adjoint, times its slopes, to the adjoints of the slots that it reads."""
    step, weight = int(tape.step_of[i]), slots.adjoint[i]
    op = tape.steps[step, OP]
    if op == LINEAR:
        for k in range(tape.begin[i], tape.end[i]):
            slots.adjoint[tape.source[k]] += weight * tape.coefficient[k]
    elif op == DENSE:
        at = row_start(tape, step, i)
        row = tape.pool[at : at + tape.steps[step, WIDTH]]
        strided_axpy(weight, row, slots.adjoint, tape.end[i], tape.steps[step, STRIDE])
    else:
        at = tape.steps[step, AT]
        for k in range(tape.begin[i], tape.end[i]):
            slots.adjoint[k] += weight * slots.slope[at + k]


@inlined
def row_start(tape: Tape, step: int, i: int) -> int:
    """Where in the pool the matrix row of slot i begins."""
    return int(tape.steps[step, AT] + tape.begin[i] * tape.steps[step, WIDTH])


@kernel
def magnitudes(tape: Tape, slots: Slots, size: int) -> float:
    """The backward pass with nothing cancelling, after `forward`.

    The adjoints of x get the sums of the sizes of the subgradient's terms. Returns the root sum
    of squares of the terms that f adds up, each times its effect on f. Rounding errs by about a
    machine epsilon times these.
    """
    squares = 0.0
    fill(slots.adjoint, 0.0)
    slots.adjoint[len(slots.value) - 1] = 1.0
    for i in range(len(slots.value) - 1, size - 1, -1):
        step, weight, largest = tape.step_of[i], slots.adjoint[i], abs(slots.value[i])
        if weight == 0.0:
            continue
        op, at, begin, end = tape.steps[step, OP], tape.steps[step, AT], tape.begin[i], tape.end[i]
        width = tape.steps[step, WIDTH]
        for k in range(width if op == DENSE else end - begin):
            if op == LINEAR:
                source, factor = int(tape.source[begin + k]) + 0, tape.coefficient[begin + k]
            elif op == DENSE:
                source, factor = (
                    end + k * tape.steps[step, STRIDE],
                    tape.pool[at + begin * width + k],
                )
            else:
                source, factor = begin + k, slots.slope[at + begin + k]
                if op == MAXIMUM and factor == 0.0:
                    largest = max(largest, _hidden_by_a_tie(tape, slots, i, source))
            slots.adjoint[source] += weight * abs(factor)
            largest = max(largest, abs(factor * slots.value[source]))
        squares += (weight * largest) * (weight * largest)
    return math.sqrt(squares)


@inner
def _hidden_by_a_tie(tape: Tape, slots: Slots, i: int, branch: int) -> float:
    """The largest term of a branch that may have lost the maximum in slot i by rounding alone."""
    largest = 0.0
    if tape.steps[tape.step_of[branch], OP] == LINEAR:
        for k in range(tape.begin[branch], tape.end[branch]):
            largest = max(largest, abs(tape.coefficient[k] * slots.value[tape.source[k]]))
    return largest if slots.value[i] - slots.value[branch] <= ROUNDING * largest else 0.0
