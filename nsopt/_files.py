"""Writing files: a failure leaves the old one intact, and a user's text stays text."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_VALUE = r"(?i)\W*\d[\d\W]*(e[+-]?\d+)?|true|false"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if the block succeeds."""
    if path.exists() and not path.is_file():  # a pipe or a device
        yield path
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path}: the folder {path.parent} does not exist")
    draft = path.with_name(f".{secrets.token_hex(8)}{path.suffix}")
    try:
        yield draft
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def inert(cell: object) -> object:
    """A cell for a CSV file. Text that a spreadsheet would run as a formula gets an apostrophe."""
    if not isinstance(cell, str) or re.fullmatch(r"[+-]\d+(\.\d*)?", cell):
        return cell
    return f"'{cell}" if re.match(r"[\t\r\n]|\s*[=+\-@＝＋－＠]", cell) else cell


def as_text(cell: object) -> object:
    """As `inert`, but also for text that a spreadsheet would read as a number, date or truth."""
    if isinstance(cell, str) and re.fullmatch(_VALUE, cell.strip()):
        return f"'{cell}"
    return inert(cell)
