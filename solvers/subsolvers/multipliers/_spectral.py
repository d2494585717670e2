"""The Hessian JᵀBJ of a term of a symmetric matrix's spectrum, as rows of a Newton system.

With the eigenvectors U, a change D of the matrix has the curvature Σ Ωᵢⱼ (UᵀDU)ᵢⱼ². So each pair of
eigenvalues gives one row. For a projection, Ω is 0 among the eigenvalues that are held and 1 among
those that move. Only the pairs with a member of the smaller group then need a row: they are added
to 0, or taken from JᵀJ. See Zhao, Sun and Toh, SIAM J. Optim. 20 (2010) 1737–1765.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nsopt._typing import Bools, Matrix
from nsopt.dc.primitives import SpectralBend


class SymmetricHessian:
    """It is `diagonal` plus or minus the products of the `blocks`, which have `count` rows."""

    def __init__(self, jacobian: Matrix, bend: SpectralBend, weight: float) -> None:
        size, self._bend, self._root = len(bend.left), bend, np.sqrt(weight)
        mirrored = np.arange(size**2).reshape(size, size).T.ravel()
        self._jacobian = J = (jacobian + jacobian[mirrored]) / 2
        moves = bend.even.diagonal() == 1
        # If no row of J reads two variables, then JᵀJ is diagonal. If J is sparse, it is cheap.
        is_single = (J != 0).sum(axis=1).max() <= 1
        is_cheap = is_single or not isinstance(J, np.ndarray)
        self._is_taken = bool(2 * moves.sum() > size and bend.even.max() <= 1 and is_cheap)
        self._adds_rows = self._is_taken and not is_single
        self.diagonal = weight * (J * J).sum(axis=0) if self._is_taken and is_single else 0.0
        self._group: Bools = ~moves if self._is_taken else bend.even.diagonal() != 0
        members = int(self._group.sum())
        self.count = members * size - members * (members - 1) // 2 + int(bend.shared.any())
        self.count += self._adds_rows * J.shape[0]

    def blocks(self) -> Iterator[tuple[Matrix, float]]:
        """Each has its sign."""
        (U, _, even, shared, _), J = self._bend, self._jacobian
        size, members = len(U), np.flatnonzero(self._group)
        halves = U[:, members].T @ J.reshape((size, -1))
        rows = U.T @ halves.reshape(len(members), size, J.shape[1])
        i, j = np.nonzero(~self._group | (np.arange(size) >= members[:, None]))
        curvature = np.abs(even[members[i], j] - self._is_taken) * (2 - (members[i] == j))
        rows = rows[i, j]
        rows *= self._root * np.sqrt(curvature)[:, None]
        yield rows, -1.0 if self._is_taken else 1.0
        if self._adds_rows:
            yield self._root * J, 1.0
        if shared.any():
            yield (self._root * ((U * shared) @ U.T).reshape(1, -1)) @ J, -1.0
