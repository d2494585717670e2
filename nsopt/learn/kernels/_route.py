"""A fit under a kernel: through the model's dual if it has one, or else on a map that grows."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from nsopt.learn import _formula, _hooks
from nsopt.learn._kernel import KernelMap
from nsopt.learn._solving import solve_each
from nsopt.learn._training import Samples, Solved, TrainingData
from nsopt.learn.kernels._axes import padded
from nsopt.learn.kernels._dual import NoKernelForm, solve_duals
from nsopt.learn.kernels._growth import grown
from nsopt.learn.kernels._space import Mapped
from nsopt.solvers.core import Budget

if TYPE_CHECKING:
    from nsopt.learn._base import DCEstimator

_FEW_ROWS = 300  # The exact map of up to so many rows is quicker than reading a model's dual.
_FEW_HINGES = 50  # Hinges need no reading, but on that map so few are solved to the last digit.


def solve_with_kernel(
    model: DCEstimator[Any],
    samples: Samples,
    shared: TrainingData,
    last_map: KernelMap | None,
    budget: Budget,
) -> list[Solved]:
    """Solve the problems, and give the model its map. The last fit had `last_map`."""
    space = shared._space
    assert space is not None
    if space.kernel.is_precomputed and _hooks.asks_for(model.scores, "residual"):
        space.kernel.diagonal(space.X)  # This refuses a model that could not predict.
    # A dual's features are fitted to all the labels, which would leak into a strategy's own folds.
    may_be_dual = model.solver == "auto" and not _formula.has_own_strategy(model)
    if space.size is None and space.count > _FEW_HINGES and may_be_dual:
        before = dict(vars(model))
        try:
            duals = partial(solve_duals, may_read=space.count > _FEW_ROWS)
            return model._solve(samples, shared, budget, duals)
        except NoKernelForm:
            model.__dict__ = before

    def refit(larger: Mapped, last: list[Solved], is_warm: bool) -> list[Solved]:
        starts = padded(model, [each.solution for each in last], larger.map)
        previous = [start if is_warm else None for start in starts]
        data = model._on_the_map(shared, larger)
        with model._classes_as_in_hooks(), data._lent():
            problems = model._each_problem(samples, data)
            return solve_each(model, problems, previous, budget, [each.result for each in last])

    mapped = space.first_map(budget)
    if model.warm_start and mapped.map.is_start_of(last_map):
        model.solutions_ = padded(model, model.solutions_, mapped.map)
    solved = model._solve_on(samples, model._on_the_map(shared, mapped), budget)
    if space.may_grow:
        mapped, solved = grown(model, space, mapped, solved, refit, budget)
        model.feature_map_ = mapped.map
    return solved
