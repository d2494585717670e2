"""Models that were chosen and written before nsopt had solved any of them. Once they have served
for tuning, they become a batch, and fresh ones take their place.

They are written as in `set_aside`, and ``run.py DATA --set unseen`` runs them.
"""

import numpy as np
from convex_models import times
from further_models import lbfgs, soft
from samples import correlated, digits, instances, regression, table
from scipy import spatial, special

import nsopt as ns


def log_contrast_lasso(m):
    """Huber regression on the logarithms of shares, whose coefficients must sum to zero."""
    X, y = regression(250, 300)
    Z = X - special.logsumexp(X, axis=1, keepdims=True)
    w, b = m.Variable(300), m.Variable()
    return m.sum(m.huber(Z @ w + b - y, 1.35)) + 40 * m.norm(w, 1), [m.sum(w) == 0]


def wasserstein_logistic(m):
    """The worst logistic loss over nearby distributions, in which labels may also flip."""
    X, y = table("phoneme")
    X, y = X[::3], y[::3]
    w, b, price = m.Variable(X.shape[1]), m.Variable(), m.Variable()
    margins = times(m, y, X @ w + b)
    losses = m.maximum(m.logistic(-margins), m.logistic(margins) - 2 * price)
    return m.mean(losses) + price / 50, [m.norm(w, 2) <= price]


def censored_least_squares(m):
    """An accelerated failure time, with a one-sided loss where it is censored, and signs known."""
    X, y = regression(2000, 60, active=30)
    ends = np.random.default_rng(0).normal(2, 4, len(y))
    seen, y = y <= ends, np.minimum(y, ends)
    w, b = m.Variable(60), m.Variable()
    r = y - X @ w - b
    loss = m.sum_squares(r[seen]) + m.sum(m.square(m.pos(r[~seen])))
    return loss / 2 + 5 * m.sum_squares(w), [w[:15] >= 0]


def boosting_programme(m):
    """A convex combination of decision stumps with the largest soft margin."""
    X, y = table("pima")
    cuts = np.quantile(X, np.linspace(0.05, 0.95, 12), axis=0)
    H = np.where(X[:, None] > cuts, 1.0, -1.0).reshape(len(X), -1)
    A = y[:, None] * np.c_[H, -H]
    a, margin = m.Variable(A.shape[1], nonneg=True), m.Variable()
    return m.mean(m.pos(margin - A @ a)) / 0.6 - margin, [m.sum(a) == 1]


def fastest_mixing_chain(m):
    """The weights on a graph's edges with which a random walk forgets its start soonest."""
    n = 30
    points = np.random.default_rng(0).random((n, 2))
    near = spatial.distance.cdist(points, points) < 0.4
    P = m.Variable((n, n), symmetric=True)
    f = m.maximum(m.lambda_max(P - 1 / n), -m.lambda_min(P - 1 / n))
    return f, [P >= 0, m.sum(P, axis=1) == 1, P[np.nonzero(~near)] == 0]


def spectral_unmixing(m):
    """Neighbouring pixels are similar mixtures of a few of 20 known spectra."""
    rng, n = np.random.default_rng(0), 200
    A = np.exp(-((np.linspace(0, 1, 40)[:, None] - rng.random(20)) ** 2) / 0.01)
    shares = rng.dirichlet(np.full(20, 0.1), 10).repeat(n // 10, axis=0).T
    Y = A @ shares + rng.normal(size=(40, n)) / 30
    S = m.Variable((20, n), nonneg=True)
    f = m.sum_squares(A @ S - Y) / 2 + m.sum(m.abs(S[:, 1:] - S[:, :-1])) / 20
    return f, [m.sum(S, axis=0) == 1]


def maximum_entropy_habitat(m):
    """The flattest distribution over sites whose features' means are near those of sightings."""
    X, rng = correlated(2500, 25)
    seen = X[rng.choice(len(X), 200, p=special.softmax(X[:, :4].sum(1) / 3))]
    p = m.Variable(len(X))
    return -m.sum(m.entr(p)), [m.sum(p) == 1, m.abs(p @ X - seen.mean(0)) <= 0.05]


def battery_schedule(m):
    """A battery lowers a month's bill, which has prices by the hour, a peak charge and wear."""
    rng, n = np.random.default_rng(0), 30 * 96
    day = np.sin(2 * np.pi * np.arange(n) / 96)
    load, price = 3 + 2 * day + rng.normal(size=n) / 2, 0.2 + 0.1 * np.roll(day, 10)
    charge, level = m.Variable(n), m.Variable(n + 1, nonneg=True)
    bill = price @ m.pos(load + charge) / 4 + 10 * m.max(load + charge)
    rules = [level[1:] == 0.999 * level[:-1] + charge / 4, level[0] == level[n], level <= 12]
    return bill + m.sum_squares(charge) / 500, [*rules, m.abs(charge) <= 3]


def mcp_logistic():
    """Logistic regression under the minimax concave penalty, with more columns than rows."""
    X, y = regression(1000, 3000, active=30)
    y, lam, gamma = np.sign(y), 0.03, 20

    def ours(solve):
        w = ns.Variable(3000)
        f = ns.mean(ns.logistic(-y * (X @ w))) + ns.sum(ns.mcp(w, lam, gamma))
        return solve(f, np.zeros(3000))

    def value(w):
        t = np.minimum(abs(w), lam * gamma)
        return np.logaddexp(0, -y * (X @ w)).mean() + np.sum(lam * t - t**2 / gamma / 2)

    def peer():
        """It takes proximal DC steps, whose length is guessed from the last two slopes."""
        w, step, last = np.zeros(3000), 1.0, None
        f = value(w)
        while True:
            g = -(y * special.expit(-y * (X @ w))) @ X / len(y) - np.clip(w / gamma, -lam, lam)
            if last and (bend := (w - last[0]) @ (g - last[1])) > 0:
                step = np.sum((w - last[0]) ** 2) / bend
            while (lower := value(new := soft(w - step * g, step * lam))) > f:
                step /= 2
            if lower > f * (1 - 1e-8):
                return lower, new
            w, f, last = new, lower, (w, g)

    return ours, peer


def mixed_regression():
    """Each row follows whichever of three linear models fits it best."""
    X, rng = correlated(30_000, 30)
    truth = rng.normal(size=(30, 3))
    y = (X @ truth)[np.arange(len(X)), np.arange(len(X)) % 3] + rng.normal(size=len(X)) / 2
    start = rng.normal(size=(30, 3)) / 3

    def ours(solve):
        W = ns.Variable((30, 3))
        return solve(ns.mean(ns.min((X @ W - y[:, None]) ** 2, axis=1)), {W: start})

    def peer():
        """It alternates between assigning the rows and least squares."""
        W, before = start.copy(), np.inf
        while True:
            squares = (X @ W - y[:, None]) ** 2
            if (f := squares.min(1).mean()) > before * (1 - 1e-6):
                return f, W
            owner, before = squares.argmin(1), f
            for j in range(3):
                A = X[owner == j]
                W[:, j] = np.linalg.solve(A.T @ A, y[owner == j] @ A)

    return ours, peer


def poisson_factors():
    """Counts are fitted by a product of nonnegative factors, under the Poisson likelihood."""
    rng, n, d, k = np.random.default_rng(0), 300, 200, 6
    Y = rng.poisson(rng.gamma(0.5, 1, (n, k)) @ rng.gamma(0.5, 1, (k, d)) + 0.1).astype(float)
    start = rng.uniform(0.2, 0.8, (n, k)), rng.uniform(0.2, 0.8, (k, d))
    least = np.sum(Y - special.xlogy(Y, Y))

    def ours(solve):
        U, V = ns.Variable((n, k), nonneg=True), ns.Variable((k, d), nonneg=True)
        rates = U @ V + 0.1
        return solve(ns.sum(rates - Y * ns.log(rates)) - least, {U: start[0], V: start[1]})

    def peer():
        """It makes multiplicative updates."""
        (U, V), before = start, np.inf
        while True:
            U = U * (Y / (U @ V + 0.1) @ V.T) / V.sum(1)
            V = V * (U.T @ (Y / (U @ V + 0.1))) / U.sum(0)[:, None]
            rates = U @ V + 0.1
            if (f := np.sum(rates - Y * np.log(rates)) - least) > before * (1 - 1e-5):
                return f, U, V
            before = f

    return ours, peer


def latent_subclasses():
    """Each class of digits has the better of two linear templates, under a softmax loss."""
    X, y = digits()
    d, own = X.shape[1], np.eye(10)[y]
    start = np.random.default_rng(0).normal(size=(d, 20)) / 100

    def ours(solve):
        W = ns.Variable((d, 20))
        scores = ns.max((X @ W).reshape(len(X), 10, 2), axis=2)
        loss = ns.sum(ns.log_sum_exp(X @ W, axis=1)) - ns.sum(own * scores)
        return solve(loss + 5 * ns.sum_squares(W), {W: start})

    def f(x):
        scores, rows = X @ x.reshape(d, 20), np.arange(len(X))
        picks = 2 * y + scores.reshape(-1, 10, 2)[rows, y].argmax(1)
        logs = special.log_softmax(scores, axis=1)
        pull = np.exp(logs) - np.eye(20)[picks]
        return 5 * x @ x - logs[rows, picks].sum(), (X.T @ pull).ravel() + 10 * x

    def peer():
        value, x = lbfgs(f, start.ravel())
        return value, x.reshape(d, 20)

    return ours, peer


def correntropy_classifier():
    """The loss 1 - exp(-r²) of a least-squares classifier levels off far from the label."""
    X, y = instances("musk2")
    X = np.c_[X, np.ones(len(X))]
    d = X.shape[1]

    def ours(solve):
        w = ns.Variable(d)
        f = ns.sum(1 - ns.exp(-((y - X @ w) ** 2) / 2)) + ns.sum_squares(w)
        return solve(f, np.zeros(d))

    def peer():
        """It solves reweighted ridge regressions."""
        w, before = np.zeros(d), np.inf
        while True:
            weights = np.exp(-((y - X @ w) ** 2) / 2)
            if (f := np.sum(1 - weights) + w @ w) > before * (1 - 1e-5):
                return f, w
            A = X * np.sqrt(weights)[:, None]
            w, before = np.linalg.solve(A.T @ A + 2 * np.eye(d), (weights * y) @ X), f

    return ours, peer


def shared_decay_rates():
    """Noisy curves share three rates of decay, and each has its own nonnegative amplitudes."""
    rng, n, t = np.random.default_rng(0), 150, np.linspace(0, 5, 80)
    curves = rng.uniform(0, 2, (n, 3)) @ np.exp(-np.outer([0.3, 1.5, 7], t))
    Y, rates = curves + rng.normal(size=curves.shape) / 20, np.array([0.1, 1, 4])

    def ours(solve):
        A, k = ns.Variable((n, 3), nonneg=True), ns.Variable(3, nonneg=True)
        f = ns.sum_squares(A @ ns.exp(-k[:, None] * t) - Y)
        return solve(f, {A: np.ones((n, 3)), k: rates})

    def f(x):
        A, E = x[:-3].reshape(n, 3), np.exp(-np.outer(x[-3:], t))
        R = A @ E - Y
        return np.sum(R**2), 2 * np.r_[(R @ E.T).ravel(), -(A.T @ R * E) @ t]

    def peer():
        value, x = lbfgs(f, np.r_[np.ones(3 * n), rates], [(0, None)] * (3 * n + 3))
        return value, x[:-3].reshape(n, 3), x[-3:]

    return ours, peer


CONVEX = [log_contrast_lasso, wasserstein_logistic, censored_least_squares, boosting_programme]
CONVEX += [fastest_mixing_chain, spectral_unmixing, maximum_entropy_habitat, battery_schedule]
OTHERS = [mcp_logistic, mixed_regression, poisson_factors, latent_subclasses]
OTHERS += [correntropy_classifier, shared_decay_rates]
