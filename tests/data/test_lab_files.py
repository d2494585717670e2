"""Leaks, remarks and MATLAB layouts that the files of a lab have besides the data."""

import numpy as np
import pandas as pd
import pytest

from nsopt.data import DataError, DataWarning, read

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
ROW = np.arange(90)
Y, BAG = ROW // 6 % 2, ROW // 3
ROWS = pd.DataFrame(RNG.normal(size=(90, 2)).round(3), columns=["a", "b"]).assign(label=Y)
FLAGS = {f"flag{at}": RNG.integers(2, size=90) for at in range(6)}
TEXT = ROWS.to_csv(index=False)


@pytest.fixture
def table(write):
    return lambda **columns: write(ROWS.assign(**columns).to_csv(index=False))


@pytest.mark.parametrize(
    ("others", "leaks"),
    [
        ({}, {"gaps": np.where(ROW % 7, Y, np.nan)}),
        ({"label": ROW % 3}, {f"is{at}": (at == ROW % 3) * 1 for at in (1, 2)}),
    ],
)
def test_a_disguised_copy_of_the_label_is_left_out(table, others, leaks):
    path = table(**others, **leaks)
    with pytest.warns(DataWarning, match="left out .* `keep="):
        data = read(path, allow_missing=True)
    assert data.feature_names == ["a", "b", *(name for name in others if name in FLAGS)]
    assert set(leaks) <= set(read(path, allow_missing=True, keep=list(leaks)).feature_names)


def test_good_features_are_no_leaks(table):
    assert "milk" in read(table(label=ROW % 4, milk=(ROW % 4 == 0) * 1)).feature_names
    assert "vote" in read(table(**FLAGS, vote=np.where(ROW > 3, Y, 1))).feature_names


@pytest.mark.parametrize(
    "columns", [{"slip": Y | (ROW == 0)}, {"bag": BAG, "slip": Y | (BAG == 0)}]
)
def test_a_near_copy_of_the_label_is_a_question(table, columns):
    with pytest.raises(DataError, match=r"'slip' repeats the label in .*`drop='slip'`.*`keep="):
        read(path := table(**FLAGS, **columns))
    assert read(path, keep="slip").feature_names[-1] == "slip"


def test_the_bags_label_outranks_the_instances(table):
    with pytest.warns(DataWarning, match="left out column 'label'"):
        data = read(table(bag=BAG, label=Y * (ROW % 3 == 0), bag_label=Y))
    assert data.y.tolist() == Y[::3].tolist() and data.feature_names == ["a", "b"]


def test_a_split_and_the_slides_number_are_no_features(table):
    data = read(table(bag=BAG, slide=100 - BAG, split=np.where(BAG % 5, "train", "test")))
    assert data.feature_names == ["a", "b"]


@pytest.mark.parametrize("name", ["case", "Hospital", "litter"])
def test_a_number_that_ties_bags_together_is_noted(table, name):
    note = read(table(bag=BAG, **{name: BAG // 2 + 100})).notes[-1]
    assert f"`group='{name}'`" in note and "it is a feature" in note


@pytest.mark.parametrize(
    "text",
    [
        TEXT + "\nMeasured twice\nby the lab\n",
        TEXT + "Source: our lab,,\n,,\n",
        ROWS[:40].to_csv(index=False) + ROWS[40:].to_csv(index=False),
    ],
)
def test_footnotes_and_repeated_headers_are_skipped_with_a_note(write, text):
    data = read(write(text))
    np.testing.assert_array_equal(data.X, ROWS[["a", "b"]])
    assert data.y.tolist() == Y.tolist() and any("skipped" in note for note in data.notes)


@pytest.mark.parametrize("end", ["mol a", "\n0.5", "\nmol"])
def test_a_cut_row_is_no_footnote(write, end):
    with pytest.raises(DataError, match="truncated"):
        read(write(TEXT + end))


def cells(items):
    array = np.empty(len(items), dtype=object)
    array[:] = items
    return array


BAGS, LABELS = [RNG.normal(size=(size, 2)) for size in (3, 2, 4, 2)], [1, 0, 0, 1]
RECORDS = np.rec.fromarrays([cells(BAGS), cells(LABELS)], names="instance,label")


@pytest.mark.parametrize(
    "variables",
    [
        {"train_bags": cells(BAGS), "train_target": LABELS},
        {"set": {"bags": cells(BAGS), "labels": LABELS}},
        {"bags": RECORDS},
        {"inst_labels": cells([bag[:, :1] > 0 for bag in BAGS]), "bags": cells(BAGS), "y": LABELS},
    ],
)
def test_matlab_bags_under_other_names_and_in_structs(write, mat, variables):
    data = read(write(mat(**variables)))
    np.testing.assert_array_equal(data.X, np.vstack(BAGS))
    assert data.y.tolist() == LABELS


def test_two_cell_arrays_of_bags_need_a_choice(write, mat):
    path = write(mat(old=cells(BAGS[::-1]), new=cells(BAGS), y=LABELS, patient=[1, 1, 2, 2]))
    with pytest.raises(DataError, match="'old', 'new' could hold the bags"):
        read(path)
    data = read(path, bag="new")
    np.testing.assert_array_equal(data.X, np.vstack(BAGS))
    assert data.fold_groups.tolist() == [1, 1, 2, 2]


def test_a_tag_beside_the_chosen_ones_is_a_question(write):
    path = write(ROWS[["a", "b"]].assign(**FLAGS).to_csv(index=False))
    with pytest.raises(DataError, match=r"4 things .*'flag2' may be a further label.*'flag5'"):
        read(path, label=["flag0", "flag1"])


def test_one_workbook_may_hold_the_data_and_the_labels(tmp_path):
    labels = pd.DataFrame({"bag": BAG, "grade": Y})[::-3]
    with pd.ExcelWriter(path := tmp_path / "study.xlsx") as book:
        ROWS[["a", "b"]].assign(bag=BAG).to_excel(book, sheet_name="Tiles", index=False)
        labels.to_excel(book, sheet_name="Labels", index=False)
    data = read(path, labels=path)
    np.testing.assert_array_equal(data.X, ROWS[["a", "b"]])
    assert data.y.tolist() == Y[::3].tolist()


def test_a_second_vector_makes_the_labels_ambiguous(tmp_path):
    np.savez(path := tmp_path / "a.npz", X=ROWS[["a", "b"]], diagnosis=Y, cluster_labels=ROW % 2)
    with pytest.raises(DataError, match="name it with `label=`"):
        read(path)


def test_neither_a_quoted_cell_nor_numbers_are_footnotes(write):
    text = ROWS.assign(remark=[*"x" * 89, "to do\n* check again"]).to_csv(index=False)
    assert len(read(write(text), drop="remark").y) == 90
    with pytest.raises(DataError):
        read(write(TEXT + "\n0.1; 0.2; 1\n"))


@pytest.mark.parametrize(("name", "values"), [("segment", "pqr"), ("volunteer", "pq")])
def test_words_with_a_suggestive_name_may_be_categories(table, name, values):
    path = table(**{name: np.random.default_rng(1).choice([*values], 90)})
    with pytest.raises(DataError, match="categorical="):
        read(path, label="label")
