"""A sweep's folder. Several jobs may share one: a cell is claimed by a lock, which dies with its process."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout
from pydantic import BaseModel

from toolkeep.errors import InputError
from toolkeep.paper.results import RUNS, Answers, Run, parse, read_json
from toolkeep.store.files import write

PLAN, RESULT = "cell.json", "run.json"


class Cell(BaseModel):
    """One run of a sweep, with everything that its results depend on."""

    benchmark: str
    model: str
    strategy: str
    answers: Answers
    seed: int
    data: str
    settings: dict[str, Any]
    cell_settings: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.benchmark}, {self.model}, {self.strategy}, {self.answers}, seed {self.seed}"

    @property
    def path(self) -> str:
        words = [self.benchmark, self.model.rpartition("/")[2], self.strategy, self.answers, str(self.seed)]
        readable = "-".join(re.sub(r"[^A-Za-z0-9.]+", "_", word)[:40] for word in words)
        return f"cells/{readable}-{hashlib.sha256(ascii(str(self)).encode()).hexdigest()[:8]}"

    def shared_with(self, other: "Cell") -> dict[str, Any]:
        """What must be equal for the two to stand in one sweep."""
        shared = {**self.settings, "data": self.data}
        for key, applies in (
            ("revision", self.model == other.model),
            ("strategy", self.strategy == other.strategy),
            ("tools", self.answers == other.answers),
        ):
            if applies:
                shared[key] = self.cell_settings.get(key)
        return dict(flat(shared))


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = FileLock(path / ".lock")
        self._claim: BaseFileLock | None = None

    def open(self, cells: list[Cell]) -> None:
        """Make the folder, or check that these cells fit those in it."""
        if (self.path / RUNS).exists() and not (self.path / "cells").is_dir():
            raise InputError(
                f"{self.path}: its {RUNS} has no cells beside it and would be lost; use another --out"
            )
        try:
            (self.path / "cells").mkdir(parents=True, exist_ok=True)
            with self._lock:
                self._check(cells)
        except OSError as error:
            raise InputError(f"{self.path}: cannot be written ({error}); use another --out") from error

    def result(self, cell: Cell) -> Run | None:
        path = self.path / cell.path / RESULT
        return parse(read_json(path), str(path)) if path.exists() else None

    def claim(self, cell: Cell) -> bool:
        """Take the cell, unless it is finished or another job has it."""
        folder = self.path / cell.path
        with self._lock:
            self._check([cell])
            if (folder / RESULT).exists():
                return False
            folder.mkdir(exist_ok=True)
            self._claim = _try_lock(folder)
            if self._claim:
                write_json(folder / PLAN, cell.model_dump())
            return self._claim is not None

    def release(self) -> None:
        if self._claim:
            self._claim.release()

    def collect(self) -> None:
        """Rebuild `runs.json` from the finished cells."""
        with self._lock:
            paths = sorted(self.path.glob(f"cells/*/{RESULT}"))
            write_json(self.path / RUNS, [parse(read_json(path), str(path)).model_dump() for path in paths])

    def _check(self, cells: list[Cell]) -> None:
        for other in self._begun():
            for cell in (cell for cell in cells if cell.benchmark == other.benchmark):
                was, now = other.shared_with(cell), cell.shared_with(other)
                # A finished cell of an earlier release lacks the settings that were added since.
                names = [name for name in was if name in now and was[name] != now[name]]
                if names:
                    changes = "; ".join(
                        f"{name} was {was[name]} and is now {now[name]}" for name in names[:6]
                    )
                    raise InputError(
                        f"{self.path}: it holds {cell.benchmark} runs with other settings ({changes}). Use "
                        "another --out, or the earlier settings; toolkeep report takes several folders"
                    )

    def _begun(self) -> Iterator[Cell]:
        """The cells that are running or have saved work. One that failed at once binds nobody."""
        for plan in sorted(self.path.glob(f"cells/*/{PLAN}")):
            files = (name for _, _, names in os.walk(plan.parent) for name in names)
            if all(name in (PLAN, ".lock") for name in files) and (lock := _try_lock(plan.parent)):
                lock.release()
                continue
            try:
                yield Cell.model_validate(read_json(plan))
            except ValueError as error:
                raise InputError(
                    f"{plan}: it is damaged; remove its folder to run that cell again"
                ) from error


def write_json(path: Path, value: Any) -> None:
    write(path, (json.dumps(value, indent=1) + "\n").encode())


def _try_lock(folder: Path) -> BaseFileLock | None:
    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def flat(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
