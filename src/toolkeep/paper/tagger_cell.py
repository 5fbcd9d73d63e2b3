"""A cell for the tagger. It teaches an ordinary store, which is also how the cell resumes."""

import math
import shutil
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import onnx

from toolkeep.engines.base import Query
from toolkeep.paper.benchmark import Benchmark, BenchTask
from toolkeep.paper.folder import Cell, write_json
from toolkeep.paper.results import read_json
from toolkeep.paper.scoreboard import UNTAUGHT, Scoreboard, task_order
from toolkeep.paper.settings import Settings
from toolkeep.progress import Listener, Progress
from toolkeep.store.store import HEAD, Store
from toolkeep.tools.syntax import get_syntax
from toolkeep.workflows.caller import Caller
from toolkeep.workflows.init import init
from toolkeep.workflows.learn import learn

TAGGER = "tagger"
"""What stands in a run's `strategy`: it needs none."""
READER = "reader"
"""What stands in its `model` where no encoder is named."""


@dataclass
class TaggerRun:
    cell: Cell
    benchmark: Benchmark
    settings: Settings
    folder: Path
    progress: Listener

    def run(self) -> dict[str, Any]:
        """As `CellRun.run`. A benchmark measures what is forgotten, so the gate refuses nothing."""
        order, path = task_order(self.benchmark, self.cell.seed), self.folder / "learned"
        if not (path / HEAD).exists():
            shutil.rmtree(path, ignore_errors=True)
            init(path, engine=TAGGER, encoder=None if self.cell.model == READER else self.cell.model)
        store, syntax, catalog = Store(path), get_syntax(self.benchmark.syntax), self.benchmark.catalog
        board = Scoreboard(self.benchmark, self.settings, self.folder, direct=False)
        if (untaught := board.saved(UNTAUGHT)) is None:
            began, caller = time.monotonic(), Caller(path, version=0, floor=0)
            examples, replies = [row for task in order for row in task.test], []
            for example in examples:
                [answer] = caller.answer([Query(example, definitions=catalog, policies=False)])
                replies.append((syntax.write(answer.calls, catalog), True))
                self.progress(Progress("Scoring before any example", len(replies), len(examples)))
            untaught = board.record(order, UNTAUGHT, replies, began)
        rows, seconds = [], 0.0
        for t, task in enumerate(order):
            seconds += self._learn(path, task, self.folder / f"seconds-{t}.json")
            if (row := board.saved(t)) is None:
                began, examples = time.monotonic(), [row for seen in order[: t + 1] for row in seen.test]
                outcomes = Caller(path, floor=0).score(examples, self.progress).outcomes
                replies = [(syntax.write(outcome.calls, catalog), True) for outcome in outcomes]
                row = board.record(order[: t + 1], t, replies, began)
            rows.append(row)
        trained = [version.training for version in store.versions() if version.training]
        files = store.verified_files(store.current())
        graphs = (onnx.load(files[name]).graph for name in files if name.endswith(".onnx"))
        weights = (math.prod(tensor.dims) for graph in graphs for tensor in graph.initializer)
        measured = {"joint": False, "parameters": sum(weights), "training_seconds": round(seconds, 1)}
        return board.summary(order, rows, trained) | measured | {"untaught": untaught["scores"]}

    def _learn(self, store: Path, task: BenchTask, done: Path) -> float:
        """The seconds of the whole step. A version counts only its heads, and not the reading of requests."""
        if not done.exists():
            began = time.monotonic()
            learn(
                store,
                tools=task.tools,
                examples=[replace(row, answer=None) for row in task.train],
                corrections=False,
                seed=self.cell.seed,
                settings={TAGGER: self.cell.cell_settings["strategy"]},
                force=True,
                progress=self.progress,
            )
            write_json(done, time.monotonic() - began)
        return float(read_json(done))
