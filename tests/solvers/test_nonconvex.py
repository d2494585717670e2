import numpy as np
import pytest
from sklearn.datasets import load_iris

import nsopt as ns
from nsopt.problems import academic, clustering


def quartic_oracles():
    return ns.DCFunction(lambda x: (x**4, 4 * x**3), lambda x: (3 * x**2 + x, 6 * x + 1))


def test_quartic(method):
    x = ns.Variable()
    root = np.roots([4, 0, -6, -1]).max()
    for objective in (x**4 - 3 * x**2 - x, quartic_oracles()):
        result = ns.minimize(objective, [1.0], bounds=[(0, 2)], method=method)
        assert result.status == "stationary"
        assert result.x[0] == pytest.approx(root, abs=5e-5)


def test_mil_descends_to_a_point_that_its_own_witnesses_cannot_improve(method, mil_objective, bags):
    X, y, bag = bags
    objective, w, gamma = mil_objective(X, y, bag)
    result = ns.minimize(objective, method=method)
    assert result.success
    assert (np.diff(result.history.fun) <= 0).all()

    score = X @ result[w] - result[gamma]
    witnesses = 4 * np.flatnonzero(y) + score.reshape(30, 4).argmax(axis=1)[y == 1]
    losses = np.r_[1 + score[y[bag] == 0], 1 - score[witnesses]].clip(0)
    assert result.fun == pytest.approx(result[w] @ result[w] / 2 + losses.sum())
    kept = np.r_[np.flatnonzero(y[bag] == 0), witnesses]
    convex = mil_objective(X[kept], y[bag[kept]], np.arange(len(kept)))[0]
    assert ns.minimize(convex, result.x).fun == pytest.approx(result.fun, rel=1e-5)


@pytest.mark.parametrize(("name", "target"), [("musk1", 6.5), ("elephant", 27.2)])
def test_mil_on_real_data(data_dir, mil_objective, name, target):
    data = np.load(data_dir / "mil" / f"{name}.npz")
    X = data["X"].astype(float)
    X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    result = ns.minimize(mil_objective(X, data["y"], data["bag"])[0])
    shifted = ns.minimize(mil_objective(X + 1000, data["y"], data["bag"])[0])
    assert result.fun <= target
    np.testing.assert_allclose(shifted.x[:-1], result.x[:-1], atol=1e-4)


@pytest.mark.parametrize("name", ["bundle", "dca", "auto"])
def test_a_shared_kink_is_not_taken_for_a_minimum(name):
    """2x₊ − |x| is x, although both oracles may give the subgradient 0 at 0."""
    oracles = ns.DCFunction(
        lambda x: (2 * max(x[0], 0), 2.0 * (x > 0)), lambda x: (abs(x[0]), np.sign(x))
    )
    x = ns.Variable()
    for objective in (oracles, 2 * ns.pos(x) - abs(x)):
        result = ns.minimize(objective, [0.0], bounds=[(-1, 1)], method=name)
        assert (result.fun, result.status) == (pytest.approx(-1), "stationary")


def test_without_the_escape_step_the_status_is_critical():
    x = ns.Variable()
    result = ns.minimize(x**4 - x**2, [1.0], method=ns.ProximalBundle(escape=False))
    assert result.status == "critical"


def test_a_symmetric_start_is_left(method):
    x = ns.Variable(3)
    result = ns.minimize(ns.sum_squares(x) - ns.norm(x, 1), method=method)
    assert result.fun == pytest.approx(-0.75)


def test_boosting_saves_iterations():
    x = ns.Variable(2)
    objective = ns.DCFunction(ns.sum(x**4) + 10 * ns.sum_squares(x), 11 * ns.sum_squares(x))
    plain, boosted = (
        ns.minimize(objective, [0.1, 2], method=ns.DCA(majorant="classical", boosted=flag))
        for flag in (False, True)
    )
    assert (plain.fun, boosted.fun) == pytest.approx((-0.5, -0.5), abs=1e-5)
    assert boosted.nit < plain.nit / 2


@pytest.mark.parametrize("name", ["bundle", "auto"])
@pytest.mark.parametrize("f_scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("x_scale", [1e-6, 1, 1e6])
def test_scaling_does_not_move_the_solution(name, f_scale, x_scale):
    x = ns.Variable(2)
    u = x / x_scale
    smooth = ns.sum((u - 1) ** 4) + ns.sum_squares(u - 1) - ns.norm(u, 1) / 100 + 5
    sharp = ns.norm(u - 1, 1) * 3 - ns.norm(u, np.inf) + 5
    for objective, solution in ((smooth, 1.005), (sharp, 1)):
        for start in (0, 3):
            result = ns.minimize(f_scale * objective, np.full(2, start * x_scale), method=name)
            assert result.success
            np.testing.assert_allclose(result.x / x_scale, solution, atol=2e-3)


@pytest.mark.parametrize("number", academic.SIZES)
def test_academic_minima_are_reached_and_not_passed(number):
    for n in [n for n in academic.SIZES[number] if n <= 10]:
        problem = academic.instance(number, n)
        result = ns.minimize(problem, method="bundle", n_starts=4)
        lowest = 1.5 - n if number == 10 else problem.best
        assert lowest - 1e-7 <= result.fun <= problem.best + 1e-4 * max(1, abs(problem.best))


def test_academic_instances_are_72_valid_splits():
    assert sum(map(len, academic.SIZES.values())) == 72
    for number in academic.SIZES:
        problem = academic.instance(number)
        ns.check(problem.function, problem.start, n_samples=20)
    with pytest.raises(ValueError, match="no academic problem 17"):
        academic.instance(17)
    with pytest.raises(ValueError, match="has n = 2, not 3"):
        academic.instance(1, 3)


@pytest.mark.parametrize(("k", "best"), [(2, 152.348), (3, 78.8514), (4, 57.2285), (5, 46.4462)])
def test_k_means_on_iris(k, best):
    X = load_iris().data
    problem = clustering.problem(X, k)
    result = ns.minimize(problem, n_starts=32)
    centers = result[problem["centers"]]
    assert result.fun == pytest.approx(((X[:, None] - centers) ** 2).sum(axis=2).min(axis=1).sum())
    assert result.fun == pytest.approx(best, abs=1e-3)


def test_restarts_give_one_answer_for_any_number_of_workers(mil_objective, bags):
    objective = mil_objective(*bags)[0]
    single = ns.minimize(objective, random_state=1)
    serial, parallel = (
        ns.minimize(objective, n_starts=7, random_state=1, n_jobs=jobs) for jobs in (1, 2)
    )
    np.testing.assert_array_equal(serial.x, parallel.x)
    assert serial.fun <= single.fun
    assert serial.nit == single.nit + 6


def test_mil_does_not_collapse_where_bag_means_look_negative(mil_objective):
    """From 0, the first majorant is lowest at w = 0, where f is 2 for each positive bag."""
    X = np.random.default_rng(0).normal(size=(3000, 10))
    X[::20, :5] += 1.5
    objective = mil_objective(X, 1 - np.arange(300) % 2, np.arange(3000) // 10)[0]
    assert ns.minimize(objective).fun < 150


def test_the_rounding_of_two_oracles_far_out_is_no_descent():
    problem = academic.instance(9)
    oracles = ns.DCFunction(problem.function.f1, problem.function.f2)
    result = ns.minimize(oracles, problem.start, method="dca")
    assert result.success and result.fun >= 11 / 6 - 1e-9


def test_a_deep_recurrence_whose_majorants_are_too_steep():
    u, level, cost = ns.Variable(300), 0, 0
    for step in u:
        level = level + 0.3 * (ns.pos(1 - level) + step)
        cost = cost + (level - 2) ** 2
    result = ns.minimize(cost + ns.sum_squares(u))
    assert result.success and result.fun == pytest.approx(7.63304918)
