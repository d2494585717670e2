"""What makes an object a solver, and what makes it a stage of a plan."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from nsopt.solvers.core._context import Context
from nsopt.solvers.core._endings import Steps
from nsopt.solvers.core._monitor import Monitor
from nsopt.solvers.core._problem import Problem
from nsopt.solvers.core._result import Result


@runtime_checkable
class Solver(Protocol):
    """Anything with this one method is a ``method`` for `minimize`, and an estimator's ``solver``.

    A solver object holds only its algorithm's options. It gets a feasible ``problem.start``, and
    a problem whose nonlinear constraints are a part of ``problem.function`` already.
    """

    def solve(self, problem: Problem, monitor: Monitor) -> Result:
        """Record the start and each iteration with the monitor, and return ``monitor.result``."""
        ...


class Stage(Protocol):
    """One part of a run. It holds only options, and chooses no other stage."""

    def run(self, context: Context) -> Steps:
        """Go on from ``context.start``. Return at a limit, or to hand over to the next stage."""
        ...


Descend = Callable[[Context], Result]
"""Plans and runs a whole descent. A reduction is given one for the problems that it derives."""
