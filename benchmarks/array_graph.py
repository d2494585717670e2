"""Expressions with large matrix products, against the same formulas written in NumPy.

Each line gives the time of one value and gradient as a multiple of NumPy's, and the most memory
that building the expression and evaluating it once takes. `--solve` also factorises a matrix.
"""

import sys
import time
import tracemalloc

import numpy as np
import scipy.special

import nsopt as ns


def factorisation(rng, m=600, n=250, rank=9):
    M = rng.normal(size=(m, rank)) @ rng.normal(size=(rank, n))

    def by_hand(x):
        U, V = x[: m * rank].reshape(m, rank), x[m * rank :].reshape(rank, n)
        R = U @ V - M
        return np.vdot(R, R), 2 * np.concatenate([(R @ V.T).ravel(), (U.T @ R).ravel()])

    return lambda: ns.sum_squares(ns.Variable((m, rank)) @ ns.Variable((rank, n)) - M), by_hand


def network(rng, rows=2000, inputs=100, hidden=64, outputs=10):
    X, Y = rng.normal(size=(inputs, rows)), rng.normal(size=(outputs, rows))

    def build():
        W1, W2 = ns.Variable((hidden, inputs)), ns.Variable((outputs, hidden))
        return ns.sum_squares(W2 @ ns.pos(W1 @ X) - Y)

    def by_hand(x):
        W1, W2 = (
            part.reshape(-1, n)
            for part, n in zip(np.split(x, [hidden * inputs]), (inputs, hidden), strict=True)
        )
        H = np.maximum(W1 @ X, 0)
        R = W2 @ H - Y
        return np.vdot(R, R), 2 * np.r_[((W2.T @ R * (H > 0)) @ X.T).ravel(), (R @ H.T).ravel()]

    return build, by_hand


def k_means(rng, rows=5000, features=50, k=20):
    X = rng.normal(size=(rows, features))
    total = np.vdot(X, X)

    def by_hand(x):
        C = x.reshape(k, features)
        D = (C * C).sum(axis=1) - 2 * (X @ C.T)
        nearest = np.eye(k)[D.argmin(axis=1)]
        gradient = nearest.sum(axis=0)[:, None] * C - nearest.T @ X
        return total + D.min(axis=1).sum(), 2 * gradient.ravel()

    return lambda: ns.sum(ns.min(ns.squared_distances(X, ns.Variable((k, features))), 1)), by_hand


def softmax(rng, rows=5000, features=100, k=10):
    X = rng.normal(size=(rows, features))

    def by_hand(x):
        Z = X @ x.reshape(features, k)
        top = scipy.special.logsumexp(Z, axis=1, keepdims=True)
        return top.sum(), (X.T @ np.exp(Z - top)).ravel()

    return lambda: ns.sum(ns.log_sum_exp(X @ ns.Variable((features, k)), axis=1)), by_hand


def seconds(oracle, x, calls=10):
    start = time.process_time()
    for _ in range(calls):
        oracle(x)
    return (time.process_time() - start) / calls


def with_peak(work):
    """What the work returns, and the most megabytes that it held."""
    tracemalloc.start()
    answer, peak = work(), tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    return answer, peak


def compare(case, rng):
    build, by_hand = case(rng)

    def set_up():
        function = ns.Problem(build()).function
        function.value_and_gradient(x := rng.normal(size=function.size))
        return function.value_and_gradient, x

    (oracle, x), peak = with_peak(set_up)
    for ours, theirs in zip(oracle(x), by_hand(x), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-10 * np.abs(theirs).max())
    ours, theirs = np.min([(seconds(oracle, x), seconds(by_hand, x)) for _ in range(9)], axis=0)
    print(f"{case.__name__:14} {1e3 * ours:6.2f} ms, {ours / theirs:.2f} of NumPy, {peak:.0f} MB")


def main():
    rng = np.random.default_rng(0)
    ns.minimize(ns.norm(ns.Variable(2) - 1))  # This loads the kernels, so no peak counts them.
    for case in (factorisation, network, k_means, softmax):
        compare(case, rng)
    if "--solve" in sys.argv:
        build, start = factorisation(rng, 500, 200, 10)[0], rng.normal(size=7000)
        result, peak = with_peak(lambda: ns.minimize(build(), start, time_limit=60))
        print(f"500 x 200, rank 10: f = {result.fun:.2g}, {result.status}, {peak:.0f} MB")


if __name__ == "__main__":
    main()
