"""The terms with their kinks rounded off: values, slopes and the Hessian, at given arguments.

A kinked term φ(a), the largest y·a over a set of slopes, is replaced by

    the largest  y·a − μ/2 ‖y − ŷ‖²  over that set.

It is taken at the projection y of ŷ + a/μ, which is also its gradient. The width μ says how far the
rounding reaches, and the centre ŷ is the term's multiplier.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from nsopt._typing import Floats
from nsopt.dc.primitives import Bend
from nsopt.solvers.subsolvers.multipliers._barrier import Barrier
from nsopt.solvers.subsolvers.multipliers._terms import Kind, Term

_STEEPEST = 1e100  # This takes the place of an infinite second derivative, as that of |t|^1.5 at 0.


class State(NamedTuple):
    """One evaluation. Each list has an entry for each term."""

    points: list[Floats]
    """The argument of a smooth term, and the point ŷ + a/μ of a kinked one."""
    slopes: list[Floats]
    values: list[Floats]
    """Of the smooth terms alone."""
    weights: Floats
    """The derivative of the whole by each term's values."""
    pulls: list[Floats]
    """The same by each term's argument."""
    is_finite: bool
    """Whether all smooth terms are. Beyond the end of its domain, a logarithm still has a slope."""


@dataclass(eq=False)
class Smoothed:
    """The methods take `images`, which hold A x + c for each term."""

    terms: list[Term]
    weights: Floats
    """With these the terms' values are added up."""
    centres: list[Floats]
    """The multipliers ŷ, and the fixed slopes of a tangent."""
    shifts: list[Any]
    """What is added to each term's values."""
    widths: list[Any]
    barriers: dict[int, Barrier] = field(default_factory=dict)
    """By their numbers, the terms whose projections have soft corners."""

    def at(self, images: list[Floats]) -> State:
        values, points, slopes, own = np.empty(len(self.weights)), [], [], []
        for k, term in enumerate(self.terms):
            point = a = self.argument(k, images[k], values)
            y, value = self.centres[k], a
            if term.kind is Kind.SMOOTH:
                value, y = term.primitive.evaluate(point := _clipped(term, a), term.segments)
            elif k in self.barriers:
                y = self.barriers[k].slopes(point := y + a / self.widths[k])
            elif term.kind is Kind.KINKED:
                y = self._projected(k, point := y + a / self.widths[k])
            if term.is_read:
                if term.kind is not Kind.SMOOTH:
                    value = term.summed(y * a - self.widths[k] / 2 * (y - self.centres[k]) ** 2)
                values[term.span] = value + self.shifts[k]
            points.append(point)
            slopes.append(y)
            own.append(value)
        return self._passed_back(points, slopes, own)

    def nudged(self, state: State, bends: list[Bend | None], changes: list[Floats]) -> State:
        """The state after a tiny change of the images. Inner values and the kinks' slopes change
        to first order, so that the change is not lost in the rounding of larger numbers."""
        values, points, slopes, own = np.empty(len(self.weights)), [], [], []
        for k, term in enumerate(self.terms):
            change, point = self.argument(k, changes[k], values), state.points[k]
            y, value, bend = state.slopes[k], state.values[k], bends[k]
            values[term.span] = term.summed(y * change)
            change = change * (point > 0) if term.is_one_sided else change
            if term.kind is Kind.SMOOTH:
                value, y = term.primitive.evaluate(
                    point := _clipped(term, point + change), term.segments
                )
            elif bend is not None:
                y = self._projected(k, y + bend.times(change / self.widths[k], term.segments))
            points.append(point)
            slopes.append(y)
            own.append(value)
        return self._passed_back(points, slopes, own)

    def exact(self, images: list[Floats]) -> Floats:
        """The terms' own values, with nothing rounded off. Constraints count as 0."""
        values = np.empty(len(self.weights))
        for k, term in enumerate(self.terms):
            a = self.argument(k, images[k], values)
            if term.kind is Kind.TANGENT:
                values[term.span] = term.summed(self.centres[k] * a) + self.shifts[k]
            else:
                values[term.span] = term.primitive.evaluate(a, term.segments)[0] + self.shifts[k]
        return values

    def below(self, state: State, images: list[Floats]) -> float:
        """The value of the state's tangent. It is affine in x, and nowhere above a feasible f."""
        values = np.empty(len(self.weights))
        for k, term in enumerate(self.terms):
            a, y = self.argument(k, images[k], values), state.slopes[k]
            if term.kind is Kind.SMOOTH:
                values[term.span] = state.values[k] + term.summed(y * (a - state.points[k]))
            else:
                values[term.span] = term.summed(y * a) + self.shifts[k]
        return float(self.weights @ values)

    def bends(self, state: State) -> list[Bend | None]:
        """The Hessian of each smooth term, and the Jacobian of each kinked term's projection."""
        bends: list[Bend | None] = []
        for k, term in enumerate(self.terms):
            point, y = state.points[k], state.slopes[k]
            if term.kind is Kind.SMOOTH:
                bend = term.primitive.hessian(point, y, term.segments)
                bends.append(bend._replace(diagonal=np.fmin(bend.diagonal, _STEEPEST)))
            elif k in self.barriers:
                bends.append(Bend(self.barriers[k].bend(point)))
            elif term.kind is Kind.KINKED:
                bends.append(
                    term.primitive.projection_bend(_clipped(term, point), y, term.segments)
                )
            else:
                bends.append(None)
        return bends

    def argument(self, k: int, image: Floats, values: Floats) -> Floats:
        for inner, link in self.terms[k].links.items():
            image = image + link.times(values[inner.span])
        return image

    def _projected(self, k: int, point: Floats) -> Floats:
        term = self.terms[k]
        return np.asarray(term.primitive.project(_clipped(term, point), term.segments))

    def _passed_back(self, points: list[Floats], slopes: list[Floats], own: list[Floats]) -> State:
        weights, pulls = self.weights.copy(), []
        for term, y in zip(self.terms[::-1], slopes[::-1], strict=True):
            pulls.append(pull := term.spread(weights[term.span]) * y)
            for inner, link in term.links.items():
                weights[inner.span] += link.transposed(pull)
        smooth = (
            value for term, value in zip(self.terms, own, strict=True) if term.kind is Kind.SMOOTH
        )
        is_finite = math.isfinite(sum(value.sum() for value in smooth))
        return State(points, slopes, own, weights, pulls[::-1], is_finite)


def _clipped(term: Term, point: Floats) -> Floats:
    return np.maximum(point, 0) if term.is_one_sided else point
