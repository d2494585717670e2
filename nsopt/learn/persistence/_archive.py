"""The container of a model file: a ZIP archive of one JSON document and its arrays."""

import io
import json
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

import nsopt
from nsopt._files import replacing

FORMAT, VERSION = "nsopt-model", 3
DOCUMENT = "model.json"
# `write` does not compress, so these limits concern only files that were packed again.
_UNPACKED_RATIO, _UNPACKED_BYTES = 20, 64 * 2**20
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, OverflowError)


def write(path: Path, content: Mapping[str, Any], arrays: Mapping[str, NDArray[Any]]) -> None:
    """Write the archive atomically."""
    header = {"format": FORMAT, "version": VERSION, "nsopt": nsopt.__version__}
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        document = json.dumps({**header, **content}, indent=1, allow_nan=False)
        archive.writestr(zipfile.ZipInfo(DOCUMENT), document)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                npy.write_array(member, array, version=(1, 0), allow_pickle=False)


def read(path: Path) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """The document and the arrays. A ValueError names the place and the cause, but not the file."""
    with path.open("rb") as file, _open(file) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
        if unpacked > max(_UNPACKED_BYTES, _UNPACKED_RATIO * path.stat().st_size):
            raise ValueError(
                f"it would unpack to {unpacked:,} bytes, more than the limit of "
                f"{_UNPACKED_RATIO} times its size"
            )
        if DOCUMENT not in archive.namelist():
            raise ValueError(f"not an nsopt model file, or a damaged one: it has no {DOCUMENT}")
        document = _document(_member(archive, DOCUMENT))
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        return document, {name: _array(_member(archive, name), name) for name in names}


def _open(file: BinaryIO) -> zipfile.ZipFile:
    start = file.read(2)
    if not start:
        raise ValueError("the file is empty")
    try:
        return zipfile.ZipFile(file)
    except (*_ZIP_ERRORS, ValueError):
        if start == b"PK":
            raise ValueError("truncated or damaged: the index at its end is unreadable") from None
        raise ValueError("not an nsopt model file: it does not begin as a ZIP archive") from None


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"damaged at {name!r}: unknown compression")
    try:
        with archive.open(member) as stream:
            return stream.read(member.file_size + 1)  # reading to the end checks the CRC
    except (*_ZIP_ERRORS, ValueError) as error:
        raise ValueError(f"damaged at {name!r}: {str(error) or 'it ends too soon'}") from None


def _document(text: bytes) -> dict[str, Any]:
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"damaged at {DOCUMENT}: {error}") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"not an nsopt model file: {DOCUMENT} lacks the format {FORMAT!r}")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise ValueError(f"damaged at {DOCUMENT}: the version is {version!r}")
    if version > VERSION:
        raise ValueError(
            f"a newer release wrote it in format version {version}, and nsopt "
            f"{nsopt.__version__} reads up to version {VERSION}; upgrade nsopt"
        )
    return document


def _array(content: bytes, name: str) -> NDArray[Any]:
    """Read a .npy member, trusting the shape in its header only if the bytes are there."""
    stream = io.BytesIO(content)
    try:
        npy.read_magic(stream)
        shape, fortran, dtype = npy.read_array_header_1_0(stream)
        if dtype.kind not in "biufUSMm":
            raise ValueError(f"arrays of type {dtype} are not allowed")
        flat = np.frombuffer(content, dtype, offset=stream.tell())
        return flat.reshape(shape, order="F" if fortran else "C").copy(order="K")
    except Exception as error:  # NumPy passes on whatever its header's parser raises
        raise ValueError(f"damaged at {name!r}: {error}") from None
