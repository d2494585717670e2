"""Functions with no split. benchmarks/bare_oracles.py and `differential.py --bare` run more."""

import time

import numpy as np
import pytest
from classical_problems import SMALL, scalable
from random_problems import KINDS, run, stored
from scipy.optimize import LinearConstraint, approx_fprime

import nsopt as ns
from nsopt.solvers import Context, Monitor, run_stage
from nsopt.solvers.methods.bundle import NoSplit

CLASSICAL = {problem.name: problem for problem in [*SMALL, *scalable(10)]}
SLOW = "OET5"
ENDS_AT_A_LOCAL_MINIMUM = "chained crescent II, n = 10"
START = [-1.2, 1.0]


def valley(x):
    """Rosenbrock's valley with a kink along its floor. The minimum is 0, at (1, 1)."""
    gap = x[0] ** 2 - x[1]
    slope = 8 * np.sign(gap) * np.array([2 * x[0], -1]) + [2 * (x[0] - 1), 0]
    return 8 * abs(gap) + (1 - x[0]) ** 2, slope


def distance_from_ones(x):
    return abs(x - 1).sum(), np.sign(x - 1)


def entropy(x):
    """NaN outside the positive orthant."""
    return x @ np.log(x), np.log(x) + 1


def assert_stationary_at(result, minimum):
    assert result.status == "stationary"
    assert result.fun == pytest.approx(minimum, rel=1e-6, abs=1e-6)
    assert result.bound == -np.inf


@pytest.mark.parametrize("name", sorted(CLASSICAL.keys() - {SLOW, ENDS_AT_A_LOCAL_MINIMUM}))
def test_classical_problems_reach_their_published_minimum(name):
    problem = CLASSICAL[name]
    result = ns.minimize(problem.oracle, problem.start)
    assert result.status == "stationary"
    assert abs(problem.error(result.fun)) <= 1e-4
    assert result.fun == problem.oracle(result.x)[0]


def test_restarts_leave_a_local_minimum():
    def waves(x):
        return (abs(x) / 2 - np.cos(3 * x)).sum(), np.sign(x) / 2 + 3 * np.sin(3 * x)

    once, restarted = (ns.minimize(waves, [4.0, 4.0], n_starts=count) for count in (1, 16))
    assert once.status == restarted.status == "stationary"
    assert restarted.fun < 0 < once.fun


@pytest.mark.parametrize(
    ("oracle", "start", "minimum"),
    [
        (lambda x: (abs(x @ x - 1), 2 * x * np.sign(x @ x - 1)), [0.0, 0.0], 0),
        (lambda x: (x[0] + x[0] ** 2, (1 + 2 * x) * (x != 0)), [0.0], -0.25),
        (lambda x: (3.0, 0 * x), [1.0, 2.0], 3),
    ],
    ids=["maximum", "zero on a slope", "constant"],
)
def test_a_zero_subgradient_at_the_start_is_not_believed(oracle, start, minimum):
    assert_stationary_at(ns.minimize(oracle, start), minimum)


@pytest.mark.parametrize(
    ("shift", "columns", "unit"), [(1e4, 1, 1), (0, [1e-4, 1e4], 1), (0, 1, 1e-8), (0, 1, 1e8)]
)
def test_offsets_and_units_do_not_move_the_answer(shift, columns, unit):
    def disguised(y):
        value, slope = valley((y - shift) * columns)
        return unit * value, unit * slope * columns

    result = ns.minimize(disguised, np.divide(START, columns) + shift)
    assert result.status == "stationary"
    assert result.fun / unit <= 1e-6


def test_an_overflow_within_the_first_sampling_radius_only_shrinks_it():
    def steep(x):
        height = np.exp(1e3 * abs(x[1]))
        return abs(x[0] - 1e6) + height, [np.sign(x[0] - 1e6), 1e3 * np.sign(x[1]) * height]

    assert_stationary_at(ns.minimize(steep, [0.0, 1e-3]), 1)


def test_the_oracle_is_asked_only_within_the_bounds_and_every_call_is_counted():
    asked = []

    def oracle(x):
        asked.append(x)
        return valley(x)

    result = ns.minimize(oracle, START, bounds=[(-2, 0.5), (0, None)])
    assert_stationary_at(result, 0.25)
    assert all(-2 <= a <= 0.5 and b >= 0 for a, b in asked)
    assert result.nfev == len(asked)


def test_linear_constraints():
    plane = LinearConstraint([[1, 2, 3]], 1, 1)
    assert_stationary_at(ns.minimize(distance_from_ones, np.zeros(3), constraints=plane), 5 / 3)
    result = ns.minimize(distance_from_ones, np.zeros(3), bounds=[(1, 2)] * 3, constraints=plane)
    assert result.status == "infeasible"


def test_nonlinear_constraints():
    squares = ns.sum_squares(ns.Variable(2))
    inside = ns.minimize(distance_from_ones, [0.0, 0.1], constraints=[squares <= 1])
    outside = ns.minimize(distance_from_ones, [0.0, 0.1], constraints=[squares >= 8])
    assert_stationary_at(inside, 2 - np.sqrt(2))
    assert_stationary_at(outside, np.sqrt(7) - 1)


@pytest.mark.parametrize(
    "oracle",
    [
        lambda x: (x.sum(), np.ones(2)),
        lambda x: (-abs(x).sum(), -np.sign(x)),
        lambda x: (5 * abs(x[0] - x[1]) - x[0], 5 * np.sign(x[0] - x[1]) * np.r_[1, -1] - [1, 0]),
        lambda x: (-np.exp(x[0]), [-np.exp(x[0]), 0]),
    ],
    ids=["linear", "concave", "along a kink", "overflowing"],
)
def test_unbounded(oracle):
    assert ns.minimize(oracle, [0.0, 0.0]).status == "unbounded"


def test_a_far_minimum_is_not_taken_for_a_ray():
    assert_stationary_at(ns.minimize(lambda x: distance_from_ones(x - 1e9), [0.0, 0.0]), 0)


@pytest.mark.parametrize("n_starts", [1, 6])
def test_nan_only_shortens_a_step(n_starts):
    assert_stationary_at(ns.minimize(entropy, [3.0, 5.0], n_starts=n_starts), -2 / np.e)


@pytest.mark.parametrize(
    ("oracle", "cause"),
    [
        (lambda x: (x @ x, -2 * x), "subgradient does not match"),
        (lambda x: (x @ x, 0 * x), "subgradient does not match"),
        (lambda x: (x @ x, 2 * x - 1), "subgradient does not match"),
        (lambda x: (x.sum() if x.min() > 0 else np.inf, np.ones(2)), "not finite close by"),
        (lambda x: (1e170 * abs(x).sum(), 1e170 * np.sign(x)), "too large to square"),
    ],
    ids=["wrong sign", "always zero", "wrong term", "wall", "too steep"],
)
def test_a_faulty_oracle_ends_undecided_with_its_cause(oracle, cause):
    result = ns.minimize(oracle, [3.0, 1.0])
    assert result.status == "undecided"
    assert cause in result.message


def test_finite_differences_pass_for_a_gradient():
    def f(x):
        return abs(x[0] - 1) + (x[1] - 2) ** 2 + 1

    assert_stationary_at(ns.minimize(lambda x: (f(x), approx_fprime(x, f)), [3.0, 1.0]), 1)


@pytest.mark.parametrize(
    ("oracle", "options", "cause"),
    [
        (valley, {"x0": None}, "pass x0"),
        (valley, {"method": "dca"}, "DCA needs a split"),
        (lambda x: x @ x, {}, r"must return \(value, subgradient\)"),
        (lambda x: (1.0, np.ones(3)), {}, r"subgradient of shape \(3,\)"),
        (lambda x: (np.nan, x), {}, "NaN in its value"),
        (lambda x: (1.0, np.inf * x), {}, "infinity in its subgradient"),
    ],
)
def test_errors_name_their_cause(oracle, options, cause):
    with pytest.raises(ValueError, match=cause):
        ns.minimize(oracle, **{"x0": START, **options})


@pytest.mark.parametrize("limit", [1, 7, 150])
def test_limits_on_iterations_and_evaluations(limit):
    by_iterations = ns.minimize(valley, START, max_iter=limit)
    by_evaluations = ns.minimize(valley, START, max_nfev=limit)
    assert (by_iterations.status, by_iterations.nit) == ("max_iter", limit)
    assert (by_evaluations.status, by_evaluations.nfev) == ("max_iter", limit)


def test_time_limit():
    def slow(x):
        time.sleep(0.01)
        return valley(x)

    result = ns.minimize(slow, START, time_limit=0.05)
    assert result.status == "time_limit"
    assert result.nfev <= 6


def test_callback_sees_f_fall_and_stops_the_run():
    seen = []
    result = ns.minimize(valley, START, callback=lambda now: seen.append(now.fun) or now.nit == 9)
    assert (result.status, result.nit) == ("stopped", 9)
    assert seen == sorted(seen, reverse=True) == list(result.history.fun[1:])


def test_the_method_ignores_a_split_whose_parts_cancel():
    x = ns.Variable(2)
    shared = 1e6 * ns.sum_squares(x)
    function = ns.DCFunction(ns.sum(abs(x - 1)) + shared, shared)
    result = run_stage(NoSplit(), Context(ns.Problem(function, START), Monitor()))
    assert result.success and result.fun < 1e-10


def test_no_false_claims_on_random_problems():
    trials = [run(seed, "auto", bare=True, max_nfev=3000) for seed in range(0, len(KINDS), 7)]
    assert not [str(trial) for trial in trials if trial.outcome == "false"]
    assert sum(trial.outcome == "right" for trial in trials) >= 0.9 * len(trials)


def test_a_kink_too_heavy_to_follow_is_no_success():
    """The descent stalls exactly on it, where the oracle's subgradient hides its weight."""
    [problem] = stored("too-heavy-a-kink")
    assert run(problem, "auto", bare=True).outcome == "undecided"
