"""A form along a ray, as far out as double precision reaches."""

from __future__ import annotations

import itertools
import math

import numpy as np
import scipy.sparse

from nsopt._typing import Floats, Matrix
from nsopt._work import interruptible
from nsopt.dc._layout import Layout
from nsopt.dc.graph import Form, Node, nodes_of
from nsopt.dc.primitives import Power, Product

_SETTLED = 1e-6  # a change of slope that is only the approach to its limit, as in a norm


class Ray:
    """t ↦ form(x + t·direction).

    Far out, x + t·direction would lose x, and the direction's rounding error would grow without
    end. So each affine map is taken apart into its value at x and its rate, and a rate counts as
    0 if it is at most `rounding` times the sum of its terms' sizes.
    """

    def __init__(
        self, form: Form, layout: Layout, x: Floats, direction: Floats, rounding: float
    ) -> None:
        self._form, self._lines, self.direction = form, {}, direction
        self._nodes = [node for node in nodes_of([form]) if not node.is_affine]
        for each in [form, *(node.operand for node in self._nodes)]:
            matrix, offset = layout.affine_map(each.affine_part())
            rate = matrix @ direction
            rate[np.abs(rate) <= rounding * (abs(matrix) @ np.abs(direction))] = 0
            self._lines[each] = matrix @ x + offset, rate

    def __call__(self, t: float) -> tuple[Floats, Floats]:
        """The form's entries, and for each the summed sizes of its terms."""
        values: dict[Node, Floats] = {}
        for node in self._nodes:
            values[node] = node.of_operand(self._at(node.operand, t, values)[0])
        return self._at(self._form, t, values)

    def exactly(self, t: float) -> Floats:
        """The form's entries with no rounding in any sum, so that no term hides a smaller one."""
        values: dict[Node, Floats] = {}
        for node in self._nodes:
            values[node] = node.of_operand(self._exactly_at(node.operand, t, values))
        return self._exactly_at(self._form, t, values)

    def bends(self, near: float, far: float) -> bool:
        """Whether a primitive, squares and products aside, changes its slopes between two t."""
        slopes = []
        for t in (near, far):
            values: dict[Node, Floats] = {}
            slopes.append([np.empty(0)])
            for node in self._nodes:
                assert node.primitive is not None
                argument = self._at(node.operand, t, values)[0]
                if node.is_array:
                    values[node] = node.of_operand(argument)
                    continue
                values[node], slope = node.primitive.evaluate(argument, node.segments)
                if node.primitive not in (Power(2), Product()):
                    slopes[-1].append(slope)
        before, after = map(np.concatenate, slopes)
        return not np.allclose(before, after, rtol=_SETTLED, atol=_SETTLED)

    def _at(self, form: Form, t: float, values: dict[Node, Floats]) -> tuple[Floats, Floats]:
        origin, rate = self._lines[form]
        total = origin + t * rate
        size = np.abs(total)
        for node, rows in form.terms.items():
            if not node.is_affine:
                terms = np.where(rows.val == 0, 0, rows.val * values[node][rows.col])
                total, size = total + rows.row_sums(terms), size + rows.row_sums(np.abs(terms))
        return total, size

    def _exactly_at(self, form: Form, t: float, values: dict[Node, Floats]) -> Floats:
        (origin, rate), (total, size) = self._lines[form], self._at(form, t, values)
        terms = [(rows, values[node]) for node, rows in form.terms.items() if not node.is_affine]
        for i in np.flatnonzero((np.abs(total) < size / 2) & np.isfinite(size)):
            spans = ((rows, slice(*rows.ptr[i : i + 2]), value) for rows, value in terms)
            parts = (rows.val[span] * value[rows.col[span]] for rows, span, value in spans)
            total[i] = math.fsum(itertools.chain([origin[i], t * rate[i]], *parts))
        return total


def affine_maps(forms: list[Form], layout: Layout) -> tuple[Matrix, Floats]:
    """The rows and the offsets of all the affine maps through which these forms read x."""
    forms = [*forms, *(node.operand for node in nodes_of(forms) if not node.is_affine)]
    matrices, offsets = zip(
        *(layout.affine_map(form.affine_part()) for form in interruptible(forms)), strict=True
    )
    return scipy.sparse.vstack(matrices, format="csr"), np.concatenate(offsets)
