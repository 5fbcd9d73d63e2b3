"""Open a text file in the encoding that it was saved in."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from toolkeep.data.reading.faults import Unreadable, printable
from toolkeep.tools.limits import MAX_LINE_CHARACTERS

log = logging.getLogger(__name__)

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252", "cp1251")
_ALIKE = ("cp1250", "cp1253", "cp1254")
"""A short Western file passes for one of these now and then, so they are recognised only to be refused."""


def open_text(path: Path) -> TextIO:
    """Lines end at LF, CRLF or CR, and nowhere else: U+2028 is part of a value."""
    import chardet

    data = path.read_bytes()
    found = chardet.detect(
        data, max_bytes=len(data) + 1, include_encodings=_ENCODINGS + _ALIKE, compat_names=False
    )
    encoding = found["encoding"] if found["encoding"] in _ENCODINGS else "utf-8"
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise Unreadable(
            'the text is cut off, or its code page is in doubt; save it as UTF-8 (in Excel, as "CSV UTF-8")',
            error.object.count(b"\n", 0, error.start) + 1,
        ) from error
    # No file says which code page it is in, and one that is partly UTF-8 is in none.
    if encoding.startswith("cp") and (
        odd := re.search("[\udc80-\udcff]", data.decode(errors="surrogateescape"))
    ):
        at, line = odd.start(), odd.string.count("\n", 0, odd.start()) + 1
        if not data.decode(errors="ignore").isascii():
            raise Unreadable("this line is not UTF-8, but others are; retype it, and save it as UTF-8", line)
        log.warning(
            '%s:%d: not UTF-8, so read as Windows-%s. If "%s" is wrong, save the file as UTF-8',
            *(path, line, encoding[2:], printable(text[max(at - 15, 0) : at + 15])),
        )
    return path.open(encoding=encoding)


def lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            cause = f"the line is longer than {MAX_LINE_CHARACTERS:,} characters; put one row on each line"
            raise Unreadable(cause, number)
        # Files that were joined keep their byte-order marks, and DOS ends a file with Ctrl-Z.
        yield line.lstrip("\ufeff").rstrip("\x1a")
