"""Equilibration: units for the variables and for the terms' arguments, from their coefficients.

A variable's unit is the move that would change f by about its own size, if no terms cancelled. An
argument's unit is its change when all variables move by theirs. So rescaling a variable, a term or
f itself leaves the steps as they are.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt.dc.primitives import LambdaMax
from nsopt.solvers.subsolvers.multipliers._smoothed import Smoothed
from nsopt.solvers.subsolvers.multipliers._terms import Interval, Kind, Term

Sizes = tuple[Floats, Floats, float]
"""How steep and how curved some terms are along each variable, and how large they are."""
Typical = list[tuple[Floats, Floats]]
"""For each term, the sizes to expect of its slopes and of its second derivatives."""


class Units(NamedTuple):
    unit: Floats
    """That of each variable."""
    size: float
    """That of f."""

    @property
    def damping(self) -> Floats:
        """For each variable, the size of f over the square of its unit."""
        return self.size / self.unit**2


def typical_of(function: Smoothed, images: list[Floats], values: Floats) -> Typical:
    return [_typical(function, k, image, values) for k, image in enumerate(images)]


def sizes_of(
    function: Smoothed, typical: Typical, values: Floats, slope: Floats, x: Floats
) -> Sizes:
    weights, steepness, curvature = function.weights.copy(), np.abs(slope), np.zeros(len(x))
    for term, (slopes, bends) in zip(function.terms[::-1], typical[::-1], strict=True):
        weight = term.spread(weights[term.span])
        steepness = steepness + term.map.sizes_transposed(weight * slopes, 1)
        if term.kind is Kind.SMOOTH:
            curvature = curvature + term.map.sizes_transposed(weight * bends, 2)
        for inner, link in term.links.items():
            weights[inner.span] += link.sizes_transposed(weight * slopes, 1)
    size = float(function.weights @ np.abs(values) + np.abs(slope) @ np.abs(x))
    # Where the terms cancel to rounding error, their size is what it would be if they did not.
    uncancelled = float(steepness @ np.abs(x))
    return steepness, curvature, size if size > ROUNDING * uncancelled else uncancelled


def units_of(sizes: Sizes, proximal: float) -> Units:
    steepness, curvature, size = sizes[0], sizes[1] + proximal, sizes[2]
    size = size or float(steepness.mean() + curvature.mean()) or 1.0
    rates = steepness + np.sqrt(size * curvature)
    usual = rates[rates > 0].mean() if rates.any() else 1.0
    return Units(size / np.where(rates > 0, rates, usual), size)


def scales_of(function: Smoothed, typical: Typical, unit: Floats) -> list[Floats]:
    """For each term, the units of its argument. The entries of a segment share theirs."""
    moves, scales = np.empty(len(function.weights)), []
    for term, (slopes, bends) in zip(function.terms, typical, strict=True):
        squared = term.map.sizes_times(unit**2)
        for inner, link in term.links.items():
            squared = squared + link.sizes_times(moves[inner.span])
        moves[term.span] = term.summed(slopes**2 * squared + (bends * squared) ** 2)
        scale = np.sqrt(term.summed(squared) / (1 if term.counts is None else term.counts))
        if isinstance(term.primitive, LambdaMax):
            # The eigenvalues of a random p × p matrix spread 2√p times as far as its entries.
            scale *= 2 * np.diff(term.segments) ** 0.25
        scales.append(term.spread(np.where(scale > 0, scale, 1.0)))
    return scales


def _typical(function: Smoothed, k: int, image: Floats, values: Floats) -> tuple[Floats, Floats]:
    term: Term = function.terms[k]
    if term.kind is Kind.TANGENT:
        return np.abs(function.centres[k]), 0 * image
    if isinstance(term.primitive, Interval):
        return np.ones(len(image)), 0 * image
    if term.kind is Kind.KINKED:
        return np.abs(term.primitive.project(np.ones(len(image)), term.segments)), 0 * image
    a = function.argument(k, image, values)
    if term.primitive.elementwise and term.primitive.domain_end < np.inf:
        a = np.minimum(a, a.mean())  # A start at the domain's end says nothing of the units.
    slope = term.primitive.evaluate(a, term.segments)[1]
    bend, _, spectra = term.primitive.hessian(a, slope, term.segments)
    if spectra:
        bend = term.spread(np.array([each.typical for each in spectra]))
    return np.nan_to_num(np.abs(slope), posinf=1.0), np.nan_to_num(bend, posinf=1.0)
