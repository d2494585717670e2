"""Solvers, and the protocol that they share."""

from nsopt.solvers._monitor import Monitor, Progress
from nsopt.solvers._result import History, Result

__all__ = ["History", "Monitor", "Progress", "Result"]
