"""Descents on f itself, with no regard to its split: BFGS, and the limited-memory bundle method."""

from nsopt.solvers.methods.quasi_newton._conditioning import has_clear_columns, stays_clear
from nsopt.solvers.methods.quasi_newton._inverse_hessian import MOST_DENSE, LimitedMemory
from nsopt.solvers.methods.quasi_newton._kinked import OverKinks
from nsopt.solvers.methods.quasi_newton._limited_bundle import LimitedBundle
from nsopt.solvers.methods.quasi_newton._line_search import (
    Gradient,
    Sample,
    first_step_size,
    gradient_at,
    sample,
    visit,
)
from nsopt.solvers.methods.quasi_newton._polish import polish
from nsopt.solvers.methods.quasi_newton._quasi_newton import quasi_newton
from nsopt.solvers.methods.quasi_newton._units import PUSH, Metric, fitted

__all__ = [
    "MOST_DENSE",
    "PUSH",
    "Gradient",
    "LimitedBundle",
    "LimitedMemory",
    "Metric",
    "OverKinks",
    "Sample",
    "first_step_size",
    "fitted",
    "gradient_at",
    "has_clear_columns",
    "polish",
    "quasi_newton",
    "sample",
    "stays_clear",
    "visit",
]
