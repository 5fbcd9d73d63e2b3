"""Open a text file in the encoding that it was saved in."""

from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from toolkeep.data.reading.faults import Unreadable
from toolkeep.tools.limits import MAX_LINE_CHARACTERS

_UNICODE = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
"""No code pages: their bytes do not say which one they are in, and a wrong guess would be learned."""


def open_text(path: Path) -> TextIO:
    """Lines end at LF, CRLF or CR, and nowhere else: U+2028 is part of a value."""
    import chardet

    data = path.read_bytes()
    found = chardet.detect(data, include_encodings=_UNICODE, no_match_encoding="utf-8", compat_names=False)
    try:
        data.decode(encoding := found["encoding"] or "utf-8")
    except UnicodeDecodeError as error:
        raise Unreadable(
            "the text is not Unicode, as in a Windows code page, or it is cut off; save the file as UTF-8 "
            '(in Excel, as "CSV UTF-8")',
            error.object.count(b"\n", 0, error.start) + 1,
        ) from error
    return path.open(encoding=encoding)


def lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            cause = f"the line is longer than {MAX_LINE_CHARACTERS:,} characters; put one row on each line"
            raise Unreadable(cause, number)
        # Files that were joined keep their byte-order marks, and DOS ends a file with Ctrl-Z.
        yield line.lstrip("\ufeff").rstrip("\x1a")
