"""A tape's majorants as one cone program, whose structure is built once."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.sparse

from nsopt._memory import room_for
from nsopt._typing import Bools, Floats, Ints, Matrix
from nsopt.dc.tape import Compiled
from nsopt.solvers.certificates import NO_PROOF, ConeProgram, Evidence, cone_evidence
from nsopt.solvers.core import Budget, Problem
from nsopt.solvers.qp import VARIANTS, Aim, Answer, Cones, ConeSolver, iteration_work
from nsopt.solvers.subsolvers.conic._lifting import Entries, Lifting, dense_work, joined

_NO_FLAGS = np.empty(0, dtype=bool)
_NO_WEIGHTS = np.empty(0)
_ITERATIONS = 25  # A typical solve takes so many iterations.
_BYTES = 400  # Each entry of A takes so many bytes, in all its copies.
_PROVABLE = 1e-8  # This is the residual at which Clarabel stops by default.
_FINEST = 1e-13  # Clarabel's own rounding hides a gap of this share of the largest cost.


class Outcome(NamedTuple):
    """What one solve has found."""

    step: Floats | None
    """x moves so far from the contact. If the answer is a ray, this is only its direction."""
    answer: Answer
    program: ConeProgram
    unit: float
    """What the program's objective was divided by."""

    @property
    def possible(self) -> float:
        """An estimate of how far the objective can fall from the contact."""
        return self.unit * self.program.dual_fall(self.answer)

    def evidence(self, tolerable: float, budget: Budget) -> Evidence:
        """Find what the multipliers prove about the contact. That may take a factorisation."""
        if not self.answer.is_point:
            return Evidence(NO_PROOF)
        return cone_evidence(self.program, self.answer, self.unit, tolerable, budget)


class Program:
    """Minimise the tape's last output on a polyhedron, with those before it at most 0.

    The `rows` are the polyhedron's `standard_form`. Each output that is `soft` may be broken, at
    the price of a weight.
    """

    def __init__(
        self, compiled: Compiled, rows: tuple[Matrix, Floats, int], soft: Bools, budget: Budget
    ) -> None:
        lifting = self._lifting = Lifting(compiled, len(soft))
        self._size = compiled.size
        self._cones: list[Cones] = []
        self._entries: list[Entries] = []
        self._at_contact: list[Entries] = []
        self._height = 0
        varying, self._slopes, own = lifting.tangents()
        self._add(Cones("zero", len(own.row)), [varying, own])
        entries, count = lifting.products()
        self._add(Cones("zero", count), entries)
        self._add_squares(compiled)
        self._add_polyhedron(*rows)
        self._add_constraints(soft)
        for cones, own, at_contact in lifting.cones():
            self._add(cones, [own._replace(value=-own.value)], at_contact)
        budget.check()
        self._assemble(len(compiled.tape.begin))
        self._work = self._count(budget)
        self.renew_solvers()
        self.cost = _ITERATIONS * self._work
        """The multiplications of a solve, or infinity if it does not fit in memory."""

    @property
    def provable_residual(self) -> float:
        """With a larger one, a point may break the tape's constraints, and multipliers may leave
        their curved cones when they are corrected. Either would take another solve."""
        is_curved = any(each.kind not in ("zero", "nonnegative") for each in self._cones)
        return _PROVABLE if is_curved or len(self._outputs) else math.inf

    def renew_solvers(self) -> None:
        """Clarabel's solvers remember their last solve, so that no two runs may share them."""
        self._solvers = [ConeSolver(self._cones, self._work, each) for each in VARIANTS]

    def _add(self, cones: Cones, entries: list[Entries], at_contact: Entries | None = None) -> None:
        """The rows b − A v, from their entries in A and from b as a map of the contact."""
        self._entries += [part._replace(row=part.row + self._height) for part in entries]
        if at_contact is not None:
            self._at_contact.append(at_contact._replace(row=at_contact.row + self._height))
        self._cones.append(cones)
        self._height += cones.size * cones.count

    def _add_squares(self, compiled: Compiled) -> None:
        """Give the argument of each square a variable, unless it is a multiple of one."""
        self._arguments = compiled.tape.begin[self._lifting.squares].astype(np.int64)
        row, column, value = self._lifting.changes(self._arguments)
        is_sum = np.bincount(row, minlength=len(self._arguments)) != 1
        self._squared, self._factor = np.zeros(len(is_sum), np.int64), np.ones(len(is_sum))
        single = ~is_sum[row]
        self._squared[row[single]], self._factor[row[single]] = column[single], value[single]
        own = self._squared[is_sum] = self._lifting.new_variables(int(is_sum.sum()))
        sums = self._lifting.changes(self._arguments[is_sum])
        self._add(Cones("zero", len(own)), [sums, _each(own, -1.0)])

    def _add_polyhedron(self, matrix: Matrix, limit: Floats, equalities: int) -> None:
        self._rows, self._limit = matrix, limit
        self._first_row, rows = self._height, self._rows.tocoo()
        self._add(Cones("zero", equalities), [Entries(rows.row, rows.col, rows.data)])
        self._add(Cones("nonnegative", len(self._limit) - equalities), [])

    def _add_constraints(self, soft: Bools) -> None:
        """Each is divided by its largest coefficient, so that its slack is in units of its own."""
        outputs = self._lifting.outputs
        row, column, value = self._lifting.changes(outputs)
        size = np.zeros(len(outputs))
        np.maximum.at(size, row, np.abs(value))
        size[size == 0] = 1
        self._slacks, self._units = self._lifting.new_variables(int(soft.sum())), size
        slacks = _each(self._slacks, -1.0)
        entries = [
            Entries(row, column, value / size[row]),
            slacks._replace(row=np.flatnonzero(soft)),
        ]
        self._soft, self._outputs = soft, self._height + np.arange(len(outputs))
        self._add(Cones("nonnegative", len(outputs)), entries, _each(outputs, -1 / size))
        self._add(Cones("nonnegative", len(self._slacks)), [slacks])

    def _assemble(self, slots: int) -> None:
        """A's pattern, and each entry's place in it."""
        row, column, self._values = joined(self._entries)
        width, height = self._lifting.width, self._height
        keys, self._place = np.unique(column.astype(np.int64) * height + row, return_inverse=True)
        self._pattern = keys % max(height, 1), keys.searchsorted(height * np.arange(width + 1))
        row, column, value = joined(self._at_contact)
        self._offsets = scipy.sparse.csr_array((value, (row, column)), shape=(height, slots + 1))
        self._curved = np.union1d(self._squared, np.arange(self._size))
        del self._entries, self._at_contact

    def _count(self, budget: Budget) -> float:
        rows, ptr = self._pattern
        A = scipy.sparse.csc_array((np.ones(len(rows)), rows, ptr), (self._height, len(ptr) - 1))
        return iteration_work(A, self._cones, budget)

    def attempts(
        self,
        at: Compiled,
        aim: Aim,
        budget: Budget,
        proximal: float = 0.0,
        weights: Floats = _NO_WEIGHTS,
        tilt: Floats | None = None,
    ) -> Iterator[Outcome]:
        """Minimise the majorant that touches `at`, each time with other settings, for as long as
        the caller asks and Clarabel falls short. There is none if its numbers are not finite."""
        program = self._program(at, proximal, weights)
        quadratic, cost, A, b, *_ = program
        cost[: self._size] += 0 if tilt is None else tilt
        if not math.isfinite(quadratic.sum() + cost.sum() + A.data.sum() + b.sum()):
            return
        unit = float(max(np.abs(cost).max(), quadratic.max())) or 1.0
        program = program._replace(quadratic=quadratic / unit, cost=cost / unit)
        curved = self._curved
        parts = program.quadratic[curved], curved, curved.searchsorted(np.arange(len(cost) + 1))
        P = scipy.sparse.csc_array(parts, shape=(len(cost),) * 2)
        aim = aim._replace(least=max(aim.least / unit, _FINEST), level=aim.level / unit)
        for solver in self._solvers:
            answer = solver.solve(P, program.cost, A, b, aim, budget)
            step = answer.v[: self._size] if answer.is_point or answer.is_ray else None
            yield Outcome(step, answer, program, unit)

    def solve(
        self, at: Compiled, aim: Aim, budget: Budget, proximal: float, weights: Floats
    ) -> Outcome | None:
        """The first of the `attempts` that Clarabel has not given up on, or else the last."""
        outcome = None
        for outcome in self.attempts(at, aim, budget, proximal, weights):
            if outcome.answer.is_finished:
                break
        return outcome

    def duals(self, outcome: Outcome) -> tuple[Floats, Floats]:
        """The multipliers of the polyhedron's rows, and those of the tape's constraints."""
        z = outcome.unit * outcome.answer.z
        return z[self._first_row :][: len(self._limit)], z[self._outputs] / self._units

    def relaxed(self, outcome: Outcome) -> Outcome:
        """With no multipliers on the soft constraints, so that its proof needs none of them."""
        z = outcome.answer.z.copy()
        z[self._outputs[self._soft]] = 0
        return outcome._replace(answer=outcome.answer._replace(z=z))

    def _program(self, at: Compiled, proximal: float, weights: Floats) -> ConeProgram:
        assert at.contact is not None
        lifting, values, weight = self._lifting, at.contact.value, at.weights()
        summed = lifting.lifted[: self._size + len(lifting.epigraphs)]
        bend = 2 * weight[lifting.squares] * self._factor
        cost = _sums(self._squared, bend * values[self._arguments], lifting.width)
        cost[: len(summed)] += weight[summed]
        cost[self._slacks] = weights * self._units[self._soft]
        quadratic = _sums(self._squared, bend * self._factor, lifting.width)
        quadratic[: self._size] += proximal
        b = self._offsets @ np.append(values, 1.0)
        b[self._first_row :][: len(self._limit)] = self._limit - self._rows @ values[: self._size]
        A = self._matrix(at.contact.slope)
        return ConeProgram(quadratic, cost, A, b, self._cones, self._work)

    def _matrix(self, slope: Floats) -> Matrix:
        values = self._values.copy()
        values[: len(self._slopes)] *= slope[self._slopes]
        parts = _sums(self._place, values, len(self._pattern[0])), *self._pattern
        return scipy.sparse.csc_array(parts, shape=(self._height, self._lifting.width))


def program_within(
    cost: float, compiled: Compiled, problem: Problem, budget: Budget, soft: Bools = _NO_FLAGS
) -> Program | None:
    """The program, if it fits in memory and a solve takes at most so many multiplications.

    The problem keeps its structure, and each caller gets solvers of its own.
    """
    entries, work = dense_work(compiled)
    if entries + len(compiled.tape.source) > room_for(_BYTES) or _ITERATIONS * work > cost:
        return None
    build = partial(Program, compiled, problem.polyhedron.standard_form, soft, budget)
    program = copy.copy(problem.kept("cone program", build, compiled.places, problem.polyhedron))
    program.renew_solvers()
    return program if program.cost <= cost and program.cost < math.inf else None


def _each(columns: Ints, value: Floats | float) -> Entries:
    """Give each column a row, with this value as its one entry."""
    return Entries(np.arange(len(columns)), columns, np.full(len(columns), value))


def _sums(places: Ints, values: Floats, size: int) -> Floats:
    return np.bincount(places, values, size).astype(float, copy=False)
