"""Open a text file in the encoding that it was saved in."""

import codecs
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from toolkeep.data.faults import Unreadable
from toolkeep.tools.limits import MAX_LINE_CHARACTERS

log = logging.getLogger(__name__)

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_CHUNK = 1 << 20
_UTF8_CHARACTER = re.compile("[\x80-\ud7ff\ue000-\U0010ffff]")
_ANY = re.compile("[\x80-\U0010ffff]")


def _first_bad_line(path: Path, encoding: str) -> int | None:
    decoder, line = codecs.getincrementaldecoder(encoding)(), 1
    with path.open("rb") as file:
        try:
            while chunk := file.read(_CHUNK):
                line += decoder.decode(chunk).count("\n")
            decoder.decode(b"", final=True)
        except UnicodeDecodeError as error:
            return line + error.object.count(b"\n", 0, error.start)
    return None


def _has_utf8(path: Path) -> bool:
    with path.open(encoding="utf-8", errors="surrogateescape") as file:
        return any(_UTF8_CHARACTER.search(chunk) for chunk in iter(lambda: file.read(_CHUNK), ""))


def _encoding(path: Path) -> str:
    with path.open("rb") as file:
        head = file.read(4096)
    encoding = next((name for mark, name in _MARKS if head.startswith(mark)), "utf-8")
    if encoding == "utf-8" and b"\0" in head[:4]:
        encoding = "utf-16-le" if head[0] else "utf-16-be"
    if (line := _first_bad_line(path, encoding)) is None:
        return encoding
    if encoding != "utf-8" or _has_utf8(path):
        name = encoding.removesuffix("-sig").upper()
        raise Unreadable(f"the file is {name} but this line is not; retype it, and save it as UTF-8", line)
    if _first_bad_line(path, "cp1252") is not None:
        raise Unreadable("the text is neither UTF-8, UTF-16 nor Windows-1252; save it as UTF-8", line)
    # No file says which code page it is in, so show the guess.
    text = path.read_text("cp1252")
    at = found.start() if (found := _ANY.search(text)) else 0
    log.warning(
        "%s:%d: not UTF-8, so read as Windows-1252. If %r is wrong, save the file as UTF-8",
        *(path, line, text[max(at - 15, 0) : at + 15]),
    )
    return "cp1252"


def open_text(path: Path) -> TextIO:
    """Lines end at LF, CRLF or CR, and nowhere else: U+2028 is part of a value."""
    return path.open(encoding=_encoding(path))


def lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            cause = f"the line is longer than {MAX_LINE_CHARACTERS:,} characters; put one row on each line"
            raise Unreadable(cause, number)
        # Files that were joined keep their byte-order marks, and DOS ends a file with Ctrl-Z.
        yield line.lstrip("\ufeff").rstrip("\x1a")
