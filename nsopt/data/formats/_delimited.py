"""Delimited text, with the quoting of RFC 4180. Arrow splits it, and converts the cells.

Arrow takes only even rows, and forgives a misplaced quote. Any other text first goes through
Python's csv module, which drops what is no data, and names the line of a fault.
"""

import csv
import io
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from itertools import islice, repeat
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nsopt.data._cells import MISSING, is_number, trim
from nsopt.data._errors import DataError, Report
from nsopt.data._read import Options
from nsopt.data._source import lines_of
from nsopt.data._table import Column, Table
from nsopt.data.formats import _grid as grid
from nsopt.data.roles import meaning

_DELIMITERS = "\t;|, "
_SAMPLE_CELLS, _SAMPLE_CHARACTERS = 200_000, 500_000  # A wide file is judged on fewer rows.
_LEAST_LINES = 10  # The delimiter is judged on at least so many lines, as a title may be first.
_CUT_SCORE = 0.01  # A row that is cut at all scores this, so that a table of text has a delimiter.
_LEAST_CUT = 0.25  # A character that cuts a smaller share of the rows is a part of their text.
_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN = 1 << 20, 1 << 13  # Arrow pays for each column of a block.
_GAPS = [form(word) for word in MISSING for form in (str.lower, str.upper)]
_PLAIN_NUMBER = re.compile(r"[-+.,\deE]*")
_LONG = 20_000  # Columns with more rows are worth a thread each.
_PROBED_ROWS = 3  # Arrow converts a column at once if it has numbers in so many first rows.
_LINE = re.compile(rb"[^\r\n]*(?:\r\n?|\n|$)")


def read_delimited(text: bytes, options: Options, report: Report) -> Table:
    """The table in a text, without the title above it or the totals and notes below."""
    delimiter = options.delimiter or _find_delimiter(text)
    sample = _sample(_rows(text, delimiter, strict=False))
    end = _find_end(text, delimiter, sample, report)
    if end < len(text) and len(sample) < grid.SAMPLE_ROWS:
        sample = _sample(_rows(text[:end], delimiter, strict=False))
    head = grid.find_head(sample, options.header, "line", report)
    decimal = grid.find_decimal(head, options, "line", report, doubts_lists=delimiter == ",")
    first = head.rows[0][0]

    def rows(report: Report) -> Iterator[grid.Row]:
        return grid.body(_rows(text[:end], delimiter, first, strict=True), head, "line", report)

    start = next(islice(_LINE.finditer(text), first - 1, None)).start()
    if not (columns := _read_even(memoryview(text)[start:end], delimiter, head, decimal)):
        even = join_rows(cells for _, cells in rows(report))
        columns = [*map(Column.of_text, head.names, split(even, len(head.names)), repeat(decimal))]
    return Table(
        format="delimited text",
        columns=columns,
        named=head.header is not None,
        where=lambda row: f"line {next(islice(rows(Report()), row, None))[0]}",
        caveat=head.caveat,
        ends_in_mid_line=not text[:end].endswith((b"\n", b"\r")),
    )


def split(text: Any, width: int, mark: str = ",", quoted: bool = True, **converting: Any) -> Any:
    """The columns of even rows, as Arrow chunked arrays.

    They are text, with null for an unquoted empty cell, unless Arrow's options say otherwise.
    """
    types = dict.fromkeys(map(str, range(width)), pa.string())
    parsing = pyarrow.csv.ParseOptions(delimiter=mark, newlines_in_values=quoted)
    usual = {"null_values": [""], "strings_can_be_null": True, "quoted_strings_can_be_null": False}
    converting["column_types"] = types | converting.get("column_types", {})
    cells = pyarrow.csv.ConvertOptions(check_utf8=False, **usual | converting)
    for size in (max(_BLOCK_BYTES, _BLOCK_BYTES_PER_COLUMN * width), len(text) + 1):
        reading = pyarrow.csv.ReadOptions(block_size=min(size, 2**31 - 1), column_names=[*types])
        try:
            return pyarrow.csv.read_csv(pa.BufferReader(text), reading, parsing, cells).columns
        except pa.ArrowInvalid as error:
            if "straddl" not in (cause := " ".join(str(error).split())):  # A row exceeds a block.
                break
    raise DataError(cause)


def join_rows(rows: Iterable[Sequence[str]]) -> bytes:
    """Rows of cells as text that `split` reads."""
    with io.TextIOWrapper(even := io.BytesIO(), encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)
        file.flush()
        return even.getvalue()


def _read_even(text: Any, mark: str, head: grid.Head, decimal: str | None) -> list[Column]:
    """The columns, unless the text has a misplaced quote, or a row that is uneven or no data."""
    if not mark.isascii() or ((quoted := b'"' in text.obj) and not _has_sound_quotes(text, mark)):
        return []
    texts = cache(partial(split, text, len(head.names), mark, quoted))
    try:
        if mark == " " and any(column.null_count for column in texts()):
            return []
        columns = _converted(texts, head, decimal) if mark != " " else []
        columns = columns or [*map(Column.of_text, head.names, texts(), repeat(decimal))]
    except DataError:
        return []
    header = zip(columns, map(trim, head.header or ()), strict=False)
    words = ((column, cell) for column, cell in header if not is_number(cell))
    return [] if _has_row((c, "") for c in columns) or _has_row(words) else columns


def _converted(texts: Any, head: grid.Head, decimal: str | None) -> list[Column]:
    """The columns, if Arrow can convert those that open with numbers while it splits the rows.

    Their text is split again only if it is asked for. Likely labels and ids stay text.
    """
    rows, last = [cells for _, cells in head.rows[:_PROBED_ROWS]], len(head.names) - 1
    types = {}
    for at, (name, *cells) in enumerate(zip(head.names, *rows, strict=False)):
        if _PLAIN_NUMBER.fullmatch(joined := "".join(c for c in cells if c not in _GAPS)):
            is_whole = not joined.strip("-0123456789")
            if not (is_whole and (at in (0, last) or meaning(name) not in (None, "feature"))):
                types[str(at)] = pa.float64()
    gaps = {"null_values": _GAPS, "strings_can_be_null": False, "quoted_strings_can_be_null": True}
    try:
        found = texts.__wrapped__(column_types=types, decimal_point=decimal or ".", **gaps)
    except DataError:
        return []

    def column(at: int) -> Column:
        if str(at) not in types:
            return Column.of_text(head.names[at], found[at], decimal)
        return Column(head.names[at], found[at].to_numpy(), lambda: texts()[at], kind="cell")

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list((pool.map if len(found[0]) > _LONG else map)(column, range(last + 1)))


def _has_row(cells: Iterable[tuple[Column, str]]) -> bool:
    """Whether some row has these cells, none of which is a number."""
    rows, seen = None, []
    for column, cell in cells:
        is_open = np.isnan(column.numbers if rows is None else column.numbers[rows])
        rows = np.flatnonzero(is_open) if rows is None else rows[is_open]
        if not len(rows) or (cell and column.words is None):
            return False
        seen.append((column, cell))
    for column, cell in seen:
        texts = pc.utf8_trim_whitespace(column.values.take(rows)).fill_null("")
        rows = np.asarray(rows)[pc.equal(texts, cell)]
    return rows is not None and len(rows) > 0


def _has_sound_quotes(text: memoryview, delimiter: str) -> bool:
    """Whether quotes open only at the start of a cell, and close only at its end."""
    content = np.frombuffer(text, np.uint8)
    quotes = np.flatnonzero(content == ord('"'))
    beside = np.concatenate([quotes[::2] - 1, quotes[1::2] + 1])
    is_border = np.isin(np.arange(256), list(f'{delimiter}"\r\n'.encode()))
    return len(quotes) % 2 == 0 and bool(is_border[content.take(beside, mode="clip")].all())


def _rows(text: bytes, delimiter: str, first: int = 1, *, strict: bool) -> Iterator[grid.Row]:
    """The rows that are not blank, from the line numbered `first` on."""
    lines: Iterator[str] = islice(lines_of(text), first - 1, None)
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = first
    try:
        for cells in reader:
            if any(map(str.strip, cells)) and not cells[0].startswith("```"):
                yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        cause = "a quote is misplaced or never closed, or the file is truncated"
        raise DataError(f"line {line}: {cause} ({error})") from error


def _sample(rows: Iterator[grid.Row]) -> list[grid.Row]:
    sample, cells = [], 0
    for row in islice(rows, grid.SAMPLE_ROWS):
        sample.append(row)
        if (cells := cells + len(row[1])) > _SAMPLE_CELLS and len(sample) >= grid.LAST_ROWS:
            break
    return sample


def _find_end(text: bytes, delimiter: str, sample: list[grid.Row], report: Report) -> int:
    """Where the table ends, and any totals or notes start."""
    starts = [len(text)]

    def upwards() -> Iterator[list[str]]:
        while end := starts[-1]:
            end -= text.endswith(b"\n", 0, end)
            end -= text.endswith(b"\r", 0, end)
            start = text.rfind(b"\n", 0, end) + 1
            starts.append(start := max(start, text.rfind(b"\r", start, end) + 1))
            line = text[start:end].decode()[: csv.field_size_limit()]
            yield next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])

    count = grid.count_foot(upwards(), sample)
    end = starts[count]
    if text[end:].strip(f'{delimiter} \t\r\n"`'.encode()):
        if text.count(b'"', 0, end) % 2:  # Those lines are the end of a quoted cell.
            return len(text)
        line = 1 + (text.count(b"\n", 0, end) or text.count(b"\r", 0, end))
        report.note(f"skipped the totals or notes from line {line} on")
    return end


def _find_delimiter(text: bytes) -> str:
    """The delimiter that cuts the text into cells with the most numbers."""
    if declared := re.match(rb'"?sep=([ -~\t])"?[ \t]*[\r\n]', text):
        return declared[1].decode()
    lines, size = [], 0
    for line in lines_of(text):
        if '"' in line or (line.strip(" \t;|,\n") and not line.startswith("#")):
            lines.append(line)
        size += len(line)
        if len(lines) >= (_LEAST_LINES if size > _SAMPLE_CHARACTERS else grid.SAMPLE_ROWS):
            break
    present = [mark for mark in _DELIMITERS if any(mark in line for line in lines)]
    scores, last = {mark: _score(lines, mark) for mark in present}, lines[-grid.LAST_ROWS :]
    if not any(scores.values()):  # There is one column, perhaps with a delimiter after it.
        ends = {line.rstrip("\n")[-1:] for line in last}
        return ends.pop() if ends in ({";"}, {","}) else "\t"
    if (best := max(scores, key=scores.__getitem__)) != " ":
        return best
    return next((mark for mark in present if _parts_words(last[len(last) // 2 :], mark)), best)


def _score(lines: list[str], delimiter: str) -> float:
    with suppress(csv.Error):  # A cell that is too long shows that this is not the delimiter.
        rows = deque(csv.reader(lines, delimiter=delimiter, skipinitialspace=True), grid.LAST_ROWS)
        filled = [list(islice(filter(str.strip, row), grid.FIRST_CELLS)) for row in rows]
        shares = [_CUT_SCORE + grid.share_of_numbers(cells) for cells in filled if len(cells) > 1]
        if len(shares) > _LEAST_CUT * len(rows):
            return sum(shares) / len(rows)
    return 0.0


def _parts_words(lines: list[str], delimiter: str) -> bool:
    """Whether every row has the delimiter inside a word, so that spaces are a part of its cells."""
    inner = [[word.strip(delimiter) for word in line.split(" ")] for line in lines]
    return all(any(delimiter in word and not is_number(word) for word in row) for row in inner)
