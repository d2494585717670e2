"""What every format is read into: a table of typed columns, whose roles are decided later."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from nsopt._typing import Bools, Ints, Matrix
from nsopt.data import _cells
from nsopt.data._cells import cell_text, fold
from nsopt.data._dataset import Layout
from nsopt.data._errors import DataError, EmptyError, listing, quote
from nsopt.data._read import Key, Options

FOLDER = "folder of bags"
_MISSING_IF_TYPED = ("", "?", "nan", *_cells.ERRORS)  # In a typed column, "NA" may be Namibia.


class Entries(NamedTuple):
    """The numbers of a sparse column: the rows that have one, those numbers, and its shape."""

    rows: Ints
    values: Matrix
    shape: tuple[int]


@dataclass(eq=False)
class Column:
    """A column's values as they were stored, and as numbers.

    Its `kind` is its type in the file. A "cell" has none: it is text that may spell a number.
    """

    name: str
    stored: Matrix  # The numbers, as a vector or as Entries, with NaN for gaps and words.
    cells: Any = None  # The values in Arrow's form, or their maker, unless the numbers say all.
    words: Bools | None = None  # Which cells are neither numbers nor missing, if any are.
    kind: Literal["number", "boolean", "string", "cell"] = "number"
    levels: list[str] | None = None  # The values, if the format declares them.
    role: str | None = None  # The role, if the format declares it.
    parent: str | None = None  # The list, tensor or matrix of which this is a part.
    fault: str | None = None  # Why the column cannot be used, which matters only if it is needed.
    where: Callable[[int], str] = str
    position: int = 0
    named: bool = True
    hashed: tuple[Ints, Any] | None = field(default=None, init=False)  # Kept from the parsing.

    @classmethod
    def of_text(cls, name: str, cells: Any, decimal: str | None = None) -> Column:
        """A column from a chunked array of a text file's cells."""
        if (numbers := _cells.parse_plain(cells, decimal)) is not None:
            return cls(name, numbers, cells, kind="cell")
        numbers, words = _cells.parse_coded(*(hashed := _cells.dictionary(cells)), decimal)
        column = cls(name, numbers, cells, words, "cell")
        column.hashed = hashed
        return column

    @classmethod
    def of_arrow(cls, name: str, values: Any, decimal: str | None = None) -> Column:
        """A column from a chunked array of a flat Arrow type."""
        if pa.types.is_decimal(kind := values.type):  # A direct cast does not round correctly.
            return cls(name, values.cast(pa.string()).cast(pa.float64()).to_numpy())
        if pa.types.is_duration(kind):
            return cls(name, values.to_numpy() / np.timedelta64(1, "s"))
        if pa.types.is_floating(kind) or pa.types.is_null(kind):
            return cls(name, (values if kind != pa.null() else values.cast("f8")).to_numpy())
        if pa.types.is_integer(kind) or pa.types.is_boolean(kind):
            numbers = values.cast(pa.float64(), safe=False).to_numpy()
            return cls(name, numbers, values, kind="boolean" if kind == pa.bool_() else "number")
        if not str(kind).endswith(("string", "string_view")):
            values = pa.chunked_array([list(map(cell_text, values.to_pylist()))], pa.string())
        return replace(cls.of_text(name, values.cast(pa.string()), decimal), kind="string")

    @classmethod
    def of_array(cls, name: str, values: NDArray[Any]) -> Column:
        if values.dtype.kind in "bf":
            return cls(name, values if values.dtype == np.float32 else values.astype(np.float64))
        if values.dtype.kind == "m":
            return cls(name, values / np.timedelta64(1, "s"))
        if values.dtype.kind in "iu":
            return cls.of_arrow(name, pa.chunked_array([values.astype(values.dtype.name)]))
        cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in values.tolist()]
        column = cls.of_values(name, cells, None)
        return replace(column, kind="string") if set(map(type, cells)) <= {str, bytes} else column

    @classmethod
    def of_values(cls, name: str, values: Sequence[Any], decimal: str | None) -> Column:
        """Python values of any types, as a sheet has them. Only the text among them is parsed."""
        if (kinds := set(map(type, values)) - {type(None)}) == {bool}:
            return cls.of_arrow(name, pa.chunked_array([values], pa.bool_()))
        if timedelta in kinds:
            seconds = [v.total_seconds() if type(v) is timedelta else v for v in values]
            return cls.of_values(name, seconds, decimal)
        typed = np.array([v if type(v) in (int, float) else None for v in values], float)
        if kinds <= {int, float} and not (np.abs(typed) >= 2**53).any():  # Long ids need text.
            return cls(name, typed)
        cells = pa.chunked_array([list(map(cell_text, values))], pa.string())
        parsed = cls.of_text(name, pc.if_else(np.isnan(typed), cells, None), decimal)
        numbers = np.fmin(typed, parsed.numbers)
        has_codes = kinds == {str} and pc.any(pc.match_substring_regex(cells, r"^0\d")).as_py()
        return cls(name, numbers, cells, parsed.words, "string" if has_codes else "cell")

    @classmethod
    def stacked(cls, parts: Sequence[Column]) -> Column:
        """The columns of several files, one below the other."""
        column = replace(parts[0], stored=np.concatenate([part.numbers for part in parts]))
        if any(part.cells is not None for part in parts):
            arrays, words = [p.values for p in parts], np.concatenate([p.is_word for p in parts])
            if len({array.type for array in arrays}) > 1:
                arrays, column.kind = [array.cast(pa.string()) for array in arrays], "cell"
            column.cells = pa.chunked_array([chunk for array in arrays for chunk in array.chunks])
            column.words = words if words.any() else None
        column.levels = sorted({level for part in parts for level in part.levels or ()}) or None
        column.fault = next((part.fault for part in parts if part.fault), None)
        return column

    def take(self, rows: Ints) -> Column:
        """Some of the rows. Row -1 is a missing cell."""
        cells = None if self.cells is None else self.values.take(pa.array(rows, mask=rows < 0))
        part = replace(self, stored=np.append(self.numbers, np.nan)[rows], cells=cells)
        part.words = words if (words := np.append(self.is_word, False)[rows]).any() else None
        part.where = lambda row: self.where(int(rows[row])) if rows[row] >= 0 else "an absent row"
        return part

    def keep_na(self) -> None:
        """Take "NA" and the like for values, as typed text does, unless they are among numbers."""
        is_wordy = self.kind == "cell" and (self.is_text or np.isnan(self.numbers).all())
        if is_wordy and replace(self, kind="string").count > self.count:
            self.kind = "string"
            for cached in ("coded", "texts", "keys"):
                vars(self).pop(cached, None)

    def days(self) -> Matrix:
        """The days since 1970, if the values are dates or instants, typed or as in ISO 8601."""
        for zone in (None, "UTC") if self.words is not None else ():
            with suppress(pa.ArrowInvalid):
                instants = self.coded[1].cast(pa.timestamp("us", zone)).to_numpy()
                days = (instants - np.datetime64("1970")) / np.timedelta64(1, "D")
                return np.append(days, np.nan)[self.codes]
        return None

    def na_remedy(self, row: Any, noun: str) -> str:
        """The end of a complaint about a missing cell, if that may be a word such as "NA"."""
        if not self.is_text or (cell := self.text(row)).lower() in _MISSING_IF_TYPED:
            return ""
        return f"; if {quote(cell)} is a {noun}, say `keep_na=True`"

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.stored, np.ndarray)

    @property
    def numbers(self) -> Matrix:
        return np.bincount(*self.stored[:2], *self.stored.shape) if self.is_sparse else self.stored

    @property
    def is_word(self) -> Bools:
        return np.zeros(self.stored.shape[0], dtype=bool) if self.words is None else self.words

    @property
    def values(self) -> Any:
        """The stored values as an Arrow chunked array."""
        if self.cells is None:
            return pa.chunked_array([pa.array(self.numbers + 0.0, mask=np.isnan(self.numbers))])
        return self.cells() if callable(self.cells) else self.cells

    @cached_property
    def is_text(self) -> bool:
        """Whether the column is text, and not numbers with a few faulty cells."""
        is_wordy = self.words is not None and self.words.sum() > np.sum(~np.isnan(self.numbers))
        return bool(is_wordy or self.kind == "string")

    @cached_property
    def coded(self) -> tuple[Ints, Any]:
        """Each row's index among the distinct values, or -1 if it is missing, and those values."""
        codes, distinct = _tidied(*self.hashed or _cells.dictionary(self.values), _cells.trim)
        if distinct.type != pa.string() or self.levels or self.is_word.all():
            return codes, distinct
        missing = pa.array(_MISSING_IF_TYPED if self.kind == "string" else _cells.MISSING)
        return _recode(codes, distinct, pc.is_in(pc.ascii_lower(distinct), missing), lambda _: None)

    @property
    def codes(self) -> Ints:
        return self.coded[0]

    @property
    def count(self) -> int:
        return len(self.coded[1])

    @cached_property
    def texts(self) -> list[str]:
        """The distinct values as text."""
        return list(map(cell_text, self.coded[1].to_pylist()))

    @cached_property
    def keys(self) -> tuple[Ints, NDArray[Any]]:
        """As `coded`, for the names of bags, groups or rows: integers where that loses nothing."""
        codes, distinct = _tidied(*self.coded, _cells.tidy)
        if distinct.type != pa.string():
            names = distinct.to_numpy(zero_copy_only=False)
            is_whole = self.kind != "boolean" and _cells.is_whole(names * 1.0)
            return codes, names.astype(np.int64) if is_whole else names
        parts, whole = (distinct[:1], distinct), f"^(?:{_cells.WHOLE})$"
        are_whole = (pc.all(pc.match_substring_regex(part, whole)).as_py() for part in parts)
        if self.kind == "cell" and all(are_whole):
            odd = pc.invert(pc.utf8_is_digit(distinct))
            codes, distinct = _recode(codes, distinct, odd, _cells.plain_code)
            with suppress(pa.ArrowInvalid):
                return codes, distinct.cast(pa.int64()).to_numpy()
        return codes, _cells.as_text(distinct)

    @property
    def title(self) -> str:
        return f"column {quote(self.name) if self.named and self.name else self.position + 1}"

    @property
    def key(self) -> str:
        """How an option names the column."""
        return repr(self.name or str(self.position + 1))

    def place(self, row: int) -> str:
        return f"{self.where(row)}, {self.title}"

    def text(self, row: Any) -> str:
        return _cells.trim(cell_text(self.values[row].as_py()))

    def first_word(self) -> str:
        """The complaint about the first cell that is no number."""
        cell = self.text(row := int(self.is_word.argmax()))
        remedy = "; use one decimal mark throughout, and name it with `decimal=`"
        remedy = remedy if _cells.is_number(cell) and "(" not in cell else ""
        return f"{self.place(row)}: {quote(cell)} is not a number{remedy}"


@dataclass(kw_only=True)
class Table:
    """Rows, before their columns have roles."""

    format: str
    columns: list[Column] = field(default_factory=list)  # Those that may be features.
    matrix: Matrix = None  # In their place, the features of a format that keeps them apart.
    layout: Layout | None = None  # The names or numbers of the matrix's features.
    side: list[Column] = field(default_factory=list)  # No features: labels, bags, files' names.
    joined: list[Column] = field(default_factory=list)  # From a table of labels, row for row.
    named: bool = True  # Without a header, the columns are called "1", "2", ...
    where: Callable[[int], str] = lambda row: f"row {row + 1}"
    of_instances: bool = False  # The format labels instances, and a bag has the largest label.
    usual_label: Column | None = None  # The format's custom, if nothing speaks against it.
    usual_bag: Column | None = None
    origins: dict[str, Any] = field(default_factory=dict)  # The Dataset's `files` and `file_rows`.
    caveat: str = ""  # A judgement about the header, which a doubt about the label mentions.
    ends_in_mid_line: bool = False  # The text has no final line break, so it may be cut short.

    def __post_init__(self) -> None:
        if (self.matrix is None and not self.columns) or not self.n_rows:
            raise EmptyError("the file has no rows of data")
        self._by_name: dict[str, list[Column]] = {}
        for position, column in enumerate(self.columns):
            column.position, column.named = position, self.named
            for name in {column.name, column.parent or column.name}:
                self._by_name.setdefault(_loosely(name), []).append(column)
        for column in (*self.columns, *self.side):
            column.where = self.where

    @property
    def n_rows(self) -> int:
        return int((self.columns[0].stored if self.columns else self.matrix).shape[0])

    @property
    def all_columns(self) -> list[Column]:
        return [*self.columns, *self.side, *self.joined]

    def lookup(self, name: str, among: list[Column] | None = None) -> list[Column]:
        """The columns with this name. Case and underscores count only where they tell apart."""
        found = self._by_name.get(_loosely(name), []) if among is None else among
        for form in (str, fold, _loosely):
            if same := [c for c in found if form(name) in (form(c.name), form(c.parent or c.name))]:
                return same
        return []

    def own(self, key: object) -> list[Column]:
        """The columns with this name, if it is one, other than the joined ones."""
        return (self.lookup(key) or self.lookup(key, self.side)) if isinstance(key, str) else []

    def find(self, key: Key, option: str) -> list[Column]:
        """The column that an option names, or the parts of a list. Joined labels come first."""
        apart = self.joined if option in ("label", "group", "weight") else []
        if isinstance(key, str):
            ours = [] if apart and option == "label" else self.own(key)
            found = ours or self.lookup(key, self.joined)
            if len(found) > 1 and not (found[0].parent and option not in ("bag", "id", "group")):
                raise DataError(f"{len(found)} columns are called {quote(key)}; give a number")
            names = filter(None, key.split(",") if option == "label" and "," in key else ())
            if found := found or [c for name in names for c in self.find(name.strip(), option)]:
                return found
        pool = apart or self.columns
        if (position := position_of(key, len(pool))) is not None:
            return [pool[position]]
        named = listing(column.name for column in apart or self.all_columns if column.named)
        choices = ", or ".join(filter(None, [named, f"'1' to '{len(pool)}'" if pool else ""]))
        choices += "" if self.named else "; if the first row has names, say `header=True`"
        raise DataError(f"`{option}={key!r}` is no column; choose from {choices}")

    def chosen(self, options: Options, option: str) -> list[Column]:
        return [column for key in options.keys(option) for column in self.find(key, option)]


def columns_of_matrix(X: Matrix) -> list[Column]:
    return [Column.of_array(str(number), values) for number, values in enumerate(X.T, 1)]


def position_of(key: Key, width: int, names: Iterable[str] = ()) -> int | None:
    """An integer is a Python index. Text is one of the names, or counts from 1 as messages do."""
    if isinstance(key, str):
        if fold(key) in (folded := list(map(fold, names))):
            return folded.index(fold(key))
        text = {"first": "1", "last": "-1"}.get(key.lower(), key)
        if not text.removeprefix("-").isdecimal() or int(text) == 0:
            return None
        key = int(text) - (int(text) > 0)
    return int(key) % width if -width <= key < width else None


def take_columns(X: Matrix, columns: Sequence[int] | Ints) -> Matrix:
    """Some columns of a matrix, which is not copied if they are all of them."""
    if np.array_equal(columns, np.arange(X.shape[1])):
        return X
    return np.take(X, columns, axis=1) if isinstance(X, np.ndarray) else X.tocsr()[:, columns]


def _loosely(name: str) -> str:
    return fold(name).replace("_", " ")


def _tidied(codes: Ints, texts: Any, change: Callable[[str], str]) -> tuple[Ints, Any]:
    """Trim or tidy the distinct texts. That can change only those with odd characters or spaces."""
    if texts.type != pa.string():
        return codes, texts
    content = np.frombuffer(texts.buffers()[2] or b"!", np.uint8)
    if ord("!") <= content.min() <= content.max() <= ord("~"):
        return codes, texts
    return _recode(codes, texts, pc.match_substring_regex(texts, r"[^ -~]|  |^ | $"), change)


def _recode(codes: Ints, texts: Any, odd: Any, change: Callable[[str], Any]) -> tuple[Ints, Any]:
    """Change the distinct texts that are odd, and merge those that are now equal."""
    if not odd.true_count:
        return codes, texts
    changed = pa.array(map(change, texts.filter(odd).to_pylist()), pa.string())
    new, texts = _cells.dictionary(pc.replace_with_mask(texts, odd, changed))
    return np.append(new, -1)[codes], texts
