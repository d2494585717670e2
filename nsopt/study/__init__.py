"""Comparisons of solvers, profiles, plots, and scale-out on Dask.

Plots need the extra ``plot``, and clusters the extra ``cluster``. Neither is needed to import this.
"""

from nsopt.study._cluster import cluster
from nsopt.study._plot_boundary import plot_boundary
from nsopt.study._plot_ranking import plot_gap, plot_roc

__all__ = ["cluster", "plot_boundary", "plot_gap", "plot_roc"]
