"""One descent of the bundle method: the Python loop around its compiled steps."""

from __future__ import annotations

import copy
import math
from enum import Enum, auto
from time import perf_counter

import numpy as np

from nsopt._rounding import EPSILON
from nsopt._typing import Floats, Ints
from nsopt.dc import BareFunction, Evaluation, NotFinite, compiled_of, reads_an_oracle
from nsopt.solvers.certificates import rounding_errors
from nsopt.solvers.core import Accuracy, Context, finite_start
from nsopt.solvers.methods.bundle._conjugate import (
    below_on_a_flat,
    conjugate_metric,
    flatness,
    spend_an_evaluation,
    unevenness,
)
from nsopt.solvers.methods.bundle._cuts import resize
from nsopt.solvers.methods.bundle._metric import Metric
from nsopt.solvers.methods.bundle._state import CONSTRAINT, F1, T_FACTOR, UNUSED, VACANT, new_bundle
from nsopt.solvers.methods.bundle._step import (
    CONVERGED,
    EVALUATE,
    FAR,
    PROJECT,
    QP_FAILED,
    SOLVE,
    propose,
    solve_qp,
)
from nsopt.solvers.methods.bundle._update import run_tape, update
from nsopt.solvers.methods.quasi_newton import first_step_size
from nsopt.solvers.qp import solve_with_cvxopt

LOOKAHEAD = 100.0
"""The stopping test follows a slope for √LOOKAHEAD times the reach, which is about x's size."""
_BATCH_SECONDS = 0.03  # Compiled steps run so long before Python looks at Ctrl-C and the limits.
_F2_CUTS = 4  # So many cuts of f2 are kept. Each may cost a QP before the descent stops.
_MOST_FAILURES = 12  # The QP may fail so often at one centre, or a quarter as often near the end.
_TRACE = 1e-12  # An interior point's weight counts as 0 below this share of t.
_LIGHT = 1e-6  # When the QP fails, a cut may go whose weight is below this share of t.
_SVD_WORK = 3e7  # A metric is fitted to as many cuts as so many multiplications allow.
_CARRIED_WORK = 1e9  # The Gram matrix of a new metric's cuts may take so many multiplications.
_LEAST_CUTS = 4  # At least so many cuts are fitted and carried over, however large x is.
# After a failure, cvxopt rests until the iterations have doubled, and for so many more.
_CVXOPT_REST = 20
_OUTGROWN = 1e3  # A cut of so many times the expected length costs the QP half its digits.
_PROBING = 100.0  # The first step in a new metric aims to gain so many times the tolerable gap.
_FLAT_STEPS = 30  # After so many steps along a flat direction, a descent looks for a ray.
_SPENT_AFTER = 3  # A light cut that has been idle for so many iterations is unlikely to return.
_FAR_BELOW = 1e3  # A cut so many times |f| below f only spoils the QP's condition.


class End(Enum):
    CONVERGED = auto()
    STALLED = auto()
    """The QP cannot be solved finely enough."""
    PAUSED = auto()
    """The iterations that were asked for are done."""
    LIMIT = auto()
    FAR = auto()
    """The centre has passed the horizon."""
    NOT_CONVEX = auto()


class Descent:
    """A bundle, and the loop that drives it from the problem's start to a critical point."""

    _conjugate: tuple[float, Metric] | None
    """The latest conjugate metric, and f where it was fitted."""

    def __init__(
        self,
        context: Context,
        x: Floats,
        at: Evaluation,
        *,
        qp: str = "active_set",
        max_cuts: int | None = None,
        downshifts: bool = False,
    ) -> None:
        finite_start(at.f + at.f2)
        finite_start(float(at.g1 @ at.g1 + at.g2 @ at.g2), "the objective's squared slope")
        self.context, self.problem, self.monitor = context, context.problem, context.monitor
        self._qp, self._max_cuts, self._compiled = qp, max_cuts, compiled_of(self.problem.function)
        self._downshifts, self._refitted_at, self._cvxopt_from = downshifts, math.inf, 0
        self.is_convex = self.problem.function.is_convex and not downshifts
        self._slots = None if self._compiled is None else self._compiled.slots()
        self._fill(x, at, Metric.euclidean(), at.g1[None], np.zeros(1), np.ones(1))

        s = self.state
        s.slope = float(max(np.linalg.norm(at.g1), np.linalg.norm(at.g2))) or 1.0
        s.rounding, s.reach = np.abs(at.g1) @ np.abs(x), float(np.linalg.norm(x)) or 1.0
        slope = float(np.linalg.norm(at.g1 - at.g2)) or s.slope
        self.resize(first_step_size(at.f, slope, s.reach))

    @property
    def x(self) -> Floats:
        return self.bundle.center.copy()

    @property
    def f(self) -> float:
        return float(self.state.f)

    @property
    def accuracy(self) -> Accuracy:
        return self.context.accuracy(self.f)

    def run(self, iterations: float = math.inf) -> End:
        context, monitor, last = self.context, self.monitor, self.monitor.nit + iterations
        distance, depth = context.horizon.distance, max(context.horizon.depth, context.target)
        while not (self.state.nonconvex or context.expired() or monitor.nit >= last):
            self.state.horizon, self.state.depth = distance, depth
            if self._qp == "cvxopt":
                wanted = self._ask_cvxopt() if monitor.nit >= self._cvxopt_from else self._ask()
            else:
                wanted = self._run_compiled(last - monitor.nit) if self._slots else self._ask()
            if wanted == QP_FAILED:
                wanted = self._recover()
            if wanted in (EVALUATE, PROJECT):
                self.take(self._evaluate_trial(project=wanted == PROJECT))
            elif wanted != SOLVE and not context.expired():
                return {CONVERGED: End.CONVERGED, FAR: End.FAR, QP_FAILED: End.STALLED}[wanted]
        if self.state.nonconvex:
            return End.NOT_CONVEX
        return End.LIMIT if context.expired() else End.PAUSED

    def take(self, at: Evaluation) -> None:
        """Update the bundle with the evaluation at the trial point, and record an iteration."""
        update(self.bundle, *at)
        self._record(self.state.decrease)

    def resize(self, t: float) -> None:
        resize(self.state, self.bundle.qp.weight, float(t))

    def slots_of(self, kind: int) -> Ints:
        """The slots of f1's cuts or of the constraints, the heaviest first, and then the latest."""
        qp = self.bundle.qp
        slots = 1 + np.flatnonzero(qp.block[1 : self.state.used] == kind)
        return np.asarray(slots[np.lexsort((self.bundle.idle[slots], -qp.weight[slots]))])

    def noise(self) -> tuple[float, Floats | float]:
        """The error in f at the centre, and the sizes of the terms of its slope."""
        s = self.state
        error, terms = rounding_errors(self.problem.function, self.bundle.center)
        if self._compiled is None:
            error = max(error, EPSILON * (abs(s.f1) + abs(s.f2) + s.rounding) + s.noise)
        return float(error), terms

    def equilibrated(self) -> Descent:
        """A descent from the same centre and cuts, in a metric that is fitted to them."""
        bundle, n, most = self.bundle, len(self.bundle.center), self._most_fitted
        noise, terms = self.noise()
        normals = [i for i in self.slots_of(CONSTRAINT)[:most] if bundle.qp.weight[i] > 0]
        metric = Metric.fitted(
            bundle.gradients[self.slots_of(F1)[:most]],
            bundle.gradients[self.state.exact],
            terms + np.zeros(n),
            bundle.gradients[normals],
            self.problem.polyhedron.matrix,
        )
        return self._in_metric(metric, noise)

    def conjugated(self) -> Descent:
        """Like `equilibrated`, but fitted to f1's curvature. It may raise `OutOfTime`."""
        noise = self.noise()[0]
        xi, rise = self._probing(noise)
        if self._conjugate is None or self._conjugate[0] != self.f:  # x moves only if f falls.
            metric = conjugate_metric(self.context, self.x, xi, rise)
            self._conjugate = self.f, metric
        return self._in_metric(self._conjugate[1], noise, slope=rise)

    def unevenness(self) -> float:
        """About the ratio of the largest column's size to the smallest's."""
        return unevenness(self.context, self.x, *self._probing(self.noise()[0]))

    def flatness(self, secants: int) -> float:
        """About the condition number of the columns, or ∞ if a direction may be flat."""
        return flatness(self.context, self.x, *self._probing(self.noise()[0]), secants)

    def along_a_flat(self, fall: float) -> Descent | None:
        """A descent from a point that is lower by over `fall`, if a flat direction leads to one."""
        context, x, at, probing = self.context, self.x, None, self._probing(self.noise()[0])
        for _ in range(_FLAT_STEPS):
            if (lower := below_on_a_flat(context, x, *probing, fall)) is None:
                break
            spend_an_evaluation(context)
            x, at = lower, self.problem.function.evaluate(lower)
            self.monitor.record(x, at.f, evaluations=0)
        return at and Descent(context, x, at, qp=self._qp, max_cuts=self._max_cuts)

    def _probing(self, noise: float) -> tuple[Floats, float]:
        """The tangent of f2, and a rise of f1 that stands well clear of the tolerance."""
        return self.bundle.gradients[self.state.exact], _PROBING * self.accuracy.clear(noise)

    @property
    def _most_fitted(self) -> int:
        return max(int(math.sqrt(_SVD_WORK / self.problem.size)), _LEAST_CUTS)

    def _in_metric(self, metric: Metric, noise: float, slope: float = 0.0) -> Descent:
        """A copy of this descent in another metric. The length to expect of its cuts is `slope`,
        or the median length of the present cuts if that is larger."""
        bundle, s, fork = self.bundle, self.state, copy.copy(self)
        slots, xi = self.slots_of(F1), bundle.gradients[s.exact]
        at = Evaluation(s.f, s.f1, xi, s.f2, xi)
        fork._fill(bundle.center, at, metric, *self._carried(slots))
        new, accuracy = fork.state, self.accuracy
        squares = fork.bundle.qp.gram.diagonal()[1 + new.subtracted : new.used]
        lengths = np.sqrt(squares[: self._most_fitted])
        if self._downshifts and not self.monitor.expired():
            # A cut from afar can pass through the centre at a false slope.
            here = self.problem.function.evaluate(bundle.center).g1
            self.monitor.nfev += 1
            fork._fill(bundle.center, at, metric, here[None], np.zeros(1), np.ones(1))
            new = fork.state
        typical = float(np.median(lengths)) or lengths.max() or 1.0
        new.slope, new.rounding = max(typical, slope), s.rounding
        fork.resize(_PROBING * max(accuracy.tolerable(noise), noise) / new.slope**2)
        fork.bundle.travel[:] = metric.step_for(bundle.center - self.problem.start)
        new.least_reach = T_FACTOR * new.t * new.slope
        lengths = np.linalg.norm([fork.bundle.position, fork.bundle.travel], axis=1)
        new.reach = max(lengths.max(), new.least_reach)
        return fork

    def _carried(self, slots: Ints) -> tuple[Floats, Floats, Floats]:
        """Cuts of f1 with their errors and shares. If they are too many, the last is the mean of
        the rest."""
        bundle = self.bundle
        most = max(int(math.sqrt(_CARRIED_WORK / len(bundle.center))), _LEAST_CUTS)
        kept, rest = slots[:most], slots[most - 1 :]
        cuts, error, weight = bundle.gradients[kept], bundle.error[kept], bundle.qp.weight[kept]
        if len(rest) > 1 and (total := bundle.qp.weight[rest].sum()) > 0:
            share, weight[-1] = bundle.qp.weight[rest] / total, total
            cuts[-1], error[-1] = share @ bundle.gradients[rest], share @ bundle.error[rest]
        if not 0 < weight.sum() < math.inf:
            weight = (error == error.min()).astype(float)
        return cuts, error, weight / weight.sum()

    def _fill(
        self, x: Floats, at: Evaluation, metric: Metric, cuts: Floats, error: Floats, share: Floats
    ) -> None:
        """Begin a bundle with these cuts of f1, for t = 1."""
        subtracted = 1 if self.problem.function.is_convex else _F2_CUTS
        bundle = new_bundle(x, self.problem.polyhedron, metric, self._max_cuts, subtracted)
        self.bundle, self.state = bundle, bundle.scalars[0]
        s, first = self.state, 1 + subtracted
        s.f, s.f1, s.f2, s.first, s.tol = at.f, at.f1, at.f2, self.monitor.first, self.monitor.tol
        s.t, s.lookahead, s.most_t, s.decrease = 1.0, LOOKAHEAD, math.inf, math.inf
        s.exact = s.chosen = s.too_short = s.stale = 1
        s.untried, s.used = first, first + len(cuts)
        s.is_oracle = self._compiled is None and reads_an_oracle(self.problem.function)
        s.downshifts = self._downshifts
        own = slice(first, s.used)
        bundle.gradients[1], bundle.gradients[own], bundle.error[own] = at.g2, cuts, error
        bundle.error[2:first], bundle.qp.weight[own], bundle.qp.block[own] = VACANT, share, F1
        if len(metric.scale):
            bundle.cuts[own] = metric.slopes(cuts - metric.tilt)
        bundle.qp.gram[: s.used, : s.used] = bundle.cuts[: s.used] @ bundle.cuts[: s.used].T
        self._batch, self._failures, self._failed_at = 1, 0, math.inf
        self._filled_at = self.monitor.nit
        self._conjugate = None

    def _evaluate_trial(self, *, project: bool) -> Evaluation:
        """A point that cannot be projected or evaluated gets f = ∞, which shortens the step."""
        trial = self.bundle.trial
        nearest = self.context.nearest(trial) if project else trial
        if nearest is not None:
            trial[:] = nearest
            try:
                return self.problem.function.evaluate(trial)
            except (NotFinite, OverflowError):
                # A user's convex part must be finite, so that is an error. But a bare function
                # may have a domain, and a fitted metric takes very long steps on purpose.
                is_bare = isinstance(self.problem.function, BareFunction)
                if not (is_bare or len(self.bundle.metric.scale)):
                    raise
        return Evaluation(math.inf, math.inf, trial, 0.0, trial)

    def _run_compiled(self, iterations: float) -> int:
        assert self._compiled is not None and self._slots is not None
        monitor, room = self.monitor, np.empty((2, self.problem.size))
        log = np.empty((int(min(self._batch, iterations, monitor.allowance)), 2))
        began = perf_counter()
        done, wanted = run_tape(self.bundle, self._compiled.tape, self._slots, room, log)
        spent = perf_counter() - began
        rate = max(done, 1) / max(spent, EPSILON)
        self._batch = max(
            1, int(min(4 * self._batch, min(_BATCH_SECONDS, monitor.remaining / 2) * rate))
        )
        if done == 1:
            self._record(log[0, 1])
        elif done:
            monitor.record_batch(self.bundle.center, log[:done], spent)
        return wanted

    def _record(self, decrease: float) -> None:
        s, details = self.state, {}
        if self.monitor.detailed:
            size = np.count_nonzero(self.bundle.qp.block[: s.used] == F1)
            details = {"f1": s.f1, "f2": s.f2, "serious": s.serious}
            details |= {"proximity": 1 / s.t, "bundle_size": size}
        self.monitor.record(self.bundle.center, s.f, stationarity=decrease, **details)

    def _recover(self) -> int:
        """Answer a QP that was solved too coarsely: with a fresh factorisation or metric, then with
        fewer cuts and a shorter step, which condition it better, and then with cvxopt. If that
        is the one that failed, the active-set method answers first."""
        s = self.state
        self._failures = 1 if s.f < self._failed_at else self._failures + 1
        self._failed_at, s.stale, s.solves, s.additions = s.f, 1, 0, 0
        close = abs(s.decrease) <= self.accuracy.tolerable()
        if self._failures > _MOST_FAILURES // (4 if close else 1):
            return CONVERGED if close else QP_FAILED
        if not close and self._has_outgrown_its_metric():
            fork, lookahead = self.equilibrated(), s.lookahead
            vars(self).update(vars(fork), _refitted_at=self.f)
            self.state.lookahead = lookahead
            return SOLVE
        if self._qp == "cvxopt" or (
            self._failures % 4 == 0 and self.monitor.nit >= self._cvxopt_from
        ):
            wanted = self._ask() if self._qp == "cvxopt" else self._ask_cvxopt()
            if wanted != QP_FAILED:
                return wanted
        if self._failures > 1 or self._qp == "cvxopt":
            self._drop_spent_cuts()
        if self._failures > 1:
            self.resize(s.t / T_FACTOR)
            s.most_t = s.t
        return SOLVE

    def _has_outgrown_its_metric(self) -> bool:
        """Whether the cuts are now far longer than those that the metric was fitted to."""
        qp, s = self.bundle.qp, self.state
        if self.monitor.nit < self._filled_at + 2 or s.f >= self._refitted_at:
            return False
        return bool(qp.gram.diagonal()[qp.block == F1].max() > (_OUTGROWN * s.slope) ** 2)

    def _drop_spent_cuts(self) -> None:
        """Drop the cuts of hardly any weight that have been idle a while, or lie far below f."""
        bundle, qp, s = self.bundle, self.bundle.qp, self.state
        spent = (bundle.idle > _SPENT_AFTER) | (bundle.error > _FAR_BELOW * abs(s.f))
        heaviest = np.argmax(np.where(qp.block == F1, qp.weight, -1))
        dropped = (qp.block == F1) & (qp.weight <= _LIGHT * s.t) & spent
        dropped[heaviest] = False
        qp.weight[heaviest] += qp.weight[dropped].sum()
        qp.block[dropped], qp.weight[dropped] = UNUSED, 0

    def _ask(self) -> int:
        self.state.work = 0.0
        return propose(self.bundle) if solve_qp(self.bundle) else SOLVE

    def _ask_cvxopt(self) -> int:
        bundle, qp, s = self.bundle, self.bundle.qp, self.state
        cuts, error = bundle.cuts[: s.used], bundle.error[: s.used]
        pieces = np.flatnonzero(qp.block[: s.used] >= CONSTRAINT)
        block = qp.block[pieces]
        # The cuts of f1 share the weight t, so ξ can be taken from each of them.
        rows = cuts[pieces] - np.outer(block == F1, cuts[s.chosen])
        step = -qp.weight[pieces[1:]] @ rows[1:]
        value = rows @ step - error[pieces]
        solution = solve_with_cvxopt(rows, value, qp.weight[pieces], block, self.monitor.expired)
        if solution is None:  # A failure takes long, and tends to happen again.
            self._cvxopt_from = 2 * self.monitor.nit + _CVXOPT_REST
            return QP_FAILED
        weight, bundle.step[:] = solution[0], step + solution[1]
        weight[weight < _TRACE * s.t] = 0
        qp.weight[pieces], qp.value[: s.used] = weight, cuts @ bundle.step - error
        qp.key[F1], s.stale, s.work = pieces[np.argmax(np.where(block == F1, weight, 0))], 1, 0.0
        return propose(bundle)
