"""Stored files that are easy to misread, or from which a label may leak."""

from pathlib import Path

import pytest

from nsopt.data import DataError, DataWarning, Layout, read

FILES = Path(__file__).with_name("files")
pytestmark = pytest.mark.filterwarnings("ignore::nsopt.data.DataWarning")


@pytest.mark.parametrize(
    ("name", "options", "shape", "y"),
    [
        ("no-break-space.csv", {}, (4, 1), ["active", "inactive"]),
        ("text-no-header.csv", {"label": 2, "categorical": [0, 1]}, (6, 4), ["yes", "no"] * 3),
        ("case-sensitive.arff", {}, (4, 3), ["p", "n"] * 2),
        ("declared-na.arff", {}, (4, 4), ["null", "alt"] * 2),
        ("no-periods.data", {}, (12, 1), ["good", "bad"] * 6),
        ("row-costs.svm", {}, (4, 2), [1, -1] * 2),
        ("keel-header.dat", {"allow_missing": True}, (4, 2), ["positive", "negative"] * 2),
        ("keel-bags.dat", {}, (4, 1), [0, 1]),
        ("bag-cell-and-labels.mat", {}, (14, 2), [1, 0] * 2),
        ("three-files", {}, (6, 2), [1, 0, 1, 0]),
        ("svmlin/examples", {"labels": FILES / "svmlin/labels"}, (4, 3), [1, -1]),
        (
            "folder/features",
            {"labels": FILES / "folder/labels.csv"},
            (14, 3),
            ["normal"] * 2 + ["tumour"] * 2,
        ),
        ("bags.xlsx", {}, (24, 3), ["inactive", "active"] * 4),
        ("bags.parquet", {}, (24, 3), ["inactive", "active"] * 4),
    ],
)
def test_readings(dense, name, options, shape, y):
    data = read(FILES / name, **options)
    assert data.X.shape == shape and data.y[data.labeled].tolist() == y
    again = read(FILES / name, like=data, allow_missing=True)
    assert dense(again.X).tobytes() == dense(data.X).tobytes()
    assert again.ids.tolist() == data.ids.tolist()


def test_declared_values_keep_their_meaning():
    assert read(FILES / "case-sensitive.arff").X[:, 0].tolist() == [1, 0, 0, 1]
    assert read(FILES / "declared-na.arff").X[:, 0].tolist() == [1, 0, 0, 1]


def test_a_first_row_that_was_taken_for_data_is_mentioned():
    with pytest.raises(DataError, match="`header=False`"):
        read(FILES / "text-no-header.csv")


@pytest.mark.parametrize(
    ("name", "kept"),
    [
        ("label-column-one-bag-off.mat", "f3"),
        ("multi-label.arff", "owl"),
        ("instance-label-column.csv", "instance_label"),
    ],
)
def test_labels_are_no_features_unless_they_are_kept(name, kept):
    for options, width in [({}, 2), ({"keep": kept}, 3)]:
        data = read(FILES / name, **options)
        assert data.X.shape[1] == read(FILES / name, like=data).X.shape[1] == width
    assert any("left out" in note and "`keep=" in note for note in read(FILES / name).notes)


def test_layouts_that_the_release_stored_keep_their_leaks():
    assert read(FILES / "label-column-one-bag-off.mat", like=Layout(n_features=3)).X.shape[1] == 3
    layout = Layout(n_features=2, columns=["1", "2", "3"], roles=["feature", "feature", "label"])
    assert read(FILES / "no-periods.data", like=layout).X[0].tolist() == [0.5, 0.25]
    layout = Layout(
        n_features=4,
        names=["pitch", "length", "owl", "wren"],
        columns=["id", "pitch", "length", "owl", "wren", "lark"],
        roles=["bag", "feature", "feature", "feature", "feature", "label"],
    )
    assert read(FILES / "multi-label.arff", like=layout).X[0].tolist() == [0.51, -0.42, 1, 1]


def test_the_label_option_picks_one_target_or_several():
    path = FILES / "multi-label.arff"
    assert read(path, label="wren").y[:3].tolist() == [1, 1, 0]
    data = read(path, label="lark,owl")
    for each in (data, read(path, like=data, label=["lark", "owl"])):
        assert (each.label_names, each.y[:2].tolist()) == (["lark", "owl"], [[0, 1], [1, 0]])
    assert data.feature_names == ["pitch", "length"]


def test_patients_are_the_groups_and_their_slides_the_bags():
    data = read(path := FILES / "patients-share-slides.csv")
    assert data.fold_groups.tolist() == [name[:3] for name in data.ids]
    assert data.group_name == "patient_id" and "`group=False`" in data.notes[-1]
    plain = read(path, bag="slide_id", group=False)
    assert plain.fold_groups is None and plain.feature_names == data.feature_names


@pytest.mark.parametrize("bag", [None, False])
def test_an_id_that_would_become_a_feature_is_announced(bag):
    with pytest.warns(DataWarning, match=r"column 2 .*`(drop|keep)='2'`"):
        read(FILES / "bag-id-becomes-feature.csv", bag=bag)
    assert read(FILES / "bag-id-becomes-feature.csv", bag=False, drop="2").X.shape == (90, 2)
