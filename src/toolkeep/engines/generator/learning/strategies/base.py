"""What a strategy decides. This one decides nothing: it is the paper's sequential fine-tuning."""

from __future__ import annotations

import random
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The public API names this class, also where torch is not installed.
    from torch import Tensor

    from toolkeep.engines.generator.learning.objective import Output
    from toolkeep.engines.generator.learning.recipe import StrategySettings
    from toolkeep.engines.generator.learning.task import Batch, Task
    from toolkeep.engines.generator.model.language_model import LanguageModel

State = Mapping[str, "Tensor"]


@dataclass(frozen=True)
class Step:
    rng: random.Random
    """Seeded for this step and the same in every process. Draw from nothing else."""
    batch_size: int
    closing: bool
    """Whether training is in its last part."""


class Strategy:
    """Train on the new task alone. Subclass this, and override what differs."""

    joint = False
    """Whether all tasks are trained on at once, as one."""
    shardable = True
    """Whether it works under FSDP, where a process holds only a part of each parameter."""

    def __init__(self, settings: StrategySettings, seed: int = 0) -> None:
        self.settings, self.seed = settings, seed

    def batches(self, new: Batch, step: Step) -> list[Batch]:
        """What this step trains on. The trainer packs the batches together."""
        return [new]

    def loss(self, outputs: list[Output]) -> Tensor:
        """The loss of one pass, which has a part of each batch. Passes are added up."""
        return sum((output.loss for output in outputs[1:]), outputs[0].loss)

    def penalty(self, model: LanguageModel) -> Tensor | None:
        """A loss on the weights, added once a step."""
        return None

    def finish_task(self, task: Task, model: LanguageModel) -> None:
        """Remember what later tasks will need."""

    def state(self) -> dict[str, Tensor]:
        """All that `finish_task` remembered, for a checkpoint."""
        return {}

    def restore(self, state: State) -> None:
        """Take back what `state` gave."""
