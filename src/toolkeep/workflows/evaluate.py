"""Scoring a version."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

from toolkeep.data.example import Example
from toolkeep.data.reading.faults import count
from toolkeep.data.reading.inputs import read_inputs
from toolkeep.errors import InputError, NoCases
from toolkeep.progress import Listener, ignore
from toolkeep.scoring.outcome import Evaluation
from toolkeep.store.store import Store
from toolkeep.workflows.caller import Caller

log = logging.getLogger(__name__)


def evaluate(
    store: str | Path,
    *paths: str | Path,
    examples: Iterable[Example] = (),
    version: int | None = None,
    floor: float | None = None,
    against: int | None = None,
    device: Literal["auto", "cpu"] = "auto",
    mapping: Mapping[str, str] | None = None,
    progress: Listener = ignore,
) -> Evaluation:
    """Score a version's answers. Of a folder with `test.*` files, only those count.

    With no paths and no examples, it scores the gate's cases, without the built-in small talk.
    `against` is a version to compare with.
    """
    opened, given = Store(store), list(examples)
    scored = opened.version(version)
    if paths or given:
        rows = _read(opened, scored.number, paths, given, mapping)
    elif not (rows := opened.cases(scored, built_in=False)):
        raise NoCases(f"{store} has no held-out cases; name a file of examples to score")

    def score(number: int) -> Evaluation:
        caller = Caller(store, version=number, floor=floor, device=device)
        return caller.score(rows, progress, held_out=not (paths or given))

    earlier = None if against is None else score(against).outcomes
    return replace(score(scored.number), earlier=earlier)


def _read(
    store: Store,
    number: int,
    paths: tuple[str | Path, ...],
    given: list[Example],
    mapping: Mapping[str, str] | None,
) -> list[Example]:
    version = store.version(number)
    inputs = read_inputs(paths, version.known, examples=given, mapping=mapping)
    # Training rows count if they were named, or if their folder has nothing else.
    folders = [Path(path) for path in paths if Path(path).is_dir()]
    with_tests = [folder for folder in folders if any(_within(row, folder) for row in inputs.test)]
    rows = inputs.test + [row for row in inputs.train if not any(_within(row, f) for f in with_tests)]
    if not rows:
        raise InputError(f"{', '.join(map(str, paths))}: there are no examples to score; name a file of them")
    if absent := sorted({call.name for row in rows for call in row.calls}.difference(version.catalog)):
        log.warning("version %d cannot call %s, so those examples are misses", number, ", ".join(absent))
    trained = {
        row.example.request_key
        for row in store.rows(version)
        if row.split in ("train", "correction") or (row.split != "pin" and version.tagged(row.example.tools))
    }
    if seen := sum(row.request_key in trained for row in rows):
        log.warning("the model was trained on %s of these, which flatters the score", count(seen, "request"))
    return rows


def _within(example: Example, folder: Path) -> bool:
    return Path(example.origin).is_relative_to(folder)
