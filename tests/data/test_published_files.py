import gzip

import numpy as np
import pytest

from nsopt.data import DataError, musk1, read

pytestmark = pytest.mark.filterwarnings("ignore::nsopt.data.DataWarning")


def unordered(data, dense):
    """The labelled bags, whatever their order, that of their rows and the labels' spelling."""
    positive = data.y == np.unique(data.y)[-1]
    bags = [sorted(map(tuple, dense(bag).round(4).tolist())) for bag in data.bags]
    return sorted(zip(positive.tolist(), bags, strict=True))


@pytest.mark.parametrize(
    "name",
    ["clean1.data", "musk1.data", "musk1-no-header.csv", "musk1.arff", "musk1-prtools.mat"],
)
def test_unscaled_copies_of_musk1_give_the_same_bags(data_dir, dense, name):
    data = read(data_dir / "files" / name)
    assert unordered(data, dense) == unordered(musk1(), dense)
    assert data.feature_names == musk1().feature_names


@pytest.mark.parametrize("name", ["musk1norm.svm", "musk1+.mat"])
def test_scaled_copies_of_musk1_differ_by_an_affine_map(data_dir, dense, name):
    data, musk = read(data_dir / "files" / name), musk1()
    X = dense(data.X)
    np.testing.assert_array_equal(data.groups, musk.groups)
    np.testing.assert_array_equal(data.y > 0, musk.y > 0)
    np.testing.assert_allclose(
        (X - X.mean(0)) / X.std(0), (musk.X - musk.X.mean(0)) / musk.X.std(0), atol=1e-4
    )


@pytest.mark.parametrize(
    ("name", "copy"),
    [
        ("eastWest.arff", "eastwest"),
        ("mutagenesis-atoms.arff", "mutagenesis_atoms"),
        ("elephant_100x100_matlab.mat", "elephant"),
    ],
)
def test_bags_equal_their_npz_copies(data_dir, dense, name, copy):
    data, expected = read(data_dir / "files" / name), read(data_dir / f"mil/{copy}.npz")
    assert unordered(data, dense) == unordered(expected, dense)


@pytest.mark.parametrize(
    ("name", "shape", "classes"),
    [
        ("tiger.arff", (1188, 230), {0: 100, 1: 100}),
        ("a1a", (1605, 119), {-1: 1210, 1: 395}),
        ("heart_scale", (270, 13), {-1: 150, 1: 120}),
        ("train_transduction.dat", (610, 9930), {-1: 5, 1: 5}),
        ("breast-cancer-wisconsin.data", (699, 9), {2: 458, 4: 241}),
        ("sonar.csv", (208, 60), {"M": 111, "R": 97}),
        ("ionosphere.csv", (351, 34), {"b": 126, "g": 225}),
    ],
)
def test_sizes_and_classes(data_dir, name, shape, classes):
    data = read(data_dir / "files" / name, allow_missing=True)
    assert data.X.shape == shape
    assert dict(zip(*np.unique(data.y[data.labeled], return_counts=True), strict=True)) == classes


@pytest.mark.parametrize("name", ["a1a", "heart_scale", "train_transduction.dat"])
def test_libsvm_files_agree_with_scikit_learn(data_dir, write, name):
    from sklearn.datasets import load_svmlight_file

    path = data_dir / "files" / name
    X, y = load_svmlight_file(path)
    data = read(write(gzip.compress(path.read_bytes(), 1)))
    assert (data.X != X).nnz == 0
    np.testing.assert_array_equal(data.y, y)


def test_missing_cells_are_refused_with_their_place(data_dir):
    with pytest.raises(DataError, match=r"line 24, column 7: the value is missing \(16 in all\)"):
        read(data_dir / "files/breast-cancer-wisconsin.data")


def test_scattered_bags_without_a_header_are_found(data_dir, write, dense):
    lines = (data_dir / "files/musk1-no-header.csv").read_text().splitlines()
    data = read(write("\n".join(np.random.default_rng(0).permutation(lines))))
    assert unordered(data, dense) == unordered(musk1(), dense)


@pytest.mark.parametrize("name", ["cancer683", "haberman", "pima", "banknote", "diagnostic"])
def test_ordinary_tables_lose_no_column(data_dir, tmp_path, name):
    with np.load(data_dir / f"supervised/{name}.npz") as stored:
        X, y = stored["X"], stored["y"]
    np.savetxt(tmp_path / "t.csv", np.column_stack([X, y]), delimiter=",")
    data = read(tmp_path / "t.csv")
    np.testing.assert_array_equal(data.X, X)
    np.testing.assert_array_equal(data.y, y)
