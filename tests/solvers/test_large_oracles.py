"""The limited-memory bundle method, the cost of the checks, and objectives of extreme size."""

import warnings

import numpy as np
import pytest
from classical_problems import scalable
from large_problems import factorisation

import nsopt as ns
from nsopt.solvers.methods.quasi_newton._compact import _MEMORY, CompactMetric
from nsopt.solvers.methods.quasi_newton._limited_bundle import _shares

N = 300
NAME = "limited-memory bundle"
PROBLEMS = {problem.name.split(",")[0]: problem[1:4] for problem in scalable(N)}


def distance_from_ones(x):
    return abs(x - 1).sum(), np.sign(x - 1)


def test_the_compact_metric_is_bfgs_on_the_latest_pairs():
    rng, n = np.random.default_rng(0), 40
    steps = rng.normal(size=(2 * _MEMORY + 3, n))
    changes, metric = steps * rng.uniform(1, 9, n), CompactMetric(n, 1.0)
    for step, change in zip(steps, changes, strict=True):
        metric.learn(step, change)
    dense = np.eye(n) * np.linalg.norm(steps[-1]) / np.linalg.norm(changes[-1])
    for s, u in zip(steps[-_MEMORY:], changes[-_MEMORY:], strict=True):
        left = np.eye(n) - np.outer(s, u) / (s @ u)
        dense = left @ dense @ left.T + np.outer(s, s) / (s @ u)
    assert np.allclose([metric.times(axis) for axis in np.eye(n)], dense)


def test_a_null_step_meets_the_secant_equation_and_keeps_the_metric_definite():
    metric, slope, change = CompactMetric(2, 1.0), np.array([1.0, 0.5]), np.array([-4.0, 1.0])
    assert metric.shrink(-slope, change, change, slope) is not None
    assert np.allclose(metric.times(change), -slope)
    assert np.linalg.eigvalsh([metric.times(axis) for axis in np.eye(2)]).min() > 0


def test_the_aggregate_is_no_worse_than_any_on_a_grid():
    rng = np.random.default_rng(0)
    grid = np.array([(i, j, 40 - i - j) for i in range(41) for j in range(41 - i)]) / 40
    for _ in range(100):
        slopes, errors = rng.normal(size=(3, rng.integers(1, 4))), rng.random(3) ** 4
        shares = _shares(slopes @ slopes.T, errors)
        assert shares.min() >= 0 and shares.sum() == pytest.approx(1)
        best = (((grid @ slopes) ** 2).sum(axis=1) + 2 * grid @ errors).min()
        assert ((shares @ slopes) ** 2).sum() + 2 * shares @ errors <= best + 1e-12


@pytest.mark.parametrize(
    ("name", "most"), [("active faces", 300), ("Brown 2", 2000), ("maxq", 15_000)]
)
def test_a_large_bare_oracle_reaches_its_minimum(name, most):
    oracle, start, least = PROBLEMS[name]
    result = ns.minimize(oracle, start, max_nfev=most, time_limit=60)
    assert result.status == "stationary" and NAME in result.subsolver
    assert result.fun == pytest.approx(least, abs=1e-6)


def test_a_convex_oracle_gets_the_steps_only_if_the_full_bundle_is_slow(monkeypatch):
    monkeypatch.setattr("nsopt.solvers._plan._LARGE_SPLIT", N)
    slow, quick = (
        ns.minimize(ns.DCFunction(oracle), start, max_nfev=15_000, time_limit=60)
        for oracle, start, _ in (PROBLEMS["maxq"], PROBLEMS["mxhilb"])
    )
    assert slow.success and slow.fun < 1e-6 and NAME in slow.subsolver
    assert quick.success and NAME not in quick.subsolver


def test_the_steps_keep_to_bounds_and_limits():
    def oracle(x):
        assert x.min() >= 2
        return distance_from_ones(x)

    result = ns.minimize(oracle, np.linspace(3, 9, N), bounds=[(2, None)] * N, time_limit=60)
    assert result.success and result.fun == pytest.approx(N)
    result = ns.minimize(*PROBLEMS["maxq"][:2], max_iter=25, time_limit=60)
    assert (result.status, result.nit) == ("max_iter", 25)


def test_a_large_oracle_with_no_minimum_is_no_success():
    assert not ns.minimize(lambda x: (x.sum(), np.ones(N)), np.ones(N), time_limit=60).success


def test_the_checks_of_a_smooth_minimum_are_brief():
    problem = factorisation(1000)
    result = ns.minimize(problem.objective, problem.start, time_limit=60)
    assert result.status == "stationary" and result.nfev < 420


@pytest.mark.parametrize("wrap", [lambda oracle: oracle, ns.DCFunction])
def test_a_slope_whose_square_underflows_is_followed(wrap):
    def faint(x):
        value, slope = distance_from_ones(x)
        return 1e-170 * (1 + value), 1e-170 * slope

    result = ns.minimize(wrap(faint), [2.0, 3.5, 5.0], time_limit=60)
    assert result.success and np.allclose(result.x, 1, atol=1e-6)


def test_an_objective_that_overflows_within_its_bounds_warns_of_nothing():
    x = ns.Variable()
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert not ns.minimize(-ns.exp(x), constraints=[x <= 900], time_limit=60).success
