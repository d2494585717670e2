"""−log det(−(T + Tᵀ)/2), where a segment lists T by rows. Its domain is the negative definite T."""

import math

import numpy as np
import scipy.linalg

from nsopt._memory import check_room
from nsopt._typing import Floats, Ints
from nsopt.dc.primitives._epigraph import (
    Cone,
    Epigraph,
    each,
    placed,
    semidefinite,
    sparse_coordinates,
    total,
    triples,
)
from nsopt.dc.primitives._primitive import Limited, Monotonicity, Sign, Smooth
from nsopt.dc.primitives._projection import Bend
from nsopt.dc.primitives.interpreted._interpreted import Interpreted


class LogDet(Interpreted, Smooth):
    monotonicity = Monotonicity.NONE
    sign = Sign.ANY
    steepest = math.inf
    limited = Limited.EIGENVALUES
    sample_sizes = (1, 4, 9)

    def at(self, t: Floats, ties: float) -> tuple[float, Floats]:
        T = t.reshape(math.isqrt(len(t)), -1)
        A = -T / 2 - T.T / 2
        factor, has_failed = scipy.linalg.lapack.dpotrf(A, lower=True)
        if has_failed:
            edge = math.inf if np.linalg.eigvalsh(A)[0] >= 0 else math.nan
            return edge, np.full(len(t), edge)
        inverse = scipy.linalg.lapack.dpotri(factor, lower=True)[0]
        return -2 * float(np.log(factor.diagonal()).sum()), np.ravel(
            inverse + np.tril(inverse, -1).T
        )

    def hessian(self, t: Floats, slope: Floats, segments: Ints) -> Bend:
        """The slope is S = (−T)⁻¹, and the curvature along a symmetric D is ‖RᵀDR‖², if S = RRᵀ."""
        check_room("the Hessian of log_det", len(t) ** 2, 12)
        factors = [_hessian_factor(S) for S in np.split(slope, segments[1:-1])]
        return Bend(np.zeros(len(t)), factor=scipy.linalg.block_diag(*factors))

    def epigraph(self, size: int) -> Epigraph:
        """−y ≤ Σ log Zᵢᵢ, for some lower triangular Z with [[−T, Z], [Zᵀ, diag(Z)]] ⪰ 0."""
        n = math.isqrt(size)
        one, y, t, u = sparse_coordinates(size, n + n * (n + 1) // 2)
        (i, j), k, logs, Z = np.tril_indices(n), np.arange(n), u[:n], u[n:]
        diagonal = Z[np.flatnonzero(i == j)]
        joint = placed(-t, *np.divmod(np.arange(size), n), 2 * n) + placed(2 * Z, i, n + j, 2 * n)
        return [
            Cone("nonnegative", y + total(logs)),
            Cone("exponential", triples(logs, each(one, n), diagonal)),
            semidefinite(joint + placed(diagonal, n + k, n + k, 2 * n)),
        ]

    @property
    def domain_end(self) -> float:
        return 0.0


def _hessian_factor(slope: Floats) -> Floats:
    """It has a row for each entry of the lower triangle of RᵀDR."""
    n = math.isqrt(len(slope))
    if not np.isfinite(slope).all():
        return np.full((1, len(slope)), math.nan)
    values, vectors = np.linalg.eigh(slope.reshape(n, n))
    R, (i, j) = vectors * np.sqrt(np.maximum(values, 0)), np.tril_indices(n)
    pairs = np.einsum("k,ak,bk->kab", np.where(i == j, 0.5, math.sqrt(0.5)), R[:, i], R[:, j])
    return np.reshape(pairs + pairs.transpose(0, 2, 1), (len(i), -1))
