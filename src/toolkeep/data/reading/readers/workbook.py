"""Excel workbooks: every sheet that has the header."""

import logging
import re
import warnings
import zipfile
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from toolkeep.data.reading.faults import Unreadable, printable
from toolkeep.data.reading.readers.table import (
    HEADER_WITHIN,
    Cell,
    is_header,
    own_header,
    own_rows,
    table_rows,
)
from toolkeep.errors import InputError, require
from toolkeep.tools.limits import MAX_WORKBOOK_BYTES

log = logging.getLogger(__name__)

_ESCAPED_RETURN = re.compile("_x000D_\n?|\r\n?")


def _load(path: Path, *, results: bool) -> Any:
    openpyxl = require("openpyxl", "xlsx")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_WORKBOOK_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_WORKBOOK_BYTES:,} bytes")
        # Opened here, because openpyxl would judge the file by its name.
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
            return openpyxl.load_workbook(file, data_only=results)
    except Exception as error:  # What a damaged archive raises is not documented.
        raise Unreadable(f"not a readable Excel workbook ({error}); save it as .xlsx or CSV") from error


def _text(cell: Any) -> Cell:
    if cell.data_type == "e":
        return InputError(f"cell {cell.coordinate} holds the error {cell.value}; correct it")
    if isinstance(cell.value, bool):
        return str(cell.value).upper()
    if cell.value is None or type(cell.value) in (str, int):
        return _ESCAPED_RETURN.sub("\n", "" if cell.value is None else str(cell.value))
    return InputError(f"cell {cell.coordinate} is not text, so what was typed is lost; format it as text")


def workbook_rows(path: Path, *, mapped: bool) -> Iterator[tuple[str, Any]]:
    """Each row's place is its number, after the sheet's name where there are several."""
    book = _load(path, results=False)
    results = cache(lambda: _load(path, results=True))

    def read(sheet: Any, cell: Any) -> Cell:
        if cell.data_type != "f":
            return _text(cell)
        saved = results()[sheet.title][cell.coordinate]
        if saved.value is None and saved.data_type == "n":
            return InputError(f"cell {cell.coordinate} is a formula with no saved result; paste its value")
        return _text(saved)

    def cells(sheet: Any) -> Iterator[tuple[int, list[Cell]]]:
        # Only the first cell of a merged range holds the value, which is meant for each of its rows.
        spans = sheet.merged_cells.ranges
        tops = {(row, s.min_col): s.min_row for s in spans for row in range(s.min_row, s.max_row + 1)}
        for number, row in enumerate(sheet.iter_rows(), 1):
            own = (sheet.cell(tops.get((number, c.column), number), c.column) for c in row)
            yield number, [read(sheet, cell) for cell in own]

    def top(sheet: Any) -> list[list[Cell]]:
        return [row for _, row in islice(cells(sheet), HEADER_WITHIN)]

    tables = {s: table_rows(cells(s), str(path)) for s in book.worksheets if any(map(is_header, top(s)))}
    if mapped or not tables:
        headers = {sheet: found[0] for sheet in book.worksheets if (found := own_header(top(sheet)))}
        tables |= {
            sheet: own_rows(islice(cells(sheet), above, None), str(path)) for sheet, above in headers.items()
        }
    if not tables:
        raise Unreadable('no sheet has the columns "request" and "call"; add that header')
    for sheet in book.worksheets:
        if sheet in tables and sheet.sheet_state == "visible":
            prefix = f"{sheet.title}:" if len(book.worksheets) > 1 else ""
            yield from ((f"{prefix}{n}", row) for n, row in tables[sheet])
        elif any(any(row) for row in sheet.iter_rows(values_only=True)):
            why = "is hidden" if sheet in tables else "has no request and call columns"
            log.warning('%s: the sheet "%s" %s, and was not read', path, printable(sheet.title), why)
