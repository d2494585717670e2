"""Exact steps on `Pieces`: solve the dual on the pieces that matter now, and hold the rest."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy.sparse

from nsopt._typing import Bools, Floats, Ints
from nsopt.solvers._active_set import new_dual, pivot, restart
from nsopt.solvers._interior_point import solve_with_cvxopt
from nsopt.solvers._metric import Metric
from nsopt.solvers._pieces import Pieces, combine, gather

MOST_ROWS = 1500
MOST_ENTRIES = 30_000_000
_FEWEST_NEW = 60  # blocks that join the working set beside those with split weight


def split_blocks(m: Pieces, weight: Floats) -> Ints:
    """For each block, how many pieces have weight, less one."""
    return np.add.reduceat(weight > 0, m.start[:-1], dtype=np.int64) - 1


def choose(m: Pieces, weight: Floats, value: Floats, room: int, most: int) -> tuple[Ints, Ints]:
    """The pieces to optimise, those that are not zero first, and their blocks, numbered from 0.

    They are those with split weight, and then the `room` that most deserve to get some.
    """
    block = np.arange(len(m.weight)).repeat(np.diff(m.start))
    held = weight > 0
    merit = value - np.minimum.reduceat(np.where(held, value, np.inf), m.start[:-1])[block]
    split = (split_blocks(m, weight) > 0)[block]
    merit[held & ~split] = -np.inf
    wanted = held & split
    if wanted.sum() > most:  # more than fit, after coordinate descent or an interior point
        wanted, room = np.zeros(len(held), dtype=bool), most
    else:
        merit[wanted] = -np.inf
    best = np.argpartition(-merit, room)[:room] if room < len(merit) else slice(None)
    wanted[best] |= merit[best] > -np.inf
    open_blocks = np.zeros(len(m.weight), dtype=bool)
    open_blocks[block[wanted]] = True
    chosen = np.flatnonzero(wanted | (held & open_blocks[block]))
    chosen = chosen[np.argsort(~filled(m)[chosen], kind="stable")]
    return chosen, (open_blocks.cumsum() - 1)[block[chosen]]


def filled(m: Pieces) -> Bools:
    """Which pieces are not zero."""
    return np.asarray((m.sparse_ptr[1:] > m.sparse_ptr[:-1]) | (m.dense_ptr[1:] > m.dense_ptr[:-1]))


def active_set_step(
    m: Pieces,
    metric: Metric,
    d: Floats,
    weight: Floats,
    value: Floats,
    jump: Floats,
    expired: Callable[[], bool],
) -> bool:
    """Improve d and the weights in place. `value` is from before d took the step `jump`."""
    n = len(d)
    wide = n > 2000 and not m.dense_ptr[-1]
    most = MOST_ROWS if wide else min(MOST_ROWS, max(MOST_ENTRIES // n, 20))
    room = max(int(split_blocks(m, weight).sum()), _FEWEST_NEW)
    chosen, block = choose(m, weight, value, min(2 * room, most // 2), most)
    rows_of = chosen[: np.count_nonzero(filled(m)[chosen])]
    if not len(rows_of):
        return True
    local = value[chosen]
    if wide:
        gram, shift = _sparse_gram(m, metric, rows_of, jump)
    else:
        rows = _dense_rows(m, rows_of)
        shift, rows = rows @ jump, metric.whiten(rows)
        gram = rows @ rows.T
    local[: len(rows_of)] += shift
    qp = new_dual(gram, local, weight[chosen], block, n)
    restart(qp, len(chosen))
    moved, batch = np.zeros(len(weight)), max(100, 100_000_000 // len(chosen) ** 2)
    tolerance = 1e-13 * float(np.abs(local).max())
    for _ in range(1 + 10 * len(chosen) // batch):
        pivots = pivot(qp, len(chosen), tolerance, min(batch, 10 * len(chosen)))
        moved[rows_of] += qp.moved[: len(rows_of)]
        if pivots < batch or expired():
            break
    weight[chosen], change = qp.weight, np.empty(n)
    combine(m, moved, change)
    d += metric.step(change)
    return bool(np.isfinite(d).all())


def cvxopt_step(
    m: Pieces,
    metric: Metric,
    d: Floats,
    weight: Floats,
    value: Floats,
    jump: Floats,
    expired: Callable[[], bool],
) -> bool:
    """Like `active_set_step`, by an interior point on as many pieces as memory allows."""
    most = max(MOST_ENTRIES // len(d), 20)
    chosen, block = choose(m, weight, value, most, most)
    rows = _dense_rows(m, chosen[: np.count_nonzero(filled(m)[chosen])])
    if not len(rows):
        return True
    local = value[chosen]
    local[: len(rows)] += rows @ jump
    solution = solve_with_cvxopt(metric.whiten(rows), local, weight[chosen], block, expired)
    if solution is None:
        return False
    # An interior point leaves traces of weight everywhere, and meets the totals only nearly.
    found, totals = solution[0], np.bincount(block, weight[chosen])[block]
    soft = np.isfinite(totals)
    found[found < 1e-13 * found[np.isfinite(found)].max()] = 0
    found[soft] *= totals[soft] / np.maximum(np.bincount(block, found)[block][soft], 1e-300)
    weight[chosen] = np.where(np.bincount(block, found)[block] > 0, found, weight[chosen])
    d += metric.unwhiten(solution[1])
    return True


def _dense_rows(m: Pieces, pieces: Ints) -> Floats:
    rows = np.zeros((len(pieces), len(m.linear)))
    gather(m, pieces, rows)
    return rows


def _sparse_gram(m: Pieces, metric: Metric, pieces: Ints, jump: Floats) -> tuple[Floats, Floats]:
    """The Gram matrix of sparse pieces, which centring would fill; and their change over `jump`."""
    size = m.sparse_ptr[-1]
    parts = m.sparse_val[:size], m.sparse_col[:size].view(np.int32), m.sparse_ptr
    rows = scipy.sparse.csr_array(parts, shape=(len(m.slack), len(m.linear)))[pieces]
    gram = np.ascontiguousarray(
        (rows @ scipy.sparse.diags_array(1 / metric.diagonal) @ rows.T).toarray()
    )
    offsets, scaled = rows[:, metric.offsets].toarray(), metric.mean / metric.diagonal
    cross = (rows @ scaled.T - offsets @ (scaled @ metric.mean.T) / 2) @ offsets.T
    return gram - cross - cross.T, rows @ jump
