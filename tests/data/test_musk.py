import numpy as np

from nsopt.data import musk1


def test_musk1_has_the_published_sizes():
    data = musk1()
    assert data.X.shape == (476, 166)
    assert np.bincount(data.y).tolist() == [45, 47]
    assert len(data.bags) == len(data.ids) == 92
    np.testing.assert_array_equal(np.vstack(data.bags), data.X)


def test_musk1_equals_an_independent_copy(data_dir):
    data = musk1()
    with np.load(data_dir / "mil/musk1.npz") as copy:
        np.testing.assert_array_equal(data.X, copy["X"])
        np.testing.assert_array_equal(data.groups, copy["bag"])
        np.testing.assert_array_equal(data.y, copy["y"])
