"""Parquet, and the tables of pyarrow, pandas and polars, whose columns keep their types.

A column of equally long lists or of tensors, such as an embedding, gives a column for each entry.
A pandas index is no feature.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nsopt.data._cells import cell_text, trim
from nsopt.data._errors import quote
from nsopt.data._read import Options
from nsopt.data._source import check_unpacked, refusing
from nsopt.data._table import Column, Table


def is_parquet(content: bytes) -> bool:
    """By its two ends, or if it is cut short, by the header of its first page."""
    return content.startswith(b"PAR1") and (content.endswith(b"PAR1") or content[4:5] == b"\x15")


def is_frame(source: object) -> bool:
    return hasattr(source, "columns") or hasattr(source, "__arrow_c_stream__")


def read_parquet(content: bytes, options: Options) -> Table:
    """The table in a file, whose pages must match any checksums that they have."""
    from pyarrow import parquet

    with refusing("the Parquet file is truncated or damaged"):
        file = parquet.ParquetFile(pa.BufferReader(content), page_checksum_verification=True)
        groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        chunks = (group.column(at) for group in groups for at in range(group.num_columns))
        sizes = (max(8 * chunk.num_values, chunk.total_uncompressed_size) for chunk in chunks)
        check_unpacked(sum(sizes), len(content))
        stored = file.read()
        stored.validate(full=True)
        return Table(format="Parquet", columns=list(_of_arrow(stored, options.decimal)))


def read_frame(frame: Any, options: Options) -> Table:
    """The table in memory. Columns that pandas has only numbered have no names."""
    frame = frame.to_frame(frame.name or "label") if hasattr(frame, "to_frame") else frame
    if not hasattr(frame, "iloc"):
        with refusing(f"this {type(frame).__name__} is no table that Arrow takes"):
            is_vector = options.only_labels and not hasattr(frame, "columns")
            stored = pa.table({"label": frame} if is_vector else frame)
            return Table(format="table", columns=list(_of_arrow(stored, options.decimal)))
    named = frame.columns.tolist() != list(range(frame.shape[1]))
    names = list(map(str, frame.columns)) if named else [str(at + 1) for at in frame.columns]
    parts = zip(names, (series for _, series in frame.items()), strict=True)
    columns = [column for part in parts for column in of_series(*part, options.decimal)]
    is_count = frame.index.names == [None] and frame.index.dtype.kind == "i"
    is_range = hasattr(frame.index, "step") or not frame.index.is_unique
    if not is_count or not (is_range or options.only_labels):
        for level, name in enumerate(frame.index.names):
            series = frame.index.get_level_values(level).to_series()
            columns += [replace(c, role="index") for c in of_series(cell_text(name), series)]
    return Table(format="table", columns=columns, named=named)


def of_series(name: str, series: Any, decimal: str | None = None) -> Iterator[Column]:
    """The column of a vector in memory, or its several if it holds lists."""
    if str(getattr(getattr(series, "dtype", None), "categories", "")).startswith("Interval"):
        series = getattr(series, "cat", series).rename_categories(str)  # pandas.cut made it.
    try:
        values = pa.array(series, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):  # It has values of several types.
        cells = series.to_numpy(object, na_value=None) if hasattr(series, "iloc") else series
        yield Column.of_array(trim(name), np.asarray(cells, dtype=object))
    else:
        chunks = values if isinstance(values, pa.ChunkedArray) else pa.chunked_array([values])
        yield from _flattened(trim(name), chunks, decimal)


def _of_arrow(stored: Any, decimal: str | None) -> Iterator[Column]:
    described = stored.schema.pandas_metadata or {}
    types = {each["field_name"]: each["pandas_type"] for each in described.get("columns", ())}
    indexes = described.get("index_columns", ())
    for name, values in zip(stored.column_names, stored.columns, strict=True):
        if types.get(name) == "categorical" and not pa.types.is_dictionary(values.type):
            values = values.dictionary_encode()  # Parquet stores categories of numbers as numbers.
        title = "" if name.startswith("__index_level_") else trim(name)
        for column in _flattened(title, values, decimal):
            yield replace(column, role="index") if name in indexes else column
    for index in indexes:  # Of a range, pandas stores only the ends.
        if isinstance(index, dict) and index["name"] is not None:
            counted = range(index["start"], index["stop"], index["step"])
            if len(counted) == len(stored):
                yield replace(Column.of_array(str(index["name"]), np.array(counted)), role="index")


def _flattened(name: str, values: Any, decimal: str | None) -> Iterator[Column]:
    kind = values.type
    if getattr(kind, "permutation", None):  # This tensor is stored in another order of its axes.
        entries = values.combine_chunks().to_numpy_ndarray().reshape(len(values), -1)
        yield from _entries(name, pa.chunked_array([list(entries)]), decimal)
    elif isinstance(kind, pa.BaseExtensionType) and kind.extension_name != "arrow.uuid":
        chunks = pa.chunked_array([chunk.storage for chunk in values.chunks], kind.storage_type)
        yield from _flattened(name, chunks, decimal)
    elif pa.types.is_dictionary(kind):
        coded = values.combine_chunks()
        levels = coded.dictionary.cast(pa.string()) if "view" in str(kind) else coded.dictionary
        column = Column.of_arrow(name, pa.chunked_array([levels.take(coded.indices)]), decimal)
        column.levels = sorted(trim(cell_text(level)) for level in levels.drop_null().to_pylist())
        yield column
    elif pa.types.is_struct(kind):
        for part, entries in zip(kind, values.flatten(), strict=True):
            columns = _flattened(f"{name}.{part.name}", entries, decimal)
            yield from (replace(column, parent=name) for column in columns)
    elif pa.types.is_nested(kind):
        yield from _entries(name, values, decimal)
    else:
        yield Column.of_arrow(name, values, decimal)


def _entries(name: str, lists: Any, decimal: str | None) -> list[Column]:
    """A column for each entry of some lists. A missing list has missing entries."""
    if "list" not in str(lists.type).partition("<")[0] or pa.types.is_nested(lists.type.value_type):
        fault = f"column {quote(name)} is nested; write one instance in each row"
        return [Column(name, np.zeros(len(lists)), fault=fault)]
    lengths = pc.list_value_length(lists).fill_null(-1).to_numpy()
    width = int(lengths[np.argmax(lengths >= 0)])
    if (differs := (lengths != width) & (lengths >= 0)).any():
        row = int(differs.argmax())
        fault = f"row {row + 1}, column {quote(name)}: a list of {lengths[row]} values, not {width}"
        return [Column(name, np.zeros(len(lists)), fault=fault)]
    entries, starts = pc.list_flatten(lists), (np.cumsum(lengths >= 0) - 1) * width
    entries = pa.chunked_array([entries.combine_chunks()])
    parts = (entries.take(pa.array(starts + at, mask=lengths < 0)) for at in range(width))
    columns = (c for at, p in enumerate(parts) for c in _flattened(f"{name}_{at}", p, decimal))
    role = "coords" if name.lower() == "coords" else None
    return [replace(column, parent=name, role=role) for column in columns]
