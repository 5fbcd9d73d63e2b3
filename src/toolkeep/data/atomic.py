"""Writes that leave a file wholly old or wholly new."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

from toolkeep.errors import StoreError

TEMPORARY = ".partial"


def _flush(path: Path) -> None:
    if os.name == "nt" and path.is_dir():
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"{path}: cannot write it ({error.strerror or error}). Nothing was lost; free some space or "
            "check the permissions, and run the same command again"
        ) from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write. It takes `path`'s place only once it is all on the disk."""
    temporary = path.with_name(f"{path.name}.{os.getpid()}{TEMPORARY}")
    with writing(path):
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            yield temporary
            _flush(temporary)
            temporary.replace(path)
            _flush(path.parent)
        finally:
            with suppress(OSError):
                temporary.unlink()


def locked(path: Path) -> BaseFileLock:
    """What every process holds while it changes this file. It is beside the file, which may be replaced."""
    return FileLock(path.with_name(f".{path.name}.lock"))


def flush_folders(*folders: Path) -> None:
    """Make sure that new entries in these folders survive a power cut."""
    for folder in folders:
        with writing(folder):
            _flush(folder)


def write(path: Path, data: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(data)
