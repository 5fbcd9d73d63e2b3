"""Write generated examples to files: all at once, or row by row as a teacher supplies them."""

import json
import logging
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from toolkeep.data import atomic
from toolkeep.data.example import NO_CALL, Example
from toolkeep.data.reading.chat import from_chat, to_chat
from toolkeep.data.reading.checks import wording
from toolkeep.data.reading.validation import validated
from toolkeep.data.writing.teacher import Stated, Teacher, judge, judge_near_miss, proposals
from toolkeep.errors import InputError
from toolkeep.tools.json_text import dumps
from toolkeep.tools.tool import Catalog, Tool

log = logging.getLogger(__name__)

BATCH = 8
PATIENCE = 5
"""Replies in a row without a usable example, after which a tool is given up."""


def as_lines(examples: Iterable[Example]) -> bytes:
    return "".join(dumps(to_chat(example)) + "\n" for example in examples).encode()


def write(path: Path, content: bytes, *, append: bool = False) -> None:
    """Append, or else replace the file in one step."""
    if append or (path.exists() and not path.is_file()):
        with atomic.writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(content)
    else:
        atomic.write(path, content)


def _resume(path: Path, catalog: Catalog) -> list[Example]:
    """The rows of an earlier run. The file is touched only once it is known to be such a run's."""
    *lines, rest = (path.read_bytes() if path.is_file() else b"").split(b"\n")
    examples, torn = [], False
    for number, line in enumerate([*lines, rest], 1):
        try:
            if line.strip():
                examples.append(from_chat(json.loads(line), f"{path}:{number}"))
        except (InputError, ValueError, RecursionError) as error:
            torn = number > len(lines) and b'{"messages":['.startswith(line[:13])
            if not torn:
                raise InputError(f"{path}:{number}: not a generated example; choose another file") from error
    for example in examples:
        try:
            if not example.generated:
                raise InputError("not a generated example")
            if all(call.name in catalog for call in example.calls):
                validated(example, catalog)
        except InputError as error:
            raise InputError(f"{example.origin}: {error}; choose another file") from error
    if torn:
        log.warning("%s: dropped the last line, which an interrupted run left unfinished", path)
        write(path, b"".join(line + b"\n" for line in lines))
    else:
        write(path, b"\n" if rest else b"", append=True)
    return examples


@dataclass
class Harvest:
    train: list[Example]
    test: list[Example]
    resumed: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    """By reason. A reply without any row counts as one."""


class _Collector:
    def __init__(self, catalog: Catalog, out: Path, test_out: Path | None, have: Iterable[Example]) -> None:
        self.out, self.test_out = out, test_out
        train, test = _resume(out, catalog), _resume(test_out, catalog) if test_out else []
        self.harvest = Harvest(train, test, resumed=len(train) + len(test))
        self.seen = {example.near_key for example in (*have, *train, *test)}
        self.in_train, self.in_test = set(map(wording, train)), set(map(wording, test))

    def add(self, example: Example | str, *, test_wanted: bool) -> bool:
        if isinstance(example, str) or example.near_key in self.seen:
            self.harvest.rejected[example if isinstance(example, str) else "duplicate"] += 1
            return False
        self.seen.add(example.near_key)
        # One wording stays on one side, so that the test holds no training row with other values.
        key = wording(example)
        test = key in self.in_test or (test_wanted and key not in self.in_train)
        (self.in_test if test else self.in_train).add(key)
        (self.harvest.test if test else self.harvest.train).append(example)
        write(self.test_out if test and self.test_out else self.out, as_lines([example]), append=True)
        return True

    def collect(self, teacher: Teacher, tool: Tool, stated: Stated, count: int, seed: int) -> None:
        self._fill(
            tool.name, count, seed, partial(teacher.ask, tool), partial(judge, tool=tool, stated=stated)
        )

    def collect_near_misses(self, teacher: Teacher, catalog: Catalog, count: int, seed: int) -> None:
        """A no-call row names no tool, so each tool in turn brings their total up to its share."""
        short = 0
        for number, tool in enumerate(catalog.values(), 1):
            ask = partial(teacher.ask_near_misses, tool, catalog)
            short += self._fill(NO_CALL, number * count - short, seed, ask, judge_near_miss)

    def _fill(
        self,
        group: str,
        count: int,
        seed: int,
        ask: Callable[[int, int, list[str]], str],
        verdict: Callable[[dict[str, Any]], Example | str],
    ) -> int:
        """Ask until the group has `count` training rows, and return how many it still lacks."""

        def own(examples: list[Example]) -> list[str]:
            return [example.request for example in examples if group in example.tools]

        # A resumed run must not replay the seeds that gave its first rows.
        seed, fruitless = (seed + 1009 * len(own(self.harvest.train))) % 2**30, 0
        while len(made := own(self.harvest.train)) < count and fruitless < PATIENCE:
            log.info(
                "%s: %d of %d (%d rejected in all)",
                group,
                len(made),
                count,
                self.harvest.rejected.total(),
            )
            seed, fruitless = seed + 1, fruitless + 1
            rows = proposals(ask(min(BATCH, count - len(made) + 1), seed, made[-BATCH:]))
            if not rows:
                self.harvest.rejected["unreadable reply"] += 1
            for row in rows:
                if (trained := len(own(self.harvest.train))) >= count:
                    break
                behind = self.test_out is not None and len(own(self.harvest.test)) * 10 < trained
                if self.add(verdict(row), test_wanted=behind):
                    fruitless = 0
        if len(made) < count:
            message = "%s has %d of %d examples: %d replies in a row gave none. Try a stronger teacher"
            log.warning(message, group, len(made), count, PATIENCE)
        return max(0, count - len(made))


def from_teacher(
    teacher: Teacher,
    catalog: Catalog,
    out: Path,
    stated: Stated,
    *,
    count: int = 100,
    test_out: Path | None = None,
    have: Iterable[Example] = (),
    seed: int = 0,
    near_misses: int = 0,
) -> Harvest:
    """Add to `out` until each tool has `count` examples there, none of them a near copy of one in `have`."""
    collector = _Collector(catalog, out, test_out, have)
    for tool in catalog.values():
        collector.collect(teacher, tool, stated, count, seed)
    collector.collect_near_misses(teacher, catalog, near_misses, seed)
    return collector.harvest
