"""The normal form, the choice of a subsolver, and the refusal of what is too large."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import nsopt as ns

rng = np.random.default_rng(0)
X, y, w = rng.normal(size=(90, 60)), rng.normal(size=90), ns.Variable(60)
SIGN = np.sign(y)


@pytest.mark.parametrize(
    ("subsolver", "spellings"),
    [
        (
            "piecewise",
            [
                ns.sum(ns.pos(1 - SIGN * (X @ w))) + ridge
                for ridge in (
                    *(ns.sum_squares(w), ns.norm(w) ** 2, w @ w, ns.sum(w * w), np.dot(w, w)),
                    *(ns.sum(abs(w) ** 2), ns.quad_form(w, np.eye(60)), w @ np.eye(60) @ w),
                    *(
                        ns.square(2 * ns.norm(w)) / 4,
                        ns.sum(ns.norm(w.reshape(6, 10), axis=0) ** 2),
                    ),
                )
            ],
        ),
        (
            "composite",
            [
                ns.sum_squares(X @ w - y) + ns.norm(w, 1),
                np.linalg.norm(y - X @ w) ** 2 + np.sum(np.abs(w)),
                (X @ w - y) @ (X @ w - y) + ns.sum(ns.maximum(w, -w)),
                90 * ns.mean((w @ X.T - y) ** 2) + ns.sum(ns.pos(w) + ns.pos(-w)),
                w @ (X.T @ X) @ w - 2 * y @ X @ w + y @ y + sum(abs(entry) for entry in w),
                ns.sum(abs(scipy.sparse.csr_array(X) @ w - y) ** 2) + ns.norm(-w, 1),
            ],
        ),
        (
            "composite",
            [
                ns.sum(loss) + ns.norm(w, 1)
                for t in [-SIGN * (X @ w)]
                for loss in (
                    ns.logistic(t),
                    ns.log(1 + ns.exp(t)),
                    np.logaddexp(0, t),
                    ns.log1p(ns.exp(t)),
                )
            ],
        ),
    ],
)
def test_equivalent_spellings_take_one_path(subsolver, spellings):
    results = [ns.minimize(f) for f in spellings]
    assert {(r.subsolver, r.status) for r in results} == {(subsolver, "optimal")}
    np.testing.assert_allclose([r.fun for r in results], results[0].fun, rtol=1e-7)


def test_the_result_names_the_subsolver_and_verbose_says_why(capsys):
    x, v = ns.Variable(600), ns.Variable(3)
    chosen = {
        "conic": ns.sum_squares(x - np.cos(np.arange(600))) + ns.norm(ns.diff(x), 1),
        "bundle": ns.norm(v - 1) + ns.norm(v),
        "quasi-newton": (v[0] * v[1] - 1) ** 2 + v[2] ** 2,
    }
    for name, f in chosen.items():
        assert ns.minimize(f, verbose=True).subsolver == name
        assert capsys.readouterr().err.count(f"subsolver {name}: ") == 1
    assert ns.minimize(chosen["bundle"], n_starts=2).subsolver == "bundle"


def test_a_factor_that_would_not_fit_goes_to_the_bundle_method(monkeypatch):
    monkeypatch.setattr("nsopt.solvers.qp._fill.room_for", lambda size: 1000)
    monkeypatch.setattr("nsopt.solvers.subsolvers.multipliers._terms.room_for", lambda size: 100)
    x = ns.Variable(200)
    assert ns.minimize(ns.max((x - 1) ** 2), max_iter=3).subsolver == "bundle"


@pytest.mark.parametrize(
    "build",
    [
        lambda: ns.Variable((10**6, 10**6)),
        lambda: ns.Variable(10**6)[:, None] - ns.Variable(10**6),
        lambda: ns.Variable((10**6, 2)) @ ns.Variable((2, 10**6)),
        lambda: ns.Variable() + scipy.sparse.eye_array(10**6, format="csr"),
        lambda: scipy.sparse.csr_array((10**6, 2)) @ ns.Variable((2, 10**6)),
    ],
)
def test_what_cannot_fit_in_memory_is_refused_with_its_size(build):
    with pytest.raises(MemoryError, match=r"too large: its .*e\+1\d entries need about .* GB"):
        build()


def test_a_factorisation_takes_memory_of_its_arrays_size():
    A, B = rng.normal(size=(500, 5)), rng.normal(size=(5, 200))
    U, V = ns.Variable(A.shape), ns.Variable(B.shape)
    tracemalloc.start()
    result = ns.minimize(ns.sum_squares(U @ V - A @ B), {U: rng.normal(size=A.shape)})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.status == "optimal" and result.fun < 1e-9 and peak < 100e6
