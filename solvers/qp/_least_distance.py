"""The shortest w with D w ≥ 1, for a small dense D: least-distance programming.

Its dual seeks the point of least norm in the convex hull of the rows, Dᵀλ with λ ≥ 0 and Σ λ = 1.
Each method returns a multiple of λ, and w. Neither is verified, and where the hull contains 0
there is no w: the caller checks them, and has a certificate in either case.

Lawson and Hanson, "Solving Least Squares Problems".
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import lstsq

from nsopt._typing import Floats

if TYPE_CHECKING:
    from nsopt.solvers.core import Budget

# The default tolerances of cvxopt cannot tell a thin margin from none.
_CVXOPT = {"show_progress": False, "abstol": 1e-12, "reltol": 1e-10, "feastol": 1e-10}
_NNLS_STEPS = 30  # Each row gets so many steps, since tied rows exceed SciPy's default of 3.
_ACTIVE = 1e-3  # A multiplier below this share of its slack is on its way to 0.


def least_distance_by_nnls(D: Floats, budget: Budget) -> tuple[Floats, Floats]:
    """Lawson and Hanson's active-set method. At most d + 1 multipliers are above 0.

    One call cannot be interrupted, so solve a D of many rows on a growing working set of them.
    """
    size = np.abs(D).max() or 1.0
    multipliers = _convex_combination(D / size, np.zeros(D.shape[1]), budget)
    active = D[multipliers > 0]
    w = lstsq(active, np.ones(len(active)), lapack_driver="gelsy", check_finite=False)[0]
    return multipliers, w


def least_distance_by_qp(D: Floats, budget: Budget) -> tuple[Floats, Floats]:
    """cvxopt on min ‖Dᵀλ‖² over the simplex, then an exact finish on the rows that it uses."""
    import cvxopt.solvers

    count, gram = len(D), D @ D.T
    data = gram / (gram.max() or 1), np.zeros(count), -np.eye(count), np.zeros(count)
    P, q, G, h, A, b = map(cvxopt.matrix, (*data, np.ones((1, count)), np.ones(1)))
    kkt = _timed_kkt_solver(budget, G, A, P)
    answer = cvxopt.solvers.qp(P, q, G, h, A, b, kktsolver=kkt, options=_CVXOPT)
    multipliers = np.ravel(answer["x"]).copy()
    used = multipliers > _ACTIVE * np.ravel(answer["z"])
    multipliers[~used] = 0
    multipliers[used], w = least_distance_by_nnls(D[used], budget)
    return multipliers, w


def least_distance_by_lp(D: Floats, budget: Budget) -> tuple[Floats, Floats]:
    """The w of least ‖w‖∞: cvxopt on max t subject to D w ≥ t and ‖w‖∞ ≤ 1.

    The multipliers are thinned to a vertex.
    """
    import cvxopt.solvers

    count, size = D.shape
    box = np.eye(size, size + 1)
    G = cvxopt.matrix(np.vstack([np.column_stack([-D, np.ones(count)]), box, -box]))
    h = cvxopt.matrix(np.concatenate([np.zeros(count), np.ones(2 * size)]))
    c = cvxopt.matrix(np.append(np.zeros(size), -1.0))
    kkt = _timed_kkt_solver(budget, G, cvxopt.spmatrix([], [], [], (0, size + 1)))
    answer = cvxopt.solvers.lp(c, G, h, kktsolver=kkt, options=_CVXOPT)
    if answer["x"] is None or answer["z"] is None:
        raise ArithmeticError("cvxopt returned no point")
    dual, w = np.ravel(answer["z"])[:count], np.ravel(answer["x"])[:size]
    margin = (D @ w).min()
    multipliers = _convex_combination(D, dual @ D / dual.sum(), budget)
    return multipliers, w / margin if margin > 0 else 0 * w


def _convex_combination(D: Floats, target: Floats, budget: Budget) -> Floats:
    """Few multipliers λ ≥ 0 that come nearest to Dᵀλ = target and Σ λ = 1."""
    from scipy.optimize import nnls

    budget.check()
    system = np.vstack([D.T, np.ones(len(D))])
    return np.asarray(nnls(system, np.append(target, 1.0), maxiter=_NNLS_STEPS * len(D))[0])


def _timed_kkt_solver(budget: Budget, G: Any, A: Any, *hessian: Any) -> Callable[[Any], Any]:
    """cvxopt's own factorisation, which looks at the clock in each iteration."""
    import cvxopt.misc

    factor = cvxopt.misc.kkt_chol2(G, {"l": G.size[0], "q": [], "s": []}, A)

    def solver(scaling: Any) -> Any:
        budget.check()
        return factor(scaling, *hessian)

    return solver
