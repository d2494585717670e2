"""How the time and memory of a fit grow with ten times the rows, on synthetic data.

mil: bags of 10 normal instances of 50 features. One instance of a positive bag is shifted by 4.
    Each bag is an array of its own, so the fit has to copy them into one.
transductive: rows of 20 words out of 10,000, as a sparse matrix. One row in 100 has a label.

Extra memory is the peak that tracemalloc sees during a fit, over the size of X. It covers the
compiled code too, which allocates nothing of its own.
"""

import tracemalloc
from functools import partial

import common
import numpy as np
import scipy.sparse as sp

from nsopt import learn


def mil(rows, rng):
    X, y = rng.standard_normal((rows // 10, 10, 50)), np.arange(rows // 10) % 2
    X[:, 0] += 4 / np.sqrt(50) * y[:, None]
    return learn.MILClassifier(), [bag.copy() for bag in X], y, X.nbytes


def transductive(rows, rng):
    y = np.arange(rows) % 2
    words = rng.integers(0, 10_000, (rows, 20), dtype=np.int32)
    words[:, :4] = rng.integers(0, 150, (rows, 4)) + 100 * y[:, None]  # the two topics overlap
    starts = np.arange(0, words.size + 1, 20, dtype=np.int32)
    X = sp.csr_array((np.full(words.size, 20**-0.5), words.ravel(), starts), (rows, 10_000))
    X.sum_duplicates()
    y[rows // 100 :] = -1
    size = X.data.nbytes + X.indices.nbytes + X.indptr.nbytes
    return learn.TransductiveSVMClassifier(), X, y, size


def peak_memory(run):
    tracemalloc.start()
    run()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main():
    cases = {"mil": mil, "transductive": transductive}
    parser = common.parser(__doc__, data=False)
    parser.add_argument("--models", nargs="+", choices=cases, default=list(cases))
    parser.add_argument("--rows", type=int, default=1_000_000, help="the larger size")
    args = parser.parse_args()
    for name in args.models:
        model, X, y, _ = cases[name](2000, np.random.default_rng(0))
        model.fit(X, y)  # loads the compiled code
        times = []
        for rows in (args.rows // 10, args.rows):
            model, X, y, size = cases[name](rows, np.random.default_rng(0))
            times.append(common.timed(partial(model.fit, X, y), repeats=3, budget=10)[0])
            print(
                f"{name:13} {rows:>9,} rows {times[-1]:8.2f} s  {model.result_.status}", flush=True
            )
        print(f"{name:13} growth in time {times[1] / times[0]:.1f} (target: at most 15)")
        if name == "mil":
            memory = peak_memory(partial(model.fit, X, y)) / size
            print(f"{name:13} extra memory {memory:.2f} times the data (target: at most 2)")


if __name__ == "__main__":
    main()
