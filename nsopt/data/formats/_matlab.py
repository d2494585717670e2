"""MATLAB files in three layouts: plain variables, a cell array of bags, and a PRTools data set."""

from dataclasses import replace
from typing import Any

import numpy as np

from nsopt.data._errors import DataError, Report, listing, quote
from nsopt.data._read import Options
from nsopt.data._table import Table, position_of
from nsopt.data.formats import _arrays as arrays
from nsopt.data.formats._matfile import load_variables
from nsopt.data.roles import mentions_label

_MOST_SLIPS = 1 / 8  # A published set's column of labels may be wrong in this share of the bags.


def is_matlab(content: bytes) -> bool:
    has_title = content.startswith((b"MATLAB 5.0 MAT-file", b"MATLAB 7.3 MAT-file"))
    return has_title or content[124:128] in (b"\x00\x01IM", b"\x01\x00MI")


def read_matlab(content: bytes, options: Options, report: Report) -> Table:
    """The data set in a file's variables, or in the fields of its only struct."""
    variables = load_variables(content)
    only = next(iter(variables.values())) if len(variables) == 1 else None
    if isinstance(only, np.ndarray) and only.dtype.names and "nlab" not in only.dtype.names:
        variables = {k: only[k].item() if only.size == 1 else only[k] for k in only.dtype.names}
    cells = {name: value for name, value in variables.items() if _holds_numbers(value)}
    for name, value in variables.items():
        if {"data", "nlab"} <= set(_fields(value)):
            report.note(f"read the PRTools data set {quote(name)}")
            del variables[name]
            return arrays.from_variables("MATLAB", variables | _of_prtools(value, name), options)
        if name in cells and value.shape[1] == 2 and (len(value) > 1 or np.size(value[0, 1]) == 1):
            return _read_cells(variables | {"y": value[:, 1]}, name, value[:, 0], options, report)
    names = [k for k, v in cells.items() if 1 in v.shape and max(map(np.size, v.flat)) > 1]
    if not names or arrays.has_features(variables):
        return arrays.from_variables("MATLAB", variables, options)
    likely = [name for name in names if not mentions_label(name) and "coord" not in name]
    if len(names := [str(options.bag)] if options.bag in names else likely or names) > 1:
        raise DataError(f"each of {listing(names)} could hold the bags; name one with `bag=`")
    return _read_cells(variables, names[0], cells[names[0]].ravel(), options, report)


def _fields(value: Any) -> tuple[str, ...]:
    """The fields of a struct or an object of size 1."""
    return value.dtype.names or () if isinstance(value, np.ndarray) and value.size == 1 else ()


def _holds_numbers(value: Any) -> bool:
    """Whether a value is a cell array that opens with numbers."""
    is_cell = isinstance(value, np.ndarray) and value.dtype == object and value.size > 0
    return is_cell and value.ndim == 2 and value[0, 0].dtype.kind in "biuf"


def _read_cells(
    variables: dict[str, Any], name: str, cells: Any, options: Options, report: Report
) -> Table:
    """A cell for each bag, and their labels in another variable."""
    heights, widths = ({cell.shape[axis] for cell in cells if cell.size} for axis in (0, -1))
    if turned := len(heights) == 1 < len(widths):
        report.note("each column of a bag is an instance, as the bags differ only in width")
    stack, filled = arrays.Stack(), []
    for at, cell in enumerate(cells):
        with report.bag(title := f"{name}{{{at + 1}}}", options.skip_empty):
            stack.add(title, cell.T if turned else cell)
            filled.append(at)
    X, bags = stack.matrix, np.repeat(np.array(filled, int), stack.sizes)
    others = {key: value for key, value in variables.items() if key != name} | {"bag": bags + 1}
    table = arrays.with_variables("MATLAB", X, bags, len(cells), others)
    next(column for column in table.side if column.role == "bag").name = name
    if "feature_names" in variables or not _ends_in_labels(table, stack.sizes, options, report):
        return table
    return replace(table, matrix=X[:, :-1], layout=None)


def _ends_in_labels(table: Table, sizes: list[int], options: Options, report: Report) -> bool:
    """Whether the last column labels the instances, as is the custom of this layout."""
    last, width, like = table.matrix[:, -1], table.matrix.shape[1], options.like
    labels = table.chosen(options, "label") or [c for c in table.side if c.role == "label"]
    if width == 1 or not np.isin(last, [-1, 0, 1, *(labels[0].numbers if labels else ())]).all():
        return False
    if like is not None:
        return bool(width == like.n_features + len(like.skipped) + 1)
    kept = {f"f{width}", width - 1} & {position_of(k, width) or k for k in options.keys("keep")}
    if kept or len(labels) != 1:
        return False
    starts, label = np.cumsum(sizes) - sizes, labels[0]
    values = (np.array([*label.texts, ""])[label.codes] if label.is_text else label.numbers)[starts]
    largest, ranks = np.maximum.reduceat(last, starts), np.unique(values, return_inverse=True)[1]
    forms = [(largest > 0) != (ranks > 0)] if ranks.max() == 1 else []
    if not label.is_text:
        forms += [largest != values, (largest > 0) != (values > 0)][: 1 + (values.min() <= 0)]
    slips = _MOST_SLIPS * len(starts) if np.ptp(largest) else 0
    if found := any(np.count_nonzero(wrong) <= slips for wrong in forms):
        report.note(f"left out the last column: it holds labels; `keep='f{width}'` keeps it")
    return found


def _of_prtools(dataset: Any, name: str) -> dict[str, Any]:
    """The usual variables. ``nlab`` counts from 1 into the list of labels, and is 0 for none."""
    fields = dataset.flat[0]
    X = arrays.dense(fields["data"], f"{name}.data")
    codes = arrays.vector(f"{name}.nlab", fields["nlab"], len(X)).numbers
    variables = {"X": X, "y": np.where(codes == 0, np.nan, codes)}
    if "lablist" in _fields(dataset) and np.size(classes := fields["lablist"]):
        classes = classes.flat[0] if classes.dtype == object else classes
        listed = arrays.vector(f"{name}.lablist", classes, np.size(classes))
        if not np.isin(codes, np.arange(np.size(classes) + 1)).all():
            raise DataError(f"{name}.nlab points beyond the {np.size(classes)} labels of lablist")
        labels = ["", *listed.values.to_pylist()] if listed.is_text else [np.nan, *listed.numbers]
        variables["y"] = np.array(labels)[codes.astype(int)]
    if "ident" in _fields(dataset) and "milbag" in _fields(fields["ident"]):
        variables["bag"] = fields["ident"].flat[0]["milbag"]
    return variables
