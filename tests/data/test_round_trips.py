"""Random typed tables, written by each format's own library, come back with the same values."""

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
from sklearn.datasets import dump_svmlight_file

from nsopt.data import read

pytestmark = pytest.mark.filterwarnings("ignore::nsopt.data.DataWarning")

WORDS = ["a,b", 'say "hi"', "é;ü", "two\nlines", "日本", "it's", "{x}", "50%", "a\\b", "1,2", "#1"]
CLASSES = [[0, 1], [-1, 1, 7], [0.5, 1.25], ["no", "yes"], ["a b", "c,d", "é"]]


def random_table(seed):
    """Numbers of several types and scales, with gaps, a column of awkward words, and a label."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([12, 40, 130]))
    columns = {
        "real": rng.normal(size=n) * 10.0 ** rng.integers(-200, 200),
        "like thousands": rng.integers(1000, 9999, n) / 1000,
        "größe": rng.integers(-(10**9), 0, n),
        "flag": rng.random(n) < 0.5,
        "gaps": np.where(np.arange(n) % 5 == 3, np.nan, rng.normal(size=n)),
        "word": rng.permutation(np.resize(rng.choice(WORDS, 3, replace=False), n)),
        "label": rng.permutation(np.resize(CLASSES[seed % len(CLASSES)], n)),
    }
    frame = pd.DataFrame(columns)
    return frame[rng.permutation(frame.columns)]


def write_arff(frame, path):
    """No library that is kept up writes ARFF, so this follows Weka's rules for quoting."""

    def token(value):
        if not isinstance(value, str):
            return "?" if value != value else repr(value * 1)
        return "'" + value.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"

    lines = ["@relation r"]
    for name, values in frame.items():
        levels = "{" + " ".join(map(token, sorted(set(values.tolist())))) + "}"
        lines.append(f"@attribute {token(name)} {levels if name in ('word', 'label') else 'real'}")
    rows = [", ".join(map(token, row.values())) for row in frame.to_dict("records")]
    path.write_text("\n".join([*lines, "@data", *rows]), encoding="utf-8")


def write_records(frame, path):
    types = {name: h5py.string_dtype() for name in frame if frame[name].dtype.kind not in "bif"}
    with h5py.File(path, "w") as file:
        file["table"] = frame.to_records(index=False, column_dtypes=types)


FILES = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "quoted.csv": lambda frame, path: frame.to_csv(path, index=False, quoting=1),
    "german.csv": lambda frame, path: frame.to_csv(path, sep=";", decimal=","),
    "tsv.gz": lambda frame, path: frame.to_csv(path, sep="\t", lineterminator="\r\n"),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "ods": lambda frame, path: frame.to_excel(path, index=False, engine="odf"),
    "parquet": lambda frame, path: pq.write_table(pa.table(frame), path, row_group_size=7),
    "polars.parquet": lambda frame, path: pl.from_pandas(frame).write_parquet(path),
    "arff": write_arff,
    "h5": write_records,
}
FRAMES = {"pandas": lambda frame: frame, "polars": pl.from_pandas, "pyarrow": pa.table}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("form", [*FILES, *FRAMES])
def test_tables(tmp_path, form, seed):
    frame = random_table(seed)
    if form in FILES:
        FILES[form](frame, source := tmp_path / f"t.{form}")
    else:
        source = FRAMES[form](frame)
    data = read(source, categorical="word", allow_missing=True)
    features = pd.get_dummies(frame.drop(columns="label"), columns=["word"], prefix_sep="=")
    assert sorted(data.feature_names) == sorted(features)
    expected = features[data.feature_names].to_numpy(float)
    np.testing.assert_allclose(data.X, expected, rtol=1e-15 * (form == "xlsx"))  # It has 16 digits.
    assert data.y.tolist() == frame.label.tolist()


def write_hdf5(path, **arrays):
    with h5py.File(path, "w") as file:
        file.update({k: v.astype(object) if v.dtype.kind == "U" else v for k, v in arrays.items()})


ARRAYS = {"npz": np.savez, "h5": write_hdf5, "mat": lambda path, **v: scipy.io.savemat(path, v)}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("form", ARRAYS)
def test_arrays(tmp_path, form, seed):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(30, 3)) * 50).astype(["f4", "f8", "i2", ">f8", "f4"][seed])
    bags = [np.arange(30) // 3 + 2**60, np.char.mod("%03d", np.arange(30) // 3)][seed % 2]
    y = np.resize([*CLASSES[:4], ["01", "02"]][seed], 10)
    ARRAYS[form](path := tmp_path / f"t.{form}", X=X, bag=bags, y=y)
    data = read(path)
    assert data.X.tolist() == X.tolist() and (data.X.dtype == "f4") == (X.dtype == "f4")
    assert (data.ids.tolist(), data.y.tolist()) == (bags[::3].tolist(), y.tolist())


@pytest.mark.parametrize("seed", range(3))
def test_libsvm(tmp_path, seed):
    X = np.random.default_rng(seed).normal(size=(20, 4)).round(9) * (np.eye(20, 4) == 0)
    dump_svmlight_file(X, y := np.resize(CLASSES[seed], 20), path := str(tmp_path / "t"))
    data = read(path)
    assert (data.X.toarray().tolist(), data.y.tolist()) == (X.tolist(), y.tolist())
