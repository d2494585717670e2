"""The study's count of evaluations, against counters inside the oracles and the methods."""

import json
import warnings

import numpy as np
import pytest
import scipy
import scipy.optimize

import nsopt as ns
from nsopt.problems import academic
from nsopt.study import SciPySolver, Study, compare
from nsopt.study._scipy import _METHODS

x = ns.Variable(3)


def counting(**options):
    """‖x − 1‖₁ + ‖x‖² − ‖x‖∞ from oracles, and the points at which f1 was asked."""
    asked = []

    def f1(z):
        asked.append(z)
        return np.abs(z - 1).sum() + z @ z, np.sign(z - 1) + 2 * z

    def f2(z):
        return np.abs(z).max(), np.sign(z) * (np.arange(3) == np.abs(z).argmax())

    return ns.Problem(ns.DCFunction(f1, f2), [3.0, -2, 5], name="p", **options), asked


class Boastful:
    """Powell's method, which reports what it likes, and swallows what it can."""

    def __init__(self, evaluations):
        self.evaluations = evaluations

    def solve(self, problem, monitor):
        def f(z):
            try:
                return problem.function(z)
            except Exception:
                return np.inf

        monitor.record(problem.start, f(problem.start), evaluations=self.evaluations)
        if not monitor.expired():
            found = scipy.optimize.minimize(f, problem.start, method="Powell", tol=1e-12)
            monitor.record(found.x, found.fun, evaluations=self.evaluations)
        return monitor.result("stopped")


def by_parts(problem, z):
    for k in range(1, 300):
        z = z - (problem.function.f1(z)[1] - problem.function.f2(z)[1]) / (2 * k)
    return z


OWN = ["bundle", "dca", "auto", ns.DCA(boosted=True)]
OTHERS = [Boastful(0), Boastful(10**6), by_parts, SciPySolver("Powell")]


@pytest.mark.parametrize("limit", [7, 100, None])
@pytest.mark.parametrize("method", OWN + OTHERS, ids=range(8))
def test_a_counter_in_the_oracle_agrees(method, limit):
    problem, asked = counting()
    [run] = compare(problem, method, max_nfev=limit).runs
    assert (run.result.nfev, run.access) == (len(asked), "oracle")
    assert run.result.fun == pytest.approx(problem.function(run.result.x))
    if limit == 7 or (limit and method in OTHERS):
        assert (run.result.nfev, run.result.status) == (limit, "max_iter")


@pytest.mark.parametrize("method", ["bundle", SciPySolver("Powell"), Boastful(0)], ids=range(3))
def test_it_agrees_under_a_nonlinear_constraint(method):
    problem, asked = counting(constraints=[ns.norm(x - 3) <= 1])
    [run] = compare(problem, method, max_nfev=30).runs
    assert run.result.nfev == len(asked) <= 31


@pytest.mark.parametrize("name", _METHODS)
def test_every_scipy_method_is_counted_and_finds_a_smooth_minimum(name):
    asked = []

    def oracle(z):
        asked.append(z)
        return (z - 1) @ (z - 1), 2 * (z - 1)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        [run] = compare(ns.Problem(oracle, [3.0, -2]), SciPySolver(name.upper()), tol=1e-4).runs
    assert run.method == name and run.result.nfev == len(asked)
    assert run.result.fun < 1e-5 and run.result.status == "undecided"


def test_powell_takes_scipys_own_steps_and_its_cost_is_read_by_evaluation():
    problem, values = academic.instance(1), []

    def f(z):
        values.append(problem.function(z))
        return values[-1]

    alone = scipy.optimize.minimize(f, problem.start, method="Powell", tol=1e-12)
    study = compare(problem, [SciPySolver("Powell"), Boastful(0)], tol=1e-12)
    assert [row["nfev"] for row in study.table] == [alone.nfev, alone.nfev + 1]
    assert study.table[0]["fun"] == alone.fun
    first = 1 + np.argmax(np.array(values) - 2 <= 3 * 0.9)
    assert [cost[0] for cost in study.costs(accuracy=0.9).values()] == [first, first + 1]
    capped = ns.minimize(problem, method=SciPySolver("Powell"), tol=1e-12, max_nfev=30)
    assert (capped.nfev, capped.fun) == (30, min(values[:30]))


@pytest.mark.parametrize("name", ["Nelder-Mead", "Powell", "BFGS", "TNC", "SLSQP", "trust-constr"])
def test_a_history_holds_scipys_own_iterates_and_none_of_its_trial_points(name):
    def oracle(z):
        return scipy.optimize.rosen(z), scipy.optimize.rosen_der(z)

    steps, has_slope = [], _METHODS[name].derivatives > 0
    scipy.optimize.minimize(
        oracle if has_slope else scipy.optimize.rosen,
        [-1.2, 1],
        jac=has_slope or None,
        method=name,
        tol=1e-8,
        callback=lambda z, *_: steps.append(z.copy()),
    )
    problem = ns.Problem(oracle, [-1.2, 1])
    [run] = compare(problem, SciPySolver(name), max_iter=8, detailed=True).runs
    np.testing.assert_array_equal(run.result.history.x[1:], steps[:8])
    assert run.result.history.fun[1:].tolist() == [oracle(z)[0] for z in steps[:8]]


def test_cobyla_takes_equalities_and_stops_at_a_limit_in_silence(capfd):
    """Both failed before SciPy 1.16, where it is written in Fortran."""
    problem = ns.Problem(ns.sum_squares(x - 2), bounds=[(0, 1)] * 3, constraints=x[0] + x[1] == 1)
    assert compare(problem, SciPySolver("COBYLA")).table[0]["fun"] == pytest.approx(5.5)
    assert compare(problem, SciPySolver("COBYLA"), max_nfev=9).table[0]["nfev"] == 9
    assert compare(problem, SciPySolver("COBYLA"), max_iter=3).table[0]["nit"] == 3
    assert capfd.readouterr() == ("", "")


def test_the_table_says_who_saw_structure():
    methods = {
        "bundle": "bundle",
        "dca": "dca",
        "wrapper": lambda problem, x0: ns.minimize(problem, x0, method="dca"),
        "reader": lambda problem, x0: ns.minimize(problem.objective, x0),
        "powell": SciPySolver("Powell"),
    }
    f = ns.norm(x - 1, 1) + ns.sum_squares(x)
    study = compare(f, methods)
    assert [row["access"] for row in study.table] == ["compiled", *["structure"] * 3, "oracle"]
    assert str(study).endswith("dca, wrapper, reader") and "structure" in str(study)
    blind = compare(f, methods, oracle_only=True)
    assert {row["access"] for row in blind.table} == {"oracle"}
    assert [row["fun"] for row in blind.table] == pytest.approx([2.25] * 5)


@pytest.mark.parametrize("limit", [3, 20, 45])
def test_the_compiled_bundle_method_keeps_to_the_limit(limit):
    study = compare(academic.instances(max_size=3), "bundle", max_nfev=limit)
    assert max(row["nfev"] for row in study.table) <= limit


@pytest.mark.parametrize("kind", ["split", "convex", "bare"])
@pytest.mark.parametrize("number", [2, 6])
def test_the_bundle_methods_own_count_is_exact_at_every_limit(number, kind):
    problem, asked = academic.instance(number), []

    def f1(z):
        asked.append(z)
        at = problem.function.evaluate(z)
        return (at.f, at.g1 - at.g2) if kind == "bare" else (at.f1, at.g1)

    subtracted = problem.function.f2 if kind == "split" else None
    f = f1 if kind == "bare" else ns.DCFunction(f1, subtracted)
    whole = ns.minimize(f, problem.start, method="bundle")
    assert whole.success and whole.nfev == len(asked)
    for limit in range(max(whole.nfev - 60, 1), whole.nfev):
        asked.clear()
        result = ns.minimize(f, problem.start, method="bundle", max_nfev=limit)
        assert result.nfev == len(asked) <= limit
        assert result.status in ("max_iter", "stationary")


def test_a_rival_keeps_to_constraints_or_says_that_it_cannot():
    problem = ns.Problem(ns.sum_squares(x - 2), bounds=[(0, 1)] * 3, constraints=x[0] + x[1] == 1)
    methods = [SciPySolver("SLSQP"), SciPySolver("Powell"), lambda problem, x0: x0 + 2]
    slsqp, powell, outside = compare(problem, methods).table
    assert slsqp["fun"] == pytest.approx(5.5) and "takes no linear" in powell["message"]
    assert outside["violation"] > 1 and outside["gap"] is None


def test_mistakes_are_named():
    with pytest.raises(ValueError, match="unknown SciPy method 'Powel'"):
        SciPySolver("Powel")
    with pytest.raises(ValueError, match=r"give SciPySolver\('Powell'\)"):
        compare(ns.norm(x), ["bundle", "Powell"])
    [run] = compare(ns.norm(x), lambda problem, x0: (x0, 0.0)).runs
    assert "must return a finite x of length 3" in run.error


def test_a_study_judges_each_point_and_stores_what_repeats_it(tmp_path):
    problem = ns.Problem(ns.sum_squares(x) - ns.norm(x, 1), name="p")
    methods = {"stay": lambda problem, x0: x0, "dca": ns.DCA(boosted=True)}
    study = compare(problem, methods, n_starts=2, stationarity=True, random_state=5)
    assert [row["directional"] for row in study.table] == [False, True, False, True]
    assert [row["clarke"] for row in study.table] == [True, True, False, True]
    study.to_json(tmp_path / "s.json")
    stored = json.loads((tmp_path / "s.json").read_text())["provenance"]
    assert stored["versions"]["scipy"] == scipy.__version__
    assert stored["methods"]["dca"]["options"]["boosted"] is True
    back = Study.from_json(tmp_path / "s.json")
    assert back.table == study.table and back.runs[0].seed == 5 and "directional" in str(back)
    assert back.runs[0].stationarity.direction.shape == (3,)
