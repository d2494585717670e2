"""The experiment of Atasoy's thesis: Tables 4 and 5, and the plots of the gap against time.

Five repeats of 10-fold cross-validation, with features standardised on each training set. One fit
serves all nine offset settings, since they share w. Where the training AUC is 1, every loss is 0
on the same interval, and the nine columns are equal. So the offsets are also compared on bags that
no hyperplane separates: two synthetic sets, and Musk1 reduced to three principal components.
"""

import time
from pathlib import Path

import common
import matplotlib.pyplot as plt
import numpy as np
from sklearn.decomposition import PCA
from sklearn.model_selection import StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nsopt.learn import AUCClassifier, InstanceTransformer
from nsopt.problems import auc

OFFSETS = [("hinge", 1), ("soft", 1), ("hard", 1), *(("ramp", R) for R in (0.01, 0.5, 1, 2, 5, 10))]
THESIS = {  # the accuracy with each offset, Gurobi's seconds a fold, and our target for accuracy
    "musk1": ([63.1, 57.2, 70.5, 60.5, 59.7, 59.6, 59.5, 59.4, 59.1], 2, 72),
    "elephant": ([66.1, 58.6, 70.9, 67.3, 66.1, 65.8, 65.7, 65.5, 65.5], 1100, 77),
    "tiger": ([69.3, 71.1, 69.1, 69.1, 69.1, 69.1, 69.3, 69.3, 70.0], 125, 79),
}
SETS = {name: f"mil/{name}" for name in THESIS} | {
    "bags200_d3": "auc/bags200_d3",
    "bags60_d4": "auc/bags60_d4",
    "musk1_pca3": "mil/musk1",
}


def held_out(data, repeats):
    """The stored folds, or else stratified ones."""
    for repeat in range(repeats):
        if "folds" in data:
            folds = data["folds"][repeat]
            yield from (np.flatnonzero(folds == fold) for fold in np.unique(folds))
        else:
            splitter = StratifiedKFold(10, shuffle=True, random_state=repeat)
            yield from (test for _, test in splitter.split(data["y"], data["y"]))


def run_fold(bags, y, test, transformer):
    """The fitted model, the seconds that it took, and the right test bags with each offset."""
    train = np.setdiff1d(np.arange(len(y)), test)
    bags = InstanceTransformer(transformer).fit([bags[i] for i in train]).transform(bags)
    start = time.perf_counter()
    model = AUCClassifier().fit([bags[i] for i in train], y[train])
    seconds = time.perf_counter() - start
    scores = model.decision_function(bags) - model.intercept_
    offsets = [auc.offset(scores[train], 2 * y[train] - 1, loss, ramp=R) for loss, R in OFFSETS]
    return model, seconds, [np.sum((scores[test] + b > 0) == y[test]) for b in offsets]


def draw_mean_gap(results, ax, name):
    times = np.linspace(0, max(result.history.time[-1] for result in results), 400)
    gaps = []
    for history in (result.history for result in results):
        gap = 100 * (history.fun - history.bound) / np.maximum(np.abs(history.fun), 1)
        gaps.append(gap[np.maximum(np.searchsorted(history.time, times, side="right") - 1, 0)])
    ax.plot(times, np.mean(gaps, axis=0))
    ax.set(title=name, xlabel="seconds", ylabel="mean gap (%)", xlim=0, ylim=0)


def show_row(title, cells):
    print(f"{title:12}" + "".join(f"{cell:>10}" for cell in cells), flush=True)


def report(name, models, seconds, accuracy):
    show_row(name, [f"{value:.1f}" for value in accuracy])
    proved = sum(model.result_.status == "optimal" for model in models)
    summary = (
        f"  {proved} of {len(models)} folds proved, mean training AUC "
        f"{np.mean([model.auc_ for model in models]):.4f}, {np.mean(seconds):.2f} s a fold"
    )
    if name in THESIS:
        theirs, gurobi, target = THESIS[name]
        show_row("  thesis", theirs)
        summary += f" (thesis {gurobi} s); targets: all, 1, under 1 s, and {target}% with hinge"
    print(summary)


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--repeats", type=int, choices=range(1, 6), default=5)
    parser.add_argument("--plot", type=Path, default=Path("auc_gaps.png"), help="the file to save")
    args = parser.parse_args()
    AUCClassifier().fit(np.eye(12), np.arange(12) % 2)  # compiles before anything is timed
    figure, axes = plt.subplots(
        1, len(args.sets), figsize=(3.5 * len(args.sets), 3), squeeze=False, layout="constrained"
    )
    show_row("accuracy, %", [f"ramp {R}" if loss == "ramp" else loss for loss, R in OFFSETS])
    for name, ax in zip(args.sets, axes[0], strict=True):
        data = common.load(args.data, SETS[name])
        bags, y = common.split_bags(data["X"], data["bag"]), data["y"]
        reducers = [PCA(3, random_state=0)] if name.endswith("pca3") else []
        transformer = make_pipeline(StandardScaler(), *reducers)
        folds = [run_fold(bags, y, test, transformer) for test in held_out(data, args.repeats)]
        models, seconds, right = zip(*folds, strict=True)
        report(name, models, seconds, 100 * np.sum(right, axis=0) / (args.repeats * len(y)))
        draw_mean_gap([model.result_ for model in models], ax, name)
    figure.savefig(args.plot)
    print(f"The gaps are in {args.plot}.")


if __name__ == "__main__":
    main()
