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
_PROBE_AFTER = 3_000_000  # comparisons of the directions
_PROBE_NODES = 200


class Strategy:
    """The tree that `BranchAndBound` sees. Its root, of state None, opens the search.

    Work is counted, not timed, so a run that ends before its time limit is reproducible.
    """

    def __init__(
        self, pairs: Pairs, incumbents: Incumbents, branching: str, qp: str, x0: Floats | None
    ) -> None:
        self._pairs, self._incumbents, self._x0 = pairs, incumbents, x0
        self._tree = _choose_tree(pairs, branching, qp)
        self._restarts = incumbents.restarts()
        self._opening_work = 0
        self._probe: Integers | None = None
        self._proof: Step | None = None
        if branching == "auto" and isinstance(self._tree, Directions) and Integers.fits(pairs):
            self._probe = Integers(pairs, qp)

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
        """Give the incumbents their share of the work, the larger where a proof is out of reach."""
        pairs = self._pairs
        lost = (pairs.ceiling + monitor.fun) / pairs.total * pairs.instance_pairs
        if isinstance(self._tree, Directions):
            # A proof takes about lost^(d/2) comparisons.
            digits = pairs.size / 2 * math.log10(max(lost, 1))
            share = 0.1 if digits < 9.3 else 1.0 if digits < 12 else 4.0
        else:
            share = 0.25 if lost < 100 else 4.0 if lost < 2000 else 50.0
        while self._incumbents.work - self._opening_work < share * (work - _ALONE):
            yield self._step(next(self._restarts))
        if self._probe and work > _PROBE_AFTER and pairs.size > 4 and lost < 4 * pairs.size:
            yield self._try_integers(self._probe, monitor)
        if self._proof:
            yield self._proof

    def _try_integers(self, tree: Integers, monitor: Monitor) -> Step:
        """Once, as few pairs are lost: a handful of conflicts may prove what many boxes cannot."""
        start = Step((monitor.x, monitor.fun), tree.roots(monitor.x))
        limits = Monitor(tol=monitor.tol, max_iter=_PROBE_NODES, time_limit=monitor.remaining)
        result = BranchAndBound().solve(_Rooted(start, tree), limits)
        self._probe = None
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
    check_choice("qp", qp, ("active-set", "cvxopt"))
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
