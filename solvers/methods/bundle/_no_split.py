"""Minimise a locally Lipschitz function that has no split, in rounds of three descents.

1. BFGS steps make most of the way.
2. A bundle descent on f as a whole keeps to the constraints, and confirms its end in fitted
   metrics. A cut that passes above f at the centre is shifted to lie as far below.
3. BFGS from a random point nearby leaves a maximum or a saddle.

Without convexity the cuts prove nothing, so the verifier needs sampled gradients to certify x.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from nsopt.dc import BareFunction, graph_of, unsplit
from nsopt.solvers.core import (
    FEW_VARIABLES,
    Context,
    Model,
    Settled,
    Steps,
    Stuck,
    finite_start,
    sampling_radius,
)
from nsopt.solvers.methods.bundle._confirm import ALWAYS_CONJUGATED, confirmed, refit_after
from nsopt.solvers.methods.bundle._descent import Descent, End
from nsopt.solvers.methods.quasi_newton import quasi_newton, sample

_BRIEF = 30  # So many iterations from a point nearby suffice to slide off a saddle.
_BRIEF_PER_VARIABLE = 5  # A conjugate metric adds so many for each variable, to relearn the kinks.
_OTHER_VALLEY = 1e-3  # A fall by this share of f is more than the last digits of one minimum.
_STINTS = 10  # Such a fall is looked for in so many descents of `_BRIEF` iterations.
_MOST_IDLE_ROUNDS = 5  # So many rounds in a row may gain next to nothing, without a certificate.

_TOO_STEEP = (
    "The slope of f at x is not finite, or too large to square. Rescale f, or start elsewhere."
)
_NO_CERTIFICATE = (
    "The descent stopped, but sampled gradients do not show a stationary point. Check that f is "
    "continuous and has finite slopes, rescale the variables, or loosen tol."
)


@dataclass(frozen=True)
class NoSplit:
    """The rounds as a stage, on any function. The options are those of `ProximalBundle`."""

    qp: str = "active_set"
    max_cuts: int | None = None

    def run(self, context: Context) -> Steps:
        monitor, function, idle = context.monitor, context.problem.function, 0
        monitor.record(context.start, finite_start(function(context.start)))
        whole = as_a_whole(context)
        while not context.expired():
            before = monitor.fun
            yield from self._round(whole)
            gained = before - monitor.fun > context.accuracy(monitor.fun).tolerable()
            if (idle := 0 if gained else idle + 1) == _MOST_IDLE_ROUNDS:
                yield Stuck(_NO_CERTIFICATE)

    def _round(self, context: Context) -> Steps:
        monitor = context.monitor
        if (start := sample(context, monitor.x)) is None:
            yield Stuck(_TOO_STEEP)
            return
        # Once an earlier descent has reached f = 0, more of these steps would only add digits.
        if not (start.f < monitor.first and abs(start.f) <= context.accuracy(start.f).tolerable()):
            yield from quasi_newton(context, start, iterations=refit_after(len(start.x)))
        if context.expired():
            return
        monitor.nfev += 1
        at = context.problem.function.evaluate(x := monitor.x)
        descent = Descent(context, x, at, qp=self.qp, max_cuts=self.max_cuts, downshifts=True)
        if _finds_another_valley(descent, gained=start.f - monitor.fun):
            return
        descent, end, evidence = confirmed(descent)
        while end is End.FAR:
            yield context.horizon.recede(descent.x, descent.f)
            descent, end, evidence = confirmed(descent)
        level = monitor.fun - descent.accuracy.clear(evidence.noise)
        if not context.expired():
            yield from _from_nearby(descent)
        if monitor.fun >= level and not context.expired():
            lower = yield Settled(monitor.x, monitor.fun, evidence, Model.WHOLE)
            if lower is not None and (there := sample(context, lower)):
                monitor.record(there.x, there.f, evaluations=0)


def _finds_another_valley(descent: Descent, gained: float) -> bool:
    """Begin the descent, and say whether quasi-Newton steps should take over from it.

    Its long steps can cross a ridge, beyond which it would crawl. The quasi-Newton steps must have
    `gained` as much in this round, or they would only interrupt it.
    """
    problem, far, before = descent.problem, _OTHER_VALLEY * descent.accuracy.scale, descent.f
    if gained <= far or problem.size <= FEW_VARIABLES or not problem.polyhedron.is_everything:
        return False
    for _ in range(_STINTS):
        if descent.run(_BRIEF) is not End.PAUSED:
            break
        if descent.f < before - far:
            return True
    return False


def _from_nearby(descent: Descent) -> Steps:
    """Run BFGS from a random point nearby, which leaves a maximum or a saddle, and finds slopes
    that the variables' units hide."""
    context, monitor, n = descent.context, descent.monitor, descent.problem.size
    step, basis, iterations = monitor.rng.normal(size=n) / np.sqrt(n), None, _BRIEF
    if n <= ALWAYS_CONJUGATED:
        basis = descent.conjugated().bundle.metric.slopes(np.eye(n))
        step, iterations = basis @ step, iterations + _BRIEF_PER_VARIABLE * n
    else:
        step *= sampling_radius(context, monitor.x, monitor.fun)
    if (start := sample(context, monitor.x + step)) is not None:
        if basis is not None:
            basis /= np.sqrt(np.linalg.norm(start.g @ basis)) or 1.0
        yield from quasi_newton(context, start, basis=basis, iterations=iterations)


def as_a_whole(context: Context) -> Context:
    """The same run with all of f as f1, so that no part of a split cancels another."""
    function = context.problem.function
    if isinstance(function, BareFunction):
        return context
    whole = unsplit(function)
    return context.through(whole if graph_of(function) else BareFunction(whole.f1))
