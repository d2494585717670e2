"""Parameters: constants whose values may change between solves.

An expression that depends on a parameter has no form of its own. It holds a recipe: the operator
or atom that made it, and that call's arguments. When its form is needed, each call with an
argument that has changed is made again, on ordinary expressions that hold the current values.

So the calculus never meets a parameter, and sees every sign and every zero. A form, once made,
never changes, and an argument that depends on no parameter keeps its nodes.
"""

from __future__ import annotations

import copy
import dataclasses
import itertools
import math
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from nsopt._typing import Shape
from nsopt.dc._expression import Constraint, Expression, checked_shape, lift
from nsopt.dc.graph import Form, Node, NotDCError, bottom_up, lending, snapshot

_created = itertools.count()


class _Recipe:
    """How to make an expression from the parameters' current values."""

    latest = object()
    """This token is replaced whenever any parameter changes, so a recipe that has seen it is
    current."""

    def __init__(
        self,
        function: Callable[..., Any] | None = None,
        arguments: Sequence[Any] = (),
        keywords: Sequence[str] = (),
    ) -> None:
        # The keywords name the last arguments. An argument that depends on a parameter is a recipe.
        self.function, self.arguments, self.keywords = function, arguments, keywords
        self.inputs = [each for each in arguments if isinstance(each, _Recipe)]
        self.parameter: Parameter | None = None
        self.shape: Shape | None = None
        self.made: Expression | None = None
        self.made_from: list[Expression | None] = []
        self.seen: object = None

    def __getstate__(self) -> dict[str, Any]:
        if self.parameter is not None:
            return vars(self) | {"seen": None}
        return vars(self) | {"seen": None, "made": None, "made_from": []}

    def current(self) -> Expression | None:
        """The expression at the current values, or None if a parameter has no value."""
        latest = _Recipe.latest
        if self.seen is not latest:
            for recipe in _bottom_up([self], latest):
                recipe._update()
                recipe.seen = latest
        return self.made

    def _update(self) -> None:
        given = [each.made for each in self.inputs]
        if [*map(id, given)] == [*map(id, self.made_from)]:
            return
        try:
            self.made = None if any(each is None for each in given) else self._checked(given)
        except ValueError as error:
            if type(error) not in (ValueError, NotDCError):
                raise
            values = ", ".join(map(_described, _parameters([self])))
            raise type(error)(f"{error} (with {values})") from None
        self.made_from = given

    def _checked(self, given: Sequence[Any]) -> Expression:
        made = self.call(given)
        if self.shape not in (None, made.shape):
            raise ValueError(f"the shape of {made} would change from {self.shape} to {made.shape}")
        if not (made._has_variables or np.isfinite(made._form.offset).all()):
            raise ValueError(f"{made} is not finite")
        return made

    def call(self, given: Sequence[Expression]) -> Expression:
        """Call the function, with these expressions in place of its inputs."""
        assert self.function is not None
        inputs = iter(given)
        values = [next(inputs) if isinstance(each, _Recipe) else each for each in self.arguments]
        count = len(values) - len(self.keywords)
        named = dict(zip(self.keywords, values[count:], strict=True))
        # Nobody changes a recipe's arrays or a form's offset, so a product need not copy them.
        with lending(*values, *(each._form.offset for each in given)):
            return lift(self.function(*values[:count], **named), finite=False)


class Parametric(Expression):
    """An expression that depends on a parameter. It has no `_form`, so no code can take one
    value of a parameter for good by mistake."""

    _recipe: _Recipe

    def __init__(self, recipe: _Recipe, shape: Shape, text: str, *, is_constant: bool) -> None:
        self._recipe, self._text, self._is_constant = recipe, text, is_constant
        self.shape, self.size, self.ndim = shape, math.prod(shape), len(shape)
        recipe.shape = shape

    def __getstate__(self) -> tuple[Any, ...]:
        """The recipes go first, from the bottom up, so that pickling a deep one never recurses."""
        return _bottom_up([self._recipe]), vars(self)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        vars(self).update(state[1])

    def _now(self) -> Expression:
        if (made := self._recipe.current()) is None:
            name = next(each.name for each in parameters_of(self) if each.value is None)
            raise ValueError(f"the Parameter {name} has no value; set its .value first")
        return made

    def _stand_in(self, number: float) -> Expression:
        """An ordinary expression of the same shape and text, which any atom accepts."""
        constant = Form(np.full(self.size, number))
        form = constant if self._is_constant else Form.of(Node(self.size, least=0.0))
        return Expression(form, self.shape, self._text)


class Parameter(Parametric):
    """A constant whose `value` may change between solves.

    It stands wherever a constant number or array does. Expressions that use it follow its value.

    Parameters
    ----------
    shape : int or tuple of int
        A scalar by default.
    value : float or array, optional
        It may be set later, but before a solve or an evaluation.
    nonneg : bool
        Whether to refuse a value with a negative entry.
    name : str, optional
        Shown in messages.
    """

    def __init__(
        self,
        shape: int | Sequence[int] = (),
        value: Any = None,
        *,
        nonneg: bool = False,
        name: str | None = None,
    ) -> None:
        shape = checked_shape("Parameter", shape, nonneg)
        self.name = f"param{next(_created)}" if name is None else name
        self.nonneg, self._key = bool(nonneg), uuid.uuid4().int  # A pickled copy has the same key.
        super().__init__(_Recipe(), shape, self.name, is_constant=True)
        self._recipe.parameter = self
        self.value = value

    @property
    def value(self) -> Any:
        """A float, a read-only array, or None. Setting it stores a copy."""
        if (made := self._recipe.made) is None:
            return None
        if not self.shape:
            return float(made._form.offset[0])
        view = made._form.offset.reshape(self.shape)
        view.flags.writeable = False
        return view

    @value.setter
    def value(self, value: Any) -> None:
        made = None if value is None else self._constant(value)
        if made is None or not np.array_equal(made._form.offset.reshape(self.shape), self.value):
            self._recipe.made = made
            _Recipe.latest = object()

    def _constant(self, value: Any) -> Expression:
        refusal = f"cannot set the Parameter {self.name}"
        if isinstance(value, Expression):
            raise TypeError(f"{refusal} to the expression {value}; its value must be numbers")
        try:
            constant = lift(value)
        except (TypeError, ValueError) as error:
            raise type(error)(f"{refusal}: {error}") from None
        if constant.shape != self.shape:
            raise ValueError(f"{refusal}, of shape {self.shape}, to one of shape {constant.shape}")
        if self.nonneg and (least := constant._form.offset.min()) < 0:
            raise ValueError(f"{refusal}, which is nonneg, to a value as low as {least:g}")
        return constant._named(self.name)


def recorded(
    function: Callable[..., Any], args: Sequence[Any], options: Mapping[str, Any]
) -> Parametric:
    """The result of a call in which some argument depends on a parameter."""
    given = [*args, *options.values()]
    recipe = _Recipe(function, [*map(_kept, given)], [*options])
    if (made := recipe.current()) is None:
        # Stand-ins tell the shape and the text. Every setting of an atom may be either 1 or 2.
        inputs = [each for each in given if isinstance(each, Parametric)]
        try:
            made = recipe.call([each._stand_in(1.0) for each in inputs])
        except ValueError:
            made = recipe.call([each._stand_in(2.0) for each in inputs])
    return Parametric(recipe, made.shape, made._text, is_constant=not made._has_variables)


def parameters_of(*items: Any) -> tuple[Parameter, ...]:
    """The parameters on which these expressions and constraints depend. Other things have none."""
    terms = (item._residual if isinstance(item, Constraint) else item for item in items)
    return _parameters([term._recipe for term in terms if isinstance(term, Parametric)])


Values = Mapping[int, Any]
"""Some parameters' values, by their keys."""


def values_of(parameters: Iterable[Parameter]) -> Values:
    return {each._key: each.value for each in parameters}


def at_values(item: Any, values: Values) -> Any:
    """An expression or a constraint with these values, or else the current ones, in place of its
    parameters. No parameter is touched, so threads may ask at once. Anything else is kept."""
    if isinstance(item, Constraint) and isinstance(item._residual, Parametric):
        return dataclasses.replace(item, _residual=at_values(item._residual, values))
    if not isinstance(item, Parametric):
        return item
    parameters = parameters_of(item)
    if all(np.array_equal(each.value, values.get(each._key, each.value)) for each in parameters):
        return item._now()
    made: dict[_Recipe, Expression] = {}
    for recipe in _bottom_up([item._recipe]):
        if (own := recipe.parameter) is None:
            made[recipe] = recipe.call([made[each] for each in recipe.inputs])
        else:
            made[recipe] = own._constant(values[own._key]) if own._key in values else own._now()
    return made[item._recipe]


def _kept(argument: Any) -> Any:
    """What a recipe keeps of an argument. Later changes to an array must not reach it."""
    if isinstance(argument, Parametric):
        return argument._recipe
    if isinstance(argument, Expression) or callable(argument):
        return argument
    if type(argument) is np.ndarray and argument.ndim == 2 and argument.dtype == float:
        return snapshot(argument)
    return copy.deepcopy(argument)


def _parameters(recipes: Iterable[_Recipe]) -> tuple[Parameter, ...]:
    return tuple(each.parameter for each in _bottom_up(recipes) if each.parameter is not None)


def _described(parameter: Parameter) -> str:
    value = "" if parameter.shape else f" = {parameter.value:g}"
    return f"the Parameter {parameter.name}{value}"


def _bottom_up(roots: Iterable[_Recipe], latest: object = False) -> list[_Recipe]:
    """Every recipe that these need, each after its inputs, except those that have seen `latest`."""
    return bottom_up(roots, lambda each: reversed(each.inputs), lambda each: each.seen is latest)
