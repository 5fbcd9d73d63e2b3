"""Which weights are trained: a LoRA adapter, or the model's own."""

import math
from functools import partial
from statistics import median
from typing import Any

from peft import LoraConfig, PeftModel, get_peft_model
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor, nn
from transformers import PreTrainedModel
from transformers.pytorch_utils import Conv1D

from toolkeep.engines.generator.model.settings import Tuning

_SCALE = 2


def make_trainable(model: PreTrainedModel, blocks: nn.ModuleList, tuning: Tuning) -> PeftModel | None:
    upper = blocks[-math.ceil(tuning.top_layers * len(blocks)) :]
    if tuning.method == "full":
        model.requires_grad_(tuning.top_layers == 1)
        upper.requires_grad_(True)
        return None
    linear = {module for module in upper.modules() if isinstance(module, nn.Linear | Conv1D)}
    config = LoraConfig(
        r=tuning.rank,
        lora_alpha=_SCALE * tuning.rank,
        target_modules=[name for name, module in model.named_modules() if module in linear],
        fan_in_fan_out=any(isinstance(module, Conv1D) for module in linear),
        task_type="CAUSAL_LM",
    )
    adapter = get_peft_model(model, config)
    assert isinstance(adapter, PeftModel)
    return adapter.eval()


def weight_size(blocks: nn.ModuleList) -> float:
    """The root mean square of a typical matrix. Published models differ tenfold in it."""
    matrices = (layer.weight for layer in blocks.modules() if isinstance(layer, nn.Linear | Conv1D))
    return median(float(matrix.detach()[:64].float().square().mean().sqrt()) for matrix in matrices)


def _fused(layer: Any, x: Tensor) -> Any:
    low = layer.lora_A["default"](x).flatten(0, -2) * _SCALE
    y = layer.base_layer(x.flatten(0, -2))
    # GPT-2's layers return a view, and autograd would copy one that is changed in place.
    add = y.addmm if isinstance(layer.base_layer, Conv1D) else y.addmm_
    return add(low, layer.lora_B["default"].weight.T).unflatten(0, x.shape[:-1])


def fuse(model: nn.Module) -> None:
    """In float32, add an adapter's product straight to its layer's output, which PEFT reads three times more."""
    for layer in model.modules():
        if isinstance(layer, LoraLinear):
            layer.forward = partial(_fused, layer)  # type: ignore[method-assign]
