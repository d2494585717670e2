"""What is sure is decided, what is not is asked, and the audit only warns."""

import numpy as np
import pandas as pd
import pytest

from nsopt.data import DataError, DataWarning, read

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
ROW = np.arange(120)
FRAME = pd.DataFrame({"a": RNG.normal(size=120).round(3), "label": RNG.integers(2, size=120)})


@pytest.fixture
def table(write):
    return lambda **columns: write(FRAME.assign(**columns).to_csv(index=False))


def test_all_doubts_come_in_one_error_and_their_options_settle_them(table):
    words = {name: RNG.choice([*"pqr"], 120) for name in ("colour", "shape")}
    path = table(**words, label=np.resize(["AA", "Aa", "b"], 120), gap=np.where(ROW, 0.5, np.nan))
    with pytest.raises(DataError, match="4 things need settling") as error:
        read(path)
    for option in [
        "categorical='colour'",
        "drop='shape'",
        "spellings='keep'",
        "allow_missing=True",
    ]:
        assert f"`{option}`" in str(error.value)
    data = read(path, categorical="colour", drop="shape", spellings="keep", allow_missing=True)
    assert data.X.shape == (120, 5) and set(data.y) == {"AA", "Aa", "b"}


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        (["Yes", "yes", "Yes", "No"] * 30, {"spellings": "merge"}, {"Yes", "No"}),
        (["1", "1.0", "+1", "0"] * 30, {}, {0, 1}),
        (["01", "1", "2.0", "2"] * 30, {"spellings": "keep"}, {"01", "1", "2"}),
    ],
)
def test_spellings_of_labels(table, labels, options, classes):
    assert set(read(table(label=labels), **options).y) == classes


def test_a_stray_spelling_is_merged_aloud(table):
    with pytest.warns(DataWarning, match="read the label '(yes|no)'"):
        data = read(table(label=["Yes"] * 58 + ["yes", "YES.", "no"] + ["No"] * 59))
    assert set(data.y) == {"Yes", "No"}


@pytest.mark.parametrize(
    "labels",
    [
        ["1.1"] * 60 + ["1.10"] + ["2"] * 59,
        ["Aa"] * 118 + ["aa"] * 2,
        ["Rr"] * 70 + ["rr"] * 3 + ["B"] * 47,
        ["AABB"] * 100 + ["AaBb"] * 5 + ["aabb"] * 2 + ["C"] * 13,
    ],
)
def test_a_rare_spelling_is_no_slip_if_it_may_be_a_class(table, labels):
    with pytest.raises(DataError, match="`spellings='keep'`"):
        read(table(label=labels))


def test_whole_measurements_that_never_repeat_are_no_ids(table):
    columns = {name: RNG.permutation(900)[:120] for name in ("NO", "frame", "price_idx")}
    assert read(table(**columns)).feature_names == ["a", *columns]


def test_categories_keep_their_letter_case(table):
    with pytest.warns(DataWarning, match="are two categories"):
        data = read(table(g=RNG.choice(["AA", "Aa", "aa"], 120)), categorical="g")
    assert data.feature_names == ["a", "g=AA", "g=Aa", "g=aa"]


@pytest.mark.parametrize(
    "name", ["price_idx", "heat_index", "store_id", "NO", "index", "target", "tile", "sample"]
)
@pytest.mark.parametrize("values", [RNG.integers(90, 95, 120), RNG.normal(size=120).round(4)])
def test_a_name_alone_leaves_no_measurement_out(table, name, values):
    data = read(table(**{name: values}), label="label")
    assert data.feature_names == ["a", name] and data.fold_groups is None


@pytest.mark.parametrize("name", ["patient", "Patient ID", "subject_no", "donorId", "USUBJID"])
@pytest.mark.parametrize("spell", [int, "P-{}".format])
def test_patients_that_repeat_are_the_groups(table, name, spell):
    patients = [spell(number) for number in ROW % 30]
    data = read(path := table(**{name: patients}))
    assert (data.fold_groups.tolist(), data.group_name) == (patients, name)
    plain = read(path, group=False)
    assert plain.fold_groups is None and plain.feature_names == data.feature_names == ["a"]
    assert read(table(**{name: list(map(spell, ROW))})).fold_groups is None


def test_what_is_only_called_like_patients_is_no_group(table):
    assert read(table(patient=ROW % 2, subject=FRAME.a + 1)).X.shape == (120, 3)
    with pytest.raises(DataError, match=r"`group='subject'` or `categorical='subject'`"):
        read(table(subject=np.resize(["art", "law", "maths"], 120)))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_column_that_alone_separates_the_classes_is_named(table, write, npz, classes):
    dose = RNG.uniform(0, classes, 120).round(4)
    for path in [
        table(dose=dose, label=dose // 1),
        write(npz(X=np.c_[FRAME.a, dose], y=dose // 1), "z"),
    ]:
        with pytest.warns(DataWarning, match="separated by '(dose|f2)' alone"):
            assert read(path).X.shape == (120, 2)


def test_a_later_file_is_compared_with_the_training_data(table):
    train = read(table(b=ROW / 120))
    with pytest.warns(DataWarning, match="'b' runs from 0 to 119, far outside its training range"):
        read(table(b=ROW), like=train)
    with pytest.warns(DataWarning, match="no row has a value for 'b'"):
        read(table(b=np.nan), like=train, allow_missing=True)
    assert read(table(b=ROW / 60), like=train).X.max() > 1
