"""The formats that are read through a library: Excel, Parquet and HDF5."""

import io
import sys

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest

from nsopt.data import DataError, read

X = np.random.default_rng(0).normal(size=(6, 2)).round(5)
FRAME = pd.DataFrame(
    {"bag": list("uuvvww"), "a": X[:, 0], "b": X[:, 1], "label": [1, 1, 0, 0, 1, 1]}
)


def workbook(change=lambda book: None):
    book = openpyxl.Workbook()
    for row in [["Results, 2024"], [], list(FRAME), *FRAME.to_numpy().tolist()]:
        book.active.append([None, *row])
    change(book)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def hdf5(arrays, **options):
    with h5py.File(buffer := io.BytesIO(), "w") as file:
        for name, array in arrays.items():
            file.create_dataset(name, data=array, **options)
    return buffer.getvalue()


def with_notes(book):
    book.create_sheet("Notes", 0).append(["Measured in May"])
    book["Sheet"].merge_cells("B4:B5")


FILES = {
    "Excel": lambda: workbook(with_notes),
    "Parquet": lambda: FRAME[["bag", "label"]].astype("category").assign(e=list(X)).to_parquet(),
    "HDF5": lambda: hdf5({"features": X, "bag_ids": FRAME.bag.tolist(), "labels": [1, 0, 1]}),
    "HDF5 groups": lambda: hdf5(
        {f"{name}/features": X[2 * at : 2 * at + 2] for at, name in enumerate("uvw")}
        | {"u/label": 1, "v/label": 0, "w/label": 1}
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_file_is_read_whole_or_refused(write, kind):
    data = read(write(content := FILES[kind]()))
    np.testing.assert_array_equal(data.X, X)
    assert (data.format, data.ids.tolist(), data.y.tolist()) == (
        kind.split()[0],
        ["u", "v", "w"],
        [1, 0, 1],
    )
    for share in (0.3, 0.9):
        with pytest.raises(DataError, match=r"data.txt: .*truncated"):
            read(write(content[: int(share * len(content))]))


@pytest.mark.parametrize(("kind", "module"), [("Excel", "python_calamine"), ("HDF5", "h5py")])
def test_a_missing_library_names_the_extra(write, monkeypatch, kind, module):
    path = write(FILES[kind]())
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=r"pip install 'nsopt\[formats\]'"):
        read(path)


def test_two_like_sheets_need_a_choice(write):
    path = write(workbook(lambda book: book.copy_worksheet(book.active).delete_rows(8, 2)))
    with pytest.raises(
        DataError, match="'Sheet', 'Sheet Copy' could hold the data; name it with `sheet=`"
    ):
        read(path)
    assert [len(read(path, sheet=sheet).X) for sheet in ("sheet copy", "1", 1)] == [4, 6, 4]


def test_files_beyond_a_limit_are_refused(write, monkeypatch):
    monkeypatch.setattr("nsopt.data._source.SMALL", 1 << 20)
    for content, message in [
        (
            workbook(lambda book: book.active.cell(10**6, 16000, "x")),
            "column 16000 and row 1000000",
        ),
        (hdf5({"X": None}, shape=(10**6, 10**6), dtype="f8", chunks=(9, 9)), "unpacks to more"),
        (pd.DataFrame({"a": np.zeros(10**6)}).to_parquet(), "unpacks to more"),
        (hdf5({"X": None}, shape=(2, 2), dtype="f8", external=[("x", 0, 32)]), "another file"),
        (FRAME.assign(a=[[1.0]] * 5 + [[]]).to_parquet(), "row 6, column 'a': a list of 0 values"),
    ]:
        with pytest.raises(DataError, match=message):
            read(write(content))


def test_a_broken_heap_of_strings_is_refused_before_the_library_hangs_on_it(write):
    content = bytearray(FILES["HDF5"]())
    first_block = content.index(b"GCOL") + 16
    content[first_block : first_block + 16] = bytes(16)
    with pytest.raises(DataError, match="a heap of strings is broken"):
        read(write(content))
