"""The generator behind the boundary. Importing this needs no torch."""

import gc
import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from toolkeep.data.example import Example
from toolkeep.engines.base import Files, Lesson, Predictor, Trained
from toolkeep.engines.generator.learning import strategies
from toolkeep.engines.generator.learning.recipe import Recipe, StrategySettings
from toolkeep.engines.generator.model.settings import Runtime
from toolkeep.errors import require_generator
from toolkeep.progress import Listener
from toolkeep.store.version import Version

log = logging.getLogger(__name__)

LATER_RATE = 0.5
"""Weights that already write calls have less to learn, and more that large steps would shake loose."""
_DECLINE_RATE = 0.15
"""A decline is one token, so in a task of declines a step follows little but its two or three replayed calls."""


@dataclass(frozen=True)
class GeneratorLearner:
    recipe: Recipe
    strategy: str | None
    strategy_settings: StrategySettings
    runtime: Runtime
    examples: Callable[[], Iterable[Example]] = tuple
    """Those that it was trained on, which it consults as it answers."""

    def faults(self, version: Version, examples: Sequence[Example]) -> list[str | None]:
        require_generator("this store's generator")
        from toolkeep.engines.generator.weights import faults

        return faults(version, examples)

    def fit(self, lesson: Lesson, start: Files, out: Path, progress: Listener) -> Trained:
        require_generator("training this store's generator")
        trained = self._train(lesson, start, out, progress)
        gc.collect()  # A model has reference cycles, and the gate is about to load another.
        return trained

    def _train(self, lesson: Lesson, start: Files, out: Path, progress: Listener) -> Trained:
        from toolkeep.engines.generator.curriculum import curriculum
        from toolkeep.engines.generator.learning.trainer import train
        from toolkeep.engines.generator.model.resources import estimate
        from toolkeep.engines.generator.weights import encoder_for, load_version, save_weights

        name, version, recipe = self.strategy or strategies.DEFAULT_STRATEGY, lesson.version, self.recipe
        strategy = strategies.create(name, self.strategy_settings, lesson.seed)
        model = load_version(start, version, self.runtime, lesson.seed)
        task, earlier = curriculum(lesson, encoder_for(model, version), joint=strategy.joint)
        if start and recipe.learning_rate is None:
            declines = 2 * sum(len(sample.target) == 1 for sample in task.samples) > len(task.samples)
            share = _DECLINE_RATE if declines else LATER_RATE
            recipe = recipe.changed({"learning_rate": share * recipe.peak_rate(model.tuning)})
        # A strategy's memory is made anew from the stored examples, so it follows every migration and rollback.
        if earlier.samples:
            strategy.finish_task(earlier, model)
        cost = estimate(model, sum(map(len, task.samples)) * 3 // 2)
        if cost.seconds > 300:
            log.info("An epoch of the %d examples would take %s.", len(task.samples), cost)
        done = train(
            model,
            task,
            strategy,
            recipe,
            seed=lesson.seed,
            checkpoint=out,
            progress=progress,
            run_name=f"version-{version.number}",
        )
        return Trained(
            save_weights(model, out), (), done.steps, done.presentations, done.seconds, done.reason
        )

    def load(self, files: Files, version: Version) -> Predictor:
        require_generator("this store's generator")
        from toolkeep.engines.generator.predictor import Generator
        from toolkeep.engines.generator.weights import load_version

        return Generator(load_version(files, version, self.runtime), version, self.examples)
