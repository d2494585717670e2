"""Whether a model's hooks state the formula of the built-in model that it derives from.

An exact method, such as the AUC search or the sort for a sphere's radii, holds for one formula.
It applies whenever the hooks build that formula, whoever wrote them and however they spell it.

Two expressions are compared by their graphs. Each is evaluated at one random point, with every
primitive φ replaced by asinh φ(t) + Σ asinh(1 + tᵢ). The sum makes each argument count, even the
piece of a maximum that does not win there. Affine maps that differ give different values with
probability 1, while the order of terms and the placing of constant factors change nothing.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

import nsopt as ns
from nsopt._typing import Floats
from nsopt.dc import form_of
from nsopt.dc.graph import Node, nodes_of
from nsopt.learn import _hooks

if TYPE_CHECKING:
    from nsopt.learn._base import DCEstimator
    from nsopt.learn._training import TrainingData

_Question: TypeAlias = "Callable[[DCEstimator[Any], TrainingData], bool]"

_ROUNDING = 1e-12  # Two spellings of one formula agree to this share of their largest entry.


def _no_on_error(question: _Question) -> _Question:
    """A hook that fails here is not the plain one. The fit calls it again, and shows the error.

    The question gets its own copy of the data, so that it counts as no reading of the weights.
    """

    @functools.wraps(question)
    def asked(model: DCEstimator[Any], data: TrainingData) -> bool:
        try:
            return question(model, replace(data, _read=set()))
        except Exception:
            return False

    return asked


def is_plain(model: DCEstimator[Any], data: TrainingData) -> bool:
    """Whether the hooks state the built-in problem."""
    return has_plain_objective(model, data) and is_unconstrained(model, data)


def has_own_strategy(model: DCEstimator[Any]) -> bool:
    """Whether `find_solution` is the user's code, which is no formula and so cannot be read."""
    return bool(model.find_solution != _built_in(model, "find_solution"))


@_no_on_error
def has_plain_scores(model: DCEstimator[Any], data: TrainingData) -> bool:
    """Whether `scores`, and `pool` if there are bags, give the built-in expressions."""

    def scores(hook: Callable[..., Any]) -> Any:
        values = {**model._optional_variables, **variables()}
        return _hooks.call(hook, data.X, values, residual=data.residual, sign=1.0)

    def pooled(hook: Callable[..., Any]) -> Any:
        return hook(instances(), data.groups)

    variables = functools.cache(lambda: _variables(model, data))
    instances = functools.cache(lambda: ns.Variable(data.X.shape[0]))
    return _agree(model, "scores", scores) and (
        data.groups is None or _agree(model, "pool", pooled)
    )


@_no_on_error
def has_plain_objective(model: DCEstimator[Any], data: TrainingData) -> bool:
    """Whether the variables, the scores and the objective are the built-in ones."""
    variables = functools.cache(lambda: _variables(model, data))
    return (
        _has_plain_variables(model, data)
        and has_plain_scores(model, data)
        and _agree(model, "objective", lambda hook: _hooks.call(hook, data, variables()))
    )


def _has_plain_variables(model: DCEstimator[Any], data: TrainingData) -> bool:
    if model.variables == (built_in := _built_in(model, "variables")):
        return True
    variables, shapes = _variables(model, data), built_in(data.X.shape[1])
    plain = {name: v.shape for name, v in variables.items() if not _hooks.options_of(v)}
    return bool(plain == shapes and len(variables) == len(shapes))


@_no_on_error
def is_unconstrained(model: DCEstimator[Any], data: TrainingData) -> bool:
    """Whether `constraints` gives none."""
    if model.constraints == _built_in(model, "constraints"):
        return True
    constraints = _hooks.call(model.constraints, data, _variables(model, data))
    return constraints is None or not list(constraints)


def _variables(model: DCEstimator[Any], data: TrainingData) -> Mapping[str, Any]:
    return _hooks.new_variables(model.variables(data.X.shape[1]))


def _built_in(model: DCEstimator[Any], hook: str) -> Any:
    """A hook of the nearest built-in class, bound to the model."""
    family = next(cls for cls in type(model).__mro__ if "_family" in vars(cls))
    return getattr(family, hook).__get__(model)


def _agree(model: DCEstimator[Any], hook: str, build: Callable[[Any], Any]) -> bool:
    """Whether the model's hook and the built-in one build the same. One function always does."""
    own, built_in = getattr(model, hook), _built_in(model, hook)
    return own == built_in or are_one_formula(build(own), build(built_in))


def are_one_formula(first: ns.Expression, second: ns.Expression) -> bool:
    """Whether two expressions apply the same primitives to the same affine maps."""
    rng = np.random.default_rng(0)
    forms = form_of(first), form_of(second)
    values: dict[Node, Floats] = {}
    with np.errstate(all="ignore"):
        for node in nodes_of(forms):
            if node.variable is not None:
                values[node] = rng.normal(size=node.size)
                continue
            value = node.evaluate(argument := node.argument.evaluate(values))
            if node.primitive is not None:
                every_piece = np.add.reduceat(np.arcsinh(1 + argument), node.segments[:-1])
                value = np.arcsinh(value) + every_piece
            values[node] = value
        one, other = (form.evaluate(values) for form in forms)
    return first.shape == second.shape and bool(
        np.abs(one - other).max() <= _ROUNDING * np.abs(other).max()
    )
