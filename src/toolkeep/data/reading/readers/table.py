"""A table, whichever program saved it. Its columns are `request` and `call`, or the user's own."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import Any

from toolkeep.data.reading.faults import Unreadable, count, printable
from toolkeep.data.reading.labels import LABEL_KEYS
from toolkeep.errors import InputError

log = logging.getLogger(__name__)

Cell = str | InputError
HEADER_WITHIN = 50
NO_HEADER = (
    'not JSON, and no table with the columns "request" and "call"; '
    "add that header, or see docs/inputs.md for the forms that are read"
)
_NAMES = {"request": "request", "requests": "request", "call": "call", "calls": "call"}
_READ = {"request", "call", "system", *LABEL_KEYS}
_COLUMN = re.compile(r"(?!\d)[\w#][\w .:?#\-/]{0,59}( \([\w ]*\))?")
_ENDS_WITH_CALL = re.compile(r"[,;\t|]\W*[\w.\-]+\(.*\)\W*$")


def _names(cells: Sequence[Cell]) -> list[str]:
    names = (re.sub(r"^\W+|\W+$", "", str(cell)[:200]).lower() for cell in cells)
    return [_NAMES.get(name, name) for name in names]


def is_header(cells: Sequence[Cell]) -> bool:
    return {"request", "call"} <= set(_names(cells))


def own_header(rows: Iterable[Sequence[Cell]]) -> tuple[int, int] | None:
    """Which row could name columns of the user's own, and how many: the first of the widest, below any title."""
    widths = {}
    for at, cells in enumerate(rows):
        names = [name for cell in cells if (name := str(cell).strip())]
        if len(set(names)) == len(names) > 1 and all(map(_COLUMN.fullmatch, names)):
            widths[at] = len(cells)
    return max(widths.items(), key=lambda found: found[1], default=None)


def _is_blank(cells: Sequence[Cell]) -> bool:
    return not any(str(cell).strip().strip("`") for cell in cells)  # Pasted text may end with a code fence.


def _columns(cells: Sequence[Cell], header: list[str]) -> dict[str, Any] | InputError:
    if any(str(cell).strip() for cell in cells[len(header) :]):
        return InputError("the row has more cells than the header; put quotes around a cell with a separator")
    given = (cell.strip() if isinstance(cell, str) else cell for cell in cells)
    return {name: cell for name, cell in zip_longest(header, given, fillvalue="") if name}


def _warn_of_short(name: str, lines: list[int], lack: str) -> None:
    if lines:
        log.warning("%s:%d: %s, counting this one, %s", name, lines[0], count(len(lines), "row"), lack)


def own_rows(rows: Iterator[tuple[int, Sequence[Cell]]], name: str) -> Iterator[tuple[int, Any]]:
    """Each row below the first, by the names in the first. Our own columns are known in any spelling."""
    first = next(rows)[1]
    header, short = [str(cell).strip() for cell in first], []
    if twice := [column for column, times in Counter(filter(None, header)).items() if times > 1]:
        raise Unreadable(f'the header has two columns "{twice[0]}"; rename one')
    known = {plain: own for plain, own in zip(_names(first), header, strict=True) if plain in _READ}
    for line, cells in rows:
        if not _is_blank(cells) and [str(cell).strip() for cell in cells] != header:
            if isinstance(row := _columns(cells, header), dict):
                row |= {plain: row[own] for plain, own in known.items()}
                short += [line] * any(header[len(cells) :])
            yield line, row
    _warn_of_short(name, short, "had fewer cells than the header; the missing ones were read as empty")


def _row(cells: Sequence[Cell], header: list[str]) -> dict[str, Any] | InputError:
    if isinstance(columns := _columns(cells, header), InputError):
        return columns
    row = {name: cell for name, cell in columns.items() if name in _READ}
    for cell in (row["request"], row["call"], row.get("system")):
        if isinstance(cell, InputError):
            return cell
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
        if _is_blank(cells):
            continue
        if is_header(cells):
            header = _names(cells)
            while not header[-1]:
                header.pop()
            if header.count("request") > 1 or header.count("call") > 1:
                raise Unreadable('the header has two "request" or "call" columns; keep one of each', line)
            if others := [column for column in header if column and column not in _READ]:
                log.warning("%s:%d: these columns are not read: %s", name, line, printable(", ".join(others)))
        elif header:
            row = _row(cells, header)
            if len(cells) <= header.index("call") and isinstance(row, dict):
                short.append(line)
            yield line, row
        else:
            yield from above_header(line, ",".join(map(str, cells)))
    _warn_of_short(name, short, "had no cell for the call, which was read as no call")
