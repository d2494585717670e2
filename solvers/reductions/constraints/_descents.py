"""Rounds that are whole descents on the penalised function, by any method.

The first weights balance the slopes of f and of the constraints. Too light a weight lets a descent
leave the feasible set, or run off. Too heavy a one makes it crawl along the boundary, and hides the
objective's slope. So the weights move both ways, between those that have failed and held.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from nsopt._typing import Bools, Floats
from nsopt.dc import BareFunction, DCFunction, Graph, NotFinite, function_of, graph_of, has_split
from nsopt.solvers.certificates import boxes_prove_empty, rounding_errors
from nsopt.solvers.core import (
    MOST_ITERATIONS,
    Conflict,
    Context,
    Descend,
    Heading,
    Inherited,
    Result,
    Steps,
    Stuck,
    has_open_shards,
)
from nsopt.solvers.reductions.constraints._loop import Point, Round, Rounds, Taking, moved
from nsopt.solvers.reductions.constraints._weights import HEAVIEST, balancing_weights
from nsopt.solvers.verify import is_near_a_pole

# A broken constraint's weight grows by this factor for each round that has not helped.
_GROWTH = 5.0
_FASTEST = 4  # At most so many of those rounds count.
_SLOW_ROUNDS = 6  # Each so many rounds count as one too, since the first weight may be far off.
_MOST_ROUNDS = 25  # In so many rounds a weight can rise by some 1e30.
_PROGRESS = 0.99  # A round has not helped if it leaves more than this share of the violation.
_PATIENCE = 10  # So many rounds in a row may not help.
_DOUBT = 2  # After so many of them, the constraints are examined by themselves.
_ITERATIONS_PER_VARIABLE = 500  # A descent that takes more iterations is taken to crawl.
_LONGER = 3  # The next one then gets so many times as many.
_TOO_HEAVY = 100.0  # A weight is too heavy from so many times what its constraint needs.
_STALL = 1e3  # Without a proof, a descent may stall on the boundary at so many times f's error.
_ROUGH = 1e-2, 1e-3, 1e-4  # The proof of a conflict is tried again at these tolerances.
_CUBE = 10.0  # A trust region of so many length scales has room, and a moderate weight holds in it.
_BISECTIONS = 60  # So many find a boundary to the last digit of the way there.
_NOT_FOUND = "Found no point that meets the constraints, and no proof that they conflict. "
_NOISY = "Rounding errors in the constraints are too large here to tell a minimum. Rescale them."
_NO_WEIGHT = "No penalty weight made the constraints hold. Add bounds, or rescale the constraints."


@dataclass(frozen=True)
class PenalisedDescents:
    """Runs `descend` on the penalised functions, and `examine` on the violation alone."""

    descend: Descend
    examine: Descend
    shows_steps: bool = False
    """Whether each step of a descent is an iteration. Otherwise each descent is one, and the
    history follows the best point."""

    def run(self, context: Context) -> Steps:
        return _Rounds(self, context).steps()


class _Rounds(Rounds):
    uphill = _GROWTH
    result: Result
    """That of the latest descent."""

    def __init__(self, options: PenalisedDescents, context: Context) -> None:
        super().__init__(context)
        self.weights = self.first_weights = balancing_weights(context, self.x)
        self.sufficient, self.insufficient = 0 * self.weights, 0 * self.weights
        """Weights that were seen to hold, and to fail; or 0."""
        self.iterations = min(_ITERATIONS_PER_VARIABLE * (10 + len(self.x)), MOST_ITERATIONS)
        self.options, self.count, self.stalled = options, 0, 0
        self.is_examined = self.is_rebalanced = False
        self.cube: tuple[Floats, float] | None = None
        """The centre and the radius of a trust region. Without one, no weight may hold a concave f
        that outgrows the penalty, as −‖x‖² does outside ‖x‖ ≤ 1."""

    def take(self) -> Taking:
        while self.count < _MOST_ROUNDS and self.stalled < _PATIENCE:
            self.function = penalised(self.problem.function, self.constraints.penalty(self.weights))
            result, end = self._descend(self.options.descend, self.function, cube=self.cube)
            self.result = result
            if result.status != "max_iter" or self.context.expired():
                is_endless = result.fun < -HEAVIEST or is_near_a_pole(self.problem, end.x)
                overflows = end.violation > 0 and is_endless
                return Round(end, ran_off=result.status == "unbounded" or overflows)
            if self.iterations >= MOST_ITERATIONS:
                yield Inherited(result, is_global=False)
            self.latest, self.x, self.sufficient = end, end.x, self.weights
            self.iterations = min(_LONGER * self.iterations, MOST_ITERATIONS)
            self.weights = np.maximum(self.weights / _TOO_HEAVY**2, self.insufficient * _GROWTH)
        return None

    def press(self, ran_off: bool) -> Steps:
        helped = not (ran_off or self.latest.violation > _PROGRESS * self.before.violation > 0)
        self.stalled, origin = 0 if helped else self.stalled + 1, self.x
        growth = _GROWTH ** min(max(self.stalled, 1 + self.count // _SLOW_ROUNDS), _FASTEST)
        broken = True if ran_off else self.constraints.broken(self.latest.x)
        raised = np.maximum(growth * self.weights, np.sqrt(self.weights * self.sufficient))
        self.insufficient = np.where(broken, self.weights, self.insufficient)
        self.weights = np.where(broken, np.minimum(raised, HEAVIEST), self.weights)
        if not ran_off and self.is_on_a_summit(self.latest.x, origin):
            self.latest = self.point(origin)
        elif not ran_off:
            is_stuck = self.stalled > _DOUBT and not self.constraints.convex_entries().all()
            self.x = self.shaken(self.latest.x) if is_stuck else self.latest.x
        if (ran_off or self.stalled >= _DOUBT) and self._constraints_conflict():
            yield Conflict()
        if ran_off and not self.best.violation:
            yield Heading(self.best.x, self.result.x - origin)
            if self.result.fun < -HEAVIEST:
                self._advance_to_the_boundary(self.result.x)
            self.x = self.best.x
            if self.stalled > 1 and not self.function.is_convex:
                self.cube = self.x, _CUBE * self.context.length_scale(self.x)

    def settle(self) -> Steps:
        result, weights, self.x = self.result, self.weights, self.best.x
        if self.cube is not None and not _is_well_inside(self.latest.x, *self.cube):
            self.cube = None  # It may be what has held the descent.
            return
        if not (result.is_final or self.is_rebalanced):
            # Weights from far away can be so heavy here that they hide the objective's slope.
            local = _GROWTH * balancing_weights(self.context, self.x, away=False)
            too_heavy = weights > (1 if result.status == "undecided" else _TOO_HEAVY) * local
            self.sufficient, self.weights = weights, np.where(too_heavy, local, weights)
            self.is_rebalanced = True
            if too_heavy.any():
                return
        # The weights magnify the rounding of the constraints. That of x can stall a descent too,
        # although it spoils no bound.
        errors = self.constraints.rounding_errors(self.x)
        noise = float(weights @ errors)
        jitter = float(weights @ np.where(errors > 0, self.constraints.jitter(self.x), 0))
        error = max(noise, jitter) / _TOO_HEAVY
        if self.problem.is_convex and result.bound == -math.inf:
            error = max(error, _STALL * rounding_errors(self.function, result.x)[0])
        if result.success and self.context.accuracy(self.best.f).tolerable(error) < 0:
            yield Stuck(_NOISY)
        yield Inherited(result, self.cube is None, noise)

    def give_up(self) -> Steps:
        if self._constraints_conflict():
            yield Conflict()
        is_convex = self.constraints.convex_entries().all()
        remedy = "Rescale them." if is_convex else "They are not convex, so n_starts may find one."
        yield Stuck(_NOT_FOUND + remedy if self.best.violation else _NO_WEIGHT)

    def _descend(
        self,
        descend: Descend,
        function: DCFunction,
        tol: float | None = None,
        cube: tuple[Floats, float] | None = None,
    ) -> tuple[Result, Point]:
        shows = self.options.shows_steps and descend is self.options.descend
        x = self.x if cube is None or _is_well_inside(self.x, *cube) else cube[0]
        inner = self.context.inner(function, x, tol, self.iterations, self._show if shows else None)
        if cube is not None:
            polyhedron = self.problem.polyhedron.near(*cube)
            inner = Context(inner.problem.replace(polyhedron=polyhedron), inner.monitor)
        result, self.count = descend(inner), self.count + 1
        violation = math.inf if result.status == "unbounded" and self._in_doubt(result.x) else 0.0
        if not self.options.shows_steps:
            return result, self.record(result.x, result.nfev, violation)
        self.monitor.nfev += result.nfev - inner.monitor.passed_on
        return result, self.consider(result.x, violation)

    def _show(self, x: Floats, evaluations: int, details: Mapping[str, Any]) -> bool:
        """Make an iteration of a step within a descent, feasible or not."""
        (violation, f, _), monitor = self.point(x), self.monitor
        f = math.inf if math.isnan(f) else f
        try:
            return monitor.record(x, f, evaluations=evaluations, violation=violation, **details)
        finally:
            monitor.replace_best(self.best.x, self.best.f)

    def _in_doubt(self, x: Floats) -> bool:
        """Whether x may only seem feasible, since it lies so far out."""
        return bool(self.constraints.in_doubt(x, self.constraints.jitter(x)).any())

    def _advance_to_the_boundary(self, far: Floats) -> None:
        """Move the best point towards one that is infeasible, and weigh the constraints there.

        Weights that only grow by rounds would never catch up with an exponential.
        """
        inside, outside = self.best.x, far
        for _ in range(_BISECTIONS):
            middle = (inside + outside) / 2
            holds = (self.constraints.excess(middle) <= 0).all()
            inside, outside = (middle, outside) if holds else (inside, middle)
        point = self.point(inside)
        if not point.violation and -math.inf < point.f < self.best.f and not self._in_doubt(inside):
            self.consider(inside)
            local = _GROWTH * balancing_weights(self.context, inside, away=False)
            self.weights = np.maximum(self.weights, local)

    def _constraints_conflict(self) -> bool:
        """Look, once, for a feasible point or for a proof that there is none."""
        if self.is_examined or not self.best.violation:
            return False
        self.is_examined, convex, origin = True, self.constraints.convex_entries(), self.x
        weights, everything = self.first_weights / self.first_weights.min(), np.ones_like(convex)
        for chosen in [convex, everything] if convex.any() and not convex.all() else [everything]:
            if self._proves_conflict(self.constraints.penalty(weights, chosen), chosen):
                return True
            self.x = origin
        if self.best.violation and not convex.all():
            # Far out, a violation may have no slope. So the default start gets a try as well.
            self.x = moved(self.context, origin, -origin)
            with suppress(NotFinite):
                if not np.array_equal(self.x, self.context.start):
                    self._descend(self.options.examine, self.constraints.penalty(weights))
        if not self.best.violation:
            self.x, self.stalled = self.best.x, 0
            return False
        self.x = origin
        return boxes_prove_empty(self.problem, self.monitor.budget)

    def _proves_conflict(self, violation: DCFunction, chosen: Bools) -> bool:
        """Whether the violation of these constraints has a lower bound above 0.

        A rough bound will do, and is easier to have from cuts that lie well apart.
        """
        for tol in (None, *_ROUGH):
            result, end = self._descend(self.options.examine, violation, tol)
            if not (end.violation and self.constraints.broken(end.x)[chosen].any()):
                return False
            if result.bound > result.fun / 2 > 0:
                return True
            if not (result.success and violation.is_convex):
                return False
            self.x = self.shaken(end.x)
        return False


def _is_well_inside(x: Floats, center: Floats, radius: float) -> bool:
    return bool(np.abs(x - center).max() < radius / 2)


def penalised(function: DCFunction, penalty: DCFunction) -> DCFunction:
    """The sum, which is an expression if f is one, and has a split if both have."""
    graph, added = graph_of(function), graph_of(penalty)
    if graph is not None and added is not None:
        return function_of(Graph(graph.form + added.form, added.layout, box=graph.box))
    if has_open_shards(function) and added is not None and has_split(penalty):
        return function.with_common(penalised(function.common.function, penalty))

    def whole(x: Floats) -> tuple[float, Floats]:
        a, b = function.evaluate(x), penalty.evaluate(x)
        return a.f + b.f, (a.g1 - a.g2) + (b.g1 - b.g2)

    if not (has_split(function) and has_split(penalty)):
        return BareFunction(whole)

    def f1(x: Floats) -> tuple[float, Floats]:
        (a, g), (b, h) = function.f1(x), penalty.f1(x)
        return a + b, g + h

    def f2(x: Floats) -> tuple[float, Floats]:
        (a, g), (b, h) = function.f2(x), penalty.f2(x)
        return a + b, g + h

    return DCFunction(f1, None if function.is_convex and penalty.is_convex else f2)
