"""The state of the proximal bundle method, in arrays that its kernels can take."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nsopt._typing import Floats, Ints
from nsopt.solvers.core import Polyhedron
from nsopt.solvers.methods.bundle._metric import Metric
from nsopt.solvers.qp import Dual, new_dual

# Slot 0 is the zero piece of the constraints. The cuts of f2 follow, outside the QP, and the
# remaining slots hold cuts of f1 and constraint rows as they are needed.
UNUSED, CONSTRAINT, F1 = -1, 0, 1
T_FACTOR = 10.0
"""The most by which one iteration changes t, so that the cuts at hand stay of use."""
VACANT = 1e300
"""The error of a slot for f2 that holds no cut yet."""

_SPARE = 20  # A bundle has so many slots beyond those that the dimension calls for.
MOST_CUTS = 1000  # The QP's cost grows with the square of the number of cuts.
_MOST_ENTRIES = 25_000_000  # So many entries of cuts take 200 MB, which keeps memory linear in n.
_MOST_ROWS = 5000  # The Gram matrix of so many rows takes 200 MB too.

_REAL = "f f1 f2 first t most_t tol lookahead decrease previous aggregate_error slope reach"
_REAL += " least_reach horizon depth noise rounding work"
_WHOLE = "used subtracted most_cuts exact chosen untried streak serious too_short nonconvex"
_WHOLE += " is_oracle downshifts stale unsolved solves additions detours"
_SCALARS = np.dtype(
    (np.record, [(n, float) for n in _REAL.split()] + [(n, np.int64) for n in _WHOLE.split()])
)

Scalars = Any
"""One record of the type `_SCALARS`. `Bundle` explains its fields."""


class Constraints(NamedTuple):
    """The constraints, numbered: lower bounds first, then upper bounds, then the rows."""

    lower: Floats
    upper: Floats
    row_ptr: Ints
    row_col: Ints
    row_val: Floats
    limit: Floats
    unit: Floats
    """What a violation of 1, in the user's units, is in a row; at most 1."""
    rounding: float
    excess: Floats
    """By how much the step breaks each one that the QP does not hold."""
    held: Ints
    origin: Ints
    """The number of the constraint that each slot holds."""
    factor: Floats
    """The factor by which each slot's constraint is scaled."""


class Bundle(NamedTuple):
    """Cuts are stored as a subgradient and a linearisation error at the centre.

    ``scalars[0]`` is a record of:

    - ``f, f1, f2``: at the centre; ``first``: f at the start.
    - ``t``: the step size, and ``most_t``: a cap on it, after overflow or a failed QP.
    - ``tol``; ``lookahead``: how far beyond `reach` the stopping test looks, squared.
    - ``decrease``: what the model predicts, and ``previous``: what it did before.
    - ``aggregate_error``: ε of the aggregate subgradient.
    - ``slope``: the length given to constraint rows.
    - ``reach``: the distance over which a slope is judged, at least ``least_reach``.
    - ``horizon``, ``depth``: the size of x and the value of f at which to look for a ray.
    - ``noise``: the error in the oracles' values that null steps have revealed;
      ``rounding``: Σ |g_j x_j|. Rounding x changes f by about this times the machine epsilon.
    - ``work``: the multiplications since Python last had control.
    - ``used``: the slots in use; ``subtracted``, ``most_cuts``: the room for f2 and for f1.
    - ``exact``: f2's cut at the centre; ``chosen``: the one in the QP; ``untried``: the last one
      that is still to be tried before stopping.
    - ``streak``: serious steps in a row, or minus the null steps; ``serious``: whether the
      latest step moved the centre.
    - ``too_short``: nothing has yet shown that a longer step would not do better.
    - ``nonconvex``: 1 or 2, if f ``is_oracle`` and that component fell below one of its cuts.
    - ``downshifts``: f1 is not said to be convex, so a cut that lies above it at the centre is
      put as far below.
    - ``stale``: the QP's factorisation must be renewed; ``unsolved``: the pivots spent on a QP
      that was paused.
    - ``solves``, ``additions``: QPs, and rounds of new constraints, since the last trial.
    - ``detours``: null steps, since the last serious one, on other cuts of f2 than the exact.
    """

    scalars: NDArray[Any]
    qp: Dual
    metric: Metric
    gradients: Floats
    cuts: Floats
    """The `gradients` in the metric. In the Euclidean one, this is the same array."""
    error: Floats
    idle: Ints
    center: Floats
    position: Floats
    """The centre, in the metric."""
    travel: Floats
    """The way from the start to the centre, in the metric."""
    step: Floats
    """The trial step, in the metric."""
    move: Floats
    """The same step, as a change of x."""
    trial: Floats
    constraints: Constraints


def new_bundle(
    x: Floats, polyhedron: Polyhedron, metric: Metric, most_cuts: int | None, subtracted: int
) -> Bundle:
    """An empty bundle, with room for `subtracted` cuts of f2."""
    n = len(x)
    most_cuts = most_cuts or max(min(2 * n + _SPARE, MOST_CUTS, _MOST_ENTRIES // n), _SPARE // 2)
    size = 1 + subtracted + most_cuts
    if not polyhedron.is_everything:
        count = len(polyhedron.inequalities[1])
        size += min(count, 2 * n + _SPARE, _MOST_ROWS, 8 * _MOST_ENTRIES // n)
    block = np.full(size, UNUSED)
    block[0], block[1 + subtracted] = CONSTRAINT, F1
    qp = new_dual(np.zeros((size, size)), np.zeros(size), np.zeros(size), block, n)
    qp.weight[0] = np.inf
    scalars = np.zeros(1, _SCALARS)
    scalars["subtracted"], scalars["most_cuts"] = subtracted, most_cuts
    scalars["used"] = 2 + subtracted
    gradients = np.zeros((size, n))
    return Bundle(
        scalars,
        qp,
        metric,
        gradients,
        cuts=np.zeros((size, n)) if len(metric.scale) else gradients,
        error=np.zeros(size),
        idle=np.zeros(size, dtype=np.int64),
        center=x.copy(),
        position=metric.step_for(x),
        travel=np.zeros(n),
        step=np.zeros(n),
        move=np.zeros(n),
        trial=x.copy(),
        constraints=_constraints(polyhedron, size),
    )


def _constraints(polyhedron: Polyhedron, slots: int) -> Constraints:
    rows = (np.empty(0), np.empty(0), np.empty(0))
    count = 0 if polyhedron.is_everything else 2 * len(polyhedron.lower) + len(polyhedron.limit)
    if len(polyhedron.limit):
        rows = polyhedron.matrix.indptr, polyhedron.matrix.indices, polyhedron.matrix.data
    return Constraints(
        polyhedron.lower.copy(),
        polyhedron.upper.copy(),
        rows[0].astype(np.int64),
        rows[1].astype(np.int64),
        rows[2].astype(float),
        polyhedron.limit.copy(),
        polyhedron.unit,
        polyhedron.rounding,
        excess=np.zeros(count),
        held=np.zeros(count, dtype=np.int64),
        origin=np.zeros(slots, dtype=np.int64),
        factor=np.zeros(slots),
    )
