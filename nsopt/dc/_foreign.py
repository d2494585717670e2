"""What it takes for SciPy's and pandas' operators to hand over to an expression."""

from __future__ import annotations

import functools
from types import FrameType
from typing import Any

import numpy as np
import scipy.sparse
import wrapt
from numpy.typing import NDArray


def as_array(expression: Any, caller: FrameType) -> NDArray[Any]:
    """Refuse to be an array of objects, except as one entry where that computes the right thing.

    It does so for a scalar in a list, and for a list that NumPy reduces along its first axis. And
    it is the only sign on which SciPy's sparse matrices leave an operator to the other side.
    """
    module = caller.f_globals.get("__name__", "")
    is_reduced = module.startswith("numpy.") and caller.f_locals.get("axis") == 0
    if expression.shape and not (is_reduced or module.startswith("scipy.sparse")):
        raise TypeError(
            f"{expression} is an expression, and has no numbers to put in an array. Multiply it "
            "with @, join expressions with nsopt.stack or nsopt.concatenate, and read values "
            "as result[...]"
        )
    holder = np.empty((), dtype=object)
    holder[()] = expression
    return holder


def is_of_a_matrix_class(value: Any) -> bool:
    """Whether its own ``*`` is the matrix product."""
    is_cvxopt = type(value).__module__ == "cvxopt.base"
    return is_cvxopt or isinstance(value, np.matrix | scipy.sparse.spmatrix)


def _let_pandas_hand_over(pandas: Any) -> None:
    """pandas honours ``__pandas_priority__`` in every operator but ``@``, which calls ``dot``."""
    _wrap_dot(pandas.DataFrame)
    _wrap_dot(pandas.Series)


def _wrap_dot(kind: Any) -> None:
    original = kind.dot

    @functools.wraps(original)
    def dot(self: Any, other: Any) -> Any:
        if getattr(type(other), "_is_nsopt_expression", False):
            return other.__rmatmul__(self)
        return original(self, other)

    kind.dot = dot


# The hook runs now if pandas is loaded already, and else as soon as anyone imports it.
wrapt.register_post_import_hook(_let_pandas_hand_over, "pandas")
