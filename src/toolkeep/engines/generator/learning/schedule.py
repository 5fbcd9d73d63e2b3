"""The learning rate at each step, and when training ends."""

import math
from dataclasses import dataclass, field

from toolkeep.engines.generator.learning.recipe import Recipe

_WARMUP = 3
_FULL_RATE_STEPS = 8
_FIRST_CHECK = 6
_PATIENCE = 40
"""Before this step, checks are too close together to tell a stall from noise."""
_LOOK_BACK = 2
"""A stall is judged over this many checks, since from one to the next the noise is as large as the gain."""
_STEPS_TO_FIT = 200
"""A correction that contradicts other examples may never be right, so waiting for it has an end."""
_GROWTH = 1.5
"""Checks thin out by this factor, so that their share of the cost shrinks as a run grows."""
_DECAY = 0.4
"""The closing decay's length, as a share of the steps before it."""


def _held(step: int) -> float:
    """Steps of a constant size grow noisier as the loss falls, so even a held rate sinks, as a square root."""
    return min(1.0, math.sqrt(_FULL_RATE_STEPS / max(step, 1)))


@dataclass(frozen=True)
class Check:
    """How well the model writes the held-out replies."""

    step: int
    loss: float
    probability: float
    """The mean probability of a whole reply. Unlike the loss, one mislabelled row cannot dominate it."""
    all_right: bool
    fits: bool
    """Whether every sample that must be right is."""


@dataclass
class Schedule:
    """Warm up, hold, and decay linearly to 0 at `end`. An open-ended run sets `end` once it stops improving."""

    warmup: int
    decay_from: int | None = None
    end: int | None = None
    reason: str = "its planned length"
    checks: list[Check] = field(default_factory=list)
    least: int = 0
    """Checks that come well before this step end nothing."""

    @classmethod
    def plan(cls, recipe: Recipe, steps_per_epoch: int, least_samples: int = 0) -> "Schedule":
        steps = recipe.steps or (recipe.epochs and recipe.epochs * steps_per_epoch)
        if not steps:
            return cls(_WARMUP, least=least_samples // recipe.batch_size)
        warmup = math.ceil(recipe.warmup * steps)
        return cls(warmup, decay_from=warmup, end=steps)

    def rate(self, step: int) -> float:
        """The share of the peak rate for this step, counted from 0."""
        rising = (step + 1) / max(self.warmup, 1)
        if self.end is None or self.decay_from is None:
            return min(rising, _held(step))
        falling = (self.end - step) / max(self.end - self.decay_from, 1)
        return min(1.0, rising, falling * _held(self.decay_from) if self.checks else falling)

    def closing(self, step: int) -> bool:
        """Whether this step is in the last part of the run, as long as an open-ended run's decay."""
        return self.end is not None and step >= math.floor(self.end / (1 + _DECAY))

    @property
    def next_check(self) -> int:
        return math.ceil(self.checks[-1].step * _GROWTH) if self.checks else _FIRST_CHECK

    @property
    def earliest_end(self) -> int:
        return self.end or math.ceil(self.next_check * (1 + _DECAY))

    def record(self, check: Check, recipe: Recipe, watched: str) -> None:
        self.checks.append(check)
        if self.next_check <= self.least:
            return
        if check.fits and check.probability > (0.9 if check.all_right else 0.95):
            self._close(check.step, f"{watched} have nothing more to gain")
        elif (check.fits or check.step >= _STEPS_TO_FIT) and self._stalled(recipe.min_gain):
            self._close(check.step, f"{watched} stopped improving")

    def _stalled(self, min_gain: float) -> bool:
        if self.checks[-1].step < _PATIENCE:
            return False
        older, now = self.checks[-1 - _LOOK_BACK], self.checks[-1]
        if now.loss > 0.98 * older.loss and now.probability < older.probability + 0.02:
            return True
        # Early on, whole replies are improbable however fast their tokens improve.
        gain = (now.probability - older.probability) / (now.step - older.step) * 100
        return now.probability > 0.4 and gain < min_gain

    def limit(self, step: int, seconds: float, recipe: Recipe) -> None:
        """Begin the decay in time to end within the recipe's limits."""
        last, reason = recipe.max_steps if self.end is None else self.end, "recipe.max_steps"
        if recipe.time_budget and (affordable := int(recipe.time_budget * step / seconds)) < last:
            last, reason = max(affordable, step), "the time budget"
        if self.end is None and step * (1 + _DECAY) >= last:
            self.decay_from, self.end, self.reason = step, last, reason
        elif self.end is not None and last < self.end:
            self.end, self.reason = last, reason

    def _close(self, step: int, reason: str) -> None:
        self.decay_from, self.end, self.reason = step, math.ceil(step * (1 + _DECAY)), reason
