"""DCEstimator: the hooks, the fit and the scores that classifiers and regressors share."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

import nsopt as ns
from nsopt._checks import check_choice, check_count, check_positive
from nsopt._typing import Floats, Ints, Matrix, Shape
from nsopt.learn import _hooks, _outcome, blocks, inputs, kernels
from nsopt.learn._features import KernelFeatures, SharedMaps
from nsopt.learn._hooks import Formulation, Solution
from nsopt.learn._kernel import BLOCK_ROWS, left_out, row_blocks
from nsopt.learn._solving import SolveEach, solve_each
from nsopt.learn._training import RESERVED, Samples, Solved, TrainingData, check_weights_read
from nsopt.problems import Stages
from nsopt.solvers.core import Budget, Result, random_generator

if TYPE_CHECKING:
    from nsopt.solvers import Solver
    from nsopt.solvers.subsolvers.piecewise import Hinges

S = TypeVar("S", bound=Samples)

_MOST_SCORES = 2**23  # Predicting holds at most so many scores of single solutions at a time.


def takes_bags(model: DCEstimator[Any]) -> bool:
    """Whether the model has the methods for instances."""
    return model.takes == "bags"


@dataclass(kw_only=True, eq=False, repr=False)
class DCEstimator(KernelFeatures, Generic[S]):
    """An estimator that solves the problem of its hooks once for each column of its scores.

    `DCClassifier` and `DCRegressor` say what those columns are, and what their scores mean.
    """

    takes: ClassVar[str] = "rows"
    side_data: ClassVar[tuple[str, ...]] = ()
    _can_take: ClassVar[tuple[str, ...]] = ("rows", "bags")
    _rows_as_bags: ClassVar[bool] = False  # If true, a 2-D array stands for bags of one instance.
    _scores_instances: ClassVar[bool] = True  # If false, the hooks see one row for each bag.
    _family: ClassVar[str] = ""  # Each built-in model sets the name of its problem.
    _positional_variables: ClassVar[tuple[str, ...]] = ()  # Its objective takes these in order.
    _optional_variables: ClassVar[Mapping[str, float]] = {}  # Dropped variables get these values.
    # Like scikit-learn's group splitters, a fit asks for routed groups unless it is told not to.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True}

    solver: str | Solver = "auto"
    tol: float = 1e-4
    max_iter: int | None = 100_000
    time_limit: float | None = None
    warm_start: bool = False
    n_starts: int = 1
    random_state: Any = None
    n_jobs: int | None = None

    def __init_subclass__(cls, **options: Any) -> None:
        inputs.keep_groups(cls)
        # A fit cannot do without its side data, so it requests them too, and not a parent's.
        if known := [name for base in cls.__mro__ for name in inputs.side_names(base)]:
            cls.__metadata_request__fit = {name: name in inputs.side_names(cls) for name in known}
        super().__init_subclass__(**options)
        # A plain @dataclass replaces these three, unless the class has them as its own.
        for name in ("__eq__", "__hash__", "__repr__"):
            setattr(cls, name, getattr(cls, name))

    # The model, which a subclass defines.

    def variables(self, n_features: int) -> Mapping[str, Any]:
        """The shape of each variable, by name. The other hooks get those that they name.

        In place of a shape, a `Variable` declares one with its options, such as ``nonneg=True``.
        A joint multiclass model takes ``n_classes`` too.
        """
        raise NotImplementedError(f"{type(self).__name__} must define variables(n_features)")

    def scores(self, X: Matrix, /, *args: Any, **variables: Any) -> Any:
        """The score of each row or instance: positive for the class +1, or a regressor's y.

        A joint multiclass model gives a column for each class. After fitting, the variables are
        arrays. If the method has a parameter ``residual``, it also gets what the kernel's map
        leaves out of each row (see `TrainingData`).
        """
        raise NotImplementedError(f"{type(self).__name__} must define scores(X, ...)")

    def objective(self, data: TrainingData, /, *args: Any, **variables: Any) -> Any:
        """The expression to minimise."""
        raise NotImplementedError(f"{type(self).__name__} must define objective(data, ...)")

    def constraints(self, data: TrainingData, /, *args: Any, **variables: Any) -> Sequence[Any]:
        """Comparisons of expressions that the solution must satisfy. By default, none."""
        return ()

    def start(self, data: TrainingData) -> Mapping[str, Any]:
        """Starting values by name. Variables that are left out start at 0."""
        return {}

    def pool(self, scores: Any, groups: Ints) -> Any:
        """Each bag's score from the scores of its instances. By default, the largest."""
        return ns.max(scores, groups=groups)

    def find_solution(
        self, data: TrainingData, previous: Solution | None, options: dict[str, Any]
    ) -> tuple[Solution, Result]:
        """The solving strategy: one entry of ``solutions_``, and the `Result`.

        `previous` is a solution to start from, or None, and `options` are keywords of
        `nsopt.minimize`. By default, one run of that solves the problem of the other hooks.
        """
        stages = Stages(options)
        return self._formulate(data).solve(previous, stages, data._earlier)

    # From the hooks to a problem.

    def _formulate(self, data: TrainingData) -> Formulation:
        variables = _hooks.new_variables(self._shapes(data.X.shape[1]))
        constraints = _hooks.call(self.constraints, data, variables)
        if isinstance(data.X, blocks.RemoteRows):
            objective: Any = blocks.sharded_objective(self, data, variables, constraints)
        else:
            objective = _hooks.call(self.objective, data, variables)
        start = _hooks.read_start(self, data, variables)
        problem = _hooks.build_problem(self, objective, constraints, variables)
        x0 = {variables[name]: value for name, value in start.items()}
        return Formulation(problem.with_start(x0), variables)

    def _shapes(self, n_features: int) -> Mapping[str, Any]:
        return self.variables(n_features)

    def _problem(self, data: TrainingData) -> ns.Problem:
        return self._formulate(data).problem

    def _bind_variables(self, args: Sequence[Any], variables: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments of a built-in objective by name. A subclass may pass them by position."""
        names = self._positional_variables
        if len(args) > len(names):
            raise TypeError(f"objective() takes only {', '.join(names)} by position")
        named = {**self._optional_variables, **dict(zip(names, args, strict=False)), **variables}
        if missing := [name for name in names if name not in named]:
            raise TypeError(
                f"the built-in objective of {type(self).__name__} needs the variable "
                f"{missing[0]!r}; keep it in variables(), or override objective() too"
            )
        return named

    def _call_scores(self, X: Matrix, residual: Any, values: Mapping[str, Any]) -> Any:
        """`scores`, at a solution or at the variables."""
        return _hooks.call(
            self.scores, X, {**self._optional_variables, **values}, residual=residual
        )

    def _hinges(self, data: TrainingData, lengths: Floats) -> Hinges | None:
        """The problem for rows of these squared lengths, if the hooks' formula is known as one."""
        return None

    def _from_hinges(self, data: TrainingData, w: Floats, b: float) -> Solution:
        return {"w": w, "b": b}

    # What a kind of estimator makes of y.

    def _samples(self, X: Matrix, groups: Ints | None, y: Any, sample_weight: Any) -> S:
        """Check y and the weights."""
        raise NotImplementedError

    def _previous(self, samples: S) -> Sequence[Solution | None]:
        """For each problem, the solution of the last fit if that is to be its start, or None."""
        raise NotImplementedError

    def _each_problem(self, samples: S, shared: TrainingData) -> Iterator[TrainingData]:
        """The data of each problem: `shared`, with its own y and weights."""
        raise NotImplementedError

    def _check_one_problem(self, samples: S) -> None:
        """Refuse samples that make several problems."""

    def _weighting(self, sample_weight: Any) -> str | None:
        """What an error calls the weights that the user gave, or None if there are none."""
        return None if sample_weight is None else "sample_weight"

    def _conclude(self, samples: S, solved: list[Solved]) -> None:
        """Check the shape of the scores, add to the fitted attributes, and warn of a poor fit."""
        with np.errstate(all="ignore"):
            self._training_scores(*solved[0][:2])

    @property
    def _has_columns(self) -> bool:
        """Whether one solution gives each sample several scores."""
        return False

    def _wanted_scores(self, shape: Shape, rows: int) -> str | None:
        """What `scores` must return for so many rows, or None if this shape will do."""
        return None if shape == (rows,) else f"one score for each of the {rows} rows"

    # Fitting.

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, **side_data: Any
    ) -> Self:
        """Fit the model. If that fails, the estimator stays as it was.

        Parameters
        ----------
        X : array, sparse array or DataFrame, or for a model of bags a list of them
            A Dask collection is fitted by shards, on the workers of the current client.
            Without a client, it is gathered.
        y : array-like
            For each row or bag: a label of any sortable type, or for a regressor a number or
            a row of numbers.
        sample_weight : array-like, optional
            A weight for each row or bag. Those of weight 0 are left out.
        groups : array-like, optional
            A group, such as the patient, for each row or bag. No fold within the fit splits one.
            They may also be given as ``fold_groups``, which `GridSearchCV` passes on.
        **side_data : array-like
            For each name in the class attribute ``side_data``, an entry for each row or bag.
        """
        before = dict(vars(self))
        try:
            self._fit(X, y, sample_weight, groups, side_data)
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def problem(self, X: Any, y: Any, sample_weight: Any = None, **side_data: Any) -> ns.Problem:
        """The optimisation problem of a fit that has only one, to study with any solver."""
        return type(self)(**self.get_params(deep=False))._pose(X, y, sample_weight, **side_data)

    def _pose(self, X: Any, y: Any, sample_weight: Any, **side: Any) -> ns.Problem:
        """The problem. This estimator keeps what was chosen for it, such as the positive class."""
        samples = self._gather(X, y, sample_weight, None, side)
        self._check_one_problem(samples)
        budget = Budget(self.time_limit)
        shared = self._shared_data(samples, random_generator(self.random_state), budget)
        if shared._space is not None:
            shared = self._on_the_map(shared, shared._space.first_map(budget))
        data = self._only_problem(samples, shared, budget)
        with self._classes_as_in_hooks():
            return self._problem(data)

    def _classes_as_in_hooks(self) -> AbstractContextManager[None]:
        return nullcontext()

    def _only_problem(self, samples: S, shared: TrainingData, budget: Budget) -> TrainingData:
        return next(self._each_problem(samples, shared))

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, side: dict[str, Any]) -> None:
        rng, budget = random_generator(self.random_state), Budget(self.time_limit)
        samples = self._gather(X, y, sample_weight, groups, side)
        if not isinstance(self.warm_start, bool | np.bool_):
            raise ValueError(f"warm_start must be True or False, not {self.warm_start!r}")
        maps = getattr(self, "_shared_maps", None)
        # Lent maps would keep the blocks in a model that must travel to the workers.
        if maps is None or isinstance(samples.X, blocks.RemoteRows):
            maps = SharedMaps()
        last_map = getattr(self, "feature_map_", None)
        shared = maps.data(self, samples, partial(self._shared_data, rng=rng, budget=budget))
        if shared._space is None:
            solved = self._solve_on(samples, shared, budget)
        else:
            solved = kernels.solve_with_kernel(self, samples, shared, last_map, budget)
        for data, _, result in solved:
            check_weights_read(data, type(self).__name__, self._weighting(sample_weight))
            _outcome.check_result(type(self).__name__, result)
        # A result's multipliers hold its problem, and with it the training data.
        results = [replace(each.result, _multipliers=None) for each in solved]
        self.solutions_: list[Solution] = [each.solution for each in solved]
        self.result_: Any = results[0] if len(results) == 1 else results
        self.n_iter_ = max(result.nit for result in results)
        self._conclude(samples, solved)

    def _solve_on(self, samples: S, shared: TrainingData, budget: Budget) -> list[Solved]:
        """Solve the problems on explicit features."""
        with shared._lent():
            return self._solve(samples, shared, budget, solve_each)

    def _solve(
        self, samples: S, shared: TrainingData, budget: Budget, solve: SolveEach
    ) -> list[Solved]:
        return solve(self, self._each_problem(samples, shared), self._previous(samples), budget)

    def _solve_one(
        self, data: TrainingData, previous: Solution | None, options: dict[str, Any]
    ) -> tuple[Solution, Result]:
        return self.find_solution(data, previous, options)

    def _gather(self, X: Any, y: Any, sample_weight: Any, groups: Any, side: dict[str, Any]) -> S:
        check_choice("takes", self.takes, self._can_take)
        _hooks.check_pool(self)
        X, y, weight, groups, *more = blocks.computed(
            self, X, y, sample_weight, groups, *side.values()
        )
        side = dict(zip(side, more, strict=True))
        rows = blocks.read(self, X) if blocks.is_lazy(X) else self._read(X, reset=True)
        samples = self._samples(*rows, y, weight)
        kept = samples.kept
        if groups is not None and not isinstance(groups, inputs.Withheld):
            groups = inputs.read_groups(groups, len(kept))[kept]
        side = inputs.read_side_data(self, side, len(kept), RESERVED)
        side = {name: values[kept] for name, values in side.items()}
        return replace(samples, fold_groups=groups, side=side)

    def _read(self, X: Any, *, reset: bool) -> tuple[Matrix, Ints | None]:
        X = list(X) if isinstance(X, Iterator) else X
        if self.takes != "bags":
            return inputs.read_rows(self, X, reset=reset), None
        if self._rows_as_bags and not inputs.holds_bags(X):
            X = inputs.read_rows(self, X, reset=reset)
            return X, np.arange(X.shape[0])
        return inputs.read_bags(self, X, reset=reset)

    def _shared_data(self, samples: S, rng: np.random.Generator, budget: Budget) -> TrainingData:
        """What all the problems of a fit have in common."""
        return self._under_the_kernel(samples, rng)

    def _options(self, seconds: float) -> dict[str, Any]:
        if isinstance(self.solver, str):
            check_choice("solver", self.solver, ("auto", "dca", "bundle", "global"))
        check_count("n_starts", self.n_starts)
        check_positive("tol", self.tol)
        shared = ("tol", "max_iter", "n_starts", "random_state", "n_jobs")
        return {name: getattr(self, name) for name in shared} | {
            "method": self.solver,
            "time_limit": seconds,
        }

    # Scoring.

    @available_if(takes_bags)  # type: ignore[untyped-decorator]
    def instance_scores(self, bags: Any) -> list[Floats]:
        """For each bag, its instances' scores, with a column for each of several solutions."""
        check_is_fitted(self)
        if blocks.is_lazy(bags):
            return [*chain(*blocks.by_blocks(partial(DCEstimator.instance_scores, self), bags))]
        X, groups = self._read(bags, reset=False)
        assert groups is not None
        return np.split(self._reported(self._row_scores(X)), inputs.first_instances(groups)[1:])

    def _reported(self, scores: Floats) -> Floats:
        """The scores of the solutions, as the user gets them."""
        return scores

    def _sample_scores(self, X: Any) -> Floats:
        """The score of each row or bag, with a column for each of several solutions."""
        check_is_fitted(self)
        if blocks.is_lazy(X):
            return np.concatenate(blocks.by_blocks(self._sample_scores, X))
        X, groups = self._read(X, reset=False)
        return self._pooled(self._row_scores(X), groups)

    def _row_scores(self, X: Matrix) -> Floats:
        """With a kernel they are found in blocks, so that predicting takes bounded memory."""
        feature_map, solutions = kernels.folded(self, X.shape[0])
        wants_residual, scores = _hooks.asks_for(self.scores, "residual"), []
        size = min(BLOCK_ROWS, max(_MOST_SCORES // max(len(solutions), 1), 1))
        for block in [X] if feature_map is None else (X[rows] for rows in row_blocks(X, size)):
            if feature_map is None:
                views: list[tuple[Matrix, Any]] = [(block, np.zeros(block.shape[0]))] * len(
                    solutions
                )
            else:
                features = feature_map.transform(block)
                parts = [features[:, feature_map.columns(i)] for i in range(len(solutions))]
                diagonal = feature_map.kernel.diagonal(block) if wants_residual else None
                views = [(X, None if diagonal is None else left_out(diagonal, X)) for X in parts]
            each = [self._checked_scores(*v, at) for v, at in zip(views, solutions, strict=True)]
            scores.append(self._in_columns(each))
        return np.concatenate(scores, dtype=np.float64)

    def _in_columns(self, scores: list[Floats]) -> Floats:
        """The scores of the rows, from those that each solution gives them."""
        return scores[0] if len(scores) == 1 else np.stack(scores, axis=1)

    def _checked_scores(self, X: Matrix, residual: Any, solution: Solution) -> Floats:
        if isinstance(X, blocks.RemoteRows):
            return np.concatenate(
                X.each(partial(self._checked_scores, solution=solution), residual)
            )
        scores = self._call_scores(X, residual, solution)
        if wanted := self._wanted_scores(np.shape(scores), X.shape[0]):
            raise ValueError(
                f"{type(self).__name__}.scores must return {wanted}, not an array of shape "
                f"{np.shape(scores)}"
            )
        return np.asarray(scores)

    def _training_scores(self, data: TrainingData, solution: Solution) -> Floats:
        scores = self._checked_scores(data.X, data.residual, solution)
        return np.asarray(self._pooled(scores, data.groups), dtype=np.float64)

    def _pooled(self, scores: Floats, groups: Ints | None) -> Floats:
        if groups is None:
            return scores
        if scores.ndim > 1 and not self._has_columns:
            return np.column_stack([self._pooled(column, groups) for column in scores.T])
        pooled, shape = self.pool(scores, groups), (int(groups[-1]) + 1, *scores.shape[1:])
        if np.shape(pooled) != shape:
            raise ValueError(
                f"{type(self).__name__}.pool must return the scores of each bag, in an array of "
                f"shape {shape}, not {np.shape(pooled)}"
            )
        return np.asarray(pooled)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.two_d_array = self.takes != "bags" or self._rows_as_bags
        tags.input_tags.three_d_array = self.takes == "bags"
        return tags
