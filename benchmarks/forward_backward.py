"""Smooth functions plus a term with a prox, beside scikit-learn's solver for each model.

Times include building the model, and nsopt has tol=1e-4. The softmax comes at two sizes, to show
how the time grows with the rows.
"""

import warnings
from functools import partial

import common
import numpy as np
from scipy.special import logsumexp
from sklearn.covariance import graphical_lasso
from sklearn.decomposition import NMF
from sklearn.linear_model import LogisticRegression

import nsopt as ns


def softmax(rng, rows, features=50, classes=6):
    X, every = rng.normal(size=(rows, features)), np.arange(rows)
    truth = rng.normal(size=(features, classes)) / 4
    y = np.argmax(X @ truth + rng.gumbel(size=(rows, classes)), axis=1)

    def model():
        scores = X @ (W := ns.Variable(truth.shape))
        loss = ns.sum(ns.log_sum_exp(scores, axis=1) - scores[every, y])
        return ns.Problem(loss + ns.sum_squares(W) / 2)

    def peer():
        W = LogisticRegression(fit_intercept=False, tol=1e-5).fit(X, y).coef_.T
        return logsumexp(X @ W, axis=1).sum() - (X @ W)[every, y].sum() + np.sum(W**2) / 2

    return model, peer


def nonnegative_factors(rng, m=400, n=200, rank=6):
    M = rng.exponential(size=(m, rank)) @ rng.exponential(size=(rank, n)) + rng.random((m, n))
    A, B = rng.random((m, rank)), rng.random((rank, n))

    def model():
        U, V = ns.Variable(A.shape, nonneg=True), ns.Variable(B.shape, nonneg=True)
        return ns.Problem(ns.sum_squares(U @ V - M), {U: A, V: B})

    peer = NMF(rank, init="custom", tol=1e-5, max_iter=5000)
    return model, lambda: peer.fit(M, W=A.copy(), H=B.copy()).reconstruction_err_ ** 2


def sparse_precision(rng, n=60):
    X = rng.normal(size=(200, n))
    S, weights = np.cov((X + np.roll(X, 1, axis=1) / 2).T), (1 - np.eye(n)) / 10

    def model():
        P = ns.Variable((n, n), symmetric=True)
        return ns.Problem(ns.sum(S * P + weights * abs(P)) - ns.log_det(P), np.eye(n))

    def peer():
        P = graphical_lasso(S, 0.1)[1]
        return np.sum(S * P + weights * abs(P)) - np.linalg.slogdet(P)[1]

    return model, peer


MODELS = {
    "softmax, 3,000 rows": partial(softmax, rows=3000),
    "softmax, 30,000 rows": partial(softmax, rows=30_000),
    "nonnegative factors": nonnegative_factors,
    "graphical lasso": sparse_precision,
}


def main():
    common.parser(__doc__, data=False).parse_args()
    warnings.simplefilter("ignore")
    print(
        "| model | seconds | times the peer's | f over the peer's | status |\n" + "|---" * 5 + "|"
    )
    for name, make in MODELS.items():
        model, peer = make(np.random.default_rng(0))
        ours, result = common.timed(lambda model=model: ns.minimize(model(), tol=1e-4))
        theirs, goal = common.timed(peer)
        figures = f"{ours:.3f} | {ours / theirs:.2f} | {result.fun / goal:.6f}"
        print(f"| {name} | {figures} | {result.status} |")


if __name__ == "__main__":
    main()
