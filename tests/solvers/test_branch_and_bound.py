"""The generic search, on knapsack problems that enumeration can check."""

import itertools
import math

import numpy as np
import pytest

from nsopt.solvers import BranchAndBound, Monitor, Node, Step


class Knapsack:
    """A node is the list of choices so far, bounded by taking all the items that are left."""

    def __init__(self, seed, size=10):
        self.value, self.cost = np.random.default_rng(seed).integers(1, 30, (2, size))
        self.capacity = self.cost.sum() // 2

    def minimum(self):
        choices = np.array(list(itertools.product([0, 1], repeat=len(self.value))))
        return -(choices @ self.value)[choices @ self.cost <= self.capacity].max()

    def root(self):
        return Step((np.zeros(len(self.value)), math.inf), [Node(-self.value.sum(), ())])

    def expand(self, taken, monitor):
        x = np.pad(np.array(taken, dtype=float), (0, len(self.value) - len(taken)))
        if x @ self.cost <= self.capacity:
            rest = self.value[len(taken) :]
            children = [
                Node(-x @ self.value - rest[1 - take :].sum(), (*taken, take))
                for take in ((1, 0) if len(rest) else ())
            ]
            yield Step((x, -x @ self.value), children)


class Scripted:
    """One node, whose work is a given sequence of steps."""

    def __init__(self, steps, fun=5.0):
        self.steps, self.fun = steps, fun

    def root(self):
        return Step((np.zeros(1), self.fun), [Node(0.0, "only")])

    def expand(self, state, monitor):
        return self.steps


@pytest.mark.parametrize(
    "solver", [BranchAndBound(), BranchAndBound("depth"), BranchAndBound(max_open=5)]
)
@pytest.mark.parametrize("seed", range(5))
def test_proves_the_minimum_between_monotone_bounds(solver, seed):
    tree = Knapsack(seed)
    result = solver.solve(tree, Monitor())
    assert result.status == "optimal"
    assert result.fun == result.bound == tree.minimum() == -result.x @ tree.value
    history = result.history
    assert (history.fun[1:] <= history.fun[:-1]).all() and (np.diff(history.bound) >= 0).all()
    assert history.bound[-1] == history.fun[-1] == result.fun
    assert history.nodes[-1] == result.nfev and history.stationarity[-1] == 0


def test_open_nodes_stay_bounded():
    tree = Knapsack(0, size=13)
    assert BranchAndBound().solve(tree, Monitor()).history.open.max() > 2 * (10 + 14)
    assert BranchAndBound(max_open=10).solve(tree, Monitor()).history.open.max() <= 10 + 14


@pytest.mark.parametrize(
    ("limit", "status"),
    [
        ({"max_iter": 20}, "max_iter"),
        ({"max_nfev": 20}, "max_iter"),
        ({"time_limit": 0}, "time_limit"),
        ({"callback": lambda progress: progress.details["nodes"] == 20}, "stopped"),
    ],
)
@pytest.mark.parametrize("selection", ["best", "depth"])
def test_a_limit_leaves_a_valid_bound(selection, limit, status):
    tree = Knapsack(1)
    result = BranchAndBound(selection).solve(tree, Monitor(**limit))
    assert result.status == status and result.nfev <= 20
    assert -math.inf < result.bound <= tree.minimum() <= result.fun


def test_tol_is_the_gap():
    tree = Knapsack(2)
    exact, rough = (BranchAndBound("depth").solve(tree, Monitor(tol=tol)) for tol in (1e-9, 0.2))
    assert rough.status == "optimal" and rough.nfev < exact.nfev
    assert 1.2 * rough.fun <= rough.bound <= tree.minimum()


def test_an_unsettled_part_forbids_optimal():
    result = BranchAndBound().solve(Scripted([Step(unsettled=4.0)]), Monitor())
    assert (result.status, result.bound) == ("numerical_error", 4)
    steps = [Step(unsettled=4.0), Step((np.ones(1), 4.0))]
    assert BranchAndBound().solve(Scripted(steps), Monitor()).status == "optimal"


def test_a_tree_without_a_feasible_point_is_infeasible():
    assert BranchAndBound().solve(Scripted([Step()], math.inf), Monitor()).status == "infeasible"


def test_ctrl_c_keeps_the_result():
    def steps():
        yield Step((np.ones(1), 3.0), bound=1.0)
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        BranchAndBound().solve(Scripted(steps()), Monitor())
    assert (caught.value.result.fun, caught.value.result.bound) == (3, 1)


def test_bad_options():
    with pytest.raises(ValueError, match="selection"):
        BranchAndBound("widest")
    with pytest.raises(ValueError, match="max_open"):
        BranchAndBound(max_open=0)
