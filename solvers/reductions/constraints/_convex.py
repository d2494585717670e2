"""Convex constraints as terms of the method of multipliers: once for a convex f, and otherwise for
each of DCA's majorants.

The rounds come to the constraints from outside. So the history follows the least infeasible point,
until one holds to the constraints' tolerance.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np

from nsopt._typing import Floats
from nsopt.dc import TIES, Majorant, graph_of
from nsopt.solvers.core import Context, Heading, LowerBound, Steps
from nsopt.solvers.reductions.constraints._loop import Incumbent, nudged
from nsopt.solvers.subsolvers import LOOSENESS
from nsopt.solvers.subsolvers.multipliers import Multipliers, Terms, objective_of

_FAR = 100.0  # A round is far from the end if its gap is so many times the one wanted.
_TRIES = 2  # The point with exact zeros gets so many rounds to be good enough, before x may serve.
_MOST_STEPS = 200  # After so many steps of DCA, the majorants are taken to be too loose.


@dataclass(frozen=True)
class ConvexConstraints:
    """Each round, or each step of DCA, is one iteration. The stage hands over if they stall."""

    terms: Terms = field(compare=False, repr=False)
    most_work: float = math.inf
    """It also hands over once Newton's systems have taken so many multiplications."""

    def run(self, context: Context) -> Steps:
        run = _Run(context, self.terms, self.most_work)
        yield from run.rounds() if context.problem.is_convex else run.steps()
        run.start_afresh_if_unsound()


class _Run(Incumbent):
    def __init__(self, context: Context, terms: Terms, most_work: float) -> None:
        super().__init__(context)
        self.terms = terms
        self.method = Multipliers(terms.on(self.problem.polyhedron), context, None, most_work)
        self.room = -self.constraints.excess(context.start)
        self.has_room, self.tries = bool((self.room > 0).all()), 0

    def rounds(self) -> Steps:
        method, graph = self.method, graph_of(self.problem.function)
        assert graph is not None
        form, bound = graph.form.expanded, -math.inf
        rows, offset = graph.layout.affine_map(form.affine_part())
        slope = rows.toarray()[0]
        weights = method.share.weights_of(
            lambda node: form.terms[node].to_dense(node.size)[0], self.terms.outer
        )
        method.aim_at(self.context.start, slope, weights, {})
        # f(start) less the terms would be the same, but with the rounding error of f(start).
        level = float(offset[0] + slope @ self.context.start)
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
        if gap > wanted:
            return bound
        # A point that just breaks the constraints is pulled in, unless that would cost its zeros.
        may_pull = self.has_room and not self.context.start[method.share.held() == 0].any()
        if not may_pull and self.breaks(method.x):
            return bound
        least, noise = method.bound(wanted)
        bound, self.tries = max(bound, level + least - noise), self.tries + 1
        for y in (method.snapped(), *[method.x] * (self.tries > _TRIES)):
            is_wanted = self.best.violation or self.best.f > bound + wanted
            if is_wanted and (near := self.context.nearest(y)) is not None:
                self.consider(self._inside(near) if may_pull and self.breaks(near) else near)
        return bound

    def _inside(self, y: Floats) -> Floats:
        """The way from the start to y, for as long as the constraints' chords hold."""
        start, excess = self.context.start, np.maximum(self.constraints.excess(y), 0)
        return np.asarray(start + (self.room / (self.room + excess)).min() * (y - start))

    def _record(self, is_far: bool) -> None:
        """Far from the end, a limit would otherwise find only the start feasible."""
        x = self.method.x
        if is_far and self.has_room and (y := self.context.nearest(x)) is not None:
            self.consider(self._inside(y))
        self.record(x, 1, max(self.problem.polyhedron.violation(x), math.ulp(0)))
