"""Load a MATLAB 5 file safely.

SciPy's reader trusts the sizes and type codes in a file: a damaged one can crash the interpreter or
fill the memory. So the structure is checked first, after MathWorks' "MAT-File Format".
"""

import io
import math
import struct
import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import scipy.io

from nsopt.data._errors import DataError
from nsopt.data._source import CHUNK, check_unpacked, refusing

# The sizes, in bytes, and the codes that the MAT-file format of version 5 fixes.
_HEADER, _TAG = 128, 8
_MATRIX, _COMPRESSED = 14, 15
_PLAIN_TYPES = frozenset([1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18])
_CHAR, _SPARSE, _LAST_NUMERIC = 4, 5, 15
_COMPLEX = 0x800


def load_variables(content: bytes) -> dict[str, Any]:
    """The variables of a file, by name."""
    if content.startswith(b"MATLAB 7.3"):
        raise DataError("MATLAB's version 7.3 (HDF5) is not read; save the file with -v7")
    quiet = warnings.catch_warnings(action="ignore")
    with refusing("the MATLAB file is truncated or damaged"), quiet:
        variables = scipy.io.loadmat(_unpack(content))
    return {name: value for name, value in variables.items() if not name.startswith("__")}


def _unpack(content: bytes) -> io.BytesIO:
    """The same file, checked and without compression."""
    order = ">" if content[126:128] == b"MI" else "<"
    plain = io.BytesIO()
    plain.write(content[:_HEADER])
    for kind, body in _elements(memoryview(content)[_HEADER:], order):
        if kind == _COMPRESSED:
            inflated = _inflate(body, plain.tell(), len(content))
            kind, body = next(_elements(inflated, order))
        if kind != _MATRIX:
            raise ValueError(f"a variable has the type code {kind}")
        _check_matrix(body, order)
        plain.write(struct.pack(order + "II", kind, len(body)))
        plain.write(body)
    plain.seek(0)
    return plain


def _inflate(packed: memoryview, so_far: int, file_size: int) -> memoryview:
    inflater, inflated = zlib.decompressobj(), bytearray()
    rest: bytes | memoryview = packed
    while chunk := inflater.decompress(rest, CHUNK):
        inflated += chunk
        check_unpacked(so_far + len(inflated), file_size)
        rest = inflater.unconsumed_tail
    return memoryview(inflated)


def _elements(data: memoryview, order: str) -> Iterator[tuple[int, memoryview]]:
    """The type code and the body of each element in a sequence."""
    at = 0
    while at < len(data):
        kind, size = struct.unpack_from(order + "II", data, at)
        if kind >> 16:  # a small element keeps its body inside its tag
            yield kind & 0xFFFF, data[at + 4 : at + 4 + min(kind >> 16, 4)]
            at += _TAG
            continue
        if at + _TAG + size > len(data):
            raise ValueError(f"an element of {size} bytes has only {len(data) - at - _TAG}")
        yield kind, data[at + _TAG : at + _TAG + size]
        at += _TAG + size + (0 if kind == _COMPRESSED else -size % _TAG)


def _check_matrix(body: memoryview, order: str) -> None:
    """Require known type codes, and as many parts as SciPy will read."""
    if not body:
        return
    parts = list(_elements(body, order))
    if len(parts[0][1]) != 8:
        raise ValueError("an array has no flags")
    flags = struct.unpack_from(order + "I", parts[0][1])[0]
    array_class = flags & 0xFF
    holds_numbers = _CHAR <= array_class <= _LAST_NUMERIC
    for kind, part in parts:
        if kind == _MATRIX and not holds_numbers:
            _check_matrix(part, order)
        elif kind not in _PLAIN_TYPES:
            raise ValueError(f"an array has the type code {kind}")
    expected = (6 if array_class == _SPARSE else 4) + bool(flags & _COMPLEX)
    if holds_numbers and len(parts) != expected:
        raise ValueError(f"an array has {len(parts)} parts instead of {expected}")
    if array_class <= _LAST_NUMERIC:
        shape = struct.unpack(f"{order}{len(parts[1][1]) // 4}i", parts[1][1])
        size = shape[1] if array_class == _SPARSE else math.prod(shape)
        if len(shape) < 2 or min(shape) < 0 or size > len(body):
            raise ValueError(f"an array of shape {shape} has only {len(body)} bytes")
