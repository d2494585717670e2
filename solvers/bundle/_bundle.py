"""The proximal bundle method for DC functions.

Both components are modelled by cutting planes, and each trial step d solves

    minimise  f̂1(x + d) − f̂2(x + d) + ‖d‖² / 2t

by one convex QP for each cut of f2 that it tries. See Joki, Bagirov, Karmitsa and Mäkelä,
J. Glob. Optim. 68 (2017) 501–535.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from nsopt._checks import check_choice, check_count
from nsopt._typing import Floats
from nsopt.dc import compiled_of, has_split, without_a_needless_split
from nsopt.dc.primitives import Smooth
from nsopt.dc.tape import Compiled
from nsopt.solvers.bundle._confirm import MOST_CONJUGATED, confirmed, refit_after, to_the_end
from nsopt.solvers.bundle._descent import Descent, End
from nsopt.solvers.bundle._no_split import NoSplit, limited_steps
from nsopt.solvers.bundle._probes import explore, falls_nearby, seems_convex
from nsopt.solvers.bundle._refute import lower_point
from nsopt.solvers.bundle._state import MOST_CUTS
from nsopt.solvers.certificates import Evidence, convex_result, is_unbounded
from nsopt.solvers.core import Monitor, Problem, Result, finite_start
from nsopt.solvers.local import escape, suits_limited_bundle

NOT_CONVEX = (
    "f{} lies below one of its tangents, so it is not convex or its subgradient is wrong. "
    "nsopt.check tells which."
)
_FIRST_STEPS = 100  # which cost about as much as one cone program
_FULL_STEPS = 200  # with all cuts, on a large oracle: they solve one that has few kinks
_FAINT = 1e-150  # a slope whose square is about to underflow
_TOO_FAINT = "the slopes of f are too small for the bundle method, which squares them"
_FIRST = "its first steps are cheap, and often find a lower valley than DCA"
_NO_SPLIT = "f has no split, or only one whose parts curve far more than it does"
_ON_THE_SPLIT = "it needs only f1 and f2, and is the default if they are small or have no structure"
_ONLY_LOCAL = (
    "Reached a stationary point, which need not be global: f1 is not convex some way off. Give "
    "f as a difference f1 − f2, or try n_starts."
)
_STEPS, _STEPS_PER_KINK = 200, 30  # of a typical run: at least, and for each kink at its end


@dataclass(frozen=True, kw_only=True)
class ProximalBundle:
    """The proximal bundle method. It needs only the oracles of f1 and f2.

    Parameters
    ----------
    qp : {"active_set", "cvxopt"}
        The solver of the subproblems. Each falls back on the other.
    max_cuts : int, optional
        The most cuts of f1, beyond which they are aggregated. By default 2n + 20, but at most
        1000, and at most 200 MB of them.
    escape : bool
        Whether to go on from a critical point: to leave it, or to certify it ``stationary``, or
        for a convex function ``optimal``.
    """

    qp: str = "active_set"
    max_cuts: int | None = None
    escape: bool = True

    def __post_init__(self) -> None:
        check_choice("qp", self.qp, ("active_set", "cvxopt"))
        if self.max_cuts is not None:
            check_count("max_cuts", self.max_cuts, 2)

    def solve(self, problem: Problem, monitor: Monitor) -> Result:
        """Minimise from the problem's start, under the monitor's limits."""
        if not has_split(problem.function):
            monitor._announce("quasi-newton", _NO_SPLIT)
            return NoSplit(problem, monitor, self.qp, self.max_cuts).to_the_end()
        monitor._announce("bundle", _ON_THE_SPLIT)
        if (function := without_a_needless_split(problem.function)) is not problem.function:
            problem = problem._with_function(function, problem.start)
        descent, convex = self._begin(problem, problem.start, monitor), problem.function.is_convex
        if _is_too_faint(descent) and not monitor.expired():
            monitor._announce("quasi-newton", _TOO_FAINT)
            return NoSplit(problem, monitor, self.qp, self.max_cuts).to_the_end()
        early = descent.run(_FULL_STEPS) if suits_limited_bundle(problem) else End.PAUSED
        if suits_limited_bundle(problem) and early is End.PAUSED:
            if (result := limited_steps(problem, monitor)) is not None:
                return result
            descent, early = self._resumed(descent)
        while True:
            descent, end = to_the_end(descent) if early is End.PAUSED else (descent, early)
            early = End.PAUSED
            if end is End.CONVERGED and self.escape and not convex and explore(descent):
                continue
            descent, end, evidence = confirmed(descent, end)
            if end is End.NOT_CONVEX or descent.state.nonconvex:
                return monitor.result("numerical_error", NOT_CONVEX.format(descent.state.nonconvex))
            if end is End.FAR:
                if (result := descent.horizon.look(descent.x, descent.f)) is not None:
                    return result
            elif end is End.LIMIT:
                return monitor.result()
            elif not evidence.suffices(descent.accuracy) and _ends_on_a_ray(descent):
                return monitor.result("unbounded")
            elif convex and self.escape:
                return _convex_result(descent, evidence)
            elif not evidence.suffices(descent.accuracy):
                return monitor.result("undecided", evidence.remedy(descent.accuracy))
            elif not self.escape:
                return monitor.result("critical")
            elif (lower := lower_point(descent, evidence)) is not None:
                descent = self._begin(problem, lower, monitor, escape=1)
            else:
                x, certified = escape(problem, descent.x, descent.f, monitor)
                if certified or monitor.expired():
                    return monitor.result("stationary" if certified else None)
                if (x == descent.x).all():
                    return monitor.result("critical")
                descent = self._begin(problem, x, monitor, escape=1)

    def _resumed(self, descent: Descent) -> tuple[Descent, End]:
        """The descent that follows the limited-memory steps. If those used all the iterations that
        one metric gets, it soon fits another."""
        problem, monitor = descent.problem, descent.monitor
        if monitor.fun < descent.f and not monitor.expired():
            descent = self._begin(problem, monitor.x, monitor)
        end = descent.run(_FULL_STEPS)
        if end is End.PAUSED and monitor.nit > refit_after(problem.size):
            descent = descent.equilibrated()
        return descent, end

    def _begin(self, problem: Problem, x: Floats, monitor: Monitor, **details: Any) -> Descent:
        at = problem.function.evaluate(x)
        details |= {"f1": at.f1, "f2": at.f2} if monitor.detailed else {}
        monitor.record(x, finite_start(at.f), **details)
        return Descent(problem, x, at, monitor, qp=self.qp, max_cuts=self.max_cuts)


def first_steps(problem: Problem, monitor: Monitor) -> Floats:
    """Where a few iterations lead on a nonconvex f. They are long and see several cuts of f2, so
    they pass local minima at which DCA would stop."""
    function, x = problem.function, problem.start
    if function.is_convex or problem._polyhedron.is_large or not has_split(function):
        return x
    monitor._announce("bundle", _FIRST)
    descent = ProximalBundle()._begin(problem, x, monitor)
    descent.run(_FIRST_STEPS)
    return descent.x


def _is_too_faint(descent: Descent) -> bool:
    """Whether f is so small as a whole that the products of its cuts would vanish."""
    if not 0 < abs(descent.f) < _FAINT:
        return False
    return bool(0 < np.abs(descent.bundle.gradients[: descent.state.used]).max() < _FAINT)


def _ends_on_a_ray(descent: Descent) -> bool:
    way = descent.x - descent.problem.start
    return is_unbounded(descent.problem, descent.x, way, descent.monitor)


def _convex_result(descent: Descent, evidence: Evidence) -> Result:
    """An oracle is only said to be convex, so it must pass for that before it proves anything."""
    problem, monitor = descent.problem, descent.monitor
    if compiled_of(problem.function) is not None or seems_convex(descent):
        return convex_result(problem, monitor, descent.f, evidence)
    if not falls_nearby(descent) and escape(problem, descent.x, descent.f, monitor)[1]:
        return monitor.result("stationary", _ONLY_LOCAL)
    if monitor.expired():
        return monitor.result()
    return monitor.result("numerical_error", NOT_CONVEX.format(1))


def run_cost(compiled: Compiled) -> float:
    """A rough count of a run's multiplications, with those of the last check."""
    n, tape = compiled.size, compiled.tape
    nodes = {node for node, _ in compiled.places if node.primitive is not None}
    kinks = sum(node.argument.size - 1 for node in nodes if not isinstance(node.primitive, Smooth))
    step = 2 * (len(tape.source) + len(tape.pool) + len(tape.begin) + n * min(n, MOST_CUTS))
    return (_STEPS + _STEPS_PER_KINK * min(n, kinks)) * step + 2 * min(n, MOST_CONJUGATED) ** 3
