"""Forward–backward steps, against cone programs, scikit-learn and formulas in NumPy."""

import numpy as np
import pytest
from scipy import optimize, special
from sklearn.linear_model import LogisticRegression

import nsopt as ns
from nsopt.solvers import Context, Monitor, run_stage
from nsopt.solvers.core import FixedPoint
from nsopt.solvers.methods.forward_backward import ForwardBackward, splitting_of
from nsopt.solvers.verify import verify

rng = np.random.default_rng(0)
X = rng.normal(size=(200, 15))
y = np.argmax(X @ rng.normal(size=(15, 4)) / 2 + rng.gumbel(size=(200, 4)), axis=1)
M = rng.normal(size=(30, 3)) * [9, 3, 1] @ rng.normal(size=(3, 25)) + rng.normal(size=(30, 25)) / 9
LEFT, VALUES, RIGHT = np.linalg.svd(M)
W, U, V = ns.Variable((15, 4)), ns.Variable((30, 3)), ns.Variable((3, 25))
FACTORS = ns.sum_squares(U @ V - M)


def softmax(X):
    scores = X @ W
    return ns.sum(ns.log_sum_exp(scores, axis=1) - scores[np.arange(len(y)), y])


def softmax_minimum(C):
    model = LogisticRegression(C=C, fit_intercept=False, tol=1e-12, max_iter=1000).fit(X, y)
    scores = X @ model.coef_.T
    loss = special.logsumexp(scores, axis=1).sum() - scores[np.arange(len(y)), y].sum()
    return loss + np.sum(model.coef_**2) / (2 * C)


def alone(problem, **options):
    stage = ForwardBackward(splitting_of(problem), 3000)
    return run_stage(stage, Context(problem, Monitor(**options)))


Z, P = ns.Variable((4, 4)), ns.Variable((4, 4), nonneg=True)
z, weights = Z.reshape(-1), rng.uniform(0.5, 2, 16)
TERMS = {
    "l1": (Z, weights @ abs(2 * z - 1), []),
    "two hinges": (Z, ns.sum(ns.pos(z) + 3 * ns.pos(-z)), [z <= 0.2]),
    "groups in a loop": (Z, sum(9 * ns.norm(-2 * Z[i] + 1) for i in range(3)), []),
    "sparse groups": (P, ns.norm(P, 1) + 9 * ns.sum(ns.norm(P, axis=0)), []),
    "maxima": (Z, 9 * ns.sum(ns.max(Z, axis=1)), []),
    "largest magnitudes": (Z, 9 * ns.sum_largest(abs(z), 3), []),
    "vanishing magnitudes": (Z, 50 * ns.sum(ns.norm(Z, np.inf, axis=0)), []),
    "nuclear": (Z, 9 * ns.norm(Z, "nuc"), []),
    "ky fan": (Z, 9 * ns.ky_fan(Z.T, 2), []),
    "eigenvalue": (Z, 9 * ns.lambda_max(Z), []),
    "fused": (Z, 3 * weights[1:] @ abs(ns.diff(z)) + ns.norm(z, 1), [z >= -0.1]),
    "chains": (Z, 3 * ns.sum(abs(Z[1:] - Z[:-1])), []),
    "balls": (Z, ns.norm(z, 1), [2 * ns.norm(Z, axis=1) <= [0.1, 0.5, 1, 9]]),
    "shifted ball": (Z, 0, [ns.norm(3 * z - 1) <= 1]),
    "simplices": (P, 0, [ns.sum(P, axis=0) == [1, 2, 3, 4]]),
}


@pytest.mark.parametrize("spread", [0, 1])
@pytest.mark.parametrize(("variable", "term", "constraints"), TERMS.values(), ids=TERMS)
def test_each_prox_gives_the_minimum_of_a_cone_program(variable, term, constraints, spread):
    own = np.random.default_rng(spread)
    A = own.normal(size=(30, 16)) * 10 ** own.uniform(-spread, spread, 16)
    f = ns.sum_squares(A @ variable.reshape(-1) - 3 * own.normal(size=30)) + term
    problem = ns.Problem(f, np.full(16, 0.0), constraints=constraints)
    problem = problem.with_start(problem.project(problem.start))
    result, peer = alone(problem), ns.minimize(problem, method=ns.DCA(subsolver="conic"))
    assert not splitting_of(problem).has_kinks
    assert result.success and result.fun == pytest.approx(peer.fun, rel=1e-6)
    assert result.fun == pytest.approx(problem.function(result.x), rel=1e-12)
    assert problem.violation(result.x) < 1e-12

    for early in (alone(problem, tol=tol) for tol in (1e-1, 1e-3)):
        assert early.bound <= result.fun + 1e-9 * abs(result.fun)


@pytest.mark.parametrize(
    ("term", "constraints"),
    [
        (ns.sum(ns.pos(X[:, :4] @ Z)), []),
        (ns.norm(z, 1) + ns.norm(z - 1, 1), []),
        (ns.norm(z, 1) + ns.norm(Z, "nuc"), []),
        (ns.norm(z[:9]) + ns.norm(z[8:]), []),
        (ns.norm(weights * z), []),
        (ns.norm(z), [z <= 1]),
        (ns.norm(z, 3), []),
        (weights @ abs(z) + ns.norm(ns.diff(z), 1), []),
        (ns.sum(abs(Z[1:] - Z[:-1])) + ns.sum(abs(Z[:, 1:] - Z[:, :-1])), []),
        (ns.sum((abs(z) + 1) ** 2), []),
        (0, [ns.sum(z) == 1]),
        (0, [ns.sum(z) == 1, z >= 0, z <= 0.5]),
        (0, [ns.sum(z) <= 1, z >= 0]),
        (0, [ns.norm(z) >= 1]),
        (0, [ns.norm(z[1:]) <= z[0]]),
    ],
)
def test_what_has_no_prox_is_not_taken_for_one(term, constraints):
    splitting = splitting_of(ns.Problem(ns.sum_squares(z - 1) + term, constraints=constraints))
    assert splitting is None or splitting.has_kinks


def test_a_softmax_is_proved_optimal():
    result, minimum = ns.minimize(softmax(X) + ns.sum_squares(W) / 2), softmax_minimum(1.0)
    assert (result.subsolver, result.status) == ("forward-backward", "optimal")
    assert result.bound <= minimum and result.fun == pytest.approx(minimum, rel=1e-8)
    assert result.nfev < 60 and (np.diff(result.history.fun) <= 0).all()


def twins(distance):
    return np.c_[X[:, :1], X[:, :1] + distance * X[:, 1:2], X[:, 2:]]


@pytest.mark.parametrize(
    "f",
    [
        softmax(X * 10 ** rng.uniform(-8, 8, 15)),
        softmax(twins(1e-3)),
        softmax(twins(1e-5)),
        softmax(X) + 1e10 * ns.sum_squares(ns.sum(W, axis=1)),
    ],
    ids=["units", "valley", "flat valley", "heavy term"],
)
def test_bad_scaling_hides_no_fall(f):
    result = ns.minimize(f, tol=1e-4)
    assert result.success and result.fun == pytest.approx(softmax_minimum(1e12), rel=1e-4)


SADDLE = {U: LEFT[:, [0, 1, 3]] * VALUES[[0, 1, 3]], V: RIGHT[[0, 1, 3]]}


@pytest.mark.parametrize(
    ("f", "start"),
    [
        (FACTORS, None),
        (FACTORS, {U: 1, V: 1}),
        (FACTORS, SADDLE),
        (FACTORS, {U: 1e5 * M[:, :3], V: 1e-5 * M[:3]}),
        (ns.sum_squares(U @ V - 1e6 * M) / 1e12, None),
        (ns.sum_squares(U @ ns.Variable((3, 3)) @ V - M), None),
    ],
    ids=["zeros", "ones", "saddle", "unbalanced", "large", "three factors"],
)
def test_factors_reach_the_truncated_decomposition(f, start):
    result = ns.minimize(f, start, tol=1e-4)
    assert (result.subsolver, result.status) == ("forward-backward", "stationary")
    assert result.fun == pytest.approx(np.sum(VALUES[3:] ** 2), rel=1e-4)


def test_a_flat_valley_is_no_end_for_a_function_that_is_not_convex():
    B, Y = ns.Variable((4, 25)), X[:, :4] @ M[:4] + rng.normal(size=(200, 25))
    explained = np.linalg.svd(np.linalg.qr(X)[0].T @ Y)[1][:4]
    result = ns.minimize(ns.sum_squares(twins(1e-7) @ W @ B - Y), tol=1e-4, max_iter=600)
    assert not result.success or result.fun <= 1.0001 * (np.sum(Y**2) - explained @ explained)


def test_nonnegative_factors_of_data_with_zeros_meet_their_conditions():
    A, B = ns.Variable(U.shape, nonneg=True), ns.Variable(V.shape, nonneg=True)
    result = ns.minimize(ns.sum_squares(A @ B - np.maximum(M, 0)))
    assert (result.subsolver, result.status) == ("forward-backward", "stationary")
    a, b = result[A], result[B]
    residual = a @ b - np.maximum(M, 0)
    for factor, slope in ((a, residual @ b.T), (b, a.T @ residual)):
        assert factor.min() == 0 and abs(np.minimum(factor, slope)).max() < 1e-3


def test_a_nuclear_norm_shrinks_the_singular_values():
    A = ns.Variable(M.shape)
    result = ns.minimize(ns.sum_squares(A - M) / 2 + 2 * ns.norm(A, "nuc"))
    assert (result.subsolver, result.status) == ("forward-backward", "optimal")
    expected = LEFT[:, :3] * (VALUES[:3] - 2) @ RIGHT[:3]
    np.testing.assert_allclose(result[A], expected, atol=1e-5)


def test_a_concave_penalty_ends_with_exact_zeros_where_its_conditions_hold():
    result = ns.minimize(softmax(X) + ns.sum(ns.mcp(W, 12, 0.05)))
    assert (result.subsolver, result.status) == ("forward-backward", "stationary")
    w = result[W]
    slope = X.T @ (special.softmax(X @ w, axis=1) - np.eye(4)[y])
    own = np.sign(w) * np.maximum(12 - abs(w) / 0.05, 0)
    assert 10 < (w == 0).sum() < 55 and (abs(slope[w == 0]) <= 12).all()
    np.testing.assert_allclose((slope + own)[w != 0], 0, atol=1e-4)


def test_a_tie_is_left_if_f_falls_there_and_is_only_critical_otherwise():
    lasso = ns.norm(W, 1)
    result = ns.minimize(softmax(X) + 99 * (lasso - ns.sum_largest(abs(W), 2)))
    steepest = np.argsort(abs(X.T @ (0.25 - np.eye(4)[y])), axis=None)[-2:]
    assert set(np.flatnonzero(result.x)) == set(steepest)
    result = ns.minimize(softmax(X) + 999 * (lasso - ns.norm(W) / 2))
    assert result.status == "critical" and not result.x.any()


def test_a_ray_is_unbounded():
    result = ns.minimize(softmax(X) + W[0, 0] + W[0, 1] + W[0, 2] + W[0, 3])
    assert (result.subsolver, result.status) == ("forward-backward", "unbounded")


@pytest.mark.parametrize("constraints", [[], [ns.norm(W) <= 1]])
def test_other_stages_go_on_from_where_it_hands_over(constraints, monkeypatch):
    problem = ns.Problem(softmax(X) + ns.sum_squares(W), constraints=constraints)
    expected = ns.minimize(problem)
    monkeypatch.setattr("nsopt.solvers._plan._CRAWL", 0)
    result = ns.minimize(problem, np.ones(60))
    assert expected.subsolver == "forward-backward" and "forward-backward+" in result.subsolver
    assert result.success and result.fun == pytest.approx(expected.fun, rel=1e-6)


def test_the_verifier_refuses_a_large_residual():
    context = Context(ns.Problem(FACTORS), Monitor())
    context.monitor.record(x := context.start, 1.0)
    assert verify(context, FixedPoint(x, 1.0, 1e-3, 1.0)) is None
    assert verify(context, FixedPoint(x, 1.0, 1e-9, 1e9)) is None
    assert verify(context, FixedPoint(x, 2.0, 1e-9, 1.0)) is None
    assert verify(context, FixedPoint(x, 1.0, 1e-9, 1.0)).status == "stationary"


@pytest.mark.parametrize("f", [FACTORS, softmax(X) + ns.sum(ns.mcp(W, 12, 0.05))])
def test_it_keeps_to_the_limits_and_returns_its_progress(f):
    problem = ns.Problem(f)
    first = problem.function(problem.start)
    for limit in (1, 2, 7, 12, 20, 40):
        result = ns.minimize(problem, max_nfev=limit)
        assert result.status == "max_iter" and result.nfev <= limit
        assert result.fun == pytest.approx(problem.function(result.x))
    assert result.fun < first
    assert ns.minimize(problem, max_iter=3).nit == 3
    assert ns.minimize(problem, callback=lambda step: step.nit == 2).status == "stopped"

    def interrupt(step):
        if step.nit == 5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as caught:
        ns.minimize(problem, callback=interrupt)
    assert caught.value.result.fun < first


def test_a_path_follows_its_parameter_and_starts_warm():
    weight, rest = ns.Parameter(nonneg=True), softmax(X) + ns.sum_squares(W)
    groups = ns.sum(ns.norm(W, axis=1))
    results = ns.path(rest + weight * groups, weight, [30, 10, 10])
    for value, result in zip([30, 10], results, strict=False):
        assert result.fun == pytest.approx(ns.minimize(rest + value * groups).fun, rel=1e-7)
    assert results[2].status == "optimal" and results[2].nit <= 2


def test_only_auto_takes_it_and_no_fast_path_is_said_to_be_lost():
    text = ns.explain(softmax(X))
    assert "1. forward-backward" in text and "fast path" not in text
    assert "forward-backward" not in ns.explain(softmax(X), method="dca")
    assert "forward-backward" not in ns.explain(ns.sum_squares(X @ W - 1) + ns.norm(W, 1))


@pytest.mark.filterwarnings("error")
def test_a_norm_of_weight_zero_is_no_ball():
    balls = [np.arange(4) * ns.norm(W, axis=0) <= 1]
    assert splitting_of(ns.Problem(softmax(X), constraints=balls)) is None


@pytest.mark.parametrize("is_equality", [True, False])
def test_on_a_polytope_no_vertex_lies_downhill_from_its_end(is_equality):
    rng, x = np.random.default_rng(0), ns.Variable(320, bounds=(0, 1))
    Q, A = rng.normal(size=(320, 320)), rng.normal(size=(12, 320))
    b = A @ rng.uniform(size=320)
    result = ns.minimize(x @ (Q @ x), constraints=[A @ x == b if is_equality else A @ x <= b])
    gradient = (Q + Q.T) @ result.x
    rows = {"A_eq": A, "b_eq": b} if is_equality else {"A_ub": A, "b_ub": b}
    assert (result.status, result.subsolver) == ("stationary", "forward-backward")
    assert result.violation < 1e-9
    lowest = optimize.linprog(gradient, bounds=(0, 1), **rows).fun
    assert gradient @ result.x == pytest.approx(lowest, rel=1e-5)


def test_it_hands_over_where_rows_are_too_nearly_dependent_to_project_on():
    rng, x = np.random.default_rng(0), ns.Variable(320, bounds=(0, 1))
    Q, A = rng.normal(size=(320, 320)), rng.normal(size=(12, 320))
    A[:3], start = A[3:6] + 1e-6 * A[:3], rng.uniform(size=320)
    result = alone(ns.Problem(x @ (Q @ x), start, constraints=[A @ x == A @ start]))
    assert not result.success and result.nit < 100


@pytest.mark.parametrize("is_squared", [False, True])
@pytest.mark.parametrize("is_hollow", [False, True])
def test_balls_and_spheres_have_a_projection_in_either_spelling(is_squared, is_hollow):
    rng, V = np.random.default_rng(0), ns.Variable((30, 3))
    target, centre, radius = *rng.normal(size=(2, 30, 3)), rng.uniform(1, 4, 30)
    size = ns.sum_squares(2 * (V - centre), axis=1) if is_squared else ns.norm(V - centre, axis=1)
    limit = 4 * radius**2 if is_squared else radius
    held = size == limit if is_hollow else size <= limit
    result = ns.minimize(ns.sum_squares(V - target), constraints=[held])
    way = target - centre
    share = radius / np.linalg.norm(way, axis=1)
    nearest = centre + way * (share if is_hollow else np.minimum(share, 1))[:, None]
    assert result.success and result.subsolver == "forward-backward"
    np.testing.assert_allclose(result[V], nearest, atol=1e-4)


def test_a_start_at_the_centre_of_a_sphere_is_left():
    x, weights = ns.Variable(60), np.arange(1.0, 61)
    result = ns.minimize(weights @ x**2, constraints=[ns.sum_squares(x) == 1])
    assert result.success and result.fun == pytest.approx(1, rel=1e-5)


@pytest.mark.parametrize(
    "penalty",
    [
        lambda s: 2 * np.log(4 + s),
        lambda s: ns.mcp(s, 2, 3) + s / 10,
        lambda s: ns.capped_l1(s, 1.5),
        lambda s: 1 - np.exp(-s / 2),
    ],
    ids=["log", "mcp", "capped", "exp"],
)
def test_a_concave_penalty_of_the_spectrum_shrinks_each_singular_value(penalty):
    rng, W = np.random.default_rng(0), ns.Variable((12, 6))
    (U, _), (V, _) = (np.linalg.qr(rng.normal(size=(n, 6))) for n in (12, 6))
    values, grid = np.array([9, 7, 5, 0.2, 0.1, 0.05]), np.linspace(0, 10, 100_001)
    f = ns.sum_squares(W - U * values @ V.T) / 2 + ns.sum(penalty(np.linalg.svdvals(W)))
    result = ns.minimize(f)
    least = ((grid - values[:, None]) ** 2 / 2 + penalty(grid)).min(axis=1).sum()
    assert (result.status, result.subsolver) == ("stationary", "forward-backward")
    assert result.fun == pytest.approx(least, rel=1e-6) and np.linalg.matrix_rank(result[W]) == 3


@pytest.mark.parametrize("weights", [np.ones(3), np.arange(3.0)])
@pytest.mark.parametrize(
    "penalty",
    [np.log1p, np.sqrt, np.exp, lambda s: np.log(s + np.arange(1, 4)), lambda s: np.arctan(9 - s)],
)
def test_a_sum_over_the_spectrum_keeps_its_value(penalty, weights):
    W, at = ns.Variable((4, 3)), np.random.default_rng(0).normal(size=(4, 3))
    f = ns.sum(weights * penalty(np.linalg.svdvals(2 * W - 1)))
    value = ns.Problem(f).function({W: at})
    assert value == pytest.approx(weights @ penalty(np.linalg.svdvals(2 * at - 1)))


@pytest.mark.parametrize("shape", [(20, 3), (3, 20), (8, 8), (300, 12)])
@pytest.mark.parametrize("size", [1, 2])
def test_the_nearest_orthonormal_matrix_is_the_polar_factor(shape, size):
    W, (target, start) = ns.Variable(shape), np.random.default_rng(0).normal(size=(2, *shape))
    left, _, right = np.linalg.svd(target, full_matrices=False)
    start[0] *= np.linalg.slogdet(start @ target.T)[0] if shape == (8, 8) else 1
    gram = W.T @ W if shape[0] >= shape[1] else W @ W.T
    frame = gram == size**2 * np.eye(min(shape))
    result = ns.minimize(ns.sum_squares(W - target), {W: start}, constraints=[frame])
    assert result.success and (result.subsolver == "forward-backward") == (size == 1)
    assert result.fun == pytest.approx(np.sum((size * left @ right - target) ** 2), rel=1e-5)


@pytest.mark.parametrize(
    "penalty",
    [lambda x: abs(x) / (1 + abs(x)), lambda x: np.tanh(abs(x)), lambda x: np.arctan(abs(x))],
    ids=["fraction", "tanh", "arctan"],
)
def test_a_penalty_that_is_composed_of_several_terms_gives_exact_zeros(penalty):
    target, x = np.random.default_rng(0).normal(size=60), ns.Variable(60)
    result = ns.minimize(2 * ns.sum_squares(x - target) + ns.sum(penalty(x)))
    grid = np.linspace(-3, 3, 30_001)
    least = (2 * (grid - target[:, None]) ** 2 + penalty(grid)).min(axis=1).sum()
    assert result.status == "stationary" and result.subsolver in ("forward-backward", "piecewise")
    assert result.fun == pytest.approx(least, rel=1e-6)
    np.testing.assert_array_equal(result.x == 0, abs(target) < 1 / 4)


@pytest.mark.parametrize("small", [1e-2, 1e-8, 1e-16])
def test_a_steep_penalty_of_the_spectrum_loses_no_digits(small):
    W, at = ns.Variable((12, 6)), 100 * np.random.default_rng(0).normal(size=(12, 6))
    for penalty in lambda s: np.log(s + small), lambda s: -1 / (s + small):
        value = ns.Problem(ns.sum(penalty(np.linalg.svdvals(W)))).function({W: at})
        assert value == pytest.approx(penalty(np.linalg.svdvals(at)).sum(), abs=1e-8)


@pytest.mark.parametrize("size", [1e-12, 1e12])
def test_a_penalty_of_the_spectrum_loses_no_digits_at_any_size(size):
    W, at = ns.Variable((12, 6)), size * np.random.default_rng(0).normal(size=(12, 6))
    for penalty in np.log1p, lambda s: np.minimum(s, 1):
        value = ns.Problem(ns.sum(penalty(np.linalg.svdvals(W)))).function({W: at})
        assert value == pytest.approx(penalty(np.linalg.svdvals(at)).sum(), rel=1e-12, abs=0)
