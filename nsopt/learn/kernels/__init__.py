"""Kernel maps that follow the model: from its dual, or by growth, and folded for predicting."""

from nsopt.learn.kernels._landmarks import covering_sample, within_time
from nsopt.learn.kernels._route import solve_with_kernel
from nsopt.learn.kernels._space import Mapped, Space
from nsopt.learn.kernels._span import SpanMap, folded

__all__ = [
    "Mapped",
    "Space",
    "SpanMap",
    "covering_sample",
    "folded",
    "solve_with_kernel",
    "within_time",
]
