"""A tiny lasso and a path of weights, against scikit-learn and, if it is installed, adelie.

nsopt's times include building the expression. Each peer gets the loosest of its tolerances at which
its objectives are within 1e-6 of nsopt's, or else its tightest.
"""

import warnings
from functools import partial
from importlib.util import find_spec

import common
import numpy as np
from sklearn.linear_model import Lasso, lasso_path

import nsopt as ns

TOLERANCES = 1e-4, 1e-5, 1e-6, 1e-8


def data(rows, columns, correlation, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, columns))
    for j in range(1, columns):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    w = np.zeros(columns)
    w[rng.choice(columns, min(20, columns), replace=False)] = rng.normal(size=min(20, columns))
    return X, X @ w + rng.normal(size=rows)


def objectives(X, y, alphas, W):
    return ((W @ X.T - y) ** 2).mean(axis=1) / 2 + alphas * np.abs(W).sum(axis=1)


def one_fit(X, y, alphas):
    w = ns.Variable(X.shape[1])
    f = ns.sum_squares(X @ w - y) / (2 * len(y)) + alphas[0] * ns.norm(w, 1)
    return ns.minimize(f).x[None]


def whole_path(X, y, alphas):
    w, alpha = ns.Variable(X.shape[1]), ns.Parameter(nonneg=True)
    f = ns.sum_squares(X @ w - y) / (2 * len(y)) + alpha * ns.norm(w, 1)
    return np.array([result.x for result in ns.path(f, alpha, alphas)])


def sklearn_fit(X, y, alphas, tol):
    return Lasso(alphas[0], fit_intercept=False, tol=tol).fit(X, y).coef_[None]


def sklearn_path(X, y, alphas, tol):
    return lasso_path(X, y, alphas=alphas, tol=tol, max_iter=10**5)[1].T


def adelie_path(X, y, alphas, tol):
    import adelie

    options = {"intercept": False, "early_exit": False, "progress_bar": False, "tol": tol / 1e3}
    glm = adelie.glm.gaussian(y)
    return adelie.grpnet(np.asfortranarray(X), glm, lmda_path=alphas, **options).betas.toarray()


def compare(name, ours, peers, X, y, alphas, repeats):
    best = objectives(X, y, alphas, ours(X, y, alphas))
    runs = {"nsopt": partial(ours, X, y, alphas)}
    for label, peer in peers.items():
        for tol in TOLERANCES:
            runs[label] = partial(peer, X, y, alphas, tol)
            if (objectives(X, y, alphas, runs[label]()) <= best * (1 + 1e-6)).all():
                break
    times = dict.fromkeys(runs, np.inf)
    for _ in range(3):  # They take turns, as machines drift.
        for label, run in runs.items():
            times[label] = min(times[label], common.timed(run, repeats, budget=1)[0])
    own = times.pop("nsopt")
    cells = (f"{label} {1e3 * t:8.2f} ms, ratio {own / t:5.2f}" for label, t in times.items())
    print(f"{name:44} nsopt {1e3 * own:8.2f} ms | {' | '.join(cells)}", flush=True)


def main():
    parser = common.parser(__doc__, data=False)
    parser.add_argument("--seed", type=int, default=0)
    seed = parser.parse_args().seed
    warnings.simplefilter("ignore")
    for rows in (20, 100, 1000):
        X, y = data(rows, 5, 0.5, seed)
        alpha = 0.1 * np.abs(y @ X).max(keepdims=True) / rows
        compare(f"one fit, {rows} × 5", one_fit, {"scikit-learn": sklearn_fit}, X, y, alpha, 200)
    peers = {"scikit-learn": sklearn_path} | (
        {"adelie": adelie_path} if find_spec("adelie") else {}
    )
    for correlation, depth in ((0.0, 0.1), (0.5, 0.05), (0.5, 0.01)):
        X, y = data(500, 5000, correlation, seed)
        alphas = np.geomspace(1, depth, 50) * np.abs(y @ X).max() / len(y)
        name = f"path to {depth}, 500 × 5,000, correlation {correlation}"
        compare(name, whole_path, peers, X, y, alphas, 3)


if __name__ == "__main__":
    main()
