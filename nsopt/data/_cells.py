"""What the text of a cell means, for one cell and for a column of them."""

import math
import re
import unicodedata
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nsopt._typing import Bools, Floats, Ints

ERRORS = ("#n/a", "#ref!", "#div/0!", "#value!", "#name?", "#num!", "#null!", "#spill!", "#calc!")
MISSING = ("", "?", "na", "n/a", "<na>", "nan", "-nan", "null", "<null>", *ERRORS)
"""In lower case, the words for no value. The errors of spreadsheets are among them."""
WHOLE = r"[+-]?(?:0|[1-9][0-9]{0,17})(?:\.0*)?|-?[0-9]\.[0-9]+e\+0[0-9]"
"""How programs write a whole number. A leading zero, as in "007", makes a name of it."""

_WORDS = {"true": 1.0, "false": 0.0, "inf": math.inf, "infinity": math.inf}
_ACCOUNTANTS_MINUS = re.compile(r"\((\d.*)\)|(\d.*)-")
_CODE = re.compile(r"\(\d+\)")  # Without other numbers, "(1)" and "(2)" are codes, and not debts.
_ANY_WORD = "|".join(map(re.escape, [*_WORDS, *MISSING]))
_MAYBE_NUMBER = rf"(?i)^\s*\PL?([\pN\pZ.,'．，]*(e[-+−]?\pN+)?|{_ANY_WORD})\PL?[\s\x00]*$"
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200e\u200f\u2060\ufeff"))
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_AS_TYPED = _INVISIBLE | _FULL_WIDTH
_LONGEST_FIXED = 100  # NumPy pads every string of an array to the longest.
_HASH_FACTOR = 0x9E3779B97F4A7C15  # Any large odd number would do.
_PROBED_CELLS = 16  # Arrow is slow to refuse a column of words, so a few are tried first.


def _number_pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    grouped = rf"|[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+" if thousands else ""
    whole = rf"(?:\d+{grouped})"
    fraction = r"\.\d*" if decimal == "." else r",\d+"
    return re.compile(rf"[+-]?(?:{whole}(?:{fraction})?|[{decimal}]\d+)(?:e[+-]?\d+)?", re.ASCII)


# By decimal mark. Until a file shows which it uses, "1,234" is not taken for a number.
_NUMBER = {
    None: _number_pattern(".", ""),
    ".": _number_pattern(".", ", '"),
    ",": _number_pattern(",", ". '"),
}


def trim(cell: str) -> str:
    """A cell without its padding, and with its accents in composed form."""
    return unicodedata.normalize("NFC", cell.strip().strip("\0"))


def fold(text: str) -> str:
    """The form in which names are compared: letter case and spacing do not count."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def tidy(name: str) -> str:
    """A name with plain letters and single spaces, less the characters that show nothing."""
    return " ".join(trim(name).translate(_AS_TYPED).split())


def cell_text(value: object) -> str:
    """A typed value as text. A whole number has no ".0"."""
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0")
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return "" if value is None else str(value)


def plain_code(cell: str) -> str:
    """A cell with one spelling for each whole number: "1.0" and "+1" are "1"."""
    if not re.fullmatch(WHOLE, cell):
        return cell
    return cell_text(float(cell)) if "e" in cell else str(int(cell.partition(".")[0]))


def is_missing(cell: str) -> bool:
    """Whether a cell stands for no value."""
    return cell.strip().lower() in MISSING


def parse_number(cell: str, decimal: str | None) -> float | None:
    """The number in a cell, NaN if the cell is missing, or None if it is text."""
    if decimal != "," and _NUMBER[None].fullmatch(cell):
        return float(cell)
    cell = fold(cell.strip().strip("\0")).replace("\N{MINUS SIGN}", "-")
    if cell in MISSING:
        return math.nan
    if negative := _ACCOUNTANTS_MINUS.fullmatch(cell):
        cell = "-" + (negative[1] or negative[2])
    if _NUMBER[decimal].fullmatch(cell):
        plain = cell.replace(".", "").replace(",", ".") if decimal == "," else cell.replace(",", "")
        return float(plain.replace(" ", "").replace("'", ""))
    return -math.inf if cell in ("-inf", "-infinity") else _WORDS.get(cell.removeprefix("+"))


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with either decimal mark."""
    values = (parse_number(cell, mark) for mark in ".,")
    return any(value is not None and not math.isnan(value) for value in values)


def parse_plain(cells: Any, decimal: str | None) -> Floats | None:
    """The numbers in a chunked array of text, if Arrow can convert all that are not missing."""
    for clean in (lambda part: part, _without_missing):
        with suppress(pa.ArrowInvalid):
            for part in map(clean, (cells.slice(0, _PROBED_CELLS), cells)):
                for old, new in [(".", "_"), (",", ".")] if decimal == "," else ():
                    part = pc.replace_substring(part, old, new)
                numbers = part.cast(pa.float64())
            return np.asarray(numbers.to_numpy())
    return None


def parse_coded(codes: Ints, distinct: Any, decimal: str | None) -> tuple[Floats, Bools | None]:
    """The numbers in text as `dictionary` gives it, with NaN for others, and which are words."""
    if not len(places := np.flatnonzero(~_are_names(distinct))):
        return np.full(len(codes), np.nan), codes >= 0
    numbers = np.full(len(distinct) + 1, np.nan)  # The last entry is for the code -1.
    words = np.append(np.ones(len(distinct), dtype=bool), False)
    places = places[np.asarray(pc.match_substring_regex(distinct.take(places), _MAYBE_NUMBER))]
    cells = distinct.take(places).to_pylist()
    are_codes = all(_CODE.fullmatch(cell) or is_missing(cell) for cell in cells)
    for at, cell in zip(places.tolist(), cells, strict=True):
        number = parse_number(cell, decimal)
        if number is not None and (not are_codes or math.isnan(number)):
            numbers[at], words[at] = number, False
    return numbers[codes], words[codes] if words.any() else None


def _are_names(cells: Any) -> Bools:
    """Which cells start with a letter and end in a digit, as most ids and no numbers do."""
    _, offsets, data = cells.buffers()
    ends = np.frombuffer(offsets, np.int32)[cells.offset :][: len(cells) + 1]
    text = np.frombuffer(data or b" ", np.uint8)
    first, last = (text.take(at, mode="clip") for at in (ends[:-1], ends[1:] - 1))
    is_letter = (first | 0x20) - ord("a") < 26  # That bit is the case, and a byte wraps below 0.
    return np.asarray((ends[1:] > ends[:-1]) & is_letter & (last - ord("0") < 10))


def _without_missing(cells: Any) -> Any:
    """Text without its padding, and with null for the words that mean no value."""
    cells = pc.ascii_trim_whitespace(cells)
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(MISSING)), None, cells)


def dictionary(values: Any) -> tuple[Ints, Any]:
    """Each value's number in order of first appearance, or -1 for null, and the distinct values."""
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    if values.type == pa.string() and _all_differ(values[:_PROBED_CELLS]) and _all_differ(values):
        return np.arange(len(values)), values
    coded = pc.dictionary_encode(values)
    return coded.indices.fill_null(-1).to_numpy().astype(np.int64), coded.dictionary


def _all_differ(cells: Any) -> bool:
    """Whether sorted hashes show that no text repeats. For ids, Arrow's hash table is slower."""
    if (padded := _padded(cells, multiple=8)) is None:
        return False
    hashes, *parts = padded.view(np.uint64).T
    for part in parts:
        hashes = (hashes ^ hashes >> 29) * _HASH_FACTOR + part
    return are_distinct(hashes)


def are_distinct(values: NDArray[Any]) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] != ordered[:-1]).all())


def _padded(cells: Any, multiple: int = 1) -> NDArray[np.uint8] | None:
    """A row of bytes for each string, if all are short and not null."""
    width = pc.max(pc.binary_length(cells)).as_py() or 0
    if cells.null_count or not 0 < width <= _LONGEST_FIXED:
        return None
    padded = pc.ascii_rpad(cells, width := width + -width % multiple, "\0").buffers()[2]
    return np.frombuffer(padded, np.uint8, width * len(cells)).reshape(-1, width)


def encode(values: NDArray[Any]) -> tuple[Ints, Ints]:
    """Each value's number in order of first appearance, and the row where each number is first."""
    codes = dictionary(pa.array(values))[0]
    return codes, first_rows(codes)


def first_rows(codes: Ints) -> Ints:
    """Where each of the numbers 0, 1, ... is first, if they first appear in this order."""
    last = int(codes.argmax()) + 1 if len(codes) else 0
    highest = np.maximum.accumulate(codes[:last])
    return np.searchsorted(highest, np.arange(highest.max(initial=-1) + 1))


def as_text(cells: Any) -> NDArray[Any]:
    """A list or an Arrow array of strings for NumPy. One long string does not widen the others."""
    if isinstance(cells, pa.Array):
        if (padded := _padded(cells)) is not None and padded.max() < 128:  # It is ASCII.
            return padded.astype(np.uint32).view(f"U{padded.shape[1]}").ravel()
        cells = cells.to_pylist()
    longest = max(map(len, cells), default=0)
    return np.array(cells, dtype=f"U{longest or 1}" if longest <= _LONGEST_FIXED else object)


def is_whole(values: Floats) -> bool:
    """Whether all the values are integers."""
    return bool(np.all(values == np.rint(values)) and np.all(np.abs(values) < 2**63))
