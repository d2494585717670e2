"""Clarabel, for large sparse programs: Goulart and Chen, arXiv:2405.12762."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from threading import Event
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import scipy.sparse

from nsopt._memory import room_for
from nsopt._typing import Bools, Floats, Ints, Matrix
from nsopt._work import LONG_CALL
from nsopt.solvers.qp._fill import factor_work

if TYPE_CHECKING:
    from nsopt.solvers.core import Budget

_PER_ROW, _PER_ENTRY = 300, 30  # The rest of an iteration is worth so many multiplications.
_SUPERNODAL = 10  # Clarabel factors a large system in dense blocks, which is so many times as fast.
_POLL = 0.05  # On Windows, a wait without end would not see Ctrl-C, so each takes so many seconds.
_FEASIBLE = 1e-10  # Clarabel's 1e-8 would cost as much of f in each of many terms.
_ROUGH = 1e-7  # A QP reaches this gap without iterative refinement, in two thirds of the time.
_ENDLESS = 1e17  # An inequality with so much room is left out, since it would swamp the others.
_BLOCK_BYTES = 100  # An entry of a semidefinite cone's dense block takes so much, with its copies.

VARIANTS: tuple[Mapping[str, Any], ...] = (
    {},
    {"equilibrate_enable": False, "min_switch_step_length": 1e-3},
    {"max_step_fraction": 0.8},
)
"""Settings. On exponential and power cones each may stall early, but seldom on the same program."""


class Cones(NamedTuple):
    """`count` cones of one kind, each on `size` consecutive rows. ``zero`` is for equalities."""

    kind: str
    size: int
    count: int = 1  # type: ignore[assignment]
    alpha: float = 0.0


def numbering(cones: Sequence[Cones]) -> tuple[Ints, Bools]:
    """Each row's cone, where a row of a linear one is a cone of its own; and the equalities."""
    sizes = [
        np.ones(c.size, np.int64) if c.kind in ("zero", "nonnegative") else np.full(c.count, c.size)
        for c in cones
    ]
    counts = np.concatenate(sizes)
    is_free = np.repeat([c.kind == "zero" for c in cones], _heights(cones))
    return np.arange(len(counts)).repeat(counts), is_free


def _heights(cones: Sequence[Cones]) -> list[int]:
    return [c.size * c.count for c in cones]


class Aim(NamedTuple):
    """A solve ends at a gap of this `share` of |level + its objective|, or at the `least` one."""

    least: float
    share: float = 0.0
    level: float = 0.0
    most_residual: float = math.inf
    """The relative error that the rows may keep, however large the gap is."""

    def gap(self, objective: float) -> float:
        return max(self.least, self.share * abs(self.level + objective))

    def residual(self, gap: float) -> float:
        """The relative error that the rows may keep beside this gap."""
        return min(max(gap / 100, _FEASIBLE), self.most_residual)

    def is_met(self, info: Any) -> bool:
        gap, residual = self.gap(info.cost_primal), max(info.res_primal, info.res_dual)
        return bool(info.gap_abs <= gap and residual <= self.residual(gap) and info.ktratio <= 1)


class Answer(NamedTuple):
    status: str
    v: Floats
    s: Floats
    z: Floats
    """The multipliers."""
    iterations: int = 0

    @property
    def is_ray(self) -> bool:
        """Whether v is a direction along which the objective falls without end."""
        return "DualInfeasible" in self.status

    @property
    def is_finished(self) -> bool:
        """Whether it ended at its full or its reduced accuracy."""
        return "Solved" in self.status or "Infeasible" in self.status

    @property
    def is_point(self) -> bool:
        return "Infeasible" not in self.status and bool(np.isfinite(self.v).all())


class ConeSolver:
    """Minimises ½ Σ quadratic v² + cost·v, with b − A v in the cones.

    The symbolic factorisation is made once, so A and `quadratic` must keep their patterns. `work`
    is the number of multiplications in an iteration, which Clarabel cannot interrupt.
    """

    def __init__(
        self, cones: Sequence[Cones], work: float, variant: Mapping[str, Any] = VARIANTS[0]
    ) -> None:
        self._cones, self._work, self._variant = cones, work, variant
        self._solver: Any = None
        self._is_inequality = np.repeat([c.kind == "nonnegative" for c in cones], _heights(cones))
        self._kinds = {c.kind for c in cones if c.size}
        self._kept = np.empty(0, dtype=bool)

    def solve(
        self, quadratic: Matrix, cost: Floats, A: Matrix, b: Floats, aim: Aim, budget: Budget
    ) -> Answer:
        """The matrices are CSC arrays. It may raise `OutOfTime`."""
        solve = partial(self._solve, quadratic, cost, A, b, aim)
        if self._work > _SUPERNODAL * LONG_CALL:
            return budget.run(solve, self._work)
        # Clarabel would swallow a Ctrl-C that arrived in its callback, so it gets a thread. On
        # leaving the block, that thread is told to stop after its iteration, and is waited for.
        unwanted = Event()
        with ThreadPoolExecutor(1) as thread:
            try:
                answer = thread.submit(solve, unwanted.is_set)
                while not wait([answer], min(_POLL, budget.remaining)).done:
                    budget.check()
            finally:
                unwanted.set()
        return answer.result()

    def _solve(
        self,
        quadratic: Matrix,
        cost: Floats,
        A: Matrix,
        b: Floats,
        aim: Aim,
        must_stop: Callable[[], bool] = lambda: False,
    ) -> Answer:
        settings = _settings(aim, self._kinds, self._variant)
        # A program with fewer rows is a relaxation, and 0 is a valid multiplier for the others.
        kept = ~(self._is_inequality & (b >= _ENDLESS))
        s, z = b.copy(), np.zeros(len(b))
        if not kept.all():
            A, b = A[np.flatnonzero(kept)], b[kept]
            A.sort_indices()
        if self._solver is None or not np.array_equal(kept, self._kept):
            self._kept = kept
            self._solver = self._new(quadratic, cost, A, b, settings)
        else:
            self._solver.update(P=quadratic.data, q=cost, A=A.data, b=b, settings=settings)
        self._solver.set_termination_callback(lambda info: aim.is_met(info) or must_stop())
        found = self._solver.solve()
        s[kept], z[kept] = found.s, found.z
        status = "Solved" if aim.is_met(self._solver.get_info()) else str(found.status)
        return Answer(status, np.array(found.x), s, z, found.iterations)

    def _new(self, quadratic: Matrix, cost: Floats, A: Matrix, b: Floats, settings: Any) -> Any:
        import clarabel

        makers = {
            "zero": lambda c: clarabel.ZeroConeT(c.size),
            "nonnegative": lambda c: clarabel.NonnegativeConeT(c.size),
            "second_order": lambda c: clarabel.SecondOrderConeT(c.size),
            "exponential": lambda c: clarabel.ExponentialConeT(),
            "power": lambda c: clarabel.PowerConeT(c.alpha),
            "semidefinite": lambda c: clarabel.PSDTriangleConeT(math.isqrt(2 * c.size)),
        }
        parts = np.split(self._kept, np.cumsum(_heights(self._cones)))
        left = (
            Cones(c.kind, int(kept.sum())) if c.kind == "nonnegative" else c
            for c, kept in zip(self._cones, parts, strict=False)
        )
        cones = [cone for c in left if c.size for cone in [makers[c.kind](c)] * c.count]
        return clarabel.DefaultSolver(quadratic, cost, A, b, cones, settings)


def iteration_work(A: Matrix, cones: Sequence[Cones], budget: Budget) -> float:
    """The multiplications of one iteration, or infinity if its factor does not fit in memory."""
    blocks = [c for c in cones if c.kind == "semidefinite"]  # Each is dense in the KKT system.
    if blocks and sum(c.count * c.size**2 for c in blocks) > room_for(_BLOCK_BYTES):
        return math.inf
    factoring = factor_work(A, numbering(cones)[0], budget)
    factoring += sum(c.count * c.size**3 / 3 for c in blocks)
    return float(factoring + _PER_ROW * sum(A.shape) + _PER_ENTRY * A.nnz)


def _settings(aim: Aim, kinds: set[str], variant: Mapping[str, Any]) -> Any:
    import clarabel

    settings = clarabel.DefaultSettings()
    settings.verbose = settings.presolve_enable = settings.chordal_decomposition_enable = False
    settings.max_threads, settings.tol_feas = 1, aim.residual(aim.least)
    settings.tol_gap_abs, settings.tol_gap_rel = aim.least, 0.0
    is_fine = max(aim.gap(0.0), aim.share) < _ROUGH
    settings.iterative_refinement_enable = is_fine or not kinds <= {"zero", "nonnegative"}
    for name, value in variant.items():
        setattr(settings, name, value)
    return settings


def sparse_projection(rows: Matrix, room: Floats, equalities: int, budget: Budget) -> Floats | None:
    """The shortest d with ``rows @ d <= room``, with equality in so many first rows."""
    cones = [Cones("zero", equalities), Cones("nonnegative", len(room) - equalities)]
    unit = scipy.sparse.eye_array(rows.shape[1], format="csc")
    cost = np.zeros(rows.shape[1])
    if (work := iteration_work(rows, cones, budget)) == math.inf:
        return None
    answer = ConeSolver(cones, work).solve(unit, cost, rows.tocsc(), room, Aim(_FEASIBLE), budget)
    return answer.v if answer.is_point else None
