"""A change of variables that equilibrates the cuts, so that no slope hides behind a larger one."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse

from nsopt._jit import inner
from nsopt._rounding import ROUNDING, column_sizes
from nsopt._typing import Floats, Matrix
from nsopt._vectors import axpy, dot

_TRACE = 1e-12  # An entry below this share of its column's largest says nothing of its scale.
_WIDEST = 2.0**60  # A column is scaled by at most this factor, beside the median one.
_MOST_ENTRIES = 1_000_000  # Linear constraints of up to so many entries also set the scales.


class Metric(NamedTuple):
    """A step z moves x by ``scale * W z``, where ``W = I + axes.T @ diag(stretch) @ axes``.

    With an empty `scale`, z is the move itself.
    """

    scale: Floats
    axes: Floats
    stretch: Floats
    tilt: Floats
    """This slope is subtracted from the cuts of both f1 and f2, which leaves f unchanged."""
    along: Floats
    """This is a work array for ``axes @ z``."""

    @classmethod
    def euclidean(cls) -> Metric:
        return cls(np.empty(0), np.empty((0, 0)), np.empty(0), np.empty(0), np.empty(0))

    @classmethod
    def fitted(
        cls, cuts: Floats, tilt: Floats, terms: Floats, normals: Floats, constraints: Matrix
    ) -> Metric:
        """Scale the columns, and then whiten the directions of the cuts and of the active normals.

        `terms` are the sizes of what the cuts sum. What is within their rounding error is not
        magnified.
        """
        error, rows = ROUNDING * (np.abs(cuts) + (np.abs(tilt) + terms)), cuts - tilt
        rows *= np.abs(rows) > error
        clear = np.abs(rows)
        clear *= clear > _TRACE * clear.max(axis=0)
        if 0 < constraints.nnz <= _MOST_ENTRIES:
            clear = scipy.sparse.vstack([scipy.sparse.csr_array(clear), constraints], "csr")
        size = column_sizes(clear)
        scale = 1 / np.clip(size / np.median(size), 1 / _WIDEST, _WIDEST)

        rows = np.concatenate([rows, normals]) * scale
        # A row that is little more than rounding error must not be blown up to length 1.
        noise = np.concatenate([np.linalg.norm(error * scale, axis=1), np.zeros(len(normals))])
        length = np.maximum(np.linalg.norm(rows, axis=1), np.finfo(float).tiny)
        length = np.maximum(
            length, noise / max(np.median(noise / np.maximum(length, noise)), ROUNDING)
        )
        axes, singular, _ = scipy.linalg.svd(rows.T / length, False, lapack_driver="gesvd")
        kept = singular > max(float((noise / length).max()), ROUNDING) * np.sqrt(len(rows)) / 4
        axes = np.ascontiguousarray(axes.T[kept])
        return cls(scale, axes, 1 / singular[kept] - 1, tilt.copy(), np.empty(len(axes)))

    def slopes(self, gradients: Floats) -> Floats:
        """Turn each row from a gradient with respect to x into one with respect to z."""
        scaled = gradients * self.scale
        return np.asarray(scaled + (scaled @ self.axes.T * self.stretch) @ self.axes)

    def step_for(self, move: Floats) -> Floats:
        """The step z that changes x by this move."""
        if not len(self.scale):
            return move.copy()
        scaled = move / self.scale
        return np.asarray(scaled - (self.axes @ scaled * (1 - 1 / (1 + self.stretch))) @ self.axes)


@inner
def whiten(metric: Metric, vector: Floats) -> None:
    """Multiply by W, in place."""
    for k in range(len(metric.stretch)):
        metric.along[k] = metric.stretch[k] * dot(metric.axes[k], vector)
    for k in range(len(metric.stretch)):
        axpy(metric.along[k], metric.axes[k], vector)
