"""The differential tests' own references and judge."""

import dataclasses
import re
from fractions import Fraction
from types import SimpleNamespace

import cvxopt
import numpy as np
import pytest
from random_problems import (
    CURVED,
    KINDS,
    ROUTED,
    ROUTES,
    STRUCTURED,
    WIDE,
    conic_form,
    false_claims,
    false_curved_claims,
    false_structured_claims,
    generate,
    generate_curved,
    keep,
    problem_of,
    seeds,
    value,
)
from scipy.optimize import Bounds, linprog, minimize

import nsopt as ns


def cases(count, families=None, variants=("plain",)):
    return map(generate, seeds(count, 0, families, variants))


def by_highs(form):
    rows = (*form.rows("nonnegative"), *form.rows("zero"))
    return linprog(form.cost[: form.used], *rows, bounds=(None, None))


def by_cvxopt(form):
    (G, h), (cones, c), (A, b) = map(form.rows, ("nonnegative", "second-order", "zero"))
    dims = {
        "l": len(h),
        "q": [len(r) for cone, r in form.blocks if cone == "second-order"],
        "s": [],
    }
    P, q = np.diag(form.curvature[: form.used]), form.cost[: form.used]
    P, q, G, h, A, b = map(cvxopt.matrix, (P, q, np.vstack([G, cones]), np.r_[h, c], A, b))
    options = {"show_progress": False, "kktreg": 1e-12, "refinement": 2}
    return cvxopt.solvers.coneqp(P, q, G, h, dims, A, b, options=options, kktsolver="ldl")


def test_highs_agrees_on_linear_programs():
    statuses = set()
    for case in cases(40, ["lp"], ["plain", "degenerate", "infeasible", "unbounded"]):
        form = conic_form(case.twin)
        if any(cone == "second-order" for cone, _ in form.blocks):
            continue
        found = by_highs(form)
        statuses.add(found.status)
        minimum = {2: np.inf, 3: -np.inf}.get(found.status) or found.fun + form.cost[-1]
        assert minimum == pytest.approx(case.answer.minimum, abs=2e-8, rel=2e-8)
    assert statuses == {0, 2, 3}


def test_cvxopt_agrees_on_cone_programs():
    for case in cases(24, ["qp", "regression", "hinge", "constrained"]):
        x = np.ravel(by_cvxopt(conic_form(case.twin))["x"])[: case.twin.size]
        found = value(case.twin.objective, x)
        assert found == pytest.approx(case.answer.minimum, abs=1e-5, rel=1e-5)


def test_no_local_search_beats_the_reference():
    for case in cases(16, ["logistic", "dc", "concave", "outside"]):
        twin, conditions = case.twin, case.twin.conditions()

        def slacks(x, conditions=conditions):
            return np.array([1, *(-value(terms, x) for terms in conditions)])

        assert slacks(case.answer.x).min() > -2e-8
        assert value(twin.objective, case.answer.x) == pytest.approx(case.answer.minimum)
        for start in (case.answer.x, np.zeros(twin.size)):
            found = minimize(
                lambda x, twin=twin: value(twin.objective, x),
                start,
                bounds=Bounds(twin.low, twin.high),
                constraints={"type": "ineq", "fun": slacks},
                options={"maxiter": 30},
            )
            assert slacks(found.x).min() < -1e-9 or found.fun > case.answer.minimum - 1e-7


def test_changes_of_variables_are_exact():
    exact = np.vectorize(Fraction, otypes=[object])
    for case in cases(40, variants=["shifted", "timestamps", "mixed", "unbounded-disguised"]):
        M, shift = exact(case.M), exact(case.shift)
        posed, twin = (
            [*m.objective, *m.equalities, *(term for terms in m.inequalities for term in terms)]
            for m in (case.model, case.twin)
        )
        for term, original in zip(posed, twin, strict=True):
            assert (exact(term.A) == exact(original.A) @ M).all()
            assert (exact(term.b) == exact(original.A) @ shift + exact(original.b)).all()


def claiming(case, status, z, bound=-np.inf, error=0.0):
    x = case.from_twin(z)
    fun = value(case.model.objective, x) + error
    success = status in ("optimal", "stationary", "critical")
    result = SimpleNamespace(status=status, success=success, x=x, fun=fun, bound=bound * case.unit)
    return " ".join(false_claims(case, result))


def test_the_judge_accepts_the_truth():
    for case in map(generate, range(len(KINDS))):
        minimum, z = case.answer
        if z is None:
            status = "infeasible" if minimum > 0 else "unbounded"
            assert not claiming(case, status, np.zeros(case.twin.size))
        elif not any(term.exact_penalty for term in case.twin.objective):
            assert not claiming(case, "optimal", z, minimum)


def test_the_judge_finds_each_kind_of_false_claim():
    for case in cases(6, ["regression"], ["plain", "timestamps", "objective"]):
        minimum, z = case.answer
        aside = z + np.eye(len(z))[-1]
        assert "but the minimum is" in claiming(case, "critical", aside)
        assert "above the minimum" in claiming(case, "max_iter", z, minimum + 1e-3)
        assert "below fun" in claiming(case, "optimal", z)
        assert "but f(x) is" in claiming(case, "max_iter", z, error=1e-3 * case.unit)
        for status in ("infeasible", "unbounded"):
            assert "is solvable" in claiming(case, status, z)
        assert not claiming(case, "undecided", aside)
    for case in cases(4, ["constrained"], ["rows"]):
        assert "is broken" in claiming(case, "critical", case.answer.x + 100)
    for case in cases(4, ["lp"], ["infeasible", "unbounded"]):
        assert "but the problem is" in claiming(case, "critical", np.zeros(case.twin.size))


def test_the_judge_tells_critical_points_from_others():
    local = 0
    for case in cases(12, ["concave"]):
        twin = case.twin
        z = (twin.low + twin.high) / 2
        assert "from being critical" in claiming(case, "critical", z)
        for _ in range(2**twin.size):
            z = np.where(sum(term.slope(z) for term in twin.objective) > 0, twin.low, twin.high)
        assert not claiming(case, "critical", z)
        local += "but the minimum is" in claiming(case, "optimal", z)
    assert local


def test_the_judge_of_curved_problems_refutes_a_point_drawn_at_random():
    refuted = 0
    for case in map(generate_curved, range(CURVED, CURVED + 36)):
        z = case.inside
        x, fun = (z - case.shift) / case.scale, case.unit * case.value(z)
        result = SimpleNamespace(status="stationary", success=True, x=x, fun=fun, bound=-np.inf)
        refuted += "f falls by" in "".join(false_curved_claims(case, result))
    assert refuted >= 34


class Claim(dict):
    status, success, bound = "stationary", True, -np.inf


PLAIN_ROUTED = range(ROUTED + 29, ROUTED + 40)


@pytest.mark.parametrize("seed", PLAIN_ROUTED)
def test_each_family_takes_the_route_that_it_aims_at(seed):
    case, family, variant = problem_of(seed)
    route = {each.__name__: step for each, step in ROUTES.items()}[family]
    steps = re.findall(r"^\d+\. ([^:]+):", str(ns.explain(case.problem())), re.MULTILINE)
    assert variant == "plain" and steps[steps[0] == "project the start"] == route


@pytest.mark.parametrize("seed", [*range(STRUCTURED, STRUCTURED + 7), *PLAIN_ROUTED])
def test_the_judge_of_structured_problems_refutes_a_feasible_point_that_is_no_minimum(seed):
    case, other = problem_of(seed)[0], problem_of(seed)[0]
    other.data.append(case.planted + np.random.default_rng(0).normal(size=case.planted.shape) / 9)
    other.terms, other.start = ["sum((Z - D[-1]) ** 2)"], case.planted
    Z = ns.minimize(other.problem())[other.variable]
    case.variable, claim = "Z", Claim(Z=Z)
    claim.fun = case.value(Z)
    assert ", but f takes" in (text := false_structured_claims(case, claim)[0]) or "falls" in text


def test_a_stored_problem_is_the_drawn_one_to_the_last_bit(tmp_path):
    for seed in [*range(0, len(KINDS), 9), WIDE, *range(CURVED, CURVED + 12), STRUCTURED, ROUTED]:
        drawn = problem_of(seed)
        case, *labels = problem_of(keep(drawn, "group", tmp_path))
        fields, original = dataclasses.asdict(case), dataclasses.asdict(drawn[0])
        np.testing.assert_equal([fields, *labels], [{k: original[k] for k in fields}, *drawn[1:]])
    assert {file.suffix for file in tmp_path.iterdir()} == {".json", ".gz"}
