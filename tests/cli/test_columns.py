"""Columns keep their names from the data, through a model file, to a prediction."""

import io
import json

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nsopt import learn
from nsopt.cli import main
from nsopt.data import DataError, DataWarning, make_bags, read

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
ROW = np.arange(80)
Y = ROW // 4 % 2
ROWS = pd.DataFrame(
    {
        "a": (RNG.normal(size=80) + 2 * Y).round(3),
        "b": np.where(ROW % 9, RNG.normal(size=80).round(3), np.nan),
        "colour": pd.Series(RNG.choice(["red", "blue"], 80)).where(ROW % 11 > 0),
        "code": RNG.integers(1, 4, 80),
        "label": Y,
    }
)
CODED = ["--categorical", "colour,code", "--impute"]


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def predicted(capsys, *words):
    capsys.readouterr()
    assert main(["predict", "model", *words]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


@pytest.mark.parametrize("convert", [lambda frame: frame, pl.from_pandas, pa.table])
@pytest.mark.parametrize("frame", [ROWS, ROWS.assign(bag=ROW // 4)])
def test_a_saved_model_predicts_a_frame_as_the_command_does(capsys, frame, convert):
    frame.to_csv("t.csv", index=False)
    assert main(["fit", "t.csv", *CODED, "-o", "model"]) == 0
    expected, model = predicted(capsys, "t.csv"), learn.load("model")
    new = frame.assign(code=frame.code * 1.0, remark="new").iloc[:, ::-1].drop(columns="label")
    np.testing.assert_allclose(model.decision_function(convert(new)), expected.score)
    if "bag" in frame:
        new = [convert(bag.drop(columns="bag")) for _, bag in new.groupby("bag")]
    learn.save(model, "again")
    assert learn.load("again").predict(new).tolist() == expected.label.tolist()
    assert not hasattr(model, "predict_proba")


def test_a_model_from_python_keeps_the_columns_of_its_data(capsys):
    data = read(ROWS, categorical=["colour", "code"], allow_missing=True)
    model = make_pipeline(SimpleImputer(), learn.SVMClassifier()).fit(data.X, data.y)
    learn.save(model, "model", data=data)
    ROWS.iloc[:, ::-1].to_csv("t.csv")
    expected, loaded = model.decision_function(data.X), learn.load("model")
    np.testing.assert_allclose(predicted(capsys, "t.csv").score, expected)
    for X in (ROWS, data.X, pd.DataFrame(data.X, columns=data.feature_names).iloc[:, ::-1]):
        np.testing.assert_allclose(loaded.decision_function(X), expected)
    with pytest.raises(DataError, match="lacks 1 of the model's features: 'a'"):
        loaded.predict(ROWS.drop(columns="a"))
    with pytest.warns(DataWarning, match="'a' runs from .* far outside"):
        loaded.predict(ROWS.assign(a=1000 * ROWS.a))


@pytest.mark.parametrize(
    "model",
    [
        learn.BagSVMClassifier(),
        make_pipeline(learn.InstanceTransformer(StandardScaler()), learn.MILClassifier()),
    ],
)
def test_bags_carry_their_names_into_a_fit_and_its_file(capsys, model):
    frame = ROWS[["a", "code", "label"]].assign(bag=ROW // 4)
    train, new = (make_bags(each, "bag", "label") for each in (frame, frame.iloc[:, ::-1]))
    bags, _, y, _ = train_test_split(train.bags, train.y, random_state=0)
    learn.save(model.fit(bags, y), "model")
    expected, loaded = model.decision_function(train.bags), learn.load("model")
    assert loaded.feature_names_in_.tolist() == ["a", "code"]
    np.testing.assert_allclose(loaded.decision_function(new.bags), expected)
    frame.iloc[:, ::-1].to_csv("t.csv")
    np.testing.assert_allclose(predicted(capsys, "t.csv").score, expected)
    with pytest.raises(ValueError, match="lacks 1 of the model's features: 'a'"):
        model.predict(make_bags(frame.rename(columns={"a": "z"}), "bag", "label").bags)


def test_prediction_warns_of_an_empty_or_a_far_column(capsys):
    ROWS.to_csv("t.csv")
    ROWS.assign(a=ROWS.a * 1000, colour=None).to_csv("new.csv")
    assert main(["fit", "t.csv", *CODED, "-o", "model"]) == main(["predict", "model", "t.csv"]) == 0
    assert "warning" not in capsys.readouterr().err
    assert main(["predict", "model", "new.csv"]) == 0
    told = capsys.readouterr().err
    assert "warning: no row has a value for 'colour'" in told and "warning: 'a' runs from" in told


def test_instances_come_with_their_file_index_and_coordinates(tmp_path, capsys):
    (tmp_path / "slides").mkdir()
    for at in range(17):
        with h5py.File(f"slides/P{at // 2}_{at % 2}.h5", "w") as file:
            size = 3 * (at < 16)
            file["features"] = (RNG.normal(size=(size, 2)) + at // 2 % 2).astype("f4")
            file["coords"] = np.full((size, 2), 256) * np.c_[np.arange(size), [at] * size]
    pd.DataFrame({"patient": [f"P{at}" for at in range(8)], "label": ROW[:8] % 2}).to_csv("p.csv")
    options = ["slides", "--labels", "p.csv", "--skip-empty"]
    assert main(["fit", *options, "-o", "model", "--json"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert (summary["model"], summary["data"]["bags"]) == ("bag-svm", 8)
    row = predicted(capsys, *options, "--instances").iloc[11]
    assert row[["bag", "file", "index", "coords_0", "coords_1"]].tolist() == [
        "P1",
        "P1_1.h5",
        2,
        512,
        768,
    ]
    assert predicted(capsys, "slides/P1_1.h5", "--instances").coords_0.tolist() == [0, 256, 512]
