import numpy as np
import pytest
from cvxopt import matrix, solvers

import nsopt as ns

METHODS = {
    "auto": "auto",
    "bundle": "bundle",
    "bundle-cvxopt": ns.ProximalBundle(qp="cvxopt"),
    "dca-coordinate": ns.DCA(subsolver="coordinate"),
    "dca-newton": ns.DCA(subsolver="newton"),
    "dca-active-set": ns.DCA(subsolver="active_set"),
    "dca-cvxopt": ns.DCA(subsolver="cvxopt"),
    "dca-composite": ns.DCA(subsolver="composite"),
    "dca-multipliers": ns.DCA(subsolver="multipliers"),
    "dca-conic": ns.DCA(subsolver="conic"),
    "dca-bundle": ns.DCA(subsolver="bundle"),
    "dca-classical": ns.DCA(majorant="classical"),
    "dca-boosted": ns.DCA(boosted=True),
    "dca-proximal": ns.DCA(proximal=0.1),
}


@pytest.fixture(params=METHODS.values(), ids=METHODS)
def method(request):
    """Every solver, with every back end."""
    return request.param


@pytest.fixture(scope="session")
def reference_qp():
    """The minimum of ½ xᵀPx + qᵀx subject to Gx ≤ h and Ax = b, by cvxopt's own QP solver."""

    def solve(P, q, G, h, *equalities):
        options = {"show_progress": False, "abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10}
        parts = (matrix(np.array(part, dtype=float)) for part in (P, q, G, h, *equalities))
        answer = solvers.qp(*parts, options=options)
        assert answer["status"] == "optimal"
        return answer["primal objective"]

    return solve


@pytest.fixture(scope="session")
def mil_objective():
    """The multiple-instance model as a user writes it, with its variables."""

    def build(X, y, bag, C=1.0):
        w, gamma = ns.Variable(X.shape[1]), ns.Variable()
        score, positive = X @ w - gamma, y[bag] == 1
        best = ns.max(score[positive], groups=bag[positive])
        loss = ns.sum(ns.pos(1 + score[~positive])) + ns.sum(ns.pos(1 - best))
        return ns.sum_squares(w) / 2 + C * loss, w, gamma

    return build


@pytest.fixture(scope="session")
def bags():
    """Instances, bag labels and the bag of each instance."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(120, 5)), np.arange(30) % 2
    X[4::8] += 1.5
    return X, y, np.arange(120) // 4
