"""What a store holds. This needs no torch."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from toolkeep.scoring.outcome import Tally
from toolkeep.store import files
from toolkeep.store.store import Store


@dataclass(frozen=True)
class VersionSummary:
    version: int
    parent: int | None
    action: str
    created: str
    tools: list[str]
    scores: dict[str, Tally]
    """On the gate's cases, for each tool that was scored in full with this version's weights."""
    forced: bool
    pruned: bool


@dataclass(frozen=True)
class Status:
    version: int
    model: str
    revision: str
    syntax: str
    tools: list[str]
    retired: list[str]
    not_unlearned: list[str]
    """Retired tools that the weights still call, and so an export would."""
    history: list[VersionSummary]

    def to_json(self) -> dict[str, Any]:
        history = [
            asdict(entry) | {"scores": {tool: tally.to_json() for tool, tally in entry.scores.items()}}
            for entry in self.history
        ]
        return asdict(self) | {"history": history}


def status(store: str | Path) -> Status:
    """The current version and the history. Raises `StoreError` if a file of the current version is damaged."""
    opened = Store(store)
    head = opened.head()
    versions = {number: opened.version(number) for number in sorted(head.versions)}
    current = versions[head.current]
    opened.verified_files(current)
    for checksum in current.examples:
        files.verify(opened.examples_file(checksum), checksum)
    history = [
        VersionSummary(
            version=number,
            parent=version.parent,
            action=version.action,
            created=version.created,
            tools=list(version.catalog),
            scores={
                tool: standing.tally
                for tool, standing in version.latest.items()
                if versions[standing.version].files == version.files
            },
            forced=version.forced,
            pruned=number in head.pruned,
        )
        for number, version in versions.items()
    ]
    return Status(
        version=current.number,
        model=current.base.model,
        revision=current.base.revision,
        syntax=current.syntax,
        tools=list(current.catalog),
        retired=current.retired,
        not_unlearned=current.not_unlearned,
        history=history,
    )
