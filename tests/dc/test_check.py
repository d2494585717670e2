import numpy as np
import pytest

import nsopt as ns


def square(x):
    return x @ x, 2 * x


@pytest.mark.parametrize(
    ("f2", "words"),
    [
        (lambda x: (x @ x, 2.1 * x), "f2 returns a wrong subgradient"),
        (lambda x: (x @ x, 2 * x * [1, 1, 0]), "f2 returns a wrong subgradient"),
        (lambda x: (abs(x).sum(), np.where(x == 0, 2, np.sign(x))), "f2 returns a wrong subgrad"),
        (lambda x: (-x @ x, -2 * x), "f2 is not convex"),
        (lambda x: (np.sin(x).sum(), np.cos(x)), "f2 is not convex"),
    ],
)
def test_faults_are_found_and_named(f2, words):
    with pytest.raises(ValueError, match=words):
        ns.check(ns.DCFunction(square, f2, size=3))


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_right_oracles_pass(scale):
    calls = []

    def f2(x):
        calls.append(x)
        return scale * abs(x).sum(), scale * np.sign(x)

    ns.check(ns.DCFunction(square, f2), np.full(3, scale), n_samples=50)
    assert len(calls) >= 100


def test_oracles_need_a_size():
    with pytest.raises(ValueError, match="pass x0"):
        ns.check(ns.DCFunction(square))
