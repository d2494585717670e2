"""The variants of DCA, each as the points that it visits. They use only `Problem.majorant`'s
interface, as a user's own would.

With m_v for the majorant at v, and d = xₖ − xₖ₋₁, the next point minimises

    accelerated                   m_v(y), with v = xₖ + β d if f is no higher there, and else xₖ;
    proximal with extrapolation   m_xₖ(y) + ρ/2 ‖y − xₖ − β d‖²;
    inertial                      m_xₖ(y) − γ d·y;
    stochastic                    the majorant at xₖ of f on a sample of its rows.

β follows Nesterov's sequence. See Phan, Le and Le Thi, Proc. IJCAI (2018) 1369–1375; Wen, Chen and
Pong, Comput. Optim. Appl. 69 (2018) 297–324; de Oliveira and Tcheou, Set-Valued Var. Anal. 27
(2019) 895–919; and Le Thi, Luu and Pham Dinh, arXiv:2108.02300.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from nsopt._typing import Floats
from nsopt.dc import function_of, graph_of
from nsopt.solvers.core import Context, Heading, Problem, Steps, finite_start
from nsopt.solvers.methods.dca._anderson import Anderson
from nsopt.solvers.methods.dca._looks import Looks, is_unshrunk
from nsopt.solvers.methods.dca._majorants import Choice, Majorant, Majorants, NoMinimum
from nsopt.solvers.methods.dca._sampling import row_count, row_sample

_RESTART = 200  # Proximal steps lose their momentum after so many, as in their paper.
_GROWTH = 1.5  # Each sample is so many times as large as the one before.
_FIRST_LOOK = 8  # From this iteration on, at each doubling, steady steps are tested for a ray.
_LARGEST_SHARE = 0.5  # A larger sample saves too little beside a warm step on all the rows.

Visits = Iterator[tuple[Floats, float, int]]
"""Each point after the start, with f there and the inner iterations that led to it."""


@dataclass(frozen=True)
class Variant:
    """Runs a variant for as long as it changes f. Plain steps then bring the run to a status.

    The attributes are the options of `DCA`.
    """

    choose: Choice
    kind: str = "tight"
    proximal: float = 0.0
    inner_tol: float | None = None
    extrapolation: str | None = None
    inertia: float = 0.0
    batch_size: int | None = None

    def run(self, context: Context) -> Steps:
        monitor, f = context.monitor, finite_start(context.value(context.start))
        monitor.keeps_steps, was_still = True, False
        monitor.record(context.start, f, evaluations=0)
        before, decrease, looks = context.start, math.inf, Looks(_FIRST_LOOK)
        with suppress(NoMinimum):  # Plain steps tell whether f itself has none.
            for x, new, inner in () if context.expired() else _Run(self, context).visits():
                if not math.isfinite(new):
                    break
                monitor.record(x, new, evaluations=0, inner=inner)
                is_steady = decrease > 0 and is_unshrunk(f - new, decrease)
                decrease, f = f - new, new
                is_still = abs(decrease) <= context.accuracy(f).wanted
                if (is_still and was_still) or context.expired() or context.horizon.is_passed(x, f):
                    break
                if is_steady and not is_still and looks.take(monitor.nit):
                    # Under a proximal term, a ray would be followed in short steps for ever.
                    yield Heading(x, x - before)
                before, was_still = x, is_still


class _Run:
    def __init__(self, options: Variant, context: Context) -> None:
        self._options, self._context, self._problem = options, context, context.problem
        self._at = self._majorants_of(context.problem)

    def visits(self) -> Visits:
        options, x = self._options, self._context.start
        if options.batch_size:
            return self._stochastic(x, options.batch_size)
        if options.inertia:
            return self._inertial(self._at(x), options.inertia)
        if options.extrapolation == "anderson":
            return self._anderson(self._at(x))
        return (self._extrapolated if options.proximal else self._accelerated)(self._at(x))

    def _majorants_of(self, problem: Problem) -> Callable[[Floats], Majorant]:
        monitor = self._context.monitor
        make = partial(Majorants(problem, monitor, self._options.choose), kind=self._options.kind)

        def counted(x: Floats) -> Majorant:
            monitor.nfev += 1
            return make(x)

        return counted

    def _step(self, majorant: Majorant, tilt: Floats | None = None) -> Floats:
        return majorant.minimize(tilt, self._options.proximal, self._options.inner_tol)

    def _if_no_higher(self, y: Floats, here: Majorant) -> Majorant:
        box = self._problem.polyhedron
        is_inside = (box.lower <= y).all() and (y <= box.upper).all()
        is_new = is_inside and (y != here.x).any() and self._problem.is_feasible(y)
        return there if is_new and -math.inf < (there := self._at(y)).value <= here.value else here

    def _accelerated(self, here: Majorant) -> Visits:
        base, t = here, _after(1.0)
        while True:
            before, here = here, self._at(self._step(base))
            yield here.x, here.value, base.inner_iterations
            beta, t = (t - 1) / _after(t), _after(t)
            base = self._if_no_higher(here.x + beta * (here.x - before.x), here)

    def _extrapolated(self, here: Majorant) -> Visits:
        """The momentum also restarts when a step has turned against it."""
        step, earlier, t, count = 0 * here.x, 1.0, 1.0, 0
        while True:
            lead = (earlier - 1) / t * step
            before, here = here, self._at(self._step(here, self._options.proximal * lead))
            yield here.x, here.value, before.inner_iterations
            step, earlier, t, count = here.x - before.x, t, _after(t), count + 1
            if count % _RESTART == 0 or (lead - step) @ step > 0:
                earlier = t = 1.0

    def _inertial(self, here: Majorant, gamma: float) -> Visits:
        """With the curvature that the paper asks for, f + γ/2 ‖d‖² never rises. Nobody has
        promised that curvature here. So a step that would raise that sum loses its momentum, and
        if it would raise f too, a plain step takes its place."""
        step = 0 * here.x
        while True:
            level, there, spent = here.value + gamma / 2 * _square(step), None, 0
            with suppress(NoMinimum):
                there, spent = self._at(self._step(here, gamma * step)), here.inner_iterations
            if there is not None and there.value + gamma / 2 * _square(there.x - here.x) <= level:
                step = there.x - here.x
            else:
                if there is None or (step.any() and not there.value <= here.value):
                    there, spent = self._at(self._step(here)), spent + here.inner_iterations
                step = 0 * step
            here = there
            yield here.x, here.value, spent

    def _anderson(self, here: Majorant) -> Visits:
        memory = Anderson()
        while True:
            before, here = here, self._at(self._step(here))
            if (y := memory.after(before.x, here.x)) is not None:
                plain, here = here, self._if_no_higher(y, here)
                if here is plain:
                    memory.forget()
            yield here.x, here.value, before.inner_iterations

    def _stochastic(self, x: Floats, size: float) -> Visits:
        graph, rng = graph_of(self._problem.function), self._context.monitor.rng.spawn(1)[0]
        assert graph is not None
        rows = row_count(graph)
        while size <= _LARGEST_SHARE * rows:
            sample = function_of(row_sample(graph, size / rows, rng))
            majorant = self._majorants_of(self._problem.with_function(sample, x))(x)
            with suppress(NoMinimum):  # A larger sample may have one.
                # The error of sampling far exceeds this gap, so a finer one would be wasted.
                tol = self._options.inner_tol or max(1 / size, self._context.monitor.tol)
                x = majorant.minimize(None, self._options.proximal, tol)
                yield x, self._context.value(x), majorant.inner_iterations
            size *= _GROWTH


def _after(t: float) -> float:
    """The next number of Nesterov's sequence."""
    return (1 + math.sqrt(1 + 4 * t * t)) / 2


def _square(d: Floats) -> float:
    return float(d @ d)
