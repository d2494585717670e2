"""From a path to bytes and text, within limits."""

import codecs
import gzip
import importlib
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import charset_normalizer

from nsopt.data._errors import DataError, EmptyError

MAX_BYTES = 4 << 30  # No file is larger, after unpacking.
MAX_RATIO, SMALL = 200, 128 << 20  # Beyond SMALL bytes, a file unpacks to this times its size.
MAX_FEATURES = 1 << 24  # A model keeps dense vectors of this length.
MAX_CELLS = 1 << 30  # One-hot coding, or making a sparse matrix dense, adds at most so many cells.
CHUNK = 1 << 24  # So many bytes are unpacked between two checks of the limit.
# UTF-16 and UTF-32 fit only after a byte-order mark, and Latin-1 fits any bytes.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]
_SAMPLE_BYTES, _MAX_CONTROL_SHARE = 4096, 0.04  # A tenth of random bytes are control characters.


def check_unpacked(unpacked: int, packed: int) -> None:
    """Refuse a file that unpacks to more than is plausible."""
    limit = min(MAX_BYTES, max(SMALL, MAX_RATIO * packed))
    if unpacked > limit:
        raise DataError(
            f"it unpacks to more than {limit >> 20} MiB, the limit for {packed} packed bytes"
        )


def check_width(n_features: int, place: str) -> None:
    """Refuse more features than a model could hold."""
    if n_features > MAX_FEATURES:
        raise DataError(f"{place}: feature {n_features} is beyond the limit of {MAX_FEATURES}")


def read_bytes(path: Path) -> bytes:
    """The content of a file, unpacked if it is gzip."""
    if path.stat().st_size > MAX_BYTES:
        raise DataError(f"the file is larger than the limit of {MAX_BYTES >> 30} GiB")
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        content = _gunzip(content)
    if not content or content.isspace():
        raise EmptyError("the file is empty")
    return content


def _gunzip(packed: bytes) -> bytes:
    source, unpacked = io.BytesIO(packed), io.BytesIO()
    with refusing("the gzip data are truncated or damaged"), gzip.open(source) as file:
        while chunk := file.read(CHUNK):
            unpacked.write(chunk)
            check_unpacked(unpacked.tell(), source.tell())
    return unpacked.getvalue()


def as_utf8(content: bytes, encoding: str | None) -> bytes:
    """A text in the one encoding that the readers take."""
    if encoding is not None or not content.isascii():
        text = _decode(content.removeprefix(codecs.BOM_UTF8), encoding)
        content = text.removeprefix("\ufeff").encode(errors="replace")
    start = content[:_SAMPLE_BYTES]
    controls = list(re.finditer(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]", start))
    if len(controls) > _MAX_CONTROL_SHARE * len(start):
        line = 1 + start.count(b"\n", 0, controls[0].start())
        raise DataError(
            f"the file is binary from line {line} on: it is damaged, or of no format that is read; "
            "if it is text, give `encoding=`"
        )
    return content


def lines_of(text: bytes) -> io.TextIOWrapper:
    """The lines of a text in UTF-8, which are decoded only as they are asked for."""
    return io.TextIOWrapper(io.BytesIO(text), encoding="utf-8")


def _decode(content: bytes, encoding: str | None) -> str:
    if encoding is None:
        # A sample of size 0 makes the library take the first encoding that fits. Its scores of
        # plausibility would often read UTF-8's "°C" as Windows-1252's "Â°C".
        matches = charset_normalizer.from_bytes(
            content, cp_isolation=_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False
        )
        return str(matches.best())
    with refusing(f"cannot read it with `encoding={encoding!r}`"):
        return content.decode(encoding)


def require(module: str, format: str) -> Any:
    """Import a library of the extra `formats`."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        need = f"reading {format} needs {module.partition('.')[0]}"
        raise ImportError(f"{need}: pip install 'nsopt[formats]'") from error


@contextmanager
def refusing(message: str) -> Iterator[None]:
    """Turn the failure of a library, which may fail in many ways, into a DataError."""
    try:
        yield
    except (DataError, ImportError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        raise DataError(f"{message} ({' '.join(str(error).split())})") from error


def text_beside(path: Path, encoding: str | None) -> str:
    """The text of a file that describes another, or none if there is no such text."""
    found = next(filter(Path.is_file, (path, path.with_suffix(path.suffix.upper()))), None)
    with suppress(DataError):
        return as_utf8(read_bytes(found), encoding).decode() if found else ""
    return ""
