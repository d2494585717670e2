"""The linear SVM on the training rows of a9a, against LinearSVC(loss="hinge").

LinearSVC runs to its default tolerance. SVMClassifier runs at its default, and at the loosest
`tol` at which its objective is no higher than LinearSVC's. Both are judged by the objective with
a free offset. LinearSVC also penalises the offset, which is not counted against it.
"""

from functools import partial

import common
import numpy as np
from sklearn.svm import LinearSVC

from nsopt.learn import SVMClassifier


def main():
    parser = common.parser(__doc__)
    parser.add_argument("--C", type=float, default=1.0)
    parser.add_argument("--rows", type=int, help="use only the first so many rows")
    args = parser.parse_args()
    data = common.load(args.data, "supervised/a9a")
    train, test = data["train_idx"][: args.rows], data["test_idx"]
    X, y = data["X"][train], data["y"][train]
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)  # for liblinear

    def objective(model):
        w, margins = model.coef_[0], (2.0 * y - 1) * model.decision_function(X)
        return w @ w / 2 + args.C * np.maximum(1 - margins, 0).sum()

    def report(name, model):
        seconds, _ = common.timed(partial(model.fit, X, y))
        accuracy = 100 * model.score(data["X"][test], data["y"][test])
        print(f"{name:26} {seconds:7.3f} s  f = {objective(model):.4f}  accuracy {accuracy:.2f}%")
        return seconds

    peer = LinearSVC(C=args.C, loss="hinge", max_iter=10**7, random_state=0)
    peer_seconds = report("LinearSVC", peer)
    for tol in 10.0 ** -np.arange(2, 11):
        matched = SVMClassifier(C=args.C, tol=tol).fit(X, y)
        if objective(matched) <= objective(peer):
            break
    else:
        raise SystemExit("SVMClassifier did not reach the objective of LinearSVC")
    report("SVMClassifier", SVMClassifier(C=args.C))
    seconds = report(f"SVMClassifier, tol={tol:.0e}", matched)
    print(f"time at an equal objective {seconds / peer_seconds:7.2f} times (target: at most 1.5)")


if __name__ == "__main__":
    main()
