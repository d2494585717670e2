"""Problem: an objective with its start and its constraints."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

import numpy as np

from nsopt._rounding import ROUNDING
from nsopt._typing import Floats, Oracle
from nsopt.dc import (
    BareFunction,
    Constraint,
    DCFunction,
    Expression,
    Graph,
    Layout,
    Variable,
    function_of,
    graph_of,
    restricted,
    scalar_form,
    sides_of,
)
from nsopt.dc.graph import Form
from nsopt.solvers.core import _constraints
from nsopt.solvers.core._budget import Budget
from nsopt.solvers.core._nonlinear import Nonlinear
from nsopt.solvers.core._phase_one import phase_one
from nsopt.solvers.core._polyhedron import Polyhedron
from nsopt.solvers.core._ranges import with_signs_on
from nsopt.solvers.core._result import Result


@dataclass(frozen=True, eq=False, repr=False)
class Problem:
    """Minimise `objective` subject to `bounds` and `constraints`.

    Parameters
    ----------
    objective : Expression, DCFunction or callable
        A callable is an oracle ``x -> (value, subgradient)`` of any locally Lipschitz function.
    x0 : array or dict, optional
        The start: a flat array, or values by variable. Whatever is left out starts at 0.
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
    _layout: Layout | None = field(init=False)
    _polyhedron: Polyhedron = field(init=False)
    _nonlinear: Nonlinear | None = field(init=False)

    def __post_init__(self) -> None:
        bounds = _constraints.listed(self.bounds, None)
        constraints = _constraints.listed(None, self.constraints)
        if isinstance(self.bounds, Iterator):  # which listing has used up
            vars(self)["bounds"] = bounds
        function, layout = _function_and_layout(self.objective, bounds + constraints)
        start = _flat_start(self.x0, layout, layout.size if layout else function.size)
        graph, items = graph_of(function), bounds + constraints
        items += _constraints.implied([graph.form] if graph else [], items)
        polyhedron, nonlinear = _constraints.read(items, layout, len(start))
        if graph:
            function = _on_the_polyhedron(function, graph, polyhedron)
        vars(self).update(function=function, start=start, constraints=tuple(constraints))
        vars(self).update(_layout=layout, _polyhedron=polyhedron, _nonlinear=nonlinear)

    @property
    def size(self) -> int:
        """The length of x."""
        return len(self.start)

    @property
    def variables(self) -> tuple[Variable, ...]:
        """The variables that x lists, in order. Oracles have none."""
        return () if self._layout is None else self._layout.variables

    def __getitem__(self, name: str) -> Variable:
        """The variable of this name."""
        found = [variable for variable in self.variables if variable.name == name]
        if len(found) != 1:
            raise KeyError(f"{len(found)} of the variables {self.variables} are named {name!r}")
        return found[0]

    def __repr__(self) -> str:
        return f"Problem({self.name or self.objective!r}, size={self.size})"

    def with_start(self, x0: Any) -> Problem:
        """The same problem from another start. The two share all else."""
        return self._with(x0=x0, start=_flat_start(x0, self._layout, self.size))

    def project(self, x: Any) -> Floats:
        """The nearest point to x that satisfies the bounds and the linear constraints."""
        nearest = phase_one(self._polyhedron, _flat_start(x, self._layout, self.size), Budget())
        if nearest.point is None:
            found = "satisfies" if nearest.is_empty else "was found that satisfies"
            raise ValueError(f"no point {found} the bounds and the linear constraints")
        return nearest.point

    def violation(self, x: Any) -> float:
        """The most by which x breaks a bound or a constraint."""
        x = _flat_start(x, self._layout, self.size)
        return float(self._nonlinear_excess(x).max(initial=self._polyhedron.violation(x)))

    def _nonlinear_excess(self, x: Floats) -> Floats:
        return np.empty(0) if self._nonlinear is None else self._nonlinear.excess(x)

    def _is_feasible(self, x: Floats) -> bool:
        """Whether x meets each constraint to that constraint's own tolerance."""
        broken = self._nonlinear is not None and self._nonlinear.broken(x).any()
        return not broken and self._polyhedron.accepts(x, self.start)

    @property
    def _forms(self) -> list[Form]:
        """Those of the objective and of the nonlinear constraints, where there are any."""
        return [each.form for each in (graph_of(self.function), self._nonlinear) if each]

    @property
    def _floor(self) -> float:
        """The lower bound on f that interval arithmetic gives within the bounds."""
        graph, lower, upper = (
            graph_of(self.function),
            self._polyhedron.lower,
            self._polyhedron.upper,
        )
        if graph is None:
            return -math.inf
        boxed = np.isfinite(lower).any() or np.isfinite(upper).any()
        with np.errstate(all="ignore"):
            ends = (
                graph.layout.interval(graph.form, lower, upper) if boxed else graph.form.interval()
            )
        floor = float(ends[0][0])
        return floor - ROUNDING * abs(floor) if math.isfinite(floor) else -math.inf

    def _with(self, **fields: Any) -> Problem:
        changed = copy.copy(self)
        vars(changed).update(fields)
        return changed

    def _with_function(self, function: DCFunction, start: Floats) -> Problem:
        """Another function of the same x, on the same polyhedron."""
        return self._with(
            objective=function, function=function, x0=start, start=start, _nonlinear=None
        )


def constraint_values(problem: Problem, direction: Floats, points: list[Floats]) -> list[Floats]:
    """Vectors that change when the constraints do. Stored checkpoints hold their sketches."""
    matrix, limit = problem._polyhedron.inequalities
    return [limit, matrix @ direction, *map(problem._nonlinear_excess, points)]


def linear_constraints(problem: Problem) -> Polyhedron:
    """Its bounds and rows, for a method from outside that takes them in a form of its own."""
    return problem._polyhedron


def with_variables_of(problem: Problem, result: Result) -> Result:
    """The result, which can now be indexed with the problem's variables."""
    result._layout = problem._layout
    return result


def _function_and_layout(objective: Any, items: list[Any]) -> tuple[DCFunction, Layout | None]:
    """A variable that only a constraint reads is a part of x too."""
    forms = [sides_of(item)[0] for item in items if isinstance(item, Constraint)]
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
        own = objective._layout  # a subclass may have variables without one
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
        return function_of(graph._replace(form=form, box=(polyhedron.lower, polyhedron.upper)))
    return function if form is graph.form else function_of(graph._replace(form=form))


def _flat_start(x0: Any, layout: Layout | None, size: int | None) -> Floats:
    if x0 is None:
        if size is None:
            raise ValueError("pass x0: oracles do not tell the length of x")
        return np.zeros(size)
    if isinstance(x0, Mapping):
        if layout is None:
            raise TypeError("x0 must be an array: oracles have no Variables")
        start = layout.pack(x0)
    else:
        start = np.array(x0, dtype=float, ndmin=1)
        if layout is not None and [start.shape] == [v.shape for v in layout.variables]:
            start = start.ravel()
    if start.ndim != 1 or size not in (None, len(start)) or not len(start):
        raise ValueError(f"x0 has shape {start.shape}, not ({size or 'n'},)")
    if not np.isfinite(start).all():
        raise ValueError(f"x0 holds {'NaN' if np.isnan(start).any() else 'infinity'}")
    return start
