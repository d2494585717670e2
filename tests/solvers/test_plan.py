"""Only the plan routes, only the verifier names a success, and each stage runs alone."""

import ast
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import nsopt as ns
from nsopt.solvers import Context, Monitor, reductions, run_stage
from nsopt.solvers._methods import AUTO
from nsopt.solvers._plan import descend, whole_run
from nsopt.solvers.certificates import Evidence, Gap
from nsopt.solvers.core import Heading, LowerBound, Model, Result, Settled, Stuck
from nsopt.solvers.methods.bundle import BundleSteps, NoSplit
from nsopt.solvers.methods.dca import DCASteps
from nsopt.solvers.methods.quasi_newton import LimitedBundle
from nsopt.solvers.subsolvers import Bundle, Composite, Conic, Piecewise, WithMultipliers
from nsopt.solvers.verify import as_written, verify

FOLDER = Path(__file__).parents[2] / "solvers"
TREES = {
    path.relative_to(FOLDER).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for path in FOLDER.rglob("*.py")
}
SUCCESSES = {"optimal", "stationary", "critical"}

rng = np.random.default_rng(0)
A, b, x = rng.normal(size=(30, 20)), rng.normal(size=30), ns.Variable(20)
PROBLEMS = {
    "hinges": ns.Problem(ns.sum_squares(x) + ns.sum(ns.pos(A @ x + b))),
    "mcp": ns.Problem(ns.sum_squares(A @ x - b) + ns.sum(ns.mcp(x, 1, 3))),
    "norms": ns.Problem(ns.norm(A @ x - b) - ns.norm(x) / 2),
    "boolean": ns.Problem(ns.sum_squares(A @ x - b), constraints=[x**2 == 1]),
    "roots": ns.Problem(ns.sum_squares(A @ x - b) + ns.sum(ns.sqrt(abs(x)))),
}


def files_with(is_wanted):
    return {name for name, tree in TREES.items() if any(map(is_wanted, ast.walk(tree)))}


def test_only_the_verifier_names_a_success():
    found = files_with(lambda node: isinstance(node, ast.Constant) and node.value in SUCCESSES)
    found.remove("qp/_interior_point.py")  # It reads the status of cvxopt.
    assert {name for name in found if not name.startswith("verify/")} == {"core/_result.py"}


def test_only_the_plan_makes_a_stage_or_chooses_a_subsolver():
    def defines(node, method):
        members = node.body if isinstance(node, ast.ClassDef) else []
        arguments = [
            [a.arg for a in m.args.args] for m in members if getattr(m, "name", 0) == method
        ]
        return arguments == [["self", "context"]]

    nodes = [node for tree in TREES.values() for node in ast.walk(tree)]
    kinds = {node.name for node in nodes if defines(node, "run") or defines(node, "open")}
    kinds -= {"Given"}  # It only marks a method as the user's own.
    assert {"DCASteps", "BundleSteps", "Restarts", "ConePrograms", "Conic"} <= kinds

    def makes_one(node):
        called = node.func if isinstance(node, ast.Call) else None
        return getattr(called, "id", getattr(called, "attr", None)) in kinds

    # The register lists the subsolvers, and the advice asks them what they accept.
    found = files_with(makes_one) - {"methods/bundle/_state.py"}  # Its Bundle holds cuts.
    assert found == {"_plan.py", "subsolvers/_register.py", "_advice.py"}


def test_no_solver_reads_a_private_attribute_of_a_problem_or_a_monitor():
    def is_private(node):
        owner = getattr(node, "value", None)
        name = getattr(owner, "id", getattr(owner, "attr", ""))
        is_ours = isinstance(node, ast.Attribute) and name.lstrip("_") in ("problem", "monitor")
        return is_ours and node.attr.startswith("_")

    assert files_with(is_private) == set()


def plan(problem, method, **options):
    return [*whole_run(method, 1, None, Context(problem, Monitor(**options)))]


@pytest.mark.parametrize("problem", PROBLEMS.values(), ids=PROBLEMS)
def test_options_that_do_not_concern_the_plan_leave_it_alone(problem):
    for options in ({"proximal": 1e-12}, {"proximal": 1.0}, {"boosted": True}):
        assert plan(problem, ns.DCA(**options)) == plan(problem, "dca")
    for options in ({"max_cuts": 10}, {"escape": False}, {"qp": "cvxopt"}):
        assert plan(problem, ns.ProximalBundle(**options)) == plan(problem, "bundle")
    limits = {"tol": 1e-3, "max_iter": 5, "time_limit": 9, "detailed": True, "random_state": 1}
    assert plan(problem, "auto", **limits) == plan(problem, "auto")


def test_a_tiny_proximal_term_changes_no_answer_and_a_large_one_shortens_the_steps():
    methods = ns.DCA(), ns.DCA(proximal=1e-12), ns.DCA(proximal=10), ns.DCA(boosted=True)
    plain, tiny, large, boosted = (ns.minimize(PROBLEMS["boolean"], method=m) for m in methods)
    assert tiny.fun == pytest.approx(plain.fun, rel=1e-6)
    assert plain.success and large.success and boosted.success
    assert large.history.fun[1] > plain.history.fun[1]


SOFT = ns.sum_squares(x - b[:20]) + ns.norm(x, 1)
SOFT_MINIMUM = np.where(abs(b[:20]) > 0.5, abs(b[:20]) - 0.25, b[:20] ** 2).sum()
FIT = ns.sum_squares(A @ x - b)
FIT_MINIMUM = np.linalg.lstsq(A, b)[1][0]
auto = partial(descend, AUTO)


@pytest.mark.parametrize(
    ("stage", "f", "minimum"),
    [
        (BundleSteps(), SOFT, SOFT_MINIMUM),
        (NoSplit(), SOFT, SOFT_MINIMUM),
        (DCASteps((Piecewise(),)), SOFT, SOFT_MINIMUM),
        (DCASteps((WithMultipliers(),)), SOFT, SOFT_MINIMUM),
        (DCASteps((Conic(),)), SOFT, SOFT_MINIMUM),
        (DCASteps((Bundle(),), proximal=0.1), SOFT, SOFT_MINIMUM),
        (DCASteps((Composite(),)), FIT, FIT_MINIMUM),
        (reductions.OneStep(auto), FIT, FIT_MINIMUM),
        (reductions.Chords(auto), ns.sum_squares(x - 0.1) + ns.sum(ns.sqrt(abs(x))), 0.2),
    ],
)
def test_a_stage_that_descends_reaches_the_minimum_alone(stage, f, minimum):
    result = run_stage(stage, Context(ns.Problem(f), Monitor()))
    assert result.success and result.fun == pytest.approx(minimum, rel=1e-6)


def test_the_penalised_descents_alone():
    problem = ns.Problem(b[:20] @ x, constraints=[ns.norm(x) <= 1])
    result = run_stage(reductions.PenalisedDescents(auto, auto), Context(problem, Monitor()))
    assert result.success and result.fun == pytest.approx(-np.linalg.norm(b[:20]), rel=1e-6)


def test_the_cone_programs_alone():
    context = Context(PROBLEMS["boolean"], Monitor())
    endings = list(next(whole_run("auto", 1, None, context)).stage.run(context))
    assert not any(isinstance(ending, Result) for ending in endings)
    np.testing.assert_allclose(abs(context.monitor.x), 1, atol=1e-6)


def test_the_stages_that_hand_over_report_nothing():
    context = Context(ns.Problem(FIT), Monitor())
    assert list(LimitedBundle(500).run(context)) == []
    assert context.monitor.fun == pytest.approx(FIT_MINIMUM, rel=1e-4)

    context = Context(ns.Problem(-ns.sum(ns.log(x - 1)), constraints=[ns.sum(x) >= 9]), Monitor())
    assert list(reductions.FeasibleStart().run(context)) == []
    assert list(reductions.InsideDomains(auto).run(context)) == []
    assert context.monitor.nit < 0 and (context.problem.start > 1).all()


def at(f, point):
    context = Context(ns.Problem(f, point), Monitor())
    context.monitor.record(context.start, context.problem.function(context.start))
    return context


def settled(context, evidence):
    return verify(context, Settled(context.start, context.monitor.fun, evidence, Model.CUTS))


def test_the_verifier_claims_only_what_the_evidence_shows():
    t = ns.Variable()
    bowl, hill = (t - 1) ** 2 + t, t**4 - t**2
    assert settled(at(bowl, 0.5), Evidence(Gap(0.0))).status == "optimal"
    assert settled(at(bowl, 0.5), Evidence(converged=True)).status == "stationary"
    assert settled(at(bowl, 0.5), Evidence()).status == "undecided"
    assert settled(at(hill, 0.5**0.5), Evidence(converged=True)).status == "stationary"
    lower = settled(context := at(hill, 0.0), Evidence(converged=True))
    assert context.problem.function(lower) < 0
    assert verify(at(bowl, 0.5), LowerBound(0.7)) is None
    assert verify(at(bowl, 0.5), Stuck("why")).message == "why"
    assert verify(at(bowl, 0.5), Heading(np.ones(1), np.ones(1))) is None
    assert verify(at(-abs(t), 1.0), Heading(np.ones(1), np.ones(1))).status == "unbounded"


v = ns.Variable(1000)


@pytest.mark.parametrize("f", [ns.sum_squares(v[1:] * v[:-1] - v[1:]), ns.sum_squares(v**2 - 1)])
def test_a_run_ends_at_the_floor_of_a_nonnegative_objective(f):
    result = ns.minimize(f, np.linspace(1, 2, 1000), max_nfev=5000)
    assert (result.status, result.bound) == ("optimal", 0) and result.fun < 1e-10


def test_a_local_minimum_of_0_above_a_lower_floor_is_not_optimal():
    t = ns.Variable()
    result = ns.minimize(ns.minimum(t**2, (t - 900) ** 2 - 1), 1.0)
    assert result.status == "stationary" and result.fun == pytest.approx(0)


def test_explain_lists_the_stages_with_their_reasons():
    text = ns.explain(PROBLEMS["roots"], bounds=(-1, 1), constraints=[ns.norm(x) <= 2], n_starts=4)
    names = "1. project the start", "exact penalty", "   1. chords", "restarts, unless the status"
    places = [text.index(name) for name in names]
    assert places == sorted(places)
    assert "DCA with piecewise" in ns.explain(PROBLEMS["hinges"])
    assert "fast path" not in ns.explain(PROBLEMS["mcp"])
    assert "No point satisfies" in ns.explain(FIT, constraints=[x >= 1, x <= 0])
    with pytest.raises(TypeError, match="tolerance"):
        ns.explain(FIT, tolerance=1)


@pytest.mark.parametrize(
    ("slow", "term", "spelling", "fast"),
    [
        (
            ns.norm(x) + ns.sum(ns.pos(A @ x + b)),
            "norm(",
            "sum_squares(a)",
            ns.sum_squares(x) + ns.sum(ns.pos(A @ x + b)),
        ),
        (
            FIT + ns.norm(ns.diff(x), 1),
            "diff(",
            "cumsum",
            ns.sum_squares(A @ ns.cumsum(x) - b) + ns.norm(x[1:], 1),
        ),
    ],
)
def test_explain_names_a_slow_term_and_a_spelling_that_is_fast(slow, term, spelling, fast):
    note = " ".join(ns.explain(slow).split("\n\n")[1].split())
    assert term in note.split(" loses ")[0] and spelling in note
    assert ns.minimize(fast).subsolver in ("piecewise", "composite")
    assert "fast path" not in ns.explain(fast)


@pytest.mark.parametrize("method", [ns.DCA(), ns.ProximalBundle()])
def test_a_built_in_solver_can_be_called_from_a_users_own(method):
    class GuessFirst:
        def solve(self, problem, monitor):
            monitor.record(np.ones(1), problem.function(np.ones(1)))
            return method.solve(problem, monitor)

    t = ns.Variable()
    result = ns.minimize(t**4 - 3 * t**2 - t, [-1.0], method=GuessFirst())
    assert result.success and result.x == pytest.approx([1.3008], abs=1e-3)
    direct = method.solve(ns.Problem(ns.sum_squares(x), constraints=[x >= 1]), Monitor())
    assert direct.fun == pytest.approx(20) and direct.violation == 0


@pytest.mark.parametrize(("far", "status"), [(1.0, "stationary"), (1e12, "undecided")])
def test_a_success_is_withdrawn_where_rounding_blurs_the_edge_of_a_domain(far, status):
    x = ns.Variable(2)
    problem = ns.Problem(ns.entr(x[0] - x[1]), [far, far])
    (monitor := ns.Monitor()).record(problem.start, 0.0)
    assert as_written(problem, monitor.result("stationary")).status == status
