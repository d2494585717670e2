"""Workbooks of Excel and OpenDocument. Their cells keep their types, and only text is parsed."""

import io
import re
import zipfile
from collections.abc import Iterator
from itertools import pairwise
from typing import Any
from xml.etree import ElementTree

from nsopt.data._cells import cell_text, fold
from nsopt.data._errors import DataError, EmptyError, Report, listing, quote
from nsopt.data._read import Key, Options
from nsopt.data._source import check_unpacked, refusing, require
from nsopt.data._table import Column, Table, position_of
from nsopt.data.formats import _grid as grid

_XLS = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_PARTS = (
    b"xl/workbook.",
    b"xl/worksheets/",
    b"mimetypeapplication/vnd.oasis",
    b"META-INF/manifest",
)
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c [^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>""")
_UNCOMPUTED = re.compile(rb'<c r="(\w+)"(?: s="\d+")?><f>[^<]*</f>(?:<v ?/>|<v></v>)?</c>')
_ODF, _UNITS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}", ("rows", "columns")
_MOST_CELLS = 1 << 25  # The library holds every cell of a sheet's rectangle, filled or not.
_DOMINANT = 5  # A sheet with so many times the cells of any other is the data, and they are notes.
_PROSE = re.compile(r"read ?me|notes?|legend|key|code ?book|(data )?dictionary|info|about|cover")

# A sheet's merged ranges, and the cells with errors that the library takes for empty.
_Extras = tuple[list[Any], dict[tuple[int, int], str]]


def is_workbook(content: bytes) -> bool:
    is_zip = content.startswith(b"PK\x03\x04")
    return content.startswith(_XLS) or (is_zip and any(part in content for part in _PARTS))


def read_workbook(content: bytes, options: Options, report: Report) -> Table:
    """The table on one sheet. A formula gives the value that was last computed for it."""
    with refusing("the workbook is truncated, damaged or locked"):
        rows = _read_sheet(content, options, report)
    filled = [(number, cells) for number, cells in enumerate(rows, 1) if not grid.is_blank(cells)]
    sample = [(at, list(map(cell_text, cells))) for at, cells in filled[: grid.SAMPLE_ROWS]]
    last = len(rows) - grid.count_foot((list(map(cell_text, row)) for row in rows[::-1]), sample)
    if filled and filled[-1][0] > last:
        report.note(f"skipped the totals or notes from row {last + 1} on")
    head = grid.find_head([row for row in sample if row[0] <= last], options.header, "row", report)
    kept = [row for row in filled if head.rows[0][0] <= row[0] <= last]
    numbers, cells = zip(*grid.body(kept, head, "row", report), strict=True)
    typed = head._replace(rows=kept[: grid.SAMPLE_ROWS])
    decimal = grid.find_decimal(typed, options, "row", report, doubts_lists=True)
    columns = zip(head.names, zip(*cells, strict=True), strict=True)
    return Table(
        format="Excel",
        columns=[Column.of_values(name, values, decimal) for name, values in columns],
        named=head.header is not None,
        where=lambda row: f"row {numbers[row]}",
        caveat=head.caveat,
    )


def _read_sheet(content: bytes, options: Options, report: Report) -> list[list[Any]]:
    """The rows of the chosen sheet. A cell that is merged over rows counts in each of them."""
    calamine = require("python_calamine", "Excel")
    of_odf = None if content.startswith(_XLS) else _inspect(content, report)
    with calamine.CalamineWorkbook.from_filelike(io.BytesIO(content)) as book:
        listed = [s for s in book.sheets_metadata if s.typ == calamine.SheetTypeEnum.WorkSheet]
        names = [s.name for s in listed if s.visible == calamine.SheetVisibleEnum.Visible]
        if options.sheet is not None:
            names = [_named([each.name for each in listed], options.sheet)]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=not of_odf) for name in names]
        sheet = _largest(sheets, options)
        rows = sheet.to_python(skip_empty_area=False, preserve_errors=True, empty_as_none=True)
        merged, errors = of_odf[sheet.name] if of_odf else (sheet.merged_cell_ranges, {})
    if len(listed) > 1:
        report.note(f"read the sheet {quote(sheet.name)}; `sheet=` chooses another")
    for (top, left), error in errors.items():
        rows[top][left] = error
    for (top, left), (bottom, right) in merged:
        if right <= left < len(rows[0]):
            for above, row in pairwise(rows[top : bottom + 1]):
                row[left] = above[left] if row[left] is None else row[left]
    error, margin = calamine.CellError, sheet.start[1]
    return [[cell.value if type(cell) is error else cell for cell in row[margin:]] for row in rows]


def _inspect(content: bytes, report: Report) -> dict[str, _Extras] | None:
    """Refuse a workbook that is too large. Of OpenDocument, return each sheet's extras."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(sum(member.file_size for member in archive.infolist()), len(content))
        if "content.xml" in archive.namelist():
            tables = ElementTree.fromstring(archive.read("content.xml")).iter(_ODF + "table")
            return {table.get(_ODF + "name", ""): _odf_extras(table) for table in tables}
        for name in archive.namelist():
            if "worksheets/" in name and name.endswith(".xml"):
                cells = _FILLED_CELL.findall(xml := archive.read(name)) or [(b"A", 0)]
                if b"<f>" in xml and (formula := _UNCOMPUTED.search(xml)):
                    report.warn(
                        f"formulas that were never computed, as in {formula[1].decode()}, count "
                        "as empty; open the workbook in a spreadsheet, and save it"
                    )
                last = max({letters for letters, _ in cells}, key=lambda text: (len(text), text))
                width = sum((letter - ord("@")) * 26**at for at, letter in enumerate(last[::-1]))
                _check_extent(max(int(row) for _, row in cells), width)
    return None


def _odf_extras(table: ElementTree.Element) -> _Extras:
    def placed(elements: Any, unit: str) -> Iterator[tuple[range, Any]]:
        end = 0
        for element in elements:
            start, end = end, end + int(element.get(f"{_ODF}number-{unit}-repeated", 1))
            yield range(start, end), element

    merged, errors, width = [], dict[tuple[int, int], str](), 0
    for rows, row in placed(table.iter(_ODF + "table-row"), "rows"):
        for columns, cell in placed(row, "columns"):
            if not len(cell) and not any(name.endswith("value-type") for name in cell.attrib):
                continue
            _check_extent(rows.stop, width := max(width, columns.stop))
            down, across = (int(cell.get(f"{_ODF}number-{u}-spanned", 1)) - 1 for u in _UNITS)
            if down:
                merged.append(((rows[0], columns[0]), (rows[0] + down, columns[0] + across)))
            if any(name.endswith("value-type") and kind == "error" for name, kind in cell.items()):
                errors |= {(top, left): "#VALUE!" for top in rows for left in columns}
    return merged, errors


def _check_extent(height: int, width: int) -> None:
    if height * width > _MOST_CELLS:
        raise DataError(
            f"a sheet reaches column {width} and row {height}, which is beyond the limit of "
            f"{_MOST_CELLS} cells; delete stray cells, or save it as CSV"
        )


def _named(names: list[str], sheet: Key) -> str:
    if (position := position_of(sheet, len(names), names)) is None:
        raise DataError(f"`sheet={sheet!r}` is no sheet; choose from {listing(names)}")
    return names[position]


def _largest(sheets: list[Any], options: Options) -> Any:
    """The sheet of the data, or of the labels, which one workbook may hold side by side."""
    sheets = [sheet for sheet in sheets if min(sheet.height, sheet.width) > 1] or sheets
    sheets = [sheet for sheet in sheets if not _PROSE.fullmatch(fold(sheet.name))] or sheets
    fitting = [s for s in sheets if (fold(s.name) in ("label", "labels")) == options.only_labels]
    if not (most := max((s.height * s.width for s in fitting or sheets), default=0)):
        raise EmptyError("the workbook is empty")
    if len(rivals := [s for s in fitting or sheets if _DOMINANT * s.height * s.width > most]) > 1:
        names = listing(sheet.name for sheet in rivals)
        raise DataError(f"each of the sheets {names} could hold the data; name it with `sheet=`")
    return rivals[0]
