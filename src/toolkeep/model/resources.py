"""Memory and time: rough estimates before a run, and a useful message when memory runs out."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import torch

from toolkeep.errors import ToolkeepError
from toolkeep.model import bf16_products
from toolkeep.model.processes import processes

if TYPE_CHECKING:
    from toolkeep.model.language_model import LanguageModel

# Sustained operations a second, to the right order of magnitude: for one CPU thread, and for one device.
_THREAD_SPEED, _DEVICE_SPEED = 45e9, {"cuda": 10e12, "mps": 1e12}


@dataclass(frozen=True)
class Estimate:
    seconds: float
    bytes: float

    def __str__(self) -> str:
        minutes = self.seconds / 60
        time = f"{max(1, round(minutes))} min" if minutes < 120 else f"{minutes / 60:.0f} h"
        return f"roughly {time} and {self.bytes / 1e9:.1f} GB a process"


def estimate(model: "LanguageModel", tokens: int) -> Estimate:
    """The cost of training on this many tokens. docs/scaling.md has the arithmetic."""
    trained = sum(parameter.numel() for parameter in model.trainable().values())
    config, workers = model.model.config.get_text_config(), processes().size
    weights = (model.size * model.model.dtype.itemsize + trained * 12) / (workers if model.sharded else 1)
    if model.rounds_products:
        weights += bf16_products.extra_bytes(model.model)
    layers = config.num_hidden_layers * model.tuning.top_layers
    kept = layers + 34 if model.runtime.activation_checkpointing else layers * 34
    width = 4 if model.runtime.chosen_precision == "fp32" else 2
    activations = model.pass_tokens * (kept * config.hidden_size * width + model.vocabulary_size * 12)
    work = 2 * (model.size * (1 + model.tuning.top_layers) + trained) * tokens
    speed = _DEVICE_SPEED.get(model.device.type, _THREAD_SPEED * torch.get_num_threads())
    return Estimate(work / speed / workers, weights + activations)


@contextmanager
def explain_out_of_memory() -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        text = str(error).lower()
        if isinstance(error, RuntimeError) and "out of memory" not in text and "allocate memory" not in text:
            raise
        raise ToolkeepError(
            "out of memory. With --set, lower runtime.pass_tokens (the results stay the same), or use "
            "runtime.activation_checkpointing=true, runtime.precision=bf16, or runtime.parallel=fsdp on "
            "several GPUs. LoRA (tuning.method=lora) needs a quarter of the memory of full fine-tuning"
        ) from error


@cache
def reuse_freed_memory() -> None:
    """glibc hands each large tensor's pages back to the kernel, and every step then faults them in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 1 << 30)
        libc.mallopt(mmap_threshold, 1 << 28)
