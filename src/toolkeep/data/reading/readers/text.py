"""Open a text file in the encoding that it was saved in."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from toolkeep.data.reading.faults import Unreadable, printable
from toolkeep.tools.limits import MAX_LINE_CHARACTERS

log = logging.getLogger(__name__)

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "cp1251", "utf_16_le", "utf_16_be"]
_MESS = 3
"""Lets through any text that people write, but not UTF-16 taken for UTF-8, half of which is NULs."""


def open_text(path: Path) -> TextIO:
    """Lines end at LF, CRLF or CR, and nowhere else: U+2028 is part of a value."""
    from charset_normalizer import from_bytes

    data = path.read_bytes()
    found = from_bytes(data, cp_isolation=_ENCODINGS, threshold=_MESS, preemptive_behaviour=False)
    # The library's own choice would take short UTF-8 in another script for Windows-1252.
    best = min(
        found,
        key=lambda one: (not one.bom, one.encoding != "utf_8", one.chaos, _ENCODINGS.index(one.encoding)),
        default=None,
    )
    if best is None:
        raise Unreadable("the text is not in UTF-8 or another encoding that is read; save it as UTF-8")
    if best.encoding.startswith("cp"):
        _show_guess(data, best.encoding, path)
    return path.open(encoding="utf_8_sig" if best.encoding == "utf_8" else best.encoding)


def _show_guess(data: bytes, encoding: str, path: Path) -> None:
    """No file says which code page it is in, and one that is partly UTF-8 is in none."""
    text = data.decode(errors="surrogateescape")
    at = found.start() if (found := re.search("[\udc80-\udcff]", text)) else 0
    line = text.count("\n", 0, at) + 1
    if not data.decode(errors="ignore").isascii():
        raise Unreadable("this line is not UTF-8, but others are; retype it, and save it as UTF-8", line)
    log.warning(
        '%s:%d: not UTF-8, so read as Windows-%s. If "%s" is wrong, save the file as UTF-8',
        *(path, line, encoding[2:], printable(data[max(at - 15, 0) : at + 15].decode(encoding))),
    )


def lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MAX_LINE_CHARACTERS:
            cause = f"the line is longer than {MAX_LINE_CHARACTERS:,} characters; put one row on each line"
            raise Unreadable(cause, number)
        # Files that were joined keep their byte-order marks, and DOS ends a file with Ctrl-Z.
        yield line.lstrip("\ufeff").rstrip("\x1a")
