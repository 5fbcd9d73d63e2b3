"""Reading a store. Readers take no lock: what `toolkeep.json` names is complete, and never changes."""

import json
from pathlib import Path

from pydantic import Field

from toolkeep.config import Config
from toolkeep.data.example import Example
from toolkeep.data.splits import Row
from toolkeep.errors import InputError
from toolkeep.store import files, rows
from toolkeep.store.version import Version

FORMAT = 1
HEAD = "toolkeep.json"
MANIFEST = "manifest.json"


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


def _checksum(fields: object) -> str:
    return files.checksum(json.dumps(fields, sort_keys=True).encode())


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
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise files.damaged(path, f"it cannot be read ({error})") from error
        if written_as > FORMAT:
            raise InputError(
                f"{self.path} has store format {written_as}, and this toolkeep reads up to {FORMAT}; "
                "upgrade toolkeep to open it"
            )
        if checksum != _checksum(fields):
            raise files.damaged(path)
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
        return self._read(number, head)

    def versions(self) -> list[Version]:
        head = self.head()
        return [self._read(number, head) for number in sorted(head.versions)]

    def _read(self, number: int, head: Head) -> Version:
        return Version.model_validate_json(
            files.read_checked(self.folder(number) / MANIFEST, head.versions[number])
        )

    def verified_files(self, version: Version) -> dict[str, Path]:
        """The version's weights and their configuration, by file name."""
        if version.files and version.number in self.head().pruned:
            raise InputError(
                f"{self.path}: version {version.number} was pruned; choose one that has its weights"
            )
        folder = self.folder(version.number)
        return {name: files.verify(folder / name, checksum) for name, checksum in version.files.items()}

    def batch(self, checksum: str) -> list[Row]:
        path = self.examples_file(checksum)
        return rows.decode(files.read_checked(path, checksum), f"examples/{path.name}")

    def rows(self, version: Version) -> list[Row]:
        return [row for checksum in version.examples for row in self.batch(checksum)]

    def cases(self, version: Version) -> list[Example]:
        """The gate's held-out cases, with the calls that are right under this version."""
        labels = rows.Labels(version)
        return [
            labels.example(row) for row in self.rows(version) if row.split == "gate" and row.aside is None
        ]
