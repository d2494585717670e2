"""Bag accuracy of MILClassifier on the stored folds: five repeats of ten.

Within each training set, 5-fold cross-validation chooses the scaler, the kernel, the pooling and C,
by accuracy. A second row averages the scores of the five best settings instead of taking one.
Scalers and kernel maps see only that training set. Each map is built once and serves all its inner
folds, which is what makes this faster than GridSearchCV.
"""

from collections import Counter
from itertools import product

import common
import numpy as np
from joblib import Parallel, delayed
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from nsopt.learn import InstanceTransformer, MILClassifier

TARGETS = {"musk1": (85, 87.1), "elephant": (81.5, 87.4), "tiger": (81, 82.8)}  # at least; to beat
SCALERS = {"standard": StandardScaler, "min-max": MinMaxScaler}
# An rbf kernel's gamma, times the mean squared distance between instances. None is linear.
SHARPNESS = [None, 1, 4]
POOLINGS = ["max", "mean"]
COMMITTEE = 5
CS = {
    ("linear", "max"): [0.01, 0.1, 1],
    ("linear", "mean"): [0.1, 1, 10],
    ("rbf", "max"): [1, 10],
    ("rbf", "mean"): [10, 100],
}


def mapped(bags, y, train, sharpness):
    """All the bags, in the features of a kernel map that is fitted to the training bags."""
    if sharpness is None:
        return bags
    training = [bags[i] for i in train]
    gamma = sharpness / (2 * np.vstack(training).var(axis=0).sum())
    model = MILClassifier(pooling="mean", kernel="rbf", gamma=gamma).fit(training, y[train])
    ends = np.cumsum([len(bag) for bag in bags])
    return np.split(model.feature_map_.transform(np.vstack(bags)), ends[:-1])


def candidates(bags, y, train, poolings):
    """Each setting, its model and its bags."""
    for name, sharpness in product(SCALERS, SHARPNESS):
        scaler = InstanceTransformer(SCALERS[name]()).fit([bags[i] for i in train])
        features = mapped(scaler.transform(bags), y, train, sharpness)
        kernel = "linear" if sharpness is None else "rbf"
        for pooling in poolings:
            for C in CS[kernel, pooling]:
                model = MILClassifier(C=C, pooling=pooling, class_weight="balanced")
                yield (pooling, name, kernel, sharpness, C), model, features


def scores(candidate, y, train, test):
    """The test bags' scores, after a fit to the training bags."""
    _, model, bags = candidate
    return model.fit([bags[i] for i in train], y[train]).decision_function([bags[i] for i in test])


def run_fold(bags, y, in_test, poolings):
    """For each way of choosing: its best setting, and how many test bags it gets right."""
    train, test = np.flatnonzero(~in_test), np.flatnonzero(in_test)
    splits = StratifiedKFold(5, shuffle=True, random_state=0).split(train, y[train])
    inner = [(train[a], train[b]) for a, b in splits]

    def wrong(candidate):
        return sum(np.sum((scores(candidate, y, a, b) > 0) != y[b]) for a, b in inner)

    def outcome(chosen):
        total = sum(scores(candidate, y, train, test) for candidate in chosen)
        return chosen[0][0], np.sum((total > 0) == y[test])

    ranked = sorted(candidates(bags, y, train, poolings), key=wrong)
    ways = {"the best setting": ranked[:1], f"mean of the best {COMMITTEE}": ranked[:COMMITTEE]}
    for pooling in poolings:
        ways[f"{pooling} pooling alone"] = [c for c in ranked if c[1].pooling == pooling][:1]
    return {way: outcome(chosen) for way, chosen in ways.items()}


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--poolings", nargs="+", choices=POOLINGS, default=POOLINGS)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    for name in args.sets:
        data = common.load(args.data, f"mil/{name}")
        bags, y = common.split_bags(data["X"], data["bag"]), data["y"]
        repeats = [
            Parallel(args.jobs)(
                delayed(run_fold)(bags, y, folds == fold, args.poolings)
                for fold in np.unique(folds)
            )
            for folds in data["folds"][: args.repeats]
        ]
        print("{}: target at least {}%, to beat {}%".format(name, *TARGETS[name]))
        for row in repeats[0][0]:
            accuracy = [100 * sum(fold[row][1] for fold in folds) / len(y) for folds in repeats]
            chosen = Counter(fold[row][0] for folds in repeats for fold in folds)
            setting, count = chosen.most_common(1)[0]
            print(
                f"  {row:19} {np.mean(accuracy):.1f}% ± {np.std(accuracy):.1f}"
                f"  most chosen, {count} times: {setting}",
                flush=True,
            )


if __name__ == "__main__":
    main()
