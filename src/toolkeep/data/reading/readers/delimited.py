"""CSV and TSV. The separator is the one that parts the header."""

import csv
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

from toolkeep.data.reading.faults import Unreadable
from toolkeep.data.reading.readers.table import (
    HEADER_WITHIN,
    above_header,
    is_header,
    own_header,
    own_rows,
    table_rows,
)
from toolkeep.data.reading.readers.text import lines
from toolkeep.tools.limits import MAX_LINE_CHARACTERS

_SEPARATORS = ",;\t|"


def find_header(file: TextIO) -> tuple[int, str] | None:
    """How many lines stand above the header, and its separator."""
    for above, line in enumerate(islice(lines(file), HEADER_WITHIN)):
        for separator in _SEPARATORS:
            if is_header(line[:10_000].split(separator)):
                return above, separator
    return None


def find_own_header(file: TextIO) -> tuple[int, str] | None:
    file.seek(0)
    first = [line[:10_000] for line in islice(lines(file), HEADER_WITHIN)]
    found = [
        (header, separator)
        for separator in _SEPARATORS
        if (
            header := own_header(
                [cell.strip().strip('"') for cell in line.split(separator)] for line in first
            )
        )
    ]
    if not found:
        return None
    (above, _), separator = max(found, key=lambda one: (one[0][1], -one[0][0]))
    return above, separator


def own_delimited_rows(file: TextIO, name: str, above: int, separator: str) -> Iterator[tuple[int, Any]]:
    file.seek(0)
    return own_rows(_cells(file, above, separator), name)


def _cells(file: TextIO, above: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))
    text = islice(lines(file), above, None)
    reader = csv.reader(text, delimiter=separator, strict=True, skipinitialspace=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        cause = f'the quotes do not pair up ({error}); write a quote inside a quoted cell as ""'
        raise Unreadable(cause, line) from error


def delimited_rows(file: TextIO, name: str, above: int, separator: str) -> Iterator[tuple[int, Any]]:
    file.seek(0)
    for line, text in enumerate(islice(lines(file), above), 1):
        yield from above_header(line, text)
    file.seek(0)
    yield from table_rows(_cells(file, above, separator), name)
