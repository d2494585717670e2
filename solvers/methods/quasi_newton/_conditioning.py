"""Whether an expression's coefficients can hide a slope from a diagonal metric.

They can if columns are nearly dependent, as timestamps and an intercept are. f then falls along a
valley in which large moves of several variables cancel, and its slope there is tiny. This test
rules that out for the usual models, at the cost of one Gram matrix. It answers no when in doubt.
"""

from __future__ import annotations

from functools import partial

import numpy as np
from scipy.linalg import lapack

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt.dc import adjoints_of
from nsopt.dc.graph import Form, MatrixProduct, Node, nodes_of
from nsopt.solvers.core import Problem

_LEAST_CURVATURE = 1e-5  # Columns of length 1 must curve by this much along every direction.
_WIDEST = 500  # The Gram matrix of more columns costs more than the steps that it can save.
_SAMPLE = 5  # So many rows for each column are tried first.


def has_clear_columns(problem: Problem) -> bool:
    """Whether no argument of a nonlinear term reads nearly dependent columns."""
    forms = problem.forms
    return problem.kept("clear columns", partial(_are_clear, forms), *forms)


def stays_clear(problem: Problem, x: Floats) -> bool:
    """Whether the columns stay independent on the rows that have a slope at x. A row whose loss
    is flat there does not help to tell them apart."""
    return all(problem.each(partial(_stays_clear, x)))


def _stays_clear(x: Floats, problem: Problem) -> bool:
    if not has_clear_columns(problem):
        return False
    if not (matrices := _matrices(problem.forms[:1])):
        return True
    data: dict[int, tuple[Floats, Floats]] = {}
    adjoints = adjoints_of(problem.function, x, [*matrices])
    for X, adjoint in zip(matrices.values(), adjoints, strict=True):
        weight = np.abs(adjoint).reshape(len(X), -1).sum(axis=1)
        data[id(X)] = X, data.get(id(X), (X, 0))[1] + weight
    return all(_is_well_conditioned(X, weight) for X, weight in data.values())


def _are_clear(forms: list[Form]) -> bool:
    if not all(_adds_like_terms(node.operand) for node in nodes_of(forms)):
        return False
    return all(map(_is_well_conditioned, {id(X): X for X in _matrices(forms).values()}.values()))


def _matrices(forms: list[Form]) -> dict[Node, Floats]:
    """The data of each dense product that has several rows and columns."""
    matrices: dict[Node, Floats] = {}
    for node in nodes_of(forms):
        if isinstance(node, MatrixProduct) and node.is_linear:
            matrices[node] = node.matrices(node.factors.offset)[0]
        elif node.matrix is not None:
            matrices[node] = node.matrix
    return {node: X for node, X in matrices.items() if min(X.shape) > 1}


def _adds_like_terms(form: Form) -> bool:
    """Whether each entry reads one dense product at most, and weighs its terms in the same
    proportions as the other entries do. Those are sums, differences and intercepts, and no data.

    A nonlinear node is ignored if each of its values is read by at most two entries.
    """
    terms = [
        (node, rows)
        for node, rows in form.terms.items()
        if len(rows.col) and (node.is_affine or np.bincount(rows.col).max() > 2)
    ]
    if not terms or (len(terms) == 1 and terms[0][1].counts.max() == 1):
        return True
    if np.max(sum(rows.counts for node, rows in terms if node.matrix is not None)) > 1:
        return False
    totals = sum(rows.row_sums(np.abs(rows.val)) for _, rows in terms)
    shares = (np.abs(rows.val) / np.repeat(totals, rows.counts) for _, rows in terms)
    # Shares that are only nearly the same come from columns that are nearly dependent.
    halves = (2 * each / each.min() for each in shares)
    return all(h.max() < 4.5 and np.abs(h - h.round()).max() <= ROUNDING for h in halves)


def _is_well_conditioned(X: Floats, weight: Floats | None = None) -> bool:
    """An intercept may stand beside X, so X gets a column of ones unless it has a constant one.

    A row counts by its weight, but no more than the median one does.
    """
    (m, d), share = X.shape, np.ones(len(X))
    if d > min(m - 1, _WIDEST):
        return False
    if weight is not None and np.count_nonzero(weight):
        share = np.minimum(weight / np.median(weight[weight != 0]), 1)
    squares = np.append(np.einsum("i,ij,ij->j", share, X, X), share.sum())
    is_used = squares > 0
    alike = np.flatnonzero((X[0] == X[-1]) & (X[0] != 0))
    is_used[d] = not (X[:, alike] == X[0, alike]).all(axis=0).any()
    # More rows only add curvature, so a sample of them that has enough settles the matter.
    for stride in sorted({1 + m // (_SAMPLE * d), 1}, reverse=True):
        rows = np.c_[X[::stride], np.ones(len(share[::stride]))] * np.sqrt(share[::stride, None])
        gram = (rows.T @ rows - np.diag(_LEAST_CURVATURE * squares))[np.ix_(is_used, is_used)]
        if np.isfinite(gram).all() and not lapack.dpotrf(gram)[1]:
            return True
    return False
