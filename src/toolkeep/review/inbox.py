"""The requests that wait for a label. They are read and answered a little at a time, so the first shows soon."""

import logging
import random
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

from toolkeep import Answer, Example, InputError
from toolkeep.data.reading.faults import SHOWN, Fault
from toolkeep.data.reading.readers.files import find_files
from toolkeep.review.cards import dated
from toolkeep.review.decisions import Decision
from toolkeep.review.ranking import LOOKAHEAD, Ranking
from toolkeep.review.snapshot import Snapshot
from toolkeep.review.sources import read_requests

log = logging.getLogger(__name__)

_ROWS_A_STEP = 250
_FEWEST = 4
"""Answered requests to choose among, rather than keep the person waiting for more."""


class Inbox:
    """Use it from one thread at a time."""

    def __init__(self, paths: Sequence[str | Path], snapshot: Snapshot) -> None:
        self.paths = paths
        self.faults: dict[str, Fault] = {}
        self.reading: Iterator[Example | Fault] | None = None
        self._sizes: dict[Path, tuple[int, int]] = {}
        self._requests: dict[str, Example] = {}
        self._decided: Mapping[str, Decision] = {}
        self._random, self._shown = random.Random(0), ""
        self._start_over(snapshot)
        self.look_again()

    def _start_over(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._answers: dict[str, Answer] = {}
        waiting = (
            d.example for d in self._decided.values() if not d.skipped and d.key not in snapshot.labelled
        )
        self._ranking = Ranking([*snapshot.examples, *waiting])
        self._unanswered = self._random.sample(list(self._requests), len(self._requests))

    def follow(self, snapshot: Snapshot, decided: Mapping[str, Decision]) -> None:
        """Take note of new decisions, of undone ones, and of a new version."""
        if decided is not self._decided:
            for key in decided.keys() - self._decided.keys():
                self._ranking.remove(key)
                if not decided[key].skipped and key not in snapshot.labelled:
                    self._ranking.cover(decided[key].example)
            if undone := [key for key in self._decided if key not in decided and key in self._requests]:
                self._unanswered += undone
                self._shown = undone[-1]
            self._decided = decided
        if snapshot is not self._snapshot:
            self._start_over(snapshot)

    def forget(self, example: Example) -> None:
        self._requests.pop(example.meaning_key, None)

    def look_again(self) -> None:
        """Begin to read the files that are new or have changed, as a server's log does."""
        if self.reading is None:
            files = ((path, path.stat()) for path, _ in find_files(self.paths))
            sizes = {path: (status.st_size, status.st_mtime_ns) for path, status in files}
            if changed := [path for path, size in sizes.items() if self._sizes.get(path) != size]:
                starts = tuple(f"{path}:" for path in changed)
                self.faults = {at: f for at, f in self.faults.items() if not f"{at}:".startswith(starts)}
                self._sizes, self.reading = sizes, (row for path in changed for row in read_requests(path))

    def _waits(self, key: str) -> bool:
        return key in self._requests and key not in self._decided and key not in self._snapshot.labelled

    def __len__(self) -> int:
        return len(self._requests) - len(self._requests.keys() & {*self._snapshot.labelled, *self._decided})

    def step(self) -> bool:
        """Read some rows, and answer one request. False if there was nothing to do."""
        if self.reading is not None:
            self._read(list(islice(self.reading, _ROWS_A_STEP)))
        while self._unanswered and len(self._ranking) < LOOKAHEAD:
            if self._waits(key := self._unanswered.pop()):
                if answer := self._answer(key):
                    self._ranking.add(key, self._requests[key].request, answer)
                return True
        return self.reading is not None

    def _read(self, rows: list[Example | Fault]) -> None:
        for row in rows:
            if isinstance(row, Fault):
                self._report(row)
            elif (key := row.meaning_key) not in self._requests:
                self._requests[key] = row
                # In a random place, so that those that are answered are a fair sample of a long file.
                own, at = self._unanswered, self._random.randrange(len(self._unanswered) + 1)
                own.append(key)
                own[at], own[-1] = own[-1], own[at]
            elif row.calls:
                self._requests[key] = replace(self._requests[key], calls=row.calls, generated=row.generated)
        if len(rows) < _ROWS_A_STEP:
            self.reading = None

    def _report(self, fault: Fault) -> None:
        if len(self.faults) < SHOWN:
            log.warning("%s", fault)
        self.faults[fault.origin] = fault

    def _answer(self, key: str) -> Answer | None:
        if key not in self._answers:
            self._requests[key] = dated(self._requests[key])
            try:
                self._answers[key] = self._snapshot.answer(self._requests[key])
            except InputError as error:
                self._report(Fault(self._requests.pop(key).origin, str(error)))
        return self._answers.get(key)

    def next(self) -> tuple[Example, Answer] | None:
        """The same request until it is decided, and then the most useful one."""
        while not (self._waits(self._shown) and self._answer(self._shown)):
            self._ranking.remove(self._shown)
            while len(self._ranking) < _FEWEST and self.step():
                pass
            if not self._ranking:
                return None
            self._shown = self._ranking.best()
        return self._requests[self._shown], self._answers[self._shown]
