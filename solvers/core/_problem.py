"""Problem: an objective with its start and its constraints."""

from __future__ import annotations

import math
import operator
import threading
from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats, Ints, Oracle
from nsopt.dc import (
    BareFunction,
    Constraint,
    DCFunction,
    Expression,
    Graph,
    Layout,
    Majoriser,
    Parameter,
    Values,
    Variable,
    at_values,
    form_of,
    function_of,
    graph_of,
    parameters_of,
    restricted,
    scalar_form,
    sides_of,
    values_of,
)
from nsopt.dc.graph import Form
from nsopt.solvers.core import feasible
from nsopt.solvers.core._budget import Budget
from nsopt.solvers.core._result import Result
from nsopt.solvers.core._sharded import ShardedMajoriser, has_open_shards
from nsopt.solvers.core.feasible import Nonlinear, Polyhedron, phase_one, with_signs_on

if TYPE_CHECKING:
    from nsopt.solvers.methods.dca import Majorant

_T = TypeVar("_T")
_COMPILED = "function", "start", "layout", "polyhedron", "nonlinear", "integers"


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Minimise `objective` subject to `bounds` and `constraints`.

    Parameters
    ----------
    objective : Expression, DCFunction or callable
        A callable is an oracle ``x -> (value, subgradient)`` of any locally Lipschitz function.
    x0 : array, dict or Result, optional
        The start: a flat array, or values by variable. Whatever is left out starts at 0. A
        `Result` also brings its subsolvers' multipliers and working sets.
    bounds : scipy.optimize.Bounds, (low, high) pairs, or comparisons of expressions
    constraints : scipy.optimize.LinearConstraint, or comparisons of expressions
        One, or several in a list.
    name : str
        Its name in a study.
    best : float, optional
        The lowest objective known.
    perturb : callable, optional
        ``(x, rng) -> x``: the problem's own way to make a restart from the best point so far.

    Attributes
    ----------
    function : DCFunction
        The objective, as a function of the flat x.
    start : ndarray
        The flat start. `minimize` hands a solver a feasible one.
    polyhedron : Polyhedron
        The bounds ``lower`` and ``upper``, and the rows ``matrix @ x <= limit``.
    nonlinear : Nonlinear or None
        The other constraints. They hold where ``excess(x)`` is at most 0.
    integers : ndarray
        The places in x that must hold whole numbers.
    layout : Layout or None
        Where each variable stands in x.
    all_constraints : tuple
        The bounds and the constraints as they were given.
    parameters : tuple of Parameter
        The attributes above follow their values.
    majorants : callable or None
        What `majorant` calls within a run, so that the run's limits hold.
    """

    objective: Expression | DCFunction | Oracle
    x0: Any = None
    bounds: Any = None
    constraints: Any = ()
    name: str = ""
    best: float | None = None
    _: KW_ONLY
    perturb: Callable[[Floats, np.random.Generator], Floats] | None = None
    function: DCFunction = field(init=False)
    start: Floats = field(init=False)
    layout: Layout | None = field(init=False)
    polyhedron: Polyhedron = field(init=False)
    nonlinear: Nonlinear | None = field(init=False)
    integers: Ints = field(init=False)
    parameters: tuple[Parameter, ...] = field(init=False)
    _size: int = field(init=False)
    all_constraints: tuple[Any, ...] = field(init=False)
    parameter_values: Values = field(init=False, default_factory=dict)
    majorants: Callable[[Any, str], Majorant] | None = field(init=False, default=None)
    _kept: dict[str, tuple[tuple[Any, ...], Any]] = field(init=False, default_factory=dict)

    def __post_init__(self) -> None:
        bounds = feasible.listed(self.bounds, None)
        constraints = feasible.listed(None, self.constraints)
        if isinstance(self.bounds, Iterator):  # Listing has used it up.
            vars(self)["bounds"] = bounds
        items = tuple(bounds + constraints)
        vars(self).update(constraints=tuple(constraints), all_constraints=items)
        vars(self)["parameters"] = parameters_of(self.objective, *items)
        if not self.parameters:
            vars(self).update(self._compiled())
            vars(self)["start"] = _flat_start(self.x0, self.layout, self._size)
        elif all(each.value is not None for each in self.parameters):
            self.frozen()  # This finds any error now.

    def _constraint_forms(self) -> list[Form]:
        return [sides_of(item)[0] for item in self.all_constraints if isinstance(item, Constraint)]

    def _compiled(self) -> dict[str, Any]:
        """The attributes that follow from the objective and the constraints."""
        sides = self._constraint_forms()
        function, layout = _function_and_layout(self.objective, sides)
        size = layout.size if layout else function.size or len(_flat_start(self.x0, None, None))
        graph, items = graph_of(function), list(self.all_constraints)
        domains = feasible.implied([graph.form] if graph else [], items)
        read = partial(feasible.read, items + domains, layout, size)
        variables = layout.variables if layout else ()
        polyhedron, nonlinear = self.kept("constraints", read, *sides, *domains, *variables)
        if graph:
            function = _on_the_polyhedron(function, graph, polyhedron)
        return {
            "function": function,
            "layout": layout,
            "polyhedron": polyhedron,
            "nonlinear": nonlinear,
            "integers": layout.integers if layout else np.empty(0, np.int64),
            "_size": size,
        }

    def frozen(self) -> Problem:
        """The problem at its parameters' current values, which later changes do not reach.

        Whatever does not depend on a parameter that has changed is compiled only once.
        """
        if not self.parameters:
            return self
        forms = self._constraint_forms()
        forms += [form_of(self.objective)] if isinstance(self.objective, Expression) else []
        compiled = self.kept("compiled", self._compiled, *forms)
        return self._with(
            objective=at_values(self.objective, {}),
            start=_flat_start(self.x0, compiled["layout"], compiled["_size"]),
            parameters=(),
            parameter_values=values_of(self.parameters),
            **compiled,
        )

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """A problem with parameters has no attribute that could go stale."""
            if name in _COMPILED and vars(self).get("parameters"):
                return getattr(self.frozen(), name)
            raise AttributeError(f"'Problem' object has no attribute {name!r}")

    @property
    def size(self) -> int:
        """The length of x."""
        return len(self.start)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The variables that x lists, in order. Oracles have none."""
        return () if self.layout is None else self.layout.variables

    def __getitem__(self, name: str) -> Variable:
        """The variable of this name."""
        found = [variable for variable in self.variables if variable.name == name]
        if len(found) != 1:
            raise KeyError(f"{len(found)} of the variables {self.variables} are named {name!r}")
        return found[0]

    def __getstate__(self) -> dict[str, Any]:
        """A tape holds addresses of this process, and the majorants belong to one run."""
        return {name: v for name, v in vars(self).items() if name != "majorants"} | {"_kept": {}}

    def kept(self, name: str, make: Callable[[], _T], *key: Any) -> _T:
        """What `make` gives. It is made again only when an object in the `key` is another one.

        Problems that derive from each other share what is kept, so nobody may change it.
        """
        known = self._kept.get(name)
        if known is None or len(known[0]) != len(key) or any(map(operator.is_not, known[0], key)):
            known = self._kept[name] = key, make()
        return known[1]

    def majorant(self, x: Any, kind: str = "tight") -> Majorant:
        """The convex function that DCA would minimise at x. It costs one evaluation of f.

        `kind` is as the option ``majorant`` of `DCA`.

        Examples
        --------
        >>> import nsopt as ns
        >>> t = ns.Variable()
        >>> majorant = ns.Problem(t**2 - abs(t)).majorant([2])
        >>> majorant([-1]), majorant.minimize().round(6).tolist()
        (2.0, [0.5])
        """
        from nsopt.solvers._plan import majorants_of
        from nsopt.solvers.core import Context, Monitor

        if isinstance(self.function, BareFunction):
            raise ValueError("a majorant needs a split f1 − f2, and a bare oracle has none")
        if self.nonlinear is not None or len(self.integers):
            raise ValueError(
                "a majorant is minimised under bounds and linear constraints alone, with no "
                "integers. Write your loop as a solver, which gets other constraints as a penalty."
            )
        if self.majorants is not None:
            return self.majorants(x, kind)
        own = self.kept("majorants", threading.local, self.function, self.polyhedron)
        if not hasattr(own, "make"):
            own.make = majorants_of(Context(self.frozen(), Monitor()))
        return cast("Majorant", own.make(x, kind))

    def majoriser(self, tight: bool = True, proximal: float = 0.0) -> Majoriser:
        """What makes the majorants of `function`. Other weights of its terms need no new tape."""
        if (
            has_open_shards(f := self.function)
            and f.traits.has_majorants
            and (tight or f.is_convex)
        ):
            return ShardedMajoriser(f, proximal)
        name = f"majoriser {tight} {proximal}"
        _, earlier = self._kept.get(name, ((), None))
        make = partial(Majoriser, self.function, tight=tight, proximal=proximal, earlier=earlier)
        return self.kept(name, make, self.function)

    def each(self, question: Callable[[Problem], _T]) -> list[_T]:
        """The answer for each term of a sharded objective, or else for the problem itself."""
        return self.function.each(question) if has_open_shards(self.function) else [question(self)]

    @property
    def is_convex(self) -> bool:
        """Whether the objective and the constraints are known to be convex."""
        is_convex = self.nonlinear is None or bool(self.nonlinear.convex_entries().all())
        return self.function.is_convex and is_convex

    @property
    def warm(self) -> Mapping[str, Any]:
        """What the subsolvers have left in a `Result` that is the start."""
        return self.x0._warm if isinstance(self.x0, Result) else {}

    def __repr__(self) -> str:
        size = "" if any(each.value is None for each in self.parameters) else f", size={self.size}"
        return f"Problem({self.name or self.objective!r}{size})"

    def with_start(self, x0: Any) -> Problem:
        """The same problem from another start. The two share all else."""
        if self.parameters:
            return self._with(x0=x0)
        return self._with(x0=x0, start=_flat_start(x0, self.layout, self.size))

    def project(self, x: Any) -> Floats:
        """The nearest point to x that satisfies the bounds and the linear constraints."""
        nearest = phase_one(self.polyhedron, _flat_start(x, self.layout, self.size), Budget())
        if nearest.point is None:
            found = "satisfies" if nearest.is_empty else "was found that satisfies"
            raise ValueError(f"no point {found} the bounds and the linear constraints")
        return nearest.point

    def violation(self, x: Any) -> float:
        """The most by which x breaks a bound or a constraint."""
        x = _flat_start(x, self.layout, self.size)
        worst = max(self.polyhedron.violation(x), self._fraction(x))
        return float(self.excess(x).max(initial=worst)) if self.nonlinear else worst

    def excess(self, x: Floats) -> Floats:
        """By how much x breaks each nonlinear constraint."""
        return np.empty(0) if self.nonlinear is None else self.nonlinear.excess(x)

    def is_feasible(self, x: Floats) -> bool:
        """Whether x meets each constraint to that constraint's own tolerance."""
        broken = self.nonlinear is not None and self.nonlinear.broken(x).any()
        return not (broken or self._fraction(x)) and self.polyhedron.accepts(x, self.start)

    def _fraction(self, x: Floats) -> float:
        """How far an integer is from a whole number, at most."""
        integers = x[self.integers]
        return float(np.abs(integers - integers.round()).max()) if len(integers) else 0.0

    @property
    def box(self) -> tuple[Floats, Floats]:
        """The lower and the upper bounds, which are whole numbers for the integers."""
        lower, upper, at = self.polyhedron.lower.copy(), self.polyhedron.upper.copy(), self.integers
        lower[at] = np.ceil(lower[at] * (1 - ROUNDING * np.sign(lower[at])))
        upper[at] = np.floor(upper[at] * (1 + ROUNDING * np.sign(upper[at])))
        return lower, upper

    def with_integers_fixed(self, x: Floats) -> Problem:
        """The continuous problem in which each integer keeps its value in x."""
        if not len(self.integers):
            return self
        lower, upper = self.box
        lower[self.integers] = upper[self.integers] = np.round(x[self.integers])
        return self.replace(polyhedron=self.polyhedron.within(lower, upper))

    @property
    def forms(self) -> list[Form]:
        """Those of the objective and of the nonlinear constraints, where there are any."""
        return [each.form for each in (graph_of(self.function), self.nonlinear) if each]

    @property
    def floor(self) -> float:
        """The lower bound on f that interval arithmetic gives within the bounds."""
        return self.kept("floor", self._least, self.function, self.polyhedron)

    def _least(self) -> float:
        if has_open_shards(self.function):
            return sum(self.each(operator.attrgetter("floor")))
        graph, lower, upper = graph_of(self.function), self.polyhedron.lower, self.polyhedron.upper
        if graph is None:
            return -math.inf
        boxed = np.isfinite(lower).any() or np.isfinite(upper).any()
        with np.errstate(all="ignore"):
            ends = (
                graph.layout.interval(graph.form, lower, upper) if boxed else graph.form.interval()
            )
        floor = float(ends[0][0])
        return floor - ROUNDING * abs(floor) if math.isfinite(floor) else -math.inf

    def replace(self, **fields: Any) -> Problem:
        """The same problem with other values of some attributes, which are not read again."""
        return self.frozen()._with(**fields)

    def adopt(self, result: Result, multipliers: Callable[[Any], Any] | None = None) -> Result:
        """Tell a result its variables, its parameters' values, and where its multipliers are."""
        result._layout, result._values, result._multipliers = (
            self.layout,
            self.parameter_values,
            multipliers,
        )
        return result

    def _with(self, **fields: Any) -> Problem:
        changed = object.__new__(type(self))
        vars(changed).update(vars(self), **fields)
        return changed

    def with_function(self, function: DCFunction, start: Floats) -> Problem:
        """Another function of the same x, on the same polyhedron."""
        fields = {"objective": function, "function": function, "start": start}
        return self.replace(**fields, nonlinear=None, majorants=None)


def _function_and_layout(objective: Any, forms: list[Form]) -> tuple[DCFunction, Layout | None]:
    """A variable that only a constraint reads is a part of x too."""
    if isinstance(objective, Expression):
        form = scalar_form("the objective", objective)
        layout = Layout.of([form, *forms])
        return function_of(Graph(form, layout)), layout
    if not callable(objective):
        raise TypeError(
            "the objective must be an expression, a DCFunction, a Problem or an oracle "
            f"x -> (value, subgradient), not {objective!r:.60}"
        )
    if not isinstance(objective, DCFunction):
        objective = BareFunction(objective)
    graph = graph_of(objective)
    if not forms:
        own = objective._layout  # A subclass may have variables without one.
        return objective, own or (Layout(objective.variables) if objective.variables else None)
    layout = Layout([*objective.variables, *Layout.of(forms).variables])
    if graph is not None:
        return function_of(graph._replace(layout=layout)), layout
    if objective.size not in (None, layout.size):
        raise ValueError(
            f"the constraints' variables have {layout.size} entries, but x has {objective.size}"
        )
    return objective, layout


def _on_the_polyhedron(function: DCFunction, graph: Graph, polyhedron: Polyhedron) -> DCFunction:
    """The function, with what the constraints tell of its signs and its domains."""
    form = with_signs_on(polyhedron, graph.layout, graph.form)
    if not polyhedron.is_everything and restricted([form]):
        # A term of weight 0 keeps its domain, but must not make f NaN at the end of that.
        form = form.pruned(zeros=True)
        return function_of(graph._replace(form=form, box=(polyhedron.lower, polyhedron.upper)))
    return function if form is graph.form else function_of(graph._replace(form=form))


def _flat_start(x0: Any, layout: Layout | None, size: int | None) -> Floats:
    if x0 is None:
        if size is None:
            raise ValueError("pass x0: oracles do not tell the length of x")
        return np.zeros(size)
    if isinstance(x0, Result):  # Its variables may be other ones, or lie elsewhere in x.
        given = x0._layout if layout and x0._layout is not layout else None
        shared = [v for v in layout.variables if v in given] if layout and given else []
        x0 = {variable: x0[variable] for variable in shared} or x0.x
    if isinstance(x0, Mapping):
        if layout is None:
            raise TypeError("x0 must be an array: oracles have no Variables")
        start = layout.pack(x0)
    else:
        start = np.array(x0, dtype=float, ndmin=1)
        if layout and start.ndim > 1 and [start.shape] == [v.shape for v in layout.variables]:
            start = layout.pack({layout.variables[0]: start})
    if start.ndim != 1 or size not in (None, len(start)) or not len(start):
        raise ValueError(f"x0 has shape {start.shape}, not ({size or 'n'},)")
    if not np.isfinite(start).all():
        raise ValueError(f"x0 holds {'NaN' if np.isnan(start).any() else 'infinity'}")
    return start
