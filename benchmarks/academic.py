"""The bundle method on the 72 academic DC instances, at its default setting.

An instance is reached when f − f* ≤ 1e-4·max(1, |f*|). Beside the published starts, it runs
variants that no setting could have been fitted to: random starts, and rotated and shifted copies.
"""

import csv
import time

import common
import numpy as np
import scipy.fft

import nsopt as ns
from nsopt.problems import academic

TIME_LIMIT = 20


def published(problem, rng):
    return problem, {}


def oracles(problem, rng):
    """The same functions as plain Python callables."""
    function = ns.DCFunction(problem.function.f1, problem.function.f2)
    return ns.Problem(function, problem.start, best=problem.best), {"time_limit": 10 * TIME_LIMIT}


def restarts(problem, rng):
    return problem, {"n_starts": 16}


def random_start(problem, rng):
    """Uniform in a box twice as wide as the published start needs, and at least [−2, 2]."""
    half = 2 * max(1, np.abs(problem.start).max())
    return problem.with_start(rng.uniform(-half, half, problem.size)), {}


def rotated(problem, rng):
    """f(Q(x − shift)), with Q two rounds of random signs and an orthonormal cosine transform."""
    signs, shift = rng.choice([-1.0, 1.0], (2, problem.size)), rng.normal(size=problem.size)

    def forward(x):
        return scipy.fft.dct(signs[1] * scipy.fft.dct(signs[0] * x, norm="ortho"), norm="ortho")

    def backward(y):
        return signs[0] * scipy.fft.idct(signs[1] * scipy.fft.idct(y, norm="ortho"), norm="ortho")

    def turned(component):
        def oracle(x):
            value, subgradient = component(forward(x - shift))
            return value, backward(subgradient)

        return oracle

    function = ns.DCFunction(turned(problem.function.f1), turned(problem.function.f2))
    return ns.Problem(function, backward(problem.start) + shift, best=problem.best), {}


VARIANTS = {f.__name__: f for f in (published, oracles, restarts, random_start, rotated)}


def run(variant, verbose):
    """Evaluations to reach (None for a miss) and seconds, by (number, n)."""
    rng, rows = np.random.default_rng(0), {}
    for number, sizes in academic.SIZES.items():
        for n in sizes:
            problem, options = variant(academic.instance(number, n), rng)
            start = time.perf_counter()
            result = ns.minimize(problem, method="bundle", **{"time_limit": TIME_LIMIT, **options})
            seconds = time.perf_counter() - start
            reached = result.history.fun - problem.best <= 1e-4 * max(1, abs(problem.best))
            needed = int(result.history.nfev[reached.argmax()]) if reached.any() else None
            rows[number, n] = needed, seconds
            if verbose:
                gap = result.fun - problem.best
                print(number, n, f"{gap:.2g} {needed} {result.nfev} {seconds:.3f} {result.status}")
    return rows


def report(name, rows):
    reached = {key: needed for key, (needed, _) in rows.items() if needed}
    missed = " ".join(f"{number}/{n}" for number, n in rows if (number, n) not in reached)
    print(
        f"{name:<13} {sum(number <= 10 for number, _ in reached)} of 46, {len(reached)} of 72, "
        f"median {np.median(list(reached.values())):g} evaluations, "
        f"{sum(seconds for _, seconds in rows.values()):.1f} s in all, "
        f"Problem 4 with n = 200 in {rows[4, 200][1]:.2f} s; missed: {missed}",
        flush=True,
    )


def report_published(path):
    """The recorded runs of other codes. Their times are from another machine."""
    solvers = {}
    with open(path, newline="") as table:
        for row in csv.DictReader(table):
            needed = int(row["hit_n_f"] or 1) if row["reached_1e4"] == "1" else None
            key = int(row["problem"]), int(row["n"])
            solvers.setdefault(row["solver"], {})[key] = needed, float(row["cpu_s"] or 0)
    for name, rows in solvers.items():
        report(name, rows)


def main():
    parser = common.parser(__doc__, data=False)
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    parser.add_argument("--reference", help="a CSV of other solvers' runs, to print beside ours")
    parser.add_argument("--verbose", action="store_true", help="print every instance")
    args = parser.parse_args()
    print("Targets: 43 of 46, 65 of 72, median 30, 80 s, Problem 4 in 1 s; with restarts 70.")
    ns.minimize(academic.instance(1))
    for name in args.variants:
        report(name, run(VARIANTS[name], args.verbose))
    if args.reference:
        report_published(args.reference)


if __name__ == "__main__":
    main()
