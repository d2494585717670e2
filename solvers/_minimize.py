"""minimize: the one entry to every solver."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from nsopt._checks import check_choice, check_count
from nsopt._typing import Floats, Oracle
from nsopt._work import interrupted_by
from nsopt.dc import DCFunction, Expression, form_of
from nsopt.solvers.bundle import ProximalBundle
from nsopt.solvers.core import (
    Monitor,
    OutOfTime,
    Problem,
    Progress,
    Result,
    Solver,
    listed,
    phase_one,
)
from nsopt.solvers.dca import DCA, Auto
from nsopt.solvers.outside import FromFunction
from nsopt.solvers.wrappers import ConvexConcave, Interior, Penalised, Restarted, WithChords

_VISIBLE = 1e-6  # a violation, in the user's units, that only large offsets let pass
_NO_START = (
    "Found no point that meets the linear constraints, and no proof that they conflict. Rescale "
    "them, or pass a feasible x0."
)
_INFEASIBLE_END = (
    "The best point breaks a constraint. Rescale the constraints, or try another method."
)

_METHODS: dict[str, Solver] = {"auto": Auto(), "bundle": ProximalBundle(), "dca": DCA()}


def minimize(
    objective: Expression | DCFunction | Problem | Oracle,
    x0: Any = None,
    *,
    method: str | Solver | Callable[[Problem, Floats], Any] = "auto",
    bounds: Any = None,
    constraints: Any = (),
    tol: float = 1e-8,
    max_iter: int | None = 100_000,
    max_nfev: int | None = None,
    time_limit: float | None = None,
    n_starts: int = 1,
    random_state: Any = None,
    n_jobs: int | None = None,
    callback: Callable[[Progress], object] | None = None,
    verbose: bool = False,
    detailed: bool = False,
) -> Result:
    """Minimise a DC function, or any locally Lipschitz one.

    Parameters
    ----------
    objective : Expression, DCFunction, Problem or callable
        A callable is an oracle ``x -> (value, subgradient)``. It needs `x0`, but no split and no
        convexity.
    x0 : array or dict, optional
        The start: a flat array, or values by variable. It defaults to the Problem's, or to 0, and
        is projected on the bounds and the linear constraints.
    method : {"auto", "bundle", "dca"}, Solver or callable
        ``"auto"`` takes DCA if its subproblems have structure, and else the bundle method. A
        callable is ``(problem, x0) -> x``, and is stopped at the limits through its evaluations.
    bounds, constraints
        As for `Problem`, to whose own they are added. Nonlinear ones go through an exact penalty.
    tol : float
        The accuracy wanted, relative to the objective.
    max_iter, max_nfev : int or None
        Limits on iterations and on evaluations. Either ends a run with ``"max_iter"``.
    time_limit : float, optional
        In seconds. Compiling does not count.
    n_starts : int
        The number of descents. Each after the first starts near the best point so far.
    random_state : int or numpy.random.Generator, optional
        None is a fixed seed, so that runs repeat.
    n_jobs : int, optional
        joblib's workers for the restarts. It does not change the answer.
    callback : callable, optional
        Gets a `Progress` after each iteration. Returning True, or raising StopIteration, stops.
    verbose : bool
        Whether to print the progress to standard error.
    detailed : bool
        Whether the history also keeps the iterates and the solver's inner quantities.

    Returns
    -------
    Result

    Raises
    ------
    KeyboardInterrupt
        On Ctrl-C, with the `Result` so far as its attribute ``result``.

    Examples
    --------
    >>> import nsopt as ns
    >>> x = ns.Variable()
    >>> result = ns.minimize(x**4 - 3 * x**2 - x, [1.0], bounds=[(0, 2)])
    >>> round(result[x], 4)
    1.3008
    """
    monitor = Monitor(  # first, so that the set-up counts against the time limit
        tol=tol,
        max_iter=max_iter,
        max_nfev=max_nfev,
        time_limit=time_limit,
        callback=callback,
        verbose=verbose,
        detailed=detailed,
        random_state=random_state,
    )
    if not (n_jobs is None or (isinstance(n_jobs, Integral) and n_jobs != 0)):
        raise ValueError(f"n_jobs must be None or an integer other than 0, not {n_jobs!r}")
    try:
        with interrupted_by(monitor._budget.check):
            problem = _problem(objective, x0, bounds, constraints)
        solver = _wrapped(as_solver(method), problem)
        if check_count("n_starts", n_starts) > 1:
            solver = Restarted(
                solver, n_starts, n_jobs, method, lambda m: _wrapped(as_solver(m), problem, True)
            )
        return _completed(_solve(solver, problem, monitor), problem, verbose)
    except KeyboardInterrupt as interrupt:
        so_far = monitor.result("stopped", "Stopped by Ctrl-C.") if monitor.nit >= 0 else None
        vars(interrupt)["result"] = so_far and _completed(so_far, problem, verbose)
        raise


def run_under(monitor: Monitor, problem: Problem, solver: Solver) -> Result:
    """One descent, for a caller that brings its own monitor."""
    return _completed(_solve(_wrapped(solver, problem), problem, monitor), problem, False)


def _problem(objective: Any, x0: Any, bounds: Any, constraints: Any) -> Problem:
    if not isinstance(objective, Problem):
        return Problem(objective, x0, bounds, constraints)
    problem = objective if x0 is None else objective.with_start(x0)
    added = listed(bounds, constraints)
    if not added:
        return problem
    everything = [*problem.constraints, *added]
    return Problem(
        problem.objective, problem.x0, problem.bounds, everything, perturb=problem.perturb
    )


def as_solver(method: Any) -> Solver:
    if isinstance(method, type):
        raise TypeError(f"method must be a solver object; write {method.__name__}()")
    if isinstance(method, Solver):
        return method
    if callable(method):
        return FromFunction(method)
    check_choice("method", method, _METHODS)
    return _METHODS[method]


def _wrapped(method: Solver, problem: Problem, is_restart: bool = False) -> Solver:
    """The method, within what it needs for cusps, for nonlinear constraints and for domains."""
    shows_steps = isinstance(method, DCA)
    solver: Solver = WithChords(method, shows_steps)
    if problem._nonlinear is not None:
        solver = Penalised(solver, WithChords(Auto()), shows_steps)
        if isinstance(method, Auto) or method in (DCA(), DCA(subsolver="conic")):
            solver = ConvexConcave(solver, method == DCA(subsolver="conic"), is_restart)
    return Interior(solver, Auto())


def _solve(solver: Solver, problem: Problem, monitor: Monitor) -> Result:
    try:
        start, is_empty = phase_one(problem._polyhedron, problem.start, monitor._budget)
        if start is None:
            _record(problem, problem.start, monitor)
            return (
                monitor.result("infeasible") if is_empty else monitor.result("undecided", _NO_START)
            )
        problem = problem._with(start=start.copy())
        if any(form.awaits_signs for form in problem._forms):
            monitor._budget.check()  # The time may have run out before the signs were settled.
        with interrupted_by(monitor._budget.check):
            result = solver.solve(problem, monitor)
            if (strict := _without_tolerance(problem, result, monitor)) is not None:
                result = solver.solve(strict, monitor)
    except OutOfTime:
        if monitor.nit < 0:
            polyhedron = problem._polyhedron
            _record(problem, np.clip(problem.start, polyhedron.lower, polyhedron.upper), monitor)
        return monitor.result(monitor.status or "time_limit")
    _make_it_defined_as_written(problem, result)
    if result.success and not problem._is_feasible(result.x):
        result.status, result.message = "undecided", _INFEASIBLE_END
    return result


def _without_tolerance(problem: Problem, result: Result, monitor: Monitor) -> Problem | None:
    """The problem to solve again, if the result owes its value to the rows' tolerance.

    That happens where large offsets make a share of a row's terms a long way. A result that
    breaks a row visibly, and owes it nothing, is just moved.
    """
    if not isinstance(result, Result):
        raise TypeError(f"a solver must return monitor.result(...), not {result!r:.60}")
    if not (result.success and len(problem._polyhedron.limit)):
        return None
    strict = problem._polyhedron.strict()
    x = strict.nearest(result.x, monitor._budget)
    if x is None or (x == result.x).all():
        return None
    monitor.nfev, result.nfev = monitor.nfev + 1, result.nfev + 1
    f, is_visible = problem.function(x), problem._polyhedron.violation(result.x) > _VISIBLE
    if math.isnan(f):  # The strict point has been rounded out of a root's domain.
        return None
    wanted = monitor._accuracy(result.fun).wanted
    if abs(f - result.fun) <= wanted and not is_visible:
        return None
    if f - result.fun <= wanted and problem._is_feasible(x):
        result.x, result.fun, result.bound = x, f, min(result.bound, f)
        return None
    monitor._replace_best(x, f)
    return problem._with(start=x, _polyhedron=strict)


def _make_it_defined_as_written(problem: Problem, result: Result) -> None:
    """A solver's f forgives a sign that a row's tolerance has turned, but the user's does not."""
    objective, layout = problem.objective, problem._layout
    if layout and isinstance(objective, Expression) and form_of(objective).awaits_signs:
        x = problem._polyhedron.where_defined(partial(layout.value, objective), result.x)
        if x is not result.x and math.isfinite(f := problem.function(x)):
            result.x, result.fun, result.bound = x, f, min(result.bound, f)


def _record(problem: Problem, x: Floats, monitor: Monitor) -> None:
    f = problem.function(x)
    monitor.record(x, math.inf if math.isnan(f) else f)


def _completed(result: Result, problem: Problem, verbose: bool) -> Result:
    result._layout, result.violation = problem._layout, problem.violation(result.x)
    if verbose:
        summary = f"{result.status} after {result.nit} iterations, f = {result.fun:.10g}"
        print(summary, file=sys.stderr)
    return result
