"""Descents on f itself, with no regard to its split: BFGS, and the limited-memory bundle method."""

from nsopt.solvers.methods.quasi_newton._inverse_hessian import MOST_DENSE, LimitedMemory
from nsopt.solvers.methods.quasi_newton._limited_bundle import LimitedBundle
from nsopt.solvers.methods.quasi_newton._line_search import Sample, sample, visit
from nsopt.solvers.methods.quasi_newton._polish import polish
from nsopt.solvers.methods.quasi_newton._quasi_newton import quasi_newton

__all__ = [
    "MOST_DENSE",
    "LimitedBundle",
    "LimitedMemory",
    "Sample",
    "polish",
    "quasi_newton",
    "sample",
    "visit",
]
