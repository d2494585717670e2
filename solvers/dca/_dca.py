"""The DC algorithm: minimise a convex majorant of f that touches it at x, and repeat.

The classical majorant is f1 minus a tangent of f2: Pham Dinh and Le Thi, Acta Math. Vietnam. 22
(1997) 289–355. The line search is adapted from Aragón Artacho and Vuong (2020),
doi:10.1137/18M123339X.
"""

from __future__ import annotations

from dataclasses import dataclass

from nsopt._checks import check_choice, check_positive
from nsopt.dc import BareFunction, Majorant, Majoriser, without_a_loose_split
from nsopt.solvers.bundle import ProximalBundle, first_steps
from nsopt.solvers.core import Budget, Monitor, Problem, Result, Solver, finite_start
from nsopt.solvers.dca._run import Run
from nsopt.solvers.subsolvers import (
    SUBSOLVERS,
    Bundle,
    FromSolver,
    Subsolver,
    gains_by_first_steps,
    specialists,
)

_MOST_ITERATIONS = 100_000  # A subproblem gets as many iterations as a whole run does by default.


@dataclass(frozen=True, kw_only=True)
class DCA:
    """The DC algorithm.

    Parameters
    ----------
    subsolver : str or Solver
        What minimises the majorants. ``"auto"`` chooses by their structure. ``"piecewise"`` needs
        a diagonal quadratic plus a sum of maxima of affine pieces. So do its methods
        ``"coordinate"``, ``"newton"``, ``"active_set"`` and ``"cvxopt"``, each of which hands over
        to a later one where it is slow. ``"composite"`` needs smooth losses plus a separable or
        group penalty, and ``"conic"`` an expression of atoms. Other majorants go to ``"bundle"``,
        which for ``"cvxopt"`` solves its QPs with cvxopt.
    majorant : {"tight", "classical"}
        ``"tight"`` linearises each subtracted term of an expression where it stands.
        ``"classical"`` linearises all of f2, which is all that oracles allow.
    boosted : bool
        Whether to search on along each step. Only a lower f is accepted, so it is safe where the
        step is no direction of descent, as may happen when f1 is nonsmooth.
    proximal : float
        ρ of a term ρ/2 ‖y − x‖² in each majorant.
    """

    subsolver: str | Solver = "auto"
    majorant: str = "tight"
    boosted: bool = False
    proximal: float = 0.0

    def __post_init__(self) -> None:
        if not isinstance(self.subsolver, Solver):
            check_choice("subsolver", self.subsolver, ("auto", *SUBSOLVERS))
        check_choice("majorant", self.majorant, ("tight", "classical"))
        check_positive("proximal", self.proximal, zero=True)

    def solve(self, problem: Problem, monitor: Monitor) -> Result:
        """Minimise from the problem's start, under the monitor's limits."""
        return self._solve(problem, monitor, structured_only=False)

    def _solve(self, problem: Problem, monitor: Monitor, structured_only: bool) -> Result:
        """With `structured_only`, the bundle method gets a problem that no other would accept."""
        if isinstance(problem.function, BareFunction):
            if structured_only:
                return ProximalBundle().solve(problem, monitor)
            raise ValueError(
                "DCA needs a split f1 − f2, and a bare oracle has none. Pass DCFunction(f1, f2) or "
                "an expression, or leave method at its default."
            )
        tight, qp = (
            self.majorant == "tight",
            "cvxopt" if self.subsolver == "cvxopt" else "active_set",
        )
        given = None if isinstance(self.subsolver, str) else self.subsolver
        majoriser = Majoriser(problem.function, tight=tight, proximal=self.proximal)
        first = majoriser.at(problem.start)
        monitor._budget.check()
        chosen = self._specialists(problem, first, monitor._budget, must=not structured_only)
        if structured_only and not chosen:
            problem = problem._with(function=without_a_loose_split(problem.function))
            return ProximalBundle().solve(problem, monitor)
        if not chosen and problem.function.is_convex and not self.proximal:
            return _in_one_step(given or ProximalBundle(qp=qp), problem, first, monitor)
        if structured_only and gains_by_first_steps(problem, first, chosen[0]):
            first = majoriser.at(first_steps(problem, monitor))
            if monitor.nit >= 0 and monitor.expired():
                return monitor.result()
        general: Subsolver = FromSolver(given) if given else Bundle(qp)
        run = Run(
            problem, monitor, majoriser, first, [*chosen, general], self.boosted, structured_only
        )
        del first  # which is as large as a few columns of the data
        return run.to_the_end()

    def _specialists(
        self, problem: Problem, majorant: Majorant, budget: Budget, *, must: bool
    ) -> list[Subsolver]:
        """Of the subsolvers asked for, those that have a use for the majorant's structure."""
        if self.subsolver == "auto":
            return specialists(problem, majorant, budget, must=must)
        asked = SUBSOLVERS[self.subsolver] if isinstance(self.subsolver, str) else Bundle()
        return [] if isinstance(asked, Bundle) or not asked.accepts(problem, majorant) else [asked]


def _in_one_step(solver: Solver, problem: Problem, first: Majorant, monitor: Monitor) -> Result:
    """A convex function is its own majorant, so one subproblem is the whole run."""
    if monitor.record(first.x, finite_start(first.value)):
        return monitor.result()
    inner = monitor._inner(max_iter=_MOST_ITERATIONS)
    try:
        result = solver.solve(problem, inner)
    finally:  # At a limit or on Ctrl-C, the progress so far is the step.
        if inner.nit >= 0:
            monitor.record(inner.x, inner.fun, evaluations=inner.nfev)
    return monitor.result(result.status, result.message, bound=result.bound)


class Auto:
    """``method="auto"``: DCA if its subproblems have structure, else the bundle method."""

    def solve(self, problem: Problem, monitor: Monitor) -> Result:
        result = DCA()._solve(problem, monitor, structured_only=True)
        if result.status != "undecided" or "quasi-newton" in result.subsolver:
            return result
        # The majorants of a deep composition can be too steep for any subsolver to move on.
        if (whole := without_a_loose_split(problem.function)) is problem.function:
            return result
        return ProximalBundle().solve(problem._with(function=whole, start=result.x), monitor)
