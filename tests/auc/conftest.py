"""Small cases, and references that share no code with the search."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.optimize


def make_case(seed, features=None, bags=(2, 5), largest=3):
    """Gaussian, integer or binary bags, some with repeated instances and repeated bags."""
    rng = np.random.default_rng(seed)
    d = features or rng.integers(1, 5)
    y = np.repeat([1, -1], rng.integers(*bags, size=2))
    sizes = rng.integers(1, 2 if seed % 3 == 0 else largest + 1, len(y))
    draw = [
        lambda size: rng.standard_normal((size, d)),
        lambda size: rng.integers(-2, 3, (size, d)) * 1.0,
        lambda size: rng.integers(0, 2, (size, d)) * 1.0,
        lambda size: rng.integers(0, 4, (size, d)) * 0.1,
    ][seed % 4]
    parts = [draw(size) for size in sizes]
    if seed % 5 == 0:
        parts[-1] = parts[0].copy()
    if seed % 7 == 0:
        parts[1][0] = parts[-1][-1]
    order = rng.permutation(len(y))
    parts = [parts[i] for i in order]
    return np.vstack(parts), y[order], np.repeat(np.arange(len(y)), [len(p) for p in parts])


def margins(X, y, groups, w):
    """M_p − M_n for every pair."""
    pooled = np.array([(X[groups == bag] * w).sum(axis=1).max() for bag in range(len(y))])
    return pooled[y > 0, None] - pooled[y < 0]


def count(X, y, groups, w, epsilon=1e-9):
    size = np.abs(w * X.std(axis=0)).max()
    return int((margins(X, y, groups, w) >= epsilon * size).sum()) if size else 0


def best_count(X, y, groups):
    """Visit a point in every cell of the arrangement of the planes (x_i − x_k)·w = 0."""
    positive = y[groups] > 0
    normals = (X[positive, None] - X[~positive]).reshape(-1, X.shape[1])
    scores = _cells(normals) @ X.T
    pooled = np.stack([scores[:, groups == bag].max(axis=1) for bag in range(len(y))], axis=1)
    return int((pooled[:, y > 0, None] - pooled[:, None, y < 0] > 1e-12).sum(axis=(1, 2)).max())


def _cells(normals):
    """Every cell touches a ray where planes meet: step off it into each cell of those planes."""
    normals = normals[np.abs(normals).max(axis=1) > 1e-9]
    if len(normals) == 0:
        return np.zeros((1, normals.shape[1]))
    normals = normals / np.linalg.norm(normals, axis=1, keepdims=True)
    normals = normals[np.unique(normals.round(9), axis=0, return_index=True)[1]]
    rank = np.linalg.matrix_rank(normals, tol=1e-8)
    basis = np.linalg.svd(normals)[2][:rank]
    if rank == 1:
        return np.vstack([basis, -basis])
    if rank == len(normals):
        return np.array(list(itertools.product([-1, 1], repeat=rank))) @ np.linalg.pinv(normals).T
    subsets = np.array(list(itertools.combinations(range(len(normals)), rank - 1)))
    _, singular, vectors = np.linalg.svd((normals @ basis.T)[subsets])
    rays = vectors[singular[:, -1] > 1e-8, -1] @ basis
    heights = np.abs(rays @ normals.T)
    points = []
    for at in np.unique(heights < 1e-8, axis=0, return_index=True)[1]:
        through = heights[at] < 1e-8
        steps = _cells(normals[through])
        steps *= heights[at][~through].min() / 2 / np.linalg.norm(steps, axis=1, keepdims=True)
        points += [steps + rays[at], steps - rays[at]]
    return np.vstack(points)


def best_objective(X, y, groups, rho):
    """Model (8): each choice of witnesses and of won pairs, and each active set of its QP."""
    best = 0.0
    for witnesses in itertools.product(
        *(np.flatnonzero(groups == p) for p in np.flatnonzero(y > 0))
    ):
        D = (X[list(witnesses), None] - X[y[groups] < 0]).reshape(-1, X.shape[1])
        for size in range(1, X.shape[1] + 1):
            for active in itertools.combinations(D, size):
                w = np.linalg.lstsq(np.array(active), np.ones(size))[0]
                best = max(best, (margins(X, y, groups, w) > 1 - 1e-9).sum() - rho / 2 * w @ w)
    return best


def highs_count(model):
    answer = scipy.optimize.milp(**model.arguments)
    assert answer.status == 0
    return round(-answer.fun)


@pytest.fixture(scope="session")
def reference():
    return SimpleNamespace(
        case=make_case,
        margins=margins,
        count=count,
        best_count=best_count,
        best_objective=best_objective,
        highs_count=highs_count,
    )
