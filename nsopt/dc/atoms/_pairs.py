"""The mean of a table of `Pairs`, from its sides alone."""

from __future__ import annotations

import numpy as np
import scipy.sparse

from nsopt.dc._layout import Layout
from nsopt.dc.graph import Form, Pairs, Sides
from nsopt.dc.primitives import PairHinge

_DENSE = 0.25  # From this share of filled entries, a dense product is the quicker.


def mean_of_pairs(pairs: Pairs, text: str) -> Form:
    (m, n), affine = pairs.shape, _balanced(pairs.affine)
    parts = [affine.product(np.repeat([[1 / m, 1 / n]], [m, n], axis=1), 1)]
    for weight, sides in pairs.hinges:
        hinge = _balanced(sides).apply(PairHinge(float(m)), np.array([0, m + n]), text=text)
        parts.append(hinge * weight)
    return Form.total(parts)


def _balanced(sides: Sides) -> Form:
    """u − c and v + c, end to end, which make the same table.

    What all pairs share, such as an intercept, so cancels exactly. Otherwise rounding would leave
    it a slope, which a solver could follow for ever. Each coefficient of c is the one nearest 0 in
    the range of u's, so that no outlier's rounding error reaches the other entries.
    """
    if not (both := Form.stack(sides)).terms:
        return both
    layout, m = Layout.of([both]), sides.u.size
    sign = np.repeat([1.0, -1.0], [m, sides.v.size])
    matrix, offset = layout.affine_map(both)
    first = matrix[:m]
    shared = np.clip(0, first.min(axis=0).toarray(), first.max(axis=0).toarray()).reshape(1, -1)
    matrix = matrix - scipy.sparse.csr_array(sign[:, None]) @ scipy.sparse.csr_array(shared)
    is_dense = matrix.nnz >= _DENSE * both.size * layout.size
    linear = layout.form.product(matrix.toarray() if is_dense else matrix, 1)
    return linear + Form(offset - sign * np.clip(0, offset[:m].min(), offset[:m].max()))
