"""The transductive SVM: its errors beside SVMlin's, and its growth on sparse data.

errors   The test error on the unlabelled rows of five sets, as the mean over their published
         splits, with default settings and the true class ratio. As for SVMlin's figures, dense
         sets are centred and divided by their root mean square row norm.
growth   The time of a fit on synthetic text, at one size and at ten times that.
"""

import common  # isort: skip

import numpy as np
import scipy.sparse

from nsopt.learn import SVMClassifier, TransductiveSVMClassifier

# name: (labels, the error in % of SVMlin's TSVM with λ = 0.001 and λu = 1)
SETS = {
    "g50c": (50, 10.7),
    "g241c": (10, 20.0),
    "digit1": (10, 17.2),
    "text": (10, 27.4),
    "reuters_svmlight": (10, 6.2),
}


def errors(folder, name, raw):
    """The mean error in % with the labelled rows alone, and with the unlabelled ones too."""
    data, count = common.load(folder, f"semi/{name}"), SETS[name][0]
    X, y, found = data["X"], data["y"].astype(int), []
    if not raw and not scipy.sparse.issparse(X):
        X = X - X.mean(axis=0)
        X /= np.sqrt((X**2).sum(axis=1).mean())
    for known, unknown in zip(data[f"labeled_{count}"], data[f"unlabeled_{count}"], strict=True):
        alone = SVMClassifier().fit(X[known], y[known])
        model = TransductiveSVMClassifier(positive_fraction=y[unknown].mean())
        model.fit(X[np.r_[known, unknown]], np.r_[y[known], np.full(len(unknown), -1)])
        found.append([1 - fit.score(X[unknown], y[unknown]) for fit in (alone, model)])
    return 100 * np.mean(found, axis=0)


def report_errors(folder, names, raw):
    print(f"{'error, %':<18}{'SVM':>8}{'TSVM':>8}{'SVMlin':>8}{'target':>9}")
    rows = []
    for name in names:
        rows.append([*errors(folder, name, raw), SETS[name][1]])
        figures = "".join(f"{value:8.1f}" for value in rows[-1])
        print(f"{name:<18}{figures}   ≤ {rows[-1][2] + 3:4.1f}", flush=True)
    means = np.mean(rows, axis=0)
    print(f"{'mean':<18}{''.join(f'{value:8.1f}' for value in means)}   ≤ {means[2]:4.1f}")


def documents(rows, words=10_000, length=20):
    """Rows of unit length. A third of their words come from their class's part of the topics."""
    rng, y = np.random.default_rng(0), np.arange(rows) % 2
    topical = rng.integers(200, size=(rows, length)) + 150 * y[:, None]
    anywhere = rng.integers(words, size=(rows, length))
    columns = np.where(rng.random((rows, length)) < 1 / 3, topical, anywhere).ravel()
    parts = np.full(columns.size, length**-0.5), columns, np.arange(0, columns.size + 1, length)
    X = scipy.sparse.csr_array(parts, shape=(rows, words))
    X.sum_duplicates()
    return X, y


def report_growth(rows):
    times = []
    for size in (200, rows // 10, rows):  # the first only compiles
        X, y = documents(size)
        given, model = np.where(np.arange(size) < 100, y, -1), TransductiveSVMClassifier()
        times.append(common.timed(lambda m=model, X=X, y=given: m.fit(X, y), repeats=1)[0])
        if size > 200:
            outcome = f"{model.result_.status}, {model.n_iter_} rounds in the last stage"
            error = 1 - model.score(X, y)
            print(f"{size:>9,} rows: {times[-1]:.1f} s, error {error:.1%}, {outcome}")
    print(f"ten times the rows take {times[2] / times[1]:.1f} times as long (target: ≤ 15)")


if __name__ == "__main__":
    parser = common.parser(__doc__)
    parser.add_argument("--only", choices=["errors", "growth"])
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--raw", action="store_true", help="leave the dense sets as they are")
    parser.add_argument("--rows", type=int, default=1_000_000, help="the larger size of growth")
    arguments = parser.parse_args()
    if arguments.only != "growth":
        report_errors(arguments.data, arguments.sets, arguments.raw)
    if arguments.only != "errors":
        report_growth(arguments.rows)
