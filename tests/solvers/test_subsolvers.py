"""Each subsolver alone, with nothing to fall back on, against cvxopt's own QP solver."""

import math

import numpy as np
import pytest
import scipy.sparse

import nsopt as ns
from nsopt.dc import Majoriser
from nsopt.solvers import Context, Monitor
from nsopt.solvers.certificates import Evidence, Gap
from nsopt.solvers.subsolvers import (
    SUBSOLVERS,
    Bundle,
    Conic,
    Goal,
    Method,
    Piecewise,
    Solution,
    Workspace,
)

ALONE = {name: each for name, each in SUBSOLVERS.items() if not isinstance(each, Piecewise)}
ALONE |= {method.name.lower(): Piecewise(method, alone=True) for method in Method}


@pytest.fixture(params=ALONE.values(), ids=ALONE)
def subsolver(request):
    return request.param


def hinges(seed, sparse=False):
    """½‖w‖² + Σ (1 + A·(w, b))₊, and the same as a QP."""
    rng, m, n = np.random.default_rng(seed), 60, 5
    X = rng.normal(size=(m, n)) * (rng.random((m, n)) < 0.7)
    y = np.where(X[:, 0] + rng.normal(size=m) > 0, 1.0, -1.0)
    w, b = ns.Variable(n), ns.Variable()
    data = scipy.sparse.csr_array(X) if sparse else X
    objective = ns.sum_squares(w) / 2 + ns.sum(ns.pos(1 - y * (data @ w + b)))
    G = np.block([[-y[:, None] * X, -y[:, None], -np.eye(m)], [np.zeros((m, n + 1)), -np.eye(m)]])
    P, q = np.diag(np.r_[np.ones(n), np.zeros(m + 1)]), np.r_[np.zeros(n + 1), np.ones(m)]
    return objective, w, [P, q, G, np.r_[-np.ones(m), np.zeros(m)]]


def opened(subsolver, problem):
    monitor = Monitor()
    monitor.record(problem.start, problem.function(problem.start))
    goal = Goal(gap=1e-7, enough=2e-7, proof=1e-6)
    return subsolver.open(Context(problem, monitor)), goal


def skip_unless_accepted(subsolver, problem, majorant):
    if not subsolver.accepts(problem, majorant):
        assert not isinstance(subsolver, Piecewise | Conic | Bundle)
        pytest.skip("a specialist in another structure")


def assert_certifies(subsolver, problem, minimum):
    majoriser, (workspace, goal) = Majoriser(problem.function), opened(subsolver, problem)
    majorant = majoriser.at(problem.start)
    skip_unless_accepted(subsolver, problem, majorant)
    for _ in range(4):
        solution = workspace.minimise(majorant, goal)
        assert problem.violation(solution.x) < 1e-9
        if solution.evidence is not None:
            break
        majorant = majoriser.at(solution.x)
    assert problem.function(solution.x) == pytest.approx(minimum, abs=2e-6)
    assert minimum - 1e-5 <= majorant.value - solution.evidence.proved_gap <= minimum + 1e-8


@pytest.mark.parametrize("seed", range(3))
def test_hinges(subsolver, reference_qp, seed):
    objective, _, program = hinges(seed, sparse=seed == 2)
    assert_certifies(subsolver, ns.Problem(objective), reference_qp(*program))


def test_hinges_with_bounds_and_a_row(subsolver, reference_qp):
    objective, w, (P, q, G, h) = hinges(3)
    rows = np.r_[np.eye(5), np.ones((1, 5))]
    G, h = np.r_[G, np.c_[rows, np.zeros((6, 61))]], np.r_[h, np.full(5, 0.5), 0.1]
    problem = ns.Problem(objective, constraints=[w <= 0.5, ns.sum(w) <= 0.1])
    assert_certifies(subsolver, problem, reference_qp(P, q, G, h))


def test_blocks_of_constant_pieces(subsolver):
    w = ns.Variable(5)
    objective = ns.sum_squares(w - 1) + ns.sum(ns.pos(scipy.sparse.csr_array((7, 5)) @ w + 1))
    assert_certifies(subsolver, ns.Problem(objective), 7)


def test_a_proof_is_true_however_rough_the_solution(subsolver, reference_qp):
    objective, _, program = hinges(4)
    problem = ns.Problem(objective)
    workspace, goal = opened(subsolver, problem)
    majorant = Majoriser(problem.function).at(problem.start)
    skip_unless_accepted(subsolver, problem, majorant)
    solution = workspace.minimise(majorant, goal._replace(gap=5.0, enough=math.inf, proof=10.0))
    assert majorant.value - solution.evidence.proved_gap <= reference_qp(*program) + 1e-8


def test_majorants_of_changing_shape_may_be_kept_and_given_in_any_order(subsolver):
    rng, w = np.random.default_rng(0), ns.Variable(3)
    X, groups = rng.normal(size=(24, 3)), np.arange(24) // 4
    # The tangent of each maximum picks one hinge of its group, or all where they tie.
    worst = ns.max(-ns.pos(1 - X @ w), groups=groups)
    problem = ns.Problem(ns.sum_squares(w) - ns.sum(worst))
    majorants = [Majoriser(problem.function).at(x) for x in [np.zeros(3), *rng.normal(size=(3, 3))]]
    workspace, goal = opened(subsolver, problem)
    skip_unless_accepted(subsolver, problem, majorants[0])
    for k in (0, 1, 0, 3, 2, 0, 2):
        function = majorants[k].function()
        assert workspace.downhill(majorants[(k + 1) % 4]).shape == (3,)
        expected = ns.minimize(ns.DCFunction(function.f1), majorants[k].x).fun
        assert function(workspace.minimise(majorants[k], goal).x) == pytest.approx(
            expected, abs=1e-5
        )


def test_what_the_piecewise_subsolver_accepts():
    w = ns.Variable(2)

    def accepts(objective):
        problem = ns.Problem(objective)
        return Piecewise().accepts(problem, Majoriser(problem.function).at([1, 2]))

    assert accepts(ns.sum_squares(2 * w - 1) + ns.pos(1 - ns.max(w)) - ns.sum(ns.exp(w)))
    assert not accepts(ns.sum(ns.exp(w)))
    assert not accepts(ns.sum(w) ** 2)
    assert not accepts(ns.pos(ns.sum_squares(w) - 1))


class Separable(Workspace):
    """A whole new subsolver, for ‖x‖² plus a linear term."""

    name, suits, calls = "separable", "the majorant is a round bowl", 0

    def accepts(self, problem, majorant):
        if not problem.polyhedron.is_everything:
            return False
        slope, probe = majorant.function().f1, np.cos(np.arange(len(majorant.x)))
        return np.allclose(slope(majorant.x + probe)[1] - slope(majorant.x)[1], 2 * probe)

    def open(self, context):
        return self

    def minimise(self, majorant, goal):
        self.calls += 1
        slope = majorant.function().f1(majorant.x)[1]
        decrease = slope @ slope / 4
        evidence = Evidence(Gap(decrease)) if decrease <= goal.enough else None
        return Solution(majorant.x - slope / 2, decrease, evidence)


def test_a_subsolver_is_added_by_one_class_and_one_line(monkeypatch):
    monkeypatch.setitem(SUBSOLVERS, "separable", separable := Separable())
    x = ns.Variable(3)
    objective = ns.sum_squares(x) - ns.norm(x, 1)
    result = ns.minimize(objective, [1, -2, 3], method=ns.DCA(subsolver="separable"))
    assert result.status == "stationary" and separable.calls == 2
    np.testing.assert_allclose(result.x, [0.5, -0.5, 0.5])

    # "auto" finds it for what no earlier one accepts.
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    monkeypatch.delitem(SUBSOLVERS, "composite")
    result = ns.minimize(ns.sum_squares(turn @ x - 1))
    assert result.status == "optimal" and result.fun < 1e-20 and separable.calls == 3

    # It has declined bounds.
    result = ns.minimize(ns.sum_squares(turn @ x - 5), bounds=(-1, 1))
    assert result.status == "optimal" and separable.calls == 3
