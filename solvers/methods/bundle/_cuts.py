"""The compiled upkeep of a bundle's cuts."""

import math

from nsopt._jit import inlined, inner, kernel
from nsopt._typing import Floats, Ints
from nsopt._vectors import axpy, copy, dot
from nsopt.solvers.methods.bundle._metric import whiten
from nsopt.solvers.methods.bundle._state import F1, UNUSED, VACANT, Bundle, Scalars
from nsopt.solvers.qp import OUTSIDE, Dual

_PATIENCE = 60  # A slot is reused once it has had no weight for so many iterations.
_LIGHT = 0.25  # A full bundle aggregates the cuts below this share of the mean weight.


@inner
def add_f1_cut(bundle: Bundle, subgradient: Floats, error: float) -> None:
    s, qp = bundle.scalars[0], bundle.qp
    slot = free_slot(s, qp, bundle.idle, F1)
    if slot < 0:
        slot = _aggregate(bundle)
    copy(subgradient, bundle.gradients[slot])
    qp.block[slot] = F1
    bundle.error[slot], bundle.idle[slot] = error, 0
    _enter(bundle, slot)


@inner
def add_f2_cut(bundle: Bundle, subgradient: Floats, error: float, serious: bool) -> None:
    """Overwrite an equal cut, or else the oldest. Only a serious step may replace the centre's."""
    s = bundle.scalars[0]
    slot, is_new = -1, True
    for j in range(1, 1 + s.subtracted):
        if _equal(bundle.gradients[j], subgradient):
            slot, error, is_new = j, min(error, bundle.error[j]), bundle.error[j] == VACANT
            break
        if (serious or j != s.exact) and (slot < 0 or bundle.idle[j] > bundle.idle[slot]):
            slot = j
    if slot >= 0:
        bundle.error[slot], bundle.idle[slot] = error, 0
        if is_new:
            copy(subgradient, bundle.gradients[slot])
            _enter(bundle, slot)
        if serious:
            s.exact = slot


@inner
def _enter(bundle: Bundle, slot: int) -> None:
    """Bring a slot's new gradient into the metric and the Gram matrix."""
    metric, cut = bundle.metric, bundle.cuts[slot]
    for j in range(len(metric.scale)):
        cut[j] = (bundle.gradients[slot, j] - metric.tilt[j]) * metric.scale[j]
    whiten(metric, cut)
    update_gram(bundle.scalars[0], bundle.cuts, bundle.qp.gram, slot)


@inner
def update_gram(s: Scalars, cuts: Floats, gram: Floats, slot: int) -> None:
    for i in range(s.used):
        gram[slot, i] = gram[i, slot] = dot(cuts[slot], cuts[i])
    s.work += s.used * cuts.shape[1]


@kernel
def resize(s: Scalars, weight: Floats, t: float) -> None:
    """Set the step size. The weights of f1's cuts sum to it."""
    for i in range(1, s.used):
        weight[i] *= t / s.t
    s.t = t


@inner
def free_slot(s: Scalars, qp: Dual, idle: Ints, kind: int) -> int:
    """A slot that has long had no weight, else a new one, else any without weight; or −1.

    A slot whose `idle` is negative was just filled for the current QP, and is never given away.
    """
    count, oldest = 0, -1
    for i in range(1 + s.subtracted, s.used):
        if qp.block[i] == UNUSED and kind == F1:
            return i
        if qp.block[i] == kind:
            count += 1
            spare = qp.weight[i] == 0.0 and qp.place[i] == OUTSIDE and idle[i] >= 0
            if spare and (oldest < 0 or idle[i] > idle[oldest]):
                oldest = i
    room = s.most_cuts if kind == F1 else len(idle) - 1 - s.subtracted - s.most_cuts
    grow = oldest < 0 or idle[oldest] < _PATIENCE
    if grow and count < room and s.used < len(idle):
        s.used += 1
        return int(s.used - 1)
    return oldest


@inlined
def _aggregate(bundle: Bundle) -> int:
    """Replace the lighter cuts of f1 by their weighted mean, and return a slot that this frees.

    The QP's solution stays as it is, which is all that convergence needs of a bounded bundle.
    """
    s, qp, gradients, error = bundle.scalars[0], bundle.qp, bundle.gradients, bundle.error
    lightest, second = math.inf, math.inf
    for i in range(s.used):
        if qp.block[i] == F1:
            lightest, second = min(lightest, qp.weight[i]), min(second, max(lightest, qp.weight[i]))
    kept = freed = -1
    for i in range(s.used):
        if qp.block[i] != F1 or qp.weight[i] > max(second, _LIGHT * s.t / s.most_cuts):
            continue
        if kept < 0:
            kept = i
            continue
        total = qp.weight[kept] + qp.weight[i]
        share = qp.weight[i] / total if total > 0.0 else 0.0
        axpy(-share, gradients[kept], gradients[kept])
        axpy(share, gradients[i], gradients[kept])
        error[kept] += share * (error[i] - error[kept])
        qp.weight[kept], qp.weight[i], qp.block[i], freed = total, 0.0, UNUSED, i
    _enter(bundle, kept)
    s.stale = 1
    return freed


@inlined
def _equal(a: Floats, b: Floats) -> bool:
    j = 0
    while j < len(a) and a[j] == b[j]:
        j += 1
    return j == len(a)
