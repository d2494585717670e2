"""The Hessian of the smoothed terms. Each adds JᵀBJ, for its own second derivatives B and the
Jacobian J of its argument, whose rows are formed only where B is not 0."""

from __future__ import annotations

import functools
import operator

import numpy as np
import scipy.sparse

from nsopt._typing import Floats, Ints, Matrix
from nsopt.dc.primitives import Bend
from nsopt.solvers.subsolvers.multipliers._maps import Picks, stored
from nsopt.solvers.subsolvers.multipliers._smoothed import Smoothed, State
from nsopt.solvers.subsolvers.multipliers._system import System
from nsopt.solvers.subsolvers.multipliers._terms import Kind, Term


def add_hessian(function: Smoothed, state: State, system: System) -> None:
    gradients: dict[Term, Matrix] = {}
    for k, (term, bend) in enumerate(zip(function.terms, function.bends(state), strict=True)):
        if term.is_read:
            rows = _jacobian(term, np.arange(len(term.offset)), gradients)
            gradients[term] = _summed(state.slopes[k], term.segments, rows)
        if bend is not None:
            weight = term.spread(state.weights[term.span])
            weight = weight / function.widths[k] if term.kind is Kind.KINKED else weight
            weight = weight * (state.points[k] > 0) if term.is_one_sided else weight
            _add(system, term, bend, weight, gradients)


def _jacobian(term: Term, index: Ints, gradients: dict[Term, Matrix]) -> Matrix:
    """Some rows of the derivative of a term's argument, from the gradients of earlier values."""
    parts = [link.rows(index) @ gradients[inner] for inner, link in term.links.items()]
    return functools.reduce(
        operator.add, parts if term.map.is_zero and parts else [term.map.rows(index), *parts]
    )


def _summed(factors: Floats, segments: Ints, rows: Matrix) -> Matrix:
    """Each segment's rows, added up with these factors."""
    if isinstance(rows, np.ndarray):
        return (
            factors[None] @ rows
            if len(segments) == 2
            else np.add.reduceat(factors[:, None] * rows, segments[:-1])
        )
    parts = rows.data * factors.repeat(np.diff(rows.indptr)), rows.indices, rows.indptr[segments]
    return stored(scipy.sparse.csr_array(parts, shape=(len(segments) - 1, rows.shape[1])))


def _add(
    system: System, term: Term, bend: Bend, weight: Floats, gradients: dict[Term, Matrix]
) -> None:
    """Only the rows that bend enter the system. Those that read one variable go to its diagonal."""
    diagonal, picks = weight * bend.diagonal, term.map
    if bend.factor is not None:
        rows = _jacobian(term, np.arange(len(weight)), gradients)
        system.add(np.asarray((bend.factor * np.sqrt(weight)) @ rows))
        return
    along = None if bend.along is None else np.sqrt(weight) * bend.along
    if isinstance(picks, Picks) and not term.links:
        system.diagonal += picks.transposed(picks.factor * diagonal)
        if along is not None and len(index := np.flatnonzero(along)):
            owner = np.unique(term.segments.searchsorted(index, "right"), return_inverse=True)[1]
            places, size = owner * picks.size + picks.variable[index], (owner[-1] + 1) * picks.size
            sums = np.bincount(places, (along * picks.factor)[index], size)
            system.add(sums.reshape(-1, picks.size), -1.0)
        return
    if not len(index := np.flatnonzero(diagonal > 0)):
        return
    rows, root = _jacobian(term, index, gradients), np.sqrt(diagonal[index])
    if isinstance(rows, np.ndarray):
        rows *= root[:, None]
    else:
        rows.data *= root.repeat(np.diff(rows.indptr))
    if along is not None and along.any():
        # Each segment's rows lose their part along a unit vector. Dense rows do so before they are
        # multiplied, so that nothing cancels in the system.
        ends, unit = np.unique(index.searchsorted(term.segments)), along[index] / root
        sums = _summed(unit, ends, rows)
        if isinstance(rows, np.ndarray):
            rows -= unit[:, None] * sums.repeat(np.diff(ends), axis=0)
        else:
            system.add(sums[np.flatnonzero(np.logical_or.reduceat(unit != 0, ends[:-1]))], -1.0)
    system.add(rows)
