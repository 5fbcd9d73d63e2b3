"""What the person has decided, kept as an ordinary file of examples. Every change is on the disk at once."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from toolkeep import Example, InputError
from toolkeep.data import atomic
from toolkeep.data.reading.chat import from_chat, to_chat, unstamped
from toolkeep.data.reading.readers.rows import read_examples, read_time
from toolkeep.tools.json_text import dumps


@dataclass(frozen=True)
class Decision:
    example: Example
    skipped: bool = False
    corrected: bool = False
    """Whether it differs from what the model answered."""
    learned: int | None = None
    """The version that learned it."""
    replaces: "Decision | None" = None
    """An earlier decision on the same request, which comes back if this one is undone."""
    in_inbox: bool = False
    """Whether it was made there."""

    @cached_property
    def key(self) -> str:
        return self.example.meaning_key

    @cached_property
    def line(self) -> bytes:
        return dumps(self.to_row()).encode() + b"\n"

    def to_row(self) -> dict[str, Any]:
        ours = {"corrected": self.corrected, "learned": self.learned, "inbox": self.in_inbox}
        earlier = {"replaces": self.replaces.to_row()} if self.replaces else {}
        row = to_chat(self.example) | {"now": self.example.now and self.example.now.isoformat()}
        # `learn` leaves out a row that is marked so.
        return row | {"review": ours | earlier} | ({"train": False} if self.skipped else {})

    @classmethod
    def from_row(cls, row: dict[str, Any], origin: str) -> "Decision":
        ours = row.get("review", {})
        earlier = cls.from_row(ours["replaces"], origin) if "replaces" in ours else None
        skipped, corrected = row.get("train") is False, bool(ours.get("corrected"))
        example = replace(from_chat(row, origin), now=read_time(row["now"]) if row.get("now") else None)
        example = example if "now" in row else unstamped(example)
        return cls(example, skipped, corrected, ours.get("learned"), earlier, bool(ours.get("inbox")))


def as_written(example: Example) -> Example:
    """The example, if `learn` will read it from a file as it is."""
    example = replace(example, keyed_by_system=True)
    with suppress(InputError):
        if [own.key for own in read_examples(to_chat(example), "")] == [example.key]:
            return example
    raise InputError("the request holds markers that learn would read as calls or results; skip it")


class Decisions:
    """One decision a request, the oldest first. The file is the truth, since `erase` or an editor may change it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._data = b""
        self._decided: dict[str, Decision] = {}

    def read(self) -> dict[str, Decision]:
        data = self.path.read_bytes() if self.path.exists() else b""
        if data != self._data:
            numbered = enumerate(data.splitlines(), 1)
            found = [_decision(line, f"{self.path}:{number}") for number, line in numbered if line.strip()]
            self._data, self._decided = data, {}
            for decision in found:
                _put(self._decided, decision)
        return self._decided

    @contextmanager
    def _changing(self) -> Iterator[dict[str, Decision]]:
        with atomic.locked(self.path):
            yield (decided := dict(self.read()))
            data = b"".join(decision.line for decision in decided.values())
            with atomic.replacing(self.path) as temporary:
                temporary.touch(0o600)
                temporary.write_bytes(data)
            self._data, self._decided = data, decided

    def add(self, decision: Decision) -> None:
        with self._changing() as decided:
            _put(decided, decision)

    def undo(self, keys: Collection[str]) -> None:
        with self._changing() as decided:
            for key in decided.keys() & keys:
                if earlier := decided.pop(key).replaces:
                    decided[key] = earlier

    def mark_learned(self, lesson: Collection[Decision], version: int) -> None:
        with self._changing() as decided:
            for taught in lesson:
                if (now := decided.get(taught.key)) and now.example == taught.example:
                    decided[taught.key] = replace(now, learned=version, replaces=None)


def _put(decided: dict[str, Decision], decision: Decision) -> None:
    earlier = decided.pop(decision.key, None)
    decided[decision.key] = replace(decision, replaces=earlier) if earlier else decision


def _decision(line: bytes, origin: str) -> Decision:
    try:
        return Decision.from_row(json.loads(line), origin)
    except (InputError, ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{origin}: this is not a decision as review writes it; correct or remove it"
        ) from error
