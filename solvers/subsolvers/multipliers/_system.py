"""Newton's system: a diagonal, plus and minus the products RᵀR of blocks of rows, plus RᵀBR for the
second derivatives B of spectral terms.

It is solved in the cheapest of three ways: by a factorisation on the variables, by one on the rows,
or by conjugate gradients.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import scipy.linalg
import scipy.sparse.linalg
from scipy.linalg import blas, lapack

from nsopt._memory import room_for
from nsopt._typing import Floats, Matrix
from nsopt.dc.primitives import SpectralBend
from nsopt.solvers.core import Budget
from nsopt.solvers.subsolvers._maps import is_dense
from nsopt.solvers.subsolvers.multipliers._spectral import SymmetricHessian

_RIDGES = 1e-14, 1e-11, 1e-8  # These shares of the diagonal are added in turn, against rounding.
_BLAS_SPEED = 40  # BLAS forms and factorises a symmetric product so many times as fast as a loop.
_SPARSE_COST = 10  # A multiplication in a product of sparse matrices costs so many of a loop.
_BYTES = 32  # An entry of the matrix that is factorised takes so many bytes, in all its copies.
_ITERATIONS = 200  # Conjugate gradients get so many iterations, and twice as many after a failure.
_FIRST_ITERATIONS = 30  # On the first system, they are expected to take so many.
_FORCING = 1e-4  # They aim to leave this share of the residual.
_PER_ITERATION = 5e4  # For each block, the Python of one costs so many multiplications.
_CACHED = 50_000  # A spectral term's Hessian is formed in parts of so many entries, for the cache.

Solve = Callable[[Floats], Floats]


def costs(
    variables: int, rows: float, entries: float, blocks: int = 1, iterations: int = _ITERATIONS
) -> tuple[float, float]:
    """In the multiplications of a plain loop, a factorisation's cost and conjugate gradients'."""
    direct = min(variables, rows) ** 2 * (variables + rows) / _BLAS_SPEED
    return direct, iterations * (2 * entries + _PER_ITERATION * blocks)


def spectral_entries(size: int) -> float:
    """The entries of a matrix whose product takes as long as that of a spectral term's Hessian."""
    return float(size**1.5 / 4)


class System:
    """Newton's systems of one run, one at a time. They get harder as the kinks sharpen."""

    def __init__(self, most_work: float = math.inf) -> None:
        self.work_left = most_work
        """The multiplications that it may still spend. Below 0, it solves nothing."""
        self._iterations = _FIRST_ITERATIONS
        """Those that conjugate gradients are expected to take."""

    def begin(self, diagonal: Floats) -> None:
        self.diagonal = diagonal
        self._blocks: list[tuple[Matrix, float]] = []
        self._spectra: list[tuple[Matrix, SpectralBend, float]] = []
        self._summed: Floats | None = None

    def add(self, rows: Matrix, sign: float = 1.0) -> None:
        if rows.shape[0]:
            self._blocks.append((rows, sign))

    def add_spectral(self, rows: Matrix, bend: SpectralBend, weight: float) -> None:
        if weight > 0:
            self._spectra.append((rows, bend, weight))

    def would_factorise(self, rows: int) -> bool:
        """Whether so many dense rows make a factorisation cheaper than conjugate gradients."""
        n = len(self.diagonal)
        direct, iterative = costs(n, rows, rows * n, iterations=self._iterations)
        return direct <= iterative

    def multiply_out(self) -> None:
        """Keep the products of the rows so far, and free those rows."""
        self._summed, self._blocks, self._spectra = self._products(), [], []

    def packed(self) -> Floats:
        """The matrix as its lower triangle, in which form it can travel."""
        matrix = self._products()
        np.fill_diagonal(matrix, matrix.diagonal() + self.diagonal)
        return np.asarray(lapack.dtrttp(matrix, uplo="L")[0])

    def add_packed(self, packed: Floats) -> None:
        matrix = lapack.dtpttr(len(self.diagonal), packed, uplo="L")[0]
        self._summed = matrix if self._summed is None else self._summed + matrix

    def factorised(self, budget: Budget) -> Solve | None:
        """The function that solves the system, or None if work or precision has run out."""
        n, count = len(self.diagonal), sum(rows.shape[0] for rows, _ in self._blocks)
        symmetric = [SymmetricHessian(*each) for each in self._spectra if each[1].odd is None]
        count += sum(each.count for each in symmetric) + n * (len(self._spectra) - len(symmetric))
        if self._summed is not None:
            self._spell_out(symmetric)
            return budget.run(self._on_variables, costs(n, n + count, 0)[0])
        direct, iterative = self._costs(count)
        self.work_left -= min(direct, iterative)
        if self.work_left < 0:
            return None
        if iterative < direct:
            return self._by_gradients(budget)
        self._spell_out(symmetric)
        if not count:
            return lambda right: right / self.diagonal
        dense = self._dense_rows
        has_few_rows = count * (dense * n + 2 * count**2 / 3) < n**2 * (dense + n / 3)
        is_on_rows = has_few_rows and not self._spectra
        return budget.run(self._on_rows if is_on_rows else self._on_variables, direct)

    def _costs(self, count: int) -> tuple[float, float]:
        """The `costs` for so many rows. A product of sparse ones costs far less than those say."""
        n, entries = len(self.diagonal), float(sum(rows.size for rows, _ in self._blocks))
        entries += sum(rows.size + spectral_entries(rows.shape[0]) for rows, _, _ in self._spectra)
        blocks = len(self._blocks) + 2 * len(self._spectra)
        direct, iterative = costs(n, count, entries, blocks, self._iterations)
        side, other = sorted([n, count])
        if self._spectra or not 0 < side**2 <= room_for(_BYTES):
            return direct, iterative
        in_blas = side**2 * (side + other * self._dense_rows / count) / _BLAS_SPEED
        return min(direct, in_blas + _SPARSE_COST * entries**2 / other), iterative

    @property
    def _dense_rows(self) -> int:
        return sum(len(rows) for rows, _ in self._blocks if isinstance(rows, np.ndarray))

    def _spell_out(self, symmetric: list[SymmetricHessian]) -> None:
        self._spectra = [each for each in self._spectra if each[1].odd is not None]
        for each in symmetric:
            self.diagonal = self.diagonal + each.diagonal
            for rows, sign in each.blocks():
                self.add(rows, sign)

    def _products(self) -> Floats:
        """All but the `diagonal`, in place of the sum so far. Only the lower triangle counts."""
        matrix = self._summed
        if matrix is None:
            matrix = np.zeros((len(self.diagonal),) * 2, order="F")
        for rows, sign in self._blocks:
            if isinstance(rows, np.ndarray):
                matrix = blas.dsyrk(sign, rows.T, 1.0, matrix, lower=True, overwrite_c=True)
            else:
                product = (rows.T @ rows).tocoo()
                matrix[product.row, product.col] += sign * product.data
        for rows, bend, weight in self._spectra:
            back = rows.T if isinstance(rows, np.ndarray) else rows.T.tocsr()
            for first in range(0, len(matrix), count := 1 + _CACHED // rows.shape[0]):
                columns = _dense(back[first : first + count])
                matrix[:, first : first + count] += back @ bend.times(weight * columns).T
        return matrix

    def _on_variables(self) -> Solve | None:
        matrix = self._products()
        diagonal = matrix.diagonal() + self.diagonal
        for ridge in _RIDGES:
            np.fill_diagonal(matrix, (1 + ridge) * diagonal)
            factor, failed = lapack.dpotrf(matrix, lower=True, clean=False)
            if not failed:
                return _by_cholesky(factor)
        return None

    def _on_rows(self) -> Solve | None:
        """Woodbury's identity, in the variables that make the diagonal 1."""
        scale = 1 / np.sqrt(self.diagonal)
        blocks = [rows for rows, _ in self._blocks]
        if is_dense(sum(each.size for each in blocks), sum(r.shape[0] for r in blocks), len(scale)):
            rows = np.vstack([*map(_dense, blocks)])
            rows *= scale
        else:
            rows = scipy.sparse.vstack([*map(scipy.sparse.csr_array, blocks)], format="csr")
            rows.data *= scale[rows.indices]
        signs = np.concatenate([np.full(r.shape[0], sign) for r, sign in self._blocks])
        matrix = _dense(rows @ rows.T).T
        np.fill_diagonal(matrix, matrix.diagonal() + signs)
        if (signs > 0).all():
            factor, failed = lapack.dpotrf(matrix, lower=True, clean=False)
            if not failed:
                return partial(_by_woodbury, scale, rows, _by_cholesky(factor))
        factor, order, failed = lapack.dgetrf(matrix, overwrite_a=True)
        solve = partial(scipy.linalg.lu_solve, (factor, order), check_finite=False)
        return None if failed else partial(_by_woodbury, scale, rows, solve)

    def _by_gradients(self, budget: Budget) -> Solve:
        blocks = [(rows, rows.T, sign) for rows, sign in self._blocks]
        diagonal = self.diagonal + sum((r * r).sum(axis=0) for r, _, sign in blocks if sign > 0)

        spectra = [(rows, weight * rows.T, bend) for rows, bend, weight in self._spectra]
        diagonal += sum(bend.typical * (back * r.T).sum(axis=1) for r, back, bend in spectra)

        def times(v: Floats) -> Floats:
            budget.check()
            total = sum((back @ bend.times(r @ v) for r, back, bend in spectra), self.diagonal * v)
            return sum((sign * (back @ (rows @ v)) for rows, back, sign in blocks), total)

        operator = partial(scipy.sparse.linalg.LinearOperator, (len(diagonal),) * 2, dtype=float)
        options = {
            "rtol": _FORCING,
            "maxiter": max(_ITERATIONS, self._iterations),
            "M": operator(lambda v: v / diagonal),
        }

        def solve(right: Floats) -> Floats:
            steps: list[None] = []
            options["callback"] = lambda _: steps.append(None)
            found, has_failed = scipy.sparse.linalg.cg(operator(times), right, **options)
            self._iterations = len(steps) * (2 if has_failed else 1)
            return np.asarray(found)

        return solve


def _dense(rows: Matrix) -> Floats:
    return rows if isinstance(rows, np.ndarray) else np.asarray(rows.toarray())


def _by_cholesky(factor: Floats) -> Solve:
    return partial(scipy.linalg.cho_solve, (factor, True), check_finite=False)


def _by_woodbury(scale: Floats, rows: Matrix, solve: Solve, right: Floats) -> Floats:
    right = scale * right
    return np.asarray(scale * (right - solve(rows @ right) @ rows))
