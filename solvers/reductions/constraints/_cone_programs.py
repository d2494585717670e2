"""Rounds that are one step of DCA each: the penalty convex-concave procedure, on a cone program.

A round minimises the objective's majorant subject to the convex constraints as they are. Only the
majorants of the others are penalised, each at its own scale. Their weights start light, so that the
objective first finds a good region.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import TIES, Majorant
from nsopt.dc.tape import Compiled
from nsopt.solvers.certificates import Evidence, Gap
from nsopt.solvers.core import Context, LowerBound, Model, Settled, Steps
from nsopt.solvers.qp import Aim
from nsopt.solvers.reductions.constraints._loop import Point, Round, Rounds, Taking, nudged, size_of
from nsopt.solvers.reductions.constraints._weights import typical_weights
from nsopt.solvers.subsolvers.conic import Outcome, Program

_LIGHT = 1e-3  # The first weights are this share of those that balance the objective's slope.
_GROWTH = 1.2  # They grow by this factor in a round that breaks a penalised constraint.
_LEAP = 2.0  # They grow by this one if the round has hardly moved, or has no minimum.
_RETREAT = 4.0  # They grow by this one if the round ends on a summit, and is taken back.
_STUCK = 1e5  # From so many times the first weights, a point that stays infeasible is shaken.
_HEAVIEST = 1e10  # Beyond so many times the first weights, a cone program loses the objective.
_STILL = 1e-2  # A step of less than this share of x has hardly moved.
_ROUGH = 1e-2  # While the penalty is not 0, a round may keep a gap of this share of it.
_BOOSTS = (1.0, 0.25)  # A boosted round tries to go on by these shares of its step.
_MOST_FAILURES = 3  # So many rounds in a row may prove nothing, or break a convex constraint.
_MOST_ROUNDS = 500  # After so many rounds, the majorants are taken to be too loose.
_EVALUATIONS = 2  # A round evaluates f for its tangents, and at its end.
_IDLE = 1e-4  # A multiplier below this share of its first weight is only the solver's error.


@dataclass(frozen=True)
class ConePrograms:
    """Each round is one iteration. The stage hands over if the rounds can support no status."""

    tape: Compiled = field(compare=False, repr=False)
    """The majorants of the constraints, and last of the objective."""
    program: Program = field(compare=False, repr=False)
    proximal: float = 0.0
    boosted: bool = False
    is_varied: bool = False
    """Whether to draw the first weights. The lightest would make all restarts end alike."""
    concludes: bool = True
    """If False, it hands over a nonconvex end too, for the next stage to check."""

    def run(self, context: Context) -> Steps:
        return _Rounds(self, context).steps()


class _Rounds(Rounds):
    uphill, rested_at = 30.0, math.inf
    outcome: Outcome
    contact: float
    """The latest program's answer, and f where its tangents were taken."""

    def __init__(self, options: ConePrograms, context: Context) -> None:
        super().__init__(context)
        self.options, self.soft = options, ~self.constraints.convex_entries()
        self.first_weights = _LIGHT * typical_weights(context, self.soft)
        level = _LIGHT ** -self.monitor.rng.random() if options.is_varied else 1.0
        self.weights, self.failures, self.proximal = level * self.first_weights, 0, options.proximal

    def take(self) -> Taking:
        proximal, before = self.proximal, self.latest
        if self.failures >= _MOST_FAILURES or self.monitor.nit >= _MOST_ROUNDS:
            return None
        if (end := self._step(self.x, TIES, proximal)) is None:
            return None
        gains = before.violation > 0 or before.f - end.f > self.context.accuracy(end.f).wanted
        # A proximal term can hide a slope, so a round without it follows one that gains nothing.
        self.proximal = self.options.proximal if gains or end.violation else 0.0
        if not (proximal or self.best.violation):
            yield from self._offer_a_bound(end)
        if self.problem.is_convex:
            self.failures += not (proximal or end.violation)
            return Round(end, is_at_rest=False)
        self.failures = 0 if gains and not end.violation else self.failures
        return Round(end, is_at_rest=not (gains or proximal))

    def press(self, ran_off: bool) -> Steps:
        at = self.latest
        self.x = at.x
        if not self._penalty(at.x):
            self.failures += 1
            return
        if self.is_on_a_summit(at.x, self.before.x):
            self.x, self.latest = self.before.x, self.before
            self.weights = _RETREAT * self.weights
            return
        is_still = np.linalg.norm(at.x - self.before.x) <= _STILL * size_of(at.x)
        self.weights = (_LEAP if is_still else _GROWTH) * self.weights
        if is_still and at.violation >= self.before.violation / 2:
            self.x = self.shaken(at.x) if self._level > _STUCK else nudged(self.context, at.x)
            self.latest = at._replace(x=self.x)
        yield from ()

    def settle(self) -> Steps:
        at, best, outcome = self.latest, self.best, self.outcome
        accuracy = self.context.accuracy(at.f)
        probe = self._step(nudged(self.context, at.x), ties=0.0)
        # Off a smooth maximum the first step gains little, so a small gain is followed up once.
        is_new = best.f < self.rested_at - accuracy.tolerable()
        least, self.rested_at = accuracy.wanted if is_new else accuracy.tolerable(), best.f
        if probe and not probe.violation and probe.f < best.f - least:
            self.x, self.latest = probe.x, probe
            return
        self.failures = _MOST_FAILURES  # Unless the verifier ends the run here, it is handed over.
        if probe and self.options.concludes and not self.context.expired():
            gap, is_near, _ = self._evidence(outcome)
            if is_near and abs(outcome.possible) <= accuracy.tolerable(gap.noise):
                yield at.settled(Majorant(at.x, at.f, self.options.tape.touching(at.x, TIES)[1]))

    def give_up(self) -> Steps:
        self.start_afresh_if_unsound()
        yield from ()

    @property
    def _level(self) -> float:
        return float((self.weights / self.first_weights).max(initial=1.0))

    def _penalty(self, x: Floats) -> float:
        """That of the penalised constraints that x breaks."""
        if not (self.soft.any() and (broken := self.constraints.broken(x)[self.soft]).any()):
            return 0.0
        return float(self.weights[broken] @ self.constraints.excess(x)[self.soft][broken])

    def _step(self, x: Floats, ties: float, proximal: float = 0.0) -> Point | None:
        """Take the tangents at x, and raise the weights until the program has a minimum."""
        self.contact, at = self.options.tape.touching(x, ties)
        accuracy, program, outcome = self.context.accuracy(self.contact), self.options.program, None
        fine, rough = accuracy.wanted / 4, _ROUGH * min(self._penalty(x), accuracy.scale / 100)
        least = max(self.context.accuracy(0.0).wanted / 4, rough)
        residual = math.inf if self.soft.any() else program.provable_residual
        aim = Aim(least, self.monitor.tol / 4, self.contact, residual)
        while self._level < _HEAVIEST:
            outcome = program.solve(at, aim, self.monitor.budget, proximal, self.weights)
            if not (outcome and outcome.answer.is_ray and self.soft.any()):
                break
            self.weights = _LEAP * self.weights
        if outcome is None or outcome.step is None or not outcome.answer.is_point:
            return None
        y, violation = self._on_the_polyhedron(x + outcome.step, is_rough=rough > fine)
        if self.options.boosted and self.soft.any() and not violation:
            y = self._boosted(y, outcome.step)
        self.outcome, end = outcome, self.record(y, _EVALUATIONS, violation)
        return end if math.isfinite(end.f + end.violation) else None

    def _on_the_polyhedron(self, y: Floats, is_rough: bool) -> tuple[Floats, float]:
        """The point, and its violation. A large polyhedron is projected on only where need be."""
        polyhedron = self.problem.polyhedron
        y = np.clip(y, polyhedron.lower, polyhedron.upper)
        if polyhedron.is_large and polyhedron.accepts(y, self.problem.start):
            return y, 0.0
        nearest = None if polyhedron.is_large and is_rough else self.context.nearest(y)
        return (y, polyhedron.violation(y)) if nearest is None else (nearest, 0.0)

    def _boosted(self, y: Floats, step: Floats) -> Floats:
        """Go on along the step if the convex constraints allow it, and the penalised f falls."""
        level = self.context.value(y) + self._penalty(y)
        for z in (y + share * step for share in _BOOSTS):
            holds = self.problem.polyhedron.violation(z) <= self.problem.polyhedron.violation(y)
            holds = holds and not self.constraints.broken(z)[~self.soft].any()
            if holds and self.context.value(z) + self._penalty(z) < level:
                return z
        return y

    def _evidence(self, outcome: Outcome) -> Evidence:
        tolerable = self.context.accuracy(self.best.f).tolerable()
        return outcome.evidence(tolerable, self.monitor.budget)

    def _offer_a_bound(self, end: Point) -> Steps:
        """A convex f has a lower bound from multipliers on the convex constraints alone."""
        outcome, (_, f, x), program = self.outcome, self.best, self.options.program
        accuracy, error = self.context.accuracy(f), abs(f - (self.contact - outcome.possible))
        if self.problem.is_convex:
            gap, is_near, _ = self._evidence(outcome)
            yield LowerBound(self.contact - sum(gap))
            if is_near and error <= accuracy.tolerable(gap.noise):
                evidence = Evidence(Gap(sum(gap)), converged=True)
                yield Settled(x, f, evidence, Model.MAJORANT, self.contact)
        elif self.problem.function.is_convex and end is self.best and error <= accuracy.wanted:
            are_idle = program.duals(outcome)[1][self.soft] <= _IDLE * self.first_weights
            if are_idle.all():
                yield LowerBound(self.contact - sum(self._evidence(program.relaxed(outcome)).gap))
