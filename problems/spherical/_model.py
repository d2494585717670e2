"""A spherical model on its data: the valid range of C, the automatic settings and the solving."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

import nsopt as ns
from nsopt._checks import check_choice, check_positive
from nsopt._typing import Floats, Matrix
from nsopt.problems._ball import WithinBall
from nsopt.problems._samples import (
    barycenter,
    check_residual,
    check_rows,
    check_signs,
    check_weight,
    unit_columns,
)
from nsopt.problems._stages import Stages
from nsopt.problems.spherical._coordinates import AffineCoordinates, Coordinates
from nsopt.problems.spherical._sphere import Sphere, best_radii, distances
from nsopt.solvers.core import Budget, Monitor, OutOfTime, linear_program

_AUTO_SHIFT = 3.0  # in spreads: far enough for the sphere to act nearly as a hyperplane
_NU_STEP = 0.1  # how far the automatic ν lies from where the margin opens, towards 1
_LARGEST_NU = 0.996  # at 1, f is flat along a ray
_ROUNDING = 1e-9  # a C this near the end of its range counts as on it
_ABOVE_LEAST_C = 1.1  # the automatic C of an unbounded centre; at the least C, f is flat on a ray
_NO_OVERLAP = 1e-6  # of the lightest row's weight: ten times the tolerance of HiGHS
_TRIAL_SHIFTS = (0, 0.1, 0.3, 1)  # in max_shift; a margin opens soonest near one end or the other
_NU_GRID = 201  # values of ν from 0 to 1, in steps that are small beside _NU_STEP
_FIRST_T = 10.0  # in max_shift / spread: about the inverse multiplier of the ball on real data
_SMALL_F = 1e-2  # in spread²: f passes through 0, where a relative tolerance would mean nothing


class DegenerateSphereError(ValueError):
    """With this C, and this class inside, the sphere is empty or the model unbounded."""


@dataclass(frozen=True, eq=False)
class SphereModel:
    """The checked arguments of `nsopt.problems.spherical`."""

    X: Matrix
    y: Floats
    weight: Floats
    residual: Floats
    margin: bool
    anchor: Floats
    """The fixed centre, or the barycentre of the class +1."""
    max_shift: float
    """How far the centre may move from the anchor: 0 if it is fixed, and infinite if it is free."""
    C: float = math.nan

    @classmethod
    def of(
        cls,
        X: Matrix,
        y: Any,
        *,
        C: float | str = "auto",
        margin: bool = True,
        center: Any = "free",
        max_center_shift: float | str | None = "auto",
        weight: Any = None,
        residual: Any = None,
        budget: Budget | None = None,
    ) -> SphereModel:
        budget = budget or Budget()
        X = check_rows(X)
        y = check_signs(y, X.shape[0])
        weight, residual = check_weight(weight, len(y)), check_residual(residual, len(y))
        if not isinstance(margin, bool | np.bool_):
            raise ValueError(f"margin must be True or False, not {margin!r}")
        if isinstance(center, str):
            check_choice("center", center, ("free", "barycenter"))
            anchor = barycenter(X, weight * (y > 0))
        else:
            anchor = check_point(center, X.shape[1])
        model = cls(X, y, weight, residual, bool(margin), anchor, 0.0)
        max_shift = model._max_shift(max_center_shift)
        if isinstance(center, str) and center == "free":
            model = replace(model, max_shift=max_shift)
        if isinstance(C, str):
            check_choice("C", C, ("auto",))
            return replace(model, C=model._automatic_C(budget))
        model = replace(model, C=check_positive("C", C))
        model._check_C(budget)
        return model

    def distances(self, center: Floats) -> Floats:
        """d(x) for each row."""
        return np.asarray(distances(self.X, center) + self.residual)

    def around(self, center: Floats) -> Sphere:
        """The best sphere with this centre."""
        cost = self.C * self.weight
        return Sphere(center, *best_radii(self.distances(center), self.y, cost, margin=self.margin))

    def value(self, sphere: Sphere) -> float:
        """f at a sphere."""
        excess, cost = self.distances(sphere.center) - sphere.z, self.C * self.weight
        return float(objective(excess, self.y, sphere.z, sphere.s, cost, margin=self.margin))

    def coordinates(self, *, affine: bool) -> Coordinates:
        """New variables for the sphere: those that make the model convex, or the published ones."""
        kind = AffineCoordinates if affine else Coordinates
        return kind(self.X, self.anchor, self.max_shift, margin=self.margin)

    def method(self, method: Any, earlier: ns.Result | None = None) -> Any:
        """The solver that keeps the centre within its ball, and takes up from an earlier run."""
        if self.max_shift in (0, math.inf):
            return method
        guess = _FIRST_T * self.max_shift / self.spread
        if earlier is not None and "t" in earlier.history:
            guess = earlier.history["t"][-1]
        return WithinBall(method, self.max_shift, guess, floor=_SMALL_F * self.spread**2)

    def solve(self, stages: Stages) -> tuple[Sphere, ns.Result]:
        """The global minimum. The result's x lists the `AffineCoordinates`."""
        if self.max_shift == 0:
            return self.by_sorting()
        at, cost = self.coordinates(affine=True), self.C * self.weight
        f = objective(
            at.excess(self.X, self.residual), self.y, at.z, at.s, cost, margin=self.margin
        )
        problem = ns.Problem(f, at.values(self.around(self.anchor)), constraints=at.constraints)
        result = stages.minimize(problem, method=self.method(stages.method))
        return self.around(at.sphere(result).center), result

    def by_sorting(self) -> tuple[Sphere, ns.Result]:
        """The global minimum about the anchor."""
        monitor = Monitor()
        sphere = self.around(self.anchor.copy())
        x = np.array([sphere.z, sphere.s] if self.margin else [sphere.z])
        monitor.record(np.zeros(len(x)), self.value(Sphere(self.anchor, 0.0)))
        monitor.record(x, self.value(sphere))
        message = "Found the global minimum for this centre by sorting."
        return sphere, monitor.result("optimal", message, bound=monitor.fun)

    @cached_property
    def spread(self) -> float:
        """The root mean square distance of the rows from the anchor."""
        return math.sqrt(np.average(self.distances(self.anchor), weights=self.weight)) or 1.0

    def _max_shift(self, shift: float | str | None) -> float:
        if isinstance(shift, str):
            check_choice("max_center_shift", shift, ("auto",))
            return _AUTO_SHIFT * self.spread if self.margin else math.inf
        if shift is None or (isinstance(shift, float) and shift == math.inf):
            return math.inf
        return check_positive("max_center_shift", shift, zero=True)

    @property
    def _sizes(self) -> tuple[float, float]:
        """m and k: the weight inside, and the weight outside."""
        return float(self.weight[self.y > 0].sum()), float(self.weight[self.y < 0].sum())

    def _check_C(self, budget: Budget) -> None:
        m, k = self._sizes
        if not self.margin:
            if self.C * m <= 1 + _ROUNDING:
                raise DegenerateSphereError(
                    f"with C = {self.C:g} the best sphere is empty; C must be above 1/m = "
                    f"{1 / m:.4g}, for the m = {m:g} samples inside"
                )
            return
        if self.max_shift == math.inf:
            least, remedy = (
                self._least_free_C(budget),
                ", or max_center_shift must bound the centre",
            )
        elif self.max_shift > 0:
            least, remedy = 0.5 / min(m, k), f", which is 1/(2 min(m, k)) for m = {m:g}, k = {k:g}"
        else:
            least, remedy = 0.5 / k, f", which is 1/(2k) for the k = {k:g} samples outside"
        if least * (1 - _ROUNDING) > self.C:
            only_empty = 0 < self.max_shift < math.inf and 2 * self.C * k >= 1
            fault = "the inner sphere is empty" if only_empty else "the margin model is unbounded"
            raise DegenerateSphereError(
                f"with C = {self.C:g} {fault}; C must be at least {least:.4g}{remedy}"
            )

    def _least_free_C(self, budget: Budget) -> float:
        """The C from which the margin model with an unbounded centre has a minimum.

        By duality, the two classes' hulls must meet when no weight in them may exceed 2C. If
        time runs out, as it then has for the solver too, this is the least C of a bounded centre.
        """
        rows = sp.hstack([unit_columns(self.X), np.ones((len(self.y), 1))]).T.multiply(self.y)
        share = self.weight / self.weight.mean()
        balance = {"A_eq": rows, "b_eq": np.zeros(rows.shape[0]), "bounds": np.c_[0 * share, share]}
        try:
            overlap = linear_program(-np.ones(len(share)), budget, **balance)
        except OutOfTime:
            return 0.5 / min(self._sizes)
        if not overlap.success:
            raise ArithmeticError(f"the test of boundedness failed: {overlap.message}")
        if -overlap.fun <= _NO_OVERLAP * share.min():
            raise DegenerateSphereError(
                "the margin model is unbounded for every C, because a hyperplane separates the "
                "classes and so the centre runs off; set max_center_shift to a number or to "
                "'auto', fix the center, or set margin=False"
            )
        return float(-1 / (overlap.fun * self.weight.mean()))

    def _automatic_C(self, budget: Budget) -> float:
        """Without margin 1, or more if the sphere needs it. With it, a C that leaves s > 0."""
        m, k = self._sizes
        if not self.margin:
            return max(1.0, 2 / m)
        if self.max_shift == math.inf:
            return _ABOVE_LEAST_C * self._least_free_C(budget)
        anchor, *others = self._trial_centers()
        opening = min(
            self._opening(c) for c in (anchor, *others) if c is anchor or not budget.expired()
        )
        nu = min(opening + _NU_STEP * (1 - opening), _LARGEST_NU)
        return 0.5 / (nu * min(m, k))

    def _trial_centers(self) -> list[Floats]:
        """The anchor, and points within the ball on its far side from the class −1."""
        away = self.anchor - barycenter(self.X, self.weight * (self.y < 0))
        length = float(np.linalg.norm(away))
        if self.max_shift == 0 or length == 0:
            return [self.anchor]
        return [self.anchor + share * self.max_shift / length * away for share in _TRIAL_SHIFTS]

    def _opening(self, center: Floats) -> float:
        """The ν = 1/(2 C min(m, k)) above which f < 0 about this centre, so that s > 0; at most 1.

        −2f is the mean d of the nearest 1/(2C) samples outside, less that of the furthest inside.
        """
        d, inside, smaller = self.distances(center), self.y > 0, min(self._sizes)
        nu = np.linspace(0, 1, _NU_GRID)
        gain = _least_sums(d[~inside], self.weight[~inside], nu * smaller)
        gain += _least_sums(-d[inside], self.weight[inside], nu * smaller)
        return float(nu[gain <= 0].max())


def objective(excess: Any, y: Floats, z: Any, s: Any, cost: Floats, *, margin: bool) -> Any:
    """f, from each row's d(x) − z. The arguments are expressions or numbers."""
    if margin:
        return ns.sum(cost * ns.pos(s + y * excess)) - s
    return z + ns.sum(cost * ns.pos(y * excess))


def check_point(center: Any, size: int) -> Floats:
    """Require a finite point with `size` coordinates."""
    wanted = f"center must be 'free', 'barycenter' or a finite point with {size} coordinates"
    try:
        point = np.array(center, dtype=np.float64)
    except (TypeError, ValueError):
        raise ValueError(f"{wanted}, not {center!r:.60}") from None
    if point.shape != (size,) or not np.isfinite(point).all():
        raise ValueError(f"{wanted}, not {center!r:.60}")
    return point


def _least_sums(values: Floats, weight: Floats, amounts: Floats) -> Floats:
    """For each amount of weight, the weighted sum of the smallest values that make it up."""
    order = np.argsort(values)
    taken, sums = np.cumsum(weight[order]), np.cumsum((weight * values)[order])
    return np.asarray(np.interp(amounts, np.r_[0, taken], np.r_[0, sums]))
