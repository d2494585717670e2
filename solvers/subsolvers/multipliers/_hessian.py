"""The Hessian of the smoothed terms. Each adds JᵀBJ, for its own second derivatives B and the
Jacobian J of its argument. A row of J is formed only where B is not 0, or where such a row of a
later term reads it."""

from __future__ import annotations

import functools
import operator
from typing import Any

import numpy as np
import scipy.sparse

from nsopt._typing import Floats, Ints, Matrix
from nsopt._work import check_limit
from nsopt.dc.primitives import Bend, Role
from nsopt.solvers.subsolvers._maps import Picks, is_dense, stored
from nsopt.solvers.subsolvers.multipliers._smoothed import Smoothed, State
from nsopt.solvers.subsolvers.multipliers._system import System
from nsopt.solvers.subsolvers.multipliers._terms import Kind, Term

_HELD = 2**21  # Dense rows of more entries than these are multiplied out in parts.
_SAMPLE = 40  # Far from the solution, so many rows for each variable stand for all within kinks.


def add_hessian(function: Smoothed, state: State, system: System) -> None:
    bends, terms, weights, passed = function.bends(state), function.terms, {}, {}
    read: dict[Term, Any] = {term: np.zeros(len(term.segments) - 1, bool) for term in terms}
    for k, term in reversed(list(enumerate(terms))):
        weight = term.spread(state.weights[term.span])
        weight = weight / function.widths[k] if term.kind is Kind.KINKED else weight
        weights[k] = weight * (state.points[k] > 0) if term.is_one_sided else weight
        passed[k] = term.is_read and term.spread(read[term]) & (state.slopes[k] != 0)
        for inner, link in term.links.items():
            bend = bends[k]
            own = bend is not None and (bool(bend.spectra) | (weights[k] * bend.diagonal > 0))
            read[inner] |= link.read_by(np.zeros(len(weight), bool) | own | passed[k])
    gradients: dict[Term, Matrix] = {}
    for k, term in enumerate(terms):
        if term.is_read:
            rows = _jacobian(term, index := np.flatnonzero(passed[k]), gradients)
            ends = index.searchsorted(term.segments)
            gradients[term] = _summed(state.slopes[k][index], ends, rows)
        if (bend := bends[k]) is not None:
            _add(system, term, bend, weights[k], gradients)


def _jacobian(term: Term, index: Ints, gradients: dict[Term, Matrix]) -> Matrix:
    """Some rows of the derivative of a term's argument, from the gradients of earlier values."""
    parts = [link.rows(index) @ gradients[inner] for inner, link in term.links.items()]
    return functools.reduce(
        operator.add, parts if term.map.is_zero and parts else [term.map.rows(index), *parts]
    )


def _summed(factors: Floats, segments: Ints, rows: Matrix) -> Matrix:
    """Each segment's rows, added up with these factors."""
    if isinstance(rows, np.ndarray):
        if len(segments) == 2:
            return factors[None] @ rows
        parts = factors, np.arange(len(factors)), segments
        return scipy.sparse.csr_array(parts, shape=(len(segments) - 1, len(factors))) @ rows
    parts = rows.data * factors.repeat(np.diff(rows.indptr)), rows.indices, rows.indptr[segments]
    return stored(scipy.sparse.csr_array(parts, shape=(len(segments) - 1, rows.shape[1])))


def _scaled(rows: Matrix, factors: Floats) -> Matrix:
    """It works in place."""
    if isinstance(rows, np.ndarray):
        rows *= factors[:, None]
    else:
        rows.data *= factors.repeat(np.diff(rows.indptr))
    return rows


def _product(
    term: Term, index: Ints, root: Floats, gradients: dict[Term, Matrix], size: int
) -> Floats:
    """RᵀR, packed, for these rows of the Jacobian times `root`. Few of them are held at a time."""
    (system := System()).begin(np.zeros(size))
    for part in np.array_split(np.arange(len(index)), 1 + len(index) * size // _HELD):
        check_limit()
        system.add(_scaled(_jacobian(term, index[part], gradients), root[part]))
        system.multiply_out()
    return system.packed()


def _gram(term: Term, weight: Floats, size: int) -> Floats:
    """The Hessian of weighted squares, which only other weights can change."""
    known = term.gram
    if known is None or not np.array_equal(known[0], weight):
        rows = np.arange(len(weight))
        known = term.gram = weight, _product(term, rows, np.sqrt(weight), {}, size)
    return known[1]


def _add(
    system: System, term: Term, bend: Bend, weight: Floats, gradients: dict[Term, Matrix]
) -> None:
    """Only the rows that bend enter the system. Those that read one variable go to its diagonal."""
    diagonal, picks = weight * bend.diagonal, term.map
    if bend.spectra:
        for each, index in zip(
            bend.spectra, np.split(np.arange(len(weight)), term.segments[1:-1]), strict=True
        ):
            system.add_spectral(_jacobian(term, index, gradients), each, weight[index[0]])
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
    is_square = term.kind is Kind.SMOOTH and term.primitive.role is Role.SQUARE and not term.links
    size = len(system.diagonal)
    is_tall = 2 * len(index) >= size and is_dense(picks.entries, len(weight), size)
    if is_square and is_tall:
        system.add_packed(_gram(term, diagonal, size))
        return
    is_sampled = term.kind is Kind.KINKED and along is None and not term.links
    stride = 1 + is_sampled * len(index) // (_SAMPLE * size)
    root = np.sqrt(stride * diagonal[index := index[::stride]])
    if (
        is_tall
        and along is None
        and len(index) * size > _HELD
        and system.would_factorise(len(index))
    ):
        system.add_packed(_product(term, index, root, gradients, size))
        return
    rows = _scaled(_jacobian(term, index, gradients), root)
    if along is not None and along.any():
        # Each segment's rows lose their part along a unit vector. Dense rows do so before they are
        # multiplied, so that nothing cancels in the system.
        ends, unit = index.searchsorted(term.segments), along[index] / root
        ends = ends[np.diff(ends, prepend=-1) > 0]
        sums = _summed(unit, ends, rows)
        if isinstance(rows, np.ndarray):
            rows -= unit[:, None] * sums.repeat(np.diff(ends), axis=0)
        else:
            system.add(sums[np.flatnonzero(np.logical_or.reduceat(unit != 0, ends[:-1]))], -1.0)
    system.add(rows)
