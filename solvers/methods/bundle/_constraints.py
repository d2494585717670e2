"""Bounds and linear constraints, which join the bundle's QP once a step breaks them."""

import math

from nsopt._jit import inlined, inner
from nsopt._rounding import ROUNDING
from nsopt._typing import Floats
from nsopt._vectors import dot, fill
from nsopt._work import SLICE
from nsopt.solvers.methods.bundle._cuts import free_slot, update_gram
from nsopt.solvers.methods.bundle._metric import whiten
from nsopt.solvers.methods.bundle._state import CONSTRAINT, Bundle, Constraints

MET, ADDED, MISSED, IGNORED = range(4)
"""MET: the step meets all constraints. ADDED: some that it breaks have joined the QP. MISSED: it
breaks one of the QP's by rounding. IGNORED: it breaks one by more, or the QP has no room for it."""

_FEASIBLE = 1e-10  # A row may be broken by this share of its terms, which is far below tol.
_TRACE = 1e-5  # A row whose terms are all near 0 counts with this share of x's largest entry.
_QP_ERROR = 1e-7  # A violation above this share of the step is no rounding error of the QP.


@inner
def check_constraints(bundle: Bundle) -> int:
    """Add the constraints that the move breaks, the worst first, while there is room and time."""
    s, limits, qp = bundle.scalars[0], bundle.constraints, bundle.qp
    if len(limits.held) == 0:
        return MET
    outcome = _measure(limits, bundle.center, bundle.move)
    s.work += len(limits.held) + 2 * len(limits.row_val)
    tolerance = _QP_ERROR * s.slope * math.sqrt(dot(bundle.step, bundle.step))
    for i in range(1, s.used):
        bundle.idle[i] = max(bundle.idle[i], 0)
        if qp.block[i] == CONSTRAINT and qp.value[i] > tolerance + s.noise + ROUNDING * abs(s.f):
            outcome = IGNORED
    while outcome != ADDED or s.work < SLICE:
        worst = 0
        for k in range(len(limits.excess)):
            worst = k if limits.excess[k] > limits.excess[worst] else worst
        s.work += len(limits.excess)
        if limits.excess[worst] <= 0.0:
            break
        slot = free_slot(s, qp, bundle.idle, CONSTRAINT)
        if slot < 0:
            return ADDED if outcome == ADDED else IGNORED
        _hold(bundle, worst, slot)
        outcome = ADDED
    return outcome


@inner
def slack_of(limits: Constraints, k: int, x: Floats) -> float:
    """How far x is inside constraint k."""
    n = len(x)
    if k < 2 * n:
        return float(x[k] - limits.lower[k] if k < n else limits.upper[k - n] - x[k - n])
    slack = limits.limit[k - 2 * n]
    for i in range(limits.row_ptr[k - 2 * n], limits.row_ptr[k - 2 * n + 1]):
        slack -= limits.row_val[i] * x[limits.row_col[i]]
    return float(slack)


@inlined
def _measure(limits: Constraints, x: Floats, move: Floats) -> int:
    """Write by how much the move breaks each constraint that is not in the QP. Return `MISSED` if
    it breaks a row that is, and otherwise `MET`."""
    n, largest, outcome = len(x), 0.0, MET
    for j in range(n):
        y = x[j] + move[j]
        largest = max(largest, abs(y))
        limits.excess[j] = 0.0 if limits.held[j] else limits.lower[j] - y
        limits.excess[n + j] = 0.0 if limits.held[n + j] else y - limits.upper[j]
    for row in range(len(limits.limit)):
        excess, terms = -limits.limit[row], abs(limits.limit[row])
        for i in range(limits.row_ptr[row], limits.row_ptr[row + 1]):
            j = limits.row_col[i]
            y = min(max(x[j] + move[j], limits.lower[j]), limits.upper[j])
            excess, terms = excess + limits.row_val[i] * y, terms + abs(limits.row_val[i] * y)
        size = min(terms + _TRACE * largest, limits.unit[row])
        broken = excess > limits.rounding * terms + _FEASIBLE * size
        limits.excess[2 * n + row] = excess if broken and not limits.held[2 * n + row] else 0.0
        if broken and limits.held[2 * n + row]:
            outcome = MISSED
    return outcome


@inlined
def _hold(bundle: Bundle, k: int, slot: int) -> None:
    """Put constraint k in a slot, with a row as long as a cut."""
    s, limits, metric = bundle.scalars[0], bundle.constraints, bundle.metric
    if bundle.qp.block[slot] == CONSTRAINT:
        limits.held[limits.origin[slot]] = 0
    bundle.qp.block[slot], bundle.idle[slot] = CONSTRAINT, -1
    limits.origin[slot], limits.held[k], limits.excess[k] = k, 1, 0.0
    normal, cut, n = bundle.gradients[slot], bundle.cuts[slot], len(bundle.center)
    fill(normal, 0.0)
    if k < 2 * n:
        normal[k % n] = -1.0 if k < n else 1.0
    else:
        for i in range(limits.row_ptr[k - 2 * n], limits.row_ptr[k - 2 * n + 1]):
            normal[limits.row_col[i]] = limits.row_val[i]
    for j in range(len(metric.scale)):
        cut[j] = normal[j] * metric.scale[j]
    whiten(metric, cut)
    factor = limits.factor[slot] = s.slope / (math.sqrt(dot(cut, cut)) or 1.0)
    for j in range(n):
        normal[j], cut[j] = factor * normal[j], factor * cut[j]
    bundle.error[slot] = factor * max(slack_of(limits, k, bundle.center), 0.0)
    update_gram(s, bundle.cuts, bundle.qp.gram, slot)
