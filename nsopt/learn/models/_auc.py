"""Exact AUC maximisation as an estimator."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import check_is_fitted

import nsopt as ns
from nsopt._checks import check_count, check_positive
from nsopt._typing import Floats
from nsopt.learn import _formula, _hooks, _witnesses
from nsopt.learn._hooks import Formulation, Solution
from nsopt.learn._training import ClassSamples, TrainingData
from nsopt.learn.models._hyperplane import HyperplaneClassifier
from nsopt.problems import Stages, auc, mil
from nsopt.solvers import Result
from nsopt.solvers.core import Budget

_KERNEL_EPSILON = 1e-7  # a kernel's map reproduces equal rows only to about 1e-10
_DC_OPTIONS: tuple[str, ...] = ("method", "n_starts", "n_jobs")
_START_SPREAD = 3.0  # of the scores, in margins: most pairs are settled, and some on the ramp
_CHOICE_SHARE = 0.25  # The choice of the positive class may take this share of the time.
_CHOICE_TOL = 1e-3  # That choice needs only rough objectives.
_ROUNDING = 1e-9  # relative: a smaller rise of f is none


@dataclass
class AUCClassifier(HyperplaneClassifier):
    """The hyperplane with the largest training AUC, with a proof or else a bound.

    X is a list of bags, each scored by its best instance, or one 2-D array of rows. The fit finds
    the w that ranks the most pairs of a positive and a negative bag correctly, ties counting as
    losses, widens its margin locally, and then chooses the offset b. A fit that reaches
    `time_limit` warns, and keeps its best w and a valid bound.

    See `nsopt.problems.auc.maximize` for the model, and `DCClassifier` for the shared parameters
    and attributes. ``solver``, ``n_starts`` and ``n_jobs`` act on the DC problems that supply the
    first rankings. A pair weighs the product of its bags' weights.

    The proof rests on the model as it is. If a subclass changes `variables`, `scores`, `pool`
    or `objective`, or the best ranking breaks its `constraints`, the fit goes on from that ranking
    to a local minimum of `objective`, and ``result_`` is that run's.

    Parameters
    ----------
    offset : {"hinge", "soft", "hard", "ramp"}
        The loss that b minimises. See `nsopt.problems.auc.offset`.
    ramp : float
        The cap R of the ramp loss, measured with ‖w‖∞ = 1.
    rho : float
        Above 0, maximise the number of pairs won by a margin of 1, less (ρ/2)‖w‖².
    epsilon : float
        The least lead that wins a pair, on standardised columns with ‖w‖∞ = 1. With a kernel it
        is at least 1e-7.
    branching : {"auto", "directions", "integers"}
    tol : float
        With ``rho > 0``, the gap in pairs that counts as optimal. The count alone is exact.
    time_limit : float, optional
        Seconds for the whole fit, 10 by default.

    Attributes
    ----------
    auc_ : float, or with more than two classes an array
        The training AUC, recounted from the weights.
    auc_bound_ : like `auc_`
        No hyperplane has a larger training AUC. With ``rho=0``, the search's status is
        ``"optimal"`` exactly when the two are equal. It is 1 for a subclass's own scores.
    coef_, intercept_ : ndarray
        w, for the linear kernel, and b. With ``rho=0``, ‖w‖∞ = 1 unless w = 0.

    Examples
    --------
    >>> model = AUCClassifier().fit([[0], [1], [2], [3]], [0, 1, 0, 1])
    >>> model.auc_, model.auc_bound_, model.result_.status
    (0.75, 0.75, 'optimal')
    """

    takes = "bags"
    _family = "auc"
    _rows_as_bags = True

    offset: str = "hinge"
    ramp: float = 1.0
    rho: float = 0.0
    epsilon: float = 1e-9
    branching: str = "auto"
    tol: float = field(default=1e-6, kw_only=True)
    time_limit: float | None = field(default=10.0, kw_only=True)

    def objective(self, data: TrainingData, /, *args: Any, **variables: Any) -> Any:
        """The ramp loss of the pairs, a DC stand-in for the number lost, plus (ρ/2)‖w‖²."""
        at = self._bind_variables(args, variables)
        loss = auc.ramp_loss(self._bag_scores(data, at), data.y, data.weight)
        loss += 0 * at["b"]  # which cancels in each pair, and is set afterwards
        return loss + self.rho / 2 * ns.sum_squares(at["w"]) if self.rho else loss

    @property
    def auc_(self) -> float | Floats:
        return self._by_class("auc")

    @property
    def auc_bound_(self) -> float | Floats:
        return self._by_class("auc_bound")

    def _by_class(self, name: str) -> float | Floats:
        check_is_fitted(self)
        values = [float(solution[name]) for solution in self.solutions_]
        return values[0] if len(values) == 1 else np.array(values)

    def _treats_classes_alike(self, data: TrainingData) -> bool:
        return data.X.shape[0] == len(data.y) and _formula.is_plain(self, data)

    def _candidates(self, samples: ClassSamples, shared: TrainingData, budget: Budget) -> list[Any]:
        """The multiple-instance SVM decides, since a search in the wrong class would not end."""
        candidates = super()._candidates(samples, shared, budget)
        if len(candidates) == 1 or not _formula.is_plain(self, self._with_labels(samples, shared)):
            return candidates
        X, groups, weight, evidence = shared.X, shared.groups, shared._weight, []
        assert groups is not None
        if self.feature_map_ is None:  # The count of pairs does not depend on the columns' units.
            X = StandardScaler(with_mean=isinstance(X, np.ndarray)).fit_transform(X)
        y, seconds = np.where(samples.codes == candidates[0], 1.0, -1.0), budget.remaining
        for sign in (1.0, -1.0):
            problem = mil.problem(X, sign * y, groups, weight=weight / weight.mean())
            result = ns.minimize(problem, tol=_CHOICE_TOL, time_limit=_CHOICE_SHARE * seconds / 2)
            scores = X @ result[problem["w"]]
            pooled = ns.max(scores, groups=groups)
            evidence.append(_witnesses.witness_evidence(scores, pooled, groups, sign * y > 0))
        return [candidates[int(evidence[1] > evidence[0])]]

    def _problem(self, data: TrainingData) -> ns.Problem:
        raise ValueError(
            "AUCClassifier has no DC problem: it counts pairs. "
            "nsopt.problems.auc.milp gives its model for other solvers"
        )

    def find_solution(
        self, data: TrainingData, previous: Solution | None, options: dict[str, Any]
    ) -> tuple[Solution, Result]:
        """The exact search, and then a descent if other hooks change the model."""
        stages, changed = Stages(options), not _formula.has_plain_objective(self, data)
        shapes = self.variables(data.X.shape[1])
        given = _hooks.read_start(self, data, shapes)
        if not changed and _formula.is_unconstrained(self, data):
            if "b" in given:
                raise ValueError(
                    f"start() of {type(self).__name__} gives b, which follows from w by the loss "
                    "that offset= names; give only w"
                )
            return self._search(data, previous, given, stages.options)
        formulation = self._formulate(data)
        half = stages.options | {"time_limit": stages.budget.remaining / 2}
        best, result = self._search(data, previous, given, half)
        if not changed and formulation.problem.violation(formulation.point(best)) == 0:
            return best, result
        start = {name: np.zeros(shape) for name, shape in shapes.items()}
        start |= _hooks.fitting(self._on_the_ramp(data, best), shapes)
        start |= {name: value + start[name] * 0 for name, value in given.items()}
        warm = previous is not None and formulation.point(previous) is not None
        solution, result = formulation.solve(previous if warm else start, stages)
        solution = self._with_offset(data, formulation, solution)
        reached = auc.share_won(self._bag_scores(data, solution), data.y, data.weight)
        bound = best["auc_bound"] if _formula.has_plain_scores(self, data) else 1.0
        return solution | {"auc": reached, "auc_bound": max(bound, reached)}, result

    def _search(
        self,
        data: TrainingData,
        previous: Solution | None,
        start: Solution,
        options: dict[str, Any],
    ) -> tuple[Solution, Result]:
        """The best hyperplane of the plain model."""
        auc.offset([0, 1], [-1, 1], self.offset, ramp=self.ramp)  # refuse bad values up front
        check_count("n_starts", self.n_starts)
        linear, epsilon = self.feature_map_ is None, check_positive("epsilon", self.epsilon)
        dc_options = {name: options.pop(name) for name in _DC_OPTIONS if name in options}
        result = auc.maximize(
            data.X,
            data.y,
            data.groups,
            weight=data.weight,
            epsilon=epsilon if linear else max(epsilon, _KERNEL_EPSILON),
            rho=self.rho,
            normalize=linear,
            branching=self.branching,
            x0=self._first_direction(data.X.shape[1], previous or {}, start),
            dc_options=dc_options,
            **options,
        )
        w = result.x
        b = self._offset(data, ns.max(data.X @ w, groups=data.groups), w)
        return {"w": w, "b": b, "auc": result.auc, "auc_bound": result.auc_bound}, result

    def _first_direction(self, size: int, previous: Solution, start: Solution) -> Any:
        if np.shape(previous.get("w", ())) == (size,):
            return previous["w"]
        if "w" not in start or self.variables(size)["w"] not in (size, (size,)):
            return None
        return np.full(size, start["w"]) if np.ndim(start["w"]) == 0 else start["w"]

    def _offset(self, data: TrainingData, scores: Floats, w: Any) -> float:
        ramp = self.ramp * (np.abs(w).max() or 1.0)
        return auc.offset(scores, data.y, self.offset, ramp=ramp, weight=data.weight)

    def _bag_scores(self, data: TrainingData, values: Solution) -> Any:
        assert data.groups is not None
        return self.pool(self._call_scores(data.X, data.residual, values), data.groups)

    def _on_the_ramp(self, data: TrainingData, best: Solution) -> Solution:
        """The hyperplane at a length that suits a margin of 1, which it has already if ρ > 0."""
        spread = np.std(ns.max(data.X @ best["w"], groups=data.groups))
        factor = 1.0 if self.rho or not spread else _START_SPREAD / spread
        return {name: factor * best[name] for name in ("w", "b")}

    def _with_offset(
        self, data: TrainingData, formulation: Formulation, solution: Solution
    ) -> Solution:
        """Move b to where `offset` puts it, unless the objective or a constraint objects."""
        if "b" not in solution:
            return solution
        scores = self._bag_scores(data, solution)
        rate = np.mean(self._bag_scores(data, solution | {"b": solution["b"] + 1}) - scores)
        if not rate:
            return solution
        shift = self._offset(data, scores, solution.get("w", 1.0)) / rate
        moved, problem = solution | {"b": solution["b"] + shift}, formulation.problem
        old, new = (problem.with_start(formulation.point(at)).start for at in (solution, moved))
        f = problem.function(old)
        higher = problem.function(new) > f + _ROUNDING * max(abs(f), 1)
        return solution if higher or problem.violation(new) > problem.violation(old) else moved
