"""What every solver shares: the problem, the monitor, their context, and how a stage ends."""

from nsopt.solvers.core._budget import Budget, OutOfTime
from nsopt.solvers.core._context import Context
from nsopt.solvers.core._endings import (
    Conflict,
    Ending,
    FixedPoint,
    Heading,
    Inheritance,
    Inherited,
    LowerBound,
    Model,
    NotConvex,
    Settled,
    Steps,
    Stuck,
    Subproblems,
)
from nsopt.solvers.core._length import NEAR_ENOUGH, length_for, root_of_tol, sampling_radius
from nsopt.solvers.core._monitor import Monitor, Progress, random_generator
from nsopt.solvers.core._problem import Problem
from nsopt.solvers.core._protocol import Descend, Solver, Stage
from nsopt.solvers.core._result import MESSAGES, History, Result, Status
from nsopt.solvers.core._shard import Shard
from nsopt.solvers.core._sharded import Contact, Sharded, ShardedMajorant, Shards, has_open_shards
from nsopt.solvers.core._tolerances import (
    FEW_VARIABLES,
    MANY_VARIABLES,
    MOST_ITERATIONS,
    Accuracy,
    CannotStart,
    finite_start,
    objective_scale,
)
from nsopt.solvers.core.feasible import (
    Nonlinear,
    Polyhedron,
    highs,
    highs_in_turns,
    linear_program,
    listed,
    phase_one,
)

__all__ = [
    "FEW_VARIABLES",
    "MANY_VARIABLES",
    "MESSAGES",
    "MOST_ITERATIONS",
    "NEAR_ENOUGH",
    "Accuracy",
    "Budget",
    "CannotStart",
    "Conflict",
    "Contact",
    "Context",
    "Descend",
    "Ending",
    "FixedPoint",
    "Heading",
    "History",
    "Inheritance",
    "Inherited",
    "LowerBound",
    "Model",
    "Monitor",
    "Nonlinear",
    "NotConvex",
    "OutOfTime",
    "Polyhedron",
    "Problem",
    "Progress",
    "Result",
    "Settled",
    "Shard",
    "Sharded",
    "ShardedMajorant",
    "Shards",
    "Solver",
    "Stage",
    "Status",
    "Steps",
    "Stuck",
    "Subproblems",
    "finite_start",
    "has_open_shards",
    "highs",
    "highs_in_turns",
    "length_for",
    "linear_program",
    "listed",
    "objective_scale",
    "phase_one",
    "random_generator",
    "root_of_tol",
    "sampling_radius",
]
