"""Convex programs: a compiled active-set method on a QP's dual, cvxopt, and Clarabel."""

from nsopt.solvers.qp._active_set import (
    OUTSIDE,
    Dual,
    most_pivots,
    new_dual,
    pivot,
    pivot_cost,
    restart,
)
from nsopt.solvers.qp._clarabel import (
    VARIANTS,
    Aim,
    Answer,
    Cones,
    ConeSolver,
    iteration_work,
    numbering,
    sparse_projection,
)
from nsopt.solvers.qp._correction import edge_normals, iteratively_corrected
from nsopt.solvers.qp._dense import dual_projection, gram_matrix, solve_dual
from nsopt.solvers.qp._interior_point import solve_with_cvxopt
from nsopt.solvers.qp._least_distance import (
    least_distance_by_lp,
    least_distance_by_nnls,
    least_distance_by_qp,
)

__all__ = [
    "OUTSIDE",
    "VARIANTS",
    "Aim",
    "Answer",
    "ConeSolver",
    "Cones",
    "Dual",
    "dual_projection",
    "edge_normals",
    "gram_matrix",
    "iteration_work",
    "iteratively_corrected",
    "least_distance_by_lp",
    "least_distance_by_nnls",
    "least_distance_by_qp",
    "most_pivots",
    "new_dual",
    "numbering",
    "pivot",
    "pivot_cost",
    "restart",
    "solve_dual",
    "solve_with_cvxopt",
    "sparse_projection",
]
