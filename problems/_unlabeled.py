"""The unlabelled rows of a transductive model, their losses, and the gradual rise of their cost."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

import nsopt as ns
from nsopt._checks import check_choice, check_positive
from nsopt._typing import Floats, Matrix
from nsopt.problems._samples import check_rows, check_weight
from nsopt.problems._sphere_model import check_residual
from nsopt.problems._stages import Stages

STAGES = 8  # before the last
FIRST = 1e-2  # the first stage's C₂, as a share of the one that weighs as much as the labelled rows
ROUNDS = 20  # of relabelling and refitting, at most, in a stage before the last
STAGE_TOL = 1e-3
RATIO = 1.0


@dataclass(frozen=True, eq=False)
class Unlabeled:
    """The checked arguments that concern the unlabelled rows."""

    X: Matrix
    weight: Floats
    residual: Floats
    C: float | None
    """C₂, or None for the automatic one."""
    positives: int | None
    """How many rows to hold in the class +1."""

    @classmethod
    def of(
        cls, X: Matrix, labeled: Matrix, C: Any, fraction: Any, weight: Any, residual: Any = None
    ) -> Unlabeled:
        X, columns = check_rows(X), np.shape(labeled)[1]
        count = X.shape[0]
        if X.shape[1] != columns:
            raise ValueError(f"X_unlabeled has {X.shape[1]} columns, but X has {columns}")
        positives = None if fraction is None else round(check_fraction(fraction) * count)
        weight, residual = check_weight(weight, count), check_residual(residual, count)
        return cls(X, weight, residual, check_cost(C), positives)

    def flipped(self) -> Unlabeled:
        """The same rows with the two classes exchanged."""
        if self.positives is None:
            return self
        return replace(self, positives=len(self.weight) - self.positives)

    def costs(self, y: Any, weight: Any, C: float | None) -> tuple[float, float]:
        """C₂, and the C₂ at which these rows together weigh as much as the labelled."""
        labeled = 2.0 if C is None else C * check_weight(weight, len(y)).sum()
        even = float(labeled / self.weight.sum())
        return RATIO * even if self.C is None else self.C, even

    def loss(self, score: Any, margin: Any) -> Any:
        """Σ (margin − |score|)₊, with the class balance held. The score is affine."""
        if self.positives is None:
            return ns.sum(self.weight * ns.pos(margin - ns.abs(score)))
        weighted = self.weight * score
        agreement = 2 * _sum_largest(weighted, self.positives) - ns.sum(weighted)
        return ns.sum(self.weight * ns.maximum(margin, score, -score)) - agreement

    def imbalance(self, outside: Any) -> Any:
        """What the balance adds to `loss`, for a convex score that is positive in the class −1."""
        if self.positives is None:
            return 0.0
        weighted, negatives = self.weight * outside, len(self.weight) - self.positives
        return 2 * (ns.sum(self.weight * ns.pos(outside)) - _sum_largest(weighted, negatives))


@dataclass(frozen=True, eq=False)
class Transduction:
    """A supervised problem, and the unlabelled rows' `loss` with the costs of `Unlabeled.costs`."""

    supervised: ns.Problem
    loss: Any
    C: float
    even: float

    def problem(self, C: float | None = None) -> ns.Problem:
        """The whole problem, by default at the final C₂."""
        objective = self.supervised.objective + (self.C if C is None else C) * self.loss
        name = f"transductive {self.supervised.name}"
        return replace(self.supervised, objective=objective, name=name)

    def solve(
        self,
        supervised: ns.Result,
        stages: Stages,
        method: Callable[[Any, ns.Result], Any] = lambda method, earlier: method,
    ) -> ns.Result:
        """Raise C₂ from nearly 0, each stage from the one before. Their number is fixed.

        `method` makes a stage's solver from the one in the options and the result before.
        """
        result, options = supervised, stages.options
        given, rounds = options.get("method", "auto"), options.get("max_iter")
        for C in np.geomspace(FIRST * min(self.even, self.C), self.C, STAGES + 1)[:-1]:
            if result.status == "time_limit":
                break
            result = stages.minimize(
                self.problem(C),
                result.x,
                method=method(given, result),
                tol=STAGE_TOL * min(C / self.even, 1),
                max_iter=ROUNDS if rounds is None else min(rounds, ROUNDS),
                n_starts=1,
            )
        return stages.minimize(self.problem(), result.x, method=method(given, result))


def check_cost(C: Any) -> float | None:
    """C_unlabeled as a number, or None for "auto"."""
    if isinstance(C, str):
        check_choice("C_unlabeled", C, ("auto",))
        return None
    return check_positive("C_unlabeled", C, zero=True)


def check_fraction(fraction: Any) -> float:
    """Require a share strictly between 0 and 1."""
    if not isinstance(fraction, Real) or not 0 < float(fraction) < 1:
        raise ValueError(
            f"positive_fraction must lie strictly between 0 and 1, or be None, not {fraction!r}"
        )
    return float(fraction)


def _sum_largest(x: Any, k: int) -> Any:
    return ns.sum_largest(x, k) if k else 0.0
