"""Random problems in a matrix Z of 24 to 144 entries, with spectra, groups, chains and simplices.

Each formula is text, whose functions are nsopt's for a variable and NumPy's for an array. A linear
term is added that makes a planted point stationary. If the problem is convex, that point gives its
minimum. Otherwise a success is false if SLSQP finds a steady fall from it.
"""

from dataclasses import dataclass, field

import numpy as np
from scipy import special
from scipy.optimize import Bounds, approx_fprime, minimize

import nsopt as ns

from ._curved import compiled

STRUCTURED = 3 * 10**12
"""The first seed of these problems."""

RADIUS = 1e-2
"""SLSQP may move each entry so far."""

IN_NUMPY = {
    "diff": np.diff,
    "entr": lambda Z: special.entr(np.maximum(Z, 0)),
    "exp": np.exp,
    "ky_fan": lambda Z, k: np.linalg.svd(Z, compute_uv=False)[:k].sum(),
    "lambda_max": lambda Z: np.linalg.eigvalsh(Z)[-1],
    "lambda_min": lambda Z: np.linalg.eigvalsh(Z)[0],
    "log": np.log,
    "log1p": np.log1p,
    "log_det": lambda Z: np.log(np.linalg.eigvalsh(Z)).sum(),
    "log_sum_exp": special.logsumexp,
    "logistic": lambda a: np.logaddexp(0, a),
    "max": np.max,
    "mcp": lambda t, lam, gamma: _folded(t, lam, gamma * lam, 0),
    "minimum": np.minimum,
    "norm": np.linalg.norm,
    "pos": lambda a: np.maximum(a, 0),
    "quad_over_lin": lambda a, t: np.sum(a**2) / t,
    "scad": lambda t, lam, gamma: _folded(t, lam, gamma * lam, lam),
    "sum": np.sum,
    "sum_largest": lambda a, k: np.sort(a.ravel())[-k:].sum(),
}
IN_NSOPT = {name: getattr(ns, name) for name in IN_NUMPY}


def _folded(t, slope, end, bend):
    """The integral to |t| of a slope that falls evenly to 0 between the bend and the end."""
    t = np.minimum(abs(t), end)
    return slope * (t - np.maximum(t - bend, 0) ** 2 / (2 * (end - bend)))


@dataclass
class Structured:
    """Minimise a sum of terms of Z. nsopt gets it times a `unit`."""

    planted: np.ndarray
    kind: str = ""
    """The option of the variable: `nonneg`, `symmetric`, `PSD` or none."""
    data: list = field(default_factory=list)
    """The arrays that a formula calls D[k]."""
    terms: list = field(default_factory=list)
    conditions: list = field(default_factory=list)
    """Formulas that must be at most 0."""
    equations: list = field(default_factory=list)
    is_convex: bool = True
    """Whether every local minimum is as low as the planted point, as in a convex problem."""
    unit: float = 1.0
    start: np.ndarray | None = None
    scale: float = 1.0
    """Z is nsopt's variable times this power of 2."""

    def at(self, formula, Z):
        names = IN_NUMPY if isinstance(Z, np.ndarray) else IN_NSOPT
        with np.errstate(all="ignore"):
            return eval(
                compiled(formula), {**names, "svdvals": np.linalg.svdvals, "D": self.data, "Z": Z}
            )

    def value(self, Z):
        return self.at(" + ".join(self.terms), Z)

    def excesses(self, Z):
        own = {"nonneg": ["-Z"], "PSD": ["-lambda_min(Z)"]}.get(self.kind, [])
        return self.stacked([*self.conditions, *own], Z)

    def stacked(self, formulas, Z):
        return np.concatenate([[], *(np.ravel(self.at(each, Z)) for each in formulas)])

    def violation(self, Z):
        return np.max([0, *self.excesses(Z), *abs(self.stacked(self.equations, Z))])

    def shaped(self, z):
        Z = z.reshape(self.planted.shape)
        return (Z + Z.T) / 2 if self.kind in ("symmetric", "PSD") else Z

    def problem(self):
        Z = self.variable = ns.Variable(
            self.planted.shape, **{self.kind: True} if self.kind else {}
        )
        start = None if self.start is None else {Z: self.start / self.scale}
        Z = Z if self.scale == 1 else self.scale * Z
        constraints = [self.at(g, Z) <= 0 for g in self.conditions]
        constraints += [self.at(h, Z) == 0 for h in self.equations]
        return ns.Problem(self.unit * self.value(Z), start, constraints=constraints)


@dataclass(kw_only=True)
class Growing(Structured):
    """A problem to which the families add random terms."""

    rng: np.random.Generator

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def named(self, array):
        self.data.append(np.asarray(array, float))
        return f"D[{len(self.data) - 1}]"

    def add(self, *terms):
        self.terms.append(f"{self.rng.uniform(0.3, 3):.2f} * ({self.pick(*terms)})")

    def held(self, *formulas):
        """One of the formulas, less its value at the planted point."""
        formula = self.pick(*formulas)
        return f"{formula} - {self.named(self.at(formula, self.planted))}"

    def scores(self, rows, spread):
        """Data times Z. The sizes of the columns span so many powers of ten."""
        X = self.rng.normal(size=(rows, len(self.planted)))
        return f"({self.named(X * 10 ** self.rng.uniform(-spread, 0, X.shape[1]))} @ Z)"


def groups(case):
    case.planted *= case.rng.random(case.planted.shape) < case.rng.random((len(case.planted), 1))
    case.planted[0] = 0
    case.add("sum(norm(Z, axis=1))", "sum(max(abs(Z), axis=1))", "sum_largest(abs(Z), 5)")
    case.add("sum(abs(Z))", "sum(pos(Z))", "quad_over_lin(Z[1], 9 + Z[0, 0])", "0")
    case.kind = case.pick("", "", "nonneg")
    case.planted = abs(case.planted) if case.kind else case.planted
    if case.pick(True, False):
        case.conditions.append(case.held("norm(Z - 1, axis=1)", "sum(abs(Z))", "max(abs(Z))"))


def chains(case):
    case.planted = np.cumsum(case.planted * (case.rng.random(case.planted.shape) < 0.3), axis=0)
    case.add("sum(abs(diff(Z, axis=0)))", "sum(norm(diff(Z, axis=0), axis=1))")
    case.add("sum(abs(diff(Z, axis=1)))", "sum(abs(Z))", "0")


def spectra(case):
    case.planted = case.planted[:, :2] @ case.planted[-2:]
    case.add("norm(Z, 'nuc')", "ky_fan(Z, 3)", "ky_fan(Z, 1)")
    if case.pick(True, False, False):
        case.conditions.append(case.held("norm(Z, 'nuc')", "norm(Z)"))


def symmetric(case):
    case.kind, root = case.pick("symmetric", "PSD"), case.planted[:, :3]
    case.planted = root @ root.T
    if case.pick(True, False):
        case.planted += np.eye(len(root))
        case.add("-log_det(Z)")
    case.add("lambda_max(Z)", "sum(abs(Z))", "0")


def simplices(case):
    case.kind, weights = "nonneg", np.exp(case.planted)
    if case.pick(True, False):
        case.add("-sum(entr(Z))")
    else:
        weights *= weights >= np.median(weights, axis=1, keepdims=True)
    case.planted = weights / weights.sum(axis=1, keepdims=True)
    case.equations.append("sum(Z, axis=1) - 1")
    if case.pick(True, False):
        case.equations.append(case.held("sum(Z[:, 1:], axis=0)"))


def surfaces(case):
    case.is_convex = False
    curved = case.held("sum(Z**2, axis=1)", "Z[1:, 0] * Z[:-1, 1]", "sum(Z[1:] * Z[:-1], axis=1)")
    case.pick(case.conditions, case.equations).append(curved)
    case.add("sum(abs(Z))", "0", "0")


def networks(case):
    case.is_convex, (n, width) = False, case.planted.shape
    hidden = case.scores(600, 0)
    output = case.pick(
        f"pos({hidden}) @ {case.named(np.resize([1, -1], width))}", f"max({hidden}, axis=1)"
    )
    noisy = case.at(output, case.planted) + case.rng.normal(size=600)
    case.add(
        *(f"sum({loss}({output} - {case.named(noisy)})) / {n}" for loss in ("abs", "logistic"))
    )


FAMILIES = [groups, chains, spectra, symmetric, simplices, surfaces, networks]
STRUCTURED_KINDS = [
    (f.__name__, v) for v in ("plain", "columns", "objective", "nonconvex") for f in FAMILIES
]


def generate_structured(seed):
    """The terms of a family, a loss on data, and a ridge that keeps f bounded far out."""
    rng, (_, variant) = np.random.default_rng(seed), STRUCTURED_KINDS[seed % len(STRUCTURED_KINDS)]
    case = Growing(rng.normal(size=(rng.integers(6, 13), rng.integers(4, 9))), rng=rng)
    FAMILIES[seed % len(FAMILIES)](case)
    scores = case.scores(case.pick(5, 40, 400), 3 * (variant == "columns"))
    r = f"({scores} - {case.named(case.at(scores, case.planted))} + 0.3)"
    if variant == "nonconvex":
        case.is_convex = False
        case.add(f"sum(1 - exp(-{r}**2))", f"sum({r}**2) + sum(minimum(abs(Z), 0.5))")
    else:
        case.add(
            f"sum({r}**2)", f"sum(logistic({r}))", f"sum(log_sum_exp({r}, axis=1))", f"norm({r})"
        )
    case.terms.append(f"{case.pick(0.01, 1)} * sum(Z**2)")
    plant(case)
    case.unit = 2.0 ** rng.integers(-20, 21) if variant == "objective" else 1.0
    case.start = case.pick(None, case.shaped(rng.normal(size=case.planted.size)))
    return case


def plant(case):
    """Add the linear term that makes the planted point stationary."""
    case.terms.append(f"sum({case.named(-_subgradient(case))} * Z)")


def _subgradient(case):
    """One of a Lagrangian at the planted point: the mean of the gradients at points very near."""
    rng, Z = case.rng, case.planted
    y = rng.uniform(0.3, 3, len(case.excesses(Z))) * (case.excesses(Z) > -1e-9)
    w = rng.normal(size=len(case.stacked(case.equations, Z)))

    def lagrangian(z):
        Z = case.shaped(z)
        return case.value(Z) + y @ case.excesses(Z) + w @ case.stacked(case.equations, Z)

    points, steps = Z.ravel() + 1e-5 * rng.normal(size=(3, Z.size)), 1e-7 * np.eye(Z.size)
    rises = [[lagrangian(z + h) - lagrangian(z - h) for h in steps] for z in points]
    return np.mean(rises, axis=0).reshape(Z.shape) / 2e-7


def false_structured_claims(case, result):
    """A sentence for each claim of the result that is false."""
    if result.status in ("infeasible", "unbounded"):
        return [f"{result.status}, but the problem has a minimum"]
    Z, f = case.scale * result[case.variable], result.fun / case.unit
    planted = case.value(case.planted)
    size = max(1, abs(planted), abs(f))
    if not result.bound / case.unit <= planted + 1e-7 * size:
        return [f"the bound {result.bound / case.unit:.10g} is above the value {planted:.10g}"]
    if not result.success:
        return []
    if not case.violation(Z) <= 1e-6 * max(1, np.sum(Z**2)):
        return [f"{result.status}, but a constraint is broken by {case.violation(Z):.3g}"]
    if not abs(case.value(Z) - f) <= 1e-7 * size:
        return [f"fun is {f:.10g}, but f(x) is {case.value(Z):.10g}"]
    is_proved = result.status == "optimal"
    if (case.is_convex or is_proved) and f > planted + (1e-6 if is_proved else 1e-4) * size:
        return [f"{result.status} at {f:.10g}, but f takes the value {planted:.10g}"]
    # Kinks at 0 can stop SLSQP, so it also tries with each entry kept from its change of sign.
    narrow = np.minimum(RADIUS, abs(Z.ravel()) / 2)
    radii = [RADIUS] if narrow.min() == RADIUS else [RADIUS, narrow]
    for radius in () if case.is_convex else radii:
        if (fall := _steady_fall(case, Z, f, radius)) > 1e-4 * size:
            return [f"{result.status} at {f:.10g}, from where f falls by {fall:.3g}"]
    return []


def _steady_fall(case, Z, f, radius):
    """The fall to a feasible point nearby that SLSQP finds, if f falls along the whole way."""
    constraints = [
        {"type": "ineq", "fun": lambda z: -case.excesses(case.shaped(z))},
        {"type": "eq", "fun": lambda z: case.stacked(case.equations, case.shaped(z))},
    ]
    z, options = Z.ravel(), {"constraints": constraints, "options": {"maxiter": 10}}
    box = Bounds(z - radius, z + radius)
    found = minimize(lambda z: case.value(case.shaped(z)), z, method="SLSQP", bounds=box, **options)
    way, shares = case.shaped(_mended(case, found.x, radius)) - Z, 10.0 ** -np.arange(4)
    falls = f - np.array([case.value(Z + share * way) for share in shares])
    is_feasible = case.violation(Z + way) <= case.violation(Z) + 1e-7
    return falls[0] if is_feasible and (falls >= shares * falls[0] / 3).all() else 0.0


def _mended(case, z, radius):
    """Newton's steps on the broken constraints, since few steps of SLSQP end off a curved set."""

    def residuals(z):
        return np.r_[case.excesses(Z := case.shaped(z)), case.stacked(case.equations, Z)]

    held = np.arange(len(residuals(z))) >= len(case.excesses(case.shaped(z)))
    for _ in range(4):
        if not 1e-9 < case.violation(case.shaped(z)) < np.inf:
            break
        held |= (r := residuals(z)) > 0
        slopes = np.atleast_2d(approx_fprime(z, residuals))[held] * radius
        z = z - radius * np.linalg.lstsq(np.nan_to_num(slopes), r[held], rcond=1e-7)[0]
    return z
