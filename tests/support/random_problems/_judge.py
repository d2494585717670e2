"""Which of a result's claims are false.

Values and constraints are judged on the twin, where each has a size near 1. Beyond the tolerances,
the only allowance is for rounding in the problem as nsopt got it.
"""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

import nsopt as ns

from ._curved import CURVED, CURVED_KINDS, Curved, false_curved_claims, generate_curved
from ._model import rounding, value
from ._reference import Unreliable, distance_from_critical
from ._routed import ROUTED, ROUTED_KINDS, generate_routed
from ._stored import load
from ._structured import (
    STRUCTURED,
    STRUCTURED_KINDS,
    Structured,
    false_structured_claims,
    generate_structured,
)
from ._variants import KINDS, generate

OPTIMAL = 1e-6
"""The relative gap that `optimal` may leave: the most that the default `tol` is ever eased to."""
BOUND = 1e-7
"""How far a bound may pass the minimum: only by the error of the reference."""
CRITICAL = 1e-4
"""The relative decrease that a success without a proof may leave."""
FEASIBLE = 1e-6
"""The violation that a constraint may have, relative to its own terms."""
EPS = np.finfo(float).eps
REPRESENTABLE = 2 * EPS
"""The relative error of rounding a point and then evaluating a row there."""

METHODS = {
    "auto": "auto",
    "dca": "dca",
    "bundle": "bundle",
    "dca-classical": ns.DCA(majorant="classical"),
    "dca-boosted": ns.DCA(boosted=True),
    "dca-proximal": ns.DCA(proximal=0.1),
    "bundle-cvxopt": ns.ProximalBundle(qp="cvxopt"),
    "dca-multipliers": ns.DCA(subsolver="multipliers"),
    "dca-conic": ns.DCA(subsolver="conic"),
}
OUTCOMES = "right", "undecided", "numerical_error", "limit", "false"


class Trial(NamedTuple):
    name: str
    family: str
    variant: str
    method: str
    outcome: str
    claims: list

    def __str__(self):
        heading = f"{self.name} ({self.family}, {self.variant}) by {self.method}"
        return f"{heading}: {'; '.join(self.claims) or self.outcome}"


def problem_of(source):
    """The problem of a seed or of a stored file, its family and its variant."""
    if isinstance(source, Path):
        return load(source)
    make, kinds = (generate_curved, CURVED_KINDS) if source >= CURVED else (generate, KINDS)
    if source >= STRUCTURED:
        make, kinds = generate_structured, STRUCTURED_KINDS
    if source >= ROUTED:
        make, kinds = generate_routed, ROUTED_KINDS
    return make(source), *kinds[source % len(kinds)]


def run(source, method, bare=False, **limits):
    """Solve the problem of a seed or of a stored file by one of `METHODS`, and judge the result.

    With `bare`, the objective is one oracle with no split, unless it is curved or structured.
    """
    case, family, variant = problem_of(source)
    if isinstance(case, Curved):
        judge = false_curved_claims
    elif isinstance(case, Structured):
        judge = false_structured_claims
    else:
        case, judge = replace(case, form="bare") if bare else case, false_claims
    try:
        result = ns.minimize(case.problem(), method=METHODS[method], **limits)
    except Exception as error:
        outcome, claims = "false", [f"raised {error!r}"]
    else:
        claims = judge(case, result)
        outcome = "false" if claims else _outcome(result.status)
    name = source.name if isinstance(source, Path) else f"seed {source}"
    return Trial(name, family, variant, method, outcome, claims)


def _outcome(status):
    if status in ("max_iter", "time_limit", "stopped"):
        return "limit"
    return status if status in OUTCOMES else "right"


def false_claims(case, result):
    """A sentence for each claim of the result that is false. Values are in the twin's units."""
    if not np.isfinite(result.x).all():
        return [f"{result.status} at a point that is not finite"]
    with np.errstate(over="ignore", invalid="ignore"):
        claims = [*_of_value(case, result), *_of_existence(case, result), *_of_bound(case, result)]
    if result.success and np.isfinite(case.answer.minimum):
        claims += _of_feasibility(case, result) or _of_minimality(case, result)
    return claims


def _of_value(case, result):
    terms, x = case.model.objective, result.x
    f, error = value(terms, x), rounding(terms, x, (len(x) + 2) * EPS)
    # A sum of many rows, and a loss that is flat to the last digit, round in their own way.
    error += 1e-12 * max(abs(f), case.unit)
    if np.isfinite(f) and not abs(result.fun - f) <= error:
        yield f"fun is {result.fun / case.unit:.10g}, but f(x) is {f / case.unit:.10g}"


def _of_existence(case, result):
    truth = {np.inf: "infeasible", -np.inf: "unbounded"}.get(case.answer.minimum, "solvable")
    claimed = "solvable" if result.success else result.status
    if claimed in ("infeasible", "unbounded", "solvable") and claimed != truth:
        yield f"{result.status}, but the problem is {truth}"


def _allowance(case, relative, x=None):
    """The tolerance on a value, with the rounding at x, or else at the true minimiser."""
    if case.answer.x is None:
        return 0.0
    x = case.from_twin(case.answer.x) if x is None else x
    error = rounding(case.model.objective, x, REPRESENTABLE) / case.unit
    return relative * max(1, abs(case.answer.minimum)) + error


def _of_bound(case, result):
    bound, minimum = result.bound / case.unit, case.answer.minimum
    if not bound <= minimum + _allowance(case, BOUND):
        yield f"the bound {bound:.10g} is above the minimum {minimum:.10g}"


def _of_feasibility(case, result):
    z, claims = case.to_twin(result.x), []
    for terms in case.twin.conditions():
        size = max(1, sum(abs(term(z)) for term in terms))
        in_x = [term.substituted(case.M, case.shift) for term in terms]
        if (excess := value(terms, z)) > FEASIBLE * size + rounding(in_x, result.x, REPRESENTABLE):
            claims.append((excess, f"{result.status}, but a constraint is broken by {excess:.3g}"))
    return [max(claims)[1]] if claims else []


def _of_minimality(case, result):
    z, minimum = case.to_twin(result.x), case.answer.minimum
    f, proved = value(case.twin.objective, z), result.status == "optimal"
    allowed = _allowance(case, OPTIMAL if proved else CRITICAL)
    if f - minimum > allowed and (proved or case.twin.convex):
        return [f"{result.status} at {f:.10g}, but the minimum is {minimum:.10g}"]
    if proved and (gap := (result.fun - result.bound) / case.unit) > allowed:
        return [f"optimal, but the bound is {gap:.3g} below fun"]
    if f - minimum > allowed:
        try:
            decrease = distance_from_critical(case.twin, z)
        except Unreliable:
            return []
        if decrease > _allowance(case, CRITICAL, result.x):
            return [f"{result.status} at {f:.10g}, which is {decrease:.3g} from being critical"]
    return []
