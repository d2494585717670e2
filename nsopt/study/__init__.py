"""Comparisons of solvers, profiles, plots, and scale-out on Dask.

Plots need the extra ``plot``, and clusters the extra ``cluster``. Neither is needed to import this.
"""

from nsopt.study._cluster import cluster
from nsopt.study._compare import compare
from nsopt.study._plot_boundary import plot_boundary
from nsopt.study._plot_profiles import plot_data_profile, plot_performance_profile
from nsopt.study._plot_ranking import plot_gap, plot_roc
from nsopt.study._plot_runs import plot_convergence, plot_path
from nsopt.study._profiles import Profile, data_profile, performance_profile
from nsopt.study._report import write_report
from nsopt.study._run import Run
from nsopt.study._shards import ShardedFunction
from nsopt.study._study import Study

__all__ = [
    "Profile",
    "Run",
    "ShardedFunction",
    "Study",
    "cluster",
    "compare",
    "data_profile",
    "performance_profile",
    "plot_boundary",
    "plot_convergence",
    "plot_data_profile",
    "plot_gap",
    "plot_path",
    "plot_performance_profile",
    "plot_roc",
    "write_report",
]
