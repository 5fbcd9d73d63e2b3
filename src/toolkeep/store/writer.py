"""Changing a store. Every change becomes visible in one step: the replacement of `toolkeep.json`."""

import os
import re
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock, Timeout

from toolkeep.data.splits import Row
from toolkeep.errors import InputError, StoreError
from toolkeep.store import files, rows
from toolkeep.store.store import FORMAT, HEAD, MANIFEST, RECORD, Head, Record, Store, rewritten
from toolkeep.store.version import Version

_LOCK = ".lock"
_VERSIONED = (
    r"examples/[0-9a-f]{16}\.jsonl|versions/\d{4,}/(?:(?:manifest|gate)(?:-[0-9a-f]{16})?\.json|"
    r"adapter_config\.json|(?:adapter_)?model\.safetensors|tagger/.+\.(?:safetensors|onnx|json))"
)
_OURS = rf"{_VERSIONED}|toolkeep\.json|pending/[0-9a-f]{{16}}/.+"
_UNFINISHED = rf"\.\d+{re.escape(files.TEMPORARY)}"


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
    unfinished = _ours(path, _UNFINISHED)
    if any(entry.name not in ours and entry not in unfinished for entry in path.rglob("*")):
        raise InputError(f"{path} is not empty; name a new or empty folder")


def create(path: Path, first: Version) -> None:
    with files.writing(path):
        path.mkdir(parents=True, exist_ok=True)
    with _locked(path):
        check_vacant(path)
        # It will hold users' requests. A folder of another owner, such as a mounted volume, is theirs to set.
        with files.writing(path), suppress(PermissionError):
            path.chmod(0o700)
        manifest = first.model_dump_json(indent=1).encode()
        files.write(path / "versions" / "0000" / MANIFEST, manifest)
        files.write(path / HEAD, Head(versions={0: files.checksum(manifest)}).encode())


class Writer:
    """Get one from `writer`, which holds the lock."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def promote(
        self, version: Version, written: Mapping[str, Path], batches: Iterable[Sequence[Row] | str]
    ) -> None:
        """Add a version and make it current. Its files that are not `written` are its parent's.

        A batch of examples that is stored already may be given as its checksum.
        """
        store, head, parent = self._store, self._store.head(), self._store.current()
        assert version.number not in head.versions
        folder = store.folder(version.number)
        shutil.rmtree(folder, ignore_errors=True)  # An interrupted promotion may have left it.
        _place(written, folder)
        shared = [name for name in version.files if name not in written]
        assert all(parent.files[name] == version.files[name] for name in shared)
        homes = {name: parent.homes.get(name, parent.number) for name in shared}
        record = Record(latest=version.latest, best=version.best).model_dump_json().encode()
        place = parent.record
        if place is None or place[1] != files.checksum(record):
            files.write(folder / RECORD, record)
            place = version.number, files.checksum(record)
        examples = self._examples(batches)
        version = version.but(created=now(), homes=homes, record=place, examples=examples, latest={}, best={})
        manifest = version.model_dump_json(indent=1).encode()
        files.write(folder / MANIFEST, manifest)
        files.flush_folders(store.path, folder.parent, *(path for path in folder.rglob("*") if path.is_dir()))
        versions = head.versions | {version.number: files.checksum(manifest)}
        self._replace(head, current=version.number, versions=versions)
        self.drop_pending()

    def complete(
        self, version: Version, written: Mapping[str, Path], batches: Iterable[Sequence[Row] | str]
    ) -> None:
        """Give a stored version the files that it lacks. Those that it has stay, since others may share them."""
        store, had = self._store, self._store.version(version.number).files
        folder = store.folder(version.number)
        _place({name: path for name, path in written.items() if name not in had}, folder)
        files.flush_folders(folder, *(path for path in folder.rglob("*") if path.is_dir()))
        own = {name: had.get(name, checksum) for name, checksum in version.files.items()}
        self.rewrite([version.but(files=own, examples=self._examples(batches))])
        for pending in store.path.glob("pending/*"):
            if any(path.is_relative_to(pending) for path in written.values()):
                shutil.rmtree(pending)

    def _examples(self, batches: Iterable[Sequence[Row] | str]) -> list[str]:
        return [own if isinstance(own, str) else self.add_examples(own) for own in batches if own]

    def drop_pending(self) -> None:
        shutil.rmtree(self._store.path / "pending", ignore_errors=True)

    def add_examples(self, batch: Sequence[Row]) -> str:
        """Files are named by their content, so nothing is stored twice."""
        data = rows.encode(batch)
        checksum = files.checksum(data)
        path = self._store.examples_file(checksum)
        if not path.exists() or files.file_checksum(path) != checksum:
            files.write(path, data)
        return checksum

    def switch(self, version: Version) -> None:
        self._store.check(version)
        self._replace(self._store.head(), current=version.number)

    def prune(self, numbers: Iterable[int]) -> None:
        """Delete the weights that only these versions need. Their manifests and every example stay."""
        head = self._store.head()
        self._replace(head, pruned=sorted({*head.pruned, *numbers}))
        self.sweep()

    def rewrite(self, versions: Iterable[Version], dropped: Collection[int] = ()) -> None:
        """Put other manifests in the place of these versions', and forget the `dropped` ones, in one step.

        Each comes with its record, as `Store.with_record` gives it.
        """
        store, head = self._store, self._store.head()
        checksums = {number: checksum for number, checksum in head.versions.items() if number not in dropped}
        for version in versions:
            record = Record(latest=version.latest, best=version.best).model_dump_json().encode()
            place = version.record[0] if version.record else version.number, files.checksum(record)
            if place != version.record:
                files.write(rewritten(store.folder(place[0]) / RECORD, place[1]), record)
            version = version.but(record=place, latest={}, best={}, cleansed=True)
            manifest = version.model_dump_json(indent=1).encode()
            checksums[version.number] = checksum = files.checksum(manifest)
            files.write(rewritten(store.folder(version.number) / MANIFEST, checksum), manifest)
        self._replace(
            head, versions=checksums, pruned=[number for number in head.pruned if number in checksums]
        )
        self.sweep()

    def sweep(self) -> None:
        """Delete the files of ours that no version needs. While a manifest is damaged, that cannot be known."""
        store, head = self._store, self._store.head()
        if len(versions := store.sound(Version)) < len(head.versions):
            return
        needed = {store.manifest_file(number, checksum) for number, checksum in head.versions.items()}
        for version in versions:
            needed.update(map(store.examples_file, version.examples))
            if version.number not in head.pruned:
                needed.update(store.paths(version).values())
            if version.record:
                needed.add(store.record_file(*version.record))
        for path in _ours(store.path):
            if path not in needed:
                with files.writing(path):
                    path.unlink()

    def _replace(self, head: Head, **changes: object) -> None:
        files.write(self._store.path / HEAD, head.model_copy(update={"format": FORMAT, **changes}).encode())


def _ours(path: Path, ending: str = "") -> list[Path]:
    """The files that have a name of ours with this ending. Users keep files of their own in a store's folder."""
    found = [*path.glob("*/*"), *path.glob("versions/**/*"), *path.glob("pending/**/*"), *path.glob("*")]
    own = re.compile(f"(?:{_OURS if ending else _VERSIONED}){ending}")
    return [file for file in dict.fromkeys(found) if own.fullmatch(file.relative_to(path).as_posix())]


def _place(written: Mapping[str, Path], folder: Path) -> None:
    for name, source in written.items():
        with files.replacing(folder / name) as temporary:
            try:
                os.link(source, temporary)
            except OSError:
                shutil.copyfile(source, temporary)


@contextmanager
def writer(store: Store) -> Iterator[Writer]:
    with _locked(store.path):
        for leftover in _ours(store.path, _UNFINISHED):
            leftover.unlink()
        yield Writer(store)
