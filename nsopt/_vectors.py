"""Compiled vector loops. Unlike BLAS calls, they cost nothing to start on short vectors."""

from nsopt._jit import vectorised
from nsopt._typing import Floats


@vectorised
def dot(a: Floats, b: Floats) -> float:
    """a · b, over the length of a."""
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total


@vectorised
def axpy(factor: float, a: Floats, out: Floats) -> None:
    """out += factor · a, over the length of a."""
    for i in range(len(a)):
        out[i] += factor * a[i]


@vectorised
def strided_dot(a: Floats, b: Floats, first: int, stride: int) -> float:
    """a · b[first::stride]."""
    total = 0.0
    b = b[first:]
    if stride == 1:
        for i in range(len(a)):
            total += a[i] * b[i]
    else:
        for i in range(len(a)):
            total += a[i] * b[i * stride]
    return total


@vectorised
def strided_axpy(factor: float, a: Floats, out: Floats, first: int, stride: int) -> None:
    """out[first::stride] += factor · a."""
    out = out[first:]
    if stride == 1:
        for i in range(len(a)):
            out[i] += factor * a[i]
    else:
        for i in range(len(a)):
            out[i * stride] += factor * a[i]


@vectorised
def fill(out: Floats, value: float) -> None:
    for i in range(len(out)):
        out[i] = value


@vectorised
def copy(a: Floats, out: Floats) -> None:
    """out = a, over the length of out."""
    for i in range(len(out)):
        out[i] = a[i]
