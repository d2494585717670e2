"""Data arrive as they were saved, and no guess changes them."""

import json
import warnings
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nsopt import learn
from nsopt.cli import main
from nsopt.data import DataError, make_bags, read

_RNG = np.random.default_rng(0)
_FRAME = pd.DataFrame(_RNG.normal(size=(200, 2)).round(3), columns=["a", "b"]).assign(
    label=np.arange(200) % 2
)


pytestmark = pytest.mark.filterwarnings("ignore::nsopt.data.DataWarning")


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def _saved(frame):
    frame.to_csv("t.csv", index=False)
    return "t.csv"


def test_a_workbooks_numbers_are_numbers():
    x = 1.001 + 0.002 * np.arange(200)
    _FRAME[["a", "label"]].assign(a=x.round(3), answers=["1,2", "2,3", "1", "3"] * 50).to_excel(
        "t.xlsx", index=False
    )
    assert np.allclose(read("t.xlsx", drop="answers").X[:, 0], x)


def test_a_workbooks_row_of_errors():
    import openpyxl

    _FRAME.to_excel("t.xlsx", index=False)
    book = openpyxl.load_workbook("t.xlsx")
    for column in "ABC":
        book.active[f"{column}5"] = "#REF!"
    book.save("t.xlsx")
    with pytest.raises(DataError, match=r"row 5, column 'a' \(#REF!\)"):
        read("t.xlsx")


def test_a_workbook_is_read_with_nothing_deprecated():
    _FRAME.to_excel("t.xlsx", index=False)
    with warnings.catch_warnings(action="error"):
        assert read("t.xlsx").X.shape == (200, 2)


def test_an_embedding_as_a_tensor():
    embedding = pa.FixedShapeTensorArray.from_numpy_ndarray(_RNG.normal(size=(200, 8)))
    pq.write_table(pa.table({"a": _FRAME.a, "e": embedding, "label": _FRAME.label}), "t.parquet")
    assert read("t.parquet").X.shape == (200, 9)


def test_a_page_that_fails_its_checksum():
    options = {"compression": "none", "use_dictionary": False, "write_statistics": False}
    pq.write_table(pa.table(_FRAME), "t.parquet", write_page_checksum=True, **options)
    content = bytearray(Path("t.parquet").read_bytes())
    content[content.find(_FRAME.a.to_numpy()[:2].tobytes()) + 7] ^= 0x80
    Path("t.parquet").write_bytes(content)
    with pytest.raises(DataError, match=r"t.parquet: .*checksum"):
        read("t.parquet")


def test_a_named_index_is_no_feature():
    _FRAME.set_index(pd.Index(3 * _RNG.permutation(200) + 7, name="accession")).to_parquet(
        "t.parquet"
    )
    assert read("t.parquet").feature_names == ["a", "b"]


def test_a_nested_column_can_be_dropped():
    pq.write_table(
        pa.table(_FRAME).append_column("tags", pa.array([["x"] * (i % 3) for i in range(200)])),
        "t.parquet",
    )
    assert read("t.parquet", drop="tags").X.shape == (200, 2)


def test_linked_bags():
    with h5py.File("t.h5", "w") as first, h5py.File("other.h5", "w") as second:
        for i in range(6):
            group = (first if i < 4 else second).create_group(f"b{i}")
            group["features"], group["label"] = _RNG.normal(size=(3, 2)), i % 2
        first["b4"], first["b5"] = (
            h5py.ExternalLink("other.h5", "/b4"),
            h5py.ExternalLink("other.h5", "/b5"),
        )
    assert len(read("t.h5").bags) == 6


def test_a_user_block_before_the_signature():
    with h5py.File("t.h5", "w", userblock_size=512) as file:
        file["X"], file["y"] = _FRAME[["a", "b"]], _FRAME.label
    assert read("t.h5").X.shape == (200, 2)


def test_line_breaks_in_quoted_cells():
    notes = [f"Seen on day {i}.\n\nNo change since then.\nTo be seen\nagain" for i in range(200)]
    assert read(_saved(_FRAME.assign(note=notes)), drop="note").X.shape == (200, 2)


def test_commas_are_white_space_in_arff():
    Path("t.arff").write_text(
        "@relation r\n@attribute c {u v}\n@attribute class {p,q}\n"
        "@data\nu,p {2}\nv,q {1}\nv,p {1}\nu,q {1}\n"
    )
    assert len(read("t.arff").y) == 4


def test_a_formula_among_the_names():
    Path("k.names").write_text("class.\nclass: p,q.\na: continuous.\nb: ignore.\nd := a*2.\n")
    Path("k.data").write_text(
        "".join(f"{'pq'[t]},{a},{b}\n" for a, b, t in _FRAME.itertuples(index=False))
    )
    assert read("k.data").feature_names == ["a"]


def test_measurements_named_like_ids():
    frame = _FRAME.assign(
        price_idx=_RNG.choice([92.893, 93.2, 93.994], 200), pipe_ID=(_FRAME.a + 9).round(2)
    )
    assert read(_saved(frame)).feature_names == ["a", "b", "price_idx", "pipe_ID"]


def test_a_good_test_is_not_dropped_unasked():
    with pytest.raises(DataError, match="`keep='test'`"):
        read(_saved(_FRAME.assign(test=_FRAME.label ^ (np.arange(200) < 3))))
    assert "test" in read("t.csv", keep="test").feature_names


def test_a_feature_called_class():
    frame = _FRAME.rename(columns={"label": "survived"}).assign(
        **{"class": _RNG.integers(1, 4, 200)}
    )
    assert "class" in read(_saved(frame), label="survived").feature_names


def test_distinct_classes_stay_distinct():
    for names in (["1.1", "1.10", "1.2", "2.1"], ["AA", "Aa", "aa", "aa"]):
        with pytest.raises(DataError, match="`spellings='keep'`"):
            read(_saved(_FRAME.assign(label=names * 50)))
        assert read("t.csv", spellings="keep").y.tolist() == names * 50


def test_a_code_written_as_a_float():
    train = read(_saved(_FRAME.assign(b=np.arange(200) % 3)), categorical="b")
    Path("new.csv").write_text("a,b\n0.5,1.0\n0.5,\n")
    assert read("new.csv", like=train, allow_missing=True).X[0].tolist() == [0.5, 0, 1, 0]


def test_a_stray_file_beside_folders_of_bags():
    for i in range(20):
        Path(f"all/{i % 2}").mkdir(parents=True, exist_ok=True)
        np.save(f"all/{i % 2}/{i}.npy", _RNG.normal(size=(4, 3)))
    np.savez("all/pca.npz", components=np.eye(3))
    assert len(read("all", label=False).bags) == 20


def test_patients_share_a_fold_by_default(capsys):
    """Labels are coin flips for each patient, so the truth is about 50%."""
    patient = np.repeat(np.arange(60), 5)
    frame = pd.DataFrame(
        _RNG.normal(size=(60, 20))[patient] + 0.1 * _RNG.normal(size=(300, 20))
    ).add_prefix("f")
    labels = _RNG.integers(2, size=60)[patient] ^ (_RNG.random(300) < 0.1)
    path = _saved(frame.assign(patient_id=patient, label=labels))
    assert main(["cv", path, "--folds", "5", "--json"]) == 0
    honest = json.loads(capsys.readouterr().out)
    assert honest["accuracy"]["mean"] < 0.7
    assert (honest["groups"], honest["grouped_by"]) == (60, "patient_id")
    assert main(["cv", path, "--folds", "5", "--json", "--group", "none"]) == 0
    split = json.loads(capsys.readouterr().out)
    assert split["accuracy"]["mean"] > 0.8 and split["data"]["features"] == 20


def test_a_label_cut_from_a_column_is_named(capsys):
    frame = _FRAME.assign(potency=_RNG.normal(6.5, 1, 200).round(2))
    assert main(["cv", _saved(frame.assign(label=1 * (frame.potency >= 6.5))), "--folds", "2"]) == 0
    assert "warning: the classes are separated by 'potency' alone" in capsys.readouterr().err


def test_bags_keep_their_columns_names():
    frame = _FRAME.assign(a=_FRAME.a + 6 * _FRAME.label, bag=np.arange(200) % 50)
    train, new = (
        make_bags(frame[[*order, "bag", "label"]], bag="bag", label="label")
        for order in ("ab", "ba")
    )
    model = learn.BagSVMClassifier().fit(train.bags, train.y)
    assert model.score(new.bags, new.y) > 0.95


def test_the_commands_model_knows_its_columns_in_python():
    assert main(["fit", _saved(_FRAME.assign(label=1 * (_FRAME.a > 0))), "-o", "model"]) == 0
    model = learn.load("model")
    right = model.predict(_FRAME[["a", "b"]])
    assert (model.predict(_FRAME[["b", "a"]]) == right).all()


def test_frames_of_other_libraries():
    assert (
        len(
            make_bags(
                pa.table(_FRAME.assign(bag=np.arange(200) % 50)), bag="bag", label="label"
            ).bags
        )
        == 50
    )
