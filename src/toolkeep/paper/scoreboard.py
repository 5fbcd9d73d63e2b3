"""A cell's rows of scores and its outputs, on disk, whichever engine answers."""

import json
import logging
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from toolkeep.engines.base import Prediction, Query
from toolkeep.engines.generator.grounding import Grounding
from toolkeep.errors import InputError
from toolkeep.paper import marking
from toolkeep.paper.benchmark import Benchmark, BenchTask, Score
from toolkeep.paper.folder import write_json
from toolkeep.paper.results import Matrices, read_json
from toolkeep.paper.settings import Settings
from toolkeep.store.files import write
from toolkeep.tools.syntax import get_syntax

log = logging.getLogger(__name__)

UNTAUGHT = "untaught"
"""What stands for a task's number in the row that is scored before any example."""


def task_order(benchmark: Benchmark, seed: int) -> list[BenchTask]:
    return random.Random(f"{seed}/order").sample(list(benchmark.tasks), len(benchmark.tasks))


@dataclass(frozen=True)
class Scoreboard:
    benchmark: Benchmark
    settings: Settings
    folder: Path
    direct: bool

    def saved(self, t: int | str) -> Any:
        path = self.folder / f"scores-{t}.json"
        return read_json(path) if path.exists() else None

    def _mended(self, seen: Sequence[BenchTask], texts: Sequence[str]) -> dict[int, str]:
        """The generator's replies that a store would change as it holds them to their requests, by position."""
        syntax, catalog, mended = get_syntax(self.benchmark.syntax), self.benchmark.catalog, {}
        grounding = Grounding(catalog, (row for task in seen for row in task.train))
        examples = [row for task in seen for row in task.test]
        for number, (example, text) in enumerate(zip(examples, texts, strict=True)):
            try:
                calls = tuple(syntax.parse(text, catalog))
            except InputError:
                continue  # It is a miss either way, as is a call that breaks its schema.
            if not any(map(catalog.problem, calls)):
                held = grounding.check(Prediction(calls), Query(replace(example, calls=(), answer=None)))
                if held.problem or held.calls != calls:
                    mended[number] = syntax.write(() if held.problem else held.calls, catalog)
        return mended

    def record(
        self,
        seen: Sequence[BenchTask],
        t: int | str,
        replies: Sequence[tuple[str, bool]],
        began: float,
        *,
        hold: bool = False,
    ) -> dict[str, Any]:
        """Mark the replies to these tasks' test rows. Each is its text, and whether it was complete.

        With `hold`, they are also held to their requests, which gives a second set of scores.
        """
        examples, texts = [row for task in seen for row in task.test], [text for text, _ in replies]
        syntax, catalog = get_syntax(self.benchmark.syntax), self.benchmark.catalog
        marks = (
            marking.mark_direct(examples, texts)
            if self.direct
            else marking.mark_calls(self.benchmark, examples, texts, self.settings.call_seconds)
        )
        names = [task.name for task in seen for _ in task.test]
        lines: list[dict[str, Any]] = [
            {
                "task": name,
                "request": example.request,
                "expected": example.answer if self.direct else syntax.write(example.calls, catalog),
                "expected_answer": example.answer,
                "output": text,
                "complete": complete,
                **vars(mark),
            }
            for name, example, (text, complete), mark in zip(names, examples, replies, marks, strict=True)
        ]

        def scores(marks: Sequence[marking.Mark]) -> dict[Score, list[float]]:
            return {
                score: [
                    fmean(m.right[score] for m, n in zip(marks, names, strict=True) if n == task.name)
                    for task in seen
                ]
                for score in marks[0].right
            }

        row: dict[str, Any] = {"scores": scores(marks)}
        if hold:
            mended = self._mended(seen, texts)
            changed = [examples[number] for number in mended]
            again = marking.mark_calls(
                self.benchmark, changed, [*mended.values()], self.settings.call_seconds
            )
            for (number, text), mark in zip(mended.items(), again, strict=True):
                marks[number], lines[number]["mended"] = mark, {"output": text, **vars(mark)}
            row["mended"] = scores(marks)
        write(
            self.folder / f"outputs-{t}.jsonl",
            "".join(json.dumps(line) + "\n" for line in lines).encode(),
        )
        row["seconds"] = time.monotonic() - began
        write_json(self.folder / f"scores-{t}.json", row)
        headline = row["scores"]["answer" if self.direct else self.benchmark.headline]
        log.info("  %s", ", ".join(f"{task.name} {x:.1%}" for task, x in zip(seen, headline, strict=True)))
        return row

    def summary(
        self, order: Sequence[BenchTask], rows: Sequence[Any], trained: Sequence[Any]
    ) -> dict[str, Any]:
        """What was measured, as fields of a `Run`."""

        def matrices(key: str) -> Matrices:
            return {score: [row[key][score] for row in rows] for score in rows[0][key]}

        return {
            "tasks": [task.name for task in order],
            "matrices": matrices("scores"),
            "mended": matrices("mended") if "mended" in rows[0] else {},
            "examples_trained": sum(stage["presentations"] for stage in trained),
            "steps": sum(stage["steps"] for stage in trained),
            "training_seconds": round(sum(stage["seconds"] for stage in trained), 1),
            "scoring_seconds": round(sum(row["seconds"] for row in rows), 1),
        }
