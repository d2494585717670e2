"""Convex constraints as terms of the method of multipliers: once for a convex f, and otherwise for
each of DCA's majorants.

The rounds come to the constraints from outside. So the history follows the least infeasible point,
until one holds to the constraints' tolerance.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from nsopt.dc import TIES, Majorant, graph_of
from nsopt.solvers.core import Context, Heading, LowerBound, Steps
from nsopt.solvers.reductions.constraints._loop import Incumbent, nudged
from nsopt.solvers.subsolvers import LOOSENESS
from nsopt.solvers.subsolvers.multipliers import Multipliers, Terms, objective_of

_FAR = 100.0  # A round is far from the end if its gap is so many times the one wanted.
_MOST_STEPS = 200  # After so many steps of DCA, the majorants are taken to be too loose.


@dataclass(frozen=True)
class ConvexConstraints:
    """Each round, or each step of DCA, is one iteration. The stage hands over if they stall."""

    terms: Terms = field(compare=False, repr=False)

    def run(self, context: Context) -> Steps:
        run = _Run(context, self.terms)
        yield from run.rounds() if context.problem.is_convex else run.steps()
        run.start_afresh_if_unsound()


class _Run(Incumbent):
    def __init__(self, context: Context, terms: Terms) -> None:
        super().__init__(context)
        self.terms, self.method = terms, Multipliers(terms.on(self.problem.polyhedron), context)
        self.room = -self.constraints.excess(context.start)

    def rounds(self) -> Steps:
        method, graph = self.method, graph_of(self.problem.function)
        assert graph is not None
        form, bound = graph.form.expanded, -math.inf
        slope = graph.layout.affine_map(form.affine_part())[0].toarray()[0]
        weights = method.share.weights_of(
            lambda node: form.terms[node].to_dense(node.size)[0], self.terms.outer
        )
        level = self.best.f - method.aim_at(self.context.start, slope, weights, {})
        for value, gap in method.rounds():
            bound = self._proved(level, value, gap, bound)
            self._record(is_far=gap > _FAR * self.context.accuracy(level + value).wanted)
            if not self.best.violation and self.monitor.status != "stopped":
                yield LowerBound(bound)

    def steps(self) -> Steps:
        """Where they come to rest, they begin once more close by, which leaves a tie."""
        context, majoriser = self.context, self.problem.majoriser()
        x, ties, rested_at = context.start, TIES, math.inf
        for _ in range(_MOST_STEPS):
            if (bound := self._step(majorant := majoriser.at(x, ties))) is None:
                if not (self.best.violation or context.expired()):
                    yield Heading(self.best.x, self.method.x - self.best.x)
                return
            self._record(is_far=bound == -math.inf)
            best, accuracy = self.best, context.accuracy(self.best.f)
            x, ties = self.method.x, TIES
            if not abs(majorant.value - bound) <= accuracy.wanted:
                continue
            if best.f < bound - accuracy.wanted:  # A lower point has been seen elsewhere.
                x = best.x
            elif best.f < rested_at - accuracy.tolerable():
                x, ties, rested_at = nudged(context, best.x), 0.0, best.f
            else:
                yield best.settled(majoriser.at(best.x))
                return

    def _step(self, majorant: Majorant) -> float | None:
        """Return a bound on the majorant that the best point attains, or −∞ after a loose step."""
        method, bound = self.method, -math.inf
        if not math.isfinite(majorant.value):
            return None
        first = method.aim_at(majorant.x, *objective_of(method.share, self.terms, majorant))
        for value, gap in method.rounds():
            wanted = self.context.accuracy(majorant.value).wanted
            if max(gap / LOOSENESS, wanted) < abs(first - value):
                return -math.inf
            bound = self._proved(majorant.value - first, value, gap, bound)
            if not self.best.violation and self.best.f <= bound + wanted:
                return bound
        return None

    def _proved(self, level: float, value: float, gap: float, bound: float) -> float:
        """If a round has ended near the minimum, consider its point, and raise the bound."""
        method, wanted = self.method, self.context.accuracy(level + value).wanted
        if gap > wanted or self.breaks(method.x):
            return bound
        least, noise = method.bound(wanted)
        bound = max(bound, level + least - noise)
        # The point with the most exact zeros is preferred, if it is as good as is wanted.
        for y in map(self.context.nearest, method.points()):
            if y is not None:
                self.consider(y)
            if not self.best.violation and self.best.f <= bound + wanted:
                break
        return bound

    def _record(self, is_far: bool) -> None:
        """Far from the end, a limit would find only the start feasible. So the way from there is
        followed for as long as the constraints' chords hold."""
        x, start = self.method.x, self.context.start
        if is_far and (self.room > 0).all() and (y := self.context.nearest(x)) is not None:
            excess = np.maximum(self.constraints.excess(y), 0)
            self.consider(start + (self.room / (self.room + excess)).min() * (y - start))
        self.record(x, 1, max(self.problem.polyhedron.violation(x), math.ulp(0)))
