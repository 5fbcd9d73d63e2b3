"""A store's examples on disk, and what they mean under a version's catalog."""

import json
from collections.abc import Iterable
from dataclasses import replace

from toolkeep.data.chat import from_chat, to_chat
from toolkeep.data.example import NO_CALL, Example
from toolkeep.data.splits import Row
from toolkeep.scoring.gate import CORRECTIONS
from toolkeep.store.version import Version


def encode(rows: Iterable[Row]) -> bytes:
    """OpenAI chat JSON Lines, which other trainers can read, with our own fields under one key."""
    lines = []
    for row in rows:
        ours = {"split": row.split, "aside": row.aside, "built_in": row.built_in}
        lines.append(json.dumps({**to_chat(row.example), "store": ours}) + "\n")
    return "".join(lines).encode()


def decode(data: bytes, name: str) -> list[Row]:
    rows = []
    for number, line in enumerate(data.splitlines(), 1):
        chat = json.loads(line)
        ours = chat.pop("store")
        rows.append(Row(from_chat(chat, f"{name}:{number}"), ours["split"], ours["aside"], ours["built_in"]))
    return rows


def retired_group(name: str) -> str:
    return f"(retired {name})"


class Labels:
    """A stored row keeps its label when a tool is retired; what is taught and checked is the label without it."""

    def __init__(self, version: Version) -> None:
        self._retired = set(version.retired)

    def example(self, row: Row) -> Example:
        example = row.example
        if self._retired.isdisjoint(example.tools):
            return example
        return replace(example, calls=tuple(call for call in example.calls if call.name not in self._retired))

    def groups(self, row: Row) -> list[str]:
        """What it is replayed and scored as: its tools, or a group that stands apart from them."""
        if row.split == "correction":
            return [CORRECTIONS]
        active = [tool for tool in row.example.tools if tool not in self._retired]
        return active or [retired_group(row.example.tools[0])]


def cases_by_group(version: Version, rows: Iterable[Row]) -> dict[str, list[Example]]:
    """What the gate scores. Every active tool is there, even one without cases."""
    labels = Labels(version)
    cases: dict[str, list[Example]] = {name: [] for name in (*version.catalog, NO_CALL)}
    for row in rows:
        if row.aside is None and row.split in ("gate", "correction"):
            for group in labels.groups(row):
                cases.setdefault(group, []).append(labels.example(row))
    return cases
