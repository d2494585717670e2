"""NumPy's functions on expressions: each builds what the atom of that meaning does."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from nsopt.dc import atoms
from nsopt.dc._expression import Expression, lift

_Call = Callable[..., Any]


def call_ufunc(ufunc: Any, method: str, inputs: Sequence[Any], options: Mapping[str, Any]) -> Any:
    name = ufunc.__name__
    if method == "reduce" and name in _REDUCED:
        return _call(f"{name}.reduce", _REDUCED[name], inputs, {"axis": 0, **options})
    if method == "outer" and name in _UFUNCS:
        a, b = map(lift, inputs)
        return _call(f"{name}.outer", _UFUNCS[name], (a[..., *[None] * b.ndim], b), options)
    if method != "__call__":
        return _call(f"{name}.{method}", None, inputs, options)
    if "out" in options:
        raise TypeError("an array cannot hold an expression; write a = a + x in place of a += x")
    return _call(name, _UFUNCS.get(name), inputs, options)


def call_function(function: _Call, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
    name = function.__name__
    if function in _MOVES:
        return atoms.rearranged(name, lambda x: function(x[0], *args[1:], **options), args[:1])
    if function in _JOINS:
        return atoms.rearranged(name, lambda parts: function(parts, *args[1:], **options), args[0])
    return _call(name, _FUNCTIONS.get(function), args, options)


def _call(name: str, atom: _Call | None, args: Sequence[Any], options: Mapping[str, Any]) -> Any:
    if atom is None:
        term = next((a for a in args if isinstance(a, Expression)), "an expression")
        hint = _HINTS.get(name, "Compose nsopt's atoms, or give an oracle to nsopt.minimize")
        raise TypeError(
            f"nsopt has no atom for numpy's {name}, which was applied to {term}. {hint}"
        )
    options = {k: v for k, v in options.items() if v is not None or k not in ("out", "dtype")}
    if options:
        try:
            inspect.signature(atom).bind(*args, **options)
        except TypeError as error:
            raise TypeError(f"numpy's {name} of an expression {error}") from None
    return atom(*args, **options)


def _reduction(atom: _Call) -> _Call:
    def reduce(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        return _kept(atom(a, axis=axis), a, axis, keepdims)

    return reduce


def _kept(result: Any, a: Any, axis: Any, keepdims: bool) -> Any:
    if not keepdims:
        return result
    return result.reshape(np.zeros(a.shape, dtype=bool).any(axis=axis, keepdims=True).shape)


def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """Unlike the atom, NumPy's norm of a matrix is that of an operator, if it is given an order."""
    is_matrix = len(axis) == 2 if isinstance(axis, tuple) else axis is None and x.ndim == 2
    if ord in (None, "fro") or not is_matrix:
        return _kept(atoms.norm(x, 2 if ord is None else ord, axis), x, axis, keepdims)
    if axis not in (None, (0, 1)) or x.ndim != 2 or ord not in (1, 2, math.inf, "nuc"):
        raise ValueError(f"the norm of {x} as one matrix has the orders 1, 2, inf, 'fro' and 'nuc'")
    if ord in (2, "nuc"):
        return _kept(atoms.ky_fan(x, 1 if ord == 2 else x.size), x, axis, keepdims)
    return _kept(atoms.max(atoms.norm(x, 1, axis=0 if ord == 1 else 1)), x, axis, keepdims)


def _svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> Any:
    if compute_uv:
        raise TypeError(
            f"the singular vectors of {a} jump, so they are not DC; pass compute_uv=False"
        )
    return atoms.singular_values(a)


def _prod(x: Any, axis: Any = None) -> Any:
    if isinstance(axis, tuple):
        x, axis = np.moveaxis(x, axis, range(len(axis))), len(axis)
        x, axis = x.reshape(-1, *x.shape[axis:]), 0
    x = x.reshape(-1) if axis is None else np.moveaxis(x, axis, 0)
    if not x.shape[0]:
        return np.ones(x.shape[1:])
    while (half := x.shape[0] // 2) > 0:
        x = atoms.concatenate([x[:half] * x[half : 2 * half], x[2 * half :]])
    return x[0]


def _var(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    squares = atoms.sum_squares(a - _kept(atoms.mean(a, axis), a, axis, True), axis)
    return _kept(squares / (a.size / squares.size - ddof), a, axis, keepdims)


def _std(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    return atoms.sqrt(_var(a, axis, ddof=ddof, keepdims=keepdims))


def _average(a: Any, axis: int | None = None, weights: Any = None) -> Any:
    if weights is None:
        return atoms.mean(a, axis)
    a, weights = lift(a), lift(weights)
    if weights.shape != a.shape:
        if axis is None or weights.shape != (a.shape[axis],):
            raise ValueError(f"weights of shape {weights.shape} do not fit {a}, of shape {a.shape}")
        weights = weights[..., *[None] * (a.ndim - 1 - axis % a.ndim)] + np.zeros(a.shape)
    return atoms.sum(a * weights, axis) / atoms.sum(weights, axis)


def _where(condition: Any, x: Any, y: Any) -> Any:
    if isinstance(condition, Expression) or np.asarray(condition).dtype == object:
        raise TypeError(f"where needs a constant condition, not {condition}. {_BRANCHES}")
    return atoms.rearranged("where", lambda parts: np.where(condition, *parts), [x, y])


def _dot(a: Any, b: Any) -> Any:
    return _UFUNCS["matmul" if np.ndim(a) and np.ndim(b) else "multiply"](a, b)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    return atoms.clip(a, a_min if min is None else min, a_max if max is None else max)


def _operator(name: str, reflected: str) -> _Call:
    def operate(a: Any, b: Any) -> Any:
        return getattr(a, name)(b) if isinstance(a, Expression) else getattr(b, reflected)(a)

    return operate


def _pairs(a: Any, b: Any) -> Any:
    return atoms.rearranged("stack", lambda parts: np.stack(np.broadcast_arrays(*parts)), [a, b])


def _expit(x: Any) -> Any:
    """As exp(−log(1 + e⁻ˣ)), in which nothing overflows."""
    return atoms.exp(-atoms.logistic(-x))._named(f"expit({x})")


_UFUNCS: dict[str, _Call] = {
    "add": _operator("__add__", "__radd__"),
    "subtract": _operator("__sub__", "__rsub__"),
    "multiply": lambda a, b: lift(a) * lift(b),
    "divide": _operator("__truediv__", "__rtruediv__"),
    "matmul": _operator("__matmul__", "__rmatmul__"),
    "power": _operator("__pow__", "__rpow__"),
    "float_power": _operator("__pow__", "__rpow__"),
    "less_equal": _operator("__le__", "__ge__"),
    "greater_equal": _operator("__ge__", "__le__"),
    "less": _operator("__lt__", "__gt__"),
    "greater": _operator("__gt__", "__lt__"),
    "equal": _operator("__eq__", "__eq__"),
    "negative": lambda x: -x,
    "positive": lambda x: x,
    "reciprocal": lambda x: 1 / x,
    "absolute": atoms.abs,
    "fabs": atoms.abs,
    "maximum": atoms.maximum,
    "fmax": atoms.maximum,
    "minimum": atoms.minimum,
    "fmin": atoms.minimum,
    "square": atoms.square,
    "sqrt": atoms.sqrt,
    "hypot": lambda a, b: atoms.norm(_pairs(a, b), axis=0),
    "exp": atoms.exp,
    "exp2": lambda x: 2**x,
    "expm1": lambda x: atoms.exp(x) - 1,
    "log": atoms.log,
    "log1p": atoms.log1p,
    "log2": lambda x: atoms.log(x) / math.log(2),
    "log10": lambda x: atoms.log(x) / math.log(10),
    "logaddexp": lambda a, b: atoms.log_sum_exp(_pairs(a, b), axis=0),
    "cosh": lambda x: (atoms.exp(x) + atoms.exp(-x)) / 2,
    "sinh": lambda x: (atoms.exp(x) - atoms.exp(-x)) / 2,
    "tanh": lambda x: (2 * _expit(2 * x) - 1)._named(f"tanh({x})"),
    "arctan": atoms.arctan,
    "cos": atoms.cos,
    "sin": atoms.sin,
    "expit": _expit,  # this and those below are in scipy.special
    "erf": atoms.erf,
    "ndtr": lambda x: (1 + atoms.erf(x / math.sqrt(2))) / 2,
    "log_expit": lambda x: -atoms.logistic(-x),
}
_REDUCED = {
    "add": _reduction(atoms.sum),
    "maximum": _reduction(atoms.max),
    "minimum": _reduction(atoms.min),
    "logaddexp": _reduction(atoms.log_sum_exp),
}
_FUNCTIONS: dict[_Call, _Call] = {
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a, axis=None: a.size if axis is None else a.shape[axis],
    np.sum: _reduction(atoms.sum),
    np.mean: _reduction(atoms.mean),
    np.max: _reduction(atoms.max),
    np.amax: _reduction(atoms.max),
    np.min: _reduction(atoms.min),
    np.amin: _reduction(atoms.min),
    np.prod: _reduction(_prod),
    np.ptp: _reduction(lambda x, axis: atoms.max(x, axis) - atoms.min(x, axis)),
    np.var: _var,
    np.std: _std,
    np.average: _average,
    np.linalg.norm: _norm,
    np.linalg.svd: _svd,
    np.linalg.svdvals: atoms.singular_values,
    np.sort: atoms.sort,
    np.median: lambda a, axis=None: atoms.quantile(a, 0.5, axis),
    np.quantile: atoms.quantile,
    np.percentile: lambda a, q, axis=None: atoms.quantile(a, q / 100, axis),
    np.dot: _dot,
    np.inner: lambda a, b: _dot(a, np.transpose(b)),
    np.vdot: lambda a, b: _dot(np.ravel(a), np.ravel(b)),
    np.outer: lambda a, b: np.ravel(a)[:, None] * np.ravel(b),
    np.where: _where,
    np.clip: _clip,
    np.cumsum: atoms.cumsum,
    np.diff: atoms.diff,
    np.trace: atoms.trace,
    np.append: lambda a, b, axis=None: atoms.concatenate([a, b], axis),
}
_MOVES = {
    *(np.reshape, np.ravel, np.squeeze, np.expand_dims, np.atleast_1d, np.atleast_2d),
    *(np.transpose, np.swapaxes, np.moveaxis, np.flip, np.roll, np.take, np.delete),
    *(np.tile, np.repeat, np.broadcast_to, np.diag, np.diagonal, np.triu, np.tril),
}
_JOINS = {np.concatenate, np.stack, np.hstack, np.vstack, np.column_stack}

_BRANCHES = "Write the branches with maximum, minimum or clip"
_ORDER = "For order statistics, use sort, sum_largest or sum_smallest"
_JUMPS = "It jumps, so it is not DC; clip(x / eps, -1, 1) is a continuous step"
_HINTS = {
    **dict.fromkeys(("argsort", "partition", "argpartition"), _ORDER),
    **dict.fromkeys(("sign", "heaviside", "floor", "ceil", "rint", "round"), _JUMPS),
    **dict.fromkeys(("argmax", "argmin", "select", "piecewise"), _BRANCHES),
    **dict.fromkeys(
        ("det", "slogdet"),
        "use nsopt.log_det; log det(I + WᵀW) is sum(log1p(np.linalg.svdvals(W) ** 2))",
    ),
    **dict.fromkeys(("eigh", "eigvalsh", "eig", "eigvals"), "Use lambda_max or lambda_min"),
    "count_nonzero": "It jumps, so it is not DC; sum(capped_l1(x, cap)) / cap comes near it",
    "einsum": "Write it with @, * and sum",
}
