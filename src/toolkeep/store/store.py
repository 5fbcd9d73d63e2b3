"""Reading a store. Readers take no lock: what `toolkeep.json` names is complete, and never changes."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import Field

from toolkeep.config import Config
from toolkeep.data.example import Example
from toolkeep.data.splits import Row
from toolkeep.errors import InputError, StoreError
from toolkeep.scoring.gate import Standing
from toolkeep.scoring.outcome import Tally
from toolkeep.store import files, rows
from toolkeep.store.version import Outline, Version

log = logging.getLogger(__name__)
M = TypeVar("M", Version, Outline)

FORMAT = 3
HEAD = "toolkeep.json"
MANIFEST, RECORD = "manifest.json", "gate.json"


class Head(Config):
    """The one file that is ever replaced."""

    format: int = FORMAT
    current: int = 0
    versions: dict[int, str] = Field(default_factory=dict)
    """The checksum of each version's manifest."""
    pruned: list[int] = Field(default_factory=list)

    def encode(self) -> bytes:
        fields = self.model_dump(mode="json")
        return json.dumps({**fields, "checksum": _checksum(fields)}, indent=1).encode() + b"\n"


class Record(Config):
    """Which cases the gate has seen right."""

    latest: dict[str, Standing]
    best: dict[str, Standing]


def _checksum(fields: object) -> str:
    return files.checksum(json.dumps(fields, sort_keys=True).encode())


def rewritten(first: Path, checksum: str) -> Path:
    """A file that `erase` rewrote stands beside the first, so that the head can go over to it in one step."""
    return first.with_stem(f"{first.stem}-{checksum[:16]}")


def _latest(first: Path, checksum: str) -> Path:
    return path if (path := rewritten(first, checksum)).exists() else first


def _lost_head(path: Path, cause: str) -> StoreError:
    """Every command needs the head, so no command on this store is a way out."""
    return StoreError(
        f"{path} is damaged: {cause}. Restore it from a copy. Without one, make a new store with toolkeep init "
        "and teach it again"
    )


class Store:
    def __init__(self, path: str | Path) -> None:
        self.path = Path(path)
        self.head()

    def head(self) -> Head:
        path = self.path / HEAD
        try:
            fields = json.loads(path.read_bytes())
            written_as, checksum = int(fields["format"]), fields.pop("checksum", None)
        except (FileNotFoundError, NotADirectoryError) as error:
            raise InputError(
                f"{self.path} is not a toolkeep store; make one with: toolkeep init {self.path}"
            ) from error
        except PermissionError as error:
            raise StoreError(
                f"this user may not read {self.path}; run as its owner (docker run --user), or have it shared "
                "with your group (chgrp, and chmod g+rx)"
            ) from error
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise _lost_head(path, f"it cannot be read ({error})") from error
        if written_as > FORMAT:
            raise InputError(
                f"{self.path} has store format {written_as}, and this toolkeep reads up to {FORMAT}; "
                "upgrade toolkeep to open it"
            )
        if checksum != _checksum(fields):
            raise _lost_head(path, "its checksum is wrong")
        return Head.model_validate(fields)

    def folder(self, number: int) -> Path:
        return self.path / "versions" / f"{number:04d}"

    def examples_file(self, checksum: str) -> Path:
        return self.path / "examples" / f"{checksum[:16]}.jsonl"

    def current_number(self) -> int:
        return self.head().current

    def current(self) -> Version:
        return self.version(None)

    def version(self, number: int | None) -> Version:
        head = self.head()
        number = head.current if number is None else number
        if number not in head.versions:
            raise InputError(f"{self.path} has no version {number}; see: toolkeep status {self.path}")
        return self._read(Version, number, head)

    def versions(self) -> list[Version]:
        return list(map(self.version, sorted(self.head().versions)))

    def manifest_file(self, number: int, checksum: str) -> Path:
        return _latest(self.folder(number) / MANIFEST, checksum)

    def record_file(self, home: int, checksum: str) -> Path:
        return _latest(self.folder(home) / RECORD, checksum)

    def _read(self, kind: type[M], number: int, head: Head) -> M:
        checksum = head.versions[number]
        return kind.model_validate_json(files.read_checked(self.manifest_file(number, checksum), checksum))

    def sound(self, kind: type[M]) -> list[M]:
        """The manifests that can be read, each as a `Version` or an `Outline`. A damaged one is named."""
        head, found = self.head(), []
        for number in sorted(head.versions):
            with past_damage():
                found.append(self._read(kind, number, head))
        return found

    def scores(self, version: Version) -> dict[str, Tally]:
        """Of the tools that were scored in full with this version's weights."""
        if version.scores is not None:
            return version.scores
        scored = {number: self.version(number) for number in {own.version for own in version.latest.values()}}
        return {
            tool: own.tally
            for tool, own in version.latest.items()
            if scored[own.version].files == version.files
        }

    def with_record(self, version: Version) -> Version:
        """The version with its `latest` and `best`."""
        if version.record is None:
            return version
        home, checksum = version.record
        record = Record.model_validate_json(files.read_checked(self.record_file(home, checksum), checksum))
        return version.but(latest=record.latest, best=record.best)

    def paths(self, version: Version) -> dict[str, Path]:
        return {name: self.folder(version.homes.get(name, version.number)) / name for name in version.files}

    def was_pruned(self, number: int) -> InputError:
        return InputError(f"{self.path}: version {number} was pruned; choose one that has its weights")

    def verified_files(self, version: Version) -> files.Verified:
        assert version.refit is None, "workflows.refit.whole gives a version that can be used"
        if version.files and version.number in self.head().pruned:
            raise self.was_pruned(version.number)
        return files.Verified(
            {name: (path, version.files[name]) for name, path in self.paths(version).items()}
        )

    def check(self, version: Version) -> None:
        """Raise `StoreError` if a file that the version needs is damaged."""
        self.verified_files(version.but(refit=None)).check_all()
        for checksum in version.examples:
            files.verify(self.examples_file(checksum), checksum)
        if version.record:
            files.verify(self.record_file(*version.record), version.record[1])

    def batch(self, checksum: str) -> list[Row]:
        path = self.examples_file(checksum)
        return rows.decode(files.read_checked(path, checksum), f"examples/{path.name}")

    def rows(self, version: Version) -> list[Row]:
        return [row for checksum in version.examples for row in self.batch(checksum)]

    def cases(self, version: Version, *, built_in: bool = True) -> list[Example]:
        """The gate's cases, with the calls that are right under this version."""
        labels, held = rows.Labels(version), rows.cases(version, self.rows(version))
        return [labels.example(row) for row in held if built_in or not row.built_in]


@contextmanager
def past_damage() -> Iterator[None]:
    """For a file that only an old version needs."""
    try:
        yield
    except StoreError as error:
        log.warning(
            "%s. The current version does not need it. Restore it from a copy, or drop the versions that do with: "
            "toolkeep prune DIR --damaged",
            str(error).partition(". Restore")[0],
        )
