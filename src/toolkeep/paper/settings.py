"""A sweep's settings, and the two presets. Importing this needs no torch."""

from typing import Any

from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from toolkeep.config import Config
from toolkeep.engines.generator.learning.recipe import Recipe, StrategySettings
from toolkeep.engines.generator.model.settings import Runtime, Tuning
from toolkeep.engines.tagger.settings import TaggerSettings
from toolkeep.errors import InputError, did_you_mean
from toolkeep.tools.syntax import SyntaxName

CLASSIFIERS = {task: f"JeremiahZ/roberta-base-{task}" for task in ("mnli", "qqp", "cola", "sst2")}

_MEMORY_PER_TASK = 64
_QUICK_ROWS = {"toy": 256, "advanced": 640, "glue": 640}


class Settings(Config):
    train_rows: PositiveInt | None = None
    """For each task. None is all of them, as for `test_rows`."""
    test_rows: PositiveInt | None = None
    tuning: Tuning = Tuning()
    recipe: Recipe = Recipe(epochs=1)
    rates_by_size: tuple[PositiveFloat, PositiveFloat] | None = None
    """Peak rates for models below and from 1e9 parameters. `recipe.learning_rate` overrides them."""
    strategy: StrategySettings = StrategySettings()
    tagger: TaggerSettings = TaggerSettings()
    runtime: Runtime = Runtime()
    syntax: SyntaxName | None = None
    """None is the benchmark's own."""
    constrained: bool = False
    call_seconds: float = Field(default=5.0, gt=0, le=86_400)
    """A tool call that runs longer is a miss."""
    classifiers: dict[str, str] = Field(default_factory=CLASSIFIERS.copy)
    labels: dict[str, dict[str, str]] = Field(default={task: {} for task in CLASSIFIERS})
    """For a GLUE task, the answer that each of its classifier's labels stands for."""

    @field_validator("classifiers", "labels")
    @classmethod
    def _glue_tasks(cls, value: dict[str, Any]) -> dict[str, Any]:
        for task in value.keys() - CLASSIFIERS.keys():
            raise ValueError(f'unknown GLUE task "{task}"{did_you_mean(task, CLASSIFIERS)}')
        return value

    def recipe_for(self, parameters: int) -> Recipe:
        if self.recipe.learning_rate or not self.rates_by_size:
            return self.recipe
        return self.recipe.changed({"learning_rate": self.rates_by_size[parameters >= 10**9]})

    def shared(self) -> dict[str, Any]:
        """What every cell's results depend on. The layout on the hardware may change in mid-sweep."""
        apart: dict[str, Any] = dict.fromkeys(
            ("strategy", "tagger", "runtime", "classifiers", "labels"), True
        )
        values = self.model_dump(mode="json", exclude=apart | {"recipe": {"checkpoint_seconds"}})
        return values | {"precision": self.runtime.chosen_precision}


def quick(benchmark: str, tasks: int) -> Settings:
    """The tuning and recipe that `learn` uses, for one epoch on a few hundred rows a task."""
    strategy = StrategySettings(memory=_MEMORY_PER_TASK * tasks)
    return Settings(train_rows=_QUICK_ROWS.get(benchmark, 400), test_rows=200, strategy=strategy)


def paper(benchmark: str, tasks: int) -> Settings:
    """The paper's Table 5: full fine-tuning for one epoch on all rows."""
    recipe = Recipe(
        batch_size=64,
        optimizer="adamw",
        learning_rate=None,
        betas=(0.9, 0.99),
        epsilon=1e-8,
        weight_decay=0.01,
        clip=0.0,
        epochs=1,
        warmup=0.1,
    )
    return Settings(
        tuning=Tuning(method="full", top_layers=1.0),
        recipe=recipe,
        rates_by_size=(2e-5, 1e-5),
        strategy=StrategySettings(memory=_MEMORY_PER_TASK * tasks, replay_size=None),
    )


PRESETS = {"quick": quick, "paper": paper}


def check_preset(name: str) -> None:
    if name not in PRESETS:
        raise InputError(f'unknown preset "{name}"{did_you_mean(name, PRESETS)}')
