"""A store's examples on disk, and what they mean under a version's catalog."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from toolkeep.data.example import NO_CALL, Example
from toolkeep.data.reading.chat import from_chat, to_chat, unstamped
from toolkeep.data.splits import Row
from toolkeep.scoring.gate import CORRECTIONS, FEWEST, PINS, SMALL_TALK
from toolkeep.store.version import Version


def encode(rows: Iterable[Row]) -> bytes:
    """OpenAI chat JSON Lines, which other trainers can read, with our own fields under one key."""
    lines = []
    for row in rows:
        ours: dict[str, object] = {"split": row.split, "aside": row.aside, "built_in": row.built_in}
        extras: dict[str, object] = {
            "spans": row.example.spans,
            "now": row.example.now and row.example.now.isoformat(),
            "keyed_by_system": row.example.keyed_by_system and bool(row.example.system),
        }
        ours |= {name: value for name, value in extras.items() if value}
        lines.append(json.dumps({**to_chat(row.example), "store": ours}) + "\n")
    return "".join(lines).encode()


def decode(data: bytes, name: str) -> list[Row]:
    rows = []
    for number, line in enumerate(data.splitlines(), 1):
        chat = json.loads(line)
        ours = chat.pop("store")
        example = from_chat(chat, f"{name}:{number}")
        if "spans" in ours or "now" in ours:
            now = datetime.fromisoformat(ours["now"]) if "now" in ours else None
            example = replace(example, spans=tuple(map(tuple, ours.get("spans", ()))), now=now)
        if example.system and "keyed_by_system" not in ours:
            example = unstamped(replace(example, keyed_by_system=False))
        rows.append(Row(example, ours["split"], ours["aside"], ours["built_in"]))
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
        if row.split in ("correction", "pin"):
            return [CORRECTIONS if row.split == "correction" else PINS]
        active = [tool for tool in row.example.tools if tool not in self._retired]
        return active or [retired_group(row.example.tools[0])]


def cases(version: Version, rows: Iterable[Row]) -> list[Row]:
    """The held-out rows and, where the tagger has enough to leave some out in turn, all that it learns from."""
    taught = [row for row in rows if row.aside is None and row.split not in ("correction", "pin")]
    sizes = Counter(tool for row in taught for tool in row.example.tools)

    def left_out_in_turn(tools: tuple[str, ...]) -> bool:
        return version.tagged(tools) and min(sizes[tool] for tool in tools) >= FEWEST

    return [row for row in taught if row.split == "gate" or left_out_in_turn(row.example.tools)]


def cases_by_group(version: Version, rows: Iterable[Row]) -> dict[str, list[Example]]:
    """What the gate scores. Every active tool is there, even one without cases."""
    labels, listed = Labels(version), list(rows)
    groups: dict[str, list[Example]] = {name: [] for name in (*version.catalog, NO_CALL)}
    for row in (
        *cases(version, listed),
        *(r for r in listed if not r.aside and r.split in ("correction", "pin")),
    ):
        for group in [SMALL_TALK] if row.built_in else labels.groups(row):
            groups.setdefault(group, []).append(labels.example(row))
    return groups
