"""The constraints' multipliers at a solution, whatever method has found it.

At a stationary point x, f's majorant has its minimum subject to the constraints' majorants. So the
multipliers of that cone program are those of the problem. A curved equality has no interior between
its two majorants, and is linearised. So is a constraint that has no conic form. Such an objective
is replaced by the highest of its tangents close to x, to which the program's own steps add.
"""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse

from nsopt._typing import Floats
from nsopt.dc import (
    TIES,
    Constraint,
    Graph,
    Layout,
    Variable,
    at_values,
    function_of,
    graph_of,
    sides_of,
    unsplit,
)
from nsopt.dc.graph import Form
from nsopt.dc.primitives import Max
from nsopt.dc.tape import Compiled
from nsopt.solvers.core import Context, Monitor, Problem, root_of_tol, sampling_radius
from nsopt.solvers.core.feasible import LinearRows, rows_of
from nsopt.solvers.qp import Aim
from nsopt.solvers.subsolvers.conic import Outcome, Program, has_conic_form

_GAP = 1e-12  # The program is solved to this share of f, as multipliers err by its square root.
_MOST_TANGENTS = 500  # So many tangents of an oracle may be needed to cancel its slope.
_RESIDUAL = 10.0  # They have cancelled once so many times √tol of their length is left.

_OWN = -1  # This stands for the place of the constraints that the variables were made with.


class Duals:
    """Gives each constraint's multipliers. It works them all out when it is first asked."""

    def __init__(self, problem: Problem, x: Floats, tol: float) -> None:
        self._problem, self._x, self._tol = problem, x.copy(), tol
        self._layout = problem.layout or Layout([Variable(len(x))])

    def __call__(self, constraint: Any) -> Any:
        places = [k for k, item in enumerate(self._problem.all_constraints) if item is constraint]
        if not places:
            raise KeyError(
                f"{constraint!r:.60} is none of the comparisons or SciPy objects that were given"
            )
        flat = sum(self._all[k] for k in places)
        shape = constraint.shape if isinstance(constraint, Constraint) else np.shape(flat)
        return np.reshape(flat, shape) if shape else float(np.ravel(flat)[0])

    @cached_property
    def _all(self) -> dict[int, Floats]:
        linear, curved = self._constraints()
        size, layout = len(self._x), self._layout
        unit = scipy.sparse.eye_array(size, format="csr")
        is_whole = np.isin(np.arange(size), self._problem.integers)  # These stay as they are.
        lower, upper = (np.where(is_whole, self._x, end) for end in (layout.lower, layout.upper))
        parts = [*linear.values(), LinearRows(unit, lower, upper, np.arange(size))]
        matrices, lows, highs, owners = zip(*parts, strict=True)
        matrix, low, high = scipy.sparse.vstack(matrices, "csr"), np.hstack(lows), np.hstack(highs)
        sides = low == high, (low < high) & (high < np.inf), (low < high) & (low > -np.inf)
        equal, upper, lower = map(np.flatnonzero, sides)
        row, sign = (
            np.r_[equal, upper, lower],
            np.r_[np.ones(len(equal) + len(upper)), -np.ones(len(lower))],
        )
        rows = scipy.sparse.diags_array(sign, shape=(len(row),) * 2) @ matrix[row]
        limit = np.r_[high[equal], high[upper], -low[lower]]
        with np.errstate(all="ignore"):
            program, outcome = self._solve([*curved.values()], (rows, limit, len(equal)))
        on_sides, on_curves = program.duals(outcome)
        on_rows: Any = np.bincount(row, sign * on_sides, len(low))
        by_part = np.split(on_rows, np.cumsum([len(each) for each in lows]))[: len(linear)]
        # The multiplier of a maximum is the sum of those of its pieces.
        found: list[Any] = [*map(np.bincount, owners, by_part)]
        found += np.split(on_curves, np.cumsum([form.size for form in curved.values()]))[:-1]
        return dict(zip([*linear, *curved], found, strict=True))

    def _constraints(self) -> tuple[dict[int, LinearRows], dict[int, Form]]:
        """By their places, those that go to the program as rows, and those that go as cones."""
        problem, linear, curved, first = self._problem, {}, {}, 0
        for k, given in enumerate(problem.all_constraints):
            item = at_values(given, problem.parameter_values)
            if (rows := rows_of(item, self._layout, len(self._x))) is not None:
                linear[k] = rows
                continue
            assert problem.nonlinear is not None  # Its form has had the signs of its terms settled.
            size, is_equality = sides_of(item)[0].size, sides_of(item)[1]
            form = problem.nonlinear.form.take(first + np.arange(size))
            first += size * (2 if is_equality else 1)
            if is_equality or not self._is_conic(form):
                linear[k] = self._linearised(form, is_equality)
            else:
                curved[k] = form
        if problem.nonlinear is not None and first < problem.nonlinear.form.size:
            form = problem.nonlinear.form.take(np.arange(first, problem.nonlinear.form.size))
            if self._is_conic(form):
                curved[_OWN] = form
            else:
                linear[_OWN] = self._linearised(form, is_equality=False)
        return linear, curved

    def _is_conic(self, form: Form) -> bool:
        return has_conic_form(Compiled.of(form, self._layout, majorant=True))

    def _linearised(self, form: Form, is_equality: bool) -> LinearRows:
        entries = (Graph(form.take(np.array([i])), self._layout) for i in range(form.size))
        values, slopes = zip(*(unsplit(function_of(e)).f1(self._x) for e in entries), strict=True)
        matrix = scipy.sparse.csr_array(np.array(slopes))
        high = matrix @ self._x - np.array(values)
        low = high if is_equality else np.full(form.size, -np.inf)
        return LinearRows(matrix, low, high, np.arange(form.size))

    def _solve(self, curved: list[Form], rows: Any) -> tuple[Program, Outcome]:
        problem, x, graph = self._problem, self._x, graph_of(self._problem.function)
        context, whole = Context(problem, Monitor(tol=self._tol)), unsplit(problem.function)
        (f, slope), budget = whole.f1(x), context.monitor.budget
        context.monitor.record(x, f)
        exact = graph.form if graph is not None and self._is_conic(graph.form) else None
        flat = self._layout.form - Form(x)
        # Tangents alone may have no minimum, so a proximal term keeps the step close to x.
        steepest, length = float(np.linalg.norm(slope)) or 1.0, context.length_scale(x)
        proximal = 0.0 if exact is not None and problem.is_convex else steepest / length
        slopes, radius = [slope], 0.0 if exact else sampling_radius(context, x, f)
        while len(slopes) <= _MOST_TANGENTS:
            tangents = flat.product(np.array(slopes), 1)
            objective = exact or tangents.apply(Max(), np.array([0, len(slopes)]))
            tape = Compiled.of(Form.stack([*curved, objective]), self._layout, majorant=True)
            program = Program(tape, rows, np.zeros(sum(c.size for c in curved), bool), budget)
            gap = _GAP * max(abs(f), steepest * length)
            outcome = program.solve(
                tape.touching(x, TIES)[1], Aim(gap), budget, proximal, np.empty(0)
            )
            if outcome is None or outcome.step is None or not outcome.answer.is_point:
                break
            way = float(np.linalg.norm(outcome.step))
            if exact or way <= _RESIDUAL * root_of_tol(context) * length:
                return program, outcome
            y = context.nearest(x + radius / way * outcome.step)
            slopes.append(whole.f1(x if y is None else y)[1])
        raise ValueError(
            "found no multipliers at this point, where a slope may be infinite or the active "
            "constraints degenerate"
        )
