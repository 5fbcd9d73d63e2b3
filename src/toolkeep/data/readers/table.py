"""A table with the columns `request` and `call`, whichever program saved it."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from toolkeep.data.faults import Unreadable, count
from toolkeep.errors import InputError

log = logging.getLogger(__name__)

Cell = str | InputError
HEADER_WITHIN = 50
NO_HEADER = (
    'not JSON, and no table with the columns "request" and "call"; '
    "add that header, or see docs/inputs.md for the forms that are read"
)
_NAMES = {"request": "request", "requests": "request", "call": "call", "calls": "call"}
_ENDS_WITH_CALL = re.compile(r"[,;\t|]\W*[\w.\-]+\(.*\)\W*$")


def _names(cells: Sequence[Cell]) -> list[str]:
    names = (re.sub(r"^\W+|\W+$", "", str(cell)[:200]).lower() for cell in cells)
    return [_NAMES.get(name, name) for name in names]


def is_header(cells: Sequence[Cell]) -> bool:
    return {"request", "call"} <= set(_names(cells))


def _row(cells: Sequence[Cell], header: list[str]) -> dict[str, str] | InputError:
    if any(str(cell).strip() for cell in cells[len(header) :]):
        return InputError("the row has more cells than the header; put quotes around a cell with a separator")
    row = {"request": "", "call": ""}
    for name, cell in zip(header, cells, strict=False):
        if name in row:
            if isinstance(cell, InputError):
                return cell
            row[name] = cell.strip()
    if len(cells) < len(header) and not row["call"] and _ENDS_WITH_CALL.search(row["request"][-500:]):
        return InputError("the request and the call are in one cell; part them as in the header")
    return row


def above_header(line: int, text: str) -> Iterator[tuple[int, InputError]]:
    """A title is passed over, but not a row that sorting has moved above the header."""
    if _ENDS_WITH_CALL.search(text[-500:]) and "=" in text:
        yield line, InputError("this row stands above the header; move the header to the top")


def table_rows(rows: Iterable[tuple[int, Sequence[Cell]]], name: str) -> Iterator[tuple[int, Any]]:
    """The rows below the header. Titles above it, blank rows and repeats of the header are no examples."""
    header: list[str] = []
    short: list[int] = []
    for line, cells in rows:
        if not any(str(cell).strip().strip("`") for cell in cells):  # Pasted text may end with a code fence.
            continue
        if is_header(cells):
            header = _names(cells)
            while not header[-1]:
                header.pop()
            if header.count("request") > 1 or header.count("call") > 1:
                raise Unreadable('the header has two "request" or "call" columns; keep one of each', line)
            if others := [column for column in header if column and column not in _NAMES]:
                log.warning("%s:%d: only request and call are read, not %s", name, line, others)
        elif header:
            row = _row(cells, header)
            if len(cells) <= header.index("call") and isinstance(row, dict):
                short.append(line)
            yield line, row
        else:
            yield from above_header(line, ",".join(map(str, cells)))
    if short:
        rest = count(len(short), "row")
        log.warning("%s:%d: no cell for the call (%s so); read as needing no call", name, short[0], rest)
