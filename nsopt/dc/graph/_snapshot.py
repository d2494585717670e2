"""An expression keeps its own copy of a dense matrix, so that later changes do not reach it."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

from nsopt._memory import check_room
from nsopt._typing import Floats

_copies: WeakValueDictionary[tuple[Any, ...], Floats] = WeakValueDictionary()
"""The copies that expressions still use, by the place and the shape of their originals."""

_lent: ContextVar[tuple[Any, ...]] = ContextVar("lent", default=())


def snapshot(matrix: Floats) -> Floats:
    """The matrix as it is now, in C order. Products with an unchanged matrix share one copy."""
    if matrix.flags.c_contiguous and any(np.may_share_memory(matrix, each) for each in _lent.get()):
        return matrix.view()  # A view has a shape of its own, which the lender cannot change.
    place = matrix.ctypes.data, matrix.shape, matrix.strides
    if (copy := _copies.get(place)) is None or not np.array_equal(copy, matrix):
        check_room(f"a copy of a matrix of shape {matrix.shape}", matrix.size, matrix.itemsize)
        copy = _copies[place] = np.array(matrix, order="C")
    return copy


@contextmanager
def lending(*arrays: Any) -> Iterator[None]:
    """Let the expressions built in this block use these arrays, or parts of them, without a copy.

    The caller promises that the arrays do not change for as long as those expressions are in use.
    """
    token = _lent.set((*_lent.get(), *(a for a in arrays if isinstance(a, np.ndarray))))
    try:
        yield
    finally:
        _lent.reset(token)
