"""The size of rounding errors, and the scaling that keeps them small."""

import numpy as np
import scipy.sparse

from nsopt._typing import Floats, Matrix

EPSILON = float(np.finfo(float).eps)
ROUNDING = 16 * EPSILON
"""A sum counts as 0 if it is at most this times the sum of its terms' sizes."""
NOISE_MARGIN = 10.0
"""Estimates of rounding error are off by up to this factor."""

PROJECTION_MARGIN = 1e6
"""A point within so many rounding errors of a constraint counts as projected on it."""

_SWEEPS = 10  # equilibration gains little after these
_SMALL = 50_000  # entries, up to which dense sweeps take less than SciPy's calls alone


def column_sizes(matrix: Matrix) -> Floats:
    """What to divide the columns by so that, with the rows scaled too, the entries are near 1.

    This is geometric scaling, which undoes any scaling of rows and columns. An empty column gets 1.
    """
    if not isinstance(matrix, np.ndarray) and matrix.shape[0] * matrix.shape[1] <= _SMALL:
        matrix = matrix.toarray()
    filled, logs = (matrix != 0).astype(float), abs(matrix).astype(float, copy=False)
    entries = logs if isinstance(logs, np.ndarray) else logs.data
    np.log2(entries, out=entries, where=entries != 0)
    row_ones, column_ones = np.ones(matrix.shape[0]), np.ones(matrix.shape[1])
    row_sums, per_row = logs @ column_ones, np.maximum(filled @ column_ones, 1)
    column_sums, per_column = row_ones @ logs, np.maximum(row_ones @ filled, 1)
    size, transposed = np.zeros(matrix.shape[1]), filled.T
    for _ in range(_SWEEPS):
        level = (row_sums - filled @ size) / per_row
        size = (column_sums - transposed @ level) / per_column
    return np.asarray(2.0 ** np.round(size))  # powers of 2 scale without error


def unit_rows(matrix: Matrix) -> tuple[Matrix, Floats]:
    """A sparse matrix with its rows scaled to length 1, and their lengths; 1 for an empty row."""
    lengths = np.sqrt((matrix * matrix).sum(axis=1))
    lengths = np.where(lengths > 0, lengths, 1.0)
    return (scipy.sparse.diags_array(1 / lengths) @ matrix).tocsr(), lengths
