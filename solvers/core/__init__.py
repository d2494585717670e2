"""What every solver shares: the problem, the result, the monitor, the budget and the tolerances."""

from nsopt.solvers.core._budget import Budget, OutOfTime
from nsopt.solvers.core._constraints import listed
from nsopt.solvers.core._highs import highs, linear_program
from nsopt.solvers.core._monitor import Monitor, Progress, random_generator
from nsopt.solvers.core._nonlinear import Nonlinear
from nsopt.solvers.core._phase_one import phase_one
from nsopt.solvers.core._polyhedron import Polyhedron
from nsopt.solvers.core._problem import (
    Problem,
    constraint_values,
    linear_constraints,
    with_variables_of,
)
from nsopt.solvers.core._protocol import Solver
from nsopt.solvers.core._result import History, Result, Status
from nsopt.solvers.core._tolerances import (
    Accuracy,
    CannotStart,
    finite_start,
    length_scale,
    objective_scale,
)

__all__ = [
    "Accuracy",
    "Budget",
    "CannotStart",
    "History",
    "Monitor",
    "Nonlinear",
    "OutOfTime",
    "Polyhedron",
    "Problem",
    "Progress",
    "Result",
    "Solver",
    "Status",
    "constraint_values",
    "finite_start",
    "highs",
    "length_scale",
    "linear_constraints",
    "linear_program",
    "listed",
    "objective_scale",
    "phase_one",
    "random_generator",
    "with_variables_of",
]
