"""Which tree searches a problem, and how it shares the work with the incumbents."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nsopt._checks import check_choice
from nsopt._typing import Floats
from nsopt.problems.auc._directions import Directions
from nsopt.problems.auc._incumbents import Incumbents, mean_difference
from nsopt.problems.auc._integers import Integers
from nsopt.problems.auc._pairs import Pairs
from nsopt.solvers import BranchAndBound, Monitor, Node, Step

_FEW_FEATURES = 8
_ALONE = 300_000  # the work that the tree does before it gets help
_PROBE_AFTER = 2_000_000  # comparisons of the directions


class Strategy:
    """The tree that `BranchAndBound` sees. Its root, of state None, opens the search.

    Work is counted, not timed, so a run that ends well within its time limit is reproducible.
    """

    def __init__(
        self, pairs: Pairs, incumbents: Incumbents, branching: str, qp: str, x0: Floats | None
    ) -> None:
        self._pairs, self._incumbents, self._qp, self._x0 = pairs, incumbents, qp, x0
        self._tree = _choose_tree(pairs, branching, qp)
        self._restarts = incumbents.restarts()
        self._opening_work = 0
        either = branching == "auto" and isinstance(self._tree, Directions) and Integers.fits(pairs)
        self._probe_after = _PROBE_AFTER if either and pairs.size > 4 else math.inf
        self._proof: Step | None = None

    def root(self) -> Step:
        pairs = self._pairs
        starts = [mean_difference(pairs)] + ([] if self._x0 is None else [self._x0])
        if pairs.size == 1:
            starts += [np.ones(1), -np.ones(1)]
        point = min(map(pairs.point, starts), key=lambda point: point[1])
        if pairs.size == 0 or (pairs.size == 1 and not pairs.rho):
            return Step(point)  # there are no other directions
        return Step(point, [Node(-pairs.ceiling, None)])

    def expand(self, state: Any, monitor: Monitor) -> Iterator[Step]:
        if state is None:
            yield from self._open(monitor)
            return
        assert self._tree is not None
        yield from self._assist(self._tree.work, monitor)
        for step in self._tree.expand(state, monitor):
            yield step
            yield from self._assist(self._tree.work, monitor)

    def _open(self, monitor: Monitor) -> Iterator[Step]:
        pairs, directions = self._pairs, isinstance(self._tree, Directions)
        # The tree solves a small problem before the first SVM would be ready.
        if not directions or pairs.instance_pairs * 4**pairs.size > 2e7 or pairs.size > 6:
            yield from map(self._step, self._incumbents.continuation())
        self._opening_work = self._incumbents.work
        if self._tree is None:
            yield from map(self._step, self._restarts)
            return
        yield Step(children=self._tree.roots(pairs.direction(monitor.x)), bound=math.inf)

    def _assist(self, work: int, monitor: Monitor) -> Iterator[Step]:
        """Let the incumbents, and perhaps the integers, catch up with the tree's work."""
        pairs = self._pairs
        lost = (pairs.ceiling + monitor.fun) / pairs.total * pairs.instance_pairs
        share = self._share(lost)
        while self._incumbents.work - self._opening_work < share * (work - _ALONE):
            yield self._step(next(self._restarts))
        if work > self._probe_after and lost < 8 * pairs.size:
            yield self._try_integers(work, monitor)
        if self._proof:
            yield self._proof

    def _share(self, lost: float) -> float:
        """The incumbents' work for each unit of the tree's, given the lost pairs of instances.

        It is small where a proof is near, and large where one is out of reach.
        """
        if isinstance(self._tree, Directions):
            digits = self._pairs.size / 2 * math.log10(max(lost, 1))  # of the work of a proof
            return 0.1 if digits < 9.3 else 1.0 if digits < 12 else 4.0
        return 0.25 if lost < 100 else 4.0 if lost < 2000 else 50.0

    def _try_integers(self, work: int, monitor: Monitor) -> Step:
        """Where few pairs are lost, a handful of conflicts may prove what many boxes cannot.

        Each attempt starts afresh, with twice the work that the directions have had.
        """
        tree = Integers(self._pairs, self._qp)
        start = Step((monitor.x, monitor.fun), tree.roots(monitor.x))
        limits = Monitor(
            tol=monitor.tol, time_limit=monitor.remaining, callback=lambda _: tree.work > 2 * work
        )
        result = BranchAndBound().solve(_Rooted(start, tree), limits)
        self._probe_after = math.inf if result.success else 4 * work
        self._proof = Step(bound=result.bound, nodes=0) if result.success else None
        return Step((result.x, result.fun), nodes=result.nfev)

    def _step(self, w: Floats) -> Step:
        return Step(self._pairs.point(w), nodes=0)


class _Rooted:
    """The integers alone, from a given incumbent."""

    def __init__(self, start: Step, tree: Integers) -> None:
        self._start, self.expand = start, tree.expand

    def root(self) -> Step:
        return self._start


def _choose_tree(pairs: Pairs, branching: str, qp: str) -> Directions | Integers | None:
    """The tree, or None if the problem is too large for any, or too small to need one."""
    check_choice("branching", branching, ("auto", "directions", "integers"))
    check_choice("qp", qp, ("active_set", "cvxopt"))
    if branching == "directions" and pairs.rho:
        raise ValueError("model (8) depends on the length of w; with rho > 0, branch on 'integers'")
    if pairs.size == 0:
        return None
    few = pairs.size <= _FEW_FEATURES and not pairs.rho
    if (branching == "directions" or (branching == "auto" and few)) and Directions.fits(pairs):
        return Directions(pairs)
    if branching != "directions" and Integers.fits(pairs):
        return Integers(pairs, qp)
    if branching != "auto":
        raise ValueError(
            f"{pairs.instance_pairs:,} pairs of instances with {pairs.size:,} features are too "
            f"many to branch on {branching}; branching='auto' searches without a proof"
        )
    return None
