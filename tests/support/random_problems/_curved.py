"""Random problems with roots, poles and products, whose successes a search in NumPy judges.

Each formula is written once, with NumPy's functions. On an array it is evaluated by NumPy alone,
and on a variable it builds nsopt's expression. No global minimum is known, so a success is false if
f falls steadily from its point, along a feasible segment.
"""

import itertools
from dataclasses import dataclass, field

import numpy as np
import scipy.linalg
from scipy.optimize import Bounds

import nsopt as ns

from ._families import Draw

CURVED = 2 * 10**12
"""The first seed of these problems."""

RADIUS = 1e-3
"""The length of the segments that the judge tries."""

FALL = 1e-5
"""The relative fall along one of them that refutes a success. It amounts to a slope of 1%."""


@dataclass
class Curved:
    """Minimise a sum of terms of z. nsopt gets it in x = (z − shift) / scale, times a `unit`."""

    draw: Draw
    terms: list = field(default_factory=list)
    rows: list = field(default_factory=list)
    """Affine functions that must be at least 0."""
    conditions: list = field(default_factory=list)
    """The other functions that must be at least 0."""
    normals: list = field(default_factory=list)
    """The affine maps on whose zeros there may be a kink, a cusp or a constraint."""
    box: float = np.inf
    has_a_pit: bool = False
    """Whether f falls without bound towards a pole."""
    scale: np.ndarray | float = 1.0
    shift: np.ndarray | float = 0.0
    unit: float = 1.0
    start: np.ndarray | None = None

    def affine(self, m=None, positive=False):
        """z ↦ A z + b. If it is `positive`, it is so at the point inside."""
        draw = self.draw
        m = m or draw.count(1, draw.n)
        A = np.eye(draw.n)[draw.rng.permutation(draw.n)[:m]]
        A = draw.pick(A, draw.matrix(m)) if len(A) == m else draw.matrix(m)
        b = draw.positive(m) - A @ draw.inside if positive else draw.pick(0, 1) * draw.normal(m)
        self.normals.append((A, b))
        return lambda z: A @ z + b

    def signed(self, m=None):
        """An affine map that constraints keep at 0 or above."""
        self.rows.append(r := self.affine(m, positive=True))
        return r

    def add(self, term, *signs):
        weight = self.draw.pick(*signs or [1]) * self.draw.positive()
        self.terms.append(lambda z: weight * np.sum(term(z)))

    def value(self, z):
        with np.errstate(all="ignore"):
            return sum(term(z) for term in self.terms)

    def violation(self, z):
        with np.errstate(all="ignore"):
            rooms = [np.min(g(z)) for g in self.rows + self.conditions]
        return -np.min([0, self.box - abs(z - self.draw.inside).max(), *rooms])

    def problem(self):
        x = ns.Variable(self.draw.n)
        z, sides = self.scale * x + self.shift, (-self.box, self.box)
        bounds = Bounds(*((self.draw.inside + side - self.shift) / self.scale for side in sides))
        start = None if self.start is None else (self.start - self.shift) / self.scale
        constraints = [g(z) >= 0 for g in self.rows + self.conditions]
        return ns.Problem(self.unit * self.value(z), start, bounds, constraints)


def roots(case):
    draw, p = case.draw, case.draw.pick(0.25, 0.5, 0.5, 0.75)
    kind, r = draw.count(0, 8), case.affine()
    if kind <= 1:
        case.add(lambda z: abs(r(z)) ** p, 1, -1)
    elif kind == 2:
        case.add(lambda z: np.linalg.norm(r(z), 1 + (p == 0.5)) ** p, 1, -1)
    elif kind == 3:
        case.add(lambda z: np.maximum(r(z), 0) ** p, 1, -1)
    elif kind == 4:
        u = case.affine(positive=True)
        case.add(lambda z: np.sqrt(u(z)), 1, -1)
    elif kind == 5:
        u, exponent = case.signed(), p + draw.count(0, 1)
        case.add(lambda z: u(z) ** exponent, 1, -1)
    elif kind == 6:
        case.add(lambda z: np.minimum(abs(r(z)) ** p, 1), 1, -1)
    elif kind == 7:
        u, v = case.signed(1), case.signed(1)
        case.add(lambda z: np.sqrt(u(z) * v(z)), 1, -1)
    else:
        level = np.sum(abs(r(draw.inside)) ** p) + draw.positive()
        case.conditions.append(lambda z: level - np.sum(abs(r(z)) ** p))


def poles(case):
    draw, kind = case.draw, case.draw.count(0, 8)
    u = case.signed() if kind in (1, 2, 3) else case.affine(positive=True)
    if kind == 0:
        case.add(lambda z: 1 / np.maximum(u(z), 0))
    elif kind == 1:
        case.add(lambda z: 1 / u(z))
    elif kind == 2:
        case.add(lambda z: -1 / -(u(z) ** 3))
    elif kind == 3:
        r = case.affine(1)
        case.add(lambda z: (1 + r(z) ** 2) / u(z))
    elif kind == 4:
        case.add(lambda z: -np.log(u(z)))
    elif kind == 5:
        case.add(lambda z: 1 / np.linalg.norm(u(z)))
    elif kind == 6:
        case.add(lambda z: u(z) ** -2)
    elif kind == 7:
        case.add(lambda z: u(z) * np.log(u(z)))
    else:
        case.has_a_pit = True
        case.add(draw.pick(lambda z: np.log(abs(u(z))), lambda z: -1 / abs(u(z))))


def products(case):
    draw, m = case.draw, case.draw.count(1, 2)
    kind, (r, s, t) = draw.count(0, 5), (case.affine(m) for _ in range(3))
    if kind == 0:
        case.add(lambda z: r(z) * s(z), 1, -1)
    elif kind == 1:
        case.add(lambda z: r(z) * s(z) * t(z), 1, -1)
    elif kind == 2:
        case.add(lambda z: abs(r(z)) * np.maximum(s(z), 0), 1, -1)
    elif kind == 3:
        case.add(lambda z: abs(r(z) * s(z) - 1))
    elif kind == 4:
        case.add(lambda z: np.sqrt(abs(r(z))) * (1 + s(z) ** 2), 1, -1)
    else:
        level = r(draw.inside) * s(draw.inside) - draw.positive(m)
        case.conditions.append(lambda z: r(z) * s(z) - level)


CURVED_FAMILIES = {family.__name__: family for family in (roots, poles, products)}
CURVED_KINDS = [
    (f, v) for v in ("plain", "columns", "shifted", "objective") for f in CURVED_FAMILIES
]


def generate_curved(seed):
    """A convex term that keeps f bounded far out, one of the family's, and perhaps another."""
    family, variant = CURVED_KINDS[seed % len(CURVED_KINDS)]
    draw = Draw(np.random.default_rng(seed), ties=False)
    draw.n = draw.count(1, 5)
    draw.inside, center = draw.normal(draw.n), 2 * draw.normal(draw.n)
    case = Curved(draw, box=draw.pick(np.inf, np.inf, 2.0))
    families = [family, *draw.pick([], [], [family], [draw.pick(*CURVED_FAMILIES)])]
    if case.box < np.inf and draw.pick(True, False):
        r = case.affine()
        case.add(draw.pick(r, lambda z: abs(r(z))))
    else:
        power = 4 if "products" in families else 2
        case.add(lambda z: (z - center) ** power)
    for name in families:
        CURVED_FAMILIES[name](case)
    case.start = draw.pick(None, draw.inside, 2 * draw.normal(draw.n))
    if variant == "columns":
        case.scale = 2.0 ** draw.rng.integers(-10, 11, draw.n)
    elif variant == "shifted":
        case.shift = np.round(1000 * draw.normal(draw.n))
        case.start = draw.inside if case.start is None else case.start
    elif variant == "objective":
        case.unit = 2.0 ** draw.count(-20, 20)
    return case


def false_curved_claims(case, result):
    """A sentence for each claim of the result that is false."""
    z = case.scale * result.x + case.shift
    if result.status == "infeasible" or (result.status == "unbounded" and not case.has_a_pit):
        return [f"{result.status}, but the problem has a minimum"]
    if not result.success:
        return []
    # A root magnifies the rounding of its argument, so the floats around z are looked at too.
    nearby = z + 1e-15 * (1 + abs(z) + abs(case.shift)) * case.draw.rng.normal(size=(50, len(z)))
    if np.isnan(case.value(z)):  # NumPy's own rounding has left a root's domain.
        nearby[:2] = z + np.c_[[1e-15, 1e-13]] * (1 + np.max(abs(case.shift))) * (
            case.draw.inside - z
        )
    if not case.violation(z) <= 1e-5 + np.ptp([case.violation(y) for y in [z, *nearby]]):
        return [f"{result.status}, but a constraint is broken by {case.violation(z):.3g}"]
    values, f = np.array([case.value(y) for y in [z, *nearby]]), result.fun / case.unit
    size, values = max(1, abs(f)), values[np.isfinite(values)]
    allowed = FALL * size + np.ptp(values) if len(values) else np.nan
    if not abs(values - f).min(initial=np.inf) <= allowed:
        return [f"fun is {f:.10g}, but f(x) is {case.value(z):.10g}"]
    if fall := _steady_fall(case, z, f, allowed):
        return [f"{result.status} at {f:.10g}, from where f falls by {fall:.3g}"]
    if result.bound > -np.inf:
        points = case.draw.inside + case.draw.rng.normal(size=(300, len(z)))
        values = [case.value(y) for y in points if case.violation(y) <= 0]
        if (np.array([f, *values]) < result.bound / case.unit - 1e-7 * size).any():
            return [f"the bound {result.bound / case.unit:.10g} is above a value of f"]
    return []


def _steady_fall(case, z, f, least):
    """The fall along a feasible segment on which f never rises, if that is at least `least`.

    A cusp whose basin is narrower than the segment makes f rise first, and is a true minimum.
    """
    allowed = case.violation(z)
    for d in _directions(case, z):
        if not (fall := f - case.value(z + RADIUS * d)) > least:
            continue
        shares = 10.0 ** -np.arange(10)
        points = z + RADIUS * shares[:, None] * d
        falls = f - np.array([case.value(y) for y in points])
        is_feasible = all(case.violation(y) <= allowed + 1e-13 for y in points)
        if is_feasible and (falls >= shares * fall / 3 - least / 1e4).all():
            return fall
    return 0.0


def _directions(case, z):
    """Random ones that keep to each subset of the kinks and constraints at z."""
    n, rng = len(z), case.draw.rng
    active = [a for A, b in case.normals for a in A[abs(A @ z + b) < 1e-6]]
    active += list(np.eye(n)[abs(z - case.draw.inside) > case.box - 1e-6])
    for count in range(min(len(active), n - 1) + 1):
        for kept in itertools.islice(itertools.combinations(active, count), 10):
            basis = scipy.linalg.null_space(np.array(kept)) if kept else np.eye(n)
            for d in rng.normal(size=(4 * basis.shape[1], basis.shape[1])) @ basis.T:
                yield from (sign * d / np.linalg.norm(d) for sign in (1, -1))
