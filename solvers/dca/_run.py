"""One run of DCA: its steps, and what it may claim where they end."""

from __future__ import annotations

import itertools
import math
from dataclasses import replace

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import Majorant, Majoriser, graph_of
from nsopt.solvers.bundle import NOT_CONVEX, below_directly
from nsopt.solvers.certificates import Evidence, Gap, Horizon, convex_result, is_unbounded
from nsopt.solvers.core import Monitor, Problem, Result, finite_start, length_scale
from nsopt.solvers.dca._iterate import Iterate
from nsopt.solvers.local import curvature_step, escape
from nsopt.solvers.subsolvers import Goal, Solution, Subsolver

_LOOSENESS = 0.3  # the gap that a subproblem may keep, as a share of its decrease
_CONVEX_LOOSENESS = 0.01  # where the next majorant is the same one, and little is gained by it
_SECOND_OPINION = 300  # variables, up to which an unproved end is worth the next subsolver's time
_FEW_VARIABLES = 50  # up to which a tie is worth the escape step's samples
_CRAWL = 8  # iterations between looks at whether the steps have stopped shrinking
_SHORT = 1e-3  # of the length scale: a step within which evidence about its start still counts
_VANISHED = 1e-9  # of the first f: one that is worth comparing with its lower bound by intervals
_TIE_RADIUS = 1e-6  # of the length scale: enough to undo a tie, and too little to pass other kinks
_FACE_RADIUS = 1e-3  # the same, to tilt a flat face by more than a subsolver's error
_PATIENCE = 1000  # DCA is left to reach a lower point by itself if so many of its steps would do.
_FINER = 10.0  # Its stopping test then waits for a decrease that is so many times smaller.
_UNSHRUNK = 0.999  # of the decrease before: steps that keep this much would crawl for ever


class Run:
    """Each of the `subsolvers` gets the majorants that those before it could not finish.

    A run that `is_free` may speed its steps up as it sees fit. Any other takes only the steps that
    were asked for, so that its history can be studied.
    """

    def __init__(
        self,
        problem: Problem,
        monitor: Monitor,
        majoriser: Majoriser,
        first: Majorant,
        subsolvers: list[Subsolver],
        boosted: bool,
        is_free: bool = False,
    ) -> None:
        finite_start(first.value)
        self.problem, self.monitor = problem, monitor
        self.subsolvers = subsolvers
        self.workspaces = [subsolver.open(problem, monitor) for subsolver in subsolvers]
        self.is_interior = False  # whether a subsolver of that kind has run
        self.boosted, self.horizon = boosted, Horizon(problem, monitor)
        self.convex = problem.function.is_convex and graph_of(problem.function) is not None
        self.is_free, self.decrease, self.next_look = is_free, 0.0, 0
        self.finer = 1.0
        """The share of the usual tolerance at which the steps count as settled."""
        self.at = Iterate(problem, monitor, majoriser, self.horizon, first)

    def to_the_end(self) -> Result:
        monitor, at = self.monitor, self.at
        at.record()
        while not monitor.expired():
            x, f, before = at.x, at.f, self.decrease
            solution = self._step(at.majorant, self._goal(f, self.finer)._replace(expected=before))
            decrease = self.decrease = f - at.f
            goes_on = decrease > 0 and solution.evidence is None
            is_due = monitor.nit % _CRAWL == _CRAWL - 1
            crawls = goes_on and is_due and decrease >= _UNSHRUNK * before
            if (goes_on and self.boosted) or (crawls and self.is_free):
                at.search(at.x - x, decrease)
            elif goes_on and self.is_free and at.majorant.is_curved:
                at.extrapolate_steps(x)
            at.record(solution.possible)
            if not solution.is_convex:
                return monitor.result("numerical_error", NOT_CONVEX.format(1))
            result = None
            if self.horizon.is_passed(at.x, at.f):
                result = self.horizon.look(at.x, at.f)
            elif crawls and not (self.is_free or self.boosted):
                result = self._look_ahead(at.x - x)
            elif solution.evidence is not None and monitor.status != "stopped":
                result = self._settled(f, solution.evidence)
            elif self.convex and monitor.status is None:
                result = self._at_the_floor()
            if result is not None:
                return result
        return monitor.result()

    def _look_ahead(self, step: Floats) -> Result | None:
        """Steps that do not shrink would take for ever to follow a ray, or a long valley."""
        at, monitor, here = self.at, self.monitor, self.at.majorant
        if monitor.nit >= _PATIENCE:
            at.search(step, self.decrease)
            y, at.majorant = at.x, here
            self._is_refuted_by(y)
        elif monitor.nit >= self.next_look:
            self.next_look = 2 * monitor.nit
            if is_unbounded(self.problem, at.x, step, monitor):
                return monitor.result("unbounded")
        return None

    def _is_refuted_by(self, y: Floats | None, margin: float = 0.0) -> bool:
        """Whether a point that a check has found is lower, so that the run must go on.

        If DCA's own steps are still under way and can get that far, they go on with a finer
        stopping test. Otherwise the run jumps there, and the history marks that as an escape.
        """
        at, before = self.at, self.at.majorant
        if not at.move(y, margin):
            return False
        if not self.is_free and 0 < before.value - at.f <= _PATIENCE * self.decrease:
            self.finer = min(self.finer, self.decrease / self._goal(before.value).enough) / _FINER
            at.majorant = before
        else:
            self.finer, self.decrease = 1.0, 0.0
            at.record(escape=1)
        return True

    def _settled(self, f: float, evidence: Evidence) -> Result | None:
        """A proximal term can hide a slope, so the evidence must be about a majorant without it."""
        at, here = self.at, self.at.majorant
        if not here.proximal:
            return self._conclude(f, evidence)
        goal = self._goal(here.value)
        solution = self._step(replace(here, proximal=0.0), goal)
        y, gain, at.majorant = at.x, here.value - at.f, here
        is_near = solution.evidence is not None
        if is_near and not goal.gap / 2 < gain <= _PATIENCE * self.decrease:
            return self._conclude(here.value, solution.evidence or Evidence())
        self._is_refuted_by(y)
        return None

    def _step(self, majorant: Majorant, goal: Goal) -> Solution:
        """Minimise the majorant and move there. The solution has evidence only if f has settled."""
        at = self.at
        solutions: list[tuple[bool, float, Solution]] = []
        accuracy = self.monitor._accuracy(majorant.value)
        for subsolver, workspace in zip(self.subsolvers, self.workspaces, strict=True):
            if solutions and self.monitor.expired():
                break
            if workspace is not self.workspaces[-1] and not all(lacks for lacks, *_ in solutions):
                continue  # only a proof is wanted, and the last subsolver is the quickest to try
            self.monitor._announce(subsolver.name, subsolver.suits)
            self.is_interior |= workspace.is_interior
            solution = workspace.minimise(majorant, goal)
            if solution.evidence is None:
                if at.move(solution.x) or self.monitor.expired():
                    return solution
                # The decrease was lost in the rounding of f.
                solution = workspace.minimise(majorant, goal._replace(enough=math.inf, looseness=0))
            is_short = np.linalg.norm(solution.x - at.x) <= _SHORT * self._length_scale()
            evidence = solution.evidence or Evidence()
            tolerable = accuracy.tolerable(evidence.noise)
            # The gap at the contact includes the decrease, which may be what keeps it open.
            enough = goal.enough if evidence.gap.size <= tolerable else goal.enough / 2
            at.move(solution.x, margin=0.0 if is_short or self.convex else enough)
            decrease = majorant.value - at.f
            if decrease > enough + evidence.noise and not self.convex:
                return solution._replace(evidence=None)
            solutions.append((not evidence.suffices(accuracy), evidence.proved_gap, solution))
            proved = evidence.gap.size - decrease <= tolerable
            is_large = self.problem.size > _SECOND_OPINION
            if proved or majorant.proximal or (evidence.converged and is_large):
                break
        return min(solutions, key=lambda ranked: ranked[:2])[2]

    def _goal(self, f: float, share: float = 1.0) -> Goal:
        accuracy = self.monitor._accuracy(f)
        proof = accuracy.wanted if self.convex else accuracy.tolerable()
        looseness = _CONVEX_LOOSENESS if self.convex else _LOOSENESS
        enough = share * accuracy.wanted
        return Goal(enough / 2, enough, proof / 2, self.horizon, looseness)

    def _conclude(self, f: float, evidence: Evidence) -> Result | None:
        """The majorant whose value is f cannot be lowered. Finish, or move on and return None."""
        problem, monitor, at = self.problem, self.monitor, self.at
        accuracy, majorant = monitor._accuracy(at.f), at.majorant
        if not evidence.suffices(accuracy):
            if f - at.f > accuracy.wanted + evidence.noise:
                return None
            if is_unbounded(problem, at.x, at.x - problem.start, monitor):
                return monitor.result("unbounded")
        if self.convex:
            return convex_result(problem, monitor, f, evidence)
        if not evidence.suffices(accuracy):
            remedy = evidence.remedy(accuracy)
            return None if monitor.expired() else monitor.result("undecided", remedy)
        if self._probe():
            return None
        if self._is_refuted_by(below_directly(problem, majorant, evidence.noise, monitor, at.x)):
            return None
        if monitor.expired():
            return None
        if not majorant.is_tied:  # then it has f's own slopes
            return monitor.result("stationary")
        if majorant.is_tight and problem.size > _FEW_VARIABLES:
            return monitor.result("critical")
        y, certified = escape(problem, at.x, at.f, monitor)
        if certified:
            return monitor.result("stationary")
        return None if self._is_refuted_by(y) or monitor.expired() else monitor.result("critical")

    def _at_the_floor(self) -> Result | None:
        """End at an exact fit, where all pieces tie and dual weights are slow to prove anything."""
        at, accuracy = self.at, self.monitor._accuracy(self.at.f)
        if abs(at.f) > _VANISHED * abs(self.monitor._first):
            return None
        evidence = Evidence(Gap(at.f - self.problem._floor), noise=at.noise())
        if not evidence.suffices(accuracy):
            return None
        return convex_result(self.problem, self.monitor, at.f, evidence)

    def _probe(self) -> bool:
        """Take other tangents, from points close by, and see whether they lead lower.

        That leaves a tie, and also a smooth maximum in the variables that have never moved.
        """
        majorant = self.at.majorant
        if majorant.is_tight and majorant.is_tied:
            first, second = self.monitor.rng.normal(size=(2, self.problem.size))
            radius = _TIE_RADIUS * self._length_scale()
            for direction in self.workspaces[0].downhill(majorant), first, -first, second:
                length = np.linalg.norm(direction)
                if 0 < length < math.inf and self._leads_lower(radius / length * direction):
                    return True
        elif self.is_interior and majorant.is_curved:
            noise = self.monitor.rng.normal(size=self.problem.size)
            if self._leads_lower(
                _FACE_RADIUS * self._length_scale() / np.linalg.norm(noise) * noise
            ):
                return True
        step = curvature_step(self.problem, majorant, self.monitor, self.workspaces[0].held())
        return bool(step.any()) and any(self._leads_lower(s, smooth=True) for s in (step, -step))

    def _leads_lower(self, step: Floats, smooth: bool = False) -> bool:
        """Off a `smooth` maximum the first step gains little, so it is drawn out."""
        at = self.at
        near = None if self.monitor.expired() else at.majorant_at(at.x + step, ties=0.0)
        if near is None:
            return False
        goal = self._goal(at.f)
        rough = goal._replace(gap=max(goal.enough, near.value - at.f), enough=-math.inf)
        for workspace in self.workspaces:
            solution = workspace.minimise(replace(near, proximal=0.0), rough)
            if solution.possible < math.inf or self.monitor.expired():
                break
        margin = goal.enough + at.noise()
        further = at.beyond(solution.x - at.x) if smooth else ()
        return any(self._is_refuted_by(y, margin) for y in itertools.chain([solution.x], further))

    def _length_scale(self) -> float:
        return length_scale(self.at.x, self.problem.start)
