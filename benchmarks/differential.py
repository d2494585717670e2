"""Judge every method's claims on random problems whose answers are known.

Prints how many runs were right, gave up, met a limit or claimed something false, and then each
false claim with its seed. `--only SEED` runs that problem again, and `--keep GROUP` then stores it
for the tests. The exit status is 1 if any claim is false. The problems and the judge are those of
tests/support/random_problems.
"""

import sys
from collections import Counter
from pathlib import Path

import common
from joblib import Parallel, delayed

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from random_problems import (
    CURVED,
    FAMILIES,
    METHODS,
    OUTCOMES,
    ROUTED,
    STRUCTURED,
    VARIANTS,
    WIDE,
    WIDE_FAMILIES,
    keep,
    problem_of,
    run,
    seeds,
)

SEEDS_APART = 10**7
"""Problems' seeds start at this multiple of --seed, so that no two values share a problem."""


def arguments():
    parser = common.parser(__doc__, data=False)
    parser.add_argument("--problems", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1, help="0 gives the problems of the tests")
    parser.add_argument("--only", type=int, nargs="+", metavar="SEED", help="run these problems")
    parser.add_argument("--keep", metavar="GROUP", help="store the problems of --only as data")
    parser.add_argument("--wide", action="store_true", help="30 to 80 variables, not 2 to 7")
    parser.add_argument("--curved", action="store_true", help="with roots, poles and products")
    parser.add_argument("--structured", action="store_true", help="with spectra, groups and chains")
    parser.add_argument("--routed", action="store_true", help="with penalties, frames and budgets")
    parser.add_argument("--bare", action="store_true", help="as oracles with no split; not for dca")
    parser.add_argument("--family", nargs="+", choices=FAMILIES)
    parser.add_argument("--variant", nargs="+", choices=VARIANTS)
    parser.add_argument("--method", nargs="+", choices=METHODS, default=["auto", "dca", "bundle"])
    parser.add_argument("--time-limit", type=float, default=5, help="seconds for each run")
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument(
        "--list", nargs="+", choices=OUTCOMES, default=["false"], help="runs to list"
    )
    options = parser.parse_args()
    if options.keep and not options.only:
        parser.error("--keep stores the problems that --only names")
    return options


def table(trials, field, methods):
    print(f"\n| {field} | {' | '.join(methods)} |\n|{'---|' * (len(methods) + 1)}")
    counts = Counter((getattr(t, field), t.method, t.outcome) for t in trials)
    counts += Counter(("all", t.method, t.outcome) for t in trials)
    for name in [*sorted({getattr(t, field) for t in trials}), "all"]:
        cells = (" / ".join(f"{counts[name, m, o]:>3}" for o in OUTCOMES) for m in methods)
        print(f"| {name:<20} | {' | '.join(cells)} |")


def main():
    options = arguments()
    for seed in options.only if options.keep else ():
        print(f"seed {seed} is kept in {keep(problem_of(seed), options.keep)}")
    first = options.seed * SEEDS_APART + options.wide * WIDE
    families = options.family or (WIDE_FAMILIES if options.wide else None)
    chosen = options.only or seeds(options.problems, first, families, options.variant)
    if (options.curved or options.structured or options.routed) and not options.only:
        first += CURVED if options.curved else STRUCTURED if options.structured else ROUTED
        chosen = range(first, first + options.problems)
    trials = Parallel(options.jobs)(
        delayed(run)(seed, method, options.bare, time_limit=options.time_limit)
        for seed in chosen
        for method in options.method
    )
    print(f"{len(chosen)} problems. Each cell is {' / '.join(OUTCOMES)}.")
    for field in ("family", "variant"):
        table(trials, field, options.method)
    print()
    for trial in trials:
        if options.only or trial.outcome in options.list:
            print(trial)
    return any(trial.claims for trial in trials)


if __name__ == "__main__":
    sys.exit(main())
