"""The atoms, by theme. Each is a short composition of primitives and affine maps.

An atom takes expressions or plain arrays, and gives a plain array for plain arrays.
"""

from nsopt.dc.atoms._arrays import concatenate, cumsum, diff, rearranged, stack, trace
from nsopt.dc.atoms._norms import norm, quad_over_lin, squared_distances, sum_squares
from nsopt.dc.atoms._oracle import convex
from nsopt.dc.atoms._order import quantile, singular_values, sort
from nsopt.dc.atoms._penalties import capped_l1, log_sum, mcp, scad
from nsopt.dc.atoms._piecewise import abs, clip, clipped, maximum, minimum, pos
from nsopt.dc.atoms._powers import power, sqrt, square
from nsopt.dc.atoms._products import divide, inner_product, multiply, quad_form
from nsopt.dc.atoms._reductions import max, mean, min, sum, sum_largest, sum_smallest
from nsopt.dc.atoms._smooth import entr, exp, huber, log, log1p, log_sum_exp, logistic
from nsopt.dc.atoms._spectral import ky_fan, lambda_max, lambda_min, log_det
from nsopt.dc.atoms._waves import arctan, cos, erf, sin

__all__ = [
    "abs",
    "arctan",
    "capped_l1",
    "clip",
    "clipped",
    "concatenate",
    "convex",
    "cos",
    "cumsum",
    "diff",
    "divide",
    "entr",
    "erf",
    "exp",
    "huber",
    "inner_product",
    "ky_fan",
    "lambda_max",
    "lambda_min",
    "log",
    "log1p",
    "log_det",
    "log_sum",
    "log_sum_exp",
    "logistic",
    "max",
    "maximum",
    "mcp",
    "mean",
    "min",
    "minimum",
    "multiply",
    "norm",
    "pos",
    "power",
    "quad_form",
    "quad_over_lin",
    "quantile",
    "rearranged",
    "scad",
    "sin",
    "singular_values",
    "sort",
    "sqrt",
    "square",
    "squared_distances",
    "stack",
    "sum",
    "sum_largest",
    "sum_smallest",
    "sum_squares",
    "trace",
]
