"""A reader as a folder: the package's, or one that `pretraining/` exported."""

import hashlib
from pathlib import Path

from toolkeep.engines.tagger.files import PACKAGED_READER, READER_PARTS
from toolkeep.errors import InputError
from toolkeep.store.version import Base

DEFAULT_READER = "default"


def _read(name: str) -> list[bytes]:
    folder = PACKAGED_READER if name == DEFAULT_READER else Path(name)
    try:
        return [(folder / part).read_bytes() for part in READER_PARTS]
    except OSError as error:
        raise InputError(
            f"{error.filename}: {error.strerror}; a reader is a folder with {', '.join(READER_PARTS)}"
        ) from error


def _revision(parts: list[bytes]) -> str:
    return hashlib.sha256(b"".join(hashlib.sha256(part).digest() for part in parts)).hexdigest()[:24]


def pin_reader(name: str | Path) -> Base:
    model = DEFAULT_READER if name == DEFAULT_READER else str(Path(name).resolve())
    return Base(model=model, revision=_revision(_read(model)))


def read_pinned(reader: Base | None) -> list[bytes]:
    """Its files, for a store to copy."""
    parts = _read(reader.model if reader else DEFAULT_READER)
    if reader and reader.model != DEFAULT_READER and reader.revision != _revision(parts):
        raise InputError(
            f"{reader.model}: the reader has changed since the store was made; put it back, or make the store anew"
        )
    return parts
