"""Two problems with DC constraints, at default settings, against dccp. Needs the extra "bench".

Each time includes building the model. dccp starts at random, so its figures are medians of five.
"""

import itertools
import warnings

import common
import cvxpy as cp
import dccp  # noqa: F401  (it adds method="dccp" to CVXPY)
import numpy as np

import nsopt as ns

RADII = np.linspace(1, 2, 6)


def outside_the_cube(lib):
    """The point of least ℓ2 norm outside the unit ∞-ball. The minimum is 1."""
    x = lib.Variable(10)
    return lib.norm(x, 2), [lib.max(lib.abs(x)) >= 1]  # dccp cannot linearise norm(x, inf)


def circle_packing(lib):
    """Half the side of the smallest square around six circles, as dccp's own example writes it."""
    centers = lib.Variable((len(RADII), 2))
    pairs = itertools.combinations(range(len(RADII)), 2)
    apart = [lib.norm(centers[i] - centers[j], 2) >= RADII[i] + RADII[j] for i, j in pairs]
    return lib.max(lib.max(lib.abs(centers), axis=1) + RADII), apart


def with_nsopt(model):
    objective, constraints = model(ns)
    result = ns.minimize(objective, constraints=constraints)
    return result.fun, result.violation


def with_dccp(model, seed):
    objective, constraints = model(cp)
    problem = cp.Problem(cp.Minimize(objective), constraints)
    problem.solve(method="dccp", solver="CLARABEL", seed=seed)
    return objective.value, max(np.max(constraint.violation()) for constraint in constraints)


def main():
    common.parser(__doc__, data=False).parse_args()
    warnings.simplefilter("ignore")
    for model in (outside_the_cube, circle_packing):
        with_nsopt(model), with_dccp(model, 0)
        ours, (f, violation) = common.timed(lambda model=model: with_nsopt(model))
        runs = [common.timed(lambda m=model, s=seed: with_dccp(m, s), 1) for seed in range(5)]
        theirs, their_f, their_violation = np.median([(t, *found) for t, found in runs], axis=0)
        print(
            f"{model.__name__}: nsopt {f:.5f} (violation {violation:.0e}) in {1e3 * ours:.1f} ms; "
            f"dccp {their_f:.5f} (violation {their_violation:.0e}) in {1e3 * theirs:.0f} ms; "
            f"{theirs / ours:.1f} times as fast (target 20)"
        )


if __name__ == "__main__":
    main()
