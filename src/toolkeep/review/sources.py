"""Requests that await a label: plain lines, a table's column, a server's log, or any file of examples."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

from toolkeep import Example, InputError, Turn
from toolkeep.data.reading.chat import request_from_messages
from toolkeep.data.reading.collector import Collector, Row
from toolkeep.data.reading.faults import Fault, Unreadable
from toolkeep.data.reading.labels import is_held_out, is_test
from toolkeep.data.reading.readers.delimited import own_delimited_rows
from toolkeep.data.reading.readers.files import DATA_SUFFIXES, YAML_SUFFIXES, file_rows
from toolkeep.data.reading.readers.json_rows import json_rows
from toolkeep.data.reading.readers.rows import CALL_KEYS, REQUEST_KEYS, read_time
from toolkeep.data.reading.readers.table import HEADER_WITHIN
from toolkeep.data.reading.readers.text import lines, open_text
from toolkeep.data.reading.validation import validated

_NAMES = (*REQUEST_KEYS, "requests", "text", "utterance")
_HELD_OUT = (
    "held out for scoring, so not in the inbox; to label it all the same, take away its mark as a test"
)


def read_requests(path: Path) -> Iterator[Example | Fault]:
    """An example's calls are those that its file suggests, if any."""
    try:
        if is_test(path):
            raise Unreadable(_HELD_OUT)
        for line, row in _rows(path):
            try:
                yield from _requests(row, f"{path}:{line}")
            except InputError as error:
                yield Fault(f"{path}:{line}", str(error))
    except (InputError, OSError) as error:
        where = f"{path}:{error.line}" if isinstance(error, Unreadable) and error.line else str(path)
        yield Fault(where, str(error), skippable=False)


def _rows(path: Path) -> Iterator[tuple[int | str, Any]]:
    suffix = path.suffix.lower()
    if not path.is_file():
        raise Unreadable("this is no ordinary file; save the requests to one, and name that")
    if suffix in (".csv", ".tsv"):
        with open_text(path) as file:
            yield from own_delimited_rows(file, str(path), *_header(file))
    elif suffix in (*DATA_SUFFIXES, *YAML_SUFFIXES, ".parquet"):
        # A server's log is empty until its first request.
        yield from file_rows(path, mapped=True) if path.stat().st_size else ()
    else:
        with open_text(path) as file:
            is_json = file.read(4096).lstrip().startswith('{"')
            file.seek(0)
            plain = ((number, text.strip()) for number, text in enumerate(lines(file), 1) if text.strip())
            yield from json_rows(file) if is_json else plain


def _header(file: TextIO) -> tuple[int, str]:
    """How many lines stand above the header, and its separator. A single column has none."""
    for above, line in enumerate(islice(lines(file), HEADER_WITHIN)):
        for separator in ",;\t|" if any(mark in line for mark in ",;\t|") else "\x1f":
            if any(cell.strip().strip('"').lower() in _NAMES for cell in line.split(separator)):
                return above, separator
    raise Unreadable('no column is named "request"; add that header, or save one request a line as .txt')


def _requests(row: Any, origin: str) -> Iterator[Example | Fault]:
    if isinstance(row, InputError):
        raise row
    if isinstance(row, str):
        row = {"request": row}
    if isinstance(row, dict):
        row = {str(key).strip().lower(): value for key, value in row.items()} | row
        if is_held_out(row):
            raise InputError(_HELD_OUT)
        if example := _unlabelled(row):
            yield _in_context(replace(example, origin=origin), row)
            return
    collector = Collector(None, 'put the request under "request"')
    collector.row(row, origin, test=False)
    for item in collector.found:
        if isinstance(item, Row):
            yield from (_in_context(example, row) for example in item.examples)
        else:
            yield item


def _unlabelled(row: dict[str, Any]) -> Example | None:
    match row.get("messages"):
        case [*_, {"role": str(role)}] as messages if role.strip().lower() == "user":
            return request_from_messages(messages)
    request = next((row[name] for name in _NAMES if name in row), None)
    return Example(request) if isinstance(request, str) and not any(map(row.get, CALL_KEYS)) else None


def _in_context(example: Example, row: dict[str, Any]) -> Example:
    if not example.history and isinstance(system := row.get("system"), str) and system:
        example = replace(example, history=(Turn("system", system),))
    if now := row.get("now"):
        example = replace(example, now=read_time(str(now)))
    # The calls are checked only if the person takes them.
    validated(replace(example, calls=()) if example.calls else example, None)
    return example
