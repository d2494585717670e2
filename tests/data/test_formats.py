import io
import zipfile

import numpy as np
import pytest
import scipy.io.arff
import scipy.sparse

from nsopt.data import DataError, DataWarning, read

FLAT = """\
% Weather
@RELATION weather
@attribute outlook {sunny, 'light rain'}
@ATTRIBUTE 'temp %' REAL % in the shade
@attribute play {yes,no}

@data
sunny, 85.5, no
'light rain',70,yes % wet
"light rain",-3.25,no,{2}
sunny\t72\tyes
"""
SPARSE = """\
@relation s
@attribute a numeric
@attribute b numeric
@attribute class {no,yes}
@data
{0 1.5, 2 yes}
{1 2},{3}
{}
"""
RELATIONAL = """\
@relation r
@attribute name string
@attribute bag relational
  @attribute a numeric
  @attribute b numeric
@end bag
@attribute class {0,1}
@data
'it\\'s, one',"1,2\\n3,4,",1
two,'5,6',0,{1}
"""
X = np.array([[1.5, 2], [3, 4], [5, 6]])


def test_flat_arff(write):
    data = read(write(FLAT))
    assert data.feature_names == ["outlook=sunny", "outlook=light rain", "temp %"]
    assert data.X.tolist() == [[1, 0, 85.5], [0, 1, 70], [0, 1, -3.25], [1, 0, 72]]
    assert data.y.tolist() == ["no", "yes", "no", "yes"]


def test_flat_arff_agrees_with_scipy(write):
    rows = np.random.default_rng(0).normal(size=(30, 2)).tolist()
    head = SPARSE[: SPARSE.index("{0")]
    path = write(head + "".join(f"{a},{b},{'yes' if a > b else 'no'}\n" for a, b in rows))
    data, (expected, _) = read(path), scipy.io.arff.loadarff(path)
    np.testing.assert_array_equal(data.X, np.column_stack([expected["a"], expected["b"]]))
    np.testing.assert_array_equal(data.y, expected["class"].astype(str))


def test_sparse_arff_stays_sparse_and_omits_the_first_class(write):
    data = read(write(SPARSE))
    assert data.X.toarray().tolist() == [[1.5, 0], [0, 2], [0, 0]]
    assert data.y.tolist() == ["yes", "no", "no"]


@pytest.mark.parametrize("seed", range(5))
def test_sparse_arff_agrees_with_its_dense_form(write, seed):
    rng = np.random.default_rng(seed)
    kinds = {"numeric": ["0", "1.5", "?"], "{lo,'h i',NA}": ["lo", "'h i'", "NA"], "{3,0}": "30"}
    head = "".join(f"@attribute v{at} {kind}\n" for at, kind in enumerate(kinds))
    head = f"@relation r\n{head}@attribute class {{no,yes}}\n@data\n"
    values = [*kinds.values(), ["no", "yes"]]
    rows = [[str(rng.choice(list(each))) for each in values] for _ in range(40)]
    entries = [
        [f"{at} {row[at]}" for at in rng.permutation(4) if row[at] != values[at][0]] for row in rows
    ]
    full = read(write(head + "\n".join(map(",".join, rows))), allow_missing=True)
    data = read(
        write(head + "".join(f"{{{', '.join(row)}}}\n" for row in entries)), allow_missing=True
    )
    np.testing.assert_array_equal(data.X.toarray(), full.X)
    assert data.y.tolist() == full.y.tolist() and data.X.shape == (40, 5)


def test_relational_arff(write):
    data = read(write(RELATIONAL))
    assert [bag.tolist() for bag in data.bags] == [[[1, 2], [3, 4]], [[5, 6]]]
    assert (data.ids.tolist(), data.y.tolist()) == (["it's, one", "two"], [1, 0])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_libsvm_with_comments_queries_and_empty_rows(write, encoding):
    text = "# é\r\n+1 qid:3 3:2 1:0.5 # note\r\n\r\n-1\r\n-1\t2:1e-1 "
    data = read(write(text.encode(encoding)))
    assert data.X.toarray().tolist() == [[0.5, 0, 2], [0, 0, 0], [0, 0.1, 0]]
    assert data.y.tolist() == [1, -1, -1]


def test_a_bag_of_svmlight_instances_is_positive_if_one_is(write):
    data = read(write("1:7:-1 1:1\n2:9:-1 1:2\n3:7:1 1:3\n"))
    assert (data.ids.tolist(), data.y.tolist()) == ([7, 9], [1, -1])


def test_label_0_is_unlabeled_only_beside_both_signs(write):
    path = write("1 1:1\n0 1:2\n-1 1:3\n")
    assert read(path).labeled.tolist() == [True, False, True]
    assert read(path, unlabeled=False).labeled.all()
    assert read(write("1 1:1\n0 1:2\n")).labeled.all()


def test_libsvm_features_line_up_with_the_training_file(write):
    train = read(write("1 0:1 2:1\n-1 1:1\n"))
    assert read(write("1:5\n"), like=train).X.toarray().tolist() == [[0, 5, 0]]
    with pytest.warns(DataWarning, match="line 2, feature 3"):
        assert read(write("1 0:1 1:1\n1 2:1 3:1\n"), like=train).X.shape == (2, 3)
    with pytest.raises(DataError, match="line 1, feature 8: the model has only features 0 to 2"):
        read(write("1 1:1 8:1 9:1\n"), like=train)
    with pytest.raises(DataError, match="it has 1 features, but the model has 3"):
        read(write("1 1:1\n" * 20), like=train)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FLAT[:60], "line 3: expected '@attribute NAME TYPE'"),
        (FLAT[: FLAT.index("@data")], "ends before @data"),
        (FLAT[: FLAT.index("sunny, 85")], "no rows of data"),
        (FLAT[:-3], "line 11, column 'play': 'y' is not among the declared values"),
        (FLAT.replace("70", "warm"), "line 9, column 'temp %': 'warm' is not a number"),
        (FLAT.replace("70", "?"), "line 9, column 'temp %': the value is missing"),
        (SPARSE.replace("{1 2}", "{7 2}"), "line 7: index 7"),
        (SPARSE.replace("{1 2}", "{1 2,1 3}"), "line 7: index 1 is repeated"),
        (SPARSE.replace("{1 2}", "{1 x}"), "line 7, column 'b': 'x' is not a number"),
        (SPARSE[:-2], "line 8: a sparse row must stand in braces"),
        (RELATIONAL.replace("5,6", "5"), "line 10: 1 values for 2 attributes"),
        (RELATIONAL.replace("5,6", ""), "line 10: bag 'two' is empty"),
        (RELATIONAL[:-9], "line 10: a quote"),
        ("1 1:1\n-1 1:1 2:", "line 2: expected index:value, not '2:'"),
        ("1 1:1\n-1 1:1 2", "line 2: expected index:value, not '2'"),
        ("1 1:1\n-1 -1:1\n", "line 2: expected index:value, not '-1:1'"),
        ("1 1:1\n-1 2:1 2:3\n", "line 2: feature 2 is given twice"),
        ("1 1:1\n-1 2:nan\n", "line 2, feature 2: the value is missing"),
        ("1 1:1\n1:2:1 1:1\n", "line 2: expected one label"),
        ("1 1:1\n-1 99999999999:1\n", "line 2: feature 99999999999 is beyond the limit"),
    ],
)
def test_faults_in_text_formats(write, text, message):
    with pytest.raises(DataError, match=message):
        read(write(text))


def test_labels_for_bags_follow_the_sorted_bag_ids(write, npz, mat):
    for content in [
        npz(X=X, bag=[9, 4, 9], y=[0, 1]),
        mat(features=scipy.sparse.csc_array(X), bag_ids=[9, 4, 9], labels=[1, 0, 0]),
    ]:
        data = read(write(content))
        assert (data.ids.tolist(), data.y.tolist()) == ([9, 4], [1, 0])


def test_variables_can_be_chosen_and_features_dropped(write, npz):
    path = write(npz(X=X, kind=["u", "v", "u"], feature_names=["p", "q"]))
    with pytest.raises(DataError, match="name it with `label=`"):
        read(path)
    data = read(path, label="kind", drop="p")
    assert (data.X.tolist(), data.feature_names) == ([[2], [4], [6]], ["q"])


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_scipy_sparse_npz(tmp_path, form):
    scipy.sparse.save_npz(tmp_path / "x.npz", scipy.sparse.coo_array(X).asformat(form))
    np.testing.assert_array_equal(read(tmp_path / "x.npz", label=False).X.toarray(), X)


@pytest.mark.parametrize("last", [None, [1, 1, 0], [0, 1, 0]])
def test_a_cell_array_loses_its_last_column_only_if_that_holds_labels(write, mat, last):
    rows = X if last is None else np.column_stack([X, last])
    cells = np.empty((2, 2), dtype=object)
    cells[0, 0], cells[1, 0], cells[:, 1] = rows[:2], rows[2:], [1, 0]
    data = read(write(mat(data=cells)))
    np.testing.assert_array_equal(data.X, X)
    assert (data.groups.tolist(), data.y.tolist()) == ([0, 0, 1], [1, 0])


def test_faults_in_binary_formats(write, npz, mat):
    with zipfile.ZipFile(workbook := io.BytesIO(), "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    for content, message in [
        (workbook.getvalue(), "the workbook is truncated, damaged"),
        (npz(X=X, y=[0, 1, 0])[:-30], "truncated"),
        (npz(X=np.array([{}]), y=[0]), "pickle"),
        (npz(X=X, y=[0, 1]), r"'y' has shape \(2,\), but needs 3"),
        (npz(X=X * [1, np.nan], y=[0, 1, 0]), "row 1, column 2: the value is missing"),
        (npz(data=[1.0], indices=[5], indptr=[0, 1], shape=[1, 2], y=[0]), "damaged"),
        (npz(data=[1.0], indices=[0], indptr=[0, 9, 0], shape=[2, 2], y=[0, 1]), "damaged"),
        (npz(data=[1.0], indices=[5], indptr=[0, 1], shape=[1, 10**12], y=[0]), "limit"),
        (mat(X=X, y=[0, 1, 0])[:-10], "truncated"),
        (mat(Z=X), "no variable is called X or features; there are 'Z'"),
        (mat(X=X * 1j, y=[0, 1, 0]), "real numbers"),
        (b"MATLAB 7.3 MAT-file" + bytes(200), "save the file with -v7"),
    ]:
        with pytest.raises(DataError, match=message):
            read(write(content))


def test_files_that_unpack_beyond_the_limit_are_refused(write, npz, mat, monkeypatch):
    import gzip

    monkeypatch.setattr("nsopt.data._source.SMALL", 1 << 20)
    zeros = np.zeros((1000, 500))
    for content in [gzip.compress(b"0,1\n" * 10**6), npz(X=zeros), mat(compress=True, X=zeros)]:
        with pytest.raises(DataError, match="unpacks to more than 1 MiB"):
            read(write(content))


@pytest.mark.parametrize(
    ("encoding", "name"),
    [
        *(("utf-8", name) for name in ["°C", "€", "™", "≥", "日本", "coding: cp1252 µ"]),
        *(("cp1252", name) for name in ["é", "£", "’", "½"]),
        ("latin-1", "é\x81é"),
        ("utf-16", "Ω"),
        ("utf-32", "Ω"),
    ],
)
def test_a_short_file_with_one_symbol_is_decoded_as_written(write, encoding, name):
    data = read(write(f"{name}\tlabel\n0.021\tx\n0.616\ty\n".encode(encoding)))
    assert data.feature_names == [name]
