"""What recording the default history adds to a solve. The target is under 5%.

Each case is solved in turn with the real monitor, and with one that keeps the limits and the best
point but no history. Both make the same iterations.
"""

import common  # isort: skip

import math

import numpy as np

import nsopt as ns
from nsopt.data import musk1
from nsopt.problems import academic, mil

TARGET = 0.05


class Forgetful(ns.Monitor):
    """Does only what a run cannot do without."""

    def record(self, x, fun, *, evaluations=1, **_):
        self.nit += 1
        self.nfev += evaluations
        self._keep(x, float(fun))
        if self.nit == 0:
            self._first = float(fun)
        return self.expired()

    def _record_batch(self, x, log, seconds):
        self.nit += len(log)
        self.nfev += len(log)
        self._keep(x, float(log[-1, 0]))

    def _history(self):
        return None


def cases():
    data = musk1()
    model = mil.problem(common.standardise(data.X), np.where(data.y > 0, 1, -1), data.groups)
    small, medium = academic.instance(1), academic.instance(4, 50)
    oracles = ns.Problem(ns.DCFunction(medium.function.f1, medium.function.f2), medium.start)
    return {
        "small-bundle": (small, ns.ProximalBundle()),
        "small-dca": (small, ns.DCA()),
        "medium-bundle": (medium, ns.ProximalBundle()),
        "oracles-bundle": (oracles, ns.ProximalBundle()),
        "musk1-bundle": (model, ns.ProximalBundle()),
        "musk1-dca": (model, ns.DCA()),
    }


def measure(problem, solver, rounds):
    """The least times with and without a history, and the iterations."""
    ns.minimize(problem, method=solver, max_iter=1)  # compiles
    least, courses = {ns.Monitor: math.inf, Forgetful: math.inf}, set()
    for _ in range(rounds):
        for kind in least:
            seconds, result = common.timed(
                lambda kind=kind: solver.solve(problem, kind(tol=1e-8)), repeats=20, budget=0.1
            )
            least[kind] = min(least[kind], seconds)
            courses.add((result.nit, result.fun))
    if len(courses) > 1:
        raise RuntimeError(f"the runs differ, so their times cannot be compared: {courses}")
    return least[ns.Monitor], least[Forgetful], result.nit


def main():
    available = cases()
    parser = common.parser(__doc__, data=False)
    parser.add_argument("--cases", nargs="+", choices=list(available), default=list(available))
    parser.add_argument("--rounds", type=int, default=7)
    args = parser.parse_args()
    print(f"{'case':<16}{'iterations':>11}{'with':>12}{'without':>12}{'cost':>8}  target")
    for name in args.cases:
        kept, dropped, iterations = measure(*available[name], args.rounds)
        cost = 1 - dropped / kept
        print(
            f"{name:<16}{iterations:>11}{1e3 * kept:>9.3f} ms{1e3 * dropped:>9.3f} ms{cost:>8.1%}"
            f"  under {TARGET:.0%}: {'met' if cost < TARGET else 'MISSED'}"
        )


if __name__ == "__main__":
    main()
