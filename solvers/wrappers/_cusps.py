"""Roots whose argument can reach 0, where the slope has no bound: √|x| and the like.

Each root is replaced, from 0 up to a knee, by its chord. That function has finite slopes, lies
nowhere above f, and equals f where every argument is 0 or beyond its knee. So a minimum of it at
such a point is a minimum of f. Knees are lowered until a descent ends at one.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import scipy.sparse.linalg

from nsopt._typing import Floats
from nsopt.dc import affine_maps, blur_of, cusps, graph_of, room_of, with_capped_roots
from nsopt.dc.graph import ABOVE, Node
from nsopt.solvers.certificates import is_unbounded
from nsopt.solvers.core import Monitor, Problem, Result, Solver, finite_start

_FIRST_KNEE = 100.0  # times the largest argument, or 1: so gentle a chord lets an entry leave 0
_CLEAR = 1.5  # A descent can rest on a knee, so an argument must be so many times beyond it.
_VANISHED = 1e-6  # of its knee: an argument that is 0 but for the solver's error
_LOWER = 1e-3  # the factor of a knee at an argument of 0, if its chord must be steeper
_LOWEST = 1e-12  # of the first knee, where a chord is as steep as a solver can bear
_MOST_ROUNDS = 200  # each at least halves a knee
_MOST_ITERATIONS = 100_000  # of one descent
_NEAR_ZERO = (1e-12, 1e-9, 1e-6)  # of an affine map's largest terms: what may be meant as 0
_NO_END = "The arguments of {} kept nearing 0. Add a small constant to them."


@dataclass(frozen=True)
class WithChords:
    """Runs a solver on f, or if f has cusps, on its chords. Each descent is then one iteration."""

    solver: Solver

    def solve(self, problem: Problem, monitor: Monitor) -> Result:
        graph = graph_of(problem.function)
        roots = {} if graph is None else cusps(graph, problem.start)
        if not roots:
            return self.solver.solve(problem, monitor)
        return _Rounds(problem, monitor, roots).to_the_end(self.solver)


class _Rounds:
    def __init__(self, problem: Problem, monitor: Monitor, roots: dict[Node, list[int]]) -> None:
        graph = graph_of(problem.function)
        assert graph is not None
        self.problem, self.monitor, self.graph, self.sides = problem, monitor, graph, roots
        arguments = self._arguments(problem.start)
        self.first = {node: _FIRST_KNEE * max(u.max(), 1.0) for node, u in arguments.items()}
        self.knees = {n: np.where(u > 0, u / 2, self.first[n]) for n, u in arguments.items()}

    def to_the_end(self, solver: Solver) -> Result:
        problem, monitor, x = self.problem, self.monitor, self.problem.start
        monitor.record(x, finite_start(problem.function(x)))
        while not monitor.expired() and monitor.nit < _MOST_ROUNDS:
            chords = problem._with_function(with_capped_roots(self.graph, self.knees), x)
            result = solver.solve(chords, monitor._inner(max_iter=_MOST_ITERATIONS))
            # A chord goes on below 0, but the root itself has no value there.
            origin, end = x, problem._polyhedron.where_defined(problem.function, result.x)
            x, f = self._with_exact_zeros(end)
            if math.isnan(f):
                break
            monitor.record(x, f, evaluations=result.nfev)
            if result.status == "unbounded" and is_unbounded(problem, x, x - origin, monitor):
                return monitor.result("unbounded")
            # What the descent has shown holds for x only if the chords are as low there.
            level, accuracy = chords.function(x), monitor._accuracy(f)
            is_as_low = level <= result.fun + accuracy.tolerable()
            if self._lower_knees(x) or (not is_as_low and self._lower_knees(end)):
                continue
            # The chords may have led uphill. They show that without the root of a rounding error.
            if min(f, level) > monitor.fun + accuracy.wanted:
                x = monitor.x
                self._lower_knees(x)
                if self._steepen(x, list(self.knees)):
                    continue
                break
            if not self._steepen(x, [node for node in self.knees if ABOVE in self.sides[node]]):
                if f > monitor.fun + accuracy.wanted:  # The status is about x, and not the lowest.
                    monitor._replace_best(x, f)
                return self._conclude(result)
        names = " and ".join(node.text for node in self.knees)
        return (
            monitor.result()
            if monitor.expired()
            else monitor.result("undecided", _NO_END.format(names))
        )

    def _conclude(self, result: Result) -> Result:
        """The chords lie below f, so their bound is f's, but not their ray."""
        monitor = self.monitor
        if result.status == "unbounded" or (monitor.expired() and not result.success):
            return monitor.result(monitor.status or "undecided")
        if result.status == "optimal":
            return monitor.result("stationary")
        return monitor.result(result.status, result.message)

    def _arguments(self, x: Floats) -> dict[Node, Floats]:
        return {node: self.graph.layout.evaluate(room_of(node), x) for node in self.sides}

    def _lower_knees(self, x: Floats) -> bool:
        """Put each knee well below its argument, unless that is 0. Return whether one has moved."""
        moved, arguments = False, self._arguments(x)
        zero = self._as_good_as_zero(x, arguments)
        for node, u in arguments.items():
            on_the_chord = (zero[node] < u) & (u < _CLEAR * self.knees[node])
            self.knees[node] = np.where(on_the_chord, u / 2, self.knees[node])
            moved |= bool(on_the_chord.any())
        return moved

    def _as_good_as_zero(self, x: Floats, arguments: dict[Node, Floats]) -> dict[Node, Floats]:
        """The sizes up to which arguments count as 0. They allow for the solver's error only if f
        and its chords agree all the same, and otherwise for the rounding of x alone."""
        vanished = {node: _VANISHED * knee for node, knee in self.knees.items()}
        if not any(((u > 0) & (u <= vanished[node])).any() for node, u in arguments.items()):
            return vanished
        f, chords = self.problem.function(x), with_capped_roots(self.graph, self.knees)(x)
        if abs(f - chords) <= self.monitor._accuracy(f).tolerable():
            return vanished
        return {node: blur_of(node, self.graph.layout, x) for node in self.knees}

    def _steepen(self, x: Floats, nodes: list[Node]) -> bool:
        """Lower the knees of these roots' arguments of 0. A subtracted root may then push off."""
        moved = False
        for node, u in self._arguments(x).items():
            knee = self.knees[node]
            at_zero = (u < knee) & (knee > _LOWEST * self.first[node]) & (node in nodes)
            self.knees[node] = np.where(at_zero, _LOWER * knee, knee)
            moved |= bool(at_zero.any())
        return moved

    def _with_exact_zeros(self, x: Floats) -> tuple[Floats, float]:
        """A point close by and its f. The root of a solver's error of 1e-10 would cost 1e-5."""
        problem, best = self.problem, (x, self.problem.function(x))
        matrix, offset = affine_maps([node.argument for node in self.knees], self.graph.layout)
        residual, counts = matrix @ x + offset, np.diff(matrix.indptr)
        size = (abs(matrix) @ np.maximum(np.abs(x), np.abs(problem.start)) + np.abs(offset)).max()
        for share in _NEAR_ZERO:
            rows = np.flatnonzero((np.abs(residual) <= share * max(size, 1.0)) & (counts > 0))
            if not residual[rows].any():
                continue
            y = x - scipy.sparse.linalg.lsqr(matrix[rows], residual[rows], atol=0, btol=0)[0]
            single = rows[counts[rows] == 1]
            entry = matrix.indptr[single]
            y[matrix.indices[entry]] = 0 - offset[single] / matrix.data[entry]
            if (
                problem._polyhedron.accepts(y, problem.start)
                and not (f := problem.function(y)) > best[1]
                and not math.isnan(f)
            ):
                best = y, f
        return best
