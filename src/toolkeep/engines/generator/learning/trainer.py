"""The one training loop, behind `learn` and `bench`, on one process or many."""

import logging
import math
import random
import re
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from toolkeep.engines.generator.learning import checkpoint as checkpoints
from toolkeep.engines.generator.learning.objective import accumulate, assess
from toolkeep.engines.generator.learning.optimizer import Optimizer
from toolkeep.engines.generator.learning.recipe import Recipe
from toolkeep.engines.generator.learning.schedule import Check, Schedule
from toolkeep.engines.generator.learning.strategies.base import Step, Strategy
from toolkeep.engines.generator.learning.task import Batch, Stream, Task
from toolkeep.engines.generator.learning.tracking import tracking
from toolkeep.engines.generator.model.allocation import explain_out_of_memory
from toolkeep.engines.generator.model.language_model import LanguageModel
from toolkeep.engines.generator.model.parallel import laid_out_like, whole
from toolkeep.engines.generator.model.processes import processes
from toolkeep.errors import InputError, ToolkeepError
from toolkeep.progress import Listener, Progress, ignore

log = logging.getLogger(__name__)

_TYPICAL_STEPS = 3
_WHOLE_STEPS = 4
"""For this many steps every sample keeps its tail, so that a new model learns how a call ends."""


@dataclass
class Trained:
    steps: int = 0
    presentations: int = 0
    """Examples trained on, counting repeats and replay."""
    seconds: float = 0.0
    loss: float = math.nan
    """Of the last step."""
    reason: str = ""
    """Why it ended."""


def train(
    model: LanguageModel,
    task: Task,
    strategy: Strategy,
    recipe: Recipe,
    *,
    seed: int = 0,
    checkpoint: Path | None = None,
    progress: Listener = ignore,
    run_name: str | None = None,
) -> Trained:
    """Train on one task, going on from `checkpoint` if that folder holds one. The caller removes it after."""
    if not task.samples:
        raise InputError(f"{task.name}: there are no examples to train on")
    if model.sharded and not strategy.shardable:
        raise InputError(f"{type(strategy).__name__} needs whole parameters; use runtime.parallel=ddp")
    began = time.monotonic()
    stream = Stream(task, recipe.batch_size, seed)

    def draw(number: int, closing: bool) -> list[Batch]:
        step = Step(random.Random(f"{seed}/{task.name}/{number}"), recipe.batch_size, closing)
        return strategy.batches(stream.batch(number), step)

    typical = [sample for number in range(_TYPICAL_STEPS) for batch in draw(number, True) for sample in batch]
    with explain_out_of_memory():
        optimizer = Optimizer(
            model, recipe, (typical[at : at + 12] for at in range(0, min(36, len(typical)), 12))
        )
    run = _Run(model, optimizer, Schedule.plan(recipe, stream.steps_per_epoch, task.least))
    if checkpoint:
        run.restore(checkpoint)
    schedule, trained = run.schedule, run.trained
    began -= trained.seconds
    saved_at = trained.seconds
    watched, watched_name = _watched(task)
    name = re.sub(r"[^\w.-]+", "-", run_name or task.name)[:120]

    with explain_out_of_memory(), model.training_products(), tracking(model.runtime, name) as track:
        while schedule.end is None or trained.steps < schedule.end:
            number = trained.steps
            batches = draw(number, schedule.closing(number))
            if number >= _WHOLE_STEPS:
                batches[0] = _without_tails(batches[0], task.tail)

            trained.loss = accumulate(model, batches, strategy.loss, run.optimizer.scale)
            if (penalty := strategy.penalty(model)) is not None:
                run.optimizer.scale(penalty).backward()
                trained.loss += penalty.item()
            if not (math.isfinite(trained.loss) and run.optimizer.step(schedule.rate(number), trained.loss)):
                raise ToolkeepError(
                    f"{task.name}: the loss or its gradient is not finite at step {number + 1}, so nothing was "
                    "kept; lower recipe.learning_rate, or use runtime.precision=fp32 or bf16"
                )
            trained.steps += 1
            trained.presentations += sum(map(len, batches))
            track({"loss": trained.loss, "rate": schedule.rate(number)}, trained.steps)

            if schedule.end is None:
                run.update_average()
                if trained.steps >= schedule.next_check:
                    schedule.record(check := run.check(watched, task.must_fit), recipe, watched_name)
                    track({"held_out_loss": check.loss}, trained.steps)
                    log.debug("%s: %s", task.name, check)
            # Decisions by the clock follow the main process's, or the processes would part ways.
            trained.seconds = processes().share(time.monotonic() - began)
            schedule.limit(trained.steps, trained.seconds, recipe)
            if checkpoint and trained.seconds - saved_at >= recipe.checkpoint_seconds:
                run.save(checkpoint)
                saved_at = trained.seconds
            total = schedule.earliest_end
            left = (total - trained.steps) * trained.seconds / trained.steps
            progress(
                Progress(f"Learning {task.name}", trained.steps, total, left, not schedule.end, trained.loss)
            )
    return replace(trained, reason=schedule.reason)


def _watched(task: Task) -> tuple[Batch, str]:
    """With too few examples to hold any out, all that can be watched is the fit."""
    name = "held-out examples" if task.held_out else "training examples (too few to hold any out)"
    return _without_tails(task.held_out or task.samples[:32], task.tail), name


def _without_tails(batch: Batch, tail: int) -> Batch:
    """Later tokens cannot affect earlier ones, so this only saves work. The first sample keeps the ending alive."""
    cut = [replace(s, target=s.target[:-tail]) if 0 < 2 * tail < len(s.target) else s for s in batch[1:]]
    return [*batch[:1], *cut]


class _Run:
    """Everything that changes during training, and so everything in a checkpoint."""

    def __init__(self, model: LanguageModel, optimizer: Optimizer, schedule: Schedule) -> None:
        self.model, self.optimizer, self.schedule, self.trained = model, optimizer, schedule, Trained()
        self.weights = model.trainable()
        self.average: dict[str, Tensor] = {}

    @torch.no_grad()
    def update_average(self) -> None:
        """A moving average over about the last fifth of the steps. It foretells what the decay will reach."""
        share = min(1.0, 5 / self.trained.steps)
        for name, weight in self.weights.items():
            if name in self.average:
                self.average[name].lerp_(weight, share)
            else:
                self.average[name] = weight.detach().clone()

    @torch.no_grad()
    def _swap_average(self) -> None:
        for name, weight in self.weights.items():
            current = weight.detach().clone()
            weight.copy_(self.average[name])
            self.average[name] = current

    def check(self, watched: Batch, must_fit: Batch) -> Check:
        self._swap_average()
        results = assess(self.model, [*watched, *must_fit])
        self._swap_average()
        return Check(
            self.trained.steps,
            loss=fmean(loss for loss, _ in results[: len(watched)]),
            probability=fmean(math.exp(-loss) for loss, _ in results[: len(watched)]),
            all_right=all(right for _, right in results),
            fits=all(right for _, right in results[len(watched) :]),
        )

    def save(self, folder: Path) -> None:
        average = {name: whole(tensor).cpu() for name, tensor in self.average.items()}
        sections = {"weights": self.model.weights(), "average": average, "optimizer": self.optimizer.state()}
        checkpoints.save(
            folder, sections, {"trained": asdict(self.trained), "schedule": asdict(self.schedule)}
        )

    def restore(self, folder: Path) -> None:
        if (saved := checkpoints.load(folder)) is None:
            return
        sections, notes = saved
        self.model.load_weights(sections["weights"])
        self.optimizer.restore(sections.get("optimizer", {}))
        self.average = {n: laid_out_like(t, self.weights[n]) for n, t in sections.get("average", {}).items()}
        checks = [Check(**check) for check in notes["schedule"].pop("checks")]
        self.schedule, self.trained = (
            Schedule(**notes["schedule"], checks=checks),
            Trained(**notes["trained"]),
        )
        log.info("Going on from step %d of an interrupted run.", self.trained.steps)
