"""The minima that restarts reach: k-means on iris, and the multiple-instance model with C = 1."""

import common
import numpy as np
from sklearn.datasets import load_iris

import nsopt as ns
from nsopt.problems import clustering, mil

IRIS = {2: 152.348, 3: 78.8514, 4: 57.2285, 5: 46.4462}
MIL = {"musk1": 5.8, "elephant": 25.3, "tiger": 13.2}
SEEDS = range(5)


def minima(problem, n_starts):
    return [ns.minimize(problem, n_starts=n_starts, random_state=seed).fun for seed in SEEDS]


def main():
    args = common.parser(__doc__).parse_args()
    for k, best in IRIS.items():
        found = minima(clustering.problem(load_iris().data, k), 32)
        print(f"iris, k = {k}, 32 starts: {np.round(found, 4)} (best known {best})")
    for name, target in MIL.items():
        data = common.load(args.data, f"mil/{name}")
        problem = mil.problem(common.standardise(data["X"]), 2.0 * data["y"] - 1, data["bag"])
        found = minima(problem, 16)
        print(
            f"{name}: one start {ns.minimize(problem).fun:.2f}; 16 starts {np.round(found, 2)}, "
            f"median {np.median(found):.2f} (target {target})"
        )


if __name__ == "__main__":
    main()
