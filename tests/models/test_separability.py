import numpy as np
import pytest
import scipy.sparse as sp
from scipy.spatial import Delaunay

from nsopt.problems.separability import is_linearly_separable, is_polyhedrally_separable


def separable_in_the_plane(A, B):
    """If a line separates them, so does one across or along a segment between two points."""
    points = np.r_[A, B]
    along = (points[:, None] - points).reshape(-1, 2)
    normals = np.r_[along, along[:, ::-1] * [1, -1]].T
    return ((A @ normals).max(axis=0) < (B @ normals).min(axis=0)).any()


@pytest.mark.parametrize("seed", range(25))
def test_agrees_with_geometry(seed):
    rng = np.random.default_rng(seed)
    A, B = rng.normal(size=(6, 2)), 2 * rng.normal(size=(5, 2)) + seed % 4
    expected = separable_in_the_plane(A, B), (Delaunay(A).find_simplex(B) < 0).all()
    for form in (np.asarray, sp.csr_array, lambda X: X * [1e-9, 1e7] + [0, 1e12]):
        sets = form(A), form(B)
        assert (is_linearly_separable(*sets), is_polyhedrally_separable(*sets)) == expected


@pytest.mark.parametrize("test", [is_linearly_separable, is_polyhedrally_separable])
def test_touching_sets_are_not_separable_but_close_ones_are(test):
    segment = [[0, 0], [2, 2]]
    assert not test(segment, [[1, 1]])
    assert not test([[3, 3]], [[3, 3]])
    assert test(segment, [[1, 1 + 1e-6]])


def test_only_the_disc_can_be_enclosed(disc_in_ring):
    X, y = disc_in_ring()
    assert is_polyhedrally_separable(X[y == 1], X[y == 0])
    assert not is_polyhedrally_separable(X[y == 0], X[y == 1])


@pytest.mark.parametrize(("name", "expected"), [("diagnostic", True), ("cancer683", False)])
def test_published_sets(standardised, name, expected):
    X, y = standardised(name)
    assert is_linearly_separable(X[y == 0], X[y == 1]) is expected


@pytest.mark.parametrize(
    ("B", "message"), [([[1, 2, 3]], "B has 3"), ([[np.nan, 1]], "NaN"), ([], "matrix with rows")]
)
def test_bad_input(B, message):
    with pytest.raises(ValueError, match=message):
        is_linearly_separable([[0, 0]], B)
