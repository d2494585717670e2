"""Write docs/atoms.md: build each atom on variables, and read the primitives of its graph.

Run it as ``python docs/make_atoms.py``. A new atom needs only a call in `CALLS`.
"""

import inspect
from pathlib import Path

import numpy as np

import nsopt as ns
from nsopt.dc import form_of, restricted, room_of
from nsopt.dc.graph import nodes_of
from nsopt.dc.primitives import Curvature, Limited, Monotonicity, Role

CALLS = [
    *("sum(x)", "mean(x)", "cumsum(x)", "diff(x)", "trace(W)"),
    *("concatenate([x, y])", "stack([x, y])"),
    *("max(x)", "min(x)", "sum_largest(x, 2)", "sum_smallest(x, 2)", "log_sum_exp(x)"),
    *("maximum(x, y)", "minimum(x, y)", "pos(x)", "abs(x)", "clip(x, -1, 1)"),
    *("exp(x)", "logistic(x)", "huber(x, M=1)", "log(x)", "log1p(x)", "sqrt(x)", "square(x)"),
    *("x ** 4", "x ** 3", "x ** 1.5", "x ** 0.3", "1 / x", "2 ** x", "x * y"),
    *("norm(x)", "norm(x, 1)", "norm(x, 3)", "norm(x, 'inf')", "norm(W, 'nuc')"),
    *("sum_squares(x)", "squared_distances(X, center)", "quad_form(x, P)", "quad_form(x, Q)"),
    *("ky_fan(W, 2)", "lambda_max(W)", "lambda_min(W)", "log_det(W)"),
    *("entr(x)", "quad_over_lin(x, t)"),
    *("mcp(x, lam=1, gamma=3)", "scad(x, lam=1, gamma=3.7)"),
    *("log_sum(x, eps=1)", "capped_l1(x, cap=1)", "convex(oracle, x)"),
]
SHAPES = {"x": (3,), "y": (3,), "center": (3,), "W": (3, 3), "t": ()}
CONSTANTS = {
    "X": np.array([[1.0, -2, 0], [-1, 3, 2]]),
    "P": np.array([[2.0, -1, 0], [-1, 2, 1], [0, 1, 2]]),
    "Q": np.array([[1.0, -2, 0], [-2, 1, 1], [0, 1, -1]]),
    "oracle": lambda x: (x @ x, 2 * x),
}

PAGE = """\
# Atoms

`python docs/make_atoms.py` writes this page. It builds each atom on variables, and reads the
properties off the primitives in its graph, so they are what
[the calculus](expressions.md#the-calculus) can prove.

x, y and center are vectors of variables, t is a scalar one, and W is a matrix of them.
X, P and Q are constant matrices: P is positive definite, and Q is indefinite.
"DC" is neither convex nor concave. A domain that is *known* must follow from
[signs](expressions.md#signs-and-domains), such as `nonneg=True`
or a bound. The solvers keep to any other.

{atoms}

## Primitives

Each is convex, and states its value, slope and these properties in one file of
`nsopt/dc/primitives/`. The calculus and the solvers know nothing else of it. A concave ψ is stored
as −ψ(−t). `Product` is the exception: it gives only values, and the calculus reads it as a
difference of squares. [CONTRIBUTING.md](../CONTRIBUTING.md) says how to add one.

{primitives}
"""

RISES, FALLS, GROWS, SHRINKS, MIXED = (
    *("increasing", "decreasing"),
    *("increasing in magnitude", "decreasing in magnitude", "none"),
)
OPPOSITE = {RISES: FALLS, FALLS: RISES, GROWS: SHRINKS, SHRINKS: GROWS, MIXED: MIXED}


def call(text, **arguments):
    return eval(text, {name: getattr(ns, name) for name in ns.__all__} | CONSTANTS | arguments)


def build(text):
    """The atom's term, and whether it takes only variables that are known to be nonnegative."""

    def term(nonneg):
        variables = {name: ns.Variable(shape, nonneg=nonneg) for name, shape in SHAPES.items()}
        return call(text, **variables)

    try:
        ns.Problem(ns.sum(term(False)))
        return term(False), False
    except ns.NotDCError:
        return term(True), True


def primitives_of(form):
    """Each primitive, with the size of its segments."""
    return {n.primitive: int(n.segments[1]) for n in nodes_of([form]) if n.primitive}


def curvature(form):
    if form.is_affine:
        return "affine"
    kind = "convex" if form.is_convex else "concave" if (form * -1.0).is_convex else "DC"
    is_flat = all(p.curvature is Curvature.PIECEWISE_LINEAR for p in primitives_of(form))
    return f"{kind}, piecewise linear" if is_flat else kind


def monotonicity(form):
    """That which all paths from a variable to the result agree on."""
    found = set()
    for node, rows in form.terms.items():
        inner = _of_node(node)
        found |= {inner if value > 0 else OPPOSITE[inner] for value in rows.val if value}
    return found.pop() if len(found) == 1 else MIXED


def _of_node(node):
    if node.primitive is None:
        return RISES if node.variable is not None else MIXED
    argument, claim = node.argument, node.primitive.monotonicity
    if claim is Monotonicity.IN_MAGNITUDE and argument.is_nonnegative:
        return monotonicity(argument)
    if claim is Monotonicity.IN_MAGNITUDE or _is_abs(node):
        is_scaled_x = all(rows.counts.max() == 1 for rows in argument.terms.values())
        return GROWS if argument.is_affine and is_scaled_x and not argument.offset.any() else MIXED
    return monotonicity(argument) if claim is Monotonicity.INCREASING else MIXED


def _is_abs(node):
    """Whether it is max(t, −t)."""
    if node.primitive.role is not Role.MAXIMUM or (np.diff(node.segments) != 2).any():
        return False
    return not np.any(node.argument.summed(node.segments).interval())


def domain(form, is_known):
    for node in restricted([form]):
        if node.primitive.limited is not Limited.ENTRIES:
            return "t > 0" if node.primitive.limited is Limited.LAST_ENTRY else "W + Wᵀ ≻ 0"
        end = node.primitive.evaluate([node.domain_end], [0, 1])[0]
        limit = f"x {'≥' if np.isfinite(end).all() else '>'} {_number(-room_of(node).offset[0])}"
        return f"{limit}, known" if is_known else limit
    return "x ≥ 0, known" if is_known else "all"


def values(term):
    lower, upper = term._form.interval()  # `form_of` drops the bounds that an atom states
    low, high = lower.min(), upper.max()
    if np.isfinite(high):
        return f"{_number(low)} to {_number(high)}" if np.isfinite(low) else f"≤ {_number(high)}"
    return f"≥ {_number(low)}" if np.isfinite(low) else "any"


def meaning(name):
    """The first sentence of the atom's docstring."""
    text = " ".join(inspect.getdoc(getattr(ns, name)).split())
    return text.split(". ")[0].removesuffix(".").replace("``", "`")


def cones(primitive, size):
    try:
        kinds = {cone.kind.replace("_", "-") for cone in primitive.epigraph(size)}
    except TypeError:
        return "none"
    return ", ".join(sorted(kinds))


def _number(value):
    return f"{value + 0.0:.4g}".replace("-", "−")


def _words(member):
    return member.name.lower().replace("_", " ")


def _table(head, rows):
    lines = ["| " + " | ".join(c.replace("|", r"\|") for c in row) + " |" for row in [head, *rows]]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def page():
    atoms, named, primitives = [], set(), {}
    for text in CALLS:
        term, is_known = build(text)
        form = form_of(term)
        name, used = text.partition("(")[0], primitives_of(form)
        facts = curvature(form), monotonicity(form), domain(form, is_known), values(term)
        kinds = ", ".join(dict.fromkeys(type(primitive).__name__ for primitive in used))
        is_new = name in ns.__all__ and name not in named
        atoms.append((f"`{text}`", meaning(name) if is_new else "", *facts, kinds))
        named.add(name)
        for primitive, size in used.items():
            primitives[type(primitive).__name__] = (
                *map(_words, (primitive.curvature, primitive.monotonicity, primitive.sign)),
                _number(primitive.steepest).replace("inf", "unbounded"),
                cones(primitive, size),
            )
    return PAGE.format(
        atoms=_table(
            ("atom", "meaning", "curvature", "monotonicity", "domain", "values", "primitives"),
            atoms,
        ),
        primitives=_table(
            ("primitive", "curvature", "monotonicity", "sign", "steepest slope", "cones"),
            [(name, *facts) for name, facts in sorted(primitives.items())],
        ),
    )


if __name__ == "__main__":
    Path(__file__).with_name("atoms.md").write_text(page(), encoding="utf-8")
