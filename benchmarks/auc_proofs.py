"""Exact AUC maximisation: proofs, their times beside HiGHS's, and results where none is expected.

proofs  each known optimum, to be proved in twice the time of an earlier trial, or in 0.1 s
highs   the same proof by HiGHS on model (3), to be at least 100 times as slow
open    the count on bags40_d8 within 10 s
large   the training AUC within 10 s, beside logistic regression's and the linear MILClassifier's
"""

import tracemalloc
import warnings
from functools import partial

import common
import numpy as np
import scipy.optimize
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from nsopt.learn import AUCClassifier, MILClassifier
from nsopt.problems import auc

OPTIMA = {  # pairs won, and the seconds allowed
    "auc/bags12_d2": (35, 0.1),
    "auc/bags20_d2": (92, 0.1),
    "auc/bags30_d3": (192, 0.1),
    "auc/bags200_d3": (7296, 2),
    "auc/bags60_d4": (743, 0.4),
    "auc/bags60_d5": (706, 6),
    "auc/bags40_d6": (379, 1.2),
    "supervised/haberman": (12924, 3),
    "supervised/banknote": (464747, 16),
}


def load(folder, name):
    """Standardised instances, their bags, and the bags' labels."""
    data = common.load(folder, name)
    return common.standardise(data["X"]), data.get("bag", np.arange(len(data["y"]))), data["y"]


def fit(folder, name, **options):
    """A call that fits the data set, as rows if it has no bags."""
    X, bag, y = load(folder, name)
    samples = X if len(X) == len(y) else common.split_bags(X, bag)
    return partial(AUCClassifier(**options).fit, samples, y)


def verdict(met):
    return "met" if met else "MISSED"


def proofs(args):
    for name, (optimum, allowed) in OPTIMA.items():
        seconds, model = common.timed(fit(args.data, name, time_limit=60))
        result = model.result_
        met = result.status == "optimal" and -result.fun == optimum and seconds <= allowed
        print(
            f"{name:20} {-result.fun:6.0f} of {optimum:6} {result.status:8} {result.nfev:7} nodes"
            f" {seconds:7.3f} s, target {allowed} s: {verdict(met)}"
        )


def highs(args):
    for name in ("auc/bags20_d2", "auc/bags30_d3"):
        X, bag, y = load(args.data, name)
        ours, _ = common.timed(fit(args.data, name))
        arguments = auc.milp(X, 2 * y - 1, bag).arguments
        solve = partial(scipy.optimize.milp, **arguments, options={"time_limit": args.highs_limit})
        theirs, answer = common.timed(solve, repeats=1)
        ending = f"proved {-answer.fun:.0f}" if answer.status == 0 else "had no proof"
        print(
            f"{name:20} HiGHS {ending} after {theirs:.1f} s, {theirs / ours:.0f} times"
            f" {ours:.4f} s, target 100 times: {verdict(theirs >= 100 * ours)}"
        )


def still_open(args):
    result = fit(args.data, "auc/bags40_d8", time_limit=10)().result_
    found = result.history.time[np.argmax(result.history.fun == result.history.fun[-1])]
    print(
        f"auc/bags40_d8        {-result.fun:.0f} pairs after {found:.1f} s, bound"
        f" {-result.bound:.0f}, target 365: {verdict(-result.fun >= 365)}"
    )


def large(args):
    for name in ("supervised/pima", "supervised/magic", "mil/corel_african"):
        X, bag, y = load(args.data, name)
        bags = common.split_bags(X, bag)
        # Each instance gets its bag's label, and a bag its best instance's score.
        w = LogisticRegression(max_iter=1000).fit(X, y[bag]).coef_[0]
        logistic = roc_auc_score(y, [(instances @ w).max() for instances in bags])
        mil = roc_auc_score(y, MILClassifier().fit(bags, y).decision_function(bags))
        seconds, model = common.timed(fit(args.data, name, time_limit=10), repeats=1)
        tracemalloc.start()
        fit(args.data, name, time_limit=3)()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(
            f"{name:20} AUC {model.auc_:.4f} in {seconds:.1f} s and {peak / 1e6:.0f} MB, logistic"
            f" {logistic:.4f}, MIL {mil:.4f}: {verdict(model.auc_ >= max(logistic, mil))}"
        )


def main():
    parts = {"proofs": proofs, "highs": highs, "open": still_open, "large": large}
    parser = common.parser(__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--highs-limit", type=float, default=40, help="seconds for each HiGHS run")
    args = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    fit(args.data, "auc/bags40_d8", max_iter=100)()  # compiles every kernel
    for part in args.parts:
        parts[part](args)


if __name__ == "__main__":
    main()
