"""Minimise the quadratic model ½ dᵀHd + p(d) on a working set.

Sweeps of coordinate descent find the face of p on which the minimum lies. There p is smooth, and
Newton's method solves (H + ∇²p) s = −(H d + ∇p) for the step s of the free variables.

See Friedman, Hastie and Tibshirani, J. Stat. Softw. 33 (2010) 1–22, and Wen, Yin, Goldfarb and
Zhang, SIAM J. Sci. Comput. 32 (2010) 1832–1857.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
import scipy.linalg.lapack

from nsopt._jit import kernel
from nsopt._typing import Floats, Ints
from nsopt._work import batch_size
from nsopt.solvers.core import Budget
from nsopt.solvers.subsolvers.composite._hessian import Hessian, Storage, add_column, slope_of
from nsopt.solvers.subsolvers.composite._penalty import Penalty, change, minimise_block

_MOST_ROUNDS = 30  # After so many rounds of sweeps and a Newton step, the model is made anew.
_LEAST_SWEEPS = 5  # So many sweeps in a round mostly settle the signs.
_SWEEPS_PER_VARIABLE = 0.1  # So many more cost about as much as a factorisation.
_PYTHON = 100_000  # A Newton step's Python takes as long as so many products in a sweep.
_VISIT = 40  # A sweep's visit to a variable takes as long as so many.
_RIDGES = 1e-13, 1e-9, 1e-5  # A face with dependent columns gets these shares of its diagonal.
_SHORTER = 0.3  # A step that is bent at the face's edges, and too long, shrinks by this factor.
_MOST_BENT = 4  # After so many of those, a step goes to the first edge only.
_MOST_CONJUGATE = 50  # After so many conjugate gradients, the face is looked at again.
_FORCING = 1e-2  # They aim to leave this share of the residual.


class _State(NamedTuple):
    d: Floats
    image: Floats
    """The Hessian's `image` of d."""
    curvature: Floats
    """It bounds the curvature within each block."""
    pull: Floats
    """Room to work in."""


def minimise_model(hessian: Hessian, p: Penalty, share: float, budget: Budget) -> Floats:
    """Minimise ½ dᵀHd plus the penalty, until a sweep gains this share of what the first did."""
    curvature = hessian.diagonal + p.quadratic
    if len(p.radial) < len(curvature):  # The trace of a block bounds its eigenvalues.
        curvature = np.add.reduceat(hessian.diagonal, p.ptr[:-1])
        curvature += np.maximum.reduceat(p.quadratic, p.ptr[:-1])
    curvature = np.maximum(curvature, math.ulp(0) ** 0.25)
    d = np.zeros(len(p.slope))
    state = _State(d, hessian.image(d), curvature, np.empty(len(d)))
    sweeps = _LEAST_SWEEPS + int(_SWEEPS_PER_VARIABLE * len(d) * hessian.is_explicit)
    cheap = _PYTHON // (hessian.entries + _VISIT * len(d))
    sweeps = min(max(sweeps, cheap), batch_size(hessian.entries))
    enough = share * _sweep(hessian.storage, p, state, 1, 0.0)
    # A duality gap goes with the root of a gain, so cheap sweeps go on and spare another step.
    aim = share * enough if cheap >= sweeps else enough
    for _ in range(_MOST_ROUNDS):
        if not _sweep(hessian.storage, p, state, sweeps, aim) > enough or budget.expired():
            break
        for _ in range(len(d) if hessian.is_explicit else 1):  # Sweeps would refill the face.
            if not _newton_step(hessian, p, state, budget) or budget.expired():
                break
    return d


@kernel
def _sweep(h: Storage, p: Penalty, s: _State, sweeps: int, enough: float) -> float:
    """Minimise along each block in turn. Return about twice what the last sweep gained."""
    gain = 0.0
    for _ in range(sweeps):
        gain = 0.0
        for b in range(len(p.radial)):
            for j in range(p.ptr[b], p.ptr[b + 1]):
                bend = p.quadratic[j] - s.curvature[b]
                s.pull[j] = p.slope[j] + slope_of(h, s.image, j) + bend * s.d[j]
            minimise_block(p, b, s.pull, s.curvature[b])
            for j in range(p.ptr[b], p.ptr[b + 1]):
                step = s.pull[j] - s.d[j]
                if step != 0.0:
                    s.d[j], gain = s.pull[j], gain + s.curvature[b] * step * step
                    add_column(h, s.image, j, step)
        if not gain > enough:
            break
    return gain


class _Face:
    """The variables along which the penalty is smooth at d, with its derivatives there."""

    def __init__(self, p: Penalty, d: Floats) -> None:
        self.free = free = np.flatnonzero(p.is_free(d))
        away = (d - p.kink)[free]
        self.slope = (p.slope + p.quadratic * d)[free] + p.absolute[free] * np.sign(away)
        self.diagonal, has_kink = p.quadratic[free], p.absolute[free] > 0
        kink = p.kink[free]
        self.low = np.maximum(p.below[free], np.where(has_kink & (away > 0), kink, -np.inf))
        self.high = np.minimum(p.above[free], np.where(has_kink & (away < 0), kink, np.inf))
        self.block: Ints | None = None
        if p.radial.any():  # A norm bends by radial/length, but not along its own direction.
            self.block = np.arange(len(p.radial)).repeat(np.diff(p.ptr))[free]
            length = p.lengths(d)[self.block]
            bend = p.radial[self.block] / np.where(length > 0, length, 1)
            self.slope, self.diagonal = self.slope + bend * away, self.diagonal + bend
            self.straight = np.sqrt(bend) * away / np.where(length > 0, length, 1)

    def add_to(self, matrix: Floats) -> None:
        matrix.flat[:: len(matrix) + 1] += self.diagonal
        if self.block is not None:
            matrix -= np.outer(self.straight, self.straight) * (self.block == self.block[:, None])

    def times(self, v: Floats) -> Floats:
        if self.block is None:
            return self.diagonal * v
        along = np.bincount(self.block, self.straight * v)[self.block]
        return np.asarray(self.diagonal * v - self.straight * along)


def _newton_step(hessian: Hessian, p: Penalty, s: _State, budget: Budget) -> bool:
    """Go towards the minimum on the face, and stop each variable at the face's edge.

    Return whether it has met an edge, and so gone on to a smaller face.
    """
    face = _Face(p, s.d)
    if not len(face.free):
        return False
    slope = face.slope + hessian.slopes(s.image)[face.free]
    if hessian.is_explicit:
        step = _by_cholesky(hessian.part(face.free), face, -slope)
    else:
        step = _by_conjugate_gradients(hessian, face, -slope, budget)
    origin, before = s.d[face.free], hessian.value(s.d, s.image) + change(p, s.d)
    edge = np.where(step > 0, face.high, face.low)
    reach = np.where(step != 0, (edge - origin) / step, np.inf)
    first = min(reach.min(), 1.0)
    for length in [*(t for k in range(_MOST_BENT) if (t := _SHORTER**k) > first), first]:
        d = s.d.copy()
        d[face.free] = np.where(reach <= length, edge, origin + length * step)
        image = hessian.image(d)
        if hessian.value(d, image) + change(p, d) < before:
            s.d[:], s.image[:] = d, image
            return bool(first < 1)
    return False


def _by_cholesky(matrix: Floats, face: _Face, right: Floats) -> Floats:
    face.add_to(matrix)
    diagonal = matrix.diagonal().copy()
    for ridge in _RIDGES:
        matrix.flat[:: len(matrix) + 1] = (1 + ridge) * np.where(diagonal > 0, diagonal, 1)
        _, step, failed = scipy.linalg.lapack.dposv(matrix.T, right, lower=True)
        if not failed:
            return np.asarray(step)
    return np.zeros(len(right))


def _by_conjugate_gradients(hessian: Hessian, face: _Face, right: Floats, budget: Budget) -> Floats:
    """Unlike SciPy's, it stops at a direction with no curvature, and at the time limit."""
    scale = hessian.diagonal[face.free] + face.diagonal
    scale = np.where(scale > 0, scale, np.inf)
    step, residual, direction = np.zeros(len(right)), right.copy(), right / scale
    size = first = residual @ direction
    for _ in range(_MOST_CONJUGATE):
        bent = hessian.times(face.free, direction) + face.times(direction)
        if not (curvature := direction @ bent) > 0:
            break
        step += size / curvature * direction
        residual -= size / curvature * bent
        size, before = residual @ (scaled := residual / scale), size
        if size <= _FORCING**2 * first or budget.expired():
            break
        direction = scaled + size / before * direction
    return step
