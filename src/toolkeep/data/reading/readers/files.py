"""Find the files that paths name, and choose each one's reader by its content."""

import io
import logging
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from toolkeep.data.reading.faults import Unreadable
from toolkeep.data.reading.labels import is_like_test
from toolkeep.data.reading.labels import is_test as is_test
from toolkeep.data.reading.readers.delimited import (
    delimited_rows,
    find_header,
    find_own_header,
    own_delimited_rows,
)
from toolkeep.data.reading.readers.json_rows import json_rows
from toolkeep.data.reading.readers.parquet import parquet_rows
from toolkeep.data.reading.readers.table import NO_HEADER
from toolkeep.data.reading.readers.text import open_text
from toolkeep.data.reading.readers.workbook import workbook_rows
from toolkeep.errors import InputError, did_you_mean

log = logging.getLogger(__name__)

DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx")
_PROSE = re.compile(r"readme|licen[cs]e|notice|copying|changelog|.*\.(md|rst)$", re.IGNORECASE)
YAML_SUFFIXES = (".yml", ".yaml")
_TABLE_SUFFIXES = (".csv", ".tsv")
_YAML = re.compile(r"^(nlu|openapi|swagger|utterances):", re.MULTILINE)
_FENCE = re.compile(r"^[ \t]*```\w*[ \t]*$", re.MULTILINE)
_FENCED_JSON = re.compile(_FENCE.pattern + r"\s*[\[{]", re.MULTILINE)
_OTHER_FORMATS = {
    b"ARROW1": "an Arrow file",
    b"\xff\xff\xff\xff": "an Arrow file",
    b"\x1f\x8b": "a gzip archive",
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    b"version https://git-lfs": "a Git LFS pointer",
}


def _inside(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:  # A link can lead back up.
        return
    seen.add(folder.resolve())
    for path in sorted(folder.iterdir()):
        is_data = path.suffix.lower() in DATA_SUFFIXES
        if path.name.startswith((".", "~$", "__")):
            if is_data and not path.name.startswith(("._", "~$")):
                log.warning("%s: hidden, and not read; name it directly to read it", path)
        elif path.is_dir():
            yield from _inside(path, seen)
        elif path.suffix.lower() == ".py":
            log.warning("%s: not imported; name it directly to take tools from it", path)
        elif not path.is_file():
            log.warning("%s: a broken link or no ordinary file, and not read", path)
        elif is_data or not _PROSE.match(path.name):
            if (is_data or path.suffix.lower() in (*YAML_SUFFIXES, ".parquet")) and is_like_test(path):
                log.warning("%s: counts as training data; to hold it out, name it test%s", path, path.suffix)
            yield path


def find_files(paths: Iterable[str | Path]) -> list[tuple[Path, bool]]:
    """Each file once, and whether it was named directly."""
    found: dict[tuple[Path, bool], tuple[Path, bool]] = {}
    for given in paths:
        path = Path(given)
        try:
            if not str(given) or not path.exists():
                names = [near.name for near in path.parent.iterdir()] if path.parent.is_dir() else []
                raise InputError(f"{given}: no such file or folder{did_you_mean(path.name, names)}")
            files = list(_inside(path, set())) if path.is_dir() else [path]
        except (OSError, ValueError) as error:
            raise InputError(f"{given}: cannot be read: {error}") from error
        if not files:
            raise InputError(f"{path}: the folder has no file of tools or examples")
        for file in files:
            key = file.resolve(), is_test(file)
            if file is path or key not in found:
                found[key] = file, file is path
    return list(found.values())


def _rows(path: Path, name: str, mapped: bool) -> Iterator[tuple[int | str, Any]]:
    with path.open("rb") as binary:
        head = binary.read(64)
    if head.startswith(b"PK\x03\x04"):
        yield from workbook_rows(path, mapped=mapped)
        return
    if head.startswith(b"PAR1"):
        yield from parquet_rows(path)
        return
    for mark, kind in _OTHER_FORMATS.items():
        if head.startswith(mark):
            raise Unreadable(f"this is {kind}; save its rows as JSON Lines, Parquet, CSV or .xlsx")
    is_table = path.suffix.lower() in _TABLE_SUFFIXES
    with open_text(path) as file:
        start = file.read(1 << 16).lstrip("\ufeff \t\n")
        file.seek(0)
        if not start:
            raise Unreadable("the file is empty")
        if _FENCED_JSON.match(start):
            # The fence's lines stay, blank, so that a fault's line is the file's.
            yield from json_rows(io.StringIO(_FENCE.sub("", file.read())))
        elif re.match(r'\{\s*["}]|\[\s*[{\]]', start):
            yield from json_rows(file)
        elif path.suffix.lower() in YAML_SUFFIXES or (_YAML.search(start) and not is_table):
            from toolkeep.data.reading.readers.yaml_rows import yaml_rows

            yield from yaml_rows(file)
        elif header := find_header(file):
            yield from (own_delimited_rows if mapped else delimited_rows)(file, name, *header)
        elif _FENCED_JSON.search(start) and not is_table:
            raise Unreadable("words stand before the JSON's code fence; remove them")
        elif (is_table or mapped) and (header := find_own_header(file)):
            yield from own_delimited_rows(file, name, *header)
        elif re.search(r"^[{\[]", start, re.MULTILINE) and path.suffix.lower() in DATA_SUFFIXES:
            file.seek(0)
            yield from json_rows(file)  # For the place and cause of the fault.
        else:
            raise Unreadable(NO_HEADER)


def file_rows(path: Path, *, mapped: bool = False) -> Iterator[tuple[int | str, Any]]:
    """Each row's line and its value, or the `InputError` that spoils it. Raises `Unreadable`.

    With `mapped`, a table's rows have every column, by the names in its header.
    """
    try:
        if path.is_file():
            yield from _rows(path, str(path), mapped)
            return
        if path.is_char_device() or path.is_block_device():
            raise Unreadable("this is a device; give a file or a pipe")
        # A pipe can be read only once, and telling the encoding takes a pass of its own.
        with tempfile.TemporaryDirectory() as folder:
            with path.open("rb") as pipe, (copy := Path(folder, path.name)).open("wb") as file:
                shutil.copyfileobj(pipe, file)
            yield from _rows(copy, str(path), mapped)
    except OSError as error:
        raise Unreadable(f"cannot be read: {error.strerror or error}") from error
