"""Folders of bags, files of labels, and one planted data set in every form that labs keep."""

import json
import tracemalloc
from dataclasses import asdict

import h5py
import numpy as np
import pandas as pd
import pytest

from nsopt.cli import main
from nsopt.data import DataError, DataWarning, Layout, read

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
SLIDES = pd.DataFrame(
    {
        "patient": [f"P{at // 2}" for at in range(12)],
        "slide": [f"S-{at}.a.{at % 3}" for at in range(12)],
        "label": [["normal", "tumour"][at // 2 % 2] for at in range(12)],
        "w": RNG.uniform(1, 2, 12).round(2),
    }
)
BAGS = [RNG.normal(size=(size, 3)).round(6) for size in RNG.integers(2, 6, 12)]
NAMES = ["a", "b", "c"]
ROWS = SLIDES.loc[SLIDES.index.repeat(list(map(len, BAGS)))].reset_index(drop=True)
ROWS[NAMES] = np.vstack(BAGS)


def save_hdf5(path, X):
    with h5py.File(path, "w") as file:
        file.update({"coords": np.ones((len(X), 2)), "features": X})


SAVERS = {
    "array.npy": np.save,
    "fortran.npy": lambda path, X: np.save(path, np.asfortranarray(X)),
    "named.npz": lambda path, X: np.savez(path, coords=np.ones((len(X), 2)), features=X),
    "nameless.npz": np.savez,
    "slide.h5": save_hdf5,
    "bare.csv": lambda path, X: np.savetxt(path, X, delimiter=","),
    "numbered.csv": lambda path, X: pd.DataFrame(X).to_csv(path, index=False),
    "german.CSV": lambda path, X: pd.DataFrame(X, columns=NAMES).to_csv(
        path, sep=";", decimal=",", index=False
    ),
}
TABLES = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path, index=False),
    "xlsx": lambda frame, path: frame.to_excel(path, index=False, engine="openpyxl"),
}


@pytest.fixture
def folder(tmp_path):
    def folder(kind="array.npy", names=SLIDES.slide):
        (path := tmp_path / kind.replace(".", "-")).mkdir()
        for name, bag in zip(names, BAGS, strict=False):
            SAVERS[kind](path / f"{name}.{kind.split('.')[1]}", bag)
        return path

    return folder


@pytest.fixture
def save(tmp_path):
    def save(frame, form="csv"):
        TABLES[form](frame, path := tmp_path / f"{len(list(tmp_path.iterdir()))}.{form}")
        return path

    return save


def assert_planted(data):
    np.testing.assert_array_equal(data.X, np.vstack(BAGS))
    assert list(map(len, data.bags)) == list(map(len, BAGS))
    assert data.ids.tolist() == SLIDES.slide.tolist()
    assert data.y.tolist() == SLIDES.label.tolist()
    assert data.fold_groups.tolist() == SLIDES.patient.tolist()
    assert data.weights.tolist() == SLIDES.w.tolist()


def stored(data):
    return Layout(**json.loads(json.dumps(asdict(data.layout))))


@pytest.mark.parametrize("kind", SAVERS)
def test_a_folder_gives_the_planted_set_and_needs_no_labels_later(folder, save, kind):
    path, labels = folder(kind), save(SLIDES.sample(frac=1, random_state=0))
    (path / ".DS_Store").write_bytes(b"\0")
    assert_planted(data := read(path, labels=labels, group="patient", weight="w"))
    new = read(path, like=stored(data))
    np.testing.assert_array_equal(new.X, data.X)
    assert new.ids.tolist() == data.ids.tolist() and not new.labeled.any()
    one = read(next(path.glob("S-3.*")), like=stored(data), header=kind == "numbered.csv" or None)
    assert one.ids.tolist() == ["S-3.a.0"] and one.bags[0].tolist() == BAGS[3].tolist()


@pytest.mark.parametrize("form", TABLES)
def test_a_table_gives_the_planted_set_with_its_labels_inside_or_apart(folder, save, form):
    options = {"group": "patient", "weight": "w"}
    bare, labels = save(ROWS[["slide", *NAMES]], form), save(SLIDES[::-1], form)
    assert_planted(read(folder(), labels=labels, **options))
    for data in [
        read(save(ROWS, form), bag="slide", **options),
        read(bare, labels=labels, **options),
    ]:
        assert_planted(data)
        new = read(bare, like=stored(data))
        np.testing.assert_array_equal(new.X, data.X)
        np.testing.assert_array_equal(new.groups, data.groups)
        assert new.fold_groups is None and new.weights is None


@pytest.mark.parametrize(
    "spell",
    [
        "{}.svs".format,
        "{}.ome.tif".format,
        "C:\\slides\\{}.npy".format,
        str.lower,
        "\u200b{}\xa0".format,
    ],
)
def test_a_table_may_name_the_slides_as_people_do(folder, save, spell):
    labels = save(SLIDES.assign(slide=SLIDES.slide.map(spell)))
    assert_planted(read(folder(), labels=labels, group="Patient", weight="w"))


@pytest.mark.parametrize(
    "text",
    [
        "000,yes\n0,no\n1.10,no\n1.1,yes\n",
        "Slides, 2024\n\n,file,grade\n0,1.1,yes\n1,0,no\n2,000,yes\n3,1.10,no\n4,0,no\n",
    ],
)
def test_ids_are_text(folder, write, text):
    data = read(folder(names=["0", "000", "1.1", "1.10"]), labels=write(text))
    assert dict(zip(data.ids, data.y, strict=True)) == {
        "0": "no",
        "000": "yes",
        "1.1": "yes",
        "1.10": "no",
    }


def test_bags_without_labels_and_labels_without_bags_are_named(folder, save):
    path, labels = folder(names=SLIDES.slide[:11]), save(SLIDES[1:])
    with pytest.raises(
        DataError, match=r"no label for 1 sample: 'S-0.a.0'; no data for 1 id: 'S-11"
    ):
        read(path, labels=labels)
    with pytest.warns(DataWarning, match=r"S-0.a.0|S-11.a.2") as caught:
        data = read(path, labels=labels, unlabeled=True)
    assert len(caught) == 2 and data.labeled.tolist() == [False] + [True] * 10


def test_faults_of_the_table_are_named(folder, save):
    path = folder()
    for frame, message in [
        (
            pd.concat([SLIDES, SLIDES[:1].assign(label="tumour")]),
            "line 2 and on .*line 14, which disagree",
        ),
        (SLIDES.drop(columns="slide"), "no column holds the samples' names"),
        (SLIDES[["label"]], "needs a column with the files' names"),
        (
            SLIDES.assign(label=SLIDES.label.where(SLIDES.index != 4)),
            r"line 6 \('S-4.a.1'\), column 'label': the label",
        ),
        (SLIDES.assign(twin=SLIDES.slide[::-1].to_numpy()), "could hold the ids"),
    ]:
        with pytest.raises(DataError, match=message):
            read(path, labels=save(frame))
    with pytest.raises(DataError, match="`labels=`"):
        read(path)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.ones((2, 4)), ": it has 4 columns, but S-0.a.0.npy has 3"),
        (np.ones((0, 3)), ".*the bag is empty"),
        (np.array([[1, 2, 3], [4, np.nan, 6]]), ", row 2, column 2: the value is missing"),
        (np.array([[{}]]), ".*needs pickle"),
    ],
)
def test_a_faulty_bag_is_named(folder, array, message):
    np.save((path := folder()) / "S-5.a.2.npy", array)
    with pytest.raises(DataError, match="S-5.a.2.npy" + message):
        read(path, label=False)


def test_the_columns_of_csv_bags_are_matched_and_have_roles(tmp_path):
    for at, (name, part) in enumerate(ROWS.groupby("slide")):
        part = part[[*NAMES, "label"]].assign(tile=[f"{name}-{row}" for row in part.index])
        part[part.columns[:: -1 if at % 2 else 1]].to_csv(tmp_path / f"{name}.csv", index=False)
    data = read(tmp_path)
    np.testing.assert_array_equal(data.X, np.vstack(BAGS))
    assert data.y.tolist() == SLIDES.label.tolist() and data.row_ids[0] == "S-0.a.0-0"


def test_a_folder_is_in_memory_once(tmp_path):
    for at in range(40):
        np.save(tmp_path / f"{at}.npy", RNG.normal(size=(100, 256)).astype(np.float32))
    tracemalloc.start()
    data = read(tmp_path, label=False)
    assert all(np.shares_memory(bag, data.X) for bag in data.bags)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert data.X.dtype == np.float32 and peak < 1.5 * data.X.nbytes


def test_a_folder_beyond_the_memory_is_refused_unread(folder, monkeypatch):
    monkeypatch.setattr("nsopt._memory._memory", lambda: 1000)
    with pytest.raises(DataError, match="half of the memory that this process may use"):
        read(folder(), label=False, progress=pytest.fail)


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("labels", [[0, 1, 1, 0, 0], [1, 0]])
def test_three_files(tmp_path, by_column, labels):
    X = RNG.normal(size=(5, 3))
    np.savetxt(tmp_path / "data.csv", X.T if by_column else X, delimiter="\t")
    np.savetxt(tmp_path / "bagids.csv", [10, 2, 2, 10, 10])
    np.savetxt(tmp_path / "labels.csv", labels)
    for path in (tmp_path, tmp_path / "data.csv"):
        data = read(path)
        np.testing.assert_array_equal(data.X, X)
        assert (data.ids.tolist(), data.y.tolist()) == ([10, 2], [0, 1])
    (tmp_path / "labels.csv").write_text("1\n0\n1\n")
    with pytest.raises(DataError, match="3 labels, for 5 rows in 2 bags"):
        read(tmp_path)
    (tmp_path / "labels.csv").unlink()
    assert len(read(tmp_path, like=stored(data)).bags) == 2


def test_the_command_reads_a_folder_aloud(folder, save, capsys, monkeypatch):
    monkeypatch.setattr("nsopt.cli._input._MANY_FILES", 10)
    arguments = ["info", str(folder("slide.h5")), "--labels", str(save(SLIDES)), "--json"]
    assert main(arguments) == 0
    told = capsys.readouterr().err
    assert "reading 12 files" in told and "--group none turns this off" in told
    assert main([*arguments, "--group", "patient", "--weight", "w"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["bags"], facts["groups"], facts["weighted"]) == (12, 6, True)


def test_a_list_of_labels_in_any_form(write, tmp_path):
    path = write("1:1\n2:1\n1:3\n")
    np.save(tmp_path / "y.npy", [1, 2, 2])
    for labels in [write("1 2 2\n", "a"), write("y\n1\n2\n2\n", "b"), tmp_path / "y.npy"]:
        assert read(path, labels=labels).y.tolist() == [1, 2, 2]
    assert read(path, labels=write("up\ndown\ndown\n", "c")).y.tolist() == ["up", "down", "down"]
    with pytest.raises(DataError, match="2 labels, for 3 rows"):
        read(path, labels=write("class\nup\ndown\n", "d"))


def test_one_hdf5_file_with_a_matrix_for_each_bag(tmp_path, save):
    with h5py.File(path := tmp_path / "all.h5", "w") as file:
        file.update(dict(zip(SLIDES.slide, BAGS, strict=True)))
    data, order = read(path, labels=save(SLIDES)), np.argsort(SLIDES.slide)
    np.testing.assert_array_equal(data.X, np.vstack([BAGS[at] for at in order]))
    assert data.y.tolist() == SLIDES.label[order].tolist()


def test_coordinates_in_a_bags_table_are_announced(write, tmp_path):
    write("x,y,e\n0,256,0.5\n256,256,1.5\n", "s1.csv")
    with pytest.warns(DataWarning, match="'x', 'y' may be coordinates"):
        read(tmp_path, label=False)
    assert read(tmp_path, label=False, drop=["x", "y"]).feature_names == ["e"]


def test_files_may_share_a_suffix_and_the_ids_be_named_as_the_bag(folder, save):
    data = read(folder(names=SLIDES.slide + "_features"), labels=save(SLIDES[::-1]), bag="slide")
    assert data.y.tolist() == SLIDES.label.tolist()


def test_row_numbers_do_not_stand_in_for_ids_of_which_one_is_mistyped(folder, save):
    table = SLIDES.assign(**{"No.": range(12), "slide": [*range(11, 0, -1), 99]})
    with pytest.raises(DataError, match="no label for 1 sample: '0'; no data for 1 id: '99'"):
        read(folder(names=range(12)), labels=save(table))


def test_lost_zeros_are_explained(folder, save):
    path = folder(names=[f"{at:02}" for at in range(12)])
    with pytest.raises(DataError, match=r"'00'.*leading zeros count"):
        read(path, labels=save(SLIDES.assign(slide=range(12))))


def test_bags_may_lie_in_subfolders(folder, save):
    path, options = folder(), {"labels": save(SLIDES), "group": "patient", "weight": "w"}
    for slide, label in zip(SLIDES.slide, SLIDES.label, strict=True):
        (path / label).mkdir(exist_ok=True)
        (path / f"{slide}.npy").rename(path / label / f"{slide}.npy")
    assert_planted(read(path, **options))
    np.save(path / "tumour" / "S-0.a.0.npy", BAGS[0])
    with pytest.raises(
        DataError, match=r"no label for 2 samples: 'normal/S-0.a.0', 'tumour/S-0.a.0'"
    ):
        read(path, **options)


def test_a_log_among_arrays_is_no_bag_but_a_text_of_numbers_is(folder, save):
    path, options = folder(), {"labels": save(SLIDES), "group": "patient", "weight": "w"}
    (path / "notes.txt").write_text("Tiles of 256 px\nsee the wiki, or ask\n")
    SLIDES.to_csv(path / "process_list.csv")
    (path / "S-0.a.0.npy").unlink()
    np.savetxt(path / "S-0.a.0.csv", BAGS[0], delimiter=",")
    assert_planted(data := read(path, **options))
    assert "'notes.txt', 'process_list.csv'" in data.notes[1]
    (path / "S-0.a.0.csv").write_text("1,2,3\n4,5,6\n7,8")
    with pytest.raises(DataError, match=r"S-0.a.0.csv: line 3"):
        read(path, **options)


def test_csv_bags_may_name_their_slide_and_tiles(tmp_path, save):
    (path := tmp_path / "bags").mkdir()
    for name, part in ROWS.groupby("slide"):
        tiles = [f"t{row}" for row in range(len(part))]
        part[["slide", *NAMES]].assign(tile=tiles).to_csv(path / f"{name}.csv", index=False)
    assert_planted(read(path, labels=save(SLIDES), group="patient", weight="w"))


@pytest.mark.parametrize("form", TABLES)
def test_the_slides_of_named_patients_are_the_bags(save, form):
    assert_planted(read(save(ROWS, form), group="patient", weight="w"))


def test_a_legend_beside_the_labels_is_passed_over(folder, tmp_path):
    with pd.ExcelWriter(labels := tmp_path / "labels.xlsx") as book:
        SLIDES[::-1].set_axis(list("abcd"), axis=1).to_excel(book, sheet_name="Legend")
        SLIDES.to_excel(book, sheet_name="Cohort", startrow=2, index=False)
    assert_planted(read(folder(), labels=labels, group="patient", weight="w"))


@pytest.mark.parametrize(
    ("data", "output"),
    [
        ("bags", "bags/labels.txt"),
        ("bags", "bags/0.tsv"),
        ("bags --labels labels.csv", "labels.csv"),
        ("data.csv", "labels.csv"),
    ],
)
def test_no_output_overwrites_a_part_of_the_data(tmp_path, monkeypatch, capsys, data, output):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bags").mkdir()
    for name in ("data.csv", "bagids.csv", output):
        (tmp_path / name).write_text("kept")
    assert main(["fit", *data.split(), "-o", output]) == 1
    assert "would overwrite an input" in capsys.readouterr().err
    assert (tmp_path / output).read_text() == "kept"


def test_numbers_that_happen_to_match_the_names_are_no_ids(folder, save):
    path, table = folder(names=range(12)), SLIDES[["label"]].assign(No=range(12))
    with pytest.raises(DataError, match="`id="):
        read(path, labels=save(table.assign(rank=range(11, -1, -1))), label="label")
    data = read(path, labels=save(table.assign(months=[*range(11, 0, -1), 40])), label="label")
    assert data.y.tolist() == SLIDES.label.tolist()
    indexed = SLIDES[["label"]].assign(case=range(12))[::-1].assign(index=range(12))
    assert read(path, labels=save(indexed), label="label").y.tolist() == SLIDES.label.tolist()


PATIENTS = SLIDES.drop_duplicates("patient")[["patient", "label"]]


@pytest.mark.parametrize("layout", ["{patient}_{at}", "{patient}/s{at}", "{slide}"])
def test_the_slides_of_a_patient_form_one_bag(tmp_path, save, layout):
    for at, (row, bag) in enumerate(zip(SLIDES.to_dict("records"), BAGS, strict=True)):
        (file := tmp_path / "all" / f"{layout.format(**row, at=at % 2)}.h5").parent.mkdir(
            parents=True, exist_ok=True
        )
        save_hdf5(file, bag.astype("f4"))
    path, has_slides = tmp_path / "all", layout == "{slide}"
    labels, options = save(SLIDES if has_slides else PATIENTS), {"bag": "patient"}
    for data in [read(path, labels=labels, **options), read(path, labels=labels)][: 2 - has_slides]:
        assert (data.ids.tolist(), data.y.tolist()) == tuple(PATIENTS.T.to_numpy().tolist())
        assert data.bags[1].tolist() == np.vstack(BAGS[2:4]).astype("f4").tolist()
        assert data.bags[1].dtype == np.float32 and data.coords.shape == (len(data.X), 2)
        assert data.file_rows.tolist() == [row for bag in BAGS for row in range(len(bag))]
        assert (path / data.files[-1]) == file
    slides = read(path, labels=labels, group="patient")
    assert slides.fold_groups.tolist() == SLIDES.patient.tolist()
    names = save(pd.read_csv(labels).drop(columns=["label", "w"], errors="ignore"))
    assert read(path, labels=names, like=stored(data)).ids.tolist() == data.ids.tolist()
    with pytest.warns(DataWarning, match="all the files of a patient"):
        assert len(read(path, like=stored(data)).bags) == 12


def test_empty_slides_are_named_and_can_be_skipped(folder, save):
    path, labels = folder("slide.h5"), save(SLIDES)
    save_hdf5(path / "S-1.a.1.h5", np.empty((0, 3)))
    (path / "S-5.a.2.h5").write_bytes(b"")
    with pytest.raises(DataError, match=r"S-1.a.1.h5.*S-5.a.2.h5: .* empty; `skip_empty=True`"):
        read(path, labels=labels)
    with pytest.warns(DataWarning, match=r"S-1.a.1|S-5.a.2"):
        data = read(path, labels=labels, skip_empty=True)
    assert data.y.tolist() == SLIDES.label.drop([1, 5]).tolist()


def test_files_of_pytorch_get_a_recipe(write, tmp_path):
    write(b"PK", "s1.pt")
    write("slide,label\ns1,0\n", "labels.csv")
    with pytest.raises(DataError, match=r"\.pt files.*numpy.save.*torch.load"):
        read(tmp_path)
