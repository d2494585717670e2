"""The QP of `_active_set`, solved by cvxopt's interior-point method on its normal equations."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg
import scipy.sparse

from nsopt._typing import Floats, Ints

# Each is tried in turn, since cvxopt can diverge when it is asked for more than rounding allows.
_ACCURACIES = (1e-11, 1e-9, 1e-6)
_SMALL = 20_000  # Up to so many entries, a dense product beats a sparse one's overhead.
# A factorisation cannot be interrupted, so it may take only so many multiplications.
_MOST_WORK = 1e10
_MOST_ITERATIONS = 60  # A run that converges takes about a third of so many iterations.
_RIDGE = 1e-15  # This share of the diagonal is added, to keep it positive through rounding.


class _Expired(Exception):
    pass


def solve_with_cvxopt(
    rows: Floats,
    value: Floats,
    weight: Floats,
    block: Ints,
    expired: Callable[[], bool] = lambda: False,
) -> tuple[Floats, Floats] | None:
    """The optimal weights, and the change of d that goes with them; or None if cvxopt fails.

    The arguments are as in `Dual`, with the pieces' vectors in place of their Gram matrix.
    """
    if rows.size * min(rows.shape) > _MOST_WORK:
        return None
    basis = None
    if rows.shape[1] > len(rows):  # The change of d lies in the span of the rows.
        basis, triangle = scipy.linalg.qr(rows.T, mode="economic", check_finite=False)
        rows = triangle.T
    program = _Program(rows, value, weight, block, expired)
    for accuracy in _ACCURACIES:
        try:
            with np.errstate(all="ignore"):
                solution = program.solve(accuracy)
        except (ArithmeticError, ValueError):  # A factorisation has failed.
            continue
        except _Expired:
            break
        if solution is not None:
            return solution[0], solution[1] if basis is None else basis @ solution[1]
    return None


class _Program:
    """minimise ½‖e‖² − (Σ α_p a_p)·e + Σ C_b t_b  subject to  value_p + a_p·e ≤ t_b.

    A block of infinite weight has t_b = 0. Everything is scaled to the order of 1.
    """

    def __init__(
        self, rows: Floats, value: Floats, weight: Floats, block: Ints, expired: Callable[[], bool]
    ) -> None:
        self.weight, self.expired = weight, expired
        total = np.bincount(block, weight)
        soft = np.isfinite(total)
        level = np.full(len(total), -np.inf)
        np.maximum.at(level, block, np.where(soft[block] | np.isinf(weight), value, -np.inf))
        self.kept = np.flatnonzero(np.isfinite(weight))
        self.filled = int(np.searchsorted(self.kept, len(rows)))  # The rest are zero pieces.
        rows = rows if self.filled == len(rows) else rows[self.kept[: self.filled]]
        block, weight = block[self.kept], weight[self.kept]
        slack = level[block] - value[self.kept]

        longest = float(np.einsum("ij,ij->i", rows, rows).max(initial=0)) or 1.0
        self.unit = float(np.abs(slack[(weight > 0) | (slack < 0)]).max(initial=0)) or 1.0
        self.typical_weight = float(total[soft].mean()) if soft.any() else self.unit / longest
        self.rows = rows * np.sqrt(self.typical_weight / self.unit)
        self.slack, self.width = slack / self.unit, rows.shape[1]
        within = np.flatnonzero(soft[block])
        self.blocks = scipy.sparse.csr_array(
            (np.ones(len(within)), (soft.cumsum()[block[within]] - 1, within)),
            shape=(soft.sum(), len(block)),
        )
        self.spread = self.blocks.T.tocsr()
        if soft.sum() * len(block) <= _SMALL:
            self.blocks, self.spread = self.blocks.toarray(), self.spread.toarray()
        self.cost = np.r_[-weight[: self.filled] @ self.rows, total[soft]] / self.typical_weight

    def solve(self, accuracy: float) -> tuple[Floats, Floats] | None:
        from cvxopt import matrix, solvers

        options = {"abstol": accuracy, "reltol": accuracy, "feastol": accuracy}
        options["maxiters"] = _MOST_ITERATIONS
        answer = solvers.coneqp(
            self._times_hessian,
            matrix(self.cost),
            self._times_constraints,
            matrix(self.slack),
            kktsolver=self._factorise,
            options={**options, "show_progress": False, "refinement": 1},
        )
        if answer["status"] != "optimal":
            return None
        weight = self.weight.copy()
        weight[self.kept] = _view(answer["z"]) * self.typical_weight
        return weight, _view(answer["x"])[: self.width] * np.sqrt(self.typical_weight * self.unit)

    def _forward(self, x: Floats) -> Any:
        result = -(self.spread @ x[self.width :])
        result[: self.filled] += self.rows @ x[: self.width]
        return result

    def _backward(self, z: Floats) -> Any:
        return np.concatenate([z[: self.filled] @ self.rows, -(self.blocks @ z)])

    def _times_hessian(self, x: Any, y: Any, alpha: float = 1.0, beta: float = 0.0) -> None:
        _view(y)[:] *= beta
        _view(y)[: self.width] += alpha * _view(x)[: self.width]

    def _times_constraints(
        self, x: Any, y: Any, alpha: float = 1.0, beta: float = 0.0, trans: str = "N"
    ) -> None:
        product = (self._forward if trans == "N" else self._backward)(_view(x))
        _view(y)[:] = alpha * product + beta * _view(y)

    def _factorise(self, scaling: Any) -> Callable[[Any, Any, Any], None]:
        """Eliminate the t_b. What is left is each block's weighted covariance of its pieces."""
        if self.expired():
            raise _Expired
        root = _view(scaling["di"]).copy()
        weights = root * root
        totals = self.blocks @ weights
        means = self.blocks[:, : self.filled] @ (self.rows * weights[: self.filled, None])
        means /= totals[:, None]
        deviations = -(self.spread @ means)
        deviations[: self.filled] += self.rows
        deviations *= root[:, None]
        normal = deviations.T @ deviations
        normal[np.diag_indices(self.width)] += 1 + _RIDGE * normal.diagonal()
        try:
            factor = scipy.linalg.cho_factor(normal, check_finite=False)
        except np.linalg.LinAlgError:
            raise ArithmeticError from None

        def solve(x: Any, _: Any, z: Any) -> None:
            right = _view(x) + self._backward(weights * _view(z))
            top, bottom = right[: self.width], right[self.width :]
            e = scipy.linalg.cho_solve(factor, top + bottom @ means, check_finite=False)
            _view(x)[:] = np.concatenate([e, bottom / totals + means @ e])
            _view(z)[:] = root * (self._forward(_view(x)) - _view(z))

        return solve


def _view(vector: Any) -> Floats:
    """A cvxopt column as a NumPy vector on the same memory."""
    return np.asarray(vector)[:, 0]
