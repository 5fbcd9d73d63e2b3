"""A causal model, ready to train or to answer."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from transformers import PreTrainedModel

from toolkeep.cores import cores
from toolkeep.engines import hub
from toolkeep.engines.generator.model import (
    adapter,
    attention,
    bf16_products,
    forward,
    half_weights,
    parallel,
    products,
)
from toolkeep.engines.generator.model.allocation import explain_out_of_memory, reuse_freed_memory
from toolkeep.engines.generator.model.packing import Span
from toolkeep.engines.generator.model.processes import processes
from toolkeep.engines.generator.model.settings import Runtime, Tuning
from toolkeep.errors import InputError, ToolkeepError

log = logging.getLogger(__name__)

_TYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class LanguageModel:
    """The model stays in evaluation mode: dropout would make results depend on how a batch is packed."""

    def __init__(self, model: PreTrainedModel, tokenizer: Any, tuning: Tuning, runtime: Runtime) -> None:
        if torch.get_num_threads() > cores():  # torch does not know of a container's quota.
            torch.set_num_threads(cores())
        self.model: PreTrainedModel = model.eval()
        self.tokenizer, self.tuning, self.runtime = tokenizer, tuning, runtime
        self.device = torch.device("cpu") if runtime.device == "cpu" else processes().device
        self.sharded = processes().size > 1 and runtime.chosen_parallel == "fsdp"
        self.size = sum(parameter.numel() for parameter in model.parameters())
        config = model.config.get_text_config()
        self.max_length: int = context_length(model.config)
        self.vocabulary_size: int = config.vocab_size
        # Attention over a tree costs the square of its size, so a pass is bounded however large the batch is.
        self.pass_tokens = runtime.pass_tokens or (768 if self.device.type == "cpu" else 2048)
        self._window: float = getattr(config, "sliding_window", None) or math.inf
        blocks = _blocks(model)
        self.weight_size = adapter.weight_size(blocks)
        self._adapter = adapter.make_trainable(model, blocks, tuning)
        if runtime.chosen_precision == "fp32":
            adapter.fuse(model)
            if products.available(self.device) and not self.sharded:
                products.install(model)
        left_open = runtime.precision is None and runtime.chosen_precision == "fp32"
        self.rounds_products = left_open and not self.sharded and bf16_products.available(self.device)
        if runtime.packing:
            attention.install(model)
        if not self.sharded:
            model.to(self.device)
        self.packs = runtime.packing and forward.can_pack(model)
        if runtime.packing and not self.packs:
            log.info("A %s model cannot read packed batches, so they are padded.", config.model_type)
        if runtime.activation_checkpointing:
            parallel.recompute_activations(blocks)
        self._can_speed_up = False
        self._net: nn.Module = model
        if self.sharded:
            parallel.shard(model, blocks, self.device, processes().size)
        elif processes().size > 1:
            self._net = parallel.replicate(model, self.device)

    @classmethod
    def load(
        cls,
        name: str,
        revision: str | None = None,
        *,
        tuning: Tuning | None = None,
        runtime: Runtime | None = None,
        seed: int = 0,
    ) -> "LanguageModel":
        tuning, runtime = tuning or Tuning(), runtime or Runtime()
        if runtime.chosen_precision not in _TYPES:
            raise InputError(f"{runtime.chosen_precision} is not supported; use fp32, bf16 or fp16")
        runtime.announce()
        reuse_freed_memory()
        # Trained weights stay in float32. Frozen ones can be kept in the type that they are computed in,
        # unless they are sharded together with the adapters.
        halved = tuning.method == "lora" and runtime.chosen_parallel != "fsdp"
        dtype = _TYPES[runtime.chosen_precision if halved else "fp32"]
        tokenizer = hub.load_tokenizer(name, revision)
        with explain_out_of_memory(), torch.random.fork_rng(devices=[]):
            base = hub.load_base(name, revision, dtype)
            torch.default_generator.manual_seed(seed % 2**64)  # torch takes no more bits.
            return cls(base, tokenizer, tuning, runtime)

    def logits(self, spans: Sequence[Span], memory: forward.Memory | None = None) -> Tensor:
        """Float32 logits, one row for each wanted position of each span."""
        net = self._net if torch.is_grad_enabled() else self.model
        with explain_out_of_memory(), self._autocast():
            # A tree's mask would override a sliding window, so longer sequences go the plain way.
            if self.packs and all(len(span.tokens) <= self._window for span in spans):
                return forward.packed(net, self.model, spans, memory).float()
            return forward.padded(net, self.model, spans).float()

    def _autocast(self) -> AbstractContextManager[Any]:
        dtype = _TYPES[self.runtime.chosen_precision]
        return nullcontext() if dtype == torch.float32 else torch.autocast(self.device.type, dtype)

    def training_products(self) -> AbstractContextManager[None]:
        return bf16_products.installed(self.model) if self.rounds_products else nullcontext()

    @contextmanager
    def accumulating(self, last: bool) -> Iterator[None]:
        """Under DDP, exchange gradients only in a step's last pass."""
        replicated = isinstance(self._net, DistributedDataParallel) and not last
        with self._net.no_sync() if replicated else nullcontext():  # type: ignore[operator]
            yield

    def trainable(self) -> dict[str, nn.Parameter]:
        """The trained parameters, under the names that PEFT and transformers save them by."""
        prefix = "base_model.model." if self._adapter else ""
        return {
            prefix + name.replace(".default.", "."): parameter
            for name, parameter in self.model.named_parameters()
            if parameter.requires_grad
        }

    def weights(self) -> dict[str, Tensor]:
        """A whole copy of the trained tensors, on the CPU. Every process must ask."""
        return {
            name: parallel.whole(parameter.detach()).to("cpu", copy=True).contiguous()
            for name, parameter in self.trainable().items()
        }

    @torch.no_grad()
    def load_weights(self, weights: Mapping[str, Tensor]) -> None:
        parameters = self.trainable()
        if {name: t.shape for name, t in weights.items()} != {
            name: p.shape for name, p in parameters.items()
        }:
            raise ToolkeepError(
                "the saved weights do not fit the base model; train them again with: toolkeep rebuild DIR"
            )
        for name, parameter in parameters.items():
            parameter.copy_(parallel.laid_out_like(weights[name], parameter))

    def adapter_config(self) -> dict[str, Any] | None:
        """What PEFT needs to load `weights()` without toolkeep."""
        if self._adapter is None:
            return None
        config = self._adapter.peft_config["default"].to_dict()
        return {key: sorted(value) if isinstance(value, set) else value for key, value in config.items()}

    def merged(self) -> PreTrainedModel:
        """The plain model with the adapter folded in. It can answer, but no longer be trained."""
        if self._adapter is not None:
            self._adapter.merge_and_unload()
            self._adapter = None
        self.model.requires_grad_(False)
        return self.model

    def freeze(self) -> None:
        """Make it fast to answer with, for good. A sharded or half-precision model keeps its adapter apart."""
        if not self.sharded and self.model.dtype == torch.float32:
            self.merged()
            if self.runtime.chosen_precision == "fp32" and half_weights.available(self.device):
                half_weights.round_weights(self.model)
                self._can_speed_up = True

    def speed_up(self) -> None:
        """Spend a second to make a frozen model's short passes faster. Its answers stay the same."""
        if self._can_speed_up:
            half_weights.pack(self.model)
            self._can_speed_up = False


def context_length(config: Any) -> int:
    return getattr(config.get_text_config(), "max_position_embeddings", None) or 2048


def _blocks(model: PreTrainedModel) -> nn.ModuleList:
    stacks = [module for module in model.modules() if isinstance(module, nn.ModuleList)]
    return max(stacks, key=lambda stack: sum(parameter.numel() for parameter in stack.parameters()))
