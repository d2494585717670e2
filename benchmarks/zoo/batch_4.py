"""The fourth batch of models written from the manual alone, which has since served for tuning.

They are written as in `set_aside`, and ``run.py DATA --set batch_4`` runs them.
"""

import numpy as np
from convex_models import times
from further_models import lbfgs, soft
from samples import correlated, instances, regression, table
from scipy import spatial, special
from sklearn import linear_model, svm

import nsopt as ns


def octagonal_shrinkage(m):
    """The larger magnitude in each pair of coefficients is penalised, which ties them in groups."""
    X, y = regression(200, 80, active=20)
    w, (i, j) = m.Variable(80), np.triu_indices(80, 1)
    pairs = m.sum(m.maximum(m.abs(w[i]), m.abs(w[j])))
    return m.sum_squares(X @ w - y) / 2 + 5 * m.norm(w, 1) + pairs / 4, []


def minimax_probability_machine(m):
    """A sparse plane with the least worst-case error, given each class's mean and covariance."""
    X, y = instances("musk1")
    w, classes = m.Variable(X.shape[1]), (X[y > 0], X[y < 0])
    roots = [np.linalg.cholesky(np.cov(A.T) + np.eye(w.size) / 100).T for A in classes]
    spread, gap = sum(m.norm(R @ w, 2) for R in roots), classes[0].mean(0) - classes[1].mean(0)
    return spread + m.norm(w, 1) / 50, [gap @ w == 1]


def matched_case_control(m):
    """Conditional logistic regression with a lasso, on 400 strata of a case and four controls."""
    X, y = regression(2000, 50)
    cases = 5 * np.arange(400) + y.reshape(400, 5).argmax(1)
    w = m.Variable(50)
    scores = (X @ w).reshape((400, 5), order="C")
    return m.sum(m.log_sum_exp(scores, axis=1)) - X[cases].sum(0) @ w + 10 * m.norm(w, 1), []


def reduced_convex_hulls(m):
    """The nearest points of two classes' hulls, in which no row may have much weight."""
    X, y = table("magic")
    X, y = X[::4], y[::4]
    P, N = X[y > 0], X[y < 0]
    a, b, most = m.Variable(len(P), nonneg=True), m.Variable(len(N), nonneg=True), 2 / len(y) / 0.6
    return m.sum_squares(a @ P - b @ N), [m.sum(a) == 1, m.sum(b) == 1, a <= most, b <= most]


def monotone_surface(m):
    """Weighted isotonic regression of a response that rises with each of two doses."""
    rng, n = np.random.default_rng(0), 60
    (i, j), counts = np.indices((n, n)) / n, rng.integers(1, 10, (n, n))
    means = special.expit(6 * (i + j + i * j - 1)) + rng.normal(size=(n, n)) / np.sqrt(counts) / 3
    Z = m.Variable((n, n))
    return m.sum(times(m, counts, m.square(Z - means))), [Z[1:] >= Z[:-1], Z[:, 1:] >= Z[:, :-1]]


def sparse_subspace_clustering(m):
    """Each of 75 points near three subspaces is a sparse combination of the others."""
    rng, n = np.random.default_rng(0), 75
    X = np.hstack([rng.normal(size=(20, 4)) @ rng.normal(size=(4, 25)) for _ in range(3)])
    X = X / np.linalg.norm(X, axis=0) + rng.normal(size=X.shape) / 50
    C, own = m.Variable((n, n)), np.arange(n)
    return m.sum(m.abs(C)) + 10 * m.sum_squares(X - X @ C), [C[own, own] == 0]


def definite_sparse_covariance(m):
    """Soft thresholding of a covariance matrix, which must stay positive definite."""
    X, n = correlated(12, 35)[0], 35
    S, apart = m.Variable((n, n), symmetric=True), 1 - np.eye(n)
    f = m.sum_squares(S - np.corrcoef(X.T)) / 2 + m.sum(m.abs(times(m, apart, S))) / 10
    return f, [m.lambda_min(S) >= 0.05]


def rank_lasso(m):
    """The Wilcoxon loss, which is the mean gap between two residuals, resists heavy tails."""
    X, y = regression(90, 40, active=5)
    y = y + np.random.default_rng(0).standard_t(2, 90)
    w, (i, j) = m.Variable(40), np.triu_indices(90, 1)
    r = y - X @ w
    return m.mean(m.abs(r[i] - r[j])) + m.norm(w, 1) / 6, []


def ramp_svm():
    """The hinge is capped at 2, and a tenth of the labels are flipped."""
    X, y = table("magic")
    X, y = X[::6], y[::6]
    y, d = np.where(np.random.default_rng(0).random(len(y)) < 0.1, -y, y), X.shape[1]

    def ours(solve):
        w, b = ns.Variable(d), ns.Variable()
        losses = ns.minimum(ns.pos(1 - y * (X @ w + b)), 2)
        return solve(ns.sum_squares(w) / 2 + ns.sum(losses) / 20, np.zeros(d + 1))

    def peer():
        """It refits an SVM to the rows that are below the cap."""
        kept, before = np.ones(len(y), dtype=bool), np.inf
        while True:
            fit = svm.SVC(kernel="linear", C=1 / 20).fit(X[kept], y[kept])
            w, b = fit.coef_[0], fit.intercept_[0]
            losses = np.maximum(1 - y * (X @ w + b), 0)
            if (f := w @ w / 2 + np.minimum(losses, 2).sum() / 20) > before * (1 - 1e-4):
                return f, w, b
            kept, before = losses < 2, f

    return ours, peer


def transformed_l1_regression():
    """The penalty 2|w| / (1 + |w|) lies between a count and the l1 norm."""
    X, y = regression(600, 3000, active=25)
    lam = 45

    def ours(solve):
        w = ns.Variable(3000)
        penalty = ns.sum(2 - 2 / (1 + ns.abs(w)))
        return solve(ns.sum_squares(X @ w - y) / 2 + lam * penalty, np.zeros(3000))

    def peer():
        """It solves reweighted lassos, each from the last one's point."""
        lasso = linear_model.Lasso(lam / len(y), fit_intercept=False, warm_start=True)
        w, before = np.zeros(3000), np.inf
        while True:
            scale = (1 + abs(w)) ** 2 / 2
            lasso.coef_ = w / scale
            w = lasso.fit(X * scale, y).coef_ * scale
            f = np.sum((X @ w - y) ** 2) / 2 + lam * np.sum(2 - 2 / (1 + abs(w)))
            if f > before * (1 - 1e-6):
                return f, w
            before = f

    return ours, peer


def fuzzy_c_means():
    """Each row has a share in each of six overlapping clusters."""
    rng, n, k = np.random.default_rng(0), 15_000, 6
    X = 1.5 * rng.normal(size=(k, 8))[np.arange(n) % k] + rng.normal(size=(n, 8))

    def shares(centres):
        squares = spatial.distance.cdist(X, centres, "sqeuclidean")
        return 1 / squares / np.sum(1 / squares, axis=1, keepdims=True), squares

    start = X[:k] / 2
    first = shares(start)[0]

    def ours(solve):
        U, V = ns.Variable((n, k), nonneg=True), ns.Variable((k, 8))
        squares = ns.stack([ns.squared_distances(X, V[j]) for j in range(k)], axis=1)
        f = ns.sum(U**2 * squares)
        return solve(f, {U: first, V: start}, constraints=[ns.sum(U, axis=1) == 1])

    def peer():
        """It alternates between the centres and the shares."""
        U, before = first, np.inf
        while True:
            V = (U**2).T @ X / np.sum(U**2, axis=0)[:, None]
            U, squares = shares(V)
            if (f := np.sum(U**2 * squares)) > before * (1 - 1e-7):
                return f, U, V
            before = f

    return ours, peer


def sparse_canonical_pair():
    """Two sparse unit vectors give the views' projections the largest covariance."""
    rng, n, p, q = np.random.default_rng(0), 200, 4000, 3500
    hidden = rng.normal(size=(n, 1))
    X, Y = (rng.normal(size=(n, d)) + hidden * (np.arange(d) < 60) / 2 for d in (p, q))
    C, lam = X.T @ Y / n, 0.15
    start = [np.full(d, d**-0.5) for d in (p, q)]
    for _ in range(5):
        start = [each / np.linalg.norm(each) for each in (C @ start[1], start[0] @ C)]

    def ours(solve):
        u, v = ns.Variable(p), ns.Variable(q)
        f = lam * (ns.norm(u, 1) + ns.norm(v, 1)) - u @ (C @ v)
        return solve(f, {u: start[0], v: start[1]}, constraints=[ns.norm(u) <= 1, ns.norm(v) <= 1])

    def unit(z):
        return z / np.linalg.norm(z)

    def peer():
        """It alternates between two thresholded power steps."""
        v, before = start[1], np.inf
        while True:
            u = unit(soft(C @ v, lam))
            v = unit(soft(pull := u @ C, lam))
            if (f := lam * (abs(u).sum() + abs(v).sum()) - pull @ v) > before - 1e-7 * abs(f):
                return f, u, v
            before = f

    return ours, peer


def heteroscedastic_regression():
    """The mean and the logarithm of the variance of a normal response are both linear."""
    X, rng = correlated(20_000, 50)
    Z = np.c_[np.ones(len(X)), X[:, :15]]
    y = X @ rng.normal(size=50) + np.exp(Z @ rng.normal(size=16) / 6) * rng.normal(size=len(X))

    def ours(solve):
        w, v = ns.Variable(50), ns.Variable(16)
        f = ns.mean((y - X @ w) ** 2 * ns.exp(-Z @ v) + Z @ v)
        return solve(f, {w: np.zeros(50), v: np.zeros(16)})

    def peer():
        """It alternates between weighted least squares and a step of Fisher's scoring."""
        v, information, before = np.zeros(16), Z.T @ Z, np.inf
        while True:
            A = X * (root := np.exp(-Z @ v / 2))[:, None]
            w = np.linalg.solve(A.T @ A, (root * y) @ A)
            squares = (y - X @ w) ** 2
            v = v + np.linalg.solve(information, (squares * root**2 - 1) @ Z)
            f = np.mean(squares * np.exp(-Z @ v) + Z @ v)
            if abs(f - before) <= 1e-6 * abs(f):
                return f, w, v
            before = f

    return ours, peer


def l1_principal_component():
    """The unit vector along which the rows' absolute projections have the largest sum."""
    X, rng = correlated(60_000, 100)
    X = X + rng.laplace(size=(len(X), 1)) * rng.normal(size=100) / 6
    start = X[np.linalg.norm(X, axis=1).argmax()]
    start = start / np.linalg.norm(start)

    def ours(solve):
        w = ns.Variable(100)
        return solve(-ns.norm(X @ w, 1), start, constraints=[ns.norm(w) <= 1])

    def peer():
        """It flips the rows to the side of w, and sums them."""
        scores, before = X @ start, np.inf
        while True:
            w = np.sign(scores) @ X
            w /= np.linalg.norm(w)
            if (f := -abs(scores := X @ w).sum()) > before - 1e-7 * abs(f):
                return f, w
            before = f

    return ours, peer


def item_response():
    """The abilities of 1,500 people, and each question's slope and ease, under normal priors."""
    rng, n, k = np.random.default_rng(0), 1500, 40
    truth = np.outer(rng.normal(size=n), rng.uniform(0.5, 2, k)) + rng.normal(size=k)
    Y = np.where(rng.random((n, k)) < special.expit(truth), 1.0, -1.0)

    def ours(solve):
        t, a, b = ns.Variable(n), ns.Variable(k), ns.Variable(k)
        loss = ns.sum(ns.logistic(-Y * (t[:, None] * a + b)))
        f = loss + ns.sum_squares(t) / 2 + 2 * ns.sum_squares(a - 1) + ns.sum_squares(b) / 8
        return solve(f, {t: np.zeros(n), a: np.ones(k), b: np.zeros(k)})

    def f(x):
        t, a, b = np.split(x, [n, n + k])
        margins = Y * (np.outer(t, a) + b)
        pull = -Y * special.expit(-margins)
        value = np.logaddexp(0, -margins).sum() + t @ t / 2 + 2 * (a - 1) @ (a - 1) + b @ b / 8
        return value, np.r_[pull @ a + t, t @ pull + 4 * (a - 1), pull.sum(0) + b / 4]

    def peer():
        value, x = lbfgs(f, np.r_[np.zeros(n), np.ones(k), np.zeros(k)])
        return value, *np.split(x, [n, n + k])

    return ours, peer


def label_proportions():
    """A logistic model is fitted to the share of positive rows in each bag of twenty."""
    (X, y), d = regression(40_000, 60, active=30), 60
    shares = (y > 0).reshape(-1, 20).mean(1)

    def ours(solve):
        w, b = ns.Variable(d), ns.Variable()
        fitted = ns.mean((1 / (1 + ns.exp(-(X @ w + b)))).reshape(-1, 20), axis=1)
        f = ns.sum_squares(fitted - shares) + ns.sum_squares(w) / 100
        return solve(f, {w: np.zeros(d), b: 0})

    def f(x):
        w, p = x[:d], special.expit(X @ x[:d] + x[d])
        r = p.reshape(-1, 20).mean(1) - shares
        pull = r.repeat(20) * p * (1 - p) / 10
        return r @ r + w @ w / 100, np.r_[pull @ X + w / 50, pull.sum()]

    def peer():
        value, x = lbfgs(f, np.zeros(d + 1))
        return value, x[:d], x[d]

    return ours, peer


CONVEX = [octagonal_shrinkage, minimax_probability_machine, matched_case_control, rank_lasso]
CONVEX += [reduced_convex_hulls, monotone_surface]
CONVEX += [sparse_subspace_clustering, definite_sparse_covariance]
OTHERS = [ramp_svm, transformed_l1_regression, fuzzy_c_means, sparse_canonical_pair]
OTHERS += [heteroscedastic_regression, l1_principal_component, item_response, label_proportions]
