"""One iteration of the proximal bundle method, compiled: `advance` asks, `update` is told.

A Python loop drives the pair for Python oracles, and `run_tape` drives it for expressions.
"""

import math

from nsopt._jit import inner, kernel
from nsopt._typing import Floats
from nsopt._vectors import axpy, copy, dot, fill
from nsopt.dc._evaluator import evaluate
from nsopt.dc._tape import Slots, Tape
from nsopt.solvers._active_set import pivot, restart
from nsopt.solvers._bundle_state import (
    CONSTRAINT,
    F1,
    VACANT,
    Bundle,
    add_f1_cut,
    add_f2_cut,
    add_violated_constraints,
)
from nsopt.solvers._scale import BOTTOM, objective_scale

EVALUATE, SOLVE, CONVERGED, UNBOUNDED, QP_FAILED = range(5)
"""What the method wants next."""

_EPSILON = 2.2e-16
SERIOUS = 0.05  # of the predicted decrease
# Steps that land exactly on a minimum along their line tend to land on kinks of f2, and then see
# only one side of them.
_OVERSHOOT = 1.5
_MOST_DETOURS = 15
_MOST_SOLVES = 10  # QPs in one call, so that Python hears from a long run of them


@kernel
def run_tape(
    bundle: Bundle, tape: Tape, slots: Slots, subgradients: Floats, log: Floats
) -> tuple[int, int]:
    """Iterate once for each row of `log`, which gets f and the predicted decrease.

    Returns the number of iterations, and what the method wanted last.
    """
    s, g1, g2 = bundle.scalars[0], subgradients[0], subgradients[1]
    for done in range(len(log)):
        wanted = advance(bundle)
        if wanted != EVALUATE:
            return done, wanted
        f, f2 = evaluate(tape, slots, bundle.trial, g1, g2)
        update(bundle, f, f + f2, g1, f2, g2)
        log[done, 0], log[done, 1] = s.f, s.decrease
    return len(log), SOLVE


@kernel
def advance(bundle: Bundle) -> int:
    """Solve QPs until there is a trial point to evaluate, or a reason to stop."""
    for _ in range(_MOST_SOLVES):
        _solve(bundle)
        wanted = propose(bundle)
        if wanted != SOLVE:
            return wanted
    return SOLVE


@inner
def _solve(bundle: Bundle) -> None:
    """minimise  max_i (g_i·d − e_i) − ξ·d + ‖d‖²/2t,  for the chosen cut ξ of f2."""
    s, qp, used = bundle.scalars[0], bundle.qp, bundle.scalars[0].used
    if s.stale:
        restart(qp, used)
        s.stale = 0
    # A first solve on the Gram matrix alone, then corrections from the values of the actual step.
    size = s.t * qp.gram[s.chosen, s.chosen]
    for i in range(used):
        qp.value[i] = s.t * qp.gram[s.chosen, i] - bundle.error[i]
    for i in range(1, used):
        if qp.weight[i] > 0.0:
            axpy(-qp.weight[i], qp.gram[i, :used], qp.value)
            size += qp.weight[i] * qp.gram[i, i]
    fill(bundle.step, 0.0)
    axpy(s.t, bundle.cuts[s.chosen], bundle.step)
    tolerance = 10 * _EPSILON * size
    for attempt in range(3):
        pivot(qp, used, tolerance, 3 * used + 20)
        for i in range(1, used):
            amount = qp.moved[i] if attempt else qp.weight[i]
            if amount != 0.0:
                axpy(-amount, bundle.cuts[i], bundle.step)
        for i in range(used):
            qp.value[i] = dot(bundle.cuts[i], bundle.step) - bundle.error[i]
        promised, achieved, breach = _decreases(bundle)
        length = math.sqrt(dot(bundle.step, bundle.step))
        if promised - achieved <= 1e-3 * abs(promised) and breach <= 1e-14 * s.slope * length:
            break
        tolerance = 10 * _EPSILON * math.sqrt(size / s.t) * length


@inner
def _decreases(bundle: Bundle) -> tuple[float, float, float]:
    """The model's decrease by the QP's dual and by its primal, and the step's worst violation."""
    s, qp = bundle.scalars[0], bundle.qp
    highest, breach, s.aggregate_error = -math.inf, 0.0, 0.0
    for i in range(1, s.used):
        s.aggregate_error += qp.weight[i] / s.t * bundle.error[i]
        if qp.block[i] == F1:
            highest = max(highest, qp.value[i])
        elif qp.block[i] == CONSTRAINT:
            breach = max(breach, qp.value[i])
    promised = s.aggregate_error + dot(bundle.step, bundle.step) / s.t - bundle.error[s.chosen]
    return promised, qp.value[s.chosen] - highest, breach


@kernel
def propose(bundle: Bundle) -> int:
    """Judge the QP's solution: evaluate it, change the QP, or stop."""
    s, qp = bundle.scalars[0], bundle.qp
    if s.f < BOTTOM or s.reach > s.horizon:
        return UNBOUNDED
    added = add_violated_constraints(bundle)
    if added > 0:
        return SOLVE
    promised, achieved, _ = _decreases(bundle)
    s.decrease, s.solves = promised, s.solves + 1
    if not math.isfinite(promised + achieved) or s.solves > 100:
        return QP_FAILED
    noise, enough = _noise(bundle), _enough(bundle)
    if added < 0 or (promised > noise and achieved < 0.5 * promised):
        if added == 0 and s.chosen != s.exact:
            return _next_cut(bundle)
        return _next_cut(bundle) if added == 0 and promised <= enough else QP_FAILED

    # f2's model is a maximum of cuts. If another is higher at the step, it gives a lower model.
    highest = s.chosen
    for j in range(1, 1 + s.subtracted):
        if qp.value[j] > qp.value[highest]:
            highest = j
    gain = qp.value[highest] - qp.value[s.chosen]
    if gain > 0.1 * abs(promised) + enough:
        s.chosen = highest
        return SOLVE
    s.decrease = achieved + gain

    if s.chosen != s.exact:
        if s.decrease <= enough:
            return _next_cut(bundle)
    elif promised <= enough:
        # For all y, f1(y) − ξ·y falls by at most ε + ‖g‖·‖y − x‖, where g = −d/t.
        squared_slope = dot(bundle.step, bundle.step) / (s.t * s.t)
        key = qp.key[F1]
        if squared_slope <= 1e-24 * qp.gram[key, key]:
            return _next_cut(bundle)
        far = s.certainty * s.reach * s.reach / objective_scale(s.f, s.first)
        if s.aggregate_error + far * squared_slope <= enough and not s.doubt:
            return _next_cut(bundle)
        if promised <= 1e-3 * enough + noise or s.streak < -20:
            if 10 * s.t > s.most_t or s.t * math.sqrt(squared_slope) > 1e8 * s.reach:
                return _next_cut(bundle)
            resize(bundle, 10 * s.t)
            s.streak = 0
            return SOLVE
    for j in range(len(bundle.trial)):
        moved = bundle.center[j] + bundle.step[j]
        bundle.trial[j] = min(max(moved, bundle.lower[j]), bundle.upper[j])
    return EVALUATE


@inner
def _noise(bundle: Bundle) -> float:
    s = bundle.scalars[0]
    return float(4 * _EPSILON * (abs(s.f1) + abs(s.f2) + s.grain) + s.noise)


@inner
def _enough(bundle: Bundle) -> float:
    """The decrease that is not worth a step."""
    s = bundle.scalars[0]
    return float(s.tol * objective_scale(s.f, s.first) + _noise(bundle))


@inner
def _next_cut(bundle: Bundle) -> int:
    """Nothing is to gain with the chosen cut of f2. Try each of the others before stopping."""
    s = bundle.scalars[0]
    if s.chosen != s.exact:
        bundle.error[s.chosen] = VACANT
        if s.untried > s.subtracted:  # the exact cut has not been tried yet
            s.chosen = s.exact
            return SOLVE
    s.untried -= 1
    while s.untried > 0 and (s.untried == s.exact or bundle.error[s.untried] == VACANT):
        s.untried -= 1
    if s.untried > 0:
        s.chosen = s.untried
        return SOLVE
    s.untried, s.chosen = s.subtracted + 1, s.exact
    return CONVERGED


@kernel
def resize(bundle: Bundle, t: float) -> None:
    """Set the step size. The QP's weights sum to it."""
    s = bundle.scalars[0]
    for i in range(1, s.used):
        bundle.qp.weight[i] *= t / s.t
    s.t = t


@kernel
def update(bundle: Bundle, f: float, f1: float, g1: Floats, f2: float, g2: Floats) -> None:
    """Take in the oracles' answer at the trial point: a serious step, or a null step."""
    s, qp, step = bundle.scalars[0], bundle.qp, bundle.step
    s.serious, s.solves, s.untried = 0, 0, s.subtracted + 1
    if not math.isfinite(f + f2 + dot(g1, g1) + dot(g2, g2)):  # overflow: the step was too long
        resize(bundle, s.t / 10)
        s.most_t = s.t
        return
    for i in range(s.used):
        bundle.idle[i] = 0 if qp.weight[i] > 0.0 or i == s.chosen else bundle.idle[i] + 1
    rise1, rise2 = dot(g1, step), dot(g2, step)
    error1 = _error(bundle, s.f1, f1, rise1, 1)
    error2 = _error(bundle, s.f2, f2, rise2, 2)
    ratio = (s.f - f) / s.decrease
    s.doubt = ratio > 0.9
    if f < s.f and ratio >= SERIOUS:
        _move_center(bundle, f, f1, f2)
        error1 = error2 = s.grain = 0.0
        for j in range(len(g1)):
            s.grain += abs(g1[j] * bundle.center[j])
    _control_proximity(bundle, ratio, error1)
    add_f1_cut(bundle, g1, error1)
    add_f2_cut(bundle, g2, error2, s.serious == 1)
    s.detours += s.chosen != s.exact and not s.serious
    if s.detours > _MOST_DETOURS:  # other cuts of f2 can lead on for ever, and need not be followed
        for j in range(1, 1 + s.subtracted):
            if j != s.exact:
                bundle.error[j] = VACANT
    if s.serious or s.detours > _MOST_DETOURS:
        s.chosen = s.exact


@inner
def _error(bundle: Bundle, at_center: float, at_trial: float, rise: float, which: int) -> float:
    """A new cut's linearisation error at the centre, rounded up."""
    s = bundle.scalars[0]
    error = at_center - at_trial + rise
    size = abs(at_trial) + abs(rise)
    if error < -1e-5 * (size + abs(s.f1) + abs(s.f2) + abs(s.first)):
        s.nonconvex = which
    if error < -0.3 * s.decrease and size < 10 * (abs(s.f1) + abs(s.f2) + s.decrease):
        s.noise = max(s.noise, -error)  # such a cut cannot keep the method from the same step
    return max(error, 0.0) + _EPSILON * size


@inner
def _move_center(bundle: Bundle, f: float, f1: float, f2: float) -> None:
    s, qp = bundle.scalars[0], bundle.qp
    for i in range(1, s.used):
        rise = f2 - s.f2 if i <= s.subtracted else f1 - s.f1 if qp.block[i] == F1 else 0.0
        bundle.error[i] = min(max(rise - qp.value[i], 0.0), VACANT)
    copy(bundle.trial, bundle.center)
    travelled = 0.0
    for j in range(len(bundle.center)):
        travelled += (bundle.center[j] - bundle.start[j]) ** 2
    s.reach = math.sqrt(max(travelled, dot(bundle.center, bundle.center)))
    s.f, s.f1, s.f2, s.serious = f, f1, f2, 1
    s.detours, s.most_t, s.noise = 0, 10 * s.most_t, s.noise / 2


@inner
def _control_proximity(bundle: Bundle, ratio: float, error: float) -> None:
    """Safeguarded quadratic interpolation, after Kiwiel, Math. Program. 46 (1990) 105–122."""
    s = bundle.scalars[0]
    factor, interpolated = 1.0, 0.5 / max(1.0 - ratio, 0.05)
    if s.serious:
        s.streak = max(s.streak, 0) + 1
        if s.aggregate_error < 0.99 * s.decrease:  # else the cuts limit the step, not t
            if ratio > 0.5:
                factor = _OVERSHOOT * interpolated
            elif s.streak > 3:
                factor = 2.0
    else:
        s.streak = min(s.streak, 0) - 1
        too_far = error > 10 * s.decrease and (s.streak < -3 or ratio < -1e3)
        if too_far and s.decrease > 10 * _enough(bundle):
            factor = max(interpolated, 0.1)
    if factor != 1.0:
        s.streak = 1 if s.serious else -1
        resize(bundle, min(factor * s.t, max(s.most_t, s.t)))
