"""The rows of JSON Lines, of a JSON array, or of indented objects, each with its line."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any, TextIO

from toolkeep.data.reading.faults import Unreadable
from toolkeep.data.reading.readers.text import lines
from toolkeep.errors import InputError
from toolkeep.tools.json_text import loads, read_value
from toolkeep.tools.limits import MAX_LINE_CHARACTERS

_SPACE = re.compile(r"[\s\ufeff\x1a]*")


def _line(text: str) -> Any:
    try:
        return loads(text.rstrip())
    except InputError as error:
        cause = error.__cause__
        ended = isinstance(cause, json.JSONDecodeError) and cause.pos >= len(cause.doc)
        cut = ended or "Unterminated" in str(error)
        return InputError(f"{error}; {'the line is cut off, so complete' if cut else 'correct'} or remove it")


class _Document:
    """Values one after another. An array is read an item at a time, to know each one's line."""

    def __init__(self, text: str) -> None:
        self.text, self.at, self.line = text, 0, 1

    def _move(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def _peek(self) -> str:
        if space := _SPACE.match(self.text, self.at):
            self._move(space.end())
        return self.text[self.at : self.at + 1]

    def _take(self, mark: str) -> bool:
        found = self._peek() == mark
        self.at += found
        return found

    def _row(self) -> tuple[int, Any]:
        self._peek()
        line = self.line
        try:
            value, end = read_value(self.text, self.at)
        except InputError as error:
            if isinstance(cause := error.__cause__, json.JSONDecodeError):
                message = f"not valid JSON: {cause.msg} (column {cause.colno}); correct it"
                raise Unreadable(message, cause.lineno) from error
            raise Unreadable(str(error), line) from error
        if end - self.at > MAX_LINE_CHARACTERS:
            raise Unreadable(f"one row is longer than {MAX_LINE_CHARACTERS:,} characters; split it", line)
        self._move(end)
        return line, value

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        while self._peek():
            if not self._take("["):
                yield self._row()
                continue
            while not self._take("]"):
                yield self._row()
                if not self._take(",") and self._peek() != "]":
                    raise Unreadable("not valid JSON: expected , or ]; is the file cut off?", self.line)


def _is_json_lines(file: TextIO) -> bool:
    """Whether one of the first lines is a whole object at the margin. The others may be faulty."""
    starts = (line.lstrip("\ufeff") for line in iter(lambda: file.readline(MAX_LINE_CHARACTERS), ""))
    first = list(islice(filter(str.strip, starts), 3))
    if not first or first[0].lstrip().startswith("[") or first[0].rstrip().endswith(("[", "{")):
        return False
    first[0] = first[0].lstrip()
    return len(first) == 1 or any(line.startswith("{") and isinstance(_line(line), dict) for line in first)


def json_rows(file: TextIO) -> Iterator[tuple[int, Any]]:
    """A line of JSON Lines that is not JSON comes as an `InputError`, so that the rest is still read."""
    by_line = _is_json_lines(file)
    file.seek(0)
    if by_line:
        yield from ((n, _line(line)) for n, line in enumerate(lines(file), 1) if line.strip())
    else:
        yield from _Document(file.read())
