"""Workbooks. A sheet is read as delimited text is, so titles, empty rows and totals are skipped."""

import csv
import io
import re
import zipfile
from dataclasses import replace
from typing import Any

from nsopt.data._cells import cell_text, fold
from nsopt.data._errors import DataError, listing, quote
from nsopt.data._options import Column, Options, Report
from nsopt.data._source import check_unpacked, refusing, require
from nsopt.data._table import Table, position_of
from nsopt.data.formats._delimited import read_delimited

_XLS = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_PARTS = (b"xl/workbook.", b"xl/worksheets/", b"application/vnd.oasis.opendocument.spreadsheet")
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c [^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")
_MOST_CELLS = 1 << 25  # the library holds every cell of a sheet's rectangle, filled or not
_DOMINANT = 5  # a sheet with so many times the cells of any other is the data, and they are notes
_PROSE = re.compile(r"read ?me|notes?|legend|key|code ?book|(data )?dictionary|info|about|cover")


def is_workbook(content: bytes, options: Options) -> bool:
    is_zip = content.startswith(b"PK\x03\x04")
    return content.startswith(_XLS) or (is_zip and any(part in content for part in _PARTS))


def read_workbook(content: bytes, options: Options, report: Report) -> Table:
    """The table on one sheet. A formula gives the value that was last computed for it."""
    calamine = require("python_calamine", "Excel")
    with refusing("the workbook is truncated, damaged or locked"):
        if not content.startswith(_XLS):
            _check_size(content)
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
            listed = [
                each
                for each in book.sheets_metadata
                if each.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            shown = [
                each.name for each in listed if each.visible == calamine.SheetVisibleEnum.Visible
            ]
            names = (
                shown
                if options.sheet is None
                else [_named([each.name for each in listed], options.sheet)]
            )
            merges = _PARTS[-1] not in content[:200]  # the library has none for OpenDocument
            sheets = [book.get_sheet_by_name(name, load_merged_cells=merges) for name in names]
            sheet = _largest(sheets, options)
            lines = _as_lines(sheet, sheet.merged_cell_ranges if merges else [])
    if len(listed) > 1:
        report.note(f"read the sheet {quote(sheet.name)}; `sheet=` chooses another")
    table = read_delimited(lines, replace(options, delimiter="\t"), report)
    table.where = "row {}".format
    return table


def _check_size(content: bytes) -> None:
    """Refuse a workbook that unpacks to too much, or that has a cell far from the others."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), len(content))
        for name in archive.namelist():
            if "worksheets/" not in name or not name.endswith(".xml"):
                continue
            height, letters = 0, {b"A"}
            for cell in _FILLED_CELL.finditer(archive.read(name)):
                letters.add(cell[1])
                height = max(height, int(cell[2]))
            last = max(letters, key=lambda column: (len(column), column))
            width = sum((letter - ord("@")) * 26**at for at, letter in enumerate(last[::-1]))
            if height * width > _MOST_CELLS:
                raise DataError(
                    f"a sheet reaches column {last.decode()} and row {height}, which is beyond "
                    f"the limit of {_MOST_CELLS} cells; delete stray cells, or save it as CSV"
                )


def _named(names: list[str], sheet: Column) -> str:
    found = [name for name in names if isinstance(sheet, str) and fold(name) == fold(sheet)]
    if found:
        return found[0]
    if (position := position_of(sheet, len(names))) is None:
        raise DataError(f"`sheet={sheet!r}` is no sheet; choose from {listing(names)}")
    return names[position]


def _largest(sheets: list[Any], options: Options) -> Any:
    """The sheet of the data, or of the labels, which one workbook may hold side by side."""
    sheets = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets
    sheets = [sheet for sheet in sheets if not _PROSE.fullmatch(fold(sheet.name))] or sheets
    sheets = [
        each for each in sheets if (fold(each.name) in ("label", "labels")) == options.only_labels
    ] or sheets
    sizes = [sheet.height * sheet.width for sheet in sheets]
    if not any(sizes):
        raise DataError("the workbook is empty")
    rivals = [
        sheet for sheet, size in zip(sheets, sizes, strict=True) if _DOMINANT * size > max(sizes)
    ]
    if len(rivals) > 1:
        names = listing(sheet.name for sheet in rivals)
        raise DataError(f"each of the sheets {names} could hold the data; name it with `sheet=`")
    return rivals[0]


def _as_lines(sheet: Any, merged: list[Any]) -> list[str]:
    """A line of tab-separated text for each row. A cell merged over rows counts in each of them."""
    rows = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in merged:
        if left == right and left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    text, margin = io.StringIO(), sheet.start[1]
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(
        [" ".join(cell_text(cell).splitlines()) for cell in row[margin:]] for row in rows
    )
    return text.getvalue().split("\n")
