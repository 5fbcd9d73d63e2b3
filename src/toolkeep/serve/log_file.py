"""A private file of JSON Lines that several servers may append to."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from toolkeep.data.atomic import locked
from toolkeep.errors import InputError


class LogFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            open(path, "ab", opener=_private).close()
        except OSError as error:
            raise InputError(f"{path}: cannot write the log ({error.strerror}); choose another") from error

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Opened for each row, so that the file can be moved away while the server runs."""
        with locked(self.path), open(self.path, "a+b", buffering=0, opener=_private) as file:
            yield file


def write_row(file: BinaryIO, row: dict[str, Any]) -> None:
    line, end = json.dumps(row).encode() + b"\n", file.seek(0, os.SEEK_END)
    if file.write(line) != len(line):
        file.truncate(end)  # Half a line would make the whole file unreadable.
        raise OSError("the disk is full")


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
