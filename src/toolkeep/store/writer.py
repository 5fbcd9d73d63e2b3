"""Changing a store. Every change becomes visible in one step: the replacement of `toolkeep.json`."""

import os
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from toolkeep.data.splits import Row
from toolkeep.errors import InputError, StoreError
from toolkeep.store import files, rows
from toolkeep.store.store import HEAD, MANIFEST, Head, Store
from toolkeep.store.version import Version

_LOCK = ".lock"


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The system releases this lock when its holder dies, so it is never stale."""
    lock = FileLock(path / _LOCK, timeout=0)
    with files.writing(path):
        try:
            lock.acquire()
        except Timeout as error:
            raise StoreError(
                f"another command is changing {path}; wait for it to end, and run this one again"
            ) from error
    try:
        yield
    finally:
        lock.release()


def check_vacant(path: Path) -> None:
    """A new store needs a folder that is missing, empty, or left by an interrupted `init`."""
    if (path / HEAD).exists():
        raise InputError(f"{path} is already a store; teach it with toolkeep learn, or choose another folder")
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file; name a new or empty folder")
    ours = {_LOCK, "versions", "0000", MANIFEST}
    if any(entry.name not in ours and entry.suffix != files.TEMPORARY for entry in path.rglob("*")):
        raise InputError(f"{path} is not empty; name a new or empty folder")


def create(path: Path, first: Version) -> Store:
    check_vacant(path)
    with files.writing(path):
        path.mkdir(parents=True, exist_ok=True)
    with _locked(path):
        check_vacant(path)
        manifest = first.model_dump_json(indent=1).encode()
        files.write(path / "versions" / "0000" / MANIFEST, manifest)
        files.write(path / HEAD, Head(versions={0: files.checksum(manifest)}).encode())
    return Store(path)


def pending_folder(store: Store, key: str) -> Path:
    """Where a run keeps its checkpoint, and a refused candidate waits."""
    return store.path / "pending" / key


class Writer:
    """Get one from `writer`, which holds the lock."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def promote(
        self, version: Version, weights: Mapping[str, Path], batches: Iterable[Sequence[Row]] | None = None
    ) -> Version:
        """Add a version and make it current. Without `batches` it keeps the examples that it names."""
        store, head = self._store, self._store.head()
        assert version.number not in head.versions
        if batches is not None:
            version = version.but(examples=[self._add_examples(batch) for batch in batches if batch])
        folder = store.folder(version.number)
        shutil.rmtree(folder, ignore_errors=True)  # An interrupted promotion may have left it.
        for name, source in weights.items():
            with files.replacing(folder / name) as temporary:
                _link_or_copy(source, temporary)
        version = version.but(
            created=now(), files={name: files.file_checksum(folder / name) for name in weights}
        )
        manifest = version.model_dump_json(indent=1).encode()
        files.write(folder / MANIFEST, manifest)
        files.flush_folders(store.path, folder.parent)
        versions = head.versions | {version.number: files.checksum(manifest)}
        self._replace(head, current=version.number, versions=versions)
        shutil.rmtree(store.path / "pending", ignore_errors=True)
        return version

    def _add_examples(self, batch: Sequence[Row]) -> str:
        """Files are named by their content, so nothing is stored twice."""
        data = rows.encode(batch)
        checksum = files.checksum(data)
        path = self._store.examples_file(checksum)
        if not path.exists() or files.file_checksum(path) != checksum:
            files.write(path, data)
        return checksum

    def switch(self, version: Version) -> None:
        self._store.verified_files(version)
        for checksum in version.examples:
            files.verify(self._store.examples_file(checksum), checksum)
        self._replace(self._store.head(), current=version.number)

    def prune(self, versions: Sequence[Version]) -> None:
        """Delete these versions' weights. Their manifests and every example stay."""
        head = self._store.head()
        pruned = sorted({*head.pruned, *(version.number for version in versions)})
        self._replace(head, pruned=pruned)
        for number in pruned:
            for name in self._store.version(number).files:
                with files.writing(path := self._store.folder(number) / name):
                    path.unlink(missing_ok=True)

    def _replace(self, head: Head, **changes: object) -> None:
        files.write(self._store.path / HEAD, head.model_copy(update=changes).encode())


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copyfile(source, target)


@contextmanager
def writer(store: Store) -> Iterator[Writer]:
    with _locked(store.path):
        for leftover in store.path.rglob(f"*{files.TEMPORARY}"):
            leftover.unlink()
        yield Writer(store)
