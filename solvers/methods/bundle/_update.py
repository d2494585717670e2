"""The second half of an iteration, compiled: a serious step or a null step. And the loop of both
halves for expressions, which Python runs for oracles."""

import math

from nsopt._jit import inlined, kernel, vectorised
from nsopt._rounding import EPSILON
from nsopt._typing import Floats
from nsopt._vectors import axpy, dot
from nsopt._work import SLICE
from nsopt.dc.tape import Slots, Tape, evaluate
from nsopt.solvers.methods.bundle._constraints import slack_of
from nsopt.solvers.methods.bundle._cuts import add_f1_cut, add_f2_cut, resize
from nsopt.solvers.methods.bundle._state import CONSTRAINT, F1, T_FACTOR, VACANT, Bundle, Scalars
from nsopt.solvers.methods.bundle._step import EVALUATE, SOLVE, propose, solve_qp, worthwhile

SERIOUS = 0.05
"""A step is serious, and moves the centre, if it achieves this share of the predicted decrease."""
_EXACT_MODEL = 0.9  # A step that gains this share of its promise may have been too short.
_GOOD_MODEL = 0.5  # t grows after a step that gains this share of the predicted decrease.
# Steps that land exactly on a minimum along their line tend to land on kinks of f2, and then see
# only one side of them. So t grows to this multiple of what interpolation suggests.
_OVERSHOOT = 1.5
_STREAK = 3  # After so many steps of one kind in a row, t changes without further reason.
_WILD = -1e3  # If f has risen by so many times the promise, t shrinks at once.
_MOST_DETOURS = 15  # Other cuts of f2 can lead on for ever, so only so many are followed.
_CONTRADICTION = 1e-5  # A cut that passes above f by this share of its size is no noise.
_CANCELLED = 1e3 * EPSILON  # An oracle's own sums may err by this share of a cut's terms.
_BLOCKING = 0.3  # A cut that passes above f by this share of the decrease reveals noise in f.
_NEARBY = 10.0  # Terms of over so many times f's size say nothing of the centre's rounding.
_CUT_LIMITED = 0.99  # If the cuts' errors make up this share of the decrease, t does not grow.
_OVERSHOT = 10.0  # A cut whose error is so many times the decrease comes from too long a step.


@kernel
def run_tape(
    bundle: Bundle, tape: Tape, slots: Slots, subgradients: Floats, log: Floats
) -> tuple[int, int]:
    """Iterate once for each row of `log`, which gets f and the predicted decrease, or until a
    slice of work is done. Returns the number of iterations, and what the method wanted last."""
    s, g1, g2 = bundle.scalars[0], subgradients[0], subgradients[1]
    done, s.work = 0, 0.0
    while done < len(log) and s.work < SLICE:
        wanted = propose(bundle) if solve_qp(bundle) else SOLVE
        if wanted == EVALUATE:
            f, f2 = evaluate(tape, slots, bundle.trial, g1, g2)
            update(bundle, f, f + f2, g1, f2, g2)
            log[done, 0], log[done, 1] = s.f, s.decrease
            done += 1
        elif wanted != SOLVE:
            return done, wanted
    return done, SOLVE


@kernel
def update(bundle: Bundle, f: float, f1: float, g1: Floats, f2: float, g2: Floats) -> None:
    """Take in the oracles' answer at the trial point."""
    s, qp = bundle.scalars[0], bundle.qp
    s.serious, s.solves, s.additions, s.untried = 0, 0, 0, s.subtracted + 1
    if not math.isfinite(f + f2 + dot(g1, g1) + dot(g2, g2)):  # The step was too long.
        resize(s, qp.weight, s.t / T_FACTOR)
        s.most_t = s.t
        return
    for i in range(s.used):
        bundle.idle[i] = 0 if qp.weight[i] > 0.0 or i == s.chosen else bundle.idle[i] + 1
    for j in range(len(bundle.move)):  # Only the move as it was rounded keeps the cuts valid.
        bundle.move[j] = bundle.trial[j] - bundle.center[j]
    error1 = _error(s, s.f1, f1, g1, bundle.trial, bundle.move, 1)
    error2 = _error(s, s.f2, f2, g2, bundle.trial, bundle.move, 2)
    ratio = (s.f - f) / s.decrease
    s.too_short, s.serious = ratio > _EXACT_MODEL, f < s.f and ratio >= SERIOUS
    if s.serious or s.is_oracle:
        _refer_to_trial(bundle, f1, f2)
    if s.serious:
        _move_center(bundle, g1)
        s.f, s.f1, s.f2, error1, error2 = f, f1, f2, 0.0, 0.0
    elif s.decrease == s.previous:
        _break_deadlock(s, qp.weight)
    s.previous = s.decrease
    _control_proximity(s, qp.weight, ratio, error1)
    add_f1_cut(bundle, g1, error1)
    add_f2_cut(bundle, g2, error2, s.serious == 1)
    _limit_detours(s, bundle.error)


@inlined
def _break_deadlock(s: Scalars, weight: Floats) -> None:
    """The last cut changed nothing. Either it was shifted down too far to stop the step, which
    must then be shorter, or rounding hides this decrease."""
    if s.downshifts and s.decrease > T_FACTOR * worthwhile(s):
        resize(s, weight, s.t / T_FACTOR)
        s.most_t = s.t
    else:
        s.noise = max(s.noise, s.decrease)


@inlined
def _error(
    s: Scalars, at_center: float, at_trial: float, g: Floats, y: Floats, move: Floats, which: int
) -> float:
    """A new cut's linearisation error at the centre, rounded up."""
    error, terms, spread = at_center - at_trial, abs(at_trial), 0.0
    for j in range(len(g)):
        error += g[j] * move[j]
        terms, spread = terms + abs(g[j] * move[j]), spread + abs(g[j] * y[j])
    error = abs(error) if s.downshifts else error
    if s.is_oracle and error < -_margin(s, terms, spread):
        s.nonconvex = which
    if error < -_BLOCKING * s.decrease and terms < _NEARBY * (abs(s.f1) + abs(s.f2) + s.decrease):
        s.noise = max(s.noise, -error)
    return float(max(error, 0.0) + EPSILON * terms)


@inlined
def _margin(s: Scalars, terms: float, spread: float) -> float:
    """How far above a convex function its computed cut can lie."""
    size = terms + abs(s.f1) + abs(s.f2) + abs(s.first)
    return float(_CONTRADICTION * size + _CANCELLED * (spread + s.rounding))


@inlined
def _refer_to_trial(bundle: Bundle, f1: float, f2: float) -> None:
    """Find each cut's error at the trial point, and keep it if the step is serious."""
    s, limits, move = bundle.scalars[0], bundle.constraints, bundle.move
    for i in range(1, s.used):
        kind, error = bundle.qp.block[i], bundle.error[i]
        if kind == CONSTRAINT:
            error = limits.factor[i] * slack_of(limits, limits.origin[i], bundle.trial)
        elif kind == F1 or (i <= s.subtracted and error < VACANT):
            rise = f1 - s.f1 if kind == F1 else f2 - s.f2
            along, terms = _product(bundle.gradients[i], move)
            error += rise - along + EPSILON * (terms + error)
            error = abs(error) if s.downshifts else error
            if s.is_oracle and error < -_margin(s, terms + abs(rise), 0.0):
                s.nonconvex = 1 if kind == F1 else 2
        if s.serious:
            bundle.error[i] = max(error, 0.0)


@vectorised
def _product(a: Floats, b: Floats) -> tuple[float, float]:
    """a · b, and the sum of its terms' sizes."""
    total = size = 0.0
    for j in range(len(a)):
        total, size = total + a[j] * b[j], size + abs(a[j] * b[j])
    return total, size


@inlined
def _move_center(bundle: Bundle, g1: Floats) -> None:
    s = bundle.scalars[0]
    axpy(1.0, bundle.step, bundle.position)
    axpy(1.0, bundle.step, bundle.travel)
    s.rounding = 0.0
    for j in range(len(g1)):
        bundle.center[j] = bundle.trial[j]
        s.rounding += abs(g1[j] * bundle.center[j])
    farther = max(dot(bundle.position, bundle.position), dot(bundle.travel, bundle.travel))
    s.reach = max(math.sqrt(farther), s.least_reach)
    s.detours, s.most_t, s.noise = 0, T_FACTOR * s.most_t, s.noise / 2


@inlined
def _control_proximity(s: Scalars, weight: Floats, ratio: float, error: float) -> None:
    """Safeguarded quadratic interpolation, after Kiwiel, Math. Program. 46 (1990) 105–122."""
    factor, interpolated = 1.0, 0.5 / max(1.0 - ratio, 0.5 / T_FACTOR)
    if s.serious:
        s.streak = max(s.streak, 0) + 1
        if s.aggregate_error < _CUT_LIMITED * s.decrease:
            if ratio > _GOOD_MODEL:
                factor = _OVERSHOOT * interpolated
            elif s.streak > _STREAK:
                factor = 2.0
    else:
        s.streak = min(s.streak, 0) - 1
        too_far = error > _OVERSHOT * s.decrease and (s.streak < -_STREAK or ratio < _WILD)
        if too_far and s.decrease > T_FACTOR * worthwhile(s):
            factor = max(interpolated, 1 / T_FACTOR)
    if factor != 1.0:
        s.streak = 1 if s.serious else -1
        resize(s, weight, min(factor * s.t, max(s.most_t, s.t)))


@inlined
def _limit_detours(s: Scalars, error: Floats) -> None:
    s.detours += s.chosen != s.exact and not s.serious
    if s.detours > _MOST_DETOURS:
        for j in range(1, 1 + s.subtracted):
            if j != s.exact:
                error[j] = VACANT
    if s.serious or s.detours > _MOST_DETOURS:
        s.chosen = s.exact
