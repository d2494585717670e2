"""Solve a transductive problem by raising the cost of its unlabelled rows in stages."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import nsopt as ns
from nsopt.problems._ball import WithinBall
from nsopt.problems._stages import Stages

_STAGES = 8  # before the last one, at any size of the data
_ROUNDS = 20  # of relabelling and refitting, at most, in each of those
_FIRST = 1e-2  # the first stage's cost, as a share of `Transduction.even`
_STAGE_TOL = 1e-3  # a stage only supplies the next one's start


@dataclass(frozen=True, eq=False)
class Transduction:
    """A supervised problem, plus `C` times the `loss` of the unlabelled rows."""

    supervised: ns.Problem
    loss: Any
    C: float
    even: float
    """The C at which the unlabelled rows together weigh as much as the labelled."""
    objective: Any = None
    """The whole objective, if it is not that sum. The stages then only lead up to it."""

    def problem(self, C: float | None = None) -> ns.Problem:
        """The whole problem, or that of a stage with a lower C."""
        objective = self.objective
        if C is not None or objective is None:
            objective = self.supervised.objective + (self.C if C is None else C) * self.loss
        name = f"transductive {self.supervised.name}"
        return replace(self.supervised, objective=objective, name=name)

    def solve(
        self,
        supervised: ns.Result,
        stages: Stages,
        method: Callable[[Any, ns.Result], Any] = lambda method, earlier: method,
    ) -> ns.Result:
        """Go on from the supervised result, and return that of the last stage.

        `method` makes a stage's solver from the one in the options and the result before.
        """
        result, given, limit = supervised, stages.method, stages.options.get("max_iter")
        for C in np.geomspace(_FIRST * min(self.even, self.C), self.C, _STAGES + 1)[:-1]:
            if result.status in ("time_limit", "infeasible", "unbounded"):
                break
            solver = method(given, result)
            result = stages.minimize(
                self.problem(C),
                result.x,
                method=replace(solver, finish=False) if isinstance(solver, WithinBall) else solver,
                tol=_STAGE_TOL * min(C / self.even, 1),
                max_iter=_ROUNDS if limit is None else min(limit, _ROUNDS),
                n_starts=1,
            )
        start = None if result.status == "unbounded" else result.x
        return stages.minimize(self.problem(), start, method=method(given, result))
