"""Confirm the end of a descent: by a proof, or by going on in equilibrated variables.

The stopping test measures the aggregate subgradient in one norm. A slope that is small beside
the others, as that of an intercept is beside a column of timestamps, passes it unseen.
"""

from __future__ import annotations

import itertools
import math

import numpy as np

from nsopt.solvers.certificates import NO_PROOF, DenseRows, Evidence, Gap, Lagrangian
from nsopt.solvers.core import FEW_VARIABLES, OutOfTime
from nsopt.solvers.methods.bundle._conjugate import FEW_SECANTS
from nsopt.solvers.methods.bundle._descent import LOOKAHEAD, Descent, End
from nsopt.solvers.methods.bundle._state import CONSTRAINT, F1

_PROOF_LOOKAHEAD = 1e16  # With this lookahead, only a vanishing aggregate ends a descent.
_ATTEMPTS = 3  # A proof is tried in so many metrics, each fitted to the cuts of the one before.
_CHECK = 30  # So many iterations in a new metric suffice to find a hidden slope.
_MOST_CHECK = 1000  # The proof for a convex f gets about 4n iterations, but at most so many.
ALWAYS_CONJUGATED = 200  # Up to so many variables, a conjugate metric takes a tenth of a second.
MOST_CONJUGATED = 2500  # Beyond so many variables none is fitted, as it takes tens of seconds.
_MOST_SECANTS = 1000  # Without that metric, up to so many secants may rule out a flat direction.
_EVEN = 1e2  # If the columns' sizes are within this ratio, the stopping test can be trusted.
_UNEVEN = 1e4  # Beyond this ratio, one column can hide the others' slopes altogether.
_LONGER = 1.5  # Each new metric gets so many times the iterations of the one before.
_REFIT = 200  # The first metric gets so many iterations, and a tenth as many for each variable.


def confirmed(descent: Descent, end: End | None = None) -> tuple[Descent, End, Evidence]:
    """Run a descent, unless it has come to an `end`, until its centre withstands the check.

    The evidence is about f1 less the tangent of f2 at the centre of the descent returned.
    """
    n = descent.problem.size
    while True:
        descent, end, evidence = _in_fitted_metrics(descent, end)
        clear = descent.accuracy.clear(evidence.noise)
        if end not in (End.CONVERGED, End.STALLED) or evidence.gap.size <= clear:
            return descent, end, evidence
        if n > FEW_VARIABLES and descent.f - descent.context.floor <= clear:
            return descent, end, evidence
        try:
            # Near f = 0 the stopping test is so fine that only a very flat variable escapes it.
            if n > FEW_VARIABLES and abs(descent.f) <= clear and descent.unevenness() <= _UNEVEN:
                return descent, end, evidence
            if n > MOST_CONJUGATED:
                if (lower := descent.along_a_flat(clear)) is None:
                    has_no_flat = descent.flatness(_MOST_SECANTS) <= _UNEVEN
                    return (
                        descent,
                        end,
                        evidence if has_no_flat else evidence._replace(converged=False),
                    )
                descent, end = lower, None
                continue
            if n > ALWAYS_CONJUGATED and _is_even(descent):
                return descent, end, evidence
            fork = descent.conjugated()
        except OutOfTime:
            return descent, End.LIMIT, Evidence(evidence.gap)
        outcome = fork.run(_CHECK)
        if outcome not in (End.CONVERGED, End.STALLED, End.PAUSED):
            return fork, outcome, Evidence()
        if not evidence.suffices(descent.accuracy):  # The noise may have been the old metric's.
            clear = min(clear, fork.accuracy.clear(fork.noise()[0]))
        if fork.f >= descent.f - clear:
            return descent, end, evidence
        descent, end = fork, None if outcome is End.PAUSED else outcome


def _is_even(descent: Descent) -> bool:
    """Whether no direction is flat enough to hide a slope. The cheaper test comes first."""
    return descent.unevenness() <= _EVEN and descent.flatness(FEW_SECANTS) <= _EVEN


def _in_fitted_metrics(descent: Descent, end: End | None) -> tuple[Descent, End, Evidence]:
    n, convex = descent.problem.size, descent.is_convex
    converged, gap, left = False, NO_PROOF, _ATTEMPTS if convex and n <= FEW_VARIABLES else 1
    while True:
        if end is None:
            descent, end = to_the_end(descent)
        if end not in (End.CONVERGED, End.STALLED, End.PAUSED):
            return descent, end, Evidence(NO_PROOF if end is End.NOT_CONVEX else gap)
        converged, noise = converged or end is End.CONVERGED, descent.noise()[0]
        evidence = Evidence(gap := min(gap, _gap(descent)), converged, noise)
        accuracy = descent.accuracy
        if gap.size <= accuracy.wanted + noise or left <= (0 if converged else -_ATTEMPTS):
            return descent, End.CONVERGED if converged else End.STALLED, evidence
        if convex and descent.f - descent.context.floor <= accuracy.wanted:
            return descent, End.CONVERGED, Evidence(Gap(accuracy.wanted))
        fork = descent.equilibrated()
        if convex and converged:
            fork.state.lookahead = _PROOF_LOOKAHEAD
        iterations = min(4 * n + _CHECK, _MOST_CHECK) if convex else _CHECK
        end = fork.run(iterations if converged else refit_after(n))
        fork.state.lookahead, left = LOOKAHEAD, left - 1
        if fork.f < descent.f - accuracy.clear(noise):
            converged, gap, left = False, NO_PROOF, max(left + 1, 1)
            end = None if end is End.PAUSED else end
        elif not convex:
            gap = NO_PROOF
            if converged and end in (End.CONVERGED, End.STALLED, End.PAUSED):
                return descent, End.CONVERGED, evidence
        descent = fork


def to_the_end(descent: Descent) -> tuple[Descent, End]:
    """Run to the stopping test, in a new metric whenever that takes long: by turns one that
    suits curvature and one that suits kinks."""
    n = descent.problem.size
    iterations, conjugates = refit_after(n), itertools.cycle([n <= ALWAYS_CONJUGATED, False])
    while (end := descent.run(iterations)) is End.PAUSED:
        try:
            descent = descent.conjugated() if next(conjugates) else descent.equilibrated()
        except OutOfTime:
            return descent, End.LIMIT
        iterations = math.ceil(_LONGER * iterations)
    return descent, end


def refit_after(n: int) -> int:
    return _REFIT + _REFIT // 10 * n


def _gap(descent: Descent) -> Gap:
    """The gap that the QP's weights prove. The bounds enter as a box, so their weights are
    ignored."""
    bundle, s, limits = descent.bundle, descent.state, descent.bundle.constraints
    if s.downshifts:
        return NO_PROOF
    block, n = bundle.qp.block[: s.used], len(bundle.center)
    weight = np.where(block == F1, bundle.qp.weight[: s.used], 0)
    is_row = (block == CONSTRAINT) & (limits.origin[: s.used] >= 2 * n)
    weight = np.where(is_row, bundle.qp.weight[: s.used], weight) / (weight.sum() or math.nan)
    if not np.isfinite(weight).all():
        return NO_PROOF
    used = np.flatnonzero(weight)
    lagrangian = Lagrangian(
        x=bundle.center,
        rows=DenseRows(bundle.gradients[used]),
        slack=bundle.error[used],
        block=np.where(is_row[used], -1, 0),
        slope=-bundle.gradients[s.exact],
        quadratic=np.zeros(n),
        below=limits.lower - bundle.center,
        above=limits.upper - bundle.center,
        terms=descent.noise()[1],
    )
    return lagrangian.gap(weight[used], descent.accuracy.wanted, descent.monitor.budget)
