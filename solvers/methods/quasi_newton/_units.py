"""A diagonal metric that takes the units out of the variables, from gradients alone.

For steps τ and a random normal z, the gradient changes over √τ z by H √τ z. In the mean, the square
of an entry of √τ H √τ z is that of a row's length in the scaled Hessian. Each sweep divides τ by
those lengths. See Bradley and Murray, Matrix-free approximate equilibration, arXiv:1110.2805.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from nsopt._typing import Floats, Ints
from nsopt.solvers.core import Context
from nsopt.solvers.methods.quasi_newton._line_search import Gradient, Sample

_PROBES = 4  # So many gradients give nearly every row's length within the next two factors.
_SHORT, _LONG = math.log(1 / 8), math.log(3)  # A row this near the median is scaled as that one.
_RISE = 1e-4  # A probe aims to change the function by this share of f, beyond its tangent.
_FAR = math.log(1e4)  # A sweep is repeated if it misses that aim by more than this factor.
_MOST_SWEEPS = 10  # A sweep halves the errors of the logarithms, so this many suit any units.
PUSH = 1e-2
"""A push, which is a random move off a point of rest, raises f by about this share."""
_LEAST_PUSH = 1e-3  # A push is at least this share of x, as a stiff term may hide soft directions.


class Metric(NamedTuple):
    steps: Floats
    flat: Ints
    """The variables whose units are unknown, since the function does not curve in them."""

    def length(self, x: Floats) -> float:
        """The size of x in the metric. A small x says nothing of its units, and counts as 1."""
        return math.sqrt(max(x @ (x / self.steps), 1 / self.steps.max()))

    def push(self, context: Context, x: Floats, f: float) -> Floats:
        """A random move that leaves a saddle or a maximum."""
        length = max(math.sqrt(PUSH * context.accuracy(f).scale), _LEAST_PUSH * self.length(x))
        return length * np.sqrt(self.steps / len(x)) * context.monitor.rng.normal(size=len(x))


def fitted(context: Context, gradient: Gradient, here: Sample, before: Metric | None) -> Metric:
    """The metric at a point, beginning from that of an earlier one if there is any."""
    n, box, rng = len(here.x), context.problem.polyhedron, context.monitor.rng
    length = math.sqrt(_RISE * context.accuracy(here.f).scale / n)
    first = _RISE * (here.x @ here.x or 1.0) / n / length**2
    steps = before.steps if before else np.full(n, first)
    for _ in range(_MOST_SWEEPS):
        unit, squares = np.sqrt(steps), np.zeros(n)
        for _ in range(_PROBES):
            move = length * unit * rng.normal(size=n)
            move[(here.x + move < box.lower) | (here.x + move > box.upper)] *= -1
            there = gradient(np.clip(here.x + move, box.lower, box.upper))
            squares += (there[1] - here.g) ** 2 if there else math.inf
        if (is_flat := squares == 0).all():
            break
        logs = np.log(unit / length * np.sqrt(squares / _PROBES))[~is_flat]
        logs = np.clip(logs, -2 * _FAR, 2 * _FAR)
        middle = float(np.partition(logs, len(logs) // 2)[len(logs) // 2])
        excess = np.zeros(n)
        excess[~is_flat] = logs - np.clip(logs, middle + _SHORT, middle + _LONG)
        steps = steps / np.exp(middle + excess)
        if abs(middle) <= _FAR and np.abs(excess).max() <= -_SHORT:
            break
    return Metric(steps, np.flatnonzero(is_flat))
