"""How an update is trained: everything that `--set` and `--config` can change. Importing this needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from toolkeep.config import Config
from toolkeep.engines.generator.learning import strategies
from toolkeep.engines.generator.learning.recipe import Recipe, StrategySettings
from toolkeep.engines.generator.model.settings import Runtime
from toolkeep.engines.tagger.settings import TaggerSettings

Overrides = Mapping[str, Any]
"""Settings by dotted name, or as nested tables: `{"recipe.time_budget": 300}`."""


class Settings(Config):
    tagger: TaggerSettings = TaggerSettings()
    recipe: Recipe = Recipe()
    strategy: StrategySettings = StrategySettings()
    runtime: Runtime = Runtime()


@dataclass(frozen=True)
class Method:
    strategy: str | None = None
    """The generator's. None is the default one."""
    seed: int = 0
    settings: Settings = Settings()  # noqa: RUF009 (it is frozen)

    @classmethod
    def of(cls, strategy: str | None, seed: int, overrides: Overrides | None) -> "Method":
        if strategy:
            strategies.locate(strategy)
        return cls(strategy, seed, Settings().changed(overrides or {}))

    def on(self, device: str) -> "Method":
        return replace(self, settings=self.settings.changed({"runtime.device": device}, "device"))

    @property
    def chosen_strategy(self) -> str:
        return self.strategy or strategies.DEFAULT_STRATEGY
