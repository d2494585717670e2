"""Named arrays for the features, labels and bags, as NumPy, MATLAB and HDF5 files have them."""

import io
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import scipy.sparse

from nsopt._arrays import checked_if_sparse
from nsopt._memory import room_for
from nsopt._typing import Ints, Matrix
from nsopt.data._cells import cell_text, fold, trim
from nsopt.data._dataset import Layout
from nsopt.data._errors import DataError, EmptyError, listing, quote
from nsopt.data._read import Options
from nsopt.data._source import MAX_CELLS, MAX_FEATURES, check_unpacked, check_width, refusing
from nsopt.data._table import Column, Table, columns_of_matrix
from nsopt.data.roles import meaning, mentions_label

PYTORCH = (
    "PyTorch's files need pickle, and are not read; convert each in Python with "
    "numpy.save(path.with_suffix('.npy'), torch.load(path, 'cpu').float().numpy())"
)
_FEATURES = ("x", "features", "data", "instances", "feats", "embeddings", "arr_0")
_USUAL = {
    "label": ("y", "labels", "label", "target", "class", "bag_labels", "targets"),
    "bag": ("bag", "bag_ids", "bag_id", "bags", "groups"),
    "id": ("ids", "id"),
    "coords": ("coords",),
}
_PATIENTS = {"patient", "patient_id", "person"}
_MOST_PARTS = 10_000  # A variable whose shorter side is longer than this is not made into columns.


def load_numpy(content: bytes) -> dict[str, Any]:
    """The arrays of an npz file, or that of an npy file as X. Nothing is unpickled."""
    with refusing("the NumPy file is truncated, damaged or needs pickle"):
        if not content.startswith(b"PK"):
            return {"X": np.load(io.BytesIO(content), allow_pickle=False)}
        members = zipfile.ZipFile(io.BytesIO(content)).infolist()
        if ".npy" not in (endings := {member.filename[-4:] for member in members}):
            other = "this is a zip archive, and neither npz nor a workbook; unpack it"
            raise DataError(PYTORCH if ".pkl" in endings else other)
        check_unpacked(sum(member.file_size for member in members), len(content))
        arrays: dict[str, Any] = dict(np.load(io.BytesIO(content), allow_pickle=False))
        if arrays.keys() >= {*(names := ("data", "indices", "indptr")), "shape"}:
            by_column = np.asarray(arrays.pop("format", "")).astype(str) == "csc"
            build = scipy.sparse.csc_array if by_column else scipy.sparse.csr_array
            arrays["X"] = build(tuple(map(arrays.pop, names)), shape=tuple(arrays.pop("shape")))
        return arrays


def from_variables(format: str, variables: Mapping[str, Any], options: Options) -> Table:
    """A table from named arrays. Labels and the like are given by row, or by sorted bag id."""
    if len(variables) == 1 and (records := next(iter(variables.values()))).dtype.names:
        parts = (columns_of(name, records[name], records.size) for name in records.dtype.names)
        return Table(format=format, columns=[column for part in parts for column in part])
    if options.only_labels and format == "npy":
        values = np.atleast_2d(np.squeeze(variables["X"]).T).T
        return Table(format=format, columns=columns_of_matrix(values), named=False)
    if (features := _usual(variables, _FEATURES)) is None:
        raise DataError(f"no variable is called X or features; there are {listing(variables)}")
    if 0 in (X := _matrix(variables[features], f"variable {quote(features)}")).shape:
        raise EmptyError(f"variable {quote(features)} is empty: its shape is {X.shape}")
    bags, others = np.arange(X.shape[0]), {k: v for k, v in variables.items() if k != features}
    if bag := _usual(others, [fold(str(options.bag))] if options.bag else _USUAL["bag"]):
        codes, names = vector(bag, others[bag], X.shape[0]).keys
        bags = np.append(np.argsort(np.argsort(names)), 0)[codes]
    return with_variables(format, X, bags, int(bags.max()) + 1, others)


def with_variables(format: str, X: Matrix, bags: Ints, count: int, others: dict[str, Any]) -> Table:
    """The features, beside a column for each other variable. Each row has one of `count` bags."""
    (n, width), columns = X.shape, {}
    for name, value in others.items():
        parts = columns_of(name, value, n, count)
        columns[name] = [part if len(part.stored) == n else part.take(bags) for part in parts]
    chosen = {role: _usual(others, names) or "" for role, names in _USUAL.items()}
    spare = [name for name, parts in columns.items() if not parts[0].fault and "_names" not in name]
    spare = [k for k in spare if k not in chosen.values() and meaning(k) not in _PATIENTS]
    if not chosen["label"] and len(spare) == 1 and mentions_label(spare[0]):
        chosen["label"] = spare[0]
    for role, name in chosen.items():
        for column in columns.get(name, ()):
            column.role = None if role == "coords" and column.fault else role

    # scikit-learn calls the groups of its folds so, and has a label for each row.
    if fold(chosen["bag"]) == "groups" and n in np.shape(others.get(chosen["label"], 0)):
        columns[chosen["bag"]][0].role = "bag or group"

    def names(variable: str, length: int) -> list[str]:
        values = vector(variable, others[variable], length).values.to_pylist()
        return [trim(cell_text(value)) for value in values]

    if "label_names" in others and len(labels := columns.get(chosen["label"], [])) > 1:
        for column, name in zip(labels, names("label_names", len(labels)), strict=True):
            column.name = name
    named = names("feature_names", width) if "feature_names" in others else None
    layout, side = Layout(n_features=width, names=named), [c for cs in columns.values() for c in cs]
    if named and isinstance(X, np.ndarray) and _PATIENTS & set(map(meaning, named)):
        own = list(map(Column.of_array, named, X.T))  # Only columns can have roles.
        return Table(format=format, columns=own, side=side, of_instances=True)
    return Table(format=format, matrix=X, layout=layout, side=side, of_instances=True)


def columns_of(name: str, value: Any, *lengths: int) -> list[Column]:
    """A vector of one of these lengths as a column, or such a matrix as several."""
    full, title = np.shape(value), f"variable {quote(name)}"
    shape = full if name == "coords" else tuple(size for size in full if size != 1) or (1,)
    if not set(shape) & set(lengths) or len(shape) > 2 or np.prod(shape) > _MOST_PARTS * max(shape):
        fault = f"has shape {full}, but needs {' or '.join(map(str, set(lengths)))} entries"
        return [Column(name, np.zeros(lengths[0]), fault=f"{title} {fault}")]
    array = np.reshape(dense(value, title) if scipy.sparse.issparse(value) else value, shape)
    if array.dtype.kind == "O" and all(np.size(cell) == 1 for cell in array.flat):
        array = np.array([np.asarray(cell).item() for cell in array.flat], object).reshape(shape)
    elif array.dtype.kind not in "biufUSTM":
        return [Column(name, np.zeros(lengths[0]), fault=f"{title} holds neither numbers nor text")]
    if array.ndim == 1:
        return [Column.of_array(name, array)]
    parts = enumerate(array.T if len(array) in lengths else array, 1)
    return [replace(Column.of_array(f"{name}{at}", part), parent=name) for at, part in parts]


def vector(name: str, value: Any, length: int) -> Column:
    first, *others = columns_of(name, value, length)
    if first.fault or others:
        raise DataError(first.fault or f"variable {quote(name)} is no vector")
    return first


def _usual(variables: Mapping[str, Any], usual: Sequence[str]) -> str | None:
    names = {fold(name.rpartition("/")[2]): name for name in variables}
    return next((names[name] for name in usual if name in names), None)


def has_features(variables: Mapping[str, Any]) -> bool:
    """Whether a variable is a matrix of numbers with a name such as X."""
    return bool((name := _usual(variables, _FEATURES)) and variables[name].dtype.kind in "biuf")


def parts_of_bag(arrays: Mapping[str, Any]) -> list[str]:
    """A bag's array of instances, by name or as its only other matrix, and any of coordinates."""
    matrices = [name for name in arrays if arrays[name].ndim == 2 and "coord" not in fold(name)]
    if not (name := _usual(arrays, ("features", *_FEATURES))) and len(matrices) != 1:
        raise DataError(f"no array is called features; there are {listing(arrays)}")
    return [name or matrices[0], *filter(None, [_usual(arrays, ["coords"])])]


class Stack:
    """The instances of bags, in a buffer that grows in place. It stays float32 while they are."""

    def __init__(self) -> None:
        self.sizes: list[int] = []
        self._coords: list[Any] = []
        self._buffer, self._dtype, self._width, self._first = bytearray(), "f4", 0, ""

    def add(self, title: str, X: Any, coords: Any = None) -> None:
        """A matrix with a row for each instance, or the vector of one. An empty bag is refused."""
        if 0 in np.shape(X):
            raise EmptyError("the bag is empty")
        is_wrapped = np.ndim(X) == 1 or np.shape(X)[:-2] == (1,)
        X = dense(X.reshape(-1, X.shape[-1]) if is_wrapped else X, "it")
        self._first, self._width = self._first or title, self._width or X.shape[1]
        if X.shape[1] != self._width:
            raise DataError(f"it has {X.shape[1]} columns, but {self._first} has {self._width}")
        if self._dtype == "f4" and (X.dtype.kind != "f" or X.itemsize > 4):
            self._buffer, self._dtype = bytearray(self.matrix.astype("f8")), "f8"
        check_room(8 * (len(self._buffer) // np.dtype(self._dtype).itemsize + X.size))
        self._buffer += np.ascontiguousarray(X, self._dtype).data
        self.sizes.append(len(X))
        fits = np.ndim(coords) == 2 and len(coords) == len(X) and coords.dtype.kind in "iuf"
        self._coords.append(coords if fits else np.empty((len(X), 0)))

    @property
    def matrix(self) -> Matrix:
        return np.frombuffer(self._buffer, self._dtype).reshape(sum(self.sizes), self._width)

    @property
    def coords(self) -> Matrix:
        """The instances' coordinates, with NaN where a bag lacks them."""
        width = max((each.shape[1] for each in self._coords), default=0)
        gaps = [np.full((len(each), width - each.shape[1]), np.nan) for each in self._coords]
        return np.block([list(pair) for pair in zip(self._coords, gaps, strict=True)])


def check_room(size: int) -> None:
    """Refuse bags of so many bytes, on disk or as float64, as a fit needs as much again."""
    if size > (limit := room_for(2)):
        share = "half of the memory that this process may use"
        raise DataError(f"the bags take more than {limit >> 20} MiB, {share}")


def dense(value: Any, title: str) -> Matrix:
    if isinstance(matrix := _matrix(value, title), np.ndarray):
        return matrix
    if matrix.shape[0] * matrix.shape[1] > MAX_CELLS:
        raise DataError(f"{title} has more than {MAX_CELLS} cells")
    return matrix.toarray()


def _matrix(value: Any, title: str) -> Matrix:
    """Require a matrix of real numbers. SciPy's compiled code trusts a sparse one's indices."""
    if getattr(value, "ndim", 0) != 2 or value.dtype.kind not in "biuf":
        raise DataError(f"{title} is not a matrix of real numbers")
    check_width(value.shape[1], title)
    if getattr(value, "format", "") == "csc" and value.shape[0] > MAX_FEATURES:
        raise DataError(f"{title} has {value.shape[0]} rows, beyond the limit of {MAX_FEATURES}")
    with refusing(f"{title} is a damaged sparse matrix"):
        return checked_if_sparse(value, "it")
