"""Rough estimates of a run's time and memory."""

from dataclasses import dataclass

import torch

from toolkeep.engines.generator.model import bf16_products
from toolkeep.engines.generator.model.language_model import LanguageModel
from toolkeep.engines.generator.model.processes import processes

# Sustained operations a second, to the right order of magnitude: for one CPU thread, and for one device.
_THREAD_SPEED, _DEVICE_SPEED = 45e9, {"cuda": 10e12, "mps": 1e12}
_ROUNDED_GAIN = 5
"""Of a processor with bfloat16 products, over one without."""


@dataclass(frozen=True)
class Estimate:
    seconds: float
    bytes: float

    def __str__(self) -> str:
        minutes = self.seconds / 60
        time = f"{max(1, round(minutes))} min" if minutes < 120 else f"{minutes / 60:.0f} h"
        return f"roughly {time} and {self.bytes / 1e9:.1f} GB a process"


def estimate(model: LanguageModel, tokens: int) -> Estimate:
    """The cost of training on this many tokens. docs/scaling.md has the arithmetic."""
    trained = sum(parameter.numel() for parameter in model.trainable().values())
    config, workers = model.model.config.get_text_config(), processes().size
    weights = (model.size * model.model.dtype.itemsize + trained * 12) / (workers if model.sharded else 1)
    copies = bf16_products.extra_bytes(model.model) if model.rounds_products else 0
    layers = config.num_hidden_layers * model.tuning.top_layers
    kept = layers + 34 if model.runtime.activation_checkpointing else layers * 34
    width = 4 if model.runtime.chosen_precision == "fp32" else 2
    activations = model.pass_tokens * (kept * config.hidden_size * width + model.vocabulary_size * 12)
    work = 2 * (model.size * (1 + model.tuning.top_layers) + trained) * tokens
    speed = _DEVICE_SPEED.get(model.device.type, _THREAD_SPEED * torch.get_num_threads())
    if copies:
        speed *= _ROUNDED_GAIN
    return Estimate(work / speed / workers, weights + copies + activations)
