"""From a path to bytes and lines, within limits."""

import gzip
import io
import re
import unicodedata
import zlib
from pathlib import Path

from nsopt.data._errors import DataError

MAX_BYTES = 4 << 30
"""The largest file, after unpacking."""
MAX_RATIO, SMALL = 200, 128 << 20
"""Beyond SMALL bytes, a file may unpack to MAX_RATIO times its size."""
MAX_FEATURES = 1 << 24
MAX_CELLS = 1 << 30
"""The most cells that one-hot coding, or making a sparse matrix dense, may add."""
CHUNK = 1 << 24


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
        raise DataError("the file is empty")
    return content


def _gunzip(packed: bytes) -> bytes:
    source, unpacked = io.BytesIO(packed), io.BytesIO()
    try:
        with gzip.open(source) as file:
            while chunk := file.read(CHUNK):
                unpacked.write(chunk)
                check_unpacked(unpacked.tell(), source.tell())
    except (EOFError, OSError, zlib.error) as error:
        raise DataError(f"the gzip data are truncated or damaged ({error})") from error
    return unpacked.getvalue()


def decode_lines(content: bytes, encoding: str | None) -> list[str]:
    """The lines of a text, without their ends, and with accents in composed form."""
    text = _decode(content, encoding).removeprefix("\ufeff")
    start = text[:4096]
    if len(re.findall(r"[\x00-\x08\x0e-\x1a\x1c-\x1f]", start)) > len(start) / 25:
        raise DataError(
            "the file is binary, and not MATLAB 5, npz or gzip; if it is text, give `encoding=`"
        )
    text = unicodedata.normalize("NFC", text)
    return text.replace("\r\n", "\n").replace("\r", "\n").split("\n")


def _decode(content: bytes, encoding: str | None) -> str:
    if encoding is None:
        from bs4.dammit import UnicodeDammit

        usual = ["utf-8", "windows-1252", "latin-1"]
        return UnicodeDammit(content, user_encodings=usual).unicode_markup or ""
    try:
        return content.decode(encoding)
    except (LookupError, UnicodeError) as error:
        raise DataError(f"cannot read it with `encoding={encoding!r}`: {error}") from error
