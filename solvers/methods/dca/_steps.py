"""The DC algorithm, which minimises f = f1 − f2 by convex majorants.

At the point x, the subtracted terms are replaced by their tangents. That gives a convex function
m ≥ f with m(x) = f(x), and the next point solves

    minimise  m(y) + ρ/2 ‖y − x‖²  over the polyhedron.

So f never rises. A subproblem is solved loosely while f falls fast, and with a proof once it has
settled. See Pham Dinh and Le Thi, Acta Math. Vietnam. 22 (1997) 289–355. The line search is adapted
from Aragón Artacho and Vuong (2020), doi:10.1137/18M123339X.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Bools, Floats
from nsopt.dc import Majorant, graph_of
from nsopt.solvers.certificates import Evidence, Gap
from nsopt.solvers.core import (
    Context,
    Heading,
    LowerBound,
    Model,
    NotConvex,
    Settled,
    Steps,
    has_open_shards,
)
from nsopt.solvers.methods.dca._iterate import Iterate
from nsopt.solvers.methods.dca._looks import Looks, is_unshrunk
from nsopt.solvers.subsolvers import LOOSENESS, Goal, Solution, Subsolver

_CONVEX_LOOSENESS = 0.01  # A convex f is solved more finely, as its next majorant is the same one.
_CRAWL = 8  # After each so many iterations, DCA looks whether its steps have stopped shrinking.
_SHORT = 1e-3  # Within this share of the length scale, evidence about a step's start still counts.
_VANISHED = 1e-9  # An f that has fallen to this share of the first is compared with its floor.
_PATIENCE = 1000  # DCA is left to reach a lower point by itself if so many of its steps would do.
_FINER = 10.0  # Its stopping test then waits for a decrease that is so many times smaller.


@dataclass(frozen=True)
class DCASteps:
    """DCA as a stage. Each subsolver gets the majorants that those before it have left."""

    subsolvers: tuple[Subsolver, ...]
    tight: bool = True
    proximal: float = 0.0
    boosted: bool = False
    is_free: bool = False
    """Whether it may speed its steps up as it sees fit. Otherwise it takes only the steps that were
    asked for, so that its history can be studied."""
    wants_a_proof: bool = True
    """Whether a subsolver's end that has no proof is worth the time of the next one."""
    inner_tol: float | None = None
    """The relative gap of every subproblem. Without it, the gap follows the decrease."""
    first: list[Majorant] = field(default_factory=list, compare=False, repr=False)
    """The majorant at the start, if the plan has made it. The run takes it out to free it."""

    def run(self, context: Context) -> Steps:
        return _Run(self, context).steps()


class _Run:
    """One run. It is also the `Subproblems` that the verifier may borrow."""

    def __init__(self, options: DCASteps, context: Context) -> None:
        self.options, self.context, self.monitor = options, context, context.monitor
        majoriser = context.problem.majoriser(options.tight, options.proximal)
        first = options.first.pop() if options.first else None
        if first is None or not np.array_equal(first.x, context.start):
            first = majoriser.at(context.start)
        self.at = Iterate(context, majoriser, first)
        self.subsolvers = [*options.subsolvers]
        self.workspaces = [subsolver.open(context) for subsolver in options.subsolvers]
        function = context.problem.function
        has_structure = graph_of(function) is not None or has_open_shards(function)
        self.is_convex = function.is_convex and has_structure
        self.is_interior, self.decrease, self.looks = False, 0.0, Looks()
        self.finer = 1.0
        """The share of the usual tolerance at which the steps count as settled."""

    def steps(self) -> Steps:
        context, monitor, at, options = self.context, self.monitor, self.at, self.options
        monitor.keeps_steps |= not options.is_free
        if options.is_free or monitor.nit < 0:
            at.record()
        while not context.expired():
            x, f, before, spent = at.x, at.f, self.decrease, monitor.inner_iterations
            solution = self._next(self._goal(f, self.finer)._replace(expected=before))
            decrease = self.decrease = f - at.f
            goes_on = decrease > 0 and solution.evidence is None
            is_due = monitor.nit % _CRAWL == _CRAWL - 1
            crawls = goes_on and is_due and is_unshrunk(decrease, before)
            if (goes_on and options.boosted) or (crawls and options.is_free):
                at.search(at.x - x, decrease)
            elif goes_on and options.is_free and at.majorant.is_curved:
                at.extrapolate(x)
            inner = {} if options.is_free else {"inner": monitor.inner_iterations - spent}
            at.record(solution.possible, **inner)
            if self.is_convex and not options.proximal and monitor.status != "stopped":
                # The bound is f at the contact less a fall, and both may be far larger than it.
                yield LowerBound(solution.bound - ROUNDING * abs(f))
            if not solution.is_convex:
                yield NotConvex(1)
            elif context.horizon.is_passed(at.x, at.f):
                yield context.horizon.recede(at.x, at.f)
            elif crawls and not (options.is_free or options.boosted):
                yield from self._look_ahead(at.x - x)
            elif solution.evidence is not None and monitor.status != "stopped":
                yield from self._settle(f, solution.evidence)
            elif abs(at.f) <= _VANISHED * abs(monitor.first) and monitor.status is None:
                # At an exact fit all pieces tie, and dual weights are slow to prove anything.
                evidence = Evidence(Gap(at.f - context.floor), noise=at.noise())
                if evidence.suffices(context.accuracy(at.f)):
                    yield from self._settle(at.f, evidence)

    def _goal(self, f: float, share: float = 1.0) -> Goal:
        accuracy = self.context.accuracy(f)
        proof = accuracy.wanted if self.is_convex else accuracy.tolerable()
        looseness = _CONVEX_LOOSENESS if self.is_convex else LOOSENESS
        enough = share * accuracy.wanted
        return Goal(enough / 2, enough, proof / 2, looseness)

    def _gap_at(self, share: float, f: float) -> float:
        return self._goal(f, share).gap

    def _next(self, goal: Goal) -> Solution:
        """A step. Once a fixed gap hides all that is left to gain, only a finer one can end it."""
        if self.options.inner_tol is None:
            is_whole = self.is_convex and not self.options.proximal
            follows = partial(self._gap_at, self.finer) if is_whole else None
            return self._step(self.at.majorant, goal._replace(follows=follows))
        gap = self.options.inner_tol * self.context.accuracy(self.at.f).scale
        solution = self._step(self.at.majorant, goal._replace(gap=gap, looseness=0.0))
        if solution.evidence is None or gap <= goal.gap:
            return solution
        return self._step(self.at.majorant, goal._replace(looseness=0.0))

    def _step(self, majorant: Majorant, goal: Goal) -> Solution:
        """Minimise the majorant and move there. The solution has evidence only if f has settled."""
        at, context, accuracy = self.at, self.context, self.context.accuracy(majorant.value)
        solutions: list[tuple[bool, float, Solution]] = []
        for subsolver, workspace in [*zip(self.subsolvers, self.workspaces, strict=True)]:
            if solutions and context.expired():
                break
            if workspace is not self.workspaces[-1] and not all(lacks for lacks, *_ in solutions):
                continue  # Only a proof is wanted, and the last subsolver is the quickest to try.
            self.monitor.announce(subsolver.name, subsolver.suits)
            self.is_interior |= workspace.is_interior
            solution = workspace.minimise(majorant, goal)
            if solution.gives_up:
                del self.subsolvers[0], self.workspaces[0]
                at.move(solution.x)  # A limit may stop the next subsolver before it has a point.
                continue
            if solution.evidence is None:
                if at.move(solution.x) or context.expired():
                    return solution
                # The decrease was lost in the rounding of f.
                solution = workspace.minimise(majorant, goal._replace(enough=math.inf, looseness=0))
            is_short = np.linalg.norm(solution.x - at.x) <= _SHORT * context.length_scale(at.x)
            evidence = solution.evidence or Evidence()
            tolerable = accuracy.tolerable(evidence.noise)
            # The gap at the contact includes the decrease, which may be what keeps it open.
            enough = goal.enough if evidence.gap.size <= tolerable else goal.enough / 2
            at.move(solution.x, margin=0.0 if is_short or self.is_convex else enough)
            decrease = majorant.value - at.f
            if decrease > enough + evidence.noise and not self.is_convex:
                return solution._replace(evidence=None)
            solutions.append((not evidence.suffices(accuracy), evidence.proved_gap, solution))
            is_enough = evidence.converged and not self.options.wants_a_proof
            if evidence.gap.size - decrease <= tolerable or majorant.proximal or is_enough:
                break
        return min(solutions, key=lambda ranked: ranked[:2])[2]

    def _settle(self, f: float, evidence: Evidence) -> Steps:
        """Report that the majorant whose value is f cannot be lowered."""
        at, here = self.at, self.at.majorant
        if here.proximal:
            # A proximal term can hide a slope, so the evidence must be about a majorant without it.
            solution = self._step(replace(here, proximal=0.0), goal := self._goal(here.value))
            y, gain, at.majorant = at.x, here.value - at.f, here
            if solution.evidence is None or goal.gap / 2 < gain <= _PATIENCE * self.decrease:
                return self._go_to(y)
            f, evidence = here.value, solution.evidence
        if self.is_convex and at.f < f:  # The last step may have ended on a steep kink.
            evidence = evidence._replace(noise=max(evidence.noise, at.noise()))
        accuracy = self.context.accuracy(at.f)
        if evidence.suffices(accuracy) or f - at.f <= accuracy.wanted + evidence.noise:
            self._go_to((yield Settled(at.x, at.f, evidence, Model.MAJORANT, f, here, self)))
        return None

    def _look_ahead(self, step: Floats) -> Steps:
        """Steps that do not shrink would take for ever to follow a ray, or a long valley."""
        at, monitor, here = self.at, self.monitor, self.at.majorant
        if monitor.nit >= _PATIENCE:
            at.search(step, self.decrease)
            y, at.majorant = at.x, here
            self._go_to(y)
        elif self.looks.take(monitor.nit):
            yield Heading(at.x, step)

    def _go_to(self, y: Floats | None) -> None:
        """Take up a lower point that a check has found.

        If DCA's own steps are still under way and can get that far, they go on with a finer
        stopping test. Otherwise the run jumps there, and the history marks that as an escape.
        """
        at, before = self.at, self.at.majorant
        if not at.move(y):
            return
        if not self.options.is_free and 0 < before.value - at.f <= _PATIENCE * self.decrease:
            self.finer = min(self.finer, self.decrease / self._goal(before.value).enough) / _FINER
            at.majorant = before
        else:
            self.finer, self.decrease = 1.0, 0.0
            at.record(escape=1)

    def step_from(self, y: Floats) -> Floats | None:
        context, f = self.context, self.at.f
        if context.expired() or (nearest := context.nearest(y)) is None:
            return None
        near, goal = replace(self.at.majorant_at(nearest, ties=0.0), proximal=0.0), self._goal(f)
        if not math.isfinite(near.value):
            return None
        rough = goal._replace(
            gap=max(goal.enough, near.value - f), enough=-math.inf, near=self.at.x
        )
        for workspace in self.workspaces:
            solution = workspace.minimise(near, rough)
            if solution.possible < math.inf or context.expired():
                break
        return solution.x

    def downhill(self) -> Floats:
        return self.workspaces[0].downhill(self.at.majorant)

    def held(self) -> Bools | bool:
        return self.workspaces[0].held()
