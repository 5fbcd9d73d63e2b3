"""What the person has decided, kept as an ordinary file of examples. Every change is on the disk at once."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from filelock import FileLock

from toolkeep import Example, InputError, Turn
from toolkeep.data import atomic
from toolkeep.data.reading.chat import from_chat, to_chat
from toolkeep.data.reading.readers.rows import read_examples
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

    @cached_property
    def key(self) -> str:
        return self.example.near_key

    @cached_property
    def line(self) -> bytes:
        return dumps(self.to_row()).encode() + b"\n"

    def to_row(self) -> dict[str, Any]:
        ours = {"corrected": self.corrected, "learned": self.learned}
        earlier = {"replaces": self.replaces.to_row()} if self.replaces else {}
        # `learn` leaves out a row that is marked so.
        return to_chat(self.example) | {"review": ours | earlier} | ({"train": False} if self.skipped else {})

    @classmethod
    def from_row(cls, row: dict[str, Any], origin: str) -> "Decision":
        ours = row.get("review", {})
        earlier = cls.from_row(ours["replaces"], origin) if "replaces" in ours else None
        skipped, corrected = row.get("train") is False, bool(ours.get("corrected"))
        return cls(from_chat(row, origin), skipped, corrected, ours.get("learned"), earlier)


def as_written(example: Example) -> Example:
    """The example as `learn` will read it from a file, where only a system message can tell its time."""
    if example.now and example.calls:
        told = Turn("system", f"Today is {example.now:%Y-%m-%d}. The current time is {example.now:%H:%M}.")
        example = replace(example, history=(told, *example.history), now=None)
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
        # `erase` takes the same lock.
        with FileLock(self.path.with_name(f".{self.path.name}.lock")):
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
