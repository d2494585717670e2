"""The map of a model whose dual needs only the kernel's values.

The hooks are first called with the identity for X. If they then state ‖w‖² plus a convex piecewise
linear loss of the scores, the dual solver finds each w as a combination of the rows that carry the
loss. Those rows become the landmarks, and the directions of the w's become the features. The model
is then fitted on these few features like on any others, and must reach the dual's value there.

If the hooks' formula is known to be `Hinges`, neither of the two expressions has to be built, which
would take most of the time of a small problem.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import ConvergenceWarning

from nsopt._typing import Floats, Ints
from nsopt.learn import _hooks, _outcome
from nsopt.learn._hooks import Solution
from nsopt.learn._kernel import EXACT_ROWS, left_out
from nsopt.learn._solving import Starts
from nsopt.learn._training import Solved, TrainingData
from nsopt.learn.kernels._axes import Axes, axes_of, vectors_of, with_vectors
from nsopt.learn.kernels._space import Space
from nsopt.learn.kernels._span import SpanMap, keeps_the_scores
from nsopt.solvers.core import MESSAGES, Budget, Monitor, Status
from nsopt.solvers.reductions import change_of
from nsopt.solvers.subsolvers.piecewise import Hinges, KernelForm, Piecewise, kernel_form
from nsopt.solvers.verify import by_bound

if TYPE_CHECKING:
    from nsopt.learn._base import DCEstimator

_TIME_SHARE = 0.8  # The duals may take this share of a time limit.
_HINGE_AXES = {"w": 0}
_TRIAL_WIDTH = 256  # The scores are tried on so many features, which few solutions span.
_TOL_SHARE = 0.5  # The duals are solved to this share of tol.
_NARROW = 32  # A trial with so many features shows whether the hooks keep X sparse.
_TRACE = 1e-13  # A coefficient below this share of the largest is rounding error.
_DEPENDENT = 1e-10  # A direction with this share of the largest squared length adds nothing.
_ROUNDING = 1e-9  # The two values of the objective may differ by this share besides their gaps.
_DENSE_ENOUGH = 1 / 32  # From this share of nonzero weights, a dense product is quicker.


class NoKernelForm(Exception):
    """The model needs explicit features."""


class _Reading(NamedTuple):
    form: KernelForm
    places: dict[str, Any]
    """For each variable, the positions of its entries in the problem's x."""
    change: Any
    """The change of variables that took a sphere's square out, if there was one."""


def solve_duals(
    model: DCEstimator[Any],
    each_problem: Iterable[TrainingData],
    _: Starts,
    budget: Budget,
    *,
    may_read: bool,
) -> list[Solved]:
    """Give the model a map for these problems, and solve them on it; or raise `NoKernelForm`.

    Unless it `may_read` their duals from the expressions, the problems must be `Hinges`.
    """
    model._options(budget.remaining)  # This names a bad parameter.
    problems = list(each_problem)
    space = problems[0]._space
    assert space is not None
    hinges = [model._hinges(data, space.diagonal[data._rows]) for data in problems]
    if all(hinges):
        axes: Axes = _HINGE_AXES
    elif may_read:
        axes, hinges = _checked_axes(model, problems[0], space), [None] * len(problems)
    else:
        raise NoKernelForm
    allowed = Budget(_TIME_SHARE * budget.remaining)
    begun = map(partial(_Dual, model, axes, space, allowed), problems, hinges)
    found = _in_turns(begun, len(problems), allowed)
    if not any(each.expansion.coefficients.any() for each in found):
        raise NoKernelForm  # There is no progress to keep, and no feature to try the hooks on.
    groups = [found] if problems[0]._parts is None else [[each] for each in found]
    weights, solved = [], list[Solved]()
    for group in groups:
        rows = group[0].rows
        own, features, starts = _span(group, axes)
        weights.append((rows, own))
        residual = left_out(space.diagonal[rows], features)
        for each, start in zip(group, starts, strict=True):
            data = each.data._with_features(features, residual)
            seconds = budget.remaining / (len(problems) - len(solved))
            solved.append(each.on_the_span(data, start, seconds))
    model.feature_map_ = span = _map_of(space, weights)
    if limit := next((each.limit for each in found if not each.expansion.is_solved), None):
        count = f"{span.landmarks.shape[0]:,} of {space.count:,} landmarks"
        message = f"{limit} allowed only {count}, so the kernel is coarser"
        _outcome.warn(f"{message}; raise {limit}", ConvergenceWarning)
    return solved


def _in_turns(begun: Iterator[_Dual], count: int, budget: Budget) -> list[_Dual]:
    """Give each dual an equal share of the time, and then share what is left among the unsolved."""
    duals = []
    for i, dual in enumerate(begun):
        duals.append(dual)
        dual.advance(budget.remaining / (count - i))
    while not budget.expired() and (left := [dual for dual in duals if dual.wants_time]):
        for i, dual in enumerate(left):
            dual.advance(budget.remaining / (len(left) - i))
    return duals


class _Dual:
    """One problem's dual, whose solving can be taken up again. Each round is an iteration."""

    def __init__(
        self,
        model: DCEstimator[Any],
        axes: Axes,
        space: Space,
        budget: Budget,
        data: TrainingData,
        hinges: Hinges | None,
    ) -> None:
        self.data, self._model, self._axes, self._budget = data, model, axes, budget
        gram = space.gram(data._parts or [np.arange(space.count)], budget)
        self.rows, self._longest, self._hinges = gram.rows, float(gram.diagonal.max()), hinges
        if hinges is None:
            form, self._places, self._change = _read(model, axes, data, space)
        else:
            form, self._change, size = hinges.form(), None, len(self.rows)
            self._places = {"w": np.arange(size + 1), "b": size + 1}
        space.check_kernel()
        self._rounds = form.rounds(gram, _TOL_SHARE * model.tol, budget)
        self.expansion = next(self._rounds)
        self._earlier: list[float] = []
        """The objective before each round."""

    @property
    def limit(self) -> Status:
        """What has stopped it, if it is not solved."""
        most = self._model.max_iter
        return "max_iter" if most is not None and len(self._earlier) >= most else "time_limit"

    @property
    def wants_time(self) -> bool:
        return not self.expansion.is_solved and self.limit == "time_limit"

    def advance(self, seconds: float) -> None:
        """It takes two rounds even without time, since the first may miss a rare class."""
        share = Budget(seconds)
        while self.wants_time and (latest := next(self._rounds, None)):
            self._earlier.append(self.expansion.fun)
            self.expansion = latest
            if len(self._earlier) > 1 and share.expired():
                return
        if self.wants_time and not self._budget.expired():
            raise NoKernelForm

    def values(self) -> Solution:
        """The offsets, and the scores in the place of each vector of the feature space."""
        x = self.expansion.x.copy()
        if (change := self._change) is not None:
            coefficients = np.zeros(len(x))
            coefficients[vectors_of(self._places, self._axes)[:, :-1]] = self.expansion.coefficients
            x[change.radius] += change.sign * (coefficients[change.centre] @ x[change.centre])
        return {name: x[at] for name, at in self._places.items()}

    def on_the_span(self, data: TrainingData, start: Solution, seconds: float) -> Solved:
        """Hinges need no further fit if their dual proves them, or if it has met a limit."""
        model, hinges, found = self._model, self._hinges, self.expansion
        if hinges is None:
            return self._confirmed(replace(data, _earlier=found.as_start()), start, seconds)
        w, b = start["w"], float(start["b"])
        x, fun = np.append(w, b), hinges.value(data.X, w, b)
        solution = model._from_hinges(data, w, b)
        _hooks.read_start(model, data, solution)  # No start is needed, but a bad one is an error.
        monitor = Monitor(tol=model.tol)
        for value in (*(self._earlier or [fun]), fun):
            monitor.record(x, value)
        monitor.replace_best(x, fun)  # It predicts better than 0 does, even if f is higher.
        bound = hinges.bound(found.coefficients[0], found.x[:-2], self._longest)
        if (result := by_bound(monitor, bound, abs(fun))) is None:
            if seconds and found.is_solved:
                return self._confirmed(data, solution, seconds)
            result = monitor.result(self.limit, bound=bound)
        result.subsolver = Piecewise.name
        return Solved(data, solution, result)

    def _confirmed(self, data: TrainingData, start: Solution, seconds: float) -> Solved:
        """The fit on the span. It ends at another value if the hooks do more with X than they
        seemed to."""
        model, found = self._model, self.expansion
        options = model._options(seconds)
        try:
            solution, result = model._solve_one(data, start, options)
        except Exception as error:
            raise NoKernelForm from error
        slack = (2 * model.tol + _ROUNDING) * abs(found.fun)
        if not -found.gap - slack <= result.fun - found.fun <= slack:
            raise NoKernelForm
        if not found.is_solved:  # The span lacks directions, so its minimum is not the model's.
            result = replace(result, status=self.limit, message=MESSAGES[self.limit], bound=-np.inf)
        return Solved(data, solution, result)


def _checked_axes(model: DCEstimator[Any], data: TrainingData, space: Space) -> Axes:
    """The model's axes, unless a cheap trial shows that it has no dual."""
    if (axes := axes_of(model)) is None or not _predicts_on_a_span(model, axes):
        raise NoKernelForm
    if space.count > EXACT_ROWS:
        _read(model, axes, data, space, _NARROW)
    return axes


def _predicts_on_a_span(model: DCEstimator[Any], axes: Axes) -> bool:
    """Whether the directions of a solution are all that its predictions read of the features."""
    if getattr(model, "_has_own_methods", False):
        return False
    rng, shapes = np.random.default_rng(0), model._shapes(_TRIAL_WIDTH)
    solution = {k: rng.normal(size=v.shape) for k, v in _hooks.new_variables(shapes).items()}
    basis = np.linalg.qr(vectors_of(solution, axes).T)[0]
    return keeps_the_scores(model, [solution], axes, rng.normal(size=(4, _TRIAL_WIDTH)), basis)


class _Identity(sp.csr_array):
    """It cannot be made dense, which would take memory for the square of the rows."""

    def toarray(self, *args: Any, **options: Any) -> Any:
        if min(self.shape) > EXACT_ROWS:
            raise NoKernelForm
        return super().toarray(*args, **options)


def _read(
    model: DCEstimator[Any], axes: Axes, data: TrainingData, space: Space, width: int | None = None
) -> _Reading:
    """The model on the identity, which has a last column of zeros; or on one wrapped to a width."""
    diagonal = space.diagonal[data._rows]
    steps, width = np.arange(len(diagonal) + 1), width or len(diagonal)
    identity = _Identity(
        (np.ones(len(diagonal)), steps[:-1] % width, steps), shape=(len(diagonal), width + 1)
    )
    data = replace(data._with_features(identity, diagonal - 1), _read=set())
    try:
        variables = _hooks.new_variables(model._shapes(width + 1))
        objective = _hooks.call(model.objective, data, variables)
        constraints = _hooks.call(model.constraints, data, variables)
        problem = _hooks.build_problem(model, objective, constraints, variables).frozen()
        layout = problem.layout
        assert layout is not None
        x = np.arange(problem.size)
        places = {name: x[layout.span(v)].reshape(v.shape) for name, v in variables.items()}
    except Exception as error:  # If the fault is the hook's, explicit features will show it.
        raise NoKernelForm from error
    positions, change = vectors_of(places, axes), None
    form = kernel_form(problem, problem.function, positions)
    if form is None and (change := change_of(problem)) is not None and not change.origin.any():
        form = kernel_form(problem, change.function, positions)
    if form is None:
        raise NoKernelForm
    return _Reading(form, places, change)


def _span(group: list[_Dual], axes: Axes) -> tuple[Floats, Floats, Iterator[Solution]]:
    """Orthonormal directions for the vectors of problems that have the same rows.

    It returns their weights on the rows, the rows' coordinates, and each problem's solution.
    """
    coefficients = np.concatenate([each.expansion.coefficients for each in group])
    values = [each.values() for each in group]
    scores = np.concatenate([vectors_of(each, axes)[:, :-1] for each in values])
    products = coefficients @ scores.T
    lengths, turn = np.linalg.eigh(products)
    kept = lengths > max(_DEPENDENT * lengths[-1], 0)
    # Vectors that are all 0 get one feature that is 0 in every row.
    turn = turn[:, kept] / np.sqrt(lengths[kept]) if kept.any() else np.zeros((len(turn), 1))
    size = np.abs(coefficients)
    weights = np.where(size > _TRACE * size.max(), coefficients, 0).T @ turn
    vectors = (products @ turn).reshape(len(group), -1, turn.shape[1])
    starts = (with_vectors(each, axes, v) for each, v in zip(values, vectors, strict=True))
    return weights, scores.T @ turn, starts


def _map_of(space: Space, weights: list[tuple[Ints, Floats]]) -> SpanMap:
    """One map from the weights of several spans, each on some rows."""
    ends = np.cumsum([0, *(own.shape[1] for _, own in weights)])
    entries = []
    for first, (rows, own) in zip(ends, weights, strict=False):
        row, column = own.nonzero()
        entries.append((own[row, column], rows[row], first + column))
    values, row, column = map(np.concatenate, zip(*entries, strict=True))
    landmarks, row = np.unique(row, return_inverse=True)
    matrix = sp.csr_array((values, (row, column)), shape=(len(landmarks), ends[-1]))
    is_dense = matrix.nnz >= _DENSE_ENOUGH * len(landmarks) * ends[-1]
    return SpanMap(
        space.kernel,
        space.landmarks(landmarks),
        matrix.toarray() if is_dense else matrix,
        ends if len(weights) > 1 else None,
    )
