"""The first half of an iteration, compiled: solve the QP, and decide what to do with its step."""

import math

from nsopt._jit import inlined, inner, kernel
from nsopt._rounding import EPSILON
from nsopt._typing import Floats
from nsopt._vectors import axpy, copy, dot, fill
from nsopt._work import SLICE
from nsopt.solvers.core import objective_scale
from nsopt.solvers.methods.bundle._constraints import ADDED, IGNORED, MISSED, check_constraints
from nsopt.solvers.methods.bundle._cuts import resize
from nsopt.solvers.methods.bundle._metric import whiten
from nsopt.solvers.methods.bundle._state import CONSTRAINT, F1, T_FACTOR, VACANT, Bundle, Scalars
from nsopt.solvers.qp import Dual, most_pivots, pivot, pivot_cost, restart

EVALUATE, PROJECT, SOLVE, CONVERGED, FAR, QP_FAILED = range(6)
"""What the method wants next. `PROJECT` is to evaluate after projecting the trial point."""

_REFINEMENTS = 3  # One QP may be solved so often, each time from the values of the last step.
_QP_ACCURACY = 1e-3  # Primal and dual may differ by this share of the promised decrease.
_QP_ROUNDING = 10 * EPSILON  # Pieces count as equally high within this share of their terms.
_BREACH = 1e-14  # Refining cannot mend a violation of this share of the step's length.
_LEAST_PIVOTS = 8  # A call makes at least so many pivots, to repay the cost of starting.
_MOST_SOLVES = 100  # After so many QPs for one trial point, they are taken to be cycling.
_USABLE = 0.5  # In the model, the step must achieve this share of the promised decrease.
_LONGEST = 10.0  # A step is at most so many times the reach, as oracles may overflow beyond.
_BETTER_CUT = 0.1  # Another cut of f2 is taken if it adds this share of the promised decrease.
_VANISHED = 1e-24  # A squared slope below this share of the cuts' is their rounding error.
_IDLE = 1e-3  # A step that promises less than this share of a worthwhile decrease is idle.
_MOST_NULL_STEPS = 20  # After so many null steps in a row that promise little, t is raised.
_FARTHEST = 1e8  # A small slope is tried with steps of up to so many times the reach.
_NOISE = 4 * EPSILON  # f is taken to err by this share of its terms.

_objective_scale, _pivot_cost = inner(objective_scale), inner(pivot_cost)
_most_pivots = inner(most_pivots)


@kernel
def solve_qp(bundle: Bundle) -> bool:
    """minimise  max_i (g_i·d − e_i) − ξ·d + ‖d‖²/2t,  for the chosen cut ξ of f2.

    Returns False if it paused, and must be called again.
    """
    s, qp, used = bundle.scalars[0], bundle.qp, bundle.scalars[0].used
    if s.stale:
        restart(qp, used)
        s.stale, s.work = 0, s.work + qp.members[0] ** 3 / 3
    size = _values_from_gram(s, qp, bundle.error)
    fill(bundle.step, 0.0)
    axpy(s.t, bundle.cuts[s.chosen], bundle.step)
    tolerance, most = _QP_ROUNDING * size, _most_pivots(used)
    for attempt in range(_REFINEMENTS):
        cost = _pivot_cost(used, min(used, len(qp.member)))
        allowed = min(max(int(SLICE / cost), _LEAST_PIVOTS), most)
        pivots = pivot(qp, used, tolerance, allowed)
        s.work += max(pivots, 1) * _pivot_cost(used, qp.members[0]) + 2 * used * len(bundle.step)
        s.unsolved += pivots
        if pivots == allowed and s.unsolved < most:
            return False
        for i in range(1, used):
            amount = qp.moved[i] if attempt else qp.weight[i]
            if amount != 0.0:
                axpy(-amount, bundle.cuts[i], bundle.step)
        for i in range(used):
            qp.value[i] = dot(bundle.cuts[i], bundle.step) - bundle.error[i]
        promised, achieved, breach = _decreases(s, qp, bundle.error, bundle.step)
        length = math.sqrt(dot(bundle.step, bundle.step))
        if (
            promised - achieved <= _QP_ACCURACY * abs(promised)
            and breach <= _BREACH * s.slope * length
        ):
            break
        tolerance = _QP_ROUNDING * math.sqrt(size / s.t) * length
    s.unsolved = 0
    return True


@inlined
def _values_from_gram(s: Scalars, qp: Dual, error: Floats) -> float:
    """Write the pieces' values for the weights as they are. Return the size of their terms."""
    size = s.t * qp.gram[s.chosen, s.chosen]
    for i in range(s.used):
        qp.value[i] = s.t * qp.gram[s.chosen, i] - error[i]
    for i in range(1, s.used):
        if qp.weight[i] > 0.0:
            axpy(-qp.weight[i], qp.gram[i, : s.used], qp.value)
            size += qp.weight[i] * qp.gram[i, i]
    return float(size)


@inner
def _decreases(s: Scalars, qp: Dual, error: Floats, step: Floats) -> tuple[float, float, float]:
    """The model's decrease by the QP's dual and by its primal, and the step's worst violation."""
    highest, breach, s.aggregate_error = -math.inf, 0.0, 0.0
    for i in range(1, s.used):
        s.aggregate_error += qp.weight[i] / s.t * error[i]
        if qp.block[i] == F1:
            highest = max(highest, qp.value[i])
        elif qp.block[i] == CONSTRAINT:
            breach = max(breach, qp.value[i])
    promised = s.aggregate_error + dot(step, step) / s.t - error[s.chosen]
    return promised, qp.value[s.chosen] - highest, breach


@kernel
def propose(bundle: Bundle) -> int:
    """Judge the QP's solution: evaluate it, change the QP, or stop."""
    s, qp, limits = bundle.scalars[0], bundle.qp, bundle.constraints
    if _is_far(s, bundle.center):
        return FAR
    copy(bundle.step, bundle.move)
    whiten(bundle.metric, bundle.move)
    for j in range(len(bundle.metric.scale)):
        bundle.move[j] *= bundle.metric.scale[j]
    constraints = check_constraints(bundle)
    if constraints == ADDED:
        s.additions += 1
        return SOLVE if s.additions <= _MOST_SOLVES + len(limits.held) else QP_FAILED
    promised, achieved, _ = _decreases(s, qp, bundle.error, bundle.step)
    s.decrease, s.solves = promised, s.solves + 1
    if constraints == IGNORED or not math.isfinite(promised + achieved) or s.solves > _MOST_SOLVES:
        return QP_FAILED
    wanted = _stopping_test(s, qp, bundle.error, dot(bundle.step, bundle.step), promised, achieved)
    if wanted != EVALUATE:
        return wanted
    for j in range(len(bundle.trial)):
        moved = bundle.center[j] + bundle.move[j]
        bundle.trial[j] = min(max(moved, limits.lower[j]), limits.upper[j])
    return PROJECT if constraints == MISSED else EVALUATE


@inlined
def _is_far(s: Scalars, center: Floats) -> bool:
    far = s.f < s.depth
    for j in range(len(center)):
        far |= abs(center[j]) > s.horizon
    return bool(far)


@inlined
def _stopping_test(
    s: Scalars, qp: Dual, error: Floats, squared_step: float, promised: float, achieved: float
) -> int:
    enough, length = worthwhile(s), math.sqrt(squared_step)
    if promised > noise_of(s) and achieved < _USABLE * promised:
        return _next_cut(s, error) if s.chosen != s.exact or promised <= enough else QP_FAILED
    if promised > enough and length > _LONGEST * s.reach:
        resize(s, qp.weight, s.t * _LONGEST / 2 * s.reach / length)
        return SOLVE

    # f2's model is a maximum of cuts. If another is higher at the step, it gives a lower model.
    highest = s.chosen
    for j in range(1, 1 + s.subtracted):
        if qp.value[j] > qp.value[highest]:
            highest = j
    gain = qp.value[highest] - qp.value[s.chosen]
    if gain > _BETTER_CUT * abs(promised) + enough:
        s.chosen = highest
        return SOLVE
    s.decrease = achieved + gain

    if s.chosen != s.exact:
        return _next_cut(s, error) if s.decrease <= enough else EVALUATE
    if promised > enough:
        return EVALUATE
    if _is_critical(s, qp, squared_step / (s.t * s.t), enough):
        return _next_cut(s, error)
    if promised > _IDLE * enough + noise_of(s) and s.streak >= -_MOST_NULL_STEPS:
        return EVALUATE
    if T_FACTOR * s.t > s.most_t or length > _FARTHEST * s.reach:
        return _next_cut(s, error)
    resize(s, qp.weight, T_FACTOR * s.t)
    s.streak = 0
    return SOLVE


@inlined
def _is_critical(s: Scalars, qp: Dual, squared_slope: float, enough: float) -> bool:
    """For all y, f1(y) − ξ·y falls by at most ε + ‖g‖·‖y − x‖, where g = −d/t."""
    key = qp.key[F1]
    if squared_slope <= _VANISHED * max(qp.gram[key, key], qp.gram[s.chosen, s.chosen]):
        return True
    far = s.lookahead * s.reach * s.reach / _objective_scale(s.f, s.first)
    return bool(s.aggregate_error + far * squared_slope <= enough and not s.too_short)


@inner
def noise_of(s: Scalars) -> float:
    """About the error in f."""
    return float(_NOISE * (abs(s.f1) + abs(s.f2) + s.rounding) + s.noise)


@inner
def worthwhile(s: Scalars) -> float:
    """The least decrease that is worth a step."""
    return float(s.tol * _objective_scale(s.f, s.first) + noise_of(s))


@inner
def _next_cut(s: Scalars, error: Floats) -> int:
    """The chosen cut of f2 promises no decrease, so try each of the others before stopping."""
    if s.chosen != s.exact:
        error[s.chosen] = VACANT
        if s.untried > s.subtracted:  # The exact cut has not been tried yet.
            s.chosen = s.exact
            return SOLVE
    s.untried -= 1
    while s.untried > 0 and (s.untried == s.exact or error[s.untried] == VACANT):
        s.untried -= 1
    if s.untried > 0:
        s.chosen = s.untried
        return SOLVE
    s.untried, s.chosen = s.subtracted + 1, s.exact
    return CONVERGED
