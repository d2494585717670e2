"""Structured problems that each aim at one route of the plan: a penalty of the spectrum, a set with
a projection, a budget, convex constraints on a nonconvex f, smooth equations, and a ratio.

Where the SVD gives the minimum and no other is local, that is the planted point. The others are
planted and judged as any structured problem is.
"""

import numpy as np
from scipy.optimize import minimize_scalar

from ._structured import Growing, plant

ROUTED = 4 * 10**12
"""The first seed of these problems."""

PENALTIES = [
    "log1p({t})",
    "log({t} + 2)",
    "1 - exp(-{t})",
    "-1 / ({t} + 2)",
    "mcp({t}, 1, 3)",
    "scad({t}, 1, 3.7)",
    "minimum({t}, 1)",
]
"""These are concave in t ≥ 0, with slopes of at most 1. All but the last curve by at most 1."""


def _orthonormal(rng, shape):
    left, _, right = np.linalg.svd(rng.normal(size=shape), full_matrices=False)
    return left @ right


def _fit(case, rows=40):
    """A residual that is small at the planted point."""
    scores = case.scores(rows, 0)
    noisy = case.at(scores, case.planted) + case.rng.normal(size=(rows, case.planted.shape[1])) / 3
    return f"({scores} - {case.named(noisy)})"


def _ridge_and_tilt(case):
    case.is_convex = False
    case.terms.append(f"{case.pick(0.01, 1)} * sum(Z**2)")
    plant(case)


def shrinkage(case, size=1.0, least=0.0):
    """The square outweighs the penalty's curvature, so each singular value shrinks by itself."""
    (n, k), penalty = case.planted.shape, case.pick(*PENALTIES[:-1])
    left, right = _orthonormal(case.rng, (n, min(n, k))), _orthonormal(case.rng, (min(n, k), k))
    values = size * case.rng.uniform(least, 4, min(n, k))

    def shrunk(y):
        def f(step):
            return step**2 + case.at(penalty.format(t="Z"), np.array(y - step))

        options = {"bounds": (0, min(y, 1)), "options": {"xatol": 1e-12}}
        return y - min(minimize_scalar(f, **options).x, min(y, 1), key=f)

    case.planted = left * [*map(shrunk, values)] @ right
    case.terms.append(f"sum((Z - {case.named(left * values @ right)}) ** 2)")
    case.terms.append(f"sum({penalty.format(t='svdvals(Z)')})")


def far_shrinkage(case):
    """The singular values lie far beyond the penalty's bend."""
    shrinkage(case, 10 ** case.rng.uniform(3, 11), least=1.0)


def near_shrinkage(case):
    """They lie far before it."""
    shrinkage(case, 10 ** case.rng.uniform(-9, -1))


def low_rank(case):
    case.planted = case.planted[:, :2] @ case.planted[-2:]
    r = _fit(case, case.pick(5, 40))
    case.add(f"sum({r}**2)", f"sum(logistic({r}))")
    t = case.pick("svdvals(Z)", "(svdvals(Z) / 4)", "(30 * svdvals(Z))")
    case.add(f"sum({case.pick(*PENALTIES).format(t=t)})")
    _ridge_and_tilt(case)


def frames(case):
    """Procrustes' problem and Brockett's, whose minima are the polar factor and eigenvectors."""
    n, k = 2 * len(case.planted), case.pick(4, 5, 6)
    Y, is_wide = case.rng.normal(size=(n, case.pick(k, n + 2))), case.pick(True, False)
    left, _, right = np.linalg.svd(Y, full_matrices=False)
    Z = "Z.T" if is_wide else "Z"
    if Y.shape[1] == k:
        best = left @ right
        case.add(f"sum(({Z} - {case.named(Y)}) ** 2)", f"-sum({Z} * {case.named(Y)})")
    else:
        best, weights = left[:, :k], case.named(np.arange(k, 0, -1))
        case.add(f"-sum({weights} * ({case.named(Y.T)} @ {Z}) ** 2)")
    case.planted = best.T if is_wide else best
    case.equations.append(f"{'Z @ Z.T' if is_wide else 'Z.T @ Z'} - {case.named(np.eye(k))}")


def spheres(case):
    """Spheres and balls of rows, of columns or of the whole, with what their prox can take."""
    case.kind, axis = case.pick("", "", "nonneg"), case.pick(0, 1, None)
    case.planted = abs(case.planted) if case.kind else case.planted
    t = "Z" if case.kind else case.pick("Z", "Z", "(2 * Z - 1)")
    r = _fit(case)
    case.add(f"sum({r}**2)", f"-sum({r}**2) / 40", f"sum(1 - exp(-{r}**2))")
    case.add("sum(abs(Z))" if t == "Z" else "0", "0")
    size = case.held(f"sum({t}**2, axis={axis})", f"norm({t}, axis={axis})")
    case.pick(case.equations, case.equations, case.conditions).append(size)
    _ridge_and_tilt(case)


def mixtures(case):
    """A nonconvex f on simplices."""
    case.kind, weights, axis = "nonneg", np.exp(case.planted), case.pick(0, 1)
    weights *= weights >= np.median(weights, axis=axis, keepdims=True)
    case.planted = case.pick(1, 5) * weights / weights.sum(axis=axis, keepdims=True)
    r = _fit(case)
    case.add(f"sum(1 - exp(-{r}**2))", f"sum({r}**2) - 30 * sum(Z**2)")
    case.equations.append(case.held(f"sum(Z, axis={axis})"))
    _ridge_and_tilt(case)


def budgets(case):
    """The planted point spends the whole budget."""
    case.planted *= case.rng.random(case.planted.shape) < 0.4
    case.planted[0, 0] = 1.5
    r = _fit(case, 400)
    case.add(f"sum({r}**2) / 40", f"sum(logistic({r}) + logistic(-{r})) / 10")
    t = case.pick("abs(Z)", "abs(Z)", "(4 * abs(Z))", "norm(Z, axis=1)")
    case.conditions.append(case.held(f"sum({case.pick(*PENALTIES).format(t=t)})"))
    _ridge_and_tilt(case)


def confined(case):
    """A DC objective with convex constraints that have no projection."""
    case.planted *= case.rng.random(case.planted.shape) < 0.6
    r, other = _fit(case, 400), _fit(case, 400)
    case.add(f"sum({r}**2) / 40", f"sum(abs({r})) / 40", f"sum(logistic({r})) / 10")
    case.add("sum(minimum(abs(Z), 0.5))", "sum(abs(Z)) - sum_largest(abs(Z), 5)", "-norm(Z)")
    case.conditions.append(
        case.held(f"sum(abs({other})) / 400", f"sum(pos({other}), axis=0) / 400")
    )
    _ridge_and_tilt(case)


def manifolds(case):
    """Smooth equations beside a term with a prox."""
    r, scores = _fit(case), case.scores(3, 0)
    case.add(f"sum({r}**2) / 10", f"sum(1 - exp(-{r}**2))")
    case.add("sum(abs(Z))", "sum(norm(Z, axis=1))", "0")
    case.equations.append(
        case.held(f"sum({scores}**2, axis=0)", "sum(exp(Z), axis=1)", "Z[:, :2].T @ Z[:, 2:4]")
    )
    _ridge_and_tilt(case)


def ratios(case):
    """A ratio or a product of two numbers that have kinks."""
    r, other = _fit(case), _fit(case)
    top = case.pick("sum(abs(Z))", f"sum(abs({r}))", "sum(norm(Z, axis=1))")
    bottom = case.pick("(1 + norm(Z))", f"(1 + sum(abs({other})) / 40)")
    case.add(f"sum({r}**2) / 40")
    case.add(f"{top} / {bottom}", f"{top} * {bottom} / 40")
    _ridge_and_tilt(case)


ROUTES = {
    shrinkage: "forward-backward",
    far_shrinkage: "forward-backward",
    near_shrinkage: "forward-backward",
    low_rank: "forward-backward",
    frames: "forward-backward",
    spheres: "forward-backward",
    mixtures: "forward-backward",
    budgets: "search for the multiplier",
    confined: "multipliers",
    manifolds: "augmented Lagrangian",
    ratios: "tangents of a ratio",
}
"""Each family, and the step of the plan that it aims at."""
ROUTED_KINDS = [(f.__name__, v) for v in ("plain", "objective", "units") for f in ROUTES]


def generate_routed(seed):
    rng, (_, variant) = np.random.default_rng(seed), ROUTED_KINDS[seed % len(ROUTED_KINDS)]
    case = Growing(rng.normal(size=(rng.integers(8, 13), rng.integers(7, 10))), rng=rng)
    [*ROUTES][seed % len(ROUTES)](case)
    case.unit = 2.0 ** rng.integers(-20, 21) if variant == "objective" else 1.0
    case.scale = 2.0 ** rng.integers(-20, 21) if variant == "units" else 1.0
    case.start = case.pick(None, rng.normal(size=case.planted.shape))
    return case
