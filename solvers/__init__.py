"""Solvers, and the protocol that they share."""

from nsopt.solvers._branch_and_bound import BranchAndBound, Node, Step, Tree
from nsopt.solvers._bundle import ProximalBundle
from nsopt.solvers._dca import DCA
from nsopt.solvers._minimize import minimize
from nsopt.solvers._monitor import Monitor, Progress
from nsopt.solvers._problem import Problem
from nsopt.solvers._protocol import Solver
from nsopt.solvers._result import History, Result

__all__ = [
    "DCA",
    "BranchAndBound",
    "History",
    "Monitor",
    "Node",
    "Problem",
    "Progress",
    "ProximalBundle",
    "Result",
    "Solver",
    "Step",
    "Tree",
    "minimize",
]
