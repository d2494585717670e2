"""What minimises DCA's convex majorants.

To add a subsolver, list it in `SUBSOLVERS`.
"""

from nsopt.solvers.subsolvers._general import Bundle, FromSolver
from nsopt.solvers.subsolvers._protocol import LOOSENESS, Goal, Solution, Subsolver, Workspace
from nsopt.solvers.subsolvers._register import SUBSOLVERS
from nsopt.solvers.subsolvers.composite import Composite
from nsopt.solvers.subsolvers.conic import Conic
from nsopt.solvers.subsolvers.multipliers import WithMultipliers
from nsopt.solvers.subsolvers.piecewise import Method, Piecewise

__all__ = [
    "LOOSENESS",
    "SUBSOLVERS",
    "Bundle",
    "Composite",
    "Conic",
    "FromSolver",
    "Goal",
    "Method",
    "Piecewise",
    "Solution",
    "Subsolver",
    "WithMultipliers",
    "Workspace",
]
