"""One cell of a sweep: learn the tasks in turn, and after each one score all that have been seen.

The cell's folder says how far it got, so that the same code starts a cell and resumes it:

    training-T/      the trainer's checkpoint, while task T is being learned
    learned/         the weights and the strategy's state after the last task learned
    outputs-T.jsonl  each test example's output after task T
    scores-T.json    that row of the matrices; written after the outputs
"""

import logging
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from toolkeep.engines.generator.learning import checkpoint, strategies
from toolkeep.engines.generator.learning.recipe import Recipe
from toolkeep.engines.generator.learning.strategies.base import Strategy
from toolkeep.engines.generator.learning.task import Task
from toolkeep.engines.generator.learning.trainer import train
from toolkeep.engines.generator.model.decoding import Decoder
from toolkeep.engines.generator.model.encoder import Encoder
from toolkeep.engines.generator.model.language_model import LanguageModel
from toolkeep.engines.generator.model.processes import processes
from toolkeep.engines.generator.model.prompt import context_needed
from toolkeep.engines.generator.model.resources import estimate
from toolkeep.paper.benchmark import Benchmark, BenchTask
from toolkeep.paper.folder import Cell
from toolkeep.paper.scoreboard import Scoreboard, task_order
from toolkeep.paper.settings import Settings
from toolkeep.progress import Listener, Progress
from toolkeep.tools.syntax import get_syntax

log = logging.getLogger(__name__)

_HELD_OUT = 64


@dataclass
class CellRun:
    cell: Cell
    benchmark: Benchmark
    settings: Settings
    folder: Path
    progress: Listener

    def __post_init__(self) -> None:
        cell, settings, benchmark = self.cell, self.settings, self.benchmark
        self.direct = cell.answers == "direct"
        self.strategy = strategies.create(cell.strategy, settings.strategy, cell.seed)
        self.order = task_order(benchmark, cell.seed)
        self.board = Scoreboard(benchmark, settings, self.folder, self.direct)
        self.model = model = LanguageModel.load(
            cell.model,
            cell.cell_settings["revision"],
            tuning=settings.tuning,
            runtime=settings.runtime,
            seed=cell.seed,
        )
        self.recipe = settings.recipe_for(model.size)
        context = context_needed(row for task in benchmark.tasks for row in task.train)
        syntax = get_syntax(benchmark.syntax)
        self.encoder = Encoder(model.tokenizer, syntax, benchmark.catalog, context, model.max_length)
        self.decoder = Decoder(model, self.encoder)

    def run(self) -> dict[str, Any]:
        """Finish the cell, and return what was measured, as fields of a `Run`."""
        stages = [self.order] if self.strategy.joint else [[task] for task in self.order]
        # Every row is encoded first, so that one that does not fit the model stops nothing halfway.
        tasks = [self._task(stage) for stage in stages]
        tested = [
            sum(len(self.encoder.sample(row, direct=self.direct)) for row in t.test) for t in self.order
        ]
        trained: list[dict[str, Any]] = []
        if saved := checkpoint.load(self.folder / "learned"):
            sections, notes = saved
            trained = notes["trained"]
            self.model.load_weights(sections["weights"])
            self.strategy.restore(sections.get("strategy", {}))
        self._announce(tasks, tested, len(trained))

        rows = []
        for t, task in enumerate(tasks):
            if t == len(trained):
                trained.append(self._learn(task, t))
                state = {"weights": self.model.weights(), "strategy": self.strategy.state()}
                checkpoint.save(self.folder / "learned", state, {"trained": trained})
            if processes().is_main:
                shutil.rmtree(self.folder / f"training-{t}", ignore_errors=True)
            rows.append(self._row(self.order if self.strategy.joint else self.order[: t + 1], t))
        return self.board.summary(self.order, rows, trained) | {
            "joint": self.strategy.joint,
            "parameters": self.model.size,
        }

    def _task(self, stage: Sequence[BenchTask]) -> Task:
        samples, held_out = [], []
        for task in stage:
            own = [self.encoder.sample(row, direct=self.direct) for row in task.train]
            # Without a fixed length, training needs rows to stop on, and those are never test rows.
            held = 0 if self.recipe.steps or self.recipe.epochs else min(_HELD_OUT, len(own) // 10)
            held_out += own[:held]
            samples += own[held:]
        tail = 0 if self.direct else len(self.encoder.tokens(self.encoder.syntax.closing))
        return Task(stage[0].name if len(stage) == 1 else "all tasks", samples, held_out, tail=tail)

    def _task_recipe(self) -> Recipe:
        """`recipe.steps` counts for each task, so a joint run gets the steps of them all."""
        if self.strategy.joint and self.recipe.steps:
            return self.recipe.changed({"steps": self.recipe.steps * len(self.order)})
        return self.recipe

    def _announce(self, tasks: Sequence[Task], tested: Sequence[int], learned: int) -> None:
        recipe, tokens = self._task_recipe(), 0.0
        replays = type(self.strategy).batches is not Strategy.batches
        for t, task in list(enumerate(tasks))[learned:]:
            rows = (
                recipe.steps * recipe.batch_size if recipe.steps else (recipe.epochs or 1) * len(task.samples)
            )
            tokens += rows * fmean(map(len, task.samples)) * (2 if replays and t else 1)
            tokens += sum(tested if self.strategy.joint else tested[: t + 1]) / 2  # No backward pass.
        start = f"Going on after {learned} of {len(tasks)} tasks. The rest" if learned else "It"
        log.info("%s takes %s.", start, estimate(self.model, round(tokens)))

    def _learn(self, task: Task, t: int) -> dict[str, Any]:
        trained = train(
            self.model,
            task,
            self.strategy,
            self._task_recipe(),
            seed=self.cell.seed,
            checkpoint=self.folder / f"training-{t}",
            progress=self.progress,
            run_name=f"{self.folder.name[-100:]}-{t}",
        )
        clock = time.monotonic()
        self.strategy.finish_task(task, self.model)
        seconds = trained.seconds + time.monotonic() - clock
        return {"steps": trained.steps, "presentations": trained.presentations, "seconds": seconds}

    def _row(self, seen: Sequence[BenchTask], t: int) -> Any:
        if (row := processes().on_main(lambda: self.board.saved(t))) is not None:
            return row
        began, done = time.monotonic(), 0
        examples = [row for task in seen for row in task.test]

        def finished() -> None:
            nonlocal done
            done = min(done + processes().size, len(examples))
            left = (len(examples) - done) * (time.monotonic() - began) / done
            self.progress(Progress("Scoring", done, len(examples), left))

        constrained = self.settings.constrained
        decoded = self.decoder.decode_examples(
            examples, constrained=constrained, direct=self.direct, finished=finished
        )
        replies = [(result.text, result.complete) for result in decoded]
        return processes().on_main(lambda: self.board.record(seen, t, replies, began, hold=not self.direct))
