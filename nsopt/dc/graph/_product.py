"""A large matrix product, which stays an array.

Its values, its bounds and its curvature take memory of the size of the three matrices, and so does
its split if the factors are affine. A majorant, or any other split, needs a term for each
multiplication. Those terms are built only when they are asked for.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from nsopt._memory import check_room
from nsopt._typing import Floats, Ints
from nsopt.dc.graph._form import Form, Interval, Node
from nsopt.dc.primitives import InnerProduct, Max, Power

PRODUCT_BYTES = 600
"""A scalar product takes about so many bytes, with its factors and the squares that split it."""

_MOST_SCALAR = 4000  # Up to so many multiplications, a tape is as quick as the calls to NumPy are.

Squares = Callable[[Form, Form], Form]
"""It writes the elementwise product of two forms in primitives that the calculus can compose."""


def stays_an_array(multiplications: int) -> bool:
    """Whether a product is large enough to be a `MatrixProduct`."""
    return multiplications > _MOST_SCALAR


class MatrixProduct(Node):
    """L @ R, where `factors` lists the entries of L and then those of R, each by rows.

    Either both factors depend on variables, and then `squares` is needed. Or else L is a constant
    and R is not affine, since an affine R has a node of its own kind.

    To code that does not know it, this is an ordinary node: an `InnerProduct` on the segments of
    its `argument`. Reading either of those builds them, with two entries for each multiplication.
    """

    is_array = True
    __repr__ = object.__repr__

    def __init__(
        self, factors: Form, height: int, width: int, squares: Squares | None = None
    ) -> None:
        self.factors, self.squares = factors, squares
        self.height, self.depth, self.width = height, factors.size // (height + width), width
        self.size, self.primitive = height * width, InnerProduct()
        self.awaits_signs = factors.awaits_signs
        self.may_round = squares is not None or any(node.may_round for node in factors.terms)
        if squares is not None:
            self.not_convex = np.ones(self.size, dtype=bool)
            return
        left = self.matrices(factors.offset)[0]
        up, down = (self.matrices(1.0 * form.not_convex)[1] for form in (factors, factors * -1.0))
        positive, negative = 1.0 * (left > 0), 1.0 * (left < 0)
        self.not_convex = np.ravel(positive @ up + negative @ down > 0)
        self.not_concave = np.ravel(positive @ down + negative @ up > 0)

    def __getstate__(self) -> dict[str, Any]:
        lazy = ("argument", "segments", "spelled_out", "interval")
        state = {name: value for name, value in vars(self).items() if name not in lazy}
        return state | {"factors": (self.factors.offset, dict(self.factors.terms))}

    def matrices(self, entries: Any) -> tuple[Any, Any]:
        """L and R, from an array with an entry for each entry of the factors."""
        cut = self.height * self.depth
        return entries[:cut].reshape(self.height, -1), entries[cut:].reshape(-1, self.width)

    @property
    def forms(self) -> dict[str, Form]:
        return {"factors": self.factors}

    def with_forms(self, forms: Mapping[str, Form]) -> Node:
        return MatrixProduct(forms["factors"], self.height, self.width, self.squares)

    @property
    def operand(self) -> Form:
        return self.factors.unmarked

    @property
    def is_linear(self) -> bool:
        return self.squares is None

    @property
    def gains(self) -> tuple[float, float]:
        left = self.matrices(self.factors.offset)[0]
        return left.min(), left.max()

    @property
    def is_increasing(self) -> bool:
        return self.is_linear and self.gains[0] >= 0

    @property
    def has_loose_split(self) -> bool:
        return not (self.is_linear or self.factors.is_affine)

    def of_operand(self, operand: Floats) -> Floats:
        left, right = self.matrices(operand)
        return np.ravel(left @ right)

    def bounds(self, known: Mapping[Node, Interval] | None = None) -> Interval:
        """They are exact in each term, unless both of its factors can change their signs."""
        lower, upper = self.operand.interval(known)
        if self.factors is not self.operand:
            low, high = self.factors.interval()
            lower, upper = np.maximum(lower, low), np.minimum(upper, high)
        (a, c), (b, d) = self.matrices(lower), self.matrices(upper)
        with np.errstate(all="ignore"):
            return -_highest(-b, -a, c, d), _highest(a, b, c, d)

    @cached_property
    def argument(self) -> Form:  # type: ignore[override]
        return self.operand.take(np.stack(self._pairs(), axis=-1).ravel())

    @cached_property
    def segments(self) -> Ints:  # type: ignore[override]
        return 2 * self.depth * np.arange(self.size + 1)

    @cached_property
    def spelled_out(self) -> Form:
        if self.squares is None:
            right = self.operand.take(np.arange(self.height * self.depth, self.factors.size))
            left = scipy.sparse.csr_array(self.matrices(self.factors.offset)[0])
            return right.product(left, self.width)
        left, right = (self.factors.take(places) for places in self._pairs())
        return self.squares(left, right).summed(self.segments // 2)

    def halves(self) -> tuple[Form, Form]:
        """For affine factors, the convex ‖l + r‖²/4 and ‖l − r‖²/4 of each row l and column r.

        Their difference is l·r, and their sum (‖l‖² + ‖r‖²)/2.
        """
        left, right = self.matrices(np.arange(self.factors.size))
        squares = self.factors.apply(Power(2), np.arange(self.factors.size + 1))
        lengths = squares.take(np.r_[left.ravel(), right.T.ravel()])
        lengths = lengths.summed(np.arange(0, lengths.size + 1, self.depth))
        row, column = np.divmod(np.arange(self.size), self.width)
        mean = (lengths.repeated(row) + lengths.repeated(self.height + column)) * 0.25

        def half(sign: float) -> Form:
            """It is a node of its own, since the calculus would see neither its floor nor that it
            is convex."""
            form, segments = mean + Form.of(self) * (sign / 2), np.arange(self.size + 1)
            return Form.of(Node(self.size, form, segments, Max(), least=0.0, is_relay=True))

        return half(1), half(-1)

    def _pairs(self) -> list[Ints]:
        """For each multiplication, the places of its two factors."""
        count = self.size * self.depth
        check_room("a matrix product, written in scalar terms,", count, PRODUCT_BYTES)
        left, right = self.matrices(np.arange(self.factors.size))
        return [places.ravel() for places in np.broadcast_arrays(left[:, None], right.T)]


def _highest(a: Floats, b: Floats, c: Floats, d: Floats) -> Floats:
    """A bound from above on L @ R, for a ≤ L ≤ b and c ≤ R ≤ d.

    Factors of like sign add at most their largest sizes' product, and factors of unlike sign
    subtract at least their smallest sizes' product.
    """
    like = _nonnegative_product(b, d) + _nonnegative_product(-a, -c)
    unlike = _nonnegative_product(a, -d) + _nonnegative_product(-b, c)
    return np.ravel(np.where(like == np.inf, np.inf, like - unlike))


def _nonnegative_product(left: Floats, right: Floats) -> Floats:
    """max(left, 0) @ max(right, 0), in which 0 times infinity is 0."""
    left, right = np.maximum(left, 0), np.maximum(right, 0)
    far_left, far_right = ~np.isfinite(left), ~np.isfinite(right)
    product = np.where(far_left, 0, left) @ np.where(far_right, 0, right)
    for first, second in ((far_left, right != 0), (left != 0, far_right)):
        if first.any() and second.any():
            product[first.astype(float) @ second.astype(float) > 0] = np.inf
    return product
