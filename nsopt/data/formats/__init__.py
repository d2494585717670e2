"""The file formats, each in a file of its own, and the choice among them by a file's content.

A format is a function that recognises it, and one that reads it as a `Table`. `parse` calls them.
"""

from pathlib import Path
from typing import Any

from nsopt.data._errors import Report
from nsopt.data._read import Options
from nsopt.data._source import as_utf8, read_bytes
from nsopt.data._table import Table
from nsopt.data.formats import _arff, _arrays, _c45, _excel, _hdf5, _matlab, _svmlight
from nsopt.data.formats._arrays import PYTORCH, Stack, check_room
from nsopt.data.formats._arrow import is_frame, is_parquet, of_series, read_frame, read_parquet
from nsopt.data.formats._delimited import read_delimited

__all__ = ["PYTORCH", "Stack", "check_room", "is_frame", "of_series", "read_frame"]
__all__ += ["parse", "parse_bag"]
_NPY, _ZIP = b"\x93NUMPY", (b"PK\x03\x04", b"PK\x05\x06")


def parse(path: Path, options: Options, report: Report) -> Table:
    """The table in a file. Text that no other format recognises is delimited."""
    if _matlab.is_matlab(content := read_bytes(path)):
        return _matlab.read_matlab(content, options, report)
    if _excel.is_workbook(content):
        return _excel.read_workbook(content, options, report)
    if content.startswith((_NPY, *_ZIP)):
        format = "npy" if content.startswith(_NPY) else "npz"
        return _arrays.from_variables(format, _arrays.load_numpy(content), options)
    if _hdf5.is_hdf5(content):
        return _hdf5.read_hdf5(content, path, options, report)
    if is_parquet(content):
        return read_parquet(content, options)
    if _arff.is_arff(content := as_utf8(content, options.encoding)):
        return _arff.read_arff(content, path, options, report)
    if _svmlight.is_svmlight(content, options):
        return _svmlight.read_svmlight(content, options, report)
    return _c45.read_c45(content, path, options, report) or read_delimited(content, options, report)


def parse_bag(path: Path, options: Options, report: Report) -> Table | list[Any]:
    """The table in a file that holds one bag, or its array of instances and any of coordinates."""
    if _hdf5.is_hdf5(content := read_bytes(path)):
        return list(_hdf5.load_hdf5(content, path, _arrays.parts_of_bag).values())
    if content.startswith((_NPY, *_ZIP)):
        arrays = _arrays.load_numpy(content)
        return [arrays[name] for name in _arrays.parts_of_bag(arrays)]
    if is_parquet(content):
        return read_parquet(content, options)
    return read_delimited(as_utf8(content, options.encoding), options, report)
