"""A compiled, warm-started active-set method for the dual of

    minimise  ½‖d‖² + Σ_b C_b · max over the pieces p of block b of (a_p · d + β_p).

The dual spreads the weight C_b over each block's pieces, and d = −Σ α_p a_p. It is optimal when
only a block's highest pieces have weight. Linear constraints are a block of infinite weight, with
a zero piece. The bundle QP, DCA's subproblems, projections and shortest vectors all have this form.

Each block has a *key* piece. The other pieces that are held level with their key are *members*,
and the Cholesky factor of their differences from the keys is updated as they come and go, as in
Kiwiel, IMA J. Numer. Anal. 6 (1986) 137–152. So a pivot costs O(pieces × members).
"""

import math
from typing import NamedTuple

import numpy as np

from nsopt._jit import inlined, inner, kernel
from nsopt._typing import Floats, Ints
from nsopt._vectors import axpy, dot, fill

OUTSIDE, KEY = -1, -2
RAY = -1
"""What `pivot` returns when the dual is unbounded, so that the constraints conflict."""

_DEPENDENT = 1e-14  # The Gram matrix loses less than this share of a piece's squared length.
_CLEARLY_INDEPENDENT = 1e-8  # With this share left, `restart` takes a piece on trust.
_MOST_RESTARTED = 800  # A restart factors at most so many members at once, and pivots add the rest.


class Dual(NamedTuple):
    """The problem, its current weights and their factorisation."""

    gram: Floats
    """a_p · a_q. Pieces beyond its size have a_p = 0."""
    value: Floats
    """a_p · d + β_p at the current weights. Pivots keep it up to date."""
    weight: Floats
    block: Ints
    """A piece's block, or −1 to leave it out."""
    moved: Floats
    """The change of the weights in the latest `pivot`, free of cancellation."""
    key: Ints
    place: Ints
    """A piece's position among the members, or `OUTSIDE`, or `KEY`."""
    member: Ints
    members: Ints
    """Its one entry counts the members."""
    factor: Floats
    column: Floats
    solution: Floats
    change: Floats


def new_dual(gram: Floats, value: Floats, weight: Floats, block: Ints, rank: int) -> Dual:
    """Allocate the state for pieces that span at most `rank` dimensions."""
    size = len(value)
    room = min(rank + 2, len(gram)) + 1
    return Dual(
        gram=gram,
        value=value,
        weight=weight,
        block=block,
        moved=np.zeros(size),
        key=np.zeros(block.max() + 1, dtype=np.int64),
        place=np.full(size, OUTSIDE),
        member=np.zeros(room, dtype=np.int64),
        members=np.zeros(1, dtype=np.int64),
        factor=np.empty((room, room)),
        column=np.empty(room),
        solution=np.empty(room),
        change=np.empty(size),
    )


def most_pivots(pieces: int) -> int:
    """Enough for each piece to enter, leave and enter again. More would be cycling."""
    return 3 * pieces + 20


def pivot_cost(pieces: int, members: int) -> float:
    """Estimate the multiplications of one pivot."""
    return (pieces + 2.0 * members) * (members + 4.0)


@kernel
def restart(qp: Dual, pieces: int) -> None:
    """Choose keys and members afresh, for the weights as they are."""
    qp.members[0] = 0
    for b in range(len(qp.key)):
        qp.key[b] = -1
    for p in range(pieces):
        qp.place[p] = OUTSIDE
        b = qp.block[p]
        if b >= 0 and (qp.key[b] < 0 or qp.weight[p] > qp.weight[qp.key[b]]):
            qp.key[b] = p
    for p in qp.key:
        if p >= 0:
            qp.place[p] = KEY
    for p in range(pieces):
        if qp.members[0] >= _MOST_RESTARTED:
            break
        if qp.block[p] >= 0 and qp.place[p] == OUTSIDE and qp.weight[p] > 0.0:
            squared_length, size = _orthogonalise(qp, p)
            if squared_length > _CLEARLY_INDEPENDENT * size:
                _append(qp, p, squared_length)


@kernel
def pivot(qp: Dual, pieces: int, tolerance: float, max_pivots: int) -> int:
    """Move weight until no piece is `tolerance` above one that has some, in the same block.

    Returns the number of pivots, which is `max_pivots` if they did not suffice, or `RAY`.
    """
    fill(qp.moved[:pieces], 0.0)
    level, entering = False, -1
    for pivots in range(max_pivots):
        fill(qp.change[:pieces], 0.0)
        if level:
            entering = _price(qp, pieces, tolerance, entering)
            if entering < 0:
                return pivots
            squared_length, size = _orthogonalise(qp, entering)
            excess = _excess(qp, entering)
            sign = math.copysign(1.0, excess)
            _shift(qp, entering, sign)
            dependent = squared_length <= _DEPENDENT * size
            squared_length = max(squared_length, _DEPENDENT * size)
            reach = abs(excess) / squared_length
        else:  # Newton's step makes the members level with their keys.
            for i in range(qp.members[0]):
                qp.column[i] = _excess(qp, qp.member[i])
            _solve_transposed(qp)
            sign, reach, dependent, squared_length = -1.0, 1.0, False, 0.0
        _solve(qp)
        for i in range(qp.members[0]):
            _shift(qp, qp.member[i], -sign * qp.solution[i])
        blocker, room = _ratio_test(qp, pieces)
        if dependent and blocker < 0:
            return RAY
        _move(qp, pieces, min(reach, room))
        if room <= reach:
            _release(qp, blocker, entering)
        elif level:
            _append(qp, entering, squared_length)
        else:
            level = True
    return max_pivots


@inlined
def _excess(qp: Dual, p: int) -> float:
    return float(qp.value[p] - qp.value[qp.key[qp.block[p]]])


@inlined
def _shift(qp: Dual, p: int, amount: float) -> None:
    """Plan to move weight from p's key to p."""
    qp.change[p] += amount
    qp.change[qp.key[qp.block[p]]] -= amount


@inner
def _price(qp: Dual, pieces: int, tolerance: float, previous: int) -> int:
    """The piece outside that most needs weight, or most needs to lose it; or −1."""
    best, largest = -1, tolerance
    for p in range(pieces):
        if qp.place[p] == OUTSIDE and qp.block[p] >= 0:
            need = abs(_excess(qp, p)) if qp.weight[p] > 0.0 else _excess(qp, p)
            if p == previous and qp.weight[p] > 0.0 and need > tolerance:
                return p
            if need > largest:
                best, largest = p, need
    return best


@inlined
def _product(gram: Floats, p: int, q: int) -> float:
    return float(gram[p, q]) if p < len(gram) and q < len(gram) else 0.0


@inner
def _orthogonalise(qp: Dual, p: int) -> tuple[float, float]:
    """Put p's column of the factor in `column`.

    Returns the squared length of what the members do not span, and the size that it cancels from.
    """
    gram, count, k = qp.gram, qp.members[0], qp.key[qp.block[p]]
    for i in range(count):
        q = qp.member[i]
        r = qp.key[qp.block[q]]
        qp.column[i] = _product(gram, p, q) - _product(gram, k, q)
        qp.column[i] -= _product(gram, p, r) - _product(gram, k, r)
    _solve_transposed(qp)
    size = _product(gram, p, p) + _product(gram, k, k)
    return size - 2.0 * _product(gram, p, k) - dot(qp.column[:count], qp.column), size


@inner
def _solve_transposed(qp: Dual) -> None:
    """column = factor⁻ᵀ column."""
    count = qp.members[0]
    for i in range(count):
        qp.column[i] /= qp.factor[i, i]
        axpy(-qp.column[i], qp.factor[i, i + 1 : count], qp.column[i + 1 :])


@inner
def _solve(qp: Dual) -> None:
    """solution = factor⁻¹ column."""
    count = qp.members[0]
    for i in range(count - 1, -1, -1):
        known = dot(qp.factor[i, i + 1 : count], qp.solution[i + 1 :])
        qp.solution[i] = (qp.column[i] - known) / qp.factor[i, i]


@inner
def _ratio_test(qp: Dual, pieces: int) -> tuple[int, float]:
    """The first piece to run out of weight along `change`, and the step at which it does."""
    blocker, room = -1, math.inf
    for p in range(pieces):
        if qp.change[p] < 0.0 and qp.weight[p] < -qp.change[p] * room:
            blocker, room = p, qp.weight[p] / -qp.change[p]
    return blocker, room


@inner
def _move(qp: Dual, pieces: int, step: float) -> None:
    rows = min(pieces, len(qp.gram))
    for p in range(pieces):
        amount = step * qp.change[p]
        if amount != 0.0:
            qp.weight[p] = max(qp.weight[p] + amount, 0.0)
            qp.moved[p] += amount
            if p < rows:
                axpy(-amount, qp.gram[p, :rows], qp.value)


@inner
def _append(qp: Dual, p: int, squared_length: float) -> None:
    count = qp.members[0]
    if count < len(qp.member):
        for i in range(count):
            qp.factor[i, count] = qp.column[i]
        qp.factor[count, count] = math.sqrt(squared_length)
        qp.member[count], qp.place[p] = p, count
        qp.members[0] += 1


@inner
def _release(qp: Dual, p: int, entering: int) -> None:
    """Put a piece whose weight has run out outside."""
    place, b = qp.place[p], qp.block[p]
    qp.weight[p], qp.place[p] = 0.0, OUTSIDE
    if place == KEY:
        # The block's first member takes over. Subtracting its column from the block's later ones
        # keeps the factor triangular.
        place = OUTSIDE
        for j in range(qp.members[0]):
            if qp.block[qp.member[j]] == b:
                if place == OUTSIDE:
                    place = j
                else:
                    for i in range(place + 1):
                        qp.factor[i, j] -= qp.factor[i, place]
        qp.key[b] = entering if place == OUTSIDE else qp.member[place]
        qp.place[qp.key[b]] = KEY
    if place != OUTSIDE:
        _delete(qp, place)


@inner
def _delete(qp: Dual, place: int) -> None:
    """Remove a column, and restore the triangle by Givens rotations."""
    qp.members[0] -= 1
    count = qp.members[0]
    for i in range(count + 1):
        row = qp.factor[i, max(place, i - 1) : count + 1]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(place, count):
        qp.member[i] = qp.member[i + 1]
        qp.place[qp.member[i]] = i
        upper, lower = qp.factor[i, i:count], qp.factor[i + 1, i:count]
        length = math.sqrt(upper[0] * upper[0] + lower[0] * lower[0])
        cosine, sine = upper[0] / length, lower[0] / length
        for j in range(len(upper)):
            a, b = upper[j], lower[j]
            upper[j], lower[j] = cosine * a + sine * b, cosine * b - sine * a
