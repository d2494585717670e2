"""What the formats' specifications allow, beyond the plainest file."""

import datetime
import decimal
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nsopt.data import DataError, DataWarning, make_bags, read

pytestmark = pytest.mark.filterwarnings("error")

RNG = np.random.default_rng(0)
N = 24
A, Y, E = RNG.normal(size=N).round(3), np.arange(N) % 2, RNG.normal(size=(N, 2, 2))
FRAME = pd.DataFrame({"a": A, "label": Y})


@pytest.fixture
def parquet(tmp_path):
    def parquet(**columns):
        pq.write_table(pa.table(columns | {"a": A, "label": Y}), tmp_path / "t", row_group_size=9)
        return tmp_path / "t"

    return parquet


@pytest.mark.parametrize(
    "embedding",
    [
        pa.FixedShapeTensorArray.from_numpy_ndarray(E),
        pa.array(E.reshape(N, 4).tolist(), pa.list_(pa.float64(), 4)),
        pa.array(E.reshape(N, 4).tolist(), pa.large_list(pa.float64())),
        pa.array([{"p": first, "q": second} for first, second in E.tolist()]),
    ],
)
def test_embeddings_give_a_feature_for_each_entry(parquet, embedding):
    data = read(path := parquet(e=embedding))
    np.testing.assert_array_equal(data.X, np.c_[E.reshape(N, 4), A])
    assert read(path, drop="e").feature_names == ["a"]


@pytest.mark.parametrize(
    "column", [[[[1.0]]] * N, pa.array([{"k": 1}] * N, pa.map_(pa.string(), pa.int8()))]
)
def test_a_nested_column_is_a_fault_only_if_it_is_needed(parquet, column):
    with pytest.raises(DataError, match=r"'e' is nested.*`drop='e'`"):
        read(path := parquet(e=column))
    assert read(path, like=read(path, drop="e")).X.shape == (N, 1)


def test_a_missing_list_has_missing_entries(parquet):
    X = read(parquet(e=[None, *E[1:, 0].tolist()]), allow_missing=True).X
    assert np.isnan(X[0, :2]).all() and X[1:, :2].tolist() == E[1:, 0].tolist()


def test_arrow_types_keep_their_meaning(parquet):
    days = [datetime.date(2024, 1, 1 + at) for at in range(N)]
    data = read(parquet(day=days, d=[decimal.Decimal(f"{a:.3f}") for a in A], h=A.astype("f2")))
    np.testing.assert_array_equal(data.X, np.c_[A, A.astype("f2"), A])
    assert data.ids[0] == "2024-01-01"
    with pytest.raises(DataError, match=r"'zip' has numbers as text.*`categorical='zip'`"):
        read(path := parquet(zip=np.resize(["01", "1", "1.0"], N)))
    assert read(path, categorical="zip").feature_names[:3] == ["zip=01", "zip=1", "zip=1.0"]
    assert (
        "c=NA" in read(parquet(c=np.resize(["NA", "EU", "AS"], N)), categorical="c").feature_names
    )


@pytest.mark.parametrize("values", [[3, 1, 2], ["u", "w", "v"]])
def test_categories_and_indexes_of_pandas(tmp_path, values):
    frame = FRAME.assign(c=pd.Categorical(np.resize(values, N)), site=Y * 0 + 7, no=A * 2)
    frame = frame.set_index(["no", "site"])
    frame.to_parquet(tmp_path / "t")
    for source in (frame, tmp_path / "t"):
        assert read(source).feature_names == ["a", *(f"c={value}" for value in sorted(values))]
    assert read(FRAME.set_index("label")).y.tolist() == Y.tolist()
    assert read(frame, keep="no").feature_names[-1] == "no"


def test_frames_with_categories_nulls_and_mixed_cells():
    words = np.resize(["u", "v", "w"], N)
    frame = pl.DataFrame({"a": A, "c": pl.Series(words, dtype=pl.Categorical), "label": Y == 1})
    train = read(frame)
    assert train.feature_names == ["a", "c=u", "c=v", "c=w"] and train.y.dtype == bool
    new = pd.DataFrame({"c": ["v", "NA"], "a": pd.Series(["0.5", 1], dtype=object)})
    np.testing.assert_array_equal(
        read(new, like=train, allow_missing=True).X, [[0.5, 0, 1, 0], [1, *[np.nan] * 3]]
    )
    bags = make_bags(frame, bag=np.arange(N) % 4, label="label")
    assert bags.bags[1].feature_names == train.feature_names


def test_hdf5_links_and_attributes(tmp_path):
    (tmp_path / "parts").mkdir()
    with h5py.File(tmp_path / "parts/far.h5", "w", userblock_size=1024) as file:
        file["deep/features"], file["alias"] = E[2], h5py.SoftLink("/deep")
        file["deep"].attrs["label"] = "up"
    with h5py.File(path := tmp_path / "all.h5", "w") as file:
        for name, bag in zip("ab", E, strict=False):
            file[f"{name}/features"] = bag
            file[name].attrs["label"] = "down"
        file["c"], file["d"] = h5py.ExternalLink("parts/far.h5", "/alias"), file["a"]
        file["e"], file["a/up"] = h5py.SoftLink("/c"), h5py.SoftLink("/")
    with pytest.warns(DataWarning, match="skipped bag '[de]': by a link, it is '[ac]' again"):
        data = read(path)
    assert [bag.tolist() for bag in data.bags] == E[:3].tolist()
    assert data.y.tolist() == ["down", "down", "up"]
    (tmp_path / "parts/far.h5").unlink()
    with pytest.raises(DataError, match=r"the link 'c': the file 'parts/far.h5' is not there"):
        read(path)


@pytest.mark.parametrize(("target", "message"), [("/gone", "'/gone' is not there"), ("/y", "")])
def test_a_broken_or_circular_soft_link_is_refused(tmp_path, target, message):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        file["X"], file["y"] = E[:, 0], h5py.SoftLink(target)
    with pytest.raises(DataError, match=message or "damaged"):
        read(path)


def test_an_hdf5_chunk_that_fails_its_checksum(tmp_path, write):
    with h5py.File(path := tmp_path / "t.h5", "w") as file:
        file.create_dataset("X", data=E[:, 0], fletcher32=True)
    with pytest.raises(DataError, match="damaged"):
        read(write(path.read_bytes().replace(E[0, 0].tobytes(), bytes(16))), label=False)


def test_a_workbook_with_codes_dates_and_an_error(tmp_path):
    days = pd.date_range("2024-01-01", periods=N)
    FRAME.assign(label=np.array(["01", "02"])[Y], day=days).to_excel(path := tmp_path / "t.xlsx")
    with pytest.warns(DataWarning, match="'day' is no feature"):
        data = read(path)
    assert data.y[:2].tolist() == ["01", "02"] and data.feature_names == ["a"]
    (book := openpyxl.load_workbook(path)).active["C4"] = "#N/A"
    book.save(path)
    with pytest.raises(DataError, match="row 4, column 'label': the label is missing"):
        read(path)


def test_opendocument_sheets_with_merged_repeated_and_faulty_cells(tmp_path):
    frame = FRAME.assign(bag=np.arange(N) // 2, label=np.arange(N) // 2 % 2)
    frame.set_index(["bag", "label", frame.index]).to_excel(
        path := tmp_path / "t.ods", engine="odf"
    )

    def changed(row):
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "u.ods", "w") as new:
            for name in old.namelist():
                new.writestr(
                    name, old.read(name).replace(b"</table:table>", row + b"</table:table>")
                )
        return tmp_path / "u.ods"

    repeated = b'<table:table-row table:number-rows-repeated="%d"><table:table-cell %s'
    repeated += b' table:number-columns-repeated="%d"/></table:table-row>'
    data = read(changed(repeated % (10**6, b"", 1024)))
    assert data.X[:, 0].tolist() == A.tolist() and data.y.tolist() == Y[:12].tolist()
    error = b'office:value-type="string" office:string-value="" xmlns:c="c" c:value-type="error"'
    with pytest.raises(DataError, match="row 26"):
        read(changed(repeated % (1, error, 4)))
    with pytest.raises(DataError, match="beyond the limit"):
        read(changed(repeated % (10**6, b'office:value-type="float" office:value="1"', 1024)))


@pytest.mark.parametrize("last", [True, False])
def test_quoted_cells_may_hold_anything(write, last):
    note = 'one\n\n# two, "three"\r\nTotal,1,2\n;;;\n```'
    frame = FRAME.assign(note=note)[["a", "label", "note"][:: 1 if last else -1]]
    text = frame.to_csv(index=False)
    assert read(write(text)).X[:, 0].tolist() == A.tolist()
    with pytest.raises(DataError, match="line 8, column 'a': 'x' is not"):
        read(write(text.replace(str(A[1]), "x") if last else text.replace(f",{A[1]}\n", ",x\n")))


@pytest.mark.parametrize("cell", ['"open', '"1"2'])
def test_a_misplaced_quote_swallows_nothing(write, cell):
    with pytest.raises(DataError, match="line 202: a quote is misplaced"):
        read(write("a,label\n" + "1.5,u\n2.5,v\n" * 100 + f"3.5,{cell}\n4.5,u\n"))


def test_other_columns_do_not_turn_decimals_into_thousands(write):
    x = np.arange(1001, 1001 + 2 * N, 2) / 1000
    path = write(FRAME.assign(a=x, answers=np.resize(["1,2", "2,3", "1"], N)).to_csv(index=False))
    assert read(path, drop="answers").X[:, 0].tolist() == x.tolist()
    with pytest.raises(DataError, match=r"'answers': '1,2' is not a number"):
        read(path)


def test_the_tokens_of_arff(write):
    head = "@relation r\n@attribute c {'?' \"b\\u00e9\",x}\n@attribute n real\n@attribute k {p q}\n"
    rows = "'?' 1 p {2}\n'b\\351',,2\tq,{0.5}\n? , 3 , p % why\n{0 x 1 4,2 q} {3}\n"
    data = read(write(f"{head}@data\n{rows}"), weight="rows", allow_missing=True)
    assert data.feature_names == ["c=?", "c=bé", "c=x", "n"]
    np.testing.assert_array_equal(data.X[:, :3], [[1, 0, 0], [0, 1, 0], [np.nan] * 3, [0, 0, 1]])
    assert (data.weights.tolist(), data.y.tolist()) == ([2, 0.5, 1, 3], [*"pqpq"])
    loose = "@relation r\n@attribute n real\n@attribute k {so so, good}\n@data\n1,so so\n2,good\n"
    assert read(write(loose)).y.tolist() == ["so so", "good"]


def test_the_tokens_of_c50(write):
    names = """\
kind.   | the target
case: label.
size\\: cm: continuous.
twice := size\\: cm * 2.
grade: [ordered] low,  a\\,b ,
    very  high.
lot: continuous.
kind: Aa, aa.
attributes excluded: lot.
"""
    write(names, "k.names")
    rows = "k1, 1.5, low, 7, Aa | first\nk2, N/A, a\\,b, 8, aa\n| none\nk3, 2, very high, 9, aa\n"
    data = read(write(rows + "k4, 3, low, 9, Aa.", "k.data"), allow_missing=True)
    assert data.feature_names == ["size: cm", "grade=low", "grade=a,b", "grade=very high"]
    np.testing.assert_array_equal(data.X[:3], [[1.5, 1, 0, 0], [np.nan, 0, 1, 0], [2, 0, 0, 1]])
    assert (data.ids.tolist(), data.y.tolist()) == (
        ["k1", "k2", "k3", "k4"],
        ["Aa", "aa", "aa", "Aa"],
    )
