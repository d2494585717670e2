"""Nonlinear constraints, by an exact penalty whose weights rise until they hold.

See Lipp and Boyd, Optim. Eng. 17 (2016) 263–287. Each descent minimises f + Σ μ_i (excess_i)₊.
A weight that runs out proves nothing: "infeasible" and "unbounded" need evidence of their own.
"""

from __future__ import annotations

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nsopt._typing import Bools, Floats
from nsopt.dc import BareFunction, DCFunction, Graph, NotFinite, function_of, graph_of, has_split
from nsopt.solvers.certificates import boxes_prove_empty, is_unbounded
from nsopt.solvers.core import Monitor, Problem, Result, Solver, length_scale
from nsopt.solvers.wrappers._constrained import (
    HEAVIEST,
    Incumbent,
    Point,
    balancing_weights,
    nearest,
    shaken,
)
from nsopt.solvers.wrappers._overflow import until_overflow

_GROWTH = 5.0  # of a broken constraint's weight, to the power of the rounds that have not helped
_FASTEST = 4  # that power, at most
_SLOW_ROUNDS = 6  # after each so many it rises anyway, since the first weight may be far off
_MOST_ROUNDS = 25  # in which a weight can rise by some 1e30
_PROGRESS = 0.99  # of the violation: a round that leaves more has not helped
_PATIENCE = 10  # rounds in which the violation does not fall
_DOUBT = 2  # such rounds, after which the constraints are examined by themselves
_MOST_ITERATIONS = 100_000  # of one descent
_ITERATIONS_PER_VARIABLE = 500  # at first, after which a descent is taken to crawl
_LONGER = 3  # times as many for the next
_TOO_HEAVY = 100.0  # times the weight that a constraint needs
_ROUGH = 1e-2, 1e-3, 1e-4  # tolerances at which a conflict's proof is tried again
_CUBE = 10.0  # times the length scale: room to move, where a moderate weight still holds
_BISECTIONS = 60  # which find a boundary to the last digit of the way there
_NOT_FOUND = "Found no point that meets the constraints, and no proof that they conflict. "
_NOISY = "Rounding errors in the constraints are too large here to tell a minimum. Rescale them."
_NO_WEIGHT = "No penalty weight made the constraints hold. Add bounds, or rescale the constraints."


@dataclass(frozen=True)
class Penalised:
    """Runs a solver on penalised problems, and the `prover` on the violation alone.

    The result is the best point: the lowest feasible one, or else the least infeasible.
    """

    solver: Solver
    prover: Solver
    shows_steps: bool = False
    """Whether each of the solver's steps is an iteration. Otherwise each descent is one, and the
    history follows the best point."""

    def solve(self, problem: Problem, monitor: Monitor) -> Result:
        return _Rounds(self, problem, monitor).to_the_end()


class _Cube(NamedTuple):
    """A trust region. Without one, no weight may hold a concave f that outgrows the penalty, as
    −‖x‖² does outside ‖x‖ ≤ 1."""

    center: Floats
    radius: float

    def has_well_inside(self, x: Floats) -> bool:
        return bool(np.abs(x - self.center).max() < self.radius / 2)


class _Rounds:
    def __init__(self, solvers: Penalised, problem: Problem, monitor: Monitor) -> None:
        assert problem._nonlinear is not None
        self.solvers, self.problem, self.monitor = solvers, problem, monitor
        self.constraints, self.x = problem._nonlinear, problem.start
        self.incumbent = Incumbent(problem, monitor)
        self.latest, self.round = self.best, 0
        self.weights = self.first_weights = balancing_weights(problem, self.x, monitor)
        self.sufficient, self.insufficient = 0 * self.weights, 0 * self.weights
        """Weights that were seen to hold, and to fail; or 0."""
        self.iterations = min(_ITERATIONS_PER_VARIABLE * (10 + problem.size), _MOST_ITERATIONS)
        self.stalled, self.examined, self.rebalanced = 0, False, False
        self.cube: _Cube | None = None

    def to_the_end(self) -> Result:
        monitor, problem = self.monitor, self.problem
        while not monitor.expired() and self.round < _MOST_ROUNDS and self.stalled < _PATIENCE:
            penalised = _plus(problem.function, self.constraints.penalty(self.weights))
            from_best = self.x is self.best.x and not self.best.violation
            before = self.latest
            result = self._descend(self.solvers.solver, penalised, cube=self.cube)
            self.latest = self._keep(result)
            ran_off = result.status == "unbounded" or (
                self.latest.violation > 0 and result.fun < -HEAVIEST  # and may overflow next
            )
            if monitor.expired():
                return monitor.result()
            if result.status == "max_iter":
                if not self._lighten():
                    return monitor.result("max_iter")
                continue
            if not (ran_off or self.latest.violation):
                weights = self.weights
                if not (self._leaves_the_cube() or self._goes_on(result, from_best)):
                    return self._conclude(result, weights)
                continue
            helped = not (ran_off or self.latest.violation > _PROGRESS * before.violation > 0)
            self.stalled, origin = 0 if helped else self.stalled + 1, self.x
            self._raise_weights(ran_off)
            if (ran_off or self.stalled >= _DOUBT) and self._constraints_conflict():
                return monitor.result("infeasible")
            if ran_off and not self.best.violation:
                if is_unbounded(problem, self.best.x, result.x - origin, monitor):
                    return monitor.result("unbounded")
                if result.fun < -HEAVIEST:
                    self._advance_to_the_boundary(result.x)
                self.x = self.best.x
                if self.stalled > 1 and not penalised.is_convex:
                    self.cube = _Cube(self.x, _CUBE * length_scale(self.x, problem.start))
        return self._give_up()

    def _descend(
        self,
        solver: Solver,
        function: DCFunction,
        tol: float | None = None,
        cube: _Cube | None = None,
    ) -> Result:
        problem = self.problem._with_function(function, self.x)
        if cube is not None:
            start = self.x if cube.has_well_inside(self.x) else cube.center
            problem = problem._with(start=start, _polyhedron=problem._polyhedron.near(*cube))
        shows = self.solvers.shows_steps and solver is self.solvers.solver
        inner = self.monitor._inner(tol, self.iterations, self.incumbent.show if shows else None)
        result = until_overflow(solver, problem, inner)
        result.nfev -= inner._passed_on
        return result

    def _advance_to_the_boundary(self, far: Floats) -> None:
        """Move the best point towards one that is infeasible, and weigh the constraints there.

        Weights that only grow by rounds would never catch up with an exponential.
        """
        inside, outside = self.best.x, far
        with np.errstate(all="ignore"):
            for _ in range(_BISECTIONS):
                middle = (inside + outside) / 2
                holds = (self.constraints.excess(middle) <= 0).all()
                inside, outside = (middle, outside) if holds else (inside, middle)
            point = self.incumbent.point(inside)
            if point.violation or not -math.inf < point.f < self.best.f or self._in_doubt(inside):
                return
        self.incumbent.best = point
        self.monitor._replace_best(point.x, point.f)
        local = _GROWTH * balancing_weights(self.problem, inside, self.monitor, away=False)
        self.weights = np.maximum(self.weights, local)

    def _leaves_the_cube(self) -> bool:
        """Drop it, if a feasible point lies so far out that it may have held the descent."""
        if self.cube is None or self.cube.has_well_inside(self.latest.x):
            return False
        self.x, self.cube = self.best.x, None
        return True

    def _keep(self, result: Result) -> Point:
        self.round += 1
        is_doubtful = result.status == "unbounded" and self._in_doubt(result.x)
        violation = math.inf if is_doubtful else 0.0
        if not self.solvers.shows_steps:
            return self.incumbent.record(result.x, result.nfev, violation)
        self.monitor.nfev += result.nfev
        return self.incumbent.consider(result.x, violation)

    def _in_doubt(self, x: Floats) -> bool:
        """Whether x may only seem feasible, since it lies so far out."""
        with np.errstate(all="ignore"):
            return bool(self.constraints.in_doubt(x, self.constraints.jitter(x)).any())

    @property
    def best(self) -> Point:
        return self.incumbent.best

    def _goes_on(self, result: Result, from_best: bool) -> bool:
        """After a descent to a feasible point: whether there is reason for another."""
        higher = self.latest.f > self.best.f + self.monitor._accuracy(self.best.f).wanted
        if higher and not from_best:
            # Under a heavier penalty, a descent from the best point stays feasible.
            self.x, self.weights = self.best.x, _GROWTH * self.weights
            return True
        if result.status == "optimal" or self.rebalanced:
            return False
        # Weights from far away can be so heavy here that they hide the objective's slope.
        self.x, self.rebalanced = self.best.x, True
        local = _GROWTH * balancing_weights(self.problem, self.x, self.monitor, away=False)
        too_heavy = self.weights > (1 if result.status == "undecided" else _TOO_HEAVY) * local
        self.sufficient, self.weights = self.weights, np.where(too_heavy, local, self.weights)
        return bool(too_heavy.any())

    def _conclude(self, result: Result, weights: Floats) -> Result:
        """A descent's status, allowing for the rounding errors that its weights magnify."""
        monitor, accuracy = self.monitor, self.monitor._accuracy(self.best.f)
        with np.errstate(all="ignore"):
            errors = self.constraints.rounding_errors(self.best.x)
            noise = float(weights @ errors)
            # The rounding of x can stall a descent too, although it spoils no bound.
            jitter = float(weights @ np.where(errors > 0, self.constraints.jitter(self.best.x), 0))
        if result.success and accuracy.tolerable(max(noise, jitter) / _TOO_HEAVY) < 0:
            return monitor.result("undecided", _NOISY)
        bound = min(result.bound - noise, monitor.fun)
        if result.status == "optimal" and noise > accuracy.wanted:
            return monitor.result("stationary", bound=bound)
        return monitor.result(result.status, result.message, bound=bound)

    def _lighten(self) -> bool:
        """After a long descent: far too heavy a penalty makes it crawl along the boundary."""
        if self.iterations >= _MOST_ITERATIONS:
            return False
        self.x, self.iterations = self.latest.x, min(_LONGER * self.iterations, _MOST_ITERATIONS)
        self.sufficient = self.weights
        self.weights = np.maximum(self.weights / _TOO_HEAVY**2, self.insufficient * _GROWTH)
        return True

    def _raise_weights(self, ran_off: bool) -> None:
        growth = _GROWTH ** min(max(self.stalled, 1 + self.round // _SLOW_ROUNDS), _FASTEST)
        broken = True if ran_off else self.constraints.broken(self.latest.x)
        raised = np.maximum(growth * self.weights, np.sqrt(self.weights * self.sufficient))
        self.insufficient = np.where(broken, self.weights, self.insufficient)
        self.weights = np.where(broken, np.minimum(raised, HEAVIEST), self.weights)
        if ran_off:
            return
        self.x = self.latest.x
        if self.stalled > _DOUBT and not self.constraints.penalty(self.weights).is_convex:
            self.x = shaken(self.problem, self.x, self.monitor)

    def _constraints_conflict(self) -> bool:
        """Look, once, for a feasible point or for a proof that there is none."""
        if self.examined or not self.best.violation:
            return False
        self.examined, convex = True, self.constraints.convex_entries()
        weights = self.first_weights / self.first_weights.min()
        everything = np.ones_like(convex)
        for chosen in [convex, everything] if convex.any() and not convex.all() else [everything]:
            if self._proves_conflict(self.constraints.penalty(weights, chosen), chosen):
                return True
        if self.best.violation and not convex.all():
            self._look_from_zero(self.constraints.penalty(weights))
        if not self.best.violation:
            self.x, self.stalled = self.best.x, 0
            return False
        return boxes_prove_empty(self.problem, self.monitor._budget)

    def _look_from_zero(self, violation: DCFunction) -> None:
        """Seek a feasible point from the default start: far out, a violation may have no slope."""
        origin, self.x = self.x, nearest(self.problem, self.x, -self.x, self.monitor)
        with suppress(NotFinite), np.errstate(all="ignore"):
            if not np.array_equal(self.x, self.problem.start):
                self._keep(self._descend(self.solvers.prover, violation))
        self.x = origin

    def _proves_conflict(self, violation: DCFunction, chosen: Bools) -> bool:
        """Whether the violation of these constraints has a lower bound above 0.

        A rough bound will do, and is easier to have from cuts that lie well apart.
        """
        origin = self.x
        for tol in (None, *_ROUGH):
            result = self._descend(self.solvers.prover, violation, tol)
            self.x = origin
            if not (
                self._keep(result).violation and self.constraints.broken(result.x)[chosen].any()
            ):
                return False
            if result.bound > result.fun / 2 > 0:
                return True
            if not (result.success and violation.is_convex):
                return False
            self.x = shaken(self.problem, result.x, self.monitor)
        self.x = origin
        return False

    def _give_up(self) -> Result:
        monitor = self.monitor
        if monitor.status is None and self._constraints_conflict():
            return monitor.result("infeasible")
        if monitor.expired():
            return monitor.result()
        if not self.best.violation:
            return monitor.result("undecided", _NO_WEIGHT)
        convex = self.constraints.convex_entries().all()
        remedy = "Rescale them." if convex else "They are not convex, so n_starts may find one."
        return monitor.result("undecided", _NOT_FOUND + remedy)


def _plus(function: DCFunction, penalty: DCFunction) -> DCFunction:
    graph, added = graph_of(function), graph_of(penalty)
    if graph is not None and added is not None:
        return function_of(Graph(graph.form + added.form, added.layout, box=graph.box))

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
